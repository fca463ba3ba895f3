//! Compiles one C file with instrumentation, and leaves a manifest of what its numbers mean.
//!
//! Several processes of a parallel build do this at once; they share only the cache.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};

use anyhow::{Context, Result};
use parlens_profile::name;
use parlens_syntax::{SourceFile, Unit, tidy};
use serde::{Deserialize, Serialize};

use crate::argument::Argument;
use crate::cache::{Cache, Entry};
use crate::compiler::reading_flags;
use crate::digest::hash;
use crate::instrument::{FUNCTION_MARK, FunctionMap, instrument, shared_locals};

/// The file of a scratch folder that has OpenMP directives left out of instrumented code.
pub(crate) const NO_TEAMS: &str = "no-teams";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    #[serde(with = "name")]
    pub source: PathBuf,
    #[serde(with = "name")]
    pub folder: PathBuf,
    #[serde(with = "name")]
    pub compiler: PathBuf,
    pub flags: Vec<String>,
    /// Every file that went into it.
    pub inputs: BTreeSet<String>,
    pub functions: Vec<FunctionMap>,
    /// The functions that had to be compiled as they are.
    pub skipped: Vec<String>,
    /// It has OpenMP directives, and whether it was compiled with them.
    #[serde(default)]
    pub openmp: Option<bool>,
}

/// One compilation. `flags` hold no inputs, no output and no `-c`.
pub(crate) struct Compilation<'a> {
    pub scratch: &'a Path,
    pub compiler: &'a Path,
    pub folder: &'a Path,
    pub flags: &'a [Argument],
    pub source: &'a Path,
    pub object: &'a Path,
}

/// A call of a compiler or a build tool. The temporary files of one that is killed go with the scratch folder.
pub(crate) fn compiler_call(program: &Path, scratch: &Path) -> std::process::Command {
    let mut command = crate::journal::command(program);
    command.env("TMPDIR", scratch.join("tmp"));
    command
}

/// The files that the line markers of preprocessed text name.
fn inputs(text: &[u8], folder: &Path) -> BTreeSet<String> {
    let name = |line: &[u8]| Some(line.strip_prefix(b"# ")?.split(|&byte| byte == b'"').nth(1)?.to_vec());
    let names: BTreeSet<Vec<u8>> = text.split(|&byte| byte == b'\n').filter_map(name).collect();
    names.iter().map(|file| name::text(tidy(&folder.join(std::ffi::OsStr::from_bytes(file))))).collect()
}

/// The instrumented functions that a compiler's errors lie in.
fn blamed(errors: &[u8]) -> BTreeSet<usize> {
    let errors = String::from_utf8_lossy(errors);
    errors.split(FUNCTION_MARK).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

impl Compilation<'_> {
    fn run(&self, keep: impl Fn(&Argument) -> bool, more: &[&std::ffi::OsStr]) -> Result<Output> {
        let flags = self.flags.iter().filter(|argument| keep(argument)).flat_map(Argument::words);
        let output = compiler_call(self.compiler, self.scratch)
            .current_dir(self.folder)
            .args(flags.map(name::bytes))
            .args(more)
            .output();
        output.with_context(|| format!("cannot run {}", self.compiler.display()))
    }

    fn has_teams(&self) -> bool {
        let mut flags = self.flags.iter().rev().filter_map(Argument::flag);
        flags
            .find(|flag| matches!(flag.split('=').next(), Some("-fopenmp" | "-fno-openmp")))
            .is_some_and(|flag| flag != "-fno-openmp")
            && !self.scratch.join(NO_TEAMS).exists()
    }

    pub fn plain(&self) -> Result<Output> {
        self.run(
            |_| true,
            &["-c".as_ref(), "-x".as_ref(), "c".as_ref(), self.source.as_ref(), "-o".as_ref(), self.object.as_ref()],
        )
    }

    /// Gives the output of the compiler's last run, which failed if the source itself is at fault.
    pub fn instrumented(&self) -> Result<Output> {
        let (_, text) = tempfile::Builder::new().suffix(".i").tempfile_in(self.scratch.join("units"))?.keep()?;
        let has = |flags: &[&str]| {
            self.flags.iter().any(|argument| argument.flag().is_some_and(|flag| flags.contains(&flag)))
        };
        let dependencies = self.object.with_extension("d");
        let mut more =
            vec!["-E".as_ref(), "-x".as_ref(), "c".as_ref(), self.source.as_ref(), "-o".as_ref(), text.as_os_str()];
        if has(&["-MD", "-MMD"]) {
            more.extend(["-MF".as_ref(), dependencies.as_os_str()].into_iter().filter(|_| !has(&["-MF"])));
            more.extend(["-MT".as_ref(), self.object.as_os_str()].into_iter().filter(|_| !has(&["-MT", "-MQ"])));
        }
        more.push("-w".as_ref());
        if !self.run(|argument| !matches!(argument.flag(), Some("-P" | "-g3" | "-ggdb3")), &more)?.status.success() {
            return self.plain();
        }
        let (cache, source, object) = (Cache::of(self.scratch)?, fs::read(&text)?, self.folder.join(self.object));
        let (name, digest) = self.identity(&source, &cache);
        let inputs = inputs(&source, self.folder);
        let openmp = crate::compiler::has_openmp(&source).then(|| self.has_teams());
        let (entry, output) = match cache.fetch(name, digest, &object) {
            Some(entry) => (entry, Output { status: ExitStatus::default(), stdout: Vec::new(), stderr: Vec::new() }),
            None => {
                let (entry, output) = {
                    let mut unit = Unit::parse_preprocessed(SourceFile::new(&text, source));
                    for id in if self.has_teams() { shared_locals(&unit) } else { Vec::new() } {
                        unit.expose(id);
                    }
                    self.rewrite(&unit, &cache, digest)?
                };
                if !output.status.success() {
                    return Ok(output);
                }
                // Without room for it, the file is only compiled again the next time.
                drop(cache.keep(name, &entry, &object));
                (entry, output)
            }
        };
        let manifest = Manifest {
            source: tidy(&self.folder.join(self.source)),
            folder: self.folder.into(),
            compiler: self.compiler.into(),
            flags: reading_flags(&self.flags.iter().flat_map(Argument::words).collect::<Vec<_>>()),
            inputs,
            functions: entry.functions,
            skipped: entry.skipped,
            openmp,
        };
        fs::write(text.with_extension("json"), serde_json::to_vec(&manifest)?)?;
        Ok(output)
    }

    /// The name of this compilation in the cache, and a hash of all that decides its object.
    fn identity(&self, preprocessed: &[u8], cache: &Cache) -> (u64, u64) {
        let source = self.folder.join(self.source).to_string_lossy().replace(&*self.scratch.to_string_lossy(), "");
        let flags: Vec<String> =
            self.flags.iter().filter(|argument| suits_instrumented(argument)).flat_map(Argument::words).collect();
        let version = |program: &Path| fs::metadata(program).and_then(|about| about.modified()).ok();
        let tools = (version(self.compiler), std::env::current_exe().ok().and_then(|own| version(&own)));
        // Line markers name the scratch folder, and put nothing in the object.
        let code: Vec<&[u8]> = preprocessed
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.starts_with(b"# ") && !line.is_empty())
            .collect();
        (hash((source, self.compiler, &flags)), hash((code, tools, cache.run_link(), self.has_teams())))
    }

    /// Instruments and compiles a unit, leaving out any functions that the compiler then refuses.
    fn rewrite(&self, unit: &Unit, cache: &Cache, digest: u64) -> Result<(Entry, Output)> {
        let mut functions = FunctionMap::of(unit);
        let total = functions.last().map_or([0, 0], |last| {
            [last.first_site + last.sites.len() as u32, last.first_loop + last.loops.len() as u32]
        });
        let [first_site, first_loop] = cache.reserve(total)?;
        for map in &mut functions {
            (map.first_site, map.first_loop) = (map.first_site + first_site, map.first_loop + first_loop);
        }
        let mut skipped = BTreeSet::new();
        let output = loop {
            fs::write(
                unit.path(),
                instrument(unit, &mut functions, &skipped, cache.run_link().as_os_str().as_bytes(), self.has_teams()),
            )?;
            let output = self.run(
                suits_instrumented,
                &["-w".as_ref(), "-c".as_ref(), unit.path().as_ref(), "-o".as_ref(), self.object.as_ref()],
            )?;
            if output.status.success() {
                break output;
            }
            let (plain, before) = (self.plain()?, skipped.len());
            skipped.extend(blamed(&output.stderr));
            if !plain.status.success() || skipped.len() == before {
                skipped.extend(0..functions.len());
                functions.iter_mut().for_each(|map| map.loops.fill(false));
                break plain;
            }
        };
        let skipped = skipped.iter().filter_map(|&index| Some(functions.get(index)?.name.clone())).collect();
        Ok((Entry { digest, functions, skipped }, output))
    }
}

/// Whether a flag still applies to text that is preprocessed and instrumented.
fn suits_instrumented(argument: &Argument) -> bool {
    !argument.is_for_preprocessor()
        && argument.flag().is_none_or(|flag| !flag.contains("pedantic") && !flag.starts_with("-g"))
}
