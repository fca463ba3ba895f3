//! Computes a running sum of integers in two passes: threads add up their parts, and then go through them from the right start.
//!
//! That suits a prefix sum whose terms are cheap. The sum may be in a variable, or in the element before. Each term is
//! computed twice, so it takes more than two threads to gain, and only `parlens tune` recommends it. Real sums are refused,
//! since every element would round otherwise. Where pointers are tested for overlap, there is one part if they do.
//! It adds 64 sums on the stack.
//!
//! ## Before
//!
//! ```c
//! void offsets(int n, const int *restrict size, long *restrict at) {
//!     long used = 0;
//!     for (int i = 0; i < n; i++) {
//!         at[i] = used;
//!         used += size[i];
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void offsets(int n, const int *restrict size, long *restrict at) {
//!     long used = 0;
//!     {
//!         /* Each part first adds up its own terms, which tells the later parts where they start. */
//!         const long terms = n > 0 ? (long)n : 0, part_size = terms / 64 + 1, parts = (terms + part_size - 1) / part_size;
//!         long used_at[64];
//!         long part;
//!         used_at[0] = used;
//!         #pragma omp parallel for
//!         for (part = 0; part < parts - 1; part++) {
//!             const int part_start = part * part_size;
//!             const int part_end = part + 1 < parts ? (part + 1) * part_size : terms;
//!             long used = 0;
//!             for (int i = part_start; i < part_end; i++) {
//!                 used += size[i];
//!             }
//!             used_at[part + 1] = used;
//!         }
//!         for (part = 0; part < parts - 1; part++) used_at[part + 1] += used_at[part];
//!         #pragma omp parallel for
//!         for (part = 0; part < parts; part++) {
//!             const int part_start = part * part_size;
//!             const int part_end = part + 1 < parts ? (part + 1) * part_size : terms;
//!             long used = used_at[part];
//!             for (int i = part_start; i < part_end; i++) {
//!                 at[i] = used;
//!                 used += size[i];
//!             }
//!             used_at[part] = used;
//!         }
//!         if (parts > 0) used = used_at[parts - 1];
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void offsets(int n, const int *restrict size, long *restrict at) {
//!     long used = 0;
//!     for (int i = 0; i < n; i++) {
//!         at[i] = used;
//!         used += size[i] + used % 8; /* the term depends on the sum */
//!     }
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Span, TokenRange};

use super::split_in_blocks::counts_up;
use super::test_overlap;
use super::transformation::{Remedy, Transformation};
use crate::algebra::Poly;
use crate::dependence::alias::Aliasing;
use crate::dependence::given::Given;
use crate::dependence::trace::Object;
use crate::dependence::trace::{Access, ITERATION, Variation};
use crate::facts::shape::{continues, items, mentions};
use crate::rewrite::c_text::{operand_text, runs_at_all, source, type_name};
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::replacement;
use crate::rewrite::frame::{self, Part, comments};
use crate::verdict::case::Case;
use crate::verdict::claim::Claim;
use crate::verdict::clause::Clause;
use crate::verdict::gain::Pace;
use crate::verdict::sharing::{Doubt, Question};

pub(super) const IT: Transformation = Transformation {
    id: "scan",
    source: include_str!("scan.rs"),
    remedy: Some(Remedy { recast: Some(recast), ..Remedy::new(write) }),
};

const PARTS: u32 = 64;

/// A statement that makes `target` the sum of `earlier` and `term`.
#[derive(Clone, Copy)]
struct Sum<'a> {
    whole: &'a Expr,
    target: &'a Expr,
    earlier: &'a Expr,
    term: &'a Expr,
}

/// Each way in which a statement of the body can be read as such.
fn readings<'a>(case: &Case<'_, 'a>) -> Vec<Sum<'a>> {
    let read = |stmt: &'a Stmt| {
        let StmtKind::Expr(whole @ Expr { kind: ExprKind::Assign { op, target, value }, .. }) = &stmt.kind else {
            return None;
        };
        let (a, b) = match (op, &value.kind) {
            (Some(BinaryOp::Add), _) => (&**target, &**value),
            (None, ExprKind::Binary(BinaryOp::Add, left, right)) => (&**left, &**right),
            _ => return None,
        };
        let is_whole_number =
            matches!(target.ty.kind, TypeKind::Int { bytes: 4 | 8, .. }) && a.ty.is_integer() && b.ty.is_integer();
        let is_plain =
            ![&**target, a, b].iter().any(|part| Node::Expr(part).any_expr(&|inner| inner.assigned().is_some()));
        (is_whole_number && is_plain)
            .then(|| [(a, b), (b, a)].map(|(earlier, term)| Sum { whole, target, earlier, term }))
    };
    items(&case.of.found.body).iter().filter_map(read).flatten().collect()
}

fn assignments(case: &Case, id: VariableId) -> usize {
    let mut count = 0;
    Node::Stmt(&case.of.found.body)
        .each_expr(&mut |expr| count += usize::from(expr.assigned().and_then(Expr::root) == Some(id)));
    count
}

/// The tokens of the accesses that carry the sum from one iteration to the next.
fn carriers(case: &Case, Sum { target, earlier, term, .. }: Sum) -> Option<Vec<u32>> {
    let access = |expr: &Expr, write: bool| {
        case.trace.accesses.iter().find(|one| one.write == write && std::ptr::eq(one.expr, expr))
    };
    let (store, load) = (access(target, true)?, access(earlier, false)?);
    (store.object == load.object && target.ty.kind == earlier.ty.kind).then_some(())?;
    if let Some(id) = target.variable() {
        let is_own =
            case.unit().variable(id).is_register() && assignments(case, id) == 1 && !mentions(Node::Expr(term), id);
        return is_own.then(|| {
            case.trace.accesses.iter().filter(|one| one.object == store.object).map(|one| one.anchor.token).collect()
        });
    }
    let (slope, rest) = store.offset.split(ITERATION);
    let is_steady =
        case.trace.atoms.variation(&rest).max(case.trace.atoms.object_variation(store.object)) == Variation::Fixed;
    let is_only_write = case.trace.accesses.iter().filter(|one| one.write && one.object == store.object).count() == 1;
    let follows =
        slope.constant().is_some_and(|slope| slope != 0) && &(&store.offset - &load.offset) - &slope == Poly::default();
    (is_steady && is_only_write && follows && !store.in_union && store.view.is_none()).then(|| vec![load.anchor.token])
}

fn recast(case: &Case) -> Vec<Given> {
    let suits = case.has_form
        && case.obstacles.iter().any(|one| one.conflict().is_some())
        && case.obstacles.iter().all(|one| one.event().is_none())
        && counts_up(case)
        && !continues(Node::Stmt(&case.of.found.body));
    let sums = if suits { readings(case) } else { Vec::new() };
    sums.into_iter()
        .filter_map(|sum| carriers(case, sum))
        .map(|carried| Given { carried, ..case.given.clone() })
        .take(1)
        .collect()
}

/// The declarations of the body that a term needs, in order. `None` if it needs anything else that an iteration does.
fn sources<'a>(case: &Case<'_, 'a>, sum: Sum<'a>, has_tests: bool) -> Option<Vec<&'a Stmt>> {
    let (unit, body) = (case.unit(), &case.of.found.body);
    let (mut needed, mut waiting) = (Vec::<&Stmt>::new(), vec![sum.term]);
    while let Some(expr) = waiting.pop() {
        let mut named = Vec::new();
        Node::Expr(expr).each_expr(&mut |part| named.extend(part.variable()));
        for id in named {
            let variable = unit.variable(id);
            let is_private = case.sharing.shares.iter().any(|share| share.name == variable.name);
            let is_set = variable.ty.is_scalar()
                && Node::Stmt(body).any_expr(&|part| part.assigned().and_then(Expr::variable) == Some(id));
            (!is_private && !is_set).then_some(())?;
            if let Some(stmt) = items(body).iter().find(|stmt| stmt.tokens.contains(variable.token)) {
                let StmtKind::Declare(all) = &stmt.kind else { return None };
                let value = all[0]
                    .initializer
                    .as_ref()
                    .filter(|value| all.len() == 1 && variable.is_register() && !mentions(Node::Expr(value), id))?;
                needed.push(stmt);
                waiting.push(value);
            }
        }
    }
    needed.sort_by_key(|stmt| stmt.tokens.start);
    needed.dedup_by_key(|stmt| stmt.tokens.start);
    // The first pass reads memory as it is before any iteration.
    let is_repeated = |one: &Access| {
        sum.term.tokens.contains(one.origin()) || needed.iter().any(|stmt| stmt.tokens.contains(one.origin()))
    };
    let aliasing = Aliasing { program: case.program(), function: case.of.function, trace: case.trace };
    let is_tested = |a: Object, b: Object| {
        let is_it = |one: &Question| matches!(one.doubt, Doubt::Overlap(x, y) if [x, y] == [a, b] || [x, y] == [b, a]);
        has_tests && case.sharing.questions.iter().any(is_it)
    };
    let is_stale = |(at, read): (usize, &Access)| {
        let reaches = |own: Object| {
            own == read.object || (aliasing.may_overlap(own, read.object) && !is_tested(own, read.object))
        };
        is_repeated(read) && !read.write && case.trace.accesses[..at].iter().any(|one| one.write && reaches(one.object))
    };
    let has_effect =
        case.trace.accesses.iter().any(|one| one.write && is_repeated(one) && !std::ptr::eq(one.expr, sum.target));
    (!has_effect && !case.trace.accesses.iter().enumerate().any(is_stale)).then_some(needed)
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, program, header, found) = (case.unit(), case.program(), case.header?, case.of.found);
    let sum = readings(case).into_iter().find(|sum| case.given.carried.contains(&sum.earlier.anchor))?;
    let is_plain =
        draft.parallel.shares.iter().all(|share| matches!(share.clause, Clause::Private | Clause::Reduction(..)));
    let is_steady = |end: &Expr| {
        !Node::Expr(end).any_expr(&|part| part.assigned().is_some() || matches!(part.kind, ExprKind::Call { .. }))
    };
    (is_plain
        && is_steady(header.start)
        && is_steady(header.bound)
        && draft.ids.iter().all(|&id| id == test_overlap::IT.id)
        && frame::is_movable(unit, found.tokens))
    .then_some(())?;
    test_overlap::harden(case, &mut draft.parallel);
    let tests = std::mem::take(&mut draft.parallel.tests_overlap);
    let (needed, function, i) =
        (sources(case, sum, !tests.is_empty())?, program.function(case.of.function), unit.variable(header.index).name);
    let (opening, index) =
        (draft.opening(program, case.of, header.index)?, Declarator::of(unit, function, header.index)?);
    let [terms, size, parts, part, first, end] =
        ["terms", "part_size", "parts", "part", "part_start", "part_end"].map(|wish| draft.name(unit, wish));
    let (start, runs, term) =
        (operand_text(unit, header.start)?, runs_at_all(unit, header)?, source(unit, sum.term.tokens)?);
    let (name, total) = match sum.target.variable() {
        Some(id) => (unit.variable(id).name.to_string(), Some(Declarator::of(unit, function, id)?)),
        None => (draft.name(unit, "sum"), None),
    };
    let starts = draft.name(unit, &format!("{name}_at"));
    let array = if let ExprKind::Index { base, .. } = &sum.target.kind {
        base.variable().filter(|&id| !found.tokens.contains(unit.variable(id).token))
    } else {
        None
    };
    let ty = type_name(unit, &sum.target.ty, &array.map_or(String::new(), |id| format!("*{}", unit.variable(id).name)));
    (total.is_some() || !ty.ends_with("()")).then_some(())?;
    let declaring = |text: &str| total.as_ref().map_or(format!("{ty} {text}"), |own| own.declaring(text));
    let initial = match total {
        Some(_) => vec![format!("{starts}[0] = {name};")],
        None => {
            let earlier = source(unit, sum.earlier.tokens).filter(|_| {
                !Node::Expr(sum.earlier).any_expr(&|own| {
                    own.variable().is_some_and(|id| {
                        id != header.index
                            && (found.tokens.contains(unit.variable(id).token)
                                || draft.parallel.shares.iter().any(|share| share.name == unit.variable(id).name))
                    })
                })
            })?;
            draft.edits.push(replacement(
                unit,
                unit.exact_span(sum.whole.tokens)?,
                format!("{} = {name} += {term}", source(unit, sum.target.tokens)?),
            ));
            vec![
                format!("if ({terms} > 0) {{"),
                format!("{opening} = {start};"),
                format!("{starts}[0] = {earlier};"),
                "}".into(),
            ]
        }
    };
    let (less, plus) = if header.start.constant() == Some(0) {
        Default::default()
    } else {
        (format!(" - (long){start}"), format!("(long){start} + "))
    };
    let length = format!(
        "(long){}{less}{}",
        operand_text(unit, header.bound)?,
        if header.comparison == BinaryOp::Less { "" } else { " + 1" }
    );
    let over_parts = |less: &str| format!("for ({part} = 0; {part} < {parts}{less}; {part}++)");
    let over_terms = format!("for ({opening} = {first}; {i} < {end}; {i}++) ");
    let entry = |less: &str, value: &str| {
        let ends = [
            format!("{first} = {plus}{part} * {size}"),
            format!("{end} = {part} + 1 < {parts} ? {plus}({part} + 1) * {size} : {plus}{terms}"),
        ];
        let [first, end] = ends.map(|own| format!("const {};", index.declaring(&own)));
        Part::lines([over_parts(less) + " {", first, end, format!("{} = {value};", declaring(&name))])
    };
    let (whole, body) = (unit.exact_span(found.tokens)?, unit.exact_span(found.body.tokens)?);
    // Pointers that overlap leave one part, which needs no first pass.
    let (count, test) = (format!("{terms} / {PARTS} + 1"), tests.join(" && "));
    let part_size = if tests.is_empty() { count } else { format!("{test} ? {count} : {terms} + 1") };
    let mut frame = Vec::from_iter(Part::lines([
        "{".into(),
        "/* Each part first adds up its own terms, which tells the later parts where they start. */".into(),
        format!(
            "const long {terms} = {runs} ? {length} : 0, {size} = {part_size}, {parts} = ({terms} + {size} - 1) / {size};"
        ),
        declaring(&format!("{starts}[{PARTS}];")),
        format!("long {part};"),
    ]));
    let private = if opening == i.as_str() { format!(" private({i})") } else { String::new() };
    frame.extend(
        Part::lines(initial).chain([Part::New(format!("#pragma omp parallel for{private}"))]).chain(entry(" - 1", "0")),
    );
    let repeated = needed.iter().map(|stmt| source(unit, stmt.tokens)).collect::<Option<Vec<_>>>()?;
    frame.extend(Part::lines([format!("{over_terms}{{")].into_iter().chain(repeated).chain([
        format!("{name} += {term};"),
        "}".into(),
        format!("{starts}[{part} + 1] = {name};"),
        "}".into(),
        format!("{} {starts}[{part} + 1] += {starts}[{part}];", over_parts(" - 1")),
    ])));
    frame.extend([Part::Before].into_iter().chain(entry("", &format!("{starts}[{part}]"))));
    frame.extend(comments(
        unit,
        Span { end: body.start, ..whole },
        TokenRange::new(found.tokens.start + 1, found.body.tokens.start),
        false,
    )?);
    frame.push(Part::old(body, &over_terms, ""));
    frame.extend(
        Part::lines(total.iter().map(|_| format!("{starts}[{part}] = {name};")).chain(["}".into()]))
            .chain([Part::After]),
    );
    frame.extend(Part::lines(
        total.map(|_| format!("if ({parts} > 0) {name} = {starts}[{parts} - 1];")).into_iter().chain(["}".into()]),
    ));
    (draft.frame, draft.pace, draft.parallel.keeps_static) = (frame, Some(Pace::Twice), true);
    draft.granted.extend([Claim::Untouched(String::new()), Claim::Countable(Default::default())]);
    draft.steps.push("add up its terms in parts first".into());
    Some(())
}
