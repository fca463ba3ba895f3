//! Reads the selected files with those that they are linked to, and has them analysed.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use parlens_analysis::proposed::Findings;
use parlens_analysis::{Admitted, Checked, Gate, Member, Memory, Patience, Program, Proposal, Rejection, Request};
use parlens_profile::{Advice, LoopKey, Profile, Sentence};
use parlens_runner::compiler;
use parlens_syntax::{Files, Name};
use rayon::prelude::*;

use super::database::{FLAGS_FILE, anchored};
use super::selection::{SEARCH_LIMIT, c_files};
use super::sources::{BUNDLED, Overlay, SIZE_LIMIT};
use super::{Project, Selection, Sources};
use crate::job::Cancellation;
use crate::paths::is_c;

/// How many notes on unreadable code are spelled out.
const NOTES: usize = 5;

pub(crate) struct Query<'a> {
    pub selection: &'a Selection,
    /// The flags of the command line, relative to the current folder.
    pub flags: &'a [String],
    pub all: bool,
    pub cancellation: &'a Cancellation,
    /// Called for each unit that has been read.
    pub on_unit: &'a (dyn Fn() + Sync),
}

impl<'a> Query<'a> {
    pub fn of(selection: &'a Selection, cancellation: &'a Cancellation) -> Query<'a> {
        Query { selection, flags: &[], all: false, cancellation, on_unit: &|| () }
    }
}

/// What a document's findings were drawn from.
#[derive(Default)]
#[non_exhaustive]
pub struct Reading {
    pub units: Vec<PathBuf>,
    /// With the headers, those that were sought in vain included.
    pub files: HashSet<PathBuf>,
}

struct Reader<'a> {
    project: &'a Project,
    profile: Option<&'a Profile>,
    overlay: Overlay<'a>,
    flags: Vec<String>,
    /// Once that is cancelled, no more files are read.
    query: Option<&'a Query<'a>>,
}

impl<'a> Reader<'a> {
    fn new(project: &'a Project, sources: &'a Sources, profile: Option<&'a Profile>, flags: &[String]) -> Reader<'a> {
        let generated = profile
            .into_iter()
            .flat_map(|profile| &profile.generated)
            .map(|(path, text)| (project.root.join(path), text.as_str()));
        Reader {
            project,
            profile,
            overlay: Overlay::new(sources, project.runtimes, generated),
            flags: anchored(flags, &std::env::current_dir().unwrap_or_default()),
            query: None,
        }
    }

    fn member(&self, path: &Path) -> Option<Member> {
        let profiled = self.profile.and_then(|profile| self.project.profiled_unit(profile, path));
        let mut flags =
            [compiler::default_flags(), self.project.flags_for_reading(profiled, path), self.flags.clone()].concat();
        let built = profiled.filter(|unit| self.project.root.join(&unit.path) == path);
        let lacks_openmp = !flags.iter().any(|flag| flag.starts_with("-fopenmp"))
            && self.overlay.read(path).is_some_and(|file| file.may_name("omp") && compiler::has_openmp(&file.text));
        // An OpenMP program is read as it is meant to be built, unless measurements belong to another reading.
        flags.extend((lacks_openmp && built.is_none()).then(|| "-fopenmp".to_string()));
        let same_toolchain = |unit: &&parlens_profile::CompiledUnit| {
            compiler::toolchain_flags(&self.flags).iter().all(|flag| unit.flags.contains(flag))
        };
        let recorded = built.filter(same_toolchain).and_then(|unit| self.profile?.toolchains.get(&unit.toolchain));
        // A profile from another machine names folders that are not here.
        let toolchain =
            match recorded.filter(|toolchain| toolchain.include_folders.iter().all(|folder| folder.is_dir())) {
                Some(recorded) => recorded.clone(),
                None => self.overlay.sources.toolchain(&flags).unwrap_or_default(),
            };
        let mut options = compiler::options(&flags, &self.project.root, &toolchain);
        options.system_folders.push(BUNDLED.into());
        let is_unthreaded = built.map_or(self.project.database.files.contains_key(path), |unit| {
            self.project.teams.unthreaded.contains(&unit.path)
        });
        if lacks_openmp && is_unthreaded {
            options.prelude += "#pragma parlens ignores_openmp\n";
        }
        options.intrinsics = self.project.config.intrinsics();
        Some(Member { unit: self.overlay.unit(path, options)?, linked_as: built.map(|unit| unit.program.clone()) })
    }

    fn members(&self, paths: &[PathBuf]) -> Vec<Member> {
        let wanted = paths.par_iter().filter(|_| self.query.is_none_or(|query| !query.cancellation.is_cancelled()));
        wanted
            .filter_map(|path| self.member(path))
            .inspect(|_| self.query.iter().for_each(|query| (query.on_unit)()))
            .collect()
    }

    /// The selected files, and those that were profiled together with one.
    fn linked(&self, selected: &[PathBuf]) -> Vec<PathBuf> {
        let (root, mut paths) = (&self.project.root, selected.iter().cloned().collect::<BTreeSet<_>>());
        if let Some(profile) = self.profile {
            let programs: HashSet<&str> = selected
                .iter()
                .filter_map(|path| {
                    self.project
                        .profiled_unit(profile, path)
                        .filter(|unit| root.join(&unit.path) == *path || !is_c(path))
                })
                .map(|unit| unit.program.as_str())
                .collect();
            paths.extend(
                profile
                    .units
                    .iter()
                    .filter(|unit| programs.contains(unit.program.as_str()))
                    .map(|unit| root.join(&unit.path)),
            );
        }
        // A header is read as part of the files that include it, if there are any.
        let is_whole = self.project.whole_units(self.overlay.sources, &Vec::from_iter(paths.iter().cloned()));
        let includers = paths.iter().any(|path| is_whole(path));
        let (mut sources, headers): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| !includers || is_whole(path));
        let included: Vec<Member> = if headers.is_empty() { Vec::new() } else { self.members(&sources) };
        sources.extend(
            headers.into_iter().filter(|header| {
                !included.iter().any(|member| member.unit.files.iter().any(|file| file.path == *header))
            }),
        );
        sources
    }

    /// Adds the project's files that define what the members call, and what those call in turn.
    fn complete(&self, members: &mut Vec<Member>) {
        let mut sought = HashSet::new();
        loop {
            let missing: HashSet<Name> =
                Program::new(members).sought_functions().into_iter().filter(|name| sought.insert(*name)).collect();
            if missing.is_empty() {
                return;
            }
            let list = || {
                let near = members[0]
                    .unit
                    .path()
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| folder.starts_with(&self.project.root));
                let mut seen = HashSet::new();
                let listed = self.project.database.files.keys().cloned().chain(near.flat_map(c_files));
                listed
                    .filter(|path| is_c(path) && seen.insert(path.clone()))
                    .take(SEARCH_LIMIT + self.project.database.files.len())
                    .collect()
            };
            let others = self.overlay.sources.neighbours(members[0].unit.path(), list);
            let wanted = |path: &&PathBuf| {
                members.iter().all(|member| member.unit.path() != *path) && self.overlay.sources.defines(path, &missing)
            };
            let found: Vec<PathBuf> = others.par_iter().filter(wanted).cloned().collect();
            members.extend(self.members(&found));
        }
    }
}

impl Project {
    /// Reads the units of a build that has just been made.
    pub(crate) fn read_profiled(&self, sources: &Sources, description: &Profile) -> Vec<Member> {
        let paths: Vec<PathBuf> = description.units.iter().map(|unit| self.root.join(&unit.path)).collect();
        Reader::new(self, sources, Some(description), &[]).members(&paths)
    }

    /// The checked edits with which to rehearse the costly loops of a run.
    pub(crate) fn rehearsals(&self, program: &Program, run: &Profile) -> Vec<(LoopKey, Result<Checked, Rejection>)> {
        let (found, sources) = (parlens_analysis::rehearsals(program, &self.root, &run.loops), Sources::default());
        let reader = Reader::new(self, &sources, Some(run), &[]);
        let gate = Gate::new(program, &self.root, &reader.overlay);
        found.into_iter().filter_map(|(key, proposal)| Some((key, gate.admit(&[&proposal]).pop()?))).collect()
    }

    /// What `then` makes of the findings for a selection and their gate, and notes on what could not be read.
    pub(crate) fn analyse<T>(
        &self,
        sources: &Sources,
        query: &Query,
        then: impl FnOnce(Findings, &Gate) -> T,
    ) -> Result<(T, Vec<Sentence>)> {
        self.analyse_with(sources, query, |program, request, gate| {
            then(self.graded(parlens_analysis::survey(program, request, self.models.models())), gate)
        })
    }

    /// As [`Project::analyse`], with all the edits that `tune` may try.
    pub(crate) fn analyse_to_tune<T>(
        &self,
        query: &Query,
        then: impl FnOnce(Findings, &Gate) -> T,
    ) -> Result<(T, Vec<Sentence>)> {
        self.analyse_with(&Sources::default(), query, |program, request, gate| {
            then(self.graded(parlens_analysis::survey_to_tune(program, request, self.models.models())), gate)
        })
    }

    /// The findings with the severities that the project has set.
    fn graded(&self, mut findings: Findings) -> Findings {
        findings.diagnostics.retain_mut(|diagnostic| {
            self.config
                .severity(diagnostic.code, diagnostic.severity)
                .map(|severity| diagnostic.severity = severity)
                .is_some()
        });
        findings
    }

    /// Puts an editor's proposals to the gate.
    pub fn admit(&self, sources: &Sources, mut selection: Selection, proposals: &[Proposal]) -> Result<Admitted> {
        if let [only] = &selection.files[..] {
            selection.files.extend(self.includer(sources, only));
        }
        let admit = |_: &Program, _: &Request, gate: &Gate| gate.admitted(&Vec::from_iter(proposals));
        Ok(self.analyse_with(sources, &Query::of(&selection, &Cancellation::default()), admit)?.0)
    }

    /// The findings for an editor, which keeps a memory of earlier ones, and what they were drawn from.
    pub fn analyse_again(
        &self,
        sources: &Sources,
        mut selection: Selection,
        memory: &mut Memory,
        patience: Patience,
    ) -> Result<(Findings, Reading)> {
        let mut reading = Reading::default();
        if let [only] = &selection.files[..] {
            let folders = only.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
            reading.files.extend(folders.map(|folder| folder.join(FLAGS_FILE)));
            selection.files.extend(self.includer(sources, only));
        }
        let never = Cancellation::default();
        let query = Query::of(&selection, &never);
        let (findings, _) = self.analyse_with(sources, &query, |program, request, _| {
            for unit in program.units().map(|id| program.unit(id)) {
                reading.units.push(unit.path().into());
                reading.files.extend(unit.files.iter().map(|file| file.path.clone()));
                reading.files.extend(unit.absent.iter().cloned());
            }
            self.graded(parlens_analysis::survey_again(program, request, self.models.models(), memory, patience))
        })?;
        Ok((findings, reading))
    }

    /// For a header, the nearest C file that includes it, since it may need what that file declares.
    fn includer(&self, sources: &Sources, header: &Path) -> Option<PathBuf> {
        let name = header.file_name().filter(|_| !is_c(header))?;
        let names_it = |line: &[u8]| {
            let mut words = line.split(|byte| b"\"<>/".contains(byte));
            line.trim_ascii_start().starts_with(b"#") && words.any(|word| word == name.as_encoded_bytes())
        };
        let includes = |path: &PathBuf| {
            sources.read(path).is_some_and(|file| file.text.split(|&byte| byte == b'\n').any(names_it))
        };
        let near = header.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
        let search = || Vec::from_iter(near.flat_map(c_files).take(SEARCH_LIMIT).find(includes));
        // No unit has this path, so the entry is apart from the header's own neighbours.
        sources.neighbours(&header.join("includer"), search).first().cloned()
    }

    fn analyse_with<T>(
        &self,
        sources: &Sources,
        query: &Query,
        analyse: impl FnOnce(&Program, &Request, &Gate) -> T,
    ) -> Result<(T, Vec<Sentence>)> {
        let reader = Reader { query: Some(query), ..Reader::new(self, sources, self.profile.as_ref(), query.flags) };
        let mut members = reader.members(&reader.linked(&self.with_includers(sources, &query.selection.files)));
        let parts = super::inclusion::included_by(&members, query.selection);
        query.cancellation.ensure_going()?;
        reader.complete(&mut members);
        query.cancellation.ensure_going()?;
        let mut notes = Vec::new();
        for path in &query.selection.files {
            let too_large = std::fs::metadata(path).is_ok_and(|about| about.len() > SIZE_LIMIT);
            anyhow::ensure!(
                !too_large,
                "{} is larger than {} MiB, the most that parlens reads",
                path.display(),
                SIZE_LIMIT >> 20
            );
            notes.extend(
                super::ensure_c(path)
                    .err()
                    .filter(|_| !sources.buffers.contains_key(path))
                    .map(|error| format!("{error:#}")),
            );
        }
        for unit in members.iter().map(|member| &member.unit).filter(|unit| query.selection.holds(unit.path())) {
            notes.extend(super::unread::stray_loop(unit).map(|line| {
                let path = unit.path().strip_prefix(&self.root).unwrap_or(unit.path()).display();
                format!("{path}:{line}: this loop is in no function that could be read; check that the file compiles")
            }));
            for problem in unit.problems.iter().take(3) {
                let file = unit.file(problem.span.file);
                let path = file.path.strip_prefix(&self.root).unwrap_or(&file.path).display();
                let effect = if unit.is_refused() { "" } else { "; loops that depend on it are unknown" };
                notes.push(format!("{path}:{}: {}{effect}", file.line(problem.span.start), problem.message));
            }
        }
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let mut notes = Vec::from_iter(notes.into_iter().map(Sentence::from));
        if notes.len() > NOTES + 1 {
            let more = notes.drain(NOTES..).count();
            let rest = Sentence::from(format!("and {more} more such notes; give the build's flags "));
            notes.push(rest + Advice::WithFlagsOrDatabase + ", or check fewer files");
        }
        let nothing_read = !members.is_empty() && members.iter().all(|member| member.unit.is_refused());
        anyhow::ensure!(
            !nothing_read || !sources.buffers.is_empty(),
            notes.into_iter().reduce(|all, note| all + "\n" + note).unwrap_or_default()
        );
        notes.extend(sources.toolchain(&[]).err().map(Sentence::from));
        let request = Request {
            root: &self.root,
            profile: self.profile.as_ref(),
            timings: &self.timings.loops,
            wanted: &|path| query.selection.holds(path) || parts.contains(path),
            all: query.all,
        };
        let program = Program::new(&members).with_teams(&self.teams);
        Ok((analyse(&program, &request, &Gate::new(&program, &self.root, &reader.overlay)), notes))
    }
}
