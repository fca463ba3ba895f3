//! The first minutes: help, completions, and a machine that lacks something.

use crate::project::{PARLENS, Project};
use crate::{FILL, HEAT};

#[test]
fn the_version_and_each_command_s_examples_are_printed() {
    let project = Project::new(&[]);
    assert_eq!(project.run("parlens --version").ok().stdout, format!("parlens {}\n", env!("CARGO_PKG_VERSION")));
    for command in ["", "tune", "report", "check", "fix", "profile", "explain", "train", "runtime", "completions"] {
        let help = project.run(&format!("parlens {command} --help")).ok().stdout;
        let examples = help.split_once("\nExample").unwrap_or_else(|| panic!("{help}")).1;
        assert!(examples.contains(&format!("  parlens {command}")), "{help}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new(&[]);
    let complete = |words: &str, at: usize| {
        let call =
            format!("COMP_WORDS=({words}); COMP_CWORD={at}; _parlens parlens ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}");
        project.run(&format!("bash -c 'source <(parlens completions bash); {call}; echo $COMPREPLY'")).ok().stdout
    };
    assert_eq!([complete("parlens tu", 1), complete("parlens tune --tol", 2)], ["tune\n", "--tolerance\n"]);
    for shell in ["zsh", "fish"] {
        assert!(project.run(&format!("parlens completions {shell}")).ok().stdout.contains("tolerance"));
    }
}

#[test]
fn a_missing_compiler_is_named_with_how_to_get_it() {
    let project = Project::new(&[("a.c", FILL), ("heat.c", HEAT)]);
    for command in ["profile", "tune"] {
        project
            .run(&format!("PATH=/absent {PARLENS} {command} heat.c"))
            .fails_with(&["no C compiler", "apt-get install gcc"]);
    }
    let outcome = project.run(&format!("PATH=/absent {PARLENS} check")).ok();
    assert!(outcome.stderr.contains("apt-get install gcc") && outcome.stdout.contains("a.c:3"), "{outcome:?}");
}

#[test]
fn a_missing_openmp_library_is_named_and_not_blamed_on_the_edit() {
    let compiler = "#!/bin/sh\ncase \"$*\" in *-fopenmp*.a*) echo '/usr/bin/ld: cannot find -lomp: No such file or directory' >&2; exit 1;; esac\nexec gcc \"$@\"\n";
    let project = Project::new(&[("heat.c", HEAT), ("bare-cc", compiler)]);
    project
        .run("chmod +x bare-cc; CC=./bare-cc parlens tune --threads 2 heat.c -- 100")
        .fails_with(&["OpenMP library is missing", "libomp-dev"]);
    assert_eq!(project.check("")["loops"][0]["recommended"], true);
}

#[test]
fn on_a_bare_machine_the_test_script_runs_what_it_can_and_names_the_rest() {
    let cargo = "#!/bin/sh\ncase \"$*\" in *--list) echo 'listed_one: test';; *) echo \"cargo $*\";; esac\n";
    let project = Project::new(&[("bin/cargo", cargo)]);
    let tools = "bash dirname gcc grep id sed sort tr";
    project.run(&format!("chmod +x bin/cargo; for tool in {tools}; do ln -s $(command -v $tool) bin; done")).ok();
    let script =
        format!("PATH=$PWD/bin PARLENS_EDITORS=$PWD/none '{}/../tests/run' --quiet", env!("CARGO_MANIFEST_DIR"));
    let outcome = project.run(&format!("PARLENS_ALL_TESTS= CHROMIUM= {script}")).ok();
    for words in ["cargo test --workspace --locked --quiet -- --skip ", "--skip vs_code_", "--skip listed_one"] {
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
    for words in ["NOT ALL TESTS RAN", "for lack of cmake", "for lack of nvim (from micromamba"] {
        assert!(outcome.stderr.contains(words), "{outcome:?}");
    }
    project.run(&format!("PARLENS_ALL_TESTS=1 {script}")).fails_with(&["allows none to be left out", "valgrind"]);
}
