//! How `check` grows with a project: `cargo bench --bench scale [-- FILE.c...]`.
//!
//! Each shape is written at two sizes, ten times apart. Files that are given are timed beside `cc -fsyntax-only`, and
//! input past the limits beside a function of 300 loops. It needs GNU `time`.

#[path = "../project/mod.rs"]
mod project;

use std::time::Instant;

use project::Project;

const HEAD: &str = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";

/// The seconds and the peak megabytes of the quickest of three runs.
fn cost(project: &Project, line: &str) -> (f64, f64) {
    let once = |_| {
        let start = Instant::now();
        let outcome = project.run(&format!("env time -f %M {line} >/dev/null"));
        let kilobytes: f64 = outcome.stderr.lines().last().and_then(|last| last.parse().ok()).expect("no GNU time");
        (start.elapsed().as_secs_f64(), kilobytes / 1024.0)
    };
    (0..3).map(once).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// Files that each call the one before.
fn files(count: usize) -> Project {
    let project = Project::new(&[("f0.c", "double step0(double *a, int n) { return n ? *a : 0; }\n")]);
    for (own, before) in (1..count).zip(0..) {
        let text = format!(
            "{HEAD}double step{before}(double *a, int n);\nstatic double kept[100];\n
double step{own}(double *a, int n) {{
    double sum = step{before}(a, n);
    for (int i = 0; i < 100; i++)\n        kept[i] = fabs(sum + i);
    for (int i = 1; i < n; i++)\n        a[i] += a[i - 1] * kept[i % 100];
    printf(\"%f\\n\", sum);\n    return sum;\n}}\n"
        );
        project.write(&format!("d{}/f{own}.c", own / 100), text);
    }
    project
}

fn loops(count: usize) -> Project {
    let one = |nth: usize| match nth % 3 {
        0 => format!("    for (i = 0; i < n; i++)\n        a[i] = b[i] + {nth};\n"),
        1 => format!("    for (i = 0; i < n; i++) {{\n        t = a[i] * {nth};\n        sum += t;\n    }}\n"),
        _ => format!("    for (i = 1; i < n; i++)\n        b[i] = b[i - 1] + {nth};\n"),
    };
    let body: String = (0..count).map(one).collect();
    let head = "double a[999], b[999];\ndouble f(int n) {\n    int i;\n    double t, sum = 0;\n";
    Project::new(&[("a.c", &format!("{head}{body}    return sum;\n}}\n"))])
}

fn row(name: &str, ours: (f64, f64), base: (f64, f64)) {
    println!("{name:28} {:7.2} {:7.0} {:7.2} {:7.0} {:7.2}", ours.0, ours.1, base.0, base.1, ours.0 / base.0);
}

fn main() {
    println!("{:28} {:>7} {:>7} {:>7} {:>7} {:>7}", "", "s", "MB", "base s", "base MB", "ratio");
    let check = |project: Project| cost(&project, "parlens check --format json");
    row("5,000 files, to 500", check(files(5_000)), check(files(500)));
    row("3,000 loops, to 300", check(loops(3_000)), check(loops(300)));
    row("10,000 loops, to 1,000", check(loops(10_000)), check(loops(1_000)));
    for file in std::env::args().skip(1).filter(|word| !word.starts_with("--")) {
        let project = Project::new(&[]);
        project.write("a.c", std::fs::read(&file).unwrap_or_else(|error| panic!("{file}: {error}")));
        let compiler = cost(&project, "cc -fsyntax-only a.c");
        row(file.rsplit('/').next().unwrap(), check(project), compiler);
    }
    let doubling: String = (1..60).map(|own| format!("#define M{own}(x) M{0}(x) M{0}(x)\n", own - 1)).collect();
    let within = |body: String| format!("int a[9];\nvoid f(int i) {{\n{body}\n}}\n");
    let refused = [
        ("5,000 nested loops", within("for (int i = 0; i < 2; i++)\n".repeat(5_000) + "a[i]++;")),
        ("200,000 nested blocks", within("{\n".repeat(200_000) + &"}".repeat(200_000))),
        ("200,000 terms", within(format!("a[0] = i{};", "\n+ i".repeat(200_000)))),
        ("100 million tokens", ";".repeat(100 << 20)),
        ("macros that double", format!("#define M0(x) x\n{doubling}M59(1)\n")),
        ("a file that includes itself", "#include \"a.c\"\n#include \"a.c\"\n".into()),
    ];
    let small = check(loops(300));
    for (name, source) in refused {
        row(name, check(Project::new(&[("a.c", &source)])), small);
    }
}
