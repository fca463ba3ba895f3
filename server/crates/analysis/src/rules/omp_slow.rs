//! Correct OpenMP that the profile shows to waste time.
//!
//! | What the profile shows | Repair |
//! |---|---|
//! | A region starts so often that a loop around it is the better place for the pragma | Move the pragma out |
//! | A region does too little to repay its threads | Remove the pragma |
//! | `atomic` or `critical` runs often, and only accumulates | A `reduction` |
//! | Threads write to different bytes of one cache line | Pad the array that they index by their number, or give them larger chunks |
//! | A static schedule leaves one thread with much more than the mean | A dynamic schedule |
//!
//! It judges by counts of operations, which hold on any machine. A region that has a race gets no such advice.
//!
//! ## Example
//!
//! ```c
//! #pragma omp parallel for
//! for (int i = 0; i < n; i++) {
//!     #pragma omp atomic
//!     bins[pixel[i]]++;
//! }
//! ```
//!
//! ## Fix
//!
//! `parlens fix` makes the repair. `parlens tune` measures each against the program as it is, and keeps those that gain.

use parlens_profile::RegionRecord;
use parlens_syntax::Node;

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::openmp::{self, Directive};
use crate::findings::subject::Subject;
use crate::place::{Location, Related};
use crate::rewrite::proposal::Proposal;
use crate::teams::seen::{Region, expression_at, regions};
use crate::transform::plan::{Effort, judge};
use crate::transform::{TRANSFORMATIONS, move_pragma, pad_slots, reduce_updates, reschedule};
use crate::verdict::evidence::Profiled;
use crate::verdict::gain::{ATOMIC_COST, START_COST, allows_dynamic};
use parlens_syntax::ir::{Expr, ExprKind};

pub(super) const RULE: Rule =
    Rule { code: "omp-slow", severity: Severity::Info, source: include_str!("omp_slow.rs"), check };

/// The share of the run that a fault must cost, and the operations that a run must have for that to matter.
const LEAST_WASTE: f64 = 0.05;
const LEAST_RUN: u64 = 100_000;
/// What a store costs, in operations, to a cache line that another thread writes too.
const CROWDED_COST: f64 = 40.0;
/// The busiest thread's work over the mean, from which a loop is uneven.
const UNEVEN: f64 = 1.2;
/// The fewest iterations of a loop that a pragma is moved to.
const LEAST_TRIPS: u64 = 8;

struct Audit<'s, 'a, 'r> {
    survey: &'s Survey<'s, 'a, 'r>,
    region: Region<'a>,
    record: &'a RegionRecord,
    /// The loops that it runs, the costliest first.
    loops: Vec<&'s Subject<'a, 'r>>,
}

impl<'s, 'a, 'r> Audit<'s, 'a, 'r> {
    /// A diagnostic, if so many wasted operations matter.
    fn report(&self, at: &Subject, waste: f64, message: String, fixes: Vec<Proposal>) -> Option<Diagnostic> {
        let share = waste / (waste + self.record.run_operations as f64);
        let advice = fixes
            .first()
            .and_then(|fix| fix.title().split_at_checked(1))
            .map(|(first, rest)| format!("; {}{rest}", first.to_lowercase()));
        let message = message + &advice.unwrap_or_default();
        (share >= LEAST_WASTE).then(|| Diagnostic {
            recommended: !fixes.is_empty(),
            fixes,
            share,
            ..RULE.at(at, message)
        })
    }

    fn hoisted(&self, outer: &Subject<'a, 'r>) -> Option<Proposal> {
        let (naming, record) = (self.survey.naming, outer.profiled.record()?);
        let (program, is_within) = (naming.program, |own: &Region<'a>| {
            outer.finding.scope.callees.contains(&own.0.function)
                || (own.0.function == outer.of.function && outer.of.found.tokens.contains(own.0.stmt.tokens.start))
        });
        (record.iterations >= LEAST_TRIPS * record.executions.max(1) && !outer.finding.already_parallel)
            .then_some(())?;
        let judgement = judge(naming, outer.of, Profiled::Never, TRANSFORMATIONS, Effort::Quick);
        let rewrite =
            judgement.rewrite.as_deref().filter(|draft| !draft.reshapes && draft.parallel.given.stages.is_none());
        let mut parallel = rewrite.map(|draft| draft.parallel.clone()).or(judgement.ruling.parallel)?;
        if record.unevenness() > 0.3 && !parallel.needs_order() && allows_dynamic(program, outer.of) {
            parallel.dynamic = Some(chunk(record.iterations / record.executions.max(1)));
        }
        let inner = Vec::from_iter(regions(program).into_iter().filter(is_within).map(|own| own.0));
        move_pragma::hoist(program, &inner, outer.of, &parallel, rewrite).filter(|fix| fix.changes().is_none())
    }

    fn starts_too_often(&self) -> Option<Diagnostic> {
        let (record, own) = (self.record, *self.loops.first()?);
        let (each, waste) = (
            record.operations / record.executions.max(1),
            record.executions as f64 * START_COST * f64::from(record.threads),
        );
        (record.executions >= 2 * LEAST_TRIPS && waste >= LEAST_WASTE * record.run_operations as f64).then_some(())?;
        let mut around = Vec::from_iter(
            self.survey
                .subjects
                .iter()
                .filter(|outer| outer.encloses(own) && !own.encloses(outer) && outer.share() >= record.share() / 2.0),
        );
        around.sort_by_key(|outer| outer.profiled.record().map_or(u64::MAX, |own| own.executions));
        let mut fixes = Vec::from_iter(around.into_iter().filter_map(|outer| self.hoisted(outer)).take(2));
        let (is_misplaced, is_small) = (!fixes.is_empty(), (each as f64) < 2.0 * START_COST);
        fixes.extend(move_pragma::remove(self.survey.naming.program, self.region.0).filter(|_| is_small));
        let what =
            if is_misplaced { "the pragma is on the wrong level" } else { "this region costs more than it saves" };
        let message =
            format!("{what}: it starts its threads {} times, for {each} operations each time", record.executions);
        self.report(own, waste, message, fixes).filter(|_| is_misplaced || is_small)
    }

    fn excludes_too_often(&self) -> Vec<Diagnostic> {
        let (naming, program) = (self.survey.naming, self.survey.naming.program);
        let one = |seen: &parlens_profile::Contention| {
            let at = self.region.resolve(naming, &seen.site).filter(|at| at.function == self.region.0.function)?;
            let (unit, all) = (
                program.unit(at.function.unit),
                openmp::constructs(program.unit(at.function.unit), self.region.0.stmt),
            );
            let (directive, stmt) =
                all.into_iter().rfind(|own| own.1.tokens.start == at.token && !openmp::is_own_guard(own.0.pragma))?;
            let (fix, word) = (reduce_updates::propose(naming, self.region.0, stmt)?, directive.words.first()?);
            let holder = self
                .loops
                .iter()
                .find(|own| own.of.function == at.function && own.of.found.tokens.contains(at.token))?;
            let location = Location::of_span(unit, directive.pragma.span);
            let message = format!(
                "the threads queue {} times for the `{word}` of {}, which only accumulates",
                seen.count,
                location.describe(&holder.finding.location.file)
            );
            let found = self.report(holder, seen.count as f64 * ATOMIC_COST, message, vec![fix])?;
            Some(Diagnostic { related: vec![Related { location, message: "they queue here".into() }], ..found })
        };
        let mut all = Vec::from_iter(self.record.exclusions.iter().filter_map(one));
        all.dedup_by(|a, b| a.fixes[0].is_same(&b.fixes[0]));
        all
    }

    fn shares_lines(&self) -> Option<Diagnostic> {
        let (naming, program) = (self.survey.naming, self.survey.naming.program);
        let (slots, own) = (pad_slots::slots(program, self.region.0), *self.loops.first()?);
        let worst = self.record.false_sharing.iter().max_by_key(|seen| seen.count)?;
        let at = self.region.resolve(naming, &worst.site)?;
        let (unit, store) = (program.unit(at.function.unit), expression_at(program, at)?);
        let is_pointer = store.root().is_some_and(|id| unit.variable(id).ty.is_pointer());
        let slot = slots
            .iter()
            .find(|slot| slot.0.unit == at.function.unit && store.root() == Some(slot.1))
            .or(slots.first().filter(|_| is_pointer && slots.len() == 1));
        let is_in_row = |store: &Expr| {
            matches!(&store.kind, ExprKind::Index { base, .. } if matches!(&base.kind, ExprKind::Index { index, .. }
                if pad_slots::is_thread_number(&program.function(at.function).body, index)))
        };
        let deals_singly = |own: &&&Subject| {
            let unit = program.unit(own.of.function.unit);
            let is_cheap = own
                .profiled
                .record()
                .is_some_and(|record| (record.operations as f64) < 5.0 * CROWDED_COST * record.iterations as f64);
            is_cheap
                && Directive::before(unit, own.of.found.tokens.start).any(|directive| match directive.schedule() {
                    (Some("dynamic"), None) => true,
                    (_, chunk) => chunk.and_then(openmp::constant).is_some_and(|chunk| chunk < 8),
                })
        };
        let (own, why, fix) = match (slot, self.loops.iter().find(deals_singly)) {
            (Some(&(function, id)), _) => (
                own,
                format!("their elements of `{}` lie side by side", program.unit(function.unit).variable(id).name),
                pad_slots::propose(program, function, id),
            ),
            (None, Some(&dealt)) => {
                let is_even = dealt.profiled.record().is_some_and(|record| record.unevenness() < 0.3);
                (
                    dealt,
                    "the schedule deals out neighbouring elements".into(),
                    reschedule::propose(program, dealt.of, if is_even { "static" } else { "dynamic, 64" }),
                )
            }
            _ if is_in_row(store) => {
                (own, "their rows lie side by side; give each thread a row of whole cache lines".into(), None)
            }
            _ => return None,
        };
        // An access comes with about four operations.
        let waste = self.record.operations as f64 / 4.0 * worst.count as f64 / 1000.0 * CROWDED_COST;
        let location = Location::of(unit, store.tokens);
        let message = format!(
            "false sharing: the threads write to the same cache lines by `{}` ({}), since {why}",
            unit.text(store.tokens),
            location.describe(&own.finding.location.file)
        );
        Some(Diagnostic {
            related: vec![Related { location, message: "written here".into() }],
            ..self.report(own, waste, message, Vec::from_iter(fix))?
        })
    }

    fn is_uneven(&self) -> Vec<Diagnostic> {
        let (naming, program) = (self.survey.naming, self.survey.naming.program);
        let one = |balance: &parlens_profile::Balance| {
            let at = self.region.resolve(naming, &balance.site)?;
            let own = self
                .loops
                .iter()
                .find(|own| own.of.function == at.function && own.of.found.tokens.start == at.token)?;
            let (record, imbalance) = (own.profiled.record()?, balance.span as f64 / balance.operations.max(1) as f64);
            let (trips, directive) = (
                record.iterations / record.executions.max(1),
                Directive::before(program.unit(at.function.unit), at.token).find(|own| own.is("for"))?,
            );
            let is_static = directive.schedule().0.is_none_or(|kind| kind == "static");
            let repays = record.operations / record.executions.max(1) > 10 * START_COST as u64;
            (imbalance >= UNEVEN && is_static && repays && trips >= 4 * u64::from(self.record.threads)).then_some(())?;
            let message = format!(
                "the static schedule is uneven: of {} threads, the busiest has {imbalance:.1} times the mean",
                self.record.threads
            );
            let fix = reschedule::propose(program, own.of, &format!("dynamic, {}", chunk(trips)));
            self.report(own, balance.span.saturating_sub(balance.operations) as f64, message, Vec::from_iter(fix))
        };
        self.record.loops.iter().filter_map(one).collect()
    }
}

/// Enough chunks to balance, and few enough to cost nothing.
fn chunk(trips: u64) -> u64 {
    1 << (trips / 128).max(1).ilog2()
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (program, mut found) = (survey.naming.program, Vec::<Diagnostic>::new());
    for region in if program.teams().is_empty() || survey.is_trial { Vec::new() } else { regions(program) } {
        let Some(record) = region
            .record(survey.naming)
            .filter(|own| own.threads > 1 && own.run_operations >= LEAST_RUN && own.races.is_empty())
        else {
            continue;
        };
        if survey.teams.races.iter().any(|race| race.region.is(region.0))
            || survey.teams.unset.iter().any(|own| own.construct.is(region.0))
        {
            continue;
        }
        let callees = program.reachable(region.0.function.unit, Node::Stmt(region.0.stmt));
        let is_inside = |own: &&Subject| {
            callees.contains(&own.of.function)
                || (own.of.function == region.0.function && region.0.stmt.tokens.contains(own.of.found.tokens.start))
        };
        let mut loops = Vec::from_iter(survey.subjects.iter().filter(is_inside));
        loops.sort_by(|a, b| {
            (b.of.function == region.0.function)
                .cmp(&(a.of.function == region.0.function))
                .then(b.share().total_cmp(&a.share()))
        });
        let audit = Audit { survey, region, record, loops };
        let mut own = Vec::from_iter(audit.starts_too_often());
        let is_moved = own.iter().any(|one| one.recommended);
        own.extend(
            audit
                .excludes_too_often()
                .into_iter()
                .chain(audit.shares_lines())
                .chain(audit.is_uneven())
                .filter(|_| !is_moved),
        );
        // One move may serve several regions.
        own.retain(|one| {
            !found.iter().any(|known| known.fixes.first().zip(one.fixes.first()).is_some_and(|(a, b)| a.is_same(b)))
        });
        found.extend(own);
    }
    found
}
