//! Analyses the requested files: a finding for each loop, and the diagnostics that follow.

mod choice;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parlens_profile::{LoopKey, LoopRecord, LoopTiming, Profile};
use parlens_syntax::{Node, TokenRange};
use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, Fix, Location, Related};
use crate::features::{self, Features, Scorer};
use crate::identity::{self, LoopRef, Naming};
use crate::loops::verdict::{Judgement, Profiled, Verdict, judge};
use crate::memory::{Memory, Patience};
use crate::openmp::{self, Directive};
use crate::program::{FunctionId, FunctionSet, Program};
use crate::prospect::Prospect;
use crate::rules;
use crate::sizer::Sizer;
use crate::transactions::{self, Refactoring, TransactionFinding, Transactions};

pub struct Request<'r> {
    /// The folder that the profile's paths are relative to.
    pub root: &'r Path,
    pub profile: Option<&'r Profile>,
    /// What `parlens tune` measured.
    pub timings: &'r [LoopTiming],
    /// Whether findings are wanted for a file. The other files are context.
    pub wanted: &'r dyn Fn(&Path) -> bool,
    /// Explain every loop that is not parallel, not only the hot ones.
    pub all: bool,
}

/// The learned models. Without them, estimates from the counts of operations stand in.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Models<'m> {
    pub loops: Option<&'m dyn Scorer>,
    pub transactions: Option<&'m dyn Sizer>,
}

#[derive(Clone, Debug)]
pub struct LoopFinding {
    /// From its keyword to the end of its header.
    pub location: Location,
    pub function: String,
    pub verdict: Verdict,
    pub reason: String,
    pub related: Vec<Related>,
    /// Its `parallel for` line, if it is safe with it.
    pub pragma: Option<String>,
    /// The edits that add the pragma, or that remove what blocks the loop.
    pub fix: Option<Fix>,
    pub recommended: bool,
    /// It has a pragma already, or runs within one.
    pub already_parallel: bool,
    /// The model's probability that an expert would give it a pragma; 0 if no run reached it.
    pub score: Option<f64>,
    /// The features that weighed most in the score, in words, each with whether it raised the score.
    pub score_reasons: Vec<(String, bool)>,
    /// The score reaches the model's threshold. That does not make it safe.
    pub worthwhile: bool,
    pub features: Option<Features>,
    pub measured: Option<LoopRecord>,
    /// What there is to try, if it is safe and a profiled run reached it.
    pub prospect: Option<Prospect>,
    /// What its pragma did when it was tried.
    pub timing: Option<LoopTiming>,
    /// The line on which its body ends.
    pub end_line: u32,
    scope: Scope,
}

/// The code that can run during an iteration.
#[derive(Clone, Debug)]
struct Scope {
    function: FunctionId,
    tokens: TokenRange,
    callees: FunctionSet,
}

impl Scope {
    fn encloses(&self, inner: &Scope) -> bool {
        self.callees.contains(&inner.function)
            || (self.function == inner.function
                && self.tokens != inner.tokens
                && self.tokens.contains(inner.tokens.start))
    }
}

impl LoopFinding {
    /// Whether `other` can run during an iteration of this loop.
    pub fn encloses(&self, other: &LoopFinding) -> bool {
        self.scope.encloses(&other.scope)
    }

    /// The OpenMP loop directive on the line above it, if it runs in parallel.
    pub fn own_directive(&self) -> Option<String> {
        let file = &self.location.file;
        let above = (1..self.location.start().line).rev().map(|line| file.text[file.line_range(line)].trim_ascii());
        let lines = above.skip_while(|line| line.is_empty()).enumerate();
        let mut own =
            Vec::from_iter(lines.map_while(|(at, line)| if at == 0 { Some(line) } else { line.strip_suffix(b"\\") }));
        own.reverse();
        let text = String::from_utf8_lossy(&own.join(&b' ')).split_whitespace().collect::<Vec<_>>().join(" ");
        let has = |wanted: &[&str]| text.split([' ', '(', '"', '#']).any(|word| wanted.contains(&word));
        (self.already_parallel && has(&["omp"]) && has(&["for", "loop", "taskloop"])).then_some(text)
    }

    /// Its verdict, or how it runs if OpenMP has decided that already.
    pub fn standing(&self) -> &'static str {
        match self.own_directive() {
            Some(_) => "parallel",
            None if self.already_parallel => "in parallel code",
            None => self.verdict.name(),
        }
    }

    /// Its share of the profiled run, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.measured.as_ref().map_or(0.0, LoopRecord::share)
    }
}

#[derive(Default)]
pub struct Findings {
    pub loops: Vec<LoopFinding>,
    pub transactions: Vec<TransactionFinding>,
    /// The conversions of locks into transactions, the refusals, and the splits that change atomicity.
    pub refactorings: Vec<Refactoring>,
    /// Faults first, and then by share of the run.
    pub diagnostics: Vec<Diagnostic>,
}

/// A loop with all that is known of it.
pub(crate) struct Subject<'a, 'r> {
    pub of: LoopRef<'a>,
    pub profiled: Profiled<'r>,
    pub judgement: Judgement,
    pub finding: LoopFinding,
    gain: Option<f64>,
    /// By the counts of operations, threads would repay their start.
    pub pays: bool,
}

impl Subject<'_, '_> {
    /// Whether `other` can run during an iteration of this loop.
    pub fn encloses(&self, other: &Subject) -> bool {
        self.finding.encloses(&other.finding)
    }

    pub fn share(&self) -> f64 {
        self.profiled.record().map_or(0.0, LoopRecord::share)
    }
}

/// What the rules work from.
pub(crate) struct Survey<'s, 'a, 'r> {
    pub naming: &'s Naming<'s, 'a>,
    pub subjects: &'s [Subject<'a, 'r>],
    pub transactions: &'s Transactions<'s, 'a>,
    pub sized: &'s [TransactionFinding],
    pub profile: Option<&'s Profile>,
    pub all: bool,
}

/// The records of a function's loops. A loop is stale if a record of that function is left over.
fn match_records<'r>(naming: &Naming, function: FunctionId, records: &[&'r LoopRecord]) -> Vec<Profiled<'r>> {
    let keys = naming.keys(function);
    let is_of = |record: &LoopRecord, key: &LoopKey| identity::names_same_loop(&record.key, key);
    let left_over = records.iter().any(|record| record.executions > 0 && !keys.iter().any(|key| is_of(record, key)));
    let missing = if left_over { Profiled::Stale } else { Profiled::Never };
    keys.iter()
        .map(|key| {
            records.iter().find(|record| is_of(record, key)).map_or(missing, |record| Profiled::Measured(record))
        })
        .collect()
}

/// The code that the program's own OpenMP directives run in parallel.
struct ParallelCode {
    statements: Vec<(FunctionId, TokenRange)>,
    functions: FunctionSet,
}

impl ParallelCode {
    fn of(program: &Program) -> ParallelCode {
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

    fn holds(&self, of: LoopRef) -> bool {
        self.functions.contains(&of.function)
            || self.statements.iter().any(|(id, tokens)| *id == of.function && tokens.contains(of.found.tokens.start))
    }
}

fn subject<'a, 'r>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled<'r>,
    mut judgement: Judgement,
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
    let planned = judgement.parallel.as_ref().map(|parallel| (parallel, parallel.pragma()));
    let captured = planned.as_ref().and_then(|(parallel, pragma)| parallel.captured_word(unit, keyword, pragma));
    let captured = captured.map(|word| format!("the macro `{word}` would replace that word of the pragma"));
    let withheld = if already_parallel {
        let own = Directive::before(unit, keyword).any(|directive| directive.is_parallel());
        Some(if own { "it has an OpenMP pragma already" } else { "it runs inside parallel code already" })
    } else if judgement.has_directives || Directive::before(unit, keyword).next().is_some() {
        Some("it runs OpenMP code already")
    } else if unit.pragmas_before(keyword).iter().any(|pragma| !pragma.is_openmp() && binds_loop(&pragma.tokens)) {
        Some("another pragma must stand directly before it")
    } else if crate::edit::lines_before(unit, keyword, &[""]).is_none() {
        Some("it is written inside a macro, where no pragma line can go")
    } else if crate::edit::may_follow_pragma(unit, keyword, &binds_loop) {
        Some("with other flags, what stands before it may be a pragma of its own")
    } else if captured.is_some() {
        captured.as_deref()
    } else {
        let lacks_place = planned.is_some_and(|(parallel, pragma)| parallel.fix(unit, keyword, &pragma).is_none());
        lacks_place.then_some("there is no place for the lines that must go with it")
    };
    if let Some(why) = withheld {
        judgement.rewrite = None;
        if judgement.parallel.take().is_some() && !already_parallel {
            (judgement.verdict, judgement.reason) = (Verdict::Unknown, format!("no pragma is offered, because {why}"));
        } else if already_parallel {
            judgement.reason = format!("{why}; read as sequential code, {}", judgement.reason);
        }
    }
    let header_end =
        if of.found.kind == parlens_syntax::ir::LoopKind::Do { keyword + 1 } else { of.found.body.tokens.start };
    let (first, header) = (unit.token(keyword).span, unit.span(TokenRange::new(keyword, header_end)));
    let finding = LoopFinding {
        location: Location::of_span(unit, if header.start == first.start { header } else { first }),
        function: program.function(of.function).name.to_string(),
        verdict: judgement.verdict,
        reason: judgement.reason.clone(),
        related: judgement.related.clone(),
        pragma: None,
        fix: judgement.rewrite.clone(),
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
            callees: program.reachable(of.function.unit, Node::Stmt(of.stmt)),
        },
    };
    Subject { of, profiled, judgement, finding, gain: None, pays: false }
}

/// A loop in a header is read once for each unit. It keeps its pragma only if they all agree.
fn unify(subjects: &mut Vec<Subject>) {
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
                if known.finding.pragma.is_some() && subject.finding.pragma.is_none() {
                    *known = subject;
                } else if known.finding.pragma.is_some() && known.finding.pragma != subject.finding.pragma {
                    let reason = "it is compiled more than once, and needs different clauses each time".into();
                    known.finding = LoopFinding {
                        verdict: Verdict::Unknown,
                        reason,
                        pragma: None,
                        fix: None,
                        prospect: None,
                        ..subject.finding
                    };
                    (known.gain, known.judgement.parallel) = (None, None);
                }
            }
            _ => kept.push(subject),
        }
    }
    *subjects = kept;
}

/// The findings without the learned models.
pub fn analyse(program: &Program, request: &Request) -> Findings {
    analyse_with(program, request, Models::default())
}

pub fn analyse_with(program: &Program, request: &Request, models: Models) -> Findings {
    survey(program, request, models, &mut |naming, of, profiled| judge(naming, of, profiled))
}

/// As [`analyse_with`], but judges only what has changed, and puts off the costly loops for which there is no patience.
pub fn analyse_again(
    program: &Program,
    request: &Request,
    models: Models,
    memory: &mut Memory,
    patience: Patience,
) -> Findings {
    memory.begin(program);
    survey(program, request, models, &mut |naming, of, profiled| memory.judge(naming, of, profiled, patience))
}

type Judge<'j, 'a> = &'j mut dyn FnMut(&Naming<'_, 'a>, LoopRef<'a>, Profiled) -> Judgement;

fn survey<'a>(program: &Program<'a>, request: &Request, models: Models, judge: Judge<'_, 'a>) -> Findings {
    let (naming, parallel_code) = (Naming::new(program, request.root), ParallelCode::of(program));
    let mut records: BTreeMap<(&Path, &str), Vec<&LoopRecord>> = BTreeMap::new();
    for record in request.profile.into_iter().flat_map(|profile| &profile.loops) {
        records.entry((&record.key.file, &record.key.function)).or_default().push(record);
    }
    // A loop's features depend on the loops that it runs with, wherever those are.
    let company = features::company(&records, &|file| (request.wanted)(&request.root.join(file)));
    let mut subjects = Vec::new();
    for function in program.functions() {
        let (unit, loops, file) = (program.unit(function.unit), naming.loops(function), naming.file(function));
        let own =
            records.get(&(file.as_path(), program.function(function).name.as_str())).map_or(&[][..], Vec::as_slice);
        // Hot loops elsewhere compete for the recommendation.
        let wanted = |of: &LoopRef| (request.wanted)(&unit.file(unit.token(of.found.tokens.start).span.file).path);
        if !loops.iter().any(wanted)
            && !own.iter().any(|record| record.share() > 0.002 || company.contains(&record.key))
        {
            continue;
        }
        let profiled =
            if own.is_empty() { vec![Profiled::Never; loops.len()] } else { match_records(&naming, function, own) };
        let first = subjects.len();
        subjects.extend(
            loops
                .into_iter()
                .zip(profiled)
                .map(|(of, profiled)| subject(&naming, of, profiled, judge(&naming, of, profiled), &parallel_code)),
        );
        (first..subjects.len()).for_each(|at| _ = choice::plan(program, &mut subjects[at..]));
    }
    unify(&mut subjects);
    subjects.iter_mut().for_each(|subject| _ = choice::heed(subject, request.timings));
    choice::score(program, &mut subjects, models.loops);
    choice::choose(&mut subjects);
    let facts = Transactions::new(program);
    let sized = facts.findings(&naming, request, models.transactions);
    let mut diagnostics = rules::check(&Survey {
        naming: &naming,
        subjects: &subjects,
        transactions: &facts,
        sized: &sized,
        profile: request.profile,
        all: request.all,
    });
    transactions::drop_repeats(&mut diagnostics);
    diagnostics.retain(|diagnostic| (request.wanted)(&diagnostic.location.file.path) && !diagnostic.is_silenced());
    diagnostics.sort_by(|a, b| {
        let place = |one: &Diagnostic| (one.location.file.path.clone(), one.location.bytes.start);
        (b.severity, b.recommended)
            .cmp(&(a.severity, a.recommended))
            .then(b.share.total_cmp(&a.share))
            .then_with(|| place(a).cmp(&place(b)))
    });
    let mut loops: Vec<LoopFinding> = subjects
        .into_iter()
        .map(|subject| subject.finding)
        .filter(|found| (request.wanted)(&found.location.file.path))
        .collect();
    loops.sort_by(|a, b| {
        (&a.location.file.path, a.location.bytes.start).cmp(&(&b.location.file.path, b.location.bytes.start))
    });
    let mut refactorings = facts.refactorings(request.wanted);
    refactorings.extend(sized.iter().filter_map(|found| {
        let split = found.sizing.as_ref()?.risky_split.clone()?;
        Some(Refactoring { location: found.begin.clone(), title: split.title.clone(), outcome: Ok(split) })
    }));
    Findings { loops, transactions: sized, refactorings, diagnostics }
}
