//! Stops a program that cannot go on without losing or corrupting writes.
//! It aborts rather than exits, so that a debugger or a core file shows the offending call.

use std::fmt::Arguments;
use std::io::Write;

#[cold]
pub fn stop(message: Arguments) -> ! {
    warn(message);
    // SAFETY: a null stream asks for all of them to be flushed, so the program's own output is not lost.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    std::process::abort()
}

pub fn warn(message: Arguments) {
    // With stderr closed there is nowhere left to report to.
    let _ = std::io::stderr().write_all(format!("parlens-stm: {message}\n").as_bytes());
}
