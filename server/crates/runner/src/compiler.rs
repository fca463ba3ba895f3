//! What a gcc or clang command line means, and what such a compiler knows without being told.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use parlens_profile::{Toolchain, name};
use parlens_syntax::{Options, tidy};

pub use crate::argument::Argument;
pub use crate::flags::{is_unmodelled, reading_flags, toolchain_flags, with_response_files};

/// The programs that stand before a compiler, to cache or distribute its work.
const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "buildcache", "distcc", "icecc"];

/// Finds a program in the absolute folders of `PATH`.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute())).ok()?;
    which::which_in_global(name, Some(folders)).ok()?.next()
}

pub(crate) fn is_launcher(program: &Path) -> bool {
    LAUNCHERS.iter().any(|launcher| program.ends_with(launcher))
}

/// The words of `CC`, without a leading compiler cache, which has no use for builds that are made once.
fn named_compiler() -> Vec<String> {
    let line = name::text(std::env::var_os("CC").unwrap_or_default());
    let is_one_path = Path::new(&name::bytes(&line)).is_file();
    let words = shlex::split(&line).filter(|_| !is_one_path).unwrap_or_else(|| vec![line]);
    words.into_iter().skip_while(|word| is_launcher(word.as_ref())).collect()
}

/// The flags that follow the compiler in `CC`.
pub fn default_flags() -> Vec<String> {
    named_compiler().into_iter().skip(1).collect()
}

/// The user's own compiler: that of `CC`, or else the first of `cc`, `gcc` and `clang`.
pub fn default_compiler() -> Result<PathBuf> {
    if let [word, rest @ ..] = &named_compiler()[..] {
        ensure!(
            rest.first().is_none_or(|flag| flag.starts_with(['-', '@'])),
            "CC starts the compiler through `{word}`, which parlens does not know; put that command in a script, and name the script in CC"
        );
        let name = name::bytes(word);
        let found = if Path::new(&name).components().count() > 1 {
            std::path::absolute(&name).ok().filter(|file| file.is_file())
        } else {
            find_program(&name)
        };
        return found.with_context(|| format!("the compiler `{}`, which CC names, was not found", name.display()));
    }
    match ["cc", "gcc", "clang"].iter().find_map(|name| find_program(name.as_ref())) {
        Some(found) => Ok(found),
        None => {
            bail!("no C compiler was found; install gcc or clang (on Debian: apt-get install gcc), or name one in CC")
        }
    }
}

/// A compiler cannot build with OpenMP.
#[derive(Debug)]
pub(crate) struct NoOpenMp;

impl std::fmt::Display for NoOpenMp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(
            "the compiler's OpenMP library is missing; for clang install libomp (on Debian: apt-get install libomp-dev), for gcc libgomp, or name another compiler in CC",
        )
    }
}

/// Adds the cause to the error of a build, if the compiler's words show that it is a lack of OpenMP.
pub(crate) fn diagnosed(error: anyhow::Error) -> anyhow::Error {
    let names = ["-lomp", "libomp", "-lgomp", "libgomp", "omp.h", "-fopenmp"];
    let lacks = ["cannot find", "unable to find", "not found", "No such file", "unsupported option", "unrecognized"];
    let shows = |line: &str| [&names, &lacks].iter().all(|words| words.iter().any(|word| line.contains(word)));
    if format!("{error:#}").lines().any(shows) { error.context(NoOpenMp) } else { error }
}

/// Asks a compiler for its predefined macros and include folders.
pub fn toolchain(compiler: &Path, flags: &[String]) -> Result<Toolchain> {
    let mut command = crate::journal::command(compiler);
    command
        .args(toolchain_flags(flags))
        .args(["-E", "-dM", "-v", "-x", "c", "-"])
        .env("LC_ALL", "C")
        .stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run {}", compiler.display()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    let complaints = || log.lines().filter(|line| line.contains("error")).collect::<Vec<_>>().join("\n");
    ensure!(
        output.status.success(),
        "{} refused the flags {}:\n{}",
        compiler.display(),
        toolchain_flags(flags).join(" "),
        complaints()
    );
    let listed =
        log.lines().skip_while(|line| !line.starts_with("#include <")).skip(1).map_while(|line| line.strip_prefix(' '));
    let include_folders =
        listed.map(|folder| std::fs::canonicalize(folder).unwrap_or_else(|_| folder.into())).collect();
    Ok(Toolchain { macros: String::from_utf8_lossy(&output.stdout).into_owned(), include_folders })
}

/// What the front end needs to read a file as a compiler with these flags in `folder` would.
pub fn options(flags: &[String], folder: &Path, toolchain: &Toolchain) -> Options {
    let arguments = Argument::parse(&reading_flags(flags));
    let prelude = crate::flags::dialect(&arguments, &toolchain.macros).directive() + &toolchain.macros;
    let mut options = Options { prelude, ..Options::default() };
    if toolchain.macros.contains("__clang__") {
        options.prelude += "#define __has_feature(x) 0\n#define __has_extension(x) 0\n";
    }
    let (mut includes, mut late) = (String::new(), Vec::new());
    for argument in arguments {
        let Argument::Flag(flag, Some(value)) = argument else { continue };
        let path = tidy(&folder.join(name::bytes(&value)));
        match flag.as_str() {
            "-D" => {
                let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
                options.prelude += &format!("#define {name} {body}\n");
            }
            "-U" => options.prelude += &format!("#undef {value}\n"),
            "-I" if !toolchain.include_folders.contains(&path) => options.folders.push(path),
            "-iquote" => options.quote_folders.push(path),
            "-isystem" => options.system_folders.push(path),
            "-idirafter" => late.push(path),
            "-include" | "-imacros" => {
                let path = path.display();
                includes += &format!(
                    "#if __has_include(\"{path}\")\n#include \"{path}\"\n#else\n#include \"{value}\"\n#endif\n"
                );
            }
            _ => {}
        }
    }
    options.prelude += &includes;
    options.system_folders.extend(toolchain.include_folders.iter().cloned().chain(late));
    options
}

/// Whether a source file has an OpenMP directive that starts threads or speaks of them.
pub fn has_openmp(text: &[u8]) -> bool {
    static DIRECTIVE: std::sync::LazyLock<Option<regex::bytes::Regex>> = std::sync::LazyLock::new(|| {
        regex::bytes::Regex::new(
            r#"(?m-u)(?:^[ \t]*#[ \t]*pragma[ \t]+|_Pragma[ \t]*\([ \t]*")omp[ \t]+(?:[a-ce-rt-z]|s[^i]|sin)"#,
        )
        .ok()
    });
    DIRECTIVE.as_ref().is_some_and(|directive| directive.is_match(text))
}
