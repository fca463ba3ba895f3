//! Gives each thread its own copy of a global or static variable that the loop uses as scratch space.
//!
//! `private` would not reach a callee that names it, and would not fit a large array on the stack. So it becomes
//! `threadprivate`, in each file or header that declares it. No iteration may read what another wrote. If the variable may
//! be read afterwards, the thread that ran the last iteration copies it back. Each thread keeps its copy, at most 2 MiB in
//! all.
//!
//! ## Before
//!
//! ```c
//! static double term[8], y[1000];
//! static void expand(double x) {
//!     for (int k = 0; k < 8; k++) term[k] = x * k;
//! }
//! double last(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         expand(i);
//!         y[i] = term[2] + term[5];
//!     }
//!     return term[3];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! static double term[8], y[1000];
//! #pragma omp threadprivate(term)
//! static void expand(double x) {
//!     for (int k = 0; k < 8; k++) term[k] = x * k;
//! }
//! double last(void) {
//!     void *const first_term = &term;
//!     #pragma omp parallel
//!     {
//!         int ran_last = 0;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) {
//!             ran_last = i + 1 >= 1000;
//!             expand(i);
//!             y[i] = term[2] + term[5];
//!         }
//!         if (ran_last && first_term != &term) __builtin_memcpy(first_term, &term, sizeof term);
//!     }
//!     return term[3];
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! static double term[8], y[1000];
//! static void expand(double x) {
//!     for (int k = 0; k < 8; k++) term[k] += x * k; /* builds on the iteration before */
//! }
//! void all(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         expand(i);
//!         y[i] = term[2];
//!     }
//! }
//! ```

use parlens_syntax::Name;

use super::transformation::{Remedy, Transformation};
use crate::dependence::event::Event;
use crate::dependence::given::Given;
use crate::dependence::trace::{Object, Outer, View};
use crate::facts::ids::Symbol;
use crate::rewrite::c_text::library_call;
use crate::rewrite::draft::Draft;
use crate::rewrite::per_thread::{self, is_scratch};
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;
use crate::wording::phrase::listing;

pub(super) const IT: Transformation = Transformation {
    id: "thread-private",
    source: include_str!("thread_private.rs"),
    remedy: Some(Remedy { removes, suppose: Some(suppose), ..Remedy::new(write) }),
};

/// The copies lie beside each thread's stack, and take their room from it.
pub(super) const MOST_BYTES: u64 = 2 << 20;

/// The variables that an obstacle is about.
fn concerned<'a>(case: &Case<'_, 'a>, obstacle: &Obstacle) -> Vec<Outer<'a>> {
    let is_meant = |&(&symbol, outer): &(&Symbol, &Outer)| match obstacle.event() {
        Some(&Event::ThreadLocal(name)) => name == outer.variable.name,
        _ => is_scratch(case, obstacle, Object::Variable(symbol)),
    };
    case.trace.variables.iter().filter(|one| !one.1.variable.is_local()).filter(is_meant).map(|one| *one.1).collect()
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    let is_new = |name: Name| !case.given.variables.contains(&name);
    match obstacle.event() {
        Some(&Event::ThreadLocal(name)) => is_new(name),
        _ => concerned(case, obstacle).iter().any(|outer| is_new(outer.variable.name)),
    }
}

fn suppose(case: &Case, obstacle: &Obstacle, given: &mut Given) {
    let own = if let Some(&Event::ThreadLocal(name)) = obstacle.event() { Some(name) } else { None };
    for name in concerned(case, obstacle).iter().map(|outer| outer.variable.name).chain(own) {
        given.variables.extend(Some(name).filter(|name| !given.variables.contains(name)));
    }
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (program, unit, speller, mut bytes, mut names) = (case.program(), case.unit(), case.speller(), 0, Vec::new());
    let is_given = |outer: &Outer| {
        !outer.variable.is_local()
            && case.given.variables.contains(&outer.variable.name)
            && !case.given.totals.contains(&outer.variable.name)
    };
    for (&symbol, &outer) in case.trace.variables.iter().filter(|one| is_given(one.1)) {
        let (object, name) = (Object::Variable(symbol), outer.variable.name);
        let Some(scratch) = case.sharing.scratch.iter().find(|scratch| scratch.object == object) else {
            // The pointer to a buffer is another transformation's.
            case.given.buffers.iter().any(|pointer| *pointer == name.as_str()).then_some(())?;
            continue;
        };
        bytes += outer.variable.ty.size(&program.unit(outer.unit).records).filter(|&size| size > 0)?;
        (bytes <= MOST_BYTES && !case.trace.let_go.contains(&object) && !program.reach(symbol).stored).then_some(())?;
        let is_led_to = |view: &View| view.object == object;
        (!case.trace.views.iter().any(is_led_to)
            && !case.trace.accesses.iter().any(|one| one.object == object && one.in_header))
        .then_some(())?;
        draft.edits.extend(per_thread::declare(program, outer)?);
        let is_dead = !scratch.is_exposed && per_thread::is_only_used_by(case, symbol);
        let is_whole = case.trace.always_written.contains(&symbol);
        (is_dead || ((is_whole || scratch.is_written_alike) && speller.variable(symbol).is_some())).then_some(())?;
        if !is_dead {
            let (first, copy) = (draft.name(unit, &format!("first_{name}")), library_call(unit, "memcpy"));
            draft.before.push(format!("void *const {first} = &{name};"));
            draft.region.copied_in.extend(Some(name).filter(|_| scratch.is_exposed || !is_whole));
            draft
                .region
                .copying_back
                .push((format!("{first} != &{name}"), format!("{copy}({first}, &{name}, sizeof {name});")));
        }
        names.push(format!("`{name}`"));
    }
    draft.parallel.keeps_static = true;
    draft.steps.extend((!names.is_empty()).then(|| format!("give each thread its own {}", listing(names))));
    Some(())
}
