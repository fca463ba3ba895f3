//! The language server, driven as an editor drives it.

#[path = "../client/mod.rs"]
mod client;
mod clients;
mod commands;
mod faults;
mod features;
mod incremental;
#[path = "../project/mod.rs"]
mod project;

use client::{Client, apply, position};
use project::{Project, fields};
use serde_json::{Value, json};

const HEAT: &str = include_str!("../../docs/examples/heat.c");
const STOCK: &str = include_str!("../../docs/examples/stock.c");
/// A loop that is recommended without a profile.
const FILL: &str = "int a[90000];\nvoid fill(void) {\n    for (int i = 0; i < 90000; i++) a[i] = i;\n}\n";

fn uri(project: &Project, name: &str) -> String {
    format!("file://{}/{name}", project.root.display())
}

fn document(uri: &str) -> Value {
    json!({ "textDocument": { "uri": uri } })
}

fn whole(uri: &str) -> Value {
    let range = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 999_999, "character": 0 } });
    json!({ "textDocument": { "uri": uri }, "range": range, "context": { "diagnostics": [] } })
}

fn hints(client: &mut Client, uri: &str) -> Vec<String> {
    fields(&client.request("textDocument/inlayHint", whole(uri)), "label")
}

fn hover(client: &mut Client, uri: &str, text: &str, offset: usize) -> Value {
    let params = json!({ "textDocument": { "uri": uri }, "position": position(text, offset) });
    client.request("textDocument/hover", params)["contents"]["value"].clone()
}

/// Opens a file of the project, and gives its URI and the codes of its diagnostics.
fn open(client: &mut Client, project: &Project, name: &str) -> (String, Vec<String>) {
    let uri = uri(project, name);
    client.open(&uri, &project.read(name));
    let codes = fields(&client.diagnostics(&uri, 1), "code");
    (uri, codes)
}

#[test]
fn a_new_profile_gives_a_diagnostic_a_hover_and_a_fix_that_prints_the_same() {
    let text = HEAT.replace('\n', "\r\n").replace("    for (row", "    /* 😀 */ for (row");
    let project = Project::new(&[("h+eat.c", &text)]);
    let (mut client, uri) = (Client::start(&project), uri(&project, "h%2Beat.c"));
    client.open(&uri, &text);
    assert!(client.diagnostics(&uri, 1).as_array().unwrap().iter().all(|each| each["range"]["start"]["line"] != 10));

    let before = project.run("parlens profile h+eat.c -- 200").ok().stdout;
    let at = position(&text, text.find("for (row").unwrap());
    let published = client.wait_for(|message| message["params"]["diagnostics"][0]["range"]["start"] == at);
    let diagnostic = &published["params"]["diagnostics"][0];
    assert_eq!((&published["params"]["uri"], &diagnostic["code"]), (&uri.as_str().into(), &"parallel-loop".into()));

    let hover = client.request("textDocument/hover", json!({ "textDocument": { "uri": uri }, "position": at }));
    for words in
        ["**observed**", "`new` does not overlap `old`", "reduction(max:change)", "% of the run", "Model's score"]
    {
        assert!(hover["contents"]["value"].as_str().unwrap().contains(words), "{words} is not in {hover}");
    }

    let params = json!({ "textDocument": { "uri": uri }, "range": diagnostic["range"], "context": { "diagnostics": [diagnostic] } });
    let actions = client.request("textDocument/codeAction", params);
    let change = &actions[0]["edit"]["documentChanges"][0];
    assert_eq!((fields(&actions, "kind"), &change["textDocument"]["version"]), (vec!["quickfix".into()], &1.into()));
    let fixed = apply(&text, &change["edits"]);
    assert!(
        fixed
            .contains("/* 😀 */\r\n    #pragma omp parallel for private(column) reduction(max:change)\r\n    for (row"),
        "{fixed}"
    );
    project.write("h+eat.c", fixed);
    assert_eq!(project.run("gcc -O2 -fopenmp h+eat.c -lm && OMP_NUM_THREADS=3 ./a.out 200").ok().stdout, before);
}

#[test]
fn random_edits_end_where_a_fresh_analysis_does() {
    let project = Project::new(&[]);
    let (mut client, mut rng) = (Client::start(&project), fastrand::Rng::with_seed(9));
    let (edited, fresh) = (uri(&project, "edited.c"), uri(&project, "fresh.c"));
    let function = |number| {
        format!(
            "int a{number}[90000];\r\nvoid f{number}(void) {{ /* é😀 */ for (int i = 0; i < 90000; i++) a{number}[i] = i; }}\r\n"
        )
    };
    let mut text: String = (0..60).map(function).collect();
    client.open(&edited, &text);
    for version in 2..=200 {
        let places: Vec<usize> =
            text.char_indices().filter(|&(_, character)| character != '\n').map(|(at, _)| at).collect();
        let first = rng.usize(..places.len() - 3);
        let (start, end) = (places[first], places[first + if rng.u8(..8) == 0 { rng.usize(..3) } else { 0 }]);
        let new = ["/*😀*/", "\r\n", " ", " ", " ", "", "", "1"][rng.usize(..8)];
        let change = json!({ "range": { "start": position(&text, start), "end": position(&text, end) }, "text": new });
        client.notify(
            "textDocument/didChange",
            json!({ "textDocument": { "uri": edited, "version": version }, "contentChanges": [change] }),
        );
        text.replace_range(start..end, new);
    }
    let incremental = client.diagnostics(&edited, 200);
    client.open(&fresh, &text);
    assert!(!incremental.as_array().unwrap().is_empty());
    assert_eq!(incremental, client.diagnostics(&fresh, 1));
}

#[test]
fn closing_clears_and_exit_ends_the_server_while_its_input_is_open() {
    let project = Project::new(&[]);
    let mut client = Client::start(&project);
    client.open("untitled:new", "int a[90000]; void f(void) { for (int i = 0; i < 90000; i++) a[i] = i; }");
    assert_eq!(fields(&client.diagnostics("untitled:new", 1), "code"), ["parallel-loop"]);
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": "untitled:new" } }));
    assert_eq!(client.diagnostics("untitled:new", json!(null)), json!([]));
    client.request("shutdown", json!(null));
    client.notify("exit", json!(null));
    let input = client.server.stdin.take();
    assert_eq!(client.server.wait().unwrap().code(), Some(0));
    drop(input);
}
