//! Chooses the fixes that the user's paths and lines stand for, and joins them into one patch.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use parlens_analysis::{Findings, Fix, Patch};

use crate::paths::{Place, absolute};

/// Whether a chosen fix is in the patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    Included,
    /// The pragma of the loop around it collapses its loop.
    Covered,
    /// It overlaps an earlier fix, and can be made once that is.
    Overlapping,
}

#[non_exhaustive]
pub struct Chosen<'f> {
    pub fix: &'f Fix,
    /// Where its first edit is.
    pub place: Place,
    pub placement: Placement,
}

#[non_exhaustive]
pub struct Plan<'f> {
    pub patch: Patch<'f>,
    pub fixes: Vec<Chosen<'f>>,
}

/// The fixes that a line stands for: those of its faults, or else that of its outermost loop.
fn at_line<'f>(findings: &'f Findings, place: &Place, code: Option<&str>) -> Result<Vec<&'f Fix>> {
    let loops: Vec<_> = findings.loops.iter().filter(|found| place.starts(&found.location)).collect();
    let of_loop = loops.iter().find(|found| found.recommended).or(loops.iter().find(|found| found.fix.is_some()));
    if let Some(fix) = of_loop.and_then(|found| found.fix.as_ref()).filter(|_| code.is_none()) {
        return Ok(vec![fix]);
    }
    let diagnostics = findings
        .diagnostics
        .iter()
        .filter(|diagnostic| place.starts(&diagnostic.location) && code.is_none_or(|code| code == diagnostic.code));
    let fixes: Vec<&Fix> = diagnostics.filter_map(|diagnostic| diagnostic.fixes.first()).collect();
    let refactoring = findings.refactorings.iter().find(|found| place.starts(&found.location) && code.is_none());
    if let Some(found) = refactoring.filter(|_| fixes.is_empty()) {
        return found.outcome.as_ref().map(|fix| vec![fix]).map_err(|why| anyhow::anyhow!("{place}: {why}"));
    }
    match loops.first() {
        _ if !fixes.is_empty() => Ok(fixes),
        Some(found) => {
            bail!("the loop at {place} has no fix; it is {}: {}", found.verdict.name(), found.reason)
        }
        None => bail!("there is no loop and no fix at {place}"),
    }
}

/// Where a fix's last edit starts. That tells the fixes of loops apart.
fn anchor(fix: &Fix) -> Option<(&Path, usize)> {
    fix.edits.last().map(|edit| (&*edit.location.file.path, edit.location.bytes.start))
}

/// The places of the fixes that would put a pragma between loops that one of `chosen` collapses.
fn within_collapsed<'f>(findings: &'f Findings, chosen: &[&'f Fix]) -> HashSet<Option<(&'f Path, usize)>> {
    let fixed = || findings.loops.iter().filter_map(|found| Some((found, anchor(found.fix.as_ref()?))));
    let collapsing = chosen.iter().filter(|fix| fix.title.contains(" collapse("));
    let outer = collapsing.filter_map(|fix| fixed().find(|own| own.1 == anchor(fix)));
    let inner = outer.flat_map(|(outer, _)| {
        fixed().filter(move |(inner, _)| inner.function == outer.function && outer.encloses(inner))
    });
    inner.map(|own| own.1).collect()
}

impl<'f> Plan<'f> {
    /// A target with a line stands for that line's fix, and one without for the recommended fixes in it. With `code`,
    /// the fixes of that diagnostic are taken, recommended or not.
    pub fn of(findings: &'f Findings, targets: &[(PathBuf, Option<u32>)], code: Option<&str>) -> Result<Plan<'f>> {
        let (mut fixes, mut whole) = (Vec::new(), Vec::new());
        for (path, line) in targets {
            match line {
                Some(line) => fixes.extend(at_line(findings, &Place::new(absolute(path)?, *line), code)?),
                None => whole.push(absolute(path)?),
            }
        }
        // A finding outside all of the paths is in a C file that one of them includes.
        let is_in_whole = |file: &Path| whole.iter().any(|path| file.starts_with(path)) || whole.len() == targets.len();
        for diagnostic in findings
            .diagnostics
            .iter()
            .filter(|diagnostic| code.map_or(diagnostic.recommended, |code| code == diagnostic.code))
        {
            if is_in_whole(&diagnostic.location.file.path) {
                fixes.extend(diagnostic.fixes.first());
            }
        }

        let (mut patch, covered) = (Patch::default(), within_collapsed(findings, &fixes));
        let choose = |fix: &'f Fix| {
            let place = Place::of(&fix.edits.first()?.location);
            let placement = if covered.contains(&anchor(fix)) {
                Placement::Covered
            } else if patch.add(fix) {
                Placement::Included
            } else {
                Placement::Overlapping
            };
            Some(Chosen { fix, place, placement })
        };
        let fixes = fixes.into_iter().filter_map(choose).collect();
        Ok(Plan { patch, fixes })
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
        let (folder, checked) = crate::check::of_files(&[("a.c", text)], Job::new(NO_RUNTIMES, &cancellation, &drop));
        let (path, findings) = (folder.path().join("a.c"), checked.unwrap().findings);
        let plan = |line| Plan::of(&findings, &[(path.clone(), Some(line))], None).map_err(|error| error.to_string());
        assert!(plan(4).err().unwrap().contains("a.c:4 has no fix; it is blocked"));
        assert!(plan(1).err().unwrap().starts_with("there is no loop and no fix"));
        let plan = plan(3).unwrap();
        assert_eq!(
            Vec::from_iter(plan.fixes.iter().map(|one| (one.place.line, one.placement))),
            [(3, Placement::Included)]
        );
        crate::apply(&plan.patch, &cancellation).unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap().lines().nth(2).unwrap().trim(), "#pragma omp parallel for");
        assert!(crate::apply(&plan.patch, &cancellation).unwrap_err().to_string().contains("changed while"));
    }
}
