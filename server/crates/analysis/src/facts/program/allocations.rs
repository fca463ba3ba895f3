//! What the program's allocations say of its pointers: how much lies behind a parameter, and whether the rows of a table differ.

use parlens_syntax::Node;
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Storage, Variable, VariableId};
use parlens_syntax::types::{Record, Type, TypeKind};

use super::Program;
use super::kept::{Cell, Question};
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::library::Effect;
use crate::facts::shape::same;

/// The callers through which a pointer is followed.
const MOST_CALLERS: u32 = 4;

/// The numbers that a pointer leads to. Characters are left out, since the library hands out tables of strings.
fn cell(pointer: &Type) -> Option<Cell> {
    match pointer.target().filter(|_| pointer.is_pointer())?.kind {
        TypeKind::Int { bytes: bytes @ 2.., .. } => Some((bytes, false)),
        TypeKind::Float { bytes } => Some((bytes, true)),
        _ => None,
    }
}

fn factors<'e>(expr: &'e Expr, all: &mut Vec<&'e Expr>) {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Multiply, left, right) => {
            [left, right].into_iter().for_each(|side| factors(side, all))
        }
        ExprKind::Cast(inner) if inner.ty.is_integer() && expr.ty.size(&[]) == Some(8) => factors(inner, all),
        _ => all.push(expr),
    }
}

/// A search for anything that could give two cells of a table the same row.
struct Rows<'p, 'a> {
    program: &'p Program<'a>,
    unit: UnitId,
    cell: Cell,
}

impl Rows<'_, '_> {
    fn is_row(&self, ty: &Type) -> bool {
        cell(ty) == Some(self.cell)
    }

    /// Whether a type leads to row pointers, at any depth.
    fn is_table(&self, ty: &Type) -> bool {
        std::iter::successors(ty.target(), |ty| ty.target()).any(|ty| self.is_row(ty))
    }

    fn is_new(&self, value: &Expr) -> bool {
        let value = value.without_casts();
        value.constant() == Some(0) || self.program.target(self.unit, value) == Some(Callee::Library(Effect::Allocate))
    }

    /// Whether a value keeps its kind when it becomes of this type.
    fn converts(&self, value: &Expr, to: &Type) -> bool {
        (self.is_table(to) == self.is_table(&value.ty)
            && !(self.is_table(to) && matches!(value.kind, ExprKind::List(_))))
            || self.is_new(value)
    }

    fn is_harmless(&self, node: Node, result: &Type) -> bool {
        let expr = match node {
            Node::Expr(expr) => expr,
            Node::Stmt(Stmt { kind: StmtKind::Return(Some(value)), .. }) => return self.converts(value, result),
            Node::Stmt(Stmt { kind: StmtKind::Declare(all), .. }) => {
                let mut given = all.iter().filter_map(|one| one.variable.zip(one.initializer.as_ref()));
                return given.all(|(id, value)| self.converts(value, &self.program.unit(self.unit).variable(id).ty));
            }
            Node::Stmt(stmt) => return !matches!(stmt.kind, StmtKind::Unreadable(..)),
        };
        let is_cell = |target: &Expr| {
            self.is_row(&target.ty) && matches!(target.kind, ExprKind::Index { .. } | ExprKind::Deref(_))
        };
        match &expr.kind {
            ExprKind::Assign { op: None, target, value } if is_cell(target) => self.is_new(value),
            ExprKind::Assign { target, .. } | ExprKind::Step { target, .. } if is_cell(target) => false,
            ExprKind::Assign { op: None, target, value } => self.converts(value, &target.ty),
            ExprKind::Cast(inner) => self.converts(inner, &expr.ty) || expr.ty.kind == TypeKind::Void,
            ExprKind::AddressOf(inner) => is_cell(inner) || !self.is_row(&inner.ty),
            ExprKind::Call { arguments, .. } => match self.program.target(self.unit, expr) {
                Some(Callee::Library(Effect::Free)) => true,
                Some(Callee::Defined(id)) => arguments.iter().enumerate().all(|(at, value)| {
                    let parameter = self.program.function(id).parameters.get(at);
                    self.converts(
                        value,
                        parameter.map_or(&Type::VOID, |&own| &self.program.unit(id.unit).variable(own).ty),
                    )
                }),
                _ => !self.is_table(&expr.ty) && !arguments.iter().any(|value| self.is_table(&value.ty)),
            },
            ExprKind::Conditional { yes, no, .. } => yes.iter().chain([no]).all(|side| self.converts(side, &expr.ty)),
            ExprKind::List(parts) | ExprKind::Literal(parts) | ExprKind::Unknown(_, parts) => {
                !parts.iter().chain([expr]).any(|part| self.is_table(&part.ty) && !self.is_new(part))
            }

            ExprKind::NextArgument(_) => !self.is_table(&expr.ty),
            _ => true,
        }
    }

    fn hold(&self) -> bool {
        let unit = self.program.unit(self.unit);
        // A struct is copied or initialised without a store to each cell, and a union converts without a cast.
        let is_hidden = |record: &Record| {
            let overlaid = record.fields.iter().skip(1).any(|field| field.offset == 0);
            record.fields.iter().any(|field| self.is_table(&field.ty) && (field.ty.is_array() || overlaid))
        };
        let is_given = |variable: &Variable| {
            variable.initializer.as_ref().is_some_and(|value| {
                !self.converts(value, &variable.ty)
                    || Node::Expr(value).any(&|node| !self.is_harmless(node, &Type::VOID))
            })
        };
        !unit.records.iter().any(is_hidden)
            && !unit.variables.iter().any(is_given)
            && unit
                .functions
                .iter()
                .all(|function| !Node::Stmt(&function.body).any(&|node| !self.is_harmless(node, &function.result)))
    }
}

impl Program<'_> {
    /// Whether each cell of any table of such pointers is null or has an allocation of its own.
    pub(crate) fn has_separate_rows(&self, unit: UnitId, pointer: &Type) -> bool {
        cell(pointer).is_some_and(|cell| self.are_rows_separate(unit, cell))
    }

    pub(super) fn are_rows_separate(&self, unit: UnitId, cell: Cell) -> bool {
        self.note(Question::Rows(unit, cell));
        let known = self.rows.borrow().get(&(unit, cell)).copied();
        let holds = known.unwrap_or_else(|| self.finds_separate_rows(unit, cell));
        *self.rows.borrow_mut().entry((unit, cell)).or_insert(holds)
    }

    fn finds_separate_rows(&self, unit: UnitId, cell: Cell) -> bool {
        let mut linked = self.units().filter(|&other| self.may_link(other, unit));
        self.is_complete(unit) && linked.all(|unit| Rows { program: self, unit, cell }.hold())
    }

    /// Whether every caller passes at least so many bytes behind a parameter, times another parameter if one is given.
    pub(crate) fn has_room(
        &self,
        function: FunctionId,
        pointer: VariableId,
        count: Option<VariableId>,
        bytes: i128,
    ) -> bool {
        self.note(Question::Everything);
        self.passes_room(function, pointer, count, bytes, 0)
    }

    fn is_unchanged(&self, unit: UnitId, id: VariableId) -> bool {
        self.unit(unit).variable(id).is_register() && self.assignments(self.symbol(unit, id)) == 0
    }

    fn passes_room(
        &self,
        function: FunctionId,
        pointer: VariableId,
        count: Option<VariableId>,
        bytes: i128,
        depth: u32,
    ) -> bool {
        let (callee, calls) = (self.function(function), self.calls_of(function));
        let position =
            |id| callee.parameters.iter().position(|&own| own == id).filter(|_| self.is_unchanged(function.unit, id));
        let is_closed = (callee.is_static || self.is_complete(function.unit))
            && !self.calls().taken.contains(&function)
            && !calls.is_empty();
        let passes = |&(caller, call): &(FunctionId, &Expr)| {
            let argument = |id| call.direct_call()?.1.get(position(id)?);
            // A number that the call converts may come to be larger.
            let is_kept = |value: &&Expr| {
                count
                    .and_then(|id| self.unit(function.unit).variable(id).ty.range())
                    .is_some_and(|range| self.values(caller.unit, value).sure.0 >= range.0)
            };
            let count = if let Some(id) = count { Some(argument(id).filter(is_kept)?) } else { None };
            self.leads_to_room(caller, argument(pointer)?, count, bytes, depth)
        };
        is_closed && depth < MOST_CALLERS && calls.iter().all(|call| passes(call) == Some(true))
    }

    fn leads_to_room(
        &self,
        caller: FunctionId,
        pointer: &Expr,
        count: Option<&Expr>,
        bytes: i128,
        depth: u32,
    ) -> Option<bool> {
        let (unit, id) = (self.unit(caller.unit), pointer.variable()?);
        let (variable, most) = (unit.variable(id), count.map_or(1, |count| self.values(caller.unit, count).sure.1));
        if variable.ty.is_array() {
            return Some(most.checked_mul(bytes)? <= variable.ty.size(&unit.records)?.into());
        }
        self.is_unchanged(caller.unit, id).then_some(())?;
        if variable.storage == Storage::Parameter {
            let passed = count.and_then(Expr::variable).filter(|&own| unit.variable(own).storage == Storage::Parameter);
            return Some(self.passes_room(
                caller,
                id,
                passed,
                if passed.is_some() { bytes } else { most.checked_mul(bytes)? },
                depth + 1,
            ));
        }
        let mut value = None;
        Node::Stmt(&self.function(caller).body).each_stmt(&mut |stmt| {
            let StmtKind::Declare(all) = &stmt.kind else { return };
            value = value.or(all.iter().find(|one| one.variable == Some(id)).and_then(|one| one.initializer.as_ref()));
        });
        let (name, arguments) = value?.without_casts().direct_call()?;
        (["malloc", "calloc"].contains(&name.as_str())
            && self.callee(caller.unit, name) == Callee::Library(Effect::Allocate))
        .then_some(())?;
        let mut all = Vec::new();
        arguments.iter().for_each(|argument| factors(argument, &mut all));
        let constant = all.iter().filter_map(|factor| factor.constant()).try_fold(1, i128::checked_mul)?;
        let is_steady = |part: &Expr| part.variable().is_some_and(|id| self.is_unchanged(caller.unit, id));
        Some(match Vec::from_iter(all.into_iter().filter(|factor| factor.constant().is_none()))[..] {
            [] => most.checked_mul(bytes)? <= constant,
            [only] => count.is_some_and(|count| same(only, count)) && is_steady(only) && bytes <= constant,
            _ => false,
        })
    }
}
