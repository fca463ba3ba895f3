//! Runs the examples on the page of each transformation, and holds the layers to their order.

use std::path::Path;

use parlens_profile::{SizeInputs, TransactionRecord};

use crate::facts::identity::Naming;
use crate::facts::openmp;
use crate::facts::program::Program;
use crate::findings::request::{Models, Request};
use crate::gate::{Changes, Gate};
use crate::rewrite::proposal::Proposal;
use crate::sample::{self, Headers};
use crate::survey::survey;
use crate::teams::seen::regions;
use crate::transactions::catalogue::Transactions;
use crate::transactions::frame::Mover;
use crate::transform::plan::{Effort, judge};
use crate::transform::{TRANSFORMATIONS, move_pragma, order_iterations, pad_slots, reduce_updates, reschedule, simd};
use crate::verdict::evidence::Profiled;

/// The first block of code under a heading.
fn example(page: &str, heading: &str) -> Option<String> {
    Some(page.split_once(&format!("## {heading}\n\n```c\n"))?.1.split_once("```")?.0.into())
}

/// Every edit that the analysis has for a text, with and without a wish for larger or smaller transactions.
fn proposals(program: &Program) -> Vec<Proposal> {
    let request = Request { root: Path::new("/"), profile: None, timings: &[], wanted: &|_| true, all: true };
    let (findings, naming) = (survey(program, &request, Models::default()), Naming::new(program, request.root));
    let mut all = Vec::from_iter(findings.loops.into_iter().flat_map(|own| own.fix.into_iter().chain(own.rivals)));
    all.extend(findings.diagnostics.into_iter().flat_map(|one| one.fixes));
    all.extend(findings.refactorings.into_iter().filter_map(|one| one.outcome.ok()));
    for of in program.functions().into_iter().flat_map(|id| naming.loops(id)) {
        let parallel = judge(&naming, of, Profiled::Never, &[], Effort::Quick).ruling.parallel;
        all.extend(parallel.and_then(|own| simd::propose(program.unit(of.function.unit), of.found.tokens.start, &own)));
    }
    for of in program.functions().into_iter().flat_map(|id| naming.loops(id)) {
        all.extend(order_iterations::propose(&Transactions::new(program), of, &[8]).unwrap_or_default());
    }
    // The repairs of `omp-slow`, which a profile would ask for.
    for region in regions(program).into_iter().map(|region| region.0) {
        let (unit, loops) = (program.unit(region.function.unit), naming.loops(region.function));
        all.extend(
            openmp::constructs(unit, region.stmt)
                .into_iter()
                .filter_map(|own| reduce_updates::propose(&naming, region, own.1)),
        );
        all.extend(
            pad_slots::slots(program, region)
                .into_iter()
                .filter_map(|(holder, id)| pad_slots::propose(program, holder, id)),
        );
        all.extend(loops.iter().filter_map(|&of| reschedule::propose(program, of, "dynamic, 8")));
        for &outer in loops.iter().filter(|of| of.found.body.tokens.contains(region.stmt.tokens.start)) {
            let parallel = judge(&naming, outer, Profiled::Never, &[], Effort::Quick).ruling.parallel;
            all.extend(parallel.and_then(|own| move_pragma::hoist(program, &[region], outer, &own, None)));
        }
    }
    let inputs = SizeInputs { size: 100.0, next_size: 100.0, ..SizeInputs::default() };
    let (facts, record) =
        (Transactions::new(program), TransactionRecord { inputs, commits_per_loop: vec![4.0], ..Default::default() });
    for (of, wanted) in facts.all().flat_map(|of| [(of, 4.0), (of, 0.5)]) {
        all.extend(Mover::new(&facts).plan(of, &record, wanted).moves.into_iter().map(|one| one.fix));
    }
    all
}

/// The text after the first edit that a transformation has for it, which must pass the gate.
fn transformed(id: &str, text: &str) -> Option<String> {
    let members = sample::members(text);
    let program = Program::new(&members);
    let proposal = proposals(&program).into_iter().find(|one| one.transformations().contains(&id))?;
    let checked = Gate::new(&program, Path::new("/"), &Headers).admit(&[&proposal]).remove(0);
    let checked = match checked {
        Ok(checked) => checked,
        Err(why) => return Some(format!("rejected: {why}\n")),
    };
    let mut changes = Changes::default();
    changes.add(&checked);
    String::from_utf8(changes.files().remove(0).1).ok()
}

#[test]
fn each_transformation_does_what_its_page_shows() {
    let mut wrong = String::new();
    for (id, page) in TRANSFORMATIONS.iter().map(|one| (one.id, one.page())) {
        let (before, after) = (example(&page, "Before").unwrap(), example(&page, "After").unwrap());
        let found = transformed(id, &before).unwrap_or_default();
        // A line of dots stands for any lines.
        let (head, tail) = after.split_once("/* ... */\n").unwrap_or((&after, &after));
        if !(found.starts_with(head) && found.ends_with(tail)) {
            wrong += &format!("=== {id}\n{found}");
        }
        if let Some(found) = example(&page, "Refused").and_then(|text| transformed(id, &text)) {
            wrong += &format!("=== {id} should refuse\n{found}");
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}===");
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let layers = Vec::from_iter(
        include_str!("lib.rs")
            .lines()
            .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')),
    );
    let mut waiting = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")];
    let root = waiting[0].clone();
    while let Some(path) = waiting.pop() {
        waiting.extend(std::fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let own =
            path.strip_prefix(&root).unwrap().iter().next().and_then(|name| Path::new(name).file_stem()?.to_str());
        let Some(rank) = layers.iter().position(|layer| Some(*layer) == own) else { continue };
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        for line in text.lines().filter_map(|line| line.strip_prefix("use crate::")) {
            let used = layers.iter().position(|layer| line.starts_with(layer) && *layer != "sample");
            assert!(used.is_none_or(|used| used <= rank), "{} uses {line}", path.display());
        }
    }
}
