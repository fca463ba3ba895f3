//! Lowers one function again, in the file scope as it was at that function.

use super::Lowering;
use super::scope::{Lowered, Meaning};
use crate::lex::Token;
use crate::parse::Goal;
use crate::preprocess::Pragma;
use crate::renumber::Renumbering;
use crate::span::TokenRange;
use crate::step::Step;

/// How the numbers of what follows the function have changed.
pub(crate) struct Relowered {
    pub variables: Step,
    pub records: Step,
    /// A variable outside the function has its address taken now and not before, or the reverse.
    pub addresses_changed: bool,
}

impl Lowered {
    /// Takes back the redeclarations after `date`, or makes them again.
    fn exchange(&mut self, date: u32, back: bool) {
        fn later<I, T>(entries: &mut [(u32, I, T)], date: u32, back: bool) -> Vec<&mut (u32, I, T)> {
            let later = entries.iter_mut().filter(|entry| entry.0 > date);
            if back { later.rev().collect() } else { later.collect() }
        }
        for (_, id, ty) in later(&mut self.history.retyped, date, back) {
            std::mem::swap(ty, &mut self.variables[id.0 as usize].ty);
        }
        for (_, id, record) in later(&mut self.history.completed, date, back) {
            std::mem::swap(record, &mut self.records[id.0 as usize]);
        }
    }

    /// Gives everything but the function `kept` and its variables and records their new numbers.
    pub(crate) fn renumber(&mut self, renumbering: &mut Renumbering, kept: Option<usize>) {
        let (variables, records) = kept.map_or((0..0, 0..0), |index| {
            (self.history.extents[index].variables.clone(), self.history.extents[index].records.clone())
        });
        let next = kept.map_or(0, |index| index + 1);
        self.functions[next..].iter_mut().for_each(|function| renumbering.function(function));
        for (_, variable) in (0..).zip(&mut self.variables).filter(|(id, _)| !variables.contains(id)) {
            renumbering.variable(variable);
        }
        let own_records = (0..).zip(&mut self.records).filter(|(id, _)| !records.contains(id)).map(|(_, own)| own);
        let history = &mut self.history;
        for record in own_records.chain(history.completed.iter_mut().map(|entry| &mut entry.2)) {
            record.fields.iter_mut().for_each(|field| renumbering.ty(&mut field.ty));
        }
        for meaning in history.scope.names.values_mut() {
            match meaning {
                Meaning::Variable(id) => renumbering.variables.apply(&mut id.0),
                Meaning::Function(ty) | Meaning::Typedef(ty) => renumbering.ty(ty),
                Meaning::Constant(_) | Meaning::Varying => {}
            }
        }
        history.retyped.iter_mut().for_each(|entry| renumbering.ty(&mut entry.2));
        let tags = history.scope.records.values_mut().chain(history.completed.iter_mut().map(|entry| &mut entry.1));
        tags.for_each(|id| renumbering.records.apply(&mut id.0));
        let date = kept.map(|index| history.extents[index].date);
        let addressed = history.addressed.iter_mut().filter(|entry| Some(entry.0) != date).map(|entry| &mut entry.1);
        let ids =
            history.linked.values_mut().chain(addressed).chain(history.retyped.iter_mut().map(|entry| &mut entry.1));
        ids.for_each(|id| renumbering.variables.apply(&mut id.0));
        for extent in &mut history.extents[next..] {
            renumbering.tokens.apply(&mut extent.first_token);
            extent.variables = renumbering.variables.range(&extent.variables);
            extent.records = renumbering.records.range(&extent.records);
        }
    }

    /// Replaces a function by what `tokens` now hold, where its body is `body`. The rest must be
    /// renumbered afterwards. `None` if the change reaches beyond the function.
    pub(crate) fn relower(
        self,
        tokens: &[Token],
        pragmas: &[Pragma],
        dialect: &crate::Dialect,
        index: usize,
        body: TokenRange,
    ) -> Option<(Lowered, Relowered)> {
        let mut lowering = Lowering::new(tokens, pragmas, dialect, self);
        let old = lowering.out.history.extents[index].clone();
        if lowering.slice(body).iter().any(|token| lowering.out.history.skipped.contains(&token.text)) {
            return None;
        }
        lowering.out.exchange(old.date, true);
        lowering.set_date(old.date - 1);
        let outline = lowering.outline(TokenRange::new(old.first_token, tokens.len() as u32), Goal::Item);
        let parsed = lowering.parse_outline(Some(outline).filter(|outline| outline.end == body.end)?)?;
        let node = parsed.item().filter(|item| item.kind() == "function_definition")?;
        lowering.set_date(old.date);

        let out = &mut lowering.out;
        let later_variables: Vec<_> =
            out.variables.drain(old.variables.start as usize..).skip(old.variables.len()).collect();
        let later_records: Vec<_> = out.records.drain(old.records.start as usize..).skip(old.records.len()).collect();
        let taken_before: Vec<bool> = out.variables.iter().map(|variable| variable.address_taken).collect();
        for (_, id) in out.history.addressed.extract_if(.., |entry| entry.0 == old.date) {
            out.variables.get_mut(id.0 as usize).into_iter().for_each(|variable| variable.address_taken = false);
        }
        for (_, id) in &out.history.addressed {
            out.variables.get_mut(id.0 as usize).into_iter().for_each(|variable| variable.address_taken = true);
        }
        let (parameters, statement, flaw) = lowering.definition(node, &parsed)?;

        let mut out = lowering.finish();
        let function = &mut out.functions[index];
        if statement.tokens != body || node.tokens().start != function.tokens.start {
            return None;
        }
        (function.parameters, function.body, function.flaw, function.tokens) =
            (parameters, statement, flaw, node.tokens());
        let (variables, records) = (out.variables.len() as u32, out.records.len() as u32);
        let relowered = Relowered {
            variables: Step::between(old.variables.end, variables),
            records: Step::between(old.records.end, records),
            addresses_changed: taken_before.iter().zip(&out.variables).any(|(&was, now)| was != now.address_taken),
        };
        let extent = &mut out.history.extents[index];
        (extent.variables.end, extent.records.end) = (variables, records);
        out.variables.extend(later_variables);
        out.records.extend(later_records);
        Some((out, relowered))
    }

    /// Undoes what [`Lowered::relower`] took back, once all has been renumbered.
    pub(crate) fn resume(&mut self, index: usize) {
        self.exchange(self.history.extents[index].date, false);
    }
}
