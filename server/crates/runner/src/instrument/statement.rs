//! Marks the entry, iterations and exit of each loop, and counts operations block by block.

use parlens_analysis::{Synchronisation, alarm, cost, inputs, jumps, operands};
use parlens_syntax::ir::{Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, TokenRange};

use super::writer::{Hooks, Writer};

/// The probe lists objects from this size on, to tell whether two pointers share one.
pub(super) const LISTED_BYTES: u64 = 64;

impl Writer<'_> {
    /// Whether a statement may be written twice, and holds no loop that would then be too.
    fn can_double(&self, stmt: &Stmt) -> bool {
        let unique = |inner: &Stmt| match &inner.kind {
            StmtKind::Loop(found) => self.loops.contains_key(&found.tokens.start),
            kind => matches!(kind, StmtKind::Label(..) | StmtKind::Unreadable(..)),
        };
        let has_directive =
            self.has_teams && self.unit.pragmas_within(stmt.tokens).iter().any(|pragma| pragma.is_openmp());
        !has_directive
            && !Node::Stmt(stmt).any_stmt(&unique)
            && !self.forks.iter().any(|fork| stmt.tokens.contains(fork.0.tokens.start))
            && !self.unit.slice(stmt.tokens).iter().any(|token| token.is("static"))
    }

    pub(super) fn with_hooks(&mut self, hooks: Hooks, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.hooks, hooks);
        write(self);
        self.hooks = outer;
    }

    fn count(&mut self, operations: u64) {
        if operations > 0 {
            self.put(format!("{} += {operations};", self.counter));
        }
    }

    /// Tells the probe that a local variable's life begins.
    fn begin(&mut self, id: VariableId) {
        let variable = self.unit.variable(id);
        let extent = format!("&{0}, sizeof {0}", variable.name);
        if variable.is_register() || variable.ty.is_unknown() || self.private.contains(&id) {
            return;
        }
        if let Some(tokens) = alarm::of_variable(variable) {
            self.alarm(tokens, &format!("sizeof {} > {}", variable.name, alarm::LARGEST_ARRAY));
        }
        if variable.ty.size(&self.unit.records).is_none_or(|size| size >= LISTED_BYTES) {
            self.put(format!("__parlens_on_stack({extent});"));
        } else if self.hooks != Hooks::Off {
            self.put(format!("if (__parlens_watching & 1) __parlens_fresh({extent});"));
        }
    }

    /// Tells the probe if some code can find out which thread runs it, so that its accesses may differ by thread.
    pub(super) fn mark_thread(&mut self, stmt: &Stmt) {
        let tells = |expr: &Expr| match expr.direct_call() {
            Some((name, _)) => {
                name == "__errno_location" || Synchronisation::of(&name) == Some(Synchronisation::Identity)
            }
            None => expr.variable().is_some_and(|id| self.per_thread.contains(&id)),
        };
        Node::Stmt(stmt).any_expr(&tells).then(|| self.put("__parlens_own.is_marked = 1;"));
    }

    pub(super) fn function(&mut self) {
        let (function, body) = (self.function, &self.function.body);
        // Such a function may have no definition to link to, and would now be too large for the compiler to inline by itself.
        let has = |word: &str| {
            self.unit
                .slice(TokenRange::new(function.tokens.start, body.tokens.start))
                .iter()
                .any(|token| token.is(word))
        };
        let recurs = Node::Stmt(body).any_expr(&|call| call.direct_call().is_some_and(|call| call.0 == function.name));
        if has("inline") && !function.is_static && !has("extern") && !has("...") && !recurs {
            self.put("__attribute__((always_inline))");
        }
        self.copy(function.tokens.start, body.tokens.start);
        self.put("{");
        self.count(1 + cost::straight_operations(Node::Stmt(body)));
        self.mark_thread(body);
        let run = |this: &mut Self| {
            function.parameters.iter().for_each(|&id| this.begin(id));
            this.statement(body);
        };
        if self.can_double(body) {
            self.put("if (!__parlens_watching) {");
            self.with_hooks(Hooks::Off, run);
            self.put("} else {");
            self.with_hooks(Hooks::On, run);
            self.put("}");
        } else {
            run(self);
        }
        self.put("}");
    }

    fn branch(&mut self, stmt: &Stmt) {
        self.reads.clear();
        self.put("{");
        self.count(cost::straight_operations(Node::Stmt(stmt)));
        self.statement(stmt);
        self.put("}");
    }

    /// Writes a statement with its parts instrumented, and nothing added.
    fn plain(&mut self, stmt: &Stmt) {
        let mut parts = Vec::new();
        if let StmtKind::Expr(expr) = &stmt.kind {
            self.discarded = expr.anchor;
        }
        match &stmt.kind {
            // Array lengths are part of a type, and stay as they are.
            StmtKind::Declare(all) => parts.extend(
                all.iter().filter_map(|one| one.initializer.as_ref()).map(|value| (value.tokens, Node::Expr(value))),
            ),
            _ => Node::Stmt(stmt).children(&mut |child| {
                parts.push((
                    match child {
                        Node::Stmt(inner) => inner.tokens,
                        Node::Expr(expr) => expr.tokens,
                    },
                    child,
                ));
            }),
        }
        self.splice(stmt.tokens, parts, &|this, child| match (child, &stmt.kind) {
            (Node::Expr(expr), _) => this.value(expr),
            (Node::Stmt(side), StmtKind::If { .. }) => this.branch(side),
            (Node::Stmt(init), StmtKind::Loop(_)) if matches!(init.kind, StmtKind::Declare(_)) => this.plain(init),
            (Node::Stmt(inner), StmtKind::Block(_)) => this.statement(inner),
            (Node::Stmt(inner), _) => {
                this.reads.clear();
                this.statement(inner);
            }
        });
    }

    /// Writes a statement. The recursive calls of a fork are marked as the iterations of a loop.
    pub(super) fn statement(&mut self, stmt: &Stmt) {
        let place = |&(fork, number): &(&Loop, u32)| {
            let StmtKind::Block(branches) = &fork.body.kind else { return None };
            Some((branches.iter().position(|own| own.tokens == stmt.tokens)?, branches.len(), number))
        };
        let Some((at, count, number)) = self.forks.iter().find_map(place) else { return self.unforked(stmt) };
        let (depth, is_scoped) =
            (format!("__parlens_d{number}"), count == 1 && !matches!(stmt.kind, StmtKind::Declare(_)));
        self.reporting.insert(number);
        if at == 0 {
            let (open, cleanup) = if is_scoped { ("{", "__attribute__((cleanup(__parlens_leave)))") } else { ("", "") };
            self.put(format!("{open} unsigned {depth} {cleanup} = __parlens_enter({number}, __parlens_loops[{number}].wanted ? __parlens_wants({number}, 0, 0, 0, 0) : 0);"));
        }
        self.put(format!("__parlens_next({depth});"));
        self.reads.clear();
        self.unforked(stmt);
        self.reads.clear();
        if at + 1 == count {
            self.put(if is_scoped { "}".into() } else { format!("__parlens_leave(&{depth});") });
        }
    }

    fn unforked(&mut self, stmt: &Stmt) {
        let directives = if stmt.tokens.is_empty() { Vec::new() } else { self.directives(stmt.tokens.start) };
        self.directed(&directives, stmt);
    }

    pub(super) fn undirected(&mut self, stmt: &Stmt) {
        let is_simple = self.hooks != Hooks::Off && self.is_simple(stmt);
        if !is_simple && !matches!(stmt.kind, StmtKind::Block(_)) {
            self.reads.clear();
        }
        self.in_simple = is_simple;
        match &stmt.kind {
            StmtKind::Loop(found) => match self.loops.get(&found.tokens.start) {
                Some(&number) if self.can_mark(found) => self.marked_loop(stmt, found, number),
                _ => self.plain(stmt),
            },
            StmtKind::Block(items) if !self.directives(stmt.tokens.end - 1).is_empty() => {
                let parts = items.iter().map(|item| (item.tokens, item)).collect();
                self.splice(TokenRange::new(stmt.tokens.start, stmt.tokens.end - 1), parts, &|this, item| {
                    this.statement(item)
                });
                self.directives(stmt.tokens.end - 1).iter().for_each(|directive| self.stand_alone(directive));
                self.put("}");
            }
            StmtKind::Return(None) if self.hooks != Hooks::Off && self.sites.contains_key(&stmt.tokens.start) => {
                self.put(format!("{{ {}; return; }}", self.hook("call", &self.sites[&stmt.tokens.start].to_string())));
            }
            StmtKind::Declare(all) => {
                self.plain(stmt);
                all.iter().filter_map(|one| one.variable).for_each(|id| self.begin(id));
            }
            _ => self.plain(stmt),
        }
        self.in_simple = false;
        if !is_simple {
            self.reads.clear();
        }
    }

    /// No jump may enter the scope of a variable with a cleanup, and no computed one may leave it.
    fn can_mark(&self, found: &Loop) -> bool {
        let computed = |stmt: &Stmt| matches!(stmt.kind, StmtKind::ComputedGoto(_));
        !Node::Stmt(&found.body).any_stmt(&computed)
            && !jumps(found, &self.function.body).iter().any(|jump| jump.enters)
    }

    /// Writes the loop without its initialiser, and with `marker` at the start of each iteration.
    fn repetition(&mut self, found: &Loop, marker: &str) {
        let header = |this: &mut Self| {
            found.condition.iter().for_each(|condition| this.value(condition));
            if found.kind != LoopKind::Do {
                this.put(";");
                found.step.iter().for_each(|step| this.value(step));
            }
        };
        if found.kind == LoopKind::Do {
            self.put("do");
        } else {
            self.put("for (;");
            header(self);
            self.put(")");
        }
        self.put(format!("{{ {marker}"));
        self.reads.clear();
        self.statement(&found.body);
        self.put("}");
        if found.kind == LoopKind::Do {
            self.put("while (");
            header(self);
            self.put(");");
        }
    }

    /// Writes the loop as a frame on the probe's stack. The cleanup catches every way out.
    fn framed(&mut self, found: &Loop, number: u32) {
        let depth = format!("__parlens_d{number}");
        self.put(format!("{{ unsigned {depth} __attribute__((cleanup(__parlens_leave))) = __parlens_enter({number}, __parlens_w{number});"));
        self.repetition(
            found,
            &format!("__parlens_next({depth}); __parlens_own.operations += {};", cost::iteration_operations(found)),
        );
        self.put("}");
    }

    /// Writes a loop that calls none of the program's functions with counters in local variables.
    pub(super) fn tallied(&mut self, found: &Loop, number: u32) {
        let (tally, weight) = (format!("__parlens_t{number}"), cost::iteration_operations(found));
        self.put(format!("{{ struct __parlens_tally {tally} __attribute__((cleanup(__parlens_count))) = {{ &__parlens_loops[{number}], {weight}, 0, 0 }};"));
        let outer = std::mem::replace(&mut self.counter, format!("{tally}.operations"));
        self.repetition(found, &format!("{tally}.iterations++;"));
        self.counter = outer;
        self.put("}");
    }

    /// The question to the probe, before each execution, whether to watch it.
    fn question(&self, stmt: &Stmt, found: &Loop, number: u32) -> String {
        let (mut addresses, mut sizes) = (Vec::new(), vec!["0".to_string()]);
        let operands = operands(self.unit, stmt);
        for operand in &operands {
            let variable = self.unit.variable(operand.variable);
            addresses.push(format!("{}{}", if operand.by_value { "" } else { "&" }, variable.name));
            if variable.is_local() && variable.ty.is_array() && variable.ty.size(&self.unit.records).is_none() {
                sizes.push(format!("sizeof {}", variable.name));
            }
        }
        let is_listed = |id: &VariableId| operands.iter().any(|own| own.by_value && own.variable == *id);
        let others = inputs(self.unit, found).into_iter().filter(|id| !is_listed(id));
        addresses.extend(others.map(|id| format!("(void *)(unsigned long){}", self.unit.variable(id).name)));
        let list = if addresses.is_empty() {
            "0".into()
        } else {
            format!("(const volatile void *const[]){{ {} }}", addresses.join(", "))
        };
        format!(
            "__parlens_loops[{number}].wanted ? __parlens_wants({number}, {list}, {}, {}, {}) : 0",
            operands.len(),
            addresses.len(),
            sizes.join(" + ")
        )
    }

    fn marked_loop(&mut self, stmt: &Stmt, found: &Loop, number: u32) {
        self.reporting.insert(number);
        self.put("{");
        if let Some(init) = &found.init {
            self.statement(init);
        }
        self.put(format!("int __parlens_w{number} = {};", self.question(stmt, found, number)));
        let has_block = |expr| Node::Expr(expr).any_stmt(&|_| true);
        if self.can_double(&found.body) && self.can_trace(found) {
            self.traced(found, number);
        } else if self.can_double(&found.body) && !found.condition.iter().chain(&found.step).any(has_block) {
            let calls =
                Node::Stmt(stmt).any_expr(&|expr| matches!(expr.kind, ExprKind::Call { .. }) && !self.is_library(expr));
            self.put(format!("if (!(__parlens_w{number} | __parlens_watching))"));
            self.with_hooks(
                Hooks::Off,
                |this| if calls { this.framed(found, number) } else { this.tallied(found, number) },
            );
            self.put("else");
            self.with_hooks(Hooks::On, |this| this.framed(found, number));
        } else {
            self.framed(found, number);
        }
        self.put("}");
    }
}
