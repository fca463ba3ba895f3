//! Finds what the source and the stored results say about some files. It builds and runs nothing.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use parlens_analysis::proposed::{Diagnostic, Findings};
use parlens_analysis::{Checked, Gate};

use crate::event::Event;
use crate::job::Job;
use crate::project::{Project, Query, Selection, Sources};

#[non_exhaustive]
pub struct Outcome {
    pub findings: Findings,
    /// Those of `findings`, with the fixes that have passed the gate.
    pub diagnostics: Vec<Diagnostic<Checked>>,
    pub project: Project,
    pub selection: Selection,
}

/// Analyses the files and folders of `paths`, or else the current folder. `flags` are relative to the current folder.
/// With `all`, every loop that is not parallel is explained, not only the hot ones.
pub fn run(paths: &[PathBuf], flags: &[String], all: bool, job: Job) -> Result<Outcome> {
    let reviewed = |mut findings, gate: &Gate| (gate.review(&mut findings), findings);
    let ((diagnostics, findings), project, selection) = with_gate(paths, flags, all, job, reviewed)?;
    Ok(Outcome { findings, diagnostics, project, selection })
}

pub(crate) fn with_gate<T>(
    paths: &[PathBuf],
    flags: &[String],
    all: bool,
    job: Job,
    then: impl FnOnce(Findings, &Gate) -> T,
) -> Result<(T, Project, Selection)> {
    let selection = Selection::new(paths)?;
    let project = Project::open(selection.anchor(), job.runtimes)?;
    let (read, of) = (AtomicUsize::new(0), selection.files.len());
    let on_unit = &|| job.tell(Event::Read { units: read.fetch_add(1, Ordering::Relaxed) + 1, of });
    job.tell(Event::Read { units: 0, of });
    let query = Query { selection: &selection, flags, all, cancellation: job.cancellation, on_unit };
    let (result, notes) = project.analyse(&Sources::default(), &query, then)?;
    project.notes.iter().cloned().chain(notes).for_each(|note| job.tell(Event::Note(note)));
    Ok((result, project, selection))
}

/// A project of these files, and what a check of it finds.
#[cfg(test)]
pub(crate) fn of_files(files: &[(&str, &str)], job: Job) -> (tempfile::TempDir, Result<Outcome>) {
    let folder = tempfile::tempdir().unwrap();
    [("parlens.toml", "")]
        .iter()
        .chain(files)
        .for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let checked = run(&[folder.path().into()], &[], true, job);
    (folder, checked)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::job::{Cancellation, NO_RUNTIMES};

    const FILL: &str = "int a[99];\nvoid f(void) { for (int i = 0; i < 99; i++) a[i] = i; }\n";

    #[test]
    fn it_counts_the_units_and_notes_what_it_cannot_use() {
        let (cancellation, events) = (Cancellation::default(), Mutex::new(Vec::new()));
        let listener = |event| events.lock().unwrap().push(event);
        let files = [("a.c", FILL), ("b.c", "int b;"), ("compile_commands.json", "{")];
        let (_folder, checked) = of_files(&files, Job::new(NO_RUNTIMES, &cancellation, &listener));
        assert_eq!(checked.unwrap().findings.loops.len(), 1);
        let events = events.lock().unwrap();
        assert!(events.contains(&Event::Read { units: 2, of: 2 }), "{events:?}");
        let is_of_database =
            |event: &Event| matches!(event, Event::Note(note) if note.to_string().contains("compile_commands.json"));
        assert!(events.iter().any(is_of_database), "{events:?}");
    }

    #[test]
    fn once_cancelled_it_reads_no_unit_and_fails() {
        let (cancellation, events) = (Cancellation::default(), Mutex::new(Vec::new()));
        let listener = |event| {
            events.lock().unwrap().push(event);
            cancellation.flag().store(true, Ordering::Relaxed);
        };
        assert!(of_files(&[("a.c", FILL)], Job::new(NO_RUNTIMES, &cancellation, &listener)).1.is_err());
        assert_eq!(*events.lock().unwrap(), [Event::Read { units: 0, of: 1 }]);
    }
}
