//! Walks loops: once with a symbol for the index, or a few times over if the team divides work or waits in them.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Loop, LoopKind, Stmt, StmtKind};

use super::expression::Test;
use super::value::{Condition, DOUBT, GUESS, Kind, SYNC, THREAD, Taint, Value};
use super::walker::{Flow, Valuation, Walker};
use crate::algebra::Poly;
use crate::facts::header::Header;
use crate::facts::shape::jumps;

/// How many iterations of a loop with barriers or tasks are walked.
const UNROLLED: usize = 3;

/// The iterations of a counted loop, as one of them.
pub(super) struct Counted {
    /// Its number from 0, and the index then.
    pub number: Poly,
    pub index: Value,
    pub count: Option<i128>,
    pub taint: Taint,
    pub is_bounded: bool,
}

impl<'a> Walker<'_, 'a> {
    /// Evaluates a header, and adds its bounds to the path. With an unknown bound there are `least` iterations.
    pub(super) fn count(&mut self, header: &Header<'a>, least: i128) -> Counted {
        let (start, mut bound) = (self.value(header.start), self.value(header.bound));
        // A negative bound is a large one where the comparison is unsigned.
        let compared = self.unit().variable(header.index).ty.common(&header.bound.ty);
        if let (Some(negative @ ..0), Some(bytes @ ..=8), true) =
            (header.bound.constant().or(bound.constant()), compared.size(&[]), compared.is_unsigned())
        {
            bound = Value::int(negative + (1 << (8 * bytes)), bound.taint);
        }
        let amount = header.step.amount.map_or(Value::int(1, 0), |amount| self.value(amount));
        let (taint, sign) = (start.taint | bound.taint | amount.taint, if header.step.up { 1 } else { -1 });
        let step =
            amount.constant().map(|amount| amount * sign).filter(|&step| step != 0 && (step > 0) == header.ascends());
        let is_inclusive = matches!(header.comparison, BinaryOp::LessEqual | BinaryOp::GreaterEqual);
        let room = match (&start.kind, &bound.kind, step) {
            (Kind::Pointer(..), _, Some(step)) if start.kind == bound.kind && !is_inclusive => {
                Some(((-1).into(), step.abs()))
            }
            (Kind::Int(start), Kind::Int(bound), Some(step)) => {
                Some(((bound - start).scaled(step.signum()).plus(i128::from(is_inclusive) - 1), step.abs()))
            }
            _ => None,
        };
        let last = room.as_ref().map_or(least - 1, |(room, step)| self.atoms.range(room).1.div_euclid(*step));
        let number = self.atoms.add((0, last.max(0)), Vec::new());
        let within = room.as_ref().map_or((-&number).plus(last), |(room, step)| room - &number.scaled(*step));
        self.change().conditions.extend([number.clone(), within].map(Condition::NotNegative));
        let index = match (&start.kind, step) {
            (Kind::Int(first), Some(step)) => {
                Value::int(first + &number.scaled(step), start.taint | amount.taint | bound.taint & GUESS)
            }
            _ => Value::unknown(taint),
        };
        let count = room.as_ref().and_then(|(room, _)| room.constant()).map(|_| (last + 1).max(0));
        Counted { number, index, count, taint, is_bounded: room.is_some() }
    }

    fn rest_of_iteration(&mut self, found: &'a Loop) -> Flow {
        let path = self.context.clone();
        let flow = self.statement(&found.body);
        self.resume(&path);
        found.step.iter().for_each(|step| _ = self.value(step));
        flow
    }

    fn loop_test(&mut self, found: &'a Loop) -> Test {
        found.condition.as_ref().map_or(Test::known(true, 0), |condition| self.test(condition))
    }

    /// Walks the first iterations with the values that they have.
    fn unrolled(&mut self, stmt: &'a Stmt, found: &'a Loop, leaves: bool) {
        let progress =
            |this: &Self| this.team.as_ref().map_or((0, 0), |team| (team.thread.phase, team.thread.tasks.len()));
        let (before, mut is_over, has_continue) =
            (progress(self), false, crate::facts::shape::continues(Node::Stmt(&found.body)));
        for round in 0..=UNROLLED {
            let test =
                if round == 0 && found.kind == LoopKind::Do { Test::known(true, 0) } else { self.loop_test(found) };
            is_over = test.outcome() == Some(false);
            if is_over || round == UNROLLED {
                break;
            } else if test.outcome().is_none() && test.taint & (THREAD | SYNC) != 0 {
                self.change().doubt |= DOUBT | test.taint;
                self.jumps |= test.taint;
            }
            (test.taint & THREAD != 0).then(|| self.change().is_divergent = true);
            let path = self.context.clone();
            let flow = self.statement(&found.body);
            has_continue.then(|| self.forget_changes(Node::Stmt(&found.body), false));
            // After a way out that was not taken, the next iteration is as doubtful as the rest of this one.
            let doubt = if leaves { self.context.doubt & (THREAD | SYNC) } else { 0 };
            self.resume(&path);
            (doubt != 0).then(|| self.change().doubt |= doubt | DOUBT);
            if flow != Flow::On && (leaves || flow == Flow::Stop) {
                break;
            }
            found.step.iter().for_each(|step| _ = self.value(step));
        }
        if !is_over || leaves {
            self.forget_changes(Node::Stmt(stmt), false);
            self.skip_iterations(stmt, before);
        }
    }

    fn once(&mut self, stmt: &'a Stmt, found: &'a Loop, leaves: bool) {
        let first = match found.kind {
            LoopKind::Do => Test::known(true, 0),
            _ => {
                let (memory, context) = (self.memory.clone(), self.context.clone());
                let test = self.quietly(|this| this.loop_test(found));
                (self.memory, self.context) = (memory, context);
                test
            }
        };
        if first.outcome() == Some(false) {
            self.loop_test(found);
            return;
        }
        self.forget_changes(Node::Stmt(stmt), true);
        let test = if found.kind == LoopKind::Do { first.clone() } else { self.loop_test(found) };
        if first.outcome().is_none() {
            let (side, own) = (first.sides[1].clone().unwrap_or_default(), self.change());
            own.conditions.extend(side.conditions);
            own.doubt |= side.doubt | test.taint & SYNC;
            self.choices += 1;
        }
        let held = self.context.locks.clone();
        self.change().is_divergent = true;
        self.rest_of_iteration(found);
        let after = self.context.locks.clone();
        let again =
            if found.kind == LoopKind::Do { self.loop_test(found) } else { self.quietly(|this| this.loop_test(found)) };
        // The test may take a lock, and a way out may keep one.
        if found.kind != LoopKind::Do {
            self.change().locks = if leaves && held.len() > after.len() { held } else { after };
        }
        self.jumps |= (test.taint | again.taint) & SYNC;
    }

    fn counted(&mut self, stmt: &'a Stmt, found: &'a Loop, header: &Header<'a>, leaves: bool) {
        let counted = self.count(header, 1);
        let target = found.step.as_ref().and_then(|step| step.assigned());
        let place = Value::address(self.variable(header.index));
        self.forget_changes(Node::Stmt(stmt), true);
        target.inspect(|target| self.store(&place, target, counted.index.clone()));
        if counted.count == Some(0) {
            return;
        }
        // A guessed bound may be far too high for what the body does, unless it is the thread's share.
        let is_modest = self.valuation != Valuation::Equal && counted.taint & (GUESS | THREAD) == GUESS;
        let own = self.change();
        own.conditions.extend((is_modest || leaves).then(|| Condition::NotNegative(-&counted.number)));
        own.doubt |= if counted.is_bounded { 0 } else { DOUBT | counted.taint };
        own.is_divergent = true;
        self.choices += u32::from(counted.count.is_none());
        self.rest_of_iteration(found);
    }

    pub(super) fn repetition(&mut self, stmt: &'a Stmt, found: &'a Loop) -> Flow {
        let (entry, outer_jumps, choices) = (self.context.clone(), std::mem::take(&mut self.jumps), self.choices);
        let exits = jumps(found, &self.program.function(self.function()).body);
        let (leaves, returns) =
            (!exits.is_empty(), exits.iter().any(|jump| matches!(jump.stmt.kind, StmtKind::Return(_))));
        let changes = |id| {
            Node::Stmt(&found.body).any_expr(&|expr| expr.assigned().and_then(|target| target.variable()) == Some(id))
        };
        let header = Header::of(self.unit(), found).ok().filter(|header| {
            !changes(header.index) && !Node::Expr(header.bound).any_expr(&|part| part.variable().is_some_and(changes))
        });
        let is_block =
            found.kind == LoopKind::Do && found.condition.as_ref().and_then(|test| test.constant()) == Some(0);
        if is_block {
            self.statement(&found.body);
        } else if self.team.is_none() {
            let inside = parlens_syntax::TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
            if !self.unit().pragmas_within(inside).is_empty() {
                found.init.iter().for_each(|init| _ = self.plain(init));
                let start = header.map(|header| (header.index, self.peek(header.index).tainted(GUESS)));
                self.forget_changes(Node::Stmt(stmt), false);
                if let Some((index, start)) = start {
                    let (place, bytes) = (
                        Value::address(self.variable(index)),
                        self.unit().variable(index).ty.size(&self.unit().records),
                    );
                    self.put(&place, start, bytes.map(i128::from));
                    self.guessed += 1;
                }
                // What an iteration leaves in pointers shows in the next.
                let moves_pointer = |item: &Stmt| matches!(&item.kind, StmtKind::Expr(expr) if expr.assigned().is_some_and(|target| target.variable().is_some() && target.ty.is_pointer()));
                if self.statement(&found.body) == Flow::On
                    && !leaves
                    && crate::facts::shape::items(&found.body).iter().any(moves_pointer)
                {
                    found.step.iter().for_each(|step| _ = self.value(step));
                    self.statement(&found.body);
                }
            }
        } else if self.survey.is_structured(self.function().unit, stmt) {
            found.init.iter().for_each(|init| _ = self.plain(init));
            self.unrolled(stmt, found, leaves);
        } else if let Some(header) = header {
            let is_declared = found.init.as_ref().is_some_and(|init| matches!(init.kind, StmtKind::Declare(_)));
            is_declared.then(|| self.declare(header.index));
            self.counted(stmt, found, &header, leaves);
        } else {
            found.init.iter().for_each(|init| _ = self.plain(init));
            self.once(stmt, found, leaves);
        }
        if !is_block || leaves {
            self.forget_changes(Node::Stmt(stmt), false);
        }
        let own_jumps = std::mem::replace(&mut self.jumps, outer_jumps);
        self.resume(&entry);
        self.choices = choices + u32::from(returns);
        (own_jumps & SYNC != 0 && (header.is_none() || leaves)).then(|| self.wait());
        if returns {
            self.change().doubt |= DOUBT | own_jumps;
            self.jumps |= own_jumps;
            // The walk has seen one of the iterations in which it may return.
            self.frame().exits.iter_mut().for_each(|exit| exit.1 = Value::unknown(exit.1.taint | own_jumps & !DOUBT));
        }
        Flow::On
    }
}
