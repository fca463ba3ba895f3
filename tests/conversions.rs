//! Code that has no transactions gets them: locks, and loops whose iterations rarely conflict. The result must print
//! what the original does, under gcc and clang, on several numbers of threads, and with every transaction aborted once.

mod project;

use project::Project;

fn build(compiler: &str, sources: &str) -> String {
    format!("{compiler} -O2 -Wall -Werror -fopenmp -Irt {sources} -o a -Lrt -lparlens-stm -lpthread -lm")
}

fn line_of(project: &Project, file: &str, marker: &str) -> Option<usize> {
    project.read(file).lines().position(|line| line.ends_with(marker)).map(|at| at + 1)
}

/// Runs `convert`, and compares the program with what it was.
#[track_caller]
fn assert_same(project: &Project, sources: &str, convert: impl FnOnce()) {
    let expected =
        project.run(&format!("parlens runtime rt >/dev/null && {} && ./a", build("gcc", sources))).ok().stdout;
    convert();
    let text = project.read("a.c");
    for compiler in ["gcc", &project::clang()] {
        project.run(&build(compiler, sources)).ok();
        for setting in ["OMP_NUM_THREADS=2", "OMP_NUM_THREADS=5", "OMP_NUM_THREADS=3 PARLENS_STM_ABORT_ONCE=1"] {
            let after = project.run(&format!("OMP_WAIT_POLICY=passive {setting} timeout 60 ./a"));
            assert_eq!(after.stdout, expected, "{compiler} {setting}: {}\n{text}", after.stderr);
        }
    }
    let found = project.check(sources);
    let fault = found["diagnostics"].as_array().unwrap().iter().find(|own| own["severity"] != "info");
    assert_eq!(fault, None, "{text}");
}

#[test]
fn locks_in_structs_arrays_wrappers_and_nests_are_converted() {
    let project = Project::new(&[
        ("a.c", include_str!("transactions/locks/shapes.c")),
        ("threads.h", include_str!("transactions/threads.h")),
    ]);
    assert_same(&project, "a.c", || {
        for _ in 0..3 {
            let text = project.read("a.c");
            let is_left = |line: &str| {
                line.ends_with("// convert") && ["lock(", "LOCK(", "take("].iter().any(|call| line.contains(call))
            };
            let said = project.run(&format!("parlens fix a.c:{}", text.lines().position(is_left).unwrap() + 1)).ok();
            assert!(project.read("a.c") != text, "{}", said.stderr);
        }
    });
    assert!(!project.read("a.c").contains("pthread_mutex_unlock"));
}

#[test]
fn a_lock_of_several_files_is_converted_in_all_of_them() {
    let project = Project::new(&[
        ("parlens.toml", ""),
        ("threads.h", include_str!("transactions/threads.h")),
        (
            "bank.h",
            "#include <pthread.h>\nstruct bank { pthread_mutex_t lock; long held; };\nvoid pay(struct bank *, long);\n",
        ),
        (
            "b.c",
            "#include \"bank.h\"\nvoid pay(struct bank *bank, long sum) {\n    pthread_mutex_lock(&bank->lock);\n    bank->held += sum;\n    pthread_mutex_unlock(&bank->lock);\n}\n",
        ),
        (
            "a.c",
            "#include \"bank.h\"\n#include \"threads.h\"
static struct bank bank = {PTHREAD_MUTEX_INITIALIZER, 0};
static void *work(void *number) {
    for (long i = 0; i < ROUNDS; i++) {
        pay(&bank, i);
        pthread_mutex_lock(&bank.lock);
        bank.held -= 2;
        pthread_mutex_unlock(&bank.lock);
    }
    return number;
}
static void report(void) { printf(\"%ld\\n\", bank.held); }
",
        ),
    ]);
    assert_same(&project, "a.c b.c", || {
        assert!(project.run("parlens fix a.c:7").ok().stderr.contains("-lparlens-stm"))
    });
    assert!(project.read("b.c").contains("TM_BEGIN") && !project.read("b.c").contains("pthread_mutex_lock"));
}

fn assert_ordered(source: &str, size: u32) {
    let project = Project::new(&[("a.c", &format!("#define SIZE {size}\n{source}"))]);
    let line = line_of(&project, "a.c", "// order").unwrap();
    assert_same(&project, "a.c", || {
        let said = project.run(&format!("parlens profile a.c && parlens fix a.c:{line}")).ok().stderr;
        assert!(project.read("a.c").contains("TM_ORDER_NEXT") && said.contains("-lparlens-stm"), "{said}");
    });
}

#[test]
fn a_greedy_colouring_commits_in_order() {
    assert_ordered(include_str!("transactions/ordered/colouring.c"), 8_000);
}

#[test]
fn a_mesh_is_refined_in_order() {
    assert_ordered(include_str!("transactions/ordered/mesh.c"), 10_000);
}

#[test]
fn a_hash_table_is_built_in_order() {
    assert_ordered(include_str!("transactions/ordered/table.c"), 10_000);
}

#[test]
fn a_loop_that_conflicts_often_is_left_alone() {
    let source = "#include <math.h>\n#include <stdio.h>\nstatic double level[5];
static double settle(double a) { for (int r = 0; r < 500; r++) a = sqrt(a + r) + a / 2; return a; }
int main(void) {
    for (long e = 0; e < 5000; e++) level[e * e % 5] = settle(level[(e - 1) * (e - 1) % 5]) + e;
    printf(\"%.17g\\n\", level[1]);
}\n";
    let project = Project::new(&[("a.c", source)]);
    project.run("parlens profile a.c && parlens tune a.c --apply").ok();
    assert_eq!(project.read("a.c"), source);
    assert!(project.check("a.c")["loops"].to_string().contains("would conflict"));
}
