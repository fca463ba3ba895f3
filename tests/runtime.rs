//! `parlens runtime DIR`, end to end: the files it writes, and C programs built from nothing but those.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const FILES: [&str; 4] = ["libparlens-stm.a", "libtl2.a", "stm.h", "tm.h"];

const TALLY: &str = r#"
#include <pthread.h>
#include <stdio.h>
#include "tm.h"

static int count;
static double sum;

static void *work(void *unused) {
    TM_THREAD_ENTER();
    for (int i = 0; i < 10000; i++) {
        TM_BEGIN();
        TM_SHARED_WRITE(count, TM_SHARED_READ(count) + 1);
        TM_SHARED_WRITE(sum, TM_SHARED_READ(sum) + 0.25);
        TM_END();
    }
    TM_THREAD_EXIT();
    return unused;
}

int main(void) {
    pthread_t threads[4];
    TM_STARTUP(4);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    TM_SHUTDOWN();
    printf("%d %.1f\n", count, sum);
}
"#;

fn export(root: &Path, dir: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_parlens")).args(["runtime", dir]).current_dir(root).output().unwrap()
}

/// A folder with the runtime in `rt`.
fn exported() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let output = export(root.path(), "rt");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    root
}

fn shell(root: &TempDir, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(root.path()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn writes_the_headers_and_the_library_under_both_names() {
    let root = exported();
    assert_eq!(shell(&root, "ls -A rt; cmp rt/libtl2.a rt/libparlens-stm.a").lines().collect::<Vec<_>>(), FILES);
}

#[test]
fn a_threaded_program_builds_in_every_usual_way() {
    let root = exported();
    fs::write(root.path().join("tally.c"), TALLY).unwrap();
    for build in [
        "gcc -O2 -Wall -Wextra -Werror -Irt tally.c -Lrt -lparlens-stm -lpthread -o tally",
        "gcc -Irt -c tally.c; g++ tally.o -Lrt -lpthread -ltl2 -o tally",
        "gcc -no-pie -Irt tally.c -Lrt -lparlens-stm -lpthread -lm -ldl -o tally",
        "gcc -shared -fPIC -Irt tally.c -Lrt -lparlens-stm -o libtally.so; gcc ./libtally.so -o tally",
    ] {
        assert_eq!(shell(&root, &format!("{build}; ./tally")), "40000 10000.0\n", "{build}");
    }
}

#[test]
fn the_library_is_one_object_that_leaves_libm_alone() {
    let root = exported();
    assert_eq!(shell(&root, "ar t rt/libparlens-stm.a").lines().count(), 1);
    let symbols = shell(&root, "nm --extern-only --defined-only --format=just-symbols rt/libparlens-stm.a");
    let symbols: Vec<&str> = symbols.lines().collect();
    assert!(symbols.contains(&"parlens_stm_begin"));
    for name in ["sqrt", "fmod", "floor", "cbrt", "fma", "memcpy"] {
        assert!(!symbols.contains(&name), "the library defines {name}");
    }
}

#[test]
fn the_stm_does_nothing_in_a_program_that_never_calls_it() {
    let root = exported();
    let script = r#"echo 'int main(void) { return 0; }' > idle.c
        gcc idle.c -Wl,--whole-archive rt/libparlens-stm.a -Wl,--no-whole-archive -lpthread -lm -ldl -o idle
        PARLENS_STM_STATS=stats.json PARLENS_STM_ABORT_ONCE=invalid ./idle 2>&1"#;
    assert_eq!(shell(&root, script), "");
    assert!(!root.path().join("stats.json").exists());
}

#[test]
fn a_second_run_repairs_what_differs_and_touches_nothing_else() {
    let root = exported();
    let modified = || fs::metadata(root.path().join("rt/tm.h")).unwrap().modified().unwrap();
    let before = modified();
    fs::write(root.path().join("rt/libtl2.a"), "stale").unwrap();
    assert!(export(root.path(), "rt").status.success());
    shell(&root, "cmp rt/libtl2.a rt/libparlens-stm.a");
    assert_eq!(modified(), before);
}

#[test]
fn a_header_of_the_users_own_is_kept() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("tm.h"), "/* mine */").unwrap();
    let output = export(root.path(), ".");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("tm.h was not written by parlens"));
    assert_eq!(shell(&root, "ls -A; cat tm.h"), "tm.h\n/* mine */");
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("file"), "").unwrap();
    let output = export(root.path(), "file/rt");
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot create the folder file/rt"));
}
