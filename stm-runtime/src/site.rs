//! A place in the user's source. The header passes one to every call, as the literal `"file.c:line"`,
//! so it costs one register until something has to be reported.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::fmt;

/// Points at a string literal. Only `stm.h` makes one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Site(*const c_char);

// SAFETY: a string literal is immutable.
unsafe impl Send for Site {}

impl Site {
    pub const UNKNOWN: Self = Self(c"?:0".as_ptr());

    pub fn to_bits(self) -> u64 {
        self.0 as u64
    }

    /// # Safety
    /// `bits` is zero or comes from [`Self::to_bits`].
    pub unsafe fn from_bits(bits: u64) -> Self {
        if bits == 0 { Self::UNKNOWN } else { Self(bits as *const c_char) }
    }

    fn text(self) -> Cow<'static, str> {
        // SAFETY: a string literal ends in a zero and lives as long as the program.
        unsafe { CStr::from_ptr(self.0) }.to_string_lossy()
    }

    pub fn file_and_line(self) -> (String, u32) {
        let text = self.text();
        let (file, line) = text.rsplit_once(':').unwrap_or((&text, ""));
        (file.to_owned(), line.parse().unwrap_or(0))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text())
    }
}
