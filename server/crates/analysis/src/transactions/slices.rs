//! Proves that an array is divided among threads by their numbers.
//!
//! Each index is a polynomial in the thread's number. Slices are apart if one ends where the next
//! thread's starts, or if the threads take turns with a stride of their count.

use std::cell::RefCell;

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Name, Node};

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, base_of, pointer_of};
use super::threads::{loops_around, teams_around};
use crate::algebra::{Atom, Poly};
use crate::facts::ids::{Callee, FunctionId, Symbol};
use parlens_syntax::control::{Access, Barrier};

const THREAD: Atom = Atom(1);
const COUNTER: Atom = Atom(2);
const DEPTH_LIMIT: u32 = 24;

/// The elements that one thread touches.
#[derive(PartialEq)]
enum Slice {
    /// From `low / divisor` up to the same bound of the next thread.
    Block { low: Poly, divisor: Poly },
    /// Those that leave the thread's number when divided by the count of threads.
    Cyclic,
}

struct Prover<'r, 'p, 'a> {
    facts: &'r Transactions<'p, 'a>,
    /// The values that are the same in every thread, each standing for one atom.
    unknowns: RefCell<Vec<String>>,
    /// What numbers the threads, and how many they are.
    numbering: RefCell<Option<(String, Option<Poly>)>>,
}

/// The counter, first value, bound and stride of `for (i = low; i < high; i += stride)`.
fn counted<'a>(body: &Body<'a>, found: &'a Loop) -> Option<(VariableId, &'a Expr, &'a Expr, Option<&'a Expr>)> {
    let ExprKind::Binary(BinaryOp::Less, counter, high) = &found.condition.as_ref()?.kind else { return None };
    let id = counter.variable().filter(|&id| found.kind == LoopKind::For && body.unit.variable(id).is_register())?;
    let low = match &found.init.as_ref()?.kind {
        StmtKind::Declare(all) => all.iter().find(|one| one.variable == Some(id))?.initializer.as_ref()?,
        StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. })
            if target.variable() == Some(id) =>
        {
            value
        }
        _ => return None,
    };
    let step = found.step.as_ref().filter(|step| step.assigned().and_then(Expr::variable) == Some(id))?;
    let stride = match &step.kind {
        ExprKind::Step { up: true, .. } => None,
        ExprKind::Assign { op: Some(BinaryOp::Add), value, .. } => Some(&**value),
        _ => return None,
    };
    let inside = Node::Stmt(&found.body);
    let disturbed = inside.any_expr(&|expr| expr.assigned().and_then(Expr::variable) == Some(id))
        || inside.any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Unreadable(..)));
    (!disturbed).then_some((id, low, high, stride))
}

/// The index into the array that a place is named by: `i` for `a[i].x[k]`.
fn first_index(place: &Expr) -> Option<(VariableId, &Expr)> {
    match &place.kind {
        ExprKind::Index { base, index } if base.variable().is_some() => Some((base.variable()?, index)),
        ExprKind::Index { base, .. } if base.ty.is_array() => first_index(base),
        ExprKind::Member { base, arrow: false, .. } => first_index(base),
        _ => None,
    }
}

fn member_of(place: &Expr) -> Option<Name> {
    if let ExprKind::Member { field, .. } = &place.kind { Some(field.name) } else { None }
}

/// Whether an expression is the function's first parameter, or a local copy of it.
fn is_argument(body: &Body, expr: &Expr) -> bool {
    let is_parameter = |id| body.parameter(id) == Some(0) && body.definitions(id).is_empty();
    let copies = |id| body.only_value(id).and_then(|value| value.without_casts().variable()).is_some_and(is_parameter);
    expr.without_casts().variable().is_some_and(|id| is_parameter(id) || copies(id))
}

/// Whether other code gets a pointer into what the first parameter points to.
fn passes_argument_on(body: &Body) -> bool {
    let is_it = |value: &Expr| is_argument(body, base_of(value));
    Node::Stmt(&body.function.body).any_expr(&|expr| match &expr.kind {
        ExprKind::Call { arguments, .. } => arguments.iter().any(is_it),
        ExprKind::Assign { value, .. } => is_it(value),
        ExprKind::AddressOf(place) => is_it(place) || pointer_of(place).is_some_and(is_it),
        _ => false,
    })
}

impl<'a> Prover<'_, '_, 'a> {
    fn unknown(&self, key: String) -> Poly {
        let mut unknowns = self.unknowns.borrow_mut();
        let at = unknowns.iter().position(|known| *known == key).unwrap_or(unknowns.len());
        if at == unknowns.len() {
            unknowns.push(key);
        }
        Atom(at as u32 + COUNTER.0 + 1).into()
    }

    fn thread(&self, source: String, count: Option<Poly>) -> Option<Poly> {
        (self.numbering.borrow_mut().get_or_insert((source.clone(), count)).0 == source).then(|| THREAD.into())
    }

    /// Whether the code at a token runs in one OpenMP team at a time.
    fn has_one_team(&self, body: &Body<'a>, token: u32, depth: u32) -> bool {
        let all_callers = |test: &dyn Fn(&Body<'a>, u32) -> bool| {
            self.facts.has_only_known_callers(body.id)
                && self.facts.callers(body.id).iter().all(|&(id, call)| test(&self.facts.body(id), call.anchor))
        };
        match teams_around(body, token) {
            0 => depth < 4 && all_callers(&|caller, token| self.has_one_team(caller, token, depth + 1)),
            1 => {
                let spawns = |unit| self.facts.program.unit(unit).system_functions.contains(&"pthread_create".into());
                self.facts.is_alone(body, body.function.tokens.start) && !self.facts.program.units().any(spawns)
            }
            _ => false,
        }
    }

    /// The thread's number, if `body` is started once for each value of a counter, which it is given.
    /// With `boxed`, it is given the address of an element, and reads the value at that place.
    fn started(&self, body: &Body<'a>, boxed: Option<&Expr>, depth: u32) -> Option<Poly> {
        let facts = self.facts;
        let (spawner, call) = facts.spawn_of(body.id).filter(|_| facts.times_named(body.id) == 1)?;
        let spawner = facts.body(spawner);
        let [around] = loops_around(&spawner, call.anchor)[..] else { return None };
        let (counter, low, high, None) = counted(&spawner, around)? else { return None };
        let is_counter = |value: &Expr| {
            let narrows = |part: &Expr| part.ty.size(&spawner.unit.records) < Some(4);
            value.without_casts().variable() == Some(counter) && !Node::Expr(value).any_expr(&narrows)
        };
        let given = argument(call, 3)?;
        let numbered = match &given.without_casts().kind {
            ExprKind::AddressOf(element) => {
                let ExprKind::Index { base, index } = &element.kind else { return None };
                let array = base.variable().filter(|&id| is_counter(index) && spawner.unit.variable(id).is_local())?;
                let wanted = member_of(boxed?);
                let may_change =
                    |one: &Access| one.write && (member_of(one.place) == wanted || !one.place.ty.is_scalar());
                let accesses = spawner.steps().filter_map(|step| step.1.access());
                let mut writes = accesses.filter(|one| may_change(one) && one.place.root() == Some(array));
                let StmtKind::Block(items) = &around.body.kind else { return None };
                let (write, None) = (writes.next()?, writes.next()) else { return None };
                let rewrites =
                    |one: Access| may_change(&one) && pointer_of(one.place).is_some_and(|to| is_argument(body, to));
                items.iter().any(|item| matches!(&item.kind, StmtKind::Expr(whole) if std::ptr::eq(whole, write.whole)))
                    && write.whole.anchor < call.anchor
                    && write.place.ty == boxed?.ty.decayed()
                    && first_index(write.place).is_some_and(|found| is_counter(found.1))
                    && write.value.is_some_and(is_counter)
                    && !body.steps().filter_map(|step| step.1.access()).any(rewrites)
                    && !passes_argument_on(body)
            }
            _ => boxed.is_none() && is_counter(given),
        };
        let once = spawner.function.name == "main"
            || (facts.is_alone(&spawner, spawner.function.tokens.start)
                && facts.is_alone(&spawner, spawner.function.tokens.end));
        (numbered && once && low.constant()? >= 0).then_some(())?;
        self.thread(
            format!("the number that `{}` is started with", body.function.name),
            self.value(&spawner, high, None, depth),
        )
    }

    fn value(&self, body: &Body<'a>, expr: &Expr, counter: Option<VariableId>, depth: u32) -> Option<Poly> {
        let depth = Some(depth + 1).filter(|&depth| depth < DEPTH_LIMIT)?;
        let of = |inner: &Expr| self.value(body, inner, counter, depth);
        if self.facts.aside(body, expr.tokens).acts()
            || expr.ty.is_floating()
            || expr.ty.size(&body.unit.records) < Some(4)
        {
            return None;
        }
        let value = match &expr.kind {
            &ExprKind::Int(value) => value.into(),
            ExprKind::Cast(inner) => of(inner)?,
            ExprKind::Deref(base) | ExprKind::Member { base, arrow: true, .. } if is_argument(body, base) => {
                self.started(body, Some(expr), depth)?
            }
            ExprKind::Binary(op, left, right) if expr.ty.is_integer() => match (op, of(left)?, of(right)?) {
                (BinaryOp::Add, left, right) => &left + &right,
                (BinaryOp::Subtract, left, right) => &left - &right,
                (BinaryOp::Multiply, left, right) => left.times(&right)?,
                (_, left, right) if left.atoms().chain(right.atoms()).any(|atom| atom <= COUNTER) => return None,
                (_, left, right) => self.unknown(format!("{left:?} {op:?} {right:?}")),
            },
            ExprKind::Call { arguments, .. } => match self.facts.library_name(body.id, expr) {
                "omp_get_thread_num" if self.has_one_team(body, expr.anchor, 0) => {
                    self.thread("`omp_get_thread_num`".into(), Some(self.unknown("omp_get_num_threads".into())))?
                }
                name @ "omp_get_num_threads" => self.unknown(name.into()),
                // A function of the program's own is worth what its one statement returns.
                _ => {
                    let Some(Callee::Defined(id)) = self.facts.program.target(body.id.unit, expr) else { return None };
                    let callee = self.facts.body(id);
                    let StmtKind::Block(items) = &callee.function.body.kind else { return None };
                    let [Stmt { kind: StmtKind::Return(Some(result)), .. }] = &items[..] else { return None };
                    let is_fixed = arguments.is_empty() && self.facts.aside(&callee, callee.function.tokens).is_empty();
                    self.value(&callee, result, None, depth).filter(|_| is_fixed)?
                }
            },
            &ExprKind::Variable(id) if Some(id) == counter => COUNTER.into(),
            &ExprKind::Variable(id) if !body.unit.variable(id).is_local() => {
                let key = || format!("{:?}", self.facts.program.symbol(body.id.unit, id));
                self.facts.is_settled(body, id).then(|| self.unknown(key()))?
            }
            &ExprKind::Variable(id) => match (body.parameter(id), self.facts.callers(body.id)) {
                (None, _) => {
                    let value = body.only_value(id)?;
                    let shared = self.facts.is_shared_by_team(body, id, value.anchor)
                        || self.facts.mention_aside(body, id) >= Some(super::variants::Mention::Changes);
                    self.value(body, value, None, depth).filter(|_| !shared)?
                }
                _ if !body.definitions(id).is_empty() || body.unit.variable(id).address_taken => return None,
                (Some(0), []) => self.started(body, None, depth)?,
                (Some(index), &[(caller, call)]) if self.facts.has_only_known_callers(body.id) => {
                    self.value(&self.facts.body(caller), argument(call, index)?, None, depth)?
                }
                _ => return None,
            },
            _ => return None,
        };
        value.is_tame().then_some(value)
    }

    /// A loop's bound as a numerator and a divisor.
    fn bound(&self, body: &Body<'a>, expr: &Expr) -> Option<(Poly, Poly)> {
        if let Some(whole) = self.value(body, expr, None, 0) {
            return Some((whole, 1.into()));
        }
        let held = expr.variable().filter(|&id| body.unit.variable(id).ty.size(&body.unit.records) >= Some(4));
        let held = held
            .and_then(|id| body.only_value(id).filter(|value| !self.facts.is_shared_by_team(body, id, value.anchor)));
        let ExprKind::Binary(BinaryOp::Divide, above, below) = &held.unwrap_or(expr).kind else { return None };
        Some((self.value(body, above, None, 0)?, self.value(body, below, None, 0).filter(|below| !below.has(THREAD))?))
    }

    fn slice(&self, body: &Body<'a>, index: &Expr) -> Option<Slice> {
        let block = |low: Poly, high: Poly, divisor: Poly| {
            let next = low.substitute(THREAD, &Poly::from(THREAD).plus(1))?;
            (low.has(THREAD) && next == high && !(&next - &low).has(THREAD)).then_some(Slice::Block { low, divisor })
        };
        if let Some(fixed) = self.value(body, index, None, 0) {
            let stride = (&fixed.substitute(THREAD, &Poly::from(THREAD).plus(1))? - &fixed).constant()?;
            return block(fixed.clone(), fixed.plus(stride), 1.into()).filter(|_| stride > 0);
        }
        loops_around(body, index.anchor).into_iter().filter(|found| found.body.tokens.contains(index.anchor)).find_map(
            |found| {
                let (counter, low, high, stride) = counted(body, found)?;
                let offset = &self.value(body, index, Some(counter), 0)? - &COUNTER.into();
                let (low, divisor) = self.bound(body, low)?;
                if offset.has(COUNTER) || self.facts.is_shared_by_team(body, counter, index.anchor) {
                    return None;
                }
                if let Some(stride) = stride {
                    let stride = self.value(body, stride, None, 0)?;
                    let count = self.numbering.borrow().as_ref()?.1.clone()?;
                    let from_own = low == THREAD.into() && divisor == 1.into() && offset.constant() == Some(0);
                    return (from_own && stride == count).then_some(Slice::Cyclic);
                }
                let (high, other) = self.bound(body, high)?;
                (divisor == other && (divisor == 1.into() || offset.constant() == Some(0))).then_some(())?;
                block(&low + &offset, &high + &offset, divisor)
            },
        )
    }
}

impl<'a> Transactions<'_, 'a> {
    /// The `pthread_create` that names a function, with its caller.
    pub fn spawn_of(&self, id: FunctionId) -> Option<(FunctionId, &'a Expr)> {
        self.program.functions().into_iter().find_map(|spawner| {
            let mut found = None;
            Node::Stmt(&self.program.function(spawner).body).each_expr(&mut |call| {
                let start = argument(call, 2).filter(|_| self.library_name(spawner, call) == "pthread_create");
                if start.is_some_and(|start| self.functions_in(spawner, start).contains(&id)) {
                    found = Some((spawner, call));
                }
            });
            found
        })
    }

    /// Why each thread has its own part of the array that an access names, if that is proven.
    pub fn slicing(&self, body: &Body<'a>, access: Access<'a>) -> Option<String> {
        let (array, index) = first_index(access.place)?;
        let prover = Prover { facts: self, unknowns: RefCell::default(), numbering: RefCell::default() };
        let slice = prover.slice(body, index)?;
        let (variable, symbol) = (body.unit.variable(array), self.program.symbol(body.id.unit, array));
        let address = self.program.reach(symbol);
        let closed = matches!(symbol, Symbol::Internal(..)) || self.program.is_complete(body.id.unit);
        let numbering = prover.numbering.borrow().as_ref()?.0.clone();
        let mut apart = closed
            && self.mention_aside(body, array).is_none()
            && !variable.is_local()
            && !address.stored
            && address.parameters_of.is_empty();
        for (function, _, other) in self.accesses_to(symbol) {
            let user = self.body(function);
            let names =
                |expr: &Expr| expr.variable().is_some_and(|id| self.program.symbol(function.unit, id) == symbol);
            apart = apart
                && if names(other.place) {
                    // A pointer must hold a block of its own, for as long as the threads run.
                    let fresh = !other.write || other.value.is_some_and(|value| self.allocates(&user, value));
                    fresh
                        && variable.initializer.is_none()
                        && self.is_settled(body, array)
                        && self.keeps(&user, &names, 0)
                } else {
                    first_index(other.place)
                        .and_then(|found| prover.slice(&user, found.1))
                        .is_some_and(|own| own == slice)
                        || (other.barrier == Barrier::Plain && self.is_alone(&user, other.whole.anchor))
                };
        }
        apart.then(|| {
            format!("`{}` is divided among the threads by {numbering}, and the parts do not overlap", variable.name)
        })
    }
}
