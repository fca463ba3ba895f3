//! Walks statements, with the directives that stand before them.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};

use super::expression::Test;
use super::fault::Faults;
use super::record::Point;
use super::value::{DOUBT, GUESS, Kind, THREAD, Value};
use super::walker::{Flow, Walker};
use crate::facts::first_call;
use crate::facts::ids::FunctionId;
use crate::facts::openmp::Directive;
use crate::facts::shape::items;

impl<'a> Walker<'_, 'a> {
    /// Whether an arm stores one side of its comparison in the other, as in `if (x > most) most = x;`.
    fn replaces_side(&self, condition: &Expr, arm: &Stmt) -> bool {
        let ExprKind::Binary(op, left, right) = &condition.kind else { return false };
        let alike = |a: &Expr, b: &Expr| self.unit().is_spelled_alike(a.tokens, b.tokens);
        let replaces = |expr: &Expr| {
            let ExprKind::Assign { op: None, target, value } = &expr.kind else { return false };
            [[left, right], [right, left]].iter().any(|[old, new]| alike(old, target) && alike(new, value))
        };
        op.is_comparison() && Node::Stmt(arm).any_expr(&replaces)
    }

    /// Whether a team meets a block that only a first call runs, and that the code before the regions may have run.
    fn may_be_set_up(&self, condition: &Expr, block: &Stmt) -> bool {
        let root = self.frames[0].function;
        let pragmas = || self.program.unit(root.unit).pragmas_within(self.program.function(root).body.tokens).iter();
        self.team.is_some()
            && first_call::runs_once(self.program, self.function(), condition, block)
            && pragmas().find(|own| own.is_openmp()).is_some_and(|first| {
                first_call::called_before(self.program, root, first.before).contains(&self.function())
            })
    }

    /// Walks a function outside any team. Gives the faults of its regions, and whether anything was guessed.
    pub(super) fn root(mut self, function: FunctionId) -> (Faults<'a>, bool) {
        self.enter(function, None, &[]);
        (self.faults, self.guessed > 0)
    }

    pub(super) fn statement(&mut self, stmt: &'a Stmt) -> Flow {
        self.fuel = self.fuel.saturating_sub(1);
        if self.fuel == 0 {
            return Flow::Stop;
        } else if stmt.tokens.is_empty() {
            return Flow::On;
        }
        self.directed(&Vec::from_iter(Directive::before(self.unit(), stmt.tokens.start)), stmt)
    }

    fn gap(&mut self, stmt: &'a Stmt, is_after: bool) {
        let point = Point::Gap { at: self.within(stmt), is_after, depth: self.depth };
        if let Some(team) = self
            .team
            .as_mut()
            .filter(|_| !self.context.is_divergent && !self.context.is_alone && self.context.locks.is_empty())
        {
            team.thread.points.push(point);
        }
    }

    pub(super) fn sequence(&mut self, all: &'a [Stmt]) -> Flow {
        let (outer, mut flow) = (self.item, Flow::On);
        self.depth += 1;
        for stmt in all {
            // A jump may lead to a label further down.
            if flow != Flow::On && (self.team.is_some() || !matches!(stmt.kind, StmtKind::Label(..))) {
                continue;
            }
            self.item = Some(self.within(stmt));
            self.gap(stmt, false);
            flow = self.statement(stmt);
        }
        all.last().filter(|_| flow == Flow::On).inspect(|last| self.gap(last, true));
        (self.depth, self.item) = (self.depth - 1, outer);
        flow
    }

    fn switch(&mut self, stmt: &'a Stmt, value: &Value, body: &'a Stmt) -> Flow {
        let (entry, instance, choices) = (self.context.clone(), self.instance(stmt.tokens.start), self.choices);
        // The values of the labels are not kept, so an index or a number may single out one thread.
        let doubt = DOUBT | value.taint | if matches!(value.kind, Kind::Int(_)) { THREAD } else { 0 };
        let arms = items(body).chunk_by(|_, next| !matches!(next.kind, StmtKind::Case { .. }));
        self.choices += 1;
        for (number, arm) in (0..).zip(arms) {
            self.resume(&entry);
            self.forget_changes(Node::Stmt(body), false);
            let (before, own) = (self.memory.clone(), self.change());
            (own.doubt, own.is_divergent) = (own.doubt | doubt, true);
            own.forks.push((instance, number));
            self.sequence(arm);
            self.memory.merge(before, doubt);
        }
        self.resume(&entry);
        self.choices = choices;
        if Node::Stmt(body).any_stmt(&|inner| matches!(inner.kind, StmtKind::Return(_) | StmtKind::Continue)) {
            self.change().doubt |= doubt;
            self.choices += 1;
        }
        Flow::On
    }

    /// Walks a statement without its directives.
    pub(super) fn plain(&mut self, stmt: &'a Stmt) -> Flow {
        let jump = |this: &mut Self| {
            this.jumps |= this.context.doubt | if this.context.conditions.is_empty() { 0 } else { THREAD };
            Flow::Jump
        };
        match &stmt.kind {
            StmtKind::Empty | StmtKind::Goto(_) | StmtKind::ComputedGoto(_) => {}
            StmtKind::Expr(expr) => {
                self.value(expr);
                if self.program.never_returns(self.function(), expr, 0) {
                    return Flow::Stop;
                }
            }
            StmtKind::Declare(all) => {
                for (id, initializer) in all.iter().filter_map(|one| Some((one.variable?, one.initializer.as_ref()))) {
                    let (object, ty) = (self.declare(id), &self.unit().variable(id).ty);
                    if let Some(value) = initializer.map(|value| self.value(value)).filter(|_| ty.is_scalar()) {
                        let value = self.converted(value, ty);
                        self.put(&Value::address(object), value, ty.size(&self.unit().records).map(i128::from));
                    }
                }
            }
            StmtKind::Block(all) => {
                let flow = self.sequence(all);
                for directive in Directive::before(self.unit(), stmt.tokens.end - 1).filter(|_| flow == Flow::On) {
                    self.stand_alone(&directive);
                }
                return flow;
            }
            StmtKind::If { condition, yes, no: None } if self.may_be_set_up(condition, yes) => {}
            StmtKind::If { condition, yes, no } => {
                let mut test = self.test(condition);
                // A guess at the best value so far must not hide the store that changes it.
                if test.taint & GUESS != 0 && test.outcome().is_some() && self.replaces_side(condition, yes) {
                    test = Test::unknown(test.taint);
                }
                return self.choose(&test, stmt.tokens.start, &mut |this, holds| {
                    if holds { Some(yes) } else { no.as_ref() }.map_or(Flow::On, |arm| this.statement(arm))
                });
            }
            StmtKind::Loop(found) => return self.repetition(stmt, found),
            StmtKind::Switch { value, body } => {
                let value = self.value(value);
                return self.switch(stmt, &value, body);
            }
            StmtKind::Case { body, .. } => return self.statement(body),
            StmtKind::Label(_, body) => {
                self.forget_changes(Node::Stmt(&self.program.function(self.function()).body), false);
                return self.statement(body);
            }
            StmtKind::Break | StmtKind::Continue => return jump(self),
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Value::default(), |value| self.value(value));
                let exit = (
                    self.memory.clone(),
                    value,
                    self.context.doubt | if self.context.conditions.is_empty() { 0 } else { THREAD },
                );
                self.frame().exits.push(exit);
                return jump(self);
            }
            StmtKind::Unreadable(..) => {
                self.forget_changes(Node::Stmt(stmt), false);
                self.wait();
            }
        }
        Flow::On
    }
}
