//! Spells the pragma of a safe loop, and the edits that add it.

use parlens_syntax::{Name, Origin, Span, Unit};

use super::edit;
use super::fix::Edit;
use super::proposal::{Goal, Proposal, keyword};
use crate::verdict::clause::{Clause, Declared, Parallelisation, Share};

pub(crate) fn clauses<'s>(shares: impl IntoIterator<Item = &'s Share>) -> String {
    let mut groups: Vec<(u8, String, String, Vec<String>)> = Vec::new();
    let mut add = |rank: u8, open: String, close: String, item: String| match groups
        .iter_mut()
        .find(|group| group.1 == open && group.2 == close)
    {
        Some(group) => group.3.push(item),
        None => groups.push((rank, open, close, vec![item])),
    };
    for Share { name, clause, .. } in shares {
        match clause {
            Clause::Private => add(0, "private(".into(), ")".into(), name.to_string()),
            &Clause::Copied { first, last } => {
                for (rank, _, word) in
                    [(1, first, "firstprivate("), (2, last, "lastprivate(")].into_iter().filter(|entry| entry.1)
                {
                    add(rank, word.into(), ")".into(), name.to_string());
                }
            }
            Clause::Linear(step) => add(3, "linear(".into(), format!(":{step})"), name.to_string()),
            Clause::Reduction(operator, section, declared) => {
                let operator = declared.as_ref().map_or(operator.spelling(), |declared| &declared.name);
                add(4, format!("reduction({operator}:"), ")".into(), format!("{name}{section}"))
            }
        }
    }
    groups.sort_by_key(|group| group.0);
    groups.into_iter().map(|(_, open, close, items)| format!(" {open}{}{close}", items.join(", "))).collect()
}

/// The first word of some clauses that a macro would replace. The length of a section, or a size in a test,
/// may be one on purpose.
pub(crate) fn macro_in_clauses(unit: &Unit, text: &str, token: u32) -> Option<Name> {
    crate::dependence::spelling::without_sizes(text)
        .split(['[', ']'])
        .step_by(2)
        .find_map(|outside| unit.macro_in(outside, token))
}

impl Parallelisation {
    /// Its `if` clause, after a blank.
    pub fn condition(&self) -> String {
        let all = Vec::from_iter(
            self.conditions.iter().chain(&self.tests_size).chain(&self.tests_overlap).map(String::as_str),
        );
        match all[..] {
            [] => String::new(),
            [only] if only.starts_with('(') && only.contains(" || ") => format!(" if{only}"),
            _ => format!(" if({})", all.join(" && ")),
        }
    }

    pub fn pragma(&self) -> String {
        format!("#pragma omp parallel {}{}", self.worksharing(), self.condition())
    }

    /// The `for` construct with its clauses.
    pub fn worksharing(&self) -> String {
        let collapse = if self.collapsed > 0 { format!(" collapse({})", self.collapsed + 1) } else { String::new() };
        // clang's threads steal earlier chunks otherwise, and the last iteration's values are lost.
        let keeps_last = |share: &Share| matches!(share.clause, Clause::Copied { last: true, .. } | Clause::Linear(_));
        let order = if self.shares.iter().any(keeps_last) { "monotonic: " } else { "" };
        let schedule = match self.dynamic {
            _ if self.is_pipeline => " ordered(2) schedule(static, 1)".into(),
            None => String::new(),
            Some(1) => format!(" schedule({order}dynamic)"),
            Some(chunk) => format!(" schedule({order}dynamic, {chunk})"),
        };
        format!("for{collapse}{schedule}{}", clauses(&self.shares))
    }

    /// The first word of the edit that one of the program's macros would replace.
    pub fn captured_word(&self, unit: &Unit, token: u32, pragma: &str) -> Option<Name> {
        let atomics = || self.atomics.iter().find_map(|atomic| unit.macro_in("omp atomic", atomic.0.start));
        macro_in_clauses(unit, pragma, token).or_else(atomics)
    }

    /// Adds `pragma` before the loop at this token, with all that goes with it.
    pub fn propose(&self, id: &'static str, unit: &Unit, token: u32, pragma: &str) -> Option<Proposal> {
        let mut edits = self.other_edits(unit, token, pragma)?;
        edits.push(edit::lines_before(unit, token, &[pragma])?);
        Some(Proposal::new(id, format!("Add `{pragma}`"), edits)?.with(Goal::Parallel(
            keyword(unit, token),
            self.assumed.clone(),
            self.given.clone(),
        )))
    }

    /// The edits that go with a pragma before the loop at this token.
    pub fn other_edits(&self, unit: &Unit, token: u32, pragma: &str) -> Option<Vec<Edit>> {
        self.captured_word(unit, token, pragma).is_none().then_some(())?;
        let declarations = Declared::edits(unit, token, self.shares.iter().filter_map(Share::declared))?;
        let updates =
            self.atomics.iter().map(|atomic| edit::lines_before(unit, atomic.0.start, &["#pragma omp atomic"]));
        let qualify = |&(_, token): &(Name, u32)| {
            let span = unit.token(token).span;
            Some(edit::replacement(unit, Span { end: span.start, ..span }, "_Atomic "))
        };
        declarations.into_iter().map(Some).chain(updates).chain(self.lazy.iter().map(qualify)).collect()
    }
}

impl Declared {
    /// The edits that put these declarations at the start of the function that holds a token.
    pub fn edits<'d>(unit: &Unit, token: u32, all: impl Iterator<Item = &'d Declared>) -> Option<Vec<Edit>> {
        let mut lines: Vec<&Declared> = all.collect();
        if lines.is_empty() {
            return Some(Vec::new());
        }
        let body = unit.functions.iter().find(|function| function.body.tokens.contains(token))?.body.tokens;
        let is_there = |one: &Declared| {
            let has = |pragma: &parlens_syntax::Pragma| unit.source(pragma.span) == one.pragma.as_bytes();
            unit.pragmas_before(body.start + 1).iter().any(has)
        };
        let is_taken = |one: &Declared| {
            unit.pragmas_within(body).iter().flat_map(|pragma| &pragma.tokens).any(|word| word.is(&one.name))
                || unit.macro_in(&one.pragma, body.start + 1).is_some()
        };
        lines.sort_by_key(|one| &one.name);
        lines.dedup();
        lines.retain(|one| !is_there(one));
        (unit.token(body.start).origin == Origin::Direct && !lines.iter().any(|one| is_taken(one))).then_some(())?;
        Some(lines.iter().map(|one| edit::line_after_brace(unit, body.start, &one.pragma)).collect())
    }
}
