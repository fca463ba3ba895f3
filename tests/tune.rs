//! `parlens tune`, as a user runs it.
//!
//! No test depends on real parallel speed. The program sleeps unless it was built from an edited
//! source, and the test's flags say what else an edited build does.

mod client;
mod project;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use client::{Client, position};
use project::{PARLENS, Project};
use serde_json::json;

const PROGRAM: &str = r#"#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#ifndef EDITED
#define EDITED
#endif
#ifndef REPORT
#define REPORT printf("sum %.12f in %ld ns\n", sum, now.tv_nsec)
#endif
#define N 100000
static double a[N];
static void linger(void)
{
    if (fork() == 0) {
        FILE *file = fopen(getenv("PID_FILE"), "w");
        fprintf(file, "%d\n", getpid());
        fclose(file);
    }
    sleep(60);
}
int main(void)
{
    double sum = 1, small[4];
    struct timespec now;
    for (int i = 0; i < 4; i++)
        small[i] = i;
    for (int i = 0; i < N; i++)
#ifdef REDUCE
        sum += i * 0.5 * i / N / N / N;
#else
        a[i] = i * 0.5 * i / N / N / N;
#endif
    sum += a[N - 1] + small[3];
#if IS_EDITED
    EDITED;
#else
    usleep(100000);
#endif
    clock_gettime(CLOCK_REALTIME, &now);
    REPORT;
    return 0;
}
"#;
const MAKEFILE: &str =
    "p: p.c case.h\n\t$(CC) -O1 -include case.h -DIS_EDITED=`grep -c 'pragma omp' p.c` -c p.c\n\t$(CC) p.o -o p\n";
const SETTINGS: &str = "[program]\nbuild = \"make\"\nrun = \"./p\"\n";
const TUNE: &str = "PID_FILE=$PWD/.parlens/pid parlens tune --threads 2";

fn project(case: &str) -> Project {
    Project::new(&[("p.c", PROGRAM), ("Makefile", MAKEFILE), ("parlens.toml", SETTINGS), ("case.h", case)])
}

#[track_caller]
fn assert_says(text: &str, all: &[&str]) {
    all.iter().for_each(|words| assert!(text.contains(words), "`{words}` is not in:\n{text}"));
}

/// Tunes with `--apply`, and asserts that nothing changed, for this reason.
#[track_caller]
fn refused(case: &str, arguments: &str, reason: &str) -> Project {
    let project = project(case);
    let before = project.snapshot();
    let text = project.run(&format!("{TUNE} --apply {arguments}")).ok().stdout;
    assert_says(&text, &[reason]);
    assert!(!text.contains("Same result") && !text.contains("+++"), "{text}");
    assert_eq!(project.snapshot(), before);
    project
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(40), "{what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn assert_lingerer_ended(project: &Project) {
    let state = format!("/proc/{}/stat", project.read(".parlens/pid").trim());
    eventually("a child lives on", || std::fs::read_to_string(&state).map_or(true, |state| state.contains(") Z ")));
}

#[test]
fn a_gain_is_shown_stored_and_written_only_on_request() {
    let project = project("");
    let before = project.snapshot();
    let text = project.run(TUNE).ok().stdout;
    assert_says(&text, &["1 edit kept", "stdout (1 line)", "sum 4.000004999900 in [", "+    #pragma omp", "-fopenmp"]);
    assert!(text.lines().any(|row| row.starts_with("p.c:27") && row.ends_with("too small to pay")), "{text}");
    assert_eq!(project.snapshot(), before);
    assert_says(&project.run("parlens check").ok().stdout, &["note: measured ", "x on 2 threads"]);

    let (mut client, uri) = (Client::start(&project), format!("file://{}/p.c", project.root.display()));
    client.open(&uri, PROGRAM);
    let at = position(PROGRAM, PROGRAM.find("for (int i = 0; i < N").unwrap());
    let hover = client.request("textDocument/hover", json!({ "textDocument": { "uri": uri }, "position": at }));
    assert_says(hover["contents"]["value"].as_str().unwrap(), &["measured ", "x on 2 threads"]);

    assert_says(&project.run(&format!("{TUNE} --apply")).ok().stderr, &["stored profile"]);
    let edited = project.read("p.c");
    let (added, rest): (Vec<_>, Vec<_>) = edited.split_inclusive('\n').partition(|line| line.contains("#pragma"));
    assert_eq!((added.len(), rest.concat().as_str()), (1, PROGRAM));
    assert_says(&project.run("parlens check").ok().stdout, &["p.c:30 is parallel: measured "]);
}

#[test]
fn a_candidate_that_prints_something_else_is_refused_and_no_longer_recommended() {
    let reason = "changes the result: line 1 of stdout has `4.000005000900` for `4.000004999900`";
    let project = refused("#define EDITED sum += 1e-9\n", "--tolerance 0.1", reason);
    let found = &project.check("")["loops"][1];
    assert_eq!((&found["recommended"], &found["timing"]["fate"]), (&false.into(), &"failed".into()));
}

#[test]
fn the_tolerance_applies_to_a_floating_point_reduction() {
    let case = "#define REDUCE\n#define EDITED sum += 1e-9\n";
    assert_says(&project(case).run(TUNE).ok().stdout, &["1 edit kept", "within 1e-6", "reduction(+:sum)"]);
    refused(case, "--tolerance 1e-12", "changes the result");
}

#[test]
fn a_slower_candidate_is_no_longer_recommended() {
    let project = refused("#define EDITED usleep(300000)\n", "", "slower");
    assert_says(
        &project.run("parlens check").ok().stdout,
        &["0 recommended", "p.c:29 is not recommended: measured 0."],
    );
}

#[test]
fn a_candidate_that_hangs_is_ended_with_its_children() {
    assert_lingerer_ended(&refused("#define EDITED linger()\n", "", "hangs"));
}

#[test]
fn a_crash_and_another_exit_status_are_reported() {
    refused("#define EDITED raise(SIGSEGV)\n", "", "SIGSEGV");
    refused("#define EDITED exit(3)\n", "--verify true", "exited with status 3");
}

#[test]
fn written_files_are_compared_and_stay_out_of_the_project() {
    let case = "#define EDITED sum++\n#define REPORT fwrite(&sum, 8, 1, fopen(OUT, \"w\"))\n";
    refused(&format!("{case}#define OUT \"sum.bin\"\n"), "", "sum.bin differs from byte");
    let elsewhere = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&elsewhere, "mine").unwrap();
    let path = elsewhere.path().display();
    refused(&format!("{case}#define OUT \"{path}\"\n"), &format!("--output {path}"), "differs from byte");
    assert_eq!(std::fs::read(&elsewhere).unwrap(), b"mine");
}

#[test]
fn with_nothing_to_compare_nothing_is_claimed() {
    refused("#define REPORT printf(\"took %ld ns\\n\", now.tv_nsec)\n", "", "nothing to compare");
}

#[test]
fn verify_replaces_the_comparison() {
    let case = "#define EDITED sum += 0.5\n";
    refused(case, "--verify 'grep -q 4.0000'", "fails --verify");
    assert_says(&project(case).run(&format!("{TUNE} --verify 'grep -q ^sum'")).ok().stdout, &["Every run passed"]);
    project(case).run(&format!("{TUNE} --verify false")).fails_with(&["the original program fails --verify"]);
}

#[test]
fn an_interrupt_leaves_everything_as_it_was() {
    let (project, scratch) = (project("#define EDITED linger()\n"), tempfile::tempdir().unwrap());
    let (before, pid) = (project.snapshot(), project.root.join(".parlens/pid"));
    let mut command = Command::new(PARLENS);
    command.args(["tune", "--threads", "2", "--apply"]).current_dir(&project.root).env_remove("CC");
    command.env("PID_FILE", &pid).env("TMPDIR", scratch.path()).stdin(Stdio::null()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    eventually("no candidate ran", || std::fs::read(&pid).is_ok_and(|text| text.ends_with(b"\n")));
    project.run(&format!("kill -INT {}", child.id())).ok();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["interrupted"]);
    assert_lingerer_ended(&project);
    assert_eq!(project.snapshot(), before);
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    assert!(!project.root.join(".parlens/timings.json").exists());
}

#[test]
fn apply_refuses_a_file_that_changed_meanwhile() {
    let project = project("");
    let source = project.root.join("p.c").display().to_string();
    let meddle = "'grep -q pragma p.c && echo // mine >> $SOURCE; true'";
    project.run(&format!("SOURCE={source} {TUNE} --apply --verify {meddle}")).fails_with(&["p.c changed"]);
    assert!(project.read("p.c").ends_with("// mine\n") && !project.read("p.c").contains("pragma"));
}

#[test]
fn listed_files_get_their_input_and_have_their_headers_edited() {
    // The program waits unless it has started a thread.
    let header = "static double a[100000];\nstatic void fill(int n)\n{\n    for (int i = 0; i < n; i++)\n        a[i] = i * 0.5 * i + i;\n}\n";
    let main = r#"#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include "fill.h"
int main(int argc, char **argv)
{
    int n;
    struct stat tasks;
    if (scanf("%d", &n) != 1)
        return fputs("no size\n", stderr), 1;
    fill(n);
    stat("/proc/self/task", &tasks);
    usleep(tasks.st_nlink > 3 ? 0 : 100000);
    return printf("%s %s %s %f\n", argv[0], __FILE__, __TIME__, a[n - 1]) < 0;
}
"#;
    let project = Project::new(&[("src/main.c", main), ("include/fill.h", header)]);
    let tune = "parlens tune $PWD/src/main.c --cflags -I$PWD/include --threads 2 --apply";
    project.run(tune).fails_with(&["exited with status 1", "no size"]);
    assert_says(&project.run(&format!("echo 100000 | {tune}")).ok().stdout, &["+++ b/include/fill.h"]);
    assert!(project.read("include/fill.h").contains("#pragma omp parallel for"));
}

#[test]
fn what_blocks_the_hot_loop_is_named() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(void)\n{\n    double sum = 0;\n    for (int i = 0; i < 99999; i++)\n        sum += drand48();\n    printf(\"%f\\n\", sum);\n}\n";
    let project = Project::new(&[("r.c", source), (".parlens/timings.json", "{\"format\": 9}")]);
    let outcome = project.run("parlens tune r.c --apply").ok();
    assert_says(&outcome.stdout, &["r.c:6", "`drand48`", "No edit is kept"]);
    assert_eq!(project.read("r.c"), source);
    assert_eq!(project.read(".parlens/timings.unreadable-1.json"), "{\"format\": 9}");
    project.run("parlens tune r.c --tolerance 2").fails_with(&["from 0 to below 1"]);
    project.run("parlens tune r.c --output none.txt").fails_with(&["did not write none.txt"]);
}

#[test]
fn edits_that_gain_only_together_are_kept_together() {
    let project = project("");
    let second = "    for (int i = 0; i < N; i++)\n        a[i] = a[i] * i / N / N / N;\n    sum += a[N - 1]";
    project.edit("p.c", "    sum += a[N - 1]", second);
    project.edit("p.c", "#if IS_EDITED", "#if IS_EDITED == 2");
    assert_says(&project.run(&format!("{TUNE} --budget 8")).ok().stdout, &["2 edits kept"]);
}

#[test]
fn a_small_edit_is_tried_with_the_others() {
    let project = project("");
    let small = "    for (int i = 0; i < N / 20; i++)\n        a[i] = a[i] * i / N / N / N;\n    sum += a[N - 1]";
    project.edit("p.c", "    sum += a[N - 1]", small);
    project.edit("p.c", "#define N 100000", "#define N 1000000");
    project.edit("p.c", "#if IS_EDITED", "#if IS_EDITED == 2");
    assert_says(&project.run(&format!("{TUNE} --budget 20")).ok().stdout, &["2 edits kept", "gains with the others"]);
}

#[test]
fn an_outer_loop_that_promises_nearly_as_much_is_tried_first() {
    let project = project("");
    project.edit("p.c", "#define N 100000", "#define N 2100000");
    let nest = "for (int row = 0; row < 21; row++)\n    for (int i = row * (N / 21); i < (row + 1) * (N / 21); i++)";
    project.edit("p.c", "for (int i = 0; i < N; i++)", nest);
    let line = project.read("p.c").lines().position(|line| line.contains("int row")).unwrap() + 1;
    let run = project.run(&format!("{TUNE} --budget 1")).ok();
    assert_says(&run.stderr, &[&format!("trying p.c:{line} static (1 of")]);
}

#[test]
fn a_declared_output_is_put_back_only_if_the_program_wrote_the_real_one() {
    for is_real in [true, false] {
        let project = project("");
        let path = if is_real { project.root.join("sum.txt") } else { "sum.txt".into() };
        project.write("case.h", format!("#define REPORT fprintf(fopen({path:?}, \"w\"), \"%g\", sum)\n"));
        project.write("sum.txt", "mine");
        // The check stands for a user who writes the file while a candidate is tried.
        let meddle = "'grep -q pragma p.c && printf newer > $REAL; true'";
        project.run(&format!("REAL=$PWD/sum.txt {TUNE} --output sum.txt --verify {meddle}")).ok();
        assert_eq!(project.read("sum.txt"), if is_real { "mine" } else { "newer" });
    }
}

#[test]
fn the_table_is_given_as_json_and_the_diff_switches_openmp_on() {
    let project = project("");
    let text = project.run(&format!("{TUNE} --format json --apply")).ok().stdout;
    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    let kept = Vec::from_iter(report["edits"].as_array().unwrap().iter().filter(|one| one["outcome"] == "kept"));
    assert_eq!((kept.len(), &kept[0]["file"], &report["applied"]), (1, &json!("p.c"), &json!(true)), "{text}");
    assert!(report["speed_up"]["low"].as_f64().unwrap() > 1.0, "{text}");
    assert_says(report["diff"].as_str().unwrap(), &["+++ b/p.c", "+++ b/Makefile", "+override CC += -fopenmp"]);

    let again = project.run(TUNE).ok().stdout;
    assert!(!again.contains("+++") && project.read(".parlens/timings.json").contains("kept"), "{again}");
    assert_says(&project.run("make -s && nm p").ok().stdout, &["GOMP_parallel"]);
}

#[test]
fn loops_are_timed_in_one_run_and_only_the_one_that_gains_is_kept() {
    // A sine that waits, and so gains from threads on any machine. For a negative angle it waits longer on them.
    let slow = "#include <unistd.h>\nint omp_in_parallel(void) __attribute__((weak));\n\
        double sin(double x) { usleep(x < 0 && omp_in_parallel && omp_in_parallel() ? 30000 : 5000); return x; }\n";
    let text = "#include <math.h>\n#include <stdio.h>\nstatic double a[24][2000], b[24][2000];\nint main(void) {\n\
        for (int i = 0; i < 24; i++) { a[i][0] = sin(i); for (int j = 1; j < 2000; j++) a[i][j] = a[i][j - 1] / 3 + j; }\n\
        for (int i = 0; i < 8; i++) { b[i][0] = sin(-1 - i); for (int j = 1; j < 2000; j++) b[i][j] = b[i][j - 1] / 3 + j; }\n\
        printf(\"%g\\n\", a[7][3] + b[5][2]);\n}\n";
    let project = Project::new(&[("p.c", text), ("slow.txt", slow)]);
    project.run("gcc -shared -fPIC -x c slow.txt -o libslow.so").ok();
    let run =
        project.run(&format!("{TUNE} --format json p.c --cflags=\"-fno-builtin -L$PWD -Wl,-rpath,$PWD -lslow\"")).ok();
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let kept = report["edits"].as_array().unwrap().iter().filter(|one| one["outcome"] == "kept");
    assert_eq!(Vec::from_iter(kept.map(|one| &one["line"])), [5], "{}", run.stdout);
    assert_says(&run.stderr, &["timing the loops"]);
    let points = report["predicted"].as_array().unwrap();
    assert_eq!(Vec::from_iter(points.iter().map(|one| &one["threads"])), [1, 4, 8, 16, 32, 64, 128]);
    // Its 24 iterations give nothing to more threads than that.
    assert!(
        points[4]["factor"].as_f64() > points[1]["factor"].as_f64()
            && points[6]["factor"].as_f64() <= points[4]["factor"].as_f64()
    );
}

#[test]
fn a_loop_whose_ranges_meet_late_is_profiled_again_in_a_clean_copy() {
    let text = "#include <stdio.h>\n#include <stdlib.h>\nstruct net { double *in, *out; };\n\
        static double get(const double *from) { return *from; }\n\
        static void pass(struct net *net, int n) {\n\
        for (int i = 0; i < n; i++) net->out[i] = get(i < n - 1 ? &net->in[i] : &net->in[2 * n]) + i;\n}\n\
        int main(void) { int n = 200000; double *all = calloc(2 * n + 1, sizeof *all); struct net net = {all, all + n};\n\
        pass(&net, n); printf(\"%g\\n\", all[n + 5]); return !fopen(\"once\", \"wx\"); }\n";
    let project = Project::new(&[("p.c", text)]);
    project.run("parlens profile p.c && rm once").ok();
    assert_says(project.check("")["loops"][0]["reason"].as_str().unwrap(), &["again with `--fresh --full`"]);
    project.run(&format!("{TUNE} --fresh --budget 1 p.c")).ok();
    assert_eq!(project.check("")["loops"][0]["verdict"], "observed");
}

#[test]
fn a_loop_whose_work_is_on_threads_already_is_not_listed_as_blocked() {
    let text = r#"#include <stdio.h>
        static double a[99999];
        int main(void) {
            for (int step = 0; step < 9; step++) {
                #pragma omp parallel for
                for (int i = 0; i < 99999; i++) a[i] = a[i] / 2 + i;
                printf("%f\n", a[9]);
            }
        }"#;
    let blocked = |text: &str| {
        let run = Project::new(&[("p.c", text)]).run("parlens tune p.c --threads 1 --budget 1 --format json").ok();
        serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["blocked"].as_array().unwrap().len()
    };
    assert_eq!([blocked(text), blocked(&text.replace("#pragma omp parallel for", ""))], [0, 1]);
}
