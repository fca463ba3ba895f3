//! What a loop needs from the thread that runs it: room on the stack, `errno`, the floating-point
//! environment, and text that is the same in a build with OpenMP.

use parlens_syntax::TokenRange;
use parlens_syntax::ir::{Expr, Variable};

use super::tracer::{Needs, Tracer};
use crate::algebra::Poly;
use crate::dependence::event::{Event, Incident, Varying};
use crate::facts::alarm::{Alarm, STACK_ALLOWANCE};
use crate::facts::ids::Anchor;
use crate::facts::openmp;
use crate::facts::program::Role;
use crate::place::Spot;

/// A recursive function may keep this many bytes in arrays and structs, since its depth is not known.
const RECURSIVE_FRAME: u64 = 1 << 10;

impl<'a> Tracer<'a, '_> {
    /// Refuses code that another build would read otherwise, or that is built in a way that is not modelled.
    pub(super) fn check_text(&mut self, tokens: TokenRange) {
        let unit = self.unit();
        let inside = TokenRange { start: tokens.start + 1, ..tokens };
        let is_active = |pragma: &&parlens_syntax::Pragma| {
            pragma.is_openmp()
                && !openmp::is_exit_guard(pragma)
                && !pragma
                    .tokens
                    .get(1)
                    .is_some_and(|word| word.is("simd") || word.is("declare") || word.is("threadprivate"))
        };
        self.out.has_directives |= unit.pragmas_within(inside).iter().any(|pragma| is_active(&pragma));
        if let Some(what) = &unit.dialect.unmodelled {
            self.meet(TokenRange::single(tokens.start), Event::UnmodelledFlag(what.to_string()));
        }
        let varies = (tokens.start..).zip(unit.slice(tokens)).find_map(|(at, token)| {
            let before = token.variance_before().filter(|_| at > tokens.start);
            Some((
                at,
                token
                    .variance()
                    .map(|own| (own, Varying::CodeAt))
                    .or(before.map(|before| (before, Varying::CodeBefore)))?,
            ))
        });
        if let Some((token, (variance, place))) = varies {
            self.meet(TokenRange::single(token), Event::Varies(place, variance));
        }
    }

    pub(super) fn check_declaration(&mut self, variable: &Variable, named: &Expr) {
        let initialiser = variable.initializer.as_ref().filter(|value| value.constant().is_some());
        let tokens = initialiser.into_iter().flat_map(|value| self.unit().slice(value.tokens));
        if let Some(variance) = tokens.chain([self.unit().token(variable.token)]).find_map(|token| token.variance()) {
            self.meet(named.tokens, Event::Varies(Varying::Declaration(variable.name), variance));
        }
    }

    /// Takes room on the stack for something that `tokens` name. A run must vouch for a size that the source does not bound.
    pub(super) fn take_stack(&mut self, size: &Poly, tokens: TokenRange, sites: Option<[u32; 2]>) {
        let name = || self.program.unit(self.frame.function.unit).text(tokens);
        let is_bounded = |&(_, most): &(i128, i128)| size.constant().is_some() || most <= STACK_ALLOWANCE.into();
        let Some((_, most)) = self.out.atoms.interval(size).filter(is_bounded) else {
            let is_new =
                |alarm: &Alarm| self.state.is_some() && self.out.of_unknown_size.iter().all(|known| known.1 != *alarm);
            let alarm = sites.map(|sites| Alarm::at(self.frame.function, sites)).filter(is_new);
            self.out.of_unknown_size.extend(alarm.map(|alarm| (name(), alarm)));
            return;
        };
        let before = self.needs.stack;
        self.needs.stack = before.saturating_add(most.try_into().unwrap_or(u64::MAX));
        self.out.stack = self.out.stack.max(self.needs.stack);
        let piles_up = self.frame.general.is_some() && self.needs.stack - self.needs.frame_start > RECURSIVE_FRAME;
        if piles_up || (before <= STACK_ALLOWANCE && self.needs.stack > STACK_ALLOWANCE) {
            let name = name();
            self.meet(tokens, Event::LargeFrame(name));
        }
    }

    /// Refuses a loop whose threads would hide their state from the rest of the program, or miss its settings.
    pub(super) fn check_thread_state(&mut self) {
        let Needs { sets_errno, computes_reals, calls_library, .. } = self.needs;
        let uses = [
            (Role::Errno, sets_errno.is_some()),
            (Role::ClearedErrno, true),
            (Role::FloatingPoint, computes_reals),
            (Role::ExceptionFlags, true),
            (Role::Locale, calls_library),
            (Role::Fork, true),
        ];
        for (role, _) in uses.into_iter().filter(|used| used.1) {
            let Some((holder, call)) = self.program.dependant(role, self.function) else { continue };
            let spot = Some(Spot::of(self.program.unit(holder.unit), call.tokens));
            let (anchor, origin) = (Anchor { function: holder, token: call.anchor }, self.traced.tokens.start);
            let call = call.direct_call().map(|call| call.0).unwrap_or_default();
            let event = Event::ThreadState { role, call, setter: sets_errno };
            self.out.thread_state.get_or_insert(Incident { event, spot, anchor, origin, unread: Vec::new() });
        }
    }
}
