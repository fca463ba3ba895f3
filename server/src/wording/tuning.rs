//! What `tune` says: a row for each edit, what blocks the hot loops, and what was compared.
//!
//! It claims the same result only for what was compared, and lists what was not.

use std::path::Path;

use parlens_analysis::speed_up;
use parlens_driver::Place;
use parlens_driver::tune::{Moves, PragmaFacts, Pragmas, Prediction, Report, Tried, Unfit};
use parlens_profile::{Advice, Sentence, SpeedUp};
use parlens_runner::measure::{Decision, Trial};

/// How many untried loops get a row, and how many blocked ones an explanation.
const LISTED: usize = 3;

fn percent(share: f64) -> String {
    if share < 0.01 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

fn measured(speed_up: &SpeedUp) -> String {
    format!("{:.2}x ({:.2} to {:.2})", speed_up.factor, speed_up.low, speed_up.high)
}

fn alone(trial: &Trial) -> String {
    trial.alone.as_ref().map_or("-".into(), measured)
}

/// `gave_way` has the words for an edit that lost to the rival at an index.
fn outcome(trial: &Trial, gave_way: impl Fn(usize) -> String) -> String {
    match &trial.decision {
        Decision::Kept => "kept".into(),
        Decision::GaveWay(rival) => gave_way(*rival),
        Decision::WithinNoise => "no gain beyond the noise".into(),
        Decision::Slower => "slower".into(),
        Decision::Failed(fault) => fault.0.clone(),
        Decision::Dropped(why) => format!("dropped: the final set {why}"),
        Decision::OutOfTime => "not tried: the --budget ran out".into(),
    }
}

fn aligned(rows: &[[String; 5]]) -> String {
    let [a, b, c, d] = [0, 1, 2, 3].map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; 5]| format!("{:a$}  {:>b$}  {:>c$}  {:d$}  {}\n", row[0], row[1], row[2], row[3], row[4]);
    rows.iter().map(line).collect()
}

pub struct Summary<'a> {
    report: &'a Report,
    /// The folder that files are named from.
    folder: &'a Path,
    /// All lines, each with its end.
    pub whole: Sentence,
    /// The lines that sum it up.
    pub gist: Vec<Sentence>,
}

impl<'a> Summary<'a> {
    pub fn of(report: &'a Report, folder: &'a Path) -> Summary<'a> {
        let mut summary = Summary { report, folder, whole: Sentence::default(), gist: Vec::new() };
        if report.compared.is_empty() {
            summary.nothing_to_compare();
            return summary;
        }
        report.moves.iter().for_each(|moves| summary.moves(moves));
        match &report.pragmas {
            Some(pragmas) => summary.pragmas(pragmas),
            None => summary.ignored(),
        }
        if report.was_crowded {
            summary.sum_up("The machine was busy, or has fewer cores than threads, so these times understate what threads gain. No loss is stored; tune again when it is idle, or with fewer --threads.");
        }
        if report.has_pragmas_left {
            summary.add("Some loops may gain from threads: tune again once the moves are applied.\n");
        }
        summary
    }

    fn add(&mut self, text: impl Into<Sentence>) {
        self.whole = std::mem::take(&mut self.whole) + text;
    }

    fn sum_up(&mut self, line: impl Into<Sentence>) {
        let line = line.into();
        self.add(line.clone() + "\n");
        self.gist.push(line);
    }

    fn place(&self, place: &Place) -> String {
        format!("{}:{}", place.path.strip_prefix(self.folder).unwrap_or(&place.path).display(), place.line)
    }

    fn name<F>(&self, one: &Tried<F>) -> String {
        format!("{} {}", self.place(&one.place), one.form)
    }

    fn original(&self) -> String {
        format!("The original takes {:.2} s.", self.report.original.as_secs_f64())
    }

    fn ignored(&mut self) {
        if !self.report.ignored.is_empty() {
            self.add("Ignored, because it varies between runs of the original:\n");
        }
        self.report.ignored.iter().for_each(|line| self.add(format!("  {line}\n")));
    }

    fn blocked(&mut self) {
        for hot in self.report.blocked.iter().take(LISTED) {
            let (place, share) = (self.place(&hot.place), percent(hot.share));
            self.add(format!("\n{place} ({share} of the run) is {}: {}\n", hot.verdict, hot.reason));
        }
    }

    fn nothing_to_compare(&mut self) {
        self.sum_up(
            "There is nothing to compare: the program prints and writes nothing that stays the same from run to run.",
        );
        self.ignored();
        self.sum_up(Sentence::from("So no edit is kept. Have it print its result, ") + Advice::Compare + ".");
        self.blocked();
    }

    fn moves(&mut self, moves: &Moves) {
        let mut rows = vec![["move", "size", "target", "measured", "outcome"].map(String::from)];
        rows.extend(moves.trials.tried.iter().map(|one| {
            let target = one.facts.target.as_ref().map_or("-".into(), |target| format!("{:.0}", target.0));
            let outcome = outcome(&one.trial, |_| "no faster than another move of that code".into());
            let size = if one.facts.size > 0.0 { format!("{:.0}", one.facts.size) } else { "-".into() };
            [self.name(one), size, target, alone(&one.trial), outcome]
        }));
        if let Some((_, model)) = moves.trials.tried.first().and_then(|first| first.facts.target.as_ref()) {
            self.add(format!("{}Timed with {}. Targets are from {model}.\n", aligned(&rows), moves.runtime));
        } else if rows.len() > 1 {
            self.add(format!("{}Timed with {}.\n", aligned(&rows), moves.runtime));
        }
        for stuck in &moves.stuck {
            let why = stuck.obstacle.as_deref().unwrap_or("it is at its best size");
            self.add(format!("The transaction at {} stays: {why}.\n", self.place(&stuck.place)));
        }
        if let Some(fault) = &moves.unfit {
            self.sum_up(format!(
                "No boundary is moved: with every transaction aborted once on the bundled runtime, the unedited program {}.",
                fault.0
            ));
            self.sum_up(Sentence::from("Mend ") + Advice::Problems + " first.");
        }
        if let Some(together) = &moves.trials.together {
            let count = moves.trials.kept().count();
            let plural = if count == 1 { "" } else { "s" };
            self.add("\n");
            self.sum_up(format!(
                "{count} move{plural} kept: {} with {}. {}",
                measured(together),
                moves.runtime,
                self.original()
            ));
            self.add(format!(
                "Same result in every run, and with every transaction aborted once on the bundled runtime: exit status, {}.\n",
                self.report.compared.join(", ")
            ));
        }
    }

    fn pragma_table(&mut self, Pragmas { trials, left, .. }: &Pragmas) {
        if trials.tried.is_empty() && left.is_empty() {
            return self.sum_up(match self.report.already_parallel {
                0 => "No loop that ran is known to be safe on threads.".into(),
                1 => "1 loop is on threads already, and no other is worth trying.".into(),
                count => format!("{count} loops are on threads already, and no other is worth trying."),
            });
        }
        let mut rows = vec![["edit", "share", "predicted", "measured", "outcome"].map(String::from)];
        let mut tried: Vec<&Tried<PragmaFacts>> = trials.tried.iter().collect();
        tried.sort_by(|a, b| b.saving.total_cmp(&a.saving).then(a.family.cmp(&b.family)));
        for one in tried {
            let gave_way = |rival: usize| match one.trial.alone {
                None => format!("not tried: nested with {}", self.place(&trials.tried[rival].place)),
                Some(_) => format!("no faster than {}", self.name(&trials.tried[rival])),
            };
            let outcome = match trials.kept().count() {
                _ if !one.trial.owes_to_group() => outcome(&one.trial, gave_way),
                1 => "kept: gains over more runs".into(),
                _ => "kept: gains with the others".into(),
            };
            let predicted = format!("{:.2}x", speed_up(one.saving));
            rows.push([self.name(one), percent(one.facts.share), predicted, alone(&one.trial), outcome]);
        }
        for (found, why) in left.iter().take(LISTED) {
            let why = match why {
                Unfit::Generated => "the build generates its file",
                Unfit::Recursive => "it can run inside itself",
                Unfit::OneThread => "one thread cannot gain",
                _ => "too small to pay",
            };
            rows.push([
                self.place(&found.place),
                percent(found.share),
                "-".into(),
                "-".into(),
                format!("left alone: {why}"),
            ]);
        }
        self.add(aligned(&rows));
        if left.len() > LISTED {
            self.add(format!("and {} more left alone\n", left.len() - LISTED));
        }
    }

    fn pragmas(&mut self, pragmas: &Pragmas) {
        self.pragma_table(pragmas);
        self.blocked();
        self.add("\n");
        let (report, trials) = (self.report, &pragmas.trials);
        let Some(together) = &trials.together else {
            self.sum_up("No edit is kept, so the program stays as it is.");
            let has = |wanted: fn(&Decision) -> bool| trials.tried.iter().any(|one| wanted(&one.trial.decision));
            if has(|own| matches!(own, Decision::OutOfTime)) {
                self.add("A larger --budget would try the rest.\n");
            }
            if has(|own| matches!(own, Decision::WithinNoise | Decision::Slower)) && !report.was_crowded {
                self.add("These loops may be too short, or limited by memory. A larger input or more cores may show a gain.\n");
            }
            return self.ignored();
        };
        let kept = match trials.kept().count() {
            1 => "1 edit kept:".into(),
            count => format!("{count} edits kept, together:"),
        };
        self.sum_up(format!("{kept} {} on {} threads. {}", measured(together), together.threads, self.original()));
        let point = |own: &Prediction| {
            let check = own.measured.map(|factor| format!(" (measured {factor:.2}x)")).unwrap_or_default();
            format!("{:.2}x on {}{check}", own.factor, own.threads)
        };
        let points = Vec::from_iter(
            pragmas.curve.iter().filter(|own| own.measured.is_some() || [8, 32, 128].contains(&own.threads)).map(point),
        );
        if !points.is_empty() {
            self.add(format!(
                "A prediction for other numbers of threads, if memory keeps up: {}.\n",
                points.join(", ")
            ));
        }
        let (compared, tolerance) = (report.compared.join(", "), report.tolerance);
        self.add(match (report.is_verified, trials.kept().any(|one| one.rounds)) {
            (true, _) => format!("Every run passed {compared}.\n"),
            (false, false) => format!("Same result in every run: exit status, {compared}.\n"),
            (false, true) => {
                format!("Same result in every run, with real numbers within {tolerance:e}: exit status, {compared}.\n")
            }
        });
        self.ignored();
        for (place, assumption) in trials.kept().filter_map(|one| Some((&one.place, one.facts.assumption.as_ref()?))) {
            self.sum_up(format!("{} {assumption}, as in the profiled runs.", self.place(place)));
        }
    }
}
