//! What a profile does and does not say about a loop, for the report and the editor.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use parlens_analysis::proposed::{Findings, LoopFinding};
use parlens_profile::Profile;

/// The profiler counts no loop of a function with a transaction, so a count of 0 there does not mean cold.
pub fn is_uncounted(findings: &Findings, found: &LoopFinding) -> bool {
    let mut beside = findings.transactions.iter().filter(|other| other.begin.file.path == found.location.file.path);
    found.measured.as_ref().is_some_and(|record| record.executions == 0)
        && beside.any(|other| other.function == found.function)
}

/// The C files of the profiled programs other than the one that has this label.
pub fn files_of_others(profile: &Profile, root: &Path, label: &str) -> HashSet<PathBuf> {
    profile.units.iter().filter(|unit| unit.program != label).map(|unit| root.join(&unit.path)).collect()
}
