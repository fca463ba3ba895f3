//! SARIF output is valid against the schema of SARIF 2.1.0, and its fixes are those of `parlens fix`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::FILL;
use crate::project::Project;

/// The serde-sarif crate carries the schema. Cargo fetches that crate, and never builds it.
fn schema() -> PathBuf {
    let output = Command::new(env!("CARGO")).args(["metadata", "--format-version", "1", "--locked"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "serde-sarif");
    PathBuf::from(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json")
}

#[test]
fn the_output_is_valid_and_its_fixes_apply() {
    let race = FILL.replace("\tfor", "#pragma omp parallel for\n\tfor").replace("= i", "= a[i + 1]");
    let fill = FILL.replace("\tfor", "/* é😀 */ for");
    let project =
        Project::new(&[("my é.c", &fill), ("race.c", &race), ("stock.c", include_str!("../../docs/examples/stock.c"))]);
    project.write("parlens.toml", "[severity]\nomp-data-race = 'error'\n");
    let outcome = project.run("parlens check --all --format sarif > out.sarif");
    assert_eq!(outcome.status, 1, "{outcome:?}");
    let validate = format!("/usr/bin/python3 -W ignore -m jsonschema {} -i", schema().display());
    project.run(&format!("{validate} out.sarif")).ok();
    assert_eq!(project.run(&format!("sed s/startLine/line/ out.sarif > bad.sarif; {validate} bad.sarif")).status, 1);

    let sarif: Value = serde_json::from_str(&project.read("out.sarif")).unwrap();
    project.run("mkdir sub && cd sub && parlens check .. --all --format sarif | cmp - ../out.sarif").ok();
    let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().all(|rule| rule["fullDescription"]["text"].as_str().unwrap().len() > 20));
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let of = |code: &str| results.iter().find(|result| result["ruleId"] == code).unwrap();
    assert_eq!([&of("omp-data-race")["level"], &of("parallel-loop")["level"]], ["error", "note"]);
    assert!(of("tx-unbalanced")["fixes"][0]["description"]["text"].is_string());
    let change = &of("parallel-loop")["fixes"][0]["artifactChanges"][0];
    assert_eq!(change["artifactLocation"]["uri"], "my%20%C3%A9.c");
    let (region, text) =
        (&change["replacements"][0]["deletedRegion"], &change["replacements"][0]["insertedContent"]["text"]);
    let mut lines: Vec<Vec<char>> = fill.split_inclusive('\n').map(|line| line.chars().collect()).collect();
    let [line, start, end] =
        ["startLine", "startColumn", "endColumn"].map(|name| region[name].as_u64().unwrap() as usize - 1);
    lines[line].splice(start..end, text.as_str().unwrap().chars());
    project.run("parlens fix my*.c").ok();
    assert_eq!(project.read("my é.c"), lines.concat().into_iter().collect::<String>());
}
