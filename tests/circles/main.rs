//! No file of a crate imports, by any route, a file that imports it. `cargo test -p parlens-circles` runs this alone.

mod imports;
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

/// The `lib.rs` and `main.rs` of every package below a folder.
fn crate_roots(folder: &Path) -> Vec<PathBuf> {
    let own = ["src/lib.rs", "src/main.rs"].map(|name| folder.join(name));
    let own = own.into_iter().filter(|root| root.is_file() && folder.join("Cargo.toml").is_file());
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        !name.starts_with('.') && name != "node_modules" && !path.join("CACHEDIR.TAG").exists() && !path.is_symlink()
    };
    let below = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).filter(is_ours);
    own.chain(below.flat_map(|path| crate_roots(&path))).collect()
}

#[test]
fn no_crate_has_a_circle() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let (roots, mut found) = (crate_roots(&workspace), String::new());
    assert!(roots.len() >= 9, "crates were overlooked: {roots:?}");
    for root in roots {
        let name = root.parent().unwrap().strip_prefix(&workspace).unwrap();
        let circles = imports::circles(&modules::of(&root, &|path| fs::read_to_string(path).ok()));
        let text = String::from_iter(circles.iter().map(|circle| format!("\n{}: {circle}\n", name.display())));
        found += &text;
    }
    assert!(found.is_empty(), "files import each other; move what they share into a file below both\n{found}");
}

/// The shortest circle of each group, in a crate of these files.
fn planted(files: &[(&str, &str)]) -> Vec<String> {
    let read = |path: &Path| Some(files.iter().find(|file| Path::new("src").join(file.0) == path)?.1.to_string());
    let circles = imports::circles(&modules::of("src/lib.rs".as_ref(), &read));
    circles.iter().map(|text| text.split(',').next().unwrap().into()).collect()
}

/// The circles of a crate in which `a.rs` uses `b/mod.rs`, and that has this text besides.
fn with_b(text: &str) -> Vec<String> {
    let a = "use crate::b::B; pub struct A(B); pub fn a() {}";
    let root = "mod a; mod b; pub use a::{A as Renamed, a}; pub mod all { pub use crate::a::*; }";
    planted(&[("lib.rs", root), ("a.rs", a), ("b/mod.rs", &format!("pub struct B; {text}"))])
}

#[test]
fn a_planted_circle_is_named_however_it_is_written() {
    for text in [
        "use crate::a::A;",
        "use super::a::{self as other}; fn f(_: other::A) {}",
        "use crate::Renamed;",
        "use crate::all::A;",
        "use crate::a::*;",
        "fn f() { crate::a() }",
        "fn f() -> Vec<self::super::a::A> { Vec::new() }",
        "fn f() { use crate::a::A; }",
        "fn f() { assert!(matches!(g(), crate::a::A(_))); }",
        "pub use crate::a::A; impl A {}",
        "mod inner { use super::super::a::A; }",
    ] {
        assert_eq!(with_b(text), ["a.rs -> b/mod.rs -> a.rs"], "{text}");
    }
}

#[test]
fn tests_re_exports_and_methods_make_no_circle() {
    for text in [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) {} }",
        "pub use crate::a::A;",
        "pub use crate::a::a; fn f(b: B) { b.a(); assert!(b.a()); }",
        "use other::a::A;",
    ] {
        assert_eq!(with_b(text), [""; 0], "{text}");
    }
}

#[test]
fn a_parent_may_not_use_a_child_that_uses_it() {
    let with_root = |root| {
        planted(&[("lib.rs", root), ("a.rs", "mod b; pub use b::B;"), ("a/b.rs", "use crate::Root; pub struct B;")])
    };
    assert_eq!(with_root("mod a; pub use a::B; struct Root;"), [""; 0]);
    assert_eq!(with_root("mod a; struct Root(a::B);"), ["a/b.rs -> lib.rs -> a/b.rs"]);
}
