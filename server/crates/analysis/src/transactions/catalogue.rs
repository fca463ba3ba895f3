//! The facts about a program's transactions, each worked out when it is first asked for.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use parlens_syntax::control::{ENTRY, EXIT, Grain, Graph, Step, spread};
use parlens_syntax::ir::{Expr, Function, StmtKind};
use parlens_syntax::{Intrinsic, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Transaction};
use super::left_out::Variants;
use super::region::{Boundary, Layout};
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::pointers::FunctionPointers;
use crate::facts::program::Program;

pub(crate) struct Transactions<'p, 'a> {
    pub program: &'p Program<'a>,
    /// The functions whose own text has an intrinsic, or calls a function that begins or ends for it.
    pub users: Vec<Rc<Body<'a>>>,
    pub(super) wrappers: FxHashMap<FunctionId, Boundary>,
    pub(super) bodies: RefCell<FxHashMap<FunctionId, Rc<Body<'a>>>>,
    pub(super) pointers: OnceCell<FunctionPointers>,
    pub(super) callers: OnceCell<FxHashMap<FunctionId, Vec<(FunctionId, &'a Expr)>>>,
    pub(super) programs: OnceCell<Vec<FxHashSet<FunctionId>>>,
    pub(super) enclosed: OnceCell<FxHashSet<FunctionId>>,
    pub(super) lends_unseen: OnceCell<bool>,
    pub(super) lent: OnceCell<FxHashSet<FunctionId>>,
    pub(super) variants: RefCell<FxHashMap<UnitId, Rc<Variants>>>,
}

fn own_boundary(call: &Expr) -> Option<Boundary> {
    match Intrinsic::of(call)?.0 {
        Intrinsic::Begin | Intrinsic::BeginReadOnly => Some(Boundary::Begin),
        Intrinsic::End => Some(Boundary::End),
        _ => None,
    }
}

/// The boundary that a function crosses for its caller: its only one, and under no condition.
fn wrapped(function: &Function) -> Option<Boundary> {
    let StmtKind::Block(items) = &function.body.kind else { return None };
    let mut count = 0;
    Node::Stmt(&function.body).each_expr(&mut |expr| count += usize::from(own_boundary(expr).is_some()));
    let mut calls =
        items.iter().filter_map(|item| if let StmtKind::Expr(call) = &item.kind { Some(call) } else { None });
    calls.find_map(own_boundary).filter(|_| count == 1)
}

impl<'p, 'a> Transactions<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Transactions<'p, 'a> {
        let mut found = Transactions {
            program,
            users: Vec::new(),
            wrappers: FxHashMap::default(),
            bodies: RefCell::default(),
            pointers: OnceCell::new(),
            callers: OnceCell::new(),
            programs: OnceCell::new(),
            enclosed: OnceCell::new(),
            lends_unseen: OnceCell::new(),
            lent: OnceCell::new(),
            variants: RefCell::default(),
        };
        if !program.may_name(|name| Intrinsic::named(name).is_some()) {
            return found;
        }
        let having = |wanted: &dyn Fn(FunctionId, &'a Expr) -> bool| {
            let mut functions = program.functions();
            functions.retain(|&id| Node::Stmt(&program.function(id).body).any_expr(&|expr| wanted(id, expr)));
            functions
        };
        let mut users = having(&|_, expr| Intrinsic::of(expr).is_some());
        found.wrappers = users.iter().filter_map(|&id| Some((id, wrapped(program.function(id))?))).collect();
        if !found.wrappers.is_empty() {
            users = having(&|id, expr| Intrinsic::of(expr).is_some() || found.wrapper(id, expr).is_some());
        }
        found.users = users.into_iter().map(|id| found.body(id)).collect();
        found
    }

    pub fn all(&self) -> impl Iterator<Item = Transaction<'_, 'a>> {
        self.users.iter().flat_map(|body| body.layout.regions.iter().map(move |region| Transaction { body, region }))
    }

    fn wrapper(&self, from: FunctionId, call: &Expr) -> Option<Boundary> {
        match self.program.target(from.unit, call)? {
            Callee::Defined(id) => self.wrappers.get(&id).copied(),
            _ => None,
        }
    }

    pub fn boundary(&self, from: FunctionId, call: &Expr) -> Option<Boundary> {
        let escape = || self.escapes(from, call).then_some(Boundary::Escape);
        own_boundary(call).or_else(|| self.wrapper(from, call)).or_else(escape)
    }

    pub fn body(&self, id: FunctionId) -> Rc<Body<'a>> {
        self.bodies.borrow_mut().entry(id).or_insert_with(|| Rc::new(self.read(id))).clone()
    }

    fn read(&self, id: FunctionId) -> Body<'a> {
        let (unit, function) = (self.program.unit(id.unit), self.program.function(id));
        let graph = Graph::new(function, Grain::Access(&|call| self.program.never_returns(id, call, 0)));
        let layout = Layout::new(unit, function, &graph, &|call| self.boundary(id, call));
        let goes_on = |at: usize| {
            let step = graph.steps[at];
            at == EXIT
                || step.intrinsic() == Some(Intrinsic::Restart)
                || step.call().is_some_and(|call| self.boundary(id, call).is_some())
                // An endless loop goes on too.
                || graph.endless.contains(&at)
        };
        let survives = spread(&graph.previous, (0..graph.steps.len()).filter(|&at| goes_on(at)), |_| true);
        let mut definitions: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for step in &graph.steps {
            match *step {
                Step::Declare(id, Some(value)) => definitions.entry(id).or_default().push(Some(value)),
                Step::Access(access) if access.write => {
                    access
                        .place
                        .variable()
                        .into_iter()
                        .for_each(|id| definitions.entry(id).or_default().push(access.value));
                }
                _ => {}
            }
        }
        let settles = |at: usize| {
            graph.steps[at]
                .call()
                .is_some_and(|call| call.direct_call().is_some_and(|own| own.0 == "parlens_stm_settle"))
        };
        let starts = layout.regions.iter().map(|region| region.begin).chain([ENTRY]);
        let revocable = spread(&graph.next, starts, |at| !settles(at));
        Body { id, unit, function, graph, layout, survives, revocable, definitions }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::members;

    #[test]
    fn a_region_has_its_ends_and_its_leaks() {
        let members = members(
            "#include <tm.h>\nstatic void open(void) { TM_BEGIN(); }
        void f(int n) { open(); if (n == 1) return; if (n) TM_END(); else TM_END(); }",
        );
        let program = Program::new(&members);
        let facts = Transactions::new(&program);
        let own = facts.all().find(|of| of.body.function.name == "f").unwrap();
        assert_eq!((own.region.ends.len(), own.region.leaks.len()), (2, 1));
    }
}
