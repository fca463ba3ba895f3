//! Finds the critical sections of each `pthread_mutex` and of each name of `omp critical`.
//!
//! A lock is only offered for conversion with all of its sections, so every use of it is accounted for.

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::{Expr, ExprKind, Stmt};
use parlens_syntax::{Node, Pragma};

use super::body::{Body, Transaction};
use super::calls::called;
use super::catalogue::Transactions;
use super::data::argument;
use super::region::{Boundary, Layout, Region};
use super::restore::stays_in_block;
use crate::facts::ids::{FunctionId, Symbol};
use crate::facts::openmp;
use crate::place::Location;
use parlens_syntax::control::{Step, spread};

pub(crate) struct Section<'a> {
    pub body: Rc<Body<'a>>,
    pub region: Region,
    /// The directive and its statement, unless a mutex guards the section.
    pub critical: Option<(&'a Pragma, &'a Stmt)>,
}

impl<'a> Section<'a> {
    pub fn transaction(&self) -> Transaction<'_, 'a> {
        Transaction { body: &self.body, region: &self.region }
    }

    pub fn first_token(&self) -> u32 {
        self.critical
            .map(|found| found.1.tokens)
            .or(self.transaction().begin().map(|call| call.tokens))
            .unwrap_or_default()
            .start
    }
}

#[derive(Default)]
pub(crate) struct Lock<'a> {
    pub name: String,
    pub sections: Vec<Section<'a>>,
    /// The lock calls or directives, where the refactoring is offered.
    pub places: Vec<Location>,
    /// Why its sections may not be all there is to it.
    pub doubt: Option<String>,
    /// Files that are not here may take it too.
    pub is_external: bool,
}

pub(crate) fn line_of(body: &Body, expr: &Expr) -> String {
    format!("line {}", body.location(expr).start().line)
}

impl<'a> Transactions<'_, 'a> {
    /// The mutex that a call is given as `&name`.
    fn mutex(&self, from: FunctionId, call: &Expr) -> Option<Symbol> {
        let ExprKind::AddressOf(place) = &argument(call, 0)?.kind else { return None };
        let id = place.variable().filter(|&id| !self.program.unit(from.unit).variable(id).is_local())?;
        Some(self.program.symbol(from.unit, id))
    }

    fn add_sections(&self, lock: &mut Lock<'a>, symbol: Symbol, id: FunctionId) {
        let names = |expr: &Expr| expr.variable().is_some_and(|own| self.program.symbol(id.unit, own) == symbol);
        if !Node::Stmt(&self.program.function(id).body).any_expr(&names) {
            return;
        }
        let body = self.body(id);
        let own = |call: &Expr| self.mutex(id, call) == Some(symbol);
        let boundary = |call: &Expr| match self.library_name(id, call) {
            "pthread_mutex_lock" if own(call) => Some(Boundary::Begin),
            "pthread_mutex_unlock" if own(call) => Some(Boundary::End),
            _ => self.escapes(id, call).then_some(Boundary::Escape),
        };
        let layout = Layout::new(body.unit, body.function, &body.graph, &boundary);
        let mut accounted = Vec::new();
        for (at, call) in body.steps().filter_map(|(at, step)| Some((at, step.call()?))).filter(|step| own(step.1)) {
            let paired = match boundary(call) {
                Some(Boundary::Begin) => !layout.open[at],
                Some(Boundary::End) => !layout.closed[at],
                _ => ["pthread_mutex_init", "pthread_mutex_destroy"].contains(&self.library_name(id, call)),
            };
            accounted.extend(paired.then_some(call.tokens));
        }
        Node::Stmt(&body.function.body).each_expr(&mut |expr| {
            if names(expr) && !accounted.iter().any(|call| call.contains(expr.anchor)) {
                let waits = body
                    .steps()
                    .filter_map(|step| step.1.call())
                    .any(|call| call.tokens.contains(expr.anchor) && called(call).starts_with("pthread_cond_"));
                let how = if waits {
                    "a condition wait uses it"
                } else {
                    "it is used other than in a paired lock and unlock"
                };
                lock.doubt.get_or_insert(format!("{how} on {}", line_of(&body, expr)));
            }
        });
        for region in layout.regions {
            let section = Section { body: body.clone(), region, critical: None };
            let sometimes = section.region.inside.iter().any(|&at| layout.closed[at] && body.step(at).expr().is_some());
            if let Some(begin) = section.transaction().begin().filter(|_| sometimes || !section.region.leaks.is_empty())
            {
                lock.doubt.get_or_insert(format!(
                    "the section on {} is not locked and unlocked on every path",
                    line_of(&body, begin)
                ));
            }
            if let Some(begin) = section.transaction().begin().filter(|_| !stays_in_block(section.transaction())) {
                lock.doubt.get_or_insert(format!(
                    "the section on {} runs on outside the block in which it starts, as when a loop drops the lock and takes it again",
                    line_of(&body, begin)
                ));
            }
            lock.sections.push(section);
        }
    }

    pub(crate) fn locks(&self) -> Vec<Lock<'a>> {
        let (mut mutexes, mut others) = (BTreeMap::<Symbol, Lock>::new(), BTreeMap::<String, Lock>::new());
        let has_pragmas =
            self.program.units().any(|unit| self.program.unit(unit).pragmas.iter().any(|one| one.is_openmp()));
        if !has_pragmas && !self.program.may_name(|name| name == "pthread_mutex_lock") {
            return Vec::new();
        }
        for id in self.program.functions() {
            let (unit, function) = (self.program.unit(id.unit), self.program.function(id));
            Node::Stmt(&function.body).each_expr(&mut |call| {
                let Some(operand) = argument(call, 0)
                    .filter(|_| called(call) == "pthread_mutex_lock" && !self.library_name(id, call).is_empty())
                else {
                    return;
                };
                let name = format!("`{}`", unit.text(operand.tokens).trim_start_matches('&'));
                let lock = match self.mutex(id, call) {
                    Some(symbol) => mutexes.entry(symbol).or_default(),
                    None => others.entry(name.clone()).or_insert_with(|| Lock {
                        doubt: Some(
                            "it is not a global or static variable, so its other sections cannot be found".into(),
                        ),
                        ..Lock::default()
                    }),
                };
                lock.name = name;
                lock.places.push(Location::of(unit, call.tokens));
            });
            for (directive, stmt) in openmp::constructs(unit, &function.body)
                .into_iter()
                .filter(|found| found.0.is("critical") && !openmp::is_own_guard(found.0.pragma))
            {
                let label = directive.clause("critical").and_then(<[_]>::first).map(|name| format!("({})", name.text));
                let name = format!("`omp critical{}`", label.unwrap_or_default());
                let (lock, body) = (others.entry(name.clone()).or_default(), self.body(id));
                (lock.name, lock.is_external) = (name, true);
                lock.places.push(Location::of_span(unit, directive.pragma.span));
                let Some(&(begin, end)) = body.graph.statements.get(&stmt.tokens.start) else { continue };
                let reached = spread(&body.graph.next, [begin], |at| at != end);
                let inside: Vec<usize> =
                    (0..reached.len()).filter(|&at| reached[at] && at != begin && at != end).collect();
                if inside.iter().any(
                    |&at| matches!(body.step(at), Step::Jump(_, to) if to < stmt.tokens.start || to > stmt.tokens.end),
                ) {
                    lock.doubt = Some("a jump leaves one of its sections".into());
                }
                let region = Region { begin, inside, ends: vec![end], leaks: Vec::new() };
                lock.sections.push(Section { body, region, critical: Some((directive.pragma, stmt)) });
            }
        }
        for (&symbol, lock) in &mut mutexes {
            lock.is_external = matches!(symbol, Symbol::External(_));
            self.program.functions().into_iter().for_each(|id| self.add_sections(lock, symbol, id));
            let holds = |unit| {
                let names = |expr: &Expr| expr.variable().is_some_and(|own| self.program.symbol(unit, own) == symbol);
                let mut values =
                    self.program.unit(unit).variables.iter().filter_map(|variable| variable.initializer.as_ref());
                values.any(|value| Node::Expr(value).any_expr(&names))
            };
            if self.program.units().any(holds) {
                lock.doubt = Some("an initialiser holds its address".into());
            }
        }
        mutexes.into_values().chain(others.into_values()).collect()
    }
}
