//! Names the data that an access touches, so that accesses in different functions can be compared.
//!
//! A variable is named by its symbol and a member by its struct. The names are evidence for a warning,
//! not proof: an edit that needs proof asks [`super::privacy`].

use parlens_syntax::control::is_place;
use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use parlens_syntax::types::Record;
use parlens_syntax::{Intrinsic, Name, Node, Unit};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::calls::Site;
use super::catalogue::Transactions;
use crate::facts::ids::{Callee, FunctionId, Symbol};
use crate::facts::library::Effect;
use crate::facts::shape::record;

/// How many assignments and calls a pointer is followed back through.
const REACH: u32 = 64;

/// How many pointers deep a datum may lie.
const DEEPEST: u32 = 6;

/// How many calls deep the owner of a returned pointer is sought.
const CHAIN_LIMIT: usize = 12;

/// The pointers already asked about, each with its calls. One that comes up again adds nothing.
type Asked = FxHashSet<(VariableId, Vec<(FunctionId, u32)>)>;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Datum {
    /// A variable, or one known element of it.
    Variable(Symbol, Option<i128>),
    /// A member of the struct with these members, in this variable if that is known.
    Member(Vec<Name>, Name, Option<Symbol>),
    /// What a pointer points to.
    Behind(Box<Datum>),
    /// Whatever a pointer leads to whose origin is out of sight. It overlaps nothing by name.
    Unseen,
    /// The same, for a pointer that was followed up to a limit.
    Cut,
}

impl Datum {
    /// The datum that the pointers to this one start from.
    pub fn origin(&self) -> &Datum {
        if let Datum::Behind(holder) = self { holder.origin() } else { self }
    }
}

/// How far the search for a pointer's origins may still go.
#[derive(Clone, Copy)]
struct Reach {
    steps: u32,
    /// How many pointers lie between here and the place in question.
    depth: u32,
}

/// The pointers that have been followed, each at its depth.
type Followed = FxHashSet<(FunctionId, VariableId, u32)>;

/// The struct that a member expression selects from.
pub(crate) fn owner<'a>(unit: &'a Unit, member: &Expr) -> Option<&'a Record> {
    let ExprKind::Member { base, arrow, .. } = &member.kind else { return None };
    record(unit, if *arrow { base.ty.target()? } else { &base.ty })
}

/// The pointer that a place is reached through, unless it lies in a variable.
pub(crate) fn pointer_of(place: &Expr) -> Option<&Expr> {
    match &place.kind {
        ExprKind::Member { base, arrow: false, .. } => pointer_of(base),
        ExprKind::Member { base, .. } | ExprKind::Index { base, .. } | ExprKind::Deref(base) => {
            if base.ty.is_array() {
                pointer_of(base)
            } else {
                Some(base)
            }
        }
        _ => None,
    }
}

/// A pointer without its casts and offsets.
pub(crate) fn base_of(pointer: &Expr) -> &Expr {
    match &pointer.kind {
        ExprKind::Cast(inner) | ExprKind::Step { target: inner, .. } => base_of(inner),
        ExprKind::Binary(_, left, right) if pointer.ty.is_pointer() => {
            base_of(if left.ty.target().is_some() { left } else { right })
        }
        _ => pointer,
    }
}

impl<'a> Transactions<'_, 'a> {
    pub fn data(&self, body: &Body<'a>, place: &Expr) -> Vec<Datum> {
        self.data_within(body, place, Reach { steps: REACH, depth: 0 }, &mut Followed::default())
    }

    pub fn pointees(&self, body: &Body<'a>, pointer: &Expr) -> Vec<Datum> {
        self.pointees_within(body, pointer, Reach { steps: REACH, depth: 0 }, &mut Followed::default())
    }

    fn data_within(&self, body: &Body<'a>, place: &Expr, reach: Reach, seen: &mut Followed) -> Vec<Datum> {
        let symbol = |id| self.program.symbol(body.id.unit, id);
        match &place.kind {
            &ExprKind::Variable(id) => vec![Datum::Variable(symbol(id), None)],
            ExprKind::Member { field, .. } => {
                let members = owner(body.unit, place).into_iter().flat_map(|record| &record.fields);
                vec![Datum::Member(
                    members.map(|field| field.name).collect(),
                    field.name,
                    place.container().map(symbol),
                )]
            }
            ExprKind::Index { base, index } => match base.variable().filter(|_| base.ty.is_array()) {
                Some(id) => vec![Datum::Variable(symbol(id), index.constant())],
                None => self.pointees_within(body, base, reach, seen),
            },
            ExprKind::Deref(base) => self.pointees_within(body, base, reach, seen),
            _ => Vec::new(),
        }
    }

    fn pointees_within(&self, body: &Body<'a>, pointer: &Expr, reach: Reach, seen: &mut Followed) -> Vec<Datum> {
        let pointer = match (base_of(pointer), Intrinsic::of(base_of(pointer))) {
            (_, Some((Intrinsic::Read, [place]))) => place,
            (Expr { kind: ExprKind::AddressOf(place), .. }, _) => return self.data_within(body, place, reach, seen),
            (Expr { kind: ExprKind::Conditional { condition, yes, no }, .. }, _) => {
                let both = [yes.as_ref().unwrap_or(condition), no];
                return both.into_iter().flat_map(|one| self.pointees_within(body, one, reach, seen)).collect();
            }
            (array, _) if array.ty.is_array() => return self.data_within(body, array, reach, seen),
            (Expr { kind: ExprKind::Int(_), .. }, _) => return Vec::new(),
            (value, _) if !is_place(value) => {
                return Vec::from_iter((!self.allocates(body, value)).then_some(Datum::Unseen));
            }
            (pointer, _) => pointer,
        };
        if reach.steps == 0 || reach.depth > DEEPEST {
            return vec![Datum::Cut];
        }
        let holders = self.data_within(body, pointer, Reach { depth: reach.depth + 1, ..reach }, seen).into_iter();
        let mut data: Vec<Datum> = holders.map(|holder| Datum::Behind(holder.into())).collect();
        let is_new = |&id: &VariableId| body.unit.variable(id).is_local() && seen.insert((body.id, id, reach.depth));
        let Some(id) = pointer.variable().filter(is_new) else { return data };
        let reach = Reach { steps: reach.steps - 1, ..reach };
        for value in body.definitions(id).iter().flatten().filter(|value| base_of(value).variable() != Some(id)) {
            data.extend(self.pointees_within(body, value, reach, seen));
        }
        if let Some(index) = body.parameter(id) {
            for &(caller, call) in self.callers(body.id) {
                if let Some(argument) = argument(call, index) {
                    data.extend(self.pointees_within(&self.body(caller), argument, reach, seen));
                }
            }
        }
        if body.unit.variable(id).address_taken || body.parameter(id).is_some() && self.callers(body.id).is_empty() {
            data.push(Datum::Unseen);
        }
        data
    }

    pub fn overlap(&self, first: &Datum, second: &Datum) -> bool {
        let exposed = |symbol: &Symbol| {
            let reach = self.program.reach(*symbol);
            reach.stored || !reach.parameters_of.is_empty()
        };
        match (first, second) {
            (Datum::Variable(a, i), Datum::Variable(b, j)) => a == b && (i == j || i.is_none() || j.is_none()),
            (Datum::Variable(a, _), Datum::Member(.., b)) | (Datum::Member(.., b), Datum::Variable(a, _)) => {
                Some(*a) == *b
            }
            (Datum::Member(s, f, a), Datum::Member(t, g, b)) if s == t && f == g => match (a, b) {
                (Some(known), None) | (None, Some(known)) => exposed(known),
                _ => a == b,
            },
            (Datum::Behind(a), Datum::Behind(b)) => self.overlap(a, b),
            _ => false,
        }
    }

    /// Whether a place seems to belong to the running thread: it lies in a local, or in a block that
    /// this code allocated, or is reached from one. `chain` holds the calls that led to `body`.
    pub fn seems_own(&self, site: &Site<'a>, place: &'a Expr) -> bool {
        self.own_place(&site.body, &site.chain, place, &mut Asked::default())
    }

    pub fn seems_to_own(&self, site: &Site<'a>, pointer: &'a Expr) -> bool {
        self.own_pointer(&site.body, &site.chain, pointer, &mut Asked::default())
    }

    fn own_place(&self, body: &Body<'a>, chain: &Chain<'a>, place: &'a Expr, asked: &mut Asked) -> bool {
        match (pointer_of(place), place.container()) {
            (Some(pointer), _) => self.own_pointer(body, chain, pointer, asked),
            (_, Some(id)) if body.unit.variable(id).is_local() => !self.is_shared_by_team(body, id, place.anchor),
            (_, Some(id)) => self.program.is_per_thread(body.id.unit, id),
            _ => true,
        }
    }

    fn own_pointer(&self, body: &Body<'a>, chain: &Chain<'a>, pointer: &'a Expr, asked: &mut Asked) -> bool {
        let pointer = base_of(pointer);
        match &pointer.kind {
            ExprKind::Int(_) => true,
            ExprKind::AddressOf(place) => self.own_place(body, chain, place, asked),
            &ExprKind::Variable(id) if pointer.ty.is_pointer() && body.unit.variable(id).is_local() => {
                if !asked.insert((id, chain.iter().map(|link| (link.0, link.1.anchor)).collect())) {
                    return true;
                }
                let passed = |index| {
                    chain.split_last().is_some_and(|(&(caller, call), before)| {
                        argument(call, index)
                            .is_some_and(|value| self.own_pointer(&self.body(caller), before, value, asked))
                    })
                };
                !body.unit.variable(id).address_taken
                    && body.parameter(id).is_none_or(passed)
                    && body.definitions(id).iter().flatten().all(|value| self.own_pointer(body, chain, value, asked))
            }
            ExprKind::Call { .. } => match self.program.target(body.id.unit, pointer) {
                Some(Callee::Defined(id))
                    if chain.iter().any(|link| std::ptr::eq(link.1, pointer)) && id == body.id =>
                {
                    true
                }
                Some(Callee::Defined(id)) if chain.len() < CHAIN_LIMIT => {
                    let (callee, mut own) = (self.body(id), true);
                    let chain = [chain, &[(body.id, pointer)]].concat();
                    Node::Stmt(&callee.function.body).each_stmt(&mut |stmt| {
                        if let StmtKind::Return(Some(value)) = &stmt.kind {
                            own = own && self.own_pointer(&callee, &chain, value, asked);
                        }
                    });
                    own
                }
                _ => self.allocates(body, pointer),
            },
            _ => is_place(pointer) && self.own_place(body, chain, pointer, asked),
        }
    }

    /// Whether an expression is a call that returns a new block.
    pub fn allocates(&self, body: &Body, value: &Expr) -> bool {
        let call = value.without_casts();
        matches!(Intrinsic::of(call), Some((Intrinsic::Malloc, _)))
            || self.program.target(body.id.unit, call) == Some(Callee::Library(Effect::Allocate))
    }
}

type Chain<'a> = [(FunctionId, &'a Expr)];

pub(crate) fn argument(call: &Expr, index: usize) -> Option<&Expr> {
    if let ExprKind::Call { arguments, .. } = &call.kind { arguments.get(index) } else { None }
}

pub(crate) fn is_cut(data: &[Datum]) -> bool {
    data.iter().any(|datum| *datum.origin() == Datum::Cut)
}
