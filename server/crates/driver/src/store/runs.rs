//! Which runs the stored profile is made of: the program, its commands, and the code that they ran.
//!
//! A conflict that one input showed must outlive a run of another input. Once the code has changed and the same
//! command has run again, the earlier run says nothing that the new one does not say better.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use parlens_analysis::Member;
use parlens_profile::{Profile, name};
use parlens_runner::Target;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

/// One run of one program.
pub struct Run {
    command: String,
    code: u64,
    /// The user has asked to forget this program's earlier runs.
    pub fresh: bool,
}

/// A hash that is stored, and so must never change.
fn digest<'t>(texts: impl Iterator<Item = &'t [u8]>) -> u64 {
    let mut hasher = SipHasher13::new();
    for text in texts {
        hasher.write(&(text.len() as u64).to_le_bytes());
        hasher.write(text);
    }
    hasher.finish()
}

impl Run {
    pub fn of(root: &Path, target: &Target, members: &[Member], fresh: bool) -> Run {
        let command = match target {
            Target::Commands { build, run } => format!("{build} && {run}"),
            Target::Files { files, flags, arguments } => {
                let arguments = arguments.first().map(|_| "--".into()).into_iter().chain(arguments.clone());
                Vec::from_iter(files.iter().map(name::text).chain(flags.clone()).chain(arguments)).join(" ")
            }
        };
        // Another compiler brings other headers, and is no change of the code.
        let own = members.iter().flat_map(|member| &member.unit.files).filter(|file| file.path.starts_with(root));
        Run { command, code: digest(own.map(|file| &file.text[..])), fresh }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Program {
    /// Each command, with a hash of the code that it last ran. An empty one stands for runs that were not recorded.
    commands: BTreeMap<String, u64>,
    /// The files that hold its loops.
    files: BTreeSet<String>,
}

/// The programs, by the label that their units have in the profile.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Runs {
    programs: BTreeMap<String, Program>,
}

/// What a new run means for the earlier ones.
pub(super) struct Succession {
    /// The files whose earlier records are void.
    pub void: Vec<PathBuf>,
    /// Runs of other code are still part of the profile.
    pub keeps_older_code: bool,
}

impl Runs {
    pub(super) fn path(root: &Path) -> PathBuf {
        root.join(crate::paths::RESULTS).join("runs.json")
    }

    /// Without a readable record, no earlier run counts as repeated, and so none is dropped.
    pub fn read(root: &Path) -> Runs {
        std::fs::read(Runs::path(root)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// The commands whose runs reached one of these files, which are named from the root.
    pub fn commands(&self, files: &BTreeSet<String>) -> Vec<&str> {
        let programs = self.programs.values().filter(|program| !program.files.is_disjoint(files));
        programs.flat_map(|program| program.commands.keys()).map(String::as_str).filter(|one| !one.is_empty()).collect()
    }

    /// Records a run that measured `newer`, and is about to be merged into `stored`.
    pub(super) fn add(&mut self, run: &Run, newer: &Profile, stored: &Profile) -> Succession {
        let label = newer.units.first().map(|unit| unit.program.clone()).unwrap_or_default();
        let with_loops = newer.loops.iter().map(|record| &record.key.file);
        let files: BTreeSet<String> =
            newer.units.iter().map(|unit| &unit.path).chain(with_loops).map(name::text).collect();
        let has_records =
            |files: &BTreeSet<String>| stored.loops.iter().any(|old| files.contains(&name::text(&old.key.file)));
        self.programs.retain(|_, program| has_records(&program.files));
        let mut own = self.programs.remove(&label).unwrap_or_default();
        let shared: BTreeSet<String> = self.programs.values().flat_map(|other| &other.files & &files).collect();
        if own.commands.is_empty() && has_records(&(&files - &shared)) {
            own.commands.insert(String::new(), 0);
        }
        let is_repeated = own.commands.iter().all(|(command, &code)| *command == run.command && code != run.code);
        let void = match () {
            () if run.fresh => files.clone(),
            () if is_repeated && !own.commands.is_empty() => &files - &shared,
            () => BTreeSet::new(),
        };
        if !void.is_empty() {
            own.commands.clear();
        }
        let keeps_older_code = own.commands.values().any(|&code| code != run.code);
        own.commands.insert(run.command.clone(), run.code);
        self.programs.insert(label, Program { files, ..own });
        Succession { void: void.iter().map(|file| name::bytes(file).into()).collect(), keeps_older_code }
    }
}

#[cfg(test)]
mod tests {
    use parlens_profile::{CompiledUnit, LoopKey, LoopRecord};

    use super::*;

    #[test]
    fn the_hash_of_code_is_the_one_that_earlier_releases_stored() {
        assert_eq!(digest([&b"int a;"[..], b"int b;"].into_iter()), 1103865633648435615);
    }

    #[test]
    fn only_the_same_command_on_changed_code_voids_a_run() {
        let record = LoopRecord { key: LoopKey { file: "a.c".into(), ..LoopKey::default() }, ..LoopRecord::default() };
        let units = vec![CompiledUnit { path: "a.c".into(), ..CompiledUnit::default() }];
        let profile = Profile { units, loops: vec![record], ..Profile::default() };
        let after_first = |command: &str, code| {
            let mut runs = Runs::default();
            runs.add(&Run { command: "a 1".into(), code: 1, fresh: false }, &profile, &Profile::default());
            let succession = runs.add(&Run { command: command.into(), code, fresh: false }, &profile, &profile);
            (succession.void.len(), succession.keeps_older_code)
        };
        assert_eq!(
            [after_first("a 1", 1), after_first("a 1", 2), after_first("a 2", 2)],
            [(0, false), (1, false), (0, true)]
        );
    }
}
