//! Shows the events of a job: as a spinner on a terminal, as lines elsewhere, or as data to the language server.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parlens_driver::{Event, EventKind, Job};
use parlens_runner::Step;

use crate::channel::{self, Message};
use crate::embedded::RUNTIMES;
use crate::interrupt::cancellation;
use crate::terminal::{inert, tell};
use crate::wording::line;

const TICK: Duration = Duration::from_millis(120);
/// How long work of unknown length goes on before it gets a spinner, and before it gets its first line.
const QUIET: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));

fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

/// A step that is under way until this is dropped.
pub(super) struct Spinner(ProgressBar);

impl Spinner {
    pub fn start(step: &str) -> Spinner {
        let bar = bar().with_message(inert(step));
        if bar.is_hidden() {
            tell(format_args!("parlens: {step}"))
        } else {
            bar.enable_steady_tick(TICK)
        }
        Spinner(bar)
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// What is said while the user's program runs long.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    /// That it is still running.
    WithProgram,
    /// Nothing.
    Endless,
}

/// Work of unknown length, which is shown only once it has lasted.
struct Wait {
    state: String,
    start: Instant,
    next_line: Duration,
    /// Only if it has the terminal to itself.
    spinner: Option<Spinner>,
}

impl Wait {
    /// Lines come at ever longer intervals.
    fn tick(&mut self) {
        match &self.spinner {
            Some(Spinner(bar)) if self.start.elapsed() >= QUIET.0 => {
                bar.set_message(self.state.clone());
                bar.tick();
            }
            None if self.start.elapsed() >= self.next_line => {
                let state = format!("{} ({} s)", self.state, self.next_line.as_secs());
                if !channel::send(|| Message::Waiting(state.clone())) {
                    tell(format_args!("parlens: {state}"));
                }
                self.next_line += self.next_line.min(Duration::from_secs(60));
            }
            _ => {}
        }
    }
}

/// What the last event has left on show.
#[derive(Default)]
struct Screen {
    step: Option<Spinner>,
    wait: Option<Wait>,
}

impl Screen {
    fn wait(&mut self, state: String, may_draw: bool) {
        let spinner = || Some(bar()).filter(|bar| may_draw && !bar.is_hidden()).map(Spinner);
        let new = || Wait { state: String::new(), start: Instant::now(), next_line: QUIET.1, spinner: spinner() };
        self.wait.get_or_insert_with(new).state = state;
    }

    fn show(&mut self, event: Event, patience: Patience) {
        if event.kind() == EventKind::Count {
            return self.wait(event.sentence().to_string(), true);
        }
        *self = Screen::default();
        match event.kind() {
            _ if channel::send(|| Message::Event(event.clone())) => {}
            EventKind::Step => self.step = Some(Spinner::start(&event.sentence().to_string())),
            _ => tell(line(&event)),
        }
        if event == Event::Runner(Step::Running) && patience == Patience::WithProgram {
            self.wait("the program is still running".into(), false);
        }
    }
}

/// Does a job of the driver's, and shows its events. Ctrl-C cancels it.
pub(super) fn watched<T>(patience: Patience, work: impl FnOnce(Job) -> T) -> T {
    let screen = Mutex::new(Screen::default());
    let screen = &|| screen.lock().unwrap_or_else(PoisonError::into_inner);
    let tick = |done: Receiver<()>| {
        while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            screen().wait.iter_mut().for_each(Wait::tick);
        }
    };
    std::thread::scope(|scope| {
        let (_working, done) = channel();
        // No thread can start while an interrupt replaces the process, and the work does not need this one.
        _ = std::thread::Builder::new().spawn_scoped(scope, move || tick(done));
        work(Job::new(RUNTIMES, cancellation(), &|event| screen().show(event, patience)))
    })
}
