//! Profiling and tuning from the editor: the question, progress, cancellation, and the edit to accept.

use super::*;

/// Its time is scripted: it is quicker once its own source has a pragma, however busy the machine is.
const WAITING: &str = "#include <stdio.h>
#include <unistd.h>
double a[90000], b[90000];
int main(void) {
    for (int i = 0; i < 90000; i++) a[i] = i * 0.5 + i * i * 0.25;
    for (int i = 0; i < 90000; i++) b[i] = a[i] * a[i] + a[i] / 3;
    FILE *own = fopen(__FILE__, \"r\");
    int pragmas = 0;
    for (int next; (next = fgetc(own)) != EOF;) pragmas += next == 35;
    usleep(pragmas > 2 ? 10000 : 120000);
    printf(\"%f\\n\", b[77]);
}
";

fn execute(client: &mut Client, name: &str, target: Value) -> u64 {
    let params = json!({ "command": format!("parlens.{name}"), "arguments": [target], "workDoneToken": "job" });
    client.ask("workspace/executeCommand", params)
}

#[track_caller]
fn refusal(client: &mut Client, name: &str, target: Value) -> String {
    let id = execute(client, name, target);
    client.answer(id)["error"]["message"].as_str().unwrap().into()
}

fn progress(client: &mut Client, kind: &str) {
    client.wait_for(|message| message["params"]["token"] == "job" && message["params"]["value"]["kind"] == kind);
}

#[test]
fn the_first_profile_asks_once_and_the_programs_output_stays_out_of_the_stream() {
    let text =
        HEAT.replace("    free(old);", "    printf(\"Content-Length: 2\\r\\n\\r\\n%d\", getchar());\n    free(old);");
    let project = Project::new(&[("heat.c", &text), ("Makefile", "heat: heat.c\n\t$(CC) -o heat heat.c -lm\n")]);
    project.write("parlens.toml", "# Mine.\ncflags = \"-DX\"\n");
    let mut client = Client::with(&project, json!({ "initializationOptions": { "extensions": true } }));
    let (uri, _) = open(&mut client, &project, "heat.c");
    let lens = client.request("textDocument/codeLens", document(&uri))[0]["command"].clone();
    assert_eq!((&lens["title"], &lens["command"]), (&"Profile".into(), &"parlens.profile".into()));
    let id = execute(&mut client, "profile", lens["arguments"][0].clone());
    let question = client.reply("parlens/program", json!({ "build": "make", "run": "./heat 200" }));
    assert_eq!(question, json!({ "file": "heat.c", "build": "make" }));
    ["begin", "report", "end"].into_iter().for_each(|kind| progress(&mut client, kind));
    assert_eq!(client.answer(id)["result"]["recommended"], 1);
    assert_eq!(
        project.read("parlens.toml"),
        "# Mine.\ncflags = \"-DX\"\n\n[program]\nbuild = \"make\"\nrun = \"./heat 200\"\n"
    );
    let shown = hints(&mut client, &uri);
    assert!(shown[0].starts_with("observed · ") && shown[0].ends_with("× expected"), "{shown:?}");
    assert!(shown.len() < text.matches("for (").count(), "a cold loop has a hint");

    let id = execute(&mut client, "overview", json!({ "uri": uri }));
    assert!(fields(&client.answer(id)["result"]["loops"], "label").contains(&shown[0]));
    let id = execute(&mut client, "report", json!({ "uri": uri }));
    assert!(std::fs::read_to_string(client.answer(id)["result"]["path"].as_str().unwrap()).unwrap().contains("relax"));
}

#[test]
fn tuning_one_loop_offers_its_edit_for_the_text_as_it_is_then() {
    let project = Project::new(&[("a.c", WAITING), ("parlens.toml", "[program]\nfiles = [\"a.c\"]\n")]);
    let (mut client, mut text) = (Client::start(&project), WAITING.to_string());
    let (uri, _) = open(&mut client, &project, "a.c");
    let id = execute(&mut client, "tune", json!({ "uri": uri, "line": 5 }));
    progress(&mut client, "report");
    client.edit(&uri, 2, &mut text, 0..0, "// Typed meanwhile.\n");
    let offer = client.reply("window/showMessageRequest", json!({ "title": "Apply" }));
    assert!(offer["message"].as_str().unwrap().contains("1 edit kept"), "{offer}");
    let change = &client.reply("workspace/applyEdit", json!({ "applied": true }))["edit"]["documentChanges"][0];
    assert_eq!(change["textDocument"]["version"], 2);
    let edited = apply(&text, &change["edits"]);
    let lines: Vec<usize> =
        edited.lines().enumerate().filter(|line| line.1.contains("#pragma omp")).map(|line| line.0).collect();
    assert_eq!((lines, &client.answer(id)["result"]["applied"]), (vec![6], &true.into()));
    assert_eq!(project.read("a.c"), WAITING);
    let measured: Vec<bool> = hints(&mut client, &uri).iter().map(|hint| hint.ends_with("× measured")).collect();
    assert_eq!(measured[..2], [false, true]);
    project.run("parlens tune --only a.c:2").fails_with(&["no loop and no transaction", "a.c:2"]);
}

#[test]
fn tuning_a_transaction_puts_its_abort_rate_in_its_hint() {
    let text = STOCK.replace("        return 0;", "        { TM_END(); return 0; }");
    let project = Project::new(&[("a.c", &text)]);
    let mut client = Client::start(&project);
    let (uri, _) = open(&mut client, &project, "a.c");
    let id = execute(&mut client, "tune", json!({ "uri": uri, "line": 12 }));
    client.reply("window/showMessageRequest", json!({ "title": "Compile a.c alone" }));
    assert_eq!(client.answer(id)["result"], json!({ "applied": false }));
    assert!(hints(&mut client, &uri).iter().any(|hint| hint.starts_with("1 read, 1 write · size ")
        && hint.contains(", target ")
        && hint.ends_with("% abort")));
}

#[test]
fn cancelling_ends_the_program_and_frees_the_server() {
    let project = Project::new(&[("parlens.toml", "[program]\nfiles = [\"a.c\"]\n")]);
    let mark = project.root.with_file_name("pid");
    let body = format!("FILE *f = fopen({mark:?}, \"w\"); fprintf(f, \"%d\", getpid()); fclose(f); for (;;) pause();");
    project.write("a.c", format!("#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ {body} }}\n"));
    let (mut client, target) = (Client::start(&project), json!({ "uri": uri(&project, "a.c") }));
    for method in ["window/workDoneProgress/cancel", "$/cancelRequest"] {
        let id = execute(&mut client, "profile", target.clone());
        let started = (0..3000).find_map(|_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            std::fs::read_to_string(&mark).ok().filter(|pid| !pid.is_empty())
        });
        assert!(refusal(&mut client, "tune", target.clone()).contains("still running"));
        client.notify(method, json!({ "token": "job", "id": id }));
        progress(&mut client, "end");
        assert!(client.answer(id)["result"].is_null());
        let state = std::fs::read_to_string(format!("/proc/{}/stat", started.unwrap())).unwrap_or_default();
        assert!(state.is_empty() || state.contains(") Z "), "{state}");
        std::fs::remove_file(&mark).unwrap();
    }
}

#[test]
fn a_command_that_cannot_run_says_why() {
    let project = Project::new(&[
        ("a.c", FILL),
        ("parlens.toml", "[program]\nbuild = \"echo broke >&2; false\"\nrun = \"true\"\n"),
    ]);
    let target = json!({ "uri": uri(&project, "a.c") });
    let mut untrusted = Client::with(&project, json!({ "initializationOptions": { "trusted": false } }));
    for name in ["profile", "tune"] {
        assert!(refusal(&mut untrusted, name, target.clone()).contains("not trusted"));
    }
    let mut client = Client::start(&project);
    let (uri, _) = open(&mut client, &project, "a.c");
    assert!(refusal(&mut client, "profile", target.clone()).contains("broke"));
    assert!(refusal(&mut client, "profile", json!(7)).contains("argument is wrong"));
    assert!(refusal(&mut client, "dance", target.clone()).contains("no command"));
    client.edit(&uri, 2, &mut FILL.to_string(), 0..0, "int unsaved;");
    assert!(refusal(&mut client, "profile", target).contains("save "));
}

#[test]
fn a_profiled_transaction_offers_its_move_and_hover_says_why_another_has_none() {
    let text = include_str!("../../docs/examples/tally.c").replace("4000000", "20000");
    let stuck = text.replace("TM_END();", "TM_END(); if (i < 0) puts(\"\");");
    let settings = "[models]\ntransactions = \"xiao-tree\"\n";
    let project = Project::new(&[("a.c", &text), ("b.c", &stuck), ("parlens.toml", settings)]);
    project.run("parlens profile a.c && parlens profile b.c").ok();
    let (mut client, line) =
        (Client::start(&project), text.lines().position(|line| line.contains("TM_BEGIN")).unwrap());
    let at = json!({ "line": line, "character": 10 });
    let document = json!({ "uri": open(&mut client, &project, "a.c").0 });
    let asked =
        json!({ "textDocument": document, "range": { "start": at, "end": at }, "context": { "diagnostics": [] } });
    let action = client.request("textDocument/codeAction", asked)[0].clone();
    assert!(
        action["title"].as_str().unwrap().starts_with("Batch ") && action["edit"].to_string().contains("i_saved"),
        "{action}"
    );
    let document = json!({ "uri": open(&mut client, &project, "b.c").0 });
    let card = client.request("textDocument/hover", json!({ "textDocument": document, "position": at })).to_string();
    assert!(card.contains("No move is legal: `puts`"), "{card}");
}

#[test]
fn each_program_of_a_folder_is_asked_for_once_and_runs_itself() {
    let program = |name: &str| format!("#include <stdio.h>\nint main(void) {{ return puts(\"I am {name}\") < 0; }}\n");
    let makefile = "first: one.c\n\t$(CC) one.c -o first\nsecond: two.c\n\t$(CC) two.c -o second\n";
    let project = Project::new(&[("one.c", &program("one")), ("two.c", &program("two")), ("Makefile", makefile)]);
    let mut client = Client::with(&project, json!({ "initializationOptions": { "extensions": true } }));
    for (name, target) in [("one", "first"), ("two", "second"), ("one", ""), ("two", "")] {
        let id = execute(&mut client, "profile", json!({ "uri": uri(&project, &format!("{name}.c")) }));
        if !target.is_empty() {
            client.reply("parlens/program", json!({ "build": format!("make {target}"), "run": format!("./{target}") }));
        }
        let log = client.wait_for(|message| message["method"] == "window/logMessage");
        assert!(log.to_string().contains(&format!("I am {name}")) && client.answer(id)["error"].is_null(), "{log}");
    }
}

#[test]
fn a_failure_names_its_error_however_long_the_log_is() {
    let settings = "[program]\nbuild = \"seq 200000; cc a.c\"\nrun = \"true\"\n";
    let project = Project::new(&[("a.c", "int main(void) { return typo; }\n"), ("parlens.toml", settings)]);
    let said = refusal(&mut Client::start(&project), "profile", json!({ "uri": uri(&project, "a.c") }));
    assert!(said.starts_with("the build failed") && said.contains("a.c:1:") && said.len() < 1000, "{said}");
}
