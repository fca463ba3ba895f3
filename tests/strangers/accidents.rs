//! A kill or a full disk leaves the sources and the earlier results whole.
//!
//! A limit on the size of files stands in for the disk: a write past it fails, or kills the writer midway.

use crate::project::Project;
use crate::{FILL, HEAT};

/// With the signal ignored the write fails; otherwise the process dies in the middle of it.
const ACCIDENTS: [&str; 2] = ["trap '' XFSZ; ", ""];

#[test]
fn a_fix_that_cannot_write_one_file_changes_none() {
    let long = format!("{FILL}/*{}*/\n", " ".repeat(100_000));
    for accident in ACCIDENTS {
        let project = Project::new(&[("a.c", FILL), ("b.c", &long)]);
        let outcome = project.run(&format!("{accident}ulimit -f 100; parlens fix"));
        assert_ne!(outcome.status, 0);
        assert_eq!((project.read("a.c"), project.read("b.c")), (FILL.into(), long.clone()));
        if !accident.is_empty() {
            outcome.fails_with(&["cannot write b.c", "no file was changed", "too large"]);
            assert_eq!(project.snapshot().len(), 2);
        }
        project.run("parlens fix && grep -c omp a.c && grep -c omp b.c").ok();
    }
}

#[test]
fn a_profile_that_cannot_be_stored_leaves_the_earlier_one() {
    let project = Project::new(&[("heat.c", HEAT)]);
    project.run("parlens profile heat.c -- 20").ok();
    let earlier = project.read(".parlens/profile.json");
    for accident in ACCIDENTS {
        // The program itself fills the disk for parlens, once everything has been built.
        let run = "./a.out 20 && prlimit --pid $VICTIM --fsize=2000";
        let line = format!("{accident}export VICTIM=$$; exec parlens profile --build 'cc heat.c -lm' --run '{run}'");
        let outcome = project.run(&line);
        assert!(outcome.status != 0 && outcome.stdout.contains("last change"), "{outcome:?}");
        assert_eq!(project.read(".parlens/profile.json"), earlier);
    }
    project.run("parlens profile heat.c -- 20").ok();
    assert_eq!(project.check("")["loops"][0]["features"]["executions"], 600);
}

#[test]
fn a_kill_at_any_moment_of_a_profile_leaves_a_project_that_works() {
    let project = Project::new(&[("heat.c", HEAT)]);
    project.run("parlens profile heat.c -- 20").ok();
    for (round, delay) in ["0.02", "0.05", "0.1", "0.2", "0.3", "0.5"].into_iter().enumerate() {
        // Each round compiles anew, so the kill can land in the cache's update too.
        project.write("heat.c", format!("{HEAT}int round{round};\n"));
        project.run(&format!("mkdir -p tmp; TMPDIR=$PWD/tmp timeout -s KILL {delay} parlens profile heat.c -- 20"));
        let outcome = project.run("parlens check --format json heat.c").ok();
        let is_tidying = |line: &str| line.contains("was killed") || line.contains("that it had started");
        assert!(outcome.stderr.lines().all(is_tidying) && outcome.stdout.contains("\"observed\""), "{outcome:?}");
    }
    project.run("parlens profile heat.c -- 20").ok();
}

#[test]
fn tune_that_cannot_apply_leaves_the_source() {
    // The original sleeps and an edited build does not, so the edit is always kept.
    let program = format!(
        "#include <stdio.h>\n#include <unistd.h>\n{FILL}int main(void) {{\nfill();\n#if SLEEPS\nusleep(200000);\n#endif\nprintf(\"%g\\n\", a[9]);\n}}\n"
    );
    let build = "cc -DSLEEPS=`grep -c pragma a.c | tr 01 10` a.c";
    let project = Project::new(&[("a.c", &program)]);
    project.run("chmod a-w a.c").ok();
    let outcome = project.run(&format!("parlens tune --apply --threads 2 --build '{build}' --run ./a.out"));
    assert!(outcome.stdout.contains("+\t#pragma omp parallel for"), "{outcome:?}");
    outcome.fails_with(&["cannot write a.c", "no file was changed"]);
    assert_eq!(project.read("a.c"), program);
    assert!(project.read(".parlens/timings.json").contains("\"kept\""));
}

#[test]
fn a_full_disk_for_the_output_is_an_error_and_no_fault() {
    let project = Project::new(&[("a.c", FILL)]);
    project.run("parlens check > /dev/full").fails_with(&["No space left"]);
    project.run("parlens fix 2> /dev/full && grep omp a.c").ok();
}

#[test]
fn a_save_while_fix_writes_is_kept_and_no_file_is_fixed() {
    // The library saves b.c when parlens flushes a file for the nth time.
    let saver = "#include <stdio.h>\n#include <stdlib.h>\nint fsync(int fd) {\n static int count;\n\
        if (++count == atoi(getenv(\"NTH\"))) { FILE *f = fopen(\"b.c\", \"a\"); fputs(\"// mine\", f); fclose(f); }\n return 0;\n}\n";
    let project = Project::new(&[("../saver.c", saver)]);
    project.run("gcc -shared -fPIC ../saver.c -o ../saver.so").ok();
    for link in ["true", "ln -f b.c ../link"] {
        for nth in 1..=4 {
            ["a.c", "b.c"].iter().for_each(|name| project.write(name, FILL));
            let outcome = project.run(&format!("{link}; NTH={nth} LD_PRELOAD=$PWD/../saver.so parlens fix"));
            outcome.fails_with(&["b.c", if nth == 1 { "changed while" } else { "saved again meanwhile" }]);
            assert_eq!((project.read("a.c"), project.read("b.c")), (FILL.into(), format!("{FILL}// mine")));
            assert_eq!(project.run("ls -A").stdout, "a.c\nb.c\n");
        }
    }
    project.run("parlens fix && grep omp ../link && cmp b.c ../link").ok();
}
