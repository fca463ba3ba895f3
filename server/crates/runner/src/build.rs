//! Builds a program in a scratch folder, from listed files or by the project's own command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use parlens_profile::{CompiledUnit, Profile};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::compile::{Compilation, Manifest};
use crate::compiler::{self, Argument};
use crate::mirror::{self, Mirror};
use crate::shim::{self, LIBRARY, SYSTEM_LIBRARIES};

/// How to build and run the program.
#[derive(Clone, Debug)]
pub enum Target {
    Files {
        files: Vec<PathBuf>,
        flags: Vec<String>,
        arguments: Vec<String>,
    },
    /// Shell commands.
    Commands {
        build: String,
        run: String,
    },
}

/// The runtimes that the binary carries.
#[derive(Clone, Copy)]
pub struct Runtimes {
    pub library: &'static [u8],
    /// Each header's name and text.
    pub headers: &'static [(&'static str, &'static str)],
}

pub struct Setting<'a> {
    pub target: &'a Target,
    pub root: &'a Path,
    /// Where the commands run, and what relative paths start from.
    pub folder: &'a Path,
    pub runtimes: Runtimes,
    /// Told what is being done.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// A built program. Its files go when it is dropped.
pub struct Build<'a> {
    pub(crate) setting: &'a Setting<'a>,
    _scratch: TempDir,
    pub(crate) scratch: PathBuf,
    mirror: Option<Mirror>,
    instrumented: bool,
    pub(crate) manifests: Vec<Manifest>,
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        if let Err(error) = mirror::restore(&self.scratch.join("kept"), Path::new("/")) {
            (self.setting.progress)(&format!(
                "warning: an output outside the project was not restored, so rebuild it: {error}"
            ));
        }
    }
}

fn words_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).trim_end().to_string()
}

impl<'a> Build<'a> {
    /// Builds the program with the probe, or just as it is.
    pub fn new(setting: &'a Setting<'a>, instrumented: bool) -> Result<Build<'a>> {
        let temporary =
            tempfile::Builder::new().prefix("parlens-").tempdir().context("cannot make a temporary folder")?;
        let scratch = fs::canonicalize(temporary.path())?;
        ["units", "run", "include"].iter().try_for_each(|name| fs::create_dir(scratch.join(name)))?;
        crate::cache::Cache::attach(&scratch, setting.root)?;
        fs::write(scratch.join(LIBRARY), setting.runtimes.library)?;
        setting
            .runtimes
            .headers
            .iter()
            .try_for_each(|(name, text)| fs::write(scratch.join("include").join(name), text))?;
        let mut build =
            Build { setting, _scratch: temporary, scratch, mirror: None, instrumented, manifests: Vec::new() };
        match setting.target {
            Target::Files { files, flags, .. } => build.listed(files, flags)?,
            Target::Commands { build: command, .. } => build.by_command(command)?,
        }
        for entry in fs::read_dir(build.scratch.join("units"))?.flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "json") {
                let mut manifest: Manifest = serde_json::from_slice(&fs::read(entry.path())?)?;
                manifest.source = build.outside(&manifest.source);
                build.manifests.push(manifest);
            }
        }
        build.manifests.sort_by(|a, b| a.source.cmp(&b.source));
        let advice = "check that it builds the program, with gcc or clang, from files inside the project";
        ensure!(!instrumented || !build.manifests.is_empty(), "the build compiled no C file; {advice}");
        Ok(build)
    }

    fn outside(&self, path: &Path) -> PathBuf {
        self.mirror.as_ref().map_or_else(|| path.into(), |mirror| mirror.outside(path))
    }

    fn listed(&self, files: &[PathBuf], flags: &[String]) -> Result<()> {
        let (compiler, folder, scratch) = (compiler::default_compiler()?, self.setting.folder, &self.scratch);
        let include = ["-idirafter".into(), scratch.join("include").to_string_lossy().into_owned()];
        let mut sources: Vec<String> = files.iter().map(|file| file.to_string_lossy().into_owned()).collect();
        let mut all = Argument::parse(&[&["-O2".into()], flags, &include].concat());
        all.retain(|argument| {
            sources.extend(
                matches!(argument, Argument::Input { is_c: true, .. }).then(|| argument.words()).into_iter().flatten(),
            );
            !matches!(argument, Argument::Input { is_c: true, .. }) && !matches!(argument.flag(), Some("-o" | "-c"))
        });
        let compiling: Vec<Argument> = all.iter().filter(|argument| argument.flag().is_some()).cloned().collect();
        let compile = |(index, source): (usize, &String)| {
            (self.setting.progress)(&format!("compiling {source}"));
            let object = scratch.join(format!("{index}.o"));
            let compilation =
                Compilation { scratch, compiler: &compiler, folder, flags: &compiling, source, object: &object };
            let output = if self.instrumented { compilation.instrumented() } else { compilation.plain() }?;
            ensure!(
                output.status.success(),
                "{source} does not compile:\n{}\nMend it, or pass the flags that it needs with --cflags.",
                words_of(&output)
            );
            Ok(object)
        };
        let objects: Vec<PathBuf> = sources.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        let link = |more: &[&str]| {
            let mut command = Command::new(&compiler);
            command.current_dir(folder).args(&objects).args(all.iter().flat_map(Argument::words)).args(more);
            command.arg(scratch.join(LIBRARY)).args(SYSTEM_LIBRARIES).arg("-o").arg(self.executable()).output()
        };
        let mut output = link(&[])?;
        if !output.status.success() && words_of(&output).contains("omp_") {
            output = link(&["-fopenmp"])?;
        }
        ensure!(
            output.status.success(),
            "the program does not link:\n{}\nList all of its C files, and pass its libraries with --cflags.",
            words_of(&output)
        );
        Ok(())
    }

    fn executable(&self) -> PathBuf {
        let name = match self.setting.target {
            Target::Files { files, .. } => files.first().and_then(|file| file.file_stem()),
            Target::Commands { .. } => None,
        };
        self.scratch.join("include").join(name.unwrap_or("program".as_ref())).with_extension("")
    }

    fn shell(&self, line: &str) -> Result<Command> {
        let mirror = self.mirror.as_ref().context("the project has not been copied")?;
        let folder = mirror.inside(self.setting.folder);
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(OsString::from_vec(mirror.redirect(line.as_bytes())))
            .current_dir(&folder)
            .env("PWD", folder);
        if self.instrumented {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let searched = std::iter::once(self.scratch.join("bin")).chain(std::env::split_paths(&path));
            // A cache must not hand instrumented objects to a later, ordinary build.
            command.env("PATH", std::env::join_paths(searched)?).env("CCACHE_DISABLE", "1");
            if let Some(compiler) = std::env::var_os("CC") {
                command.env("CC", OsString::from_vec(mirror.redirect(&compiler.into_vec())));
            }
        }
        Ok(command)
    }

    fn by_command(&mut self, line: &str) -> Result<()> {
        (self.setting.progress)("copying the project");
        shim::install(&self.scratch)?;
        let mirror = Mirror::create(&self.scratch, self.setting.root, self.instrumented)?;
        self.mirror = Some(mirror);
        (self.setting.progress)(&format!("building with `{line}`"));
        let output = self.shell(line)?.stdin(Stdio::null()).output().context("cannot run sh")?;
        if !output.status.success() {
            let words = self.mirror.iter().fold(words_of(&output), |words, mirror| mirror.outside_text(&words));
            bail!(
                "the build failed ({}):\n{words}\nCheck that `{line}` works by itself in {}.",
                output.status,
                self.setting.folder.display()
            );
        }
        Ok(())
    }

    /// The command that runs the program.
    pub(crate) fn command(&self) -> Result<Command> {
        match self.setting.target {
            Target::Commands { run, .. } => self.shell(run),
            Target::Files { arguments, .. } => {
                let mut command = Command::new(self.executable());
                command.args(arguments).current_dir(self.setting.folder);
                Ok(command)
            }
        }
    }

    /// The functions that could not be instrumented, with their files.
    pub fn skipped(&self) -> Vec<(&Path, &str)> {
        self.manifests
            .iter()
            .flat_map(|manifest| manifest.skipped.iter().map(|name| (manifest.source.as_path(), name.as_str())))
            .collect()
    }

    /// How each file was compiled, as a profile without loops.
    pub fn description(&self) -> Result<Profile> {
        let relative = |path: &Path| path.strip_prefix(self.setting.root).unwrap_or(path).to_path_buf();
        let mut profile = Profile::default();
        let mut units = BTreeMap::new();
        for manifest in &self.manifests {
            let toolchain =
                format!("{} {}", manifest.compiler.display(), compiler::toolchain_flags(&manifest.flags).join(" "));
            if !profile.toolchains.contains_key(&toolchain) {
                profile.toolchains.insert(toolchain.clone(), compiler::toolchain(&manifest.compiler, &manifest.flags)?);
            }
            for input in &manifest.inputs {
                if let Some(text) =
                    Some(input).filter(|input| !self.outside(input).exists()).and_then(|input| fs::read(input).ok())
                {
                    profile
                        .generated
                        .insert(relative(&self.outside(input)), String::from_utf8_lossy(&text).into_owned());
                }
            }
            let own = self.scratch.join("include");
            let arguments = Argument::parse(&manifest.flags)
                .into_iter()
                .filter(|argument| argument.value_of("-idirafter") != own.to_str());
            let flags = arguments
                .flat_map(|argument| argument.words())
                .map(|flag| self.mirror.iter().fold(flag, |flag, mirror| mirror.outside_text(&flag)));
            let (path, folder) = (relative(&manifest.source), relative(&self.outside(&manifest.folder)));
            units.entry(path.clone()).or_insert(CompiledUnit {
                path,
                folder,
                flags: flags.collect(),
                toolchain,
                program: String::new(),
            });
        }
        let program = units.keys().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let label = format!(
            "{:016x}",
            std::hash::BuildHasher::hash_one(
                &std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default(),
                program
            )
        );
        profile.units = units.into_values().map(|unit| CompiledUnit { program: label.clone(), ..unit }).collect();
        Ok(profile)
    }
}
