//! Measures what a run costs.
//!
//! Linux counts the memory of a process's parent at its start in its peak. So the program is started
//! by a fresh, small `parlens __measure`, not by the process that holds the analysis.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

/// The hidden command, which takes the file for the result, a program and its arguments.
pub const COMMAND: &str = "__measure";

/// What a run cost, its child processes included.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub cpu: Duration,
    pub wall: Duration,
    pub peak_bytes: u64,
}

/// The body of [`COMMAND`].
pub fn measure(words: &[OsString]) -> Result<()> {
    let [result, program, arguments @ ..] = words else { anyhow::bail!("{COMMAND} is for parlens's own use") };
    let start = Instant::now();
    let ended = Command::new(program).args(arguments).spawn().context("cannot start the program")?.wait4()?;
    let usage =
        Usage { cpu: ended.rusage.utime + ended.rusage.stime, wall: start.elapsed(), peak_bytes: ended.rusage.maxrss };
    Ok(std::fs::write(result, serde_json::to_vec(&(ended.status.into_raw(), usage))?)?)
}

/// Runs a command with the user's own input and output, or with none.
pub(crate) fn run(command: &Command, result: &Path, quietly: bool) -> Result<(ExitStatus, Usage)> {
    let mut measured = crate::journal::command(std::env::current_exe()?);
    measured.arg(COMMAND).arg(result).arg(command.get_program()).args(command.get_args());
    measured.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    measured.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    if quietly {
        measured.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    }
    let status = measured.status().context("cannot start the program")?;
    if !status.success() {
        return Ok((status, Usage::default()));
    }
    let (raw, usage) = serde_json::from_slice(&std::fs::read(result)?)?;
    Ok((ExitStatus::from_raw(raw), usage))
}
