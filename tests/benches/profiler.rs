//! What profiling costs, as ratios to the plain `-O2` program in the same run.
//!
//! Each program's argument scales its work, and is chosen so that the plain run takes half a second.

#[path = "../project/mod.rs"]
mod project;

use std::time::Instant;

use project::Project;

const PROGRAMS: [(&str, &str); 4] = [
    ("stencil", include_str!("programs/stencil.c")),
    ("gather", include_str!("programs/gather.c")),
    ("nbody", include_str!("programs/nbody.c")),
    ("scatter", include_str!("programs/scatter.c")),
];
const COLUMNS: [&str; 6] = ["run", "--full", "memory", "build", "command", "10x input"];

fn seconds(project: &Project, line: &str) -> f64 {
    let start = Instant::now();
    project.run(line).ok();
    start.elapsed().as_secs_f64()
}

/// The first number of a line of `--stats`, and its ratio to the last.
fn figure(stats: &str, label: &str) -> (f64, f64) {
    let line = stats.lines().find(|line| line.starts_with(label)).unwrap();
    let numbers: Vec<f64> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
    (numbers[0], numbers[0] / numbers[numbers.len() - 1])
}

fn ratios(source: &str) -> [f64; 6] {
    let project = Project::new(&[("a.c", source)]);
    project.run("cc -O2 a.c -lm").ok();
    let tenth = (0.05 / (seconds(&project, "./a.out 20") / 20.0)).ceil() as u64;
    let profile = |flags: &str, scale: u64| format!("rm -rf .parlens && parlens profile a.c {flags} -- {scale}");
    let stats = |flags: &str, scale: u64| project.run(&profile(&format!("--stats {flags}"), scale)).ok().stdout;
    let (default, full, small) = (stats("", 10 * tenth), stats("--full", tenth), stats("", tenth));
    let command = seconds(&project, &profile("", 10 * tenth)) / seconds(&project, &format!("./a.out {}", 10 * tenth));
    let [run, memory, build] = ["slowdown", "peak memory", "build"].map(|label| figure(&default, label));
    [run.1, figure(&full, "slowdown").1, memory.1, build.1, command, run.0 / figure(&small, "slowdown").0]
}

fn main() {
    let row =
        |name: &str, cells: [String; 6]| println!("{name:10}{}", cells.map(|cell| format!("{cell:>11}")).concat());
    row("", COLUMNS.map(String::from));
    let mut means = [1.0; 6];
    for (name, source) in PROGRAMS {
        let ratios = ratios(source);
        row(name, ratios.map(|ratio| format!("{ratio:.1}")));
        means.iter_mut().zip(ratios).for_each(|(mean, ratio)| *mean *= ratio.powf(1.0 / PROGRAMS.len() as f64));
    }
    row("geomean", means.map(|mean| format!("{mean:.1}")));
}
