//! Plans the moves that take a transaction towards a size, as far as the code allows.

use parlens_profile::TransactionRecord;

use crate::rewrite::moves::{Move, NEAR};
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::calls::called;
use crate::transactions::frame::{Frame, Mover, Refusal};

/// How far the neighbours of the target lie from it. The time changes little over smaller steps.
const NEIGHBOUR: f64 = 4.0;

/// A far target is a bet that threads do best taking turns. Growth by this much, which saves most begins, is offered too.
const MODEST: f64 = 16.0;

#[derive(Default)]
pub(crate) struct Plan {
    /// The one nearest to the target comes first.
    pub moves: Vec<Move>,
    /// Why no move leads towards the target.
    pub obstacle: Option<String>,
    /// A split that is not proven harmless.
    pub risky: Option<Proposal>,
}

impl<'a> Mover<'_, '_, 'a> {
    /// The moves towards `wanted` times the present size, and towards its neighbours.
    pub fn plan(&self, of: Transaction<'_, 'a>, record: &TransactionRecord, wanted: f64) -> Plan {
        let frame = match Frame::of(of) {
            _ if of.body.is_partial() => Err("some of its function was not understood".into()),
            _ if self.facts.is_enclosed(of.body.id) => Err("it can run inside another transaction".into()),
            _ if of.body.steps().filter_map(|step| step.1.call()).any(|call| called(call) == "parlens_stm_next") => {
                Err("it is part of an ordered loop".into())
            }
            frame => frame,
        };
        let frame = match frame {
            Ok(frame) => frame,
            Err(why) => return Plan { obstacle: Some(why), ..Plan::default() },
        };
        let (mut plan, shrunk) = (Plan::default(), self.shrink(frame));
        let modest = (wanted > MODEST * NEIGHBOUR * 2.0).then_some(MODEST);
        for (rank, factor) in
            [wanted].into_iter().chain(modest).chain([wanted * NEIGHBOUR, wanted / NEIGHBOUR]).enumerate()
        {
            let outcomes = match factor {
                _ if (1.0 / factor - 1.0).abs() <= NEAR => continue,
                1.0.. => vec![self.enlarge_over_loops(frame, record, factor), self.merge(frame, record, factor)],
                _ => vec![
                    shrunk.clone(),
                    self.split(frame, record, factor).and_then(|(split, doubt)| {
                        let Some(doubt) = doubt else { return Ok(split) };
                        let title =
                            format!("{} (changes atomicity: other threads can see the parts apart)", split.fix.title);
                        plan.risky = plan.risky.take().or((rank == 0).then_some(Proposal { title, ..split.fix }));
                        Err(doubt)
                    }),
                ],
            };
            if rank == 0 && outcomes.iter().all(Result::is_err) {
                let mut reasons: Vec<Refusal> = outcomes.iter().filter_map(|one| one.clone().err()).collect();
                reasons.dedup();
                plan.obstacle = Some(reasons.join("; "));
            }
            let mut moves: Vec<Move> = outcomes.into_iter().flatten().collect();
            let distance = |one: &Move| (one.factor / factor).ln().abs();
            moves.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            plan.moves.extend(moves);
        }
        // Private work inside a transaction never helps, whatever the target.
        plan.moves.extend(shrunk);
        // A merge saves a begin and a commit, whatever the target.
        plan.moves.extend(self.merge(frame, record, 1.0).ok().filter(|_| wanted > 1.0 + NEAR));
        plan.moves.extend(self.read_only(frame));
        let mut seen = rustc_hash::FxHashSet::default();
        plan.moves.retain(|one| seen.insert(one.fix.key()));
        plan
    }
}
