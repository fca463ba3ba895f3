//! Spells the pragma of a safe loop, and the edits that add it.

use parlens_syntax::{Name, Span, TokenRange, Unit};

use super::declared::Declared;
use super::sharing::{Clause, Share};
use crate::diagnostic::{Edit, Fix};
use crate::edit;

/// All that a loop needs to run on threads. Only a safe verdict holds one.
#[derive(Clone, Default)]
pub(crate) struct Parallelisation {
    pub shares: Vec<Share>,
    pub atomics: Vec<(TokenRange, bool)>,
    /// The statics that need `_Atomic`, each with the token before which it goes.
    pub lazy: Vec<(Name, u32)>,
    /// How many loops of the nest share the pragma, beyond the first.
    pub collapsed: u32,
    /// The chunk of a dynamic schedule.
    pub dynamic: Option<u64>,
    /// Only the default schedule will do.
    pub keeps_static: bool,
}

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

/// The first word of some clauses that a macro would replace. The length of a section may be one on purpose.
pub(crate) fn macro_in_clauses(unit: &Unit, text: &str, keyword: u32) -> Option<Name> {
    text.split(['[', ']']).step_by(2).find_map(|outside| unit.macro_in(outside, keyword))
}

impl Share {
    pub fn declared(&self) -> Option<&Declared> {
        if let Clause::Reduction(_, _, declared) = &self.clause { declared.as_ref() } else { None }
    }
}

impl Parallelisation {
    pub fn pragma(&self) -> String {
        let collapse = if self.collapsed > 0 { format!(" collapse({})", self.collapsed + 1) } else { String::new() };
        // clang's threads steal earlier chunks otherwise, and the last iteration's values are lost.
        let keeps_last = |share: &Share| matches!(share.clause, Clause::Copied { last: true, .. } | Clause::Linear(_));
        let order = if self.shares.iter().any(keeps_last) { "monotonic: " } else { "" };
        let schedule = match self.dynamic {
            None => String::new(),
            Some(1) => format!(" schedule({order}dynamic)"),
            Some(chunk) => format!(" schedule({order}dynamic, {chunk})"),
        };
        format!("#pragma omp parallel for{collapse}{schedule}{}", clauses(&self.shares))
    }

    /// Whether it needs the default schedule, as when a thread's copies must see its iterations in order.
    pub fn needs_order(&self) -> bool {
        self.keeps_static || self.shares.iter().any(|share| matches!(share.clause, Clause::Copied { first: true, .. }))
    }

    /// The `simd` pragma, if lanes can do what the clauses ask.
    pub fn vector_pragma(&self) -> Option<String> {
        let suits = |share: &Share| share.bytes == 0 && !matches!(share.clause, Clause::Copied { first: true, .. });
        (self.atomics.is_empty() && self.lazy.is_empty() && self.shares.iter().all(suits))
            .then(|| format!("#pragma omp simd{}", clauses(&self.shares)))
    }

    /// What the user should know beyond the verdict.
    pub fn caveats(&self) -> String {
        let rounded: Vec<String> =
            self.shares.iter().filter(|share| share.rounds).map(|share| format!("`{}`", share.name)).collect();
        let mut caveats = String::new();
        if !rounded.is_empty() {
            caveats +=
                &format!("; the floating-point reduction of {} changes rounding", super::evidence::listing(rounded));
        }
        if !self.atomics.is_empty() {
            let rounds = if self.atomics.iter().any(|atomic| atomic.1) {
                ", whose order changes floating-point rounding"
            } else {
                ""
            };
            caveats += &format!("; its updates also need `#pragma omp atomic`{rounds}");
        }
        for Share { name, .. } in self.shares.iter().filter(|share| share.declared().is_some()) {
            caveats += &format!("; `{name}` also needs a `declare reduction`");
        }
        for (name, _) in &self.lazy {
            caveats += &format!("; `{name}` is set on first use, so it also needs C11's `_Atomic`");
        }
        caveats
    }

    /// The first word of the edit that one of the program's macros would replace.
    pub fn captured_word(&self, unit: &Unit, keyword: u32, pragma: &str) -> Option<Name> {
        let atomics = || self.atomics.iter().find_map(|atomic| unit.macro_in("omp atomic", atomic.0.start));
        macro_in_clauses(unit, pragma, keyword).or_else(atomics)
    }

    /// The edits that go with a pragma before the loop at `keyword`.
    pub fn other_edits(&self, unit: &Unit, keyword: u32, pragma: &str) -> Option<Vec<Edit>> {
        self.captured_word(unit, keyword, pragma).is_none().then_some(())?;
        let declarations = Declared::edits(unit, keyword, self.shares.iter().filter_map(Share::declared))?;
        let updates =
            self.atomics.iter().map(|atomic| edit::lines_before(unit, atomic.0.start, &["#pragma omp atomic"]));
        let qualify = |&(_, token): &(Name, u32)| {
            let span = unit.token(token).span;
            Some(edit::replacement(unit, Span { end: span.start, ..span }, "_Atomic "))
        };
        declarations.into_iter().map(Some).chain(updates).chain(self.lazy.iter().map(qualify)).collect()
    }

    pub fn fix(&self, unit: &Unit, keyword: u32, pragma: &str) -> Option<Fix> {
        let mut edits = self.other_edits(unit, keyword, pragma)?;
        edits.push(edit::lines_before(unit, keyword, &[pragma])?);
        Some(Fix { title: format!("Add `{pragma}`"), edits: edit::ordered(edits)? })
    }
}
