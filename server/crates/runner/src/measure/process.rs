//! Runs one command in a process group of its own, and times it.
//!
//! However the run ends, the whole group is ended with it, so nothing lingers to disturb the next run.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use wait4::Wait4;

/// How often a run is checked for an interrupt and against its limits.
const TICK: Duration = Duration::from_millis(50);
/// The most that a run may print, and the largest file that is compared.
pub(crate) const OUTPUT_LIMIT: u64 = 1 << 30;

pub(crate) enum Ending {
    Exited(ExitStatus),
    OutOfTime,
    TooMuchOutput,
}

pub(crate) struct Supervision<'a> {
    pub interrupt: &'a AtomicBool,
    pub limit: Duration,
    /// Alternately let it run for the first time and hold it for the second, so that its clocks read differently.
    pub stutter: Option<(Duration, Duration)>,
    /// Where its standard output and standard error go.
    pub logs: [&'a Path; 2],
}

pub(crate) fn ensure_going(interrupt: &AtomicBool) -> Result<()> {
    ensure!(!interrupt.load(Ordering::Relaxed), "interrupted; your files are as they were");
    Ok(())
}

impl Supervision<'_> {
    pub fn run(&self, command: &mut Command) -> Result<(Ending, Duration)> {
        self.run_counted(command).map(|own| (own.0, own.1))
    }

    /// Also gives the processor time.
    pub fn run_counted(&self, command: &mut Command) -> Result<(Ending, Duration, Duration)> {
        ensure_going(self.interrupt)?;
        command.stdout(File::create(self.logs[0])?).stderr(File::create(self.logs[1])?).process_group(0);
        let start = Instant::now();
        let mut child = command.spawn().context("cannot start the program")?;
        let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
        // The leader is not reaped yet, so its number cannot pass to another process before the group is ended.
        std::thread::spawn(move || {
            _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
            _ = sender.send(start.elapsed());
        });
        let floods = || self.logs.iter().any(|log| fs::metadata(log).is_ok_and(|about| about.len() > OUTPUT_LIMIT));
        let outcome = loop {
            match ended.recv_timeout(self.stutter.map_or(TICK, |stutter| stutter.0)) {
                Ok(time) => break Ok(time),
                Err(_) if floods() => break Err(Ending::TooMuchOutput),
                Err(_) if start.elapsed() > self.limit || self.interrupt.load(Ordering::Relaxed) => {
                    break Err(Ending::OutOfTime);
                }
                Err(_) => {}
            }
            if let Some((_, pause)) = self.stutter {
                _ = kill_process_group(group, Signal::STOP);
                std::thread::sleep(pause);
                _ = kill_process_group(group, Signal::CONT);
            }
        };
        _ = kill_process_group(group, Signal::KILL);
        _ = child.kill();
        let ended = child.wait4().context("cannot wait for the program")?;
        ensure_going(self.interrupt)?;
        let cpu = ended.rusage.utime + ended.rusage.stime;
        Ok(outcome
            .map_or_else(|ending| (ending, start.elapsed(), cpu), |time| (Ending::Exited(ended.status), time, cpu)))
    }
}
