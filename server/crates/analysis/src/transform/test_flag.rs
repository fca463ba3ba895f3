//! Runs a loop on threads while a flag that it does not change is off.
//!
//! The code behind the flag may print, read a clock or keep a total. With the flag on, the `if` clause keeps the loop on one
//! thread, where that code runs in order. It must use the variables that have clauses as the rest of the loop does.
//! Code that needs a profile and that no run reached is kept from threads in the same way.
//!
//! ## Before
//!
//! ```c
//! #include <stdio.h>
//! int verbose;
//! double y[1000];
//! void fill(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         y[i] = i * 0.5;
//!         if (verbose) printf("%d", i);
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdio.h>
//! int verbose;
//! double y[1000];
//! void fill(void) {
//!     #pragma omp parallel for if(!verbose)
//!     for (int i = 0; i < 1000; i++) {
//!         y[i] = i * 0.5;
//!         if (verbose) printf("%d", i);
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! int verbose;
//! long total(long sum) {
//!     for (int i = 0; i < 1000; i++) {
//!         sum += i;
//!         if (verbose) printf("%ld", sum); /* a reduction would start this from 0 */
//!     }
//!     return sum;
//! }
//! ```

use parlens_syntax::ir::BinaryOp;

use super::transformation::{Remedy, Transformation};
use crate::dependence::conflict::Basis;
use crate::dependence::event::Event;
use crate::dependence::given::{Condition, Given};
use crate::dependence::trace::{Access, Object, Switch, Switches};
use crate::facts::library::{HiddenState, is_input};
use crate::rewrite::draft::Draft;
use crate::verdict::case::{Case, examine_whole};
use crate::verdict::claim::Gap;
use crate::verdict::clause::{Clause, Share};
use crate::verdict::obstacle::Obstacle;
use crate::wording::phrase::listing;

pub(super) const IT: Transformation = Transformation {
    id: "test-flag",
    source: include_str!("test_flag.rs"),
    remedy: Some(Remedy { removes, suppose: Some(suppose), ..Remedy::new(write) }),
};

/// The switches before each place that an obstacle comes from, if it is of a kind that one thread makes harmless.
fn places<'t>(case: &Case<'t, '_>, obstacle: &Obstacle) -> Vec<&'t Switches> {
    match obstacle {
        Obstacle::Incident(incident) if is_harmless_alone(&incident.event) => {
            case.trace.switched.iter().filter(|one| one.0 == incident.anchor).map(|one| &one.1).collect()
        }
        Obstacle::Conflict(conflict) if conflict.basis != Basis::Profile => case
            .trace
            .accesses
            .iter()
            .filter(|one| one.write && Some(one.object) == conflict.object)
            .map(|one| &one.switches)
            .collect(),
        Obstacle::Unanswered(_, gap) if matches!(**gap, Gap::AccessNotReached(_)) => {
            let asked = case.sharing.questions.iter().flat_map(|question| question.sides.iter().flatten());
            asked.filter(|one| !one.switches.is_empty() && !case.has_run(one)).map(|one| &one.switches).collect()
        }
        _ => Vec::new(),
    }
}

fn is_harmless_alone(event: &Event) -> bool {
    match event {
        Event::Hidden(name, state) => {
            matches!(state, HiddenState::Stream | HiddenState::Random | HiddenState::Other)
                && !is_input(name)
                && name != "fork"
        }
        other => matches!(other, Event::Ordered { .. }),
    }
}

/// A condition under which a place is not reached. One that a flag is off comes first, and then the innermost.
fn turned_off(case: &Case, switches: &Switches, known: &[Condition]) -> Option<Condition> {
    let negated = switches
        .iter()
        .rev()
        .filter_map(|&switch| case.speller().condition(Switch { op: switch.op.negated()?, ..switch }));
    let possible = negated.filter(|own| !known.iter().any(|other| other.excludes(own)));
    possible.min_by_key(|own| !matches!(own.op, BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessEqual))
}

/// Adds the conditions under which none of the places is reached. `None` if they would contradict each other.
fn turn_off(case: &Case, places: &[&Switches], known: &mut Vec<Condition>) -> Option<()> {
    for switches in places {
        let is_off = |&switch: &Switch| {
            case.speller().condition(switch).is_some_and(|own| known.iter().any(|other| other.excludes(&own)))
        };
        if !switches.iter().any(is_off) {
            known.push(turned_off(case, switches, known)?);
        }
    }
    Some(())
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    let places = places(case, obstacle);
    !places.is_empty() && turn_off(case, &places, &mut Vec::new()).is_some()
}

fn suppose(case: &Case, obstacle: &Obstacle, given: &mut Given) {
    turn_off(case, &places(case, obstacle), &mut given.conditions);
}

/// Whether the edit for `off` keeps the meaning of `whole`, the same loop with its flags on, on one thread.
fn serves(off: &Case, whole: &Case) -> bool {
    let is_allowed = |obstacle: &Obstacle| {
        obstacle.event().is_some_and(|event| is_harmless_alone(event) || matches!(event, Event::Fails(_)))
            || matches!(obstacle, Obstacle::Conflict(_) | Obstacle::Unanswered(..))
    };
    let count =
        |case: &Case, object: Object| case.trace.accesses.iter().filter(|access| access.object == object).count();
    // Only variables and blocks have the same names in both traces.
    let is_served = |share: &Share| {
        let same = whole
            .sharing
            .shares
            .iter()
            .find(|other| other.name == share.name)
            .is_some_and(|other| other.clause == share.clause);
        same && (off.trace.let_go.contains(&share.object) || !whole.trace.let_go.contains(&share.object))
    };
    let buffers = |case: &Case| {
        let own = case.sharing.scratch.iter().map(|own| own.object).filter(|own| !matches!(own, Object::Variable(_)));
        Vec::from_iter(own.map(|own| (count(case, own), case.trace.let_go.contains(&own))))
    };
    let summed = |case: &Case| {
        Vec::from_iter(case.sharing.accumulators.iter().map(|own| count(case, own.conflict.earlier.object)))
    };
    let strict = |case: &Case| case.sharing.questions.iter().filter(|question| question.strict).count();
    let in_header =
        |object: &Object| whole.trace.accesses.iter().any(|access| access.in_header && access.object == *object);
    let is_new = |access: &&Access| {
        !off.trace.accesses.iter().any(|own| (own.anchor, &own.calls) == (access.anchor, &access.calls))
    };
    let added = Vec::from_iter(whole.trace.accesses.iter().filter(is_new));
    !whole.trace.cut_short
        && whole.obstacles.iter().all(is_allowed)
        && off.sharing.shares.iter().all(is_served)
        && (buffers(off), summed(off)) == (buffers(whole), if summed(off).is_empty() { Vec::new() } else { summed(whole) })
        && strict(whole) <= strict(off)
        && !whole.trace.let_go.iter().any(|object| in_header(object) && !off.trace.let_go.contains(object))
        // The profiled runs must have had the flag off.
        && !added.iter().any(|access| whole.has_run(access) || (access.write && matches!(access.object, Object::Pointee(_)) && whole.trace.sure.values().any(|&in_header| in_header)))
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let is_private =
        |object: Object| case.sharing.shares.iter().any(|own| own.object == object && own.clause == Clause::Private);
    // The flag must leave the loop's work.
    case.trace.accesses.iter().any(|access| access.write && !is_private(access.object)).then_some(())?;
    let given = Given { conditions: Vec::new(), ..case.given.clone() };
    examine_whole(case.naming, case.of, case.profiled, &given, |whole| serves(case, whole)).ok()?.then_some(())?;
    draft.guard(case)?;
    let tests = case.given.conditions.iter().map(|own| format!("`{}`", own.spelling())).collect();
    draft.steps.push(format!("use threads only while {}", listing(tests)));
    Some(())
}
