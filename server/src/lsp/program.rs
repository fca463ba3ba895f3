//! Asks the user how the program is built and run, once, and saves the answer in `parlens.toml`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tower_lsp::lsp_types as lsp;

use super::Backend;
use crate::project::{Project, write_atomically};

#[derive(Serialize, Deserialize)]
struct Question {
    /// The document's path from the root, if it is a C file.
    file: Option<String>,
    /// The build command that the root's files suggest.
    build: Option<String>,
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

enum AskProgram {}

impl lsp::request::Request for AskProgram {
    type Params = Question;
    type Result = Option<Answer>;
    const METHOD: &str = "parlens/program";
}

/// Adds the answer to the settings, and keeps their comments and layout.
fn save(root: &Path, answer: Answer) -> Result<()> {
    let path = root.join("parlens.toml");
    let text = if path.exists() { std::fs::read_to_string(&path)? } else { String::new() };
    let mut settings: toml_edit::DocumentMut = text.parse()?;
    let program = settings.entry("program").or_insert_with(toml_edit::table);
    match answer {
        Answer::Commands { build, run } => {
            ensure!(!build.trim().is_empty() && !run.trim().is_empty(), "it needs both a build and a run command");
            (program["build"], program["run"]) = (build.into(), run.into());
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
            if !args.is_empty() {
                program["args"] = toml_edit::value(toml_edit::Array::from_iter(args));
            }
        }
    }
    Ok(write_atomically(&path, settings.to_string().as_bytes())?)
}

impl Backend {
    /// Makes sure that the project names its program. False if the user would not say.
    pub(super) async fn ensure_program(&self, root: &Path, document: &Path) -> Result<bool> {
        let program = Project::at(root)?.config.program;
        if program.build.is_some() || !program.files.is_empty() {
            return Ok(true);
        }
        let own = document.strip_prefix(root).ok().filter(|path| path.extension().is_some_and(|end| end == "c"));
        let builds =
            [("Makefile", "make"), ("makefile", "make"), ("CMakeLists.txt", "cmake -B build && cmake --build build")];
        let build = builds.into_iter().find(|(file, _)| root.join(file).is_file()).map(|(_, command)| command.into());
        let answer = match own.map(|path| path.to_string_lossy().into_owned()) {
            file if self.abilities().extended => {
                self.client.send_request::<AskProgram>(Question { file, build }).await?
            }
            Some(file) => {
                let question = "parlens.toml does not say how to build and run the program.";
                self.offer(question, &format!("Compile {file} alone"))
                    .await
                    .then(|| Answer::Files { files: vec![file], args: String::new() })
            }
            None => bail!("add a [program] section to parlens.toml, with `files`, or with `build` and `run`"),
        };
        let Some(answer) = answer else { return Ok(false) };
        save(root, answer).context("the program was not saved in parlens.toml")?;
        Ok(true)
    }
}
