//! A program: translation units, joined by the names that they share.
//!
//! Facts about the whole program are worked out when first asked for, and then kept.

mod allocations;
mod calls;
mod escape;
mod globals;
mod kept;
mod liveness;
mod question;
mod thread_state;
mod threads;
mod values;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use parlens_syntax::flow::FlowGraph;
use parlens_syntax::ir::{Expr, ExprKind, Function, Storage, VariableId};
use parlens_syntax::{Name, Node, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function_set::FunctionSet;
use super::ids::{Callee, FunctionId, Symbol, UnitId};
use super::interval::Values;
use super::library::{self, Effect};
use super::openmp;
use kept::{Ancestry, CallSite, Calls, Searched, Stores, Uses};

pub(crate) use kept::{Question, Role};

const KEPT_FLOWS: usize = 128;

/// A translation unit, with a label that is equal for units known to be linked together.
#[derive(Clone)]
pub struct Member {
    pub unit: Arc<Unit>,
    pub linked_as: Option<String>,
}

pub struct Program<'a> {
    members: &'a [Member],
    teams: Option<&'a parlens_profile::Teams>,
    definitions: FxHashMap<Name, Vec<FunctionId>>,
    resolved: RefCell<FxHashMap<(UnitId, Name), Callee>>,
    named: RefCell<FxHashMap<FunctionId, Rc<[FunctionId]>>>,
    closures: RefCell<FxHashMap<FunctionId, Rc<FunctionSet>>>,
    asked: RefCell<Option<FxHashSet<Question>>>,
    answers: RefCell<FxHashMap<Question, u64>>,
    flows: RefCell<FxHashMap<FunctionId, Rc<FlowGraph<'a>>>>,
    resumable: RefCell<FxHashMap<FunctionId, bool>>,
    uses: OnceCell<Uses>,
    calls: OnceCell<Calls<'a>>,
    called_into: RefCell<FxHashMap<UnitId, bool>>,
    last_ancestry: RefCell<Option<(FunctionId, Rc<Ancestry>)>>,
    dependants: RefCell<FxHashMap<(Role, FunctionId), Option<CallSite<'a>>>>,
    /// Whether the use of `errno` at each token only reports a call that failed.
    failure_reports: RefCell<FxHashMap<(FunctionId, u32), bool>>,
    stores: RefCell<FxHashMap<FunctionId, Rc<Stores<'a>>>>,
    values: RefCell<FxHashMap<(UnitId, VariableId), Values>>,
    /// The values that are the same whichever search meets them.
    settled_values: RefCell<FxHashMap<Symbol, Values>>,
    searched: RefCell<Searched<'a>>,
    wraps: bool,
    constants: RefCell<FxHashMap<(UnitId, VariableId), Option<i128>>>,
    unseen: RefCell<FxHashMap<FunctionId, Rc<FxHashSet<Name>>>>,
    complete: RefCell<FxHashMap<UnitId, bool>>,
    rows: RefCell<FxHashMap<(UnitId, kept::Cell), bool>>,
    thread_private: OnceCell<FxHashSet<Symbol>>,
}

impl<'a> Program<'a> {
    pub fn new(members: &'a [Member]) -> Program<'a> {
        let mut program = Program {
            members,
            teams: None,
            definitions: FxHashMap::default(),
            resolved: RefCell::default(),
            named: RefCell::default(),
            closures: RefCell::default(),
            asked: RefCell::default(),
            answers: RefCell::default(),
            flows: RefCell::default(),
            resumable: RefCell::default(),
            uses: OnceCell::new(),
            calls: OnceCell::new(),
            called_into: RefCell::default(),
            last_ancestry: RefCell::default(),
            dependants: RefCell::default(),
            failure_reports: RefCell::default(),
            stores: RefCell::default(),
            values: RefCell::default(),
            settled_values: RefCell::default(),
            searched: RefCell::default(),
            unseen: RefCell::default(),
            constants: RefCell::default(),
            wraps: members.iter().any(|member| member.unit.dialect.wraps),
            complete: RefCell::default(),
            rows: RefCell::default(),
            thread_private: OnceCell::new(),
        };
        for id in program.functions() {
            let name = program.function(id).name;
            program.definitions.entry(name).or_default().push(id);
        }
        program
    }

    /// The program with what its teams of threads did in the profiled runs.
    #[must_use]
    pub fn with_teams(self, teams: &'a parlens_profile::Teams) -> Program<'a> {
        Program { teams: Some(teams), ..self }
    }

    pub(crate) fn teams(&self) -> &'a [parlens_profile::RegionRecord] {
        self.teams.map_or(&[], |teams| &teams.regions)
    }

    pub(crate) fn members(&self) -> &'a [Member] {
        self.members
    }

    /// Whether a profiled build compiled this unit.
    pub(crate) fn is_built(&self, unit: UnitId) -> bool {
        self.members[unit.0].linked_as.is_some()
    }

    /// Whether signed arithmetic wraps in some unit. Values pass between units, so it is then taken to in all.
    pub(crate) fn wraps(&self) -> bool {
        self.wraps
    }

    pub fn units(&self) -> impl Iterator<Item = UnitId> + use<> {
        (0..self.members.len()).map(UnitId)
    }

    pub fn unit(&self, id: UnitId) -> &'a Unit {
        &self.members[id.0].unit
    }

    pub fn functions_of(&self, unit: UnitId) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.unit(unit).functions.len()).map(move |index| FunctionId { unit, index })
    }

    pub fn functions(&self) -> Vec<FunctionId> {
        self.units().flat_map(|unit| self.functions_of(unit)).collect()
    }

    pub fn function(&self, id: FunctionId) -> &'a Function {
        &self.unit(id.unit).functions[id.index]
    }

    pub(crate) fn symbol(&self, unit: UnitId, id: VariableId) -> Symbol {
        let variable = self.unit(unit).variable(id);
        if variable.storage == Storage::External { Symbol::External(variable.name) } else { Symbol::Internal(unit, id) }
    }

    pub(crate) fn flow(&self, id: FunctionId) -> Rc<FlowGraph<'a>> {
        let mut flows = self.flows.borrow_mut();
        // Loops are judged function by function, so old graphs would only take up room.
        if flows.len() >= KEPT_FLOWS && !flows.contains_key(&id) {
            flows.clear();
        }
        flows.entry(id).or_insert_with(|| Rc::new(FlowGraph::new(self.function(id)))).clone()
    }

    fn has_main(&self, unit: UnitId) -> bool {
        self.definitions.get(&"main".into()).is_some_and(|mains| mains.iter().any(|main| main.unit == unit))
    }

    pub(crate) fn callee(&self, from: UnitId, name: Name) -> Callee {
        *self.resolved.borrow_mut().entry((from, name)).or_insert_with(|| self.resolve(from, name))
    }

    /// The function of the C allocator that an STM's header replaces by this one, as in `#define malloc(n) name(n)`.
    fn replaced_allocator(&self, from: UnitId, name: Name) -> Option<Name> {
        let tokens = self.unit(from).files.iter().find(|file| file.path.ends_with("stm.h"))?.tokens();
        tokens.chunk_by(|_, next| !next.starts_line).find_map(|line| {
            let [_, define, own, rest @ ..] = line else { return None };
            let (parameters, body) = rest.split_at(rest.iter().position(|token| token.is(")"))? + 1);
            let passes_on = body.first()?.text == name
                && body[1..].iter().map(|own| own.text).eq(parameters.iter().map(|own| own.text));
            let is_allocator = ["malloc", "calloc", "realloc", "free"].contains(&own.text.as_str());
            (define.is("define") && is_allocator && passes_on && own.text != name).then_some(own.text)
        })
    }

    fn resolve(&self, from: UnitId, name: Name) -> Callee {
        let all = self.definitions.get(&name).map_or(&[][..], Vec::as_slice);
        // The runtime's header defines some of its functions, which are no part of the program.
        if name.starts_with("parlens_stm_") {
            return Callee::Library(Effect::Hidden(library::HiddenState::Transaction));
        }
        if let Some(effect) = self.replaced_allocator(from, name).and_then(|replaced| library::effect(&replaced)) {
            return Callee::Library(effect);
        }
        if let Some(&own) = all.iter().find(|id| id.unit == from) {
            return if self.function(own).is_weak { Callee::Ambiguous } else { Callee::Defined(own) };
        }
        let visible =
            |id: &&FunctionId| !(self.function(**id).is_static || (self.has_main(id.unit) && self.has_main(from)));
        let mut candidates: Vec<FunctionId> = all.iter().filter(visible).copied().collect();
        let linked = |id: &FunctionId| {
            let own = &self.members[from.0].linked_as;
            own.is_some() && *own == self.members[id.unit.0].linked_as
        };
        let beside = |id: &FunctionId| self.unit(id.unit).path().parent() == self.unit(from).path().parent();
        let from_system = self.unit(from).system_functions.contains(&name) || library::is_built_in(&name);
        // Another folder's `rand` or `pow` replaces the library's only if it is really linked.
        if from_system {
            let may_be_linked = self.members[from.0].linked_as.is_none() && !candidates.is_empty();
            candidates.retain(|id| linked(id) || beside(id));
            if candidates.is_empty() && may_be_linked && library::effect(&name).is_some_and(Effect::is_trusting) {
                return Callee::Ambiguous;
            }
        }
        for preferred in [&linked as &dyn Fn(&FunctionId) -> bool, &beside] {
            if candidates.iter().any(preferred) {
                candidates.retain(preferred);
            }
        }
        match (&candidates[..], library::effect(&name)) {
            (&[only], _) if !self.function(only).is_weak => Callee::Defined(only),
            ([_, ..], _) => Callee::Ambiguous,
            // Without its header, a name such as `logf` or `round` may well be the program's own.
            ([], Some(effect)) if !from_system && effect.is_trusting() => Callee::Missing,
            ([], Some(effect)) => Callee::Library(effect),
            ([], None) if from_system => Callee::Unlisted,
            ([], None) => Callee::Missing,
        }
    }

    /// What this call expression calls, if it is a direct call.
    pub(crate) fn target(&self, from: UnitId, call: &Expr) -> Option<Callee> {
        call.direct_call().map(|(name, _)| self.callee(from, name))
    }

    /// The defined functions that `node` calls or takes the address of.
    pub(crate) fn functions_named(&self, unit: UnitId, node: Node<'a>) -> Vec<FunctionId> {
        let mut named = Vec::new();
        node.each_expr(&mut |expr| {
            if let ExprKind::Function(name) = expr.kind
                && let Callee::Defined(id) = self.callee(unit, name)
            {
                named.push(id);
            }
        });
        named.sort_unstable();
        named.dedup();
        named
    }

    /// The defined functions that can run, by name, while `node` does.
    pub(crate) fn reachable(&self, unit: UnitId, node: Node<'a>) -> FunctionSet {
        let mut reached = FunctionSet::default();
        self.functions_named(unit, node).into_iter().for_each(|id| reached.add_all(&self.closure(id)));
        reached
    }

    /// A function, and those that can run while it does.
    pub(crate) fn closure(&self, start: FunctionId) -> Rc<FunctionSet> {
        let mut closures = self.closures.borrow_mut();
        if let Some(known) = closures.get(&start) {
            return known.clone();
        }
        let (mut reached, mut waiting) = (FunctionSet::default(), vec![start]);
        while let Some(id) = waiting.pop() {
            if !reached.insert(id) {
                continue;
            }
            if let Some(known) = closures.get(&id) {
                reached.add_all(known);
            } else {
                let named = || self.functions_named(id.unit, Node::Stmt(&self.function(id).body)).into();
                waiting.extend_from_slice(self.named.borrow_mut().entry(id).or_insert_with(named));
            }
        }
        closures.entry(start).or_insert(Rc::new(reached)).clone()
    }

    /// Whether all the code that can run with this unit is here, so that no other file can name
    /// its external variables.
    pub(crate) fn is_complete(&self, unit: UnitId) -> bool {
        self.note(Question::IsComplete(unit));
        *self.complete.borrow_mut().entry(unit).or_insert_with(|| {
            let mains = self.definitions.get(&"main".into()).into_iter().flatten();
            let mut programs = mains.filter_map(|&main| {
                let mut functions = FunctionSet::clone(&self.closure(main));
                let units: FxHashSet<UnitId> = functions.iter().map(|id| id.unit).collect();
                // A function in a table is named in no function's text.
                for id in self.calls().taken.iter().filter(|id| self.may_link(id.unit, main.unit)) {
                    functions.add_all(&self.closure(id));
                }
                units.contains(&unit).then_some(functions)
            });
            programs.any(|functions| functions.iter().all(|id| self.is_understood(id)))
        })
    }

    fn is_understood(&self, id: FunctionId) -> bool {
        let unresolved = |expr: &Expr| matches!(expr.kind, ExprKind::Function(name) if matches!(self.callee(id.unit, name), Callee::Missing | Callee::Ambiguous));
        // What a macro of the STM interface calls is the runtime, which holds none of the program's code.
        let unit = self.unit(id.unit);
        let is_runtime = |token: &parlens_syntax::Token| {
            token.origin == parlens_syntax::Origin::MacroBody
                && unit.files.iter().any(|file| file.path.ends_with("stm.h"))
                && [&b"TM_"[..], b"STM_"].iter().any(|start| unit.source(token.span).starts_with(start))
        };
        let is_missing = |expr: &Expr| unresolved(expr) && !is_runtime(unit.token(expr.anchor));
        unit.problems.is_empty() && !Node::Stmt(&self.function(id).body).any_expr(&is_missing)
    }

    /// Whether some unit may name a function of this kind. It is quicker than a walk over them all.
    pub(crate) fn may_name(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.members.iter().flat_map(|member| &member.unit.named_functions).any(|name| wanted(name))
    }

    /// The functions that are named in some unit and defined in none.
    pub fn missing_functions(&self) -> Vec<Name> {
        self.functions_that_are(&|callee| callee == Callee::Missing)
    }

    /// The functions whose definition in another file would matter: the missing ones, and those that are
    /// taken for the library's.
    pub fn sought_functions(&self) -> Vec<Name> {
        let is_assumed = |callee| matches!(callee, Callee::Library(effect) if Effect::is_trusting(effect));
        self.functions_that_are(&|callee| callee == Callee::Missing || is_assumed(callee))
    }

    fn functions_that_are(&self, wanted: &dyn Fn(Callee) -> bool) -> Vec<Name> {
        let mut found = FxHashSet::default();
        for unit in self.units() {
            let named = self.unit(unit).named_functions.iter().copied();
            found.extend(named.filter(|&name| wanted(self.callee(unit, name)) && !library::is_built_in(&name)));
        }
        found.into_iter().collect()
    }

    /// Whether each thread has its own copy, by `_Thread_local` or OpenMP's `threadprivate`.
    pub(crate) fn is_per_thread(&self, unit: UnitId, id: VariableId) -> bool {
        let listed = self.thread_private.get_or_init(|| {
            let of_unit =
                |unit| openmp::thread_private(self.unit(unit)).into_iter().map(move |id| self.symbol(unit, id));
            self.units().flat_map(of_unit).collect()
        });
        let variable = self.unit(unit).variable(id);
        // Another program in the same folder may use the name, so the unit must agree.
        let declares = || openmp::thread_private(self.unit(unit)).contains(&id);
        variable.thread_local || (!variable.is_local() && listed.contains(&self.symbol(unit, id)) && declares())
    }
}
