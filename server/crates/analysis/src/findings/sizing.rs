//! Joins a transaction's profile, the model's target, the legal moves and what `tune` timed.

use std::fmt::Write;

use parlens_profile::{Fate, LoopTiming, TransactionRecord};

use super::request::Request;
use crate::facts::identity::Naming;
use crate::rewrite::fix::Titled;
use crate::rewrite::moves::{Move, NEAR};
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::frame::Mover;
use crate::transactions::outline;
use crate::transactions::sizer::{Sizer, Target};

#[derive(Clone, Debug)]
pub struct Sizing<F = Proposal> {
    pub record: TransactionRecord,
    /// `None` without a model, or if the run did not reach it.
    pub target: Option<Target>,
    /// The one that `tune` kept comes first, or else the one nearest to the target.
    pub moves: Vec<Move<F>>,
    /// Why no move leads towards the target.
    pub obstacle: Option<String>,
    /// A split that is not proven harmless, and that only the user may choose.
    pub risky_split: Option<F>,
    /// The most telling of its moves' timings.
    pub timing: Option<LoopTiming>,
}

impl Sizing {
    pub(crate) fn of<'a>(
        mover: &Mover<'_, '_, 'a>,
        naming: &Naming,
        of: Transaction<'_, 'a>,
        request: &Request,
        sizer: Option<&dyn Sizer>,
    ) -> Option<Sizing> {
        let records = request.profile.map(|profile| &profile.transactions).filter(|all| !all.is_empty())?;
        let key = outline::key(naming, of);
        let record = records.iter().find(|record| record.key == key)?.clone();
        let ran = record.commits > 0 && record.inputs.size > 0.0;
        let target = sizer.filter(|_| ran).map(|sizer| sizer.target(&record.inputs, record.threads));
        let mut plan =
            target.as_ref().map(|target| mover.plan(of, &record, target.size / record.inputs.size)).unwrap_or_default();
        let timing = request.timings.iter().find(|timing| timing.key == key);
        // Version 1 of the store names a move by its title.
        let is_timed =
            |one: &Move, timing: &LoopTiming| timing.pragma == one.fix.key() || timing.pragma == one.fix.title;
        let timed = timing.and_then(|timing| plan.moves.iter().position(|one| is_timed(one, timing)));
        let title = timed.map(|at| plan.moves[at].fix.title.clone());
        if let Some(at) = timed.filter(|_| timing.is_some_and(|timing| timing.fate == Fate::Kept)) {
            plan.moves[..=at].rotate_right(1);
        }
        let timing = title.zip(timing).map(|(title, timing)| LoopTiming { pragma: title, ..timing.clone() });
        Some(Sizing { record, target, moves: plan.moves, obstacle: plan.obstacle, risky_split: plan.risky, timing })
    }
}

impl<F: Titled> Sizing<F> {
    /// The move that `tune` found faster.
    pub fn kept(&self) -> Option<&Move<F>> {
        self.moves.first().filter(|_| self.timing.as_ref().is_some_and(|timing| timing.fate == Fate::Kept))
    }

    /// Whether it is more than 10% from its target.
    pub fn is_far(&self) -> bool {
        self.target.as_ref().is_some_and(|target| (self.record.inputs.size / target.size - 1.0).abs() > NEAR)
    }

    /// Items of a Markdown list, each after a line end.
    pub(crate) fn describe(&self) -> String {
        let TransactionRecord { commits, inputs, wasted, .. } = &self.record;
        if *commits == 0 {
            return "\n- The profiled run did not reach it".into();
        }
        let mut text = format!(
            "\n- On the bundled runtime: {commits} commits of about {:.0} instructions; {:.1}% of attempts abort, wasting {:.1}% of its work",
            inputs.size,
            inputs.abort_rate * 100.0,
            wasted * 100.0
        );
        if let Some(Target { size, model, advice }) = &self.target {
            _ = write!(text, "\n- Best size: about {size:.0}, by {model}");
            advice.iter().for_each(|advice| _ = write!(text, "; {advice}"));
        }
        _ = match (&self.timing, &self.obstacle, self.moves.first()) {
            (Some(timing), ..) => write!(text, "\n- {}: {timing}", timing.pragma),
            _ if self.target.is_some() && !self.is_far() => write!(text, "\n- That is within 10%, so it is left alone"),
            (_, Some(why), _) => write!(text, "\n- No move is legal: {why}"),
            (_, _, Some(first)) => write!(text, "\n- Move: {}", first.fix.title()),
            _ => Ok(()),
        };
        text
    }
}
