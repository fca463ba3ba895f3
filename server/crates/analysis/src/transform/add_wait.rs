//! Makes racing threads or tasks wait, so that their accesses come in the order of the sequential program.
//!
//! It removes a `nowait`, or adds a `barrier` at a place that every thread passes, or a `taskwait`. Waiting changes no
//! result of a program that has no race.
//!
//! ## Before
//!
//! ```c
//! void mirror(long a[1000], long b[1000]) {
//!     #pragma omp parallel
//!     {
//!         #pragma omp for nowait
//!         for (int i = 0; i < 1000; i++) a[i] = i;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) b[i] = a[999 - i];
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void mirror(long a[1000], long b[1000]) {
//!     #pragma omp parallel
//!     {
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) a[i] = i;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) b[i] = a[999 - i];
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! int pick(void) {
//!     int x = 0;
//!     #pragma omp parallel sections
//!     {
//!         #pragma omp section
//!         x = 1;
//!         #pragma omp section
//!         x = 2; /* no wait lies between two sections */
//!     }
//!     return x;
//! }
//! ```

use parlens_syntax::{Node, Unit};

use super::transformation::Transformation;
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::facts::shape::items;
use crate::facts::source_text::has_directives;
use crate::rewrite::fix::Edit;
use crate::rewrite::{directive, edit};
use crate::teams::fault::{Cure, Within};

pub(crate) const IT: Transformation =
    Transformation { id: "add-wait", source: include_str!("add_wait.rs"), remedy: None };

/// Puts a directive before a statement of a block, and before that statement's own directives.
fn before(program: &Program, unit: &Unit, at: Within, line: &str) -> Option<Edit> {
    let (start, body) = (at.stmt.tokens.start, Node::Stmt(&program.function(at.function).body));
    body.any_stmt(&|block| {
        !std::ptr::eq(block, at.stmt) && items(block).iter().any(|item| std::ptr::eq(item, at.stmt))
    })
    .then_some(())?;
    (!has_directives(unit, parlens_syntax::TokenRange::new(start - 1, start + 1))).then_some(())?;
    let own = Directive::before(unit, start).find(|own| !own.stands_alone() && !own.is("section"));
    match own.map(|own| own.pragma) {
        Some(pragma) if pragma.is_directive => Some(edit::line_before_span(unit, pragma.span, line)),
        Some(_) => None,
        None => edit::lines_before(unit, start, &[line]),
    }
}

/// A cure in words and as an edit.
pub(crate) fn wait(program: &Program, cure: Cure) -> Option<(String, Edit)> {
    let (at, line) = match cure {
        Cure::Wait(function, pragma) => {
            let unit = program.unit(function.unit);
            let place = unit.file(pragma.span.file).line(pragma.span.start);
            return Some((format!("remove the `nowait` of line {place}"), directive::without(unit, pragma, "nowait")?));
        }
        Cure::Barrier(at, _) => (at, "#pragma omp barrier"),
        Cure::Taskwait(at) => (at, "#pragma omp taskwait"),
    };
    let unit = program.unit(at.function.unit);
    let edit = match cure {
        Cure::Barrier(_, true) => edit::directive_after(unit, at.stmt.tokens, line),
        _ => before(program, unit, at, line),
    };
    let edit = edit.filter(|_| unit.macro_in(line, at.stmt.tokens.start).is_none())?;
    let side = if matches!(cure, Cure::Barrier(_, true)) { "after" } else { "before" };
    Some((format!("add `{line}` {side} line {}", edit.location.start().line), edit))
}
