//! The edit of a loop, while a chain of transformations is writing it.

use parlens_syntax::ir::{Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::{Name, Node, Origin, Span, Unit};

use super::c_text::{operand_text, runs_at_all};
use super::declarator::Declarator;
use super::edit;
use super::fix::Edit;
use super::frame::{self, Part};
use super::layout::Layout;
use super::pragma::macro_in_clauses;
use super::proposal::{Goal, Proposal, keyword};
use crate::dependence::given::comparison_sign;
use crate::dependence::trace::Object;
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::program::Program;
use crate::facts::source_text::{has_directives, unused_name};
use crate::verdict::case::Case;
use crate::verdict::claim::Claim;
use crate::verdict::clause::{Clause, Parallelisation, Share};
use crate::verdict::gain::Pace;
use crate::wording::claim::caveats;

#[derive(Clone, Default)]
pub(crate) struct Draft {
    /// What each step does, for the title.
    pub steps: Vec<String>,
    pub edits: Vec<Edit>,
    /// The statements that go before the loop and after it.
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// The names that it has brought in.
    pub names: Vec<String>,
    pub parallel: Parallelisation,
    /// The loop has a new header, and gets its pragma only once it has been read again.
    pub reshapes: bool,
    pub region: Region,
    /// The test without which the statements before the loop must not run, nor need the loop.
    pub condition: Option<String>,
    /// The transformations that have written it.
    pub ids: Vec<&'static str>,
    /// The names that it declares anew on purpose.
    pub shadows: Vec<Name>,
    /// The text that takes the loop's place, if it is restructured, and how that hands out its work.
    pub frame: Vec<Part>,
    pub pace: Option<Pace>,
    /// What the old text shows, and the new one does not.
    pub granted: Vec<Claim>,
    /// The change of results that the user must allow.
    pub changes: Option<&'static str>,
    /// What tells it from the other edits of its loop, where its pragma does not.
    pub form: Option<String>,
    /// It only reorders the loop, and starts no threads.
    pub is_serial: bool,
    /// The iterations that stay together on one thread, if they are several.
    pub grain: u64,
}

/// What each thread does around its share of the loop.
#[derive(Clone, Default)]
pub(crate) struct Region {
    /// The variables whose copies start as the first thread's.
    pub copied_in: Vec<Name>,
    pub declarations: Vec<String>,
    pub opening: Vec<String>,
    /// What the thread that ran the last iteration does, each under a test, and then what all do.
    pub copying_back: Vec<(String, String)>,
    pub closing: Vec<String>,
}

/// Edits that put a statement first in a loop's body.
pub(crate) fn first_in_body(unit: &Unit, found: &Loop, statement: &str) -> Option<Vec<Edit>> {
    let body = &found.body;
    if matches!(body.kind, StmtKind::Block(_))
        && !unit.dialect.is_c89
        && unit.token(body.tokens.start).origin == Origin::Direct
    {
        return Some(vec![edit::line_after_brace(unit, body.tokens.start, statement)]);
    }
    let (span, header) = (unit.exact_span(body.tokens)?, unit.token(body.tokens.start - 1).expansion);
    let gap = Span { start: header.end, end: span.start, ..span };
    unit.source(gap).trim_ascii().is_empty().then_some(())?;
    let outer = edit::line_break(unit, found.tokens.start);
    let inner = outer.clone() + &Layout::at(unit, found.tokens.start).step;
    Some(vec![
        edit::replacement(unit, gap, format!(" {{{inner}{statement}{inner}")),
        edit::replacement(unit, Span { start: span.end, ..span }, format!("{outer}}}")),
    ])
}

impl Draft {
    /// A name like `wish` that nothing else has.
    pub fn name(&mut self, unit: &Unit, wish: &str) -> String {
        let name = unused_name(unit, wish, &self.names);
        self.names.push(name.clone());
        name
    }

    /// Gives each thread its own copy of a loop's index, if that is declared outside the loop.
    pub fn privatise(&mut self, program: &Program, of: LoopRef, id: VariableId) {
        let (variable, object) =
            (program.unit(of.function.unit).variable(id), Object::Variable(program.symbol(of.function.unit, id)));
        if !of.found.tokens.contains(variable.token)
            && self.parallel.shares.iter().all(|share| share.name != variable.name)
        {
            self.parallel.shares.insert(
                0,
                Share {
                    object,
                    name: variable.name,
                    clause: Clause::Private,
                    bytes: 0,
                    rounds: false,
                    token: variable.token,
                },
            );
        }
    }

    /// The text that starts a new loop over an index of this nest, up to its value.
    pub fn opening(&mut self, program: &Program, of: LoopRef, id: VariableId) -> Option<String> {
        let unit = program.unit(of.function.unit);
        let variable = unit.variable(id);
        self.privatise(program, of, id);
        match of.found.tokens.contains(variable.token) {
            true => Some(Declarator::of(unit, program.function(of.function), id)?.declaring(&variable.name)),
            false => Some(variable.name.to_string()),
        }
    }

    /// Lets the `if` clause test what is given. The tests read no memory unless the loop would.
    pub fn guard(&mut self, case: &Case) -> Option<()> {
        let is_loaded = |test: &String| test.contains(['>', '[']) && !case.trace.always_runs;
        let subjects = Vec::from_iter(
            case.given.conditions.iter().map(|one| &one.subject).chain(case.given.targets.iter().map(|one| &one.0)),
        );
        let runs =
            if subjects.into_iter().any(is_loaded) { Some(runs_at_all(case.unit(), case.header?)?) } else { None };
        let conditions = &mut self.parallel.conditions;
        conditions.splice(..0, runs.filter(|runs| !conditions.contains(runs)));
        let new = Vec::from_iter(self.parallel.given.tests().into_iter().filter(|test| !conditions.contains(test)));
        conditions.extend(new);
        Some(())
    }

    /// Writes the region around the loop.
    fn open_region(&mut self, unit: &Unit, of: LoopRef) -> Option<()> {
        let Region { copied_in, mut declarations, opening, copying_back, mut closing } =
            std::mem::take(&mut self.region);
        if !copying_back.is_empty() {
            let (header, flag) = (Header::of(unit, of.found).ok()?, self.name(unit, "ran_last"));
            let amount = header.step.amount.map_or(Some("1".into()), |amount| operand_text(unit, amount))?;
            let next =
                format!("{} {} {amount}", unit.variable(header.index).name, if header.step.up { '+' } else { '-' });
            let test = format!(
                "{flag} = {next} {} {};",
                comparison_sign(header.comparison.negated()?),
                operand_text(unit, header.bound)?
            );
            self.edits.extend(first_in_body(unit, of.found, &test)?);
            declarations.push(format!("int {flag} = 0;"));
            closing.splice(..0, copying_back.iter().map(|(test, line)| format!("if ({flag} && {test}) {line}")));
        }
        let copied = Vec::from_iter(copied_in.iter().map(Name::as_str)).join(", ");
        let copied = if copied.is_empty() { copied } else { format!(" copyin({copied})") };
        if declarations.is_empty() {
            self.before.push(self.parallel.pragma() + &copied);
            return Some(());
        }
        self.before.extend([format!("#pragma omp parallel{copied}{}", self.parallel.condition()), "{".into()]);
        self.before.extend(declarations.iter().chain(&opening).cloned());
        self.before.push(format!("#pragma omp {}", self.parallel.worksharing()));
        self.after.splice(..0, closing.iter().cloned().chain(["}".into()]));
        Some(())
    }

    /// The whole edit, with this pragma.
    pub fn proposal(&self, program: &Program, of: LoopRef, parallel: &Parallelisation) -> Option<Proposal> {
        let (unit, token, pragma) = (program.unit(of.function.unit), of.found.tokens.start, parallel.pragma());
        let mut draft = Draft { parallel: parallel.clone(), ..self.clone() };
        let (mut title, mut goal) = (self.steps.join(", "), Goal::Canonical(keyword(unit, token)));
        title.get_mut(..1)?.make_ascii_uppercase();
        if self.is_serial || matches!(self.pace, Some(Pace::Tasks)) {
            if !self.frame.is_empty() {
                frame::replace(unit, of.found.tokens, &self.frame, [&[], &[]], &mut draft.edits)?;
            }
            return Some(Proposal {
                is_serial: self.is_serial,
                starts_at_root: !self.is_serial,
                form: draft.form,
                ..Proposal::across_files(draft.ids, title, draft.edits)?
            });
        }
        if !self.reshapes {
            title += &format!(", with `{pragma}`{}", caveats(parallel));
            draft.edits.extend(parallel.other_edits(unit, token, &pragma)?);
            draft.open_region(unit, of)?;
            goal = Goal::Parallel(
                keyword(unit, token),
                [&parallel.assumed[..], &self.granted].concat(),
                parallel.given.clone(),
            );
        }
        draft
            .before
            .iter()
            .all(|line| !line.starts_with('#') || macro_in_clauses(unit, line, token).is_none())
            .then_some(())?;
        if let Some(condition) = &self.condition {
            draft.before.splice(..0, [format!("if ({condition}) {{")]);
            draft.after.push("}".into());
        }
        match (&draft.before[..], &draft.after[..]) {
            _ if !self.frame.is_empty() => {
                (self.condition.is_none() && self.region.copying_back.is_empty()).then_some(())?;
                let nests = unit.dialect.is_c89 && draft.before.len() > 1;
                let around = [
                    [&["{".to_string()][..usize::from(nests)], &draft.before].concat(),
                    [&draft.after, &["}".to_string()][..usize::from(nests)]].concat(),
                ];
                frame::replace(unit, of.found.tokens, &self.frame, [&around[0], &around[1]], &mut draft.edits)?
            }
            ([pragma], []) if !self.reshapes => draft.edits.push(edit::lines_before(unit, token, &[pragma])?),
            _ => surround(program, of, draft.before, draft.after, &mut draft.edits)?,
        }
        let proposal = Proposal::across_files(draft.ids, title, draft.edits)?;
        Some(Proposal {
            goal,
            shadows: draft.shadows,
            changes: self.changes,
            form: draft.form,
            grain: self.grain.max(1),
            starts_at_root: matches!(self.pace, Some(Pace::Root)),
            ..proposal
        })
    }
}

/// Adds the edits that put statements before and after a loop. They go in braces if the loop stands alone in a
/// branch, if C89 wants declarations first, or if the fix of a neighbour could bring in the same names.
pub(crate) fn surround(
    program: &Program,
    of: LoopRef,
    mut before: Vec<String>,
    mut after: Vec<String>,
    edits: &mut Vec<Edit>,
) -> Option<()> {
    let unit = program.unit(of.function.unit);
    let is_loop = |item: &&Stmt| matches!(item.kind, StmtKind::Loop(_));
    let holds = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Block(items) if items.iter().filter(is_loop).map(std::ptr::from_ref).eq([std::ptr::from_ref(of.stmt)]));
    // The repair of a race takes such a pragma away.
    let is_parallel_for =
        |pragma| crate::facts::openmp::Directive::parse(pragma).is_some_and(|own| own.words == ["parallel", "for"]);
    // What other flags compile in its place would not be rewritten with it.
    if !unit.pragmas_before(of.found.tokens.start).iter().all(is_parallel_for) || has_directives(unit, of.found.tokens)
    {
        return None;
    }
    if before.len() + after.len() > 0
        && (unit.dialect.is_c89 || !Node::Stmt(&program.function(of.function).body).any_stmt(&holds))
    {
        before.insert(0, "{".into());
        after.push("}".into());
    }
    let (layout, mut depth, mut inner) = (Layout::at(unit, of.found.tokens.start), 0, std::mem::take(edits));
    let before = Vec::from_iter(before.iter().flat_map(|line| layout.line(line, &mut depth)));
    if !before.is_empty() {
        edits.push(edit::lines_before(unit, of.found.tokens.start, &before)?);
    }
    layout.indent(unit, of.found.tokens, depth, &mut inner);
    edits.append(&mut inner);
    let after = Vec::from_iter(after.iter().flat_map(|line| layout.line(line, &mut depth)));
    if !after.is_empty() {
        edits.push(edit::lines_after(unit, of.found.tokens, &after)?);
    }
    Some(())
}
