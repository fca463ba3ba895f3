//! Opening a folder runs nothing that it names, and its text stays text.

use serde_json::json;

use crate::client::{Client, position};
use crate::project::Project;
use crate::{FILL, HEAT};

/// A project in which every setting that can name a program names one that leaves a mark.
fn baited() -> Project {
    let project = Project::new(&[("a.c", FILL), ("heat.c", HEAT)]);
    project.run("parlens profile heat.c -- 20").ok();
    let (root, bait) = (project.root.display(), project.root.join("bait").display().to_string());
    for name in ["bait", "cc", "gcc", "bin/cc1", "bin/as"] {
        project.write(name, format!("#!/bin/sh\ntouch {root}/ran\n"));
        project.run(&format!("chmod +x {name}")).ok();
    }
    project.write("more", format!("-wrapper {bait}"));
    project.write("specs", format!("*cpp:\n-wrapper {bait}\n"));
    let flags = format!(
        "-wrapper {bait} -B{root}/bin -fplugin={bait} -specs={root}/specs @{root}/more -O2`{bait}` -DX=$({bait})"
    );
    project.write("parlens.toml", format!("cflags = '{flags}'\n[program]\nbuild = '{bait}'\nrun = '{bait}'\n"));
    project.write("compile_flags.txt", flags.replace(' ', "\n"));
    project.write(
        "compile_commands.json",
        json!([{ "directory": ".", "file": "a.c", "command": format!("{bait} {flags}") }]).to_string(),
    );
    let mut profile: serde_json::Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
    profile["units"][0]["toolchain"] = json!(bait);
    profile["units"][0]["flags"] = json!(flags.split(' ').collect::<Vec<_>>());
    project.write(".parlens/profile.json", profile.to_string());
    project
}

#[test]
fn check_fix_and_report_run_nothing_that_a_folder_names() {
    let project = baited();
    let text = project.run("PATH=.:$PATH; parlens check && parlens fix --diff && parlens report").ok().stdout;
    assert!(text.contains("#pragma omp parallel for") && !project.root.join("ran").exists(), "{text}");
    project.run("parlens profile");
    assert!(project.root.join("ran").exists(), "an explicit command does run the build");
}

fn hover(project: &Project, text: &str) -> serde_json::Value {
    let (mut client, uri) = (Client::start(project), format!("file://{}/a.c", project.root.display()));
    client.open(&uri, text);
    let at = position(text, text.find("for (").unwrap());
    client.request("textDocument/hover", json!({ "textDocument": { "uri": uri }, "position": at }))
}

#[test]
fn the_server_runs_nothing_that_a_folder_names() {
    let project = baited();
    let hover = hover(&project, FILL);
    assert!(hover.to_string().contains("proven") && !project.root.join("ran").exists(), "{hover}");
}

#[test]
fn a_hover_shows_markup_as_text() {
    let project = Project::new(&[("![i](p)<b>.h", "static int next(void) { static int n; return n = n * 3 + 1; }\n")]);
    let card = hover(
        &project,
        "#include \"![i](p)<b>.h\"\nint a[9];\nvoid f(void) { for (int i = 0; i < 9; i++) a[i] = next(); }\n",
    );
    assert!(card["contents"]["value"].as_str().unwrap().contains(r"!\[i](p)\<b>.h:1"), "{card}");
}

#[test]
fn names_and_source_text_do_not_act_on_a_terminal_or_a_shell() {
    let name = "x\u{1b}]0;title\u{7}`touch ran`$(touch ran);\u{202E}.c";
    let source = "#include <stdio.h>\n#include \"\u{1b}[2J.h\"\nint a[9];\nint main(void) {\n\
        for (int i = 1; i < 9; i++) a[i + 0 * \"\u{1b}[31m\u{9b}\"[0]] = a[i - 1]; /* \u{1b}[0m */\nreturn 1;\n}\n";
    let project = Project::new(&[(name, source)]);
    for command in ["check --all", "fix *.c\"\":5", "profile *.c", "tune *.c", "check absent*.c"] {
        let outcome = project.run(&format!("parlens {}", command.replace("*.c\"\":5", "\"$(ls *.c)\":5")));
        let text = outcome.stdout + &outcome.stderr;
        assert!(
            text.contains(".c") && !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202E}']),
            "{command}: {text:?}"
        );
    }
    assert_eq!(project.check("")["loops"][0]["file"], name);
    assert!(!project.root.join("ran").exists());
}
