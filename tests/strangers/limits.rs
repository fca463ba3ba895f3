//! Past each limit on input the answer is a clear note, within 2 GB of memory.

use crate::FILL;
use crate::project::Project;

/// Writable private memory is what the limit counts, the threads' stacks included.
const CAPPED: &str = "ulimit -d 2000000; RAYON_NUM_THREADS=1 parlens check --all";

#[track_caller]
fn assert_refused(source: &str, words: &str) {
    let outcome = Project::new(&[("a.c", source)]).run(CAPPED);
    let text = format!("{}{}", outcome.stderr, outcome.stdout);
    assert!((0..=2).contains(&outcome.status) && text.contains(words), "{}: {:.600}", outcome.status, text);
    assert!(!text.contains("fault of its own") && text.len() < 20_000, "{} bytes: {text:.600}", text.len());
}

fn in_loop(body: &str) -> String {
    format!("int a[9];\nvoid f(void) {{\nfor (int i = 0; i < 9; i++)\n{body}\n}}\n")
}

#[test]
fn a_file_that_is_too_large() {
    let project = Project::new(&[("a.c", &FILL.repeat(20))]);
    project.run(&format!("truncate -s 200M a.c; {CAPPED}")).fails_with(&["a.c is larger than 128 MiB"]);
}

#[test]
fn a_file_with_too_many_tokens() {
    assert_refused(&";".repeat(100 << 20), "tokens");
}

#[test]
fn headers_that_include_themselves() {
    assert_refused("#include \"a.c\"\n#include \"a.c\"\n", "nest");
}

#[test]
fn macros_that_double() {
    let doubling = |body: &str| {
        (1..60)
            .map(|level| format!("#define M{level}(x) {}\n", body.replace('@', &(level - 1).to_string())))
            .collect::<String>()
    };
    assert_refused(&format!("#define M0(x) x\n{}M59(1)\n", doubling("M@(x) M@(x)")), "expands to more than");
    assert_refused(&format!("#define M0(x) x\n{}M59(1)\n", doubling("M@(x x)")), "expands to more than");
    assert_refused(
        &format!("#define M0(x) x\n#define P(x) x##x\n#define Q(x) P(x)\n{}M59(a)\n", doubling("M@(Q(x))")),
        "expands to more than",
    );
    assert_refused(
        &format!("#define M0(x) x\n#define S(x) #x\n#define Q(x) S(x)\n{}M59(\"\")\n", doubling("M@(Q(x))")),
        "expands to more than",
    );
}

#[test]
fn nesting_of_every_kind() {
    let deep = 200_000;
    for body in [
        format!("a[i] =\n{}i{};", "(\n".repeat(deep), ")".repeat(deep)),
        format!("a[i] =\n{}i;", "-\n".repeat(deep)),
        format!("a[i] =\ni{};", "\n+ i".repeat(deep)),
        format!("{}a[i] = 0;{}", "{\n".repeat(deep), "}".repeat(deep)),
        format!("{}a[i] = 0;", "if (i) ; else\n".repeat(deep)),
        format!("{{ int\n{}p; a[i] = p; }}", "*\n".repeat(deep)),
    ] {
        assert_refused(&in_loop(&body), "nest");
    }
    assert_refused(
        &format!("#define F(x) x\n{}", in_loop(&format!("a[i] =\n{}i{};", "F(\n".repeat(1100), ")".repeat(1100)))),
        "macro",
    );
    assert_refused(&format!("#if {}1{}\n#endif\n", "(".repeat(deep), ")".repeat(deep)), "#if");
}

#[test]
fn loops_within_loops() {
    let nest = |depth: usize| {
        (0..depth).map(|level| format!("for (int i{level} = 0; i{level} < 2; i{level}++)\n")).collect::<String>()
    };
    assert_refused(&in_loop(&format!("{}a[i]++;", nest(5_000))), "nested too deeply");
    assert_eq!(Project::new(&[("a.c", &in_loop(&format!("{}a[i]++;", nest(63))))]).verdicts("a.c")[0], "proven");
}

#[test]
fn a_refusal_fails_the_command_only_if_nothing_else_was_read() {
    let project = Project::new(&[("a.c", "#include \"a.c\"\n"), ("b.c", FILL)]);
    project.run("parlens check a.c").fails_with(&["a.c:1: includes nest more than 200 deep"]);
    assert!(project.run("parlens check").ok().stderr.contains("note: a.c:1: includes nest"));
}
