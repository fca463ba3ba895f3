//! Reads the statements that take and release locks, and says which lock each means.
//!
//! Locks are told apart by where they are kept: in a variable, or in a member of a struct. All the elements of an
//! array, and that member in all such structs, are one class, and are converted together.

use std::cell::RefCell;

use parlens_syntax::control::Step;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, LoopKind, Stmt, StmtKind, UnaryOp, VariableId};
use parlens_syntax::{Name, Node};
use rustc_hash::FxHashMap;

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, base_of, owner};
use super::retry::lent;
use crate::facts::ids::{Callee, FunctionId, Symbol};
use crate::facts::library::{Effect, listed};

pub(crate) const TAKES: &str =
    "pthread_mutex_lock pthread_spin_lock pthread_rwlock_rdlock pthread_rwlock_wrlock mtx_lock";
const RELEASES: &str = "pthread_mutex_unlock pthread_spin_unlock pthread_rwlock_unlock mtx_unlock";
pub(crate) const PREPARES: &str = "pthread_mutex_init pthread_mutex_destroy pthread_spin_init pthread_spin_destroy \
    pthread_rwlock_init pthread_rwlock_destroy mtx_init mtx_destroy";

/// How many variables and calls lie between a lock and its use.
const REACH: u32 = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Variable(Symbol),
    /// The members of the struct, and the one that holds the lock or points to it.
    Member(Vec<Name>, Name),
}

#[derive(Clone, PartialEq)]
enum Operand {
    Class(Class),
    Parameter(usize),
    Unknown,
}

/// What a statement or a function does, if it does nothing but take locks or release them.
#[derive(Clone, Default)]
struct Conduct {
    /// The calls on each path: positive if they take.
    depth: i32,
    /// The locks that each of those calls takes or releases, or 0 if there is none.
    weight: i32,
    operands: Vec<Operand>,
}

impl Conduct {
    fn then(mut self, next: Conduct) -> Option<Conduct> {
        (self.depth * next.depth >= 0 && (self.weight == next.weight || self.weight * next.weight == 0))
            .then_some(())?;
        self.operands.extend(next.operands);
        Some(Conduct { depth: self.depth + next.depth, weight: self.weight.max(next.weight), ..self })
    }
}

/// A statement that does nothing but take locks, or release them. A conversion replaces it.
#[derive(Clone)]
pub(crate) struct Crossing<'a> {
    pub stmt: &'a Stmt,
    pub depth: i32,
    pub weight: i32,
    /// `None` for a lock whose origin is not known.
    pub classes: Vec<Option<Class>>,
    /// The variable that gets the call's result.
    pub result: Option<VariableId>,
}

pub(crate) struct Locking<'l, 'p, 'a> {
    pub facts: &'l Transactions<'p, 'a>,
    wrappers: RefCell<FxHashMap<FunctionId, Option<Conduct>>>,
}

/// The value that a condition compares with zero.
fn tested(condition: &Expr) -> &Expr {
    match &condition.without_casts().kind {
        ExprKind::Unary(UnaryOp::Not, inner) => tested(inner),
        ExprKind::Binary(op, left, right) if op.is_comparison() && right.constant() == Some(0) => tested(left),
        ExprKind::Binary(BinaryOp::Equal | BinaryOp::NotEqual, left, right) if left.constant() == Some(0) => {
            tested(right)
        }
        _ => condition.without_casts(),
    }
}

impl<'l, 'p, 'a> Locking<'l, 'p, 'a> {
    pub fn new(facts: &'l Transactions<'p, 'a>) -> Self {
        Locking { facts, wrappers: RefCell::default() }
    }

    /// The class that an expression names itself, if it is a variable or a member.
    pub fn named(&self, body: &Body, expr: &Expr) -> Option<Class> {
        match &expr.kind {
            &ExprKind::Variable(id) => Some(Class::Variable(self.facts.program.symbol(body.id.unit, id))),
            ExprKind::Member { field, .. } => {
                Some(Class::Member(owner(body.unit, expr)?.fields.iter().map(|own| own.name).collect(), field.name))
            }
            _ => None,
        }
    }

    fn operand(&self, body: &Body<'a>, pointer: &Expr, reach: u32) -> Operand {
        let base = base_of(pointer);
        let is_same_type = |base: &Expr| {
            let [own, whole] = [base, pointer].map(|expr| expr.ty.target().map(|to| &to.innermost_element().kind));
            own.is_some() && own == whole
        };
        let named = |expr| self.named(body, expr).map_or(Operand::Unknown, Operand::Class);
        match (lent(base).unwrap_or(base), base.variable()) {
            _ if reach == 0 || !is_same_type(base) => Operand::Unknown,
            (Expr { kind: ExprKind::Index { base: all, .. } | ExprKind::Deref(all), .. }, _)
                if lent(base).is_some() =>
            {
                self.operand(body, all, reach - 1)
            }
            (_, Some(id)) if base.ty.is_pointer() && body.unit.variable(id).is_local() => {
                let is_fixed = body.definitions(id).is_empty() && body.unit.variable(id).is_register();
                match (body.parameter(id), body.only_value(id)) {
                    (Some(index), _) if is_fixed => Operand::Parameter(index),
                    (_, Some(value)) => self.operand(body, value, reach - 1),
                    _ => Operand::Unknown,
                }
            }
            (Expr { kind: ExprKind::Call { .. }, .. }, _) => match self.facts.program.target(body.id.unit, base) {
                Some(Callee::Defined(id)) => {
                    let callee = self.facts.body(id);
                    let found = self.only_result(&callee).map(|value| self.operand(&callee, value, reach - 1));
                    found.filter(|own| matches!(own, Operand::Class(_))).unwrap_or(Operand::Unknown)
                }
                _ => Operand::Unknown,
            },
            (place, _) => named(place),
        }
    }

    /// The value of a function's one `return`, if all its calls are known.
    pub fn only_result(&self, body: &Body<'a>) -> Option<&'a Expr> {
        let mut results = Vec::new();
        Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
            if let StmtKind::Return(Some(value)) = &stmt.kind {
                results.push(value);
            }
        });
        let [only] = results[..] else { return None };
        let [own, given] = [&body.function.result, &only.ty].map(|ty| ty.target().map(|to| &to.kind));
        (own.is_some() && own == given && self.facts.has_only_known_callers(body.id)).then_some(only)
    }

    /// A parameter has the class that all callers agree on.
    fn resolved(&self, body: &Body<'a>, operand: Operand, reach: u32) -> Option<Class> {
        match operand {
            Operand::Class(class) => Some(class),
            Operand::Parameter(index) if reach > 0 && self.facts.has_only_known_callers(body.id) => {
                let mut classes = self.facts.callers(body.id).iter().map(|&(caller, call)| {
                    let caller = self.facts.body(caller);
                    self.resolved(&caller, self.operand(&caller, argument(call, index)?, REACH), reach - 1)
                });
                let first = classes.next()??;
                classes.all(|other| other.as_ref() == Some(&first)).then_some(first)
            }
            _ => None,
        }
    }

    /// The class of the locks that a pointer can lead to.
    pub fn class(&self, body: &Body<'a>, pointer: &Expr) -> Option<Class> {
        self.resolved(body, self.operand(body, pointer, REACH), REACH)
    }

    /// Whether leaving an expression out changes nothing.
    fn is_inert(&self, body: &Body<'a>, expr: &Expr, reach: u32) -> bool {
        !Node::Expr(expr).any_expr(&|part| match part.kind {
            ExprKind::Call { .. } => !self.is_inert_call(body.id, part, reach),
            _ => part.assigned().is_some() || matches!(part.kind, ExprKind::Unknown(..) | ExprKind::Statements(_)),
        })
    }

    fn is_inert_call(&self, from: FunctionId, call: &Expr, reach: u32) -> bool {
        match self.facts.program.target(from.unit, call) {
            Some(Callee::Library(Effect::Pure | Effect::Identity | Effect::Table | Effect::ThreadQuery)) => true,
            Some(Callee::Library(Effect::Memory(touches))) => touches.iter().all(|touch| !touch.write),
            Some(Callee::Defined(id)) if reach > 0 => {
                let callee = self.facts.body(id);
                let is_local = |place: &Expr| place.container().is_some_and(|id| callee.unit.variable(id).is_local());
                !callee.is_partial()
                    && !self.facts.aside(&callee, callee.function.tokens).acts()
                    && callee.steps().all(|(_, step)| match step {
                        Step::Access(access) => !access.write || is_local(access.place),
                        Step::Call(inner) => self.is_inert_call(id, inner, reach - 1),
                        _ => true,
                    })
            }
            _ => false,
        }
    }

    /// What a function does, if it only takes or releases locks for its caller.
    fn wrapper(&self, id: FunctionId) -> Option<Conduct> {
        if let Some(known) = self.wrappers.borrow().get(&id) {
            return known.clone();
        }
        self.wrappers.borrow_mut().insert(id, None);
        let (program, function) = (self.facts.program, self.facts.program.function(id));
        let locks = |call: &Expr| match program.target(id.unit, call) {
            Some(Callee::Defined(inner)) => self.wrapper(inner).is_some(),
            Some(_) => [TAKES, RELEASES].iter().any(|names| listed(names, self.facts.library_name(id, call))),
            None => false,
        };
        Node::Stmt(&function.body).any_expr(&locks).then_some(())?;
        let (body, StmtKind::Block(items)) = (self.facts.body(id), &function.body.kind) else { return None };
        let mut conduct = Conduct::default();
        for (at, item) in items.iter().enumerate() {
            conduct = conduct.then(match &item.kind {
                // A caller takes the result for that of a lock that succeeds.
                StmtKind::Return(Some(value)) if at + 1 == items.len() => self.outcome(&body, value, true)?,
                _ => self.conduct(&body, item, true)?,
            })?;
        }
        let is_whole = conduct.depth != 0 && !body.is_partial() && !self.facts.aside(&body, function.tokens).acts();
        let weight = conduct.weight * conduct.depth.abs();
        let found = is_whole.then(|| Conduct { depth: conduct.depth.signum(), weight, ..conduct });
        self.wrappers.borrow_mut().insert(id, found.clone());
        found
    }

    pub fn is_wrapper(&self, id: FunctionId) -> bool {
        self.wrapper(id).is_some()
    }

    fn call(&self, body: &Body<'a>, call: &Expr) -> Option<Conduct> {
        let name = self.facts.library_name(body.id, call);
        let own = match self.facts.program.target(body.id.unit, call)? {
            Callee::Defined(id) => self.wrapper(id)?,
            _ if name.is_empty() => return None,
            _ => {
                let depth = i32::from(listed(TAKES, name)) - i32::from(listed(RELEASES, name));
                Some(Conduct { depth, weight: 1, operands: vec![Operand::Parameter(0)] }).filter(|_| depth != 0)?
            }
        };
        let passed = |operand| match operand {
            Operand::Parameter(at) => argument(call, at).map_or(Operand::Unknown, |own| self.operand(body, own, REACH)),
            other => other,
        };
        Some(Conduct { operands: own.operands.into_iter().map(passed).collect(), ..own })
    }

    /// For a call that takes or releases locks: whether it takes them, and their classes.
    pub fn locks_of(&self, body: &Body<'a>, call: &Expr) -> Option<(bool, Vec<Option<Class>>)> {
        let Conduct { depth, operands, .. } = self.call(body, call)?;
        Some((depth > 0, operands.into_iter().map(|own| self.resolved(body, own, REACH)).collect()))
    }

    /// For a value that is zero when the locks work: such a call, or a local that holds its result.
    fn outcome(&self, body: &Body<'a>, value: &Expr, is_inner: bool) -> Option<Conduct> {
        let value = value.without_casts();
        let holds_result = |id| {
            let is_result = |own: &Expr| own.constant() == Some(0) || self.call(body, own.without_casts()).is_some();
            body.unit.variable(id).is_register()
                && body.parameter(id).is_none()
                && body.definitions(id).iter().all(|own| own.is_some_and(is_result))
        };
        match &value.kind {
            ExprKind::Int(0) => Some(Conduct::default()),
            &ExprKind::Variable(id) => holds_result(id).then(Conduct::default),
            ExprKind::Assign { op: None, target, value } if is_inner && holds_result(target.variable()?) => {
                self.outcome(body, value, is_inner)
            }
            ExprKind::Call { arguments, .. } => {
                self.call(body, value).filter(|_| arguments.iter().all(|own| self.is_inert(body, own, REACH)))
            }
            _ => None,
        }
    }

    /// `is_inner` is for a statement whose locals end with the crossing.
    fn conduct(&self, body: &Body<'a>, stmt: &Stmt, is_inner: bool) -> Option<Conduct> {
        let branch = |own: Option<&Stmt>| own.map_or(Some(Conduct::default()), |own| self.conduct(body, own, is_inner));
        let fails = |own: &Stmt| body.graph.statements.get(&own.tokens.start).is_some_and(|at| !body.survives[at.0]);
        match &stmt.kind {
            StmtKind::Empty => Some(Conduct::default()),
            StmtKind::Block(items) => items.iter().try_fold(Conduct::default(), |all, item| {
                let is_own = |id| stmt.tokens.contains(body.unit.variable(id).token);
                let sets_outer = |expr: &Expr| expr.assigned().and_then(Expr::variable).is_some_and(|id| !is_own(id));
                all.then(self.conduct(body, item, is_inner || !Node::Stmt(item).any_expr(&sets_outer))?)
            }),
            StmtKind::Loop(found) if found.kind == LoopKind::Do && found.condition.as_ref()?.constant() == Some(0) => {
                branch(Some(&found.body))
            }
            StmtKind::Declare(all) if is_inner => all.iter().try_fold(Conduct::default(), |conduct, one| {
                let value = one.initializer.as_ref().filter(|value| !self.is_inert(body, value, REACH));
                conduct.then(value.map_or(Some(Conduct::default()), |value| self.outcome(body, value, true))?)
            }),
            // The form of `assert`.
            StmtKind::Expr(Expr { kind: ExprKind::Comma(first, last), .. }) if self.is_inert(body, first, REACH) => {
                let ExprKind::Statements(block) = &last.kind else { return None };
                branch(Some(block))
            }
            StmtKind::Expr(expr) if is_inner && self.is_inert(body, expr, REACH) => Some(Conduct::default()),
            StmtKind::Expr(expr) => self.outcome(body, expr, is_inner),
            StmtKind::If { condition, yes, no } if fails(yes) || no.as_deref().is_some_and(fails) => {
                let rest = if fails(yes) { no.as_deref() } else { Some(&**yes) };
                self.outcome(body, tested(condition), is_inner)?.then(branch(rest)?)
            }
            StmtKind::If { condition, yes, no } if self.is_inert(body, condition, REACH) => {
                let (yes, no) = (branch(Some(yes))?, branch(no.as_deref())?);
                let depth = Some(yes.depth).filter(|&depth| depth == no.depth)?;
                Some(Conduct { depth, ..yes.then(no)? })
            }
            _ => None,
        }
    }

    fn add_crossings(&self, body: &Body<'a>, node: Node<'a>, found: &mut Vec<Crossing<'a>>) {
        if let Node::Stmt(stmt) = node {
            if !node.any_expr(&|call| self.call(body, call).is_some()) {
                return;
            }
            let stored = match &stmt.kind {
                StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                    target.variable().zip(Some(&**value))
                }
                StmtKind::Declare(all) if all.len() == 1 => all[0].variable.zip(all[0].initializer.as_ref()),
                _ => None,
            };
            let conduct = match stored.filter(|own| body.unit.variable(own.0).is_register()) {
                Some((_, value)) => self.outcome(body, value, false),
                // Braces that the user wrote stay, unless they are all that would end the section's scope.
                None if matches!(stmt.kind, StmtKind::Block(_))
                    && body.unit.token(stmt.tokens.start).origin == parlens_syntax::Origin::Direct
                    && (super::text::block_of(body, stmt).is_none()
                        || body.unit.source(body.unit.span(stmt.tokens)).contains(&b'/')) =>
                {
                    None
                }
                None => self.conduct(body, stmt, false),
            };
            if let Some(Conduct { depth, weight, operands }) = conduct.filter(|own| own.depth != 0) {
                let classes = operands.into_iter().map(|own| self.resolved(body, own, REACH)).collect();
                return found.push(Crossing { stmt, depth, weight, classes, result: stored.map(|own| own.0) });
            }
        }
        node.children(&mut |child| self.add_crossings(body, child, found));
    }

    pub fn crossings(&self, body: &Body<'a>) -> Vec<Crossing<'a>> {
        let mut found = Vec::new();
        self.add_crossings(body, Node::Stmt(&body.function.body), &mut found);
        found
    }
}
