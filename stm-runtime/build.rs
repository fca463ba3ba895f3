//! Tells dependent build scripts where this crate's source is, as `DEP_PARLENS_STM_DIR`.
//! `parlens` compiles that source a second time, into the library that C programs link.

fn main() {
    let dir = std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets CARGO_MANIFEST_DIR");
    println!("cargo::metadata=dir={dir}");
    println!("cargo::rerun-if-changed=build.rs");
}
