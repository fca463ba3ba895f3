//! Finds the code in which integers and pointers alone decide which addresses are touched.
//!
//! Reals are data there: they reach no address, no integer and no branch that touches memory. Such a loop does the same
//! again whenever its [inputs](super::inputs) and the other numbers that it reads are the same, so a run need not watch
//! it again. This is the reuse of an inspector's schedule (Ponnusamy, Saltz and Choudhary, 1993).

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, TokenRange, Unit};
use rustc_hash::FxHashSet;

use super::identity::LoopRef;
use super::ids::{Anchor, Callee, FunctionId, Symbol};
use super::inputs::{hidden_lengths, variable_lengths};
use super::library::Effect;
use super::program::Program;
use super::shape::items;

/// What it means for an execution of a loop to reach a site. The other sites read data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// What it reads may decide addresses.
    Steers = 1,
    Stores = 2,
    /// From there on anything may decide them.
    Strays = 3,
    /// It calls a function that may take a [shortcut](shortcut_of), and then makes fewer accesses.
    MayOmit = 4,
}

/// The site of the `return` in `if (x == 0.0) return;`. An execution that does not reach it has done all that one can.
pub fn shortcut_of(stmt: &Stmt) -> Option<u32> {
    let StmtKind::If { condition, yes, no: None } = &stmt.kind else { return None };
    let [Stmt { kind: StmtKind::Return(None), tokens }] = items(yes) else { return None };
    Node::Expr(condition).any_expr(&|part| part.ty.is_floating()).then_some(tokens.start)
}

/// Whether a value holds reals and nothing else.
fn is_real(unit: &Unit, ty: &Type) -> bool {
    match ty.kind {
        TypeKind::Record(id) => {
            let fields = &unit.record(id).fields;
            !fields.is_empty() && fields.iter().all(|field| is_real(unit, field.ty.innermost_element()))
        }
        _ => matches!(ty.kind, TypeKind::Float { .. } | TypeKind::Complex { .. }),
    }
}

fn is_in_memory(unit: &Unit, expr: &Expr) -> bool {
    match expr.kind {
        ExprKind::Variable(id) => !unit.variable(id).is_register() && !expr.ty.is_array(),
        ExprKind::Index { .. } | ExprKind::Member { .. } | ExprKind::Deref(_) => !expr.ty.is_array(),
        _ => false,
    }
}

fn all_children<'a>(node: Node<'a>, holds: impl Fn(Node<'a>) -> bool) -> bool {
    let mut all = true;
    node.children(&mut |child| all = all && holds(child));
    all
}

/// Follows reals through the text of one function.
#[derive(Clone, Copy)]
struct Flow<'p, 'a> {
    program: &'p Program<'a>,
    function: FunctionId,
    unit: &'a Unit,
    /// The text is a whole function, whose callers allow for its shortcuts.
    may_return: bool,
}

impl<'p, 'a> Flow<'p, 'a> {
    fn of(program: &'p Program<'a>, function: FunctionId) -> Self {
        Flow { program, function, unit: program.unit(function.unit), may_return: true }
    }

    /// `None` for a call through a pointer that may lead anywhere.
    fn callees(self, call: &Expr) -> Option<Vec<Callee>> {
        let (program, unit) = (self.program, self.function.unit);
        match call.direct_call() {
            // The instrumenter takes it for the library's, and gives the call no hook.
            Some((name, _)) => Some(vec![program.callee(unit, name)]).filter(|all| {
                !matches!(all[0], Callee::Defined(id) if id.unit != unit && self.unit.system_functions.contains(&name))
            }),
            None => program.has_all_targets(unit).then(|| {
                program.pointer_targets(unit, call).into_iter().map(|(unit, name)| program.callee(unit, name)).collect()
            }),
        }
    }

    /// Whether a call only computes, or ends a run that has failed.
    fn is_harmless(self, call: &Expr) -> bool {
        let callee = self.program.target(self.function.unit, call);
        matches!(callee, Some(Callee::Library(Effect::Pure | Effect::Identity | Effect::Abort)))
    }

    /// Whether `read` is made every time that `test` is.
    fn always_reads(self, test: &Expr, read: &Expr) -> bool {
        let words = |expr: &Expr| self.unit.slice(expr.tokens).iter().map(|token| token.text);
        match &test.kind {
            _ if words(test).eq(words(read)) => true,
            ExprKind::Conditional { condition: first, .. } => self.always_reads(first, read),
            ExprKind::Binary(op, first, _) if op.is_logical() => self.always_reads(first, read),
            ExprKind::AddressOf(_) | ExprKind::Statements(_) => false,
            _ => !all_children(Node::Expr(test), |own| !matches!(own, Node::Expr(own) if self.always_reads(own, read))),
        }
    }

    /// Whether it makes no difference to memory and to integers if `arm` runs after `test`.
    fn is_idle(self, arm: Node, test: &Expr) -> bool {
        let matters = |node: Node| match node {
            Node::Stmt(stmt) => {
                !matches!(stmt.kind, StmtKind::Empty | StmtKind::Block(_) | StmtKind::Expr(_) | StmtKind::If { .. })
            }
            Node::Expr(expr) => match expr.assigned() {
                Some(target) => is_in_memory(self.unit, target) || !is_real(self.unit, &target.ty),
                None if matches!(expr.kind, ExprKind::Call { .. }) => !self.is_harmless(expr),
                None => is_in_memory(self.unit, expr) && !self.always_reads(test, expr),
            },
        };
        !arm.any(&matters) && !Node::Expr(test).any_expr(&|expr| expr.assigned().is_some())
    }

    /// Whether a test chooses its arms by integers, or else chooses only among reals.
    fn may_choose(self, test: &Expr, arms: &[Option<Node>], is_data: bool) -> bool {
        self.expression(test, false)
            || (is_data && arms.iter().flatten().all(|&arm| self.is_idle(arm, test)) && self.expression(test, true))
    }

    /// Lengths have no hooks, so they must not come from memory.
    fn is_plain_length(self, length: &Expr) -> bool {
        !Node::Expr(length).any_expr(&|part| {
            is_in_memory(self.unit, part)
                || part.assigned().is_some()
                || !part.ty.is_integer()
                || matches!(part.kind, ExprKind::Call { .. } | ExprKind::Unknown(..) | ExprKind::SizeOf(_))
        })
    }

    fn call(self, call: &Expr, arguments: &[Expr], is_data: bool) -> bool {
        let passes = |callee: &Callee| match *callee {
            Callee::Defined(id) => (arguments.iter().enumerate()).all(|(at, argument)| {
                let (unit, parameter) = (self.program.unit(id.unit), self.program.function(id).parameters.get(at));
                self.expression(argument, parameter.is_some_and(|&own| is_real(unit, &unit.variable(own).ty)))
            }),
            Callee::Library(Effect::Pure | Effect::Identity | Effect::Abort) => {
                arguments.iter().all(|argument| self.expression(argument, is_data))
            }
            Callee::Library(Effect::Memory(_)) if is_block_store(call) => {
                arguments.iter().all(|argument| self.expression(argument, false))
            }
            _ => false,
        };
        self.callees(call).is_some_and(|all| all.iter().all(passes))
    }

    /// Whether reals steer nothing in an expression. With `is_data` its own value steers nothing, and may depend on them.
    fn expression(self, expr: &Expr, is_data: bool) -> bool {
        let (unit, ty) = (self.unit, &expr.ty);
        let is_modelled = !(ty.qualifiers.volatile
            || ty.qualifiers.atomic
            || matches!(ty.kind, TypeKind::Unknown | TypeKind::Int { bytes: 9.., .. }))
            && hidden_lengths(expr).all(|length| self.is_plain_length(length));
        let parts = |is_data| {
            all_children(Node::Expr(expr), |part| matches!(part, Node::Expr(part) if self.expression(part, is_data)))
        };
        let is_sound = || match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::String | ExprKind::SizeOf(_) => true,
            ExprKind::Variable(_) | ExprKind::Function(_) => true,
            ExprKind::Index { .. } | ExprKind::Deref(_) => parts(false),
            ExprKind::Member { base, arrow, .. } => {
                let record = if *arrow { base.ty.target() } else { Some(&base.ty) };
                record.is_some_and(|own| !is_union(unit, own)) && parts(is_real(unit, &base.ty))
            }
            ExprKind::AddressOf(_) => {
                parts(true) && !Node::Expr(expr).any_expr(&|part| matches!(part.kind, ExprKind::Literal(_)))
            }
            ExprKind::Assign { target, .. } | ExprKind::Step { target, .. } => {
                let reads = !matches!(expr.kind, ExprKind::Assign { op: None, .. }) && is_in_memory(unit, target);
                let value = if let ExprKind::Assign { value, .. } = &expr.kind { Some(value) } else { None };
                (is_data || !reads)
                    && self.expression(target, true)
                    && value.is_none_or(|value| self.expression(value, is_real(unit, &target.ty)))
            }
            ExprKind::Binary(op, test, rest) if op.is_logical() => {
                self.may_choose(test, &[Some(Node::Expr(rest))], is_data) && self.expression(rest, is_data)
            }
            ExprKind::Conditional { condition, yes, no } => {
                let arms = [yes.as_deref(), Some(no)];
                self.may_choose(condition, &arms.map(|arm| arm.map(Node::Expr)), is_data)
                    && arms.iter().flatten().all(|arm| self.expression(arm, is_data))
            }
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Cast(_) | ExprKind::List(_) => parts(is_data),
            ExprKind::Comma(first, last) => self.expression(first, true) && self.expression(last, is_data),
            ExprKind::Literal(_) => !ty.is_array() && parts(is_real(unit, ty)),
            ExprKind::Call { callee, arguments } => {
                (expr.direct_call().is_some() || self.expression(callee, false)) && self.call(expr, arguments, is_data)
            }
            ExprKind::Statements(block) => is_data && self.statement(block),
            ExprKind::NextArgument(_) | ExprKind::Opaque | ExprKind::Unknown(..) => false,
        };
        is_modelled && (is_data || !is_real(unit, ty)) && is_sound()
    }

    fn statement(self, stmt: &Stmt) -> bool {
        let unit = self.unit;
        match &stmt.kind {
            StmtKind::Expr(expr) => self.expression(expr, true),
            StmtKind::Return(Some(value)) => {
                self.expression(value, is_real(unit, &self.program.function(self.function).result))
            }
            StmtKind::Declare(all) => all.iter().all(|one| {
                let variable = one.variable.map(|id| unit.variable(id));
                let is_data = variable.is_some_and(|own| is_real(unit, own.ty.innermost_element()));
                variable.is_none_or(|own| !own.has_cleanup)
                    && one.lengths.iter().all(|length| self.is_plain_length(length))
                    && one.initializer.iter().all(|value| self.expression(value, is_data))
            }),
            StmtKind::If { condition, .. } if shortcut_of(stmt).is_some() => {
                self.may_return && self.expression(condition, true)
            }
            StmtKind::If { condition, yes, no } => {
                let arms = [Some(yes), no.as_ref()];
                self.may_choose(condition, &arms.map(|arm| arm.map(|arm| Node::Stmt(arm))), true)
                    && arms.iter().flatten().all(|arm| self.statement(arm))
            }
            StmtKind::Loop(found) => {
                found.condition.iter().all(|test| self.expression(test, false))
                    && found.step.iter().all(|step| self.expression(step, true))
                    && found.init.iter().chain([&found.body]).all(|part| self.statement(part))
            }
            StmtKind::ComputedGoto(_) | StmtKind::Unreadable(..) => false,
            _ => all_children(Node::Stmt(stmt), |part| match part {
                Node::Stmt(part) => self.statement(part),
                Node::Expr(value) => self.expression(value, false),
            }),
        }
    }

    /// The globals of a function that only computes a real from its arguments and from globals that no pointer reaches.
    /// Whatever steers it, it can meet no store but one that names those.
    fn tables(self) -> Option<Vec<Symbol>> {
        let (function, mut tables) = (self.program.function(self.function), Vec::new());
        let is_table = |id: VariableId| {
            let reach = self.program.reach(self.program.symbol(self.function.unit, id));
            !self.unit.variable(id).is_local() && !reach.stored && reach.parameters_of.is_empty()
        };
        let has_effect = |node: Node| match node {
            Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Unreadable(..)),
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Call { .. } => !self.is_harmless(expr),
                ExprKind::Unknown(..) | ExprKind::NextArgument(_) => true,
                ExprKind::Variable(id) if self.unit.variable(*id).has_cleanup => true,
                _ if expr.assigned().is_some_and(|target| is_in_memory(self.unit, target)) => true,
                _ => is_in_memory(self.unit, expr) && !expr.container().is_some_and(is_table),
            },
        };
        (is_real(self.unit, &function.result) && !Node::Stmt(&function.body).any(&has_effect)).then_some(())?;
        Node::Stmt(&function.body).each_expr(&mut |expr| {
            let table = expr.container().filter(|_| is_in_memory(self.unit, expr));
            tables.extend(table.map(|id| self.program.symbol(self.function.unit, id)));
        });
        Some(tables)
    }
}

fn is_union(unit: &Unit, ty: &Type) -> bool {
    let TypeKind::Record(id) = ty.kind else { return true };
    let fields = &unit.record(id).fields;
    fields.iter().enumerate().any(|(at, own)| {
        fields[..at].iter().any(|other| other.offset == own.offset && !(own.is_bit_field && other.is_bit_field))
    })
}

/// The probe hears of all that these write.
fn is_block_store(call: &Expr) -> bool {
    call.direct_call().is_some_and(|(name, _)| ["memset", "memcpy", "memmove"].contains(&name.as_str()))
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
        !of.found.is_fork()
            && Flow { may_return: false, ..flow }.statement(of.stmt)
            && !Node::Stmt(of.stmt).any_expr(&is_lost)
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
                ExprKind::Call { .. } if !flow.callees(expr).is_some_and(|all| all.iter().all(is_followed)) => {
                    Some(Role::Strays)
                }
                ExprKind::Call { .. } if flow.callees(expr).is_some_and(|all| all.iter().any(may_omit)) => {
                    Some(Role::MayOmit)
                }
                ExprKind::Call { .. } => is_block_store(expr).then_some(Role::Stores),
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
