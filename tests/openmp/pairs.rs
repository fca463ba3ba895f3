//! Seeded pairs of a correct OpenMP program and the same program broken in one place.
//!
//! No correct one may get a warning, nearly all broken ones must, and every repair must bring back the sequential output.
//! `PARLENS_PAIRS` sets how many pairs are tried, and `PARLENS_SEED` the first. A single pair that is missed is printed.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;

use crate::fragments;
use crate::project::Project;

/// The pairs in one file.
const BATCH: u64 = 50;

/// One function and its callees, with the places at which it can be broken.
struct Pair {
    number: u64,
    text: String,
    broken_at: usize,
}

impl Pair {
    fn new(number: u64) -> Pair {
        let rng = &mut Rng::with_seed(number);
        let (mut tops, mut body) = (String::new(), String::new());
        for at in 0..rng.usize(1..4) {
            let (top, own) = fragments::ALL[rng.usize(..fragments::ALL.len())](rng);
            tops += &format!("{top}\n").replace('$', &format!("{number}_{at}"));
            body += &format!("{{\n{own}\n}}\n").replace('$', &format!("{number}_{at}"));
        }
        let size = [60, 64, 97, 200][rng.usize(..4)];
        let length = if rng.bool() { format!("{size}") } else { format!("{size} + extra") };
        let arrays = [
            "static long a[256], b[256];",
            "long a[n], b[n];",
            "long *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b);",
        ][rng.usize(..3)];
        let text = format!(
            "{tops}static void case{number}(int extra) {{\nint n = {length};\nunsigned long check = 0;\n{arrays}\nprepare(a, b, n);\n{body}show({number}, check, a, b, n);\n}}\n"
        );
        Pair { number, broken_at: rng.usize(..text.matches('«').count()), text }
    }

    fn version(&self, is_broken: bool) -> String {
        let choose = |(at, piece): (usize, &str)| match piece
            .split_once('»')
            .map(|(both, rest)| (both.split_once('‖').unwrap(), rest))
        {
            Some(((right, wrong), rest)) => {
                [if is_broken && at == self.broken_at + 1 { wrong } else { right }, rest].concat()
            }
            None => piece.into(),
        };
        self.text.split('«').enumerate().map(choose).collect()
    }

    fn fault(&self) -> String {
        self.text.split('«').nth(self.broken_at + 1).unwrap().split('»').next().unwrap().replace('\n', " ")
    }
}

fn program(pairs: &[Pair], is_broken: bool) -> String {
    let cases =
        String::from_iter(pairs.iter().map(|pair| format!("// pair {}\n{}", pair.number, pair.version(is_broken))));
    let calls = String::from_iter(pairs.iter().map(|pair| format!("case{}(argc - 1);\n", pair.number)));
    format!(
        "#include \"frame.h\"\n{cases}int main(int argc, char **argv) {{\nomp_init_lock(&locks[0]);\nomp_init_lock(&locks[1]);\n{calls}}}\n"
    )
}

/// Each pair's warnings, with whether each has a fix.
fn warnings(project: &Project) -> BTreeMap<u64, Vec<(String, bool)>> {
    let (report, text) = (project.check("a.c"), project.read("a.c"));
    let mut found = BTreeMap::<u64, Vec<_>>::new();
    for one in report["diagnostics"].as_array().unwrap().iter().filter(|one| one["severity"] == "warning") {
        let before = text.lines().take(one["line"].as_u64().unwrap() as usize);
        let number = before.filter_map(|line| line.strip_prefix("// pair ")?.parse().ok()).last().unwrap_or(u64::MAX);
        found
            .entry(number)
            .or_default()
            .push((format!("{}: {}", one["code"], one["message"]), one["fixes"][0].is_object()));
    }
    found
}

fn profiled(pairs: &[Pair], is_broken: bool) -> (Project, String) {
    let project = Project::new(&[("a.c", &program(pairs, is_broken)), ("frame.h", include_str!("frame.h"))]);
    let run = project.run("OMP_NUM_THREADS=3 parlens profile a.c --cflags -O0").ok();
    assert!(!run.stderr.contains("warning") && !run.stderr.contains("without -fopenmp"), "{}", run.stderr);
    (project, run.stdout)
}

#[derive(Default)]
struct Tally {
    missed: Vec<String>,
    repaired: usize,
    failures: Vec<String>,
}

fn try_batch(pairs: &[Pair]) -> Tally {
    let (mut tally, (right, under_profiler)) = (Tally::default(), profiled(pairs, false));
    let sequential = |project: &Project| project.run("gcc -w a.c -lgomp -o sequential && ./sequential").ok().stdout;
    assert_eq!(under_profiler, sequential(&right), "the generator or the instrumenter is at fault");
    let alarms = warnings(&right);
    let (wrong, _) = profiled(pairs, true);
    let (found, expected) = (warnings(&wrong), sequential(&wrong));
    wrong.write("parlens.toml", "[severity]\nparallel-loop = 'off'\nvector-loop = 'off'\nomp-slow = 'off'\n");
    assert!(wrong.run("parlens fix a.c").status < 2);
    let (left, fixed) = (warnings(&wrong), wrong.read("a.c"));
    let outputs =
        wrong.run("gcc -w -fopenmp a.c -o fixed && for n in 1 2 5; do OMP_NUM_THREADS=$n ./fixed; done").ok().stdout;
    for (pair, line) in pairs.iter().zip(expected.lines()) {
        let own = fixed.split("// pair ").find(|part| part.starts_with(&format!("{}\n", pair.number))).unwrap();
        if let Some(alarms) = alarms.get(&pair.number) {
            tally.failures.push(format!("false alarm {alarms:?} in\n{}", pair.version(false)));
        }
        match found.get(&pair.number) {
            None if pairs.len() == 1 => tally.missed.push(pair.version(true)),
            None => tally.missed.push(format!("{}: {}", pair.number, pair.fault())),
            Some(all) if !all.iter().any(|one| one.1) => {}
            Some(_)
                if outputs.lines().filter(|printed| *printed == line).count() == 3
                    && !left.contains_key(&pair.number) =>
            {
                tally.repaired += 1
            }
            Some(all) => tally.failures.push(format!(
                "the repair of `{}` by {all:?} leaves {:?} in\n{own}",
                pair.fault(),
                left.get(&pair.number)
            )),
        }
    }
    tally
}

#[test]
fn correct_programs_pass_and_broken_ones_are_found_and_repaired() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, count) = (number("PARLENS_SEED", 0), number("PARLENS_PAIRS", 2 * BATCH));
    let pairs = Vec::from_iter((first..first + count).map(Pair::new));
    let tallies: Vec<Tally> = pairs.par_chunks(BATCH as usize).map(try_batch).collect();
    let [missed, failures] = [true, false].map(|is_miss| {
        Vec::from_iter(tallies.iter().flat_map(|own| if is_miss { own.missed.clone() } else { own.failures.clone() }))
    });
    let repaired: usize = tallies.iter().map(|own| own.repaired).sum();
    println!(
        "missed:\n{}\nof {count} broken programs, {} were found and {repaired} repaired",
        missed.join("\n"),
        pairs.len() - missed.len()
    );
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n\n"));
    assert!(missed.len() * 20 <= pairs.len() && repaired * 2 >= pairs.len());
}
