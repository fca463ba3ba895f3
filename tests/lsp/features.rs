//! Fix-all, links, settings, and what a change outside a document does to it.

use super::*;

#[test]
fn fix_all_does_what_the_command_line_does_but_not_on_every_save() {
    let text = format!("{STOCK}{FILL}");
    let project = Project::new(&[("a.c", &text)]);
    let mut client = Client::start(&project);
    let (uri, _) = open(&mut client, &project, "a.c");
    let mut params = whole(&uri);
    params["context"]["only"] = json!(["source.fixAll"]);
    let actions = client.request("textDocument/codeAction", params.clone());
    project.run("parlens fix a.c").ok();
    assert_eq!(apply(&text, &actions[0]["edit"]["documentChanges"][0]["edits"]), project.read("a.c"));
    assert!(project.read("a.c").contains("#pragma omp") && project.read("a.c").matches("TM_END").count() == 2);
    params["context"]["triggerKind"] = 2.into();
    assert_eq!(client.request("textDocument/codeAction", params), json!([]));
}

#[test]
fn a_diagnostic_leads_to_both_ends_of_its_dependence_and_to_its_page() {
    let text = "int a[99], b[99];\nvoid f(void) {\n#pragma omp parallel for\nfor (int i = 1; i < 99; i++) {\na[i] = i;\nb[i] = a[i - 1];\n}\n}\n";
    let project = Project::new(&[]);
    let (mut client, uri) = (Client::start(&project), uri(&project, "a.c"));
    client.open(&uri, text);
    let diagnostic = &client.diagnostics(&uri, 1)[0];
    let related = diagnostic["relatedInformation"].as_array().unwrap().iter();
    let lines: Vec<&Value> = related.map(|each| &each["location"]["range"]["start"]["line"]).collect();
    assert_eq!(lines, [4, 5]);
    let page = diagnostic["codeDescription"]["href"].as_str().unwrap().strip_prefix("file://").unwrap();
    assert_eq!(std::fs::read_to_string(page).unwrap(), include_str!("../../docs/diagnostics/omp-data-race.md"));
}

#[test]
fn settings_hold_diagnostics_until_a_save_and_switch_hints_and_lenses_off() {
    let (project, mut text) = (Project::new(&[("a.c", FILL)]), FILL.to_string());
    let mut client = Client::with(&project, json!({ "initializationOptions": { "diagnostics": "onSave" } }));
    let (uri, codes) = open(&mut client, &project, "a.c");
    assert_eq!((codes.len(), hints(&mut client, &uri)), (1, vec!["proven".into()]));
    let at = text.find("a[i]").unwrap();
    for version in [2, 3] {
        client.edit(&uri, version, &mut text, at..at, "a[i + 1] = a[i], ");
        assert_eq!(hints(&mut client, &uri), ["blocked"]);
    }
    client.notify("textDocument/didSave", document(&uri));
    assert_eq!(client.diagnostics(&uri, 3), json!([]));
    assert!(client.others().iter().all(|message| message["params"]["version"] != 2));

    let configure = |settings: Value| json!({ "settings": { "parlens": settings } });
    client.notify("workspace/didChangeConfiguration", configure(json!({ "inlayHints": "off", "codeLens": false })));
    assert!(hints(&mut client, &uri).is_empty());
    assert_eq!(client.request("textDocument/codeLens", document(&uri)), json!([]));
    client.notify("workspace/didChangeConfiguration", configure(json!({ "diagnostics": "never" })));
    client.wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.contains("`onSave`")));
}

#[test]
fn a_header_is_read_through_its_includer_and_saving_it_refreshes_that() {
    let mut header =
        "static void put(int i) { a[i] = i; }\nstatic void clear(void) { for (int i = 0; i < N; i++) a[i] = 0; }\n"
            .to_string();
    let main = "#define N 90000\nint a[N];\n#include \"put.h\"\nvoid f(void) { for (int i = 0; i < N; i++) put(i); }\n";
    let project = Project::new(&[("src/a.c", main), ("src/put.h", &header)]);
    let mut client = Client::start(&project);
    let [(user, of_user), (own, of_header)] = ["src/a.c", "src/put.h"].map(|name| open(&mut client, &project, name));
    assert_eq!([of_user, of_header], [["parallel-loop"]; 2]);
    let at = header.find("a[i]").unwrap();
    client.edit(&own, 2, &mut header, at..at + 4, "a[i + 1] = a[i]");
    project.write("src/put.h", &header);
    client.notify("textDocument/didSave", document(&own));
    client.wait_for(|message| message["params"]["uri"] == user && message["params"]["diagnostics"] == json!([]));
}

#[test]
fn each_root_follows_its_own_settings_flags_and_headers_without_a_restart() {
    let text = format!("#include \"late.h\"\n#ifdef ON\n{FILL}#endif\n");
    let project = Project::new(&[("one/src/a.c", &text), ("two/src/a.c", &text)]);
    let folder = |name: &str| json!({ "uri": uri(&project, name), "name": name });
    let mut client = Client::with(&project, json!({ "rootUri": null, "workspaceFolders": [folder("one")] }));
    client
        .notify("workspace/didChangeWorkspaceFolders", json!({ "event": { "added": [folder("two")], "removed": [] } }));
    let [one, two] = ["one/src/a.c", "two/src/a.c"].map(|name| open(&mut client, &project, name).0);
    let mut expect = |uri: &str, severity: Value| {
        client.wait_for(|message| {
            message["params"]["uri"] == uri && message["params"]["diagnostics"][0]["severity"] == severity
        });
        client.others()
    };
    let entry = json!([{ "directory": project.root.join("two"), "file": "src/a.c", "command": "cc -DON -c src/a.c" }]);
    project.write("two/compile_commands.json", entry.to_string());
    expect(&two, 3.into());
    project.write("two/parlens.toml", "[severity]\nparallel-loop = \"error\"\n");
    assert!(expect(&two, 1.into()).iter().all(|message| message["params"]["uri"] != one));
    project.write("one/src/late.h", "#define ON\n");
    expect(&one, 3.into());
    project.write("two/parlens.toml", "cflag = 1");
    client.wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.contains("`cflags`")));
    assert_eq!(hints(&mut client, &two), ["proven"]);
}

#[test]
fn a_rewrite_is_shown_before_it_is_applied_and_a_pragma_is_not() {
    let text = "long a[999], b[999];\nvoid f(long sum) {\nfor (int i = 0; i < 999; i++) a[i] = i;\nfor (int i = 0; i < 999; i++) { sum += a[i]; b[i] = sum; }\n}\n";
    let project = Project::new(&[("a.c", text)]);
    let edits = json!({ "documentChanges": true, "changeAnnotationSupport": {} });
    let mut client = Client::with(&project, json!({ "capabilities": { "workspace": { "workspaceEdit": edits } } }));
    let (uri, _) = open(&mut client, &project, "a.c");
    let actions = client.request("textDocument/codeAction", whole(&uri));
    let asks = |action: &Value| action["edit"]["changeAnnotations"]["rewrite"]["needsConfirmation"] == true;
    assert_eq!(Vec::from_iter(actions.as_array().unwrap().iter().map(asks)), [false, true], "{actions}");
    assert_eq!(actions[1]["edit"]["documentChanges"][0]["edits"][0]["annotationId"], "rewrite");
}
