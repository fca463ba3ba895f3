//! What a safe loop touches, in terms that can be compared with those of its neighbours.
//!
//! Two loops are *in step* if all that one writes and the other touches is the row of their own index, and their headers
//! agree. Iteration `i` of the second then needs nothing but iteration `i` of the first.

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, VariableId};

use super::case::Case;
use super::clause::{Clause, Parallelisation};
use crate::dependence::alias::Aliasing;
use crate::dependence::trace::{Access, Object};
use crate::facts::header::Header;
use crate::facts::ids::Symbol;
use crate::facts::shape::same;

/// A name for an object that means the same in each loop of a function.
#[derive(Clone, Copy, PartialEq)]
enum Area {
    /// With whether no pointer can lead to it.
    Variable(Symbol, bool),
    /// With whether the pointer is `restrict`.
    Behind(VariableId, bool),
    Unnamed,
}

#[derive(Clone, Copy, PartialEq)]
struct Use {
    area: Area,
    write: bool,
    /// The variable, if it is within `variable[index]`.
    row_of: Option<VariableId>,
}

pub(crate) struct Footprint<'a> {
    header: Header<'a>,
    index_type: &'a parlens_syntax::types::Type,
    uses: Vec<Use>,
    apart: Vec<[Area; 2]>,
}

/// How two loops, one after the other, depend on each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tie {
    None,
    InStep,
    Any,
}

fn row_of(expr: &Expr, index: VariableId) -> Option<VariableId> {
    match &expr.kind {
        ExprKind::Index { base, index: subscript } if base.variable().is_some() => {
            base.variable().filter(|_| subscript.variable() == Some(index))
        }
        ExprKind::Index { base, .. } if base.ty.is_array() => row_of(base, index),
        ExprKind::Member { base, arrow: false, .. } => row_of(base, index),
        _ => None,
    }
}

impl<'a> Footprint<'a> {
    pub fn of(case: &Case<'_, 'a>, parallel: &Parallelisation) -> Option<Footprint<'a>> {
        let (unit, trace, header) = (case.unit(), case.trace, case.header?);
        (!trace.cut_short && trace.incidents.is_empty()).then_some(())?;
        let index = Object::Variable(case.program().symbol(case.of.function.unit, header.index));
        let is_private = |object: Object| {
            object == index || parallel.shares.iter().any(|own| own.object == object && own.clause == Clause::Private)
        };
        let is_steady = |&&id: &&VariableId| {
            unit.variable(id).is_register()
                && !case.of.found.tokens.contains(unit.variable(id).token)
                && parallel.shares.iter().all(|share| share.name != unit.variable(id).name)
        };
        let area = |object: Object| match object {
            Object::Variable(symbol) => {
                Area::Variable(symbol, trace.variables.get(&symbol).is_some_and(|own| own.variable.is_register()))
            }
            _ => {
                let is_direct =
                    |id: &&VariableId| trace.views.iter().any(|own| (own.variable, own.object) == (**id, object));
                let handle = trace.handles.get(&object).filter(is_steady).filter(is_direct);
                handle.map_or(Area::Unnamed, |&id| Area::Behind(id, unit.variable(id).ty.qualifiers.restrict))
            }
        };
        let use_of = |one: &Access| {
            let is_plain = one.lexical && one.anchor.token == one.expr.anchor && !one.overflows && !one.is_perhaps;
            Use {
                area: area(one.object),
                write: one.write,
                row_of: row_of(one.expr, header.index).filter(|_| is_plain),
            }
        };
        let (mut uses, mut objects) = (Vec::new(), Vec::new());
        for access in trace.accesses.iter().filter(|one| !is_private(one.object)) {
            let mut own = use_of(access);
            // A pointer that the iteration sets may lead anywhere in the object.
            own.row_of.take_if(|id| !unit.variable(*id).ty.is_array() && !is_steady(&&*id));
            own.row_of.take_if(|id| case.of.found.tokens.contains(unit.variable(*id).token));
            uses.extend(Some(own).filter(|own| !uses.contains(own)));
            objects.extend(Some(access.object).filter(|own| !objects.contains(own)));
        }
        let aliasing = Aliasing { program: case.program(), function: case.of.function, trace };
        let pairs = objects.iter().flat_map(|&a| objects.iter().map(move |&b| [a, b]));
        let apart = pairs.filter(|&[a, b]| a != b && !aliasing.may_overlap(a, b)).map(|pair| pair.map(area));
        let apart = apart.filter(|pair| !pair.contains(&Area::Unnamed)).collect();
        Some(Footprint { header, index_type: &unit.variable(header.index).ty, uses, apart })
    }

    /// Whether the two have the same iterations, unless one changes what a header reads.
    pub fn runs_like(&self, other: &Footprint) -> bool {
        let (a, b) = (self.header, other.header);
        let has_call = |end: &Expr| Node::Expr(end).any_expr(&|part| matches!(part.kind, ExprKind::Call { .. }));
        [(a.start, b.start), (a.bound, b.bound)].iter().all(|(a, b)| same(a, b) && a.ty == b.ty && !has_call(a))
            && (a.comparison, self.index_type) == (b.comparison, other.index_type)
            && a.step.constant().is_some_and(|step| b.step.constant() == Some(step))
    }

    pub fn tie(&self, other: &Footprint) -> Tie {
        let are_apart = |a: Area, b: Area| match (a, b) {
            (Area::Variable(a, _), Area::Variable(b, _)) => a != b,
            (Area::Variable(_, true), _) | (_, Area::Variable(_, true)) => true,
            (Area::Behind(a, true), Area::Behind(b, true)) => a != b,
            (Area::Variable(..), Area::Behind(_, true)) | (Area::Behind(_, true), Area::Variable(..)) => true,
            _ => self.apart.contains(&[a, b]) || other.apart.contains(&[a, b]),
        };
        let tie = |(a, b): (&Use, &Use)| match () {
            () if !(a.write || b.write) || are_apart(a.area, b.area) => Tie::None,
            () if a.area == b.area && a.area != Area::Unnamed && a.row_of.is_some() && a.row_of == b.row_of => {
                if self.runs_like(other) { Tie::InStep } else { Tie::Any }
            }
            () => Tie::Any,
        };
        self.uses.iter().flat_map(|a| other.uses.iter().map(move |b| (a, b))).map(tie).max().unwrap_or(Tie::None)
    }
}
