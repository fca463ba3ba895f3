//! Tells where a local can be restored in each attempt, and whether that is meant.

use parlens_syntax::ir::{ExprKind, StmtKind, VariableId};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::body::{Body, Transaction};
use super::calls::Site;
use super::catalogue::Transactions;
use parlens_syntax::control::{Access, EXIT, Step, spread};

/// The innermost block or loop around a token: the scope of what is declared there.
pub(crate) fn scope(body: &Body, token: u32) -> Option<TokenRange> {
    let mut found = None;
    Node::Stmt(&body.function.body).each_stmt(&mut |stmt| {
        if matches!(stmt.kind, StmtKind::Block(_) | StmtKind::Loop(_)) && stmt.tokens.contains(token) {
            found = Some(stmt.tokens);
        }
    });
    found
}

/// Whether an attempt runs only between its begin and the end of that block. Otherwise an abort jumps back into a
/// scope whose variables are gone, or have been given to the next round of a loop.
pub(crate) fn stays_in_block(of: Transaction) -> bool {
    let Some(begin) = of.begin() else { return true };
    let rest = TokenRange::new(begin.tokens.start, scope(of.body, begin.anchor).unwrap_or_default().end);
    of.region.inside.iter().chain(&of.region.ends).all(|&at| match of.body.step(at) {
        Step::Declare(id, _) => rest.contains(of.body.unit.variable(id).token),
        step => step.expr().is_none_or(|expr| rest.contains(expr.anchor)),
    })
}

impl<'a> Transactions<'_, 'a> {
    /// The calls by which a transaction can restart on purpose.
    pub fn restarts(&self, of: Transaction<'_, 'a>) -> Vec<Site<'a>> {
        self.all_sites(of, &|site| site.body.step(site.at).intrinsic() == Some(Intrinsic::Restart))
    }

    /// Whether the program may count its attempts in a variable, and so rely on its surviving an abort.
    pub fn may_count_attempts(&self, of: Transaction<'_, 'a>, id: VariableId) -> bool {
        let (body, variable) = (of.body, of.body.unit.variable(id));
        let own = |step: Step<'a>| step.access().filter(|access| access.place.container() == Some(id));
        let (writes, reads): (Vec<(usize, Access)>, Vec<_>) =
            of.steps().filter_map(|(at, step)| Some((at, own(step)?))).partition(|found| found.1.write);
        let gathers =
            |write: &Access| Node::Expr(write.whole).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
        let is_update = |read: &Access| {
            writes.iter().any(|write| {
                write.1.whole.tokens.contains(read.whole.anchor) && super::fitness::is_discarded(body, write.1.whole)
            })
        };
        // A sum of what the attempt reads, which decides nothing there, is no count.
        if !variable.address_taken
            && !writes.is_empty()
            && writes.iter().all(|write| gathers(&write.1))
            && reads.iter().all(|read| is_update(&read.1))
        {
            return false;
        }
        let later = spread(&body.graph.next, writes.iter().map(|write| write.0), |at| of.region.holds(at));
        let earlier = spread(&body.graph.previous, writes.iter().map(|write| write.0), |at| of.region.holds(at));
        let is_flag = |write: &Access| write.value.is_some_and(|value| value.without_casts().constant().is_some());
        let steps = variable.address_taken
            || writes.is_empty()
            || !variable.is_local()
            || writes.iter().any(|write| super::updates::builds_on_itself(body, write.1))
            || writes.iter().any(|write| is_flag(&write.1)) && reads.iter().any(|read| earlier[read.0]);
        // A callee that restarts when a check of its own fails concerns only a variable that steps with the attempts.
        let concerns = |site: &Site<'a>| {
            let is_origin = |step: Step| step.call().is_some_and(|call| std::ptr::eq(call, site.origin()));
            (steps || site.chain.is_empty() || !site.body.layout.closed[EXIT])
                && (!variable.is_register() || of.steps().any(|(at, step)| later[at] && is_origin(step)))
        };
        let aside = of.extent().map(|extent| self.aside(body, extent));
        variable.ty.innermost_element().qualifiers.volatile
            || self.restarts(of).iter().any(concerns)
            || aside.is_some_and(|aside| aside.names("TM_RESTART") || aside.names("STM_RESTART"))
    }
}
