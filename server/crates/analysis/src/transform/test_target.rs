//! Runs a loop on threads while a function pointer that it calls holds one of some harmless functions.
//!
//! The `if` clause compares the pointer with them. With any other function the loop runs on one thread. Where all of a
//! program's source is known and each function that the pointer can hold is harmless, no test is needed.
//!
//! ## Before
//!
//! ```c
//! double y[1000];
//! double square(double x) { return x * x; }
//! void apply(double (*f)(double)) {
//!     for (int i = 0; i < 1000; i++)
//!         y[i] = f(i);
//! }
//! void run(void) { apply(square); }
//! ```
//!
//! ## After
//!
//! ```c
//! double y[1000];
//! double square(double x) { return x * x; }
//! void apply(double (*f)(double)) {
//!     #pragma omp parallel for if(f == square)
//!     for (int i = 0; i < 1000; i++)
//!         y[i] = f(i);
//! }
//! void run(void) { apply(square); }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double y[1000], t;
//! double drift(double x) { return t = t / 2 + x; } /* needs the call before */
//! void apply(double (*f)(double)) {
//!     for (int i = 0; i < 1000; i++)
//!         y[i] = f(i);
//! }
//! void run(void) { apply(drift); }
//! ```

use parlens_syntax::ir::VariableId;
use parlens_syntax::{Name, TokenRange};

use super::transformation::{Remedy, Transformation};
use crate::dependence::event::Event;
use crate::dependence::given::Given;
use crate::dependence::trace::{Access, Object};
use crate::facts::ids::{Symbol, UnitId};
use crate::rewrite::draft::Draft;
use crate::verdict::case::{Case, examine};
use crate::verdict::clause::Share;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "test-target",
    source: include_str!("test_target.rs"),
    remedy: Some(Remedy { removes, suppose: Some(suppose), ..Remedy::new(write) }),
};

/// A longer test would cost more to read than it is worth.
const MOST_TARGETS: usize = 6;

/// The pointer of a call, and the functions that it may hold and that can be named before the loop.
fn candidates(case: &Case, obstacle: &Obstacle) -> Option<(String, Vec<Name>)> {
    let Obstacle::Incident(incident) = obstacle else { return None };
    let (program, unit, speller) = (case.program(), case.unit(), case.speller());
    let &(anchor, atom, call) = case.trace.pointer_calls.iter().find(|call| call.0 == incident.anchor)?;
    let pointer = speller.atom(atom?)?.text;
    let before = unit.slice(TokenRange::new(0, program.function(case.of.function).tokens.start));
    let is_declared = |name: Name| before.windows(2).any(|pair| pair[0].text == name && pair[1].is("("));
    let is_visible = |&(own, name): &(UnitId, Name)| {
        program.callee(case.of.function.unit, name) == program.callee(own, name)
            && is_declared(name)
            && speller.visible(name).is_none()
    };
    let names = Vec::from_iter(
        program.pointer_targets(anchor.function.unit, call).into_iter().filter(is_visible).map(|one| one.1),
    );
    (1..=MOST_TARGETS).contains(&names.len()).then_some((pointer, names))
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    matches!(obstacle.event(), Some(Event::PointerCall(_))) && candidates(case, obstacle).is_some()
}

/// How many obstacles the loop is sure to have if the pointer holds this function.
fn harm(case: &Case, pointer: &str, name: Name) -> usize {
    let mut given = case.given.clone();
    given.targets.push((pointer.into(), vec![name]));
    let count = |case: &Case| case.obstacles.iter().filter(|one| !matches!(one, Obstacle::Unanswered(..))).count();
    examine(case.naming, case.of, case.profiled, &given, count).unwrap_or(usize::MAX)
}

fn suppose(case: &Case, obstacle: &Obstacle, given: &mut Given) {
    let Some((pointer, names)) =
        candidates(case, obstacle).filter(|own| given.targets.iter().all(|known| known.0 != own.0))
    else {
        return;
    };
    let harms = Vec::from_iter(names.iter().map(|&name| harm(case, &pointer, name)));
    let least = names.into_iter().zip(&harms).filter(|one| Some(one.1) == harms.iter().min()).map(|one| one.0);
    given.targets.push((pointer, least.collect()));
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    // Another function runs on one thread, but would still miss a thread's copies, and a change of the bound.
    let is_hidden = |id: VariableId| case.unit().variable(id).is_register();
    let is_own = |share: &Share| matches!(share.object, Object::Variable(Symbol::Internal(_, id)) if is_hidden(id));
    let is_steady = |access: &Access| matches!(access.object, Object::Variable(Symbol::Internal(_, id)) if access.anchor.function.unit == case.of.function.unit && is_hidden(id));
    let is_read_only = |access: &Access| {
        access
            .expr
            .root()
            .is_some_and(|id| case.unit().variable(id).ty.target().is_some_and(|ty| ty.qualifiers.constant))
    };
    let header_stays = case
        .trace
        .accesses
        .iter()
        .filter(|access| access.in_header)
        .all(|access| is_steady(access) || is_read_only(access));
    let is_plain = case.sharing.scratch.is_empty()
        && case.sharing.accumulators.is_empty()
        && !case.program().may_name(|name| name.ends_with("setjmp"));
    (header_stays && is_plain && case.sharing.shares.iter().all(is_own) && is_hidden(case.header?.index))
        .then_some(())?;
    draft.guard(case)?;
    draft.steps.push("test which function it calls".into());
    Some(())
}
