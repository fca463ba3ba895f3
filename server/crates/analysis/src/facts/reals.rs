//! Follows real numbers through the text of a function, to see whether they reach an address, an integer, or a branch
//! that touches memory.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, Unit};

use super::ids::{Callee, FunctionId, Symbol};
use super::inputs::hidden_lengths;
use super::library::Effect;
use super::program::Program;
use super::shape::items;

/// The site of the `return` in `if (x == 0.0) return;`. An execution that does not reach it has done all that one can.
pub fn shortcut_of(stmt: &Stmt) -> Option<u32> {
    let StmtKind::If { condition, yes, no: None } = &stmt.kind else { return None };
    let [Stmt { kind: StmtKind::Return(None), tokens }] = items(yes) else { return None };
    Node::Expr(condition).any_expr(&|part| part.ty.is_floating()).then_some(tokens.start)
}

/// Whether a value holds reals and nothing else.
pub(super) fn is_real(unit: &Unit, ty: &Type) -> bool {
    match ty.kind {
        TypeKind::Record(id) => {
            let fields = &unit.record(id).fields;
            !fields.is_empty() && fields.iter().all(|field| is_real(unit, field.ty.innermost_element()))
        }
        _ => matches!(ty.kind, TypeKind::Float { .. } | TypeKind::Complex { .. }),
    }
}

/// Whether an expression names an object in memory, so that a profiled run hears of the access.
pub fn is_in_memory(unit: &Unit, expr: &Expr) -> bool {
    match expr.kind {
        ExprKind::Variable(id) => !unit.variable(id).is_register() && !expr.ty.is_array(),
        ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Deref(_) => !expr.ty.is_array(),
        _ => false,
    }
}

/// Whether a callee only computes, or ends a run that has failed.
fn only_computes(callee: &Callee) -> bool {
    matches!(callee, Callee::Library(Effect::Pure | Effect::Identity | Effect::Abort))
}

fn all_children<'a>(node: Node<'a>, holds: impl Fn(Node<'a>) -> bool) -> bool {
    let mut all = true;
    node.children(&mut |child| all = all && holds(child));
    all
}

/// Follows reals through the text of one function.
#[derive(Clone, Copy)]
pub(super) struct Flow<'p, 'a> {
    program: &'p Program<'a>,
    function: FunctionId,
    pub unit: &'a Unit,
    /// The text is a whole function, whose callers allow for its shortcuts.
    may_return: bool,
}

impl<'p, 'a> Flow<'p, 'a> {
    pub fn of(program: &'p Program<'a>, function: FunctionId) -> Self {
        Flow { program, function, unit: program.unit(function.unit), may_return: true }
    }

    /// For a part of the function, from which a `return` is no shortcut.
    pub fn of_part(self) -> Self {
        Flow { may_return: false, ..self }
    }

    /// `None` for a call through a pointer that may lead anywhere.
    pub fn callees(self, call: &Expr) -> Option<Vec<Callee>> {
        let (program, unit) = (self.program, self.function.unit);
        match call.direct_call() {
            // The instrumenter takes it for the library's, and gives the call no hook.
            Some((name, _)) => Some(vec![program.callee(unit, name)]).filter(|all| {
                !matches!(all[0], Callee::Defined(id) if id.unit != unit && self.unit.system_functions.contains(&name))
            }),
            None => program.has_all_targets(unit).then(|| {
                program.pointer_targets(unit, call).into_iter().map(|(unit, name)| program.callee(unit, name)).collect()
            }),
        }
    }

    fn is_harmless(self, call: &Expr) -> bool {
        self.program.target(self.function.unit, call).is_some_and(|callee| only_computes(&callee))
    }

    /// Whether `read` is made every time that `test` is.
    fn always_reads(self, test: &Expr, read: &Expr) -> bool {
        match &test.kind {
            _ if self.unit.is_spelled_alike(test.tokens, read.tokens) => true,
            ExprKind::Conditional { condition: first, .. } => self.always_reads(first, read),
            ExprKind::Binary(op, first, _) if op.is_logical() => self.always_reads(first, read),
            ExprKind::AddressOf(_) | ExprKind::Statements(_) => false,
            _ => !all_children(Node::Expr(test), |own| !matches!(own, Node::Expr(own) if self.always_reads(own, read))),
        }
    }

    /// Whether it makes no difference to memory and to integers if `arm` runs after `test`.
    fn is_idle(self, arm: Node, test: &Expr) -> bool {
        let matters = |node: Node| match node {
            Node::Stmt(stmt) => {
                !matches!(stmt.kind, StmtKind::Empty | StmtKind::Block(_) | StmtKind::Expr(_) | StmtKind::If { .. })
            }
            Node::Expr(expr) => match expr.assigned() {
                Some(target) => is_in_memory(self.unit, target) || !is_real(self.unit, &target.ty),
                None if matches!(expr.kind, ExprKind::Call { .. }) => !self.is_harmless(expr),
                None => is_in_memory(self.unit, expr) && !self.always_reads(test, expr),
            },
        };
        !arm.any(&matters) && !Node::Expr(test).any_expr(&|expr| expr.assigned().is_some())
    }

    /// Whether a test chooses its arms by integers, or else chooses only among reals.
    fn may_choose(self, test: &Expr, arms: &[Option<Node>], is_data: bool) -> bool {
        self.expression(test, is_data && arms.iter().flatten().all(|&arm| self.is_idle(arm, test)))
    }

    /// Lengths have no hooks, so they must not come from memory.
    pub fn is_plain_length(self, length: &Expr) -> bool {
        !Node::Expr(length).any_expr(&|part| {
            is_in_memory(self.unit, part)
                || part.assigned().is_some()
                || !part.ty.is_integer()
                || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Unknown(..) | ExprKind::SizeOf(_))
        })
    }

    fn call(self, call: &Expr, arguments: &[Expr], is_data: bool) -> bool {
        let passes = |callee: &Callee| match *callee {
            Callee::Defined(id) => (arguments.iter().enumerate()).all(|(at, argument)| {
                let (unit, parameter) = (self.program.unit(id.unit), self.program.function(id).parameters.get(at));
                self.expression(argument, parameter.is_some_and(|&own| is_real(unit, &unit.variable(own).ty)))
            }),
            _ if only_computes(callee) => arguments.iter().all(|argument| self.expression(argument, is_data)),
            Callee::Library(Effect::Memory(_)) if is_block_store(call) => {
                arguments.iter().all(|argument| self.expression(argument, false))
            }
            _ => false,
        };
        self.callees(call).is_some_and(|all| all.iter().all(passes))
    }

    /// Whether reals steer nothing in an expression. With `is_data` its own value steers nothing, and may depend on them.
    fn expression(self, expr: &Expr, is_data: bool) -> bool {
        let (unit, ty) = (self.unit, &expr.ty);
        let is_modelled = !(ty.qualifiers.volatile
            || ty.qualifiers.atomic
            || matches!(ty.kind, TypeKind::Unknown | TypeKind::Int { bytes: 9.., .. }))
            && hidden_lengths(expr).all(|length| self.is_plain_length(length));
        let parts = |is_data| {
            all_children(Node::Expr(expr), |part| matches!(part, Node::Expr(part) if self.expression(part, is_data)))
        };
        let is_sound = || match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::String | ExprKind::SizeOf(_) => true,
            ExprKind::Variable(_) | ExprKind::Function(_) => true,
            ExprKind::Index { .. } | ExprKind::Deref(_) => parts(false),
            ExprKind::Member { base, arrow, .. } => {
                let record = if *arrow { base.ty.target() } else { Some(&base.ty) };
                record.is_some_and(|own| !is_union(unit, own)) && parts(is_real(unit, &base.ty))
            }
            ExprKind::AddressOf(_) => {
                parts(true) && !Node::Expr(expr).any_expr(&|part| matches!(part.kind, ExprKind::Literal(_)))
            }
            ExprKind::Assign { target, .. } | ExprKind::Step { target, .. } => {
                let reads = !matches!(expr.kind, ExprKind::Assign { op: None, .. }) && is_in_memory(unit, target);
                let value = if let ExprKind::Assign { value, .. } = &expr.kind { Some(value) } else { None };
                (is_data || !reads)
                    && self.expression(target, true)
                    && value.is_none_or(|value| self.expression(value, is_real(unit, &target.ty)))
            }
            ExprKind::Binary(op, test, rest) if op.is_logical() => {
                self.may_choose(test, &[Some(Node::Expr(rest))], is_data) && self.expression(rest, is_data)
            }
            ExprKind::Conditional { condition, yes, no } => {
                let arms = [yes.as_deref(), Some(no)];
                self.may_choose(condition, &arms.map(|arm| arm.map(Node::Expr)), is_data)
                    && arms.iter().flatten().all(|arm| self.expression(arm, is_data))
            }
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Cast(_) | ExprKind::List(_) => parts(is_data),
            ExprKind::Comma(first, last) => self.expression(first, true) && self.expression(last, is_data),
            ExprKind::Literal(_) => !ty.is_array() && parts(is_real(unit, ty)),
            ExprKind::Call { callee, arguments } => {
                (expr.direct_call().is_some() || self.expression(callee, false)) && self.call(expr, arguments, is_data)
            }
            ExprKind::Statements(block) => is_data && self.statement(block),
            ExprKind::NextArgument(_) | ExprKind::Opaque | ExprKind::Unknown(..) => false,
        };
        is_modelled && (is_data || !is_real(unit, ty)) && is_sound()
    }

    pub fn statement(self, stmt: &Stmt) -> bool {
        let unit = self.unit;
        match &stmt.kind {
            StmtKind::Expr(expr) => self.expression(expr, true),
            StmtKind::Return(Some(value)) => {
                self.expression(value, is_real(unit, &self.program.function(self.function).result))
            }
            StmtKind::Declare(all) => all.iter().all(|one| {
                let variable = one.variable.map(|id| unit.variable(id));
                let is_data = variable.is_some_and(|own| is_real(unit, own.ty.innermost_element()));
                variable.is_none_or(|own| !own.has_cleanup)
                    && one.lengths.iter().all(|length| self.is_plain_length(length))
                    && one.initializer.iter().all(|value| self.expression(value, is_data))
            }),
            StmtKind::If { condition, .. } if shortcut_of(stmt).is_some() => {
                self.may_return && self.expression(condition, true)
            }
            StmtKind::If { condition, yes, no } => {
                let arms = [Some(yes), no.as_ref()];
                self.may_choose(condition, &arms.map(|arm| arm.map(|arm| Node::Stmt(arm))), true)
                    && arms.iter().flatten().all(|arm| self.statement(arm))
            }
            StmtKind::Loop(found) => {
                found.condition.iter().all(|test| self.expression(test, false))
                    && found.step.iter().all(|step| self.expression(step, true))
                    && found.init.iter().chain([&found.body]).all(|part| self.statement(part))
            }
            StmtKind::ComputedGoto(_) | StmtKind::Unreadable(..) => false,
            _ => all_children(Node::Stmt(stmt), |part| match part {
                Node::Stmt(part) => self.statement(part),
                Node::Expr(value) => self.expression(value, false),
            }),
        }
    }

    /// The globals of a function that only computes a real from its arguments and from globals that no pointer reaches.
    /// Whatever steers it, it can meet no store but one that names those.
    pub fn tables(self) -> Option<Vec<Symbol>> {
        let (function, mut tables) = (self.program.function(self.function), Vec::new());
        let is_table = |id: VariableId| {
            let reach = self.program.reach(self.program.symbol(self.function.unit, id));
            !self.unit.variable(id).is_local() && !reach.stored && reach.parameters_of.is_empty()
        };
        let has_effect = |node: Node| match node {
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Unreadable(..)),
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Call { .. } => !self.is_harmless(expr),
                ExprKind::Unknown(..) | ExprKind::NextArgument(_) => true,
                ExprKind::Variable(id) if self.unit.variable(*id).has_cleanup => true,
                _ if expr.assigned().is_some_and(|target| is_in_memory(self.unit, target)) => true,
                _ => is_in_memory(self.unit, expr) && !expr.container().is_some_and(is_table),
            },
        };
        (is_real(self.unit, &function.result) && !Node::Stmt(&function.body).any(&has_effect)).then_some(())?;
        Node::Stmt(&function.body).each_expr(&mut |expr| {
            let table = expr.container().filter(|_| is_in_memory(self.unit, expr));
            tables.extend(table.map(|id| self.program.symbol(self.function.unit, id)));
        });
        Some(tables)
    }
}

fn is_union(unit: &Unit, ty: &Type) -> bool {
    let TypeKind::Record(id) = ty.kind else { return true };
    let fields = &unit.record(id).fields;
    fields.iter().enumerate().any(|(at, own)| {
        fields[..at].iter().any(|other| other.offset == own.offset && !(own.is_bit_field && other.is_bit_field))
    })
}

/// The probe hears of all that these write.
pub(super) fn is_block_store(call: &Expr) -> bool {
    call.direct_call().is_some_and(|(name, _)| ["memset", "memcpy", "memmove"].contains(&name.as_str()))
}
