//! The questions whose answers depend on the whole program, and a log of those that were asked.
//!
//! A judgement depends only on the functions that its loop can reach, and on these answers. So
//! every such fact that the analysis of a loop uses must be a [`Question`].

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Program;
use super::kept::Question;
use crate::facts::ids::Symbol;

impl Program<'_> {
    pub(super) fn note(&self, question: Question) {
        // All that can happen to a local variable happens in its function and that one's callees.
        if let Question::Reach(Symbol::Internal(unit, id)) | Question::Assignments(Symbol::Internal(unit, id)) =
            question
            && self.unit(unit).variable(id).is_local()
        {
            return;
        }
        if let Some(asked) = &mut *self.asked.borrow_mut() {
            asked.insert(question);
        }
    }

    /// A digest of a question's answer.
    pub(crate) fn answer(&self, question: Question) -> u64 {
        if let Some(&known) = self.answers.borrow().get(&question) {
            return known;
        }
        let answer = match question {
            Question::Reach(symbol) => {
                let reach = self.reach(symbol);
                let mut functions = Vec::from_iter(reach.parameters_of);
                functions.sort_unstable();
                FxBuildHasher.hash_one((reach.stored, functions))
            }
            Question::Assignments(symbol) => self.assignments(symbol).into(),
            Question::Values(Symbol::Internal(unit, id)) => FxBuildHasher.hash_one(self.values_of_variable(unit, id)),
            Question::Values(Symbol::External(_)) => 0,
            // The message names the call's place, which an edit of any function may move.
            Question::Dependant(role, function) => self
                .dependant(role, function)
                .map_or(0, |(holder, call)| FxBuildHasher.hash_one((holder, self.unit(holder.unit).span(call.tokens)))),
            Question::Taken => {
                FxBuildHasher.hash_one((Vec::from_iter(self.calls().taken.iter()), &self.calls().foreign))
            }
            Question::Constant(unit, id) => FxBuildHasher.hash_one(self.constant_value(unit, id)),
            Question::Everything => {
                FxBuildHasher.hash_one(Vec::from_iter(self.members.iter().map(|member| member.unit.version())))
            }
            Question::Rows(unit, cell) => self.are_rows_separate(unit, cell).into(),
            Question::IsComplete(unit) => self.is_complete(unit).into(),
            Question::IsReadElsewhere(symbol, writer, ignored) => {
                self.is_read_elsewhere(symbol, writer, ignored).into()
            }
        };
        self.answers.borrow_mut().insert(question, answer);
        answer
    }

    /// Runs `work`, and gives the questions that it asked with their answers.
    pub(crate) fn logging<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<(Question, u64)>) {
        self.asked.replace(Some(Default::default()));
        let result = work();
        let asked = self.asked.take().unwrap_or_default();
        (result, asked.into_iter().map(|question| (question, self.answer(question))).collect())
    }
}
