//! Turns every section of a lock into a transaction, or says why it cannot.
//!
//! Shared accesses get barriers, in callees too, and changed locals are restored on a retry. Transactions appear to run
//! one at a time, which is one of the orders that the locks allow. Locks that are taken within a section are converted
//! with it. Where a section may hand data over to plain code, `TM_QUIESCE` follows its end. The result needs the
//! bundled runtime.
//!
//! ## Before
//!
//! ```c
//! static long total;
//! void add(long n) {
//! #pragma omp critical(sum)
//!     total += n;
//! }
//! int main(void) { add(1); return 0; }
//! ```
//!
//! ## After
//!
//! ```c
//! static long total;
//! #include "tm.h" /* parlens runtime DIR; cc -IDIR ... -LDIR -lparlens-stm -lpthread */
//! void add(long n) {
//!     {
//!         TM_THREAD_ENTER();
//!         TM_BEGIN();
//!     TM_SHARED_WRITE(total, TM_SHARED_READ(total) + n);
//!         TM_END();
//!     }
//! }
//! int main(void) { add(1); return 0; }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! void say(long n) {
//! #pragma omp critical(out)
//!     printf("%ld\n", n); /* an abort would repeat it */
//! }
//! int main(void) { say(1); return 0; }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, Storage, VariableId};
use parlens_syntax::{Node, Span, TokenRange};

use super::transformation::Transformation;
use crate::facts::ids::Callee;
use crate::facts::shape::items;
use crate::facts::source_text::{editable, written};
use crate::place::Location;
use crate::rewrite::fix::{Edit, INCLUDE_RUNTIME};
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::restoration;
use crate::rewrite::{edit, runtime};
use crate::transactions::body::Body;
use crate::transactions::calls::called;
use crate::transactions::catalogue::Transactions;
use crate::transactions::frame::{Refusal, place};
use crate::transactions::locking::Crossing;
use crate::transactions::sections::{Lock, Section};
use crate::transactions::text;
use crate::transactions::threads::teams_around;

pub(super) const IT: Transformation =
    Transformation { id: "lock-to-transaction", source: include_str!("lock_to_transaction.rs"), remedy: None };

/// The conversion of a lock, as offered at one of its sections.
#[derive(Clone, Debug)]
pub struct Refactoring<F = Proposal> {
    /// The lock call or the `omp critical` line.
    pub location: Location,
    pub title: String,
    /// The edits, or why there are none.
    pub outcome: Result<F, String>,
}

const HIDDEN: &str = "a macro or a directive hides one of its boundaries";

impl Proposal {
    /// Whether it turns a lock of the thread library into transactions.
    pub fn converts_lock(&self) -> bool {
        self.transformations == [IT.id] && self.form.is_some()
    }
}

/// Writes the boundaries of one function.
struct Boundaries<'b, 'p, 'a> {
    facts: &'b Transactions<'p, 'a>,
    lock: &'b Lock<'a>,
    body: &'b Body<'a>,
    /// What follows an end that may be the outermost.
    quiesce: Option<&'static str>,
    is_callee: bool,
    taken: Vec<String>,
    /// The variable whose declaration is removed.
    removed: Option<VariableId>,
}

impl<'b, 'a> Boundaries<'b, '_, 'a> {
    fn sections(&self) -> impl Iterator<Item = &'b Section<'a>> + use<'b, 'a> {
        let id = self.body.id;
        self.lock.sections.iter().filter(move |one| one.body.id == id)
    }

    /// The begin at a statement, between the lines that save and restore the locals of the sections that it opens.
    fn begin(&mut self, opening: &Stmt) -> Option<Vec<String>> {
        let unit = self.body.unit;
        let opened = self.sections().filter(|one| std::ptr::eq(one.opening, opening));
        let survivors = opened.flat_map(|one| self.facts.survivors(one.transaction(), true));
        let mut variables = Vec::from_iter(survivors.map(|found| found.variable));
        variables.retain(|&id| unit.variable(id).is_register() && !opening.tokens.contains(unit.variable(id).token));
        let (mut lines, mut restores) = (Vec::new(), Vec::new());
        for (at, &id) in variables.iter().enumerate() {
            if !variables[..at].contains(&id) {
                let wish = format!("{}_at_begin", unit.variable(id).name);
                let (saves, restore) = restoration(self.body, id, opening.tokens.start, &wish, &mut self.taken)?;
                lines.extend(saves);
                restores.push(restore);
            }
        }
        Some([lines, vec!["TM_BEGIN();".into()], restores].concat())
    }

    fn critical(&mut self, section: &Section<'a>) -> Option<[Edit; 3]> {
        let (unit, pragma, first) = (self.body.unit, section.critical?, section.opening.tokens.start);
        let block = |lines: Vec<String>| lines.into_iter().map(|line| format!("    {line}"));
        let inner = [vec!["TM_THREAD_ENTER();".into()], self.begin(section.opening)?].concat();
        let opening = Vec::from_iter(["{".into()].into_iter().chain(block(inner)));
        let end = ["TM_END();"].into_iter().chain(self.quiesce).map(String::from).collect();
        let closing = Vec::from_iter(block(end).chain(["}".into()]));
        let is_last = unit.pragmas_before(first).last().is_some_and(|last| std::ptr::eq(last, pragma));
        let between = pragma.span.end as usize..unit.token(first).expansion.start as usize;
        (pragma.is_directive && is_last && !unit.file(pragma.span.file).text.get(between)?.contains(&b'#'))
            .then_some(())?;
        Some([
            edit::remove(unit, pragma.span),
            edit::lines_before(unit, first, &opening)?,
            edit::lines_after(unit, section.opening.tokens, &closing)?,
        ])
    }

    /// Statements that use what only the crossings name, so that the compiler does not warn of it.
    fn last_uses(&self, crossing: &Crossing<'a>) -> Vec<String> {
        let (unit, program, mut found) = (self.body.unit, self.facts.program, Vec::new());
        let is_same = |a: &Expr, b: &Expr| match (&a.kind, &b.kind) {
            (ExprKind::Function(a), ExprKind::Function(b)) => a == b,
            _ => a.variable().is_some() && a.variable() == b.variable(),
        };
        Node::Stmt(crossing.stmt).each_expr(&mut |expr| {
            let name = match expr.kind {
                ExprKind::Variable(id) if Some(id) != self.removed && Some(id) != crossing.result => {
                    let variable = unit.variable(id);
                    let is_own = variable.storage == Storage::External || crossing.stmt.tokens.contains(variable.token);
                    Some(variable.name).filter(|_| !is_own)
                }
                ExprKind::Function(name) => Some(name).filter(|_| match program.callee(self.body.id.unit, name) {
                    Callee::Defined(id) => program.function(id).is_static,
                    _ => false,
                }),
                _ => None,
            };
            let mut first_dropped = None;
            let is_kept = program.functions_of(self.body.id.unit).filter(|_| name.is_some()).any(|id| {
                let (own, mut uses) = (self.lock.crossings.get(&id).map_or(&[][..], Vec::as_slice), 0);
                Node::Stmt(&program.function(id).body).each_expr(&mut |other| {
                    let is_dropped = own.iter().any(|one| one.stmt.tokens.contains(other.anchor));
                    first_dropped = first_dropped.or(Some(other.anchor).filter(|_| is_dropped && is_same(expr, other)));
                    uses += i32::from(!is_dropped && is_same(expr, other));
                    uses -= i32::from(!is_dropped && other.assigned().is_some_and(|set| is_same(expr, set)));
                });
                uses > 0
            });
            found.extend(
                name.filter(|_| !is_kept && first_dropped == Some(expr.anchor)).map(|name| format!("(void){name};")),
            );
        });
        found
    }

    fn crossing(&mut self, crossing: &Crossing<'a>) -> Option<Edit> {
        let (body, unit, stmt) = (self.body, self.body.unit, crossing.stmt);
        let mut lines = self.last_uses(crossing);
        if let Some(id) = crossing.result {
            let declared = TokenRange::new(stmt.tokens.start, unit.variable(id).token + 1);
            let is_declaration = matches!(stmt.kind, StmtKind::Declare(_));
            let target = if is_declaration { written(unit, declared)? } else { unit.variable(id).name.to_string() };
            lines.push(format!("{target} = 0;"));
        }
        let is_within = |at: &usize| body.step(*at).call().is_some_and(|call| stmt.tokens.contains(call.anchor));
        let more = crossing.depth.unsigned_abs() as usize - 1;
        if crossing.depth > 0 {
            let is_outermost = self.sections().any(|one| std::ptr::eq(one.opening, stmt));
            (!is_outermost
                || text::block_of(body, stmt).is_some() && unit.pragmas_before(stmt.tokens.start).is_empty())
            .then_some(())?;
            lines.extend(self.begin(stmt)?.into_iter().chain(vec!["TM_BEGIN();".into(); more]));
        } else {
            lines.extend(vec!["TM_END();".into(); more + 1]);
            let is_last = self.sections().any(|one| one.region.ends.iter().any(is_within));
            let passed = self.sections().map(|one| one.region.inside.iter().filter(|at| is_within(at)).count());
            let may_be_nested = self.is_callee || more == 0 && passed.sum::<usize>() > 0;
            let quiesce = self.quiesce.map(|own| if may_be_nested { "TM_QUIESCE_IF_OUTSIDE();" } else { own });
            lines.extend(quiesce.filter(|_| is_last).map(String::from));
        }
        edit::replace(unit, stmt.tokens, edit::statements(body, stmt, &lines))
    }

    /// The edit that gives the function its descriptor, unless it has one from an earlier conversion.
    fn descriptor(&self) -> Option<Option<Edit>> {
        let (body, unit) = (self.body, self.body.unit);
        let starts = || self.sections().map(|one| one.opening.tokens.start);
        let first = starts().min().unwrap_or(body.function.tokens.end);
        let is_descriptor = |&id: &VariableId| {
            let declares = |item: &Stmt| {
                matches!(item.kind, StmtKind::Declare(_)) && item.tokens.contains(unit.variable(id).token)
            };
            unit.variable(id).name == "parlens_self"
                && (items(&body.function.body).iter().any(declares) || body.parameter(id).is_some())
        };
        let exits = |call: &Expr| called(call) == "parlens_stm_exit" && starts().any(|start| call.anchor < start);
        match unit.variable_ids().find(is_descriptor) {
            _ if starts().any(|start| teams_around(body, start) > 0) => None,
            Some(id) if unit.variable(id).token > first || Node::Stmt(&body.function.body).any_expr(&exits) => None,
            Some(_) => Some(None),
            None => {
                runtime::descriptor(body, if self.is_callee { "TM_CALLEE();" } else { "TM_THREAD_ENTER();" }).map(Some)
            }
        }
    }

    fn edits(&mut self) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        let crossings = self.lock.crossings.get(&self.body.id);
        if crossings.is_some() || self.is_callee {
            edits.extend(self.descriptor()?);
        }
        for crossing in crossings.into_iter().flatten() {
            edits.push(self.crossing(crossing)?);
        }
        for section in self.sections().filter(|one| one.critical.is_some()) {
            edits.extend(self.critical(section)?);
        }
        Some(edits)
    }
}

impl<'a> Transactions<'_, 'a> {
    pub fn refactorings(&self, wanted: &dyn Fn(&std::path::Path) -> bool) -> Vec<Refactoring> {
        let mut found = Vec::new();
        for lock in self.locks(&|place| wanted(&place.file.path)) {
            let title = format!("Turn every section of {} into a transaction", lock.name);
            let outcome = self.convert(&lock).and_then(|edits| {
                let form = (!lock.crossings.is_empty()).then(|| "transactions".into());
                Ok(Proposal { form, ..Proposal::across_files(vec![IT.id], title.clone(), edits).ok_or(HIDDEN)? })
            });
            let outcome = outcome.map_err(|why| format!("{} cannot become a transaction: {why}", lock.name));
            let offer = |location| Refactoring { location, title: title.clone(), outcome: outcome.clone() };
            found.extend(lock.places.into_iter().map(offer));
        }
        found
    }

    fn convert(&self, lock: &Lock<'a>) -> Result<Vec<Edit>, Refusal> {
        let guarded = self.guarded(lock)?;
        let unused = unused_declaration(lock);
        let (mut edits, mut bodies) = (Vec::new(), Vec::new());
        for (&id, cover) in &guarded.covers {
            let body = self.body(id);
            if cover.is_empty() && lock.sections.iter().all(|one| one.body.id != id) {
                continue;
            }
            let mut boundaries = Boundaries {
                facts: self,
                lock,
                body: &body,
                quiesce: guarded.hands_over.then_some("TM_QUIESCE();"),
                is_callee: lock.pieces.iter().any(|piece| piece.origin.is_some() && piece.body.id == id),
                taken: Vec::new(),
                removed: unused.map(|own| own.0),
            };
            edits.extend(boundaries.edits().ok_or_else(|| {
                format!("{HIDDEN}, in `{}` at {}", body.function.name, place(&body, body.function.tokens.start))
            })?);
            edits.extend(runtime::covered(&body, cover)?);
            bodies.push(body);
        }
        let mut includes = runtime::includes(self, &Vec::from_iter(bodies.iter().map(|body| &**body)))?;
        if let Some((unit, (_, span))) = lock.sections.first().map(|own| own.body.unit).zip(unused) {
            let removal = edit::remove(unit, span);
            let is_inside =
                |own: &Edit| own.place().0 == unit.path() && removal.location.bytes.contains(&own.location.bytes.start);
            edits.push(match includes.iter().position(is_inside) {
                Some(at) if unit.file(span.file).position(span.start).column == 1 => {
                    includes.remove(at);
                    edit::replacement(unit, span, INCLUDE_RUNTIME)
                }
                _ => removal,
            });
        }
        Ok([includes, edits].concat())
    }
}

/// The declaration of a static mutex that only its sections name, which would draw a warning.
fn unused_declaration(lock: &Lock) -> Option<(VariableId, Span)> {
    let (section, crossings) = (lock.sections.first()?, lock.crossings.values().flatten());
    let unit = section.body.unit;
    let id = crate::transactions::data::argument(section.transaction().begin()?, 0)?.root()?;
    let variable = unit.variable(id);
    let mentions =
        unit.files.iter().map(|file| file.tokens().iter().filter(|token| token.text == variable.name).count());
    let in_headers = mentions
        .clone()
        .skip(1)
        .zip(&unit.files[1..])
        .any(|(count, file)| count > 0 && file.path.parent() == unit.path().parent());
    let end = (variable.token..unit.tokens.len() as u32).find(|&at| unit.token(at).is(";"))?;
    let tokens = TokenRange::new(variable.token.checked_sub(2)?, end + 1);
    let (written, start) = (unit.text(tokens), format!("static pthread_mutex_t {}", variable.name));
    let alone = [";", " = PTHREAD_MUTEX_INITIALIZER;"].contains(&written.strip_prefix(&start)?)
        && lock.crossings.keys().all(|own| own.unit == section.body.id.unit);
    let is_named = |token: &&parlens_syntax::Token| {
        token.text == variable.name && token.origin != parlens_syntax::Origin::MacroBody
    };
    let dropped = crossings.filter(|one| unit.slice(one.stmt.tokens).iter().any(|token| is_named(&token))).count();
    let span = editable(unit, tokens).filter(|span| unit.file(span.file).path == unit.path())?;
    (alone && !in_headers && mentions.take(1).sum::<usize>() == dropped + 1).then_some((id, span))
}
