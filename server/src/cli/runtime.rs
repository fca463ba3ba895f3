//! `parlens runtime DIR` writes out the bundled STM, so that a program can be built against it without parlens.
//! The library is written under TL2's name too, which is the one that existing makefiles ask for.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::embedded::{LIBRARY, STM_H, TM_H};

const FILES: [(&str, &[u8]); 4] =
    [("stm.h", STM_H.as_bytes()), ("tm.h", TM_H.as_bytes()), ("libparlens-stm.a", LIBRARY), ("libtl2.a", LIBRARY)];

/// Write the STM's headers and library to a folder
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  parlens runtime stm && cc -Istm bank.c -Lstm -lparlens-stm -lpthread")]
pub struct Args {
    /// The folder for stm.h, tm.h, libparlens-stm.a and libtl2.a; created if it is missing
    pub dir: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let dir = &args.dir;
    refuse_foreign_headers(dir)?;
    fs::create_dir_all(dir).with_context(|| format!("cannot create the folder {}", dir.display()))?;
    for (name, contents) in FILES {
        replace(dir, name, contents).with_context(|| format!("cannot write {}", dir.join(name).display()))?;
    }
    let shown = dir.display();
    writeln!(io::stdout(), "Wrote stm.h, tm.h, libparlens-stm.a and libtl2.a to {shown}")?;
    writeln!(io::stdout(), "Build with: cc -I{shown} program.c -L{shown} -lparlens-stm -lpthread")?;
    Ok(())
}

/// Many projects have a `tm.h` or `stm.h` of their own, and it is source that cannot be regenerated.
fn refuse_foreign_headers(dir: &Path) -> Result<()> {
    for (name, guard) in [("stm.h", "PARLENS_STM_H"), ("tm.h", "PARLENS_TM_H")] {
        let path = dir.join(name);
        let foreign = fs::read(&path).is_ok_and(|text| !String::from_utf8_lossy(&text).contains(guard));
        anyhow::ensure!(!foreign, "{} was not written by parlens; remove it or name another folder", path.display());
    }
    Ok(())
}

/// Replaces the file atomically, and leaves an identical one alone so that `make` does not rebuild.
fn replace(dir: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let path = dir.join(name);
    if fs::read(&path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    parlens_driver::write_atomically(&std::path::absolute(path)?, contents)
}
