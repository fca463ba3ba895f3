//! The code that would run in a transaction that does not exist yet, callees included, and what each of its calls to
//! the library would take. The conversions of locks and of loops share it.

use std::rc::Rc;

use parlens_syntax::control::{Access, Barrier, Step};
use parlens_syntax::ir::{Expr, ExprKind};
use parlens_syntax::{Intrinsic, Node, TokenRange};

use super::body::Body;
use super::calls::called;
use super::catalogue::Transactions;
use super::footprint::Footprint;
use super::format;
use super::frame::{Refusal, place};
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::{Effect, Hazard, listed};

/// Output that never waits for a reader in the program.
const OUTPUT: &str = "printf fprintf puts fputs putc fputc putchar fwrite fflush perror";

/// Some steps of one function: all of them for a callee.
pub(crate) struct Piece<'a> {
    pub body: Rc<Body<'a>>,
    pub steps: Vec<usize>,
    /// For a callee, the function whose own text leads to it, and the call there.
    pub origin: Option<(FunctionId, &'a Expr)>,
}

impl<'a> Piece<'a> {
    pub fn steps(&self) -> impl Iterator<Item = (usize, Step<'a>)> {
        self.steps.iter().map(|&at| (at, self.body.step(at)))
    }
}

/// What is written around a call or an expression, besides a barrier.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wrapping {
    /// The call goes to the runtime's function of this name.
    Rename(&'static str),
    Irrevocable,
    /// The index is checked against this length.
    Within(u64),
    /// The pointer leads to a local, which the runtime reads plainly.
    Own,
    /// The operand of an update is worked out before the place is read, since it may change that.
    OperandFirst,
    /// The addition waits for the commit.
    Add,
}

/// What one function needs in order to run in a transaction.
#[derive(Default)]
pub(crate) struct Cover<'a> {
    pub accesses: Vec<(Access<'a>, Barrier)>,
    pub wrappings: Vec<(&'a Expr, Wrapping)>,
}

impl Cover<'_> {
    pub fn is_empty(&self) -> bool {
        self.accesses.is_empty() && self.wrappings.is_empty()
    }
}

/// A call, as a transaction sees it.
pub(crate) enum CallKind<'a> {
    /// It is pure, or its callees are pieces of their own.
    Harmless,
    /// It ends the program because of a fault.
    Abort,
    /// The runtime has a function of this name for it. It reads the pointer, if there is one.
    Allocation(&'static str, Option<&'a Expr>),
    /// It touches what these arguments point to, each with whether it writes. The runtime may have a function for it.
    Memory(Vec<(&'a Expr, bool)>, Option<&'static str>),
    /// No abort can undo it, for this reason. It may write behind these arguments.
    Lasting(&'static str, Vec<&'a Expr>),
}

fn own_name(name: &str) -> Option<&'static str> {
    let names = "TM_MALLOC TM_FREE TM_CALLOC TM_STRDUP TM_MEMCPY TM_MEMMOVE TM_MEMSET TM_MEMCMP TM_STRCMP TM_STRNCMP \
        TM_STRLEN TM_STRCPY";
    names.split_whitespace().find(|own| own[3..].eq_ignore_ascii_case(name))
}

impl<'a> Transactions<'_, 'a> {
    /// A refusal that names a step of a piece, and the call that leads to it.
    pub fn refusal(&self, piece: &Piece<'a>, tokens: TokenRange, what: &str) -> Refusal {
        let from = piece.origin.map(|(id, call)| {
            let caller = self.body(id);
            format!(", reached from {},", place(&caller, call.anchor))
        });
        let body = &piece.body;
        format!("`{}` at {}{} {what}", body.unit.text(tokens), place(body, tokens.start), from.unwrap_or_default())
    }

    /// `roots`, and then each function that they can call and live through. `is_dropped` tells the steps that the
    /// conversion removes.
    pub fn enclosure(&self, roots: Vec<Piece<'a>>, is_dropped: &dyn Fn(&Body<'a>, Step<'a>) -> bool) -> Vec<Piece<'a>> {
        let (mut pieces, mut next) = (roots, 0);
        while let Some(piece) = pieces.get_mut(next) {
            let (body, origin) = (piece.body.clone(), piece.origin);
            piece.steps.retain(|&at| !is_dropped(&body, body.step(at)));
            let lasts = |step: &(usize, Step)| body.survives[step.0];
            for call in Vec::from_iter(piece.steps().filter(lasts).filter_map(|step| step.1.call())) {
                for id in self.targets(body.id, call).into_iter().filter(|&id| self.linked(body.id, id)) {
                    if !pieces.iter().any(|known| known.origin.is_some() && known.body.id == id) {
                        let callee = self.body(id);
                        let steps = callee.steps().map(|step| step.0).collect();
                        pieces.push(Piece { body: callee, steps, origin: origin.or(Some((body.id, call))) });
                    }
                }
            }
            next += 1;
        }
        pieces
    }

    /// Refuses a piece that is not understood, is not the same in every build, or has transactions already.
    pub fn check_piece(&self, piece: &Piece<'a>, tokens: TokenRange) -> Result<(), Refusal> {
        let body = &piece.body;
        let whole = |what: &str| Err(format!("`{}` at {} {what}", body.function.name, place(body, tokens.start)));
        if body.is_partial() {
            return whole("was not fully understood");
        } else if body
            .unit
            .pragmas_within(TokenRange::new(tokens.start + 1, tokens.end))
            .iter()
            .any(|one| one.is_openmp())
        {
            return whole("has an OpenMP directive there");
        } else if self.aside(body, tokens).acts() {
            return whole("has code there that this build leaves out");
        }
        for (_, step) in piece.steps() {
            let is_own = |call: &Expr| Intrinsic::of(call).is_some() || called(call).starts_with("parlens_stm_");
            match step {
                Step::Declare(id, _) if body.unit.variable(id).has_cleanup => {
                    let name = TokenRange::single(body.unit.variable(id).token);
                    return Err(self.refusal(piece, name, "has a cleanup, which an abort would skip"));
                }
                _ if step.access().is_some_and(|one| one.barrier != Barrier::Plain)
                    || step.call().is_some_and(is_own) =>
                {
                    let tokens = step.expr().map_or(tokens, |expr| expr.tokens);
                    return Err(self.refusal(piece, tokens, "is part of a transaction already"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What a call at a step would take. An error says why no transaction can hold it.
    pub fn call_kind(&self, body: &Body<'a>, at: usize, call: &'a Expr) -> Result<CallKind<'a>, &'static str> {
        const UNDONE: &str = "has an effect that an abort cannot undo";
        let ExprKind::Call { arguments, .. } = &call.kind else { return Ok(CallKind::Harmless) };
        let (name, target) = (self.library_name(body.id, call), self.program.target(body.id.unit, call));
        let pointers = || arguments.iter().filter(|value| value.ty.target().is_some());
        let is_plain_format = || {
            let text = arguments.get(usize::from(name == "fprintf"));
            text.and_then(|text| format::arguments(&format::literal(body.unit.slice(text.tokens))?)).is_some()
        };
        Ok(match (self.hazard(body.id, call), target) {
            (_, Some(Callee::Library(Effect::Abort))) => CallKind::Abort,
            (_, Some(Callee::Library(Effect::Pure | Effect::Identity | Effect::Table))) => CallKind::Harmless,
            (Some(Hazard::Wait | Hazard::Lock), _) => return Err("waits, which a transaction must not do"),
            _ if !body.survives[at] && !name.contains("jmp") && name != "pthread_exit" => {
                CallKind::Lasting(UNDONE, Vec::new())
            }
            (Some(Hazard::InputOutput), _) if listed(OUTPUT, name) => {
                let writes = name.ends_with("printf") && !is_plain_format();
                CallKind::Lasting("does I/O, which an abort would repeat", pointers().filter(|_| writes).collect())
            }
            (Some(Hazard::InputOutput), _) => return Err("does I/O, which may wait and which an abort would repeat"),
            (Some(Hazard::Allocate | Hazard::Free), _) => match own_name(name) {
                Some(own) => CallKind::Allocation(own, arguments.first().filter(|_| name == "strdup")),
                None => CallKind::Lasting(UNDONE, pointers().collect()),
            },
            (Some(Hazard::Random), _) => CallKind::Lasting(UNDONE, pointers().collect()),
            (Some(_), _) => return Err(UNDONE),
            (_, Some(Callee::Library(Effect::Memory(touches)))) if !name.contains("va_") => {
                let touched = touches.iter().filter_map(|touch| Some((arguments.get(touch.argument)?, touch.write)));
                CallKind::Memory(touched.collect(), own_name(name))
            }
            (_, Some(Callee::Library(Effect::Format))) => CallKind::Lasting(UNDONE, pointers().collect()),
            (_, Some(Callee::Library(Effect::ThreadQuery))) => CallKind::Harmless,
            (_, Some(Callee::Defined(_))) => CallKind::Harmless,
            (_, None) if !self.is_unseen(body.id, call) => CallKind::Harmless,
            _ => return Err("has an effect that is not known"),
        })
    }

    /// The barrier of an access, and what else it takes.
    pub fn add_barrier(&self, body: &Body<'a>, (access, barrier): (Access<'a>, Barrier), cover: &mut Cover<'a>) {
        let writes = |id| {
            let callee = self.body(id);
            let is_local = |place: &Expr| place.container().is_some_and(|id| callee.unit.variable(id).is_local());
            callee.steps().any(|(at, step)| match step {
                Step::Access(own) => own.write && !is_local(own.place),
                Step::Call(call) => {
                    !matches!(self.call_kind(&callee, at, call), Ok(CallKind::Harmless | CallKind::Abort))
                        || call.direct_call().is_none()
                }
                _ => false,
            })
        };
        let acts = |call: &Expr| {
            self.targets(body.id, call).into_iter().any(|id| writes(id) || self.program.closure(id).iter().any(writes))
        };
        if matches!(&access.whole.kind, ExprKind::Assign { op: Some(_), value, .. } if access.write && Node::Expr(value).any_expr(&acts))
        {
            cover.wrappings.push((access.whole, Wrapping::OperandFirst));
        }
        cover.accesses.push((access, barrier));
    }

    /// All that some pieces may write, other than locals that `is_own` by name.
    pub fn writes(&self, pieces: &[Piece<'a>], is_own: &dyn Fn(&Piece<'a>, &Expr) -> bool) -> Vec<Footprint> {
        let mut all = Vec::new();
        for (piece, (at, step)) in pieces.iter().flat_map(|piece| piece.steps().map(move |step| (piece, step))) {
            let behind =
                |pointers: Vec<&Expr>| pointers.iter().map(|one| self.footprint_behind(&piece.body, one)).collect();
            let found = match (step, step.call().map(|call| self.call_kind(&piece.body, at, call))) {
                (Step::Access(access), _) if access.write && !is_own(piece, access.place) => {
                    vec![self.footprint(&piece.body, access.place)]
                }
                // The runtime fills these blocks through barriers.
                (Step::Call(call), Some(Ok(CallKind::Allocation("TM_CALLOC" | "TM_STRDUP", _)))) => behind(vec![call]),
                (_, Some(Ok(CallKind::Memory(touched, _)))) => {
                    behind(touched.into_iter().filter(|own| own.1).map(|own| own.0).collect())
                }
                (Step::Call(call), Some(Ok(CallKind::Lasting(_, written)))) => {
                    behind(written.into_iter().chain(Some(call).filter(|call| call.ty.is_pointer())).collect())
                }
                _ => Vec::new(),
            };
            for footprint in found {
                if !all.contains(&footprint) {
                    all.push(footprint);
                }
            }
        }
        all
    }
}
