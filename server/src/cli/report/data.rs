//! The data that the report's page draws: files, the loop tree, dependences, speed-ups and transactions.
//!
//! Every number is worked out here, so the page's script only lays them out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use parlens_analysis::proposed::{Findings, LoopFinding, TransactionFinding};
use parlens_analysis::{Location, speed_up};
use parlens_driver::{Project, Selection, Sources, files_of_others, is_uncounted, shown};
use parlens_profile::{AccessPoint, LoopKey, LoopTiming, ProgramTiming, TransactionCounts, name};
use parlens_syntax::{Files, SourceFile};
use serde_json::{Value, json};

/// The speed-up is predicted up to this many threads, or as many as were measured.
const THREADS: u32 = 8;

/// Whether counts belong to a transaction. They name its file as the compiler was given it.
fn are_of(counts: &TransactionCounts, found: &TransactionFinding) -> bool {
    let name: PathBuf = counts.file.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    found.begin.start().line == counts.line && found.begin.file.path.ends_with(name)
}

fn line_text(file: &SourceFile, line: u32) -> String {
    String::from_utf8_lossy(&file.text[file.line_range(line)]).into_owned()
}

/// The innermost loop around `loops[at]`. Of several callers it is the one with the least share that can hold it.
fn parent(loops: &[LoopFinding], at: usize) -> Option<usize> {
    let own = &loops[at];
    let around = |&other: &usize| {
        let outer = &loops[other];
        let lexical = outer.function == own.function && outer.location.file.path == own.location.file.path;
        outer.encloses(own)
            && if lexical {
                other < at && outer.end_line >= own.end_line
            } else {
                own.share() > 0.0 && outer.share() > own.share() && !own.encloses(outer)
            }
    };
    let rank = |&other: &usize| (loops[other].function != own.function, loops[other].share(), std::cmp::Reverse(other));
    (0..loops.len()).filter(around).min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))
}

/// The arrows from an earlier iteration to a later one: those that runs saw, or else the pair that the source shows.
fn dependences(found: &LoopFinding, files: &BTreeMap<&Path, &SourceFile>, root: &Path) -> Vec<Value> {
    let seen = |point: &AccessPoint| {
        let path = root.join(&point.file);
        // The profile has the lines of its own time, and the loop may have moved since.
        let moved = found.measured.as_ref().filter(|_| point.site.0.is_empty());
        let line = moved.map_or(point.line, |old| (point.line + found.location.start().line).saturating_sub(old.line));
        json!({ "file": shown(&path), "line": line, "text": files.get(&*path).map(|file| line_text(file, line)) })
    };
    let evident = |location: &Location| {
        let line = location.start().line;
        json!({ "file": shown(&location.file.path), "line": line, "text": line_text(&location.file, line) })
    };
    let mut arrows: Vec<Value> = Vec::new();
    if let [earlier, later] = &found.related[..] {
        let label = [&earlier.message, &later.message];
        arrows.push(json!({ "from": evident(&earlier.location), "to": evident(&later.location), "label": label }));
    }
    let clauses = || found.prospect.iter().flat_map(|prospect| &prospect.clauses);
    for dependence in found.measured.iter().flat_map(|record| &record.dependences) {
        let distance = dependence.distance.map_or(String::new(), |distance| format!(", distance {distance}"));
        let label = [format!("{}{distance}", dependence.variable), dependence.kind.name().into()];
        let (from, to) = (seen(&dependence.earlier), seen(&dependence.later));
        if !clauses().any(|clause| clause.0 == dependence.variable) {
            arrows.push(json!({ "from": from, "to": to, "label": label, "removed": found.pragma.is_some() }));
        }
    }
    arrows.extend(clauses().map(|(name, clause)| {
        json!({ "from": { "text": name }, "to": { "text": name }, "label": [clause], "removed": true })
    }));
    arrows
}

/// The tuned program, if all of its kept loops are here and unchanged.
fn tuned<'p>(findings: &Findings, project: &'p Project) -> Option<&'p ProgramTiming> {
    let is_here =
        |key: &LoopKey| findings.loops.iter().flat_map(|found| &found.timing).any(|timing| timing.key == *key);
    project.timings.programs.iter().rfind(|program| program.kept.iter().all(is_here))
}

fn scaling(findings: &Findings, project: &Project) -> Value {
    let tuned = tuned(findings, project);
    let counts = |found: &&LoopFinding| match (tuned, &found.timing) {
        (Some(program), timing) => timing.as_ref().is_some_and(|timing| program.kept.contains(&timing.key)),
        (None, _) => found.recommended && found.prospect.is_some(),
    };
    let mut chosen: Vec<&LoopFinding> = findings.loops.iter().filter(counts).collect();
    // The savings of different programs do not add up.
    if let Some(profile) = project.profile.as_ref().filter(|_| tuned.is_none()) {
        let is_chosen = |path: &Path| chosen.iter().any(|found| found.location.file.path == project.root.join(path));
        let latest = profile.units.iter().rfind(|unit| is_chosen(&unit.path));
        let others = latest.map(|unit| files_of_others(profile, &project.root, &unit.program)).unwrap_or_default();
        chosen.retain(|found| !others.contains(&found.location.file.path));
    }
    let files = BTreeSet::from_iter(chosen.iter().map(|found| shown(&found.location.file.path)));
    let points = tuned.map_or(&[][..], |program| &program.points);
    let predict = |threads: u32| {
        // A loop whose pragma is written has no prospect, and is taken to divide evenly.
        let even = |found: &LoopFinding| found.share() * (1.0 - 1.0 / f64::from(threads));
        let saving =
            |found: &&LoopFinding| found.prospect.as_ref().and_then(|own| own.saving(threads)).unwrap_or(even(found));
        speed_up(chosen.iter().map(saving).sum()).min(threads.into())
    };
    let most = points.iter().map(|point| point.threads).fold(THREADS, u32::max);
    let predicted: Vec<f64> = (1..=most).filter(|_| !chosen.is_empty()).map(predict).collect();
    json!({ "loops": chosen.len(), "files": files, "predicted": predicted, "measured": points })
}

fn transaction(found: &TransactionFinding, all: &[TransactionCounts]) -> Value {
    let counts = all.iter().find(|counts| are_of(counts, found) && counts.commits > 0).map(|counts| {
        let commits = counts.commits as f64;
        json!({
            "commits": counts.commits,
            "reads": counts.read_set as f64 / commits,
            "writes": counts.write_set as f64 / commits,
            "abort_rate": counts.aborts as f64 / (commits + counts.aborts as f64),
        })
    });
    let sizing = found.sizing.as_ref().filter(|sizing| sizing.record.commits > 0);
    let profiled = sizing.map(|sizing| {
        let (commits, inputs) = (sizing.record.commits, sizing.record.inputs);
        json!({ "commits": commits, "reads": inputs.read_set, "writes": inputs.write_set, "abort_rate": inputs.abort_rate })
    });
    json!({
        "size": sizing.map(|sizing| sizing.record.inputs.size.round()),
        "target": sizing.and_then(|sizing| sizing.target.as_ref()).map(|target| target.size.round()),
        "file": shown(&found.begin.file.path),
        "line": found.begin.start().line,
        "end_line": found.end_line(),
        "function": found.function,
        "counts": counts.or(profiled),
    })
}

/// What `tune` did to each transaction of these files. One whose code has changed since, as by that move, has no line.
fn moves(findings: &Findings, project: &Project, files: &BTreeSet<String>) -> Vec<Value> {
    let is_move = |timing: &&LoopTiming| timing.runtime.is_some() && files.contains(&name::text(&timing.key.file));
    let describe = |timing: &LoopTiming| {
        let is_timed =
            |found: &&TransactionFinding| found.sizing.as_ref().is_some_and(|own| own.record.key == timing.key);
        json!({
            "file": shown(&project.root.join(&timing.key.file)),
            "line": findings.transactions.iter().find(is_timed).map(|found| found.begin.start().line),
            "function": timing.key.function,
            "title": findings.transactions.iter().find(is_timed).and_then(|found| found.sizing.as_ref()?.timing.as_ref()).unwrap_or(timing).pragma,
            "fate": timing.fate,
            "outcome": timing.to_string(),
        })
    };
    project.timings.loops.iter().filter(is_move).map(describe).collect()
}

/// A loop whose measurements are of other code. It is reported at the outermost loop that changed.
fn is_stale(found: &LoopFinding, stale: &[&LoopFinding]) -> bool {
    let holds = |outer: &&LoopFinding| {
        std::ptr::eq(*outer, found) || (outer.function == found.function && outer.encloses(found))
    };
    found.measured.is_none() && stale.iter().any(holds)
}

pub(super) fn of(findings: &Findings, project: &Project, selection: &Selection, counts: &[TransactionCounts]) -> Value {
    let places = findings.loops.iter().map(|found| &found.location);
    let places = places.chain(findings.transactions.iter().map(|found| &found.begin));
    let places = places.chain(findings.diagnostics.iter().map(|each| &each.location));
    let mut files: BTreeMap<&Path, &SourceFile> = places.map(|place| (&*place.file.path, &*place.file)).collect();
    let (sources, others) =
        (Sources::default(), selection.files.iter().filter(|path| !files.contains_key(path.as_path())));
    let others = Vec::from_iter(others.filter_map(|path| sources.read(path)));
    files.extend(others.iter().map(|file| (&*file.path, &**file)));
    let names = files.keys().map(|path| name::text(path.strip_prefix(&project.root).unwrap_or(path))).collect();
    let notes = Vec::from_iter(findings.diagnostics.iter().filter(|each| each.code == "stale-profile"));
    let is_noted = |found: &&LoopFinding| {
        notes.iter().any(|note| {
            note.location.file.path == found.location.file.path && note.location.bytes == found.location.bytes
        })
    };
    let stale = Vec::from_iter(findings.loops.iter().filter(is_noted));
    let source = |file: &&SourceFile| {
        let lines: Vec<String> = (1..=file.line_starts().len() as u32).map(|line| line_text(file, line)).collect();
        json!({ "name": shown(&file.path), "lines": lines })
    };
    let outlook = findings.outlook();
    let of_loop = |(at, found): (usize, &LoopFinding)| {
        json!({
            "file": shown(&found.location.file.path),
            "line": found.location.start().line,
            "end_line": found.end_line,
            "function": found.function,
            "parent": parent(&findings.loops, at),
            "verdict": found.standing(),
            "stale": is_stale(found, &stale),
            "reason": found.reason,
            "pragma": found.pragma,
            "rewrite": found.fix.as_ref().filter(|_| !found.steps.is_empty()).map(|_| found.steps.join(", ")),
            "first": outlook.as_ref().and_then(|own| own.first).is_some_and(|first| std::ptr::eq(first, found)),
            "recommended": found.recommended,
            "share": found.measured.as_ref().filter(|_| !is_uncounted(findings, found)).map(|record| record.share()),
            "executions": found.measured.as_ref().map(|record| record.executions),
            "iterations": found.measured.as_ref().map(|record| record.iterations),
            "timing": found.timing.as_ref().map(|timing| json!({ "pragma": timing.pragma, "outcome": timing.to_string(), "adverse": timing.is_adverse() })),
            "dependences": dependences(found, &files, &project.root),
        })
    };
    let faults = findings.diagnostics.iter().filter(|each| !each.code.ends_with("-loop")).map(|each| {
        let place = &each.location;
        json!({ "file": shown(&place.file.path), "line": place.start().line, "code": each.code, "message": each.message })
    });
    json!({
        "name": project.root.file_name().unwrap_or_default().to_string_lossy(),
        "programs": project.profiled_commands(&names),
        "outlook": outlook.as_ref().map(ToString::to_string),
        "moves": moves(findings, project, &names),
        "files": files.values().map(source).collect::<Vec<_>>(),
        "loops": findings.loops.iter().enumerate().map(of_loop).collect::<Vec<_>>(),
        "faults": faults.collect::<Vec<_>>(),
        "scaling": scaling(findings, project),
        "transactions": findings.transactions.iter().map(|found| transaction(found, counts)).collect::<Vec<_>>(),
    })
}
