//! What a loop needs from the thread that runs it: room on the stack, `errno`, the floating-point
//! environment, and text that is the same in a build with OpenMP.

use parlens_syntax::ir::{Expr, Variable};
use parlens_syntax::{Name, TokenRange, Unit, Variance};

use super::{Alarm, Tracer};
use crate::algebra::Poly;
use crate::diagnostic::Related;
use crate::loops::obstacle::Obstacle;
use crate::loops::sharing::STACK_ALLOWANCE;
use crate::program::Role;

/// A recursive function may keep this many bytes in arrays and structs, since its depth is not known.
const RECURSIVE_FRAME: u64 = 1 << 10;

/// What an iteration does that each thread keeps state for.
#[derive(Default)]
pub(super) struct Needs {
    pub sets_errno: Option<Name>,
    pub computes_reals: bool,
    pub calls_library: bool,
    /// The bytes on the stack at this point, and at the start of the current function.
    pub stack: u64,
    pub frame_start: u64,
}

fn varying(unit: &Unit, variance: Variance, what: String) -> Obstacle {
    match variance {
        Variance::OpenMp => {
            Obstacle::undecided(format!("{what} differs in a build with OpenMP")).way_out("add -fopenmp to --cflags")
        }
        Variance::Compiler => Obstacle::undecided(format!("{what} differs between gcc and clang")),
        _ => Obstacle {
            way_out: Obstacle::advice_on_reading(unit),
            ..Obstacle::undecided(format!("{what} depends on a macro that a missing header may define"))
        },
    }
}

impl<'a> Tracer<'a, '_> {
    /// Refuses code that another build would read otherwise, or that is built in a way that is not modelled.
    pub(super) fn check_text(&mut self, tokens: TokenRange) {
        let unit = self.unit();
        let inside = TokenRange { start: tokens.start + 1, ..tokens };
        let is_active = |pragma: &&parlens_syntax::Pragma| {
            pragma.is_openmp() && !pragma.tokens.get(1).is_some_and(|word| word.is("simd") || word.is("declare"))
        };
        self.out.has_directives |= unit.pragmas_within(inside).iter().any(|pragma| is_active(&pragma));
        if let Some(what) = &unit.dialect.unmodelled {
            self.obstacle(TokenRange::single(tokens.start), |at| {
                Obstacle::undecided(format!("the code at {at} is built with {what}"))
            });
        }
        let varies = (tokens.start..).zip(unit.slice(tokens)).find_map(|(at, token)| {
            let before = token.variance_before().filter(|_| at > tokens.start);
            Some((at, token.variance().map(|own| (own, "at")).or(before.map(|before| (before, "before")))?))
        });
        if let Some((token, (variance, place))) = varies {
            self.obstacle(TokenRange::single(token), |at| varying(unit, variance, format!("the code {place} {at}")));
        }
    }

    pub(super) fn check_declaration(&mut self, variable: &Variable, named: &Expr) {
        let initialiser = variable.initializer.as_ref().filter(|value| value.constant().is_some());
        let tokens = initialiser.into_iter().flat_map(|value| self.unit().slice(value.tokens));
        if let Some(variance) = tokens.chain([self.unit().token(variable.token)]).find_map(|token| token.variance()) {
            let (name, unit) = (variable.name, self.unit());
            self.obstacle(named.tokens, |at| varying(unit, variance, format!("the declaration of `{name}` ({at})")));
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
            self.obstacle(tokens, |at| {
                Obstacle::undecided(format!(
                    "`{name}` ({at}) may not fit a thread's stack, which is smaller than the first thread's"
                ))
                .way_out("allocate it with `malloc`")
            });
        }
    }

    /// Refuses a loop whose threads would hide their state from the rest of the program, or miss its settings.
    pub(super) fn check_thread_state(&mut self) {
        let Needs { sets_errno, computes_reals, calls_library, .. } = self.needs;
        let uses = [
            (Role::Errno, sets_errno.is_some()),
            (Role::ClearedErrno, true),
            (Role::FloatingPoint, computes_reals),
            (Role::Locale, calls_library),
            (Role::Fork, true),
        ];
        for (role, _) in uses.into_iter().filter(|used| used.1) {
            let Some((holder, call)) = self.program.dependant(role, self.function) else { continue };
            let (unit, home) = (self.program.unit(holder.unit), self.program.unit(self.function.unit));
            let related = Related::new(unit, call.tokens, "here");
            let at = related.location.describe(home.file(home.token(self.traced.tokens.start).span.file));
            let name = call.direct_call().map(|call| call.0).unwrap_or_default();
            let why = match role {
                Role::Errno => format!(
                    "`{}` may set `errno`, of which each thread has its own, and it is read afterwards ({at})",
                    sets_errno.unwrap_or_default()
                ),
                Role::ClearedErrno => format!("starting threads may set `errno`, which is read afterwards ({at})"),
                Role::FloatingPoint => {
                    format!(
                        "the program calls `{name}` ({at}), and each thread has its own rounding mode and exception flags"
                    )
                }
                Role::Locale => format!("the program calls `{name}` ({at}), which sets the locale of one thread only"),
                Role::Fork => {
                    format!("the program calls `{name}` ({at}), after which OpenMP's threads may hang the child")
                }
            };
            self.out.thread_state.get_or_insert(Obstacle::undecided(why).at(related));
        }
    }
}
