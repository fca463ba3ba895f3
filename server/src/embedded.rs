//! The C runtimes that travel inside the binary. `build.rs` compiles the library; the headers are the STM crate's.

/// An ar archive with one position-independent object: the STM and the profiler's probe.
/// Link it with `-lpthread -lm -ldl`. Neither part does anything until the program calls it.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libparlens-stm.a"));

/// The `STM_*` macros, which STAMP's own `tm.h` builds on.
pub const STM_H: &str = include_str!(concat!(env!("PARLENS_STM_INCLUDE"), "/stm.h"));

/// The `TM_*` macros. It includes `stm.h` from its own folder.
pub const TM_H: &str = include_str!(concat!(env!("PARLENS_STM_INCLUDE"), "/tm.h"));

/// All of it, as the runner takes it.
pub const RUNTIMES: parlens_runner::Runtimes =
    parlens_runner::Runtimes { library: LIBRARY, headers: &[("stm.h", STM_H), ("tm.h", TM_H)] };
