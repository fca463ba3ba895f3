//! Walks one iteration from its header to its end, and finds the variables that it steps evenly.

use std::collections::BTreeMap;

use parlens_syntax::ir::{BinaryOp, Expr, LoopKind, VariableId};
use parlens_syntax::types::Type;

use super::access::{Access, Step};
use super::state::{Slot, State};
use super::tracer::Tracer;
use super::value::{ITERATION, Meaning, Object, Value, Variation};
use super::{inner_loop, machine};
use crate::algebra::{Atom, Poly};
use crate::dependence::event::{Event, HeaderPart};
use crate::facts::header::Header;
use crate::facts::ids::Symbol;

impl<'a> Tracer<'a, '_> {
    /// Evaluates a part of the header, which must be the same in every iteration.
    fn header_part(&mut self, expr: &'a Expr, part: HeaderPart, index: VariableId) -> Value {
        let (first, met) = (self.out.accesses.len(), self.out.incidents.len());
        let value = self.value(expr);
        let index = Object::Variable(self.program.symbol(self.function.unit, index));
        let changes = self.out.accesses[first..].iter().any(|access| access.write || access.object == index);
        let varies = self.out.atoms.value_variation(&value) != Variation::Fixed;
        if (changes || varies) && self.per_thread.is_none() && self.out.incidents.len() == met && self.state.is_some() {
            let text = self.unit().text(expr.tokens);
            let changed = |access: &Access| access.write || self.known_written.contains_key(&access.object);
            let changes = changes || self.out.accesses[first..].iter().any(changed);
            self.meet(
                expr.tokens,
                if changes { Event::HeaderChanges(part, text) } else { Event::HeaderUnsteady(part, text) },
            );
        }
        value
    }

    /// Sets the index, and notes what the header says of the iteration.
    fn enter_counted(&mut self, header: Header<'a>) {
        let Header { index, start, comparison, bound, step } = header;
        let ty = &self.unit().variable(index).ty;
        let counter = ITERATION;
        self.in_start = true;
        let first = self.header_part(start, HeaderPart::Start, index);
        let first = self.convert(first, &start.ty, ty);
        let first = self.exact_value(first, ty);
        self.in_start = false;
        let limit = self.header_part(bound, HeaderPart::Bound, index);
        let amount =
            step.amount.map_or(Value::Int(1.into()), |amount| self.header_part(amount, HeaderPart::Step, index));
        let amount = self.subscript(amount, step.amount.map_or(&Type::INT, |amount| &amount.ty));
        let stride = if step.up { amount } else { -&amount };
        let ascends = header.ascends();
        let advance = stride.times(&counter.into()).unwrap_or_else(|| self.out.atoms.fresh(Variation::Data).into());
        let current = self.advanced(first.clone(), &advance, ty);
        let comparison = match comparison {
            BinaryOp::NotEqual if ascends => BinaryOp::Less,
            BinaryOp::NotEqual => BinaryOp::Greater,
            other => other,
        };
        // Whether the index can wrap on its way is for `count` to say.
        let (at_start, limit) = self.compared(comparison, (first, ty), (limit, &bound.ty), None);
        let (runs, in_range) =
            (self.comparison_facts(comparison, &at_start, &limit), self.comparison_facts(comparison, &current, &limit));
        if let (Value::Int(poly), Some(range)) = (&current, ty.range()) {
            self.unwrapped.push((poly.clone(), range));
        }
        self.out.always_runs = matches!(&runs[..], [fact] if self.proves(fact));
        let (slot, Some(mut state)) = (self.slot(index), self.state.take()) else { return };
        state.values.insert(slot, current);
        state.facts.add(if ascends { stride.plus(-1) } else { (-&stride).plus(-1) });
        if let [fact] = &in_range[..] {
            self.out.atoms.info_mut(counter).last = inner_loop::last_value(fact, counter);
            self.out.trip_count =
                self.out.atoms.info(counter).last.as_ref().and_then(Poly::constant).map(|last| (last + 1).max(0));
            state.facts.add(fact.clone());
        }
        self.out.atoms.info(counter).last.clone().iter().for_each(|last| self.note_length(last));
        self.state = Some(state);
    }

    pub fn iteration(&mut self) {
        let (found, is_counted) = (self.traced, self.header.is_some());
        match (self.header, &found.condition) {
            (Some(header), _) => {
                self.in_header = true;
                self.enter_counted(header);
                self.in_header = false;
            }
            (None, Some(condition)) if found.kind != LoopKind::Do && self.is_staged() => {
                self.state = self.test(condition, None).yes.map(|state| State {
                    control: State::default().control,
                    switches: [].into(),
                    ..state
                });
            }
            (None, Some(condition)) if found.kind != LoopKind::Do => drop(self.value(condition)),
            (None, _) => {}
        }
        if self.state.is_none() {
            return;
        }
        self.frame.entry.clone_from(&self.state);
        self.frame.exits.continues.push(None);
        self.check_text(self.traced.tokens);
        self.statement(&self.traced.body);
        let continued = self.frame.exits.continues.pop().flatten();
        self.join(continued);
        let last = if found.kind == LoopKind::Do { &found.condition } else { &found.step };
        last.iter().filter(|_| !is_counted).for_each(|last| self.effect(last, None));
        let Some(state) = &self.state else { return };
        self.out.completes = true;
        let from_start = state
            .covered
            .iter()
            .filter(|cover| cover.start == Poly::default() && self.own_buffers.get(&cover.object) == Some(&true));
        self.out.filled.extend(from_start.map(|cover| (cover.object, cover.end.clone())));
        for (&symbol, outer) in &self.out.variables {
            let size = outer.variable.ty.size(&self.program.unit(outer.unit).records);
            if size.is_some_and(|size| {
                state.covers(Object::Variable(symbol), &Poly::default(), &i128::from(size).into(), &self.out.atoms)
            }) {
                self.out.always_written.insert(symbol);
            }
        }
    }

    /// The variables that each iteration changes by the same amount.
    pub fn inductions(&mut self) -> BTreeMap<Symbol, Step> {
        let mut found = BTreeMap::new();
        for (slot, value) in self.state.iter().flat_map(|state| &state.values) {
            let &Slot::Outer(symbol) = slot else { continue };
            let Some(outer) = self.out.variables.get(&symbol) else { continue };
            let carried = self.out.atoms.named(Meaning::Carried(symbol), Variation::Data, |_| Vec::new());
            let records = &self.program.unit(outer.unit).records;
            let change = match value {
                Value::Int(poly) => Some(poly - &carried.into()),
                Value::Pointer(address) if address.object == Object::Pointee(carried) => outer
                    .variable
                    .ty
                    .target()
                    .and_then(|target| target.size(records))
                    .and_then(|size| address.offset.divided(size.into())),
                _ => None,
            };
            let Some(change) = change.map(|change| machine::reduced(&change, &outer.variable.ty)) else { continue };
            let signed = Type::int(outer.variable.ty.size(records).unwrap_or(8).min(8) as u8, true);
            let variable = |value: &Poly| {
                let (_, &id) = self.out.entries.iter().find(|(atom, _)| *value == (**atom).into())?;
                let object = Object::Variable(self.program.symbol(self.function.unit, id));
                let named_here = self.out.accesses.iter().any(|access| access.object == object && access.lexical);
                (named_here && !self.written.contains_key(&object)).then_some(id)
            };
            let trips = |(atom, count): &(Atom, Poly)| {
                let (factor, rest) = change.split(*atom);
                let plus = count.terms().find(|term| term.0.degree() == 0).map_or(0, |term| term.1);
                let id = variable(&count.plus(-plus)).filter(|&id| !self.unit().variable(id).ty.is_unsigned())?;
                (rest == Poly::default()).then_some(Step::Trips {
                    id,
                    plus,
                    factor: factor.constant().filter(|&factor| factor != 0)?,
                })
            };
            let step = (change.constant().map(|step| signed.wrap(step)).filter(|&step| step != 0).map(Step::Constant))
                .or_else(|| variable(&change).map(Step::Variable))
                .or_else(|| self.trip_counts.iter().find_map(trips)).or_else(|| {
        let speller = self.speller();
        let text = speller.number(&change).filter(|_| change.constant().is_none() && !speller.needs_iteration.get())?;
        // OpenMP reads the step once, and the name of a variable that the loop changes would not do.
        let is_changed = |atom| matches!(self.out.atoms.meaning(atom), Some(&Meaning::Entry(own)) if self.written.contains_key(&Object::Variable(own)));
        (!change.atoms().any(is_changed) && self.out.atoms.variation(&change) == Variation::Fixed).then(|| Step::Spelled(change.clone(), text))
    });
            found.extend(step.map(|step| (symbol, step)));
        }
        found
    }
}
