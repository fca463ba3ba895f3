//! Builds a program in a scratch folder, from listed files or by the project's own command.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use parlens_analysis::Patch;
use parlens_profile::{Advice, CompiledUnit, Profile, Sentence, name};
use rayon::prelude::*;
use siphasher::sip::SipHasher13;
use tempfile::TempDir;

use crate::argument::Argument;
use crate::compile::{Compilation, Manifest, compiler_call};
use crate::compiler::{self};
use crate::journal::{self, Backup};
use crate::measure::process::{Ending, Supervision};
use crate::measure::written::Inventory;
use crate::mirror::{self, Mirror};
use crate::order::{Order, Step, Target};
use crate::shim::{self, LIBRARY, SYSTEM_LIBRARIES};
use crate::usage::Usage;

/// One date for all isolated builds, so that `__DATE__` and `__TIME__` do not tell them apart.
static BUILD_DATE: LazyLock<String> = LazyLock::new(|| {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().to_string();
    std::env::var("SOURCE_DATE_EPOCH").unwrap_or_else(|_| now())
});

/// What a program needs to run many times in a copy of the project, away from the terminal.
#[derive(Clone, Copy)]
pub struct Isolation<'a> {
    /// The file that each run gets as its standard input.
    pub input: &'a Path,
    /// Set when the user asks to stop.
    pub interrupt: &'a AtomicBool,
}

#[derive(Clone, Copy)]
pub enum Recipe<'p> {
    Plain,
    Instrumented,
    /// With these edits, and OpenMP switched on.
    Edited(&'p Patch<'p>),
    /// With these edits, and the flags as they are.
    Moved(&'p Patch<'p>),
    /// On the bundled STM runtime in place of the project's own, and if `counted`, reporting its basic blocks there.
    Bundled {
        edits: Option<&'p Patch<'p>>,
        counted: bool,
    },
}

/// A built program. Its files go when it is dropped.
pub struct Build<'a> {
    pub(crate) order: Order<'a>,
    /// What the build and its runs overwrite outside the copy.
    pub(crate) backup: Backup,
    _scratch: TempDir,
    pub(crate) scratch: PathBuf,
    mirror: Option<Mirror>,
    instrumented: bool,
    isolation: Option<Isolation<'a>>,
    inventory: Mutex<Inventory>,
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) has_crashed: AtomicBool,
}

fn words_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).trim_end().to_string()
}

/// What becomes of a program's own OpenMP directives.
enum Teams {
    ByFlags,
    SwitchedOn,
    LeftOut,
}

/// A file's path with the links in its folder resolved, as `check` names it.
fn through_links(file: &Path) -> PathBuf {
    let folder = file.parent().and_then(|folder| fs::canonicalize(folder).ok());
    folder.zip(file.file_name()).map_or_else(|| file.into(), |(folder, name)| folder.join(name))
}

/// What stands for the program of these files in a stored profile. It must never change.
fn label<'p>(files: impl Iterator<Item = &'p PathBuf>) -> String {
    let names = Vec::from_iter(files.map(|path| path.to_string_lossy())).join(" ");
    format!("{:016x}", SipHasher13::new().hash(&[names.as_bytes(), &[0xff]].concat()))
}

impl<'a> Build<'a> {
    /// Builds the program with the probe, or just as it is.
    pub fn of(order: Order<'a>, instrumented: bool) -> Result<Build<'a>> {
        Build::make(order, None, if instrumented { Recipe::Instrumented } else { Recipe::Plain })
    }

    /// Builds the program with the probe, and with its OpenMP directives left out.
    pub fn without_teams(order: Order<'a>) -> Result<Build<'a>> {
        Build::make_with(order, None, Recipe::Instrumented, Teams::LeftOut)
    }

    /// Builds a program that also runs in a copy of the project, so that what it writes stays there.
    pub fn in_copy(order: Order<'a>, isolation: Isolation<'a>, recipe: Recipe) -> Result<Build<'a>> {
        let mut build = Build::make(order, Some(isolation), recipe)?;
        ensure!(
            build.backup.is_empty(),
            "the build writes outside the project {}, where its variants would overwrite each other; put a parlens.toml in a folder that holds its outputs too",
            order.root.display()
        );
        build.inventory = Inventory::of(&build.scratch.join(mirror::BASE)).into();
        Ok(build)
    }

    fn make(order: Order<'a>, isolation: Option<Isolation<'a>>, recipe: Recipe) -> Result<Build<'a>> {
        // An OpenMP program is profiled on its threads, if the compiler can build it so.
        let lacks_openmp = match (order.target, recipe) {
            (Target::Files { files, flags, .. }, Recipe::Instrumented) => {
                let has_openmp =
                    |file: &PathBuf| fs::read(order.folder.join(file)).is_ok_and(|text| compiler::has_openmp(&text));
                !flags.iter().any(|flag| flag.starts_with("-fopenmp") || flag == "-fno-openmp")
                    && files.iter().any(has_openmp)
            }
            _ => false,
        };
        let on_threads = lacks_openmp.then(|| Build::make_with(order, isolation, recipe, Teams::SwitchedOn));
        on_threads.filter(Result::is_ok).unwrap_or_else(|| Build::make_with(order, isolation, recipe, Teams::ByFlags))
    }

    fn make_with(
        order: Order<'a>,
        isolation: Option<Isolation<'a>>,
        recipe: Recipe,
        teams: Teams,
    ) -> Result<Build<'a>> {
        let instrumented = matches!(recipe, Recipe::Instrumented);
        let temporary =
            tempfile::Builder::new().prefix("build-").tempdir().context("cannot make a temporary folder")?;
        let scratch = fs::canonicalize(temporary.path())?;
        ["units", "run", "include", "tmp"].iter().try_for_each(|name| fs::create_dir(scratch.join(name)))?;
        let mut added = Vec::new();
        match teams {
            Teams::ByFlags => {}
            Teams::SwitchedOn => added.push("-fopenmp".to_string()),
            Teams::LeftOut => fs::write(scratch.join(crate::compile::NO_TEAMS), "")?,
        }
        let backup = Backup::new().context("cannot make a folder for backups")?;
        std::os::unix::fs::symlink(backup.folder(), scratch.join(mirror::BACKUP))?;
        crate::cache::Cache::attach(&scratch, order.root)?;
        fs::write(scratch.join(LIBRARY), order.runtimes.library)?;
        order
            .runtimes
            .headers
            .iter()
            .try_for_each(|(name, text)| fs::write(scratch.join("include").join(name), text))?;
        let mut build = Build {
            order,
            backup,
            _scratch: temporary,
            scratch,
            mirror: None,
            instrumented,
            isolation,
            inventory: Mutex::default(),
            manifests: Vec::new(),
            has_crashed: AtomicBool::new(false),
        };
        if isolation.is_some() || matches!(order.target, Target::Commands { .. }) {
            build.announce(Step::Copying);
            let annexes = match order.target {
                Target::Commands { build, .. } => crate::annex::find(order.root, order.folder, build),
                Target::Files { .. } => Vec::new(),
            };
            build.mirror = Some(Mirror::create(&build.scratch, order.root, &annexes, build.uses_shims())?);
        }

        if let (
            Recipe::Edited(patch) | Recipe::Moved(patch) | Recipe::Bundled { edits: Some(patch), .. },
            Some(mirror),
        ) = (recipe, &build.mirror)
        {
            patch.files().iter().try_for_each(|(file, text)| mirror.replace(&file.path, text))?;
            if patch.edits().iter().any(|edit| edit.includes_runtime()) {
                shim::add_runtime(&build.scratch)?;
            }
            added.extend(matches!(recipe, Recipe::Edited(_)).then(|| "-fopenmp".to_string()));
        }
        if let Recipe::Bundled { counted, .. } = recipe {
            shim::use_bundled_stm(&build.scratch, counted)?;
        }
        if !instrumented {
            shim::only_add(&build.scratch, &added)?;
        }
        match order.target {
            Target::Files { files, flags, .. } => build.listed(files, &[&flags[..], &added].concat()),
            Target::Commands { build: command, .. } => build.by_command(command),
        }
        .map_err(compiler::diagnosed)?;
        for entry in fs::read_dir(build.scratch.join("units"))?.flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "json") {
                let mut manifest: Manifest = serde_json::from_slice(&fs::read(entry.path())?)?;
                manifest.source = through_links(&build.outside(&manifest.source));
                build.manifests.push(manifest);
            }
        }
        build.manifests.sort_by(|a, b| a.source.cmp(&b.source));
        let advice = "check that it builds the program, with gcc or clang, from files inside the project";
        ensure!(!instrumented || !build.manifests.is_empty(), "the build compiled no C file; {advice}");
        Ok(build)
    }

    fn uses_shims(&self) -> bool {
        matches!(self.order.target, Target::Commands { .. })
    }

    /// Isolated builds come in numbers, and their caller says what each is for.
    fn announce(&self, step: Step) {
        if self.isolation.is_none() {
            self.order.listener.hear(step);
        }
    }

    pub(crate) fn inside(&self, path: &Path) -> PathBuf {
        self.mirror.as_ref().map_or_else(|| path.into(), |mirror| mirror.inside(path))
    }

    /// A flag or an argument, with its paths into the project pointed at the copy.
    fn redirected(&self, word: &str) -> String {
        let redirect = |mirror: &Mirror| name::text(OsString::from_vec(mirror.redirect(&name::bytes(word).into_vec())));
        self.mirror.as_ref().map_or_else(|| word.into(), redirect)
    }

    /// Takes the scratch folder's name out of a run's output, since each build has another.
    pub(crate) fn forget_place(&self, output: &mut Vec<u8>) {
        let name = regex::escape(&self.scratch.to_string_lossy());
        if let Ok(place) = regex::bytes::Regex::new(&format!("{name}(?:/{})?", mirror::BASE))
            && place.is_match(output)
        {
            *output = place.replace_all(output, b"").into_owned();
        }
    }

    /// The files that the last run wrote in the copy, by their places in the project. The copy is put back.
    pub(crate) fn written(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let mut inventory = self.inventory.lock().unwrap_or_else(PoisonError::into_inner);
        inventory.collect(&self.scratch.join(mirror::BASE), |path| self.outside(path))
    }

    /// Runs an isolated program once, without showing its output. `None` if it is not isolated.
    pub(crate) fn run_supervised(&self) -> Option<Result<Usage>> {
        let (interrupt, log) = (self.isolation?.interrupt, Path::new("/dev/null"));
        let supervision = Supervision { interrupt, limit: Duration::MAX, stutter: None, logs: [log, log] };
        Some(self.command().and_then(|mut command| supervision.run(&mut command)).and_then(|(ending, wall)| {
            let succeeded = matches!(ending, Ending::Exited(status) if status.success());
            ensure!(
                succeeded,
                Sentence::from("the program failed under the profiler; ") + Advice::Profile + " shows what it prints"
            );
            Ok(Usage { cpu: Duration::ZERO, wall, peak_bytes: 0 })
        }))
    }

    pub(crate) fn outside(&self, path: &Path) -> PathBuf {
        self.mirror.as_ref().map_or_else(|| path.into(), |mirror| mirror.outside(path))
    }

    fn listed(&self, files: &[PathBuf], flags: &[String]) -> Result<()> {
        let (compiler, folder, scratch) =
            (compiler::default_compiler()?, &self.inside(self.order.folder), &self.scratch);
        let flags = compiler::with_response_files(&[&compiler::default_flags(), flags].concat(), self.order.folder);
        let flags: &[String] = &flags.iter().map(|flag| self.redirected(flag)).collect::<Vec<_>>();
        // A file is named as the user named it, unless that name would not lead into the copy.
        let place = |file: &PathBuf| match &self.mirror {
            Some(mirror) if file.is_absolute() || !self.order.folder.starts_with(self.order.root) => {
                mirror.inside(&parlens_syntax::tidy(&self.order.folder.join(file)))
            }
            _ => file.clone(),
        };
        let include = ["-idirafter".into(), scratch.join("include").to_string_lossy().into_owned()];
        let mut sources: Vec<String> = files.iter().map(|file| name::text(place(file))).collect();
        let (first, linked) = shim::bundled_stm_flags(scratch, &compiler);
        let mut all = Argument::parse(&[&["-O2".into()], &first[..], flags, &include].concat());
        all.retain(|argument| {
            sources.extend(
                matches!(argument, Argument::Input { is_c: true, .. }).then(|| argument.words()).into_iter().flatten(),
            );
            !matches!(argument, Argument::Input { is_c: true, .. }) && !matches!(argument.flag(), Some("-o" | "-c"))
        });
        let compiling: Vec<Argument> = all.iter().filter(|argument| argument.flag().is_some()).cloned().collect();
        let compile = |(index, source): (usize, &String)| {
            let source = &PathBuf::from(name::bytes(source));
            self.announce(Step::Compiling(source.clone()));
            let object = scratch.join(format!("{index}.o"));
            let compilation =
                Compilation { scratch, compiler: &compiler, folder, flags: &compiling, source, object: &object };
            let output = match (self.instrumented, self.isolation) {
                (true, _) => compilation.instrumented()?,
                (false, None) => compilation.plain()?,
                (false, Some(_)) => {
                    let mut command = compiler_call(&compiler, scratch);
                    command.current_dir(folder).env("SOURCE_DATE_EPOCH", &*BUILD_DATE);
                    command.args(compiling.iter().flat_map(Argument::words).map(name::bytes));
                    command.args(["-c", "-x", "c"]).arg(source).arg("-o");
                    command.arg(&object).output().with_context(|| format!("cannot run {}", compiler.display()))?
                }
            };
            ensure!(
                output.status.success(),
                Sentence::from(format!("{} does not compile:\n{}\n", source.display(), words_of(&output)))
                    + "Mend it, or pass the flags that it needs "
                    + Advice::WithFlags
                    + "."
            );
            Ok(object)
        };
        let objects: Vec<PathBuf> = sources.par_iter().enumerate().map(compile).collect::<Result<_>>()?;
        let link = |more: &[&str]| {
            let mut command = compiler_call(&compiler, scratch);
            command
                .current_dir(folder)
                .args(&linked)
                .args(&objects)
                .args(all.iter().flat_map(Argument::words).map(name::bytes))
                .args(more);
            command.arg(scratch.join(LIBRARY)).args(SYSTEM_LIBRARIES).arg("-o").arg(self.executable()).output()
        };
        let mut output = link(&[])?;
        if !output.status.success() && words_of(&output).contains("omp_") {
            output = link(&["-fopenmp"])?;
        }
        ensure!(
            output.status.success(),
            Sentence::from(format!("the program does not link:\n{}\n", words_of(&output)))
                + "List all of its C files, and pass its libraries "
                + Advice::WithFlags
                + "."
        );
        Ok(())
    }

    fn executable(&self) -> PathBuf {
        let name = match self.order.target {
            Target::Files { files, .. } => files.first().and_then(|file| file.file_stem()),
            Target::Commands { .. } => None,
        };
        self.scratch.join("include").join(name.unwrap_or("program".as_ref())).with_extension("")
    }

    pub(crate) fn shell(&self, line: &str) -> Result<Command> {
        let mirror = self.mirror.as_ref().context("the project has not been copied")?;
        let folder = mirror.inside(self.order.folder);
        let mut command = journal::command("sh");
        command
            .arg("-c")
            .arg(OsString::from_vec(mirror.redirect(line.as_bytes())))
            .current_dir(&folder)
            .env("PWD", folder);
        if self.isolation.is_some() {
            command.env("SOURCE_DATE_EPOCH", &*BUILD_DATE);
        }
        if self.uses_shims() {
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

    fn by_command(&self, line: &str) -> Result<()> {
        shim::install(&self.scratch)?;
        self.announce(Step::Building(line.into()));
        let output = self
            .shell(line)?
            .env("TMPDIR", self.scratch.join("tmp"))
            .stdin(Stdio::null())
            .output()
            .context("cannot run sh")?;
        if !output.status.success() {
            let words = self.mirror.iter().fold(words_of(&output), |words, mirror| mirror.outside_text(&words));
            bail!(
                "the build failed ({}):\n{words}\nCheck that `{line}` works by itself in {}.",
                output.status,
                self.order.folder.display()
            );
        }
        Ok(())
    }

    /// The command that runs the program.
    pub(crate) fn command(&self) -> Result<Command> {
        let mut command = match self.order.target {
            Target::Commands { run, .. } => self.shell(run)?,
            Target::Files { arguments, .. } => {
                let (mut command, folder) = (journal::command(self.executable()), self.inside(self.order.folder));
                command
                    .args(arguments.iter().map(|word| self.redirected(word)))
                    .current_dir(&folder)
                    .env("PWD", folder);
                command
            }
        };
        // One thread would show no race.
        if self.instrumented
            && std::env::var_os("OMP_NUM_THREADS").is_none()
            && std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1)
        {
            command.env("OMP_NUM_THREADS", "2");
        }
        if let Some(isolation) = self.isolation {
            command.stdin(fs::File::open(isolation.input)?);
        }
        Ok(command)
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
        let relative = |path: &Path| path.strip_prefix(self.order.root).unwrap_or(path).to_path_buf();
        let mut profile = Profile::default();
        let mut units = BTreeMap::new();
        for manifest in &self.manifests {
            let toolchain =
                format!("{} {}", manifest.compiler.display(), compiler::toolchain_flags(&manifest.flags).join(" "));
            if !profile.toolchains.contains_key(&toolchain) {
                profile.toolchains.insert(toolchain.clone(), compiler::toolchain(&manifest.compiler, &manifest.flags)?);
            }
            for input in &Vec::from_iter(manifest.inputs.iter().map(|input| PathBuf::from(name::bytes(input)))) {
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
        let label = label(units.keys());
        profile.units = units.into_values().map(|unit| CompiledUnit { program: label.clone(), ..unit }).collect();
        Ok(profile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_the_one_that_earlier_releases_stored() {
        assert_eq!(label(["a.c".into(), "lib/b.c".into()].iter()), "8654df2fbf223689");
    }
}
