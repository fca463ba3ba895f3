//! Runs a nest that updates a table in place as tiles, of which those on one diagonal go to threads together.
//!
//! That suits dynamic programming and in-place stencils, where a cell needs its neighbours above and to the left. A cell may
//! also need one above and up to two to the right: the tiles then lean. Every cell sees the same values as before, so the
//! result is exact. It adds no memory.
//!
//! The inner loop must be the outer one's whole body, both must step by 1, and their indices must not be read afterwards.
//!
//! ## Before
//!
//! ```c
//! int score[999][999];
//! void fill(int n) {
//!     for (int i = 1; i < n; i++)
//!         for (int j = 1; j < n; j++)
//!             score[i][j] += score[i - 1][j] ^ score[i][j - 1];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! int score[999][999];
//! void fill(int n) {
//!     {
//!         /* Tiles on one diagonal do not depend on each other. */
//!         const int tiles_across = ((long)n - 2) / 64 + 1, waves = (((long)n - 2) / 64) + tiles_across;
//!         const int first_column = 1L;
//!         int wave, band;
//!         for (wave = 0; wave < waves; wave++) {
//!             #pragma omp parallel for schedule(dynamic)
//!             for (band = wave < tiles_across ? 0 : (wave - tiles_across) + 1; band <= wave; band++) {
//!                 const int top = 1 + 64 * band;
//!                 for (int i = top; i < n && i < top + 64; i++) {
//!                     const int left = first_column + 64 * (wave - band);
//!                     for (int j = left > 1 ? left : 1; j < n && j < left + 64; j++) {
//!                         score[i][j] += score[i - 1][j] ^ score[i][j - 1];
//!                     }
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
//! int score[999][999];
//! void fill(int n) {
//!     for (int i = 1; i < n; i++)
//!         for (int j = 1; j < n; j++)
//!             score[i][j] += score[i - 1][n - j] ^ score[i][j - 1]; /* needs the far end of the row above */
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Loop, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::transformation::{Remedy, Transformation};
use crate::algebra::Poly;
use crate::dependence::given::Given;
use crate::dependence::trace::{ITERATION, Object, Variation};
use crate::facts::header::Header;
use crate::facts::shape::{jumps, unwrapped};
use crate::rewrite::c_text::{operand_text, source};
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::frame::{self, Part, comments};
use crate::verdict::case::{Case, examine};
use crate::verdict::clause::{Clause, Share};
use crate::verdict::evidence::Profiled;
use crate::verdict::gain::Pace;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "wavefront",
    source: include_str!("wavefront.rs"),
    remedy: Some(Remedy { recast: Some(recast), ..Remedy::new(write) }),
};

/// The side of a tile, for a cell that takes a few operations and for one that runs a loop.
const TILE: u64 = 64;
const COSTLY_TILE: u64 = 32;
const MOST_SKEW: i128 = 2;

fn steps_by_one(unit: &Unit, header: Header) -> bool {
    let index = unit.variable(header.index);
    index.is_register()
        && matches!(index.ty.kind, TypeKind::Int { bytes: 4 | 8, signed: true })
        && [header.start, header.bound].iter().all(|end| index.ty.common(&end.ty).kind == index.ty.kind)
        && matches!(header.step.constant(), Some(1 | -1))
        && header.comparison != BinaryOp::NotEqual
}

fn inner<'a>(case: &Case<'_, 'a>) -> Option<(&'a Loop, Header<'a>)> {
    let StmtKind::Loop(found) = &unwrapped(&case.of.found.body).kind else { return None };
    let header = Header::of(case.unit(), found).ok().filter(|&own| steps_by_one(case.unit(), own) && own.ascends())?;
    let stays = jumps(found, &case.program().function(case.of.function).body).is_empty();
    (stays && steps_by_one(case.unit(), case.header?)).then_some((found, header))
}

fn recast(case: &Case) -> Vec<Given> {
    let is_in_memory = |obstacle: &Obstacle| obstacle.conflict().is_some_and(|conflict| !conflict.is_scalar);
    let suits = |case: &Case| {
        case.obstacles.iter().any(is_in_memory)
            && case.obstacles.iter().all(|one| is_in_memory(one) || matches!(one, Obstacle::Unanswered(..)))
    };
    // An inner loop that is parallel by itself is the simpler choice.
    let is_needed = |(found, _): (&Loop, Header)| {
        let of = case.naming.loops(case.of.function).into_iter().find(|of| std::ptr::eq(of.found, found));
        of.is_some_and(|of| examine(case.naming, of, Profiled::Never, case.given, suits).unwrap_or(false))
    };
    let applies =
        suits(case) && frame::is_movable(case.unit(), case.of.found.tokens) && inner(case).is_some_and(is_needed);
    (0..=MOST_SKEW).filter(|_| applies).map(|skew| Given { skew: Some(skew), ..case.given.clone() }).collect()
}

/// The text that starts a loop's index, up to its value. One from outside the loop must be free to be private.
fn opening(case: &Case, header: Header, draft: &mut Draft) -> Option<String> {
    let (unit, program) = (case.unit(), case.program());
    let variable = unit.variable(header.index);
    if case.of.found.tokens.contains(variable.token) {
        return Some(Declarator::of(unit, program.function(case.of.function), header.index)?.declaring(&variable.name));
    }
    if draft.parallel.shares.iter().all(|share| share.name != variable.name) {
        let object = Object::Variable(program.symbol(case.of.function.unit, header.index));
        draft.parallel.shares.insert(
            0,
            Share {
                object,
                name: variable.name,
                clause: Clause::Private,
                bytes: 0,
                rounds: false,
                token: variable.token,
            },
        );
    }
    Some(variable.name.to_string())
}

/// The comments before the inner loop, in its header and after it.
fn remarks(unit: &Unit, outer: &Loop, inner: &Loop) -> Option<Vec<Part>> {
    let (whole, body) = (unit.exact_span(outer.tokens)?, unit.exact_span(inner.body.tokens)?);
    let mut parts = comments(
        unit,
        Span { end: body.start, ..whole },
        TokenRange::new(outer.tokens.start + 1, inner.body.tokens.start),
        false,
    )?;
    parts.extend(comments(
        unit,
        Span { start: body.end, ..whole },
        TokenRange::new(inner.body.tokens.end, outer.tokens.end - 1),
        false,
    )?);
    Some(parts)
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, atoms, outer, (found, header), skew) =
        (case.unit(), &case.trace.atoms, case.header?, inner(case)?, case.given.skew?);
    let is_plain = |share: &Share| matches!(share.clause, Clause::Private | Clause::Reduction(..));
    // On one thread too, tiles are not in the loop's own order.
    (case.given.tests().is_empty()
        && draft.parallel.tests_overlap.is_empty()
        && draft.parallel.shares.iter().all(is_plain)
        && case.sharing.scratch.is_empty())
    .then_some(())?;
    // The inner header is evaluated for each tile, so nothing may change it.
    let index = Object::Variable(case.program().symbol(case.of.function.unit, header.index));
    let is_stepped = case
        .trace
        .accesses
        .iter()
        .any(|one| one.write && one.object == index && found.body.tokens.contains(one.origin()));
    let assigns = |node: Node, within: bool| {
        node.any_expr(&|part| {
            part.assigned().is_some_and(|target| !within || target.variable() == Some(header.index))
                || (!within && part.direct_call().is_some())
        })
    };
    (!is_stepped
        && !assigns(Node::Stmt(&found.body), true)
        && ![header.start, header.bound].iter().any(|end| assigns(Node::Expr(end), false)))
    .then_some(())?;

    let column = case.trace.column.as_ref()? - &Poly::from(ITERATION).scaled(skew);
    let [low, high] = [false, true]
        .map(|greatest| atoms.extreme(&column, greatest).filter(|end| atoms.variation(end) == Variation::Fixed));
    let (low, speller) = (low?, case.speller());
    let tile = if Node::Stmt(&found.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Loop(_))) {
        COSTLY_TILE
    } else {
        TILE
    };
    let width = speller.number(&(&high? - &low).plus(skew * i128::from(tile - 1)))?;
    let (last_row, low) = (speller.number(atoms.info(ITERATION).last.as_ref()?)?, speller.number(&low)?);
    (!speller.needs_iteration.get()).then_some(())?;

    let [origin, across, waves, wave, band, top, left] =
        ["first_column", "tiles_across", "waves", "wave", "band", "top", "left"].map(|wish| draft.name(unit, wish));
    let ty = unit.variable(outer.index).ty.common(&unit.variable(header.index).ty).spelling()?;
    let [i, j] = [outer, header].map(|own| unit.variable(own.index).name);
    let [row, cell] = [opening(case, outer, draft)?, opening(case, header, draft)?];
    let [row_test, cell_test] = [case.of.found, found].map(|own| source(unit, own.condition.as_ref()?.tokens));
    let (first_row, first_cell) = (operand_text(unit, outer.start)?, operand_text(unit, header.start)?);
    let ((sign, within, step), slope) = (if outer.ascends() { ('+', '<', "++") } else { ('-', '>', "--") }, skew + 1);
    let (times, by) =
        if skew == 0 { (String::new(), String::new()) } else { (format!("{slope} * "), format!(" / {slope}")) };
    let rows_done = if outer.ascends() { format!("{i} - {first_row}") } else { format!("{first_row} - {i}") };
    let shift = match skew {
        0 => String::new(),
        1 => format!(" - ({rows_done})"),
        _ => format!(" - {skew} * ({rows_done})"),
    };
    let lines = |lines: &[String]| Vec::from_iter(lines.iter().cloned().map(Part::New));
    let mut parts = lines(&[
        "{".into(),
        "/* Tiles on one diagonal do not depend on each other. */".into(),
        format!("const {ty} {across} = ({width}) / {tile} + 1, {waves} = {times}(({last_row}) / {tile}) + {across};"),
        format!("const {ty} {origin} = {low};"),
        format!("{ty} {wave}, {band};"),
        format!("for ({wave} = 0; {wave} < {waves}; {wave}++) {{"),
    ]);
    parts.push(Part::Before);
    parts.extend(lines(&[
        format!(
            "for ({band} = {wave} < {across} ? 0 : ({wave} - {across}){by} + 1; {band} <= {wave}{by}; {band}++) {{"
        ),
        format!("const {ty} {top} = {first_row} {sign} {tile} * {band};"),
        format!("for ({row} = {top}; {} && {i} {within} {top} {sign} {tile}; {i}{step}) {{", row_test?),
        format!("const {ty} {left} = {origin} + {tile} * ({wave} - {band}){shift};"),
    ]));
    parts.extend(remarks(unit, case.of.found, found)?);
    let inner = format!(
        "for ({cell} = {left} > {first_cell} ? {left} : {first_cell}; {} && {j} < {left} + {tile}; {j}++) ",
        cell_test?
    );
    let body = unit.exact_span(found.body.tokens)?;
    match found.body.kind {
        StmtKind::Block(_) => parts.push(Part::old(body, &inner, "")),
        _ => parts.extend([Part::New(inner + "{"), Part::old(body, "", ""), Part::New("}".into())]),
    }
    parts.extend(
        lines(&["}".into(), "}".into()]).into_iter().chain([Part::After]).chain(lines(&["}".into(), "}".into()])),
    );
    (draft.frame, draft.pace, draft.parallel.dynamic) = (parts, Some(Pace::Waves(tile)), Some(1));
    draft.steps.push(format!("run it as a wavefront of {tile} by {tile} tiles"));
    Some(())
}
