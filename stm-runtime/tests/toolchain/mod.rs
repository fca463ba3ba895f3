//! Builds this crate as a static library, optimised as `parlens` ships it, and C programs against that.
//! The C tests and the benchmark share it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stm");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["rustc", "--lib", "--release", "--offline", "--crate-type", "staticlib"]).current_dir(ROOT);
        for setting in ["lto='fat'", "codegen-units=1", "panic='abort'"] {
            cargo.arg("--config").arg(format!("profile.release.{setting}"));
        }
        cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target);
        succeed(cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER"));
        target.join("release/libparlens_stm.a")
    })
}

/// The command that compiles `source`, a path within this crate, with warnings as errors.
pub fn compiler(program: &str, flags: &[&str], source: &str, output: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(ROOT).args(["-O2", "-Wall", "-Wextra", "-Werror", "-Iinclude"]).args(flags).arg(source);
    command.args(["-x", "none"]).arg(library()).args(["-lpthread", "-ldl", "-o"]).arg(output);
    command
}

/// Runs the command and returns what it printed. A missing program is a failure, never a reason to skip.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
