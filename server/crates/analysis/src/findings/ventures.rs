//! Finds the [ventures](Venture) of a program: one region for many loops, fusion, interchange, pipelines, counting first and leaping ahead.

use parlens_syntax::Node;
use parlens_syntax::TokenRange;
use parlens_syntax::ir::{Stmt, StmtKind};

use super::rivals::{interchanges, lanes};
use super::scale::Scale;
use super::subject::Subject;
use super::venture::Venture;
use crate::dependence::given::Given;
use crate::facts::header::Header;
use crate::facts::identity::Naming;
use crate::facts::program::Program;
use crate::place::Location;
use crate::rewrite::proposal::Proposal;
use crate::transform::fuse_loops::{self, Plain};
use crate::transform::{count_first, keep_rows, leap_ahead, one_region, pipeline, wavefront};
use crate::verdict::case::{Case, examine_whole};
use crate::verdict::clause::{Clause, Parallelisation};
use crate::verdict::footprint::Footprint;
use crate::verdict::gain::Work;
use crate::wording::claim::assumption;

/// A loop around others shares a team among them only if it has so many steps.
const LEAST_STEPS: f64 = 4.0;

struct Finder<'f, 'a, 'r> {
    naming: &'f Naming<'f, 'a>,
    subjects: &'f [Subject<'a, 'r>],
}

fn executions(subject: &Subject) -> f64 {
    subject.profiled.record().map_or(1.0, |record| record.executions as f64)
}

fn is_sweep(subject: &Subject) -> bool {
    subject.rewrite.as_ref().is_some_and(|draft| draft.ids == [wavefront::IT.id])
}

fn has_place(program: &Program, own: &Subject) -> bool {
    let (unit, keyword) = (program.unit(own.of.function.unit), own.of.found.tokens.start);
    // Each unit that reads a header might need another edit.
    unit.token(keyword).expansion.file == Default::default()
        && own.finding.statement().is_some()
        && own.has_place
        && unit.pragmas_within(TokenRange::single(keyword)).iter().all(|one| !one.is_openmp())
}

impl<'f, 'a, 'r> Finder<'f, 'a, 'r> {
    fn trips(&self, own: &Subject) -> f64 {
        Work::of(self.naming.program, own.of, &own.ruling, own.profiled.record()).trips
    }

    fn examine<T>(
        &self,
        own: &Subject<'a, '_>,
        given: &Given,
        then: impl FnOnce(&Case<'_, 'a>) -> Option<T>,
    ) -> Option<T> {
        examine_whole(self.naming, own.of, own.profiled, given, then).ok()?
    }

    /// The pragma of a loop that needs no other edit, and that repays its threads as far as is known.
    fn pragma(&self, own: &'f Subject<'a, 'r>) -> Option<&'f Parallelisation> {
        let is_simple = |parallel: &&Parallelisation| {
            parallel.atomics.is_empty()
                && parallel.lazy.is_empty()
                && parallel.conditions.is_empty()
                && parallel.tests_size.is_none()
                && *parallel.given == Given::default()
                && parallel
                    .shares
                    .iter()
                    .all(|share| matches!(share.clause, Clause::Private | Clause::Reduction(_, _, None)))
        };
        let pays = own.pays || (own.profiled.record().is_none() && !Work::has_few_iterations(self.trips(own)));
        own.planned
            .as_ref()
            .filter(is_simple)
            .filter(|_| pays && own.rewrite.is_none() && own.finding.pragma.is_some() && !own.encloses(own))
    }

    fn plain(&self, own: &'f Subject<'a, 'r>) -> Option<Plain<'f, 'a>> {
        let parallel = self.pragma(own)?;
        Some(Plain {
            of: own.of,
            parallel,
            footprint: self.examine(own, &Given::default(), |case| Footprint::of(case, parallel)),
        })
    }

    fn subject(&self, stmt: &Stmt) -> Option<&'f Subject<'a, 'r>> {
        self.subjects.iter().find(|own| std::ptr::eq(own.of.stmt, stmt) && !own.of.found.is_fork())
    }

    /// The venture from `first` to `last`, whose threads run `loops`.
    fn venture(
        &self,
        [first, last]: [&Subject; 2],
        loops: &[&Subject],
        fix: Proposal,
        scale: Scale,
    ) -> Option<Venture> {
        let (start, end) = (first.finding.statement()?, last.finding.statement()?);
        let mut callees = first.finding.scope.callees.clone();
        loops.iter().for_each(|own| callees.add_all(&own.finding.scope.callees));
        let mut assumptions = Vec::from_iter(loops.iter().filter_map(|own| own.finding.assumption()));
        assumptions.dedup();
        (start.file.path == end.file.path).then_some(Venture {
            extent: Location { bytes: start.bytes.start..end.bytes.end, ..start },
            share: loops.iter().map(|own| own.share()).sum(),
            scale: if fix.is_serial() { Scale::SERIAL } else { scale },
            rounds: loops.iter().any(|own| own.finding.prospect.as_ref().is_some_and(|own| own.rounds)),
            reorders: !fix.transformations().contains(&one_region::IT.id),
            assumption: (!assumptions.is_empty()).then(|| assumptions.join(", and ")),
            globals: loops.iter().flat_map(|own| own.ruling.globals.iter().copied()).collect(),
            per_thread: None,
            end: last.of.found.tokens.end,
            callees,
            fix,
        })
    }

    fn fewest_pieces(&self, loops: &[&Subject]) -> f64 {
        let hottest = loops.iter().map(|own| own.share()).fold(0.0, f64::max);
        let pieces = |own: &&Subject| own.finding.prospect.as_ref().map_or(self.trips(own), |own| own.trips);
        loops.iter().filter(|own| own.share() >= hottest / 4.0).map(pieces).fold(f64::MAX, f64::min)
    }

    fn region(&self, ends: [&Subject; 2], written: one_region::Written) -> Option<Venture> {
        let loops = written.loops.iter().map(|own| self.subject(own.0.stmt)).collect::<Option<Vec<_>>>()?;
        let barriers: f64 = loops.iter().zip(&written.loops).filter(|own| own.1.1).map(|own| executions(own.0)).sum();
        self.venture(
            ends,
            &loops,
            written.proposal,
            Scale::new(self.fewest_pieces(&loops), barriers + 2.0 * executions(ends[0])),
        )
    }

    /// The outermost loops that are `wanted` among those that a loop runs, in its own text or in a function that it names.
    fn within(&self, own: &Subject<'a, '_>, wanted: &dyn Fn(&'f Subject<'a, 'r>) -> bool) -> Vec<&'f Subject<'a, 'r>> {
        let inner = Vec::from_iter(self.subjects.iter().filter(|next| wanted(next) && own.encloses(next)));
        let called = self.naming.program.functions_named(own.of.function.unit, Node::Stmt(own.of.stmt));
        let is_near = |next: &&Subject| next.of.function == own.of.function || called.contains(&next.of.function);
        inner.iter().copied().filter(is_near).filter(|next| !inner.iter().any(|outer| outer.encloses(next))).collect()
    }

    fn has_steps(&self, own: &Subject) -> bool {
        own.finding.pragma.is_none() && self.trips(own) >= LEAST_STEPS
    }

    fn around(&self, own: &'f Subject<'a, 'r>) -> Option<Venture> {
        self.has_steps(own).then_some(())?;
        let loops = self.within(own, &|next| self.pragma(next).is_some());
        let plain = Vec::from_iter(loops.into_iter().filter_map(|next| self.plain(next)));
        self.region([own, own], one_region::around(self.naming.program, own.of, &plain)?)
    }

    /// The pipelines of the one sweep that each step of a loop makes, together with the plain loops beside it.
    fn in_bands(&self, own: &'f Subject<'a, 'r>) -> Option<Vec<Venture>> {
        (self.has_steps(own) && self.subjects.iter().any(is_sweep)).then_some(())?;
        let loops = self.within(own, &|next| !next.of.found.is_fork());
        let [sweep] = Vec::from_iter(loops.iter().copied().filter(|next| is_sweep(next)))[..] else { return None };
        let plain = Vec::from_iter(loops.iter().filter_map(|&next| Some((next, self.pragma(next)?))));
        let all = Vec::from_iter(plain.iter().map(|next| next.0).chain([sweep]));
        all.iter().all(|next| has_place(self.naming.program, next)).then_some(())?;
        let ascend = Header::of(self.naming.program.unit(sweep.of.function.unit), sweep.of.found).ok()?.ascends();
        let venture = |alone: Venture| {
            let bands = keep_rows::Bands { rows: alone.fix.grain, ascend };
            let member = |&(next, parallel): &(&Subject<'a, '_>, _)| {
                let bands = Some(bands).filter(|_| self.trips(next) == self.trips(sweep));
                self.examine(next, &Given::default(), |case| keep_rows::member(case, parallel, bands))
            };
            let fix = keep_rows::write(alone.fix, plain.iter().map(member).collect::<Option<_>>()?)?;
            let starts: f64 = all.iter().map(|next| executions(next)).sum();
            self.venture([own, own], &all, fix, Scale::new(alone.scale.pieces, 2.0 * starts))
        };
        Some(self.pipelines(sweep)?.into_iter().filter_map(venture).collect())
    }

    /// The ventures of the plain loops that follow each other from this one on.
    fn of_neighbours(&self, own: &'f Subject<'a, 'r>) -> Option<Vec<Venture>> {
        let (program, mut block) = (self.naming.program, None);
        self.pragma(own)?;
        Node::Stmt(&program.function(own.of.function).body).each_stmt(&mut |stmt| {
            if let StmtKind::Block(all) = &stmt.kind {
                block =
                    block.or(all.iter().position(|item| std::ptr::eq(item, own.of.stmt)).map(|at| all.split_at(at)));
            }
        });
        let member = |stmt: &Stmt| self.subject(stmt).filter(|next| self.pragma(next).is_some());
        let (earlier, later) = block?;
        let run = Vec::from_iter(later.iter().map_while(member));
        (run.len() > 1).then_some(())?;
        let (plain, unit) =
            (run.iter().map(|next| self.plain(next)).collect::<Option<Vec<_>>>()?, program.unit(own.of.function.unit));
        let (before, mut all) = (earlier.last().and_then(member), Vec::new());
        if before.is_none() {
            all.extend(
                one_region::of_neighbours(program, &plain)
                    .and_then(|written| self.region([own, run[run.len() - 1]], written)),
            );
        }
        let count = 1 + (1..plain.len()).take_while(|&at| fuse_loops::joins(unit, &plain[..at], &plain[at])).count();
        let is_first = || {
            before.and_then(|own| self.plain(own)).is_none_or(|before| !fuse_loops::joins(unit, &[before], &plain[0]))
        };
        if count > 1 && is_first() {
            let scale = Scale::new(self.fewest_pieces(&run[..count]), 2.0 * executions(own));
            let fused = fuse_loops::write(program, &plain[..count]);
            all.extend(fused.and_then(|fix| self.venture([own, run[count - 1]], &run[..count], fix, scale)));
        }
        Some(all)
    }

    fn interchanged(&self, own: &'f Subject<'a, 'r>, later: &'f [Subject<'a, 'r>]) -> Option<Vec<Venture>> {
        let (inner, program) = (later.first()?, self.naming.program);
        let (trips, seen) = (lanes(program, inner)?.trips, inner.ruling.assurance.as_ref());
        let venture = |draft: crate::rewrite::draft::Draft| {
            let is_assumed = !draft.parallel.assumed.is_empty() && draft.parallel.tests_overlap.is_empty();
            let scale = Scale::new(trips / draft.grain as f64, 2.0 * executions(own));
            let venture =
                self.venture([own, own], &[inner], draft.proposal(program, own.of, &draft.parallel)?, scale)?;
            Some(Venture { assumption: seen.filter(|_| is_assumed).map(assumption), ..venture })
        };
        Some(interchanges(self.naming, own, later, true, &[false, true]).into_iter().filter_map(venture).collect())
    }

    fn pipelines(&self, own: &'f Subject<'a, 'r>) -> Option<Vec<Venture>> {
        is_sweep(own).then_some(())?;
        let rows = self.trips(own);
        let write = |case: &Case| {
            let venture = |shape: (u64, u64)| {
                let scale = Scale::new(rows / shape.0 as f64, 2.0 * executions(own));
                self.venture([own, own], &[own], pipeline::write(case, shape)?, scale)
            };
            case.obstacles.is_empty().then(|| pipeline::shapes(rows).into_iter().filter_map(venture).collect())
        };
        wavefront::SKEWS
            .into_iter()
            .find_map(|skew| self.examine(own, &Given { skew: Some(skew), ..Given::default() }, write))
    }

    fn counted(&self, own: &'f Subject<'a, 'r>) -> Option<Venture> {
        (own.finding.pragma.is_none() && count_first::may_apply(&own.of.found.body)).then_some(())?;
        let fix = self.examine(own, &Given::default(), count_first::write)?;
        self.venture([own, own], &[own], fix, Scale::new(count_first::PARTS.into(), 4.0 * executions(own)))
    }

    fn leaping(&self, own: &'f Subject<'a, 'r>) -> Option<Venture> {
        let has_state = own.ruling.hurdles.iter().any(|hurdle| leap_ahead::may_remove(&hurdle.obstacle));
        (has_state && !own.finding.already_parallel && !Work::has_few_iterations(self.trips(own) / 2.0))
            .then_some(())?;
        let leap_ahead::Written { proposal, rounds, globals, per_thread } =
            self.examine(own, &Given::default(), leap_ahead::write)?;
        let scale = Scale::new(self.trips(own).min(leap_ahead::PARTS.into()), 2.0 * executions(own));
        Some(Venture {
            rounds,
            globals,
            per_thread,
            assumption: None,
            ..self.venture([own, own], &[own], proposal, scale)?
        })
    }

    fn all(&self, at: usize) -> Vec<Venture> {
        let own = &self.subjects[at];
        let lists = [
            self.interchanged(own, &self.subjects[at + 1..]),
            self.pipelines(own),
            self.in_bands(own),
            self.of_neighbours(own),
        ];
        lists
            .into_iter()
            .flatten()
            .flatten()
            .chain(self.counted(own))
            .chain(self.leaping(own))
            .chain(self.around(own))
            .collect()
    }
}

/// Gives their ventures to the loops that are wanted, and that have a place for an edit.
pub(crate) fn add<'a>(naming: &Naming<'_, 'a>, subjects: &mut [Subject<'a, '_>], is_wanted: &dyn Fn(&Subject) -> bool) {
    let finder = Finder { naming, subjects };
    let wanted = (0..subjects.len()).filter(|&at| is_wanted(&subjects[at]) && has_place(naming.program, &subjects[at]));
    for (at, ventures) in Vec::from_iter(wanted.map(|at| (at, finder.all(at)))) {
        subjects[at].finding.rivals.extend(ventures.iter().map(|own| own.fix.clone()));
        subjects[at].finding.ventures = ventures;
    }
}
