//! Makes a transaction smaller by taking private work out of it.
//!
//! Work that needs no value of the transaction goes before the begin, and work at its tail goes after the end.
//!
//! ## Before
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     TM_BEGIN();
//!     long mixed = n;
//!     for (int i = 0; i < 99; i++) mixed = mixed * 31 % 1009;
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + mixed);
//!     TM_END();
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void add(long n) {
//!     long mixed = n;
//!     for (int i = 0; i < 99; i++) mixed = mixed * 31 % 1009;
//!     TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + mixed);
//!     TM_END();
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include "tm.h"
//! long total;
//! void mix(void) {
//!     TM_BEGIN();
//!     long mixed = TM_SHARED_READ(total);
//!     for (int i = 0; i < 99; i++) mixed = mixed * 31 % 1009; /* needs what was read */
//!     TM_SHARED_WRITE(total, mixed);
//!     TM_END();
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, Token};

use super::transformation::Transformation;
use crate::facts::cost;
use crate::facts::source_text::{editable, written};
use crate::rewrite::boundary::{Opening, removal};
use crate::rewrite::edit;
use crate::rewrite::moves::{HIDDEN, Move, finished};
use crate::transactions::body::Body;
use crate::transactions::frame::{Frame, Mover, Refusal};
use crate::transactions::variants::OTHER_BUILD;
use crate::transactions::waiting::changes;

pub(super) const IT: Transformation =
    Transformation { id: "move-private-work", source: include_str!("move_private_work.rs"), remedy: None };

/// Fewer operations are not worth an edit.
const LEAST_WORK: u64 = 24;
/// A guess at the iterations of a loop, and at the operations of a call.
const USUAL_WORK: u64 = 32;

fn weight(stmt: &Stmt) -> u64 {
    let mut sum = cost::straight_operations(Node::Stmt(stmt));
    Node::Stmt(stmt).walk(&mut |node| match node {
        Node::Stmt(Stmt { kind: StmtKind::Loop(found), .. }) => sum += USUAL_WORK * cost::iteration_operations(found),
        Node::Expr(Expr { kind: ExprKind::Call { .. }, .. }) => sum += USUAL_WORK,
        _ => {}
    });
    sum
}

fn changed(stmt: &Stmt) -> Vec<VariableId> {
    let mut all: Vec<_> = changes(Node::Stmt(stmt)).into_iter().map(|change| change.0).collect();
    if let StmtKind::Declare(declared) = &stmt.kind {
        all.extend(declared.iter().filter_map(|one| one.variable));
    }
    all
}

/// Whether `later` gives the same result before `earlier`. Names are compared, so that none comes to mean another.
fn commute(body: &Body, earlier: &Stmt, later: &Stmt) -> bool {
    let uses = |stmt: &Stmt, other: &Stmt| {
        let is_outer = |id: &VariableId| {
            matches!(other.kind, StmtKind::Declare(_)) || !other.tokens.contains(body.unit.variable(*id).token)
        };
        let names: Vec<_> = changed(other).into_iter().filter(is_outer).map(|id| body.unit.variable(id).name).collect();
        body.unit.slice(stmt.tokens).iter().any(|token| names.contains(&token.text))
    };
    // A type, a constant or a static variable that it declares is in no list.
    let declares_more = [earlier, later].iter().any(|stmt| {
        let tokens = body.unit.slice(stmt.tokens);
        let defines_tag = |words: &[Token]| (words[0].is("struct") || words[0].is("union")) && words[2].is("{");
        tokens.iter().any(|token| ["typedef", "enum", "static", "extern"].iter().any(|word| token.is(word)))
            || tokens.windows(3).any(defines_tag)
    });
    !declares_more && !uses(earlier, later) && !uses(later, earlier)
}

impl<'a> Mover<'_, '_, 'a> {
    pub(crate) fn shrink(&self, frame: Frame<'_, 'a>) -> Result<Move, Refusal> {
        let (body, inside) = (frame.of.body, frame.inside());
        let is_private = |stmt: &Stmt| self.private_work(body, stmt).is_some();
        let jumps = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Goto(_) | StmtKind::Case { .. });
        let (mut before, mut staying) = (Vec::<&Stmt>::new(), Vec::<&Stmt>::new());
        // Work may rely on a check before it that restarts or ends the program, and a call out of sight may be one.
        let checks = self.facts.all_sites(frame.of, &|site| {
            let step = site.body.step(site.at);
            let is_unseen = step.call().is_some_and(|call| self.facts.is_unseen(site.body.id, call));
            site.fatal || is_unseen || step.intrinsic() == Some(Intrinsic::Restart)
        });
        let is_check = |stmt: &Stmt| checks.iter().any(|site| stmt.tokens.contains(site.origin().anchor));
        let counts = |stmt: &Stmt| {
            let survives = |id| {
                self.facts.program.is_live_before(body.id, frame.begin(), id)
                    && self.facts.may_count_attempts(frame.of, id)
            };
            changed(stmt).into_iter().any(survives)
        };
        if self.facts.aside(body, frame.tokens()).acts() {
            return Err(OTHER_BUILD.into());
        }
        for stmt in inside {
            let passes = |earlier: &&Stmt| !is_check(earlier) && commute(body, earlier, stmt);
            let is_free = is_private(stmt) && !counts(stmt) && staying.iter().all(passes);
            if is_free { &mut before } else { &mut staying }.push(stmt);
        }
        let kept = staying.iter().rposition(|stmt| !is_private(stmt) || counts(stmt)).map_or(0, |last| last + 1);
        let after = staying.split_off(kept);
        let moved: u64 = before.iter().chain(&after).copied().map(weight).sum();
        if moved < LEAST_WORK || staying.is_empty() || inside.iter().any(|stmt| Node::Stmt(stmt).any_stmt(&jumps)) {
            return Err("it holds no private work to take out".into());
        }
        // An attempt no longer sets these afresh.
        let mut restored: Vec<_> = before.iter().flat_map(|stmt| changed(stmt)).collect();
        restored.retain(|&id| {
            staying.iter().any(|stmt| changed(stmt).contains(&id))
                && self.facts.program.is_live_before(body.id, staying[0], id)
        });
        restored.sort_unstable();
        restored.dedup();
        let opening = Opening::new(&[frame], &restored, frame.end().tokens.start, &mut Vec::new())?;
        editable(body.unit, frame.tokens()).ok_or(HIDDEN)?;
        let mut edits = before.iter().map(|stmt| removal(body, stmt)).collect::<Result<Vec<_>, _>>()?;
        let lines =
            before.iter().map(|stmt| written(body.unit, stmt.tokens)).collect::<Option<Vec<_>>>().ok_or(HIDDEN)?;
        let lines = edit::statements(body, frame.begin(), &[lines, opening.lines()].concat());
        edits.push(edit::replace(body.unit, frame.begin().tokens, lines).ok_or(HIDDEN)?);
        if !after.is_empty() {
            let end = written(body.unit, frame.end().tokens).ok_or(HIDDEN)?;
            edits.push(edit::lines_after(body.unit, staying[kept - 1].tokens, &[end]).ok_or(HIDDEN)?);
            edits.push(removal(body, frame.end())?);
        }
        let left: u64 = staying.iter().copied().map(weight).sum();
        let factor = left.max(1) as f64 / (left + moved) as f64;
        finished(
            body,
            (IT.id, &[]),
            "Move the private work out of the transaction".into(),
            factor,
            frame.tokens(),
            Some(edits),
        )
    }
}
