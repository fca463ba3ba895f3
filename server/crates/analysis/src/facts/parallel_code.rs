//! The code that a program's own OpenMP directives run in parallel.

use parlens_syntax::{Node, TokenRange};

use super::function_set::FunctionSet;
use super::identity::LoopRef;
use super::ids::FunctionId;
use super::openmp;
use super::program::Program;

/// The code that the program's own OpenMP directives run in parallel.
pub(crate) struct ParallelCode {
    pub statements: Vec<(FunctionId, TokenRange)>,
    pub functions: FunctionSet,
}

impl ParallelCode {
    pub fn of(program: &Program) -> ParallelCode {
        let mut code = ParallelCode { statements: Vec::new(), functions: FunctionSet::default() };
        for id in program.functions() {
            for (_, stmt) in openmp::constructs(program.unit(id.unit), &program.function(id).body)
                .iter()
                .filter(|found| found.0.is_parallel())
            {
                code.statements.push((id, stmt.tokens));
                code.functions.add_all(&program.reachable(id.unit, Node::Stmt(stmt)));
            }
        }
        code
    }

    /// Whether any of a function's text is in it.
    pub fn touches(&self, function: FunctionId) -> bool {
        self.functions.contains(&function) || self.statements.iter().any(|own| own.0 == function)
    }

    pub fn holds(&self, of: LoopRef) -> bool {
        self.functions.contains(&of.function)
            || self.statements.iter().any(|(id, tokens)| *id == of.function && tokens.contains(of.found.tokens.start))
    }
}
