//! `parlens report`, opened and clicked in headless Chromium.

#[path = "../project/mod.rs"]
mod project;

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use project::Project;
use serde_json::{Value, json};

const HEAT: &str = include_str!("../../docs/examples/heat.c");
const MARKUP: &str = "/* </script><img src=x onerror='ran=1'><script>ran=1</script><!-- &amp; /*DATA*/\n";
const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --dump-dom";

/// What `visit.js` sees in the project's report.
fn visit(project: &Project, dark: bool) -> Value {
    visit_in(project, dark, 1200, "")
}

/// The same in a frame of some width, with `host` standing for what an editor's panel adds to the page.
fn visit_in(project: &Project, dark: bool, width: u32, host: &str) -> Value {
    let page = format!("{}{host}<script>{}</script>", project.read("parlens-report.html"), include_str!("visit.js"));
    let page = page.replace('&', "&amp;").replace('"', "&quot;");
    project.write(
        "visited.html",
        format!("<meta charset=utf-8><iframe width={width} height=800 srcdoc=\"{page}\"></iframe>"),
    );
    let settings = tempfile::tempdir().unwrap();
    let mut browser = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(QUIET.split(' ')).arg(format!("--user-data-dir={}", settings.path().display()));
    browser.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!dark)));
    // Chromium's sandbox refuses to start for root.
    browser.args((settings.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    let output =
        browser.arg(project.root.join("visited.html")).output().expect("the tests need chromium; run tests/run");
    let text = String::from_utf8_lossy(&output.stdout);
    serde_json::from_str(text.split("SEEN").nth(1).unwrap_or_default())
        .unwrap_or_else(|_| panic!("the page did not run: {}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn the_page_shows_the_loops_and_keeps_source_as_text_in_light_and_dark() {
    let source = format!("{HEAT}{MARKUP}");
    let project = Project::new(&[("heat.c", &source)]);
    project.run("parlens profile heat.c -- 200").ok();
    let profile: Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
    let key = &profile["loops"].as_array().unwrap().iter().find(|record| record["line"] == 11).unwrap()["key"];
    let points = [2, 1].map(|threads| json!({ "threads": threads, "factor": 1.2, "low": 1.1, "high": 1.3 }));
    let timing =
        json!({ "key": key, "pragma": project.check("")["loops"][0]["pragma"], "fate": "kept", "speed_up": points[0] });
    let timings = json!({ "format": 1, "loops": [timing], "programs": [{ "kept": [key], "points": points }] });
    project.write(".parlens/timings.json", timings.to_string());
    project.run("parlens report").ok();
    for dark in [false, true] {
        let seen = visit(&project, dark);
        let tree = json!([
            ["main heat.c:40", 0],
            ["relax heat.c:11", 14],
            ["relax heat.c:12", 28],
            ["smoothed heat.c:26", 14]
        ]);
        assert_eq!((&seen["tree"], &seen["title"]), (&tree, &"heat.c:26 in smoothed".into()));
        assert!(seen["arrows"][0].is_string() && seen["marked"][1].as_str().unwrap().contains("0.999"), "{seen}");
        assert_eq!(seen["source"], json!(source.split('\n').collect::<Vec<_>>()));
        assert_eq!((&seen["points"], &seen["curve"]), (&2.into(), &8.into()));
        assert_eq!((&seen["foreign"], &seen["ran"], &seen["dark"]), (&0.into(), &false.into(), &dark.into()));
        assert!(seen["contrast"].as_f64().unwrap() >= 4.5, "{}", seen["contrast"]);
    }
}

#[test]
fn transactions_have_their_sizes_and_abort_rates() {
    let source = r#"#include <stdio.h>
#include "tm.h"
long a, b;
int main(void)
{
    TM_THREAD_ENTER();
    for (int i = 0; i < 30; i++) {
        TM_BEGIN();
        TM_SHARED_WRITE(a, TM_SHARED_READ(a) + TM_SHARED_READ(b) + 1);
        TM_END();
    }
    TM_THREAD_EXIT();
    printf("%ld\n", a);
}
"#;
    let project = Project::new(&[("t.c", source)]);
    project.run("parlens tune t.c && parlens report").ok();
    let cells = |dark| visit(&project, dark)["cells"].as_array().unwrap().clone();
    let shown = cells(false);
    assert_eq!(shown[..6], ["main t.c:8", "3", "30", "2.0", "1.0", "0.0%"]);
    assert_eq!(
        shown[7].as_str().unwrap().replace(',', ""),
        project.check("t.c")["transactions"][0]["target_size"].to_string()
    );
    assert_eq!(visit(&project, false)["more"], json!([]));
    let counts = json!({ "file": "./t.c", "line": 8, "commits": 30, "aborts": 10, "read_set": 45, "write_set": 30 });
    project.write("stats.json", json!({ "schema": 1, "transactions": [counts] }).to_string());
    project.run("parlens report --stm-stats stats.json").ok();
    assert_eq!(cells(true)[..6], ["main t.c:8", "3", "30", "1.5", "1.0", "25.0%"]);
}

#[test]
fn bad_destinations_are_refused() {
    let project = Project::new(&[("heat.c", HEAT)]);
    project.run("parlens report --output heat.c").fails_with(&["is a C file"]);
    project.run("parlens report --output missing/page.html").fails_with(&["cannot write missing/page.html"]);
    project.run("parlens report --stm-stats heat.c").fails_with(&["cannot read the STM statistics"]);
    assert_eq!(project.read("heat.c"), HEAT);
}

/// Stores a timing for the hot loop of heat.c, with this added to its pragma.
fn time_hot_loop(project: &Project, clause: &str, fate: &str, factor: f64) {
    let profile: Value = serde_json::from_str(&project.read(".parlens/profile.json")).unwrap();
    let key = &profile["loops"].as_array().unwrap().iter().find(|record| record["line"] == 11).unwrap()["key"];
    let pragma = format!("#pragma omp parallel for private(column) reduction(max:change){clause}");
    let speed_up = json!({ "threads": 2, "factor": factor, "low": factor - 0.2, "high": factor + 0.2 });
    let timing = json!({ "key": key, "pragma": pragma, "fate": fate, "speed_up": speed_up });
    project.write(".parlens/timings.json", json!({ "format": 1, "loops": [timing] }).to_string());
    project.run("parlens report").ok();
}

#[test]
fn a_measurement_stands_with_its_own_pragma_and_a_loss_ends_the_recommendation() {
    let project = Project::new(&[("heat.c", HEAT)]);
    project.run("parlens profile heat.c -- 200").ok();
    for fate in ["slower", "within-noise"] {
        time_hot_loop(&project, "", fate, 0.9);
        let seen = visit(&project, false);
        let first = seen["first"].as_str().unwrap();
        assert!(seen["notes"][0].as_str().unwrap().contains("measured 0.90x"), "{seen}");
        assert!(!first.contains("heat.c:11") || !first.contains("Recommended"), "{first}");
        assert_eq!(project.check("")["loops"][0]["recommended"], false);
    }
    project.edit(
        "heat.c",
        "    for (row",
        "#pragma omp parallel for private(column) reduction(max:change) num_threads(1)\n    for (row",
    );
    time_hot_loop(&project, "", "kept", 1.5);
    let notes = &visit(&project, false)["notes"];
    assert!(
        !notes.to_string().contains("measured") && notes[1].as_str().unwrap().starts_with("in parallel code"),
        "{notes}"
    );
    time_hot_loop(&project, " num_threads(1)", "kept", 1.5);
    assert!(visit(&project, false)["notes"][0].as_str().unwrap().contains("measured 1.5x"));
}

#[test]
fn the_page_names_the_program_and_keeps_stale_loops_and_every_file() {
    let project = Project::new(&[("heat.c", HEAT), ("plain.c", "int none(void) { return 0; }\n")]);
    project.run("parlens profile heat.c plain.c -- 200").ok();
    project.edit("heat.c", ") / 4;", ") * 0.25;");
    project.run("parlens report").ok();
    let seen = visit(&project, false);
    assert_eq!((&seen["programs"], &seen["files"]), (&json!(["heat.c plain.c -- 200"]), &json!(["heat.c", "plain.c"])));
    assert_eq!(
        (&seen["shares"], &seen["more"]),
        (&json!(["stale", "stale", "stale", "25%"]), &json!(["Show 1 cold loop"]))
    );
}

#[test]
fn the_page_works_in_a_narrow_window_by_keyboard_and_in_a_dark_editor() {
    let project = Project::new(&[("heat.c", HEAT)]);
    project.run("parlens profile heat.c -- 200 && parlens report").ok();
    let host = "<style>:where(code) { color: #d7ba7d; background: #888 }</style><script>document.body.className = 'vscode-dark'</script>";
    let seen = visit_in(&project, false, 340, host);
    assert_eq!((&seen["overflow"], &seen["detailFollows"]), (&0.into(), &true.into()));
    assert_eq!((&seen["tabStops"], &seen["byArrow"]), (&1.into(), &"heat.c:12 in relax".into()));
    assert!(seen["dark"] == true && seen["contrast"].as_f64().unwrap() >= 4.5, "{seen}");
}
