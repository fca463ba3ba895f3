//! An existing `omp parallel for` or `omp for` loop whose threads race.
//!
//! Either a variable lacks a `private`, `lastprivate`, `linear` or `reduction` clause, or one
//! iteration depends on another. A race is reported when the source shows it or a profiled run saw
//! it; a loop that merely might race is not.
//!
//! Accesses under `critical`, `atomic`, `ordered` or a lock do not race with one another.
//! `threadprivate` variables, the clauses of the enclosing region and variables declared in it are
//! private. An access whose address or condition depends on the thread is never reported.
//!
//! ## Example
//!
//! ```c
//! int i, j;
//! #pragma omp parallel for /* all threads share j */
//! for (i = 0; i < n; i++)
//!     for (j = 0; j < n; j++)
//!         m[i][j] = 0;
//! ```
//!
//! ## Fix
//!
//! `parlens fix` adds a missing clause. A dependence between iterations has no such fix: remove the
//! pragma, or change the algorithm.

use parlens_syntax::ir::{StmtKind, VariableId};
use parlens_syntax::{Name, Origin, Span, Unit};
use rustc_hash::FxHashSet;

use super::Rule;
use crate::diagnostic::{Diagnostic, Edit, Fix, Related, Severity};
use crate::edit::{self, replacement};
use crate::findings::{Subject, Survey};
use crate::loops::conflict::{Conflicts, Pair, variable_of};
use crate::loops::declared::Declared;
use crate::loops::header::{Header, unwrapped};
use crate::loops::pragma::{clauses, macro_in_clauses};
use crate::loops::sharing::{Clause, Doubt, Share, by_object, classify};
use crate::loops::trace::{Access, Object, Protection, Trace, Variation, trace};
use crate::loops::verdict::Witness;
use crate::openmp::{self, Directive};

pub(super) const RULE: Rule =
    Rule { code: "omp-data-race", severity: Severity::Warning, source: include_str!("omp_data_race.rs"), check };

/// A work-sharing loop, and the variables of which its threads have copies.
struct Region<'a> {
    unit: &'a Unit,
    directive: Directive<'a>,
    /// Listed by the loop's own directive, or the index of a loop that it binds.
    own: Vec<Name>,
    /// Listed by the enclosing `parallel`.
    inherited: Vec<Name>,
    /// Automatic variables declared from this token on are private.
    private_from: u32,
}

impl Region<'_> {
    fn is_private(&self, id: VariableId) -> bool {
        let variable = self.unit.variable(id);
        self.own.contains(&variable.name)
            || self.inherited.contains(&variable.name)
            || (variable.is_local() && variable.token >= self.private_from)
    }

    fn differs_by_thread(&self, id: VariableId) -> bool {
        let copied_in = self.directive.is("parallel")
            && self.directive.listed(&["firstprivate"]).contains(&self.unit.variable(id).name);
        self.is_private(id) && !copied_in
    }
}

fn region<'a>(survey: &Survey<'_, 'a, '_>, subject: &Subject) -> Option<Region<'a>> {
    let (program, keyword) = (survey.naming.program, subject.of.found.tokens.start);
    let unit = program.unit(subject.of.function.unit);
    let directive = Directive::before(unit, keyword).find(|directive| directive.is("for"))?;
    let mut around = openmp::constructs(unit, &program.function(subject.of.function).body);
    around.retain(|(outer, stmt)| outer.is("parallel") && stmt.tokens.contains(keyword));
    let (parallel, stmt) = around.pop().map_or((None, None), |(directive, stmt)| (Some(directive), Some(stmt)));
    let says = |clause: &str, words: &[&str]| {
        parallel
            .as_ref()
            .and_then(|parallel| parallel.clause(clause))
            .is_some_and(|tokens| matches!(tokens, [only] if words.contains(&only.text.as_str())))
    };
    let doacross = directive.clause("ordered").is_some_and(|depth| !depth.is_empty());
    if says("if", &["0"]) || says("num_threads", &["1"]) || says("default", &["private", "firstprivate"]) || doacross {
        return None;
    }
    let inherited = parallel.map(|parallel| parallel.privatised()).unwrap_or_default();
    Some(Region {
        unit,
        own: directive.privatised(),
        directive,
        inherited,
        private_from: stmt.map_or(0, |stmt| stmt.tokens.start),
    })
}

fn check(survey: &Survey) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (at, subject) in survey.subjects.iter().enumerate() {
        let Some(mut region) = region(survey, subject) else { continue };
        let depth = region
            .directive
            .clause("collapse")
            .and_then(|depth| depth.iter().find_map(|token| token.text.parse().ok()))
            .unwrap_or(1);
        let nested = |pair: &[Subject]| matches!(&unwrapped(&pair[0].of.found.body).kind, StmtKind::Loop(inner) if std::ptr::eq(&**inner, pair[1].of.found));
        let levels =
            1 + survey.subjects[at..].windows(2).take(usize::max(depth, 1) - 1).take_while(|pair| nested(pair)).count();
        let nest = &survey.subjects[at..at + levels];
        let Ok(headers) =
            nest.iter().map(|level| Header::of(region.unit, level.of.found)).collect::<Result<Vec<_>, _>>()
        else {
            continue;
        };
        let indices: Vec<VariableId> = headers.iter().map(|header| header.index).collect();
        region.own.extend(indices.iter().map(|&id| region.unit.variable(id).name));
        let audits = nest.iter().zip(headers).map(|(level, header)| {
            let per_thread = |id| region.differs_by_thread(id) && !indices.contains(&id);
            let trace = trace(survey.naming.program, level.of.function, level.of.found, header, Some(&per_thread));
            if trace.incomplete || trace.cut_short || levels < depth {
                Vec::new()
            } else {
                Audit { survey, subject, level, region: &region, trace: &trace }.races(header)
            }
        });
        found.extend(audits.into_iter().find(|races| !races.is_empty()).unwrap_or_default());
    }
    found
}

struct Audit<'s, 'a> {
    survey: &'s Survey<'s, 'a, 's>,
    /// The loop with the directive, and the loop of its nest that is being audited.
    subject: &'s Subject<'a, 's>,
    level: &'s Subject<'a, 's>,
    region: &'s Region<'a>,
    trace: &'s Trace<'a>,
}

fn unprotected(pair: Pair) -> bool {
    match (pair.earlier.protection, pair.later.protection) {
        (Protection::Critical(first), Protection::Critical(second)) => first != second,
        (first, second) => first == Protection::None || second == Protection::None,
    }
}

impl<'a> Audit<'_, 'a> {
    /// Whether every thread that makes this access makes it to the same object.
    fn is_shared(&self, access: &Access) -> bool {
        let atoms = &self.trace.atoms;
        let variation =
            atoms.variation(&access.offset).max(atoms.object_variation(access.object)).max(access.control.variation);
        let private = match access.object {
            Object::Variable(symbol) => self.trace.variables.get(&symbol).is_none_or(|outer| {
                let listed = outer.unit == self.subject.of.function.unit && self.region.is_private(outer.id);
                (listed && (access.lexical || outer.variable.is_local()))
                    || self.trace.nested_privates.contains(&outer.variable.name)
            }),
            _ => false,
        };
        !private && !access.in_start && variation != Variation::Thread
    }

    fn report(&self, message: String, related: Vec<Related>, missing: Option<&Share>) -> Diagnostic {
        let fixes: Vec<Fix> = missing.and_then(|share| self.add_clause(share)).into_iter().collect();
        Diagnostic { related, recommended: !fixes.is_empty(), fixes, ..RULE.at(self.subject, message) }
    }

    fn races(&self, header: Header<'a>) -> Vec<Diagnostic> {
        let (program, home) = (self.survey.naming.program, &self.subject.finding.location.file);
        let sharing = classify(program, self.level.of, header, self.trace, false);
        let doubted =
            sharing.questions.iter().any(|question| matches!(question.doubt, Doubt::Covered | Doubt::ArraySize));
        let mut found = Vec::new();
        for (object, accesses) in by_object(self.trace) {
            let shared: Vec<&Access> = accesses.iter().copied().filter(|access| self.is_shared(access)).collect();
            let needed = sharing.shares.iter().find(|share| share.object == object && (share.bytes == 0 || !doubted));
            let needed = needed.filter(|_| !sharing.irreducible.contains(&object));
            if let Some(pair) = Conflicts::among(&self.trace.atoms, &shared, &unprotected).telling() {
                let name = needed.map_or_else(|| variable_of(program, pair.earlier), |share| share.name.to_string());
                let conflict = pair.describe(program, &self.trace.atoms, &name, home);
                let needed = needed.filter(|_| shared.len() == accesses.len());
                let advice = needed.map(|share| format!("; add `{}`", clauses([share]).trim())).unwrap_or_default();
                found.push(self.report(
                    format!("threads race on `{name}`: {}{advice}", conflict.why),
                    conflict.related,
                    needed,
                ));
            } else {
                found.extend(self.lost_value(object, &accesses, needed));
            }
        }
        found.extend(self.seen_race().filter(|_| found.is_empty()));
        found
    }

    /// A variable that is `private`, although a value has to enter or leave the loop in it.
    fn lost_value(&self, object: Object, accesses: &[&Access], needed: Option<&Share>) -> Option<Diagnostic> {
        let Object::Variable(symbol) = object else { return None };
        let (outer, of, directive) = (self.trace.variables.get(&symbol)?, self.level.of, &self.region.directive);
        let name = outer.variable.name;
        (outer.variable.is_register() && directive.is("parallel") && directive.listed(&["private"]).contains(&name))
            .then_some(())?;
        let program = self.survey.naming.program;
        let (token, why) = match needed?.clause {
            Clause::Copied { last: true, .. } => (
                program.sure_read_after(of.function, self.subject.of.found, outer.id)?,
                "is read after the loop, but no thread's value reaches it",
            ),
            Clause::Reduction(..) | Clause::Linear(_) => {
                (accesses.first()?.anchor.token, "starts without a value in each thread, and its result is lost")
            }
            _ => return None,
        };
        let related = vec![Related::new(self.region.unit, parlens_syntax::TokenRange::single(token), "read here")];
        Some(self.report(format!("the private `{name}` {why}; use `{}`", clauses(needed).trim()), related, needed))
    }

    fn seen_race(&self) -> Option<Diagnostic> {
        let witness = Witness { naming: self.survey.naming, of: self.level.of, trace: self.trace };
        let record = self.level.profiled.record().filter(|record| !record.dependences.is_empty())?;
        let (shared, private): (Vec<&Access>, Vec<&Access>) =
            self.trace.accesses.iter().partition(|access| self.is_shared(access));
        let private: FxHashSet<_> =
            private.iter().map(|access| access.anchor).chain(self.trace.fresh_sites.iter().copied()).collect();
        let at = |site: &parlens_profile::Site| {
            shared
                .iter()
                .copied()
                .filter(|access| !private.contains(&access.anchor) && witness.site(access) == *site)
                .collect::<Vec<_>>()
        };
        let races = record.dependences.iter().filter(|seen| {
            let (earlier, later) = (at(&seen.earlier.site), at(&seen.later.site));
            !earlier.is_empty()
                && !later.is_empty()
                && earlier.iter().all(|&earlier| later.iter().all(|&later| unprotected(Pair { earlier, later })))
        });
        let seen = races.min_by_key(|seen| seen.kind)?;
        let conflict = witness.describe(seen);
        Some(self.report(format!("threads race on `{}`: {}", seen.variable, conflict.why), conflict.related, None))
    }

    /// Takes a name out of the directive's `shared` or `private` list.
    fn unlist(&self, name: Name) -> Option<Vec<Edit>> {
        let (unit, pragma) = (self.region.unit, self.region.directive.pragma);
        let mut clause = "";
        let mut edits = Vec::new();
        for (at, window) in pragma.tokens.windows(3).enumerate() {
            let [before, own, after] = window else { continue };
            clause = if own.is("(") { before.text.as_str() } else { clause };
            if own.text == name && matches!(clause, "shared" | "private") && !after.is("(") {
                let (first, last) = match (before.is("("), after.is(")")) {
                    (true, true) => (pragma.tokens[at - 2].span.end, after.span.end),
                    (true, false) => (own.span.start, pragma.tokens.get(at + 3)?.span.start),
                    (false, _) => (before.span.start, own.span.end),
                };
                (pragma.is_directive && window.iter().all(|token| token.origin == Origin::Direct)).then_some(())?;
                edits.push(replacement(unit, Span { start: first, end: last, ..own.span }, ""));
            }
        }
        Some(edits)
    }

    fn add_clause(&self, share: &Share) -> Option<Fix> {
        let (unit, directive, text) = (self.region.unit, &self.region.directive, clauses([share]));
        let collapsed = directive.clause("collapse").is_some();
        // Without its barrier the loop's result would be read too early.
        let unsafe_here = match share.clause {
            Clause::Private => false,
            Clause::Copied { first: true, .. } | Clause::Linear(_)
                if collapsed || directive.is("simd") || directive.clause("schedule").is_some() =>
            {
                true
            }
            _ => directive.clause("nowait").is_some() || directive.is("distribute"),
        };
        let span = directive.pragma.span;
        let source = unit.source(span);
        let end = if directive.pragma.is_directive {
            Some(source.len())
        } else {
            source.iter().rposition(|&byte| byte == b'"').filter(|_| source.starts_with(b"_Pragma"))
        };
        let at = span.start + end.filter(|_| !unsafe_here)? as u32;
        let keyword = self.subject.of.found.tokens.start;
        let mut edits = self.unlist(share.name).filter(|_| macro_in_clauses(unit, &text, keyword).is_none())?;
        edits.extend(Declared::edits(unit, keyword, share.declared().into_iter())?);
        edits.push(replacement(unit, Span { start: at, end: at, ..span }, text.as_str()));
        Some(Fix { title: format!("Add `{}`", text.trim()), edits: edit::ordered(edits)? })
    }
}
