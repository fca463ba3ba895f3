//! Proves that only one thread can touch a place.
//!
//! That holds for a local or thread-local variable whose address goes nowhere, and for a block that is
//! known only to one local pointer. A local that an OpenMP team shares is not private.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node};

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, base_of, pointer_of};
use super::retry::lent;
use super::variants::Mention;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::Effect;
use crate::facts::openmp;
use parlens_syntax::control::{Access, is_place};

/// How many calls a pointer is followed through.
const REACH: u32 = 4;

/// How often a function makes a pointer into one of its variables, with `&` or from an array.
fn addresses_taken(body: &Body, id: VariableId) -> usize {
    let mut count = 0;
    Node::Stmt(&body.function.body).walk(&mut |parent| {
        let selects = matches!(parent, Node::Expr(parent) if is_place(parent));
        let takes = matches!(parent, Node::Expr(Expr { kind: ExprKind::AddressOf(_), .. }));
        parent.children(&mut |child| {
            if let Node::Expr(child) = child
                && child.container() == Some(id)
            {
                count += usize::from(takes || (child.ty.is_array() && !selects));
            }
        });
    });
    count
}

impl<'a> Transactions<'_, 'a> {
    /// Whether the threads of an OpenMP construct share a local, where `token` names it.
    pub fn is_shared_by_team(&self, body: &Body, id: VariableId, token: u32) -> bool {
        let variable = body.unit.variable(id);
        let constructs = openmp::constructs(body.unit, &body.function.body);
        let copied_here = constructs.iter().any(|(directive, stmt)| {
            let counter = matches!(&stmt.kind, StmtKind::Loop(found) if directive.is("for")
                && found.step.as_ref().and_then(Expr::assigned).and_then(Expr::variable) == Some(id));
            stmt.tokens.contains(token) && (counter || directive.privatised().contains(&variable.name))
        });
        let shares = |(directive, stmt): &(openmp::Directive, &Stmt)| {
            (directive.is("parallel") || directive.is("task") || directive.is("taskloop") || directive.is("teams"))
                && !stmt.tokens.contains(variable.token)
                && stmt.tokens.contains(token)
        };
        !copied_here && constructs.iter().any(shares)
    }

    /// Why only one thread can touch this place, if that is so.
    pub fn privacy(&self, body: &Body<'a>, place: &Expr) -> Option<String> {
        self.place_privacy(body, place, REACH)
    }

    /// Why an access needs no barrier, if that is proven.
    pub fn needless(&self, body: &Body<'a>, access: Access<'a>) -> Option<String> {
        self.privacy(body, access.place).or_else(|| self.slicing(body, access))
    }

    fn place_privacy(&self, body: &Body<'a>, place: &Expr, reach: u32) -> Option<String> {
        if let Some(pointer) = pointer_of(place) {
            return self.pointee_privacy(body, pointer, reach);
        }
        let id = place.container()?;
        let (variable, symbol) = (body.unit.variable(id), self.program.symbol(body.id.unit, id));
        let address = self.program.reach(symbol);
        let forks = |&id: &FunctionId| self.has_team(&self.body(id));
        let kind = if variable.is_local() { "local" } else { "thread-local" };
        let own = if variable.is_local() {
            !self.is_shared_by_team(body, id, place.anchor)
        } else {
            self.program.is_per_thread(body.id.unit, id)
        };
        (own && !self.is_lent_aside(body, id) && !address.stored && !address.parameters_of.iter().any(forks))
            .then(|| format!("`{}` is a {kind} variable whose address no other thread gets", variable.name))
    }

    /// Whether a variable's address is stored where another thread can find it: anywhere but in local pointers.
    pub fn may_reach_threads(&self, body: &Body<'a>, id: VariableId) -> bool {
        let aliases = |&pointer: &VariableId| {
            let values = body.definitions(pointer).iter().flatten();
            let count = values.filter(|value| lent(value).and_then(Expr::container) == Some(id)).count();
            let is_kept = || {
                body.unit.variable(pointer).is_register()
                    && self.keeps(body, &|expr| expr.variable() == Some(pointer), REACH)
            };
            if count > 0 && is_kept() { count } else { 0 }
        };
        let aliases: usize = body.definitions.keys().map(aliases).sum();
        let mut borrowed = 0;
        for call in body.steps().filter_map(|step| step.1.call()) {
            let lends = |&index: &usize| argument(call, index).and_then(lent).and_then(Expr::container) == Some(id);
            let indexes = (0..).take_while(|&index| argument(call, index).is_some());
            borrowed += indexes.filter(lends).filter(|&index| self.borrows(body, call, index, REACH)).count();
        }
        self.program.reach(self.program.symbol(body.id.unit, id)).stored
            && aliases + borrowed < addresses_taken(body, id)
    }

    fn is_lent_aside(&self, body: &Body, id: VariableId) -> bool {
        self.mention_aside(body, id) == Some(Mention::Lends)
    }

    fn has_team(&self, body: &Body) -> bool {
        openmp::constructs(body.unit, &body.function.body).iter().any(|found| found.0.is_parallel())
    }

    fn pointee_privacy(&self, body: &Body<'a>, pointer: &Expr, reach: u32) -> Option<String> {
        let pointer = base_of(pointer);
        let id = match &pointer.kind {
            ExprKind::AddressOf(place) => return self.place_privacy(body, place, reach),
            _ if pointer.ty.is_array() => return self.place_privacy(body, pointer, reach),
            _ => pointer.variable()?,
        };
        let variable = body.unit.variable(id);
        if !variable.is_register() || self.has_team(body) || body.is_partial() || self.mention_aside(body, id).is_some()
        {
            return None;
        }
        if let Some(index) = body.parameter(id) {
            let (callers, reach) = (self.callers(body.id), reach.checked_sub(1)?);
            let passes_own = |&(caller, call): &(FunctionId, &Expr)| {
                argument(call, index).and_then(|value| self.pointee_privacy(&self.body(caller), value, reach)).is_some()
            };
            let known = body.definitions(id).is_empty() && self.has_only_known_callers(body.id);
            return (known && callers.iter().all(passes_own))
                .then(|| format!("every caller points `{}` at data of its own thread", variable.name));
        }
        let values = body.definitions(id);
        if let Some(local) = body.only_value(id).and_then(lent).and_then(Expr::container) {
            let own = body.unit.variable(local).is_local()
                && addresses_taken(body, local) == 1
                && !self.is_lent_aside(body, local);
            return (own && self.keeps(body, &|expr| expr.variable() == Some(id), reach)).then(|| {
                format!("only `{}` has the address of the local `{}`", variable.name, body.unit.variable(local).name)
            });
        }
        let fresh = |value: &Option<&Expr>| {
            value.is_some_and(|value| self.allocates(body, value) || value.without_casts().constant() == Some(0))
        };
        (!values.is_empty() && values.iter().all(fresh) && self.keeps(body, &|expr| expr.variable() == Some(id), reach))
            .then(|| format!("only `{}` knows the block, which this function allocates", variable.name))
    }

    /// Whether a function is called, and only by name from the code at hand.
    pub fn has_only_known_callers(&self, id: FunctionId) -> bool {
        let callers = self.callers(id);
        let direct = callers.iter().filter(|caller| caller.1.direct_call().is_some()).count();
        (self.program.function(id).is_static || self.program.is_complete(id.unit))
            && direct > 0
            && direct == self.times_named(id)
    }

    /// How often the program calls a function by name or takes its address.
    pub fn times_named(&self, id: FunctionId) -> usize {
        let (name, mut count) = (self.program.function(id).name, 0);
        for unit in self.program.units().filter(|&unit| self.program.callee(unit, name) == Callee::Defined(id)) {
            let source = self.program.unit(unit);
            let values = source.variables.iter().filter_map(|variable| variable.initializer.as_ref()).map(Node::Expr);
            for node in values.chain(source.functions.iter().map(|function| Node::Stmt(&function.body))) {
                node.each_expr(&mut |expr| {
                    count += usize::from(matches!(expr.kind, ExprKind::Function(f) if f == name))
                });
            }
        }
        count
    }

    /// Whether a function uses a pointer only to reach its block, test it or free it, and never copies it.
    pub fn keeps(&self, body: &Body<'a>, is_pointer: &dyn Fn(&Expr) -> bool, reach: u32) -> bool {
        let points = |expr: &Expr| {
            let expr = base_of(expr);
            let mut inner = match &expr.kind {
                ExprKind::AddressOf(place) => pointer_of(place),
                _ if expr.ty.is_array() => pointer_of(expr),
                ExprKind::Assign { target, .. } => Some(&**target),
                _ => Some(expr),
            };
            while let Some(ExprKind::AddressOf(place)) = inner.map(|inner| &base_of(inner).kind) {
                inner = pointer_of(place);
            }
            inner.is_some_and(|inner| is_pointer(base_of(inner)))
        };
        let copies = |parent: Node, child: &Expr| match parent {
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Return(_) | StmtKind::Declare(_)),
            Node::Expr(parent) => match &parent.kind {
                ExprKind::Assign { value, .. } => std::ptr::eq(&**value, child),
                ExprKind::Binary(op, ..) => !op.gives_truth() && !parent.ty.is_pointer(),
                ExprKind::Cast(_) | ExprKind::Step { .. } | ExprKind::Unary(..) => false,
                ExprKind::AddressOf(_) => is_pointer(child),
                ExprKind::Call { arguments, .. } => {
                    let index = arguments.iter().position(|argument| std::ptr::eq(argument, child));
                    !index.is_some_and(|index| self.borrows(body, parent, index, reach))
                }
                _ => !is_place(parent),
            },
        };
        !Node::Stmt(&body.function.body).any(&|parent| {
            let mut copied =
                matches!(parent, Node::Expr(Expr { kind: ExprKind::Statements(_), ty, .. }) if ty.is_pointer());
            parent.children(&mut |child| {
                copied |= matches!(child, Node::Expr(child) if points(child) && copies(parent, child))
            });
            copied
        })
    }

    /// Whether a call keeps no copy of one of its arguments.
    fn borrows(&self, body: &Body<'a>, call: &Expr, index: usize, reach: u32) -> bool {
        match self.program.target(body.id.unit, call) {
            _ if matches!(Intrinsic::of(call), Some((Intrinsic::Free, _))) => true,
            Some(Callee::Library(Effect::Free)) => true,
            Some(Callee::Library(Effect::Memory(_))) => {
                super::text::statement_of(body, call).is_some() || call.ty.is_integer()
            }
            Some(Callee::Defined(id)) if reach > 0 => {
                let callee = self.body(id);
                let kept = |&id: &VariableId| self.keeps(&callee, &|expr| expr.variable() == Some(id), reach - 1);
                !callee.is_partial()
                    && !self.has_team(&callee)
                    && callee
                        .function
                        .parameters
                        .get(index)
                        .is_some_and(|&id| self.mention_aside(&callee, id).is_none())
                    && callee.function.parameters.get(index).is_some_and(kept)
            }
            _ => false,
        }
    }
}
