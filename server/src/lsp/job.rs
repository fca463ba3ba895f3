//! Runs one of the binary's own commands as a child, with progress, and ends it when cancelled.
//!
//! The child has its own process group and its own pipes, so that nothing the user's program
//! prints can reach the protocol's stream. Its events and its outcome come as data, through [`channel`].

use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parlens_driver::EventKind;
use parlens_driver::tune::Report;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tokio::sync::oneshot;
use tower_lsp::{Client, lsp_types as lsp};

use super::backend::Backend;
use super::state::{Running, Shared};
use crate::channel::{self, Message};
use crate::wording::{self, editor};

/// How much of the end of each of the child's streams is kept.
const KEPT_BYTES: usize = 256 << 10;
/// The time that an interrupted child has to tidy up.
const GRACE: Duration = Duration::from_secs(10);

/// How many lines of a failure's cause are shown, and how much of each. The log has the rest.
const SHOWN_LINES: usize = 3;
const SHOWN_CHARACTERS: usize = 240;

#[derive(Clone)]
struct Progress {
    client: Client,
    token: Option<lsp::ProgressToken>,
}

impl Progress {
    async fn send(&self, value: lsp::WorkDoneProgress) {
        let Some(token) = self.token.clone() else { return };
        let params = lsp::ProgressParams { token, value: lsp::ProgressParamsValue::WorkDone(value) };
        self.client.send_notification::<lsp::notification::Progress>(params).await;
    }
}

/// Reads a stream to its end into `kept`.
async fn drain(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut stream), mut chunk) = (stream, vec![0; 16 << 10]) else { return };
    while let Ok(length @ 1..) = stream.read(&mut chunk).await {
        kept.extend(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
    }
}

/// What the child has sent.
#[derive(Default)]
pub(super) struct Output {
    /// Its warnings and notes.
    pub warnings: Vec<String>,
    pub tuned: Option<Box<Report>>,
    error: Option<String>,
    log: String,
}

impl Output {
    /// Reads the child's messages to their end, and reports its steps as they come.
    async fn follow(&mut self, messages: impl AsyncRead + Unpin, progress: &Progress) {
        let mut lines = BufReader::new(messages).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let Some(step) = serde_json::from_str(&line).ok().and_then(|message| self.take(message)) else { continue };
            let report = lsp::WorkDoneProgressReport { message: Some(step), cancellable: Some(true), percentage: None };
            progress.send(lsp::WorkDoneProgress::Report(report)).await;
        }
    }

    /// Keeps a message, and gives what it says of the progress.
    fn take(&mut self, message: Message) -> Option<String> {
        match message {
            Message::Event(event) => {
                self.log += &(editor::said(&wording::line(&event)) + "\n");
                let text = editor::said(&event.sentence());
                match event.kind() {
                    EventKind::Warning | EventKind::Note => self.warnings.push(text.clone()),
                    _ => return Some(text),
                }
                return (event.kind() == EventKind::Warning).then(|| format!("warning: {text}"));
            }
            Message::Waiting(state) => return Some(state),
            Message::Tuned(report) => self.tuned = Some(report),
            Message::Failed(error) => self.error = Some(editor::said(&error)),
        }
        None
    }
}

/// The start and the end of a text that is too long for the log.
fn abridged(text: &str) -> String {
    let (bytes, half) = (text.as_bytes(), KEPT_BYTES / 2);
    match bytes.len() > KEPT_BYTES {
        true => [&bytes[..half], &bytes[bytes.len() - half..]].map(String::from_utf8_lossy).join("\n...\n"),
        false => text.into(),
    }
}

/// Follows the child to its end. `None` if it was cancelled.
async fn supervise(
    mut command: tokio::process::Command,
    state: &Shared,
    progress: &Progress,
    cancelled: impl Future<Output = ()>,
) -> Result<Option<Output>> {
    let (messages, sender) = std::io::pipe()?;
    let messages = ChildStdout::from_std(OwnedFd::from(messages).into())?;
    let mut child =
        command.stdin(sender).spawn().context("cannot start a second process of parlens; restart the server")?;
    // It holds the pipe's writing end open.
    drop(command);
    let mut output = Output::default();
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    state.lock().running.iter_mut().for_each(|running| running.group = group);
    let signal = |signal| group.into_iter().for_each(|group| _ = kill_process_group(group, signal));
    let (mut stdout, mut stderr, pipes) = (Vec::new(), Vec::new(), (child.stdout.take(), child.stderr.take()));
    let status = {
        let mut reading = std::pin::pin!(futures::future::maybe_done(async {
            tokio::join!(drain(pipes.0, &mut stdout), drain(pipes.1, &mut stderr), output.follow(messages, progress))
        }));
        let ending = async {
            tokio::select! {
                status = child.wait() => return Some(status),
                () = cancelled => signal(Signal::INT),
            }
            _ = tokio::time::timeout(GRACE, child.wait()).await;
            signal(Signal::KILL);
            None
        };
        let status = tokio::select! {
            status = ending => status,
            () = async { reading.as_mut().await; std::future::pending().await } => None,
        };
        // A process that the program left behind may keep the pipes open.
        _ = tokio::time::timeout(Duration::from_millis(500), reading).await;
        status
    };
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let error = String::from_iter(output.error.iter().map(|error| format!("error: {}\n", abridged(error))));
    progress.client.log_message(lsp::MessageType::INFO, format!("{}{stderr}{stdout}{error}", output.log)).await;
    match status.transpose()? {
        Some(status) if !status.success() => Err(match &output.error {
            Some(error) => Failure::of(error, &stderr).into(),
            None => Failure::of(&format!("the command ended with {status}"), &stderr).into(),
        }),
        status => Ok(status.map(|_| output)),
    }
}

/// Why the child could not build or run the program, short enough for a message.
#[derive(Debug)]
pub(super) struct Failure(String);

impl Failure {
    /// `printed` is what the program wrote to its standard error.
    fn of(own: &str, printed: &str) -> Failure {
        let lines: Vec<&str> = own.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let is_cause =
            |line: &&str| ["error:", "undefined reference", "not found"].iter().any(|mark| line.contains(mark));
        let mut causes: Vec<&str> = lines.iter().skip(1).copied().filter(is_cause).take(SHOWN_LINES).collect();
        if causes.is_empty() {
            // The last words of the build, or else of the program.
            causes =
                lines.iter().skip(1).rev().copied().take(SHOWN_LINES + 1).chain(printed.lines().next_back()).collect();
            causes.reverse();
        }
        let shown =
            lines.iter().take(1).chain(&causes).map(|line| String::from_iter(line.chars().take(SHOWN_CHARACTERS)));
        Failure(shown.collect::<Vec<_>>().join("\n"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

impl Backend {
    async fn new_token(&self) -> Option<lsp::ProgressToken> {
        static JOBS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let number = JOBS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let token =
            Some(lsp::ProgressToken::String(format!("parlens/{number}"))).filter(|_| self.abilities().progress)?;
        let params = lsp::WorkDoneProgressCreateParams { token: token.clone() };
        self.client.send_request::<lsp::request::WorkDoneProgressCreate>(params).await.ok().map(|()| token)
    }

    /// Runs `parlens` with these arguments in a project. `None` if it was cancelled.
    pub(super) async fn run_job(
        &self,
        title: &str,
        root: &Path,
        arguments: &[String],
        token: Option<lsp::ProgressToken>,
    ) -> Result<Option<Output>> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.arg(channel::COMMAND).args(arguments).current_dir(root).process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let token = if token.is_some() { token } else { self.new_token().await };
        let ((cancel, cancelled), (_awaited, abandoned)) = (oneshot::channel(), oneshot::channel::<()>());
        match &mut self.state.lock().running {
            Some(_) => bail!("another command is still running; wait for it, or cancel it"),
            free => *free = Some(Running { token: token.clone(), group: None, cancel: Some(cancel) }),
        }
        let (state, progress, title) =
            (self.state.clone(), Progress { client: self.client.clone(), token }, title.to_string());
        // `$/cancelRequest` drops this future, so the tidying up needs a task of its own.
        let task = tokio::spawn(async move {
            let begin =
                lsp::WorkDoneProgressBegin { title: title.clone(), cancellable: Some(true), ..Default::default() };
            progress.send(lsp::WorkDoneProgress::Begin(begin)).await;
            let cancelled = async { drop(futures::future::select(cancelled, abandoned).await) };
            let outcome = supervise(command, &state, &progress, cancelled).await;
            state.lock().running = None;
            progress.send(lsp::WorkDoneProgress::End(lsp::WorkDoneProgressEnd::default())).await;
            if matches!(outcome, Ok(None)) {
                let message = format!("parlens: {title} was cancelled. Your files are as they were.");
                progress.client.show_message(lsp::MessageType::INFO, message).await;
            }
            outcome
        });
        task.await?
    }
}
