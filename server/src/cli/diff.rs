//! Shows a patch as a diff, for `fix` and `tune`.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::Result;
use parlens_analysis::Changes;
use parlens_driver::from_here;
use parlens_driver::tune::BuildEdit;

use crate::terminal::inert;

/// A file's name as `patch` and `git apply` read it.
fn header_name(side: &str, path: &Path) -> String {
    let path = from_here(path);
    match path.to_str().filter(|name| inert(name) == *name && !name.contains(['\n', '\t'])) {
        // `patch` ends a name at a space, unless a tab follows it.
        Some(name) => format!("{side}/{name}{}", if name.contains(' ') { "\t" } else { "" }),
        None => {
            let spelled = |&byte: &u8| match byte {
                b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!("\"{side}/{}\"", String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(spelled)))
        }
    }
}

/// Prints the patch as a unified diff: byte for byte for `patch`, and harmless on a terminal.
pub(super) fn print_diff(patch: &Changes) -> Result<()> {
    print(unified(patch, None)?)
}

/// The unified diff of a patch, and of the build file that goes with it.
pub(super) fn unified(patch: &Changes, build: Option<&BuildEdit>) -> Result<Vec<u8>> {
    let (sources, mut diff) = (patch.files(), Vec::new());
    let files = sources.iter().map(|(file, new)| (&file.path, &file.text, new));
    for (path, old, new) in files.chain(build.map(|own| (&own.path, &own.old, &own.new))) {
        writeln!(diff, "--- {}\n+++ {}", header_name("a", path), header_name("b", path))?;
        // For `patch`, a carriage return alone ends no line.
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
        for hunk in similar::TextDiff::from_slices(&old, &new).unified_diff().iter_hunks() {
            writeln!(diff, "{}", hunk.header())?;
            for change in hunk.iter_changes() {
                write!(diff, "{}", change.tag())?;
                diff.extend(change.value());
                if !change.value().ends_with(b"\n") {
                    writeln!(diff, "\n\\ No newline at end of file")?;
                }
            }
        }
    }
    Ok(diff)
}

pub(super) fn print(mut diff: Vec<u8>) -> Result<()> {
    let mut out = std::io::stdout();
    if out.is_terminal() {
        diff = inert(String::from_utf8_lossy(&diff)).into();
    }
    Ok(out.write_all(&diff)?)
}
