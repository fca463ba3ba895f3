//! A store that the released binary wrote opens whole, and later runs add to it.
//!
//! `stored/` holds two programs, and what came of `profile stars.c -- 1500`, `profile tally.c`, and `tune` of each on
//! two threads. Never write it again with a later parlens.

use parlens_profile::{Profile, Timings};
use serde_json::{Value, json};

use crate::project::Project;

const PROFILE: &str = include_str!("stored/profile.json");
const TIMINGS: &str = include_str!("stored/timings.json");

fn project() -> Project {
    Project::new(&[
        ("stars.c", include_str!("stored/stars.c")),
        ("tally.c", include_str!("stored/tally.c")),
        (".parlens/profile.json", PROFILE),
        (".parlens/timings.json", TIMINGS),
    ])
}

fn parsed(text: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(text.as_ref()).unwrap()
}

fn list<'v>(value: &'v Value, name: &str) -> &'v [Value] {
    value[name].as_array().unwrap()
}

/// Fields may have been added, and none may be lost.
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match old {
        Value::Object(old) => {
            old.iter().for_each(|(name, old)| assert_holds(&new[name], old, &format!("{place}.{name}")))
        }
        Value::Array(old) => {
            assert_eq!(new.as_array().map(Vec::len), Some(old.len()), "{place}");
            old.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old, &format!("{place}[{at}]")));
        }
        // A pragma may have gained a test of its pointers.
        Value::String(old) if place.ends_with(".pragma") => {
            assert_eq!(new.as_str().unwrap().split(" if(").next(), Some(old.as_str()))
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn every_stored_value_survives_reading_and_writing() {
    let profile = Profile::decode(PROFILE.as_bytes()).unwrap().encode().unwrap();
    assert_holds(&parsed(profile), &parsed(PROFILE), "profile");
    let timings = Timings::decode(TIMINGS.as_bytes()).unwrap().encode().unwrap();
    assert_holds(&parsed(timings), &parsed(TIMINGS), "timings");
}

#[test]
fn every_record_and_timing_finds_its_code() {
    let (project, stored) = (project(), parsed(TIMINGS));
    assert_eq!(project.run("parlens check").ok().stderr, "");
    let found = project.check("");
    let executions = Vec::from_iter(list(&found, "loops").iter().map(|one| one["features"]["executions"].as_u64()));
    assert_eq!(executions, [10, 15000, 1, 1, 10, 1, 0, 1, 1, 1].map(Some));
    assert!(list(&found, "diagnostics").iter().all(|one| one["code"] != "stale-profile"), "{found}");
    let [batch, pragma] = list(&stored, "loops") else { panic!("{stored}") };
    let timing = |stored: &Value| json!({ "fate": "kept", "speed_up": stored["speed_up"] });
    let pull = json!({ "line": 13, "verdict": "observed", "pragma": pragma["pragma"], "timing": timing(pragma) });
    assert_holds(&found["loops"][0], &pull, "the loop");
    let draw = json!({ "line": 20, "features": { "commits": 8_000_000 }, "timing": timing(batch) });
    assert_holds(&found["transactions"][0], &draw, "the transaction");
    let page = project.run("parlens report stars.c --output -").ok().stdout;
    assert!(
        page.contains(&stored["programs"][0]["points"][1]["factor"].to_string()),
        "the scaling is not in the report"
    );
}

#[test]
fn fix_makes_the_edits_that_were_kept() {
    let project = project();
    let said = project.run("parlens fix").ok().stderr;
    assert!(said.contains("Batch 64 iterations") && project.read("tally.c").contains("i_saved"), "{said}");
    assert!(
        project.read("stars.c").contains("#pragma omp parallel for private(j, dx, dy, dz, r) if((unsigned long)place")
    );
}

#[test]
fn a_new_run_is_added_to_the_stored_one_of_the_same_program() {
    let project = project();
    project.run("parlens profile stars.c -- 20").ok();
    let label = |profile: &str| {
        list(&parsed(profile), "units")
            .iter()
            .find(|unit| unit["path"] == "stars.c")
            .map(|unit| unit["program"].clone())
    };
    assert_eq!(label(&project.read(".parlens/profile.json")), label(PROFILE));
    let found = project.check("");
    let pull = json!({ "features": { "executions": 20, "iterations": 15_200 }, "timing": { "fate": "kept" } });
    assert_holds(&found["loops"][0], &pull, "the loop");
    assert_eq!(found["transactions"][0]["timing"]["fate"], "kept");
}
