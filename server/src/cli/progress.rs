//! Shows what a command is doing: as a spinner on a terminal, and as lines elsewhere.

use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{inert, tell};

const TICK: Duration = Duration::from_millis(120);
/// How long work of unknown length goes on before it gets a spinner, and before it gets its first line.
const QUIET: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// The step that is under way.
#[derive(Default)]
pub(super) struct Progress(Mutex<Option<ProgressBar>>);

impl Progress {
    pub fn show(&self, step: &str) {
        self.clear();
        let bar = spinner();
        // The program's own output follows, and must not be drawn over.
        if bar.is_hidden() || step.starts_with("running") || step.starts_with("warning") {
            tell(format_args!("parlens: {step}"));
        } else if let Ok(mut current) = self.0.lock() {
            current.insert(bar.with_message(inert(step))).enable_steady_tick(TICK);
        }
    }

    pub fn clear(&self) {
        if let Some(bar) = self.0.lock().ok().and_then(|mut current| current.take()) {
            bar.finish_and_clear();
        }
    }
}

/// Does `work`, and if that takes long, keeps telling its `state`. Lines come at ever longer intervals.
///
/// `may_draw` allows a spinner, which needs the terminal to itself.
pub(super) fn watched<T>(may_draw: bool, state: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        // No thread can start while an interrupt replaces the process, and the work does not need this one.
        _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let (bar, start, mut next_line) = (spinner(), Instant::now(), QUIET.1);
            let draws = may_draw && !bar.is_hidden();
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if draws && start.elapsed() >= QUIET.0 {
                    bar.set_message(state());
                    bar.tick();
                } else if !draws && start.elapsed() >= next_line {
                    tell(format_args!("parlens: {} ({} s)", state(), next_line.as_secs()));
                    next_line += next_line.min(Duration::from_secs(60));
                }
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}
