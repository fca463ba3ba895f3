//! The text output of `check`, in the manner of rustc.

use std::io::IsTerminal;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use parlens_analysis::proposed::{Diagnostic, Findings};
use parlens_analysis::{Checked, Location, Severity, Verdict};
use parlens_driver::shown;

use crate::terminal::inert;

/// The text of the lines around `locations`, its first line's number, and where each lies in it.
fn excerpt(locations: &[&Location]) -> (String, usize, Vec<Range<usize>>) {
    let file = &locations[0].file;
    let first = locations.iter().map(|location| location.start().line).min().unwrap_or(1);
    let last = locations.iter().map(|location| location.start().line).max().unwrap_or(1);
    let bytes = file.line_range(first).start..file.line_range(last).end;
    let decoded = |end: usize| {
        String::from_utf8_lossy(&file.text[bytes.start..end.clamp(bytes.start, bytes.end)])
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            // The renderer replaces the other control characters itself.
            .replace(|character| ('\u{80}'..='\u{9F}').contains(&character), "\u{FFFD}")
    };
    let range = |location: &&Location| {
        decoded(location.bytes.start).len()
            ..decoded(location.bytes.end.min(file.line_range(location.start().line).end)).len()
    };
    (decoded(bytes.end), first as usize, locations.iter().map(range).collect())
}

fn snippets<'d>(diagnostic: &'d Diagnostic<Checked>) -> Vec<Snippet<'d, Annotation<'d>>> {
    let mut marks: Vec<(&Location, Option<&str>)> = vec![(&diagnostic.location, None)];
    marks.extend(diagnostic.related.iter().map(|related| (&related.location, Some(related.message.as_str()))));
    let mut snippets = Vec::new();
    while let Some(path) = marks.first().map(|mark| mark.0.file.path.clone()) {
        let own: Vec<_> = marks.extract_if(.., |mark| mark.0.file.path == path).collect();
        let (text, line, ranges) = excerpt(&own.iter().map(|mark| mark.0).collect::<Vec<_>>());
        let annotate = |((_, label), range): ((_, Option<&'d str>), _)| match label {
            None => AnnotationKind::Primary.span(range),
            Some(label) => AnnotationKind::Context.span(range).label(inert(label)),
        };
        snippets.push(
            Snippet::source(text)
                .line_start(line)
                .path(inert(shown(&path)))
                .annotations(own.into_iter().zip(ranges).map(annotate)),
        );
    }
    snippets
}

fn diagnostic(renderer: &Renderer, findings: &Findings, diagnostic: &Diagnostic<Checked>) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
        Severity::Hint => Level::NOTE,
    };
    // The first clause is the headline; the evidence and the way out follow as notes.
    let mut clauses = split_clauses(&diagnostic.message).into_iter().map(inert);
    let title = level.primary_title(clauses.next().unwrap_or_default());
    let place = |location: &'_ Location| (location.file.path.clone(), location.bytes.start);
    let at = findings.loops.partition_point(|found| place(&found.location) < place(&diagnostic.location));
    // An undecided loop is not shown as blocked.
    let is_undecided = diagnostic.code == "blocked-loop"
        && findings.loops.get(at).is_some_and(|found| found.verdict == Verdict::Unknown);
    let title = if is_undecided { title } else { title.id(diagnostic.code) };
    let mut group = Group::with_title(title)
        .elements(snippets(diagnostic))
        .elements(clauses.map(|clause| Level::NOTE.message(clause)));
    for fix in &diagnostic.fixes {
        group = group.element(Level::HELP.with_name("fix").message(inert(&fix.title)));
    }
    renderer.render(&[group])
}

/// Splits at each "; " that is not within quoted code.
fn split_clauses(message: &str) -> Vec<&str> {
    let mut quoted = false;
    let clauses = message.split(|character| {
        quoted ^= character == '`';
        character == ';' && !quoted
    });
    clauses.map(str::trim).collect()
}

fn summary(findings: &Findings, all: bool) -> String {
    let count = |verdict| findings.loops.iter().filter(|found| found.verdict == verdict).count();
    let verdicts = [Verdict::Proven, Verdict::Observed, Verdict::Blocked, Verdict::Unknown]
        .map(|verdict| format!("{} {}", count(verdict), verdict.name()));
    let (total, recommended) = (findings.loops.len(), findings.loops.iter().filter(|found| found.recommended).count());
    let mut summary = format!(
        "{total} loop{}: {}; {recommended} recommended.",
        if total == 1 { "" } else { "s" },
        verdicts.join(", ")
    );
    for (found, timing) in findings.loops.iter().filter_map(|found| Some((found, found.timing.as_ref()?))) {
        if timing.is_adverse() || found.already_parallel {
            let state = if found.already_parallel { "is parallel" } else { "is not recommended" };
            summary +=
                &format!("\n{}:{} {state}: {timing}.", shown(&found.location.file.path), found.location.start().line);
        }
    }
    if recommended > 0 {
        summary += "\nRun `parlens fix` to add the pragmas, and build with -fopenmp.";
    }
    if total > 0 && findings.loops.iter().all(|found| found.measured.is_none()) {
        summary +=
            "\nThere is no profile of this code: `parlens profile` finds the hot loops, and decides more of them.";
    }
    if !all && count(Verdict::Blocked) + count(Verdict::Unknown) > 0 {
        summary += "\nRun `parlens check --all` to see why each loop is blocked or unknown.";
    }
    summary
}

pub(super) fn render(findings: &Findings, diagnostics: &[Diagnostic<Checked>], all: bool) -> String {
    let coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    let blocks = diagnostics.iter().map(|each| diagnostic(&renderer, findings, each));
    findings
        .outlook()
        .map(|outlook| inert(outlook.to_string()))
        .into_iter()
        .chain(blocks)
        .chain([inert(summary(findings, all))])
        .collect::<Vec<_>>()
        .join("\n\n")
}
