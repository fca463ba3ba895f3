//! The findings that tuning starts from. They rest on the stored profile if that fits, and on a new one if not.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use parlens_analysis::proposed::Findings;
use parlens_analysis::{Admitted, Gate, Program};
use parlens_profile::{CompiledUnit, LoopTiming, Profile, Sentence};
use parlens_runner::{Build, Isolation, Recipe, census};

use super::options::Options;
use super::pragmas::{LEAST_VENTURE, SMALL_SAVING};
use crate::event::Event;
use crate::job::Job;
use crate::paths::{Place, is_c};
use crate::profile::add_transactions;
use crate::project::{Project, Query, Selection, Sources};
use crate::store::{self, Run};
use crate::subject::Subject;

/// The edits that may be worth measuring, and that pass the gate.
fn admitted(findings: &Findings, gate: &Gate) -> Admitted {
    let hot = findings.loops.iter().filter(|found| found.share() >= SMALL_SAVING).flat_map(|found| &found.prospect);
    let ventures = findings.loops.iter().flat_map(|found| &found.ventures).filter(|own| own.share >= LEAST_VENTURE);
    let moves = findings.transactions.iter().flat_map(|found| &found.sizing).flat_map(|sizing| &sizing.moves);
    let all = Vec::from_iter(
        hot.flat_map(|prospect| &prospect.variants)
            .map(|one| &one.fix)
            .chain(moves.map(|one| &one.fix))
            .chain(ventures.map(|one| &one.fix)),
    );
    gate.admitted(&[all, super::locks::proposals(findings)].concat())
}

/// The findings for the files of a build and their headers, from what is stored now.
fn analyse(root: &Path, built: &Profile, job: Job) -> Result<(Findings, Admitted, Vec<Sentence>)> {
    let project = Project::at(root, job.runtimes)?;
    let selection = Selection::of_program(root, built.units.iter().map(|unit| root.join(&unit.path)).collect());
    let with_edits = |mut findings: Findings, gate: &Gate| {
        findings.offer_repairs();
        (admitted(&findings, gate), findings)
    };
    let ((admitted, mut findings), notes) =
        project.analyse_to_tune(&Query::of(&selection, job.cancellation), with_edits)?;
    // Other programs may have been profiled with some of the same files.
    let is_foreign = |path: &PathBuf| is_c(path) && !selection.files.contains(path);
    let units = project.profile.iter().flat_map(|profile| &profile.units);
    let foreign: Vec<PathBuf> = units.map(|unit| root.join(&unit.path)).filter(is_foreign).collect();
    findings.loops.retain(|found| !foreign.contains(&found.location.file.path));
    findings.transactions.retain(|found| !foreign.contains(&found.begin.file.path));
    Ok((findings, admitted, notes))
}

pub(super) fn survey(
    subject: &Subject,
    options: &Options,
    isolation: Isolation,
    job: Job,
) -> Result<(Findings, Admitted)> {
    job.tell(Event::ReadingProgram);
    let (project, root, order) = (&subject.project, &subject.project.root, subject.order(&job));
    let build = Build::in_copy(order, isolation, Recipe::Instrumented)?;
    let built = build.description()?;
    let is_stored = |unit: &CompiledUnit| project.profile.as_ref().is_some_and(|profile| profile.units.contains(unit));
    if !options.reprofile && !options.profile.full && !options.profile.fresh && built.units.iter().all(is_stored) {
        let (findings, admitted, _) = analyse(root, &built, job)?;
        if findings.loops.iter().all(|found| found.measured.is_some())
            && findings.transactions.iter().all(|found| found.sizing.is_some())
        {
            job.tell(Event::UsingStoredProfile);
            return Ok((findings, admitted));
        }
    }
    let members = project.read_profiled(&Sources::default(), &built);
    let program = Program::new(&members);
    let (loops, teams, _) = build.profile_with_teams(&program, options.profile.depth())?;
    let mut run = Profile { loops, ..built.clone() };
    store::add_teams(root, teams, &built, options.profile.fresh)?
        .into_iter()
        .for_each(|note| job.tell(Event::Warning(note)));
    if let Some(outline) = census::outline(&program, root) {
        add_transactions(&mut run, (order, isolation), (&outline, &build.executions(&program)?), false, job)?;
    }
    let rehearsals = project.rehearsals(&program, &run);
    crate::profile::add_rehearsals(&mut run, (order, isolation), rehearsals, job)?;
    let (_, stored) = store::add_profile(root, run, &Run::of(root, &subject.target, &members, options.profile.fresh))?;
    let (findings, admitted, notes) = analyse(root, &built, job)?;
    stored.into_iter().chain(notes).for_each(|note| job.tell(Event::Warning(note)));
    Ok((findings, admitted))
}

/// Leaves only the loop at a place to be tried, and gives the stored timings of the others.
pub(super) fn narrow(findings: &mut Findings, place: &Place) -> Result<Vec<LoopTiming>> {
    ensure!(
        findings.loops.iter().any(|found| place.starts(&found.location))
            || findings.transactions.iter().any(|found| place.starts(&found.begin)),
        "no loop and no transaction of the program begins at {place}"
    );
    let mut timings = Vec::new();
    for other in findings.loops.iter_mut().filter(|found| !place.starts(&found.location)) {
        other.prospect = None;
        other.ventures.clear();
        timings.extend(other.timing.clone());
    }
    let others = findings.transactions.iter().filter(|found| !place.starts(&found.begin));
    timings.extend(others.filter_map(|found| found.sizing.as_ref()?.timing.clone()));
    Ok(timings)
}
