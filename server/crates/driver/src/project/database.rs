//! `compile_commands.json`, of which only the flags that affect how a file is read are taken.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use encoding_rs::UTF_8;
use parlens_runner::compiler::{Argument, reading_flags, with_response_files};
use parlens_syntax::tidy;
use serde::Deserialize;

use crate::paths::absolute;

pub(super) const DATABASES: [&str; 2] = ["compile_commands.json", "build/compile_commands.json"];
pub(super) const FLAGS_FILE: &str = "compile_flags.txt";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

#[derive(Default)]
pub(super) struct Database {
    /// With absolute paths. A file that is listed twice keeps its first entry.
    pub files: BTreeMap<PathBuf, Vec<String>>,
}

/// The reading flags among `words`, with their paths made absolute from `folder`.
pub(super) fn anchored(words: &[String], folder: &Path) -> Vec<String> {
    let anchor = |argument: Argument| match argument {
        Argument::Flag(flag, Some(path))
            if flag == "-I"
                || (flag.starts_with("-i")
                    && (folder.join(&path).exists() || !matches!(&*flag, "-include" | "-imacros"))) =>
        {
            vec![flag, tidy(&folder.join(path)).to_string_lossy().into_owned()]
        }
        other => other.words(),
    };
    Argument::parse(&reading_flags(&with_response_files(words, folder))).into_iter().flat_map(anchor).collect()
}

impl Database {
    pub fn read(root: &Path) -> Result<Database> {
        let mut database = Database::default();
        let Some(path) = DATABASES.iter().map(|name| root.join(name)).find(|path| path.is_file()) else {
            return Ok(database);
        };
        let entries = std::fs::read(&path)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| Ok(serde_json::from_str::<Vec<Entry>>(&UTF_8.decode(&bytes).0)?));
        for entry in entries.with_context(|| format!("{} is not a compilation database", path.display()))? {
            let folder = path.parent().unwrap_or(root).join(entry.directory);
            let words = entry.arguments.map_or_else(|| super::split_words(&entry.command.unwrap_or_default()), Ok);
            let words =
                words.with_context(|| format!("{} has a bad command for {}", path.display(), entry.file.display()))?;
            database.files.entry(absolute(&folder.join(entry.file))?).or_insert_with(|| anchored(&words, &folder));
        }
        Ok(database)
    }
}
