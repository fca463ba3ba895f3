//! `parlens train collect` profiles an OpenMP program without its directives, and labels its loops by them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parlens_analysis::{Member, Program, Request};
use parlens_model::loops::{Table, collect};
use parlens_profile::Profile;
use parlens_runner::{Build, Setting};
use parlens_syntax::{Pragma, SourceFile};

use crate::cli::profile;
use crate::cli::progress::Progress;
use crate::cli::shown;
use crate::embedded::RUNTIMES;
use crate::project::{Project, Sources};
use crate::terminal::tell;

/// Add the loops of an OpenMP program to a table, labelled by its pragmas
#[derive(clap::Args)]
#[group(id = "collection")]
#[command(about = "Add the loops of an OpenMP program to a table, labelled by its pragmas", mut_arg("stats", |stats| stats.hide(true)))]
pub struct Args {
    /// The CSV file to add to; it is made if it is missing
    #[arg(long, value_name = "FILE")]
    table: PathBuf,
    /// The program's name in the table, where it replaces earlier rows of that name [default: its first file, or its folder]
    #[arg(long)]
    name: Option<String>,
    /// A name shared with programs that use the same algorithm, so that they are held out together [default: its name]
    #[arg(long, value_name = "NAME")]
    family: Option<String>,
    #[command(flatten)]
    program: profile::Args,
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

pub(super) fn run(args: &Args) -> Result<()> {
    ensure!(!args.program.stats, "--stats belongs to `parlens profile`");
    let read = || if args.table.exists() { super::loops::read(&args.table) } else { Ok(Table::default()) };
    read()?;
    let (project, target, folder) = args.program.open()?;
    let (root, progress) = (&project.root, Progress::default());
    let setting =
        Setting { target: &target, root, folder: &folder, runtimes: RUNTIMES, progress: &|step| progress.show(step) };
    // The instrumented build has no directives either.
    let build = Build::new(&setting, true).inspect_err(|_| progress.clear())?;
    let description = build.description()?;
    let annotated = project.read_profiled(&Sources::default(), &description);
    progress.clear();
    ensure!(
        annotated.iter().any(|member| member.unit.pragmas.iter().any(Pragma::is_openmp)),
        "the program has no OpenMP directive to learn from; if they are behind `#ifdef _OPENMP`, pass --cflags -fopenmp"
    );
    let members = without_directives(&project, &description, &annotated)?;
    let plain = Program::new(&members);
    let (loops, _) = build.profile(&plain, args.program.depth()).inspect_err(|_| progress.clear())?;
    let profile = Profile { loops, ..description };
    let request = Request { root, profile: Some(&profile), timings: &[], wanted: &|_| true, all: false };
    let findings = parlens_analysis::analyse(&plain, &request);

    let place = args.program.files.first().map_or(folder.clone(), |file| folder.join(file));
    let name = args.name.clone().unwrap_or_else(|| {
        let within = parlens_syntax::tidy(&place);
        within.strip_prefix(root.parent().unwrap_or(root)).unwrap_or(&within).display().to_string()
    });
    let rows = collect(&Program::new(&annotated), root, &findings, [&name, args.family.as_ref().unwrap_or(&name)]);
    let (count, with) = (rows.len(), rows.iter().filter(|row| row.has_pragma).count());
    ensure!(count > 0, "no `for` loop ran, so the table is as it was");
    // Another collection may have ended meanwhile.
    let table = std::path::absolute(&args.table)?;
    let _lock =
        table.parent().and_then(|folder| std::fs::File::open(folder).ok()).filter(|folder| folder.lock().is_ok());
    let mut whole = read()?;
    whole.add(rows);
    super::write(&table, &whole.encode()?)?;
    tell(format_args!(
        "parlens: {} has {count} loops of `{name}`, {with} with a pragma, and {} in all",
        shown(&table),
        whole.rows.len()
    ));
    Ok(())
}
