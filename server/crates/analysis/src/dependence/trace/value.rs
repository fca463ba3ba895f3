//! The symbolic values of a trace: integers as polynomials, and pointers as places in objects.

use std::rc::Rc;

use parlens_syntax::Name;
use parlens_syntax::ir::BinaryOp;
use parlens_syntax::types::RecordId;
use rustc_hash::FxHashMap;

use crate::algebra::{Atom, Poly};
use crate::facts::ids::{Symbol, UnitId};
use crate::facts::interval::{Interval, apply};

/// How a value varies over the iterations of the traced loop. Later variants vary more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variation {
    Fixed,
    /// With inner loops, but in the same way in every iteration.
    Inner,
    /// With the iteration's number.
    Iteration,
    /// In a way that the source does not show.
    Data,
    /// With the thread that runs the iteration.
    Thread,
}

/// A piece of memory that no access leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Object {
    /// A variable that outlives the iteration.
    Variable(Symbol),
    /// The block that the call at this token allocated before the loop, in the same function.
    Heap(u32),
    /// What the pointer with this value points into.
    Pointee(Atom),
    /// Anything that the iteration itself created.
    Fresh,
    Constant,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    pub object: Object,
    /// In bytes.
    pub offset: Poly,
    /// It comes from the variable's name in the loop's own text, so a private copy would be used.
    pub lexical: bool,
    /// The bytes of the member array that it lies in.
    pub within: Option<(i128, i128)>,
    /// What C promises of the subscripts that gave it, if it is used.
    pub bounds: Vec<Poly>,
    pub row: Option<Rc<Row>>,
    /// It may be null instead, by a choice that varies so.
    pub null: Option<Variation>,
    /// The packed or bit-field struct through which it was reached. Its offset is right only relative to others so reached.
    pub view: Option<RecordId>,
}

/// The inner array that a pointer was made from, and the slab that holds it.
#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub start: Poly,
    pub bytes: i128,
    pub slab: Slab,
}

/// Memory that is another in each iteration: a stretch at `start`, and again every `period` bytes
/// unless that is 0. Two accesses within the same slab never conflict.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slab {
    pub start: Poly,
    pub period: i128,
}

impl Address {
    pub fn start_of(object: Object) -> Address {
        Address {
            object,
            offset: Poly::default(),
            lexical: false,
            within: None,
            bounds: Vec::new(),
            row: None,
            null: None,
            view: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Int(Poly),
    Pointer(Address),
    /// A function, as this unit names it.
    Function(UnitId, Name),
    Other(Variation),
}

/// What makes two atoms the same value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Meaning {
    /// A variable's value when the loop is entered.
    Entry(Symbol),
    /// The value that the previous iteration left in a variable.
    Carried(Symbol),
    Load(Object, Poly, u64, bool),
    /// All the rows that the pointers in a table lead to.
    Rows(Object),
    Operation(BinaryOp, Poly, Poly),
    /// The result of a function, or of a conversion with this name.
    Result(Name, Vec<Poly>),
    StringLength(Object, Poly),
    /// A value brought into the range of a type, and how often it went round for that.
    Wrapped(Poly, Interval),
    Laps(Poly, Interval),
    /// How often the subscripts that have these terms from outside the loop went round.
    SubscriptLaps(Poly, Interval),
    /// The value of the array length with this token, in this unit, when it was declared.
    Length(usize, u32),
    /// The constant with this text.
    Size(Name),
}

pub(crate) struct AtomInfo {
    pub variation: Variation,
    /// Polynomials that are never negative.
    pub facts: Vec<Poly>,
    /// It counts the iterations of a loop from 0.
    pub is_counter: bool,
    /// The counter's greatest value.
    pub last: Option<Poly>,
    /// The least and the greatest value that it can have.
    pub range: Option<Interval>,
    /// What it is before it wraps into that range.
    pub source: Option<Poly>,
    /// It is part of the length of a loop.
    pub is_length: bool,
    pub is_string_length: bool,
    /// For a pointer that has one of several values: those.
    pub candidates: Vec<Address>,
    /// For [`Meaning::Rows`]: the table.
    pub table: Option<Object>,
    /// A later pass over the loop gives the same value this same atom.
    lasts: bool,
}

#[derive(Default)]
pub(crate) struct Atoms {
    infos: Vec<AtomInfo>,
    by_meaning: FxHashMap<Meaning, Atom>,
}

impl Atoms {
    pub fn fresh(&mut self, variation: Variation) -> Atom {
        self.infos.push(AtomInfo {
            variation,
            facts: Vec::new(),
            is_counter: false,
            last: None,
            range: None,
            source: None,
            is_length: false,
            is_string_length: false,
            candidates: Vec::new(),
            table: None,
            lasts: false,
        });
        Atom(self.infos.len() as u32)
    }

    pub fn counter(&mut self, variation: Variation) -> Atom {
        let atom = self.fresh(variation);
        (self.info_mut(atom).facts, self.info_mut(atom).is_counter) = (vec![atom.into()], true);
        atom
    }

    /// The atom with this meaning. `facts` gives what is known of it, the first time.
    pub fn named(&mut self, meaning: Meaning, variation: Variation, facts: impl FnOnce(&Poly) -> Vec<Poly>) -> Atom {
        if let Some(&atom) = self.by_meaning.get(&meaning) {
            return atom;
        }
        let atom = self.fresh(variation);
        self.info_mut(atom).facts = facts(&atom.into());
        let lasting = |poly: &Poly| poly.atoms().all(|atom| self.info(atom).lasts);
        self.info_mut(atom).lasts = match &meaning {
            Meaning::Entry(_) | Meaning::Carried(_) | Meaning::Length(..) | Meaning::Size(_) => true,
            Meaning::Load(object, offset, ..) | Meaning::StringLength(object, offset) => {
                self.lasting(*object) == *object && lasting(offset)
            }
            Meaning::Rows(table) => self.lasting(*table) == *table,
            Meaning::Operation(_, left, right) => lasting(left) && lasting(right),
            Meaning::Result(_, arguments) => arguments.iter().all(lasting),
            Meaning::Wrapped(poly, _) | Meaning::Laps(poly, _) | Meaning::SubscriptLaps(poly, _) => lasting(poly),
        };
        self.info_mut(atom).is_string_length = matches!(meaning, Meaning::StringLength(..));
        self.by_meaning.insert(meaning, atom);
        atom
    }

    /// The object under a name that holds in every pass. All that have none share one.
    pub fn lasting(&self, object: Object) -> Object {
        match object {
            Object::Pointee(atom) if !self.info(atom).lasts => Object::Pointee(super::ITERATION),
            object => object,
        }
    }

    /// The table whose rows an object stands for.
    pub fn table_of(&self, object: Object) -> Option<Object> {
        if let Object::Pointee(atom) = object { self.info(atom).table } else { None }
    }

    pub fn meaning(&self, atom: Atom) -> Option<&Meaning> {
        self.by_meaning.iter().find(|known| *known.1 == atom).map(|known| known.0)
    }

    pub fn info(&self, atom: Atom) -> &AtomInfo {
        &self.infos[atom.0 as usize - 1]
    }

    pub fn info_mut(&mut self, atom: Atom) -> &mut AtomInfo {
        &mut self.infos[atom.0 as usize - 1]
    }

    pub fn variation(&self, poly: &Poly) -> Variation {
        poly.atoms().map(|atom| self.info(atom).variation).max().unwrap_or(Variation::Fixed)
    }

    pub fn object_variation(&self, object: Object) -> Variation {
        match object {
            Object::Pointee(atom) => self.info(atom).variation,
            Object::Fresh => Variation::Data,
            Object::Variable(_) | Object::Heap(_) | Object::Constant => Variation::Fixed,
        }
    }

    pub fn value_variation(&self, value: &Value) -> Variation {
        match value {
            Value::Int(poly) => self.variation(poly),
            Value::Pointer(Address { offset, object, null, .. }) => {
                self.variation(offset).max(self.object_variation(*object)).max(null.unwrap_or(Variation::Fixed))
            }
            Value::Function(..) => Variation::Fixed,
            Value::Other(variation) => *variation,
        }
    }

    /// A counter's greatest value, if its loop has constant bounds.
    pub fn last_value(&self, counter: Atom) -> Option<i128> {
        self.extreme(&counter.into(), true)?.constant()
    }

    /// Bounds on `poly` from the ranges of its atoms alone.
    pub fn interval(&self, poly: &Poly) -> Option<Interval> {
        let of_atom = |atom: Atom| match self.info(atom) {
            AtomInfo { is_counter: true, last, .. } => {
                Some((0, self.interval(last.as_ref().filter(|last| !last.has(atom))?)?.1.max(0)))
            }
            info => info.range,
        };
        poly.terms().try_fold((0_i128, 0_i128), |sum, (product, coefficient)| {
            let term = product
                .atoms()
                .try_fold((coefficient, coefficient), |own, atom| apply(BinaryOp::Multiply, own, of_atom(atom)?))?;
            Some((sum.0.checked_add(term.0)?, sum.1.checked_add(term.1)?))
        })
    }

    /// The least or the greatest value of `poly` over the counters in it, where that is simple.
    pub fn extreme(&self, poly: &Poly, greatest: bool) -> Option<Poly> {
        let Some(counter) = poly.atoms().filter(|&atom| self.info(atom).is_counter).max() else {
            return Some(poly.clone());
        };
        let (slope, rest) = poly.split(counter);
        let at_end = (slope.constant()? > 0) == greatest;
        self.extreme(&if at_end { &rest + &slope.times(self.info(counter).last.as_ref()?)? } else { rest }, greatest)
    }

    /// `constraints` with the known facts that bear on them, and those of their atoms.
    pub fn with_facts(&self, mut constraints: Vec<Poly>, facts: &Facts) -> Vec<Poly> {
        let mut waiting: Vec<Atom> = constraints.iter().flat_map(Poly::atoms).collect();
        let (mut seen, mut unused): (Vec<Atom>, Vec<&Poly>) = (Vec::new(), facts.iter().collect());
        while let Some(atom) = waiting.pop() {
            if !seen.contains(&atom) {
                seen.push(atom);
                for fact in unused.extract_if(.., |fact| fact.has(atom)).chain(&self.info(atom).facts) {
                    waiting.extend(fact.atoms());
                    constraints.push(fact.clone());
                }
            }
        }
        constraints
    }

    /// Whether `poly` is never negative where `facts` hold.
    pub fn proves(&self, poly: &Poly, facts: &Facts) -> bool {
        poly.constant().map_or_else(
            || crate::algebra::is_infeasible(&self.with_facts(vec![(-poly).plus(-1)], facts)),
            |value| value >= 0,
        )
    }
}

/// Polynomials that are not negative at some point of the trace, as a shared list.
#[derive(Clone, Default)]
pub(crate) struct Facts(Option<Rc<(Poly, Facts, usize)>>);

impl Facts {
    pub fn add(&mut self, fact: Poly) {
        // A constant fact is no use, and a false one would hide code that a flag switches off today.
        if fact.constant().is_none() && fact.is_tame() && self.len() < 200 {
            self.0 = Some(Rc::new((fact, self.clone(), self.len() + 1)));
        }
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.2)
    }

    /// The newest first.
    pub fn iter(&self) -> impl Iterator<Item = &Poly> {
        std::iter::successors(self.0.as_deref(), |link| link.1.0.as_deref()).map(|link| &link.0)
    }

    pub fn identity(&self) -> usize {
        self.0.as_ref().map_or(0, |link| Rc::as_ptr(link).addr())
    }

    /// The facts that both had before their paths parted.
    pub fn shared(&self, other: &Facts) -> Facts {
        let (mut own, mut other) = (self, other);
        while own.identity() != other.identity() {
            let longer = if own.len() >= other.len() { &mut own } else { &mut other };
            if let Some(link) = &longer.0 {
                *longer = &link.1;
            }
        }
        own.clone()
    }
}

/// The iteration's number, from 0.
pub(crate) const ITERATION: Atom = Atom(1);

/// The name of the [`Meaning::Result`] that is the greater of 0 and its argument.
pub(crate) const AT_LEAST_ZERO: &str = "at least 0";

/// A test of an unchanging value against a constant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Switch {
    pub atom: Atom,
    /// The low bits that are compared, if not all are.
    pub mask: Option<i128>,
    pub op: BinaryOp,
    pub value: i128,
}

/// The switches that hold at some point of the trace, outermost first.
pub(crate) type Switches = Rc<[Switch]>;
