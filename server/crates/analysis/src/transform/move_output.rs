//! Moves a transaction's output after its end.
//!
//! The values that it prints are captured inside, each in the type that the format names, so the text is that of the
//! attempt which commits. Lines from different threads may then come in another order than their commits.
//!
//! ## Before
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + n);
//!     printf("%ld\n", TM_SHARED_READ(total));
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     long printed_7_1 = 0;
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + n);
//!     printed_7_1 = TM_SHARED_READ(total);
//!     TM_END();
//!     printf("%ld\n", printed_7_1);
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! #include "tm.h"
//! long slot[8];
//! void show(void) {
//!     TM_BEGIN();
//!     for (int i = 0; i < 8; i++)
//!         printf("%ld\n", TM_SHARED_READ(slot[i])); /* in a loop */
//!     TM_END();
//! }
//! ```

use parlens_syntax::control::{Step, spread};
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Intrinsic, Node, Origin, TokenKind, TokenRange, Unit};

use super::transformation::Transformation;
use crate::facts::ids::Callee;
use crate::facts::library::{Effect, Hazard};
use crate::facts::openmp;
use crate::facts::source_text::{editable, may_declare_otherwise, unused_name, written};
use crate::rewrite::edit;
use crate::rewrite::proposal::Proposal;
use crate::transactions::body::Transaction;
use crate::transactions::calls::Site;
use crate::transactions::catalogue::Transactions;
use crate::transactions::format::{self, Wanted};
use crate::transactions::threads::loops_around;
use crate::transactions::variants::{OTHER_BUILD, go_together};
use crate::transactions::{fitness, text};

pub(super) const IT: Transformation =
    Transformation { id: "move-output", source: include_str!("move_output.rs"), remedy: None };

const HIDDEN: &str = "a macro or a directive hides a place that would have to change";

/// The string literals that an expression chooses among, if it can be nothing else.
fn literals(value: &Expr) -> Option<Vec<&Expr>> {
    match &value.kind {
        ExprKind::String => Some(vec![value]),
        ExprKind::Conditional { yes: Some(yes), no, .. } => Some([literals(yes)?, literals(no)?].concat()),
        _ => None,
    }
}

/// What each argument of a call must be, if the call can move.
fn signature(unit: &Unit, name: &str, arguments: &[Expr]) -> Option<Vec<Wanted>> {
    let formatted = |before: &[Wanted]| {
        let takes = |one: &Expr| format::arguments(&format::literal(unit.slice(one.tokens))?);
        let all = literals(arguments.get(before.len())?)?.into_iter().map(takes).collect::<Option<Vec<_>>>()?;
        all.iter().all(|other| *other == all[0]).then(|| [before, &[Wanted::Text], &all[0]].concat())
    };
    let wanted = match name {
        "printf" => formatted(&[])?,
        "fprintf" => formatted(&[Wanted::Stream])?,
        "puts" => vec![Wanted::Text],
        "putchar" => vec![Wanted::INT],
        "fflush" => vec![Wanted::Stream],
        "fputs" => vec![Wanted::Text, Wanted::Stream],
        "fputc" | "putc" => vec![Wanted::INT, Wanted::Stream],
        _ => return None,
    };
    (wanted.len() == arguments.len()).then_some(wanted)
}

/// The text that the moved calls are made of.
struct Capture<'m, 'p, 'a> {
    facts: &'m Transactions<'p, 'a>,
    of: Transaction<'m, 'a>,
    /// From the begin to the end.
    extent: TokenRange,
    taken: Vec<String>,
    declarations: Vec<String>,
    resets: Vec<String>,
    prints: Vec<String>,
}

impl<'a> Capture<'_, '_, 'a> {
    fn name(&mut self, wish: &str) -> String {
        let name = unused_name(self.of.body.unit, wish, &self.taken);
        self.taken.push(name.clone());
        name
    }

    /// Whether a name may stand for something else at the end.
    fn is_redeclared(&self, name: &str) -> bool {
        let unit = self.of.body.unit;
        unit.variables.iter().any(|other| other.name == name && self.extent.contains(other.token))
            || may_declare_otherwise(unit, self.extent, name)
    }

    /// Whether an argument, as it is written, has the same value after the end.
    fn is_lasting(&self, value: &Expr, wanted: Wanted) -> bool {
        let (body, unit) = (self.of.body, self.of.body.unit);
        let Some(id) = value.variable() else {
            let has_name = unit.slice(value.tokens).iter().any(|token| token.kind == TokenKind::Word);
            return match value.kind {
                ExprKind::String => true,
                ExprKind::Int(_) | ExprKind::Float(_) => !has_name,
                _ => wanted == Wanted::Stream && value.without_casts().constant() == Some(0),
            };
        };
        let variable = unit.variable(id);
        let writes = |step: Step| step.access().is_some_and(|one| one.write && one.place.variable() == Some(id));
        let is_standard = unit.token(variable.token).system && ["stdout", "stderr"].contains(&variable.name.as_str());
        (is_standard || variable.is_register() && self.facts.privacy(body, value).is_some())
            && wanted != Wanted::Text
            && !self.of.steps().any(|step| writes(step.1))
            && !self.is_redeclared(&variable.name)
            && (is_standard || !self.facts.aside(body, self.extent).names(&variable.name))
    }

    /// Whether working out a call's arguments changes anything, so that their order may matter.
    fn has_effects(&self, call: &Expr) -> bool {
        let acts = |site: &Site<'a>| match site.body.step(site.at) {
            _ if !call.tokens.contains(site.origin().anchor) || std::ptr::eq(site.origin(), call) => false,
            Step::Access(access) => {
                let is_scratch = access.place.container().is_some_and(|id| site.body.unit.variable(id).is_local());
                access.write && (site.chain.is_empty() || !is_scratch)
            }
            _ => match self.facts.program.target(site.body.id.unit, site.expr) {
                Some(Callee::Library(Effect::Memory(touches))) => touches.iter().any(|touch| touch.write),
                target => {
                    !matches!(target, Some(Callee::Defined(_) | Callee::Library(Effect::Pure | Effect::ThreadQuery)))
                }
            },
        };
        !self.facts.sites(self.of, &acts).is_empty()
    }

    /// Moves one call, and returns the assignments that stay in its place.
    fn call(&mut self, site: &Site, always: bool) -> Result<Vec<String>, &'static str> {
        let (unit, (name, arguments)) = (self.of.body.unit, site.expr.direct_call().ok_or(HIDDEN)?);
        let wanted = signature(unit, &name, arguments).ok_or("only output with a literal format can move")?;
        if unit.token(site.expr.tokens.start).origin != Origin::Direct || self.is_redeclared(&name) {
            return Err(HIDDEN);
        } else if unit.slice(site.expr.tokens).iter().any(|token| token.positional) {
            return Err("it prints its own place in the file");
        } else if self.facts.aside(self.of.body, site.expr.tokens).has_text() {
            return Err(OTHER_BUILD);
        }
        let (mut captures, mut values) = (Vec::new(), Vec::new());
        // A new name for each line keeps the fixes of two transactions in one function apart.
        let line = self.of.body.location(site.expr).start().line;
        for (index, (value, &wanted)) in arguments.iter().zip(&wanted).enumerate() {
            let written = written(unit, value.tokens).or_else(|| text::written_argument(unit, site.expr, index));
            let written = written.ok_or(HIDDEN)?;
            if self.is_lasting(value, wanted) {
                values.push(written);
                continue;
            }
            let is_narrow = |one: &&Expr| format::literal(unit.slice(one.tokens)).is_some();
            let ty = match wanted {
                Wanted::Text if literals(value).is_some_and(|all| all.iter().all(is_narrow)) => "const char *".into(),
                Wanted::Text | Wanted::Stream => return Err("it uses memory that may change before the end"),
                _ => wanted.holder(&value.ty).ok_or("a value does not match its format")?,
            };
            let saved = self.name(&format!("printed_{line}_{index}"));
            let start = if wanted == Wanted::Text { "\"\"" } else { "0" };
            self.declarations.push(format!("{ty}{saved} = {start};"));
            captures.push(match value.kind {
                _ if wanted == Wanted::Address => format!("{saved} = (void *)({written})"),
                ExprKind::Comma(..) => format!("{saved} = ({written})"),
                _ => format!("{saved} = {written}"),
            });
            // A compiler warns of a format that is no literal and has no arguments.
            if name.ends_with("printf") && index + 1 == arguments.len() && index == usize::from(name == "fprintf") {
                unit.slice(value.tokens).iter().all(|token| !token.text.contains('%')).then_some(()).ok_or(HIDDEN)?;
                values.push("\"%s\"".into());
            }
            values.push(saved);
        }
        if captures.len() > 1 && self.has_effects(site.expr) {
            return Err("its arguments have effects, whose order is the compiler's choice");
        }
        let mut print = format!("{name}({});", values.join(", "));
        if !always {
            let flag = self.name(&format!("prints_{line}"));
            self.declarations.push(format!("int {flag};"));
            self.resets.push(format!("{flag} = 0;"));
            captures.push(format!("{flag} = 1"));
            print = format!("if ({flag}) {print}");
        }
        self.prints.push(print);
        Ok(captures)
    }

    /// Refuses output that something later in the attempt could overtake or cut off.
    fn check_order(&self, site: &Site<'a>, moving: &[Site<'a>]) -> Result<(), &'static str> {
        let (facts, body) = (self.facts, self.of.body);
        let later = spread(&body.graph.next, [site.at], |at| self.of.region.holds(at));
        let is_later = |call: &Expr| {
            self.of.steps().any(|(at, step)| later[at] && step.call().is_some_and(|own| std::ptr::eq(own, call)))
        };
        for other in facts.all_sites(self.of, &|other| other.body.step(other.at).call().is_some()) {
            let from = other.body.id;
            match facts.program.target(from.unit, other.expr) {
                _ if !is_later(other.origin()) || moving.iter().any(|own| std::ptr::eq(own.expr, other.expr)) => {}
                _ if other.body.step(other.at).intrinsic() == Some(Intrinsic::Restart) => {
                    return Err("an attempt that restarts on purpose would no longer print");
                }
                _ if facts.hazard(from, other.expr) == Some(Hazard::InputOutput) => {
                    return Err("other output follows it that cannot move");
                }
                Some(Callee::Library(Effect::Leave)) => return Err("the program can end before the transaction does"),
                Some(Callee::Defined(id))
                    if facts.aside(&facts.body(id), facts.body(id).function.tokens).calls_or_jumps() =>
                {
                    return Err(OTHER_BUILD);
                }
                _ if facts.is_unseen(from, other.expr) => return Err("a call follows it that may print too"),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The fix for `sites`, which are all the system calls of the transaction, or why there is none.
pub(crate) fn propose<'a>(
    facts: &Transactions<'_, 'a>,
    of: Transaction<'_, 'a>,
    sites: &[Site<'a>],
) -> Result<Proposal, &'static str> {
    let (body, unit, region) = (of.body, of.body.unit, of.region);
    let shape = || {
        let [end] = region.ends[..] else { return None };
        let (first, last) = (text::item_of(body, of.begin()?)?, text::item_of(body, body.step(end).call()?)?);
        let block = text::block_of(body, first)
            .filter(|&block| text::block_of(body, last).is_some_and(|own| std::ptr::eq(own, block)))?;
        let extent = TokenRange::new(first.tokens.start, last.tokens.end);
        let labelled = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Label(..)) && extent.contains(stmt.tokens.start);
        let is_plain = region.leaks.is_empty()
            && !body.layout.closed[end]
            && !body.layout.open[region.begin]
            && body.step(end).intrinsic() == Some(Intrinsic::End)
            && !body.is_partial()
            && !Node::Stmt(block).any_stmt(&labelled);
        is_plain.then_some((end, first, last, extent))
    };
    let (end, first, last, extent) =
        shape().ok_or("the begin and its one end are not plain statements of one block")?;
    if facts.is_enclosed(body.id) {
        return Err("the transaction can run inside another");
    } else if facts.aside(body, extent).calls_or_jumps() || !go_together(unit, extent.start, last.tokens.start) {
        return Err(OTHER_BUILD);
    }
    let [taken, declarations, resets, prints] = Default::default();
    let (mut moving, mut edits) = (Capture { facts, of, extent, taken, declarations, resets, prints }, Vec::new());
    for site in sites {
        let at = site.expr.anchor;
        let in_loop = loops_around(body, at).iter().any(|found| extent.contains(found.tokens.start));
        let is_bound = openmp::constructs(unit, &body.function.body)
            .iter()
            .any(|(_, stmt)| stmt.tokens.contains(at) && extent.contains(stmt.tokens.start));
        let is_own = site.chain.is_empty() && extent.contains(at) && !in_loop && !is_bound;
        let whole = fitness::with_void_cast(body, site.expr);
        let stmt = text::statement_of(body, whole).filter(|_| is_own && fitness::is_discarded(body, whole));
        let stmt = stmt.ok_or("only a statement of the transaction's own text, outside loops, can move")?;
        if !go_together(unit, extent.start, stmt.tokens.start) {
            return Err("an `#if` decides whether it is compiled");
        }
        moving.check_order(site, sites)?;
        let always = !spread(&body.graph.next, [region.begin], |at| at != site.at && at != end)[end];
        let captures = moving.call(site, always)?;
        edits.push(match text::block_of(body, stmt) {
            Some(_) if captures.is_empty() => editable(unit, stmt.tokens).map(|span| edit::remove(unit, span)),
            _ => edit::replace(unit, stmt.tokens, format!("{};", captures.join(", "))),
        });
    }
    if !moving.declarations.is_empty() {
        edits.push(edit::lines_before(unit, first.tokens.start, &moving.declarations));
    }
    if !moving.resets.is_empty() {
        edits.push(edit::lines_after(unit, first.tokens, &moving.resets));
    }
    edits.push(edit::lines_after(unit, last.tokens, &moving.prints));
    let edits = edits.into_iter().collect::<Option<Vec<_>>>();
    edits.and_then(|edits| Proposal::new(IT.id, "Move the output after the transaction's end", edits)).ok_or(HIDDEN)
}
