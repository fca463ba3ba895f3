//! Finds the plain updates that a retry repeats outside the transaction's own locals: through a pointer, in a
//! callee, or in a library function such as `rand_r`.
//!
//! A place is named by its path from a variable. Each callee is summed up as the paths that it sets and those that
//! it updates without having set them. The paths are evidence for a warning, not proof.

use std::rc::Rc;

use parlens_syntax::ir::{Expr, ExprKind, VariableId};
use parlens_syntax::{Name, Node};
use rustc_hash::FxHashMap;

use super::body::{Body, Transaction};
use super::calls::{Site, called};
use super::catalogue::Transactions;
use super::data::{argument, base_of};
use super::threads::loops_around;
use crate::facts::ids::{Callee, FunctionId, Symbol};
use crate::facts::library::{Effect, Hazard};
use parlens_syntax::control::{Access, Barrier, ENTRY, EXIT, Step, is_place, spread};

/// How many pointers a path may lead through, and how long it may be.
const LONGEST: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Hop {
    Deref,
    Member(Name),
    Element(i128),
}

#[derive(Clone, PartialEq)]
struct Path {
    root: Symbol,
    hops: Vec<Hop>,
}

impl Path {
    fn then(mut self, hops: impl IntoIterator<Item = Hop>) -> Path {
        self.hops.extend(hops);
        self
    }

    /// Whether a write here gives `other` a new value, or makes it another place.
    fn renews(&self, other: &Path) -> bool {
        let is_part = self.hops.strip_prefix(&other.hops[..]).is_some_and(|rest| !rest.contains(&Hop::Deref));
        self.root == other.root && (is_part || other.hops.starts_with(&self.hops))
    }
}

/// A write. With a site, its value builds on the old one and no abort undoes it.
#[derive(Clone)]
struct Write<'a> {
    path: Path,
    update: Option<(Site<'a>, &'a Expr)>,
}

pub(crate) struct Update<'a> {
    pub site: Site<'a>,
    /// The place that is written, or the pointer that a library function is given.
    pub place: &'a Expr,
    /// The local of the transaction's function that holds the place, if one does.
    pub variable: Option<VariableId>,
}

pub(crate) struct Updates<'u, 'p, 'a> {
    facts: &'u Transactions<'p, 'a>,
    summaries: FxHashMap<FunctionId, Rc<[Write<'a>]>>,
}

/// Whether a write's value is made from the place's own, perhaps by way of a local.
pub(crate) fn builds_on_itself(body: &Body, write: Access) -> bool {
    let Some(value) = write.value else { return true };
    let (own, size) = (body.unit.slice(write.place.tokens), write.place.tokens.end - write.place.tokens.start);
    let is_same = |part: &Expr| {
        is_place(part)
            && part.tokens.end - part.tokens.start == size
            && body.unit.slice(part.tokens).iter().zip(own).all(|(a, b)| a.text == b.text)
    };
    let holds = |id| body.definitions(id).iter().flatten().any(|value| Node::Expr(value).any_expr(&is_same));
    Node::Expr(value).any_expr(&|part| is_same(part) || part.variable().is_some_and(holds))
}

impl<'u, 'p, 'a> Updates<'u, 'p, 'a> {
    pub fn new(facts: &'u Transactions<'p, 'a>) -> Self {
        Updates { facts, summaries: FxHashMap::default() }
    }

    fn path(&self, body: &Body<'a>, place: &Expr, reach: usize) -> Option<Path> {
        Some(match &place.kind {
            &ExprKind::Variable(id) => Path { root: self.facts.program.symbol(body.id.unit, id), hops: Vec::new() },
            ExprKind::Member { base, field, arrow } => {
                let whole = if *arrow { self.pointee(body, base, reach) } else { self.path(body, base, reach) };
                whole?.then([Hop::Member(field.name)])
            }
            ExprKind::Index { base, index } => {
                self.pointee(body, base, reach)?.then(index.constant().map(Hop::Element))
            }
            ExprKind::Deref(base) => self.pointee(body, base, reach)?,
            _ => return None,
        })
    }

    fn pointee(&self, body: &Body<'a>, pointer: &Expr, reach: usize) -> Option<Path> {
        let (pointer, reach) = (base_of(pointer), reach.checked_sub(1)?);
        match &pointer.kind {
            ExprKind::AddressOf(place) => self.path(body, place, reach),
            _ if pointer.ty.is_array() => self.path(body, pointer, reach),
            _ => {
                let value = pointer.variable().and_then(|id| body.only_value(id));
                let copied = value.and_then(|value| self.pointee(body, value, reach));
                copied.or_else(|| Some(self.path(body, pointer, reach)?.then([Hop::Deref])))
            }
        }
    }

    fn writes(&mut self, body: &Rc<Body<'a>>, at: usize) -> Vec<Write<'a>> {
        let site = |expr| Site { chain: Vec::new(), body: body.clone(), at, expr, fatal: false };
        let call = match body.step(at) {
            Step::Declare(id, _) => {
                let path = Path { root: self.facts.program.symbol(body.id.unit, id), hops: Vec::new() };
                return vec![Write { path, update: None }];
            }
            Step::Access(access) if access.write => {
                let lasts = access.barrier == Barrier::Plain && body.revocable[at] && builds_on_itself(body, access);
                let update = lasts.then(|| (site(access.whole), access.place));
                return Vec::from_iter(self.path(body, access.place, LONGEST).map(|path| Write { path, update }));
            }
            Step::Call(call) if body.survives[at] && body.revocable[at] => call,
            _ => return Vec::new(),
        };
        let ExprKind::Call { arguments, .. } = &call.kind else { return Vec::new() };
        let through = |own: &Self, index| own.pointee(body, argument(call, index)?, LONGEST);
        match self.facts.program.target(body.id.unit, call) {
            Some(Callee::Defined(id)) => {
                let (callee, summary) = (self.facts.body(id), self.summary(id));
                let translated = |write: &Write<'a>| {
                    let path = match write.path.root {
                        Symbol::Internal(unit, own) if unit == id.unit && callee.unit.variable(own).is_local() => {
                            through(self, callee.parameter(own)?)?.then(write.path.hops.iter().skip(1).copied())
                        }
                        _ => write.path.clone(),
                    };
                    let mut update = write.update.clone();
                    update.iter_mut().for_each(|(site, _)| site.chain.insert(0, (body.id, call)));
                    (path.hops.len() <= LONGEST).then_some(Write { path, update })
                };
                summary.iter().filter_map(translated).collect()
            }
            Some(Callee::Library(Effect::Memory(touches))) => {
                let write = |index| {
                    let reads = touches.iter().any(|touch| !touch.write && touch.argument == index);
                    let lasts = reads && !called(call).contains("va_");
                    let update = argument(call, index).filter(|_| lasts).map(|pointer| (site(call), pointer));
                    Some(Write { path: through(self, index)?, update })
                };
                touches.iter().filter(|touch| touch.write).filter_map(|touch| write(touch.argument)).collect()
            }
            _ => (0..arguments.len())
                .filter(|&index| arguments[index].ty.target().is_some())
                .filter_map(|index| Some(Write { path: through(self, index)?, update: None }))
                .collect(),
        }
    }

    /// The writes of some steps. One counts as an update only if a path from `start` comes to it with the old value.
    fn exposed(&mut self, body: &Rc<Body<'a>>, start: usize, steps: &[usize]) -> Vec<Write<'a>> {
        let mut all = vec![Vec::new(); body.graph.steps.len()];
        steps.iter().for_each(|&at| all[at] = self.writes(body, at));
        let mut found: Vec<Write> = Vec::new();
        for (at, write) in steps.iter().flat_map(|&at| all[at].iter().map(move |write| (at, write))) {
            let renews = |at: usize| all[at].iter().any(|other| other.path.renews(&write.path));
            let is_exposed = |(site, place): &(Site, &Expr)| {
                // A loop that fills an array is taken to run, and to fill what is updated later.
                let is_element = Node::Expr(place).any_expr(&|part| matches!(part.kind, ExprKind::Index { .. }));
                let is_filled = |&own: &usize| {
                    let looped = |expr: &Expr| !loops_around(body, expr.anchor).is_empty();
                    own < at && renews(own) && (!site.chain.is_empty() || body.step(own).expr().is_some_and(looped))
                };
                let passes = |own: usize| own == start || steps.binary_search(&own).is_ok() && !renews(own);
                !(is_element && steps.iter().any(is_filled)) && spread(&body.graph.next, [start], passes)[at]
            };
            let write = Write { path: write.path.clone(), update: write.update.clone().filter(is_exposed) };
            if !found.iter().any(|known| known.path == write.path && known.update.is_some() >= write.update.is_some()) {
                found.push(write);
            }
        }
        found
    }

    fn summary(&mut self, id: FunctionId) -> Rc<[Write<'a>]> {
        if let Some(known) = self.summaries.get(&id) {
            return known.clone();
        }
        self.summaries.insert(id, Rc::new([]));
        let body = self.facts.body(id);
        // The generator that the fix for `rand` adds is meant to draw anew in each attempt.
        if body.function.name == "thread_random" && super::text::defines(body.unit, "THREAD_RANDOM") {
            return Rc::new([]);
        }
        let steps: Vec<usize> = body.steps().map(|step| step.0).collect();
        let mut writes = self.exposed(&body, ENTRY, &steps);
        writes.retain(|write| match write.path.root {
            Symbol::Internal(unit, own) if unit == id.unit && body.unit.variable(own).is_local() => {
                body.parameter(own).is_some() && write.path.hops.first() == Some(&Hop::Deref)
            }
            _ => true,
        });
        // A callee's own transaction answers for itself. A buffer that it has grown stays usable for the retry.
        let has = |hazard| {
            body.steps().filter_map(|step| step.1.call()).any(|call| self.facts.hazard(id, call) == Some(hazard))
        };
        let grows = has(Hazard::Free) && writes.iter().any(|write| write.update.is_some());
        for write in &mut writes {
            let is_excused = |(site, _): &mut (Site, _)| {
                let frees = |at: usize| {
                    body.step(at).call().is_some_and(|call| self.facts.hazard(id, call) == Some(Hazard::Free))
                };
                let avoids = |edges, from| spread(edges, [from], |at| !frees(at));
                site.chain.is_empty()
                    && (!body.layout.closed[site.at]
                        || grows
                            && !(avoids(&body.graph.previous, site.at)[ENTRY]
                                && avoids(&body.graph.next, site.at)[EXIT]))
            };
            write.update.take_if(is_excused);
        }
        let writes: Rc<[Write]> = writes.into();
        self.summaries.insert(id, writes.clone());
        writes
    }

    /// The updates that each retry of a transaction makes again. Those of a local by its name are not among them.
    pub fn repeated(&mut self, of: Transaction<'_, 'a>) -> Vec<Update<'a>> {
        let body = self.facts.body(of.body.id);
        let found = self.exposed(&body, of.region.begin, &of.region.inside);
        let update = |write: Write<'a>| {
            let (site, place) = write.update?;
            let is_own = |id| body.unit.variable(id).is_local() || self.facts.program.is_per_thread(body.id.unit, id);
            let is_named =
                site.chain.is_empty() && body.step(site.at).access().is_some() && place.container().is_some_and(is_own);
            let variable = match write.path.root {
                Symbol::Internal(unit, id) if unit == body.id.unit && !write.path.hops.contains(&Hop::Deref) => {
                    Some(id)
                }
                _ => None,
            };
            (!is_named).then(|| Update { site, place, variable: variable.filter(|&id| is_own(id)) })
        };
        found.into_iter().filter_map(update).collect()
    }
}
