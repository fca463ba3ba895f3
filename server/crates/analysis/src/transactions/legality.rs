//! Decides whether code may run as one transaction, and so run again after an abort.
//!
//! Nothing passes unless it is known to be harmless, in callees too: no call with an effect, no wait,
//! no plain write that an abort would leave behind, and no plain read of what transactions write.

use parlens_syntax::control::{Access, Barrier, Step};
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, TokenRange};
use rustc_hash::FxHashMap;

use super::aliases::Written;
use super::body::Body;
use super::data::{Datum, base_of, pointer_of};
use super::frame::{Frame, Mover, Refusal, line};
use super::retry::lent;
use super::variants::OTHER_BUILD;
use super::{fitness, waiting};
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
    pub barriers: Vec<Access<'a>>,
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

struct Walk<'w, 'p, 'a> {
    mover: &'w Mover<'w, 'p, 'a>,
    /// The code must touch nothing that another thread can change.
    private: bool,
    needs: Needs<'a>,
    depth: usize,
    has_named_callee: bool,
    /// Whether a call writes through a pointer; `None` while it is being looked at.
    seen: FxHashMap<(FunctionId, Vec<bool>), Option<bool>>,
}

fn token(body: &Body, step: Step) -> Option<u32> {
    match step {
        Step::Declare(id, _) => Some(body.unit.variable(id).token),
        Step::Jump(stmt, _) => Some(stmt.tokens.start),
        _ => step.expr().map(|expr| expr.anchor),
    }
}

impl<'a> Walk<'_, '_, 'a> {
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

    /// Gives whether it writes through a pointer.
    fn access(&mut self, within: Context<'_, 'a>, access: Access<'a>) -> Result<bool, Refusal> {
        let (body, facts, place) = (within.body, self.mover.facts, access.place);
        let refuse =
            |what: &str| Err(format!("`{}` at line {} {what}", body.unit.text(place.tokens), line(body, place.anchor)));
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
        } else if access.write {
            return refuse("is a plain write, which an abort would not undo");
        } else if local.is_some_and(|variable| variable.is_register()) && facts.privacy(body, place).is_some() {
            return Ok(false);
        }
        if place.ty.qualifiers.volatile && local.is_none() || place.ty.qualifiers.atomic {
            refuse("may be a signal from another thread")
        } else if self.private {
            let is_settled = place.container().is_some_and(|id| facts.is_settled(body, id));
            if is_settled { Ok(false) } else { refuse("may be changed by another thread") }
        } else if !self.written().may_hold(facts, body, place) {
            Ok(false)
        } else if within.top.is_some_and(|tokens| !tokens.is_empty()) && fitness::fits(body.unit, place) {
            self.needs.barriers.push(access);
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
        let name = || format!("`{}` at line {}", body.unit.text(callee.tokens), line(body, call.anchor));
        let locals: Vec<_> = arguments.iter().map(|argument| self.restorable(within, lent(argument)?)).collect();
        let is_own =
            |(argument, local): (&Expr, &Option<_>)| local.is_some() || self.is_own(within, argument, ORIGIN_LIMIT);
        let own: Vec<bool> = arguments.iter().zip(&locals).map(is_own).collect();
        let what = match (Intrinsic::of(call).map(|found| found.0), facts.hazard(body.id, call)) {
            (Some(Intrinsic::Begin | Intrinsic::BeginReadOnly | Intrinsic::End), _) => {
                Some("bounds another transaction")
            }
            (Some(Intrinsic::Malloc | Intrinsic::Free), _) if !self.private => return Ok(false),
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
                        own[touch.argument] || !touch.write && !self.private && is_unwritten()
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
        match self.seen.get(&key) {
            Some(&Some(writes)) => return Ok(writes),
            None if self.depth < CALL_LIMIT && !body.is_partial() => self.seen.insert(key.clone(), None),
            _ => return Err(format!("`{name}` is recursive, or cannot be followed")),
        };
        let goes_back = |step: Step| matches!(step, Step::Jump(Stmt { kind: StmtKind::Goto(_), tokens }, lands) if lands < tokens.start);
        if loops_in(body.function).iter().any(|found| !waiting::advances(&body, found.1))
            || body.steps().any(|step| goes_back(step.1))
        {
            return Err(format!("a loop in `{name}` may wait for another thread"));
        }
        if !body.unit.pragmas_within(body.function.body.tokens).is_empty() {
            return Err(format!("`{name}` holds a pragma"));
        }
        if self.mover.facts.aside(&body, body.function.tokens).acts() {
            return Err(format!("`{name}` is not the same in every build"));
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
fn check_control(body: &Body, tokens: TokenRange, frames: &[Frame], loop_start: Option<u32>) -> Result<(), Refusal> {
    let ranges: Vec<TokenRange> = frames.iter().map(Frame::tokens).collect();
    let mut loops = loops_in(body.function);
    loops.retain(|found| tokens.contains(found.1.tokens.start) || Some(found.1.tokens.start) == loop_start);
    let holds_transaction = |around: TokenRange| ranges.iter().any(|own| around.contains(own.start));
    for (_, found) in &loops {
        if !waiting::advances(body, found) || holds_transaction(found.tokens) && waiting::heeds(body, found, &ranges) {
            return Err(format!("the loop at line {} may wait for another thread", line(body, found.tokens.start)));
        }
    }
    let mut targets: Vec<TokenRange> = Vec::new();
    let mut fault = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        let at = stmt.tokens.start;
        let innermost = |wanted: &[TokenRange]| wanted.iter().rfind(|around| around.contains(at)).copied();
        let is_bad = match &stmt.kind {
            _ if !tokens.contains(at) => false,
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
        (Some(at), _) => Err(format!("line {} jumps in or out", line(body, at))),
        (_, Some(pragma)) => Err(format!("line {} has a pragma", line(body, pragma.before))),
        _ => Ok(()),
    }
}

impl<'a> Mover<'_, '_, 'a> {
    fn walk(&self, body: &Body<'a>, tokens: TokenRange, frames: &[Frame], private: bool) -> Result<Needs<'a>, Refusal> {
        if self.facts.aside(body, tokens).acts() {
            return Err(OTHER_BUILD.into());
        }
        let mut walk = Walk {
            mover: self,
            private,
            needs: Needs::default(),
            depth: 0,
            has_named_callee: false,
            seen: FxHashMap::default(),
        };
        for (_, step) in body.steps() {
            let Some(at) = token(body, step).filter(|&at| tokens.contains(at)) else { continue };
            let frame = frames.iter().find(|frame| frame.tokens().contains(at));
            if !frame.is_some_and(|frame| frame.begin().tokens.contains(at) || frame.end().tokens.contains(at)) {
                walk.step(Context { body, own: &[], top: Some(frame.map(Frame::tokens).unwrap_or_default()) }, step)?;
            }
        }
        let mut needs = walk.needs;
        needs.changed.retain(|&id| !tokens.contains(body.unit.variable(id).token));
        needs.changed.sort_unstable();
        needs.changed.dedup();
        Ok(needs)
    }

    /// What it takes to run `tokens`, which hold `frames`, as one transaction. `loop_start` names a loop whose
    /// iterations they are.
    pub(crate) fn enclose(
        &self,
        body: &Body<'a>,
        tokens: TokenRange,
        frames: &[Frame],
        loop_start: Option<u32>,
    ) -> Result<Needs<'a>, Refusal> {
        check_control(body, tokens, frames, loop_start)?;
        self.walk(body, tokens, frames, false)
    }

    /// The locals that a statement changes, if it touches only scalar locals and constants, and so can run anywhere.
    pub(crate) fn private_work(&self, body: &Body<'a>, stmt: &Stmt) -> Option<Vec<VariableId>> {
        check_control(body, stmt.tokens, &[], None).ok()?;
        let changed = self.walk(body, stmt.tokens, &[], true).ok()?.changed;
        let is_lent = |id| body.unit.variable(id).is_local() && !body.unit.variable(id).is_register();
        (!Node::Stmt(stmt).any_expr(&|expr| expr.variable().is_some_and(is_lent))).then_some(changed)
    }
}
