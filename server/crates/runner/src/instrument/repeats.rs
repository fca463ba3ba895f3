//! Finds the accesses that need no hook: repeated reads, and those of structs that nothing else can reach.
//!
//! A read *echoes* an earlier one of the same lvalue if nothing between the two can branch, call or change
//! its address. A write that an earlier iteration made is seen by the first read as well, so the echo takes
//! over what that one found. A write between the two, under another name, shows what the echo would have:
//! it meets the first read, and conflicts with every later write.

use std::collections::HashSet;

use parlens_analysis::{alarm, cost};
use parlens_syntax::ir::{Expr, ExprKind, Function, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Token, Unit};

use super::writer::{Read, Writer, is_site, makes_object};

/// How many reads are remembered, which keeps the search linear in a long block.
const REMEMBERED: usize = 256;

/// The local structs that only their names reach, and that no loop shares between its iterations.
pub(super) fn private_structs(unit: &Unit, function: &Function) -> HashSet<VariableId> {
    let (body, mut found, mut shared) = (Node::Stmt(&function.body), HashSet::new(), HashSet::new());
    body.each_expr(&mut |expr| {
        found.extend(expr.variable());
        shared.extend(expr.container().filter(|_| expr.ty.is_array() || expr.ty.is_unknown()));
    });
    body.each_stmt(&mut |stmt| match &stmt.kind {
        StmtKind::Loop(inner) => Node::Stmt(stmt).each_expr(&mut |expr| {
            shared.extend(expr.variable().filter(|&id| !inner.body.tokens.contains(unit.variable(id).token)));
        }),
        StmtKind::Unreadable(_, named) => shared.extend(named),
        _ => {}
    });
    found.retain(|&id| {
        let variable = unit.variable(id);
        let is_plain = variable.is_local() && !variable.address_taken && !variable.has_cleanup;
        is_plain && matches!(variable.ty.kind, TypeKind::Record(_)) && !shared.contains(&id)
    });
    found
}

fn is_number(token: &Token) -> bool {
    token.text.starts_with(|first: char| first.is_ascii_digit())
}

impl<'a> Writer<'a> {
    /// Whether each of its sites runs exactly once, and it calls nothing that has an effect.
    pub(super) fn is_straight(&self, whole: &Expr) -> bool {
        let has_site = |part: &Expr| {
            Node::Expr(part).any_expr(&|inner| self.sites.contains_key(&inner.anchor) && !self.is_library(inner))
        };
        let bends = |expr: &Expr| match &expr.kind {
            _ if alarm::of_expression(expr).is_some() || (self.has_teams && expr.ty.qualifiers.atomic) => true,
            ExprKind::Call { .. } => !(self.is_library(expr) && cost::is_pure_call(expr)),
            ExprKind::Conditional { yes, no, .. } => yes.iter().chain([no]).any(|side| has_site(side)),
            ExprKind::Binary(op, _, right) => op.is_logical() && has_site(right),
            ExprKind::Member { field, .. } => field.is_bit_field,
            ExprKind::Literal(_) => expr.ty.is_array(),
            ExprKind::AddressOf(_) => makes_object(expr),
            kind => matches!(kind, ExprKind::Statements(_) | ExprKind::NextArgument(_) | ExprKind::Unknown(..)),
        };
        // The compiler may choose another side of these than we do, or none.
        let chooses = |token: &Token| {
            ["_Generic", "__builtin_choose_expr", "__builtin_constant_p"].iter().any(|name| token.is(name))
        };
        !Node::Expr(whole).any_expr(&bends) && !self.unit.slice(whole.tokens).iter().any(chooses)
    }

    /// Whether it is one statement that has only straight expressions.
    pub(super) fn is_simple(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Empty => true,
            StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => self.is_straight(expr),
            StmtKind::Declare(all) => all
                .iter()
                .all(|one| one.lengths.is_empty() && one.initializer.iter().all(|value| self.is_straight(value))),
            _ => false,
        }
    }

    fn describe(&self, lvalue: &Expr, site: u32) -> Option<Read<'a>> {
        let mut place = lvalue;
        while let ExprKind::Member { base, arrow: false, .. } = &place.kind {
            place = base;
        }
        let (mut variables, mut constants, mut is_indirect, mut changes) = (Vec::new(), Vec::new(), false, false);
        Node::Expr(place).each_expr(&mut |part| {
            variables.extend(part.variable());
            is_indirect |= part.anchor != place.anchor && is_site(self.unit, part);
            match &part.kind {
                &ExprKind::Int(value) => constants.push(value),
                ExprKind::Cast(_) => match part.ty.target().unwrap_or(&part.ty).size(&self.unit.records) {
                    Some(size) => constants.push(size.into()),
                    // The type may have a length that is computed here.
                    None => changes = true,
                },
                kind => changes |= part.assigned().is_some() || matches!(kind, ExprKind::SizeOf(_)),
            }
        });
        let tokens = self.unit.slice(lvalue.tokens);
        (!changes).then_some(Read { site, tokens, variables, constants, root: lvalue.root(), is_indirect })
    }

    /// Whether a read echoes an earlier one. If not, later ones may echo it.
    pub(super) fn is_echo(&mut self, lvalue: &Expr, site: u32) -> bool {
        let Some(read) = self.in_simple.then(|| self.describe(lvalue, site)).flatten() else { return false };
        let is_same = |known: &&Read| {
            (&known.variables, &known.constants) == (&read.variables, &read.constants)
                && known.tokens.iter().map(|token| token.text).eq(read.tokens.iter().map(|token| token.text))
        };
        if let Some(first) = self.reads.iter().find(is_same) {
            self.echoes.push((first.site, site));
            return true;
        }
        self.reads.drain(..self.reads.len().saturating_sub(REMEMBERED));
        self.reads.push(read);
        false
    }

    /// Forgets the reads whose address a store may change. Also those that it may well overwrite, so that the
    /// dependence graph gets that edge.
    pub(super) fn note_store(&mut self, target: &Expr) {
        let (tokens, root) = (self.unit.slice(target.tokens), target.root());
        let is_neighbour = |read: &Read| {
            let mut differing = read.tokens.iter().zip(tokens).filter(|(a, b)| a.text != b.text).peekable();
            read.tokens.len() == tokens.len()
                && differing.peek().is_some()
                && differing.all(|(a, b)| is_number(a) && is_number(b))
        };
        match target.variable().filter(|&id| self.unit.variable(id).is_register()) {
            Some(id) => self.reads.retain(|read| !read.variables.contains(&id)),
            None => self.reads.retain(|read| !read.is_indirect && (read.root != root || is_neighbour(read))),
        }
    }
}
