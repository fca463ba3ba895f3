//! A call with hidden state or ordered effects, which several threads can make at once.
//!
//! `rand` and its kin share one generator, so each run deals the numbers otherwise, and the threads queue for it. `strtok`
//! keeps one position, and `localtime`, `ctime` and their kin one buffer. A call under a lock, or one that only one thread
//! makes, is not reported.
//!
//! Input and output in a shared loop are safe from races but come in any order. That may be intended, so output has the
//! severity `info`. Messages to `stderr` are not reported.
//!
//! ## Example
//!
//! ```c
//! #pragma omp parallel for reduction(+:hits)
//! for (int i = 0; i < n; i++)
//!     hits += rand() % 10 < 3;
//! ```
//!
//! ## Fix
//!
//! `parlens fix` turns `strtok` into `strtok_r`, and puts output into an `ordered` section. No edit keeps the numbers of
//! `rand`: give each iteration a seed, and call `rand_r` or `erand48`.

use parlens_syntax::ir::{Expr, StmtKind};
use parlens_syntax::{Node, TokenRange};

use super::diagnostic::{Diagnostic, Severity};
use super::rule::{Rule, Survey};
use crate::facts::identity::Naming;
use crate::facts::library::{HiddenState, is_input, listed};
use crate::facts::program::Program;
use crate::facts::shape::items;
use crate::place::{Location, Related};
use crate::teams::fault::UnsafeCall;
use crate::transform::{TRANSFORMATIONS, move_pragma, order_output, reentrant_call};

pub(super) const RULE: Rule =
    Rule { code: "omp-unsafe-call", severity: Severity::Warning, source: include_str!("omp_unsafe_call.rs"), check };

const OUTPUT: &str = "printf vprintf puts putchar fprintf vfprintf fputs putc fputc fwrite";

/// Whether a call uses a stream that the iterations of a loop share, for other than a complaint.
fn uses_shared_stream(program: &Program, found: &UnsafeCall) -> bool {
    let (unit, body) = (program.unit(found.function.unit), Node::Stmt(&program.function(found.function).body));
    let Some((at, (name, arguments))) = found.shared_loop.zip(found.call.direct_call()) else { return false };
    let stream = crate::facts::library::stream_argument(&name).flatten().and_then(|at| arguments.get(at));
    let is_shared = |stream: &Expr| {
        stream.variable().map(|id| unit.variable(id)).is_some_and(|own| {
            let is_outer = found.function == at.function && !at.stmt.tokens.contains(own.token);
            let is_set_inside =
                Node::Stmt(at.stmt).any_expr(&|expr| expr.assigned().and_then(Expr::variable) == stream.variable());
            own.name != "stderr" && (!own.is_local() || (is_outer && !is_set_inside))
        })
    };
    let ends_program = body.any_stmt(&|block| {
        let is_final = |last: &parlens_syntax::ir::Stmt| matches!(&last.kind, StmtKind::Expr(call) if program.never_returns(found.function, call, 0));
        block.tokens.contains(found.call.anchor) && block.tokens.start > at.stmt.tokens.start * u32::from(found.function == at.function) && items(block).last().is_some_and(is_final)
    });
    (listed(OUTPUT, &name) || (is_input(&name) && crate::facts::library::stream_argument(&name).is_some()))
        && stream.is_none_or(is_shared)
        && !ends_program
}

fn report<'a>(naming: &Naming<'_, 'a>, found: &UnsafeCall<'a>, all: &[&UnsafeCall<'a>]) -> Diagnostic {
    let program = naming.program;
    let (name, unit) = (found.name, program.unit(found.function.unit));
    let link = |link: &crate::facts::ids::Anchor| {
        Related::new(program.unit(link.function.unit), TokenRange::single(link.token), "called from here")
    };
    let (message, fix) = match found.state {
        HiddenState::Random => (
            format!(
                "threads share the one generator of `{name}`, so the result varies from run to run and they queue for it; give each iteration a seed, and call `rand_r` or `erand48`"
            ),
            None,
        ),
        HiddenState::Tokenizer => (
            format!("threads share the one position of `{name}`, so they take each other's strings; call `strtok_r`"),
            reentrant_call::propose(program, found),
        ),
        HiddenState::Stream => {
            let in_loop = |other: &&UnsafeCall| {
                other.state == found.state && other.shared_loop.zip(found.shared_loop).is_some_and(|(a, b)| a.is(b))
            };
            let fix = found.shared_loop.and_then(|at| {
                let of = || naming.loops(at.function).into_iter().find(|of| std::ptr::eq(of.stmt, at.stmt));
                order_output::propose(program, at, &Vec::from_iter(all.iter().copied().filter(in_loop)))
                    .or_else(|| move_pragma::rewrite(naming, of()?, TRANSFORMATIONS))
            });
            (
                format!(
                    "the iterations call `{name}` in any order; if the order matters, put it under `#pragma omp ordered`"
                ),
                fix,
            )
        }
        _ => (
            format!(
                "threads share the hidden state of `{name}`; call it under `#pragma omp critical`, or call a form that ends in `_r`"
            ),
            None,
        ),
    };
    let own = RULE.fault(Location::of(unit, found.call.tokens), message, found.chain.iter().map(link).collect(), fix);
    Diagnostic { severity: if listed(OUTPUT, &name) { Severity::Info } else { own.severity }, ..own }
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let program = survey.naming.program;
    let all = Vec::from_iter(
        survey
            .teams
            .calls
            .iter()
            .filter(|found| found.state != HiddenState::Stream || uses_shared_stream(program, found)),
    );
    // One diagnostic stands for a function's calls that share one state.
    let is_first = |&(at, found): &(usize, &&UnsafeCall)| {
        let in_one_place = |other: &UnsafeCall| {
            other.function == found.function
                && other.shared_loop.map(|own| own.stmt.tokens) == found.shared_loop.map(|own| own.stmt.tokens)
        };
        !all[..at].iter().any(|other| other.state == found.state && in_one_place(other))
    };
    all.iter().enumerate().filter(is_first).map(|(_, found)| report(survey.naming, found, &all)).collect()
}
