//! Gives a loop its verdict, from its source and its profile.

use parlens_profile::{DependenceKind, LoopRecord};
use parlens_syntax::ir::{ExprKind, StmtKind};
use parlens_syntax::{Node, TokenRange, Unit};

use super::evidence::claims;
pub(crate) use super::evidence::{Profiled, Witness};
use super::header::{Header, jumps};
use super::obstacle::{Hindrance, Obstacle};
use super::pragma::Parallelisation;
use super::rewrite;
use super::sharing::{Sharing, classify};
use super::trace::{Trace, trace};
use crate::diagnostic::{Fix, Related};
use crate::identity::{LoopRef, Naming};
use crate::program::mentions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Independent for every input, from the source alone.
    Proven,
    /// The source leaves something open, and no iteration of the profiled runs conflicted.
    Observed,
    /// Not decided.
    Unknown,
    /// A conflict was seen or is evident, or the loop has no OpenMP form.
    Blocked,
}

impl Verdict {
    pub const ALL: [Verdict; 4] = [Verdict::Proven, Verdict::Observed, Verdict::Unknown, Verdict::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Verdict::Proven => "proven",
            Verdict::Observed => "observed",
            Verdict::Unknown => "unknown",
            Verdict::Blocked => "blocked",
        }
    }
}

pub(crate) struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub related: Vec<Related>,
    /// Present exactly when the verdict is safe.
    pub parallel: Option<Parallelisation>,
    /// An edit that removes the obstacle.
    pub rewrite: Option<Fix>,
    /// Known only for a profiled loop.
    pub hindrance: Hindrance,
    pub trip_count: Option<u64>,
    pub triangular: bool,
    /// It holds or calls OpenMP code.
    pub has_directives: bool,
}

impl From<Obstacle> for Judgement {
    fn from(obstacle: Obstacle) -> Judgement {
        Judgement {
            verdict: if obstacle.certain { Verdict::Blocked } else { Verdict::Unknown },
            reason: obstacle.way_out.into_iter().fold(obstacle.why, |why, advice| format!("{why}; {advice}")),
            related: obstacle.related,
            parallel: None,
            rewrite: None,
            hindrance: Hindrance::Form,
            trip_count: None,
            triangular: false,
            has_directives: false,
        }
    }
}

/// What keeps the loop from being traced at all.
fn form<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>) -> Result<Header<'a>, Obstacle> {
    let (unit, function) = (naming.program.unit(of.function.unit), naming.program.function(of.function));
    let home = unit.file(unit.token(of.found.tokens.start).span.file);
    if let Some(flaw) = function.flaw {
        return Err(Obstacle::undecided(format!("its function could not be read: {flaw}")));
    }
    if let Some(jump) = jumps(of.found, &function.body).first() {
        let related = Related::new(
            unit,
            TokenRange::single(jump.stmt.tokens.start),
            if jump.enters { "enters the loop" } else { "leaves the loop" },
        );
        let (word, place) = (unit.token(jump.stmt.tokens.start).text, related.location.describe(home));
        return Err(match jump.enters {
            true => Obstacle::blocked(format!("`{word}` ({place}) jumps into it")),
            false => Obstacle::blocked(format!("`{word}` ({place}) can leave it early"))
                .way_out("if it searches, let it run to the end and take the first hit with a `min` reduction"),
        }
        .at(related));
    }
    Header::of(unit, of.found).map_err(|obstacle| unreadable_header(unit, of).unwrap_or(obstacle))
}

/// A header that was not understood is not known to lack the canonical form.
fn unreadable_header(unit: &Unit, of: LoopRef) -> Option<Obstacle> {
    let mut why = None;
    let parts =
        of.found.init.iter().map(Node::Stmt).chain(of.found.condition.iter().chain(&of.found.step).map(Node::Expr));
    parts.for_each(|part| {
        part.walk(&mut |node| match node {
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Unknown(cause, _) => _ = why.get_or_insert_with(|| cause.to_string()),
                _ if expr.variable().is_some() && expr.ty.is_unknown() => {
                    why.get_or_insert_with(|| format!("the type of `{}` is not known", unit.text(expr.tokens)));
                }
                _ => {}
            },
            Node::Stmt(stmt) if matches!(stmt.kind, StmtKind::Unreadable(..)) => {
                why = Some("it has a syntax error".into())
            }
            Node::Stmt(_) => {}
        });
    });
    let advice = Obstacle::advice_on_reading(unit);
    Some(Obstacle { way_out: advice, ..Obstacle::undecided(format!("its header could not be read: {}", why?)) })
}

fn strongest(obstacles: &[Obstacle]) -> Option<Obstacle> {
    obstacles.iter().find(|obstacle| obstacle.certain).or(obstacles.first()).cloned()
}

/// The verdict and its reason if the clauses of `sharing` are enough.
fn weigh(witness: &Witness, sharing: &Sharing, profiled: Profiled) -> Result<(Verdict, String), Obstacle> {
    let undecided = strongest(&witness.trace.obstacles);
    // With code that was not followed, what looks like a conflict may be none.
    let evident = strongest(&sharing.obstacles).filter(|_| undecided.is_none());
    let seen = || {
        profiled.record().filter(|_| sharing.obstacles.is_empty()).and_then(|record| witness.conflict(record, sharing))
    };
    if let Some(obstacle) = evident.or_else(seen).or(undecided).or_else(|| witness.trace.thread_state.clone()) {
        return Err(obstacle);
    }
    if sharing.questions.is_empty() {
        return Ok((Verdict::Proven, "its iterations are independent for every input".into()));
    }
    let answer = witness.answer(profiled, &sharing.questions)?;
    Ok((Verdict::Observed, format!("assumes that {}: {answer}", claims(&sharing.questions))))
}

fn judge_trace<'a>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    header: Header<'a>,
    trace: &Trace<'a>,
    profiled: Profiled,
) -> Judgement {
    if let Some(obstacle) = strongest(&trace.obstacles).filter(|obstacle| obstacle.certain || trace.cut_short) {
        return obstacle.into();
    }
    let (program, witness) = (naming.program, Witness { naming, of, trace });
    let unit = program.unit(of.function.unit);
    let mut sharing = classify(program, of, header, trace, false);
    let mut outcome = weigh(&witness, &sharing, profiled);
    if sharing.remedy_in_doubt && profiled.record().is_some() {
        let hopeful = classify(program, of, header, trace, true);
        if let Ok(better) = weigh(&witness, &hopeful, profiled) {
            (sharing, outcome) = (hopeful, Ok(better));
        }
    }
    let parallel = Parallelisation {
        shares: sharing.shares.clone(),
        atomics: sharing.atomics.clone(),
        lazy: sharing.lazy.clone(),
        ..Parallelisation::default()
    };
    match (outcome, sharing.accumulators.first()) {
        (Err(obstacle), _) if obstacle.certain => obstacle.into(),
        (outcome, Some(accumulator)) => {
            let (pair, home) = (accumulator.conflict, unit.file(unit.token(of.found.tokens.start).span.file));
            let conflict =
                pair.describe(program, &trace.atoms, &super::conflict::variable_of(program, pair.earlier), home);
            let advice = format!(
                "a reduction needs a plain variable, so accumulate `{}` through a local",
                unit.text(pair.earlier.expr.tokens)
            );
            let (advice, rewrite) = match outcome {
                Ok(_) => (advice, rewrite::through_locals(program, of, header, &sharing.accumulators, parallel)),
                Err(obstacle) => (format!("{advice}; then {}", Judgement::from(obstacle).reason), None),
            };
            Judgement { rewrite, ..conflict.way_out(advice).into() }
        }
        (Err(obstacle), None) => obstacle.into(),
        (Ok((verdict, reason)), None) => {
            Judgement { verdict, parallel: Some(parallel), ..Obstacle::blocked(reason).into() }
        }
    }
}

/// The worst of all that stands in the way of a loop that is not safe.
fn hindrance<'a>(witness: &Witness<'_, 'a>, header: Header<'a>, record: &LoopRecord) -> Hindrance {
    if witness.trace.cut_short {
        return Hindrance::Form;
    }
    let sharing = classify(witness.naming.program, witness.of, header, witness.trace, false);
    let seen = witness.conflicts(record, &sharing).iter().any(|seen| seen.kind == DependenceKind::ReadAfterWrite);
    match sharing.hindrance {
        Hindrance::None if seen => Hindrance::Flow,
        known if !mentions(Node::Stmt(&witness.of.found.body), header.index) => known.max(Hindrance::Repetition),
        known if witness.trace.obstacles.is_empty() => known.max(Hindrance::Reuse),
        known => known.max(Hindrance::Effects),
    }
}

pub(crate) fn judge<'a>(naming: &Naming<'_, 'a>, of: LoopRef<'a>, profiled: Profiled) -> Judgement {
    let header = match form(naming, of) {
        Ok(header) => header,
        Err(obstacle) => {
            return match rewrite::by_index(naming.program, of).filter(|_| obstacle.certain) {
                Some(fix) => Judgement {
                    rewrite: Some(fix),
                    ..obstacle.way_out("use an index in place of the walking pointer").into()
                },
                None => obstacle.into(),
            };
        }
    };
    let trace = trace(naming.program, of.function, of.found, header, None);
    let judgement = judge_trace(naming, of, header, &trace, profiled);
    let hindrance = match profiled.record() {
        _ if judgement.parallel.is_some() => Hindrance::None,
        // The first certain obstacle has ended the walk, and there may be worse ones behind it.
        Some(record) if trace.obstacles.iter().any(|obstacle| obstacle.certain) => {
            let whole = super::trace::trace(naming.program, of.function, of.found, header, Some(&|_| false));
            hindrance(&Witness { naming, of, trace: &whole }, header, record).max(Hindrance::Effects)
        }
        Some(record) => hindrance(&Witness { naming, of, trace: &trace }, header, record),
        None => Hindrance::Form,
    };
    Judgement {
        hindrance,
        trip_count: trace.trip_count.and_then(|count| count.try_into().ok()),
        triangular: trace.triangular,
        has_directives: trace.has_directives,
        ..judgement
    }
}
