//! Runs the scatter of a counting sort on threads: each part of the loop counts its own keys first, and so learns where its elements go.
//!
//! Every element lands where it did, and each cursor ends as it did. The loop keeps its old order if the stretches of two keys would
//! overlap, if memory runs out, or if it has fewer than 8 elements for each key. It adds a cursor for each key and part, which is
//! at most one for every 4 elements. The key is computed twice, or three times if the cursors lie behind a pointer, so only
//! `parlens tune` chooses it.
//!
//! The loop may store only at the place that the cursor gives, and the source must show that its arrays are apart.
//!
//! ## Before
//!
//! ```c
//! #include <stdlib.h>
//! int next[256], keys[99999], sorted[99999];
//! void scatter(int n) {
//!     for (int i = 0; i < n; i++)
//!         sorted[next[keys[i] & 255]++] = keys[i];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdlib.h>
//! int next[256], keys[99999], sorted[99999];
//! void scatter(int n) {
//!     {
//!         /* Each part counts its keys first, which tells it where its elements go. */
//!         const long elements = n > 0 ? (long)n : 0;
//!         long key_count = sizeof next / sizeof *next, reached = 0, parts, part, slot;
//!         int *counts;
//!         int apart;
//!         parts = elements / key_count / 4 < 64 ? elements / key_count / 4 : 64;
//!         counts = parts > 1 ? (int *)__builtin_calloc(parts * key_count, sizeof *counts) : 0;
//!         apart = counts != 0;
//!         if (counts) {
//!             #pragma omp parallel for
//!             for (part = 0; part < parts; part++) {
//!                 const int part_start = elements * part / parts;
//!                 const int part_end = elements * (part + 1) / parts;
//!                 for (int i = part_start; i < part_end; i++) {
//!                     counts[part * key_count + (keys[i] & 255)]++;
//!                 }
//!             }
//!             for (slot = 0; slot < key_count; slot++) {
//!                 long place = next[slot];
//!                 for (part = 0; part < parts; part++) {
//!                     const long count = counts[part * key_count + slot];
//!                     counts[part * key_count + slot] = place;
//!                     place += count;
//!                 }
//!                 if (place > (long)next[slot]) {
//!                     apart &= (long)next[slot] >= reached;
//!                     reached = place;
//!                 }
//!             }
//!         }
//!         if (!apart) parts = 1;
//!         #pragma omp parallel for if(apart)
//!         for (part = 0; part < parts; part++) {
//!             const int part_start = elements * part / parts;
//!             const int part_end = elements * (part + 1) / parts;
//!             int *const own_next = apart ? counts + part * key_count : next;
//!             for (int i = part_start; i < part_end; i++) sorted[own_next[keys[i] & 255]++] = keys[i];
//!         }
//!         for (slot = 0; apart && slot < key_count; slot++) next[slot] = counts[(parts - 1) * key_count + slot];
//!         __builtin_free(counts);
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! int next[256], keys[99999];
//! void scatter(int n) {
//!     for (int i = 0; i < n; i++)
//!         keys[next[keys[i] & 255]++] = i; /* changes the keys that are still to come */
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Span, TokenRange};

use super::strips::{counts_up, is_plain_text};
use super::transformation::Transformation;
use crate::dependence::trace::{Access, Object, Variation};
use crate::facts::errands::is_pure;
use crate::facts::shape::items;
use crate::rewrite::c_text::{library_call, operand_text, runs_at_all, source, type_name};
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::replacement;
use crate::rewrite::frame::{Part, comments};
use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::{Goal, Proposal};
use crate::verdict::case::Case;
use crate::verdict::clause::{Clause, Parallelisation};
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::{Doubt, FEW_OBJECTS, by_object};

pub(crate) const IT: Transformation =
    Transformation { id: "count-first", source: include_str!("count_first.rs"), remedy: None };

pub(crate) const PARTS: u32 = 64;

/// `cursors[key]++`, in a statement that only those which set variables come before.
struct Scatter<'a> {
    step: &'a Expr,
    cursors: &'a Expr,
    key: &'a Expr,
    opening: &'a [Stmt],
    /// The variable that is given its value, if it is not a subscript itself.
    place: Option<VariableId>,
}

/// The variable that a statement sets, with the value.
fn setting(stmt: &Stmt) -> Option<(VariableId, &Expr)> {
    match &stmt.kind {
        StmtKind::Declare(all) if all.len() == 1 => all[0].variable.zip(all[0].initializer.as_ref()),
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
            Some((target.variable()?, value))
        }
        _ => None,
    }
}

fn scatter(body: &Stmt) -> Option<Scatter<'_>> {
    let at = items(body).iter().position(|stmt| !setting(stmt).is_some_and(|own| is_pure(own.1)))?;
    let (stmt, opening) = (&items(body)[at], &items(body)[..at]);
    let (step, place) = match (setting(stmt), &stmt.kind) {
        (Some((id, value)), _) => (value, Some(id)),
        (None, StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, .. }, .. })) => {
            let ExprKind::Index { index, .. } = &target.kind else { return None };
            (&**index, None)
        }
        _ => return None,
    };
    let ExprKind::Step { target, up: true, prefix: false } = &step.kind else { return None };
    let ExprKind::Index { base: cursors, index: key } = &target.kind else { return None };
    (matches!(target.ty.kind, TypeKind::Int { bytes: 4 | 8, .. })
        && cursors.variable().is_some()
        && is_pure(key)
        && key.ty.is_integer())
    .then_some(Scatter { step, cursors, key, opening, place })
}

/// Whether a loop has the shape, which is cheap to ask.
pub(crate) fn may_apply(body: &Stmt) -> bool {
    scatter(body).is_some()
}

/// Whether the loop writes nothing but its cursor, its own variables, and elements at the cursor's place.
fn only_scatters(case: &Case, scatter: &Scatter) -> bool {
    let (unit, body, objects) = (case.unit(), &case.of.found.body, by_object(case.trace));
    let is_outside = |expr: &Expr| {
        expr.variable().is_some_and(|id| {
            !case.of.found.tokens.contains(unit.variable(id).token)
                && case
                    .sharing
                    .shares
                    .iter()
                    .all(|own| own.name != unit.variable(id).name || own.clause != Clause::Private)
        })
    };
    let is_set_once = |id: VariableId| {
        let is_other = |part: &Expr| {
            part.assigned().and_then(Expr::variable) == Some(id) && !part.tokens.contains(scatter.step.anchor)
        };
        let variable = unit.variable(id);
        variable.is_register()
            && variable.ty.is_integer()
            && variable.ty.size(&[]) >= scatter.step.ty.size(&[])
            && !Node::Stmt(body).any_expr(&is_other)
    };
    let base = |one: &Access| match &one.expr.kind {
        ExprKind::Index { base, index }
            if one.lexical && one.write && is_outside(base) && one.anchor.token == one.expr.anchor =>
        {
            let is_at_place = std::ptr::eq(&**index, scatter.step)
                || (index.variable().is_some() && index.variable() == scatter.place);
            base.variable().filter(|_| is_at_place)
        }
        _ => None,
    };
    let is_cursor = |one: &Access| scatter.step.assigned().is_some_and(|target| std::ptr::eq(target, one.expr));
    let suits = |(&object, accesses): (&Object, &Vec<&Access>)| {
        let is_fixed = case.trace.atoms.object_variation(object) == Variation::Fixed;
        accesses.iter().all(|one| !one.write)
            || case
                .sharing
                .shares
                .iter()
                .any(|own| own.object == object && own.clause == Clause::Private && own.bytes == 0)
            || (is_fixed && accesses.iter().all(|one| is_cursor(one)))
            || (is_fixed && accesses.iter().all(|one| base(one).is_some() && base(one) == base(accesses[0])))
    };
    let sets_own = |stmt: &Stmt| setting(stmt).is_some_and(|own| unit.variable(own.0).is_register());
    case.has_form
        && !case.trace.cut_short
        && case.trace.incidents.is_empty()
        && case.obstacles.iter().all(|one| one.conflict().is_some() || matches!(one, Obstacle::Unanswered(..)))
        && case.sharing.questions.iter().all(|one| matches!(one.doubt, Doubt::Subscripts))
        && objects.len() <= FEW_OBJECTS
        && is_outside(scatter.cursors)
        && scatter.place.is_none_or(is_set_once)
        && scatter.opening.iter().all(sets_own)
        && objects.iter().all(suits)
}

pub(crate) fn write(case: &Case) -> Option<Proposal> {
    let (unit, program, found) = (case.unit(), case.program(), case.of.found);
    let (header, scatter) = (counts_up(unit, case.of)?, scatter(&found.body)?);
    (only_scatters(case, &scatter) && is_plain_text(unit, found.tokens)).then_some(())?;
    let shares = case.sharing.shares.iter().filter(|own| own.clause == Clause::Private).cloned().collect();
    let parallel = Parallelisation { shares, keeps_static: true, ..Parallelisation::default() };
    let mut draft = Draft { parallel, ids: vec![IT.id], form: Some("count first".into()), ..Draft::default() };
    let (cursors, key) = (source(unit, scatter.cursors.tokens)?, source(unit, scatter.key.tokens)?);
    let [length, keys, least, parts, part, slot, counts, own, apart, first, end, at, count, reached] = [
        "elements",
        "key_count",
        "least_key",
        "parts",
        "part",
        "slot",
        "counts",
        &format!("own_{cursors}"),
        "apart",
        "part_start",
        "part_end",
        "place",
        "count",
        "reached",
    ]
    .map(|wish| draft.name(unit, wish));
    let (i, opening) = (unit.variable(header.index).name, draft.opening(program, case.of, header.index)?);
    let index = Declarator::of(unit, program.function(case.of.function), header.index)?;
    let (ty, private) = (type_name(unit, &scatter.step.ty, &format!("*{cursors}")), clauses(&draft.parallel.shares));
    let (start, bound) = (operand_text(unit, header.start)?, operand_text(unit, header.bound)?);
    let (less, plus) = match header.start.constant() {
        Some(0) => Default::default(),
        _ => (format!(" - (long){start}"), format!("(long){start} + ")),
    };
    let after = if header.comparison == BinaryOp::Less { "" } else { " + 1" };
    let setting = scatter.opening.iter().map(|stmt| source(unit, stmt.tokens)).collect::<Option<Vec<_>>>()?;
    // What the key does not need is set all the same, and must not seem to be unused.
    let is_needed = |id| {
        let later = scatter.opening.iter().filter_map(self::setting).map(|own| own.1);
        later.chain([scatter.key]).any(|value| crate::facts::shape::mentions(Node::Expr(value), id))
    };
    let unused = scatter.opening.iter().filter_map(self::setting).filter(|own| !is_needed(own.0));
    let setting =
        Vec::from_iter(setting.into_iter().chain(unused.map(|own| format!("(void){};", unit.variable(own.0).name))));
    (!setting.iter().chain([&key]).any(|text| text.contains(['\n', '\r']))).then_some(())?;
    let ends = [(&first, part.clone()), (&end, format!("({part} + 1)"))].map(|(name, part)| {
        format!("const {};", index.declaring(&format!("{name} = {plus}{length} * {part} / {parts}")))
    });
    let (over_parts, over_part) = (
        format!("for ({part} = 0; {part} < {parts}; {part}++) {{"),
        format!("for ({opening} = {first}; {i} < {end}; {i}++) "),
    );

    let is_array = scatter.cursors.ty.is_array() && scatter.cursors.ty.size(&unit.records).is_some();
    let known = if is_array { format!("sizeof {cursors} / sizeof *{cursors}") } else { format!("1, {least} = 0") };
    let mut lines = vec![
        "{".into(),
        "/* Each part counts its keys first, which tells it where its elements go. */".into(),
        format!("const long {length} = {} ? (long){bound}{less}{after} : 0;", runs_at_all(unit, header)?),
        format!("long {keys} = {known}, {reached} = 0, {parts}, {part}, {slot};"),
        format!("{ty} *{counts};"),
        format!("int {apart};"),
    ];
    if !is_array {
        let sign = if after.is_empty() { "<" } else { "<=" };
        lines.push(format!("#pragma omp parallel for{private} reduction(max:{keys}) reduction(min:{least})"));
        lines.push(format!("for ({opening} = {start}; {i} {sign} {bound}; {i}++) {{"));
        lines.extend(setting.iter().cloned());
        lines.push(format!("if ((long)({key}) >= {keys}) {keys} = (long)({key}) + 1;"));
        lines.extend([format!("if ((long)({key}) < {least}) {least} = (long)({key});"), "}".into()]);
    }
    let is_fit = if is_array { String::new() } else { format!(" && {least} == 0") };
    lines.extend([
        format!("{parts} = {length} / {keys} / 4 < {PARTS} ? {length} / {keys} / 4 : {PARTS};"),
        format!(
            "{counts} = {parts} > 1{is_fit} ? ({ty} *){}({parts} * {keys}, sizeof *{counts}) : 0;",
            library_call(unit, "calloc")
        ),
        format!("{apart} = {counts} != 0;"),
        format!("if ({counts}) {{"),
        format!("#pragma omp parallel for{private}"),
        over_parts.clone(),
    ]);
    lines.extend(ends.iter().cloned().chain([over_part.clone() + "{"]).chain(setting));
    lines.extend([
        format!("{counts}[{part} * {keys} + ({key})]++;"),
        "}".into(),
        "}".into(),
        format!("for ({slot} = 0; {slot} < {keys}; {slot}++) {{"),
        format!("long {at} = {cursors}[{slot}];"),
        over_parts.clone(),
        format!("const long {count} = {counts}[{part} * {keys} + {slot}];"),
        format!("{counts}[{part} * {keys} + {slot}] = {at};"),
        format!("{at} += {count};"),
        "}".into(),
        format!("if ({at} > (long){cursors}[{slot}]) {{"),
        format!("{apart} &= (long){cursors}[{slot}] >= {reached};"),
        format!("{reached} = {at};"),
        "}".into(),
        "}".into(),
        "}".into(),
        format!("if (!{apart}) {parts} = 1;"),
    ]);
    let mut frame = Vec::from_iter(Part::lines(lines).chain([Part::Before]));
    frame.extend(Part::lines([over_parts].into_iter().chain(ends)));
    frame.push(Part::New(format!("{ty} *const {own} = {apart} ? {counts} + {part} * {keys} : {cursors};")));
    let (whole, body) = (unit.exact_span(found.tokens)?, unit.exact_span(found.body.tokens)?);
    let heading = TokenRange::new(found.tokens.start + 1, found.body.tokens.start);
    frame.extend(comments(unit, Span { end: body.start, ..whole }, heading, false)?);
    frame.extend([Part::old(body, &over_part, ""), Part::New("}".into()), Part::After]);
    frame.extend(Part::lines([
        format!("for ({slot} = 0; {apart} && {slot} < {keys}; {slot}++) {cursors}[{slot}] = {counts}[({parts} - 1) * {keys} + {slot}];"),
        format!("{}({counts});", library_call(unit, "free")),
        "}".into(),
    ]));
    draft.edits.push(replacement(unit, unit.exact_span(scatter.cursors.tokens)?, own));
    draft.steps.push("count each part's keys first".into());
    draft.parallel.conditions.push(apart);
    draft.frame = frame;
    // That the parts' places are apart follows from the values of the counts, which no proof from the text can show.
    Some(draft.proposal(program, case.of, &draft.parallel)?.with(Goal::Harmless))
}
