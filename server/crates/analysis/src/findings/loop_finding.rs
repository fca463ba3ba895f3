//! What is reported of a loop.

use std::sync::Arc;

use parlens_profile::{LoopRecord, LoopTiming};
use parlens_syntax::{Name, TokenRange};

use super::prospect::Prospect;
use super::scale::Scale;
use super::scorer::Features;
use super::venture::Venture;
use crate::facts::function_set::FunctionSet;
use crate::facts::ids::FunctionId;
use crate::place::{Location, Related};
use crate::rewrite::proposal::Proposal;
use crate::verdict::claim::Assurance;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::ruling::{Hurdle, Verdict};
use crate::wording::claim::assumption;
use crate::wording::obstacle::ObstacleReport;

#[derive(Clone, Debug)]
pub struct LoopFinding<F = Proposal> {
    /// From its keyword to the end of its header.
    pub location: Location,
    pub function: String,
    pub verdict: Verdict,
    /// How it is known to be safe, or the first of its obstacles.
    pub reason: String,
    pub related: Vec<Related>,
    /// Its `parallel for` line, if it is safe with it.
    pub pragma: Option<String>,
    /// The edits that add the pragma, or that remove what blocks the loop.
    pub fix: Option<F>,
    /// The edits that only a measurement can prefer to that. Each has a [form](Proposal::form).
    pub rivals: Vec<Proposal>,
    /// Those of its rivals that reach beyond a safe loop. They are sought only for `tune`, and when all is asked for.
    pub ventures: Vec<Venture>,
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
    pub prospect: Option<Prospect<F>>,
    /// What its pragma did when it was tried.
    pub timing: Option<LoopTiming>,
    /// The line on which its body ends.
    pub end_line: u32,
    pub(crate) scope: Scope,
    pub(crate) hurdles: Arc<[Hurdle]>,
    pub(crate) assurance: Option<Assurance>,
    /// How many loops of its nest share its pragma.
    pub depth: u32,
    /// What its fix does besides adding a pragma.
    pub steps: Vec<String>,
    /// It runs once, and fills memory that it does not read. Where memory is near the thread that touches it first, that decides where.
    pub fills: bool,
    /// The variables with static storage that it names, and those that its fix makes `threadprivate`.
    pub(crate) globals: Arc<[Name]>,
    pub(crate) per_thread: Vec<Name>,
}

/// The code that can run during an iteration.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub function: FunctionId,
    pub tokens: TokenRange,
    pub callees: FunctionSet,
    /// What its calls through pointers may run besides. Known only for a profiled loop.
    pub beyond: FunctionSet,
    pub is_fork: bool,
    pub bytes: Option<std::ops::Range<usize>>,
}

impl Scope {
    /// With all the loops of a venture that starts at its loop.
    pub fn widened(&self, venture: &Venture) -> Scope {
        Scope {
            tokens: TokenRange { end: venture.end, ..self.tokens },
            callees: venture.callees.clone(),
            ..self.clone()
        }
    }

    pub fn encloses(&self, inner: &Scope) -> bool {
        // Only the outermost call of a fork starts threads.
        let is_same = self.is_fork && self.tokens == inner.tokens && self.function == inner.function;
        (self.callees.contains(&inner.function) && !is_same)
            || (self.function == inner.function
                && self.tokens != inner.tokens
                && self.tokens.contains(inner.tokens.start))
    }
}

impl<F> LoopFinding<F> {
    /// Whether `other` can run during an iteration of this loop.
    pub fn encloses(&self, other: &Self) -> bool {
        self.scope.encloses(&other.scope)
    }

    /// As [`LoopFinding::encloses`], and also where the source allows a call through a pointer to lead to `other`.
    pub(crate) fn may_run(&self, other: &Self) -> bool {
        self.encloses(other) || (self.scope.beyond.contains(&other.scope.function) && other.share() < self.share())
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

    /// Whether the fix of one would give each thread its own copy of a variable that the other's threads must share.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let spoils = |a: &Self, b: &Self| {
            a.per_thread.iter().any(|name| b.globals.contains(name) && !b.per_thread.contains(name))
        };
        spoils(self, other) || spoils(other, self)
    }

    /// Whether one of its ventures cannot be combined with an edit of `other`.
    pub fn rules_out(&self, venture: &Venture, other: &Self) -> bool {
        self.scope.widened(venture).encloses(&other.scope)
            || other.per_thread.iter().any(|name| venture.globals.contains(name))
            || (other.fix.is_some() && venture.per_thread.is_some_and(|name| other.globals.contains(&name)))
    }

    /// How one of the edits of its prospect should scale.
    pub fn scale(&self, fix: &Proposal) -> Scale {
        match self.prospect.as_ref().zip(self.measured.as_ref()) {
            Some((prospect, record)) if !fix.is_serial() => {
                let starts = if fix.starts_at_root { 1.0 } else { record.executions as f64 };
                Scale::new(prospect.trips / fix.grain as f64, 2.0 * starts)
            }
            _ => Scale::SERIAL,
        }
    }

    /// Every reason why it is not safe as it is written, the one that decides its verdict first.
    pub fn obstacles(&self) -> Vec<ObstacleReport> {
        self.hurdles.iter().map(|hurdle| ObstacleReport::of(hurdle, &self.location.file)).collect()
    }

    /// What an `observed` loop assumes, as a clause.
    pub fn assumption(&self) -> Option<String> {
        self.assurance.as_ref().filter(|_| self.fix.is_some()).map(assumption)
    }

    /// Takes its pragma away.
    pub(crate) fn withdraw(&mut self, obstacle: Obstacle) {
        let hurdle = Hurdle { obstacle, way_out: None, removed_by: None };
        self.reason = ObstacleReport::of(&hurdle, &self.location.file).message;
        (self.verdict, self.hurdles, self.recommended) = (Verdict::Unknown, Arc::new([hurdle]), false);
        (self.pragma, self.fix, self.prospect) = (None, None, None);
        self.rivals.clear();
        self.ventures.clear();
    }

    /// Its verdict, or how it runs if OpenMP has decided that already.
    pub fn standing(&self) -> &'static str {
        match self.own_directive() {
            Some(_) => "parallel",
            None if self.fix.is_some() && self.pragma.is_none() && !self.steps.is_empty() => "rewritable",
            None if self.already_parallel => "in parallel code",
            None => self.verdict.name(),
        }
    }

    /// All its text, if a block could be put around that.
    pub fn statement(&self) -> Option<Location> {
        Some(Location { bytes: self.scope.bytes.clone()?, ..self.location.clone() })
    }

    /// Its share of the profiled run, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.measured.as_ref().map_or(0.0, LoopRecord::share)
    }
}
