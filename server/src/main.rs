//! The `parlens` binary.

fn main() {}
