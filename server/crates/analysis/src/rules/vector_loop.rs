//! A hot innermost loop that is safe to vectorise, where threads would not pay.
//!
//! Each execution of the loop is too short to repay starting threads, and no loop around it is
//! parallel. `omp simd` tells the compiler what it cannot prove: that the iterations are
//! independent, and that a floating-point sum may be reordered.
//!
//! ## Example
//!
//! ```c
//! #pragma omp simd reduction(+:dot)
//! for (int k = 0; k < 64; k++)
//!     dot += x[k] * y[k];
//! ```
//!
//! ## Fix
//!
//! `parlens fix --code vector-loop` adds the pragma. Build with `-fopenmp` or `-fopenmp-simd`.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{HOT, Rule, Survey, this_loop};
use crate::findings::subject::Subject;
use crate::transform::simd;
use crate::verdict::clause::Parallelisation;
use crate::wording::claim::{caveats, safety};

pub(super) const RULE: Rule =
    Rule { code: "vector-loop", severity: Severity::Info, source: include_str!("vector_loop.rs"), check };

/// A loop that is too short for threads, and runs less often than this, is over too soon to matter.
const LEAST_EXECUTIONS: u64 = 100;

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let program = survey.naming.program;
    let report = |subject: &Subject| {
        let (record, parallel, unit) =
            (subject.profiled.record()?, subject.ruling.parallel.as_ref()?, subject.of.function.unit);
        let on_threads = subject.finding.recommended
            || survey.subjects.iter().any(|outer| outer.finding.recommended && outer.encloses(subject));
        let is_brief = record.executions < LEAST_EXECUTIONS;
        if !simd::is_straight(program, subject.of)
            || on_threads
            || is_brief
            || record.share() < HOT
            || record.iterations < simd::LEAST_TRIPS * record.executions
        {
            return None;
        }
        let fix = simd::propose(program.unit(unit), subject.of.found.tokens.start, parallel)?;
        let finding = &subject.finding;
        let message = format!(
            "{} is too short for threads, but can be vectorised; {}: {}",
            this_loop(subject),
            finding.verdict.name(),
            safety(subject.ruling.assurance.as_ref())
                + &caveats(&Parallelisation { tests_overlap: Vec::new(), ..parallel.clone() })
        );
        Some(Diagnostic { fixes: vec![fix], ..RULE.at(subject, message) })
    };
    survey.subjects.iter().filter_map(report).collect()
}
