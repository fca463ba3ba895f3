//! Works out what the sections of a lock and their callees need in order to run as transactions.

use std::collections::BTreeMap;

use parlens_syntax::TokenRange;
use parlens_syntax::control::{Access, Barrier, ENTRY, EXIT, Step, spread};
use parlens_syntax::ir::{Expr, ExprKind};

use super::body::Body;
use super::captured::Capture;
use super::catalogue::Transactions;
use super::enclosure::{CallKind, Cover, Piece, Wrapping};
use super::footprint::Footprint;
use super::frame::{Refusal, place};
use super::retry::lent;
use super::sections::Lock;
use super::variants::go_together;
use super::waiting;
use crate::facts::ids::FunctionId;
use crate::facts::shape::loops_in;

pub(crate) struct Guarded<'a> {
    pub covers: BTreeMap<FunctionId, Cover<'a>>,
    /// A section may hand data over to plain code.
    pub hands_over: bool,
}

/// Whether a place lies in a local that each attempt makes anew.
fn is_fresh(piece: &Piece, place: &Expr) -> bool {
    let declares = |id| piece.steps().any(|step| matches!(step.1, Step::Declare(own, _) if own == id));
    place
        .container()
        .is_some_and(|id| piece.body.unit.variable(id).is_local() && (piece.origin.is_some() || declares(id)))
}

impl<'a> Transactions<'_, 'a> {
    /// The barrier of an access, if it needs one. `is_written` tells the data that some transaction may write.
    fn barrier_of(
        &self,
        piece: &Piece<'a>,
        access: Access<'a>,
        is_written: &dyn Fn(Footprint) -> bool,
    ) -> Option<Barrier> {
        let (body, place) = (&*piece.body, access.place);
        let container = place.container().map(|id| (id, body.unit.variable(id)));
        let is_private = self.privacy(body, place).is_some();
        if is_private || piece.origin.is_some() && is_fresh(piece, place) {
            let is_restored = container.is_some_and(|own| own.1.is_register());
            return (access.write && !is_restored && !is_fresh(piece, place)).then_some(Barrier::Local);
        }
        let is_settled = || container.is_some_and(|own| self.is_settled(body, own.0));
        let is_plain = self.is_fixed_for_team(body, place)
            || !access.write && (is_settled() || !is_written(self.footprint(body, place)));
        (!is_plain).then_some(Barrier::Shared)
    }

    /// Refuses a loop that may wait for another thread, whose answer a transaction would never see.
    fn check_waits(&self, lock: &Lock<'a>, piece: &Piece<'a>) -> Result<(), Refusal> {
        let body = &piece.body;
        let takes = |id| {
            lock.crossings.contains_key(&id)
                || self.program.closure(id).iter().any(|own| lock.crossings.contains_key(&own))
        };
        for (_, found) in loops_in(body.function).into_iter().filter(|own| !waiting::advances(body, own.1)) {
            let mut inside =
                piece.steps().filter_map(|step| step.1.expr()).filter(|expr| found.tokens.contains(expr.anchor));
            let is_around = piece.origin.is_none()
                && lock
                    .sections
                    .iter()
                    .any(|one| one.body.id == body.id && found.tokens.contains(one.opening.tokens.start));
            let mut crossings = lock.crossings.get(&body.id).into_iter().flatten();
            let is_nested = piece.steps().any(
                |step| matches!(step.1, Step::Assume { condition, .. } if found.tokens.contains(condition.anchor)),
            ) && crossings.any(|one| found.tokens.contains(one.stmt.tokens.start))
                || piece.origin.is_some()
                    && lock
                        .crossings
                        .get(&body.id)
                        .into_iter()
                        .flatten()
                        .any(|one| found.tokens.contains(one.stmt.tokens.start));
            let listens =
                |expr: &Expr| expr.ty.qualifiers.volatile || self.targets(body.id, expr).into_iter().any(takes);
            if !is_around && (is_nested || inside.any(listens)) {
                return Err(format!("the loop at {} may wait for another thread", place(body, found.tokens.start)));
            }
        }
        Ok(())
    }

    /// A call that no abort can undo and that every path makes from one step to some others, with its reason.
    fn unavoidable(
        &self,
        lock: &Lock<'a>,
        piece: &Piece<'a>,
        (start, ends): (usize, &[usize]),
        lasting: &[(FunctionId, usize, Refusal)],
        reach: u32,
    ) -> Option<Refusal> {
        let body = &piece.body;
        let cause = |(at, step): (usize, Step<'a>)| {
            let own = lasting.iter().find(|own| (own.0, own.1) == (body.id, at)).map(|own| own.2.clone());
            let below = || {
                let [id] = self.targets(body.id, step.call()?)[..] else { return None };
                let callee = lock.pieces.iter().find(|own| own.origin.is_some() && own.body.id == id)?;
                self.unavoidable(lock, callee, (ENTRY, &[EXIT]), lasting, reach.checked_sub(1)?)
            };
            Some((at, own.or_else(below)?)).filter(|_| body.survives[at])
        };
        let causes = BTreeMap::from_iter(piece.steps().filter_map(cause));
        let reached = spread(&body.graph.next, [start], |at| !causes.contains_key(&at) && !ends.contains(&at));
        causes.into_values().next().filter(|_| !ends.iter().any(|&end| reached[end]))
    }

    fn check_builds(&self, lock: &Lock<'a>) -> Result<(), Refusal> {
        let is_named = |unit| lock.words.iter().any(|word| self.is_named_aside(unit, word));
        let mut ends = lock.sections.iter().flat_map(|one| {
            one.region.ends.iter().filter_map(move |&at| Some((one, one.body.step(at).call()?.anchor)))
        });
        let shared = |piece: &Piece<'a>| {
            let writes = piece.steps().filter_map(|step| step.1.access()).filter(|one| one.write);
            let mut shared =
                writes.filter(|one| !is_fresh(piece, one.place) && self.privacy(&piece.body, one.place).is_none());
            shared.any(|one| one.place.container().is_some_and(|id| self.mention_aside(&piece.body, id).is_some()))
        };
        let has_more = |unit| lock.crossings.is_empty() && self.leaves_out_directive(unit, "critical");
        if self.program.units().any(|unit| is_named(unit) || has_more(unit))
            || !ends.all(|(one, end)| go_together(one.body.unit, one.opening.tokens.start, end))
            || lock.pieces.iter().any(shared)
        {
            return Err("code that this build leaves out may run in a section, or use the lock or its data".into());
        }
        Ok(())
    }

    pub(crate) fn guarded(&self, lock: &Lock<'a>) -> Result<Guarded<'a>, Refusal> {
        lock.doubt.clone().map_or(Ok(()), Err)?;
        lock.sections.first().ok_or("none of its sections can run")?;
        for (at, piece) in lock.pieces.iter().enumerate() {
            let (body, section) = (&piece.body, lock.sections.get(at));
            if section.is_some_and(|own| self.is_enclosed(body.id) || body.layout.open[own.region.begin]) {
                return Err(format!("`{}` can run inside a transaction already", body.function.name));
            }
            self.check_piece(piece, section.map_or(body.function.tokens, |own| own.extent()))?;
        }
        let writes = self.writes(&lock.pieces, &is_fresh);
        let is_written = |own: Footprint| !self.users.is_empty() || writes.iter().any(|write| write.meets(&own));
        let is_inside =
            |body: &Body<'a>, at| lock.pieces.iter().any(|piece| piece.body.id == body.id && piece.steps.contains(&at));
        let allocates = |body: &Body<'a>, call: &Expr| self.library_name(body.id, call) == "malloc";
        let capture = Capture { facts: self, is_inside: &is_inside, allocates: &allocates };
        let (mut covers, mut lasting) = (BTreeMap::<_, Cover>::new(), Vec::new());
        for piece in &lock.pieces {
            let (body, cover) = (&*piece.body, covers.entry(piece.body.id).or_default());
            for (at, step) in piece.steps() {
                let refusal = |tokens: TokenRange, what| self.refusal(piece, tokens, what);
                if let Some(access) = step
                    .access()
                    .filter(|own| own.place.root().is_some() || super::data::pointer_of(own.place).is_some())
                {
                    if access.place.ty.qualifiers.atomic {
                        return Err(refusal(
                            access.place.tokens,
                            "is atomic, and an abort cannot undo what other threads have seen of it",
                        ));
                    }
                    if let Some(barrier) = self.barrier_of(piece, access, &is_written)
                        && !capture.holds(body, at, access)
                    {
                        self.add_barrier(body, (access, barrier), cover);
                    }
                }
                let Some(call) = step.call() else { continue };
                let is_free = |&(pointer, write): &(&Expr, bool)| {
                    matches!(pointer.without_casts().kind, ExprKind::String | ExprKind::Int(_))
                        || lent(pointer).is_some_and(|place| is_fresh(piece, place))
                        || !write && !is_written(self.footprint_behind(body, pointer))
                };
                let why = match self.call_kind(body, at, call).map_err(|what| refusal(call.tokens, what))? {
                    CallKind::Harmless | CallKind::Abort => continue,
                    CallKind::Memory(touched, _) if touched.iter().all(is_free) => continue,
                    CallKind::Allocation(name, _) | CallKind::Memory(_, Some(name)) => {
                        cover.wrappings.push((call, Wrapping::Rename(name)));
                        continue;
                    }
                    CallKind::Memory(..) => "touches memory without barriers",
                    CallKind::Lasting(why, _) => why,
                };
                cover.wrappings.push((call, Wrapping::Irrevocable));
                lasting.push((body.id, at, refusal(call.tokens, why)));
            }
            self.check_waits(lock, piece)?;
        }
        // Such a section would always run alone, and stop every other transaction.
        for (section, piece) in lock.sections.iter().zip(&lock.pieces).filter(|_| !lasting.is_empty()) {
            let ends = (section.region.begin, &section.region.ends[..]);
            self.unavoidable(lock, piece, ends, &lasting, 4).map_or(Ok(()), Err)?;
        }
        let is_whole = |id: &FunctionId| {
            self.program.unit(id.unit).problems.is_empty() && (!lock.is_external || self.program.is_complete(id.unit))
        };
        if !covers.keys().all(is_whole) {
            return Err("code that is not here may hold more of its sections; after `parlens profile`, all files of the program are read".into());
        }
        let hands_over = self.check_unlocked(lock, &covers)?;
        self.check_builds(lock)?;
        Ok(Guarded { covers, hands_over })
    }
}
