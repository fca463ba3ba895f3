//! Chooses the fixes that the user's paths and lines stand for, and joins them into one patch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use parlens_analysis::proposed::{Findings, LoopFinding};
use parlens_analysis::{Changes, Checked, Gate, ObstacleReport, Proposal};

use crate::job::Job;
use crate::paths::{Place, absolute};

/// Whether a chosen fix is in the patch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    Included,
    /// The pragma of the loop around it collapses its loop.
    Covered,
    /// It overlaps an earlier fix, and can be made once that is.
    Overlapping,
    /// It did not pass the gate, for this reason.
    Rejected(String),
}

#[non_exhaustive]
pub struct Chosen {
    pub title: String,
    /// Where its first edit is.
    pub place: Place,
    pub placement: Placement,
    /// It puts a loop on threads that, by the profile, will not repay them.
    pub is_unprofitable: bool,
}

#[non_exhaustive]
pub struct Plan {
    included: Vec<Checked>,
    pub fixes: Vec<Chosen>,
}

/// The rewrite of an inner loop that does most of a nest's work, if the nest has no other obstacles than that one has.
fn stand_in<'f>(findings: &'f Findings, outer: &LoopFinding) -> Option<&'f Proposal> {
    let serves = |inner: &&LoopFinding| {
        let (own, others) = (outer.obstacles(), inner.obstacles());
        let is_shared = |one: &ObstacleReport| {
            others.iter().any(|other| other.kind == one.kind && (one.kind == "output" || other.subject == one.subject))
        };
        !own.is_empty() && own.iter().all(is_shared)
    };
    let inside = findings
        .loops
        .iter()
        .filter(|inner| inner.recommended && outer.encloses(inner) && inner.share() > outer.share() / 2.0);
    inside.into_iter().find(serves)?.fix.as_ref()
}

/// The fixes that a line stands for: the one that `check` shows for its loop, or else its outermost loop's, or else its faults',
/// or else the first move of its transaction.
fn at_line<'f>(findings: &'f Findings, place: &Place, code: Option<&str>) -> Result<Vec<&'f Proposal>> {
    let loops: Vec<_> = findings.loops.iter().filter(|found| place.starts(&found.location)).collect();
    let of_loop = loops.iter().find(|found| found.recommended).or(loops.iter().find(|found| found.fix.is_some()));
    let shown = findings.diagnostics.iter().find(|one| one.code == "vector-loop" && place.starts(&one.location));
    let shown = shown.filter(|_| !of_loop.is_some_and(|found| found.recommended)).and_then(|one| one.fixes.first());
    if let Some(fix) = shown.or(of_loop.and_then(|found| found.fix.as_ref())).filter(|_| code.is_none()) {
        return Ok(vec![fix]);
    }
    if let Some(fix) = loops.iter().find_map(|outer| stand_in(findings, outer)).filter(|_| code.is_none()) {
        return Ok(vec![fix]);
    }
    let diagnostics = findings
        .diagnostics
        .iter()
        .filter(|diagnostic| place.starts(&diagnostic.location) && code.is_none_or(|code| code == diagnostic.code));
    let fixes: Vec<&Proposal> = diagnostics.filter_map(|diagnostic| diagnostic.fixes.first()).collect();
    let refactoring = findings.refactorings.iter().find(|found| place.starts(&found.location) && code.is_none());
    if let Some(found) = refactoring.filter(|_| fixes.is_empty()) {
        return found.outcome.as_ref().map(|fix| vec![fix]).map_err(|why| anyhow::anyhow!("{place}: {why}"));
    }
    let transaction = findings.transactions.iter().find(|found| place.starts(&found.begin) && code.is_none());
    if let Some(found) = transaction.filter(|_| fixes.is_empty()) {
        let Some(sizing) = &found.sizing else {
            bail!("the transaction at {place} has no fix; `parlens profile` finds the moves of its boundaries")
        };
        let why = sizing.obstacle.as_deref().unwrap_or("it is at its best size");
        let first = sizing
            .moves
            .first()
            .with_context(|| format!("the transaction at {place} has no fix and no move: {why}"))?;
        return Ok(vec![&first.fix]);
    }
    match loops.first() {
        _ if !fixes.is_empty() => Ok(fixes),
        Some(found) => {
            bail!("the loop at {place} has no fix; it is {}: {}", found.verdict.name(), found.reason)
        }
        None => bail!("there is no loop and no fix at {place}"),
    }
}

/// The edit of a line's loop or transaction that has this form, or that this transformation has a part in.
fn named<'f>(findings: &'f Findings, place: &Place, wish: &str) -> Result<&'f Proposal> {
    let loops = findings.loops.iter().filter(|found| place.starts(&found.location));
    let transactions = findings.transactions.iter().filter(|found| place.starts(&found.begin));
    let moves = transactions.flat_map(|found| &found.sizing).flat_map(|sizing| &sizing.moves).map(|one| &one.fix);
    let all = Vec::from_iter(loops.flat_map(|found| found.fix.iter().chain(&found.rivals)).chain(moves));
    let names = Vec::from_iter(
        all.iter().map(|fix| format!("`{}`", fix.form().or(fix.transformations().last().copied()).unwrap_or_default())),
    );
    match all.iter().find(|fix| fix.form() == Some(wish) || fix.transformations().contains(&wish)) {
        Some(fix) => Ok(fix),
        None if all.is_empty() => bail!("there is no loop with a fix at {place}"),
        None => bail!("the code at {place} has no edit `{wish}`; it has {}", names.join(", ")),
    }
}

/// Whether a fix keeps the program's results, or changes them in a way that the user has accepted.
pub(crate) fn is_allowed(fix: &Proposal, allowed: &[String]) -> bool {
    fix.changes().is_none_or(|change| allowed.iter().any(|own| own == change))
}

/// The outermost loops whose fix makes an allowed change and would pay, and that no recommended loop is around.
fn worth_a_change<'f>(findings: &'f Findings, allowed: &[String]) -> Vec<&'f LoopFinding> {
    let pays = |found: &&LoopFinding| {
        found.fix.as_ref().is_some_and(|fix| fix.changes().is_some() && is_allowed(fix, allowed))
            && found.prospect.as_ref().is_some_and(|own| own.saving(4).is_some())
    };
    let is_inside = |found: &LoopFinding| {
        findings.loops.iter().any(|outer| (outer.recommended || pays(&outer)) && outer.encloses(found))
    };
    findings.loops.iter().filter(pays).filter(|found| !is_inside(found)).collect()
}

/// The fixes that would put a pragma between loops that one of `chosen` collapses.
fn within_collapsed<'f>(findings: &'f Findings, chosen: &[&Proposal]) -> Vec<&'f Proposal> {
    let is_chosen = |fix: &Proposal| chosen.iter().any(|one| one.is_same(fix));
    let outer = findings.loops.iter().filter(|found| found.depth > 1 && found.fix.as_ref().is_some_and(is_chosen));
    let inner = outer.flat_map(|outer| {
        findings.loops.iter().filter(move |inner| inner.function == outer.function && outer.encloses(inner))
    });
    inner.flat_map(|found| &found.fix).collect()
}

/// Whether `fix` is a venture that rules out `other`, as a team does the edits of the loops in its callees.
fn rules_out(findings: &Findings, fix: &Proposal, other: &Proposal) -> bool {
    let has = |found: &&LoopFinding| found.fix.iter().chain(&found.rivals).any(|own| own.is_same(other));
    findings.loops.iter().any(|found| {
        let mut own = found.ventures.iter().filter(|venture| venture.fix.is_same(fix));
        own.any(|venture| findings.loops.iter().filter(has).any(|inner| found.rules_out(venture, inner)))
    })
}

/// Which fixes the user asks for, beyond their places.
#[derive(Clone, Copy, Default)]
pub struct Wishes<'w> {
    pub code: Option<&'w str>,
    /// The form or the transformation of the edit at each line.
    pub with: Option<&'w str>,
    pub allowed: &'w [String],
}

/// A target with a line stands for that line's fix, and one without for the recommended fixes in it. With `code`, the
/// fixes of that diagnostic are taken, recommended or not.
pub fn plan(targets: &[(PathBuf, Option<u32>)], flags: &[String], wishes: Wishes, job: Job) -> Result<Plan> {
    let paths = Vec::from_iter(targets.iter().map(|target| target.0.clone()));
    let all = wishes.code.is_some() || targets.iter().any(|target| target.1.is_some());
    crate::check::with_gate(&paths, flags, all, job, |findings, gate| Plan::of(&findings, gate, targets, wishes))?.0
}

impl Plan {
    /// Whether an included fix brings in the bundled runtime.
    pub fn needs_runtime(&self) -> bool {
        self.included.iter().any(|fix| fix.needs_runtime())
    }

    pub fn changes(&self) -> Changes<'_> {
        self.included.iter().collect()
    }

    fn of(
        findings: &Findings,
        gate: &Gate,
        targets: &[(PathBuf, Option<u32>)],
        Wishes { code, with, allowed }: Wishes,
    ) -> Result<Plan> {
        let (mut fixes, mut whole) = (Vec::new(), Vec::new());
        for (path, line) in targets {
            match (line, with) {
                (Some(line), Some(wish)) => fixes.push(named(findings, &Place::new(absolute(path)?, *line), wish)?),
                (Some(line), None) => fixes.extend(at_line(findings, &Place::new(absolute(path)?, *line), code)?),
                (None, Some(_)) => bail!("`--with` needs the line of a loop, as in {}:12", path.display()),
                (None, None) => whole.push(absolute(path)?),
            }
        }
        let asked = fixes.len();
        if let Some(change) = fixes.iter().find(|fix| !is_allowed(fix, allowed)).and_then(|fix| fix.changes()) {
            bail!("this loop's only fix changes what the program computes; `--allow {change}` accepts that");
        }
        // A finding outside all of the paths is in a C file that one of them includes.
        let is_in_whole = |file: &Path| whole.iter().any(|path| file.starts_with(path)) || whole.len() == targets.len();
        for diagnostic in findings
            .diagnostics
            .iter()
            .filter(|diagnostic| code.map_or(diagnostic.recommended, |code| code == diagnostic.code))
        {
            if is_in_whole(&diagnostic.location.file.path) {
                fixes.extend(diagnostic.fixes.first().filter(|fix| is_allowed(fix, allowed)));
            }
        }
        for found in worth_a_change(findings, allowed)
            .into_iter()
            .filter(|found| code.is_none() && is_in_whole(&found.location.file.path))
        {
            let inner = Vec::from_iter(
                findings.loops.iter().filter(|inner| found.encloses(inner)).flat_map(|inner| &inner.fix),
            );
            let kept = fixes.split_off(asked).into_iter().filter(|fix| !inner.iter().any(|own| own.is_same(fix)));
            fixes.extend(kept.chain(&found.fix));
        }

        let (outcomes, covered) = (gate.admit(&fixes), within_collapsed(findings, &fixes));
        let (mut changes, mut plan) = (Changes::default(), Plan { included: Vec::new(), fixes: Vec::new() });
        let (mut fixed, mut taken) = (Vec::<&LoopFinding>::new(), Vec::<&Proposal>::new());
        for (at, (fix, outcome)) in fixes.iter().zip(&outcomes).enumerate() {
            let Some(place) = fix.location().map(Place::of) else { continue };
            let found = findings
                .loops
                .iter()
                .filter(|_| asked > 0)
                .find(|found| found.fix.as_ref().is_some_and(|own| own.is_same(fix)));
            let placement = match outcome {
                Err(why) if at < asked => bail!("{place}: there is no fix, because {why}"),
                Err(why) => Placement::Rejected(why.to_string()),
                Ok(_) if covered.iter().any(|inner| inner.is_same(fix)) => Placement::Covered,
                Ok(_) if found.is_some_and(|own| fixed.iter().any(|other| own.clashes_with(other))) => {
                    Placement::Overlapping
                }
                Ok(_)
                    if taken
                        .iter()
                        .any(|&other| rules_out(findings, fix, other) || rules_out(findings, other, fix)) =>
                {
                    Placement::Overlapping
                }
                Ok(checked) if changes.add(checked) => Placement::Included,
                Ok(_) => Placement::Overlapping,
            };
            plan.included.extend(outcome.iter().filter(|_| placement == Placement::Included).cloned());
            let title = outcome.as_ref().map_or(fix.title(), |checked| &checked.title).into();
            fixed.extend(found.filter(|_| placement == Placement::Included));
            taken.extend(Some(*fix).filter(|_| placement == Placement::Included && with.is_some()));
            let loses = |found: &LoopFinding| {
                found
                    .timing
                    .as_ref()
                    .map_or(found.prospect.as_ref().is_some_and(|own| own.saving(4).is_none()), |timing| {
                        timing.is_adverse()
                    })
            };
            plan.fixes.push(Chosen {
                title,
                place,
                placement,
                is_unprofitable: found.is_some_and(|own| !own.recommended && loses(own)),
            });
        }
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Cancellation, Job, NO_RUNTIMES};

    #[test]
    fn a_line_stands_for_its_own_loop_or_for_the_reason_that_it_has_no_fix() {
        let text = "int a[99];\nvoid f(void) {\n  for (int i = 0; i < 99; i++) a[i] = i;\n  for (int i = 1; i < 99; i++) a[i] = a[i - 1];\n}\n";
        let cancellation = Cancellation::default();
        let job = Job::new(NO_RUNTIMES, &cancellation, &drop);
        let folder = crate::check::of_files(&[("a.c", text)], job).0;
        let path = folder.path().join("a.c");
        let plan =
            |line| plan(&[(path.clone(), Some(line))], &[], Wishes::default(), job).map_err(|error| error.to_string());
        assert!(plan(4).err().unwrap().contains("a.c:4 has no fix; it is blocked"));
        assert!(plan(1).err().unwrap().starts_with("there is no loop and no fix"));
        let plan = plan(3).unwrap();
        assert_eq!(
            Vec::from_iter(plan.fixes.iter().map(|one| (one.place.line, one.placement.clone()))),
            [(3, Placement::Included)]
        );
        crate::apply(&plan.changes(), &cancellation).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap().lines().nth(2).unwrap().trim(), "#pragma omp parallel for");
        assert!(crate::apply(&plan.changes(), &cancellation).unwrap_err().to_string().contains("changed while"));
    }
}
