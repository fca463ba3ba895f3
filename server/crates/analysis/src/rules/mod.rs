//! The diagnostics. Each is one file, whose opening comment is its page in the manual.

mod blocked_loop;
pub(crate) mod diagnostic;
mod omp_data_race;
mod omp_ignored_pragma;
mod omp_missing_clause;
mod omp_slow;
mod omp_unsafe_call;
mod omp_unset_private;
mod parallel_loop;
pub(crate) mod rule;
mod stale_profile;
mod tx_access_outside;
mod tx_needless_barrier;
mod tx_plain_access;
mod tx_raw_allocation;
mod tx_retry_unsafe_local;
mod tx_shared_rng;
mod tx_size;
mod tx_system_call;
mod tx_unbalanced;
mod tx_write_in_read_only;
mod vector_loop;

use rustc_hash::FxHashMap;

use diagnostic::Diagnostic;
use rule::Survey;

pub use rule::Rule;

pub const RULES: &[Rule] = &[
    parallel_loop::RULE,
    vector_loop::RULE,
    blocked_loop::RULE,
    omp_data_race::RULE,
    omp_unset_private::RULE,
    omp_unsafe_call::RULE,
    omp_ignored_pragma::RULE,
    omp_missing_clause::RULE,
    omp_slow::RULE,
    stale_profile::RULE,
    tx_system_call::RULE,
    tx_shared_rng::RULE,
    tx_raw_allocation::RULE,
    tx_unbalanced::RULE,
    tx_retry_unsafe_local::RULE,
    tx_access_outside::RULE,
    tx_plain_access::RULE,
    tx_needless_barrier::RULE,
    tx_write_in_read_only::RULE,
    tx_size::RULE,
];

pub(crate) fn check(survey: &Survey) -> Vec<Diagnostic> {
    let mut found = RULES.iter().flat_map(|rule| (rule.check)(survey)).collect();
    drop_repeats(&mut found);
    found
}

impl Rule {
    pub fn named(code: &str) -> Option<&'static Rule> {
        RULES.iter().find(|rule| rule.code == code)
    }
}

/// Keeps one `tx-` or `omp-` diagnostic of each code at a place that a header or a macro makes appear several
/// times. It keeps its fix only if they all have the same.
fn drop_repeats(diagnostics: &mut Vec<Diagnostic>) {
    let edits = |one: &Diagnostic| -> Vec<_> {
        one.fixes
            .iter()
            .flat_map(|fix| &fix.edits)
            .map(|edit| (edit.location.bytes.clone(), edit.text.clone()))
            .collect()
    };
    let (mut first, mut kept) = (FxHashMap::default(), Vec::<Diagnostic>::new());
    for one in diagnostics.drain(..) {
        let key = (one.code, one.location.file.path.clone(), one.location.bytes.clone(), one.message.clone());
        let at = *first.entry(key).or_insert(kept.len());
        match kept.get_mut(at).filter(|_| one.code.starts_with("tx-") || one.code.starts_with("omp-")) {
            Some(known) if edits(known) != edits(&one) => known.fixes.clear(),
            Some(_) => {}
            None => kept.push(one),
        }
    }
    *diagnostics = kept;
}
