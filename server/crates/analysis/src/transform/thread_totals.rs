//! Lets each thread keep its own count in a global or static variable that a callee only adds to.
//!
//! `reduction` would not reach a callee that names it. So it becomes `threadprivate`, and the other threads add their counts
//! to the first one's after the loop. Only real sums change, in their rounding. The loop must not read the total. Each
//! thread keeps one copy.
//!
//! ## Before
//!
//! ```c
//! static long calls, y[1000];
//! static long square(long x) {
//!     calls++;
//!     return x * x;
//! }
//! long all(void) {
//!     for (int i = 0; i < 1000; i++)
//!         y[i] = square(i);
//!     return calls;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! static long calls, y[1000];
//! #pragma omp threadprivate(calls)
//! static long square(long x) {
//!     calls++;
//!     return x * x;
//! }
//! long all(void) {
//!     long *const all_calls = &calls;
//!     #pragma omp parallel
//!     {
//!         /* Each thread counts for itself, and then adds that to the first one's. */
//!         if (all_calls != &calls) calls = 0;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++)
//!             y[i] = square(i);
//!         if (all_calls != &calls) {
//!             #pragma omp atomic
//!             *all_calls += calls;
//!         }
//!     }
//!     return calls;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! static long calls, y[1000];
//! static long square(long x) {
//!     return x * x + calls++; /* uses the count so far */
//! }
//! void all(void) {
//!     for (int i = 0; i < 1000; i++)
//!         y[i] = square(i);
//! }
//! ```

use parlens_syntax::Name;
use parlens_syntax::types::TypeKind;

use super::transformation::{Remedy, Transformation};
use crate::dependence::given::Given;
use crate::dependence::trace::Object;
use crate::rewrite::c_text::type_name;
use crate::rewrite::draft::Draft;
use crate::rewrite::per_thread;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::reduction::is_total;
use crate::wording::phrase::listing;

pub(super) const IT: Transformation = Transformation {
    id: "thread-totals",
    source: include_str!("thread_totals.rs"),
    remedy: Some(Remedy { removes, suppose: Some(suppose), ..Remedy::new(write) }),
};

/// The total that an obstacle is about.
fn concerned(case: &Case, obstacle: &Obstacle) -> Option<Name> {
    let object @ Object::Variable(symbol) = obstacle.conflict()?.object? else { return None };
    let variable = case.trace.variables.get(&symbol)?.variable;
    let is_number = matches!(variable.ty.kind, TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
    let accesses = Vec::from_iter(case.trace.accesses.iter().filter(|one| one.object == object));
    (is_number && !variable.is_local() && !case.given.variables.contains(&variable.name) && is_total(&accesses))
        .then_some(variable.name)
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    concerned(case, obstacle).is_some()
}

fn suppose(case: &Case, obstacle: &Obstacle, given: &mut Given) {
    let name = concerned(case, obstacle).filter(|name| !given.totals.contains(name));
    given.variables.extend(name);
    given.totals.extend(name);
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    (case.sharing.totals.len() == case.given.totals.len()).then_some(())?;
    draft
        .region
        .declarations
        .push("/* Each thread counts for itself, and then adds that to the first one's. */".into());
    for &object in &case.sharing.totals {
        let Object::Variable(symbol) = object else { return None };
        let (outer, named) = (*case.trace.variables.get(&symbol)?, case.speller().variable(symbol)?);
        (!case.trace.let_go.contains(&object) && !case.program().reach(symbol).stored).then_some(())?;
        let (name, all) = (&named.text, draft.name(case.unit(), &format!("all_{}", named.text)));
        draft.edits.extend(per_thread::declare(case.program(), outer)?);
        draft.before.push(format!("{} *const {all} = &{name};", type_name(case.unit(), named.ty, name)));
        draft.region.opening.push(format!("if ({all} != &{name}) {name} = 0;"));
        draft.region.closing.extend([
            format!("if ({all} != &{name}) {{"),
            "#pragma omp atomic".into(),
            format!("*{all} += {name};"),
            "}".into(),
        ]);
        draft.parallel.rounds |= named.ty.is_floating();
    }
    let names = case.given.totals.iter().map(|name| format!("`{name}`")).collect();
    draft.steps.push(format!("let each thread keep its own {}", listing(names)));
    Some(())
}
