//! Finds the critical sections of each class of locks and of each name of `omp critical`.
//!
//! A lock is only offered for conversion with all of its sections, and with every lock that is taken or released in
//! them: a transaction cannot hold a lock, so those become nested transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use parlens_syntax::control::{Step, spread};
use parlens_syntax::ir::{Expr, ExprKind, Stmt};
use parlens_syntax::{Name, Node, Pragma, TokenRange};

use super::body::{Body, Transaction};
use super::catalogue::Transactions;
use super::data::{argument, base_of};
use super::enclosure::Piece;
use super::frame::{Refusal, place, token};
use super::locking::{Class, Crossing, Locking, TAKES};
use super::region::{Boundary, Layout, Region};
use super::restore::scope;
use crate::facts::ids::{FunctionId, Symbol};
use crate::facts::library::listed;
use crate::facts::openmp;
use crate::place::Location;

pub(crate) struct Section<'a> {
    pub body: Rc<Body<'a>>,
    pub region: Region,
    /// The statement that takes the lock, or that a directive guards.
    pub opening: &'a Stmt,
    pub critical: Option<&'a Pragma>,
}

impl<'a> Section<'a> {
    pub fn transaction(&self) -> Transaction<'_, 'a> {
        Transaction { body: &self.body, region: &self.region }
    }

    /// From its opening to its last end.
    pub fn extent(&self) -> TokenRange {
        let ends = self.region.ends.iter().filter_map(|&at| self.body.step(at).call()).map(|call| call.tokens.end);
        let end = ends.max().filter(|_| self.critical.is_none()).unwrap_or(self.opening.tokens.end);
        TokenRange::new(self.opening.tokens.start, end)
    }
}

#[derive(Default)]
pub(crate) struct Lock<'a> {
    pub name: String,
    pub sections: Vec<Section<'a>>,
    /// The statements that take or release it, by their functions.
    pub crossings: BTreeMap<FunctionId, Vec<Crossing<'a>>>,
    /// The sections, and then their callees.
    pub pieces: Vec<Piece<'a>>,
    /// The lock calls or directives, where the refactoring is offered.
    pub places: Vec<Location>,
    /// The words by which other code could name it.
    pub words: Vec<Name>,
    /// Why its sections may not be all there is to it.
    pub doubt: Option<Refusal>,
    /// Files that are not here may take it too.
    pub is_external: bool,
}

impl<'a> Lock<'a> {
    /// Whether a step is in a statement that the conversion removes.
    pub fn drops(&self, body: &Body, step: Step) -> bool {
        let own = self.crossings.get(&body.id).map_or(&[][..], Vec::as_slice);
        token(body, step).is_some_and(|at| own.iter().any(|one| one.stmt.tokens.contains(at)))
    }

    fn enclose(&mut self, facts: &Transactions<'_, 'a>) {
        let root = |one: &Section<'a>| Piece { body: one.body.clone(), steps: one.region.inside.clone(), origin: None };
        self.pieces = facts.enclosure(self.sections.iter().map(root).collect(), &|body, step| self.drops(body, step));
    }
}

/// Whether a section runs only between its opening and the end of that block. Otherwise an abort jumps back into a
/// scope whose variables are gone, or have been given to the next round of a loop.
fn stays_in_block(section: &Section) -> bool {
    let (body, start) = (&section.body, section.opening.tokens.start);
    let block = super::text::block_of(body, section.opening).map(|own| own.tokens).or_else(|| scope(body, start - 1));
    let rest = TokenRange::new(start, block.unwrap_or_default().end);
    let mut steps = section.region.inside.iter().chain(&section.region.ends);
    steps.all(|&at| token(body, body.step(at)).is_none_or(|at| rest.contains(at)))
}

/// The crossings of every function that has any, wrappers aside.
type Crossings<'a> = BTreeMap<FunctionId, Vec<Crossing<'a>>>;

impl<'a> Locking<'_, '_, 'a> {
    fn add_sections(&self, lock: &mut Lock<'a>, id: FunctionId, own: Vec<Crossing<'a>>) {
        let body = self.facts.body(id);
        let around = |call: &Expr| own.iter().find(|one| one.stmt.tokens.contains(call.anchor));
        let boundary = |call: &Expr| match around(call).map(|_| self.locks_of(&body, call)) {
            Some(locks) => locks.map(|own| if own.0 { Boundary::Begin } else { Boundary::End }),
            None => self.facts.escapes(id, call).then_some(Boundary::Escape),
        };
        let layout = Layout::new(body.unit, body.function, &body.graph, &boundary);
        let mut doubt = |token: u32, what: &str| {
            _ = lock.doubt.get_or_insert(format!("the section at {} {what}", place(&body, token)))
        };
        for (at, call) in body.steps().filter_map(|(at, step)| Some((at, step.call()?))) {
            if boundary(call) == Some(Boundary::End) && layout.closed[at] {
                doubt(call.anchor, "is not locked and unlocked on every path of one function");
            }
        }
        if let Some(other) = own.iter().find(|one| one.weight != own[0].weight) {
            doubt(other.stmt.tokens.start, "does not release its locks as it takes them");
        }
        for region in layout.regions {
            let Some(opening) = body.step(region.begin).call().and_then(around) else { continue };
            let section = Section { body: body.clone(), region, opening: opening.stmt, critical: None };
            let is_partly_open =
                |&at: &usize| layout.closed[at] && body.step(at).expr().is_some_and(|expr| around(expr).is_none());
            if section.region.inside.iter().any(is_partly_open) || !section.region.leaks.is_empty() {
                doubt(opening.stmt.tokens.start, "is not locked and unlocked on every path of one function");
            } else if !stays_in_block(&section) {
                doubt(
                    opening.stmt.tokens.start,
                    "runs on outside the block in which it starts, as when a loop drops the lock and takes it again",
                );
            }
            lock.sections.push(section);
        }
        lock.crossings.insert(id, own);
    }

    /// The lock of a class, with the classes that have to be converted with it.
    fn gathered(&self, first: Class, all: &Crossings<'a>) -> (Lock<'a>, BTreeSet<Class>) {
        let mut classes = BTreeSet::from([first]);
        loop {
            let (mut lock, mut met) = (Lock::default(), Vec::new());
            for (&id, own) in all {
                let is_ours = |one: &&Crossing| one.classes.iter().flatten().any(|class| classes.contains(class));
                let own = Vec::from_iter(own.iter().filter(is_ours).cloned());
                met.extend(own.iter().map(|one| (id, one.stmt.tokens.start, one.classes.clone())));
                if !own.is_empty() {
                    self.add_sections(&mut lock, id, own);
                }
            }
            lock.enclose(self.facts);
            for piece in lock.pieces.iter().filter(|piece| !self.is_wrapper(piece.body.id)) {
                let calls = piece.steps().filter_map(|step| step.1.call());
                met.extend(
                    calls.filter_map(|call| Some((piece.body.id, call.anchor, self.locks_of(&piece.body, call)?.1))),
                );
            }
            let before = classes.len();
            for (id, token, own) in met {
                if own.contains(&None) {
                    let at = place(&self.facts.body(id), token);
                    lock.doubt
                        .get_or_insert(format!("it is held with a lock at {at} whose other sections cannot be found"));
                }
                classes.extend(own.into_iter().flatten());
            }
            if classes.len() == before {
                return (lock, classes);
            }
        }
    }

    /// Refuses if some use of the classes is not one of the lock's crossings. `calls` are all that take or release.
    fn check_uses(
        &self,
        lock: &Lock<'a>,
        (first, classes): (&Class, &BTreeSet<Class>),
        calls: &[(FunctionId, &'a Expr)],
    ) -> Result<(), Refusal> {
        let (facts, mut pointers) = (self.facts, BTreeMap::new());
        let crossings = |id| Vec::from_iter(lock.crossings.get(&id).into_iter().flatten().map(|one| one.stmt.tokens));
        for id in facts.program.functions() {
            let own = if self.is_wrapper(id) { vec![facts.program.function(id).tokens] } else { crossings(id) };
            for class in classes {
                let whose = if class == first { "" } else { "it is held with another lock, and " };
                self.check_mentions(id, class, &own).map_err(|why| format!("{whose}{why}"))?;
            }
        }
        for &(id, call) in calls {
            let body = facts.body(id);
            let (own, at) = (self.locks_of(&body, call).unwrap_or_default().1, place(&body, call.anchor));
            let is_ours = own.iter().flatten().any(|class| classes.contains(class));
            let is_cast =
                |value: &Expr| base_of(value).ty.target().map(|to| &to.kind) != value.ty.target().map(|to| &to.kind);
            if own.contains(&None) && argument(call, 0).is_some_and(is_cast) {
                return Err(format!("the lock at {at} is reached by a cast, and may be one of these"));
            } else if is_ours
                && self.is_wrapper(id)
                && facts.times_named(id) > facts.callers(id).iter().filter(|own| own.1.direct_call().is_some()).count()
            {
                return Err(format!(
                    "`{}`, which takes or releases it at {at}, is called through a pointer",
                    body.function.name
                ));
            } else if is_ours && !self.is_wrapper(id) && !crossings(id).iter().any(|own| own.contains(call.anchor)) {
                return Err(format!("it is used other than in a statement that only locks or unlocks it at {at}"));
            }
            Node::Expr(call).each_expr(&mut |expr| {
                let size = expr.ty.target().filter(|_| expr.ty.is_pointer()).and_then(|to| to.size(&body.unit.records));
                pointers.extend(self.named(&body, expr).zip(size));
            });
        }
        match classes.iter().any(|class| self.is_listed(class, pointers.get(class).copied())) {
            true => Err("an initialiser may hold its address".into()),
            false => Ok(()),
        }
    }

    fn mutexes(&self, wanted: &dyn Fn(&Location) -> bool) -> Vec<Lock<'a>> {
        let (facts, program) = (self.facts, self.facts.program);
        let (mut calls, mut all) = (Vec::new(), Crossings::new());
        let (mut known, mut found) = (BTreeMap::<Class, (String, Vec<Location>)>::new(), Vec::new());
        for id in program.functions() {
            let (body, before) = (facts.body(id), calls.len());
            Node::Stmt(&body.function.body).each_expr(&mut |call| {
                let Some((takes, classes)) = self.locks_of(&body, call) else { return };
                calls.push((id, call));
                let is_direct = listed(TAKES, facts.library_name(id, call));
                let subject = argument(call, 0).filter(|_| is_direct).map_or(call.tokens, |own| own.tokens);
                let name = format!("`{}`", body.unit.text(subject).trim_start_matches('&'));
                match classes.into_iter().next().flatten().filter(|_| takes) {
                    Some(class) => known.entry(class).or_insert((name, Vec::new())).1.push(body.location(call)),
                    None if takes && !self.is_wrapper(id) => {
                        let doubt =
                            "it is not a global, a static variable or a member, so its other sections cannot be found";
                        found.push(Lock {
                            name,
                            places: vec![body.location(call)],
                            doubt: Some(doubt.into()),
                            ..Lock::default()
                        })
                    }
                    None => {}
                }
            });
            if calls.len() > before && !self.is_wrapper(id) {
                all.insert(id, self.crossings(&body));
            }
        }
        for (class, (name, places)) in known.into_iter().filter(|own| own.1.1.iter().any(wanted)) {
            let (lock, classes) = self.gathered(class.clone(), &all);
            let word = |class: &Class| match *class {
                Class::Variable(Symbol::Internal(unit, id)) => program.unit(unit).variable(id).name,
                Class::Variable(Symbol::External(name)) | Class::Member(_, name) => name,
            };
            let mut words = Vec::from_iter(classes.iter().map(word));
            let mut is_external = classes.iter().any(|class| !matches!(class, Class::Variable(Symbol::Internal(..))));
            for crossing in lock.crossings.values().flatten() {
                Node::Stmt(crossing.stmt).each_expr(&mut |expr| {
                    words.extend(if let ExprKind::Function(name) = expr.kind { Some(name) } else { None }.filter(
                        |name| calls.iter().any(|own| program.function(own.0).name == *name && self.is_wrapper(own.0)),
                    ));
                });
            }
            // Another file can call a wrapper, and have a section of its own.
            is_external |=
                calls.iter().map(|own| program.function(own.0)).any(|own| !own.is_static && words.contains(&own.name));
            let doubt = self.check_uses(&lock, (&class, &classes), &calls).err().or(lock.doubt);
            found.push(Lock { name, places, words, doubt, is_external, ..lock });
        }
        found
    }
}

impl<'a> Transactions<'_, 'a> {
    fn criticals(&self) -> Vec<Lock<'a>> {
        let mut locks = BTreeMap::<String, Lock>::new();
        for id in self.program.functions() {
            let (unit, function) = (self.program.unit(id.unit), self.program.function(id));
            for (directive, stmt) in openmp::constructs(unit, &function.body)
                .into_iter()
                .filter(|found| found.0.is("critical") && !openmp::is_own_guard(found.0.pragma))
            {
                let label = directive.clause("critical").and_then(<[_]>::first).map(|name| format!("({})", name.text));
                let name = format!("`omp critical{}`", label.unwrap_or_default());
                let (lock, body) = (locks.entry(name.clone()).or_default(), self.body(id));
                (lock.name, lock.is_external) = (name, true);
                lock.places.push(Location::of_span(unit, directive.pragma.span));
                let Some(&(begin, end)) = body.graph.statements.get(&stmt.tokens.start) else { continue };
                let reached = spread(&body.graph.next, [begin], |at| at != end);
                let inside: Vec<usize> =
                    (0..reached.len()).filter(|&at| reached[at] && at != begin && at != end).collect();
                if inside.iter().any(
                    |&at| matches!(body.step(at), Step::Jump(_, to) if to < stmt.tokens.start || to > stmt.tokens.end),
                ) {
                    lock.doubt = Some("a jump leaves one of its sections".into());
                }
                let region = Region { begin, inside, ends: vec![end], leaks: Vec::new() };
                lock.sections.push(Section { body, region, opening: stmt, critical: Some(directive.pragma) });
            }
        }
        locks.values_mut().for_each(|lock| lock.enclose(self));
        locks.into_values().collect()
    }

    /// The locks that are taken at a wanted place.
    pub(crate) fn locks(&self, wanted: &dyn Fn(&Location) -> bool) -> Vec<Lock<'a>> {
        let has_pragmas =
            self.program.units().any(|unit| self.program.unit(unit).pragmas.iter().any(|one| one.is_openmp()));
        let is_called = |id: FunctionId| {
            Node::Stmt(&self.program.function(id).body)
                .any_expr(&|call| call.direct_call().is_some_and(|own| listed(TAKES, &own.0)))
        };
        let mut locks = match self.program.may_name(|name| listed(TAKES, name))
            && self.program.functions().into_iter().any(is_called)
        {
            true => Locking::new(self).mutexes(wanted),
            false => Vec::new(),
        };
        locks.extend(has_pragmas.then(|| self.criticals()).into_iter().flatten());
        locks.retain(|lock| lock.places.iter().any(wanted));
        locks
    }
}
