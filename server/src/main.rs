//! The `parlens` binary: the command line, and the language server behind `parlens lsp`.

mod channel;
mod cli;
mod embedded;
mod interrupt;
mod lsp;
mod terminal;
mod wording;

use std::process::ExitCode;

use parlens_profile::Sentence;
use parlens_runner::usage;
use parlens_syntax::STACK_BYTES;

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("error: parlens has a fault of its own; please report it with the file that caused it\n{panic}");
    }));
    let words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|command| command == usage::COMMAND) {
        let measured = usage::measure(&words[2..]).inspect_err(|error| eprintln!("error: {error:#}"));
        return ExitCode::from(if measured.is_ok() { 0 } else { 2 });
    }
    if let [_, command, journal, state] = &words[..]
        && command == interrupt::COMMAND
    {
        interrupt::undo(journal.as_ref(), &state.to_string_lossy());
        return ExitCode::from(2);
    }
    // Deeply nested C needs a deep stack, on this thread and on those that read files.
    drop(rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global());
    let outcome =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::run).map(std::thread::JoinHandle::join);
    match outcome {
        Ok(Ok(Ok(status))) => return ExitCode::from(status),
        Ok(Ok(Err(error))) if cli::is_closed_pipe(&error) => return ExitCode::SUCCESS,
        Ok(Ok(Err(error))) if channel::send(|| channel::Message::Failed(Sentence::of(&*error))) => {}
        Ok(Ok(Err(error))) => terminal::tell(format_args!("error: {error:#}")),
        Ok(Err(_panic)) => {}
        Err(error) => eprintln!("error: cannot start a thread: {error}"),
    }
    ExitCode::from(2)
}
