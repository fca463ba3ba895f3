//! What must hold after any edit: the text is read as before, and nothing in it is worse.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use parlens_syntax::ir::{ExprKind, Stmt, StmtKind};
use parlens_syntax::{Name, Node, Origin, Span, Token, Unit};
use rustc_hash::FxHashSet;

use super::checked::Rejection;
use super::edited::Edited;
use crate::facts::identity::Naming;
use crate::facts::program::Program;
use crate::place::Location;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::rules;
use crate::rules::diagnostic::{Diagnostic, Severity};
use crate::rules::rule::Survey;
use crate::transactions::catalogue::Transactions;

/// How much of a unit is not understood, or is declared twice in one block.
fn defects(unit: &Unit) -> usize {
    let mut count = unit.problems.len();
    for function in &unit.functions {
        count += usize::from(function.flaw.is_some());
        Node::Stmt(&function.body).walk(&mut |node| match node {
            Node::Expr(expr) => count += usize::from(matches!(expr.kind, ExprKind::Unknown(..))),
            Node::Stmt(Stmt { kind: StmtKind::Unreadable(..), tokens }) => {
                count += usize::from(!unit.token(tokens.start).is("__asm__"))
            }
            Node::Stmt(Stmt { kind: StmtKind::Block(items), .. }) => {
                let declared =
                    items.iter().flat_map(|item| if let StmtKind::Declare(all) = &item.kind { &all[..] } else { &[] });
                let mut names = FxHashSet::default();
                count +=
                    declared.filter_map(|one| one.variable).filter(|&id| !names.insert(unit.variable(id).name)).count();
            }
            Node::Stmt(_) => {}
        });
    }
    count
}

fn byte_of(token: &Token) -> usize {
    if token.origin == Origin::MacroArgument { token.span } else { token.expansion }.start as usize
}

/// Each use of a variable in an edited file: its file, its byte, its name, and the token that declares it.
fn each_use<'u>(unit: &'u Unit, edited: &Edited, visit: &mut dyn FnMut(&'u Path, usize, Name, Span)) {
    for function in &unit.functions {
        let path = unit.file(unit.token(function.body.tokens.start).expansion.file).path.as_path();
        if !edited.edits(path).is_empty() {
            Node::Stmt(&function.body).each_expr(&mut |expr| {
                if let Some(variable) = expr.variable().map(|id| unit.variable(id)) {
                    visit(path, byte_of(unit.token(expr.anchor)), variable.name, unit.token(variable.token).expansion);
                }
            });
        }
    }
}

/// A name in text that was left alone, which now means a variable that an edit declares. A declaration that was
/// only moved or rewritten captures nothing.
fn captured(before: &Unit, after: &Unit, edited: &Edited, meant: &[Name]) -> Option<Name> {
    let mut suspects = FxHashSet::default();
    each_use(after, edited, &mut |path, byte, name, declared| {
        let is_new = || edited.origin(&after.file(declared.file).path, declared.start as usize).is_none();
        suspects.extend(
            edited.origin(path, byte).filter(|_| !meant.contains(&name) && is_new()).map(|byte| (path, byte, name)),
        );
    });
    if !suspects.is_empty() {
        each_use(before, edited, &mut |path, byte, name, declared| {
            let replaces = |edit: &&Edit| edit.location.bytes.contains(&(declared.start as usize));
            if edited.edits(&before.file(declared.file).path).iter().any(replaces) {
                suspects.remove(&(path, byte, name));
            }
        });
    }
    // A new macro in the argument of an old one brings its names to the old one's place.
    let was_there = |&(_, byte, name): &_| before.tokens.iter().any(|own| own.text == name && byte_of(own) == byte);
    suspects.into_iter().filter(was_there).map(|suspect| suspect.2).min()
}

/// Checks that each edited unit is read as well as before, and that its names mean what they did.
pub(super) fn text(before: &Program, after: &Program, edited: &Edited, batch: &[&Proposal]) -> Result<(), Rejection> {
    let meant = Vec::from_iter(batch.iter().flat_map(|one| &one.shadows).copied());
    for (old, new) in
        before.units().map(|id| (before.unit(id), after.unit(id))).filter(|pair| !std::ptr::eq(pair.0, pair.1))
    {
        if new.functions.len() < old.functions.len() || defects(new) > defects(old) {
            return Err(Rejection::Unreadable);
        }
        captured(old, new, edited, &meant).map_or(Ok(()), |name| Err(Rejection::Captured(name)))?;
    }
    Ok(())
}

/// What the rules find in a program's transactions and OpenMP, from its source alone.
pub(super) fn faults(program: &Program, root: &Path) -> Vec<Diagnostic> {
    let (naming, transactions) = (&Naming::new(program, root), &Transactions::new(program));
    let teams = &crate::teams::audit(program);
    rules::check(&Survey {
        naming,
        subjects: &[],
        transactions,
        sized: &[],
        profile: None,
        all: false,
        teams,
        is_trial: true,
    })
}

/// Checks that there are no more errors anywhere, and no more warnings within an edit. A repair may well bring to
/// light what is wrong with other code.
pub(super) fn no_new_fault<'d>(
    before: &dyn Fn() -> &'d [Diagnostic],
    after: &[Diagnostic],
    edited: &Edited,
    batch: &[&Proposal],
) -> Result<(), Rejection> {
    let extent = |edits: &[Edit]| Location {
        file: edits[0].location.file.clone(),
        bytes: edits[0].location.bytes.start..edits[edits.len() - 1].location.bytes.end,
    };
    let extents = LazyCell::new(|| {
        Vec::from_iter(batch.iter().flat_map(|one| one.edits.chunk_by(|a, b| a.place().0 == b.place().0)).map(extent))
    });
    let counts = |fault: &Diagnostic, is_after: bool| {
        let holds = |extent: &Location| {
            let bytes = if is_after { edited.moved(extent) } else { extent.bytes.clone() };
            extent.file.path == fault.location.file.path
                && bytes.start < fault.location.bytes.end
                && fault.location.bytes.start < bytes.end
        };
        // One directive decides how all of its region runs.
        let is_far_reaching = matches!(fault.code, "omp-data-race" | "omp-unset-private" | "omp-missing-clause");
        fault.severity == Severity::Error
            || is_far_reaching
            || (fault.severity == Severity::Warning && extents.iter().any(holds))
    };
    let count =
        |all: &[Diagnostic], code, is_after| all.iter().filter(|one| one.code == code && counts(one, is_after)).count();
    let codes = BTreeSet::from_iter(after.iter().filter(|one| counts(one, true)).map(|one| one.code));
    let new = codes.into_iter().find(|&code| count(after, code, true) > count(before(), code, false));
    new.map_or(Ok(()), |code| Err(Rejection::NewFault(code)))
}
