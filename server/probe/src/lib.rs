//! The profiler's runtime, linked into the user's program.
