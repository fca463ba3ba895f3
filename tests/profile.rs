//! `parlens profile`: building by the project's own commands, the stored profile, and failures.

mod project;

use project::{Project, clang, fields};

const COPY: &str = "static double twice(double v) { return 2 * v; }\n\
    void copy(int n, double *to, const double *from) {\n    for (int i = 0; i < n; i++)\n        to[i] = twice(from[i]) + 1;\n}\n";
const MAIN: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include \"size.h\"\nvoid copy(int, double *, const double *);\n\
    int main(int argc, char **argv) {\n    double *a = calloc(SIZE + 1, sizeof *a), *b = calloc(SIZE, sizeof *b);\n\
    copy(SIZE, argc > 1 ? a + 1 : b, a);\n    printf(\"%g\\n\", b[7]);\n    return argc > 2 ? atoi(argv[2]) : 0;\n}\n";
const PROFILE: &str = "parlens profile main.c copy.c";

fn program() -> Project {
    Project::new(&[("main.c", MAIN), ("copy.c", COPY), ("size.h", "#define SIZE 50000\n")])
}

/// Profiles by a build command, and asserts that the tree stays as it was.
#[track_caller]
fn assert_profiles(project: &Project, build: &str, run: &str) {
    let before = project.snapshot();
    assert_eq!(
        project.run(&format!("rm -rf .parlens; parlens profile --build '{build}' --run '{run}'")).ok().stdout,
        "1\n"
    );
    assert!(project.snapshot() == before, "the tree changed");
    assert_eq!(project.verdicts("copy.c"), ["observed"]);
}

#[test]
fn make_is_run_in_a_copy_even_when_it_is_up_to_date() {
    let project = program();
    let rules = "app: main.o libcopy.a\n\tg++ -o $@ $^\nlibcopy.a: copy.o\n\tar rcs $@ $^\nmain.o: size.h\nsize.h:\n\techo '#define SIZE 5000' > $@\n";
    project.run("rm size.h").ok();
    for compiler in ["gcc".into(), project.run("command -v gcc").stdout.trim().to_string(), clang()] {
        project.write(
            "Makefile",
            format!("CC := {compiler}\nCFLAGS = -O2 -Wall -Werror -std=c99 -pedantic-errors -MMD\n{rules}"),
        );
        assert_profiles(&project, "make -j2", "./app");
        assert_eq!(project.run("parlens check main.c").ok().stderr, "", "the generated header is known");
        project.run("make").ok();
    }
}

#[test]
fn cmake_works_with_a_new_and_with_an_existing_build_folder() {
    let project = program();
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_library(copy SHARED copy.c)\nadd_executable(app main.c)\ntarget_link_libraries(app copy)\n");
    assert_profiles(&project, "cmake -S . -B build && cmake --build build", "build/app");
    project.run("cmake -S . -B build && cmake --build build").ok();
    assert_profiles(&project, "cmake --build build", "build/app");
}

#[test]
fn an_output_outside_the_project_is_put_back() {
    let project = program();
    project.run("mkdir ../bin && gcc main.c copy.c -o ../bin/app").ok();
    assert_profiles(&project, "cc main.c copy.c -o ../bin/app", "../bin/app");
}

#[test]
fn the_program_can_come_from_the_settings() {
    let project = program();
    project.write("parlens.toml", "[program]\nfiles = [\"main.c\", \"copy.c\"]\nargs = [\"overlap\"]\n");
    project.run("mkdir sub && cd sub && parlens profile").ok();
    assert_eq!(project.verdicts(""), ["blocked"]);
    assert_eq!(project.read(".parlens/.gitignore"), "*\n");
}

#[test]
fn runs_merge_and_a_conflict_in_any_of_them_blocks() {
    let project = program();
    project.run(&format!("{PROFILE} && CC={} {PROFILE} --full", clang())).ok();
    let found = &project.check("")["loops"][0];
    assert_eq!((&found["verdict"], &found["features"]["iterations"]), (&"observed".into(), &100_000.into()));
    project.run(&format!("{PROFILE} -- overlap && {PROFILE}")).ok();
    let found = &project.check("")["loops"][0];
    assert_eq!(found["verdict"], "blocked");
    let expected = serde_json::json!([{"kind": "RAW", "variable": "from", "distance": 1, "earlier": {"file": "copy.c", "line": 4}, "later": {"file": "copy.c", "line": 4}}]);
    assert_eq!(found["dependences"], expected);
}

#[test]
fn only_an_edit_to_the_loop_or_a_callee_makes_it_stale() {
    let project = program();
    project.run(PROFILE).ok();
    project.edit("copy.c", "void copy", "/* new */\nint unrelated(void) { return 3; }\n\nvoid copy");
    project.edit("copy.c", "    for", "    n += 0;\n  for");
    project.edit("main.c", "%g", "%f");
    assert_eq!(project.verdicts(""), ["observed"]);
    for (from, to) in [("+ 1;", "+ 2;"), ("2 * v", "3 * v"), ("const double *from", "const float *from")] {
        project.edit("copy.c", from, to);
        assert_eq!(project.verdicts(""), ["unknown"], "{to}");
        assert_eq!(fields(&project.check("")["diagnostics"], "code"), ["stale-profile"]);
        project.edit("copy.c", to, from);
    }
}

#[test]
fn a_failure_gives_its_cause_and_keeps_the_earlier_profile() {
    let project = program();
    project.run(PROFILE).ok();
    let earlier = project.read(".parlens/profile.json");
    project.run(&format!("{PROFILE} -- overlap 3")).fails_with(&["status 3", "earlier profile is kept"]);
    project.run("parlens profile main.c").fails_with(&["does not link", "undefined reference to `copy'"]);
    project
        .run("parlens profile --build 'echo no rule >&2; false' --run true")
        .fails_with(&["build failed", "no rule"]);
    project.run("parlens profile --build true --run true").fails_with(&["compiled no C file"]);
    project.run("parlens profile --build 'cc *.c' --run true").fails_with(&["wrote no profile"]);
    project.edit("main.c", "    return", "    fputs(\"last words\\n\", stderr); abort();\n    return");
    project.run(PROFILE).fails_with(&["last words", "SIGABRT"]);
    project.edit("copy.c", "2 * v", "2 * missing");
    project.run(PROFILE).fails_with(&["copy.c:1:", "missing", "--cflags"]);
    assert_eq!(project.read(".parlens/profile.json"), earlier);
}

#[test]
fn a_torn_or_newer_profile_is_named_and_set_aside() {
    for (text, cause) in [("{\"format\": 1, \"lo", "damaged"), ("{\"format\": 99}", "format 99")] {
        let project = program();
        project.write(".parlens/profile.json", text);
        assert!(project.run("parlens check").ok().stderr.contains(cause));
        project.run(PROFILE).ok();
        assert_eq!(project.read(".parlens/profile.unreadable-1.json"), text);
        assert_eq!(project.verdicts(""), ["observed"]);
    }
}

#[test]
fn only_a_changed_file_is_compiled_again() {
    let project = program();
    project.write("logging-cc", "#!/bin/sh\ncase \"$*\" in *-c\\ *) echo >>../log;; esac\nexec gcc \"$@\"\n");
    let compiled = || {
        project.run(&format!("chmod +x logging-cc; : >../log; CC=./logging-cc {PROFILE} && wc -l <../log")).ok().stdout
    };
    assert_eq!([compiled(), compiled()], ["1\n2\n", "1\n0\n"]);
    project.edit("copy.c", "+ 1", "+ 2");
    assert_eq!(compiled(), "2\n1\n");
    assert_eq!(project.verdicts(""), ["observed"]);
    project.run("parlens profile --build 'cc *.c' --run 'env -i ./a.out overlap'").ok();
    assert_eq!(project.verdicts(""), ["blocked"], "a process without our environment reports too");
}

#[test]
fn two_commands_at_once_both_count() {
    let project = program();
    project.run(&format!("{PROFILE} & {PROFILE}; wait")).ok();
    assert_eq!(project.check("")["loops"][0]["features"]["executions"], 2);
}

#[test]
fn past_the_memory_cap_an_open_loop_stays_unknown() {
    let project = program();
    project.edit("main.c", "argc > 1 ? a + 1 : b", "a");
    assert!(project.run(&format!("{PROFILE} --memory-cap 1")).ok().stderr.contains("memory cap of 1 MiB"));
    assert!(fields(&project.check("")["loops"], "reason")[0].contains("memory cap"));
    assert_eq!(project.verdicts(""), ["unknown"]);
    let stats = project.run(&format!("rm -r .parlens && {PROFILE} --stats")).ok().stdout;
    assert!(["slowdown:", "peak memory:", "build:", "analysis:"].iter().all(|line| stats.contains(line)), "{stats}");
    assert_eq!(project.verdicts(""), ["observed"]);
}

#[test]
fn under_a_limit_on_address_space_the_program_keeps_half() {
    let source = "#include <stdlib.h>
int main(void) {
    int *volatile a = calloc(700, 1 << 20), *volatile same = a, *from = a + 1000, *to = same;
    for (int i = 0; i < 1000; i++) to[i] = from[i];
}";
    let project = Project::new(&[("big.c", source)]);
    project.run("parlens profile --build 'cc big.c -o big' --run 'ulimit -v 1700000 && ./big'").ok();
    assert_eq!(project.verdicts(""), ["observed"]);
}

#[test]
fn a_function_that_cannot_be_instrumented_is_compiled_as_it_is() {
    let project = program();
    project.edit("copy.c", "    for", "    int __parlens_own[1];\n    for");
    let outcome = project.run(PROFILE).ok();
    assert!(
        outcome.stdout == "1\n" && outcome.stderr.contains("`copy` in copy.c could not be instrumented"),
        "{outcome:?}"
    );
    assert_eq!(project.verdicts(""), ["unknown"]);
}

#[test]
fn a_conflict_on_any_mpi_rank_blocks() {
    let project = program();
    project.edit("main.c", "#include <stdio.h>", "#include <mpi.h>\n#include <stdio.h>");
    let ranks = "int rank; MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank);\ncopy(SIZE, argc > 1 && rank == 1 ? a + 1 : b, a);\n\
        for (int i = 0; i < 4; i++) MPI_Bcast(b + i, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);\nMPI_Finalize();";
    project.edit("main.c", "copy(SIZE, argc > 1 ? a + 1 : b, a);", ranks);
    for (argument, verdict) in [("", "observed"), ("overlap", "blocked")] {
        let mpirun = "mpirun --allow-run-as-root --oversubscribe --mca plm isolated --mca btl self,vader -np 2";
        project
            .run(&format!("parlens profile --build 'mpicc -O2 main.c copy.c -o app' --run '{mpirun} ./app {argument}'"))
            .ok();
        assert_eq!(project.verdicts(""), [verdict, "blocked"]);
    }
    assert_eq!(project.check("")["loops"][0]["features"]["executions"], 4);
}

#[test]
fn a_cmake_build_folder_outside_the_project_stays_as_it_is() {
    let project = program();
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_library(copy copy.c)\nadd_executable(app main.c)\ntarget_link_libraries(app copy)\n");
    let far = project.root.with_file_name("builds/release").display().to_string();
    let configure = format!("cmake -S . -B {far} && cmake --build {far}");
    assert_profiles(&project, &configure, &format!("{far}/app"));
    project.run(&configure).ok();
    project.write("build.sh", "cd ../builds/release && make\n");
    for build in [&configure, "sh build.sh"] {
        assert_profiles(&project, build, "../builds/release/app");
    }
}

#[test]
fn an_archive_and_an_installed_binary_outside_the_project_are_put_back() {
    let project = program();
    let build =
        "cc -MMD -c copy.c -o ../lib/copy.o && ar rcs ../lib/libcopy.a ../lib/copy.o && cc main.c ../lib/libcopy.a";
    project.run(&format!("mkdir ../lib && {build} && sleep 0.02")).ok();
    assert_profiles(&project, build, "./a.out");
    project.run("cp a.out ../lib/app").ok();
    assert_profiles(&project, "cc *.c && install -m 755 a.out ../lib/app && cp a.out ../lib", "../lib/app");
}

#[test]
fn a_mended_caller_unblocks_the_loop_once_the_same_command_has_run_again() {
    let project = program();
    project.run(&format!("{PROFILE} -- overlap")).ok();
    assert_eq!(project.verdicts(""), ["blocked"]);
    project.edit("main.c", "argc > 1 ? a + 1 : b", "b");
    project.run(&format!("{PROFILE} -- overlap")).ok();
    assert_eq!(project.verdicts(""), ["observed"]);
}

#[test]
fn the_conflict_of_another_input_outlives_an_edit_until_it_is_forgotten() {
    let project = program();
    project.run(&format!("{PROFILE} -- overlap")).ok();
    project.edit("main.c", "%g", "%f");
    assert!(project.run(PROFILE).ok().stderr.contains("--fresh"));
    assert_eq!(project.verdicts(""), ["blocked"]);
    project.run(&format!("{PROFILE} --fresh")).ok();
    assert_eq!(project.verdicts(""), ["observed"]);
}

#[test]
fn the_conflict_of_another_program_outlives_a_new_run_of_this_one() {
    let project = program();
    project.write("other.c", MAIN);
    project.run(&format!("parlens profile other.c copy.c -- overlap && {PROFILE}")).ok();
    project.edit("main.c", "%g", "%f");
    project.run(PROFILE).ok();
    assert_eq!(project.verdicts("copy.c"), ["blocked"]);
}

#[test]
fn further_programs_have_their_own_settings() {
    let project = program();
    project.write("parlens.toml", "[programs.\"main.c\"]\nfiles = [\"main.c\", \"copy.c\"]\nargs = [\"overlap\"]\n");
    project.run("parlens profile --program mian.c").fails_with(&["did you mean `main.c`"]);
    project.run("parlens profile --program main.c").ok();
    assert_eq!(project.verdicts(""), ["blocked"]);
}

#[test]
fn an_execution_goes_unwatched_only_if_it_repeats_a_watched_one() {
    let source = include_str!("repeats.c");
    let project = Project::new(&[("a.c", source)]);
    let marks = Vec::from_iter(source.lines().skip(1).filter_map(|line| Some(line.split_once("// ")?.1)));
    for compiler in ["gcc".into(), clang()] {
        project.run(&format!("CC={compiler} parlens profile --fresh a.c")).ok();
        assert_eq!(project.verdicts("a.c")[..marks.len()], marks);
        let profile: serde_json::Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
        let repeats = |own: &&serde_json::Value| own["evidence"]["reached"].to_string().contains("(repeats)");
        let loops = profile["loops"].as_array().unwrap().iter().filter(repeats);
        let mut functions = Vec::from_iter(loops.filter_map(|own| own["key"]["function"].as_str()));
        functions.sort_unstable();
        assert_eq!(functions, ["by_length", "by_member", "by_table", "unchanged", "unchanged", "with_shortcut"]);
    }
}
