//! Decides whether code may run as one transaction, and so run again after an abort.
//!
//! Nothing passes unless it is known to be harmless, in callees too: no call with an effect, no wait,
//! no plain write that an abort would leave behind, and no plain read of what transactions write. The first
//! transaction of a merge reads and waits as it did before, so only what it leaves behind counts.

use parlens_syntax::control::{Access, Barrier, Step, spread};
use parlens_syntax::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, TokenRange};
use rustc_hash::FxHashMap;

use super::aliases::Written;
use super::between::Between;
use super::body::Body;
use super::data::{Datum, base_of, pointer_of};
use super::frame::{Frame, Mover, Refusal, token};
use super::retry::lent;
use super::variants::OTHER_BUILD;
use super::{dialect, fitness, state, waiting};
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::{Effect, Hazard};
use crate::facts::shape::loops_in;

/// How deep calls are followed, and how far the origin of a pointer.
const CALL_LIMIT: usize = 24;
const ORIGIN_LIMIT: u32 = 6;

/// What code needs in order to run as one transaction.
#[derive(Default)]
pub(crate) struct Needs<'a> {
    /// The locals that it changes, and that are declared before it.
    pub changed: Vec<VariableId>,
    /// Plain reads in its transactions that could miss a write which is no longer committed by then.
    /// Also the accesses to blocks of the thread's own, which a barrier lets an abort undo.
    pub barriers: Vec<(Access<'a>, Barrier)>,
    /// The pointers to generators' states, which are copied at the begin.
    pub states: Vec<VariableId>,
    /// It can restart on purpose, so a retry must run no more than one of the present transactions.
    pub restarts: bool,
}

/// A function as one call sees it.
#[derive(Clone, Copy)]
struct Context<'c, 'a> {
    body: &'c Body<'a>,
    /// For each parameter, whether it points to memory that an abort discards or restores.
    own: &'c [bool],
    /// For the function that is edited: the present transaction around the step, or an empty range.
    top: Option<TokenRange>,
}

/// What is asked of some code.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'t, 'a> {
    /// It is transactions that merge, with this between them.
    pub merged: Option<&'t Between<'a>>,
    /// It is the iterations of this loop, in batches.
    pub batched: Option<&'a Loop>,
    /// Where the loop starts whose iterations it is.
    pub loop_start: Option<u32>,
    /// It must touch nothing that another thread can change.
    private: bool,
}

impl<'t, 'a> Terms<'t, 'a> {
    pub fn of_loop(found: &'a Loop, is_batched: bool) -> Self {
        Terms { batched: is_batched.then_some(found), loop_start: Some(found.tokens.start), ..Terms::default() }
    }

    pub fn of_merge(between: &'t Between<'a>) -> Self {
        Terms { merged: Some(between), ..Terms::default() }
    }
}

struct Walk<'w, 'p, 'a> {
    mover: &'w Mover<'w, 'p, 'a>,
    /// The code must touch nothing that another thread can change.
    private: bool,
    /// The step is in the first transaction of a merge.
    is_first: bool,
    /// A retry can fall back on one iteration, which holds one transaction.
    may_restart: bool,
    /// The transactions tell the code between them nothing, so that it writes what it would without them.
    is_blind: bool,
    /// The writes between blind transactions, and those to blocks that only one pointer of the edited function knows.
    owned: Vec<Access<'a>>,
    needs: Needs<'a>,
    depth: usize,
    has_named_callee: bool,
    /// Whether a call writes through a pointer; `None` while it is being looked at.
    seen: FxHashMap<(FunctionId, Vec<bool>), Option<bool>>,
}

impl<'w, 'p, 'a> Walk<'w, 'p, 'a> {
    fn new(mover: &'w Mover<'w, 'p, 'a>, private: bool) -> Self {
        let (needs, owned, seen) = Default::default();
        Walk {
            mover,
            private,
            is_first: false,
            may_restart: false,
            is_blind: false,
            owned,
            needs,
            depth: 0,
            has_named_callee: false,
            seen,
        }
    }

    fn written(&self) -> &Written {
        self.mover.written.get_or_init(|| Written::of(self.mover.facts))
    }

    /// Whether a pointer leads to a local or to a block that the attempt allocated.
    fn is_own(&self, within: Context<'_, 'a>, pointer: &Expr, reach: u32) -> bool {
        let (body, facts, pointer) = (within.body, self.mover.facts, base_of(pointer));
        let Some(reach) = reach.checked_sub(1) else { return false };
        if let Some(place) = lent(pointer) {
            let is_local = |id| within.top.is_none() && body.unit.variable(id).is_local();
            return pointer_of(place)
                .map_or(place.container().is_some_and(is_local), |base| self.is_own(within, base, reach));
        }
        match (&pointer.kind, facts.program.target(body.id.unit, pointer)) {
            (ExprKind::Int(_), _) => true,
            (&ExprKind::Variable(id), _) => {
                let is_own = |value: &&Expr| {
                    base_of(value).variable() == Some(id)
                        || within.top.is_none_or(|tokens| tokens.contains(value.anchor))
                            && self.is_own(within, value, reach)
                };
                body.unit.variable(id).is_register()
                    && body.parameter(id).is_none_or(|at| within.own.get(at) == Some(&true))
                    && body.definitions(id).iter().flatten().all(is_own)
            }
            _ if matches!(Intrinsic::of(pointer), Some((Intrinsic::Malloc, _))) => true,
            (_, Some(Callee::Defined(id))) => {
                let callee = facts.body(id);
                let inner = Context { body: &callee, own: &[], top: None };
                !Node::Stmt(&callee.function.body).any_stmt(
                    &|stmt| matches!(&stmt.kind, StmtKind::Return(Some(value)) if !self.is_own(inner, value, reach)),
                )
            }
            _ => false,
        }
    }

    /// The local of the edited function that holds a place, if only this thread has it.
    fn restorable(&self, within: Context<'_, 'a>, place: &Expr) -> Option<VariableId> {
        let id = place.container().filter(|&id| within.top.is_some() && within.body.unit.variable(id).is_local())?;
        self.mover.facts.privacy(within.body, place).map(|_| id)
    }

    /// Whether the function writes a block of its own through a barrier, or lends it to one that may.
    fn has_barrier(&self, body: &Body<'a>, place: &Expr) -> bool {
        let is_same = |other: &Expr| other.root() == place.root();
        place.root().is_none_or(|id| body.parameter(id).is_some())
            || body.steps().any(|(_, step)| match step {
                Step::Access(own) => own.write && own.barrier == Barrier::Shared && is_same(own.place),
                Step::Call(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                    !self.mover.facts.targets(body.id, call).is_empty()
                        && arguments.iter().any(|own| own.ty.is_pointer() && is_same(own))
                }
                _ => false,
            })
    }

    /// Whether a plain write between blind transactions is to a place that no barrier guards. No other thread can be
    /// using that place, since nothing that the transactions read has led to it.
    fn is_undisputed(&self, within: Context<'_, 'a>, place: &Expr) -> bool {
        self.is_blind
            && within.top.is_some_and(TokenRange::is_empty)
            && !place.ty.qualifiers.volatile
            && !place.ty.qualifiers.atomic
            && !self.written().may_hold(self.mover.facts, within.body, place)
    }

    /// Whether a call writes only the struct that it is given, and reads nothing else that can change.
    fn steps_state(&self, body: &Body<'a>, call: &'a Expr) -> bool {
        let Some(Callee::Defined(id)) = self.mover.facts.program.target(body.id.unit, call) else { return false };
        let own =
            Vec::from_iter(call.direct_call().into_iter().flat_map(|own| own.1).map(|value| value.ty.is_pointer()));
        Walk::new(self.mover, true).function(id, &own) == Ok(true)
    }

    /// Gives whether it writes through a pointer.
    fn access(&mut self, within: Context<'_, 'a>, access: Access<'a>) -> Result<bool, Refusal> {
        let (body, facts, place) = (within.body, self.mover.facts, access.place);
        let refuse = |what: &str| {
            Err(format!("`{}` at {} {what}", body.unit.text(place.tokens), super::frame::place(body, place.anchor)))
        };
        let local = place.container().map(|id| body.unit.variable(id)).filter(|variable| variable.is_local());
        if access.barrier != Barrier::Plain {
            let is_between = within.top.is_some_and(TokenRange::is_empty);
            return if self.private || is_between { refuse("has a barrier") } else { Ok(false) };
        } else if local.is_some() && within.top.is_none() {
            return Ok(false);
        } else if let Some(id) = self.restorable(within, place).filter(|_| access.write) {
            self.needs.changed.push(id);
            return Ok(false);
        } else if pointer_of(place).is_some_and(|pointer| self.is_own(within, pointer, ORIGIN_LIMIT)) {
            return Ok(access.write);
        } else if access.write
            && within.top.is_some()
            && !self.private
            && place.container().is_none()
            && (facts.privacy(body, place).is_some() || self.is_undisputed(within, place))
        {
            self.owned.push(access);
            return Ok(false);
        } else if access.write {
            return refuse("is a plain write, which an abort would not undo");
        } else if self.is_first || local.is_some_and(|own| own.is_register()) && facts.privacy(body, place).is_some() {
            return Ok(false);
        }
        if place.ty.qualifiers.volatile && local.is_none() || place.ty.qualifiers.atomic {
            refuse("may be a signal from another thread")
        } else if self.private {
            let is_settled = place.container().is_some_and(|id| facts.is_settled(body, id));
            if is_settled { Ok(false) } else { refuse("may be changed by another thread") }
        } else if !self.written().may_hold(facts, body, place)
            || place.container().is_none() && facts.privacy(body, place).is_some() && !self.has_barrier(body, place)
        {
            Ok(false)
        } else if within.top.is_some_and(|tokens| !tokens.is_empty()) && fitness::fits(body.unit, place) {
            self.needs.barriers.push((access, Barrier::Shared));
            Ok(false)
        } else if facts.data(body, place).iter().any(|datum| *datum.origin() == Datum::Cut) {
            refuse("is a plain read through a pointer whose origin lies too far back to be followed")
        } else {
            refuse("is a plain read of data that transactions may write")
        }
    }

    /// Gives whether it writes through a pointer.
    fn call(&mut self, within: Context<'_, 'a>, call: &'a Expr) -> Result<bool, Refusal> {
        let (body, facts) = (within.body, self.mover.facts);
        let ExprKind::Call { callee, arguments } = &call.kind else { return Ok(false) };
        let name = || format!("`{}` at {}", body.unit.text(callee.tokens), super::frame::place(body, call.anchor));
        let is_saved = |id| within.top.is_some() && self.needs.states.contains(&id);
        if state::only_argument(body, call).is_some_and(is_saved) && self.steps_state(body, call) {
            return Ok(false);
        }
        let locals: Vec<_> = arguments.iter().map(|argument| self.restorable(within, lent(argument)?)).collect();
        let is_own =
            |(argument, local): (&Expr, &Option<_>)| local.is_some() || self.is_own(within, argument, ORIGIN_LIMIT);
        let own: Vec<bool> = arguments.iter().zip(&locals).map(is_own).collect();
        let what = match (Intrinsic::of(call).map(|found| found.0), facts.hazard(body.id, call)) {
            (Some(Intrinsic::Begin | Intrinsic::BeginReadOnly | Intrinsic::End), _) => {
                Some("bounds another transaction")
            }
            (Some(Intrinsic::Malloc | Intrinsic::Free), _) if !self.private => return Ok(false),
            (Some(Intrinsic::Restart), _) if self.is_first || self.may_restart => {
                self.needs.restarts = true;
                return Ok(false);
            }
            (Some(Intrinsic::Restart), _) => Some("may wait for another thread"),
            (_, Some(Hazard::InputOutput)) => Some("is input or output, which an abort would repeat"),
            (_, Some(Hazard::Wait | Hazard::Lock)) | (Some(Intrinsic::Quiesce), _) => Some("waits for another thread"),
            (Some(_), _) | (_, Some(_)) => Some("has an effect that an abort would not undo"),
            _ => None,
        };
        if let Some(what) = what {
            return Err(format!("{} {what}", name()));
        }
        let (targets, mut writes) = (facts.targets(body.id, call), false);
        match facts.program.target(body.id.unit, call) {
            Some(Callee::Library(
                Effect::Pure | Effect::Identity | Effect::Table | Effect::ThreadQuery | Effect::Abort,
            )) => {}
            _ if facts.library_name(body.id, call) == "pthread_getspecific" => {}
            Some(Callee::Library(Effect::Memory(touches))) => {
                for touch in touches {
                    let is_safe = |argument: &Expr| {
                        let is_unwritten = || !self.written().may_be_behind(facts, body, argument);
                        own[touch.argument] || !touch.write && !self.private && (self.is_first || is_unwritten())
                    };
                    if !arguments.get(touch.argument).is_some_and(is_safe) {
                        return Err(format!("{} touches shared memory without a barrier", name()));
                    }
                    writes |= touch.write;
                }
            }
            Some(Callee::Defined(_)) | None
                if !targets.is_empty() && (call.direct_call().is_some() || !facts.is_unseen(body.id, call)) =>
            {
                for id in targets {
                    writes |= self.function(id, &own).map_err(|why| match within.top {
                        Some(_) => format!("{why}, reached from {}", name()),
                        None => why,
                    })?;
                }
            }
            _ => return Err(format!("what {} does is not known to be harmless", name())),
        }
        self.needs.changed.extend(locals.into_iter().flatten().filter(|_| writes));
        Ok(writes)
    }

    fn function(&mut self, id: FunctionId, own: &[bool]) -> Result<bool, Refusal> {
        let (body, key) = (self.mover.facts.body(id), (id, own.to_vec()));
        let name = body.function.name;
        let start = || super::frame::place(&body, body.function.tokens.start);
        match self.seen.get(&key) {
            Some(&Some(writes)) => return Ok(writes),
            Some(None) if waiting::descends(&body) => return Ok(true),
            None if self.depth < CALL_LIMIT && !body.is_partial() => self.seen.insert(key.clone(), None),
            _ => return Err(format!("`{name}` at {} is recursive, or cannot be followed", start())),
        };
        let goes_back = |step: Step| matches!(step, Step::Jump(Stmt { kind: StmtKind::Goto(_), tokens }, lands) if lands < tokens.start);
        let waiting = loops_in(body.function).into_iter().filter(|found| !waiting::advances(&body, found.1));
        let jumps = body.steps().filter(|step| goes_back(step.1)).filter_map(|step| token(&body, step.1));
        if let Some(at) = waiting.map(|found| found.1.tokens.start).chain(jumps).next().filter(|_| !self.is_first) {
            return Err(format!(
                "the loop at {} in `{name}` may wait for another thread",
                super::frame::place(&body, at)
            ));
        }
        if !body.unit.pragmas_within(body.function.body.tokens).is_empty() {
            return Err(format!("`{name}` at {} holds a pragma", start()));
        }
        if self.mover.facts.aside(&body, body.function.body.tokens).acts() {
            return Err(format!("`{name}` at {} is not the same in every build", start()));
        }
        let (within, mut writes) = (Context { body: &body, own, top: None }, false);
        self.depth += 1;
        for (_, step) in body.steps() {
            let outcome = self.step(within, step);
            // Only the innermost callee is named.
            let is_innermost = outcome.is_err() && !std::mem::replace(&mut self.has_named_callee, true);
            writes |= outcome.map_err(|why| if is_innermost { format!("{why} (in `{name}`)") } else { why })?;
        }
        self.depth -= 1;
        self.seen.insert(key, Some(writes));
        Ok(writes)
    }

    fn step(&mut self, within: Context<'_, 'a>, step: Step<'a>) -> Result<bool, Refusal> {
        match step {
            Step::Access(access) => self.access(within, access),
            Step::Call(call) => self.call(within, call),
            Step::Declare(id, _) => {
                let (unit, variable) = (within.body.unit, within.body.unit.variable(id));
                let is_special =
                    variable.has_cleanup || within.top.is_some() && variable.ty.size(&unit.records).is_none();
                if is_special {
                    Err(format!("`{}` has a cleanup or a variable size", variable.name))
                } else {
                    Ok(false)
                }
            }
            _ => Ok(false),
        }
    }
}

/// Checks that control enters these tokens only at their start and leaves only at their end, and that no loop in them waits.
fn check_control(body: &Body, tokens: TokenRange, frames: &[Frame], terms: Terms) -> Result<(), Refusal> {
    let is_apart = |at: u32| terms.merged.is_some_and(|own| own.holds(at));
    let is_first = |at: u32| terms.merged.is_some() && frames[0].tokens().contains(at);
    let ranges: Vec<TokenRange> = frames.iter().map(Frame::tokens).collect();
    let mut loops = loops_in(body.function);
    loops.retain(|found| tokens.contains(found.1.tokens.start) || Some(found.1.tokens.start) == terms.loop_start);
    let holds_transaction = |around: TokenRange| ranges.iter().any(|own| around.contains(own.start));
    for (_, found) in loops.iter().filter(|own| !is_apart(own.1.tokens.start) && !is_first(own.1.tokens.start)) {
        if !waiting::advances(body, found) || holds_transaction(found.tokens) && waiting::heeds(body, found, &ranges) {
            return Err(format!(
                "the loop at {} may wait for another thread",
                super::frame::place(body, found.tokens.start)
            ));
        }
    }
    let mut targets: Vec<TokenRange> = Vec::new();
    let mut fault = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        let at = stmt.tokens.start;
        let innermost = |wanted: &[TokenRange]| wanted.iter().rfind(|around| around.contains(at)).copied();
        let is_bad = match &stmt.kind {
            _ if !tokens.contains(at) || is_apart(at) => false,
            StmtKind::Loop(_) | StmtKind::Switch { .. } => {
                targets.push(stmt.tokens);
                false
            }
            StmtKind::Break => innermost(&targets)
                .is_none_or(|left| holds_transaction(left) && loops.iter().any(|found| found.0.tokens == left)),
            StmtKind::Continue => !loops.iter().any(|found| found.1.tokens.contains(at)),
            StmtKind::Case { .. } => {
                !targets.iter().any(|around| around.contains(at) && body.unit.token(around.start).is("switch"))
            }
            kind => matches!(kind, StmtKind::Label(..) | StmtKind::Goto(_) | StmtKind::Return(_)),
        };
        fault = fault.or(is_bad.then_some(at));
    });
    match (fault, body.unit.pragmas_within(tokens).first()) {
        (Some(at), _) => Err(format!("{} jumps in or out", super::frame::place(body, at))),
        (_, Some(pragma)) => Err(format!("{} has a pragma", super::frame::place(body, pragma.before))),
        _ => Ok(()),
    }
}

/// Whether a transaction has no calls but barriers, and all that it reads goes straight into what it writes.
fn is_blind(body: &Body, frame: &Frame) -> bool {
    let inside = |step: &Step| token(body, *step).is_some_and(|at| frame.tokens().contains(at));
    let steps = Vec::from_iter(body.steps().map(|step| step.1).filter(inside));
    let shared = |write| {
        steps
            .iter()
            .filter_map(|own| own.access())
            .filter(move |own| own.barrier == Barrier::Shared && own.write == write)
    };
    let is_stored = |read: Access| {
        let changes = |write: Access| {
            let is_other = |target: &Expr| !std::ptr::eq(target, write.place);
            Node::Expr(write.whole).any_expr(&|part| part.assigned().is_some_and(is_other))
        };
        shared(true).any(|write| {
            let holds = |expr| Node::Expr(expr).any_expr(&|part| std::ptr::eq(part, read.place));
            holds(write.whole) && !changes(write) && fitness::is_discarded(body, write.whole)
        })
    };
    let is_barrier = |own| matches!(own, Intrinsic::Begin | Intrinsic::End | Intrinsic::Read | Intrinsic::Write);
    shared(false).all(is_stored)
        && steps
            .iter()
            .filter_map(|own| own.call())
            .all(|call| Intrinsic::of(call).is_some_and(|own| is_barrier(own.0)))
}

/// Whether no path through one iteration begins a transaction after another has ended.
fn runs_one_at_most(body: &Body, frames: &[Frame], found: &Loop) -> bool {
    let is_inside = |at: usize| match body.step(at) {
        Step::Assume { condition, .. } => found.body.tokens.contains(condition.anchor),
        step => token(body, step).is_none_or(|at| found.body.tokens.contains(at)),
    };
    let later = spread(&body.graph.next, frames.iter().flat_map(|own| own.of.region.ends.clone()), is_inside);
    found.condition.as_ref().is_some_and(|test| test.constant().is_none())
        && frames.iter().all(|own| !later[own.of.region.begin])
}

impl<'a> Mover<'_, '_, 'a> {
    /// The barriers with which an abort undoes these writes to blocks of the thread's own. Where the runtime has no
    /// such write, every access to the block gets a shared barrier.
    fn undone(
        &self,
        frame: Frame<'_, 'a>,
        tokens: TokenRange,
        writes: &[Access<'a>],
    ) -> Result<Vec<(Access<'a>, Barrier)>, Refusal> {
        let (body, mut found) = (frame.of.body, Vec::new());
        let inside =
            || body.steps().map(|step| step.1).filter(|&step| token(body, step).is_some_and(|at| tokens.contains(at)));
        for &write in writes {
            let has = |intrinsic| dialect::barrier(body.unit, frame.of.begin(), intrinsic, &write.place.ty).is_some();
            let is_same = |own: &Expr| own.root() == write.place.root();
            let is_passed = |call: &Expr| matches!(&call.kind, ExprKind::Call { arguments, .. } if arguments.iter().any(|own| own.ty.target().is_some() && is_same(own)));
            let is_only_name = write
                .place
                .root()
                .is_some_and(|id| body.only_value(id).is_some_and(|own| self.facts.allocates(body, own)));
            if has(Intrinsic::LocalWrite) {
                found.push((write, Barrier::Local));
            } else if has(Intrinsic::Write)
                // The bundled runtime writes in place, so a plain read under another name still sees the value.
                && (is_only_name || dialect::is_bundled_runtime(body.unit))
                && !inside().filter_map(Step::call).any(is_passed)
            {
                let all = inside()
                    .filter_map(Step::access)
                    .filter(|own| own.place.container().is_none() && is_same(own.place));
                found.extend(all.filter(|own| own.barrier == Barrier::Plain).map(|own| (own, Barrier::Shared)));
            } else {
                let (text, at) = (body.unit.text(write.place.tokens), super::frame::place(body, write.place.anchor));
                return Err(format!("`{text}` at {at} is a plain write, which this runtime is not known to undo"));
            }
        }
        Ok(found)
    }

    fn walk(
        &self,
        body: &Body<'a>,
        tokens: TokenRange,
        frames: &[Frame<'_, 'a>],
        terms: Terms<'_, 'a>,
    ) -> Result<Needs<'a>, Refusal> {
        let facts = self.facts;
        if facts.aside(body, tokens).acts() {
            return Err(OTHER_BUILD.into());
        }
        let mut walk = Walk::new(self, terms.private);
        walk.is_blind = terms.loop_start.is_some() && frames.iter().all(|frame| is_blind(body, frame));
        for call in terms.batched.map(state::first_calls).unwrap_or_default() {
            let is_fixed = |&id: &VariableId| {
                let is_set =
                    |own: Access| own.write && own.place.variable() == Some(id) && tokens.contains(own.whole.anchor);
                !tokens.contains(body.unit.variable(id).token)
                    && !body.steps().filter_map(|step| step.1.access()).any(is_set)
            };
            let pointer =
                state::only_argument(body, call).filter(is_fixed).filter(|id| !walk.needs.states.contains(id));
            walk.needs
                .states
                .extend(pointer.filter(|&id| walk.steps_state(body, call) && facts.is_handled_whole(body, id)));
        }
        let is_single = terms.batched.is_some_and(|found| runs_one_at_most(body, frames, found));
        let is_borne = terms.merged.is_some() && facts.bears_late_aborts(frames[0])?;
        for (_, step) in body.steps() {
            let Some(at) = token(body, step).filter(|&at| tokens.contains(at)) else { continue };
            let frame = frames.iter().find(|frame| frame.tokens().contains(at));
            let is_first = terms.merged.is_some() && frames[0].tokens().contains(at);
            if (walk.is_first, walk.may_restart) != (is_first, is_single && frame.is_some()) {
                (walk.is_first, walk.may_restart) = (is_first, is_single && frame.is_some());
                walk.seen.clear();
            }
            let within = Context { body, own: &[], top: Some(frame.map(Frame::tokens).unwrap_or_default()) };
            if is_first && is_borne {
                let written = step.access().filter(|own| own.write && own.barrier == Barrier::Plain);
                walk.needs.changed.extend(written.and_then(|own| walk.restorable(within, own.place)));
            } else if !terms.merged.is_some_and(|own| own.holds(at))
                && !frame.is_some_and(|frame| frame.begin().tokens.contains(at) || frame.end().tokens.contains(at))
            {
                walk.step(within, step)?;
            }
        }
        let mut needs = walk.needs;
        for frame in frames.iter().filter(|frame| !facts.restarts(frame.of).is_empty()) {
            let counts = |id: &VariableId| facts.may_count_attempts(frame.of, *id);
            if let Some(id) = facts.survivors(frame.of, false).into_iter().map(|own| own.variable).find(counts) {
                return Err(format!(
                    "`{}` may count the attempts of a transaction that restarts",
                    body.unit.variable(id).name
                ));
            }
        }
        if let Some(&frame) = frames.first() {
            let undone = self.undone(frame, tokens, &walk.owned)?;
            needs.barriers.extend(undone);
        }
        needs.restarts &= terms.batched.is_some();
        needs.changed.retain(|&id| !tokens.contains(body.unit.variable(id).token));
        needs.changed.sort_unstable();
        needs.changed.dedup();
        Ok(needs)
    }

    /// What it takes to run `tokens`, which hold `frames`, as one transaction.
    pub(crate) fn enclose(
        &self,
        body: &Body<'a>,
        tokens: TokenRange,
        frames: &[Frame<'_, 'a>],
        terms: Terms<'_, 'a>,
    ) -> Result<Needs<'a>, Refusal> {
        check_control(body, tokens, frames, terms)?;
        self.walk(body, tokens, frames, terms)
    }

    /// The locals that a statement changes, if it touches only scalar locals and constants, and so can run anywhere.
    pub(crate) fn private_work(&self, body: &Body<'a>, stmt: &Stmt) -> Option<Vec<VariableId>> {
        let changed = self.enclose(body, stmt.tokens, &[], Terms { private: true, ..Terms::default() }).ok()?.changed;
        let is_lent = |id| body.unit.variable(id).is_local() && !body.unit.variable(id).is_register();
        (!Node::Stmt(stmt).any_expr(&|expr| expr.variable().is_some_and(is_lent))).then_some(changed)
    }
}
