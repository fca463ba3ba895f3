//! Runs the programs in `cases.c`, whose opening comment describes their form.

use rayon::prelude::*;

use crate::project::{Project, clang, fields};

const HEADERS: &str = "#include <omp.h>\n#include <pthread.h>\n#include <stdatomic.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#define N 1000\n";

fn try_case(at: usize, head: &str, text: &str) -> Result<(), String> {
    let (_, expectation) = head.split_once(": ").unwrap();
    let (words, detail) = expectation.split_once(" | ").unwrap_or((expectation, ""));
    let (project, has) =
        (Project::new(&[("a.c", &format!("{HEADERS}{text}"))]), |word| words.split(' ').any(|own| own == word));
    let code = words.split(' ').next().unwrap();
    let found = || {
        let mut all = project.check("a.c")["diagnostics"].as_array().unwrap().clone();
        all.retain(|one| {
            one["code"].as_str().unwrap().starts_with("omp-") && (one["severity"] == "warning" || one["code"] == code)
        });
        serde_json::Value::Array(all)
    };
    let holds = |all: serde_json::Value, when: &str| {
        let is_right = if code == "clean" {
            all[0].is_null()
        } else {
            fields(&all, "code") == vec![code; if has("twice") { 2 } else { 1 }]
                && fields(&all, "message")[0].contains(detail)
        };
        if is_right { Ok(()) } else { Err(format!("{when}: {:?}", fields(&all, "message"))) }
    };
    if !has("seen") {
        holds(found(), "from the source")?;
    }
    let compiler = if at.is_multiple_of(3) { clang() } else { "gcc".into() };
    let run = project.run(&format!("CC={compiler} OMP_NUM_THREADS=3 timeout 100 parlens profile a.c"));
    if run.status != 0 || run.stderr.contains("warning") || (run.stderr.contains("without -fopenmp") && !has("refused"))
    {
        return Err(run.stderr);
    }
    holds(found(), "after a profile")?;
    if has("repaired") {
        let expected = project.run("gcc -w a.c -lgomp -lm -o before && ./before").ok().stdout;
        project.write("parlens.toml", "[severity]\nparallel-loop = 'off'\nvector-loop = 'off'\n");
        let run = project.run("parlens fix a.c >&2; gcc -w -fopenmp a.c -lm -o after && for n in 2 5; do OMP_NUM_THREADS=$n ./after; done");
        if run.stdout != expected.repeat(2) || !found()[0].is_null() {
            return Err(format!("{run:?} {} after the repair:\n{}", found(), project.read("a.c")));
        }
    }
    Ok(())
}

#[test]
fn written_cases() {
    let cases =
        Vec::from_iter(include_str!("cases.c").split("\n//// ").skip(1).map(|case| case.split_once('\n').unwrap()));
    let failures: Vec<String> = cases
        .par_iter()
        .enumerate()
        .filter_map(|(at, (head, text))| Some(format!("{head}\n  {}", try_case(at, head, text).err()?)))
        .collect();
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n\n"));
}
