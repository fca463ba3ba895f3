//! The counts of loops that run on other threads than the first, and the builds that have no OpenMP.

use crate::project::{Project, fields};

/// The executions, iterations and share of each loop.
fn counts(project: &Project) -> Vec<(u64, u64, f64)> {
    let of = |found: &serde_json::Value| {
        let own = &found["features"];
        (own["executions"].as_u64().unwrap(), own["iterations"].as_u64().unwrap(), own["share"].as_f64().unwrap())
    };
    project.check("a.c")["loops"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn the_loops_of_pthreads_are_counted_as_their_own() {
    let source = "#include <pthread.h>\nstatic void *work(void *sum) {\n    for (int i = 0; i < 90000; i++) *(long *)sum += i % 7;\n    return 0;\n}\n\
        int main(void) {\n    pthread_t all[3];\n    long sums[3] = {0};\n    for (int t = 0; t < 3; t++) pthread_create(&all[t], 0, work, &sums[t]);\n\
        for (int t = 0; t < 3; t++) pthread_join(all[t], 0);\n}\n";
    let project = Project::new(&[("a.c", source)]);
    project.run("parlens profile a.c").ok();
    let [work, start, join] = counts(&project)[..] else { panic!("three loops") };
    assert_eq!([work, start, join].map(|own| (own.0, own.1)), [(3, 270000), (1, 3), (1, 3)]);
    assert!(work.2 > 0.99 && start.2 + join.2 < 0.01);
}

#[test]
fn a_shared_loop_counts_once_for_its_team_and_within_the_loop_around_it() {
    let source = "static long a[100][50];\nint main(void) {\n    for (int t = 0; t < 4; t++) {\n#pragma omp parallel for\n\
        for (int i = 0; i < 100; i++)\n for (int j = 0; j < i / 2; j++) a[i][j] += t;\n    }\n}\n";
    let project = Project::new(&[("a.c", source)]);
    let said = project.run("OMP_NUM_THREADS=4 parlens profile a.c").ok().stderr;
    let [steps, rows, cells] = counts(&project)[..] else { panic!("three loops") };
    assert_eq!([steps, rows, cells].map(|own| (own.0, own.1)), [(1, 4), (4, 400), (400, 9800)]);
    assert!(steps.2 > 0.99 && rows.2 > 0.99 && cells.2 > 0.9);
    assert!(
        said.contains("on 4 threads") && said.contains("in barriers") && said.contains("imbalance of 1.7"),
        "{said}"
    );
}

#[test]
fn a_build_without_openmp_is_named_and_a_file_without_a_build_is_read_with_it() {
    let source = "static long a[99];\nint main(void) {\n#ifdef _OPENMP\n#pragma omp parallel for\n    for (int i = 1; i < 99; i++) a[i] = a[i - 1];\n#endif\n\
        #pragma omp parallel for\n    for (int i = 0; i < 99; i++) a[i] = i;\n}\n";
    let project = Project::new(&[("a.c", source)]);
    let codes = || fields(&project.check("a.c")["diagnostics"], "code");
    assert_eq!(codes(), ["omp-data-race"]);
    let entry = |flags: &str| {
        format!(r#"[{{"directory": {:?}, "file": "a.c", "command": "cc {flags} -c a.c"}}]"#, project.root)
    };
    project.write("compile_commands.json", entry("-O2"));
    assert_eq!(codes(), ["omp-ignored-pragma", "omp-data-race"]);
    project.write("compile_commands.json", entry("-fopenmp"));
    assert_eq!(codes(), ["omp-data-race"]);
    project.run("rm compile_commands.json && parlens profile --build 'cc a.c' --run ./a.out").ok();
    assert_eq!(codes(), ["omp-ignored-pragma"]);
    project.run("parlens profile --build 'cc -fopenmp a.c' --run ./a.out").ok();
    assert_eq!(codes(), ["omp-data-race"]);
}

#[test]
fn a_program_that_crashes_on_its_threads_is_profiled_without_them() {
    let source = "#include <omp.h>\n#include <stdlib.h>\nint main(void) {\n#pragma omp parallel for num_threads(2)\n\
        for (int i = 0; i < 9; i++) if (omp_get_thread_num()) abort();\n}\n";
    let project = Project::new(&[("a.c", source)]);
    assert_eq!(project.run("echo once | parlens profile a.c").status, 2);
    let said = project.run("parlens profile a.c < /dev/null").ok().stderr;
    assert!(said.contains("crashed on its threads"), "{said}");
    assert_eq!(counts(&project)[0].1, 9);
}

#[test]
fn neither_a_namesake_in_another_file_nor_a_loop_that_never_runs_is_a_race() {
    let source = "static int calls, y[64];\nstatic int work(int x) { return x + calls++; }\nint (*chosen(void))(int);\n\
        int main(void) {\n#pragma omp parallel for\nfor (int i = 0; i < 64; i++) y[i] = chosen()(i);\n\
        #pragma omp parallel for\nfor (unsigned long i = 63; i >= -1; i--) calls++;\nreturn work(0);\n}\n";
    let other = "static int work(int x) { return x * 3; }\nint (*chosen(void))(int) { return work; }\n";
    let project = Project::new(&[("a.c", source), ("b.c", other)]);
    let codes = fields(&project.check("a.c b.c")["diagnostics"], "code");
    assert!(!codes.iter().any(|code| code == "omp-data-race"), "{codes:?}");
}
