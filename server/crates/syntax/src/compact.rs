//! Frees what only an editor needs of a unit, and the tokens of its system headers.
//!
//! Those are most of a small file's unit, and a large project has thousands.

use crate::lower::Lowered;
use crate::renumber::Renumbering;
use crate::source::SourceFile;
use crate::span::TokenRange;
use crate::step::Step;
use crate::unit::Unit;

/// A shorter run of system tokens is not worth a walk over the unit.
const SHORTEST_RUN: u32 = 256;

impl Unit {
    /// The runs of system tokens outside functions, each without its first and last.
    fn system_runs(&self) -> Vec<TokenRange> {
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in self.tokens.chunk_by(|a, b| a.system == b.system) {
            let end = start + run.len() as u32;
            let next = self.functions.partition_point(|function| function.tokens.end <= start);
            let is_outside = self.functions.get(next).is_none_or(|function| function.tokens.start >= end);
            runs.extend(
                (run[0].system && is_outside && end - start > SHORTEST_RUN)
                    .then(|| TokenRange::new(start + 1, end - 1)),
            );
            start = end;
        }
        runs
    }

    fn cut(&mut self, run: TokenRange) {
        let step = Step::between(run.end, run.start);
        // What was declared there is now declared at the token that stays.
        let gather = |token: &mut u32| *token = if run.contains(*token) { run.start - 1 } else { *token };
        for variable in self.variables.iter_mut().filter(|variable| run.contains(variable.token)) {
            gather(&mut variable.token);
            variable.initializer.take_if(|value| value.constant().is_none());
            if let Some(value) = &mut variable.initializer {
                (value.tokens, value.anchor) = (TokenRange::single(variable.token), variable.token);
            }
        }
        let places = self.pragmas.iter_mut().map(|pragma| &mut pragma.before).chain(&mut self.openmp_only);
        for place in places.chain(&mut self.revisable.macros.changes) {
            gather(place);
            step.apply(place);
        }
        let mut lowered = Lowered { variables: std::mem::take(&mut self.variables), ..Lowered::default() };
        (lowered.functions, lowered.records) = (std::mem::take(&mut self.functions), std::mem::take(&mut self.records));
        lowered.renumber(&mut Renumbering::new(step, Step::default(), Step::default(), Default::default()), None);
        (self.variables, self.functions, self.records) = (lowered.variables, lowered.functions, lowered.records);
        self.tokens.drain(run.start as usize..run.end as usize);
    }

    /// The same unit in less memory. It can no longer be [revised](Unit::revised).
    #[must_use]
    pub fn compacted(mut self) -> Unit {
        self.revisable.forget();
        self.system_runs().into_iter().rev().for_each(|run| self.cut(run));
        // The predefined macros are the one file that no other unit shares.
        for file in self.files.iter_mut().skip(1).filter(|file| !file.path.is_absolute()) {
            *file = SourceFile::new(&file.path, &*file.text);
        }
        // A block that is shrunk in place leaves a hole that the next unit's tokens do not fit.
        self.tokens = self.tokens.clone();
        self
    }
}
