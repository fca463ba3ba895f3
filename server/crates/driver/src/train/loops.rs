//! Profiles an OpenMP program without its directives, and adds its loops to a table, labelled by them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parlens_analysis::{Member, Program, Request};
use parlens_model::loops::{self, Table};
use parlens_profile::Profile;
use parlens_runner::Build;
use parlens_syntax::{Pragma, SourceFile};

use crate::job::Job;
use crate::profile::Options;
use crate::project::{Project, Sources};
use crate::replace::write_with_folders;
use crate::subject::Subject;

/// What a program added to a table.
#[non_exhaustive]
pub struct Collected {
    pub name: String,
    pub loops: usize,
    pub with_pragma: usize,
    /// The rows of all programs.
    pub in_table: usize,
}

pub fn read_table(path: &Path) -> Result<Table> {
    let table = std::fs::read(path).map_err(Into::into).and_then(|bytes| Table::decode(&bytes));
    table.with_context(|| format!("cannot use the table {}", path.display()))
}

/// The files of a program with blanks in place of the OpenMP pragmas that are written out in them.
fn blanked(annotated: &[Member]) -> Sources {
    let mut texts: HashMap<PathBuf, Vec<u8>> = HashMap::new();
    for unit in annotated.iter().map(|member| &member.unit) {
        for pragma in unit.pragmas.iter().filter(|pragma| pragma.is_openmp()) {
            let (file, span) = (unit.file(pragma.span.file), pragma.span);
            let start =
                if pragma.is_directive { file.line_range(file.line(span.start)).start } else { span.start as usize };
            if pragma.is_directive || unit.source(span).starts_with(b"_Pragma") {
                let text = texts.entry(file.path.clone()).or_insert_with(|| file.text.clone());
                text[start..span.end as usize]
                    .iter_mut()
                    .filter(|byte| !byte.is_ascii_whitespace())
                    .for_each(|byte| *byte = b' ');
            }
        }
    }
    let mut sources = Sources::default();
    sources.buffers.extend(texts.into_iter().map(|(path, text)| (path.clone(), SourceFile::new(path, text))));
    sources
}

/// The program as if nobody had made it parallel.
fn without_directives(project: &Project, description: &Profile, annotated: &[Member]) -> Result<Vec<Member>> {
    let mut members = project.read_profiled(&blanked(annotated), description);
    for member in &mut members {
        let unit = Arc::get_mut(&mut member.unit).context("a file was read twice")?;
        unit.pragmas.retain(|pragma| !pragma.is_openmp());
        unit.openmp_only.clear();
    }
    Ok(members)
}

/// The program's first file, or else its folder, with the name of the project's root in front.
fn default_name(subject: &Subject) -> String {
    let (root, within) = (&subject.project.root, parlens_syntax::tidy(&subject.anchor));
    within.strip_prefix(root.parent().unwrap_or(root)).unwrap_or(&within).display().to_string()
}

/// Replaces the rows of the program's name in `table`, which is made if it is missing. Programs of one family are
/// held out together.
pub fn collect(
    subject: &Subject,
    options: Options,
    table: &Path,
    [name, family]: [Option<&str>; 2],
    job: Job,
) -> Result<Collected> {
    let read = || if table.exists() { read_table(table) } else { Ok(Table::default()) };
    read()?;
    let (project, root) = (&subject.project, &subject.project.root);
    // The instrumented build has no directives either.
    let build = Build::without_teams(subject.order(&job))?;
    let description = build.description()?;
    let annotated = project.read_profiled(&Sources::default(), &description);
    ensure!(
        annotated.iter().any(|member| member.unit.pragmas.iter().any(Pragma::is_openmp)),
        "the program has no OpenMP directive to learn from; if they are behind `#ifdef _OPENMP`, pass --cflags -fopenmp"
    );
    let members = without_directives(project, &description, &annotated)?;
    let plain = Program::new(&members);
    let (loops, _) = build.profile(&plain, options.depth())?;
    let profile = Profile { loops, ..description };
    let request = Request { root, profile: Some(&profile), timings: &[], wanted: &|_| true, all: false };
    let findings = parlens_analysis::survey(&plain, &request, Default::default());

    let name = name.map_or_else(|| default_name(subject), String::from);
    let rows = loops::collect(&Program::new(&annotated), root, &findings, [&name, family.unwrap_or(&name)]);
    let (loops, with_pragma) = (rows.len(), rows.iter().filter(|row| row.has_pragma).count());
    ensure!(loops > 0, "no `for` loop ran, so the table is as it was");
    job.cancellation.ensure_going()?;
    // Another collection may have ended meanwhile.
    let table = std::path::absolute(table)?;
    let _lock =
        table.parent().and_then(|folder| std::fs::File::open(folder).ok()).filter(|folder| folder.lock().is_ok());
    let mut whole = read()?;
    whole.add(rows);
    write_with_folders(&table, &whole.encode()?)?;
    Ok(Collected { name, loops, with_pragma, in_table: whole.rows.len() })
}
