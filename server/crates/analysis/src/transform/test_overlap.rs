//! Runs a loop on threads while the memory that it writes through one pointer is apart from what it reaches through others.
//!
//! The `if` clause compares the ranges, so the loop is right for every input. A loop that a profile has seen to be safe gets
//! the test too. There is none if a range depends on data, or if more than four pairs would have to be compared.
//!
//! ## Before
//!
//! ```c
//! void scale(int n, double *to, const double *from) {
//!     for (int i = 0; i < n; i++)
//!         to[i] = 2 * from[i];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void scale(int n, double *to, const double *from) {
//!     #pragma omp parallel for if((unsigned long)to + sizeof *to * n <= (unsigned long)from || (unsigned long)from + sizeof *from * n <= (unsigned long)to)
//!     for (int i = 0; i < n; i++)
//!         to[i] = 2 * from[i];
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void gather(int n, double *to, const double *from, const int *at) {
//!     for (int i = 0; i < n; i++)
//!         to[i] = from[at[i]]; /* its range is not known */
//! }
//! ```

use std::collections::BTreeSet;

use super::transformation::{Remedy, Transformation};
use crate::dependence::spelling::Speller;
use crate::dependence::trace::{Access, Object, Step, Variation};
use crate::rewrite::c_text::runs_at_all;
use crate::rewrite::draft::Draft;
use crate::rewrite::pragma::macro_in_clauses;
use crate::rewrite::ranges::Ranges;
use crate::verdict::case::Case;
use crate::verdict::claim::{Claim, Gap};
use crate::verdict::clause::Parallelisation;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::{Doubt, Question};

pub(super) const IT: Transformation = Transformation {
    id: "test-overlap",
    source: include_str!("test_overlap.rs"),
    remedy: Some(Remedy { removes, ..Remedy::new(write) }),
};

const MOST_PAIRS: usize = 4;

impl Ranges<'_, '_, '_> {
    fn spelled(&mut self, speller: &Speller, object: Object, accesses: &[&Access]) -> Option<[String; 2]> {
        if let Object::Variable(symbol) = object {
            let own = speller.variable(symbol).filter(|own| own.ty.size(&self.case.unit().records).is_some())?.text;
            return Some([format!("(unsigned long)&{own}"), format!("(unsigned long)(&{own} + 1)")]);
        }
        let pointer = speller.pointer(object)?;
        let [low, high] = [false, true].map(|greatest| {
            Some(format!(
                "(unsigned long){}{}",
                pointer.text,
                speller.offset(&pointer, &self.end(accesses, greatest)?)?
            ))
        });
        Some([low?, high?])
    }
}

/// The tests that answer all of a loop's questions.
fn tests(case: &Case) -> Option<Vec<String>> {
    case.sharing
        .questions
        .iter()
        .all(|one| !one.strict)
        .then(|| ranges_apart(case, &Vec::from_iter(&case.sharing.questions)))?
}

/// The tests that the objects of some questions are apart.
pub(super) fn ranges_apart(case: &Case, questions: &[&Question]) -> Option<Vec<String>> {
    (1..=MOST_PAIRS).contains(&questions.len()).then_some(())?;
    // Two objects may go by one name, so a question is known by the accesses that it is about.
    let about = |own: &Question| own.sides.each_ref().map(|side| side.first().map(|own| std::ptr::from_ref(own.expr)));
    case.by_names(|open| {
        let same = |old: &&Question| {
            open.sharing.questions.iter().find(|own| own.claim == old.claim && about(own) == about(old))
        };
        spell_tests(open, &questions.iter().map(same).collect::<Option<Vec<_>>>()?)
    })
}

fn spell_tests(case: &Case, questions: &[&Question]) -> Option<Vec<String>> {
    let speller = case.speller();
    let (mut ranges, mut tests) = (Ranges { case, signs: BTreeSet::new() }, Vec::new());
    let has_loaded_step = case.trace.linear.values().any(|step| matches!(step, Step::Spelled(..)));
    for question in questions {
        // On one thread too, OpenMP reads the header and a step once, and works on a copy of what has a clause.
        let is_read_once = |access: &&Access| {
            access.in_header
                || (has_loaded_step
                    && access.expr.ty.is_integer()
                    && case.trace.atoms.variation(&access.offset) == Variation::Fixed)
        };
        let (Doubt::Overlap(first, second), false) =
            (&question.doubt, question.sides.iter().flatten().any(is_read_once))
        else {
            return None;
        };
        let ([a, a_end], [b, b_end]) = (
            ranges.spelled(&speller, *first, &question.sides[0])?,
            ranges.spelled(&speller, *second, &question.sides[1])?,
        );
        tests.push(format!("({a_end} <= {b} || {b_end} <= {a})"));
    }
    let signs = ranges
        .signs
        .iter()
        .map(|&atom| Some(format!("{} >= 0", speller.atom(atom)?.text)))
        .collect::<Option<Vec<_>>>()?;
    let runs = if speller.needs_iteration.get() { Some(runs_at_all(case.unit(), case.header?)?) } else { None };
    let tests = Vec::from_iter(runs.into_iter().chain(signs).chain(tests));
    macro_in_clauses(case.unit(), &tests.concat(), case.of.found.tokens.start).is_none().then_some(tests)
}

/// Adds the tests to a loop whose pointers were in separate allocations in the profiled runs, and so will pass them.
pub(super) fn harden(case: &Case, parallel: &mut Parallelisation) {
    if case.assurance.as_ref().is_some_and(|assurance| assurance.by_allocation) {
        parallel.tests_overlap = tests(case).unwrap_or_default();
    }
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    let is_open = |gap: &Gap| !matches!(gap, Gap::Moot | Gap::Refuted(_));
    matches!(obstacle, Obstacle::Unanswered(claims, gap) if is_open(gap) && claims.iter().all(|claim| matches!(claim, Claim::Apart(..))))
        && case.has_form
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    draft.parallel.tests_overlap = tests(case)?;
    draft.parallel.assumed = case.sharing.questions.iter().map(|question| question.claim.clone()).collect();
    draft.steps.push("test that the pointers do not overlap".into());
    Some(())
}
