//! Transactions: where they are, what can run inside them, and which data they touch.
//!
//! [`Transactions`] holds the facts about a program. The `tx-` rules ask it questions, and build
//! their fixes with the modules beside it.

mod aliases;
pub(crate) mod barrier;
mod boundary;
pub(crate) mod calls;
pub(crate) mod data;
pub(crate) mod dialect;
mod format;
mod inclusion;
mod locks;
pub(crate) mod outline;
pub(crate) mod output;
mod outside;
mod pointers;
pub(crate) mod privacy;
pub(crate) mod region;
pub(crate) mod restore;
pub(crate) mod retry;
mod sections;
mod sizing;
mod slices;
pub(crate) mod speculation;
pub(crate) mod steps;
mod summary;
pub(crate) mod text;
mod threads;
pub(crate) mod updates;
pub(crate) mod variants;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use parlens_syntax::ir::{Expr, Function, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, TokenRange, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Location};
use crate::program::{Callee, FunctionId, Program, UnitId};
pub use boundary::Move;
pub use locks::Refactoring;
pub use outline::Outline;
use region::{Boundary, Layout, Region};
pub use sizing::Sizing;
use steps::{EXIT, Graph, Step, spread};
pub use summary::TransactionFinding;

/// A function, with its steps and its transactions.
pub(crate) struct Body<'a> {
    pub id: FunctionId,
    pub unit: &'a Unit,
    pub function: &'a Function,
    pub graph: Graph<'a>,
    pub layout: Layout,
    /// For each step, whether the program can go on after it. An error message before `abort` cannot.
    pub survives: Vec<bool>,
    /// The values that each variable is given by name. `None` stands for one that is not known.
    definitions: FxHashMap<VariableId, Vec<Option<&'a Expr>>>,
}

impl<'a> Body<'a> {
    pub fn step(&self, at: usize) -> Step<'a> {
        self.graph.steps[at]
    }

    /// The steps that can run, with their numbers.
    pub fn steps(&self) -> impl Iterator<Item = (usize, Step<'a>)> {
        self.graph.steps.iter().copied().enumerate().filter(|&(at, _)| self.layout.open[at] || self.layout.closed[at])
    }

    pub fn definitions(&self, id: VariableId) -> &[Option<&'a Expr>] {
        self.definitions.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The one value that a local variable ever has.
    pub fn only_value(&self, id: VariableId) -> Option<&'a Expr> {
        let fixed = self.unit.variable(id).is_register() && self.parameter(id).is_none();
        if let &[value] = self.definitions(id) { value.filter(|_| fixed) } else { None }
    }

    pub fn parameter(&self, id: VariableId) -> Option<usize> {
        self.function.parameters.iter().position(|&parameter| parameter == id)
    }

    /// Whether some of its code was not understood.
    pub fn is_partial(&self) -> bool {
        let unreadable = |step: &Step| matches!(step, Step::Unreadable);
        self.function.flaw.is_some() || self.graph.steps.iter().any(unreadable)
    }

    pub fn location(&self, expr: &Expr) -> Location {
        Location::of(self.unit, expr.tokens)
    }
}

/// A region of one function that runs as a transaction, or would after a refactoring.
#[derive(Clone, Copy)]
pub(crate) struct Transaction<'t, 'a> {
    pub body: &'t Body<'a>,
    pub region: &'t Region,
}

impl<'t, 'a> Transaction<'t, 'a> {
    pub fn steps(self) -> impl Iterator<Item = (usize, Step<'a>)> + use<'t, 'a> {
        self.region.inside.iter().map(move |&at| (at, self.body.step(at)))
    }

    /// The call that begins it.
    pub fn begin(self) -> Option<&'a Expr> {
        self.body.step(self.region.begin).call()
    }

    /// The text that its begin, its steps and its ends span.
    pub fn extent(self) -> Option<TokenRange> {
        let all = self.region.inside.iter().chain(&self.region.ends).chain([&self.region.begin]);
        let ranges = all.filter_map(|&at| Some(self.body.step(at).expr()?.tokens));
        ranges.reduce(|a, b| TokenRange::new(a.start.min(b.start), a.end.max(b.end)))
    }

    pub fn declares(self, id: VariableId) -> bool {
        self.steps().any(|(_, step)| matches!(step, Step::Declare(declared, _) if declared == id))
    }
}

pub(crate) struct Transactions<'p, 'a> {
    pub program: &'p Program<'a>,
    /// The functions whose own text has an intrinsic, or calls a function that begins or ends for it.
    pub users: Vec<Rc<Body<'a>>>,
    wrappers: FxHashMap<FunctionId, Boundary>,
    bodies: RefCell<FxHashMap<FunctionId, Rc<Body<'a>>>>,
    pointers: OnceCell<pointers::FunctionPointers>,
    callers: OnceCell<FxHashMap<FunctionId, Vec<(FunctionId, &'a Expr)>>>,
    programs: OnceCell<Vec<FxHashSet<FunctionId>>>,
    enclosed: OnceCell<FxHashSet<FunctionId>>,
    lends_unseen: OnceCell<bool>,
    variants: RefCell<FxHashMap<UnitId, Rc<variants::Variants>>>,
}

/// Keeps one `tx-` diagnostic of each code at a place that a header or a macro makes appear several
/// times. It keeps its fix only if they all have the same.
pub(crate) fn drop_repeats(diagnostics: &mut Vec<Diagnostic>) {
    let edits = |one: &Diagnostic| -> Vec<_> {
        one.fixes
            .iter()
            .flat_map(|fix| &fix.edits)
            .map(|edit| (edit.location.bytes.clone(), edit.text.clone()))
            .collect()
    };
    let (mut first, mut kept) = (FxHashMap::default(), Vec::<Diagnostic>::new());
    for one in diagnostics.drain(..) {
        let key = (one.code, one.location.file.path.clone(), one.location.bytes.clone(), one.message.clone());
        let at = *first.entry(key).or_insert(kept.len());
        match kept.get_mut(at).filter(|_| one.code.starts_with("tx-")) {
            Some(known) if edits(known) != edits(&one) => known.fixes.clear(),
            Some(_) => {}
            None => kept.push(one),
        }
    }
    *diagnostics = kept;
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
        let graph = Graph::new(function, &|call| self.never_returns(id, call, 0));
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
        Body { id, unit, function, graph, layout, survives, definitions }
    }
}
