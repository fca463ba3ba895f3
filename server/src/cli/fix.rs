//! `parlens fix` applies fixes: the recommended ones of a file, or the one at a line.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use parlens_analysis::{Findings, Fix, Location, Patch};
use parlens_profile::name;

use super::edits::{apply, print_diff};
use super::shown;
use crate::project::{absolute, rule_named};
use crate::terminal::tell;

/// Apply the recommended fixes, or the fix at a line
#[derive(clap::Args)]
#[command(after_help = "Examples:
  parlens fix md.c --diff     show the recommended fixes
  parlens fix md.c:41         apply the fix of line 41, recommended or not")]
pub struct Args {
    /// C files or folders, or FILE:LINE for that line's fix, recommended or not
    #[arg(value_name = "PATH[:LINE]")]
    targets: Vec<PathBuf>,
    /// Print the changes as a diff, and write nothing
    #[arg(long)]
    diff: bool,
    /// Apply the fixes of this diagnostic only, recommended or not
    #[arg(long)]
    code: Option<String>,
    /// Compiler flags such as -I and -D, in one quoted string
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
}

pub(super) fn split_line(target: &Path) -> (PathBuf, Option<u32>) {
    let text = name::text(target);
    let split = text.rsplit_once(':').filter(|_| !target.exists());
    match split.and_then(|(path, line)| Some((path, line.parse().ok()?))) {
        Some((path, line)) => (name::bytes(path).into(), Some(line)),
        None => (target.into(), None),
    }
}

/// The fixes that a line stands for: those of its faults, or else that of its outermost loop.
fn at_line<'f>(findings: &'f Findings, path: &Path, line: u32, code: Option<&str>) -> Result<Vec<&'f Fix>> {
    let is_here = |location: &Location| location.file.path == path && location.start().line == line;
    let loops: Vec<_> = findings.loops.iter().filter(|found| is_here(&found.location)).collect();
    let of_loop = loops.iter().find(|found| found.recommended).or(loops.iter().find(|found| found.fix.is_some()));
    if let Some(fix) = of_loop.and_then(|found| found.fix.as_ref()).filter(|_| code.is_none()) {
        return Ok(vec![fix]);
    }
    let diagnostics = findings
        .diagnostics
        .iter()
        .filter(|diagnostic| is_here(&diagnostic.location) && code.is_none_or(|code| code == diagnostic.code));
    let fixes: Vec<&Fix> = diagnostics.filter_map(|diagnostic| diagnostic.fixes.first()).collect();
    let refactoring = findings.refactorings.iter().find(|found| is_here(&found.location) && code.is_none());
    if let Some(found) = refactoring.filter(|_| fixes.is_empty()) {
        return found
            .outcome
            .as_ref()
            .map(|fix| vec![fix])
            .map_err(|why| anyhow::anyhow!("{}:{line}: {why}", shown(path)));
    }
    match loops.first() {
        _ if !fixes.is_empty() => Ok(fixes),
        Some(found) => {
            bail!("the loop at {}:{line} has no fix; it is {}: {}", shown(path), found.verdict.name(), found.reason)
        }
        None => bail!("there is no loop and no fix at {}:{line}", shown(path)),
    }
}

/// Where a fix's last edit starts. That tells the fixes of loops apart.
fn place(fix: &Fix) -> Option<(&Path, usize)> {
    fix.edits.last().map(|edit| (&*edit.location.file.path, edit.location.bytes.start))
}

/// The places of the fixes that would put a pragma between loops that one of `chosen` collapses.
fn within_collapsed<'f>(findings: &'f Findings, chosen: &[&'f Fix]) -> HashSet<Option<(&'f Path, usize)>> {
    let fixed = || findings.loops.iter().filter_map(|found| Some((found, place(found.fix.as_ref()?))));
    let collapsing = chosen.iter().filter(|fix| fix.title.contains(" collapse("));
    let outer = collapsing.filter_map(|fix| fixed().find(|own| own.1 == place(fix)));
    let inner = outer.flat_map(|(outer, _)| {
        fixed().filter(move |(inner, _)| inner.function == outer.function && outer.encloses(inner))
    });
    inner.map(|own| own.1).collect()
}

pub fn run(args: &Args) -> Result<()> {
    let code = args.code.as_deref().map(rule_named).transpose()?.map(|rule| rule.code);
    let targets: Vec<_> = args.targets.iter().map(|target| split_line(target)).collect();
    let paths: Vec<PathBuf> = targets.iter().map(|target| target.0.clone()).collect();
    let (findings, ..) = super::check::findings(&paths, &args.cflags, true)?;
    let (mut fixes, mut whole) = (Vec::new(), Vec::new());
    for (path, line) in targets {
        match line {
            Some(line) => fixes.extend(at_line(&findings, &absolute(&path)?, line, code)?),
            None => whole.push(absolute(&path)?),
        }
    }
    // A finding outside all of the paths is in a C file that one of them includes.
    let is_in_whole = |file: &Path| whole.iter().any(|path| file.starts_with(path)) || whole.len() == paths.len();
    for diagnostic in findings
        .diagnostics
        .iter()
        .filter(|diagnostic| code.map_or(diagnostic.recommended, |code| code == diagnostic.code))
    {
        if is_in_whole(&diagnostic.location.file.path) {
            fixes.extend(diagnostic.fixes.first());
        }
    }
    let (mut patch, covered) = (Patch::default(), within_collapsed(&findings, &fixes));
    for (fix, first) in fixes.iter().filter_map(|fix| Some((fix, &fix.edits.first()?.location))) {
        let done = if covered.contains(&place(fix)) {
            " (left out, because the pragma of the loop around it covers it)"
        } else if patch.add(fix) {
            ""
        } else {
            " (left for a second run, because it overlaps another fix)"
        };
        tell(format_args!("{}:{}: {}{done}", shown(&first.file.path), first.start().line, fix.title));
    }
    if patch.is_empty() {
        tell("Nothing to fix.");
    }
    if args.diff { print_diff(&patch) } else { apply(&patch) }
}
