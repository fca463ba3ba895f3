//! Tells the storage that one iteration of an ordered loop has to itself from all other.
//!
//! An attempt that runs ahead buffers its shared writes, and writes its own locals at once. So no pointer may lead to
//! both kinds, and a stale value must not take a write out of a local's bounds.

use parlens_syntax::control::{Step, is_place};
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Length, Type, TypeKind};
use parlens_syntax::{Node, TokenRange};
use rustc_hash::FxHashMap;

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, base_of, pointer_of};
use super::enclosure::Piece;
use super::fitness::is_discarded;
use super::footprint::selections;
use super::frame::Refusal;
use super::retry::lent;
use crate::facts::ids::{Callee, FunctionId};

/// What a pointer variable is given.
#[derive(Clone, Copy, PartialEq)]
struct Pointer {
    /// The fewest elements that lie at its value, or 0 if that is not known.
    room: u64,
    /// It may also lead to shared data.
    is_mixed: bool,
}

pub(crate) struct Own<'o, 'p, 'a> {
    facts: &'o Transactions<'p, 'a>,
    /// The loop's body, and then its callees.
    pieces: &'o [Piece<'a>],
    tokens: TokenRange,
    /// The variables outside the body of which each thread has a copy.
    private: &'o [VariableId],
    pointers: FxHashMap<(FunctionId, VariableId), Pointer>,
}

fn length(ty: &Type) -> Option<u64> {
    if let TypeKind::Array(_, Length::Fixed(length)) = ty.kind { Some(length) } else { None }
}

impl<'o, 'p, 'a> Own<'o, 'p, 'a> {
    pub fn of(
        facts: &'o Transactions<'p, 'a>,
        pieces: &'o [Piece<'a>],
        body: &'a Stmt,
        private: &'o [VariableId],
    ) -> Result<Self, Refusal> {
        let mut own = Own { facts, pieces, tokens: body.tokens, private, pointers: FxHashMap::default() };
        while own.spread() {}
        for piece in pieces {
            let code = Node::Stmt(if piece.origin.is_some() { &piece.body.function.body } else { body });
            let mut lost = None;
            code.walk(&mut |parent| {
                parent.children(&mut |child| {
                    if let Node::Expr(child) = child {
                        lost = lost.or(Some(child).filter(|child| own.escapes(&piece.body, parent, child)));
                    }
                });
            });
            if let Some(lost) = lost {
                return Err(facts.refusal(
                    piece,
                    lost.tokens,
                    "is the address of a local, and goes where it is not followed",
                ));
            }
        }
        Ok(own)
    }

    fn has_variable(&self, body: &Body, id: VariableId) -> bool {
        let variable = body.unit.variable(id);
        let is_callee = body.id != self.pieces[0].body.id;
        variable.is_local() && (is_callee || self.tokens.contains(variable.token) || self.private.contains(&id))
    }

    /// Whether a place lies by name in a local of the iteration, or in a value that has no name.
    pub fn names(&self, body: &Body, place: &Expr) -> bool {
        place.container().map_or(pointer_of(place).is_none(), |id| self.has_variable(body, id))
    }

    fn pointer(&self, body: &Body, value: &Expr) -> Option<Pointer> {
        let base = base_of(value);
        let found = match (lent(base), &base.kind) {
            (_, ExprKind::String) => return None,
            (Some(place), _) => {
                let through = pointer_of(place).and_then(|inner| self.pointer(body, inner));
                (through.is_some() || self.names(body, place)).then_some(())?;
                let is_fixed = |part: &Expr| match &part.kind {
                    ExprKind::Index { base, index } => base.ty.is_array() && index.constant().is_some(),
                    _ => true,
                };
                let is_whole = selections(place).all(is_fixed) && through.is_none_or(|inner| inner.room > 0);
                let room = if base.ty.is_array() { length(&base.ty).unwrap_or(0) } else { 1 };
                Pointer { room: if is_whole { room } else { 0 }, is_mixed: through.is_some_and(|inner| inner.is_mixed) }
            }
            (_, &ExprKind::Variable(id)) => *self.pointers.get(&(body.id, id))?,
            _ => return None,
        };
        Some(if std::ptr::eq(base, value) { found } else { Pointer { room: 0, ..found } })
    }

    /// Gives each pointer variable what its values say. Tells whether that changed anything.
    fn spread(&mut self) -> bool {
        let mut has_changed = false;
        for piece in self.pieces {
            let body = &*piece.body;
            let declared = piece.steps().filter_map(|step| match step.1 {
                Step::Declare(id, _) => Some(id),
                _ => None,
            });
            let outer = if piece.origin.is_some() { &body.function.parameters[..] } else { self.private };
            for id in declared.chain(outer.iter().copied()).filter(|&id| body.unit.variable(id).ty.is_pointer()) {
                let mut values = Vec::from_iter(body.definitions(id).iter().flatten().map(|&value| (body, value)));
                for caller in self.pieces.iter().filter(|_| piece.origin.is_some()) {
                    let calls = caller.steps().filter_map(|step| step.1.call());
                    let calls = calls.filter(|call| self.facts.targets(caller.body.id, call).contains(&body.id));
                    values.extend(calls.filter_map(|call| Some((&*caller.body, argument(call, body.parameter(id)?)?))));
                }
                values.retain(|own| own.1.without_casts().constant() != Some(0));
                let is_unset = body.steps().any(|step| matches!(step.1, Step::Declare(own, None) if own == id));
                let is_exact = !is_unset && body.definitions(id).iter().all(Option::is_some);
                let size = |body: &Body, ty: &Type| ty.target().and_then(|to| to.size(&body.unit.records));
                let own = Vec::from_iter(values.iter().filter_map(|&(from, value)| {
                    let fits = is_exact && size(from, &value.ty) == size(body, &body.unit.variable(id).ty);
                    self.pointer(from, value).map(|own| if fits { own } else { Pointer { room: 0, ..own } })
                }));
                let is_shared =
                    |&(from, value): &(&Body, &Expr)| self.pointer(from, value).is_none_or(|own| own.is_mixed);
                if let Some(room) = own.iter().map(|own| own.room).min() {
                    let found = Pointer { room, is_mixed: values.iter().any(is_shared) };
                    let known = self.pointers.get(&(body.id, id)).copied();
                    // Both only ever get worse, so that the search ends.
                    let found = known.map_or(found, |known| Pointer {
                        room: room.min(known.room),
                        is_mixed: known.is_mixed || found.is_mixed,
                    });
                    has_changed |= self.pointers.insert((body.id, id), found) != Some(found);
                }
            }
        }
        has_changed
    }

    /// Whether `child` is a pointer to a local, and its parent takes it anywhere but to a pointer that is followed.
    fn escapes(&self, body: &Body<'a>, parent: Node, child: &Expr) -> bool {
        if child.ty.target().is_none() && !matches!(child.kind, ExprKind::Cast(_) | ExprKind::Step { .. })
            || self.pointer(body, child).is_none()
        {
            return false;
        }
        let is_followed = |body: &Body, id: VariableId| {
            body.unit.variable(id).is_register() && self.pointers.contains_key(&(body.id, id))
        };
        match parent {
            Node::Stmt(stmt) => match &stmt.kind {
                StmtKind::Declare(all) => !all.iter().any(|one| {
                    one.initializer.as_ref().is_some_and(|own| std::ptr::eq(own, child))
                        && one.variable.is_some_and(|id| is_followed(body, id))
                }),
                kind => matches!(kind, StmtKind::Return(_)),
            },
            Node::Expr(parent) => match &parent.kind {
                ExprKind::Assign { target, .. } => {
                    !target.variable().is_some_and(|id| is_followed(body, id)) || !is_discarded(body, parent)
                }
                ExprKind::Cast(_) => !parent.ty.is_pointer() && parent.ty.kind != TypeKind::Void,
                ExprKind::AddressOf(_) => !child.ty.is_array(),
                ExprKind::Binary(..) | ExprKind::Unary(..) | ExprKind::Step { .. } => false,
                ExprKind::Call { arguments, .. } => match self.facts.program.target(body.id.unit, parent) {
                    Some(Callee::Defined(id)) => {
                        let (callee, at) =
                            (self.facts.body(id), arguments.iter().position(|own| std::ptr::eq(own, child)));
                        let is_run = self.pieces.iter().any(|piece| piece.body.id == id);
                        is_run
                            && !at
                                .and_then(|at| callee.function.parameters.get(at))
                                .is_some_and(|&own| is_followed(&callee, own))
                    }
                    // `strtol` stores a pointer into its text.
                    _ => {
                        let stores =
                            |own: &Expr| !std::ptr::eq(own, child) && own.ty.target().is_some_and(Type::is_pointer);
                        parent.ty.is_pointer() && !is_discarded(body, parent) || arguments.iter().any(stores)
                    }
                },
                _ => !is_place(parent),
            },
        }
    }

    /// For a pointer that may lead to a local: whether it can lead nowhere else, and the bytes that it surely has.
    pub fn behind(&self, body: &Body, pointer: &Expr) -> Option<(bool, u64)> {
        let pointer = pointer.without_casts();
        let size = pointer.ty.target().and_then(|to| to.size(&body.unit.records)).unwrap_or(0);
        self.pointer(body, pointer).map(|own| (!own.is_mixed, own.room * size))
    }

    /// The indexes that must be checked before a write to a local, each with its bound. `None` if a bound is not known.
    pub fn bounds(&self, body: &Body, place: &'a Expr) -> Option<Vec<(&'a Expr, u64)>> {
        let mut checks = Vec::new();
        for part in selections(place) {
            let (ExprKind::Index { base, .. } | ExprKind::Member { base, arrow: true, .. } | ExprKind::Deref(base)) =
                &part.kind
            else {
                continue;
            };
            let room = if base.ty.is_array() { length(&base.ty)? } else { self.pointer(body, base)?.room };
            (room > 0).then_some(())?;
            if let ExprKind::Index { index, .. } = &part.kind {
                match index.constant() {
                    Some(at) => (0..i128::from(room)).contains(&at).then_some(())?,
                    None => checks.push((&**index, room)),
                }
            }
        }
        Some(checks)
    }
}
