//! Finds and ends the processes of one command, wherever they have gone in the tree of processes.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// The time that a process has to tidy up before it is killed.
const GRACE: Duration = Duration::from_millis(300);
/// After this, a process that will not die is left to the kernel.
const PATIENCE: Duration = Duration::from_secs(5);

/// The processes with `mark` in their environment, or whose program lies in `temporary`, other than this one.
fn find(mark: &str, temporary: Option<&Path>) -> Vec<Pid> {
    let is_ours = |process: &Path| {
        let runs_our_build = |folder| fs::read_link(process.join("exe")).is_ok_and(|own| own.starts_with(folder));
        fs::read(process.join("environ"))
            .is_ok_and(|all| all.split(|&byte| byte == 0).any(|one| one == mark.as_bytes()))
            || temporary.is_some_and(runs_our_build)
    };
    let pid = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        (pid != rustix::process::getpid() && is_ours(&entry.path())).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid).collect()
}

/// Ends those processes, waits until they are gone, and counts them.
pub(super) fn end(mark: &str, temporary: Option<&Path>) -> usize {
    let (start, mut seen, mut quiet_rounds) = (Instant::now(), HashSet::new(), 0);
    let temporary = temporary.and_then(|folder| fs::canonicalize(folder).ok());
    // A process shows no environment while it starts another program, so one quiet look is not enough.
    while quiet_rounds < 3 && start.elapsed() < PATIENCE {
        let found = find(mark, temporary.as_deref());
        quiet_rounds = if found.is_empty() { quiet_rounds + 1 } else { 0 };
        for pid in found {
            if seen.insert(pid) {
                _ = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
            } else if start.elapsed() > GRACE {
                _ = kill_process(pid, Signal::KILL);
            }
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    seen.len()
}
