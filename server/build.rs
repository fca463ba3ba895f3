//! Builds the library that `parlens` embeds and links into the user's programs: the STM and the profiler's probe.
//! Both go into one position-independent LTO object, because two Rust static libraries in one program clash.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const CRATE: &str = "parlens_runtimes";

fn main() -> Result<()> {
    let server = path_from("CARGO_MANIFEST_DIR")?;
    let stm = path_from("DEP_PARLENS_STM_DIR")?;
    let probe = path_from("DEP_PARLENS_PROBE_DIR")?;
    let out = path_from("OUT_DIR")?;

    for input in [stm.join("src"), stm.join("Cargo.toml"), probe.join("src"), probe.join("Cargo.toml")] {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    println!("cargo::rustc-env=PARLENS_STM_INCLUDE={}", stm.join("include").display());

    let workspace = out.join("runtimes");
    write_workspace(&workspace, &server, &stm, &probe)?;
    let staticlib = compile(&workspace, &server)?;
    repack(&staticlib, &out)
}

fn path_from(variable: &str) -> Result<PathBuf> {
    env::var_os(variable).map(PathBuf::from).with_context(|| format!("cargo did not set {variable}"))
}

fn write_workspace(workspace: &Path, server: &Path, stm: &Path, probe: &Path) -> Result<()> {
    let manifest = format!(
        r#"[package]
name = "{CRATE}"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
parlens-stm = {{ path = {stm:?} }}
parlens-probe = {{ path = {probe:?} }}

[profile.runtimes]
inherits = "release"
opt-level = 3
lto = "fat"
codegen-units = 1
panic = "abort"

[workspace]
"#
    );
    fs::create_dir_all(workspace)?;
    fs::write(workspace.join("Cargo.toml"), manifest)?;
    fs::write(workspace.join("lib.rs"), "extern crate parlens_probe;\nextern crate parlens_stm;\n")?;
    // Starting from our lock file keeps the versions that the outer build has already downloaded.
    if let Some(lock) = server.ancestors().take(2).map(|dir| dir.join("Cargo.lock")).find(|lock| lock.exists()) {
        fs::write(workspace.join("Cargo.lock"), fs::read(lock)?)?;
    }
    Ok(())
}

fn compile(workspace: &Path, server: &Path) -> Result<PathBuf> {
    let target = env::var("TARGET")?;
    let build = |network: &[&str]| {
        let mut cargo = Command::new(path_from("CARGO")?);
        cargo.args(["build", "--profile", "runtimes", "--target", &target]).args(network);
        cargo.arg("--manifest-path").arg(workspace.join("Cargo.toml"));
        // The outer build holds the lock on its own folders, wherever the user has put them.
        cargo.env("CARGO_TARGET_DIR", workspace.join("target")).env("CARGO_BUILD_BUILD_DIR", workspace.join("target"));
        // Coverage, sanitizer and lint settings are meant for `parlens`, not for the user's program.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Crelocation-model=pic");
        cargo.env_remove("RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER");
        run(cargo.current_dir(server))
    };
    build(&["--offline"]).or_else(|_| build(&[]))?;
    Ok(workspace.join("target").join(&target).join("runtimes").join(format!("lib{CRATE}.a")))
}

/// Keeps only the LTO object. The other members are compiler built-ins, which would replace libm's `sqrt` and its kin.
fn repack(staticlib: &Path, out: &Path) -> Result<()> {
    let tool = |variable, default: &str| {
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default.into()));
        command.current_dir(out);
        command
    };
    let listing = String::from_utf8(run(tool("AR", "ar").arg("t").arg(staticlib))?)?;
    let ours: Vec<&str> = listing.lines().filter(|member| member.starts_with(CRATE)).collect();
    ensure!(ours.len() == 1, "expected one LTO object in {}, found {ours:?}", staticlib.display());

    let (object, library) = ("parlens.o", "libparlens-stm.a");
    fs::write(out.join(object), run(tool("AR", "ar").arg("p").arg(staticlib).arg(ours[0]))?)?;
    run(tool("OBJCOPY", "objcopy").args(["--strip-debug", "-R", ".llvmbc", "-R", ".llvmcmd", object]))?;
    run(tool("AR", "ar").args(["crsD", library, object]))?;
    Ok(())
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}; is it installed?"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
