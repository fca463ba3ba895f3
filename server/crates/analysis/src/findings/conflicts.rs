//! Offers ordered transactions for a costly loop whose iterations seldom conflict.
//!
//! The loops' profile says which loops are costly enough. Each of those is rehearsed: it runs once as transactions on
//! one thread, and the runtime counts the conflicts. The size model then says how many iterations a transaction takes.

use std::path::Path;

use parlens_profile::{LoopKey, LoopRecord, SizeInputs, TransactionRecord};

use super::prospect::{Prospect, Variant};
use super::request::Request;
use super::subject::{Subject, match_records};
use crate::dependence::conflict::Basis;
use crate::facts::identity::Naming;
use crate::facts::parallel_code::ParallelCode;
use crate::facts::program::Program;
use crate::rewrite::moves::round_count;
use crate::rewrite::proposal::Proposal;
use crate::transactions::catalogue::Transactions;
use crate::transactions::sizer::Sizer;
use crate::transform::plan::{Effort, judge};
use crate::transform::{TRANSFORMATIONS, order_iterations};
use crate::verdict::evidence::Profiled;
use crate::verdict::ruling::Hurdle;

/// The least share of the run, and the least iterations in an execution.
const HOT: f64 = 0.1;
const MANY: f64 = 256.0;
/// The operations of an iteration. Cheaper ones do not repay their barriers, and larger ones hold loops of their own.
const COSTLY: std::ops::Range<f64> = 400.0..2e6;
/// The least operations of a transaction, against which passing the turn on costs little, and the least for each barrier.
const LEAST_SIZE: f64 = 8_000.0;
const PER_BARRIER: f64 = 25.0;
/// The share of transactions that may run again: for the size that is aimed at, and at worst.
const FEW: f64 = 0.04;
const TOO_MANY: f64 = 0.25;
/// The iterations in the groups that a rehearsal also counts.
const GROUP: f64 = 16.0;
/// The most loops that one profile rehearses.
const MOST_REHEARSALS: usize = 3;

fn cost(record: &LoopRecord) -> f64 {
    record.operations as f64 / record.iterations.max(1) as f64
}

fn trips(record: &LoopRecord) -> f64 {
    record.iterations as f64 / record.executions.max(1) as f64
}

fn is_costly(record: &LoopRecord) -> bool {
    record.share() >= HOT && trips(record) >= MANY && COSTLY.contains(&cost(record))
}

/// The costly loops of a run that have no other way onto threads, each with its edit for one iteration at a time.
pub fn rehearsals(program: &Program, root: &Path, records: &[LoopRecord]) -> Vec<(LoopKey, Proposal)> {
    let mut costly = Vec::from_iter(records.iter().filter(|record| is_costly(record)));
    if costly.is_empty() {
        return Vec::new();
    }
    costly.sort_by(|a, b| b.share().total_cmp(&a.share()));
    let (naming, facts, parallel) = (Naming::new(program, root), Transactions::new(program), ParallelCode::of(program));
    let rehearsal = |record: &LoopRecord| {
        let is_holder =
            |&id: &_| program.function(id).name == record.key.function.as_str() && naming.file(id) == record.key.file;
        let function = program.functions().into_iter().find(is_holder)?;
        let mut loops = naming.loops(function).into_iter().zip(match_records(&naming, function, &[record]));
        let (of, _) = loops.find(|own| own.1.record().is_some()).filter(|own| !parallel.holds(own.0))?;
        let judgement = judge(&naming, of, Profiled::Measured(record), TRANSFORMATIONS, Effort::Quick);
        (judgement.rewrite.is_none() && judgement.ruling.parallel.is_none()).then_some(())?;
        Some((record.key.clone(), order_iterations::propose(&facts, of, &[1]).ok()?.pop()?))
    };
    costly.into_iter().filter_map(rehearsal).take(MOST_REHEARSALS).collect()
}

/// The share of transactions of `count` iterations that would read what the one before has changed. Conflicts between
/// neighbours stay as they are, and the others grow with the pairs of iterations.
fn conflict_rate(rehearsal: &TransactionRecord, count: u32) -> f64 {
    let (single, pairs) = (rehearsal.inputs.abort_rate, (f64::from(count).powi(2) - 1.0) / (GROUP * GROUP - 1.0));
    // A run without a conflict shows only that they are rarer than one in its length.
    let grouped = rehearsal.wasted.max(single + 0.5 / rehearsal.commits.max(1) as f64);
    let intensity = |rate: f64| -(1.0 - rate.min(0.999)).ln();
    1.0 - (-intensity(single) - (intensity(grouped) - intensity(single)) * pairs).exp()
}

/// The numbers of iterations that are worth trying, the best guess first.
fn counts(record: &LoopRecord, rehearsal: &TransactionRecord, sizer: Option<&dyn Sizer>) -> Vec<u32> {
    let inputs = SizeInputs { size: cost(record), loop_size: cost(record) * trips(record), ..rehearsal.inputs };
    let target = sizer.map_or(0.0, |sizer| sizer.target(&inputs, 2).size).max(LEAST_SIZE * 4.0);
    let (least, most) = (round_count(LEAST_SIZE / inputs.size), round_count(trips(record) / 64.0));
    let mut count = round_count(target / inputs.size).min(most);
    while count > least && conflict_rate(rehearsal, count) > FEW {
        count /= 2;
    }
    let mut all = vec![count, count * 4, count / 4];
    all.retain(|&own| (least.min(count)..=most).contains(&own) && conflict_rate(rehearsal, own) <= TOO_MANY);
    all
}

/// Gives a rehearsed loop its edit, or says why transactions would not serve it.
pub(crate) fn offer<'a>(
    facts: &Transactions<'_, 'a>,
    subject: &mut Subject<'a, '_>,
    request: &Request,
    sizer: Option<&dyn Sizer>,
) -> Option<()> {
    let finding = &mut subject.finding;
    let is_open = finding.fix.is_none() && !finding.already_parallel && subject.ruling.parallel.is_none();
    let record = subject.profiled.record().filter(|record| is_open && is_costly(record))?;
    let Some(rehearsal) = request.profile?.transactions.iter().find(|own| own.key == record.key && own.commits > 0)
    else {
        let is_seen = |own: &Hurdle| own.obstacle.conflict().is_some_and(|conflict| conflict.basis != Basis::Source);
        let is_candidate = subject.ruling.hurdles.first().is_some_and(is_seen);
        let why = is_candidate.then(|| order_iterations::propose(facts, subject.of, &[1]).err())??;
        finding.reason += &format!("; it cannot run as ordered transactions, because {why}");
        return None;
    };
    let (counts, percent) = (counts(record, rehearsal, sizer), |rate: f64| format!("{:.1}%", rate * 100.0));
    let barriers = rehearsal.inputs.read_set + rehearsal.inputs.write_set;
    let Some(&first) = counts.first() else {
        let rate = percent(conflict_rate(rehearsal, round_count(LEAST_SIZE / cost(record))));
        finding.reason += &format!("; as ordered transactions, {rate} would conflict");
        return None;
    };
    if barriers * PER_BARRIER > cost(record) {
        finding.reason += &format!("; as a transaction, an iteration would not repay its {barriers:.0} barriers");
        return None;
    }
    let (fixes, rate) = (order_iterations::propose(facts, subject.of, &counts).ok()?, conflict_rate(rehearsal, first));
    finding.reason +=
        &format!("; its iterations can run as ordered transactions, of which about {} would conflict", percent(rate));
    let variant = |fix: Proposal| Variant { pragma: fix.key(), schedule: fix.form().unwrap_or_default().into(), fix };
    (finding.fix, finding.steps) = (fixes.first().cloned(), vec!["commit the iterations in order".into()]);
    let lost = rate + barriers * PER_BARRIER / cost(record) / 4.0;
    finding.prospect = Some(Prospect {
        variants: fixes.into_iter().map(variant).collect(),
        rounds: false,
        clauses: Vec::new(),
        share: record.share(),
        trips: trips(record),
        overhead: Some(record.share() * lost / 2.0),
    });
    subject.pays = true;
    Some(())
}
