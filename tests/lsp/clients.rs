//! Clients of every kind: careless ones, modest ones, and those with a hundred files open.

use std::io::Write;

use super::*;

const CARRIED: &str = "int a[99], b[99];\nvoid f(void) {\n#pragma omp parallel for\nfor (int i = 1; i < 99; i++)\n    a[i] = a[i - 1];\nfor (int k = 1; k < 9; k++)\n    b[k] = b[k - 1];\n}\n";

fn send_raw(client: &mut Client, body: &[u8]) {
    let message = [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat();
    client.server.stdin.as_mut().unwrap().write_all(&message).unwrap();
}

#[test]
fn a_malformed_message_is_answered_and_the_next_one_served() {
    let project = Project::new(&[]);
    let mut client = Client::start(&project);
    let cases: [(&[u8], i32, Value); 5] = [
        (b"{\"jsonrpc\": \"2.0\", \"id\": ", -32700, Value::Null),
        (b"", -32700, Value::Null),
        (b"\xFF\xFE", -32700, Value::Null),
        (b"[1, 2]", -32600, Value::Null),
        (br#"{"jsonrpc": "1.0", "id": 77, "method": "shutdown"}"#, -32600, 77.into()),
    ];
    for (body, code, id) in cases {
        send_raw(&mut client, body);
        assert_eq!(client.wait_for(|message| message["error"]["code"] == code)["id"], id);
    }
    client.server.stdin.as_mut().unwrap().write_all(b"Stray line\r\nContent-Length: many\r\n\r\n{}").unwrap();
    client.open("untitled:a", FILL);
    assert_eq!(fields(&client.diagnostics("untitled:a", 1), "code"), ["parallel-loop"]);
}

#[test]
fn a_lone_surrogate_keeps_its_column() {
    let project = Project::new(&[]);
    let mut client = Client::start(&project);
    let document = json!({ "uri": "untitled:a", "languageId": "c", "version": 1, "text": FILL.replace("    for", "/*HALF\\ud83d*/for") });
    let open = json!({ "jsonrpc": "2.0", "method": "textDocument/didOpen", "params": { "textDocument": document } });
    send_raw(&mut client, open.to_string().replace("HALF", r"\ude00\ud83d\ude00\ud83d").as_bytes());
    assert_eq!(client.diagnostics("untitled:a", 1)[0]["range"]["start"]["character"], 2 + 4 + 6 + 2);
}

#[test]
fn the_settings_are_asked_for_at_the_start_and_after_a_change() {
    let project = Project::new(&[("a.c", FILL)]);
    let capabilities = json!({ "workspace": { "configuration": true, "inlayHint": { "refreshSupport": true } } });
    let mut client = Client::with(&project, json!({ "capabilities": capabilities }));
    let (uri, _) = open(&mut client, &project, "a.c");
    for (setting, count) in [("off", 0), ("all", 1)] {
        let asked = client.reply("workspace/configuration", json!([{ "inlayHints": setting }]));
        assert_eq!(asked["items"][0]["section"], "parlens");
        while hints(&mut client, &uri).len() != count {
            client.reply("workspace/inlayHint/refresh", Value::Null);
        }
        client.notify("workspace/didChangeConfiguration", json!({ "settings": null }));
    }
}

#[test]
fn a_modest_client_gets_only_what_it_has_declared() {
    let text = format!("{CARRIED}{}", FILL.replace("a[", "c["));
    let project = Project::new(&[]);
    let capabilities =
        json!({ "workspace": { "applyEdit": true }, "textDocument": { "hover": { "contentFormat": ["plaintext"] } } });
    let (mut client, uri) = (Client::with(&project, json!({ "capabilities": capabilities })), uri(&project, "a.c"));
    client.open(&uri, &text);
    let race = &client.diagnostics(&uri, Value::Null)[0];
    assert!(
        race["code"] == "omp-data-race" && race["relatedInformation"].is_null() && race["codeDescription"].is_null()
    );
    let card = hover(&mut client, &uri, &text, text.find("for (int k").unwrap());
    assert!(card.as_str().is_some_and(|card| card.contains("(blocked)") && card.contains("- a.c:7: ")), "{card}");
    let actions = client.request("textDocument/codeAction", whole(&uri));
    let command =
        actions.as_array().unwrap().iter().find(|each| each["title"].to_string().contains("Add `#pragma")).unwrap();
    let id = client.ask("workspace/executeCommand", command.clone());
    let edit = client.reply("workspace/applyEdit", json!({ "applied": true }));
    assert_eq!(apply(&text, &edit["edit"]["changes"][&uri]).matches("#pragma").count(), 2);
    assert_eq!(client.answer(id)["result"]["applied"], true);
    client.edit(&uri, 2, &mut text.clone(), 0..0, "\n");
    let id = client.ask("workspace/executeCommand", command.clone());
    assert!(client.answer(id)["error"]["message"].as_str().unwrap().contains("has changed"));
}

#[test]
fn with_100_files_open_a_save_or_a_close_touches_only_its_own() {
    let project = Project::new(&[]);
    (0..100).for_each(|at| project.write(&format!("{at}.c"), FILL));
    let mut client = Client::start(&project);
    let uris: Vec<String> = (0..100).map(|at| open(&mut client, &project, &format!("{at}.c")).0).collect();
    client.edit(&uris[0], 2, &mut FILL.to_string(), 0..0, "\n");
    client.notify("textDocument/didSave", document(&uris[0]));
    client.notify("textDocument/didClose", document(&uris[1]));
    client.diagnostics(&uris[1], Value::Null);
    // The overview is made after all that came before it.
    client.request(
        "workspace/executeCommand",
        json!({ "command": "parlens.overview", "arguments": [{ "uri": uris[0] }] }),
    );
    let published =
        client.others().into_iter().filter(|message| message["method"] == "textDocument/publishDiagnostics");
    assert!(published.into_iter().all(|message| message["params"]["uri"] == uris[0]));
}

#[test]
fn a_saved_file_that_defines_a_missing_function_reaches_its_callers() {
    let project =
        Project::new(&[("a.c", &format!("int twice(int);\n{}", FILL.replace("= i", "= twice(i)"))), ("b.c", "\n")]);
    let mut client = Client::start(&project);
    let [(caller, codes), (callee, _)] = ["a.c", "b.c"].map(|name| open(&mut client, &project, name));
    assert!(!codes.contains(&"parallel-loop".into()));
    client.edit(&callee, 2, &mut "\n".to_string(), 0..0, "int twice(int x) { return 2 * x; }");
    client.notify("textDocument/didSave", document(&callee));
    client.wait_for(|message| {
        message["params"]["uri"] == caller && message["params"]["diagnostics"][0]["code"] == "parallel-loop"
    });
}

#[test]
fn a_changed_model_file_is_noticed() {
    let model = include_str!("../../server/crates/model/data/loops.json");
    let project = Project::new(&[
        ("a.c", FILL),
        ("models/own.json", model),
        ("parlens.toml", "[models]\nloops = 'models/own.json'\n"),
    ]);
    let mut client = Client::start(&project);
    open(&mut client, &project, "a.c");
    project.write("models/own.json", "{\"format\": 99}");
    client.wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.contains("format 99")));
}

#[test]
fn an_included_c_file_is_read_through_its_includer() {
    let (main, part) = FILL.split_once('\n').unwrap();
    let project = Project::new(&[("main.c", &format!("{main}\n#include \"part.c\"\n")), ("part.c", part)]);
    let mut client = Client::start(&project);
    assert_eq!(open(&mut client, &project, "part.c").1, ["parallel-loop"]);
    assert!(open(&mut client, &project, "main.c").1.is_empty());
}
