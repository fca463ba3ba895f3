//! Which functions a call through a pointer can reach.
//!
//! Function addresses flow through variables, arguments, results and struct members until nothing
//! changes. The analysis ignores control flow, and takes members of one name for one slot.

use std::collections::BTreeSet;

use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Intrinsic, Name, Node};
use rustc_hash::FxHashMap;

use super::ids::{Callee, FunctionId, Symbol, UnitId};
use super::program::Program;
use super::shape::record;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Variable(Symbol),
    Member(Name),
    /// The members that a braced initialiser gave this variable.
    Listed(Symbol),
    Result(FunctionId),
}

#[derive(Default)]
pub(crate) struct FunctionPointers {
    slots: FxHashMap<Slot, BTreeSet<FunctionId>>,
    changed: bool,
}

fn holds_function(ty: &Type) -> bool {
    ty.is_function() || ty.target().is_some_and(holds_function)
}

impl FunctionPointers {
    pub fn new(program: &Program) -> FunctionPointers {
        let mut pointers = FunctionPointers { changed: true, ..FunctionPointers::default() };
        while std::mem::take(&mut pointers.changed) {
            for unit in program.units() {
                for id in program.unit(unit).variable_ids() {
                    let variable = program.unit(unit).variable(id);
                    if let Some(value) = &variable.initializer {
                        pointers.initialise(program, unit, program.symbol(unit, id), &variable.ty, value);
                    }
                }
                for function in program.functions_of(unit) {
                    Node::Stmt(&program.function(function).body)
                        .walk(&mut |node| pointers.visit(program, function, node));
                }
            }
        }
        pointers
    }

    fn flow(&mut self, program: &Program, unit: UnitId, slot: Slot, value: &Expr) {
        for function in self.values(program, unit, value) {
            self.changed |= self.slots.entry(slot).or_default().insert(function);
        }
    }

    fn initialise(&mut self, program: &Program, unit: UnitId, symbol: Symbol, ty: &Type, value: &Expr) {
        let (TypeKind::Record(_), ExprKind::List(values)) = (&ty.innermost_element().kind, &value.kind) else {
            return self.flow(program, unit, Slot::Variable(symbol), value);
        };
        let source = program.unit(unit);
        let fields = record(source, ty.innermost_element()).map_or(&[][..], |record| &record.fields);
        let flat = fields.iter().all(|field| field.ty.is_scalar()) && values.len() % fields.len().max(1) == 0;
        for (index, value) in values.iter().enumerate() {
            let before = |back: u32| source.token(value.tokens.start.saturating_sub(back));
            let slot = match fields.get(index % fields.len().max(1)) {
                _ if before(1).is("=") && before(3).is(".") => Slot::Member(before(2).text),
                Some(field) if flat => Slot::Member(field.name),
                _ => Slot::Listed(symbol),
            };
            self.flow(program, unit, slot, value);
        }
    }

    fn visit(&mut self, program: &Program, function: FunctionId, node: Node) {
        let unit = function.unit;
        match node {
            Node::Stmt(stmt) => match &stmt.kind {
                StmtKind::Return(Some(value)) => self.flow(program, unit, Slot::Result(function), value),
                StmtKind::Declare(declarations) => {
                    for (id, value) in declarations.iter().filter_map(|one| one.variable.zip(one.initializer.as_ref()))
                    {
                        let ty = &program.unit(unit).variable(id).ty;
                        self.initialise(program, unit, program.symbol(unit, id), ty, value);
                    }
                }
                _ => {}
            },
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Assign { target, value, .. } => {
                    if let Some(slot) = slot(program, unit, target) {
                        self.flow(program, unit, slot, value);
                    }
                }
                ExprKind::Call { callee, arguments } => {
                    for target in self.values(program, unit, callee) {
                        for (&parameter, argument) in program.function(target).parameters.iter().zip(arguments) {
                            self.flow(program, unit, Slot::Variable(program.symbol(target.unit, parameter)), argument);
                        }
                    }
                }
                _ => {}
            },
        }
    }

    /// The defined functions that an expression can stand for.
    pub fn values(&self, program: &Program, unit: UnitId, expr: &Expr) -> Vec<FunctionId> {
        let of = |inner: &Expr| self.values(program, unit, inner);
        let held = |slot: Option<Slot>| slot.and_then(|slot| self.slots.get(&slot)).into_iter().flatten().copied();
        match &expr.kind {
            &ExprKind::Function(name) => match program.callee(unit, name) {
                Callee::Defined(id) => vec![id],
                _ => Vec::new(),
            },
            ExprKind::Cast(inner) | ExprKind::AddressOf(inner) | ExprKind::Comma(_, inner) => of(inner),
            ExprKind::Conditional { condition, yes, no } => [of(yes.as_ref().unwrap_or(condition)), of(no)].concat(),
            ExprKind::List(values) => values.iter().flat_map(of).collect(),
            ExprKind::Deref(base) | ExprKind::Index { base, .. } if holds_function(&expr.ty) => of(base),
            ExprKind::Call { callee, .. } => match Intrinsic::of(expr) {
                Some((Intrinsic::Read, [place])) => of(place),
                _ => of(callee).into_iter().flat_map(|id| held(Some(Slot::Result(id)))).collect(),
            },
            ExprKind::Member { .. } if holds_function(&expr.ty) => {
                let listed = expr.container().map(|id| Slot::Listed(program.symbol(unit, id)));
                held(slot(program, unit, expr)).chain(held(listed)).collect()
            }
            _ => held(slot(program, unit, expr)).collect(),
        }
    }
}

fn slot(program: &Program, unit: UnitId, place: &Expr) -> Option<Slot> {
    match &place.kind {
        &ExprKind::Variable(id) => Some(Slot::Variable(program.symbol(unit, id))),
        ExprKind::Member { field, .. } => Some(Slot::Member(field.name)),
        ExprKind::Index { base, .. } | ExprKind::Deref(base) if holds_function(&place.ty) => slot(program, unit, base),
        _ => None,
    }
}
