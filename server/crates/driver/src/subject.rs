//! Decides which program a job builds and runs: the one that the user names, or else one in `parlens.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use parlens_profile::{Advice, Sentence};
use parlens_runner::{Order, Runtimes, Target};

use crate::job::Job;
use crate::paths::absolute;
use crate::project::{Project, ensure_c};

/// What the user has said of the program. Paths start from the current folder.
#[derive(Default)]
#[non_exhaustive]
pub struct Choice {
    pub files: Vec<PathBuf>,
    /// Compiler and linker flags for listed files.
    pub flags: Vec<String>,
    pub arguments: Vec<String>,
    /// The shell commands that build it and that run it.
    pub commands: Option<(String, String)>,
    /// Its name under `[programs]`.
    pub name: Option<String>,
}

/// A program, and its project.
pub struct Subject {
    pub(crate) project: Project,
    pub(crate) target: Target,
    /// Where its commands run.
    pub(crate) folder: PathBuf,
    /// The first file that the user listed, or else that folder.
    pub(crate) anchor: PathBuf,
    /// The files that `parlens.toml` says it writes.
    pub(crate) outputs: Vec<PathBuf>,
}

impl Subject {
    pub fn open(choice: &Choice, runtimes: Runtimes) -> Result<Subject> {
        let here = std::env::current_dir()?;
        let project = Project::open(&choice.files.first().map_or(Ok(here.clone()), |file| absolute(file))?, runtimes)?;
        let (target, folder) = target(choice, &project, &here)?;
        let outputs = project.config.program(choice.name.as_deref())?.outputs.iter();
        let outputs = outputs.map(|path| absolute(&project.root.join(path))).collect::<Result<_>>()?;
        let anchor = choice.files.first().map_or(folder.clone(), |file| folder.join(file));
        Ok(Subject { project, target, folder, anchor, outputs })
    }

    pub(crate) fn order<'a>(&'a self, job: &'a Job) -> Order<'a> {
        Order::new(&self.target, &self.project.root, &self.folder, job.runtimes, job)
    }
}

fn target(choice: &Choice, project: &Project, here: &Path) -> Result<(Target, PathBuf)> {
    let configured = project.config.program(choice.name.as_deref())?;
    let arguments =
        if choice.arguments.is_empty() && choice.files.is_empty() { &configured.args } else { &choice.arguments };
    let listed = |files: &[PathBuf], folder: &Path| {
        for file in files {
            ensure!(
                folder.join(file).is_file(),
                Sentence::from(format!("{} is not a file; ", file.display())) + Advice::MendFiles
            );
            ensure_c(&folder.join(file))?;
        }
        let flags = [project.flags_for_building(&absolute(&folder.join(&files[0]))?), choice.flags.clone()].concat();
        Ok((Target::Files { files: files.to_vec(), flags, arguments: arguments.clone() }, folder.to_path_buf()))
    };
    match (choice.commands.clone(), configured.build.clone().zip(configured.run.clone())) {
        (Some((build, run)), _) => Ok((Target::Commands { build, run }, here.into())),
        _ if !choice.files.is_empty() => listed(&choice.files, here),
        (None, Some((build, run))) => Ok((Target::Commands { build, run }, project.root.clone())),
        _ if !configured.files.is_empty() => listed(&configured.files, &project.root),
        _ => bail!("name the program: its C files, or --build and --run, or a [program] section in parlens.toml"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::NO_RUNTIMES;

    #[test]
    fn listed_files_come_before_the_settings_and_do_not_take_their_arguments() {
        let folder = tempfile::tempdir().unwrap();
        let (root, below) = (folder.path(), folder.path().join("below"));
        std::fs::create_dir(&below).unwrap();
        std::fs::write(root.join("parlens.toml"), "[program]\nfiles = ['a.c']\nargs = '1 2'\n").unwrap();
        [root.join("a.c"), below.join("b.c")].iter().for_each(|path| std::fs::write(path, "").unwrap());
        let project = Project::at(root, NO_RUNTIMES).unwrap();
        let chosen = |files: &[&str]| match target(
            &Choice { files: files.iter().map(Into::into).collect(), ..Choice::default() },
            &project,
            &below,
        )? {
            (Target::Files { files, arguments, .. }, folder) => Ok((folder.join(&files[0]), arguments.join(" "))),
            (other, _) => bail!("{other:?}"),
        };
        assert_eq!(chosen(&[]).unwrap(), (root.join("a.c"), "1 2".into()));
        assert_eq!(chosen(&["b.c"]).unwrap(), (below.join("b.c"), String::new()));
        assert!(chosen(&["a.c"]).unwrap_err().to_string().starts_with("a.c is not a file"));
    }
}
