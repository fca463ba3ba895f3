//! The `parlens` binary.

mod cli;
mod embedded;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(version)]
enum Command {
    Runtime(cli::runtime::Args),
}

fn main() -> ExitCode {
    let Command::Runtime(args) = Command::parse();
    match cli::runtime::run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
