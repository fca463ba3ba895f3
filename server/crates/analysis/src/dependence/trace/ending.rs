//! The paths that report a fault and end the program.
//!
//! What such a path prints is no obstacle, since a run that takes it has no result. One that ends with status 0 has.

use parlens_syntax::ir::{Expr, Stmt, StmtKind};
use parlens_syntax::{Name, Node};

use super::access::Protection;
use super::tracer::Tracer;
use super::value::Value;
use crate::dependence::event::Event;
use crate::facts::library::listed;

/// The statements that are looked through for the end of a path.
const LONGEST_ENDING: usize = 12;

impl<'a> Tracer<'a, '_> {
    /// Whether a call ends the program, and only some iterations make it.
    pub(super) fn is_last_call(&self, call: &Expr) -> bool {
        self.state.as_ref().is_some_and(|state| state.control.branched)
            && self.program.never_returns(self.frame.function, call, 0)
    }

    /// How many of a block's next statements lead straight to the end of the program.
    pub(super) fn last_words(&self, items: &[Stmt]) -> Option<usize> {
        fn bare(stmt: &Stmt) -> &Stmt {
            if let StmtKind::Case { body, .. } = &stmt.kind { bare(body) } else { stmt }
        }
        let ends = |stmt: &Stmt| matches!(&bare(stmt).kind, StmtKind::Expr(call) if self.program.never_returns(self.frame.function, call, 0));
        let count = items.iter().take(LONGEST_ENDING).position(ends)? + 1;
        let is_jump = |stmt: &Stmt| {
            use StmtKind::{Break, ComputedGoto, Continue, Goto, Label, Return};
            matches!(stmt.kind, Break | Continue | Goto(_) | ComputedGoto(_) | Return(_) | Label(..))
        };
        let is_chosen = matches!(items[0].kind, StmtKind::Case { .. }) || self.state.as_ref()?.control.branched;
        (is_chosen && !items[..count].iter().any(|item| Node::Stmt(item).any_stmt(&is_jump))).then_some(count)
    }

    /// Meets a call of `exit` or its kin. `status` is its first argument.
    pub(super) fn leave(&mut self, call: &'a Expr, name: Name, status: Option<&Value>) {
        let is_failure =
            matches!(status, Some(Value::Int(status)) if status.constant().is_some_and(|status| status % 256 != 0));
        let has_handlers = || self.program.may_name(|name| listed("atexit on_exit at_quick_exit", name));
        let fails = self.failing && is_failure;
        match name.as_str() {
            "_exit" | "_Exit" if fails => {}
            "exit" | "err" | "errx" | "verr" | "verrx" if fails && !has_handlers() => {
                if self.protection != Protection::Critical("exit".into()) {
                    self.meet(call.tokens, Event::Fails(name));
                }
            }
            _ => self.meet(call.tokens, Event::Leaves(name)),
        }
        self.state = None;
    }
}
