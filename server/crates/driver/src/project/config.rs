//! `parlens.toml`, the project's optional settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use parlens_analysis::Severity;
use parlens_analysis::rules::{RULES, Rule};
use parlens_syntax::Intrinsic;
use serde::Deserialize;

pub(super) const FILE: &str = "parlens.toml";

/// Flags, as one string or as a list of words.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a string or a list of strings")]
enum Words {
    Line(String),
    List(Vec<String>),
}

fn words<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Words::deserialize(deserializer)? {
        Words::List(words) => Ok(words),
        Words::Line(line) => super::split_words(&line).map_err(serde::de::Error::custom),
    }
}

#[derive(Deserialize)]
struct Names(#[serde(deserialize_with = "words")] Vec<String>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    #[serde(deserialize_with = "words")]
    pub cflags: Vec<String>,
    pub program: ProgramConfig,
    /// Further programs, each by the file that has its `main`.
    pub programs: BTreeMap<String, ProgramConfig>,
    pub(super) models: super::models::ModelConfig,
    severity: BTreeMap<String, String>,
    /// The project's own names for each macro of transactional memory.
    transactions: BTreeMap<String, Names>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProgramConfig {
    pub files: Vec<PathBuf>,
    #[serde(deserialize_with = "words")]
    pub args: Vec<String>,
    pub build: Option<String>,
    pub run: Option<String>,
    /// The file with the `main` that `run` starts, so that an editor can tell the program from others.
    pub main: Option<PathBuf>,
    /// Files that the program writes, and that `tune` compares.
    pub outputs: Vec<PathBuf>,
}

impl ProgramConfig {
    pub fn is_named(&self) -> bool {
        self.build.is_some() || !self.files.is_empty()
    }
}

fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    known.min_by_key(|known| strsim::levenshtein(wrong, known)).unwrap_or_default()
}

pub fn rule_named(code: &str) -> Result<&'static Rule> {
    Rule::named(code).with_context(|| {
        format!(
            "there is no diagnostic `{code}`; did you mean `{}`?",
            nearest(code, RULES.iter().map(|rule| rule.code))
        )
    })
}

impl Config {
    pub(super) fn read(root: &Path) -> Result<Config> {
        let path = root.join(FILE);
        match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Config::default()),
            bytes => bytes
                .map_err(Into::into)
                .and_then(|bytes| Config::parse(&bytes))
                .with_context(|| format!("cannot use {}", path.display())),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Config> {
        let text = std::str::from_utf8(bytes).context("it is not UTF-8, as TOML must be; save it as UTF-8")?;
        let config: Config = toml::from_str(text).map_err(|error| {
            // serde lists the unknown key and then the known ones, each in backquotes.
            let mut names = error.message().split('`').skip(1).step_by(2);
            match names.next().filter(|_| error.message().starts_with("unknown field")) {
                Some(wrong) => anyhow!("{}\ndid you mean `{}`?", error.to_string().trim_end(), nearest(wrong, names)),
                None => anyhow!("{}", error.to_string().trim_end()),
            }
        })?;
        for (code, level) in &config.severity {
            rule_named(code)?;
            let known = level == "off" || Severity::ALL.iter().any(|severity| severity.name() == level);
            ensure!(known, "the severity of `{code}` is `{level}`; it must be error, warning, info, hint or off");
        }
        for (key, names) in &config.transactions {
            let keys = || Intrinsic::keys().map(|known| known.0);
            ensure!(
                keys().any(|known| known == key),
                "[transactions] has no key `{key}`; did you mean `{}`?",
                nearest(key, keys())
            );
            for name in &names.0 {
                let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_')
                    && name.starts_with(|c: char| !c.is_numeric());
                ensure!(is_word, "`{name}` in [transactions] is not the name of a macro; give the name alone");
            }
        }
        let named = config.programs.iter().map(|(name, program)| (format!("programs.{name:?}"), program));
        for (table, program) in named.chain([("program".into(), &config.program)]) {
            ensure!(program.build.is_some() == program.run.is_some(), "[{table}] needs `build` and `run` together");
        }
        Ok(config)
    }

    /// The program of that name, or else that of `[program]`.
    pub fn program(&self, name: Option<&str>) -> Result<&ProgramConfig> {
        let Some(name) = name else { return Ok(&self.program) };
        ensure!(!self.programs.is_empty(), "{FILE} has no [programs.{name:?}]");
        self.programs.get(name).with_context(|| {
            let known = nearest(name, self.programs.keys().map(String::as_str));
            format!("{FILE} has no [programs.{name:?}]; did you mean `{known}`?")
        })
    }

    pub(super) fn intrinsics(&self) -> Vec<(String, Intrinsic)> {
        let names = |key| self.transactions.get(key).into_iter().flat_map(|names| &names.0);
        Intrinsic::keys().flat_map(|(key, intrinsic)| names(key).map(move |name| (name.clone(), intrinsic))).collect()
    }

    /// The severity that the project gives a code; `None` if it is switched off.
    pub(super) fn severity(&self, code: &str, default: Severity) -> Option<Severity> {
        self.severity
            .get(code)
            .map_or(Some(default), |level| Severity::ALL.into_iter().find(|severity| severity.name() == level))
    }
}
