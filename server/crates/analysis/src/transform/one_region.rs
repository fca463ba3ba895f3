//! Starts one team for several safe loops, or for all the steps of a loop around them, and drops the barriers that no loop needs.
//!
//! Each safe loop becomes an `omp for`, also in a function that only this code calls. It gets `nowait` if the loops up to the
//! next barrier share nothing with it that is written, or only the row of their own index under the same static schedule. All
//! threads count the steps alike. Any other statement stays on the first thread, between two barriers, so the result is that
//! of the separate pragmas. It adds no memory. Only `parlens tune` chooses it.
//!
//! The loop around may end by its condition or by `if (...) break;`. Its index must not be read afterwards. A callee may hold
//! only declarations and safe loops without reductions. Tests for overlap move to the region, so their pointers must not
//! change within it.
//!
//! ## Before
//!
//! ```c
//! double u[9999], v[9999], w[9999], now;
//! void run(int n, int steps) {
//!     for (int t = 0; t < steps; t++) {
//!         for (int i = 1; i < n; i++)
//!             v[i] = u[i - 1] + u[i + 1];
//!         for (int i = 1; i < n; i++)
//!             w[i] += v[i];
//!         for (int i = 1; i < n; i++)
//!             u[i] = v[i] * now;
//!         now += 0.5;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double u[9999], v[9999], w[9999], now;
//! void run(int n, int steps) {
//!     #pragma omp parallel
//!     for (int t = 0; t < steps; t++) {
//!         #pragma omp for schedule(static) nowait
//!         for (int i = 1; i < n; i++)
//!             v[i] = u[i - 1] + u[i + 1];
//!         #pragma omp for schedule(static)
//!         for (int i = 1; i < n; i++)
//!             w[i] += v[i];
//!         #pragma omp for
//!         for (int i = 1; i < n; i++)
//!             u[i] = v[i] * now;
//!         #pragma omp master
//!         now += 0.5;
//!         #pragma omp barrier
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double u[9999], v[9999];
//! int run(int n, int steps) {
//!     for (int t = 0; t < steps; t++) {
//!         for (int i = 1; i < n; i++)
//!             v[i] += u[i - 1] + u[i + 1];
//!         if (v[1] > 9)
//!             return t; /* no thread may leave a region */
//!     }
//!     return 0;
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Name, Node, TokenRange, Unit};

use super::fuse_loops::Plain;
use super::transformation::Transformation;
use crate::dependence::spelling::without_sizes;
use crate::facts::errands::{is_errand, is_pure};
use crate::facts::header::Stride;
use crate::facts::identity::LoopRef;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::program::Program;
use crate::facts::shape::{continues, items, jumps, mentions, unwrapped};
use crate::facts::source_text::has_directives;
use crate::rewrite::edit::{directive_after, line_after_brace, line_break, lines_after, lines_before};
use crate::rewrite::fix::Edit;
use crate::rewrite::layout::Layout;
use crate::rewrite::pragma::macro_in_clauses;
use crate::rewrite::proposal::Proposal;
use crate::verdict::clause::{Clause, Parallelisation};
use crate::verdict::footprint::Tie;

pub(crate) const IT: Transformation =
    Transformation { id: "one-region", source: include_str!("one_region.rs"), remedy: None };

const BARRIER: &str = "#pragma omp barrier";

/// A region, with the loops that share its team, and whether each ends in a barrier.
pub(crate) struct Written<'a> {
    pub proposal: Proposal,
    pub loops: Vec<(LoopRef<'a>, bool)>,
}

struct Team<'t, 'a> {
    program: &'t Program<'a>,
    /// The function and the tokens of the region.
    home: FunctionId,
    tokens: TokenRange,
    plain: &'t [Plain<'t, 'a>],
    edits: Vec<Edit>,
    loops: Vec<(LoopRef<'a>, bool)>,
    /// The indices that each thread counts by itself.
    counted: Vec<VariableId>,
    entered: Vec<FunctionId>,
    errands: Vec<(FunctionId, &'a Stmt)>,
}

fn assigns(code: Node, id: VariableId) -> bool {
    code.any_expr(&|part| part.assigned().and_then(Expr::container) == Some(id))
}

fn is_break(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::If { condition, yes, no: None } if is_pure(condition) && matches!(unwrapped(yes).kind, StmtKind::Break))
}

impl<'t, 'a> Team<'t, 'a> {
    fn unit(&self, function: FunctionId) -> &'a Unit {
        self.program.unit(function.unit)
    }

    fn member(&self, stmt: &Stmt) -> Option<&'t Plain<'t, 'a>> {
        self.plain.iter().find(|own| std::ptr::eq(own.of.stmt, stmt))
    }

    fn holds_member(&self, function: FunctionId, stmt: &'a Stmt) -> bool {
        let is_within = |own: &Plain| own.of.function == function && stmt.tokens.contains(own.of.found.tokens.start);
        let calls = |stmt: &Stmt| {
            self.callee(function, stmt).is_some_and(|id| self.plain.iter().any(|own| own.of.function == id))
        };
        self.plain.iter().any(is_within) || Node::Stmt(stmt).any_stmt(&calls)
    }

    fn callee(&self, function: FunctionId, stmt: &Stmt) -> Option<FunctionId> {
        let StmtKind::Expr(call) = &stmt.kind else { return None };
        if let Callee::Defined(id) = self.program.target(function.unit, call)? { Some(id) } else { None }
    }

    /// Whether the region leaves a variable alone, apart from each thread's own counting.
    fn is_steady(&self, function: FunctionId, id: VariableId) -> bool {
        let (body, variable) = (&self.program.function(function).body, self.unit(function).variable(id));
        let changes = |expr: &Expr| {
            (function != self.home || self.tokens.contains(expr.anchor))
                && expr.assigned().and_then(Expr::variable) == Some(id)
        };
        variable.is_register()
            && ((function == self.home && self.counted.contains(&id)) || !Node::Stmt(body).any_expr(&changes))
    }

    /// Whether a value is made of constants, addresses and such variables as are accepted.
    fn is_made_of(expr: &Expr, accepts: &dyn Fn(VariableId) -> bool) -> bool {
        is_pure(expr)
            && !Node::Expr(expr).any_expr(&|part| match part.kind {
                ExprKind::Variable(id) => !part.ty.is_array() && !accepts(id),
                ExprKind::Index { .. } | ExprKind::Deref(_) | ExprKind::Member { .. } => !part.ty.is_array(),
                _ => false,
            })
    }

    /// Whether each thread can have its own copy of all that a statement declares.
    fn is_everyones(&self, function: FunctionId, stmt: &Stmt) -> bool {
        let StmtKind::Declare(all) = &stmt.kind else { return false };
        let (unit, body) = (self.unit(function), &self.program.function(function).body);
        let is_scratch = |id: VariableId| {
            let name = unit.variable(id).name;
            let owns = |own: &Plain, at: u32| {
                own.of.function == function
                    && own.of.found.tokens.contains(at)
                    && own.parallel.shares.iter().all(|share| share.name != name || share.clause == Clause::Private)
            };
            !Node::Stmt(body)
                .any_expr(&|part| part.variable() == Some(id) && !self.plain.iter().any(|own| owns(own, part.anchor)))
        };
        all.iter().all(|one| match (one.variable.filter(|&id| unit.variable(id).is_register()), &one.initializer) {
            (Some(id), None) => is_scratch(id),
            (Some(id), Some(value)) => {
                self.is_steady(function, id) && Self::is_made_of(value, &|id| self.is_steady(function, id))
            }
            (None, _) => false,
        })
    }

    /// Shares out loops that follow each other. The last one ends in a barrier unless the region ends with it.
    fn share(&mut self, run: &[&Plain<'_, 'a>], ends_region: bool) -> Option<()> {
        let is_static = |own: &Plain| own.parallel.dynamic.is_none() && own.parallel.collapsed == 0;
        let (mut since, mut waits, mut is_paired) = (0, vec![true; run.len()], vec![false; run.len()]);
        for at in 1..run.len() {
            let ties = Vec::from_iter((since..at).map(|before| (before, run[before].tie(run[at]))));
            let holds = |&(before, tie): &(usize, Tie)| {
                tie == Tie::None || (tie == Tie::InStep && is_static(run[before]) && is_static(run[at]))
            };
            waits[at - 1] = !ties.iter().all(holds);
            for (before, _) in ties.into_iter().filter(|own| own.1 == Tie::InStep && !waits[at - 1]) {
                (is_paired[before], is_paired[at]) = (true, true);
            }
            since = if waits[at - 1] { at } else { since };
        }
        *waits.last_mut()? = !ends_region;
        for ((own, waits), is_paired) in run.iter().zip(waits).zip(is_paired) {
            let (unit, token) = (self.unit(own.of.function), own.of.found.tokens.start);
            let is_local =
                own.of.function == self.home || own.parallel.shares.iter().all(|share| share.clause == Clause::Private);
            let (schedule, nowait) =
                (if is_paired { " schedule(static)" } else { "" }, if waits { "" } else { " nowait" });
            let line = format!("#pragma omp for{schedule}{}{nowait}", &own.parallel.worksharing()["for".len()..]);
            (is_local && macro_in_clauses(unit, &line, token).is_none()).then_some(())?;
            self.edits.push(lines_before(unit, token, &[line])?);
            self.loops.push((own.of, waits));
        }
        Some(())
    }

    /// Leaves some statements to the first thread.
    fn leave_to_first(&mut self, run: &'a [Stmt], later: &[Stmt]) -> Option<()> {
        let (unit, tokens) = (self.unit(self.home), TokenRange::new(run.first()?.tokens.start, run.last()?.tokens.end));
        let is_needed_later = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare(all) if all.iter().any(|one| one.variable.is_none_or(|id| later.iter().any(|next| mentions(Node::Stmt(next), id)))));
        let is_label = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Label(..) | StmtKind::Goto(_));
        let suits = |stmt: &'a Stmt| {
            is_errand(self.program, self.home.unit, stmt)
                && !is_needed_later(stmt)
                && !Node::Stmt(stmt).any_stmt(&is_label)
        };
        run.iter().all(suits).then_some(())?;
        self.errands.extend(run.iter().map(|stmt| (self.home, stmt)));
        if matches!(run, [only] if !matches!(only.kind, StmtKind::Declare(_))) {
            self.edits.extend([
                lines_before(unit, tokens.start, &["#pragma omp master"])?,
                directive_after(unit, tokens, BARRIER)?,
            ]);
            return Some(());
        }
        let mut inner = Vec::new();
        Layout::at(unit, tokens.start).indent(unit, tokens, 1, &mut inner);
        self.edits.push(lines_before(unit, tokens.start, &["#pragma omp master", "{"])?);
        self.edits.extend(inner);
        self.edits.push(directive_after(unit, tokens, &format!("}}{}{BARRIER}", line_break(unit, tokens.start)))?);
        Some(())
    }

    /// Lets all threads call a function, and share its loops.
    fn enter(&mut self, stmt: &'a Stmt) -> Option<()> {
        let (id, StmtKind::Expr(call)) = (self.callee(self.home, stmt)?, &stmt.kind) else { return None };
        let (unit, function) = (self.unit(id), self.program.function(id));
        // A variable of the caller changes only between barriers, and the callee has one.
        let is_given = |value: &Expr| Self::is_made_of(value, &|own| self.unit(self.home).variable(own).is_register());
        let is_header = unit.token(function.tokens.start).expansion.file != Default::default();
        let has_own_memory = unit.variable_ids().map(|own| unit.variable(own)).any(|own| {
            TokenRange::new(function.tokens.start, function.body.tokens.start).contains(own.token) && !own.is_register()
        });
        (call.direct_call()?.1.iter().all(is_given)
            && !is_header
            && !has_own_memory
            && !has_directives(unit, function.tokens)
            && unit.pragmas_within(function.tokens).iter().all(|one| !one.is_openmp())
            && self.program.runs_only_within(id, self.home, self.tokens))
        .then_some(())?;
        if !self.entered.contains(&id) {
            self.entered.push(id);
            self.block(id, &function.body, false)?;
        }
        Some(())
    }

    fn block(&mut self, function: FunctionId, body: &'a Stmt, may_break: bool) -> Option<()> {
        let mut rest = items(body);
        while let Some(first) = rest.first() {
            let run = Vec::from_iter(rest.iter().map_while(|stmt| self.member(stmt)));
            let mut taken = run.len().max(1);
            if !run.is_empty() {
                self.share(&run, false)?;
            } else if !self.is_everyones(function, first) {
                // Only the region's own function has variables that its threads share.
                (function == self.home).then_some(())?;
                let is_for_all = |stmt: &'a Stmt| self.holds_member(function, stmt) || (may_break && is_break(stmt));
                match &first.kind {
                    _ if !is_for_all(first) => {
                        taken = rest.iter().take_while(|stmt| !is_for_all(stmt)).count();
                        self.leave_to_first(&rest[..taken], &rest[taken..])?
                    }
                    StmtKind::Loop(found) => {
                        if self.steps(found)? {
                            matches!(body.kind, StmtKind::Block(_)).then_some(())?;
                            self.edits.push(directive_after(self.unit(function), first.tokens, BARRIER)?);
                        }
                    }
                    StmtKind::Block(_) => self.block(function, first, false)?,
                    _ if is_break(first) => {
                        self.edits.push(directive_after(self.unit(function), first.tokens, BARRIER)?)
                    }
                    _ => self.enter(first)?,
                }
            }
            rest = &rest[taken..];
        }
        Some(())
    }

    /// The index of a loop that all threads can count alike. The inner `None` is for one that has only a condition.
    fn index(&self, found: &Loop) -> Option<Option<VariableId>> {
        let (id, stride) = match (&found.init, &found.step) {
            (None, None) => return Some(None),
            (_, step) => Stride::of(step.as_ref()?)?,
        };
        let (set, start) = match &found.init.as_ref()?.kind {
            StmtKind::Declare(all) if all.len() == 1 => (all[0].variable, all[0].initializer.as_ref()?),
            StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) => {
                (target.variable(), &**value)
            }
            _ => return None,
        };
        let (unit, program) = (self.unit(self.home), self.program);
        (set == Some(id)
            && stride.constant().is_some()
            && unit.variable(id).is_register()
            && !mentions(Node::Expr(start), id)
            && Self::is_made_of(start, &|id| self.is_steady(self.home, id))
            && !assigns(Node::Stmt(&found.body), id)
            && !program.unseen_names(self.home).contains(&unit.variable(id).name)
            && (found.tokens.contains(unit.variable(id).token) || !program.is_live_after(self.home, found, id, true)))
        .then_some(Some(id))
    }

    /// Lets all threads run a sequential loop. Tells whether they may still be reading when they leave it.
    fn steps(&mut self, found: &'a Loop) -> Option<bool> {
        let (unit, body) = (self.unit(self.home), &found.body);
        let index = self.index(found)?;
        self.counted.extend(index);
        let breaks = Vec::from_iter(items(body).iter().filter(|stmt| is_break(stmt)));
        let is_led =
            |jump: &crate::facts::shape::Jump| breaks.iter().any(|own| own.tokens.contains(jump.stmt.tokens.start));
        (found.kind != LoopKind::Do
            && found.condition.as_ref().is_none_or(is_pure)
            && !continues(Node::Stmt(body))
            && jumps(found, &self.program.function(self.home).body).iter().all(is_led))
        .then_some(())?;
        let reads =
            found.condition.as_ref().is_some_and(|test| !Self::is_made_of(test, &|id| self.is_steady(self.home, id)));
        if reads {
            // No thread may change what the condition reads before all have read it.
            let first = items(body).first()?;
            (matches!(body.kind, StmtKind::Block(_))
                && unit.token(body.tokens.start).origin == parlens_syntax::Origin::Direct)
                .then_some(())?;
            (!unit.dialect.is_c89 || !matches!(first.kind, StmtKind::Declare(_))).then_some(())?;
            self.edits.push(line_after_brace(unit, body.tokens.start, BARRIER));
        }
        self.block(self.home, body, true)?;
        Some(reads || !breaks.is_empty())
    }

    /// The `parallel` line. A thread's own copy of an index must not be one that other code shares.
    fn directive(&self) -> Option<String> {
        let (unit, body) = (self.unit(self.home), &self.program.function(self.home).body);
        let mut own = Vec::<Name>::new();
        for variable in self.counted.iter().map(|&id| unit.variable(id)).filter(|one| !self.tokens.contains(one.token))
        {
            own.extend(Some(variable.name).filter(|name| !own.contains(name)));
        }
        let is_counting = |id: VariableId, at: u32| {
            Node::Stmt(body).any_stmt(&|stmt| {
                matches!(&stmt.kind, StmtKind::Loop(found) if stmt.tokens.contains(at) && self.tokens.contains(stmt.tokens.start) && found.step.as_ref().and_then(Stride::of).is_some_and(|step| step.0 == id))
            })
        };
        let strays = Node::Stmt(body).any_expr(&|part| {
            self.tokens.contains(part.anchor)
                && part.variable().is_some_and(|id| self.counted.contains(&id) && !is_counting(id, part.anchor))
        });
        let mut tests = Parallelisation::default();
        for one in self.plain.iter().filter(|one| self.loops.iter().any(|own| std::ptr::eq(own.0.stmt, one.of.stmt))) {
            for test in &one.parallel.tests_overlap {
                let changes = |id: VariableId| {
                    let variable = unit.variable(id);
                    let is_named =
                        test.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| variable.name == word);
                    is_named
                        && mentions(Node::Stmt(one.of.stmt), id)
                        && (self.tokens.contains(variable.token)
                            || self.counted.contains(&id)
                            || !(variable.ty.is_array() || self.is_steady(self.home, id)))
                };
                let is_foreign = |word: &str| {
                    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
                        && !["unsigned", "long", "sizeof"].contains(&word)
                        && unit.slice(one.of.found.tokens).iter().all(|token| !token.is(word))
                };
                let loads = test.contains(['[', '.']) || test.contains("->") || test.contains("(*");
                (one.of.function == self.home
                    && !loads
                    && !unit.variable_ids().any(changes)
                    && !without_sizes(test).split(|c: char| !c.is_alphanumeric() && c != '_').any(is_foreign))
                .then_some(())?;
                tests.tests_overlap.extend(Some(test.clone()).filter(|test| !tests.tests_overlap.contains(test)));
            }
        }
        let private = if own.is_empty() {
            String::new()
        } else {
            format!(" private({})", Vec::from_iter(own.iter().map(Name::as_str)).join(", "))
        };
        let line = format!("#pragma omp parallel{private}{}", tests.condition());
        (!strays && macro_in_clauses(unit, &format!("{line} master barrier"), self.tokens.start).is_none())
            .then_some(line)
    }

    fn finish(self) -> Option<Written<'a>> {
        // A loop that is shared out would wait for the whole team if one thread came to it alone.
        let alone = self.errands.iter().copied().chain(self.loops.iter().map(|own| (own.0.function, own.0.stmt)));
        let reaches = |(function, stmt): (FunctionId, &'a Stmt)| {
            self.program
                .reachable(function.unit, Node::Stmt(stmt))
                .iter()
                .any(|id| id == self.home || self.entered.contains(&id))
        };
        let unit = self.unit(self.home);
        let has_pragmas = unit.pragmas_within(self.tokens).iter().any(|one| one.is_openmp());
        (!self.loops.is_empty()
            && !alone.into_iter().any(reaches)
            && !has_pragmas
            && !has_directives(unit, self.tokens)
            && !self.program.may_resume(self.home))
        .then_some(())?;
        let title = match self.loops.len() {
            1 => "Start one team for all steps".to_string(),
            count => format!("Start one team for {count} loops"),
        };
        let proposal =
            Proposal { form: Some("one region".into()), ..Proposal::across_files(vec![IT.id], title, self.edits)? };
        Some(Written { proposal, loops: self.loops })
    }
}

fn team<'t, 'a>(
    program: &'t Program<'a>,
    home: FunctionId,
    tokens: TokenRange,
    plain: &'t [Plain<'t, 'a>],
) -> Team<'t, 'a> {
    let (edits, loops, counted, entered, errands) = Default::default();
    Team { program, home, tokens, plain, edits, loops, counted, entered, errands }
}

/// The region around a sequential loop, in which those of `plain` that it runs share their work.
pub(crate) fn around<'a>(program: &Program<'a>, of: LoopRef<'a>, plain: &[Plain<'_, 'a>]) -> Option<Written<'a>> {
    let mut team = team(program, of.function, of.found.tokens, plain);
    team.steps(of.found)?;
    let line = team.directive()?;
    team.edits.insert(0, lines_before(team.unit(of.function), of.found.tokens.start, &[line])?);
    team.finish()
}

/// The region of two or more loops that follow each other in a block.
pub(crate) fn of_neighbours<'a>(program: &Program<'a>, run: &[Plain<'_, 'a>]) -> Option<Written<'a>> {
    let (home, tokens) =
        (run.first()?.of.function, TokenRange::new(run[0].of.found.tokens.start, run.last()?.of.found.tokens.end));
    let (mut team, unit) = (team(program, home, tokens, run), program.unit(home.unit));
    team.share(&Vec::from_iter(run), true)?;
    let (layout, mut first) = (Layout::at(unit, tokens.start), team.edits.remove(0));
    // The first loop's own line lies before the text that moves to the right.
    let line = first.text.trim_ascii().to_vec();
    first = lines_before(
        unit,
        tokens.start,
        &[team.directive()?.into_bytes(), b"{".into(), [layout.step.as_bytes(), &line].concat()],
    )?;
    layout.indent(unit, tokens, 1, &mut team.edits);
    team.edits.insert(0, first);
    team.edits.push(lines_after(unit, tokens, &["}"])?);
    team.finish()
}
