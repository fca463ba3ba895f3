//! Proves that two accesses cannot touch the same byte.
//!
//! [`super::aliases`] gives evidence for a warning. This gives proof, for leaving a barrier out: the accesses lie in
//! different variables or allocations, in different members of a struct, or have types that C keeps apart.

use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Name, Node};
use rustc_hash::FxHashSet;

use super::body::Body;
use super::catalogue::Transactions;
use super::data::{argument, base_of, owner, pointer_of};
use super::retry::lent;
use super::variants::Mention;
use crate::facts::ids::{Anchor, Callee, FunctionId, Symbol};

/// How many pointers and functions are followed for one access.
const MOST_SOURCES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Object {
    /// With whether a pointer whose origin is not known may lead to it.
    Variable(Symbol, bool),
    /// The blocks that one call allocates.
    Block(Anchor),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer(u8),
    Real(u8),
    Pointer,
}

/// What an access may touch. `None` stands for anything.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Footprint {
    objects: Option<Vec<Object>>,
    kind: Option<Kind>,
    /// The members of its struct, and its own.
    member: Option<(Vec<Name>, Name)>,
}

impl Footprint {
    pub fn meets(&self, other: &Footprint) -> bool {
        let is_open = |object: &Object| !matches!(object, Object::Variable(_, false));
        let shares_object = match (&self.objects, &other.objects) {
            (Some(own), Some(others)) => own.iter().any(|object| others.contains(object)),
            (Some(known), None) | (None, Some(known)) => known.iter().any(is_open),
            (None, None) => true,
        };
        let members = self.member.as_ref().zip(other.member.as_ref());
        shares_object
            && self.kind.zip(other.kind).is_none_or(|(own, other)| own == other)
            && members.is_none_or(|(own, other)| own.0 != other.0 || own.1 == other.1)
    }
}

/// The selections that lead to a place from its variable or pointer, the last first.
pub(crate) fn selections(place: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(place), |part| match &part.kind {
        ExprKind::Member { base, arrow: false, .. } => Some(&**base),
        ExprKind::Member { base, .. } | ExprKind::Index { base, .. } | ExprKind::Deref(base) => {
            Some(&**base).filter(|base| base.ty.is_array())
        }
        _ => None,
    })
}

struct Search<'s, 'p, 'a> {
    facts: &'s Transactions<'p, 'a>,
    objects: Vec<Object>,
    pointers: FxHashSet<Symbol>,
    results: FxHashSet<FunctionId>,
}

impl<'a> Search<'_, '_, 'a> {
    fn place(&mut self, body: &Body<'a>, place: &Expr) -> Option<()> {
        let Some(id) = place.container() else { return self.pointee(body, pointer_of(place)?) };
        let symbol = self.facts.program.symbol(body.id.unit, id);
        self.objects.push(Object::Variable(symbol, self.is_lent(body, id)));
        Some(())
    }

    fn is_lent(&self, body: &Body<'a>, id: VariableId) -> bool {
        let (program, variable) = (self.facts.program, body.unit.variable(id));
        let symbol = program.symbol(body.id.unit, id);
        let is_closed = matches!(symbol, Symbol::Internal(..)) || program.is_complete(body.id.unit);
        let reach = program.reach(symbol);
        !is_closed
            || variable.address_taken
            || reach.stored
            || !reach.parameters_of.is_empty()
            || self.facts.mention_aside(body, id) == Some(Mention::Lends)
    }

    fn pointee(&mut self, body: &Body<'a>, pointer: &Expr) -> Option<()> {
        let (facts, pointer) = (self.facts, base_of(pointer));
        (self.pointers.len() + self.results.len() < MOST_SOURCES).then_some(())?;
        match (&pointer.kind, facts.program.target(body.id.unit, pointer)) {
            (ExprKind::Int(0) | ExprKind::String, _) => Some(()),
            _ if lent(pointer).is_some() => self.place(body, lent(pointer)?),
            _ if !pointer.ty.is_pointer() => None,
            _ if facts.allocates(body, pointer) => {
                self.objects.push(Object::Block(Anchor { function: body.id, token: pointer.anchor }));
                Some(())
            }
            (ExprKind::Conditional { yes: Some(yes), no, .. }, _) => {
                self.pointee(body, yes).and(self.pointee(body, no))
            }
            (&ExprKind::Variable(id), _) => self.values(body, id),
            (_, Some(Callee::Defined(id))) if !self.results.insert(id) => Some(()),
            (_, Some(Callee::Defined(id))) => {
                let (callee, mut results) = (facts.body(id), Vec::new());
                Node::Stmt(&callee.function.body).each_stmt(&mut |stmt| {
                    if let StmtKind::Return(Some(value)) = &stmt.kind {
                        results.push(value);
                    }
                });
                (!callee.is_partial() && !facts.aside(&callee, callee.function.tokens).acts()).then_some(())?;
                results.into_iter().try_for_each(|value| self.pointee(&callee, value))
            }
            _ => None,
        }
    }

    /// Follows every value that a pointer variable is given. A step or a `+=` stays within its object.
    fn values(&mut self, body: &Body<'a>, id: VariableId) -> Option<()> {
        let (facts, symbol) = (self.facts, self.facts.program.symbol(body.id.unit, id));
        if !self.pointers.insert(symbol) {
            return Some(());
        }
        (!self.is_lent(body, id) && !body.is_partial() && facts.mention_aside(body, id) < Some(Mention::Changes))
            .then_some(())?;
        if body.unit.variable(id).is_local() {
            body.definitions(id).iter().flatten().try_for_each(|value| self.pointee(body, value))?;
            let Some(index) = body.parameter(id) else { return Some(()) };
            facts.has_only_known_callers(body.id).then_some(())?;
            let mut callers = facts.callers(body.id).iter();
            return callers.try_for_each(|&(caller, call)| self.pointee(&facts.body(caller), argument(call, index)?));
        }
        let mut declarations = facts.program.declarations(body.id.unit, id).into_iter();
        let is_null = |value: &Expr| value.without_casts().constant() == Some(0);
        declarations.all(|own| own.1.initializer.as_ref().is_none_or(is_null)).then_some(())?;
        let stores = facts.accesses_to(symbol).into_iter().filter(|one| one.2.place.variable().is_some());
        stores
            .filter_map(|(function, _, access)| Some((function, access.value?)))
            .try_for_each(|(function, value)| self.pointee(&facts.body(function), value))
    }
}

impl<'a> Transactions<'_, 'a> {
    fn objects(&self, find: impl FnOnce(&mut Search<'_, '_, 'a>) -> Option<()>) -> Option<Vec<Object>> {
        let mut search =
            Search { facts: self, objects: Vec::new(), pointers: FxHashSet::default(), results: FxHashSet::default() };
        find(&mut search).map(|()| search.objects)
    }

    pub fn footprint(&self, body: &Body<'a>, place: &Expr) -> Footprint {
        let objects = self.objects(|search| search.place(body, place));
        let overlays = |part: &Expr| {
            let fields = owner(body.unit, part).map_or(&[][..], |record| &record.fields);
            fields.windows(2).any(|pair| pair[1].offset <= pair[0].offset && !pair[1].is_bit_field)
        };
        let is_cast = |pointer: &Expr| {
            Node::Expr(pointer).any_expr(&|part| matches!(part.kind, ExprKind::Cast(_)) && part.ty.is_pointer())
        };
        if body.unit.dialect.loose_aliasing || selections(place).any(overlays) || pointer_of(place).is_some_and(is_cast)
        {
            return Footprint { objects, ..Footprint::default() };
        }
        let kind = match place.ty.kind {
            TypeKind::Int { bytes: bytes @ 2.., .. } => Some(Kind::Integer(bytes)),
            TypeKind::Float { bytes } => Some(Kind::Real(bytes)),
            TypeKind::Pointer(_) => Some(Kind::Pointer),
            _ => None,
        };
        let member = selections(place).find_map(|part| match &part.kind {
            ExprKind::Member { field, .. } => {
                Some((owner(body.unit, part)?.fields.iter().map(|own| own.name).collect(), field.name))
            }
            _ => None,
        });
        // A whole struct holds members of other structs.
        Footprint { objects, kind, member: member.filter(|_| place.ty.is_scalar()) }
    }

    /// What a library function may touch through a pointer.
    pub fn footprint_behind(&self, body: &Body<'a>, pointer: &Expr) -> Footprint {
        Footprint { objects: self.objects(|search| search.pointee(body, pointer)), ..Footprint::default() }
    }
}
