//! Moves strips of a safe inner loop outside the sequential loop around it, so that threads start once and a strip stays in the cache.
//!
//! That is interchange and tiling, for a nest in which every dependence stays in its column: its distance in the inner loop is 0.
//! Each column still goes through the same steps in the same order, so the result is exact. Two inner loops make tiles. It adds
//! no memory. Only `parlens tune` chooses it, and its width, with or without threads.
//!
//! The inner loop must be the outer one's whole body, with bounds that do not change. Where pointers are tested for overlap,
//! there is one strip if they do.
//!
//! ## Before
//!
//! ```c
//! double a[999][999];
//! void sweep(int n, int m) {
//!     for (int i = 1; i < n; i++)
//!         for (int j = 0; j < m; j++)
//!             a[i][j] += 0.5 * a[i - 1][j];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double a[999][999];
//! void sweep(int n, int m) {
//!     {
//!         /* No strip needs another, so each goes through all the steps by itself. */
//!         long j_first;
//!         #pragma omp parallel for
//!         for (j_first = 0; j_first < m; j_first += 512) {
//!             const long j_end = m - j_first > 512 ? j_first + 512 : m;
//!             for (int i = 1; i < n; i++) {
//!                 for (int j = j_first; j < j_end; j++) {
//!                     a[i][j] += 0.5 * a[i - 1][j];
//!                 }
//!             }
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double a[999][999];
//! void sweep(int n, int m) {
//!     for (int i = 1; i < n; i++)
//!         for (int j = 0; j < m; j++)
//!             a[i][j] += 0.5 * a[i - 1][j + 1]; /* needs the next column */
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind};
use parlens_syntax::{Node, Span, TokenRange};

use super::strips::{Cut, Lanes, counts_up, is_plain_text};
use super::test_overlap;
use super::transformation::Transformation;
use crate::algebra::Poly;
use crate::dependence::conflict::{Conflicts, Pair};
use crate::dependence::overlap::Overlap;
use crate::dependence::trace::{Object, Variation};
use crate::facts::header::Header;
use crate::rewrite::c_text::source;
use crate::rewrite::draft::Draft;
use crate::rewrite::frame::{Part, comments};
use crate::verdict::case::Case;
use crate::verdict::claim::{Assurance, Claim};
use crate::verdict::clause::{Clause, Parallelisation, Share};
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::{Doubt, FEW_OBJECTS, Question, by_object};

pub(crate) const IT: Transformation =
    Transformation { id: "interchange", source: include_str!("interchange.rs"), remedy: None };

/// The width of the one strip that keeps the old order.
const WHOLE: &str = "1L << 40";

fn is_scratch(share: &Share) -> bool {
    share.clause == Clause::Private && share.bytes == 0
}

/// Whether no dependence that the loop carries changes the counter of the inner loop at this depth.
fn keeps_columns(case: &Case, depth: usize) -> bool {
    let strays = |Pair { earlier, later }: Pair| {
        let Some(&counter) = earlier.loops.get(depth).filter(|&own| later.loops.get(depth) == Some(own)) else {
            return true;
        };
        let (overlap, counter) = (Overlap::new(&case.trace.atoms, earlier, later), Poly::from(counter));
        !(overlap.never_lowers(&counter, &counter) && overlap.never_lowers(&-&counter, &-&counter))
    };
    by_object(case.trace).into_iter().all(|(object, accesses)| {
        case.sharing.shares.iter().any(|share| share.object == object && is_scratch(share))
            || (accesses.iter().all(|one| !one.write || one.view.is_none())
                && Conflicts::among(&case.trace.atoms, &accesses, &strays).all().next().is_none())
    })
}

/// Whether an inner header means the same before the nest as in each of its iterations.
fn is_steady(case: &Case, header: Header) -> bool {
    let varies = |part: &Expr| match part.kind {
        ExprKind::Variable(id) => {
            let object = Object::Variable(case.program().symbol(case.of.function.unit, id));
            let doubts = |one: &Question| matches!(one.doubt, Doubt::Overlap(a, b) if a == object || b == object);
            case.header.is_some_and(|own| own.index == id)
                || case.of.found.tokens.contains(case.unit().variable(id).token)
                || case.trace.accesses.iter().any(|one| one.write && one.object == object)
                || case.sharing.questions.iter().any(doubts)
        }
        ExprKind::Binary(op, _, ref by) => {
            matches!(op, BinaryOp::Divide | BinaryOp::Remainder) && by.constant().is_none_or(|by| by <= 0)
        }
        ref kind => !matches!(kind, ExprKind::Int(_) | ExprKind::Cast(_)),
    };
    ![header.start, header.bound].iter().any(|end| Node::Expr(end).any_expr(&varies))
}

/// How the nest's threads share it. `seen` is what runs have shown of the first inner loop, if the edit may rest on that.
fn sharing(case: &Case, seen: Option<&Assurance>) -> Option<Parallelisation> {
    let is_in_order = |one: &Obstacle| one.conflict().is_some() || matches!(one, Obstacle::Unanswered(..));
    let is_array_sum = |share: &Share| matches!(share.clause, Clause::Reduction(..)) && share.bytes > 0;
    (case.has_form
        && !case.trace.cut_short
        && case.trace.incidents.is_empty()
        && case.obstacles.iter().all(is_in_order)
        && by_object(case.trace).len() <= FEW_OBJECTS
        && case.sharing.shares.iter().all(|share| is_scratch(share) || is_array_sum(share)))
    .then_some(())?;
    let shares = case.sharing.shares.iter().filter(|share| is_scratch(share)).cloned().collect();
    let questions = Vec::from_iter(case.sharing.questions.iter().filter(|one| !matches!(one.doubt, Doubt::Subscripts)));
    let mut parallel = Parallelisation {
        shares,
        tests_overlap: test_overlap::ranges_apart(case, &questions).unwrap_or_default(),
        ..Default::default()
    };
    for question in questions {
        let (&Doubt::Overlap(a, b), Claim::Apart(first, second)) = (&question.doubt, &question.claim) else {
            return None;
        };
        let is_fixed = [a, b].iter().all(|&own| case.trace.atoms.object_variation(own) == Variation::Fixed);
        let swapped = Claim::Apart(second.clone(), first.clone());
        let is_seen = seen.is_some_and(|seen| {
            seen.by_allocation && is_fixed && (seen.claims.contains(&question.claim) || seen.claims.contains(&swapped))
        });
        (is_seen || !parallel.tests_overlap.is_empty()).then_some(())?;
        parallel.assumed.push(question.claim.clone());
    }
    Some(parallel)
}

/// The edit that moves out one or two inner loops, of which each is the whole body of the one before, in strips of these widths.
pub(crate) fn write(case: &Case, nest: &[(&Lanes, u64)], seen: Option<&Assurance>, is_serial: bool) -> Option<Draft> {
    let (unit, program, outer) = (case.unit(), case.program(), case.of.found);
    let headers = nest.iter().map(|own| counts_up(unit, own.0.of)).collect::<Option<Vec<_>>>()?;
    let is_plain = |own: &Parallelisation| {
        own.shares.iter().all(is_scratch) && own.atomics.is_empty() && own.lazy.is_empty() && own.conditions.is_empty()
    };
    (is_plain_text(unit, outer.tokens)
        && nest.iter().all(|own| {
            is_plain(own.0.parallel) && own.0.parallel.assumed.iter().all(|one| matches!(one, Claim::Apart(..)))
        })
        && headers.iter().all(|&header| is_steady(case, header)))
    .then_some(())?;
    let mut draft = Draft { parallel: sharing(case, seen)?, ids: vec![IT.id], is_serial, ..Draft::default() };
    (0..nest.len()).all(|depth| keeps_columns(case, depth)).then_some(())?;
    draft.privatise(program, case.of, case.header?.index);

    let mut parts = Vec::from_iter(Part::lines([
        "{",
        "/* No strip needs another, so each goes through all the steps by itself. */",
    ]));
    let apart = Cut::test(unit, &mut draft, &mut parts);
    let mut inner = Vec::new();
    for (at, (&(_, width), &header)) in nest.iter().zip(&headers).enumerate() {
        let cut = Cut::of(program, case.of, header, width, apart.as_deref().map(|apart| (apart, WHOLE)), &mut draft)?;
        parts.extend(cut.opening(at == 0));
        inner.push(cut.header);
    }
    let heading = TokenRange::new(outer.tokens.start, outer.body.tokens.start);
    let (whole, body) = (unit.exact_span(outer.tokens)?, &nest.last()?.0.of.found.body);
    let (span, after) =
        (unit.exact_span(body.tokens)?, TokenRange { start: body.tokens.end, end: outer.tokens.end - 1 });
    parts.push(Part::New(source(unit, heading).filter(|text| !text.contains(['\n', '\r']))? + " {"));
    let gap = Span { start: unit.exact_span(heading)?.end, end: span.start, ..whole };
    parts.extend(comments(unit, gap, TokenRange::new(heading.end, body.tokens.start), false)?);
    let last = inner.pop()?;
    parts.extend(Part::lines(inner));
    match body.kind {
        StmtKind::Block(_) => parts.push(Part::old(span, last.trim_end_matches('{'), "")),
        _ => parts.extend([Part::New(last), Part::old(span, "", ""), Part::New("}".into())]),
    }
    parts.extend(comments(unit, Span { start: span.end, ..whole }, after, false)?);
    parts.extend(Part::lines(vec!["}"; 2 * nest.len()]).chain([Part::After, Part::New("}".into())]));
    let form = format!("interchange by {}", Vec::from_iter(nest.iter().map(|own| own.1.to_string())).join(" by "));
    draft.steps.push("move strips of its inner loop outside it".into());
    draft.granted.extend([Claim::Untouched(String::new()), Claim::Countable(Default::default())]);
    Some(Draft {
        frame: parts,
        grain: nest[0].1,
        form: Some(if is_serial { form + ", no threads" } else { form }),
        ..draft
    })
}
