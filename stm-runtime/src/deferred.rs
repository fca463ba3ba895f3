//! Output that waits for the commit. An attempt prints to streams in memory, which an abort throws away.

use std::ffi::{c_char, c_int};
use std::io::Error;
use std::ptr;

use crate::misuse;

/// A stream in memory, and the buffer that it fills. It is boxed, because the C library keeps both addresses.
struct Buffer {
    stream: *mut libc::FILE,
    bytes: *mut c_char,
    length: usize,
}

enum Output {
    Stream(*mut libc::FILE, Box<Buffer>),
    Flush(*mut libc::FILE),
    Descriptor(c_int, Vec<u8>),
    /// The text before the message, with its zero, and the value of `errno`.
    Error(Vec<u8>, c_int),
}

#[derive(Default)]
pub struct Deferred(Vec<Output>);

impl Deferred {
    /// A stream that stands in for `target` in one call.
    pub fn stream(&mut self, target: *mut libc::FILE) -> *mut libc::FILE {
        let mut buffer = Box::new(Buffer { stream: ptr::null_mut(), bytes: ptr::null_mut(), length: 0 });
        // SAFETY: both places outlive the stream.
        let stream = unsafe { libc::open_memstream(&raw mut buffer.bytes, &raw mut buffer.length) };
        if stream.is_null() {
            misuse::stop(format_args!("cannot keep a transaction's output: {}", Error::last_os_error()));
        }
        buffer.stream = stream;
        self.0.push(Output::Stream(target, buffer));
        stream
    }

    pub fn flush(&mut self, target: *mut libc::FILE) {
        self.0.push(Output::Flush(target));
    }

    pub fn write(&mut self, descriptor: c_int, bytes: &[u8]) {
        self.0.push(Output::Descriptor(descriptor, bytes.into()));
    }

    pub fn error(&mut self, text: &[u8], number: c_int) {
        self.0.push(Output::Error(text.into(), number));
    }

    /// Makes the output in the order of its calls, or drops it.
    #[cold]
    pub fn settle(&mut self, is_committed: bool) {
        for output in self.0.drain(..) {
            // SAFETY: each stream in memory is closed once, which completes its buffer; a target is the program's promise.
            unsafe {
                match output {
                    Output::Stream(target, buffer) => {
                        let buffer = Box::into_raw(buffer);
                        libc::fclose((*buffer).stream);
                        let buffer = Box::from_raw(buffer);
                        if is_committed {
                            libc::fwrite(buffer.bytes.cast(), 1, buffer.length, target);
                        }
                        libc::free(buffer.bytes.cast());
                    }
                    _ if !is_committed => {}
                    Output::Flush(target) => _ = libc::fflush(target),
                    Output::Descriptor(target, bytes) => _ = libc::write(target, bytes.as_ptr().cast(), bytes.len()),
                    Output::Error(text, number) => {
                        let now = libc::__errno_location().replace(number);
                        libc::perror(text.as_ptr().cast());
                        libc::__errno_location().write(now);
                    }
                }
            }
        }
    }
}
