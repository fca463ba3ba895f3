//! What real projects have: included C files, a `CC` of several words, odd names, and runs that take long.

use crate::project::{Project, fields};
use crate::{FILL, HEAT};

#[test]
fn loops_in_an_included_c_file_are_read_through_their_includer() {
    let main = "#include <stdio.h>\ntypedef double real;\n#define N 90000\nstatic real a[N];\n#include \"parts/fill.c\"\n\
        int main(void) { fill(); printf(\"%g\\n\", a[7]); }\n";
    let part = "static void fill(void) {\n    for (int i = 0; i < N; i++) a[i] = (real)i * i;\n}\n";
    let project = Project::new(&[("main.c", main), ("parts/fill.c", part)]);
    for profiled in [false, true] {
        for paths in ["", "main.c", "parts/fill.c", "parts"] {
            let loops = &project.check(paths)["loops"];
            assert_eq!([fields(loops, "file"), fields(loops, "verdict")], [["parts/fill.c"], ["proven"]], "{paths}");
            assert_eq!(loops[0]["features"].is_object(), profiled, "{paths}");
        }
        project.run("parlens profile main.c").ok();
    }
    project.run("parlens fix main.c && grep 'pragma omp' parts/fill.c").ok();
}

#[test]
fn a_c_file_whose_inclusion_is_switched_off_is_read_by_itself() {
    let project = Project::new(&[("all.c", "#ifdef ONE_UNIT\n#include \"a.c\"\n#endif\n"), ("a.c", FILL)]);
    assert_eq!([project.verdicts(""), project.verdicts("a.c")], [["proven"]; 2]);
}

#[test]
fn cc_may_have_flags_and_a_cache_before_it() {
    let project = Project::new(&[("heat.c", &format!("#ifdef ON\n{HEAT}#endif\n"))]);
    for compiler in ["gcc -O2 -DON", "ccache gcc -DON"] {
        let outcome = project.run(&format!("CC='{compiler}' parlens check")).ok();
        assert!(outcome.stderr.is_empty() && !outcome.stdout.starts_with("0 loops"), "{outcome:?}");
        project.run(&format!("CC='{compiler}' parlens profile --fresh heat.c -- 20")).ok();
        assert_eq!(project.verdicts("")[0], "observed");
    }
    project.run("CC='gcc -DON' parlens profile --build '$CC heat.c -lm' --run './a.out 20'").ok();
    project.write("cache/ccache", "#!/bin/sh\nexit 1\n");
    let disguised = "chmod +x cache/ccache; ln -s ccache cache/cc; PATH=$PWD/cache:$PATH CC=gcc";
    project.run(&format!("{disguised} parlens profile --build 'cc -DON heat.c -lm' --run './a.out 20'")).ok();
    project.run("CC='zig cc' parlens profile heat.c").fails_with(&["`zig`", "script"]);
}

#[test]
fn names_and_text_that_are_not_utf8_are_profiled_patched_and_fixed() {
    let project = Project::new(&[]);
    project.write("heat", [b"/* \xE9 */", HEAT.replace("    for (row", "\u{1}    for (row").as_bytes()].concat());
    // The comment in Latin-1 comes to lie within the diff's context.
    let start = r"set -e; folder=$(printf 'd\351'); name=$(printf 'caf\351.c'); mkdir -p $folder; cd $folder";
    project.run(&format!(r"{start}; LC_ALL=C sed 's,\x01,/* \xE9t\xE9 */\n,' ../heat > $name")).ok();
    for profile in ["$name -- 100", "--build 'cc *.c -lm' --run './a.out 100'"] {
        let check = project.run(&format!("{start}; rm -rf .parlens; parlens profile {profile}; parlens check $name"));
        assert!(check.ok().stdout.contains("observed: "), "{profile}");
    }
    let fix =
        "cp $name before; parlens fix --diff $name:12 > diff; patch -p1 < diff; mv $name patched; cp before $name";
    project.run(&format!("{start}; {fix}; parlens fix $name; cmp $name patched; grep -a 'pragma omp' $name")).ok();
}

#[test]
fn a_long_check_and_a_long_run_tell_how_far_they_are() {
    // The compiler and the program wait until parlens has said something.
    let wait = "until grep -q ' s)$' $LOG; do sleep 0.1; done";
    let project = Project::new(&[("heat.c", HEAT), ("slow-cc", &format!("#!/bin/sh\n{wait}\nexec gcc \"$@\"\n"))]);
    let check = "LOG=$PWD/check.log CC=./slow-cc parlens check 2> check.log";
    let profile = format!(
        "LOG=$PWD/run.log parlens profile --build 'cc heat.c -lm' --run \"./a.out 9; {}\" 2> run.log",
        wait.replace('$', "\\$")
    );
    project.run(&format!("chmod +x slow-cc; {check} & {profile}; wait")).ok();
    assert!(project.read("check.log").contains("parlens: reading the files: 0 of 1 (10 s)"));
    assert!(project.read("run.log").contains("parlens: the program is still running (10 s)"));
}
