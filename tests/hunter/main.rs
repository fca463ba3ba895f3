//! Hunts for a wrong edit in seeded random C programs that have no undefined behaviour.
//!
//! Every fix is applied, built by gcc and clang, run on 1, 2 and 5 threads and under ThreadSanitizer,
//! and compared with the original. A failure is shrunk to one loop with as few parts as still fail.
//!
//! `PARLENS_HUNT` sets how many loops must get a fix, `PARLENS_SEED` the first program, and
//! `PARLENS_HUNTED` another binary to try. With `PARLENS_REWRITES`, it favours loops that need a rewrite, and counts only those.
//! With `PARLENS_FORM`, it favours those whose edits only `tune` would choose.

mod case;
mod dice;
mod header;
mod idioms;
mod oracle;
#[path = "../project/mod.rs"]
mod project;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use case::Case;
use dice::Dice;
use oracle::{Failure, Setting, keep_promising, try_program};
use rayon::prelude::*;

/// The cases in one program, unless it has state of the whole program.
const BATCH: u64 = 250;

fn shrunk(case: &Case, failure: Failure, setting: &Setting) -> String {
    let fails = |simpler: Case| Some((try_program(std::slice::from_ref(&simpler), setting).err()?, simpler));
    match (case.simpler().into_iter().find_map(fails), failure) {
        (Some((failure, simpler)), _) => shrunk(&simpler, failure, setting),
        (None, Failure::Original(why)) => {
            format!("the generator is at fault in: {}\n{why}\n{}", case.kinds(), case.text())
        }
        (None, Failure::Fix(why)) => {
            format!("wrong edit in: {}\n{setting:?}\n{why}\n{}{}", case.kinds(), case.text(), case.elsewhere())
        }
    }
}

/// Tries the cases together, and apart if they fail. Gives the number of sound fixes, and the failures.
fn hunt(cases: &[Case], setting: &Setting) -> (usize, Vec<String>) {
    match (try_program(cases, setting), cases) {
        (Ok(fixed), _) => (fixed, Vec::new()),
        (Err(failure), [only]) => {
            let report = shrunk(only, failure, setting);
            println!("{report}");
            (0, vec![report])
        }
        (Err(Failure::Original(why) | Failure::Fix(why)), _) => {
            let words: Vec<&str> = why.split(|c: char| !c.is_ascii_alphanumeric()).collect();
            let is_named = |case: &Case| words.contains(&format!("case{}", case.number).as_str());
            let (named, rest): (Vec<Case>, Vec<Case>) = cases.iter().cloned().partition(is_named);
            let groups =
                named.chunks(1).chain(rest.chunks(if named.is_empty() { rest.len().div_ceil(3) } else { cases.len() }));
            let (fixed, failures): (Vec<usize>, Vec<Vec<String>>) = groups.map(|group| hunt(group, setting)).unzip();
            let failures = Some(failures.concat()).filter(|failures| !failures.is_empty());
            let together = || {
                format!(
                    "cases {} to {} fail only together, or not always: {why}",
                    cases[0].number,
                    cases[cases.len() - 1].number
                )
            };
            (fixed.iter().sum(), failures.unwrap_or_else(|| vec![together()]))
        }
    }
}

fn number_from(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn no_fix_changes_what_a_program_does() {
    let (wanted, first) = (number_from("PARLENS_HUNT", 300) as usize, number_from("PARLENS_SEED", 0));
    let (fixed, cases) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let try_seed = |seed: u64| {
        let (is_alone, start) = (seed % 3 == 2, seed * BATCH);
        let numbers = start..start + if is_alone { 1 } else { BATCH };
        let mut batch: Vec<Case> = numbers.map(|number| Case::new(number, is_alone)).collect();
        let setting = Setting::new(&mut Dice(fastrand::Rng::with_seed(seed)));
        cases.fetch_add(batch.len(), Relaxed);
        keep_promising(&mut batch, &setting);
        let (sound, failures) = if batch.is_empty() { (0, Vec::new()) } else { hunt(&batch, &setting) };
        println!("program {seed}: {} loops fixed so far", fixed.fetch_add(sound, Relaxed) + sound);
        failures
    };
    // A parlens that fixes nothing must not keep the hunt going for ever.
    let seeds = (first..first + 3 + wanted as u64 / 10).take_while(|_| fixed.load(Relaxed) < wanted);
    let failures: Vec<String> = seeds.par_bridge().flat_map(try_seed).collect();
    let (fixed, cases) = (fixed.into_inner(), cases.into_inner());
    println!("{fixed} loops of {cases} cases got a fix, and {} failed", failures.len());
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(fixed >= wanted, "only {fixed} loops of {cases} cases got a fix");
}
