//! Decides for each object that a loop writes how threads can share it.
//!
//! The result is a list of clauses, the conflicts that no clause removes, and the questions that
//! only a profile can answer.

use std::collections::BTreeMap;

use parlens_profile::DependenceKind;
use parlens_syntax::ir::{Expr, VariableId};
use parlens_syntax::types::Type;
use parlens_syntax::{Name, SourceFile, TokenRange, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use super::claim::{Claim, Emptiness};
use super::clause::{Clause, Declared, Share};
use super::obstacle::{Hindrance, Obstacle, WayOut};
use crate::dependence::alias::Aliasing;
use crate::dependence::conflict::{Conflict, Conflicts, Pair, variable_of};
use crate::dependence::overlap::{Dependence, Overlap};
use crate::dependence::spelling::Speller;
use crate::dependence::trace::{Access, ITERATION, Object, Outer, Step, Trace, Variation};
use crate::facts::alarm::Alarm;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::ids::{Anchor, Symbol};
use crate::facts::operator::Operator;
use crate::facts::program::Program;

/// The objects of a loop that is blocked anyway are compared with each other only if they are this few.
pub(crate) const FEW_OBJECTS: usize = 32;

/// A struct member, or a value behind a pointer, that a local variable could stand in for.
pub(crate) struct Accumulator<'t, 'a> {
    pub operator: Operator,
    pub occurrences: Vec<&'a Expr>,
    pub conflict: Pair<'t, 'a>,
    pub declared: Option<Declared>,
    pub touch: Touch,
}

/// Memory of which each thread is given a copy, by other means than a clause.
#[derive(Clone, Copy)]
pub(crate) struct Scratch {
    pub object: Object,
    /// Some read is not known to follow the iteration's own write, so a copy must start as the original.
    pub is_exposed: bool,
    /// Every iteration writes the same bytes.
    pub is_written_alike: bool,
}

/// A local from outside the loop, of which each iteration hands a copy from one stage to the next.
#[derive(Clone, Copy)]
pub(crate) struct Passed {
    pub id: VariableId,
    /// Only the first stage changes it. Otherwise each iteration sets it before it reads it.
    pub is_state: bool,
    /// When the last stage leaves the loop, it must have the value of that iteration.
    pub is_restored: bool,
}

/// When the loop is sure to touch an accumulator, which may not exist otherwise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Touch {
    /// Or else it is part of a variable.
    Always,
    InEachIteration,
    Perhaps,
}

pub(crate) enum Doubt {
    Overlap(Object, Object),
    Subscripts,
    /// Whether each iteration writes the elements that it reads.
    Covered,
    RunsOnce,
    /// Whether it has at most so many.
    Iterations(u64),
    ArraySize,
    Alarm(Alarm),
}

/// Something that must hold and that the source does not show.
pub(crate) struct Question<'t, 'a> {
    pub doubt: Doubt,
    pub claim: Claim,
    /// The accesses on its two sides. A run answers it only if it reached them.
    pub sides: [Vec<&'t Access<'a>>; 2],
    /// One side is copied or made atomic. Even an overlap within one iteration then matters, and the
    /// dependences that the remedy removes can hide one between iterations.
    pub strict: bool,
}

/// Which dependences between two sites the clauses remove.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Excuse {
    /// Those that only reuse memory.
    Reuse,
    All,
}

#[derive(Default)]
pub(crate) struct Sharing<'t, 'a> {
    pub shares: Vec<Share>,
    /// The statements that need `#pragma omp atomic`, and whether each rounds.
    pub atomics: Vec<(TokenRange, bool)>,
    /// The statics that need `_Atomic`, each with the token before which it goes.
    pub lazy: Vec<(Name, u32)>,
    pub accumulators: Vec<Accumulator<'t, 'a>>,
    pub obstacles: Vec<Obstacle>,
    /// What would remove the conflict on an object, where that shows in its accesses alone.
    pub ways_out: FxHashMap<Object, WayOut>,
    /// The objects that are given to be each thread's own, and that can be.
    pub scratch: Vec<Scratch>,
    /// Those that are only added to.
    pub totals: Vec<Object>,
    pub passed: Vec<Passed>,
    /// The objects among `shares` whose reduction a compiler would get wrong.
    pub irreducible: Vec<Object>,
    /// The worst of the conflicts among `obstacles`.
    pub hindrance: Hindrance,
    pub questions: Vec<Question<'t, 'a>>,
    pub excused: FxHashMap<Anchor, Excuse>,
    remedied: FxHashSet<Object>,
    /// The dependences that a profile can see and the clauses remove.
    pub tolerates: Option<Excuse>,
    /// A profile could show that some atomics or array reductions are needless.
    pub remedy_in_doubt: bool,
}

pub(crate) struct Classifier<'t, 'a> {
    pub program: &'t Program<'a>,
    pub of: LoopRef<'a>,
    pub header: Option<Header<'a>>,
    pub trace: &'t Trace<'a>,
    /// Ask the profile about updates that may conflict, rather than reduce them or make them atomic.
    pub hopeful: bool,
    pub objects: BTreeMap<Object, Vec<&'t Access<'a>>>,
    pub out: Sharing<'t, 'a>,
}

pub(crate) fn by_object<'t, 'a>(trace: &'t Trace<'a>) -> BTreeMap<Object, Vec<&'t Access<'a>>> {
    let mut objects: BTreeMap<Object, Vec<_>> = BTreeMap::new();
    trace.accesses.iter().for_each(|access| objects.entry(access.object).or_default().push(access));
    objects
}

pub(crate) fn classify<'t, 'a>(
    program: &'t Program<'a>,
    of: LoopRef<'a>,
    header: Option<Header<'a>>,
    trace: &'t Trace<'a>,
    hopeful: bool,
    is_own: &dyn Fn(Object) -> bool,
) -> Sharing<'t, 'a> {
    let mut classifier =
        Classifier { program, of, header, trace, hopeful, objects: by_object(trace), out: Sharing::default() };
    classifier.out.excused.extend(trace.fresh_sites.iter().map(|&site| (site, Excuse::All)));
    let index = header.map(|header| {
        let index = Object::Variable(program.symbol(of.function.unit, header.index));
        classifier.index(index, header.index);
        classifier.count(header);
        index
    });
    for (name, alarm) in &trace.of_unknown_size {
        classifier.ask(Doubt::Alarm(*alarm), Claim::ArrayFits(name.clone()), Default::default());
    }
    trace.stages.iter().for_each(|stages| classifier.divide(stages));
    let objects = classifier.objects.clone();
    for (&object, accesses) in objects.iter().filter(|own| Some(*own.0) != index && own.1.iter().any(|one| one.write)) {
        if !(is_own(object) && (classifier.total(object, accesses) || classifier.scratch(object, accesses))) {
            classifier.object(object, accesses);
        }
    }
    trace.stages.iter().for_each(|stages| classifier.check_exits(stages));
    if classifier.out.obstacles.is_empty() || objects.len() <= FEW_OBJECTS {
        classifier.overlaps();
    }
    classifier.out.shares.sort_by_key(|share| share.token);
    classifier.out
}

impl<'t, 'a> Classifier<'t, 'a> {
    pub fn unit(&self) -> &'a Unit {
        self.program.unit(self.of.function.unit)
    }

    pub fn home(&self) -> &'a SourceFile {
        self.unit().file(self.unit().token(self.of.found.tokens.start).span.file)
    }

    pub fn aliasing(&self) -> Aliasing<'t, 'a> {
        Aliasing { program: self.program, function: self.of.function, trace: self.trace }
    }

    pub fn outer(&self, object: Object) -> Option<(Symbol, Outer<'a>)> {
        let Object::Variable(symbol) = object else { return None };
        Some((symbol, *self.trace.variables.get(&symbol)?))
    }

    /// The name by which the loop's reader knows an object.
    pub fn name(&self, access: &Access) -> String {
        match (self.outer(access.object), self.trace.handles.get(&access.object)) {
            (Some((_, outer)), _) => outer.variable.name.to_string(),
            (None, Some(&id)) => self.unit().variable(id).name.to_string(),
            (None, None) => variable_of(self.program, access),
        }
    }

    pub fn excuse(&mut self, accesses: &[&Access], excuse: Excuse) {
        let hooked = accesses
            .iter()
            .any(|access| self.outer(access.object).is_none_or(|(_, outer)| !outer.variable.is_register()));
        self.out.tolerates = self.out.tolerates.max(Some(excuse).filter(|_| hooked));
        for access in accesses {
            self.out.remedied.insert(access.object);
            let known = self.out.excused.entry(access.anchor).or_insert(excuse);
            *known = excuse.max(*known);
        }
    }

    pub fn share(&mut self, object: Object, outer: Outer, clause: Clause, bytes: u64) {
        let rounds = matches!(&clause, Clause::Reduction(operator, ..) if operator.rounds(outer.variable.ty.target().unwrap_or(&outer.variable.ty).innermost_element()));
        self.out.shares.push(Share {
            object,
            name: outer.variable.name,
            clause,
            bytes,
            rounds,
            token: outer.variable.token,
        });
    }

    pub fn ask(&mut self, doubt: Doubt, claim: Claim, sides: [Vec<&'t Access<'a>>; 2]) {
        let remedied = |access: &&Access| self.out.remedied.contains(&access.object);
        let strict = matches!(doubt, Doubt::Overlap(..)) && sides.iter().flatten().any(remedied);
        self.out.questions.push(Question { doubt, claim, sides, strict });
    }

    fn index(&mut self, object: Object, id: VariableId) {
        let unit = self.of.function.unit;
        let (symbol, variable) = (self.program.symbol(unit, id), self.unit().variable(id));
        let (name, accesses) = (variable.name, self.objects.get(&object).cloned().unwrap_or_default());
        if let Some(access) = accesses.iter().find(|access| access.write || !access.lexical) {
            let spot = access.spot(self.program).into();
            self.out.obstacles.push(Obstacle::IndexUsed { index: name, write: access.write, spot });
        }
        if self.is_aliased(symbol) || self.program.is_per_thread(unit, id) || variable.ty.qualifiers.atomic {
            self.out.obstacles.push(Obstacle::IndexShared(name));
        }
        if !variable.is_register() {
            self.out.tolerates = Some(Excuse::All);
            parlens_syntax::Node::Stmt(self.of.stmt).each_expr(&mut |expr| {
                let anchor = Anchor { function: self.of.function, token: expr.anchor };
                self.out.excused.extend((expr.variable() == Some(id)).then_some((anchor, Excuse::All)));
            });
            self.excuse(&accesses, Excuse::All);
        }
        if !self.of.found.tokens.contains(variable.token) && self.trace.stages.is_none() && self.is_live(id, true) {
            self.share(object, Outer { unit, id, variable }, Clause::Copied { first: false, last: true }, 0);
            if !self.trace.always_runs {
                self.ask(Doubt::RunsOnce, Claim::RunsOnce(Emptiness::IndexRead(name)), Default::default());
            }
        }
    }

    /// Whether a packed struct is also reached by another way, so that offsets cannot be compared.
    fn has_uncertain_layout(&self, accesses: &[&Access]) -> bool {
        let is_whole =
            |access: &&&Access| access.anchor.token != access.expr.anchor && access.offset.constant() == Some(0);
        let mut views = accesses
            .iter()
            .filter(|access| !is_whole(access))
            .map(|access| access.view.map(|view| (access.anchor.function.unit, view)));
        let size = |(unit, view)| self.program.unit(unit).record(view).size;
        views.next().is_some_and(|first| views.any(|other| other.map(size) != first.map(size)))
    }

    fn object(&mut self, object: Object, accesses: &[&'t Access<'a>]) {
        let is_scalar = self.outer(object).is_some_and(|(_, outer)| outer.variable.ty.is_scalar());
        if is_scalar
            && (self.guessed(object, accesses)
                || self.scalar_reduction(object, accesses)
                || self.linear(object, accesses))
        {
            return;
        }
        if self.has_uncertain_layout(accesses) {
            let claim = Claim::UntouchedRecord(self.name(accesses[0]));
            return self.ask(Doubt::Subscripts, claim, [accesses.to_vec(), accesses.to_vec()]);
        }
        let Err(refusal) = self.privatise(object, accesses) else { return };
        if is_scalar && (self.lazy_static(object, accesses).is_some() || self.flag(object, accesses)) {
            return;
        }
        if let Some(column) = self.trace.column.as_ref().filter(|_| !is_scalar) {
            let leads_back = |Pair { earlier, later }: Pair| {
                // What a row does before its first cell, it does in that cell's tile.
                let at = |one: &Access| {
                    column.filtered(|product| {
                        !one.loops.is_empty()
                            || product.atoms().all(|atom| atom == ITERATION || !self.trace.atoms.info(atom).is_counter)
                    })
                };
                !Overlap::new(&self.trace.atoms, earlier, later).never_lowers(&at(earlier), &at(later))
            };
            if Conflicts::among(&self.trace.atoms, accesses, &leads_back).all().next().is_none() {
                // Unlike a copy or an atomic update, tiles leave each row's own accesses in order.
                self.excuse(accesses, Excuse::All);
                self.out.remedied.remove(&object);
                return;
            }
        }
        let conflicts = match self.trace.is_afterthought {
            true => Conflicts::in_passing(&self.trace.atoms, accesses),
            false => Conflicts::among(&self.trace.atoms, accesses, &|_| true),
        };
        let Some(first) = conflicts.all().next() else { return };
        if self.memory_reduction(object, accesses, &conflicts) {
            return;
        }
        let name = self.name(first.earlier);
        if let Some(pair) = conflicts.telling().or(Some(first).filter(|_| is_scalar)) {
            // Scratch space that each iteration fills before it reads passes no value on.
            let starts_with_store = self.outer(object).is_none() && accesses[0].write && accesses[0].update.is_none();
            let is_refilled =
                (refusal.is_some() || starts_with_store) && !is_scalar && self.doubtful_reads(accesses).is_some();
            let overwrites = |write: &&'t Access<'a>| {
                is_refilled
                    && write.write
                    && Overlap::new(&self.trace.atoms, write, write).test() == Dependence::Evident
            };
            let pair =
                accesses.iter().copied().find(overwrites).map_or(pair, |write| Pair { earlier: write, later: write });
            self.out.hindrance = self.out.hindrance.max(match pair.kind() {
                DependenceKind::ReadAfterWrite if is_scalar => Hindrance::Scalar,
                DependenceKind::ReadAfterWrite => Hindrance::Flow,
                DependenceKind::WriteAfterRead | DependenceKind::WriteAfterWrite => Hindrance::Reuse,
            });
            let way_out =
                refusal.filter(|_| is_refilled || is_scalar).or_else(|| self.way_out(pair, accesses, &conflicts));
            self.out.ways_out.extend(way_out.map(|way_out| (object, way_out)));
            let conflict = Conflict { is_scalar, ..pair.conflict(self.program, &self.trace.atoms, &name) };
            self.out.obstacles.push(Obstacle::Conflict(conflict.into()));
        } else {
            let mut seen = FxHashSet::default();
            let involved: Vec<_> = conflicts
                .all()
                .flat_map(|pair| [pair.earlier, pair.later])
                .filter(|access| seen.insert(std::ptr::from_ref(*access)))
                .collect();
            // Accesses that are alike were tested once, and any of them may be the one that conflicts.
            let alike = |access: &&'t Access<'a>| {
                involved.iter().any(|other| other.offset == access.offset && other.write == access.write)
            };
            let involved: Vec<_> = accesses.iter().copied().filter(alike).collect();
            let write = if first.earlier.write { first.earlier } else { first.later };
            let text = self.program.unit(write.anchor.function.unit).text(write.expr.tokens);
            self.ask(Doubt::Subscripts, Claim::Untouched(text), [involved.clone(), involved]);
        }
    }

    fn way_out(&self, pair: Pair, accesses: &[&'t Access<'a>], conflicts: &Conflicts) -> Option<WayOut> {
        let is_steady = |access: &Access| self.trace.atoms.variation(&access.offset) <= Variation::Inner;
        let writes = || accesses.iter().filter(|access| access.write);
        let is_scratch = || {
            let is_whole = |reads: Vec<&Access>| {
                reads.is_empty() || (self.is_written_alike(accesses) && accesses.is_sorted_by_key(|one| !one.write))
            };
            let is_filled =
                self.doubtful_reads(accesses).is_some_and(is_whole) && self.outer(pair.earlier.object).is_none();
            accesses[0].write
                && writes().count() < accesses.len()
                && writes().all(|write| is_steady(write))
                && is_filled
        };
        if let Some((_, operand)) = self.trace.guarded.iter().find(|one| std::ptr::eq(one.0, pair.earlier.expr)) {
            Some(WayOut::TestFirst(operand.clone()))
        } else if conflicts.all().all(|pair| pair.kind() == DependenceKind::WriteAfterRead) {
            let flows = |read: &&Access| {
                writes().any(|write| Overlap::new(&self.trace.atoms, write, read).test() != Dependence::None)
            };
            (!accesses.iter().any(|read| !read.write && flows(read))).then_some(WayOut::Copy)
        } else if writes().all(|write| write.update.is_some() && is_steady(write)) && pair.later.update.is_none() {
            Some(WayOut::PrefixSum).filter(|_| self.trace.atoms.variation(&pair.earlier.offset) == Variation::Fixed)
        } else {
            is_scratch().then_some(WayOut::Scratch(None))
        }
    }

    fn linear(&mut self, object: Object, accesses: &[&Access]) -> bool {
        let Some((symbol, outer)) = self.outer(object).filter(|_| accesses.iter().all(|access| access.lexical)) else {
            return false;
        };
        let Some(step) = self.trace.linear.get(&symbol).filter(|_| !self.is_aliased(symbol)) else { return false };
        let values = |id| self.program.values_of_variable(self.of.function.unit, id).sure;
        let (least, greatest) = match *step {
            Step::Spelled(..) => (0, 0),
            Step::Constant(step) => (step, step),
            Step::Variable(id) => values(id),
            Step::Trips { id, plus, factor } => (factor.min(0), (values(id).1 + plus).max(0).saturating_mul(factor)),
        };
        // clang multiplies the step in the type of the index, which may be narrower and have no sign.
        let is_wide = |ty: &Type| ty.size(&[]) == Some(8);
        let most = self.most_iterations().unwrap_or(i128::MAX);
        let stays_small = least >= 0 && (greatest <= 1 || most.saturating_mul(greatest) <= i32::MAX.into());
        let widens = is_wide(&outer.variable.ty)
            && self.header.is_some_and(|header| !is_wide(&self.unit().variable(header.index).ty))
            && !stays_small;
        let (suffix, cast) = if widens { ("L", "(long)") } else { ("", "") };
        let step = match *step {
            Step::Spelled(_, ref text) => text.clone(),
            Step::Constant(step) => format!("{step}{suffix}"),
            Step::Variable(id) => format!("{cast}{}", self.unit().variable(id).name),
            Step::Trips { id, plus, factor } => {
                let name = self.unit().variable(id).name;
                let trips = match plus {
                    0 => format!("{name} > 0 ? {cast}{name} : 0"),
                    ..0 => format!("{name} > {0} ? {cast}{name} - {0} : 0", -plus),
                    _ => format!("{name} > -{plus} ? {cast}{name} + {plus} : 0"),
                };
                if factor == 1 { trips } else { format!("{factor} * ({trips})") }
            }
        };
        self.share(object, outer, Clause::Linear(step), 0);
        self.excuse(accesses, Excuse::All);
        true
    }

    /// What is claimed by taking two objects to be apart, with the accesses that would conflict. `None` if none would.
    pub(super) fn meeting(
        &self,
        (first, own): (Object, &[&'t Access<'a>]),
        (second, other): (Object, &[&'t Access<'a>]),
    ) -> Option<(Claim, [Vec<&'t Access<'a>>; 2])> {
        self.aliasing().may_overlap(first, second).then_some(())?;
        let meets = |side: &[&'t Access<'a>], opposite: &[&Access]| -> Vec<&'t Access<'a>> {
            let conflicts = |a: &Access, b: &Access| (a.write || b.write) && !self.aliasing().types_differ(a, b);
            side.iter().copied().filter(|a| opposite.iter().any(|b| conflicts(a, b))).collect()
        };
        let sides = [meets(own, other), meets(other, own)];
        let (a, b) = (*sides[0].first()?, *sides[1].first()?);
        let ends = if sides[0].iter().any(|access| access.write) { [a, b] } else { [b, a] };
        let mut names = ends.map(|access| self.name(access));
        if names[0] == names[1] {
            let speller = Speller::new(self.program, self.of.function, self.of.found, self.trace);
            names = ends.map(|one| speller.pointer(one.object).map_or_else(|| self.name(one), |own| own.text));
        }
        let [written, read] = names;
        Some((Claim::Apart(written, read), sides))
    }

    /// Asks, for each two objects that may be one, whether they are.
    fn overlaps(&mut self) {
        let objects: Vec<_> = self.objects.iter().map(|(&object, accesses)| (object, accesses.clone())).collect();
        let writes = |accesses: &[&Access]| accesses.iter().any(|access| access.write);
        for (at, (first, own)) in objects.iter().enumerate() {
            for (second, other) in objects[at + 1..].iter().filter(|(_, other)| writes(own) || writes(other)) {
                if let Some((claim, sides)) = self.meeting((*first, own), (*second, other)) {
                    self.ask(Doubt::Overlap(*first, *second), claim, sides);
                }
            }
        }
    }
}
