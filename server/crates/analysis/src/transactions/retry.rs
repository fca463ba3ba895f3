//! Finds the locals whose value from an aborted attempt reaches the next one.
//!
//! A local is at fault if an attempt reads it and then changes it, or if shared data decides whether
//! an attempt sets it and it is read afterwards.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, VariableId};
use rustc_hash::FxHashSet;

use super::body::{Body, Transaction};
use super::catalogue::Transactions;
use super::data::{base_of, pointer_of};
use super::region::tested_flag;
use crate::facts::ids::Callee;
use crate::facts::library::Effect;
use parlens_syntax::control::{Access, Barrier, Step, is_place, spread};

pub(crate) struct Survivor<'a> {
    pub variable: VariableId,
    pub write: &'a Expr,
    pub read: &'a Expr,
}

/// What one step does to a local.
#[derive(Clone, Copy, Default)]
struct Use {
    reads: bool,
    /// It gives a new value.
    sets: bool,
    /// It makes a change that an abort does not undo.
    lasts: bool,
}

/// The members and constant indexes that lead from a variable to a place. `None` is any element.
fn path(place: &Expr) -> Vec<Option<i128>> {
    match &place.kind {
        ExprKind::Member { base, field, .. } => [path(base), vec![Some(field.offset.into())]].concat(),
        ExprKind::Index { base, index } => [path(base), vec![index.constant()]].concat(),
        ExprKind::Deref(base) => [path(base), vec![Some(0)]].concat(),
        _ => Vec::new(),
    }
}

fn overlaps(first: &Expr, second: &Expr) -> bool {
    first.container() == second.container()
        && path(first).iter().zip(path(second)).all(|(a, b)| a.zip(b).is_none_or(|(a, b)| a == b))
}

/// The place whose address an argument is.
pub(crate) fn lent(argument: &Expr) -> Option<&Expr> {
    match &base_of(argument).kind {
        ExprKind::AddressOf(place) => Some(place),
        _ => Some(base_of(argument)).filter(|array| array.ty.is_array()),
    }
}

impl<'a> Transactions<'_, 'a> {
    /// What a call does to the place that one of its arguments points to.
    fn use_by_callee(&self, body: &Body<'a>, call: &Expr, index: usize) -> Use {
        let Some(Callee::Defined(id)) = self.program.target(body.id.unit, call) else {
            return Use { sets: true, ..Use::default() };
        };
        let callee = self.body(id);
        let parameter = callee.function.parameters.get(index).copied();
        let through = |access: &Access| pointer_of(access.place).is_some_and(|pointer| pointer.variable() == parameter);
        let accesses: Vec<Access> = callee.steps().filter_map(|step| step.1.access()).filter(through).collect();
        let text = |access: &Access| callee.unit.text(access.place.tokens);
        let updates =
            |write: &Access| accesses.iter().find(|first| text(first) == text(write)).is_some_and(|first| !first.write);
        let lasts = accesses.iter().any(|one| one.write && one.barrier == Barrier::Plain && updates(one));
        Use { reads: lasts, sets: true, lasts }
    }

    fn use_of(&self, body: &Body<'a>, step: Step<'a>, place: &Expr) -> Use {
        match step {
            Step::Declare(id, _) => Use { sets: place.container() == Some(id), ..Use::default() },
            Step::Access(access) if overlaps(access.place, place) => Use {
                reads: !access.write,
                sets: access.write,
                lasts: access.write && access.barrier == Barrier::Plain,
            },
            Step::Call(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                let index =
                    arguments.iter().position(|argument| lent(argument).is_some_and(|lent| overlaps(lent, place)));
                index.map(|index| self.use_by_callee(body, call, index)).unwrap_or_default()
            }
            _ => Use::default(),
        }
    }

    /// Whether an expression can have another value in the next attempt.
    fn varies(&self, body: &Body, expr: &Expr, varying: &FxHashSet<VariableId>) -> bool {
        Node::Expr(expr).any_expr(&|part| match &part.kind {
            ExprKind::Call { .. } => self.program.target(body.id.unit, part) != Some(Callee::Library(Effect::Pure)),
            ExprKind::Variable(id) => varying.contains(id),
            _ => false,
        })
    }

    /// The locals that depend on what an attempt reads. `shared` tells the plain reads that count.
    fn varying(&self, of: Transaction<'_, 'a>, shared: &dyn Fn(&Expr) -> bool) -> FxHashSet<VariableId> {
        let mut varying = FxHashSet::default();
        loop {
            let before = varying.len();
            let varies = |expr, varying: &_| {
                self.varies(of.body, expr, varying) || Node::Expr(expr).any_expr(&|part| shared(part))
            };
            let mut decided = false;
            for (_, step) in of.steps() {
                let (changed, value) = match step {
                    Step::Assume { condition, .. } => {
                        decided |= varies(condition, &varying);
                        continue;
                    }
                    Step::Declare(id, Some(value)) => (Some(id), value),
                    Step::Access(access) if access.write => (access.place.container(), access.whole),
                    Step::Call(Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                        varying.extend(arguments.iter().filter_map(|argument| lent(argument)?.container()));
                        continue;
                    }
                    _ => continue,
                };
                if decided || varies(value, &varying) {
                    varying.extend(changed);
                }
            }
            if varying.len() == before {
                return varying;
            }
        }
    }

    /// The locals that a retry gets wrong. With `unconverted`, plain reads stand for barriers to come.
    pub fn survivors(&self, of: Transaction<'_, 'a>, unconverted: bool) -> Vec<Survivor<'a>> {
        let body = of.body;
        let shared = |part: &Expr| unconverted && is_place(part) && self.privacy(body, part).is_none();
        let varying = self.varying(of, &shared);
        let varies = |expr: &Expr| self.varies(body, expr, &varying) || Node::Expr(expr).any_expr(&|part| shared(part));
        let mut found: Vec<Survivor> = Vec::new();
        for (at, step) in of.steps() {
            let places: Vec<&Expr> = match step {
                Step::Access(access) if access.write => vec![access.place],
                Step::Call(Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                    arguments.iter().filter_map(lent).collect()
                }
                _ => continue,
            };
            for place in places {
                let Some((variable, write)) = place.container().zip(step.expr()) else { continue };
                let own = (body.unit.variable(variable).is_local()
                    && !self.is_shared_by_team(body, variable, place.anchor))
                    || self.program.is_per_thread(body.id.unit, variable);
                if own && self.use_of(body, step, place).lasts && found.iter().all(|known| known.variable != variable) {
                    let read = self.stale_read(of, at, place, &varies, unconverted);
                    found.extend(read.map(|read| Survivor { variable, write, read }));
                }
            }
        }
        found
    }

    /// A read that can see what an aborted attempt left in `place` at the step `write`.
    fn stale_read(
        &self,
        of: Transaction<'_, 'a>,
        write: usize,
        place: &Expr,
        varies: &dyn Fn(&Expr) -> bool,
        cautious: bool,
    ) -> Option<&'a Expr> {
        let (body, graph, region) = (of.body, &of.body.graph, of.region);
        let uses: Vec<Use> = graph.steps.iter().map(|&step| self.use_of(body, step, place)).collect();
        let start = || graph.next[region.begin].iter().copied();
        let before_write = spread(&graph.previous, [write], |at| region.holds(at));
        let unset = spread(&graph.next, start(), |at| !uses[at].sets && region.holds(at));
        let is_element = path(place).contains(&None);
        // A loop that fills an array is taken to run, and to fill what is read later.
        let filled = |at: usize| !path(place).is_empty() && region.inside.iter().any(|&own| own < at && uses[own].sets);
        let early = |&at: &usize| uses[at].reads && unset[at] && before_write[at] && !filled(at);
        if let Some(at) = region.inside.iter().copied().find(early) {
            return body.step(at).expr();
        }
        // A variable that may have no value yet is read only where the attempt is known to have set it.
        let reaching = spread(&graph.previous, [region.begin], |at| !uses[at].sets);
        let blank = |at: usize| reaching[at] && uses[at].sets && matches!(body.step(at), Step::Declare(_, None));
        if is_element || (!cautious && (0..uses.len()).any(blank)) {
            return None;
        }
        let after_write = spread(&graph.next, [write], |at| region.holds(at));
        // The branches that turn away from the write, for good or for one round of a loop.
        let mut skips = region.inside.iter().copied().filter(|&at| {
            let Step::Assume { condition, other, .. } = body.step(at) else { return false };
            unset[at] && before_write[other] && (!before_write[at] || after_write[at]) && varies(condition)
        });
        let unset_at_end =
            spread(&graph.previous, region.ends.iter().copied(), |at| !uses[at].sets && at != region.begin);
        let flags: Vec<_> =
            graph.steps.iter().map(|&step| tested_flag(body.unit, step).filter(|_| !cautious)).collect();
        let raises = |at: usize, flag| match body.step(at) {
            Step::Access(write) if write.write && write.place.variable() == Some(flag) => {
                write.value.and_then(|value| value.without_casts().constant()) != Some(0)
            }
            _ => false,
        };
        skips.find_map(|skip| {
            let later = spread(&graph.next, [skip], |at| !uses[at].sets && at != region.begin);
            // A read behind a flag is safe if the attempt raises the flag only where it sets the variable.
            let vouches = |flag| {
                let mut raised = region.inside.iter().copied().filter(|&at| raises(at, flag)).peekable();
                if flags[skip] == Some((flag, false)) {
                    return !raised.any(|at| later[at]);
                }
                raised.peek().is_some() && !raised.any(|at| unset[at] && unset_at_end[at])
            };
            let guarded = |at: usize| flags[at].is_some_and(|(flag, set)| set && vouches(flag));
            let stale = spread(&graph.next, [skip], |at| !uses[at].sets && !guarded(at));
            (0..uses.len()).find(|&at| stale[at] && uses[at].reads).and_then(|at| body.step(at).expr())
        })
    }
}
