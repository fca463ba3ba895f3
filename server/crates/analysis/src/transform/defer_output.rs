//! Defers a transaction's output to its commit, where the output cannot move.
//!
//! The call prints to memory, which an abort throws away and the commit writes out. Where a macro or a callee makes the
//! call, the transaction becomes irrevocable before it instead: it runs alone from there, and cannot abort. Either way
//! the output is made once. Both need the bundled runtime.
//!
//! ## Before
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long slot[8];
//! void show(TM_ARGDECL_ALONE) {
//!     TM_BEGIN();
//!     for (int i = 0; i < 8; i++)
//!         printf("%ld\n", TM_SHARED_READ(slot[i]));
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long slot[8];
//! void show(TM_ARGDECL_ALONE) {
//!     TM_BEGIN();
//!     for (int i = 0; i < 8; i++)
//!         fprintf(TM_DEFERRED(stdout), "%ld\n", TM_SHARED_READ(slot[i]));
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long ready;
//! void await(TM_ARGDECL_ALONE) {
//!     TM_BEGIN();
//!     puts("looking"); /* each attempt is meant to print */
//!     if (!TM_SHARED_READ(ready)) TM_RESTART();
//!     TM_END();
//! }
//! ```

use parlens_syntax::ir::{Expr, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, Origin, Span};

use super::transformation::Transformation;
use crate::facts::ids::Callee;
use crate::facts::library::{Effect, listed, stream_argument};
use crate::facts::source_text::{editable, written};
use crate::rewrite::edit;
use crate::rewrite::fix::Edit;
use crate::rewrite::moves::HIDDEN;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::{Body, Transaction};
use crate::transactions::calls::{Site, called};
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::argument;
use crate::transactions::variants::{OTHER_BUILD, governs};
use crate::transactions::{dialect, fitness, text};

pub(super) const IT: Transformation =
    Transformation { id: "defer-output", source: include_str!("defer_output.rs"), remedy: None };

const OUTPUT: &str = "printf fprintf vprintf vfprintf puts fputs putc fputc putchar fwrite fflush perror write";

/// The edits that defer a call which the text shows, and whose result is not used.
fn deferred<'a>(body: &Body<'a>, call: &'a Expr, prefix: &str) -> Option<Vec<Edit>> {
    let (unit, name) = (body.unit, called(call));
    let [word, open] = [call.tokens.start, call.anchor].map(|at| unit.token(at));
    let is_shown = word.origin == Origin::Direct && word.is(name) && open.origin == Origin::Direct;
    (is_shown && fitness::is_discarded(body, fitness::with_void_cast(body, call))).then_some(())?;
    let head = |text: String| Some(vec![edit::replacement(unit, word.span.cover(open.span), text)]);
    let hides = |name: &str| unit.variables.iter().any(|own| own.name == name && own.is_local());
    let printed = |function: &str, format: &str| {
        head(format!("{function}({prefix}DEFERRED(stdout), {format}")).filter(|_| !hides(function) && !hides("stdout"))
    };
    match name {
        "printf" => printed("fprintf", ""),
        "puts" => printed("fprintf", "\"%s\\n\", "),
        "fflush" | "perror" | "write" => head(format!("{prefix}DEFERRED_{}(", name.to_uppercase())),
        "putchar" => printed("fprintf", "\"%c\", ").filter(|_| {
            argument(call, 0).is_some_and(|own| own.ty.promoted().size(&[]) == Some(4) && own.ty.is_integer())
        }),
        _ => {
            let stream = argument(call, stream_argument(name)??)?;
            let text = written(unit, stream.tokens).filter(|_| !text::has_bare_comma(unit, stream.tokens))?;
            Some(vec![edit::replace(unit, stream.tokens, format!("{prefix}DEFERRED({text})"))?])
        }
    }
}

/// The edits that make the transaction irrevocable before the statement that holds a call.
fn irrevocable(of: Transaction, call: &Expr, prefix: &str) -> Option<Vec<Edit>> {
    let (body, unit, mut around) = (of.body, of.body.unit, None::<(&Stmt, Span)>);
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        let own = editable(unit, stmt.tokens).filter(|_| stmt.tokens.contains(call.anchor));
        around = own.map(|span| (stmt, span)).or(around);
    });
    let (stmt, span) = around.filter(|own| !matches!(own.0.kind, StmtKind::Case { .. } | StmtKind::Label(..)))?;
    (of.region.holds(body.graph.statements.get(&stmt.tokens.start)?.0)
        && unit.pragmas_before(stmt.tokens.start).is_empty())
    .then_some(())?;
    let (line, at) = (format!("{prefix}IRREVOCABLE();"), |byte, text: &str| {
        edit::replacement(unit, Span { start: byte, end: byte, ..span }, text)
    });
    Some(match text::block_of(body, stmt) {
        Some(_) => vec![edit::lines_before(unit, stmt.tokens.start, &[line])?],
        None => vec![at(span.start, &format!("{{ {line} ")), at(span.end, " }")],
    })
}

/// The fix for `sites`, which are all the system calls of the transaction, or why there is none.
pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    sites: &[Site<'a>],
) -> Result<Proposal, &'static str> {
    let (body, unit) = (of.body, of.body.unit);
    let (begin, extent) = of.begin().zip(of.extent()).ok_or(HIDDEN)?;
    if !sites.iter().all(|site| listed(OUTPUT, called(site.expr))) {
        return Err("the transaction also makes a call that is not output");
    } else if !dialect::is_bundled_runtime(unit) || !text::defines(unit, "STM_DEFERRED") {
        return Err("only the bundled runtime can defer output");
    } else if facts.is_enclosed(body.id)
        || body.layout.open[of.region.begin]
        || !of.region.leaks.is_empty()
        || body.is_partial()
    {
        return Err("the transaction can run inside another, or is left without an end");
    } else if facts.aside(body, extent).calls_or_jumps() {
        return Err(OTHER_BUILD);
    }
    for site in facts.all_sites(of, &|site| site.body.step(site.at).call().is_some()) {
        let differs = |id| facts.aside(&facts.body(id), facts.program.function(id).tokens).calls_or_jumps();
        match facts.program.target(site.body.id.unit, site.expr) {
            _ if site.body.step(site.at).intrinsic() == Some(Intrinsic::Restart) => {
                return Err("an attempt that restarts on purpose would no longer print");
            }
            Some(Callee::Library(Effect::Leave)) => return Err("the program can end before the transaction does"),
            Some(Callee::Defined(id)) if differs(id) => return Err(OTHER_BUILD),
            _ if site.is_nested() || facts.is_unseen(site.body.id, site.expr) => {
                return Err("another call may print too, or wait");
            }
            _ => {}
        }
    }
    let prefix = if text::defines(unit, "TM_DEFERRED") { "TM_" } else { "STM_" };
    let (mut edits, mut runs_alone) = (Vec::new(), false);
    for site in sites {
        let is_nested = |other: &Site| {
            !std::ptr::eq(other.origin(), site.origin())
                && (site.origin().tokens.contains(other.origin().anchor)
                    || other.origin().tokens.contains(site.origin().anchor))
        };
        let is_plain = site.chain.is_empty() && !sites.iter().any(is_nested);
        governs(unit, begin.anchor, site.origin().anchor).then_some(()).ok_or(OTHER_BUILD)?;
        let own = is_plain.then(|| deferred(body, site.expr, prefix)).flatten();
        // A write may wait for a reader, which a transaction that runs alone would keep out.
        (own.is_some() || called(site.expr) != "write")
            .then_some(())
            .ok_or("it uses the result of `write`, or does not show the call")?;
        runs_alone |= own.is_none();
        edits.extend(own.or_else(|| irrevocable(of, site.origin(), prefix)).ok_or(HIDDEN)?);
    }
    if runs_alone && sites.iter().any(|site| called(site.expr) == "write") {
        return Err("a `write` may wait, and other output would make the transaction run alone");
    }
    let title = if runs_alone {
        "Make the transaction irrevocable before its output"
    } else {
        "Defer the output to the commit"
    };
    Proposal::new(IT.id, title, edits).ok_or(HIDDEN)
}
