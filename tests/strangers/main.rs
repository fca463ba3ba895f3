//! What people who did not write parlens do to it: their files, their machines and their accidents.

#[path = "../client/mod.rs"]
mod client;
#[path = "../project/mod.rs"]
mod project;

mod accidents;
mod files;
mod kills;
mod limits;
mod manual;
mod projects;
mod sarif;
mod setup;
mod uninvited;

/// One loop that is recommended without a profile, on line 3.
const FILL: &str = "static double a[90000];\nvoid fill(void) {\n\tfor (int i = 0; i < 90000; i++) a[i] = i;\n}\n";
const HEAT: &str = include_str!("../../docs/examples/heat.c");
