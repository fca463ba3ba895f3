//! What a safe, profiled loop offers to a measurement: the pragmas worth trying, and the gain to expect.
//!
//! All of a loop's pragmas have the same clauses and differ only in schedule, so each is as safe as the first.

use parlens_profile::LoopRecord;

use crate::rewrite::pragma::clauses;
use crate::rewrite::proposal::Proposal;
use crate::verdict::clause::Parallelisation;
use crate::verdict::gain::THREADS;

/// The chunks into which a dynamic schedule cuts an even loop: enough to balance, few enough to cost nothing.
const CHUNKS: f64 = 64.0;
/// An even loop that runs so often keeps its static schedule, under which each thread finds its data in its own cache.
const REPEATED: u64 = 16;

#[derive(Clone, Debug)]
pub struct Variant<F = Proposal> {
    pub pragma: String,
    pub schedule: String,
    pub fix: F,
}

#[derive(Clone, Debug)]
pub struct Prospect<F = Proposal> {
    /// The planned pragma first. Never empty.
    pub variants: Vec<Variant<F>>,
    /// It adds floating-point numbers in another order.
    pub rounds: bool,
    /// Each variable that needs a clause, with that clause.
    pub clauses: Vec<(String, String)>,

    pub(crate) share: f64,
    pub(crate) trips: f64,
    /// The share of the run that starting threads costs; `None` if that eats the gain.
    pub(crate) overhead: Option<f64>,
}

fn taken_over(trips: f64, threads: f64) -> f64 {
    1.0 - (trips / threads).ceil().max(1.0) / trips.max(1.0)
}

impl Prospect {
    /// The repairs of a loop that is on threads already, each with the share of the run that it should save.
    pub(crate) fn of_repairs<'f>(repairs: impl Iterator<Item = (&'f Proposal, f64)>) -> Option<Prospect> {
        let repairs = Vec::from_iter(repairs);
        let variant = |fix: &Proposal| Variant {
            pragma: fix.title().into(),
            schedule: fix.transformations()[0].replace('-', " "),
            fix: fix.clone(),
        };
        Some(Prospect {
            variants: repairs.iter().map(|own| variant(own.0)).collect(),
            rounds: repairs.iter().any(|own| own.0.rounds),
            clauses: Vec::new(),
            share: repairs.iter().map(|own| own.1).reduce(f64::max)?,
            trips: 1e6,
            overhead: Some(0.0),
        })
    }

    /// `saving` is the share of the run that the gain model expects to save, if it finds the loop worth it.
    pub(crate) fn of(
        propose: &dyn Fn(&Parallelisation) -> Option<Proposal>,
        parallel: &Parallelisation,
        record: &LoopRecord,
        trips: f64,
        saving: Option<f64>,
    ) -> Option<Prospect> {
        let chunk = 1 << ((trips / CHUNKS).max(1.0) as u64).ilog2();
        let other = if parallel.dynamic.is_some() { None } else { Some(chunk) };
        let variant = |dynamic: Option<u64>| {
            let parallel = Parallelisation { dynamic, ..parallel.clone() };
            let schedule = dynamic.map_or("static".into(), |chunk| format!("dynamic, {chunk}"));
            Some(Variant { fix: propose(&parallel)?, pragma: parallel.pragma(), schedule })
        };
        let mut variants = vec![variant(parallel.dynamic)?];
        let has_choice = !parallel.needs_order() && (other.is_none() || record.executions < REPEATED);
        variants.extend(variant(other).filter(|_| has_choice));
        let share = record.share();
        Some(Prospect {
            variants,
            rounds: parallel.rounds
                || parallel.shares.iter().any(|share| share.rounds)
                || parallel.atomics.iter().any(|atomic| atomic.1),
            clauses: parallel.shares.iter().map(|one| (one.name.to_string(), clauses([one]).trim().into())).collect(),
            share,
            trips,
            overhead: saving.map(|saving| (share * taken_over(trips, THREADS) - saving).max(0.0)),
        })
    }
}

impl<F> Prospect<F> {
    /// The share of the run that this many threads should save; `None` if the loop is too small to pay.
    pub fn saving(&self, threads: u32) -> Option<f64> {
        Some(self.share * taken_over(self.trips, f64::from(threads.max(1))) - self.overhead?)
    }
}

/// The speed-up of a run of which this share is saved, by Amdahl's law.
pub fn speed_up(saving: f64) -> f64 {
    1.0 / (1.0 - saving).max(1e-3)
}
