//! What is known at one point of a trace.

use std::collections::BTreeMap;
use std::rc::Rc;

use parlens_syntax::ir::VariableId;

use super::access::Control;
use super::value::{Atoms, Facts, Object, Switches, Value, Variation};
use crate::algebra::Poly;
use crate::facts::ids::Symbol;

/// A value that the trace follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slot {
    /// A scalar that outlives the iteration.
    Outer(Symbol),
    /// Never holds a value; it sorts before all the slots of frames.
    Boundary,
    /// A scalar of the iteration's own, in this frame.
    Own(u32, VariableId),
    /// The array length that the expression at this token gave, in this frame.
    Length(u32, u32),
}

/// Bytes of an object, from `start` up to `end`, that the iteration has surely written.
#[derive(PartialEq)]
pub(super) struct Cover {
    pub object: Object,
    pub start: Poly,
    pub end: Poly,
}

#[derive(Clone)]
pub(super) struct State {
    pub values: BTreeMap<Slot, Value>,
    pub facts: Facts,
    pub covered: Vec<Rc<Cover>>,
    pub control: Control,
    pub locks: u32,
    pub switches: Switches,
}

impl Default for State {
    fn default() -> State {
        let control = Control { variation: Variation::Fixed, branched: false };
        State {
            values: BTreeMap::new(),
            facts: Facts::default(),
            covered: Vec::new(),
            control,
            locks: 0,
            switches: Rc::new([]),
        }
    }
}

impl State {
    pub fn covers(&self, object: Object, start: &Poly, end: &Poly, atoms: &Atoms) -> bool {
        self.covers_within(object, start, end, &[], atoms)
    }

    /// Whether the bytes are written, given also that none of `bounds` is negative.
    pub fn covers_within(&self, object: Object, start: &Poly, end: &Poly, bounds: &[Poly], atoms: &Atoms) -> bool {
        let mut facts = self.facts.clone();
        // No access starts before its variable does.
        bounds.iter().chain([start]).for_each(|bound| facts.add(bound.clone()));
        self.covered.iter().rev().filter(|cover| cover.object == object).take(32).any(|cover| {
            let margins = [start - &cover.start, &cover.end - end];
            margins.iter().all(|margin| margin.constant().is_none_or(|margin| margin >= 0))
                && margins.iter().all(|margin| atoms.proves(margin, &facts))
        })
    }

    /// Adds written bytes, joined with those that they touch.
    pub fn cover(&mut self, object: Object, mut start: Poly, mut end: Poly) {
        let at_most = |a: &Poly, b: &Poly| (b - a).constant().map(|gap| gap >= 0);
        // Ranges of constant length join if they overlap. Others may be empty, with their end
        // before their start, and join only end to start: that never claims too much.
        let joined = |cover: &Cover, start: &Poly, end: &Poly| {
            if cover.end == *start || cover.start == *end {
                let first = cover.end == *start;
                return Some(if first {
                    (cover.start.clone(), end.clone())
                } else {
                    (start.clone(), cover.end.clone())
                });
            }
            (at_most(start, &cover.end)? && at_most(&cover.start, end)?).then_some(())?;
            let least = if at_most(start, &cover.start)? { start } else { &cover.start };
            Some((least.clone(), if at_most(&cover.end, end)? { end } else { &cover.end }.clone()))
        };
        let mut parts = Vec::new();
        while let Some((index, range)) =
            self.covered.iter().enumerate().rev().find_map(|(index, cover)| {
                Some((index, (cover.object == object).then(|| joined(cover, &start, &end))??))
            })
        {
            // A part of known length says more than a whole that may be empty.
            let is_sure = |start: &Poly, end: &Poly| (end - start).constant().is_some();
            let old = self.covered.remove(index);
            if !is_sure(&range.0, &range.1) {
                parts.extend(
                    [old, Rc::new(Cover { object, start, end })]
                        .into_iter()
                        .filter(|part| is_sure(&part.start, &part.end)),
                );
            }
            (start, end) = range;
        }
        for cover in parts.into_iter().chain([Rc::new(Cover { object, start, end })]) {
            if self.covered.len() < 400 && !self.covered.contains(&cover) {
                self.covered.push(cover);
            }
        }
    }
}
