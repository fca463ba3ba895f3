//! Sorts the code between transactions that are to merge, and judges the first of them.
//!
//! Two kinds of statement need not run again, since they can follow the commit: a branch that leaves, and a free.
//! And an abort in the later transactions is, for the first, an abort at its end, which it must bear already.

use parlens_syntax::control::{Barrier, ENTRY, EXIT, Step, spread};
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::body::Body;
use super::calls::called;
use super::catalogue::Transactions;
use super::frame::{Frame, Refusal, frames_in, place};
use super::updates::Updates;
use super::waiting::changes;
use crate::facts::ids::Callee;
use crate::facts::library::{Effect, Hazard};
use crate::facts::shape::items;

/// How deep calls are followed in search of a write, or of a free.
const REACH: u32 = 4;

#[derive(Default)]
pub(crate) struct Between<'a> {
    /// The branches that leave the block. Each commits first.
    pub exits: Vec<&'a Stmt>,
    /// The statements that only free. They move after the end.
    pub frees: Vec<&'a Stmt>,
}

impl Between<'_> {
    pub fn holds(&self, token: u32) -> bool {
        self.exits.iter().chain(&self.frees).any(|own| own.tokens.contains(token))
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Whether a statement does nothing but test scalar locals and free what they point to.
    fn only_frees(&self, body: &Body<'a>, stmt: &Stmt, reach: u32) -> bool {
        let is_local = |expr: &Expr| {
            !Node::Expr(expr).any_expr(&|part| match part.kind {
                ExprKind::Variable(id) => !body.unit.variable(id).is_register() || self.privacy(body, part).is_none(),
                _ => !matches!(
                    part.kind,
                    ExprKind::Int(_) | ExprKind::Cast(_) | ExprKind::Unary(..) | ExprKind::Binary(..)
                ),
            })
        };
        match &stmt.kind {
            StmtKind::Block(all) => !all.is_empty() && all.iter().all(|own| self.only_frees(body, own, reach)),
            StmtKind::If { condition, yes, no: None } => is_local(condition) && self.only_frees(body, yes, reach),
            StmtKind::Expr(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) => {
                arguments.iter().all(is_local)
                    && match self.program.target(body.id.unit, call) {
                        Some(Callee::Defined(id)) if reach > 0 => {
                            let callee = self.body(id);
                            !self.aside(&callee, callee.function.tokens).acts()
                                && self.only_frees(&callee, &callee.function.body, reach - 1)
                        }
                        target => target == Some(Callee::Library(Effect::Free)),
                    }
            }
            _ => false,
        }
    }

    pub fn between(&self, frames: &[Frame<'_, 'a>]) -> Between<'a> {
        let (first, last, mut found) = (frames[0], frames[frames.len() - 1], Between::default());
        let (body, whole) = (first.of.body, TokenRange::new(first.tokens().start, last.tokens().end));
        for (at, item) in
            frames.windows(2).flat_map(|pair| pair[0].last + 1..pair[1].first).map(|at| (at, &first.items[at]))
        {
            let leaves = |branch: &Stmt| {
                let is_target = |own: &Stmt| matches!(own.kind, StmtKind::Label(..) | StmtKind::Case { .. });
                let jumps_back = |step: Step| matches!(step, Step::Jump(own, to) if branch.tokens.contains(own.tokens.start) && whole.contains(to) && !branch.tokens.contains(to));
                let jumps = |own: &Stmt| {
                    matches!(own.kind, StmtKind::Break | StmtKind::Continue | StmtKind::Return(_) | StmtKind::Goto(_))
                };
                items(branch).last().is_some_and(jumps)
                    && !Node::Stmt(branch).any_stmt(&is_target)
                    && frames_in(first, branch.tokens).is_empty()
                    && !body.steps().any(|step| jumps_back(step.1))
            };
            let is_settled = || {
                let later = first.items[at + 1..=last.last].iter().flat_map(|own| changes(Node::Stmt(own)));
                let names = Vec::from_iter(later.map(|change| body.unit.variable(change.0).name));
                let rest = TokenRange::new(item.tokens.end, whole.end);
                let declared = body.unit.variables.iter().filter(|own| rest.contains(own.token)).map(|own| own.name);
                let names = Vec::from_iter(declared.chain(names));
                !body.unit.slice(item.tokens).iter().any(|word| names.contains(&word.text) || word.positional)
            };
            match &item.kind {
                // A free that has moved past a branch would not be made on it.
                StmtKind::If { yes, no: None, .. } if found.frees.is_empty() && leaves(yes) => found.exits.push(yes),
                _ if self.only_frees(body, item, REACH) && is_settled() => found.frees.push(item),
                _ => {}
            }
        }
        found
    }

    /// Whether every path from a step to some others writes through a barrier.
    fn surely_writes(&self, body: &Body<'a>, start: usize, ends: &[usize], reach: u32) -> bool {
        let writes = |at: usize| match body.step(at) {
            Step::Access(access) => access.write && access.barrier == Barrier::Shared,
            Step::Call(call) => matches!(self.program.target(body.id.unit, call), Some(Callee::Defined(id))
                if reach > 0 && self.surely_writes(&self.body(id), ENTRY, &[EXIT], reach - 1)),
            _ => false,
        };
        let reached = spread(&body.graph.next, [start], |at| !ends.contains(&at) && !writes(at));
        !ends.iter().any(|&end| reached[end])
    }

    /// Whether a transaction can already abort after all that it does, as one that writes can at its commit. Refuses
    /// if it then has a fault that more aborts would make worse.
    pub fn bears_late_aborts(&self, frame: Frame<'_, 'a>) -> Result<bool, Refusal> {
        let of = frame.of;
        if !self.surely_writes(of.body, of.region.begin, &of.region.ends, REACH) {
            return Ok(false);
        }
        for site in self.sites(of, &|site| site.body.step(site.at).call().is_some()) {
            let what = match (self.hazard(site.body.id, site.expr), Intrinsic::of(site.expr).map(|own| own.0)) {
                (_, Some(Intrinsic::Begin | Intrinsic::BeginReadOnly | Intrinsic::End)) => "bounds another transaction",
                (Some(Hazard::InputOutput), _) => "is input or output, which an abort would repeat",
                (Some(Hazard::Wait | Hazard::Lock), _) => "waits for another thread",
                (Some(Hazard::Random | Hazard::System), _) => "has an effect that an abort would not undo",
                _ if self.program.target(site.body.id.unit, site.expr) == Some(Callee::Library(Effect::Atomic)) => {
                    "is atomic, and an abort would not undo it"
                }
                _ if called(site.expr).starts_with("parlens_stm_") || self.is_unseen(site.body.id, site.expr) => {
                    "is not known to be harmless"
                }
                _ => continue,
            };
            return Err(format!(
                "`{}` at {} {what}",
                site.body.unit.text(site.expr.tokens),
                place(&site.body, site.expr.anchor)
            ));
        }
        match Updates::new(self).repeated(of).first() {
            Some(own) => {
                let (text, at) = (own.site.body.unit.text(own.place.tokens), place(&own.site.body, own.place.anchor));
                Err(format!("`{text}` at {at} is a plain write, which an abort would not undo"))
            }
            None => Ok(true),
        }
    }
}
