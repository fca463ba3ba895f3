//! The text that `tune` prints: a row for each edit, what blocks the hot loops, and what was compared.
//!
//! It claims the same result only for what was compared, and lists what was not.

use parlens_analysis::{Findings, LoopFinding, Verdict, speed_up};
use parlens_profile::SpeedUp;
use parlens_runner::measure::{Bench, Decision, Protocol, Selection};

use super::candidates::{Shortlist, place_of};

/// How many untried loops get a row, and how many blocked ones an explanation.
const LISTED: usize = 3;
/// The share of the run from which a blocked loop is explained.
const HOT: f64 = 0.1;

fn percent(found: &LoopFinding) -> String {
    if found.share() < 0.01 { "<1%".into() } else { format!("{:.0}%", found.share() * 100.0) }
}

pub(super) fn measured(speed_up: &SpeedUp) -> String {
    format!("{:.2}x ({:.2} to {:.2})", speed_up.factor, speed_up.low, speed_up.high)
}

fn table(shortlist: &Shortlist, selection: &Selection) -> String {
    let mut rows = vec![["edit", "share", "predicted", "measured", "outcome"].map(String::from)];
    let mut tried: Vec<_> = shortlist.entries.iter().zip(&selection.trials).collect();
    tried.sort_by(|a, b| b.0.saving.total_cmp(&a.0.saving).then(a.0.family.cmp(&b.0.family)));
    for (entry, trial) in tried {
        let outcome = match &trial.decision {
            Decision::Kept if trial.owes_to_group() => match shortlist.kept(selection).count() {
                1 => "kept: gains over more runs".into(),
                _ => "kept: gains with the others".into(),
            },
            Decision::Kept => "kept".into(),
            Decision::GaveWay(rival) if trial.alone.is_none() => {
                format!("not tried: nested with {}", place_of(shortlist.entries[*rival].found))
            }
            Decision::GaveWay(rival) => format!("no faster than {}", shortlist.entries[*rival].name()),
            Decision::WithinNoise => "no gain beyond the noise".into(),
            Decision::Slower => "slower".into(),
            Decision::Failed(fault) => fault.0.clone(),
            Decision::Dropped(why) => format!("dropped: the final set {why}"),
            Decision::OutOfTime => "not tried: the --budget ran out".into(),
        };
        let (predicted, alone) = (format!("{:.2}x", speed_up(entry.saving)), trial.alone.as_ref().map(measured));
        rows.push([entry.name(), percent(entry.found), predicted, alone.unwrap_or("-".into()), outcome]);
    }
    for (found, why) in shortlist.left.iter().take(LISTED) {
        rows.push([place_of(found), percent(found), "-".into(), "-".into(), format!("left alone: {why}")]);
    }
    if rows.len() == 1 {
        return "No loop that ran is known to be safe on threads.\n".into();
    }
    let more = shortlist.left.len().saturating_sub(LISTED);
    aligned(&rows) + &if more > 0 { format!("and {more} more left alone\n") } else { String::new() }
}

pub(super) fn aligned(rows: &[[String; 5]]) -> String {
    let [a, b, c, d] = [0, 1, 2, 3].map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; 5]| format!("{:a$}  {:>b$}  {:>c$}  {:d$}  {}\n", row[0], row[1], row[2], row[3], row[4]);
    rows.iter().map(line).collect()
}

/// Why the hottest loops that no kept edit speeds up are not parallel.
fn obstacles(findings: &Findings, kept: &[&LoopFinding]) -> String {
    let matters = |found: &&LoopFinding| {
        let served: f64 = kept.iter().filter(|inner| found.encloses(inner)).map(|inner| inner.share()).sum();
        found.verdict >= Verdict::Unknown
            && !found.already_parallel
            && found.share() >= HOT
            && served < found.share() / 2.0
            && !kept.iter().any(|outer| outer.encloses(found))
    };
    let mut hot: Vec<&LoopFinding> = findings.loops.iter().filter(matters).collect();
    hot.sort_by(|a, b| b.share().total_cmp(&a.share()));
    hot.dedup_by(|inner, outer| inner.reason == outer.reason);
    let explain = |found: &&LoopFinding| {
        format!("\n{} ({} of the run) is {}: {}\n", place_of(found), percent(found), found.verdict.name(), found.reason)
    };
    hot.iter().take(LISTED).map(explain).collect()
}

fn ignored(bench: &Bench) -> String {
    let lines: String = bench.ignored().iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("Ignored, because it varies between runs of the original:\n{lines}") }
}

/// What follows the summary of moves that were kept.
pub(super) fn beside_moves(has_pragmas_left: bool, bench: &Bench) -> String {
    ignored(bench)
        + if has_pragmas_left {
            "Some loops may gain from threads: tune again once the moves are applied.\n"
        } else {
            ""
        }
}

pub(super) fn nothing_to_compare(findings: &Findings, bench: &Bench) -> String {
    format!(
        "There is nothing to compare: the program prints and writes nothing that stays the same from run to run.\n{}\
         So no edit is kept. Have it print its result, name a file that it writes with --output, or give a check with --verify.\n{}",
        ignored(bench),
        obstacles(findings, &[])
    )
}

pub(super) fn render(
    findings: &Findings,
    shortlist: &Shortlist,
    selection: &Selection,
    bench: &Bench,
    protocol: &Protocol,
) -> String {
    let kept: Vec<&LoopFinding> = shortlist.kept(selection).map(|entry| entry.found).collect();
    let mut text = table(shortlist, selection) + &obstacles(findings, &kept);
    let Some(together) = selection.together.first() else {
        return text + "\nNo edit is kept, so the program stays as it is.\n" + &ignored(bench);
    };
    text += &format!(
        "\n{} {} on {} threads. The original takes {:.2} s.\n",
        if kept.len() == 1 { "1 edit kept:".into() } else { format!("{} edits kept, together:", kept.len()) },
        measured(together),
        together.threads,
        bench.usual.as_secs_f64()
    );
    let rounds = shortlist.kept(selection).any(|entry| entry.rounds);
    let compared = bench.compared().join(", ");
    text += &match (protocol.verify, rounds) {
        (Some(_), _) => format!("Every run passed {compared}.\n"),
        (None, false) => format!("Same result in every run: exit status, {compared}.\n"),
        (None, true) => {
            format!(
                "Same result in every run, with real numbers within {:e}: exit status, {compared}.\n",
                protocol.tolerance
            )
        }
    };
    text += &ignored(bench);
    for found in kept.iter().filter(|found| found.verdict == Verdict::Observed) {
        let assumption = found.reason.split(": ").next().unwrap_or(&found.reason);
        text += &format!("{} {assumption}, as in the profiled runs.\n", place_of(found));
    }
    text
}
