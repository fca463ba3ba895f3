//! Runs the iterations of a loop as transactions that commit in the loop's order.
//!
//! A thread runs a batch of iterations ahead of its turn, with its writes buffered. At its turn the batch commits if
//! every value that it read still stands, and runs again if not, so the result is the sequential one to the last bit.
//! A batch that faults or never ends on a stale value is stopped, and runs again too. Additions to a total that the
//! loop does not read wait for the commit, and do not conflict.
//!
//! It is offered for a hot loop with costly iterations, once `parlens profile` has seen that few of them conflict. The
//! result needs the bundled runtime, and `-fopenmp`.
//!
//! ## Before
//!
//! ```c
//! double costly(double x) { return x * x; }
//! double level[1000];
//! void spread(const int *from, const int *to) {
//!     for (int e = 0; e < 50000; e++) {
//!         level[to[e]] = costly(level[from[e]]);
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double costly(double x) { return x * x; }
//! double level[1000];
//! #include "tm.h" /* parlens runtime DIR; cc -IDIR ... -LDIR -lparlens-stm -lpthread */
//! void spread(const int *from, const int *to) {
//!     {
//!         TM_ORDER(order);
//!         #pragma omp parallel
//!         {
//!             TM_THREAD_ENTER();
//!             for (int e = 0; e < 50000;) {
//!                 for (long others = TM_ORDER_NEXT(order) * 8; others > 0 && (e < 50000); others--) e++;
//!                 volatile int e_saved = e;
//!                 TM_BEGIN();
//!                 e = e_saved;
//!                 for (int batch = 0; batch < 8 && (e < 50000); batch++, e++) {
//!                     TM_SHARED_WRITE_F(level[to[e]], costly(TM_SHARED_READ_F(level[from[e]])));
//!                 }
//!                 TM_END();
//!             }
//!             TM_ORDER_LEAVE();
//!             TM_THREAD_EXIT();
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! int queue[1000], last = 1;
//! void visit(void) {
//!     for (int k = 0; k < last; k++) /* the iterations are not known beforehand */
//!         if (queue[k] < 500) queue[last++] = queue[k] + 2;
//! }
//! ```

use parlens_syntax::Span;
use parlens_syntax::ir::VariableId;

use super::transformation::Transformation;
use crate::facts::identity::LoopRef;
use crate::facts::source_text::{admits_line_before, editable, has_directives, unused_name};
use crate::rewrite::fix::Edit;
use crate::rewrite::layout::Layout;
use crate::rewrite::moves::HIDDEN;
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::restoration;
use crate::rewrite::{boundary, edit, runtime};
use crate::transactions::ahead::Ahead;
use crate::transactions::body::Body;
use crate::transactions::catalogue::Transactions;
use crate::transactions::frame::Refusal;

pub(super) const IT: Transformation =
    Transformation { id: "order-iterations", source: include_str!("order_iterations.rs"), remedy: None };

/// The loop's new text. `inner` are the edits to its body.
fn rewritten(body: &Body, of: LoopRef, ahead: &Ahead, count: u32, inner: Vec<Edit>) -> Option<Edit> {
    let (unit, found, start) = (body.unit, of.found, of.found.tokens.start);
    let (span, [init, test, step]) = (editable(unit, found.tokens)?, boundary::header(body, found)?);
    let is_header_plain = [&init, &test, &step].iter().all(|part| !part.contains("//") && !part.contains("__LINE__"));
    (admits_line_before(unit, start) && !has_directives(unit, found.tokens) && is_header_plain).then_some(())?;
    let [order, others, batch] = ["order", "others", "batch"].map(|wish| unused_name(unit, wish, &[]));
    let clause = |word: &str, all: &[VariableId]| {
        let names = Vec::from_iter(all.iter().map(|&id| unit.variable(id).name.as_str()));
        if names.is_empty() { String::new() } else { format!(" {word}({})", names.join(", ")) }
    };
    let pragma =
        format!("#pragma omp parallel{}{}", clause("private", &ahead.private), clause("firstprivate", &ahead.copied));
    unit.macro_in(&pragma, start).is_none().then_some(())?;
    let (mut saves, mut restores, mut taken) = (Vec::new(), Vec::new(), Vec::new());
    for &id in &ahead.stepped {
        let wish = format!("{}_saved", unit.variable(id).name);
        let (save, restore) = restoration(body, id, found.body.tokens.start, &wish, &mut taken)?;
        saves.extend(save);
        restores.push(restore);
    }
    let (outer, level) = (edit::line_break(unit, start), Layout::at(unit, start).step);
    let (mut rest, mut is_spliced) = (String::new(), true);
    let after_header = Span { start: unit.token(found.body.tokens.start - 1).span.end, ..span };
    for line in boundary::edited(body, after_header, inner)?.split_inclusive('\n') {
        rest += &level.repeat(if is_spliced || line.trim().is_empty() { 0 } else { 3 });
        rest += line;
        is_spliced = line.trim_end().ends_with('\\');
    }
    let mut lines = vec![
        (1, format!("TM_ORDER({order});")),
        (1, pragma),
        (1, "{".into()),
        (2, "TM_THREAD_ENTER();".into()),
        (2, format!("for ({init}; {test};) {{")),
        (
            3,
            format!(
                "for (long {others} = TM_ORDER_NEXT({order}) * {count}; {others} > 0 && ({test}); {others}--) {step};"
            ),
        ),
    ];
    let batched = format!("for (int {batch} = 0; {batch} < {count} && ({test}); {batch}++, {step}){rest}");
    let attempt = [saves, vec!["TM_BEGIN();".into()], restores, vec![batched, "TM_END();".into()]].concat();
    lines.extend(attempt.into_iter().map(|line| (3, line)));
    let closing = [(2, "}"), (2, "TM_ORDER_LEAVE();"), (2, "TM_THREAD_EXIT();"), (1, "}"), (0, "}")];
    lines.extend(closing.map(|(depth, line)| (depth, line.into())));
    let text = lines.iter().fold("{".to_string(), |text, (depth, line)| text + &outer + &level.repeat(*depth) + line);
    Some(edit::replacement(unit, span, text))
}

/// The edit for each of these numbers of iterations in a transaction.
pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: LoopRef<'a>,
    counts: &[u32],
) -> Result<Vec<Proposal>, Refusal> {
    let (ahead, body) = (facts.ahead(of)?, facts.body(of.function));
    let (mut edits, mut inner, mut bodies) = (Vec::new(), Vec::new(), vec![body.clone()]);
    for (&id, cover) in ahead.covers.iter().filter(|own| !own.1.is_empty()) {
        if id == body.id {
            inner = runtime::covered(&body, cover)?;
        } else {
            let callee = facts.body(id);
            edits.push(runtime::descriptor(&callee, "TM_CALLEE();").ok_or(HIDDEN)?);
            edits.extend(runtime::covered(&callee, cover)?);
            bodies.push(callee);
        }
    }
    edits.extend(runtime::includes(facts, &Vec::from_iter(bodies.iter().map(|own| &**own)))?);
    let proposal = |&count: &u32| {
        let title = format!(
            "Run the iterations as transactions that commit in order, {count} in each (needs -fopenmp and the parlens runtime)"
        );
        let all = [edits.clone(), vec![rewritten(&body, of, &ahead, count, inner.clone())?]].concat();
        let form = Some(format!("ordered transactions of {count}"));
        Some(Proposal { parameters: vec![count], form, ..Proposal::across_files(vec![IT.id], title, all)? })
    };
    counts.iter().map(|count| proposal(count).ok_or_else(|| HIDDEN.into())).collect()
}
