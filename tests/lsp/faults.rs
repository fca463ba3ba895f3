//! The faults that language servers keep making. main.rs has those of CRLF, URIs, versions and `exit`,
//! commands.rs that of a child's output, and the server's own guard.rs that of a panic.

use super::*;

#[test]
fn utf8_is_used_when_offered_and_an_edit_beside_an_emoji_lands_right() {
    let (project, text) = (Project::new(&[]), FILL.replace("    for", "/*😀*/for"));
    for (encoding, column) in [("utf-8", 8), ("utf-16", 6)] {
        let mut client =
            Client::with(&project, json!({ "capabilities": { "general": { "positionEncodings": [encoding] } } }));
        assert_eq!(client.capabilities["positionEncoding"], encoding);
        client.open("untitled:a", &text);
        let start = client.diagnostics("untitled:a", 1)[0]["range"]["start"].clone();
        assert_eq!(start, json!({ "line": 2, "character": column }));
        let changes = json!([{ "range": { "start": start, "end": start }, "text": "  " }]);
        let params = json!({ "textDocument": { "uri": "untitled:a", "version": 2 }, "contentChanges": changes });
        client.notify("textDocument/didChange", params);
        assert_eq!(client.diagnostics("untitled:a", 2)[0]["range"]["start"]["character"], column + 2);
    }
}

#[test]
fn edits_apply_in_order_and_a_fix_names_the_version_that_it_fits() {
    let (project, mut text) = (Project::new(&[]), FILL.to_string());
    let mut client = Client::start(&project);
    client.open("untitled:a", &text);
    // Each edit goes into the line that the one before it made.
    for version in 2..=200 {
        let at = text.find("int a").unwrap();
        client.edit("untitled:a", version, &mut text, at..at, if version % 2 == 0 { "/* " } else { "*/\n" });
    }
    let at = text.find("int a").unwrap();
    client.edit("untitled:a", 201, &mut text, at..at, "*/\n");
    let change = &client.request("textDocument/codeAction", whole("untitled:a"))[0]["edit"]["documentChanges"][0];
    assert_eq!(change["textDocument"]["version"], 201);
    assert_eq!(apply(&text, &change["edits"]), text.replace("    for", "    #pragma omp parallel for\n    for"));
}

#[test]
fn diagnostics_are_pushed_only_and_leave_the_compilers_messages_to_clangd() {
    let text = format!("#include <absent.h>\n{FILL}int broken(void) {{ return undeclared + ; }}\n");
    let project = Project::new(&[("a.c", &text)]);
    let mut client = Client::start(&project);
    for theirs in ["diagnostic", "completion", "definition", "documentFormatting", "rename"] {
        assert!(client.capabilities[format!("{theirs}Provider")].is_null());
    }
    let (uri, codes) = open(&mut client, &project, "a.c");
    assert_eq!(codes, ["parallel-loop"]);
    assert!(hover(&mut client, &uri, &text, text.find("undeclared").unwrap()).is_null());
}

#[test]
fn deep_nesting_is_opened_edited_and_closed() {
    let deep =
        format!("int deep(int x) {{ {}return {}x{}; }}\n", "if (x) ".repeat(3500), "(".repeat(3500), ")".repeat(3500));
    let (project, mut text) = (Project::new(&[]), format!("{FILL}{deep}"));
    let mut client = Client::start(&project);
    client.open("untitled:a", &text);
    assert_eq!(fields(&client.diagnostics("untitled:a", 1), "code"), ["parallel-loop"]);
    for (version, place) in [(2, "for ("), (3, "if (")] {
        let at = text.find(place).unwrap();
        client.edit("untitled:a", version, &mut text, at..at, "int added; ");
        assert_eq!(fields(&client.diagnostics("untitled:a", version), "code"), ["parallel-loop"]);
    }
    client.notify("textDocument/didClose", document("untitled:a"));
    assert_eq!(client.diagnostics("untitled:a", json!(null)), json!([]));
}

#[test]
fn the_server_ends_when_its_editor_has_gone_even_while_it_waits_for_an_answer() {
    let project = Project::new(&[("a.c", FILL)]);
    let mut client = Client::start(&project);
    client.ask(
        "workspace/executeCommand",
        json!({ "command": "parlens.profile", "arguments": [{ "uri": uri(&project, "a.c") }] }),
    );
    client.wait_for(|message| message["method"] == "window/showMessageRequest");
    drop(client.server.stdin.take());
    assert!(client.server.wait().unwrap().success());
}
