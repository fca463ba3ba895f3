//! Gathers all that is known of a loop, and withholds the pragma where there is no place for one.

use std::path::PathBuf;

use parlens_profile::{LoopKey, LoopRecord};
use parlens_syntax::{Node, TokenRange};
use rustc_hash::FxHashMap;

use super::loop_finding::{LoopFinding, Scope};
use crate::facts::identity::{self, LoopRef, Naming};
use crate::facts::ids::FunctionId;
use crate::facts::openmp::Directive;
use crate::facts::parallel_code::ParallelCode;
use crate::facts::program::Program;
use crate::facts::shape::fills;
use crate::facts::source_text::{admits_line_before, may_follow_pragma};
use crate::place::Location;
use crate::rewrite::draft::Draft;
use crate::rewrite::proposal::Proposal;
use crate::transform::parallel_for;
use crate::transform::plan::Judgement;
use crate::verdict::clause::Parallelisation;
use crate::verdict::evidence::Profiled;
use crate::verdict::gain::Pace;
use crate::verdict::obstacle::{Hindrance, NoPlace, Obstacle};
use crate::verdict::ruling::{Ruling, Verdict};
use crate::wording::claim::safety;
use crate::wording::obstacle::{ObstacleReport, no_place};

/// A loop with all that is known of it.
pub(crate) struct Subject<'a, 'r> {
    pub of: LoopRef<'a>,
    pub profiled: Profiled<'r>,
    pub ruling: Ruling,
    /// The edit that removes its obstacles.
    pub rewrite: Option<Box<Draft>>,
    /// The edits that only a measurement can prefer.
    pub rivals: Vec<Draft>,
    pub finding: LoopFinding,
    /// Its pragma, complete with its schedule.
    pub planned: Option<Parallelisation>,
    /// A directive could stand before it.
    pub has_place: bool,
    pub gain: Option<f64>,
    /// By the counts of operations, threads would repay their start.
    pub pays: bool,
}

impl Subject<'_, '_> {
    /// Whether `other` can run during an iteration of this loop.
    pub fn encloses(&self, other: &Subject) -> bool {
        self.finding.encloses(&other.finding)
    }

    /// How it runs on threads, as it is or once it is rewritten.
    pub fn parallel(&self) -> Option<&Parallelisation> {
        self.rewrite
            .as_ref()
            .filter(|draft| !draft.reshapes)
            .map(|draft| &draft.parallel)
            .or(self.ruling.parallel.as_ref())
    }

    /// Its verdict and its hindrance as they would be after its rewrite.
    pub fn outlook(&self) -> (Verdict, Hindrance) {
        match self.rewrite.as_ref().filter(|draft| !draft.reshapes) {
            Some(draft) if draft.parallel.assumed.is_empty() => (Verdict::Proven, Hindrance::None),
            Some(_) => (Verdict::Observed, Hindrance::None),
            None => (self.ruling.verdict, self.ruling.hindrance),
        }
    }

    pub fn propose(&self, program: &Program, parallel: &Parallelisation) -> Option<Proposal> {
        match &self.rewrite {
            Some(draft) => draft.proposal(program, self.of, parallel),
            None => parallel_for::propose(program.unit(self.of.function.unit), self.of.found.tokens.start, parallel),
        }
    }

    pub fn share(&self) -> f64 {
        self.profiled.record().map_or(0.0, LoopRecord::share)
    }
}

/// The records of a function's loops. A loop is stale if a record of that function is left over.
pub(crate) fn match_records<'r>(
    naming: &Naming,
    function: FunctionId,
    records: &[&'r LoopRecord],
) -> Vec<Profiled<'r>> {
    let keys = naming.all_keys(function);
    let is_of = |record: &LoopRecord, key: &LoopKey| identity::names_same_loop(&record.key, key);
    let left_over = records.iter().any(|record| record.executions > 0 && !keys.iter().any(|key| is_of(record, key)));
    let missing = if left_over { Profiled::Stale } else { Profiled::Never };
    keys.iter()
        .map(|key| {
            records.iter().find(|record| is_of(record, key)).map_or(missing, |record| Profiled::Measured(record))
        })
        .collect()
}

pub(crate) fn subject<'a, 'r>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled<'r>,
    Judgement { mut ruling, mut rewrite, rivals }: Judgement,
    parallel_code: &ParallelCode,
) -> Subject<'a, 'r> {
    let (program, keyword) = (naming.program, of.found.tokens.start);
    let unit = program.unit(of.function.unit);
    let already_parallel = parallel_code.holds(of);
    let binds_loop = |words: &[parlens_syntax::Token]| {
        let binding =
            ["ivdep", "unroll", "nounroll", "novector", "loop", "acc", "unroll_and_jam", "for", "simd", "parallel"];
        words.iter().take(2).any(|word| binding.contains(&word.text.as_str()))
    };
    let planned = ruling.parallel.as_ref().map(|parallel| (parallel, parallel.pragma()));
    let captured = planned.as_ref().and_then(|(parallel, pragma)| parallel.captured_word(unit, keyword, pragma));

    let withheld = if already_parallel {
        let own = Directive::before(unit, keyword).any(|directive| directive.is_parallel());
        Some(if own { NoPlace::HasPragma } else { NoPlace::InParallelCode })
    } else if ruling.has_directives || Directive::before(unit, keyword).next().is_some() {
        Some(NoPlace::RunsOpenMp)
    } else if unit.pragmas_before(keyword).iter().any(|pragma| !pragma.is_openmp() && binds_loop(&pragma.tokens)) {
        Some(NoPlace::OtherPragma)
    } else if !admits_line_before(unit, keyword) {
        Some(NoPlace::InMacro)
    } else if may_follow_pragma(unit, keyword, &binds_loop) {
        Some(NoPlace::PragmaWithOtherFlags)
    } else if captured.is_some() {
        captured.map(NoPlace::CapturedWord)
    } else {
        planned
            .is_some_and(|(parallel, _)| parallel_for::propose(unit, keyword, parallel).is_none())
            .then_some(NoPlace::OtherLines)
    };
    if let Some(why) = withheld.filter(|_| ruling.parallel.take().is_some() && !already_parallel) {
        ruling = Ruling { hindrance: ruling.hindrance, ..Obstacle::NoPlace(why).into() };
    }
    rewrite.take_if(|_| withheld.is_some());
    let mut callees = program.reachable(of.function.unit, Node::Stmt(of.stmt));
    ruling.pointees.iter().for_each(|&id| callees.add_all(&program.closure(id)));
    let has_run = profiled.record().is_some_and(|record| record.iterations > 0);
    let beyond =
        if has_run { program.behind_pointers(of.function.unit, Node::Stmt(of.stmt)) } else { Default::default() };
    if rewrite.as_ref().is_some_and(|draft| matches!(draft.pace, Some(Pace::Root))) {
        callees.remove(&of.function);
    }
    let home = unit.file(unit.token(keyword).span.file);
    let (mut reason, related) = match ruling.hurdles.first().map(|first| ObstacleReport::of(first, home)) {
        Some(first) => (first.message, first.locations),
        None => (safety(ruling.assurance.as_ref()), Vec::new()),
    };
    if let Some(why) = withheld.filter(|_| already_parallel) {
        reason = format!("{}; read as sequential code, {reason}", no_place(why));
    }
    let header_end =
        if of.found.kind == parlens_syntax::ir::LoopKind::Do { keyword + 1 } else { of.found.body.tokens.start };
    let (first, header) = (unit.token(keyword).span, unit.span(TokenRange::new(keyword, header_end)));
    let finding = LoopFinding {
        location: Location::of_span(unit, if header.start == first.start { header } else { first }),
        function: program.function(of.function).name.to_string(),
        verdict: ruling.verdict,
        reason,
        related,
        hurdles: ruling.hurdles.clone(),
        assurance: ruling.assurance.clone(),
        depth: 1,
        pragma: None,
        fix: rewrite
            .as_ref()
            .filter(|draft| draft.reshapes)
            .and_then(|draft| draft.proposal(program, of, &draft.parallel)),
        steps: rewrite.iter().flat_map(|draft| draft.steps.clone()).collect(),
        globals: ruling.globals.clone(),
        per_thread: rewrite.iter().flat_map(|draft| draft.parallel.given.variables.clone()).collect(),
        rivals: Vec::new(),
        ventures: Vec::new(),
        fills: profiled.record().is_some_and(|record| record.executions == 1) && fills(of.found),
        recommended: false,
        already_parallel,
        score: profiled.record().map(|_| 0.0),
        score_reasons: Vec::new(),
        worthwhile: false,
        features: None,
        measured: profiled.record().cloned(),
        prospect: None,
        timing: None,
        end_line: Location::of(unit, of.found.tokens).end().line,
        scope: Scope {
            function: of.function,
            tokens: of.found.tokens,
            callees,
            beyond,
            is_fork: of.found.is_fork(),
            bytes: unit
                .exact_span(of.found.tokens)
                .filter(|span| !of.found.is_fork() && !already_parallel && span.file == first.file)
                .map(|span| span.bytes()),
        },
    };
    Subject {
        of,
        profiled,
        ruling,
        rewrite,
        rivals,
        finding,
        planned: None,
        has_place: withheld.is_none(),
        gain: None,
        pays: false,
    }
}

/// A loop in a header is read once for each unit. It keeps its pragma only if they all agree.
pub(crate) fn unify(subjects: &mut Vec<Subject>) {
    let places =
        subjects.iter().map(|own| (own.finding.location.file.path.as_os_str(), own.finding.location.bytes.start));
    if places.collect::<rustc_hash::FxHashSet<_>>().len() == subjects.len() {
        return;
    }
    let mut first: FxHashMap<(PathBuf, usize), usize> = FxHashMap::default();
    let mut kept: Vec<Subject> = Vec::new();
    for subject in subjects.drain(..) {
        let location = &subject.finding.location;
        let at = *first.entry((location.file.path.clone(), location.bytes.start)).or_insert(kept.len());
        match kept.get_mut(at) {
            Some(known) if known.of.function != subject.of.function => {
                let is_same = |fix: &Proposal| subject.finding.fix.as_ref().is_some_and(|other| other.is_same(fix));
                if known.rewrite.is_some() && !known.finding.fix.as_ref().is_some_and(is_same) {
                    (known.finding.fix, known.finding.prospect, known.rewrite, known.gain) = (None, None, None, None);
                } else if known.finding.pragma.is_some() && subject.finding.pragma.is_none() {
                    *known = subject;
                } else if known.finding.pragma.is_some() && known.finding.pragma != subject.finding.pragma {
                    known.finding.withdraw(Obstacle::Disagreement);
                    (known.gain, known.ruling.parallel) = (None, None);
                }
            }
            _ => kept.push(subject),
        }
    }
    *subjects = kept;
}
