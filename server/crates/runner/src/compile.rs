//! Compiles one C file with instrumentation, and leaves a manifest of what its numbers mean.
//!
//! Several processes of a parallel build do this at once; they share only a locked counter file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use parlens_syntax::{SourceFile, Unit, tidy};
use serde::{Deserialize, Serialize};

use crate::compiler::{Argument, reading_flags};
use crate::instrument::{FUNCTION_MARK, FunctionMap, instrument};

/// The most sites and loops that the probe can number.
const LIMITS: [u32; 2] = [1 << 22, 1 << 17];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub source: PathBuf,
    pub folder: PathBuf,
    pub compiler: PathBuf,
    pub flags: Vec<String>,
    /// Every file that went into it.
    pub inputs: BTreeSet<PathBuf>,
    pub functions: Vec<FunctionMap>,
    /// The functions that had to be compiled as they are.
    pub skipped: Vec<String>,
}

/// One compilation. `flags` hold no inputs, no output and no `-c`.
pub(crate) struct Compilation<'a> {
    pub scratch: &'a Path,
    pub compiler: &'a Path,
    pub folder: &'a Path,
    pub flags: &'a [Argument],
    pub source: &'a str,
    pub object: &'a Path,
}

/// Reserves numbers for sites and loops, and returns the first of each.
fn reserve(scratch: &Path, wanted: [u32; 2]) -> Result<[u32; 2]> {
    let mut file = File::options().read(true).write(true).create(true).truncate(false).open(scratch.join("numbers"))?;
    file.lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let first: [u32; 2] = serde_json::from_str(&text).unwrap_or_default();
    let next = [0, 1].map(|at| first[at].saturating_add(wanted[at]));
    ensure!(
        next[0] <= LIMITS[0] && next[1] <= LIMITS[1],
        "the build has more than {} accesses or {} loops; profile a part of it",
        LIMITS[0],
        LIMITS[1]
    );
    file.rewind()?;
    file.write_all(serde_json::to_string(&next)?.as_bytes())?;
    Ok(first)
}

/// The files that the line markers of preprocessed text name.
fn inputs(text: &[u8], folder: &Path) -> BTreeSet<PathBuf> {
    let name = |line: &[u8]| Some(line.strip_prefix(b"# ")?.split(|&byte| byte == b'"').nth(1)?.to_vec());
    let names: BTreeSet<Vec<u8>> = text.split(|&byte| byte == b'\n').filter_map(name).collect();
    names.iter().map(|name| tidy(&folder.join(std::ffi::OsStr::from_bytes(name)))).collect()
}

/// The instrumented functions that a compiler's errors lie in.
fn blamed(errors: &[u8]) -> BTreeSet<usize> {
    let errors = String::from_utf8_lossy(errors);
    errors.split(FUNCTION_MARK).skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

impl Compilation<'_> {
    fn run(&self, keep: impl Fn(&Argument) -> bool, more: &[&std::ffi::OsStr]) -> Result<Output> {
        let flags = self.flags.iter().filter(|argument| keep(argument)).flat_map(Argument::words);
        let output = Command::new(self.compiler).current_dir(self.folder).args(flags).args(more).output();
        output.with_context(|| format!("cannot run {}", self.compiler.display()))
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
        let unit = Unit::parse_preprocessed(SourceFile::new(&text, fs::read(&text)?));
        let mut functions = FunctionMap::of(&unit);
        let total = functions.last().map_or([0, 0], |last| {
            [last.first_site + last.sites.len() as u32, last.first_loop + last.loops.len() as u32]
        });
        let [first_site, first_loop] = reserve(self.scratch, total)?;
        functions.iter_mut().for_each(|map| {
            (map.first_site, map.first_loop) = (map.first_site + first_site, map.first_loop + first_loop)
        });
        let mut skipped = BTreeSet::new();
        let output = loop {
            fs::write(
                &text,
                instrument(&unit, &mut functions, &skipped, self.scratch.join("run").as_os_str().as_bytes()),
            )?;
            let suits = |argument: &Argument| {
                !argument.is_for_preprocessor()
                    && argument.flag().is_none_or(|flag| !flag.contains("pedantic") && !flag.starts_with("-g"))
            };
            let output =
                self.run(suits, &["-w".as_ref(), "-c".as_ref(), text.as_ref(), "-o".as_ref(), self.object.as_ref()])?;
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
        let manifest = Manifest {
            source: tidy(&self.folder.join(self.source)),
            folder: self.folder.into(),
            compiler: self.compiler.into(),
            flags: reading_flags(&self.flags.iter().flat_map(Argument::words).collect::<Vec<_>>()),
            inputs: inputs(&unit.files[0].text, self.folder),
            skipped: skipped.iter().filter_map(|&index| Some(functions.get(index)?.name.clone())).collect(),
            functions,
        };
        if output.status.success() {
            fs::write(text.with_extension("json"), serde_json::to_vec(&manifest)?)?;
        }
        Ok(output)
    }
}
