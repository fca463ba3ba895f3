//! `parlens fix` applies fixes: the recommended ones of a file, or the one at a line.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::{Edit, Findings, Fix, Location};

use super::shown;
use crate::project::{absolute, rule_named, write_atomically};

/// Apply the recommended fixes, or the fix at a line
#[derive(clap::Args)]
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

fn split_line(target: &Path) -> (PathBuf, Option<u32>) {
    let split = target.to_str().filter(|_| !target.exists()).and_then(|text| text.rsplit_once(':'));
    match split.and_then(|(path, line)| Some((path, line.parse().ok()?))) {
        Some((path, line)) => (path.into(), Some(line)),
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

/// Adds a fix's edits to those of its file, unless they collide with some.
fn combine<'f>(edits: &mut Vec<&'f Edit>, fix: &'f Fix) -> bool {
    let collides = |a: &Edit, b: &Edit| {
        a.location.bytes.start < b.location.bytes.end && b.location.bytes.start < a.location.bytes.end
    };
    let same = |a: &Edit, b: &Edit| a.location.bytes == b.location.bytes && a.text == b.text;
    let new: Vec<&Edit> = fix.edits.iter().filter(|edit| !edits.iter().any(|known| same(known, edit))).collect();
    let fits = !new.iter().any(|edit| edits.iter().any(|known| collides(known, edit)));
    edits.extend(new.into_iter().filter(|_| fits));
    fits
}

fn edited(original: &[u8], mut edits: Vec<&Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.location.bytes.start, edit.location.bytes.end));
    let (mut text, mut copied) = (Vec::new(), 0);
    for edit in edits {
        text.extend(original[copied..edit.location.bytes.start].iter().chain(&edit.text));
        copied = edit.location.bytes.end;
    }
    [&text[..], &original[copied..]].concat()
}

pub fn run(args: &Args) -> Result<()> {
    let code = args.code.as_deref().map(rule_named).transpose()?.map(|rule| rule.code);
    let targets: Vec<_> = args.targets.iter().map(|target| split_line(target)).collect();
    let paths: Vec<PathBuf> = targets.iter().map(|target| target.0.clone()).collect();
    let (findings, _) = super::check::findings(&paths, &args.cflags, true)?;
    let (mut fixes, mut whole) = (Vec::new(), Vec::new());
    for (path, line) in targets {
        match line {
            Some(line) => fixes.extend(at_line(&findings, &absolute(&path)?, line, code)?),
            None => whole.push(absolute(&path)?),
        }
    }
    for diagnostic in findings
        .diagnostics
        .iter()
        .filter(|diagnostic| code.map_or(diagnostic.recommended, |code| code == diagnostic.code))
    {
        if args.targets.is_empty() || whole.iter().any(|path| diagnostic.location.file.path.starts_with(path)) {
            fixes.extend(diagnostic.fixes.first());
        }
    }
    let mut files: BTreeMap<&Path, Vec<&Edit>> = BTreeMap::new();
    for (fix, first) in fixes.iter().filter_map(|fix| Some((fix, &fix.edits.first()?.location))) {
        let done = if combine(files.entry(&first.file.path).or_default(), fix) {
            ""
        } else {
            " (left for a second run, because it overlaps another fix)"
        };
        eprintln!("{}:{}: {}{done}", shown(&first.file.path), first.start().line, fix.title);
    }
    if files.is_empty() {
        eprintln!("Nothing to fix.");
    }
    for (path, edits) in files {
        let original = &edits[0].location.file.text;
        let (new, name) = (edited(original, edits), shown(path));
        if args.diff {
            let (old, new) = (String::from_utf8_lossy(original), String::from_utf8_lossy(&new));
            write!(
                std::io::stdout(),
                "{}",
                similar::TextDiff::from_lines(&*old, &*new)
                    .unified_diff()
                    .header(&format!("a/{name}"), &format!("b/{name}"))
            )?;
        } else {
            ensure!(
                std::fs::read(path).is_ok_and(|now| now == *original),
                "{name} is generated, or changed while it was being checked; it was left as it is"
            );
            write_atomically(path, &new).with_context(|| format!("cannot write {name}; it was left as it is"))?;
        }
    }
    Ok(())
}
