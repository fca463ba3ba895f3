//! A function with its steps, and a transaction within it.

use parlens_syntax::ir::{Expr, Function, VariableId};
use parlens_syntax::{TokenRange, Unit};
use rustc_hash::FxHashMap;

use super::region::{Layout, Region};
use crate::facts::ids::FunctionId;
use crate::place::Location;
use parlens_syntax::control::{Graph, Step};

/// A function, with its steps and its transactions.
pub(crate) struct Body<'a> {
    pub id: FunctionId,
    pub unit: &'a Unit,
    pub function: &'a Function,
    pub graph: Graph<'a>,
    pub layout: Layout,
    /// For each step, whether the program can go on after it. An error message before `abort` cannot.
    pub survives: Vec<bool>,
    /// For each step, whether a path reaches it without `TM_IRREVOCABLE`.
    pub revocable: Vec<bool>,
    /// The values that each variable is given by name. `None` stands for one that is not known.
    pub definitions: FxHashMap<VariableId, Vec<Option<&'a Expr>>>,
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
