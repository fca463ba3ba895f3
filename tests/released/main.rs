//! What commit be0ff88 released keeps working: the Rust interface of its libraries, and what it stored.

mod interface;
#[path = "../project/mod.rs"]
mod project;
mod store;
