//! The state of a walk. The other files add what it does at each kind of code.

use std::cell::RefCell;
use std::rc::Rc;

use parlens_syntax::ir::{Stmt, VariableId};
use parlens_syntax::{Name, Node, Pragma, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fault::{Faults, Within};
use super::record::{Access, Context, Instance, Pending, Point};
use super::value::{Atoms, Cell, Memory, Object, Taint, Value};
use crate::facts::ids::{Anchor, FunctionId, Symbol, UnitId};
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::facts::synchronisation::flags;

/// The nodes that one thread's walk of one region may visit.
pub(super) const FUEL: u32 = 60_000;

/// The size of a team that the program leaves open.
pub(super) const TEAM: i128 = 4;

/// What all walks of a program share.
pub(super) struct Survey<'p, 'a> {
    pub program: &'p Program<'a>,
    pub flags: FxHashSet<Name>,
    /// The largest team that the program asks for by a call.
    pub team_size: Option<i128>,
    per_thread: RefCell<FxHashMap<(UnitId, VariableId), bool>>,
    structured: RefCell<FxHashMap<FunctionId, bool>>,
}

fn has_structure(pragmas: &[Pragma]) -> bool {
    let words = ["barrier", "for", "loop", "single", "sections", "task", "taskloop", "taskwait", "scope"];
    pragmas.iter().filter_map(Directive::parse).any(|own| words.iter().any(|word| own.is(word)))
}

impl<'p, 'a> Survey<'p, 'a> {
    pub fn new(program: &'p Program<'a>) -> Self {
        let mut team_size = None;
        for id in program.functions().into_iter().filter(|_| program.may_name(|name| name == "omp_set_num_threads")) {
            Node::Stmt(&program.function(id).body).each_expr(&mut |expr| {
                if let Some((_, [count])) = expr.direct_call().filter(|call| call.0 == "omp_set_num_threads") {
                    let (least, most) = program.values(id.unit, count).sure;
                    team_size = team_size.max(Some(if least == most { most } else { 2 }));
                }
            });
        }
        let flags = program.units().flat_map(|unit| flags(program.unit(unit))).collect();
        Survey { program, flags, team_size, per_thread: RefCell::default(), structured: RefCell::default() }
    }

    pub fn is_per_thread(&self, unit: UnitId, id: VariableId) -> bool {
        *self.per_thread.borrow_mut().entry((unit, id)).or_insert_with(|| self.program.is_per_thread(unit, id))
    }

    /// Whether the inside of a statement, or a callee, divides work or waits for the team.
    pub fn is_structured(&self, unit: UnitId, stmt: &'a Stmt) -> bool {
        let inside = parlens_syntax::TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
        let of_function = |id: FunctionId| {
            let own =
                || has_structure(self.program.unit(id.unit).pragmas_within(self.program.function(id).body.tokens));
            *self.structured.borrow_mut().entry(id).or_insert_with(own)
        };
        has_structure(self.program.unit(unit).pragmas_within(inside))
            || self.program.reachable(unit, Node::Stmt(stmt)).iter().any(of_function)
    }
}

/// How the integers that the source leaves open are guessed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Valuation {
    Equal,
    Rising,
    Falling,
}

#[derive(Clone, Copy, Default)]
pub(super) struct About<'a> {
    /// The task of the walked thread that made it. `None` for what the team shares.
    pub owner: Option<usize>,
    pub variable: Option<(UnitId, VariableId)>,
    /// Only its name can reach it.
    pub is_register: bool,
    pub is_per_thread: bool,
    /// The construct and directive that made it as an unset copy.
    pub copied_by: Option<(Within<'a>, &'a Pragma)>,
}

pub(super) struct Frame {
    pub function: FunctionId,
    pub call: Option<Anchor>,
    pub bound: FxHashMap<VariableId, Object>,
    /// The memory and the result at each `return` so far, and the doubt under which it was reached.
    pub exits: Vec<(Memory, Value, Taint)>,
}

/// How a statement is left.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    On,
    Jump,
    /// The program ends.
    Stop,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependence {
    In,
    Out,
    Set,
    Mutex,
}

pub(super) struct Task {
    pub parent: usize,
    /// Its clock when it ended. Empty while it runs.
    pub end: Vec<u32>,
    pub dependences: Vec<(Dependence, Value)>,
}

/// What starts afresh with each thread's walk of a region.
#[derive(Default)]
pub(super) struct Thread<'a> {
    pub number: usize,
    pub phase: u32,
    pub visits: FxHashMap<Anchor, u32>,
    pub tasks: Vec<Task>,
    pub points: Vec<Point<'a>>,
    pub signals: FxHashSet<Cell>,
    pub copies: FxHashMap<Symbol, Object>,
}

/// The region that is being walked.
#[derive(Default)]
pub(super) struct Team<'a> {
    pub size: i128,
    pub is_fixed: bool,
    /// It is a league of teams, among which only atomics exclude.
    pub is_league: bool,
    pub frames: usize,
    pub thread: Thread<'a>,
    pub accesses: Vec<Access<'a>>,
    pub guesses: FxHashMap<Cell, Value>,
    /// The shared memory that the team writes, without an offset if that varies, and the cells whose value was used.
    pub written: FxHashSet<(Object, Option<i128>)>,
    pub trusted: FxHashSet<Cell>,
    pub tells_threads_apart: bool,
    /// How much of `written` was known when the pass began, and whether a load under a lock relied on that.
    pub known_writes: usize,
    pub has_locked_reads: bool,
    pub pending: Vec<Pending<'a>>,
    /// A lock is held at a barrier, or released by another than took it: locks are signals here.
    pub locks_signal: bool,
    pub faults: Faults<'a>,
}

pub(super) struct Walker<'s, 'a> {
    pub survey: &'s Survey<'s, 'a>,
    pub program: &'s Program<'a>,
    pub valuation: Valuation,
    pub guessed: i128,
    pub atoms: Atoms,
    pub objects: Vec<About<'a>>,
    pub statics: FxHashMap<Symbol, Object>,
    pub frames: Vec<Frame>,
    pub memory: Memory,
    pub context: Rc<Context<'a>>,
    pub team: Option<Team<'a>>,
    /// Accesses are not recorded while this is set.
    pub is_quiet: bool,
    pub fuel: u32,
    pub depth: usize,
    /// The open choices that may keep code from running in a loop's first iteration.
    pub choices: u32,
    /// The doubts under which jumps have been taken since the innermost loop began.
    pub jumps: Taint,
    pub item: Option<Within<'a>>,
    /// The store that is being made is a whole statement, and the same in every thread.
    pub stores_alike: bool,
    /// The first object that the latest directive has made for its clauses.
    pub first_copy: Object,
    pub faults: Faults<'a>,
}

impl<'s, 'a> Walker<'s, 'a> {
    pub fn new(survey: &'s Survey<'s, 'a>, valuation: Valuation) -> Self {
        Walker {
            survey,
            program: survey.program,
            valuation,
            guessed: 0,
            atoms: Atoms::default(),
            objects: Vec::new(),
            statics: FxHashMap::default(),
            frames: Vec::new(),
            memory: Memory::default(),
            context: Rc::new(Context { is_alone: true, clock: vec![1], ..Context::default() }),
            team: None,
            is_quiet: false,
            fuel: 4 * FUEL,
            depth: 0,
            choices: 0,
            jumps: 0,
            item: None,
            stores_alike: false,
            first_copy: Object(0),
            faults: Faults::default(),
        }
    }

    pub fn frame(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    pub fn function(&self) -> FunctionId {
        self.frames[self.frames.len() - 1].function
    }

    pub fn unit(&self) -> &'a Unit {
        self.program.unit(self.function().unit)
    }

    pub fn within(&self, stmt: &'a Stmt) -> Within<'a> {
        Within { function: self.function(), stmt }
    }

    pub fn change(&mut self) -> &mut Context<'a> {
        Rc::make_mut(&mut self.context)
    }

    pub fn instance(&mut self, token: u32) -> Instance {
        let anchor = Anchor { function: self.function(), token };
        let visits = self
            .team
            .as_mut()
            .map(|team| team.thread.visits.entry(anchor).and_modify(|count| *count += 1).or_default());
        (anchor, visits.map_or(0, |count| *count))
    }

    pub fn quietly<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        let was_quiet = std::mem::replace(&mut self.is_quiet, true);
        let result = act(self);
        self.is_quiet = was_quiet;
        result
    }

    /// Takes the path of an earlier context again. Locks, clocks and waits stay as they are now.
    pub fn resume(&mut self, earlier: &Rc<Context<'a>>) {
        if !Rc::ptr_eq(earlier, &self.context) {
            let Context { locks, clock, has_waited, has_locked, .. } = Context::clone(&self.context);
            self.context = Rc::new(Context { locks, clock, has_waited, has_locked, ..Context::clone(earlier) });
        }
    }

    /// Notes that the thread may have waited for another.
    pub fn wait(&mut self) {
        self.change().has_waited = true;
        self.pace();
    }

    /// Notes that the dependences of the running loop's iterations need be no races.
    pub fn pace(&mut self) {
        if let Some((team, share)) = self.team.as_mut().zip(self.context.share.as_ref()) {
            team.faults.paced.push(share.instance.0);
        }
    }
}
