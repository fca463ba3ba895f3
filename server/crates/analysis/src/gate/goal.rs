//! Checks that an edit has achieved what it was written for.

use std::path::Path;

use parlens_syntax::SourceFile;

use super::checked::Rejection;
use super::edited::Edited;
use crate::facts::header::Header;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::ids::FunctionId;
use crate::facts::openmp::Directive;
use crate::facts::parallel_code::ParallelCode;
use crate::facts::program::Program;
use crate::findings::choice;
use crate::findings::subject::subject;
use crate::place::Location;
use crate::rewrite::proposal::{Goal, Proposal};
use crate::rules::diagnostic::Diagnostic;
use crate::transform::TRANSFORMATIONS;
use crate::transform::plan::{Effort, judge};
use crate::verdict::claim::Claim;
use crate::verdict::evidence::Profiled;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::proof::{Disproof, prove};
use crate::verdict::race;
use crate::verdict::ruling::Hurdle;
use crate::wording::obstacle::ObstacleReport;

/// For each unit that reads it, the loop whose keyword was at `old`, followed by the later loops of its function.
fn loops_at<'a>(naming: &Naming<'_, 'a>, edited: &Edited, old: &Location) -> Vec<Vec<LoopRef<'a>>> {
    let (program, bytes, mut found) = (naming.program, edited.moved(old), Vec::new());
    for id in program.units() {
        let unit = program.unit(id);
        let is_in_file =
            |token: u32| unit.file(unit.token(token).expansion.file).path.as_os_str() == old.file.path.as_os_str();
        let start = |token: u32| unit.token(token).expansion.start as usize;
        let holds = |id: &FunctionId| {
            let tokens = program.function(*id).tokens;
            (start(tokens.start)..=start(tokens.end - 1)).contains(&bytes.start) && is_in_file(tokens.start)
        };
        for mut loops in program.functions_of(id).filter(holds).map(|id| naming.loops(id)) {
            let first = loops.iter().position(|of| bytes.contains(&start(of.found.tokens.start)));
            let loops = loops.split_off(first.unwrap_or(loops.len()));
            // An edit may have made several loops on threads of one.
            let is_shared = |at: &usize| {
                bytes.contains(&start(loops[*at].found.tokens.start))
                    && Directive::before(unit, loops[*at].found.tokens.start).any(|own| own.is("for"))
            };
            let further = (0..loops.len()).filter(is_shared).skip(1);
            found.extend(first.map(|_| 0).into_iter().chain(further).map(|at| loops[at..].to_vec()));
        }
    }
    found
}

fn disproof(why: Disproof, home: &SourceFile) -> Rejection {
    Rejection::Unsafe(match why {
        Disproof::NoDirective => "the loop has no directive".into(),
        Disproof::Obstacle(obstacle) => {
            ObstacleReport::of(&Hurdle { obstacle, way_out: None, removed_by: None }, home).message
        }
        Disproof::Clause(name) => format!("`{name}` does not have the clause that it needs"),
        Disproof::Unfounded(what) => format!("nothing sees to `{what}`"),
        Disproof::NoAtomic => "an update that iterations share is not atomic".into(),
    })
}

/// Whether a goal holds only for inputs whose subscripts are like the profiled ones.
pub(super) fn trusts_profile(goal: &Goal) -> bool {
    let is_observed = |claim: &Claim| matches!(claim, Claim::Untouched(access) if !access.is_empty());
    matches!(goal, Goal::Parallel(_, assumed, _) if assumed.iter().any(is_observed))
}

pub(super) fn are_met(
    program: &Program,
    root: &Path,
    faults: &[Diagnostic],
    edited: &Edited,
    batch: &[&Proposal],
) -> Vec<Result<(), Rejection>> {
    program.on_threads(batch, |program, own| own.map(|one| is_met(program, root, faults, edited, &one.goal)).collect())
}

fn is_met(
    program: &Program,
    root: &Path,
    faults: &[Diagnostic],
    edited: &Edited,
    goal: &Goal,
) -> Result<(), Rejection> {
    let naming = Naming::new(program, root);
    let mended = |is_left: bool| if is_left { Err(Rejection::Unmended) } else { Ok(()) };
    let found =
        |at: &Location| Some(loops_at(&naming, edited, at)).filter(|all| !all.is_empty()).ok_or(Rejection::Unreadable);
    match goal {
        Goal::Harmless => Ok(()),
        Goal::Parallel(at, assumed, given) => found(at)?
            .iter()
            .try_for_each(|loops| prove(program, loops, assumed, given))
            .map_err(|why| disproof(why, &at.file)),
        Goal::Canonical(at) => found(at)?.iter().try_for_each(|loops| {
            let header = Header::of(program.unit(loops[0].function.unit), loops[0].found);
            header.map(drop).map_err(|form| disproof(Disproof::Obstacle(Obstacle::Form(form)), &at.file))
        }),
        Goal::Unraced(at, name) => mended(found(at)?.into_iter().any(|loops| {
            let audit = race::audit(&naming, loops.into_iter().map(|of| (of, Profiled::Never)));
            audit.is_none_or(|(_, races)| races.iter().any(|race| race.variable == name.as_str()))
        })),
        Goal::Mends(code, at) => {
            let is_same = |fault: &Diagnostic| {
                fault.code == *code
                    && fault.location.file.path == at.file.path
                    && edited.moved(at).contains(&fault.location.bytes.start)
            };
            mended(faults.iter().any(is_same))
        }
    }
}

/// The edit that takes a loop with a new header the rest of the way, if its source allows one.
pub(super) fn sequel(program: &Program, root: &Path, edited: &Edited, goal: &Goal) -> Option<Proposal> {
    let (Goal::Canonical(at), naming) = (goal, Naming::new(program, root)) else { return None };
    let of = loops_at(&naming, edited, at).first()?[0];
    let judgement = judge(&naming, of, Profiled::Never, TRANSFORMATIONS, Effort::Quick);
    let mut subjects = [subject(&naming, of, Profiled::Never, judgement, &ParallelCode::of(program))];
    choice::plan(program, &mut subjects);
    subjects[0].finding.fix.take()
}
