//! After any edits, the server says what a server that has just opened the text says.

use super::*;

/// Functions that depend on each other through calls, globals, addresses and line numbers.
const TANGLE: &str = "int printf(const char *, ...);
int index_, limit; static int step = 1; static double table[90000], last, *alias; /* é😀 */
struct sum { double total; };
static double weigh(double x) {
    double scale = 2;
    return x * scale;
}
void spare(void) {
    int unused = 0;
}
void fill(double *out, int n) {
    for (int i = 0; i < 90000; i++) table[i * step] = weigh(i);
    for (int i = 0; i < n; i++) out[i] = table[i];
    for (int i = 1; i < n; i++) {
        table[i] =
            table[i - 1];
    }
}
void keep(struct sum *sum, double *from, double *end) {
    for (int i = 0; i < 90000; i++) { last = table[i]; table[i] = last * __LINE__; }
    for (int i = 0; i < 90000; i++) sum->total += table[i];
    for (; from < end; from++) *from = 0;
}
static int counts[64];
void tally(const unsigned char *restrict keys) {
    int seen = 0;
    for (int i = 0; i < 90000; i++) { double w = weigh(i); counts[keys[i] % 64] += w; }
    for (int i = 0; i < 90000; i++) if (keys[i]) break;
    TM_BEGIN();
    if (TM_SHARED_READ(limit)) return;
    TM_END();
}
";

const STATEMENTS: &[&str] = &[
    " /* 😀 */",
    "\r\n",
    "\r\n\r\n",
    " step = 2;",
    " alias = table;",
    " alias = &last;",
    " limit = last;",
    " limit++;",
    " printf(\"line 30\");",
    " int added, more;",
    " spare();",
    " int total, i2;",
    "\r\n#pragma omp parallel for",
    " for (int k = 0; k < 90000; k++) table[k] = k;",
];

/// All that the server shows of a text.
fn shown(client: &mut Client, uri: &str, version: i32, text: &str) -> String {
    let diagnostics = client.diagnostics(uri, version);
    let cards: Vec<Value> = text.match_indices("for (").map(|(at, _)| hover(client, uri, text, at)).collect();
    let [hints, actions] =
        ["inlayHint", "codeAction"].map(|name| client.request(&format!("textDocument/{name}"), whole(uri)));
    let all = format!("{:#}", json!([diagnostics, cards, hints, actions]));
    all.replace(uri, "URI").replace(&format!("\"version\": {version}\n"), "\"version\": 1\n")
}

fn wander(project: &Project, start: &str, seed: u64) {
    let (mut client, mut rng, uri) = (Client::start(project), fastrand::Rng::with_seed(seed), uri(project, "a.c"));
    let (mut fresh, mut text, mut undo) = (Client::start(project), start.to_string(), Vec::new());
    client.open(&uri, &text);
    for version in 2..std::env::var("PARLENS_EDITS").map_or(120, |edits| edits.parse().unwrap()) {
        let (bytes, new) = if undo.len() > rng.usize(..6) {
            undo.pop().unwrap()
        } else {
            let whole_statement = rng.u8(..4) > 0;
            let fits = |&(_, next): &(usize, char)| if whole_statement { next == '\r' } else { next != '\n' };
            let places: Vec<usize> = text.char_indices().filter(fits).map(|(at, _)| at).collect();
            let first = rng.usize(..places.len() - 2);
            let (bytes, new) = match whole_statement {
                true => (places[first]..places[first], STATEMENTS[rng.usize(..STATEMENTS.len())]),
                false => (places[first]..places[first + rng.usize(..3)], ["", "1", "😀", "\r\n", "("][rng.usize(..5)]),
            };
            undo.push((bytes.start..bytes.start + new.len(), text[bytes.clone()].to_string()));
            (bytes, new.to_string())
        };
        client.edit(&uri, version, &mut text, bytes, &new);
        // Some edits come too fast to be analysed one by one.
        if rng.u8(..4) > 0 {
            fresh.open(&uri, &text);
            let (own, expected) = (shown(&mut client, &uri, version, &text), shown(&mut fresh, &uri, 1, &text));
            let differing = own.lines().zip(expected.lines()).find(|(own, expected)| own != expected);
            assert!(own == expected, "{differing:#?} after inserting {new:?}, in version {version}:\n{text}");
            fresh.notify("textDocument/didClose", document(&uri));
            fresh.diagnostics(&uri, json!(null));
            drop((fresh.others(), client.others()));
        }
    }
}

#[test]
fn every_random_edit_gives_what_a_fresh_analysis_does() {
    wander(&Project::new(&[]), &TANGLE.replace('\n', "\r\n"), 1);
}

#[test]
fn every_random_edit_of_a_profiled_program_gives_what_a_fresh_analysis_does() {
    let text = HEAT.replace('\n', "\r\n");
    let project = Project::new(&[("a.c", &text)]);
    project.run("parlens profile a.c -- 100").ok();
    wander(&project, &text, 2);
}

#[test]
fn a_loop_that_calls_much_code_is_judged_later_and_then_reported() {
    let body = "    x = x * 3 + 1;\n".repeat(3000);
    let text =
        format!("static unsigned mix(unsigned x) {{\n{body}    return x;\n}}\n{}", FILL.replace("= i;", "= mix(i);"));
    let project = Project::new(&[("a.c", &text)]);
    let mut client = Client::start(&project);
    let (uri, codes) = open(&mut client, &project, "a.c");
    assert!(codes.is_empty());
    assert!(hover(&mut client, &uri, &text, text.find("for (").unwrap()).as_str().unwrap().contains("**proven**"));
    assert_eq!(fields(&client.diagnostics(&uri, 1), "code"), fields(&project.check("")["diagnostics"], "code"));
}

#[test]
fn an_unsaved_edit_to_a_callee_or_a_header_withdraws_the_fix_in_another_file() {
    let main = "#include \"step.h\"\nint a[90001];\nvoid fill(void) {\n    for (int i = 0; i < 90000; i++) a[i + STEP] = a[i] / 2 + weigh(i);\n}\n";
    let (header, callee) = ("#define STEP 0\nint weigh(int);\n", "static int n;\nint weigh(int i) { return i; }\n");
    for (name, old, new) in [("step.h", "0", "1"), ("weigh.c", "return i", "return n++")] {
        let project = Project::new(&[("main.c", main), ("step.h", header), ("weigh.c", callee)]);
        let mut client = Client::start(&project);
        let ((other, _), (uri, codes)) = (open(&mut client, &project, name), open(&mut client, &project, "main.c"));
        assert_eq!(codes, ["parallel-loop"]);
        let mut text = project.read(name);
        let at = text.find(old).unwrap();

        client.edit(&other, 2, &mut text, at..at + old.len(), new);
        let fix_all = json!({ "command": "parlens.fixAll", "arguments": [{ "uri": uri }] });
        assert_eq!(client.request("workspace/executeCommand", fix_all), json!({ "applied": false }), "{name}");
        assert_eq!(client.request("textDocument/codeAction", whole(&uri)), json!([]));
        assert_eq!(client.diagnostics(&uri, 1), json!([]));

        // With no request, the diagnostics follow by themselves.
        client.edit(&other, 3, &mut text, at..at + new.len(), old);
        assert_eq!(fields(&client.diagnostics(&uri, 1), "code"), ["parallel-loop"]);
    }
}
