//! Audits the OpenMP that a program already has, by walking each region once for each thread of a small team.
//!
//! Thread numbers and bounds are concrete, loop indices are symbols, and what other threads may change is unknown. A fault
//! is reported only with a witness: two threads, and iterations in which their accesses meet with nothing between them.
//! Nothing here makes a sentence or an edit.

mod call;
mod clause;
mod construct;
mod expression;
pub(crate) mod fault;
mod memory;
mod merged;
mod pairs;
mod record;
mod repetition;

pub(crate) mod seen;
mod statement;
mod task;
mod team;
mod value;
mod walker;
pub(crate) mod waste;

use parlens_syntax::Pragma;

use crate::facts::ids::FunctionId;
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use fault::Faults;
use walker::{Survey, Valuation, Walker};

/// The faults of the regions that a function starts. What rests on a guessed input must show under every valuation.
fn audit_function<'a>(survey: &Survey<'_, 'a>, function: FunctionId) -> Faults<'a> {
    let (mut found, has_guessed) = Walker::new(survey, Valuation::Equal).root(function);
    for valuation in [Valuation::Rising, Valuation::Falling] {
        if has_guessed && !found.races.is_empty() {
            let other = Walker::new(survey, valuation).root(function).0;
            for race in &mut found.races {
                let same = || other.races.iter().filter(|own| own.region.is(race.region)).flat_map(|own| &own.pairs);
                race.pairs.retain(|pair| same().any(|own| own.anchors() == pair.anchors()));
            }
            found.races.retain(|race| !race.pairs.is_empty());
        }
    }
    found
}

pub(crate) fn audit<'a>(program: &Program<'a>) -> Faults<'a> {
    let mut all = Faults::default();
    let units =
        Vec::from_iter(program.units().filter(|&unit| program.unit(unit).pragmas.iter().any(Pragma::is_openmp)));
    if units.is_empty() {
        return all;
    }
    let survey = Survey::new(program);
    for function in units.into_iter().flat_map(|unit| program.functions_of(unit)) {
        let (unit, own) = (program.unit(function.unit), program.function(function));
        let mut directives = unit.pragmas_within(own.body.tokens).iter().filter_map(Directive::parse);
        all.races.extend(merged::races(program, function));
        if own.flaw.is_none() && directives.any(|directive| directive.starts_team() || directive.is("simd")) {
            all.absorb(audit_function(&survey, function));
        }
    }
    all
}
