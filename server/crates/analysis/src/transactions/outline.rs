//! Names transactions and barriers by their code, so that what a run measured stays with them when lines shift.

use parlens_profile::LoopKey;

use super::body::Transaction;
use super::catalogue::Transactions;
use crate::facts::identity::Naming;
use crate::place::Location;
use parlens_syntax::control::{Access, Barrier};

/// A barrier's distance from its function's first token, the text whose lines a run may report it at, and whether it writes.
type BarrierPlace = (u32, Location, bool);

/// What a run's figures, which the runtime gives by line, are matched with.
#[derive(Default)]
pub struct Outline {
    /// Each transaction's key, its begin, and the loops around it, innermost first.
    pub transactions: Vec<(LoopKey, Location, Vec<LoopKey>)>,
    pub barriers: Vec<(LoopKey, Vec<BarrierPlace>)>,
}

pub(crate) fn key(naming: &Naming, of: Transaction) -> LoopKey {
    let regions = &of.body.layout.regions;
    let twin = regions.iter().take_while(|other| other.begin != of.region.begin).count() as u32;
    LoopKey { twin, twins: regions.len() as u32, ..naming.function_key(of.body.id) }
}

impl Outline {
    pub fn of(naming: &Naming) -> Outline {
        let (facts, mut outline) = (Transactions::new(naming.program), Outline::default());
        for of in facts.all() {
            let Some(begin) = of.begin() else { continue };
            let loops = naming.loops(of.body.id).into_iter().zip(naming.keys(of.body.id)).rev();
            let around = loops.filter(|one| one.0.found.tokens.contains(begin.anchor)).map(|one| one.1).collect();
            outline.transactions.push((key(naming, of), of.body.location(begin), around));
        }
        for body in &facts.users {
            let all: Vec<_> =
                body.steps().filter_map(|step| step.1.access()).filter(|one| one.barrier == Barrier::Shared).collect();
            let place = |own: &Access| {
                // A compiler may give a macro in another's argument any line of the outer one.
                let around = all.iter().map(|one| one.whole).filter(|call| call.tokens.contains(own.whole.anchor));
                let outermost = around.min_by_key(|call| call.tokens.start).unwrap_or(own.whole);
                (own.whole.anchor - body.function.tokens.start, body.location(outermost), own.write)
            };
            outline.barriers.push((naming.function_key(body.id), all.iter().map(place).collect()));
        }
        outline
    }
}
