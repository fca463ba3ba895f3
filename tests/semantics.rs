//! What a verdict rests on beyond the loop's own file: flags, other files, and a profile's age.

mod project;

use project::{Project, clang};

const LAGGING: &str = "#ifndef LAG\n#define LAG 0\n#endif\nstatic int a[1001];
int main(void) { for (int i = 1; i < 1000; i++) a[i] = a[i - LAG] + 1; return 0; }\n";

#[track_caller]
fn first_loop(project: &Project, arguments: &str) -> (String, String) {
    let found = &project.check(arguments)["loops"][0];
    (found["verdict"].as_str().unwrap().into(), found["reason"].as_str().unwrap().into())
}

#[track_caller]
fn assert_unknown(project: &Project, arguments: &str, words: &str) {
    let (verdict, reason) = first_loop(project, arguments);
    assert!(verdict == "unknown" && reason.contains(words), "{arguments}: {verdict}, {reason}");
}

#[test]
fn a_macro_arrives_by_every_kind_of_flag() {
    let files = [("a.c", LAGGING), ("lag.h", "#define LAG 1\n"), ("outer", "-O2 @inner"), ("inner", "'-DLAG=(0 + 1)'")];
    let project = Project::new(&files);
    assert_eq!(project.verdicts("a.c"), ["proven"]);
    for flags in [
        "@outer",
        "-Wp,-MD,a.d,-DLAG=1",
        "-Xpreprocessor -D -Xpreprocessor LAG=1",
        "-Xclang -include -Xclang lag.h",
        "--include=lag.h",
        "--define-macro LAG=1",
    ] {
        assert_eq!(project.verdicts(&format!("a.c --cflags='{flags}'")), ["blocked"], "{flags}");
        project.write(
            "compile_commands.json",
            format!(r#"[{{"directory": ".", "file": "a.c", "command": "cc {flags} a.c"}}]"#),
        );
        assert_eq!(project.verdicts("a.c"), ["blocked"], "{flags} in the database");
        project.run("rm compile_commands.json").ok();
    }
    project.run("parlens profile a.c --cflags @outer && rm outer").ok();
    assert_eq!(project.verdicts("a.c"), ["blocked"]);
}

#[test]
fn a_flag_that_the_compiler_refuses_does_not_cost_the_others() {
    let project = Project::new(&[("a.c", &format!("#ifdef _OPENMP\n#define LAG 1\n#endif\n{LAGGING}"))]);
    for flags in ["-fopenmp=libomp", "-fopenmp -march=absent", "-std=c99999 -fopenmp"] {
        assert_eq!(project.verdicts(&format!("a.c --cflags='{flags}'")), ["blocked"], "{flags}");
    }
}

#[test]
fn flags_change_what_the_source_means() {
    for (lag, flag) in [
        ("(4 - sizeof(enum side))", "-fshort-enums"),
        ("((char)200 > 0)", "-funsigned-char"),
        ("('\\xC8' > 0)", "-funsigned-char"),
    ] {
        let project = Project::new(&[("a.c", &format!("enum side {{ LEFT }};\n#define LAG {lag}\n{LAGGING}"))]);
        assert_eq!(project.verdicts("a.c --cflags=-fsigned-char"), ["proven"], "{lag}");
        assert_eq!(project.verdicts(&format!("a.c --cflags={flag}")), ["blocked"], "{lag}");
    }
    let source =
        "struct row { int step; };\nvoid f(float *a, struct row *r) { for (int i = 0; i < 99; i++) a[i] = r->step; }\n";
    let project = Project::new(&[("a.c", source)]);
    assert_eq!(project.verdicts("a.c"), ["proven"]);
    assert_unknown(&project, "a.c --cflags=-fno-strict-aliasing", "does not overlap");
    project.write(
        "a.c",
        "int a[256];\nvoid f(void) { for (int i = 0; i < 99; i++) a[(i * 0x8000000 >> 27) + 16] = i; }\n",
    );
    assert_unknown(&project, "a.c --cflags=-fwrapv", "no other iteration touches");
}

#[test]
fn a_flag_that_is_not_modelled_is_named() {
    let project = Project::new(&[("a.c", LAGGING)]);
    for flag in ["-m32", "-fpack-struct", "-fsome-new-dialect", "--target=i686-linux-gnu", "@absent"] {
        assert_unknown(&project, &format!("a.c --cflags={flag}"), flag);
    }
    assert_eq!(
        project.verdicts("a.c --cflags='-fno-plt -fstack-protector-strong -ftree-vectorize -m64 -Wall -g'"),
        ["proven"]
    );
}

#[test]
fn a_missing_header_may_decide_a_condition() {
    let project = Project::new(&[("a.c", &format!("#include \"config.h\"\n{LAGGING}"))]);
    assert_unknown(&project, "a.c", "a missing header may define");
    project.write("config.h", "");
    assert_eq!(project.verdicts("a.c"), ["proven"]);
}

#[test]
fn an_unknown_type_names_the_missing_header() {
    let source =
        "#include <absent.h>\n#include \"cells.h\"\nvoid f(cell *a) { for (int i = 0; i < 9; i++) a[i] = 0; }\n";
    let (verdict, reason) = first_loop(&Project::new(&[("a.c", source)]), "a.c");
    assert!(
        verdict == "unknown" && ["is not known", "absent.h", "cells.h"].iter().all(|part| reason.contains(part)),
        "{reason}"
    );
}

#[test]
fn no_function_is_trusted_for_its_name() {
    let calling =
        |name: &str| format!("float a[99];\nvoid f(void) {{ for (int i = 0; i < 99; i++) a[i] = {name}(i); }}\n");
    let project = Project::new(&[("src/a.c", &format!("float logf(float);\n{}", calling("logf")))]);
    assert_unknown(&project, "src/a.c", "no system header declares");
    project.write("src/a.c", calling("trap"));
    assert_unknown(&project, "src/a.c", "`trap`");
    project.write("src/a.c", format!("#include <math.h>\n{}", calling("logf")));
    assert_eq!(project.verdicts("src/a.c"), ["proven"]);
    project.write("lib/own.c", "float logf(float x) { static float sum; return sum = sum / 2 + x; }\n");
    assert_unknown(&project, "src/a.c", "more than one definition");
    project.run("mv lib/own.c src").ok();
    assert_eq!(project.verdicts("src/a.c"), ["blocked"]);
}

#[test]
fn a_returned_function_is_the_one_of_its_own_file() {
    let project = Project::new(&[
        (
            "a.c",
            "static int work(int x) { return x; }\nint (*chosen(void))(int), a[99];\nint main(void) { for (int i = 0; i < 99; i++) a[i] = chosen()(i); return work(0); }\n",
        ),
        (
            "b.c",
            "static int work(int x) { static int calls; return x + calls++; }\nint (*chosen(void))(int) { return work; }\n",
        ),
    ]);
    let (verdict, reason) = first_loop(&project, "a.c");
    assert!(verdict == "blocked" && reason.contains("`calls`"), "{reason}");
}

#[test]
fn evidence_ends_with_the_constants_that_it_was_gathered_for() {
    let source = "static const int where[4] = {2, 0, 3, 1};\nextern const int more[4];\nstatic int a[9];
int main(void) {\n    const int own[2] = {0, 0};\n    for (int i = 0; i < 4; i++) a[where[i] + more[i] + own[i % 2]] = i;\n    return a[8];\n}\n";
    let project = Project::new(&[("a.c", source), ("b.c", "const int more[4] = {0, 0, 0, 0};\nint other = 1;\n")]);
    project.run("parlens profile a.c b.c").ok();
    project.edit("b.c", "other = 1", "other = 2");
    for (file, from, to) in [("a.c", "3, 1}", "3, 3}"), ("b.c", "0, 0}", "0, 1}"), ("a.c", "{0, 0};", "{0, 1};")] {
        assert_eq!(project.verdicts("a.c"), ["observed"]);
        project.edit(file, from, to);
        assert_unknown(&project, "a.c", "it has changed since it was profiled");
        project.edit(file, to, from);
    }
    // A key that covers only the code keeps its measurements, and cannot vouch for subscripts.
    let mut profile: serde_json::Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
    let key = &mut profile["loops"][0]["key"]["fingerprint"];
    *key = key.as_str().unwrap().split_once('+').unwrap().0.into();
    project.write(".parlens/profile.json", profile.to_string());
    assert_unknown(&project, "a.c", "which constants it ran with");
    assert_eq!(project.check("a.c")["loops"][0]["features"]["executions"], 1);
}

/// Fixes these lines, and checks that both compilers' builds print what the original does.
#[track_caller]
fn assert_fix_keeps_output(source: &str, targets: &str, flags: &str) -> String {
    let project = Project::new(&[("a.c", &format!("#include <stdio.h>\n{source}"))]);
    let run = |compiler: &str| project.run(&format!("{compiler} {flags} a.c && OMP_NUM_THREADS=3 ./a.out")).ok().stdout;
    let expected = run("gcc");
    project.run(&format!("parlens fix {targets} --cflags='{flags}'")).ok();
    for compiler in ["gcc", "gcc -fopenmp", &format!("{} -fopenmp", clang())] {
        assert_eq!(run(compiler), expected, "{compiler}: {}", project.read("a.c"));
    }
    project.read("a.c")
}

#[test]
fn a_local_has_the_type_of_what_it_stands_for() {
    let source =
        "static struct { char top; } st;\nstatic char px[999];\nint main(void) {\n    px[7] = 200, px[9] = 100;
    for (int i = 0; i < 999; i++) if (px[i] > st.top) st.top = px[i];\n    printf(\"%d\", st.top);\n}\n";
    assert!(assert_fix_keeps_output(source, "a.c:6", "-funsigned-char").contains("__typeof__(st.top) local_top"));
}

#[test]
fn fixes_of_neighbours_do_not_collide() {
    let repetition = "    for (int i = 0; i < 999; i++) st.sum += i;\n    for (int i = 0; i < 999; i++) wide += i;\n";
    let source = format!(
        "static struct {{ long sum; }} st;\nstatic long double wide;\nint main(void) {{\n{repetition}{repetition}    printf(\"%ld %Lg\", st.sum, wide);\n}}\n"
    );
    let fixed = assert_fix_keeps_output(&source, "a.c:5 a.c:6 a.c:7 a.c:8", "");
    assert_eq!((fixed.matches("parallel for").count(), fixed.matches("declare reduction").count()), (4, 1), "{fixed}");
}

#[test]
fn a_rewrite_is_valid_c89() {
    let source = "static int a[99];\nint main(void) {\n    int *p = a, *end = a + 99;\n    a[0] = 1;\n    while (p < end) *p++ += 2;\n    printf(\"%d\", a[98]);\n    return 0;\n}\n";
    assert!(assert_fix_keeps_output(source, "a.c:6", "-std=c89 -pedantic-errors").contains("p[k]"));
}

#[test]
fn no_rewrite_leaves_code_behind_or_captures_a_name() {
    for (header, body) in [
        ("i = 0; i < 9; i++, p++", "*p = 1;\n#ifdef TRACE\n*p += 2;\n#endif"),
        ("i = 0; i < 9; i++", "st.sum += i;\n#ifdef TRACE\na[i] = st.sum;\n#endif"),
        ("i = 0; i < 9; i++, p++", "for (int i = 0; i < 3; i++) *p += 1;"),
        ("i = from; i < 9; i++, p++", "int from = 2; *p = from;"),
    ] {
        let source = format!(
            "struct {{ long sum; }} st;\nint a[9];\nvoid f(int from) {{ int i, *p = a;\nfor ({header}) {{\n{body}\n}}\n}}\n"
        );
        Project::new(&[("a.c", &source)]).run("parlens fix a.c:4").fails_with(&["has no fix"]);
    }
}

#[test]
fn a_file_that_is_not_built_into_the_program_hides_no_state() {
    let main = "void start(void);\nstatic int a[1000];
void fill(void) { for (int i = 0; i < 1000; i++) a[i] = i; }\nint main(void) { start(); fill(); return a[0]; }\n";
    let port = "#include <errno.h>\nint ask(void);\nint failed;
void start(void) { errno = 0; ask(); failed = errno; }\nvoid other(void) { errno = 0; ask(); failed = errno; }\n";
    let project = Project::new(&[("a.c", main), ("ours.c", "void start(void) {}\n"), ("port.c", port)]);
    project.run("parlens profile a.c ours.c").ok();
    assert_eq!(project.verdicts(""), ["proven"]);
    project.write("ours.c", "void other(void);\nvoid start(void) { other(); }\n");
    assert_unknown(&project, "", "`errno`, which is read afterwards (port.c:");
}

#[test]
fn no_pragma_goes_between_collapsed_loops() {
    let nest = "static double m[4][5000];\nvoid f(void) {
for (int i = 0; i < 4; i++)\nfor (int j = 0; j < 5000; j++) m[i][j] = i + j;\n}\n";
    let project = Project::new(&[("a.c", nest)]);
    assert!(project.run("parlens fix a.c:4 a.c:3 && gcc -fopenmp -c a.c").ok().stderr.contains("left out"));
    assert_eq!(project.read("a.c"), nest.replace("for (int i", "#pragma omp parallel for collapse(2)\nfor (int i"));
}
