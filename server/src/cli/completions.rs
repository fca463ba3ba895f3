//! `parlens completions SHELL` prints that shell's completion script.

use std::io::Write;

use anyhow::Result;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    shell: clap_complete::Shell,
}

const EXAMPLES: &str = "Examples:
  parlens completions bash > ~/.local/share/bash-completion/completions/parlens
  parlens completions zsh > ~/.zfunc/_parlens
  parlens completions fish > ~/.config/fish/completions/parlens.fish";

pub fn run(args: &Args, mut all: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut all, "parlens", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
