//! Where the address of each variable can go: nowhere, into some functions' parameters, or anywhere.
//!
//! The analysis ignores control flow. An address that is used in any way other than to reach its
//! object, or as the argument of a known function, counts as stored. A parameter may be copied to a local pointer.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, Storage, VariableId};
use parlens_syntax::types::TypeKind;
use rustc_hash::FxHashSet;

use super::Program;
use super::kept::{Fate, Question, Source, Uses};
use crate::facts::ids::{Callee, FunctionId, Symbol, UnitId};
use crate::facts::library::{Effect, HiddenState};

/// Where a variable's address can go.
#[derive(Default)]
pub(crate) struct Reach {
    pub stored: bool,
    pub parameters_of: FxHashSet<FunctionId>,
}

impl Program<'_> {
    pub(super) fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| {
            let mut uses = Uses::default();
            for unit in self.units() {
                let mut finder = Finder { program: self, unit, function: None, uses: &mut uses };
                for value in self.unit(unit).variables.iter().filter_map(|variable| variable.initializer.as_ref()) {
                    finder.value(value, Fate::Stored);
                }
                for id in self.functions_of(unit) {
                    finder.function = Some(id);
                    finder.statement(&self.function(id).body);
                }
            }
            uses
        })
    }

    pub(crate) fn reach(&self, symbol: Symbol) -> Reach {
        self.note(Question::Reach(symbol));
        let (mut reach, mut seen, mut waiting) =
            (Reach::default(), FxHashSet::default(), vec![Source::Address(symbol)]);
        while let Some(source) = waiting.pop() {
            for &fate in self.uses().fates.get(&source).into_iter().flatten() {
                reach.stored |= fate == Fate::Stored;
                if let Fate::Passed(function, _) = fate {
                    reach.parameters_of.insert(function);
                }
                if let Fate::Passed(_, holder) | Fate::Copied(holder) = fate
                    && seen.insert(holder)
                {
                    waiting.push(Source::Parameter(holder));
                }
            }
        }
        reach
    }

    pub(super) fn is_unreadably_used(&self, symbol: Symbol) -> bool {
        self.uses().unreadable.contains(&symbol)
    }

    pub(crate) fn assignments(&self, symbol: Symbol) -> u32 {
        self.note(Question::Assignments(symbol));
        self.uses().assignments.get(&symbol).copied().unwrap_or(0)
    }
}

struct Finder<'a, 'p> {
    program: &'a Program<'p>,
    unit: UnitId,
    function: Option<FunctionId>,
    uses: &'a mut Uses,
}

impl Finder<'_, '_> {
    fn note(&mut self, source: Source, fate: Fate) {
        let fate = if matches!((source, fate), (Source::Address(_), Fate::Copied(_))) { Fate::Stored } else { fate };
        if fate != Fate::Consumed {
            let fates = self.uses.fates.entry(source).or_default();
            fates.extend(Some(fate).filter(|fate| !fates.contains(fate)));
        }
    }

    fn name(&mut self, id: VariableId) -> Symbol {
        let symbol = self.program.symbol(self.unit, id);
        if let Some(function) = self.function.filter(|_| !self.program.unit(self.unit).variable(id).is_local()) {
            let users = self.uses.users.entry(symbol).or_default();
            users.extend(Some(function).filter(|function| users.last() != Some(function)));
        }
        symbol
    }

    fn statement(&mut self, stmt: &Stmt) {
        if let StmtKind::Unreadable(_, named) = &stmt.kind {
            named.iter().for_each(|&id| self.anything(id));
        }
        if let StmtKind::Declare(all) = &stmt.kind {
            for one in all {
                one.lengths.iter().for_each(|length| self.value(length, Fate::Stored));
                one.initializer.iter().for_each(|value| self.value(value, self.fate_in(one.variable)));
            }
            return;
        }
        let keeps = matches!(stmt.kind, StmtKind::Return(_));
        self.children(Node::Stmt(stmt), if keeps { Fate::Stored } else { Fate::Consumed });
    }

    fn is_local_pointer(&self, id: VariableId) -> bool {
        let variable = self.program.unit(self.unit).variable(id);
        variable.is_register() && variable.ty.is_pointer()
    }

    /// What becomes of a value that is assigned to a variable, or to anything else.
    fn fate_in(&self, target: Option<VariableId>) -> Fate {
        target
            .filter(|&id| self.is_local_pointer(id))
            .map_or(Fate::Stored, |id| Fate::Copied(self.program.symbol(self.unit, id)))
    }

    fn anything(&mut self, id: VariableId) {
        let symbol = self.name(id);
        self.uses.unreadable.insert(symbol);
        self.note(Source::Address(symbol), Fate::Stored);
        self.note(Source::Parameter(symbol), Fate::Stored);
        *self.uses.assignments.entry(symbol).or_default() += 2;
    }

    fn children(&mut self, node: Node, fate: Fate) {
        node.children(&mut |child| match child {
            Node::Stmt(stmt) => self.statement(stmt),
            Node::Expr(expr) => self.value(expr, fate),
        });
    }

    /// Follows an lvalue whose address meets `fate`.
    fn place(&mut self, expr: &Expr, fate: Fate) {
        match &expr.kind {
            &ExprKind::Variable(id) => {
                let symbol = self.name(id);
                self.note(Source::Address(symbol), fate);
                if fate != Fate::Consumed {
                    self.note(Source::Parameter(symbol), Fate::Stored);
                }
            }
            ExprKind::Index { base, index } => {
                self.value(base, fate);
                self.value(index, Fate::Consumed);
            }
            ExprKind::Deref(base) | ExprKind::Member { base, arrow: true, .. } => self.value(base, fate),
            ExprKind::Member { base, .. } => self.place(base, fate),
            _ if expr.ty.is_array() => self.children(Node::Expr(expr), Fate::Stored),
            _ => self.value(expr, Fate::Stored),
        }
    }

    /// Follows an expression whose value meets `fate`.
    fn value(&mut self, expr: &Expr, fate: Fate) {
        let node = Node::Expr(expr);
        if let Some(id) = expr.assigned().and_then(Expr::variable) {
            *self.uses.assignments.entry(self.program.symbol(self.unit, id)).or_default() += 1;
        }
        match &expr.kind {
            _ if expr.ty.is_array() => self.place(expr, fate),
            &ExprKind::Variable(id) => {
                let symbol = self.name(id);
                if self.program.unit(self.unit).variable(id).storage == Storage::Parameter || self.is_local_pointer(id)
                {
                    self.note(Source::Parameter(symbol), fate);
                }
            }
            ExprKind::Index { .. } | ExprKind::Deref(_) | ExprKind::Member { .. } => self.place(expr, Fate::Consumed),
            ExprKind::AddressOf(operand) => self.place(operand, fate),
            ExprKind::Cast(_) | ExprKind::Binary(..) | ExprKind::Step { .. } if expr.ty.is_pointer() => {
                self.children(node, fate)
            }
            ExprKind::Cast(_) if expr.ty.kind == TypeKind::Void => self.children(node, Fate::Consumed),
            ExprKind::Binary(..) | ExprKind::Unary(..) | ExprKind::Step { .. } => self.children(node, Fate::Consumed),
            ExprKind::Assign { target, value, .. } => {
                self.value(target, fate);
                self.value(value, self.fate_in(target.variable()));
            }
            ExprKind::Comma(first, second) => {
                self.value(first, Fate::Consumed);
                self.value(second, fate);
            }
            ExprKind::Call { callee, arguments } => {
                self.value(callee, Fate::Consumed);
                let target = self.program.target(self.unit, expr);
                for (index, argument) in arguments.iter().enumerate() {
                    self.value(argument, self.argument_fate(target, index, expr, fate));
                }
            }
            ExprKind::Statements(block) => {
                self.statement(block);
                if let StmtKind::Block(items) = &block.kind
                    && let Some(Stmt { kind: StmtKind::Expr(last), .. }) = items.last().filter(|_| expr.ty.is_pointer())
                {
                    self.value(last, Fate::Stored);
                }
            }
            ExprKind::Unknown(..) => {
                node.each_expr(&mut |inner| inner.variable().into_iter().for_each(|id| self.anything(id)))
            }
            _ => self.children(node, Fate::Stored),
        }
    }

    fn argument_fate(&self, target: Option<Callee>, index: usize, call: &Expr, result: Fate) -> Fate {
        match target {
            Some(Callee::Defined(id)) => match self.program.function(id).parameters.get(index) {
                Some(&parameter) => Fate::Passed(id, self.program.symbol(id.unit, parameter)),
                None => Fate::Stored,
            },
            // `strtol` stores a pointer into its first argument.
            Some(Callee::Library(Effect::Memory(_) | Effect::Vector(_)))
                if call.direct_call().is_some_and(|call| call.0.starts_with("strto")) =>
            {
                Fate::Stored
            }
            Some(Callee::Library(
                Effect::Memory(_) | Effect::Vector(_) | Effect::Identity | Effect::Hidden(HiddenState::Stream),
            )) => {
                if call.ty.is_pointer() {
                    result
                } else {
                    Fate::Consumed
                }
            }
            Some(Callee::Library(
                Effect::Pure | Effect::Format | Effect::Free | Effect::AllocateInto | Effect::Abort,
            )) => Fate::Consumed,
            _ => Fate::Stored,
        }
    }
}
