//! The variables with static storage: where they are declared, who names them, and which never change.

use parlens_syntax::ir::{Storage, Variable, VariableId};

use super::Program;
use super::kept::Question;
use crate::facts::ids::{FunctionId, Symbol, UnitId};
use crate::facts::source_text::skipped_code;

impl<'a> Program<'a> {
    /// The functions that name a variable.
    pub(crate) fn users(&self, symbol: Symbol) -> Vec<FunctionId> {
        self.note(Question::Everything);
        self.uses().users.get(&symbol).into_iter().flatten().copied().collect()
    }

    /// The value of an integer with static storage that nothing ever changes.
    pub(crate) fn constant_value(&self, unit: UnitId, id: VariableId) -> Option<i128> {
        let (variable, symbol) = (self.unit(unit).variable(id), self.symbol(unit, id));
        (variable.ty.is_integer() && !variable.ty.qualifiers.volatile && self.assignments(symbol) == 0).then_some(())?;
        (matches!(symbol, Symbol::Internal(..)) || self.is_complete(unit)).then_some(())?;
        self.note(Question::Constant(unit, id));
        *self.constants.borrow_mut().entry((unit, id)).or_insert_with(|| {
            let all = self.declarations(unit, id);
            let varies = |(unit, own): &(UnitId, &Variable)| {
                let tokens = own.initializer.iter().flat_map(|value| self.unit(*unit).slice(value.tokens));
                own.address_taken
                    || tokens
                        .chain([self.unit(*unit).token(own.token)])
                        .any(|token| token.variance().is_some() || token.system)
            };
            let is_defined = matches!(symbol, Symbol::Internal(..)) || all.iter().any(|own| own.1.defined_globally);
            (is_defined && !all.iter().any(varies) && !self.is_unreadably_used(symbol)).then_some(())?;
            let is_set_elsewhere = |unit: UnitId| {
                self.unit(unit)
                    .openmp_only
                    .iter()
                    .any(|&at| skipped_code(self.unit(unit), at).iter().any(|word| word.text == variable.name))
            };
            (!all.iter().any(|own| is_set_elsewhere(own.0))).then_some(())?;
            match Vec::from_iter(all.iter().filter_map(|own| own.1.initializer.as_ref()))[..] {
                [] => Some(0),
                [value] => Some(variable.ty.wrap(value.constant()?)),
                _ => None,
            }
        })
    }

    /// A variable as each unit of its program declares it.
    pub(crate) fn declarations(&self, unit: UnitId, id: VariableId) -> Vec<(UnitId, &'a Variable)> {
        let own = self.unit(unit).variable(id);
        if own.storage != Storage::External {
            return vec![(unit, own)];
        }
        let is_it = |other: &&Variable| other.name == own.name && other.storage == Storage::External;
        let linked = self.units().filter(|&other| self.may_link(other, unit));
        linked
            .flat_map(|other| self.unit(other).variables.iter().filter(is_it).map(move |found| (other, found)))
            .collect()
    }
}
