//! Turns every section of a lock into a transaction, or says why it cannot.
//!
//! Shared accesses get barriers and changed locals are restored on a retry. Where a section may hand data over to plain
//! code, `TM_QUIESCE` follows its end.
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
//! #include "tm.h"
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

use parlens_syntax::ir::{Expr, StmtKind};
use parlens_syntax::{Intrinsic, Node, Span, TokenRange};

use super::transformation::Transformation;
use crate::facts::ids::{Callee, FunctionId, Symbol};
use crate::facts::library::{Effect, Hazard};
use crate::facts::source_text::editable;
use crate::place::Location;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::rewrite::restore::restoration;
use crate::rewrite::{barrier, edit};
use crate::transactions::calls::{Site, called};
use crate::transactions::catalogue::Transactions;
use crate::transactions::data::{argument, pointer_of};
use crate::transactions::sections::{Lock, Section, line_of};
use crate::transactions::threads::teams_around;
use crate::transactions::variants::{OTHER_BUILD, go_together, governs};
use crate::transactions::{dialect, text};
use parlens_syntax::control::{Access, Barrier, Step};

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

const INCLUDE: &str = "#include \"tm.h\"";
const HIDDEN: &str = "a macro or a directive hides one of its boundaries";

impl<'a> Transactions<'_, 'a> {
    pub fn refactorings(&self, wanted: &dyn Fn(&std::path::Path) -> bool) -> Vec<Refactoring> {
        let mut found = Vec::new();
        for lock in self.locks().into_iter().filter(|lock| lock.places.iter().any(|place| wanted(&place.file.path))) {
            let title = format!("Turn every section of {} into a transaction", lock.name);
            let outcome = self
                .convert(&lock)
                .and_then(|edits| Proposal::new(IT.id, &title, edits).ok_or_else(|| HIDDEN.to_string()));
            let outcome = outcome.map_err(|why| format!("{} cannot become a transaction: {why}", lock.name));
            let offer = |location| Refactoring { location, title: title.clone(), outcome: outcome.clone() };
            found.extend(lock.places.into_iter().map(offer));
        }
        found
    }

    fn convert(&self, lock: &Lock<'a>) -> Result<Vec<Edit>, String> {
        lock.doubt.clone().map_or(Ok(()), Err)?;
        let first = &lock.sections.first().ok_or("none of its sections can run")?.body;
        if lock.sections.iter().any(|section| section.body.id.unit != first.id.unit)
            || lock.places.iter().any(|place| place.file.path != first.unit.path())
        {
            return Err("it has sections in another file or in a header".into());
        }
        let skipped = |word: &str| {
            let written = first.unit.files[0].tokens().iter().filter(|token| token.is(word)).count();
            let kept = first.unit.tokens.iter().chain(first.unit.pragmas.iter().flat_map(|pragma| &pragma.tokens));
            written > kept.filter(|token| token.is(word) && !token.system).count()
        };
        if skipped(if lock.sections[0].critical.is_some() { "critical" } else { "pthread_mutex_lock" }) {
            return Err("code that this build leaves out may hold more of its sections".into());
        }
        lock.sections.iter().try_for_each(|section| self.check_calls(section))?;
        if !first.unit.problems.is_empty() || (lock.is_external && !self.program.is_complete(first.id.unit)) {
            return Err("code that is not here may hold more of its sections".into());
        }
        let plans = lock.sections.iter().map(|section| self.barriers(section)).collect::<Result<Vec<_>, _>>()?;
        let mut hands_over = false;
        for (section, plan) in lock.sections.iter().zip(&plans) {
            for (access, _) in plan.iter().filter(|one| one.1 == Barrier::Shared) {
                hands_over |= self.check_outside(lock, section, *access)?;
            }
        }
        let writes = lock.sections.iter().zip(&plans).flat_map(|(section, plan)| {
            plan.iter().filter(|one| one.0.write && one.1 == Barrier::Shared).map(|one| (&*section.body, one.0))
        });
        self.check_unlocked(lock, &writes.collect::<Vec<_>>())?;
        lock.sections.iter().try_for_each(|section| self.check_builds(section))?;
        hands_over |= self.has_plain_sharing(lock);
        let is_included = text::defines(first.unit, "TM_BEGIN");
        if is_included && !text::defines(first.unit, "PARLENS_TM_H") {
            return Err("the project has its own tm.h, whose way of giving a thread its descriptor is not known".into());
        } else if let Some(name) = self.clash_with_header(first, is_included) {
            return Err(format!("the file's own `{name}` would clash with tm.h"));
        }
        let (mut edits, mut taken) = (Vec::new(), Vec::new());
        for (section, plan) in lock.sections.iter().zip(&plans) {
            let spell = |intrinsic: Intrinsic, ty: &_| match is_included {
                true => dialect::barrier(first.unit, None, intrinsic, ty),
                false => Some(dialect::bundled(intrinsic, ty)),
            };
            let unfit = |expr: &Expr| {
                format!(
                    "`{}` on {} cannot take a barrier",
                    section.body.unit.text(expr.tokens),
                    line_of(&section.body, expr)
                )
            };
            let inner = barrier::add(&section.body, plan, &spell).map_err(unfit)?;
            edits.extend(self.boundaries(section, inner, hands_over, &mut taken).ok_or(HIDDEN)?);
        }
        let unit = first.unit;
        let mut unused = unused_declaration(lock);
        let earliest =
            lock.sections.iter().min_by_key(|section| section.first_token()).map_or(first, |section| &section.body);
        let start = earliest.function.tokens.start;
        if is_included && !unit.slice(TokenRange::new(0, start)).iter().any(|token| token.is("parlens_stm_begin")) {
            return Err(
                "tm.h is included after one of its sections, or with another runtime than the bundled one".into()
            );
        } else if !is_included {
            if !lock.sections.iter().all(|section| governs(unit, start, section.first_token())) {
                return Err(OTHER_BUILD.into());
            }
            if unit.tokens.iter().any(|token| token.text.starts_with("TM_")) {
                return Err("the file uses `TM_` names of its own".into());
            }
            let include = edit::above(earliest.unit, earliest.function, INCLUDE).ok_or(HIDDEN)?;
            match unused
                .take_if(|span| edit::remove(unit, *span).location.bytes.contains(&include.location.bytes.start))
            {
                Some(span) if unit.file(span.file).position(span.start).column == 1 => {
                    edits.push(edit::replacement(unit, span, INCLUDE))
                }
                _ => edits.push(include),
            }
        }
        edits.extend(unused.map(|span| edit::remove(unit, span)));
        Ok(edits)
    }

    /// Refuses a section that calls what a transaction cannot undo, or whose callees touch shared data.
    fn check_calls(&self, section: &Section<'a>) -> Result<(), String> {
        let body = &section.body;
        if self.is_enclosed(body.id) || body.layout.open[section.region.begin] {
            return Err(format!("`{}` can run inside a transaction already", body.function.name));
        }
        let mut sites = self.all_sites(section.transaction(), &|_| true);
        sites.sort_by_key(|site| self.hazard(site.body.id, site.expr).is_none());
        for site in &sites {
            let unit = site.body.unit;
            let within = if site.chain.is_empty() { self.extent(section) } else { site.body.function.tokens };
            let inner = TokenRange::new(within.start + 1, within.end);
            let fault = match site.body.step(site.at) {
                _ if site.body.is_partial() => Some("is in a function that was not fully understood"),
                _ if unit.pragmas_within(inner).iter().any(|pragma| pragma.is_openmp()) => {
                    Some("stands with an OpenMP directive")
                }
                Step::Access(access) if access.barrier != Barrier::Plain => Some("is part of a transaction already"),
                Step::Access(access) if !site.chain.is_empty() => {
                    let scratch = access.place.container().is_some_and(|id| unit.variable(id).is_local());
                    let harmless = scratch || (!access.write && self.is_unshared(site, access.place));
                    (!harmless).then_some("is in a callee, which would need the descriptor and barriers of its own")
                }
                Step::Call(call) => self.call_fault(site, call),
                _ => None,
            };
            if let Some(fault) = fault {
                let (text, line) = (unit.text(site.expr.tokens), line_of(body, site.origin()));
                return Err(format!("`{text}`{} on {line} {fault}", self.route(site)));
            }
        }
        Ok(())
    }

    /// Refuses a section that another build would compile otherwise, or in which it would use the lock or its data.
    fn check_builds(&self, section: &Section<'a>) -> Result<(), String> {
        let (of, body, extent) = (section.transaction(), &*section.body, self.extent(section));
        let mut ends = section.region.ends.iter().filter_map(|&at| body.step(at).call()).map(|call| call.anchor);
        let mut callees = self.all_sites(of, &|site| site.body.step(site.at).call().is_some());
        callees.retain(|site| {
            let differs = |id| self.aside(&self.body(id), self.program.function(id).tokens).acts();
            self.targets(site.body.id, site.expr).into_iter().any(differs)
        });
        let written = of
            .steps()
            .filter_map(|step| step.1.access())
            .filter(|one| one.write && self.privacy(body, one.place).is_none());
        let mutex = of.begin().and_then(|call| argument(call, 0)?.root());
        let mut shared = written.filter_map(|one| one.place.container()).chain(mutex);
        let is_plain = !self.aside(body, extent).acts()
            && callees.is_empty()
            && ends.all(|end| go_together(body.unit, extent.start, end))
            && shared.all(|id| self.mention_aside(body, id).is_none());
        if is_plain {
            Ok(())
        } else {
            Err("code that this build leaves out may run in a section, or use the lock or its data".into())
        }
    }

    fn extent(&self, section: &Section<'a>) -> TokenRange {
        let ends =
            section.region.ends.iter().filter_map(|&at| section.body.step(at).call()).map(|call| call.tokens.end);
        let end = section.critical.map(|found| found.1.tokens.end).or(ends.max());
        TokenRange::new(section.first_token(), end.unwrap_or(section.body.function.tokens.end))
    }

    fn call_fault(&self, site: &Site<'a>, call: &Expr) -> Option<&'static str> {
        let direct = site.chain.is_empty();
        match (self.hazard(site.body.id, call), self.program.target(site.body.id.unit, call)) {
            (Some(Hazard::InputOutput), _) => Some("does I/O, which an abort would repeat"),
            (Some(Hazard::Wait), _) => Some("waits, which a transaction must not do"),
            (Some(Hazard::Allocate | Hazard::Free), _)
                if direct && ["malloc", "free"].contains(&self.library_name(site.body.id, call)) =>
            {
                None
            }
            (Some(_), _) => Some("has an effect that an abort cannot undo"),
            (
                _,
                Some(
                    Callee::Defined(_)
                    | Callee::Library(
                        Effect::Pure | Effect::Identity | Effect::Table | Effect::Abort | Effect::ThreadQuery,
                    ),
                ),
            ) => None,
            (_, Some(Callee::Library(Effect::Memory(touches)))) => {
                let literal = |index| {
                    argument(call, index)
                        .is_some_and(|value| matches!(value.kind, parlens_syntax::ir::ExprKind::String))
                };
                (!touches.iter().all(|touch| literal(touch.argument))).then_some("touches memory without barriers")
            }
            _ => Some("has an effect that is not known"),
        }
    }

    /// Whether no other thread can write a place while this one runs.
    fn is_unshared(&self, site: &Site<'a>, place: &Expr) -> bool {
        self.privacy(&site.body, place).is_some() || place.container().is_some_and(|id| self.is_settled(&site.body, id))
    }

    /// The barrier that each access of a section needs.
    fn barriers(&self, section: &Section<'a>) -> Result<Vec<(Access<'a>, Barrier)>, String> {
        let (of, body, mut plan) = (section.transaction(), &section.body, Vec::new());
        for access in of.steps().filter_map(|step| step.1.access()) {
            let container = access.place.container();
            let fixed_for_team = container.is_some_and(|id| {
                let variable = body.unit.variable(id);
                let inside = |value: Access| {
                    value.write && value.place.container() == Some(id) && teams_around(body, value.whole.anchor) > 0
                };
                variable.is_register()
                    && !body.steps().filter_map(|step| step.1.access()).any(inside)
                    && self.is_shared_by_team(body, id, access.place.anchor)
                    && teams_around(body, access.place.anchor) > 0
            });
            if fixed_for_team || container.is_some_and(|id| self.is_settled(body, id)) && !access.write {
                continue;
            }
            if self.privacy(body, access.place).is_none() {
                plan.push((access, Barrier::Shared));
            } else if access.write
                && !container.is_some_and(|id| body.unit.variable(id).is_register() || of.declares(id))
            {
                plan.push((access, Barrier::Local));
            }
        }
        let unreadable = of.steps().any(|step| matches!(step.1, Step::Unreadable));
        if unreadable { Err("part of a section was not understood".into()) } else { Ok(plan) }
    }

    /// Refuses if threads touch a converted variable outside the lock. True if a pointer reaches the data.
    fn check_outside(&self, lock: &Lock<'a>, section: &Section<'a>, access: Access<'a>) -> Result<bool, String> {
        let Some(id) = access.place.container() else { return Ok(true) };
        if !access.write {
            return Ok(false);
        }
        let symbol = self.program.symbol(section.body.id.unit, id);
        let locked =
            |function: FunctionId, at| lock.sections.iter().any(|one| one.body.id == function && one.region.holds(at));
        for (function, at, other) in self.accesses_to(symbol) {
            let body = self.body(function);
            let local = matches!(symbol, Symbol::Internal(..))
                && body.unit.variable(other.place.root().unwrap_or(id)).is_local();
            let alone = || {
                if local {
                    !self.is_shared_by_team(&body, id, other.place.anchor)
                } else {
                    self.is_alone(&body, other.whole.anchor)
                }
            };
            if pointer_of(other.place).is_none() && !locked(function, at) && !alone() {
                let (name, line) = (section.body.unit.variable(id).name, line_of(&body, other.whole));
                return Err(format!(
                    "`{name}` is also touched outside the lock on {line}, where it could show an uncommitted value"
                ));
            }
        }
        let address = self.program.reach(symbol);
        Ok(address.stored || !address.parameters_of.is_empty() || access.place.ty.is_pointer())
    }

    /// Whether threads write, outside the lock, a variable that a section reads.
    fn has_plain_sharing(&self, lock: &Lock<'a>) -> bool {
        let accesses = || {
            lock.sections
                .iter()
                .flat_map(|one| one.transaction().steps().filter_map(move |step| Some((one, step.1.access()?))))
        };
        accesses().any(|(section, read)| {
            let written = |(_, other): (_, Access)| other.write && other.place.container() == read.place.container();
            read.place
                .container()
                .is_some_and(|id| !section.body.unit.variable(id).is_local() && !self.is_settled(&section.body, id))
                && !accesses().any(written)
        })
    }

    /// All the edits of one section, given those that add its barriers.
    fn boundaries(
        &self,
        section: &Section<'a>,
        mut edits: Vec<Edit>,
        quiesce: bool,
        taken: &mut Vec<String>,
    ) -> Option<Vec<Edit>> {
        let (of, body, unit, first) = (section.transaction(), &*section.body, section.body.unit, section.first_token());
        for call in of
            .steps()
            .filter_map(|step| step.1.call())
            .filter(|call| ["malloc", "free"].contains(&self.library_name(body.id, call)))
        {
            let name = if called(call) == "free" { "TM_FREE" } else { "TM_MALLOC" };
            let own = edit::rename(unit, call, "", name)?;
            let around = |edit: &&mut Edit| edit.location.bytes.contains(&own.location.bytes.start);
            match edits.iter_mut().find(around) {
                Some(outer) => outer.text = renamed(&outer.text, called(call), name),
                None => edits.push(own),
            }
        }
        let (mut begin, mut restores) = (Vec::new(), Vec::new());
        for survivor in self.survivors(of, true).into_iter().filter(|found| unit.variable(found.variable).is_register())
        {
            let wish = format!("{}_at_begin", unit.variable(survivor.variable).name);
            let (saves, restore) = restoration(body, survivor.variable, first, &wish, taken)?;
            begin.extend(saves);
            restores.push(restore);
        }
        begin.push("TM_BEGIN();".into());
        begin.extend(restores);
        let end = ["TM_END();", "TM_QUIESCE();"][..1 + usize::from(quiesce)].to_vec();
        if let Some((pragma, stmt)) = section.critical {
            let lines = |lines: &[String]| lines.iter().map(|line| format!("    {line}")).collect::<Vec<_>>();
            let opening = [vec!["{".into()], lines(&["TM_THREAD_ENTER();".into()]), lines(&begin)].concat();
            let closing = [lines(&end.iter().map(ToString::to_string).collect::<Vec<_>>()), vec!["}".into()]].concat();
            let last = unit.pragmas_before(first).last().is_some_and(|last| std::ptr::eq(last, pragma));
            let guarded = unit
                .file(pragma.span.file)
                .text
                .get(pragma.span.end as usize..unit.token(first).expansion.start as usize)?
                .contains(&b'#');
            (pragma.is_directive && last && !guarded).then_some(())?;
            edits.extend([edit::remove(unit, pragma.span), edit::lines_before(unit, first, &opening)?]);
            edits.push(edit::lines_after(unit, stmt.tokens, &closing)?);
            return Some(edits);
        }
        let StmtKind::Block(items) = &body.function.body.kind else { return None };
        let has_descriptor = |id| {
            let variable = unit.variable(id);
            let at_top = items
                .iter()
                .any(|item| matches!(item.kind, StmtKind::Declare(_)) && item.tokens.contains(variable.token));
            variable.name == "parlens_self" && (at_top || body.parameter(id).is_some())
        };
        let lock = text::item_of(body, of.begin()?)?;
        match unit.variable_ids().find(|&id| has_descriptor(id)) {
            Some(id) if unit.variable(id).token > first => return None,
            Some(_)
                if Node::Stmt(&body.function.body)
                    .any_expr(&|call| called(call) == "parlens_stm_exit" && call.anchor < first) =>
            {
                return None;
            }
            Some(_) => {}
            None if teams_around(body, first) > 0 => return None,
            None if !governs(unit, items.first()?.tokens.start, first) => return None,
            None => edits.push(edit::lines_before(unit, items.first()?.tokens.start, &["TM_THREAD_ENTER();"])?),
        }
        edits.push(edit::replace(unit, lock.tokens, begin.join(&edit::line_break(unit, first)))?);
        for &at in &section.region.ends {
            let stmt = text::statement_of(body, body.step(at).call()?)?;
            edits.push(edit::replace(unit, stmt.tokens, edit::statements(body, stmt, &end))?);
        }
        Some(edits)
    }
}

/// The declaration of a static mutex that only its sections name, which would draw a warning.
fn unused_declaration(lock: &Lock) -> Option<Span> {
    let section = lock.sections.first()?;
    let unit = section.body.unit;
    let variable = unit.variable(argument(section.transaction().begin()?, 0)?.root()?);
    let mentions =
        unit.files.iter().map(|file| file.tokens().iter().filter(|token| token.text == variable.name).count());
    let mut calls: Vec<_> = lock
        .sections
        .iter()
        .flat_map(|one| one.region.ends.iter().chain([&one.region.begin]).map(|at| (one.body.id, at)))
        .collect();
    calls.sort_unstable();
    calls.dedup();
    let in_headers = mentions
        .clone()
        .skip(1)
        .zip(&unit.files[1..])
        .any(|(count, file)| count > 0 && file.path.parent() == unit.path().parent());
    let end = (variable.token..unit.tokens.len() as u32).find(|&at| unit.token(at).is(";"))?;
    let tokens = TokenRange::new(variable.token.checked_sub(2)?, end + 1);
    let (written, start) = (unit.text(tokens), format!("static pthread_mutex_t {}", variable.name));
    let alone = [";", " = PTHREAD_MUTEX_INITIALIZER;"].contains(&written.strip_prefix(&start)?);
    let span = editable(unit, tokens).filter(|span| unit.file(span.file).path == unit.path());
    span.filter(|_| alone && !in_headers && mentions.take(1).sum::<usize>() == calls.len() + 1)
}

/// C text with each call of `old` made a call of `new`.
fn renamed(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let (file, mut text) = (parlens_syntax::SourceFile::new("", text), text.to_vec());
    for call in file.tokens().windows(3).rev().filter(|call| call[1].is(old) && call[2].is("(")) {
        text.splice(call[1].span.bytes(), new.bytes());
    }
    text
}
