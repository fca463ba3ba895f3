//! Runs the programs in `loops/`: each is profiled, checked against what it expects, fixed, and then
//! must print the same on several threads, under gcc and clang, and without OpenMP. `loops/prelude.h` describes the format.

mod project;

use project::{Project, clang, fields};
use rayon::prelude::*;

fn same_on_threads(project: &Project, expected: &str) -> Result<(), String> {
    let run = project.run(&format!(
        "for cc in gcc {}; do $cc -w -Wno-implicit-int -O1 -fopenmp case.c -o parallel -lm && for n in 2 7; do OMP_WAIT_POLICY=passive OMP_NUM_THREADS=$n ./parallel; done; done
        gcc -w -O1 case.c -o plain -lm -lgomp && ./plain",
        clang()
    ));
    if run.stdout == expected.repeat(5) {
        Ok(())
    } else {
        Err(format!("{run:?} after the fix:\n{}", project.read("case.c")))
    }
}

fn try_case(text: &str) -> Result<(), String> {
    let source = format!("#include \"prelude.h\"\n{text}");
    let (line, expectation) =
        source.lines().zip(1..).find_map(|(text, line)| Some((line, text.split_once("// expect: ")?.1))).unwrap();
    let (kind, detail) = expectation.split_once(' ').unwrap_or((expectation, ""));
    let project = Project::new(&[
        ("case.c", &source),
        ("prelude.h", include_str!("loops/prelude.h")),
        ("costly.h", include_str!("loops/costly.h")),
    ]);
    let expect = |holds: bool, found: &dyn std::fmt::Display| {
        if holds { Ok(()) } else { Err(format!("expected {expectation}, found {found}")) }
    };
    let profiled = project.run("parlens profile case.c");
    expect(profiled.status == 0 && !profiled.stderr.contains("warning"), &profiled.stderr)?;
    let report = project.check("case.c");
    let found = report["loops"].as_array().unwrap().iter().find(|found| found["line"] == line);
    if kind == "no-tasks" {
        return expect(
            found.is_none() && project.run(&format!("parlens fix case.c:{line}")).status == 2,
            &report["loops"],
        );
    }
    let found = found.ok_or("no loop is listed")?;
    let (verdict, reason, pragma) = (&found["verdict"], found["reason"].as_str().unwrap(), found["pragma"].as_str());
    let found = &format!("{verdict} {}: {reason}", pragma.unwrap_or_default());
    let races: Vec<_> =
        report["diagnostics"].as_array().unwrap().iter().filter(|each| each["code"] == "omp-data-race").collect();
    match kind {
        "blocked" | "unknown" => return expect(verdict == kind && reason.contains(detail) && pragma.is_none(), found),
        "no-race" => return expect(races.is_empty() && pragma.is_none(), &report),
        "race" => {
            expect(races.len() == 1 && races[0]["message"].as_str().unwrap().contains(detail), &report["diagnostics"])?
        }
        "without" => {
            return expect(
                project.run(&format!("parlens fix case.c:{line} --with {detail}")).stderr.contains("error: the"),
                found,
            );
        }
        "with" => {}
        "tasks" => expect(verdict == detail, found)?,
        "rewrite" => expect(verdict == "blocked" && reason.contains(detail), found)?,
        "refused" => {
            return expect(
                project.run(&format!("parlens fix case.c:{line}")).status == 2 && reason.contains(detail),
                found,
            );
        }
        "by" => {
            let removers = fields(
                &report["loops"].as_array().unwrap().iter().find(|one| one["line"] == line).unwrap()["obstacles"],
                "removed_by",
            );
            expect(detail.split(' ').all(|id| removers.iter().any(|own| own == id)), &format!("{removers:?}: {found}"))?
        }
        _ => expect(verdict == kind && pragma == Some(format!("#pragma omp parallel for {detail}").trim_end()), found)?,
    }
    if kind == "race" && races[0]["fixes"][0].is_null() {
        return expect(!detail.contains('('), &"no fix");
    }
    let expected = project.run("gcc -w -O1 case.c -o sequential -lm && ./sequential").ok().stdout;
    expect(kind == "race" || profiled.stdout == expected, &format!("the instrumented output {}", profiled.stdout))?;
    let wish = if kind == "with" { format!("--with {detail}") } else { String::new() };
    let fixed = project.run(&format!("parlens fix case.c:{line} {wish}"));
    expect(fixed.status == 0, &fixed.stderr)?;
    if !project.read("case.c").contains("omp ") {
        project.run("parlens profile case.c && parlens fix case.c").ok();
    }
    let again = project.check("case.c");
    let settled = !fields(&again["diagnostics"], "code").iter().any(|code| code == "omp-data-race");
    expect(settled && project.read("case.c").contains("omp "), &format!("{again} in\n{}", project.read("case.c")))?;
    same_on_threads(&project, &expected)
}

fn try_all(programs: &str) {
    let cases: Vec<(&str, &str)> = programs.split("//// ").skip(1).map(|case| case.split_once('\n').unwrap()).collect();
    let failures: Vec<String> =
        cases.par_iter().filter_map(|(name, text)| Some(format!("{name}: {}", try_case(text).err()?))).collect();
    assert!(!cases.is_empty() && failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn reductions() {
    try_all(include_str!("loops/reductions.c"));
}

#[test]
fn private_variables() {
    try_all(include_str!("loops/private.c"));
}

#[test]
fn dependences() {
    try_all(include_str!("loops/dependences.c"));
}

#[test]
fn short_cuts_of_the_profiler() {
    try_all(include_str!("loops/profiler.c"));
}

#[test]
fn races() {
    try_all(include_str!("loops/races.c"));
}

#[test]
fn machine_integers() {
    try_all(include_str!("loops/machine.c"));
}

#[test]
fn hidden_state() {
    try_all(include_str!("loops/hidden.c"));
}

#[test]
fn edits_that_both_compilers_take() {
    try_all(include_str!("loops/edits.c"));
}

#[test]
fn the_furniture_of_c() {
    try_all(include_str!("loops/furniture.c"));
}

#[test]
fn new_structures() {
    try_all(include_str!("loops/rewrites.c"));
}

#[test]
fn tables_sums_and_recursion() {
    try_all(include_str!("loops/tables.c"));
}

#[test]
fn edits_of_several_loops() {
    try_all(include_str!("loops/ventures.c"));
}

#[test]
fn an_edit_holds_when_a_named_size_changes() {
    let source = include_str!("loops/sizes.c");
    let project = Project::new(&[("a.c", source)]);
    let printed = || {
        let run = |flags| format!("gcc -O1 -fopenmp {flags} a.c -o a && OMP_NUM_THREADS=4 ./a");
        ["", "-DN=70", "-DN=900", "-DREAL=double"].map(|flags| project.run(&run(flags)).ok().stdout)
    };
    let (expected, marked) = (printed(), source.lines().zip(1..).filter(|line| line.0.ends_with("// fix")));
    project.run(&marked.fold("parlens fix".into(), |command: String, line| format!("{command} a.c:{}", line.1))).ok();
    let text = project.read("a.c");
    assert_eq!((text.matches("#pragma omp parallel").count(), printed()), (8, expected), "{text}");
    assert!(text.contains("first[:N]") && text.contains("second[:2 * N]") && text.contains("third[:N]"), "{text}");
}

#[test]
fn a_team_leaves_no_room_for_another_in_its_callee() {
    let source = "static int a[9000], b[9000];
static void mix(void) {
    for (int k = 0; k < 9000; k++) a[k] += k;
    for (int k = 0; k < 9000; k++) b[k] += a[k];
}
int main(void) {
    for (int step = 0; step < 9; step++) {
        mix();
    }
}\n";
    let project = Project::new(&[("a.c", source)]);
    project.run("parlens fix --with one-region a.c:3 a.c:7");
    assert_eq!(project.read("a.c").matches("#pragma omp for").count(), 2);
    project.run("gcc -fopenmp a.c").ok();
}
