//! Works out what the iterations of a loop need in order to run ahead of their turn, as ordered transactions.
//!
//! Every write that is not to a local of the iteration is buffered, and every read that one of them may reach is
//! validated. Whatever else has an effect waits for the turn.

use std::collections::BTreeMap;

use parlens_syntax::control::{Access, Barrier, Step};
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, LoopKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, TokenRange};

use super::aliases::Written;
use super::body::Body;
use super::calls::called;
use super::catalogue::Transactions;
use super::data::{argument, pointer_of};
use super::enclosure::{CallKind, Cover, Piece, Wrapping};
use super::fitness::{fits, is_discarded};
use super::footprint::Footprint;
use super::frame::{Refusal, place, token};
use super::own::Own;
use super::threads::teams_around;
use crate::facts::identity::LoopRef;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::library::{Effect, listed, sets_errno};
use crate::facts::shape::jumps;

/// The functions that show state which each thread has for itself.
const THREAD_STATE: &str = "fesetround fesetenv feenableexcept fetestexcept fegetexceptflag feholdexcept uselocale \
    __builtin_ia32_ldmxcsr _mm_setcsr";

pub(crate) struct Ahead<'a> {
    pub covers: BTreeMap<FunctionId, Cover<'a>>,
    /// The variables that the loop's step changes.
    pub stepped: Vec<VariableId>,
    /// Those that are declared before the loop and that each thread copies: with their values, and without.
    pub copied: Vec<VariableId>,
    pub private: Vec<VariableId>,
}

fn steps_in(body: &Body, tokens: TokenRange) -> Vec<usize> {
    body.steps().filter(|step| token(body, step.1).is_some_and(|at| tokens.contains(at))).map(|step| step.0).collect()
}

fn written_variables(piece: &Piece) -> Vec<VariableId> {
    let writes = piece.steps().filter_map(|step| step.1.access()).filter(|own| own.write);
    let mut all = Vec::from_iter(writes.filter_map(|own| own.place.variable()));
    all.sort_unstable();
    all.dedup();
    all
}

/// Whether an update adds in the variable's own type, so that the addition can be made later with the same result.
fn is_plain_addition(body: &Body, access: Access) -> bool {
    let own = &access.place.ty;
    let amount = match &access.whole.kind {
        ExprKind::Step { .. } => None,
        ExprKind::Assign { op: Some(BinaryOp::Add | BinaryOp::Subtract), value, .. } => Some(&value.ty),
        _ => return false,
    };
    let is_exact = match own.kind {
        TypeKind::Int { .. } => amount.is_none_or(|ty| ty.is_integer()),
        TypeKind::Float { .. } => amount.is_none_or(|ty| own.common(ty).kind == own.kind),
        _ => false,
    };
    is_exact && fits(body.unit, access.place) && is_discarded(body, access.whole)
}

struct Walk<'w, 'p, 'a> {
    facts: &'w Transactions<'p, 'a>,
    own: Own<'w, 'p, 'a>,
    writes: Vec<Footprint>,
    /// The reads that are no part of a plain addition, and the writes likewise.
    others: Vec<Footprint>,
    /// What `tx-plain-access` would take the transactions to write.
    reported: Written,
}

impl<'a> Walk<'_, '_, 'a> {
    fn is_written(&self, own: &Footprint) -> bool {
        self.writes.iter().any(|write| write.meets(own))
    }

    fn access(&self, body: &Body<'a>, access: Access<'a>, cover: &mut Cover<'a>) -> Result<(), &'static str> {
        let (facts, place) = (self.facts, access.place);
        let behind = pointer_of(place).and_then(|pointer| self.own.behind(body, pointer));
        if self.own.names(body, place) || behind.is_some_and(|own| own.0) {
            let bounds = if access.write { self.own.bounds(body, place) } else { Some(Vec::new()) };
            let bounds = bounds.ok_or("is written in a local whose bounds are not known there")?;
            cover.wrappings.extend(bounds.into_iter().map(|(index, length)| (index, Wrapping::Within(length))));
            return Ok(());
        } else if place.ty.qualifiers.volatile || place.ty.qualifiers.atomic {
            return Err("is volatile or atomic, so the time of each access may matter");
        } else if place.container().is_some_and(|id| facts.program.is_per_thread(body.id.unit, id)) {
            return Err("is another variable in each thread");
        }
        let footprint = facts.footprint(body, place);
        let is_reported = || behind.is_none() && self.reported.overlaps(facts, &facts.data(body, place));
        if !access.write && !self.is_written(&footprint) && !is_reported() {
            return Ok(());
        } else if behind.is_some() {
            return Err("may be in a local of the iteration, or in shared data");
        }
        facts.add_barrier(body, (access, Barrier::Shared), cover);
        if access.write && is_plain_addition(body, access) && !self.others.iter().any(|other| other.meets(&footprint)) {
            cover.wrappings.push((access.whole, Wrapping::Add));
        }
        Ok(())
    }

    /// The wrappings of a call that touches memory. `None` if it has to wait for the turn.
    fn memory(
        &self,
        body: &Body<'a>,
        call: &'a Expr,
        touched: &[(&'a Expr, bool)],
        name: Option<&'static str>,
    ) -> Option<Vec<(&'a Expr, Wrapping)>> {
        let (mut is_shared, mut fills_own, mut own_sources) = (false, false, Vec::new());
        for &(pointer, write) in touched.iter().filter(|own| own.0.without_casts().constant() != Some(0)) {
            match (self.own.behind(body, pointer), write) {
                (Some((true, _)), false) => own_sources.push((pointer, Wrapping::Own)),
                (Some((true, room)), true) => {
                    let size = match called(call).trim_start_matches("__builtin_") {
                        "memset" | "memcpy" | "memmove" | "strncpy" => argument(call, 2)?.constant()?,
                        other if other.starts_with("str") && !other.starts_with("strto") || other == "bzero" => {
                            return None;
                        }
                        _ => pointer.ty.target()?.size(&body.unit.records)?.into(),
                    };
                    fills_own = (0..=i128::from(room)).contains(&size).then_some(true)?;
                }
                (own, _) if write || self.is_written(&self.facts.footprint_behind(body, pointer)) => {
                    is_shared = own.is_none().then_some(true)?;
                }
                _ => {}
            }
        }
        match (is_shared, fills_own) {
            (false, _) => Some(Vec::new()),
            (_, true) => {
                matches!(name, Some("TM_MEMCPY" | "TM_MEMMOVE")).then(|| vec![(call, Wrapping::Rename("TM_FETCH"))])
            }
            _ => Some([own_sources, vec![(call, Wrapping::Rename(name?))]].concat()),
        }
    }

    fn call(&self, body: &Body<'a>, at: usize, call: &'a Expr, cover: &mut Cover<'a>) -> Result<(), &'static str> {
        let target = self.facts.program.target(body.id.unit, call);
        let wrappings = match self.facts.call_kind(body, at, call)? {
            _ if target.is_none() => {
                return Err("is a call through a pointer, which a stale value could send anywhere");
            }
            _ if target == Some(Callee::Library(Effect::ThreadQuery)) => return Err("differs between threads"),
            CallKind::Harmless => Some(Vec::new()),
            CallKind::Allocation(name, text) => {
                let own = text.filter(|text| self.own.behind(body, text).is_some_and(|own| own.0));
                Some(
                    own.map(|text| (text, Wrapping::Own)).into_iter().chain([(call, Wrapping::Rename(name))]).collect(),
                )
            }
            CallKind::Memory(touched, name) => self.memory(body, call, &touched, name),
            CallKind::Abort | CallKind::Lasting(..) => None,
        };
        cover.wrappings.extend(wrappings.unwrap_or_else(|| vec![(call, Wrapping::Irrevocable)]));
        Ok(())
    }
}

impl<'a> Transactions<'_, 'a> {
    /// Refuses a loop whose place or form does not let threads take its iterations.
    fn check_loop(&self, body: &Body<'a>, of: LoopRef<'a>) -> Result<(), Refusal> {
        let start = of.found.tokens.start;
        if of.found.kind != LoopKind::For || of.found.condition.is_none() || of.found.step.is_none() {
            return Err("it is not a `for` loop with a test and a step".into());
        } else if let Some(jump) = jumps(of.found, &body.function.body).first() {
            return Err(format!("{} jumps in or out", place(body, jump.stmt.tokens.start)));
        } else if teams_around(body, start) > 0 || !body.unit.pragmas_before(start).is_empty() {
            return Err("it has a pragma, or is in a parallel region".into());
        } else if self.is_enclosed(body.id) || steps_in(body, of.found.tokens).iter().any(|&at| body.layout.open[at]) {
            return Err("it can run inside a transaction".into());
        } else if body.unit.dialect.is_c89 || self.program.may_resume(body.id) {
            return Err("its function is C89, or uses `setjmp`".into());
        }
        Ok(())
    }

    /// Refuses if the program can tell which thread has called a library function.
    fn check_thread_state(&self, pieces: &[Piece<'a>]) -> Result<(), Refusal> {
        let calls = |wanted: &dyn Fn(&str) -> bool| {
            self.program.functions().into_iter().any(|id| {
                let body = Node::Stmt(&self.program.function(id).body);
                body.any_expr(&|call| wanted(called(call))) && {
                    let body = self.body(id);
                    !body.unit.token(body.function.tokens.start).system
                        && body
                            .steps()
                            .any(|(at, step)| body.survives[at] && step.call().is_some_and(|own| wanted(called(own))))
                }
            })
        };
        let sets = |piece: &Piece<'a>| {
            piece.steps().filter_map(|step| step.1.call()).any(|call| {
                match self.program.target(piece.body.id.unit, call) {
                    Some(Callee::Library(effect)) => sets_errno(called(call), effect),
                    _ => false,
                }
            })
        };
        if calls(&|name| !name.is_empty() && listed(THREAD_STATE, name)) {
            return Err(
                "the program uses the floating-point environment or a locale, which each thread has for itself".into(),
            );
        } else if pieces.iter().any(sets) && calls(&|name| name == "__errno_location" || name == "perror") {
            return Err("it may set `errno`, which the program reads and each thread has for itself".into());
        }
        Ok(())
    }

    pub(crate) fn ahead(&self, of: LoopRef<'a>) -> Result<Ahead<'a>, Refusal> {
        let (body, found, program) = (self.body(of.function), of.found, self.program);
        self.check_loop(&body, of)?;
        let piece = |tokens| Piece { body: body.clone(), steps: steps_in(&body, tokens), origin: None };
        let header = piece(TokenRange::new(found.tokens.start, found.body.tokens.start));
        let pieces = self.enclosure(vec![piece(found.body.tokens)], &|_, _| false);
        self.check_piece(&header, found.tokens)?;
        for piece in &pieces {
            let (own, tokens) =
                (&piece.body, if piece.origin.is_some() { piece.body.function.tokens } else { found.tokens });
            self.check_piece(piece, tokens)?;
            let is_written = own.unit.source(own.unit.span(tokens)).windows(7).any(|word| word == b"assert(");
            if piece.origin.is_some() && own.id == body.id {
                return Err("it can run inside itself".into());
            } else if is_written && !own.unit.slice(tokens).iter().any(|word| word.text.contains("assert")) {
                return Err(format!(
                    "another build has an assertion in `{}`, which a stale value could fail",
                    own.function.name
                ));
            }
        }
        self.check_thread_state(&pieces)?;

        let is_outer = |&id: &VariableId| !found.tokens.contains(body.unit.variable(id).token);
        let is_spent = |&id: &VariableId| {
            body.unit.variable(id).is_register() && !program.is_live_after(body.id, found, id, false)
        };
        let (counters, changed) = (written_variables(&header), written_variables(&pieces[0]));
        let is_tested = |&id: &VariableId| {
            header.steps().filter_map(|step| step.1.access()).any(|own| own.place.variable() == Some(id))
        };
        let private = Vec::from_iter(changed.iter().copied().filter(|id| {
            is_outer(id)
                && !is_tested(id)
                && body.unit.variable(*id).is_register()
                && !program.is_live_before(body.id, &found.body, *id)
                && !program.is_live_after(body.id, found, *id, true)
        }));
        if let Some(&id) = counters
            .iter()
            .find(|id| changed.contains(id) || !body.unit.variable(**id).is_register() || is_outer(id) && !is_spent(id))
        {
            return Err(format!(
                "`{}` is also changed in the body, or may be read after the loop",
                body.unit.variable(id).name
            ));
        }

        let own = Own::of(self, &pieces, &found.body, &private)?;
        let is_own = |piece: &Piece<'a>, place: &Expr| {
            own.names(&piece.body, place)
                || pointer_of(place).and_then(|pointer| own.behind(&piece.body, pointer)).is_some_and(|own| own.0)
        };
        let (writes, mut shared, mut others) = (self.writes(&pieces, &is_own), Vec::new(), Vec::new());
        for (piece, (at, step)) in pieces.iter().flat_map(|piece| piece.steps().map(move |step| (piece, step))) {
            let body = &*piece.body;
            if let Some(access) = step.access().filter(|access| !is_own(piece, access.place)) {
                shared.extend(access.write.then_some((body, access)));
                others.extend((!is_plain_addition(body, access)).then(|| self.footprint(body, access.place)));
            } else if let Some(call @ Expr { kind: ExprKind::Call { arguments, .. }, .. }) = step.call()
                && !matches!(self.call_kind(body, at, call), Ok(CallKind::Harmless))
            {
                let pointers = arguments.iter().chain([call]).filter(|value| value.ty.target().is_some());
                others.extend(pointers.map(|pointer| self.footprint_behind(body, pointer)));
            }
        }
        let walk = Walk { facts: self, own, writes, others, reported: Written::by(self, &shared) };
        // Every thread works out the whole header, at a time of its own.
        for (_, step) in header.steps() {
            let is_fixed = match step {
                Step::Access(access) if access.place.variable().is_some_and(|id| counters.contains(&id)) => true,
                Step::Access(Access { place, write, .. }) => {
                    let is_per_thread = place.container().is_some_and(|id| program.is_per_thread(body.id.unit, id));
                    !write
                        && !is_per_thread
                        && !place.ty.qualifiers.volatile
                        && !place.ty.qualifiers.atomic
                        && !walk.is_written(&self.footprint(&body, place))
                }
                Step::Call(call) => program.target(body.id.unit, call) == Some(Callee::Library(Effect::Pure)),
                _ => true,
            };
            if let Some(expr) = step.expr().filter(|_| !is_fixed) {
                return Err(self.refusal(
                    &header,
                    expr.tokens,
                    "is in the loop's header, and may change while the loop runs",
                ));
            }
        }
        let mut covers = BTreeMap::<_, Cover>::new();
        for piece in &pieces {
            let (body, cover) = (&*piece.body, covers.entry(piece.body.id).or_default());
            for (at, step) in piece.steps() {
                let outcome = match step {
                    Step::Access(access) => walk.access(body, access, cover).map_err(|why| (access.place.tokens, why)),
                    Step::Call(call) => walk.call(body, at, call, cover).map_err(|why| (call.tokens, why)),
                    Step::Declare(id, _) if body.unit.variable(id).ty.size(&body.unit.records).is_none() => {
                        Err((TokenRange::single(body.unit.variable(id).token), "has a variable size"))
                    }
                    _ => Ok(()),
                };
                outcome.map_err(|(tokens, why)| self.refusal(piece, tokens, why))?;
            }
        }
        let stepped = found.step.as_ref().map(|step| written_variables(&piece(step.tokens))).unwrap_or_default();
        let is_set = |id: &VariableId| {
            let mut steps =
                header.steps().filter_map(|step| step.1.access()).filter(|own| own.place.variable() == Some(*id));
            steps.next().is_some_and(|first| {
                first.write && found.init.as_ref().is_some_and(|init| init.tokens.contains(first.whole.anchor))
            })
        };
        if found.condition.as_ref().is_some_and(|test| !written_variables(&piece(test.tokens)).is_empty()) {
            return Err("its test changes a variable".into());
        }
        let (set, copied): (Vec<_>, _) = counters.iter().copied().filter(is_outer).partition(is_set);
        Ok(Ahead { covers, stepped, copied, private: [set, private.clone()].concat() })
    }
}
