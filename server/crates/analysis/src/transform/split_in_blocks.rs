//! Runs the costly middle of each iteration on threads, and what must keep its order before and after that.
//!
//! The loop takes a block of iterations at a time. A first loop does what leads up to their work: it draws random numbers,
//! reads input, follows a list, or tests whether to stop. Threads then compute. A last loop prints, appends, keeps a best
//! value or a running sum, or leaves at the first match. So ties, order and rounding stay as they were, on any number of
//! threads. Values pass from one loop to the next through arrays, which take at most 64 KiB of the stack.
//!
//! It is refused if the work depends on what the last loop does, or the first loop on either. If the last loop can leave,
//! some later iterations have been computed in vain: they must write nothing, and be unable to crash or hang. Input is read
//! up to a block earlier, and output written up to a block later.
//!
//! ## Before
//!
//! ```c
//! double fitness(int k) {
//!     double x = k;
//!     for (int r = 0; r < 300; r++) x = x * x / (x + r + 1);
//!     return x;
//! }
//! int fittest(int n) {
//!     double best = -1;
//!     int where = -1;
//!     for (int k = 0; k < n; k++) {
//!         double f = fitness(k);
//!         if (f > best) { // the first of equals wins
//!             best = f;
//!             where = k;
//!         }
//!     }
//!     return where;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double fitness(int k) {
//!     double x = k;
//!     for (int r = 0; r < 300; r++) x = x * x / (x + r + 1);
//!     return x;
//! }
//! int fittest(int n) {
//!     double best = -1;
//!     int where = -1;
//!     for (int k = 0; k < n;) {
//!         /* Threads compute a block of iterations at a time; the rest keeps its order. */
//!         const int block_start = k;
//!         const int block_end = n - k > 4096 ? k + 4096 : n;
//!         double f_of[4096];
//!         #pragma omp parallel for
//!         for (k = block_start; k < block_end; k++) {
//!             double f = fitness(k);
//!             f_of[k - block_start] = f;
//!         }
//!         for (k = block_start; k < block_end; k++) {
//!             double f = f_of[k - block_start];
//!             if (f > best) { // the first of equals wins
//!                 best = f;
//!                 where = k;
//!             }
//!         }
//!     }
//!     return where;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! unsigned mix(unsigned x) {
//!     for (int r = 0; r < 200; r++) x = x * 69069 + r;
//!     return x;
//! }
//! int find(const unsigned *keys, int most) {
//!     for (int k = 0; k < most; k++)
//!         if (mix(keys[k]) == 7) return k; /* the keys may end at the match */
//!     return -1;
//! }
//! ```

use std::collections::BTreeSet;

use parlens_syntax::ir::{BinaryOp, Expr, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, TokenRange};

use super::transformation::{Remedy, Transformation};
use crate::dependence::event::{Event, Limit};
use crate::dependence::given::Given;
use crate::dependence::stages::{Stage, Stages};
use crate::dependence::trace::Object;
use crate::facts::estimate::operations;
use crate::facts::ids::Callee;
use crate::facts::library::{HiddenState, listed};
use crate::facts::pieces::{Piece, leading_calls};
use crate::facts::shape::{continues, items, jumps};
use crate::rewrite::draft::Draft;
use crate::rewrite::per_thread::is_scratch;
use crate::rewrite::{blocks, frame};
use crate::verdict::case::{Case, examine};
use crate::verdict::claim::Claim;
use crate::verdict::clause::Clause;
use crate::verdict::gain::Pace;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "split-in-blocks",
    source: include_str!("split_in_blocks.rs"),
    remedy: Some(Remedy { recast: Some(recast), ..Remedy::new(write) }),
};

/// Threads must get this many operations of an iteration, and this share of them.
const LEAST_WORK: f64 = 60.0;
const LEAST_SHARE: f64 = 0.6;
const MOST_PIECES: usize = 48;
/// The divisions that are traced.
const TRIES: usize = 3;

fn work(case: &Case, node: Node) -> f64 {
    operations(case.program(), case.of.function.unit, node)
}

/// Whether nothing of a piece would be left without this call.
fn is_statement(piece: Piece, call: &Expr) -> bool {
    matches!(piece.kind(), Some(StmtKind::Expr(whole)) if whole.without_casts().tokens == call.tokens)
}

fn may_split(case: &Case) -> bool {
    let (program, unit, found) = (case.program(), case.unit(), case.of.found);
    let is_ordered = |obstacle: &Obstacle| match obstacle.event() {
        Some(Event::Hidden(_, state)) => matches!(state, HiddenState::Stream | HiddenState::Random),
        Some(event) => matches!(
            event,
            Event::Fails(_) | Event::Leaves(_) | Event::HeaderChanges(..) | Event::Abandoned(Limit::Afterthought)
        ),
        None => !matches!(obstacle, Obstacle::Jump { enters: true, .. }),
    };
    let header = [
        TokenRange::new(found.tokens.start, found.body.tokens.start),
        TokenRange::new(found.body.tokens.end, found.tokens.end),
    ];
    let has_comment = |tokens: &TokenRange| {
        !tokens.is_empty() && unit.source(unit.span(*tokens)).windows(2).any(|pair| pair == b"/*" || pair == b"//")
    };
    // Each stage is a scope of its own.
    let declares = |pair: &[parlens_syntax::Token]| {
        listed("typedef static extern enum", &pair[0].text)
            || (pair[2].is("{") && listed("struct union", &pair[0].text))
    };
    case.obstacles.iter().all(is_ordered)
        && case.obstacles.iter().any(|one| one.is_certain() || matches!(one, Obstacle::Inexact(..)))
        && work(case, Node::Stmt(&found.body)) >= LEAST_WORK
        && !Node::Stmt(&found.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..)))
        && !unit.slice(found.tokens).windows(3).any(declares)
        && !header.iter().any(has_comment)
        && frame::is_movable(unit, found.tokens)
        && !program.may_name(|name| listed("fmemopen open_memstream", name))
}

/// Whether a block can be counted with the loop's own index.
pub(super) fn counts_up(case: &Case) -> bool {
    let is_steady = |one: &Obstacle| {
        !matches!(one, Obstacle::IndexUsed { .. } | Obstacle::Miscount(..))
            && !matches!(one.event(), Some(Event::HeaderChanges(..)))
    };
    case.header.is_some_and(|header| {
        let index = case.unit().variable(header.index);
        index.is_register()
            && matches!(index.ty.kind, TypeKind::Int { bytes: 4 | 8, .. })
            && index.ty.common(&header.bound.ty).kind == index.ty.kind
            && header.step.constant() == Some(1)
            && matches!(header.comparison, BinaryOp::Less | BinaryOp::LessEqual)
            && case.obstacles.iter().all(is_steady)
    })
}

/// What a trace of the whole loop says of where it can be cut. Places are tokens of its own text.
struct Survey<'s, 't, 'a> {
    case: &'s Case<'t, 'a>,
    /// What cannot run on threads.
    ordered: BTreeSet<u32>,
    /// The uses of objects that carry values between iterations, each with whether it writes.
    carried: BTreeSet<(Object, u32, bool)>,
    /// The writes that would be seen if their iteration ran in vain.
    effects: BTreeSet<u32>,
    exits: Vec<u32>,
}

/// The places at which a case's conflicts are written, unless another transformation may remove them.
fn conflicting_writes(case: &Case) -> impl Iterator<Item = (Object, u32)> {
    let is_local = |object| matches!(object, Object::Variable(symbol) if case.trace.variables.get(&symbol).is_some_and(|own| own.variable.is_local()));
    let stays = |obstacle: &Obstacle| {
        let conflict = obstacle.conflict().filter(|conflict| case.accumulator(conflict).is_none())?;
        conflict.object.filter(|&object| is_local(object) || !is_scratch(case, obstacle, object))
    };
    let objects =
        BTreeSet::from_iter(case.obstacles.iter().filter_map(stays).chain(case.sharing.irreducible.iter().copied()));
    case.trace
        .accesses
        .iter()
        .filter(move |one| one.write && objects.contains(&one.object))
        .map(|one| (one.object, one.origin()))
}

impl<'s, 't, 'a> Survey<'s, 't, 'a> {
    fn new(case: &'s Case<'t, 'a>, first: &Case) -> Self {
        let (trace, shares) = (case.trace, &case.sharing.shares);
        let mut exits = Vec::from_iter(
            jumps(case.of.found, &case.program().function(case.of.function).body)
                .iter()
                .map(|jump| jump.stmt.tokens.start),
        );
        exits.extend(trace.incidents.iter().filter(|one| matches!(one.event, Event::Leaves(_))).map(|one| one.origin));
        let calls = trace.incidents.iter().filter(|one| !matches!(one.event, Event::Fails(_))).map(|one| one.origin);
        let seen = conflicting_writes(first).filter(|_| first.profiled.record().is_some() && first.has_form);
        let folded = shares
            .iter()
            .filter(|own| matches!(own.clause, Clause::Linear(_) | Clause::Reduction(..)))
            .map(|own| own.object);
        let objects = BTreeSet::from_iter(conflicting_writes(case).map(|write| write.0).chain(folded));
        let is_private = |object| shares.iter().any(|own| own.object == object && own.clause == Clause::Private);
        Survey {
            case,
            ordered: conflicting_writes(case)
                .chain(seen)
                .map(|write| write.1)
                .chain(calls)
                .chain(exits.clone())
                .collect(),
            carried: trace
                .accesses
                .iter()
                .filter(|one| objects.contains(&one.object))
                .map(|one| (one.object, one.origin(), one.write))
                .collect(),
            effects: trace
                .accesses
                .iter()
                .filter(|one| one.write && !is_private(one.object))
                .map(|one| one.origin())
                .collect(),
            exits,
        }
    }

    fn is_ordered(&self, tokens: TokenRange) -> bool {
        self.ordered.range(tokens.start..tokens.end).next().is_some()
    }

    /// The calls in the pieces on threads that must go ahead of them. C does not say which of two in one expression is first.
    fn draws(&self, pieces: &[Piece<'a>]) -> Option<Vec<&'a Expr>> {
        let (mut draws, mut skips) = (Vec::new(), false);
        for piece in pieces {
            for expr in piece.expressions().into_iter().filter(|expr| self.is_ordered(expr.tokens)) {
                let is_draw = |call: &Expr| {
                    let is_own = self.ordered.contains(&call.anchor) || self.ordered.contains(&call.tokens.start);
                    is_own && call.ty.is_arithmetic() && !Node::Expr(call).any_expr(&|part| part.assigned().is_some())
                };
                let [only] = leading_calls(expr, &is_draw)[..] else { return None };
                draws.push(Some(only).filter(|only| !skips && !is_statement(*piece, only))?);
            }
            skips |= piece.skips();
        }
        Some(draws)
    }

    /// The calls with which a piece starts that could run on threads.
    fn computations(&self, piece: Piece<'a>) -> Vec<&'a Expr> {
        let is_behind = |token: u32| token >= piece.tokens().start && self.ordered.contains(&token);
        let is_changed_behind =
            |object: Object| self.carried.iter().any(|one| one.0 == object && one.2 && is_behind(one.1));
        let is_free = |call: &Expr| {
            matches!(self.case.program().target(self.case.of.function.unit, call), Some(Callee::Defined(_)))
                && call.ty.kind != TypeKind::Void
                && !is_statement(piece, call)
                && !self.is_ordered(call.tokens)
                && !self.carried.iter().any(|one| call.tokens.contains(one.1) && is_changed_behind(one.0))
                && !Node::Expr(call).any_expr(&|part| part.assigned().is_some())
        };
        piece.expressions().first().map(|first| leading_calls(first, &is_free)).unwrap_or_default()
    }

    /// The stages for one choice of pieces, and the operations that threads would get.
    fn divide(&self, pieces: &[Piece<'a>], mut stages: Stages) -> Option<(f64, Stages)> {
        let (threads, steps) = (stages.threads.clone(), stages.steps);
        let stage = |at: usize| match at {
            _ if at < threads.start || at >= steps => Stage::Ahead,
            _ => {
                if at < threads.end {
                    Stage::Threads
                } else {
                    Stage::Behind
                }
            }
        };
        stages.pieces = pieces.iter().enumerate().map(|(at, piece)| (piece.tokens(), stage(at))).collect();
        let draws = self.draws(&pieces[threads.clone()])?;
        let computations =
            pieces[threads.end..steps].first().map(|&first| self.computations(first)).unwrap_or_default();
        stages.hoisted = draws
            .iter()
            .map(|call| (call.tokens, Stage::Ahead))
            .chain(computations.iter().map(|call| (call.tokens, Stage::Threads)))
            .collect();
        let ahead = &pieces[..threads.start];
        let leaves = |piece: &&Piece| self.exits.iter().any(|&exit| piece.tokens().contains(exit));
        if let Some(StmtKind::If { yes, no: None, .. }) = ahead.iter().find(leaves).and_then(|piece| piece.kind()) {
            let ends = matches!(items(yes).last()?.kind, StmtKind::Break | StmtKind::Return(_) | StmtKind::Goto(_));
            stages.exit = Some(yes.tokens).filter(|_| ends && !continues(Node::Stmt(yes)));
        }
        let skips = ahead.iter().any(|piece| piece.skips());
        stages.is_counted &= stages.exit.is_none() && !skips;

        let is_in_vain = self.exits.iter().any(|&exit| stages.of(exit) == Stage::Behind);
        let overtakes = |&(object, at, _): &(Object, u32, bool)| {
            let mut others = self.carried.range((object, 0, false)..=(object, u32::MAX, true));
            others.any(|other| {
                stages.of(other.1) < stages.of(at)
                    || (stages.of(at) == Stage::Threads && stages.of(other.1) == Stage::Behind)
            })
        };
        let is_legal = self.ordered.iter().all(|&at| stages.of(at) != Stage::Threads)
            && self.exits.iter().all(|&exit| stages.of(exit) == Stage::Behind || stages.is_in_exit(exit))
            && !(is_in_vain && self.effects.iter().any(|&at| stages.of(at) == Stage::Threads))
            && !self.carried.iter().filter(|one| one.2).any(overtakes)
            && !(steps < pieces.len() && (skips || continues(Node::Stmt(&self.case.of.found.body))));
        // Iterations that are told nothing new would all do the same.
        let differs = || threads.start > 0 || !draws.is_empty() || self.is_told(&stages);
        let nodes = pieces[threads.clone()]
            .iter()
            .map(|piece| piece.node())
            .chain(computations.iter().map(|call| Node::Expr(call)));
        let drawn: f64 = draws.iter().map(|call| work(self.case, Node::Expr(call))).sum();
        (is_legal && differs()).then(|| {
            (nodes.map(|node| work(self.case, node)).sum::<f64>() + 0.01 * threads.len() as f64 - drawn, stages.clone())
        })
    }

    /// Whether threads use something that is stepped, or that the first stage changes.
    fn is_told(&self, stages: &Stages) -> bool {
        let (case, trace) = (self.case, self.case.trace);
        let index = case.header.map(|header| case.program().symbol(case.of.function.unit, header.index));
        let mut changing = BTreeSet::from_iter(trace.linear.keys().copied().chain(index).map(Object::Variable));
        changing.extend(
            trace
                .accesses
                .iter()
                .filter(|one| one.write && stages.of(one.origin()) == Stage::Ahead)
                .map(|one| one.object),
        );
        trace.accesses.iter().any(|one| changing.contains(&one.object) && stages.of(one.origin()) == Stage::Threads)
    }

    /// The divisions that may be legal, those that give threads the most first.
    fn divisions(&self, is_counted: bool) -> Vec<Stages> {
        let (found, mut all) = (self.case.of.found, Vec::new());
        for opens in [false, true].into_iter().filter(|opens| !opens || !self.case.unit().dialect.is_c89) {
            let pieces = Piece::all(found, opens);
            if pieces.len() > MOST_PIECES || (opens && !pieces.iter().any(|piece| matches!(piece, Piece::Guard(_)))) {
                continue;
            }
            let whole: f64 = pieces.iter().map(|piece| work(self.case, piece.node())).sum();
            let is_step = |piece: &&Piece| {
                !is_counted
                    && !opens
                    && matches!(piece.kind(), Some(StmtKind::Expr(step)) if step.assigned().and_then(Expr::variable).is_some())
            };
            for steps in (pieces.len() - pieces.iter().rev().take(2).take_while(is_step).count()..=pieces.len()).rev() {
                let cuts = (0..=steps).flat_map(|first| (first..=steps).map(move |last| first..last));
                let stages = cuts.filter_map(|threads| {
                    self.divide(&pieces, Stages { opens, threads, steps, is_counted, ..Stages::default() })
                });
                let enough = stages.filter(|own| own.0 >= LEAST_WORK.max(LEAST_SHARE * whole));
                all.extend(enough.map(|(work, stages)| (work / whole - if opens { 0.02 } else { 0.0 }, stages)));
            }
        }
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.into_iter().take(TRIES).map(|own| own.1).collect()
    }
}

fn recast(case: &Case) -> Vec<Given> {
    if !may_split(case) {
        return Vec::new();
    }
    let (is_counted, with) = (counts_up(case), |stages| Given { stages: Some(stages), ..case.given.clone() });
    let whole = with(Stages { pieces: vec![(case.of.found.tokens, Stage::Threads)], is_counted, ..Stages::default() });
    let divisions = examine(case.naming, case.of, case.profiled, &whole, |whole| {
        let survey = Survey::new(whole, case);
        let is_needless = case.has_form && survey.ordered.is_empty();
        if whole.trace.incomplete || is_needless { Vec::new() } else { survey.divisions(is_counted) }
    });
    divisions.unwrap_or_default().into_iter().map(with).collect()
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let stages = case.given.stages.as_ref()?;
    // On one thread too, the stages are not in the loop's own order.
    (case.given.tests().is_empty() && draft.parallel.tests_overlap.is_empty()).then_some(())?;
    // The size of a buffer is spelled for the start of the loop, and not for that of a block.
    case.given.buffers.is_empty().then_some(())?;
    // Each level of a recursion would keep a block on the stack, unless the deeper ones are left to a copy.
    let recurs = case.program().reachable(case.of.function.unit, Node::Stmt(case.of.stmt)).contains(&case.of.function);
    (!recurs || matches!(draft.pace, Some(Pace::Root))).then_some(())?;
    let block = blocks::write(case, stages, draft)?;
    let (mut on_threads, mut whole) = (0.0, 0.0);
    for (piece, &(_, stage)) in Piece::all(case.of.found, stages.opens).into_iter().zip(&stages.pieces) {
        whole += work(case, piece.node());
        on_threads += if stage == Stage::Threads { work(case, piece.node()) } else { 0.0 };
        piece.node().each_expr(&mut |call| {
            if let Some((_, stage)) = stages.hoisted.iter().find(|own| own.0 == call.tokens) {
                on_threads += work(case, Node::Expr(call)) * if *stage == Stage::Threads { 1.0 } else { -1.0 };
            }
        });
    }
    draft.pace.get_or_insert(Pace::Blocks(block, (on_threads / whole).clamp(0.0, 1.0)));
    // The new text does not show that a block is short, nor that the indices in an array all differ.
    draft.granted.push(if stages.is_counted {
        Claim::Countable(Default::default())
    } else {
        Claim::Untouched(String::new())
    });
    draft.steps.push(format!("run its costly part on threads, {block} iterations at a time"));
    Some(())
}
