//! The names of the first release, whose findings hold each edit as a plain [`Fix`] that has passed the gate.

#![allow(deprecated)]

use std::path::Path;
use std::sync::Arc;

use parlens_syntax::{Files, SourceFile};

use crate::{Fix, Gate, Memory, Models, Patience, Program, Proposal, Request, proposed};

macro_rules! with_plain_fixes {
    ($($name:ident),*) => {$(
        #[deprecated = "use the type of this name in `proposed`"]
        pub type $name = proposed::$name<Fix>;
    )*};
}

with_plain_fixes!(Diagnostic, Findings, LoopFinding, Move, Prospect, Refactoring, Sizing, TransactionFinding, Variant);

/// These functions are given no files, so a `tm.h` that an edit comes to include reads as empty.
struct NoFiles;

impl Files for NoFiles {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        path.ends_with("tm.h").then(|| SourceFile::new(path, ""))
    }
}

type Pass<'p> = &'p mut dyn FnMut(Proposal) -> Option<Fix>;

fn of_loop(own: proposed::LoopFinding, pass: Pass) -> LoopFinding {
    let prospect = own.prospect.and_then(|proposed::Prospect { variants, rounds, clauses, share, trips, overhead }| {
        let variant = |proposed::Variant { pragma, schedule, fix }| Some(Variant { pragma, schedule, fix: pass(fix)? });
        let variants = Some(Vec::from_iter(variants.into_iter().filter_map(variant))).filter(|all| !all.is_empty())?;
        Some(Prospect { variants, rounds, clauses, share, trips, overhead })
    });
    let proposed::LoopFinding {
        location,
        function,
        verdict,
        reason,
        related,
        pragma,
        recommended,
        already_parallel,
        ..
    } = own;
    let proposed::LoopFinding {
        score,
        score_reasons,
        worthwhile,
        features,
        measured,
        timing,
        end_line,
        scope,
        hurdles,
        assurance,
        depth,
        steps,
        globals,
        per_thread,
        ..
    } = own;
    LoopFinding {
        location,
        function,
        verdict,
        reason,
        related,
        pragma,
        fix: own.fix.and_then(pass),
        rivals: Vec::new(),
        fills: false,
        ventures: Vec::new(),
        recommended,
        already_parallel,
        score,
        score_reasons,
        worthwhile,
        features,
        measured,
        prospect,
        timing,
        end_line,
        scope,
        hurdles,
        assurance,
        depth,
        steps,
        globals,
        per_thread,
    }
}

fn of_transaction(own: proposed::TransactionFinding, pass: Pass) -> TransactionFinding {
    let proposed::TransactionFinding { begin, ends, function, read_only, reads, writes, calls, sizing } = own;
    let sizing = sizing.map(|proposed::Sizing { record, target, moves, obstacle, risky_split, timing }| {
        let risky_split = risky_split.and_then(&mut *pass);
        let moves = moves
            .into_iter()
            .filter_map(|one| Some(Move { fix: pass(one.fix)?, factor: one.factor, extent: one.extent }));
        Sizing { record, target, moves: moves.collect(), obstacle, risky_split, timing }
    });
    TransactionFinding { begin, ends, function, read_only, reads, writes, calls, sizing }
}

fn converted(found: &proposed::Findings, pass: Pass) -> Findings {
    let loops = found.loops.iter().map(|own| of_loop(own.clone(), pass)).collect();
    let transactions = found.transactions.iter().map(|own| of_transaction(own.clone(), pass)).collect();
    let refactoring = |proposed::Refactoring { location, title, outcome }| {
        let outcome = outcome.and_then(|fix| pass(fix).ok_or_else(|| "the edited text did not pass its check".into()));
        Refactoring { location, title, outcome }
    };
    let refactorings = found.refactorings.iter().cloned().map(refactoring).collect();
    let diagnostic =
        |own: &proposed::Diagnostic| own.clone().with_fixes(own.fixes.iter().cloned().filter_map(&mut *pass).collect());
    Findings { loops, transactions, refactorings, diagnostics: found.diagnostics.iter().map(diagnostic).collect() }
}

/// Puts all edits to the gate at once: one walk lists them, and a second takes their outcomes in the same order.
fn gated(program: &Program, request: &Request, found: &proposed::Findings) -> Findings {
    let mut proposals = Vec::new();
    converted(found, &mut |proposal| {
        proposals.push(proposal);
        None
    });
    let mut outcomes = Gate::new(program, request.root, &NoFiles).admit(&Vec::from_iter(&proposals)).into_iter();
    converted(found, &mut |_| outcomes.next()?.ok().map(|checked| Fix::clone(&checked)))
}

/// The findings without the learned models.
#[deprecated = "use `survey`, and a `Gate` for the edits that are needed"]
pub fn analyse(program: &Program, request: &Request) -> Findings {
    analyse_with(program, request, Models::default())
}

#[deprecated = "use `survey`, and a `Gate` for the edits that are needed"]
pub fn analyse_with(program: &Program, request: &Request, models: Models) -> Findings {
    gated(program, request, &crate::survey(program, request, models))
}

#[deprecated = "use `survey_again`, and a `Gate` for the edits that are needed"]
pub fn analyse_again(
    program: &Program,
    request: &Request,
    models: Models,
    memory: &mut Memory,
    patience: Patience,
) -> Findings {
    gated(program, request, &crate::survey_again(program, request, models, memory, patience))
}
