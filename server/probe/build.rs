//! Exports this crate's folder as `DEP_PARLENS_PROBE_DIR`, for the library that `parlens` links into C programs.

fn main() {
    println!("cargo::metadata=dir={}", std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
}
