//! Finds the code in which integers and pointers alone decide which addresses are touched.
//!
//! Reals are data there: they reach no address, no integer and no branch that touches memory. Such a loop does the same
//! again whenever its [inputs](super::inputs) and the other numbers that it reads are the same, so a run need not watch
//! it again. This is the reuse of an inspector's schedule (Ponnusamy, Saltz and Choudhary, 1993).

use parlens_syntax::ir::{Expr, ExprKind, VariableId};
use parlens_syntax::{Node, TokenRange};
use rustc_hash::FxHashSet;

use super::identity::LoopRef;
use super::ids::{Anchor, Callee, FunctionId, Symbol};
use super::inputs::{hidden_lengths, variable_lengths};
use super::program::Program;
use super::reals::{Flow, is_block_store, is_in_memory, is_real, shortcut_of};

/// What it means for an execution of a loop to reach a site. The other sites read data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// What it reads may decide addresses.
    Steers,
    Stores,
    /// From there on anything may decide them.
    Strays,
    /// It calls a function that may take a [shortcut](shortcut_of), and then makes fewer accesses.
    MayOmit,
}

/// What steers the loops of a program.
pub struct Steering<'p, 'a> {
    program: &'p Program<'a>,
    /// The functions in whose own text no real steers anything that a loop can tell.
    steady: FxHashSet<FunctionId>,
    /// The globals that such functions read where reals lead them.
    tables: FxHashSet<Symbol>,
    with_shortcuts: FxHashSet<FunctionId>,
}

impl<'p, 'a> Steering<'p, 'a> {
    /// `hooked` are the functions whose accesses a run reports.
    pub fn new(program: &'p Program<'a>, hooked: impl Iterator<Item = FunctionId>) -> Self {
        let (mut steady, mut tables) = (FxHashSet::default(), FxHashSet::default());
        for id in hooked.filter(|&id| program.function(id).flaw.is_none()) {
            let (flow, function) = (Flow::of(program, id), program.function(id));
            let mut lengths = function.parameters.iter().flat_map(|&own| variable_lengths(&flow.unit.variable(own).ty));
            let is_steady = lengths.all(|length| flow.is_plain_length(length)) && flow.statement(&function.body);
            if let Some(own) = if is_steady { Some(Vec::new()) } else { flow.tables() } {
                steady.insert(id);
                tables.extend(own);
            }
        }
        let has_shortcut =
            |id: &FunctionId| Node::Stmt(&program.function(*id).body).any_stmt(&|stmt| shortcut_of(stmt).is_some());
        Steering { program, with_shortcuts: steady.iter().copied().filter(has_shortcut).collect(), steady, tables }
    }

    /// Whether an execution of a loop that reaches no straying site touches the same addresses as any other that has the
    /// same inputs and [operands](crate::operands), and finds the same in the sites that steer.
    pub fn is_steady(&self, of: LoopRef) -> bool {
        let (flow, function) = (Flow::of(self.program, of.function), self.program.function(of.function));
        let is_own = |id: &VariableId| function.tokens.contains(flow.unit.variable(*id).token);
        let twins = |id| {
            let name = flow.unit.variable(id).name;
            flow.unit
                .variable_ids()
                .filter(is_own)
                .filter(move |&other| other != id && flow.unit.variable(other).name == name)
        };
        // A variable stands for a length that was computed before the loop only if it is still the same.
        let has_changed = |part: &Expr| {
            part.variable().is_some_and(|id| {
                self.program.assignments(self.program.symbol(of.function.unit, id)) > 0 || twins(id).next().is_some()
            })
        };
        let is_lost = |expr: &Expr| {
            let mut earlier = hidden_lengths(expr).filter(|length| !of.found.body.tokens.contains(length.anchor));
            // The operands leave out the address of a variable that the loop's initialiser declares, or that has the name of one of its own.
            let is_hidden = |id| {
                let is_in = |tokens: TokenRange, id| tokens.contains(flow.unit.variable(id).token);
                !flow.unit.variable(id).is_register()
                    && (of.found.init.iter().any(|init| is_in(init.tokens, id))
                        || twins(id).any(|other| is_in(of.stmt.tokens, other)))
            };
            earlier.any(|length| Node::Expr(length).any_expr(&has_changed)) || expr.variable().is_some_and(is_hidden)
        };
        !of.found.is_fork() && flow.of_part().statement(of.stmt) && !Node::Stmt(of.stmt).any_expr(&is_lost)
    }

    /// The role of each site of a function that has one.
    pub fn roles(&self, function: FunctionId) -> Vec<(Anchor, Role)> {
        let (flow, mut roles, mut targets) = (Flow::of(self.program, function), Vec::new(), FxHashSet::default());
        let is_followed = |callee: &Callee| !matches!(callee, Callee::Defined(id) if !self.steady.contains(id));
        let may_omit = |callee: &Callee| matches!(callee, Callee::Defined(id) if self.with_shortcuts.contains(id));
        let body = Node::Stmt(&self.program.function(function).body);
        body.each_stmt(&mut |stmt| {
            roles.extend(shortcut_of(stmt).map(|token| (Anchor { function, token }, Role::Strays)))
        });
        body.each_expr(&mut |expr| {
            targets.extend(expr.assigned().map(|target| target.anchor));
            let is_table = |id| self.tables.contains(&self.program.symbol(function.unit, id));
            let role = match expr.kind {
                ExprKind::Call { .. } => match flow.callees(expr).filter(|all| all.iter().all(is_followed)) {
                    None => Some(Role::Strays),
                    Some(all) if all.iter().any(may_omit) => Some(Role::MayOmit),
                    Some(_) => is_block_store(expr).then_some(Role::Stores),
                },
                _ if !is_in_memory(flow.unit, expr) => None,
                _ if !targets.contains(&expr.anchor) => (!is_real(flow.unit, &expr.ty)).then_some(Role::Steers),
                _ => Some(if expr.container().is_some_and(is_table) { Role::Strays } else { Role::Stores }),
            };
            roles.extend(role.map(|role| (Anchor { function, token: expr.anchor }, role)));
        });
        roles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::with_loop;

    /// Whether the loop is steady, and none of its own sites strays.
    fn repeats(body: &str) -> bool {
        let text = format!(
            "#include <stdlib.h>
            double table[9], *lent, __builtin_fabs(double); long __builtin_lround(double); int count, length;
            static double look_up(double x) {{ return x < 0 ? 0 : table[(int)x]; }}
            static double peek(double x) {{ return x < 0 ? 0 : lent[(int)x]; }}
            static int sign(double x) {{ return x < 0; }}
            static double half(int k) {{ return k / 2; }}
            void f(int n, int *at, double *a, double *b, double x) {{ for (int i = 0; i < n; i++) {{ {body} }} }}"
        );
        with_loop(&text, |naming, of| {
            let steering = Steering::new(naming.program, naming.program.functions().into_iter());
            steering.is_steady(of) && steering.roles(of.function).iter().all(|own| own.1 != Role::Strays)
        })
    }

    #[test]
    fn a_variable_in_memory_that_the_header_declares_has_no_known_address() {
        let is_steady = |body: &str| {
            let text = format!("void f(int n, double *a) {{ for (int i = 0, lag = n; i < 9; i++) {body} }}");
            with_loop(&text, |naming, of| Steering::new(naming.program, [of.function].into_iter()).is_steady(of))
        };
        assert_eq!(["a[i + lag] = 0;", "a[i + *&lag] = 0;"].map(is_steady), [true, false]);
    }

    #[test]
    fn reals_may_choose_among_reals() {
        for body in [
            "a[at[i]] = b[i] > x ? b[i] : __builtin_fabs(x);",
            "if (b[i] > x) x = b[i]; count++;",
            "a[i] = look_up(b[i]) + (int)b[i] + half(i);",
            "if (at[i] > 0) a[i] = b[i] < 0;",
        ] {
            assert!(repeats(body), "{body}");
        }
    }

    #[test]
    fn reals_must_not_reach_an_address_an_integer_or_a_branch_that_touches_memory() {
        for body in [
            "a[(int)b[i]] = 0;",
            "int k = b[i]; a[k] = 0;",
            "int k = 0; k += x; a[k] = 0;",
            "a[__builtin_lround(x)] = 0;",
            "a[i] = x > 0 ? b[i] : 0;",
            "a[i] = x > 0 && b[i] > 0;",
            "if (b[i] > x) a[i] = 0;",
            "if (x > 0) continue; a[i] = 0;",
            "while (x > 1) x = b[i];",
            "a[sign(x)] = 0;",
            "a[i] = half(x);",
            "a[i] = peek(x);",
            "table[i] = look_up(x);",
            "a[count++] = 0;",
            "a[rand()] = 0;",
            "union { double real; long bits; } u = {0}; u.real = x; a[u.bits] = 0;",
            "((double (*)[length])a)[i][0] = 0;",
        ] {
            assert!(!repeats(body), "{body}");
        }
    }
}
