//! Tests the runtime as C programs meet it: through the headers and the optimised library.
//! They need gcc, g++, clang and valgrind, and fail if one is missing.

mod toolchain;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolchain::{ROOT, compiler, succeed};

struct Program {
    dir: TempDir,
    source: String,
}

impl Program {
    fn new(name: &str) -> Self {
        Self { dir: tempfile::tempdir().unwrap(), source: format!("tests/c/{name}.c") }
    }

    fn built(name: &str, flags: &[&str]) -> Self {
        let program = Self::new(name);
        succeed(&mut program.compile("gcc", flags));
        program
    }

    fn path(&self) -> PathBuf {
        self.dir.path().join("program")
    }

    fn compile(&self, with: &str, flags: &[&str]) -> Command {
        compiler(with, &[&["-D_GNU_SOURCE"], flags].concat(), &self.source, &self.path())
    }

    /// The time limit only turns a hang into a failure.
    fn command_under(&self, wrapper: &[&str]) -> Command {
        let mut command = Command::new("timeout");
        command.arg("100").args(wrapper).arg(self.path()).current_dir(self.dir.path());
        command
    }

    fn command(&self) -> Command {
        self.command_under(&[])
    }

    fn valgrind(&self) -> Command {
        self.command_under(&["valgrind", "-q", "--fair-sched=yes", "--leak-check=full", "--error-exitcode=9"])
    }

    fn line_marked(&self, marker: &str) -> usize {
        let text = std::fs::read_to_string(Path::new(ROOT).join(&self.source)).unwrap();
        1 + text.lines().position(|line| line.contains(&format!("/* [{marker}] */"))).unwrap()
    }
}

/// The programs check themselves. Each runs at full speed, with every transaction aborted once, and under valgrind.
fn stress(name: &str, flags: &[&str], rounds: usize) {
    let program = Program::built(name, flags);
    succeed(program.command().arg(rounds.to_string()));
    succeed(program.command().arg((rounds / 10).to_string()).env("PARLENS_STM_ABORT_ONCE", "1"));
    succeed(program.valgrind().arg((rounds / 50).to_string()));
}

#[test]
fn transactions_are_atomic() {
    stress("atomicity", &[], 50_000);
}

#[test]
fn doomed_attempts_see_consistent_states() {
    stress("opacity", &[], 50_000);
}

#[test]
fn narrow_accesses_leave_their_neighbours_alone() {
    stress("widths", &[], 50_000);
}

#[test]
fn memory_stays_flat_and_safe_under_constant_allocation() {
    stress("allocation", &["-Wl,--wrap=malloc,--wrap=free"], 50_000);
}

#[test]
fn quiescing_makes_privatisation_safe() {
    stress("privatisation", &[], 1_000);
}

#[test]
fn threads_may_come_and_go() {
    stress("arrivals", &[], 20_000);
}

#[test]
fn restarting_waits_without_blocking_others() {
    stress("waiting", &[], 200);
}

#[test]
fn repeated_writes_are_undone_from_a_small_log() {
    assert_eq!(succeed(&mut Program::built("repeats", &[]).command()), "small\n");
}

#[test]
fn a_long_transaction_commits_among_short_ones() {
    let program = Program::built("progress", &[]);
    succeed(program.command().arg("0"));
    succeed(program.valgrind().arg("0"));
}

#[test]
fn ordered_loops_give_the_sequential_result_and_contain_stale_attempts() {
    let program = Program::new("ordered");
    for (name, flags) in [("gcc", "-D_FORTIFY_SOURCE=2"), (&clang(), "-O1")] {
        succeed(program.compile(name, &[flags, "-Wno-infinite-recursion"]).arg("-lm"));
        succeed(&mut program.command());
    }
    succeed(program.command().env("PARLENS_STM_ABORT_ONCE", "1"));
}

#[test]
fn deferred_and_irrevocable_effects_happen_once() {
    stress("effects", &[], 1_000);
}

fn clang() -> String {
    let mut names = std::iter::once("clang".to_owned()).chain((14..30).rev().map(|version| format!("clang-{version}")));
    names.find(|name| Command::new(name).arg("--version").output().is_ok()).expect("these tests need clang")
}

#[test]
fn the_macros_mean_the_same_in_every_compiler_and_raise_no_warning() {
    let (program, clang) = (Program::new("semantics"), clang());
    let compilers: [(&str, &[&str]); 6] = [
        (&clang, &["-std=c11", "-pedantic", "-Wshadow"]),
        (&clang, &["-xc++", "-std=c++11", "-O0"]),
        ("g++", &["-xc++", "-std=c++17"]),
        ("gcc", &["-std=c99", "-pedantic", "-Wshadow", "-O0"]),
        ("gcc", &["-O3", "-flto", "-D_FORTIFY_SOURCE=2"]),
        ("gcc", &[]),
    ];
    for (name, flags) in compilers {
        succeed(&mut program.compile(name, flags));
        succeed(&mut program.command());
    }
    succeed(&mut program.valgrind());
}

#[test]
fn an_access_that_could_tear_does_not_compile() {
    let program = Program::new("misfit");
    for (name, language) in [("gcc", "-xc"), ("g++", "-xc++")] {
        succeed(&mut program.compile(name, &[language, "-DTYPE=long", "-DATTRIBUTES="]));
        for [kind, layout] in
            [["-DTYPE=__int128", "-DATTRIBUTES="], ["-DTYPE=long", "-DATTRIBUTES=__attribute__((packed))"]]
        {
            let output = program.compile(name, &[language, kind, layout]).output().unwrap();
            let errors = String::from_utf8_lossy(&output.stderr).replace('_', " ");
            assert!(!output.status.success() && errors.contains("needs an aligned lvalue"), "{name} {kind}: {errors}");
        }
    }
}

#[test]
fn uncontended_transactions_make_no_system_call() {
    let program = Program::built("no_system_call", &[]);
    succeed(program.command().arg("1"));
    succeed(program.command().arg("2"));
}

fn last_words(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{command:?}: {errors}");
    (String::from_utf8(output.stdout).unwrap(), errors)
}

#[test]
fn misuse_stops_with_file_and_line() {
    let program = Program::built("misuse", &[]);
    succeed(program.command().arg("none"));
    for (case, message) in [
        ("end", "TM_END outside a transaction"),
        ("restart", "TM_RESTART outside a transaction"),
        ("read", "TM_SHARED_READ outside a transaction"),
        ("write", "TM_SHARED_WRITE outside a transaction"),
        ("thread-returns", "the thread ended inside the transaction begun here"),
        ("main-returns", "the thread ended inside the transaction begun here"),
        ("exit", "TM_THREAD_EXIT inside the transaction begun at tests/c/misuse.c:"),
        ("shutdown", "TM_SHUTDOWN inside the transaction"),
        ("quiesce", "TM_QUIESCE inside the transaction"),
        ("foreign-descriptor", "the descriptor is not this thread's"),
        ("second-exit", "the descriptor is not this thread's, or has exited"),
        ("old-header", "stm.h and the library are from different versions"),
    ] {
        let (printed, errors) = last_words(program.command().arg(case));
        let expected = format!("parlens-stm: tests/c/misuse.c:{}: {message}", program.line_marked(case));
        assert!(errors.starts_with(&expected), "{case}: {errors}");
        assert_eq!(printed, "buffered output");
    }
}

#[test]
fn statistics_name_both_lines_of_a_conflict_and_count_the_sets() {
    let program = Program::built("observed", &[]);
    assert_eq!(succeed(program.command().env("PARLENS_STM_STATS", "stats.json")), "3 3 1\n");
    let report: Value = serde_json::from_slice(&std::fs::read(program.dir.path().join("stats.json")).unwrap()).unwrap();
    let expect = |marker, fields: Value| {
        let rows = report["transactions"].as_array().unwrap();
        let row = rows.iter().find(|row| row["line"] == program.line_marked(marker)).unwrap();
        for (name, value) in fields.as_object().unwrap() {
            assert_eq!(&row[name], value, "{name} of {row}");
        }
    };
    let winner = json!({"file": "tests/c/observed.c", "line": program.line_marked("winner"), "aborts": 1});
    expect("loser", json!({"file": "tests/c/observed.c", "commits": 1, "aborts": 1, "conflicts": [winner]}));
    expect("winner", json!({"commits": 1, "aborts": 0, "conflicts": []}));
    expect("restarts", json!({"commits": 1, "aborts": 0, "restarts": 1}));
    expect("sizes", json!({"commits": 3, "reads": 12, "read_set": 6, "max_read_set": 3}));
    expect("sizes", json!({"writes": 6, "write_set": 3, "max_write_set": 1}));
}

#[test]
fn aborting_once_exposes_a_local_that_survives_a_retry() {
    let program = Program::built("observed", &[]);
    assert_eq!(succeed(&mut program.command()), "3 3 1\n");
    assert_eq!(succeed(program.command().env("PARLENS_STM_ABORT_ONCE", "1")), "6 3 1\n");
}

#[test]
fn a_bad_switch_is_named() {
    let program = Program::built("observed", &[]);
    let (_, errors) = last_words(program.command().env("PARLENS_STM_ABORT_ONCE", "yes"));
    assert!(errors.contains("PARLENS_STM_ABORT_ONCE must be 0 or 1"), "{errors}");
    let (_, errors) = last_words(program.command().env("PARLENS_STM_STATS", "missing/stats.json"));
    assert!(errors.contains("cannot create the statistics file") && errors.contains("missing/stats.json"), "{errors}");
}
