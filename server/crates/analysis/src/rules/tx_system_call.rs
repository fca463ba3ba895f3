//! I/O, a system call, a lock or a wait can run in a transaction.
//!
//! An abort undoes only the writes made through barriers. Output is repeated, input is lost, and a lock
//! stays held. A wait can last for ever, because the transaction may be running alone.
//!
//! ```c
//! TM_BEGIN();
//! TM_SHARED_WRITE(total, TM_SHARED_READ(total) + n);
//! printf("%ld\n", TM_SHARED_READ(total));
//! TM_END();
//! ```
//!
//! Calls are followed through the project's files. `assert`, and a message on a path that can only end
//! the program, are not reported.
//!
//! ## Fix
//!
//! Calls of `printf`, `fprintf`, `puts`, `fputs`, `putchar`, `putc`, `fputc` and `fflush` move after the
//! end, and the values that they print are captured inside. Lines from different threads may then come
//! in another order than their commits.
//!
//! Each value is kept in the type that the format names. Output that cannot move is deferred to the commit, on the
//! bundled runtime: that in a loop, of a string, or by `fwrite`, `write` or `perror`. If a macro or a callee makes it,
//! the transaction becomes irrevocable first. There is no fix for a transaction that:
//!
//! - can restart on purpose, or end the program;
//! - also reads input, waits, or makes a call that is not known;
//! - can run inside another, or makes other calls in another build.

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::library::Hazard;
use crate::facts::openmp;
use crate::place::Location;
use crate::transactions::calls::{called, causes};
use crate::transform::{defer_output, move_output};
use crate::wording::phrase::with_reason;

pub(super) const RULE: Rule =
    Rule { code: "tx-system-call", severity: Severity::Warning, source: include_str!("tx_system_call.rs"), check };

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let (facts, mut found) = (survey.transactions, Vec::new());
    for transaction in facts.all() {
        let sites = facts.hazards(transaction, &[Hazard::InputOutput, Hazard::Lock, Hazard::Wait, Hazard::System]);
        let body = transaction.body;
        for (directive, stmt) in openmp::constructs(body.unit, &body.function.body) {
            let inside =
                body.graph.statements.get(&stmt.tokens.start).is_some_and(|steps| transaction.region.holds(steps.0));
            if let Some(word) =
                ["critical", "barrier", "ordered", "taskwait"].into_iter().find(|word| inside && directive.is(word))
            {
                let message = format!(
                    "`omp {word}` waits for other threads in a transaction: an abort does not undo that, so the retry can deadlock"
                );
                found.push(RULE.fault(Location::of_span(body.unit, directive.pragma.span), message, Vec::new(), None));
            }
        }
        let fix = |_| {
            move_output::propose(facts, transaction, &sites).or_else(|why| {
                let reasons = |other| {
                    if other == why { why.into() } else { format!("{why}; and it cannot be deferred, because {other}") }
                };
                defer_output::propose(facts, transaction, &sites).map_err(reasons)
            })
        };
        let Some(moved) = sites.first().map(fix) else { continue };
        for site in causes(&sites) {
            let harm = match facts.hazard(site.body.id, site.expr) {
                Some(Hazard::InputOutput) => {
                    "does I/O in a transaction: it is repeated on every abort, and it serialises the threads"
                }
                Some(Hazard::Lock) => {
                    "uses a lock in a transaction: an abort does not undo that, so the retry can deadlock"
                }
                Some(Hazard::Wait) => "waits in a transaction: that holds up the other threads, and can last for ever",
                _ => "calls the system in a transaction: it is repeated on every abort, and it lengthens the attempt",
            };
            let name = called(site.expr);
            let message = format!("`{name}`{} {harm}", facts.route(site));
            let related = facts.trail(site, &format!("calls `{name}`"));
            let is_output = facts.hazard(site.body.id, site.expr) == Some(Hazard::InputOutput);
            let message =
                if is_output { with_reason(message, moved.as_ref().err().map(String::as_str)) } else { message };
            found.push(RULE.fault(transaction.body.location(site.origin()), message, related, moved.clone().ok()));
        }
    }
    found
}
