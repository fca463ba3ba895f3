//! Real VS Code and real Neovim: open the examples, profile from the lens, read the hints, apply a
//! pragma and a transaction's missing end, and save. The saved files are then built and run.

#[path = "../project/mod.rs"]
mod project;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use project::{PARLENS, Project};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder in which `tests/run` installs the editors.
fn editors() -> PathBuf {
    let named = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder =
        named("PARLENS_EDITORS").unwrap_or_else(|| parlens_runner::cache_folder().unwrap().join("editors")).join("bin");
    assert!(folder.join("nvim").exists(), "the editors are not in {}; run tests/run", folder.display());
    folder
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.env_remove("CC").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} ended with {}:\n{stdout}{stderr}", output.status);
}

fn path_with(folders: &[&Path]) -> std::ffi::OsString {
    let inherited = std::env::var_os("PATH").unwrap();
    std::env::join_paths(folders.iter().map(PathBuf::from).chain(std::env::split_paths(&inherited))).unwrap()
}

fn examples() -> Project {
    Project::new(&[
        ("heat.c", include_str!("../../docs/examples/heat.c")),
        ("stock.c", include_str!("../../docs/examples/stock.c")),
    ])
}

fn check_saved_files(project: &Project) {
    assert_eq!(project.read("parlens.toml"), "[program]\nfiles = [\"heat.c\"]\nargs = [\"300\"]\n");
    let pragma = "    #pragma omp parallel for private(column) reduction(max:change)\n";
    assert_eq!(
        project.read("heat.c"),
        examples().read("heat.c").replace("    for (row", &format!("{pragma}    for (row"))
    );
    let before = examples().run("gcc -O2 heat.c -lm && ./a.out 60").ok().stdout;
    assert_eq!(
        project.run("gcc -O2 -Wall -Werror -fopenmp heat.c -lm && OMP_NUM_THREADS=3 ./a.out 60").ok().stdout,
        before
    );
    assert_eq!(project.read("stock.c").matches("TM_END").count(), 2);
    let build = "parlens runtime stm && gcc -O2 -Wall -Werror -Istm stock.c -Lstm -lparlens-stm -lpthread";
    project.run(build).ok();
    assert_eq!(project.run("./a.out").ok().stdout, "1000 sold\n");
}

/// Installs the extension in VS Code, and has one of the scripts in its `test` folder use the project.
fn in_vs_code(project: &Project, script: &str) {
    // Packaging installs the extension's packages, and one window is load enough for a small machine.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (extension, path) = (repository().join("vscode-extension"), path_with(&[&editors()]));
    let (vsix, home) = (project.root.with_file_name("parlens.vsix"), project.root.with_file_name("home"));
    run(Command::new(extension.join("package")).arg(&vsix).env("PARLENS_BINARY", PARLENS).env("PATH", &path));
    let bundle = format!("test/{script}.ts --bundle --platform=node --packages=external --outdir=out");
    run(Command::new(extension.join("node_modules/.bin/esbuild"))
        .args(bundle.split(' '))
        .current_dir(&extension)
        .env("PATH", &path));
    let mut walk = Command::new("node");
    walk.args([extension.join(format!("out/{script}.js")), vsix, home, project.root.clone()]);
    run(walk.env("PATH", path).env("XDG_STATE_HOME", project.state.path()).env("OMP_WAIT_POLICY", "passive"));
}

#[test]
fn vs_code_installs_the_extension_profiles_and_fixes() {
    let project = examples();
    in_vs_code(&project, "walk");
    check_saved_files(&project);
}

#[test]
fn vs_code_says_what_went_wrong_and_what_to_do_next() {
    let project = Project::new(&[
        ("parlens.toml", "[program]\nbuild = \"make shift\"\nrun = \"./shfit\"\n"),
        ("own/stm.h", include_str!("../transactions/sizes/slow_stm.h")),
    ]);
    let samples = repository().join("tests/editors/mishaps");
    project.run(&format!("cp '{}'/* . && parlens runtime ../rt && cp ../rt/tm.h .", samples.display())).ok();
    project.edit("tm.h", "\"stm.h\"", "<stm.h>");
    in_vs_code(&project, "mishaps");
    let settings = project.read("parlens.toml");
    for table in
        ["run = \"./shift\"\n", "[programs.\"gain.c\"]\nfiles = [\"gain.c\"]\n", "[programs.\"count.c\"]\nbuild"]
    {
        assert!(settings.contains(table), "{settings}");
    }
    assert_eq!(project.run("gcc -fopenmp gain.c && grep -c pragma gain.c && ./a.out").ok().stdout, "1\n31.500000\n");
    assert_eq!(project.read("count.c"), include_str!("mishaps/count.c"));
}

#[test]
fn neovim_runs_the_published_file_profiles_and_fixes() {
    let (project, mut nvim) = (examples(), Command::new(editors().join("nvim")));
    nvim.args(["--headless", "--clean", "-n", "-l"]).current_dir(&project.root);
    nvim.args(["tests/editors/walk.lua", "neovim/parlens.lua"].map(|name| repository().join(name)));
    for variable in ["XDG_STATE_HOME", "XDG_CACHE_HOME"] {
        nvim.env(variable, project.root.with_file_name("home"));
    }
    run(nvim.env("PATH", path_with(&[Path::new(PARLENS).parent().unwrap()])));
    check_saved_files(&project);
}
