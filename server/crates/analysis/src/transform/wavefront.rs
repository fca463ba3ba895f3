//! Runs a nest that updates a table in place as tiles, of which those on one diagonal go to threads together.
//!
//! That suits dynamic programming and in-place stencils, where a cell needs its neighbours above and to the left. A cell may
//! also need one above and up to two to the right: the tiles then lean. Every cell sees the same values as before, so the
//! result is exact. It adds no memory.
//!
//! The table may be an array, an array of pointers to rows that are each allocated, or two rows that trade places after each
//! step. Before the inner loop, a row may set up variables and its first cell. Both loops must step by 1, and their indices
//! must not be read afterwards.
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

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::transformation::{Remedy, Transformation};
use crate::algebra::Poly;
use crate::dependence::conflict::Basis;
use crate::dependence::given::Given;
use crate::dependence::trace::{ITERATION, Object, Variation};
use crate::facts::header::Header;
use crate::facts::pieces::{Start, start};
use crate::facts::rotation::{Rotation, rotations};
use crate::facts::shape::{items, jumps, mentions, unwrapped};
use crate::rewrite::c_text::{operand_text, source};
use crate::rewrite::declarator::Declarator;
use crate::rewrite::draft::Draft;
use crate::rewrite::frame::{self, Part, comments};
use crate::verdict::case::{Case, examine};
use crate::verdict::claim::Claim;
use crate::verdict::clause::{Clause, Share};
use crate::verdict::evidence::Profiled;
use crate::verdict::gain::Pace;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::Doubt;

pub(crate) const IT: Transformation = Transformation {
    id: "wavefront",
    source: include_str!("wavefront.rs"),
    remedy: Some(Remedy { recast: Some(recast), ..Remedy::new(write) }),
};

/// The side of a tile, for a cell that takes a few operations and for one that runs a loop.
const TILE: u64 = 64;
const COSTLY_TILE: u64 = 32;
pub(crate) const SKEWS: [i128; 3] = [0, 1, 2];

/// How a nest is cut up, and whether a tile waits only for the one above it.
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    pub rows: u64,
    pub columns: u64,
    pub is_pipeline: bool,
}

pub(super) fn steps_by_one(unit: &Unit, header: Header) -> bool {
    let index = unit.variable(header.index);
    index.is_register()
        && matches!(index.ty.kind, TypeKind::Int { bytes: 4 | 8, signed: true })
        && [header.start, header.bound].iter().all(|end| index.ty.common(&end.ty).kind == index.ty.kind)
        && matches!(header.step.constant(), Some(1 | -1))
        && header.comparison != BinaryOp::NotEqual
}

/// What the outer loop does for each row.
struct Row<'a> {
    opening: &'a [Stmt],
    found: &'a Loop,
    header: Header<'a>,
    swap: Option<Rotation>,
}

fn row<'a>(case: &Case<'_, 'a>) -> Option<Row<'a>> {
    let (body, unit) = (items(unwrapped(&case.of.found.body)), case.unit());
    let at = body.iter().position(|stmt| matches!(stmt.kind, StmtKind::Loop(_)))?;
    let StmtKind::Loop(found) = &body[at].kind else { return None };
    let header = Header::of(unit, found).ok().filter(|&own| steps_by_one(unit, own))?;
    let rest = TokenRange::new(found.tokens.end, body.last()?.tokens.end);
    let swap = match rest.is_empty() {
        true => None,
        false => Some(
            rotations(unit, &[Node::Stmt(&case.of.found.body)])
                .into_iter()
                .find(|own| own.tokens == rest && own.members.len() == 2)?,
        ),
    };
    let stays = jumps(found, &case.program().function(case.of.function).body).is_empty();
    (stays && steps_by_one(unit, case.header?)).then_some(Row { opening: &body[..at], found, header, swap })
}

fn recast(case: &Case) -> Vec<Given> {
    let is_in_table = |case: &Case, obstacle: &Obstacle| {
        let is_row = |object| matches!(object, Some(Object::Variable(symbol)) if case.trace.rotated.contains(&symbol));
        obstacle.conflict().is_some_and(|conflict| !conflict.is_scalar || is_row(conflict.object))
    };
    let suits = |case: &Case| {
        case.obstacles.iter().any(|one| is_in_table(case, one))
            && case.obstacles.iter().all(|one| is_in_table(case, one) || matches!(one, Obstacle::Unanswered(..)))
    };
    // An inner loop that is parallel by itself is the simpler choice, unless it would start threads for each of two rows.
    let is_needed = |row: Row| {
        let of = case.naming.loops(case.of.function).into_iter().find(|of| std::ptr::eq(of.found, row.found));
        // Where only a run has shown the rows to conflict, the source says as little of the cells.
        let is_seen = case.obstacles.iter().filter_map(Obstacle::conflict).any(|one| one.basis == Basis::Profile);
        let waits = |inner: &Case| {
            suits(inner)
                || (is_seen && inner.sharing.questions.iter().any(|one| matches!(one.doubt, Doubt::Subscripts)))
        };
        row.swap.is_some()
            || of.is_some_and(|of| examine(case.naming, of, Profiled::Never, case.given, waits).unwrap_or(false))
    };
    let applies =
        suits(case) && frame::is_movable(case.unit(), case.of.found.tokens) && row(case).is_some_and(is_needed);
    SKEWS.into_iter().filter(|_| applies).map(|skew| Given { skew: Some(skew), ..case.given.clone() }).collect()
}

/// Whether a statement before the inner loop stores into the table, and so must run only once. The others set up variables,
/// and run in each tile. `None` if it does both, or what it sets up would not be the same each time.
fn is_store(case: &Case, row: &Row, stmt: &Stmt) -> Option<bool> {
    let (unit, mut targets, mut calls) = (case.unit(), Vec::new(), false);
    Node::Stmt(stmt).each_expr(&mut |expr| {
        targets.extend(expr.assigned());
        calls |= matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Statements(_));
    });
    let variables: Vec<_> = match &stmt.kind {
        _ if calls => return None,
        StmtKind::Declare(all) if targets.is_empty() => {
            all.iter().filter(|one| one.initializer.is_some()).map(|one| one.variable).collect()
        }
        StmtKind::Expr(_)
            if targets.iter().all(|target| target.container().is_none_or(|id| unit.variable(id).ty.is_array())) =>
        {
            let is_own = |id| {
                case.of.found.tokens.contains(unit.variable(id).token)
                    || case.sharing.shares.iter().any(|share| share.name == unit.variable(id).name)
            };
            return (!targets.iter().any(|target| target.container().is_some_and(is_own))).then_some(true);
        }
        StmtKind::Expr(_) => targets.iter().map(|target| target.variable()).collect(),
        _ => return None,
    };
    let is_changed =
        |id| Node::Stmt(&row.found.body).any_expr(&|part| part.assigned().and_then(Expr::variable) == Some(id));
    let is_steady = |id| {
        unit.variable(id).is_register()
            && !is_changed(id)
            && !case
                .sharing
                .shares
                .iter()
                .any(|share| share.name == unit.variable(id).name && share.clause != Clause::Private)
    };
    let is_written = |object| {
        case.trace.accesses.iter().any(|one| {
            one.write
                && one.object == object
                && (!matches!(object, Object::Variable(_)) || one.expr.variable().is_none())
        })
    };
    let reads_table =
        case.trace.accesses.iter().any(|one| stmt.tokens.contains(one.origin()) && is_written(one.object));
    let has_memory = matches!(&stmt.kind, StmtKind::Declare(all) if all.iter().any(|one| one.variable.is_none_or(|id| !unit.variable(id).is_register())));
    (variables.into_iter().all(|id| id.is_some_and(is_steady)) && !reads_table && !has_memory).then_some(false)
}

/// The comments before each statement of a row's opening, and then all others outside the inner loop's body.
fn remarks(unit: &Unit, outer: &Loop, row: &Row) -> Option<Vec<Vec<Part>>> {
    let kept = row
        .opening
        .iter()
        .map(|stmt| stmt.tokens)
        .chain([row.found.body.tokens])
        .chain(row.swap.as_ref().map(|own| own.tokens));
    let (whole, mut gaps) = (unit.exact_span(outer.tokens)?, Vec::new());
    let (mut byte, mut token) = (whole.start, outer.tokens.start + 1);
    for tokens in kept {
        let span = unit.exact_span(tokens)?;
        gaps.push(comments(
            unit,
            Span { start: byte, end: span.start, ..whole },
            TokenRange::new(token, tokens.start),
            false,
        )?);
        (byte, token) = (span.end, tokens.end);
    }
    let rest =
        comments(unit, Span { start: byte, ..whole }, TokenRange { start: token, end: outer.tokens.end - 1 }, false)?;
    let later = gaps.split_off(row.opening.len());
    gaps.push([later.concat(), rest].concat());
    Some(gaps)
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let has_loop = Node::Stmt(&row(case)?.found.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Loop(_)));
    let side = if has_loop { COSTLY_TILE } else { TILE };
    write_tiles(case, draft, Tiles { rows: side, columns: side, is_pipeline: false })
}

/// In C: the width of the skewed table plus `lean`, the number of its last row, and its first column.
fn extent(case: &Case, header: Header, lean: i128, has_opening: bool) -> Option<[String; 3]> {
    let (atoms, skew) = (&case.trace.atoms, case.given.skew?);
    let column = case.trace.column.as_ref()? - &Poly::from(ITERATION).scaled(skew);
    let [low, high] = [false, true]
        .map(|greatest| atoms.extreme(&column, greatest).filter(|end| atoms.variation(end) == Variation::Fixed));
    let (low, speller) = (low?, case.speller());

    let width = &high? - &low;
    // A row without cells still has its opening.
    let width = match has_opening {
        true => format!(
            "({0} > 0 ? {0} : 0){1}",
            speller.number(&width)?,
            if lean > 0 { format!(" + {lean}") } else { String::new() }
        ),
        false => speller.number(&width.plus(lean))?,
    };
    let (last_row, low) = (
        speller.number(atoms.info(ITERATION).last.as_ref()?)?,
        speller.number(&if header.ascends() { low } else { -&low })?,
    );
    (!speller.needs_iteration.get()).then_some([width, last_row, low])
}

pub(super) fn write_tiles(
    case: &Case,
    draft: &mut Draft,
    Tiles { rows, columns: tile, is_pipeline }: Tiles,
) -> Option<()> {
    let (unit, outer, body, skew) = (case.unit(), case.header?, row(case)?, case.given.skew?);
    let (found, header) = (body.found, body.header);
    let stores = body.opening.iter().map(|stmt| is_store(case, &body, stmt)).collect::<Option<Vec<_>>>()?;
    // The first tile of a row must be known, and what the opening declares must be set before the inner loop reads it.
    let is_carried = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare(all) if all.iter().filter(|one| one.initializer.is_none()).filter_map(|one| one.variable).any(|id| id != header.index && start([Node::Stmt(&found.body)], id) == Start::Reads && Node::Stmt(&found.body).any_expr(&|part| part.assigned().and_then(Expr::variable) == Some(id))));
    let names_opening = |end: &Expr| {
        Node::Expr(end).any_expr(&|part| {
            part.variable().is_some_and(|id| {
                id == outer.index
                    || case.of.found.tokens.contains(unit.variable(id).token)
                    || case.sharing.shares.iter().any(|share| share.name == unit.variable(id).name)
            })
        })
    };
    (!(body.opening.iter().any(is_carried) || (stores.contains(&true) && names_opening(header.start)))).then_some(())?;
    let rotated = body
        .swap
        .iter()
        .flat_map(|own| &own.members)
        .filter(|&&id| case.trace.rotated.contains(&case.program().symbol(case.of.function.unit, id)))
        .count();
    (rotated == case.trace.rotated.len() && body.swap.as_ref().is_none_or(|own| own.members.len() == rotated))
        .then_some(())?;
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

    let lean = if is_pipeline { 0 } else { skew * i128::from(tile - 1) };
    let [width, last_row, low] = case.by_names(|open| extent(open, header, lean, stores.contains(&true)))?;

    let [origin, across, waves, wave, band, top, left] = [
        "first_column",
        "tiles_across",
        if is_pipeline { "bands" } else { "waves" },
        if is_pipeline { "tile" } else { "wave" },
        "band",
        "top",
        if header.ascends() { "left" } else { "right" },
    ]
    .map(|wish| draft.name(unit, wish));
    let (forth, back, short, behind, next) =
        if header.ascends() { ('+', '-', '<', '>', "++") } else { ('-', '+', '>', '<', "--") };
    let ty = unit.variable(outer.index).ty.common(&unit.variable(header.index).ty).spelling()?;
    let [i, j] = [outer, header].map(|own| unit.variable(own.index).name);
    let [row, cell] =
        [draft.opening(case.program(), case.of, outer.index)?, draft.opening(case.program(), case.of, header.index)?];
    let cell = if found.tokens.contains(unit.variable(header.index).token) { cell } else { j.to_string() };
    let [row_test, cell_test] = [case.of.found, found].map(|own| source(unit, own.condition.as_ref()?.tokens));
    let (first_row, first_cell) = (operand_text(unit, outer.start)?, operand_text(unit, header.start)?);
    let ((sign, within, step), slope) = (if outer.ascends() { ('+', '<', "++") } else { ('-', '>', "--") }, skew + 1);
    let (times, by) =
        if skew == 0 { (String::new(), String::new()) } else { (format!("{slope} * "), format!(" / {slope}")) };
    let rows_done = if outer.ascends() { format!("{i} - {first_row}") } else { format!("{first_row} - {i}") };
    let shift = match skew {
        0 => String::new(),
        1 => format!(" {back} ({rows_done})"),
        _ => format!(" {back} {skew} * ({rows_done})"),
    };
    let (mut firsts, mut pointers, mut last) = (Vec::new(), Vec::new(), Vec::new());
    if let Some(Rotation { tokens, spare, members }) = &body.swap {
        let names = [0, 1].map(|at| unit.variable(members[at]).name);
        let kept = names.map(|name| draft.name(unit, &format!("first_{name}")));
        for at in 0..2 {
            let declarator = Declarator::of(unit, case.program().function(case.of.function), members[at])?;
            firsts.push(declarator.declaring(&format!("{} = {};", kept[at], names[at])));
            pointers.push(declarator.declaring(&format!(
                "{} = ({rows_done}) % 2 ? {} : {};",
                names[at],
                kept[1 - at],
                kept[at]
            )));
        }
        let is_spare = |share: &Share| share.name == unit.variable(*spare).name;
        (!mentions(Node::Stmt(&found.body), *spare)
            && !body
                .opening
                .iter()
                .any(|stmt| mentions(Node::Stmt(stmt), *spare) || stmt.tokens.contains(unit.variable(*spare).token)))
        .then_some(())?;
        draft.parallel.shares.retain(|share| !is_spare(share));
        last = vec![
            Part::New(format!("if ({last_row} >= 0 && ({last_row}) % 2 == 0) {{")),
            Part::old(unit.exact_span(*tokens)?, "", ""),
            Part::New("}".into()),
        ];
        // The new text does not show that each pointer is one of the two.
        draft.granted.extend([Claim::Untouched(String::new()), Claim::Apart(String::new(), String::new())]);
    }
    let lines = |lines: &[String]| Vec::from_iter(lines.iter().cloned().map(Part::New));
    let (why, counts) = match is_pipeline {
        true => {
            let lean = if skew > 0 { format!(" + {skew} * ({last_row})") } else { String::new() };
            (
                "Each band of rows follows the one above it, a tile behind.",
                format!("({width}{lean}) / {tile} + 1, {waves} = ({last_row}) / {rows} + 1"),
            )
        }
        false => (
            "Tiles on one diagonal do not depend on each other.",
            format!("({width}) / {tile} + 1, {waves} = {times}(({last_row}) / {tile}) + {across}"),
        ),
    };
    let mut parts = lines(&[
        "{".into(),
        format!("/* {why} */"),
        format!("const {ty} {across} = {counts};"),
        format!("const {ty} {origin} = {low};"),
        format!("{ty} {wave}, {band};"),
    ]);
    let (over_waves, band_top) = (
        |most: &str| format!("for ({wave} = 0; {wave} < {most}; {wave}++) {{"),
        format!("const {ty} {top} = {first_row} {sign} {rows} * {band};"),
    );
    // clang's runtime aborts on an `ordered` nest with a negative count.
    let around = if is_pipeline { format!("if ({waves} > 0 && {across} > 0) {{") } else { over_waves(&waves) };
    parts.extend(Part::lines(firsts.into_iter().chain([around])).chain([Part::Before]));
    let position = if is_pipeline {
        unit.macro_in("ordered depend( sink source", case.of.found.tokens.start).is_none().then_some(())?;
        let wait = format!("#pragma omp ordered depend(sink: {band} - 1, {wave})");
        parts.extend(lines(&[
            format!("for ({band} = 0; {band} < {waves}; {band}++) {{"),
            over_waves(&across),
            band_top,
            wait,
        ]));
        wave.clone()
    } else {
        parts.extend(lines(&[
            format!(
                "for ({band} = {wave} < {across} ? 0 : ({wave} - {across}){by} + 1; {band} <= {wave}{by}; {band}++) {{"
            ),
            band_top,
        ]));
        format!("({wave} - {band})")
    };
    parts.extend(lines(&[
        format!("for ({row} = {top}; {} && {i} {within} {top} {sign} {rows}; {i}{step}) {{", row_test?),
        format!("const {ty} {left} = {origin} {forth} {tile} * {position}{shift};"),
    ]));
    parts.extend(Part::lines(pointers));
    let mut remarks = remarks(unit, case.of.found, &body)?.into_iter();
    for ((stmt, is_store), before) in body.opening.iter().zip(stores).zip(&mut remarks) {
        let once = if is_store {
            format!("if ({left} {short}= {first_cell} && {first_cell} {short} {left} {forth} {tile}) ")
        } else {
            String::new()
        };
        parts.extend(before.into_iter().chain([Part::old(unit.exact_span(stmt.tokens)?, &once, "")]));
    }
    parts.extend(remarks.flatten());
    let inner = format!(
        "for ({cell} = {left} {behind} {first_cell} ? {left} : {first_cell}; {} && {j} {short} {left} {forth} {tile}; {j}{next}) ",
        cell_test?
    );
    let body = unit.exact_span(found.body.tokens)?;
    match found.body.kind {
        StmtKind::Block(_) => parts.push(Part::old(body, &inner, "")),
        _ => parts.extend([Part::New(inner + "{"), Part::old(body, "", ""), Part::New("}".into())]),
    }
    parts.extend(Part::lines(["}", "#pragma omp ordered depend(source)"]).filter(|_| is_pipeline));
    parts.extend(Part::lines(["}", "}"]).chain([Part::After, Part::New("}".into())]));
    parts.extend(last.into_iter().chain(Part::lines(["}"])));
    (draft.frame, draft.pace, draft.parallel.is_pipeline) = (parts, Some(Pace::Waves(tile)), is_pipeline);
    draft.parallel.dynamic = (!is_pipeline).then_some(1);
    draft
        .steps
        .push(format!("run it as a {} of {rows} by {tile} tiles", if is_pipeline { "pipeline" } else { "wavefront" }));
    Some(())
}
