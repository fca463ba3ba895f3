//! Stands in for the compiler during the project's own build.
//!
//! Scripts named like the compilers come first in `PATH`, and call `parlens __compile`. That
//! instruments each C file, and adds the probe to each link; or, for a build that is to be timed,
//! it only adds flags.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use parlens_profile::name;

use crate::argument::Argument;
use crate::compile::Compilation;
use crate::compiler::is_launcher;
pub use crate::script::COMMAND;
use crate::script::{NAME_PATTERN, write_script};
use crate::{mirror, tools};

pub(crate) const LIBRARY: &str = "libparlens.a";
pub(crate) const SYSTEM_LIBRARIES: [&str; 3] = ["-lpthread", "-lm", "-ldl"];
/// The file whose presence turns instrumentation off, and which lists the flags to add.
const ADDED_FLAGS: &str = "added-flags";
/// The folder whose presence puts the bundled STM first. It holds `stm.h` alone, since a project's `tm.h` builds on that.
const BUNDLED_STM: &str = "bundled-stm";
/// The file in it whose presence has basic blocks counted.
const COUNTED: &str = "counted";

/// The file whose presence adds the bundled headers and library after all that the build names.
const WITH_RUNTIME: &str = "with-runtime";

/// Writes a script for each compiler in `PATH` and each of the other [`tools`], and returns their folder.
pub(crate) fn install(scratch: &Path) -> Result<PathBuf> {
    let (folder, is_compiler) =
        (scratch.join("bin"), regex::Regex::new(&format!("^(?:{NAME_PATTERN}|{})$", tools::NAME_PATTERN))?);
    fs::create_dir_all(&folder)?;
    let searched: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute())
        .collect();
    for entry in searched.iter().filter_map(|searched| fs::read_dir(searched).ok()).flatten().flatten() {
        let script = folder.join(entry.file_name());
        // A cache that goes by a compiler's name would call the script back, without end.
        let is_cache = || fs::canonicalize(entry.path()).is_ok_and(|real| is_launcher(&real));
        if is_compiler.is_match(&entry.file_name().to_string_lossy()) && !script.exists() && !is_cache() {
            write_script(scratch, &script, &entry.path())?;
        }
    }
    Ok(folder)
}

/// Makes the scripts pass every compilation on as it is, with these flags added.
pub(crate) fn only_add(scratch: &Path, flags: &[String]) -> Result<()> {
    Ok(fs::write(scratch.join(ADDED_FLAGS), flags.join("\n"))?)
}

pub(crate) fn add_runtime(scratch: &Path) -> Result<()> {
    Ok(fs::write(scratch.join(WITH_RUNTIME), "")?)
}

pub(crate) fn use_bundled_stm(scratch: &Path, counted: bool) -> Result<()> {
    let folder = scratch.join(BUNDLED_STM);
    fs::create_dir(&folder)?;
    fs::copy(scratch.join("include/stm.h"), folder.join("stm.h"))?;
    Ok(if counted { fs::write(folder.join(COUNTED), "") } else { Ok(()) }?)
}

/// What must come first in every call of the compiler, and first in a link, after [`use_bundled_stm`].
pub(crate) fn bundled_stm_flags(scratch: &Path, compiler: &Path) -> (Vec<String>, Vec<String>) {
    let (folder, mut always, mut linking) = (scratch.join(BUNDLED_STM), Vec::new(), Vec::new());
    if folder.exists() {
        always.push(format!("-I{}", folder.display()));
        linking.extend(["-Wl,-u,parlens_stm_block".into(), scratch.join(LIBRARY).to_string_lossy().into_owned()]);
    }
    if folder.join(COUNTED).exists() {
        always.extend(["-DPARLENS_STM_CENSUS", "-fsanitize-coverage=trace-pc"].map(String::from));
        linking.push("-Wl,--defsym=__sanitizer_cov_trace_pc=parlens_stm_block".into());
        let is_clang = |path: PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("clang"));
        if fs::canonicalize(compiler).is_ok_and(is_clang) {
            always.extend(["-fsanitize-coverage=no-prune", "-fno-sanitize-link-runtime"].map(String::from));
        }
    }
    (always, linking)
}

fn forward(compiler: &Path, words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<u8> {
    let status = Command::new(compiler)
        .args(words.into_iter().map(name::bytes))
        .status()
        .with_context(|| format!("cannot run {}", compiler.display()))?;
    Ok(status.code().map_or(1, |code| code as u8))
}

/// Does what `compiler` would with these arguments, instrumented, and gives its exit status.
pub fn run(scratch: &Path, compiler: &Path, words: &[String]) -> Result<u8> {
    let folder = std::env::current_dir()?;
    let protect = |output: &str| mirror::protect(scratch, &folder.join(name::bytes(output)));
    if let Some(outputs) = tools::outputs(compiler, words, &folder) {
        outputs.iter().try_for_each(|output| mirror::protect(scratch, output))?;
        return forward(compiler, words);
    }
    let arguments = Argument::parse(&crate::flags::with_response_files(words, &folder));
    let has =
        |flags: &[&str]| arguments.iter().any(|argument| argument.flag().is_some_and(|flag| flags.contains(&flag)));
    let inputs = || arguments.iter().filter(|argument| argument.flag().is_none());
    for output in arguments.iter().filter_map(|argument| argument.value_of("-o").or(argument.value_of("-MF"))) {
        protect(output)?;
        if has(&["-MD", "-MMD"]) && !has(&["-MF"]) {
            protect(&name::text(Path::new(output).with_extension("d")))?;
        }
    }
    if let Ok(added) = fs::read_to_string(scratch.join(ADDED_FLAGS)) {
        // Without an input the compiler is only being asked something, and a flag would make it link.
        let added = added.lines().filter(|_| inputs().next().is_some());
        let (mut first, linking) = inputs().next().map(|_| bundled_stm_flags(scratch, compiler)).unwrap_or_default();
        let has_runtime = inputs().next().is_some() && scratch.join(WITH_RUNTIME).exists();
        let links =
            (has_runtime || !linking.is_empty()) && !has(&["-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", "-r"]);
        let [include, library] = ["include", LIBRARY].map(|name| scratch.join(name).to_string_lossy().into_owned());
        let runtime = ["-idirafter", &include, "-x", "none", &library];
        let added = added.chain(runtime.into_iter().take(if !has_runtime {
            0
        } else if links {
            5
        } else {
            2
        }));
        first.extend(linking.into_iter().filter(|_| links));
        let libraries = SYSTEM_LIBRARIES.into_iter().filter(|_| links);
        return forward(compiler, first.iter().chain(words).map(String::as_str).chain(added).chain(libraries));
    }
    // A compiler cache or driver may call a compiler again, and configuration probes need no profile.
    let is_probe = |text: &str| {
        ["CMakeScratch", "CMakeTmp", "CompilerId", "conftest", "CompilerABI", "meson-private"]
            .iter()
            .any(|mark| text.contains(mark))
    };
    let probes = is_probe(&folder.to_string_lossy())
        || inputs().flat_map(Argument::words).any(|path| is_probe(&path) || path.ends_with(".h"));
    if inputs().next().is_none()
        || has(&["-E", "-S", "-M", "-MM", "-fsyntax-only", "-###", "-"])
        || probes
        || inputs().any(|input| input.words()[0].starts_with(&*scratch.join("units").to_string_lossy()))
    {
        return forward(compiler, words);
    }
    let (links, output) = (!has(&["-c"]), arguments.iter().rev().find_map(|argument| argument.value_of("-o")));
    let is_cpp = compiler.file_name().is_some_and(|name| name.to_string_lossy().contains("++"));
    let flags: Vec<Argument> = arguments
        .iter()
        .filter(|argument| argument.flag().is_some_and(|flag| !matches!(flag, "-c" | "-o" | "-x")))
        .cloned()
        .collect();
    let (mut rest, mut other_inputs) = (Vec::new(), false);
    for argument in &arguments {
        let (Argument::Input { path, is_c: true }, false) = (argument, is_cpp) else {
            other_inputs |= argument.flag().is_none();
            rest.extend(argument.words().into_iter().filter(|_| argument.value_of("-x") != Some("c")));
            continue;
        };
        let source = &PathBuf::from(name::bytes(path));
        let object = match output {
            _ if links => tempfile::Builder::new().suffix(".o").tempfile_in(scratch.join("units"))?.keep()?.1,
            Some(output) => name::bytes(output).into(),
            None => Path::new(source.file_name().unwrap_or_default()).with_extension("o"),
        };
        mirror::protect(scratch, &folder.join(&object))?;
        let done = Compilation { scratch, compiler, folder: &folder, flags: &flags, source, object: &object }
            .instrumented()?;
        std::io::stderr().write_all(&done.stderr)?;
        if !done.status.success() {
            return Ok(1);
        }
        rest.extend(links.then(|| object.to_string_lossy().into_owned()));
    }
    if links && !has(&["-r"]) {
        protect(output.unwrap_or("a.out"))?;
        rest.extend(
            ["-x", "none", &scratch.join(LIBRARY).to_string_lossy()]
                .into_iter()
                .chain(SYSTEM_LIBRARIES)
                .map(String::from),
        );
    }
    if links || other_inputs { forward(compiler, rest) } else { Ok(0) }
}
