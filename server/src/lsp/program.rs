//! Finds the program that a document belongs to. If `parlens.toml` does not say how that is built and run, the user
//! is asked, once, and the answer is saved there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parlens_driver::{ProgramConfig, Project, write_atomically};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types as lsp;

use super::backend::Backend;
use crate::embedded::RUNTIMES;

#[derive(Serialize, Deserialize)]
struct Question {
    /// The document's path from the root, if it is a C file.
    file: Option<String>,
    /// The build command that the root's files suggest.
    build: Option<String>,
    /// An earlier answer, to start from.
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<Answer>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Answer {
    Commands {
        build: String,
        run: String,
    },
    Files {
        files: Vec<String>,
        #[serde(default)]
        args: String,
    },
}

impl Answer {
    fn of(program: &ProgramConfig) -> Option<Answer> {
        if let Some((build, run)) = program.build.clone().zip(program.run.clone()) {
            return Some(Answer::Commands { build, run });
        }
        let files = Vec::from_iter(program.files.iter().map(|file| file.display().to_string()));
        let args = shlex::try_join(program.args.iter().map(String::as_str)).ok()?;
        (!files.is_empty()).then_some(Answer::Files { files, args })
    }
}

enum AskProgram {}

impl lsp::request::Request for AskProgram {
    type Params = Question;
    type Result = Option<Answer>;
    const METHOD: &str = "parlens/program";
}

/// A program's table in the settings: `[programs."NAME"]`, or without a name `[program]`.
pub(super) struct Table(Option<String>);

impl Table {
    /// What tells a command of the binary to use it.
    pub fn argument(&self) -> Option<String> {
        self.0.as_ref().map(|name| format!("--program={name}"))
    }
}

/// Puts the answer into the settings, and keeps their comments and layout.
///
/// `main` tells whose commands they are, where that could be in doubt.
fn save(root: &Path, table: &Table, answer: Answer, main: Option<&Path>) -> Result<()> {
    let path = root.join("parlens.toml");
    let text = if path.exists() { std::fs::read_to_string(&path)? } else { String::new() };
    let mut settings: toml_edit::DocumentMut = text.parse()?;
    let program = match &table.0 {
        None => settings.entry("program").or_insert_with(toml_edit::table),
        Some(name) => {
            let programs = settings.entry("programs").or_insert_with(toml_edit::table);
            programs.as_table_mut().into_iter().for_each(|programs| programs.set_implicit(true));
            programs[name].or_insert(toml_edit::table())
        }
    };
    let outdated: &[&str] = match answer {
        Answer::Commands { build, run } => {
            ensure!(!build.trim().is_empty() && !run.trim().is_empty(), "it needs both a build and a run command");
            (program["build"], program["run"]) = (build.into(), run.into());
            main.into_iter().for_each(|main| program["main"] = main.display().to_string().into());
            &["files", "args"]
        }
        Answer::Files { files, args } => {
            let missing = files.iter().find(|file| !root.join(file).is_file());
            ensure!(
                missing.is_none() && !files.is_empty(),
                "there is no file `{}`",
                missing.map_or("", String::as_str)
            );
            let args = shlex::split(&args).context("a quote in the arguments is not closed")?;
            program["files"] = toml_edit::value(toml_edit::Array::from_iter(files));
            program["args"] = toml_edit::value(toml_edit::Array::from_iter(&args));
            if args.is_empty() { &["build", "run", "main", "args"] } else { &["build", "run", "main"] }
        }
    };
    program.as_table_like_mut().into_iter().for_each(|keys| outdated.iter().for_each(|key| _ = keys.remove(key)));
    Ok(write_atomically(&path, settings.to_string().as_bytes())?)
}

/// Whether a command names a C file, or the program that is called after it.
fn names(command: &str, file: &Path) -> bool {
    let mut words = command.split(|character: char| character.is_whitespace() || "/;&|".contains(character));
    words.any(|word| Path::new(word).file_stem() == file.file_stem())
}

/// The other files with a `main`, if this one has one too.
fn rivals(project: &Project, file: &Path) -> Vec<PathBuf> {
    let own = project.root.join(file);
    let mains = project.main_files(&own);
    mains.iter().filter(|other| **other != own && mains.contains(&own)).cloned().collect()
}

/// The table for a C file, which is named from the root. That table need not exist yet.
fn table_of(project: &Project, file: &Path) -> Table {
    let (config, name) = (&project.config, file.display().to_string());
    let is_own = |listed: &PathBuf| parlens_syntax::tidy(&project.root.join(listed)) == project.root.join(file);
    let lists = |program: &ProgramConfig| program.files.iter().chain(&program.main).any(is_own);
    if config.programs.contains_key(&name) {
        return Table(Some(name));
    } else if lists(&config.program) {
        return Table(None);
    } else if let Some((name, _)) = config.programs.iter().find(|(_, program)| lists(program)) {
        return Table(Some(name.clone()));
    }
    let rivals = rivals(project, file);
    let is_another = match (&config.program.build, &config.program.run, &config.program.main) {
        // Commands do not say which of several programs they run, unless they name it.
        (Some(build), Some(run), None) => {
            !names(run, file)
                && (!names(build, file) || rivals.iter().any(|other| names(run, other)))
                && rivals.iter().any(|other| !config.programs.keys().any(|name| project.root.join(name) == *other))
        }
        _ => config.program.is_named() && project.main_files(&project.root.join(file)).iter().any(is_own),
    };
    Table(is_another.then_some(name))
}

impl Backend {
    /// The table that names a document's program. `None` if the user would not say.
    ///
    /// With `again` the user is asked even if there is an answer.
    pub(super) async fn program(&self, root: &Path, document: &Path, again: bool) -> Result<Option<Table>> {
        let project = Project::at(root, RUNTIMES)?;
        let own = document.strip_prefix(root).ok().filter(|path| path.extension().is_some_and(|end| end == "c"));
        let table = own.map_or(Table(None), |file| table_of(&project, file));
        let current = project.config.program(table.0.as_deref()).ok().and_then(Answer::of);
        if current.is_some() && !again {
            return Ok(Some(table));
        }
        let builds =
            [("Makefile", "make"), ("makefile", "make"), ("CMakeLists.txt", "cmake -B build && cmake --build build")];
        let usual = builds.into_iter().find(|(file, _)| root.join(file).is_file()).map(|(_, command)| command.into());
        let build = project.config.program.build.clone().or(usual);
        let answer = match own.map(|path| path.to_string_lossy().into_owned()) {
            file if self.abilities().extended => {
                self.client.send_request::<AskProgram>(Question { file, build, current }).await?
            }
            Some(file) if current.is_none() => {
                let question = format!("parlens.toml does not say how to build and run {file}.");
                self.offer(&question, &format!("Compile {file} alone"))
                    .await
                    .then(|| Answer::Files { files: vec![file], args: String::new() })
            }
            _ => bail!("edit the [program] section of parlens.toml; it takes `files` and `args`, or `build` and `run`"),
        };
        let Some(answer) = answer else { return Ok(None) };
        let main = own.filter(|file| table.0.is_none() && !rivals(&project, file).is_empty());
        save(root, &table, answer, main).context("the program was not saved in parlens.toml")?;
        Ok(Some(table))
    }
}
