//! Nothing that conflicts is ever `proven` or `observed`, on seeded random loop nests.
//!
//! The real binary profiles and judges each batch. Brute force then checks an `observed` verdict on
//! the profiled input and a `proven` one on others too, and the fixed program must print the same.
//! `PARLENS_NESTS` sets how many nests are tried.

mod brute_force;
mod nest;
#[path = "../project/mod.rs"]
mod project;

use std::collections::BTreeMap;

use brute_force::{Conflict, Input, conflicts};
use nest::{Generator, Loop};
use project::Project;
use rayon::prelude::*;
use serde_json::Value;

const BATCH: u64 = 250;

struct Case {
    seed: u64,
    nest: Loop,
    /// The first is profiled.
    inputs: Vec<Input>,
    /// The variables that are read after the loop.
    result: &'static str,
}

fn case(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    loop {
        let nest = generator.repetition();
        let mut inputs: Vec<Input> = (0..8).map(|_| Input::new(&mut generator.rng)).collect();
        inputs.retain(|input| conflicts(&nest, input).is_some());
        let result = ["0", "0", "s", "s + t * 3 + k", "i + j * 9", "T[0] + T[1] * 3 + T[5]"][generator.rng.usize(..6)];
        if inputs.len() >= 6 {
            return Case { seed, nest, inputs, result };
        }
    }
}

/// The nest of case `at` stands on line `3 * at + 3`.
fn program(cases: &[Case]) -> String {
    let (mut text, mut calls) = ("#include \"frame.h\"\n".to_string(), String::new());
    for Case { seed, nest, inputs, result } in cases {
        text += &format!(
            "unsigned f{seed}(int n, int m, unsigned *p, unsigned *q) {{ int i = 0, j = 0, l, k = 0; unsigned s = 1, t = 2, T[8] = {{3, 4}};\n{nest}\nreturn {result}; }}\n"
        );
        let Input { n, m, pointers: [(p, at_p), (q, at_q)], table } = &inputs[0];
        let table = table.map(|value| value.to_string()).join(", ");
        calls += &format!(
            "{{ static const int x[] = {{{table}}}; reset(x); report(f{seed}({n}, {m}, array('{p}') + {at_p}, array('{q}') + {at_q})); }}\n"
        );
    }
    format!("{text}int main(void) {{\n{calls}}}\n")
}

/// Whether the pragma's clauses remove a conflict.
fn is_removed(conflict: &Conflict, pragma: &str, atomic: bool) -> bool {
    let lists = |clause: &str| {
        pragma.split(clause).skip(1).any(|rest| rest.split(')').next().unwrap().contains(conflict.names[0]))
    };
    conflict.names[0] == conflict.names[1]
        && ((lists("private(") && !conflict.flows)
            || lists("linear(")
            || (conflict.both_updates && (atomic || lists("reduction(+"))))
}

fn outer_loops(report: &Value, count: usize) -> Vec<&Value> {
    let outer: Vec<&Value> = report["loops"].as_array().unwrap().iter().filter(|found| found["column"] == 1).collect();
    assert_eq!(outer.len(), count);
    outer
}

fn try_batch(seeds: std::ops::Range<u64>) -> Vec<String> {
    let cases: Vec<Case> = seeds.map(case).collect();
    let project = Project::new(&[("nests.c", &program(&cases)), ("frame.h", include_str!("frame.h"))]);
    let expected = project.run("parlens profile nests.c --cflags -O0").ok().stdout;
    let report = project.check("nests.c");
    let (outer, mut targets) = (outer_loops(&report, cases.len()), String::new());
    for (case, found) in cases.iter().zip(&outer) {
        let Some(pragma) = found["pragma"].as_str() else { continue };
        targets += &format!(" nests.c:{}", found["line"]);
        let atomic = found["reason"].as_str().unwrap().contains("atomic");
        for input in case.inputs.iter().take(if found["verdict"] == "proven" { usize::MAX } else { 1 }) {
            let left: Vec<_> = conflicts(&case.nest, input)
                .unwrap()
                .into_iter()
                .filter(|conflict| !is_removed(conflict, pragma, atomic))
                .collect();
            assert!(left.is_empty(), "seed {}: {left:?} remain in\n{}\n{found}", case.seed, case.nest);
        }
    }
    // One batch in sixteen, the first among them, is also watched in full.
    if cases[0].seed.is_multiple_of(16 * BATCH) {
        project.run("rm -r .parlens && parlens profile --full nests.c --cflags -O0").ok();
        for (full, default) in
            project.check("nests.c")["loops"].as_array().unwrap().iter().zip(report["loops"].as_array().unwrap())
        {
            assert_eq!(full["verdict"], default["verdict"], "{full}\n{default}");
        }
    }
    let parallel = project
        .run(&format!("parlens fix {targets} && gcc -w -fopenmp nests.c -o parallel && OMP_NUM_THREADS=3 ./parallel"))
        .ok()
        .stdout;
    assert_eq!(parallel.lines().count(), cases.len());
    for ((case, found), (before, after)) in cases.iter().zip(&outer).zip(expected.lines().zip(parallel.lines())) {
        assert_eq!(
            before, after,
            "seed {}: the fix changes `{}` or an array after\n{}\n{found}",
            case.seed, case.result, case.nest
        );
    }
    outer.iter().map(|found| found["verdict"].as_str().unwrap().to_string()).collect()
}

#[test]
fn no_conflicting_nest_is_called_safe() {
    let count: u64 = std::env::var("PARLENS_NESTS").map_or(1500, |count| count.parse().unwrap());
    let batches = (0..count.div_ceil(BATCH))
        .into_par_iter()
        .flat_map(|batch| try_batch(batch * BATCH..count.min((batch + 1) * BATCH)));
    let mut verdicts = BTreeMap::new();
    batches.collect::<Vec<_>>().into_iter().for_each(|verdict| *verdicts.entry(verdict).or_insert(0) += 1);
    println!("{verdicts:?}");
    for verdict in ["proven", "observed", "blocked"] {
        assert!(
            verdicts.get(verdict).is_some_and(|&found| found * 25 > count),
            "too few nests are {verdict}: {verdicts:?}"
        );
    }
}
