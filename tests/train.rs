//! The features of a loop, `parlens train`, and what a model may and may not decide.

mod project;

use project::Project;
use serde_json::{Value, json};

/// The features of each loop, by the comment on its line.
fn features(body: &str, flags: &str) -> impl Fn(&str) -> Value + use<> {
    let source = format!("#include <stdio.h>\nstatic int a[1000], b[1000], c[1000];\n{body}");
    let project = Project::new(&[("a.c", &source)]);
    project.run(&format!("parlens profile a.c {flags}")).ok();
    let report = project.check("");
    move |mark| {
        let line = source.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap() + 1;
        report["loops"].as_array().unwrap().iter().find(|found| found["line"] == line).unwrap()["features"].clone()
    }
}

fn number(features: &Value, name: &str) -> f64 {
    features[name].as_f64().unwrap_or_else(|| panic!("no {name} in {features}"))
}

#[test]
fn critical_path_and_speed_up_are_what_pencil_and_paper_give() {
    let program = "int main(void) {
        int sum = 0;
        for (int i = 0; i < 100; i++) a[i] = i; // independent
        for (int i = 1; i <= 100; i++) a[i] = a[i - 1] + 1; // chain
        for (int i = 4; i < 104; i++) b[i] = b[i - 4] + 1; // four chains
        for (int i = 4; i < 1000; i++) b[i] = b[i - 4] + 1; // four long chains
        for (int i = 0; i < 100; i++) { b[i] = a[i]; c[i] = a[i]; } // side by side
        for (int i = 0; i < 100; i++) { b[i] = a[i]; c[i] = b[i]; } // one after the other
        for (int i = 0; i < 100; i++) sum += c[i]; // sum
        for (int i = 0; i < 100; i++) a[i] = a[i + 1]; // overwrites only
        printf(\"%d\\n\", sum + a[9]);
    }";
    for flags in ["", "--full"] {
        let of = features(program, flags);
        // The part of the work on the longest chain, and the statements that can run at once.
        for (mark, serial, breadth) in [
            ("independent", 0.01, 100.0),
            ("chain", 1.0, 1.0),
            ("four chains", 0.25, 4.0),
            ("four long chains", 0.25, 4.0),
            ("side by side", 0.005, 200.0),
            ("one after the other", 0.01, 100.0),
            ("sum", 1.0, 1.0),
            ("overwrites only", 0.01, 100.0),
        ] {
            let own = of(mark);
            let (path, amdahl) = (serial * number(&own, "instructions"), 1.0 / (serial + (1.0 - serial) / breadth));
            assert!((number(&own, "critical_path") - path).abs() <= 0.5, "{mark} {flags}: {own}");
            assert!((number(&own, "estimated_speedup") / amdahl - 1.0).abs() < 0.03, "{mark} {flags}: {own}");
        }
    }
}

#[test]
fn dependences_are_counted_into_within_and_out_of_a_loop() {
    let program = "int main(void) {
        int i = 0;
        a[0] = 1;
        b[0] = c[0];
        while (a[0] < 9) { a[0] = a[0] + 1; c[0] = 2; } // counted
        i = a[0];
        a[0] = 0;
        printf(\"%d\\n\", i);
    }";
    let own = features(program, "--full")("counted");
    let counts = |side: &str| ["", "_raw", "_war", "_waw"].map(|kind| number(&own, &format!("{side}{kind}")));
    // Both reads of a[0] see the first store; c[0] overwrites what was read; a[0] what was stored.
    assert_eq!(counts("outgoing"), [4.0, 2.0, 1.0, 1.0]);
    // Both reads see the loop's store, which follows both; each store follows itself.
    assert_eq!(counts("internal"), [6.0, 2.0, 2.0, 2.0]);
    // `i = a[0]` sees the loop's store; the last store follows that, and the loop's last read.
    assert_eq!(counts("incoming"), [3.0, 1.0, 1.0, 1.0]);
}

#[test]
fn scalars_count_although_no_run_watches_them() {
    let program = "int main(void) {
        int i;
        for (i = 0; i < 9; i++) {} // counted
        printf(\"%d\\n\", i);
    }";
    let own = features(program, "")("counted");
    // Each of two stores reaches the test, the step and the `printf`; the step follows both reads and both stores.
    let counts =
        ["internal_raw", "internal_war", "internal_waw", "incoming_raw", "outgoing"].map(|name| number(&own, name));
    assert_eq!(counts, [4.0, 2.0, 2.0, 2.0, 0.0]);
}

#[test]
fn the_loops_around_a_loop_are_those_of_the_run() {
    let program = "static int sum(int n) {
        int s = 0;
        for (int k = 0; k < 50; k++) s += n * k; // callee
        return s;
    }
    int main(void) {
        for (int i = 0; i < 30; i++) a[i] = sum(i);
        for (int i = 1; i <= 10; i++) b[i] = sum(b[i - 1] % 5); // chain
        printf(\"%d\\n\", a[7] + b[10]);
    }";
    let of = features(program, "");
    let own = ["inside_safe", "depth_at_run", "depth", "outer_trips", "trips"].map(|name| number(&of("callee"), name));
    assert_eq!(own, [0.75, 1.0, 0.0, 25.0, 50.0]);
    assert_eq!(number(&of("chain"), "estimated_speedup"), 1.0);
}

/// An OpenMP program with `count` kernels, each with a pragma on its outer loop and none on its chain.
fn kernels(count: usize) -> String {
    let kernel = |k: usize| {
        format!(
            "static void kernel{k}(void) {{\n#pragma omp parallel for\nfor (int i = 0; i < {rows}; i++)\n\
             for (int j = 0; j < 200; j++) grid[i][j] += i * j + {k};\n\
             for (int j = 1; j < {rows}; j++) grid[0][j] = grid[0][j - 1] * 0.5 + {k};\n}}\n",
            rows = 150 + k
        )
    };
    let calls: String = (0..count).map(|k| format!("kernel{k}(); ")).collect();
    let all: String = (0..count).map(kernel).collect();
    format!(
        "#include <stdio.h>\nstatic double grid[200][200];\n{all}int main(void) {{ {calls}printf(\"%g\\n\", grid[0][9]); }}\n"
    )
}

fn column(table: &str, name: &str) -> Vec<String> {
    let at = table.lines().next().unwrap().split(',').position(|known| known == name).unwrap();
    table.lines().skip(1).map(|line| line.split(',').nth(at).unwrap().into()).collect()
}

#[test]
fn labels_come_from_the_pragmas_and_features_do_not() {
    let moved = kernels(2).replace("#pragma omp parallel for\nfor (int i", "\nfor (int i").replacen(
        "for (int j = 0",
        "_Pragma(\"omp parallel for num_threads(3)\") for (int j = 0",
        1,
    );
    let project = Project::new(&[("a.c", &kernels(2))]);
    project.run("parlens train collect --table first.csv a.c --cflags -fopenmp").ok();
    project.write("a.c", moved);
    project.run("for n in 1 2; do parlens train collect --table second.csv a.c --cflags -fopenmp; done").ok();
    let (first, second) = (project.read("first.csv"), project.read("second.csv"));
    assert_eq!(column(&first, "has_pragma"), ["1", "0", "0", "1", "0", "0"]);
    assert_eq!(column(&second, "has_pragma"), ["0", "1", "0", "0", "0", "0"]);
    for name in first.lines().next().unwrap().split(',').skip(7) {
        assert_eq!(column(&first, name), column(&second, name), "{name}");
    }
    assert!(!project.root.join(".parlens/profile.json").exists());
}

fn recommended(project: &Project) -> Vec<Value> {
    let report = project.check("plain.c");
    let chosen = report["loops"].as_array().unwrap().iter().filter(|found| found["recommended"] == true);
    chosen.map(|found| found["line"].clone()).collect()
}

#[test]
fn a_team_teaches_its_own_model_which_never_makes_a_loop_safe() {
    // This team puts pragmas on chains, and on nothing that is safe.
    let reckless = kernels(12)
        .replace("#pragma omp parallel for\n", "")
        .replace("for (int j = 1", "#pragma omp for\nfor (int j = 1");
    let plain = kernels(1).replace("#pragma omp parallel for", "");
    let project = Project::new(&[("team.c", &reckless), ("plain.c", &plain)]);
    project.run("parlens profile plain.c && parlens train collect --table team.csv team.c").ok();
    assert_eq!(recommended(&project), [5]);
    let train = "parlens train loops --table team.csv --alone --seed 3 --output";
    let advice = project.run(&format!("{train} one.json && {train} models/two.json")).ok().stdout;
    assert_eq!(project.read("one.json"), project.read("models/two.json"));
    project.write("parlens.toml", &advice[advice.rfind("[models]").unwrap()..]);
    assert_eq!(recommended(&project), [0; 0]);
    let report = project.check("plain.c --all");
    let chain = &report["loops"][2];
    assert!(chain["score"].as_f64().unwrap() > 0.8 && chain["score_reasons"][0]["raises"] == true, "{chain}");
    assert_eq!((&chain["verdict"], &chain["pragma"]), (&json!("blocked"), &Value::Null));
    assert!(report["diagnostics"].to_string().contains("it is worth restructuring (score"), "{report}");

    project.edit("models/two.json", "\"format\":1", "\"format\":9");
    project.run("parlens check").fails_with(&["models/two.json", "format 9", "newer parlens"]);
    project.write("models/two.json", "{");
    project.run("parlens check").fails_with(&["models/two.json", "not a model"]);
}

#[test]
fn evaluations_write_their_metrics_and_plots() {
    let project =
        Project::new(&[("a.c", &kernels(14)), ("b.c", &kernels(14).replace("0.5", "0.25").replace("i * j", "i - j"))]);
    project.run("for p in a b; do parlens train collect --table t.csv --name $p $p.c; done").ok();
    let held_out = project.run("parlens train evaluate --table t.csv --alone").ok().stdout;
    assert!(held_out.contains("| 2 programs | 84 | 28 | 1.00 | 1.00 | 1.00 |"), "{held_out}");
    let paper = project.run("parlens train paper --table t.csv --alone --programs a --seeds 2").ok().stdout;
    assert!(
        paper.contains("42 loops, 14 with a pragma") && paper.contains("| AdaBoost | top | 1.00 ± 0.00"),
        "{paper}"
    );
    let metrics: Value = serde_json::from_str(&project.read("evaluation/paper.json")).unwrap();
    assert_eq!(metrics["models"].as_array().unwrap().len(), 6);
    for plot in [
        "paper-roc",
        "paper-importance",
        "paper-grid-svm",
        "paper-grid-decision-tree",
        "paper-grid-adaboost",
        "held-out-roc",
    ] {
        assert!(project.read(&format!("evaluation/{plot}.svg")).contains("</svg>"));
    }
}

#[test]
fn bad_input_is_named_and_the_table_is_kept() {
    let project =
        Project::new(&[("a.c", &kernels(1)), ("plain.c", "int main(void) { for (int i = 0; i < 9; i++) {} }")]);
    project.run("parlens train collect --table t.csv a.c").ok();
    let table = project.read("t.csv");
    project.run("parlens train collect --table t.csv plain.c").fails_with(&["no OpenMP directive", "-fopenmp"]);
    project.run("parlens train collect --table a.c a.c").fails_with(&["a.c", "no column `program`"]);
    project.run("parlens train loops --table t.csv --alone").fails_with(&["1 loops with a pragma", "at least 5"]);
    project.run("parlens train paper --programs BT,XY").fails_with(&["no program `XY`", "BT, CG"]);
    assert_eq!((project.read("t.csv"), project.read("a.c")), (table, kernels(1)));
    project.edit("t.csv", ",kernel0,5,", ",kernel0,five,");
    project.run("parlens train loops --table t.csv").fails_with(&["t.csv", "on line 2, line is `five`"]);
}

#[test]
fn a_profile_without_a_dependence_graph_still_recommends() {
    let project = Project::new(&[("plain.c", &kernels(1).replace("#pragma omp parallel for", ""))]);
    project.run("parlens profile plain.c").ok();
    let mut profile: Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
    for record in profile["loops"].as_array_mut().unwrap() {
        assert!(["graph", "callers"].iter().all(|field| record.as_object_mut().unwrap().remove(*field).is_some()));
    }
    project.write(".parlens/profile.json", profile.to_string());
    assert_eq!(recommended(&project), [5]);
    assert!(project.check("")["loops"][0]["features"]["critical_path"].is_null());
    project.run("parlens profile plain.c").ok();
    let inner = &project.check("")["loops"][1]["features"];
    assert_eq!((number(inner, "executions"), number(inner, "inside_safe")), (300.0, 1.0));
}
