//! The `tx-` diagnostics and the lock refactorings, end to end. The C programs in `transactions/` carry
//! their answers in comments. Each fixed program is built against the bundled runtime and run on
//! four threads, once as it is and once with every transaction aborted once.

mod project;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use project::PARLENS;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A project whose program is `case.c`.
struct Case {
    root: TempDir,
    source: String,
}

fn stored(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/transactions").join(name)).unwrap()
}

fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Case {
    fn new(source: &str) -> Case {
        let case = Case { root: tempfile::tempdir().unwrap(), source: source.into() };
        case.write("case.c", source);
        case.write("threads.h", &stored("threads.h"));
        case.write("parlens.toml", "");
        case
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.root.path().join(name), text).unwrap();
    }

    fn text(&self) -> String {
        fs::read_to_string(self.root.path().join("case.c")).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.path());
        command
    }

    fn parlens(&self, arguments: &[&str]) -> Output {
        self.command(PARLENS).args(arguments).output().unwrap()
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&self.parlens(&["check", "--format", "json", "case.c"]).stdout).unwrap()
    }

    fn diagnostics(&self) -> Vec<Value> {
        let mut all = self.report()["diagnostics"].as_array().unwrap().clone();
        all.retain(|one| one["code"].as_str().unwrap().starts_with("tx-"));
        all
    }

    fn found(&self) -> BTreeSet<(u64, String)> {
        self.diagnostics()
            .iter()
            .map(|one| (one["line"].as_u64().unwrap(), one["code"].as_str().unwrap().into()))
            .collect()
    }

    /// The lines with a marker, and what follows it.
    fn marked(&self, marker: &str) -> Vec<(u64, &str)> {
        (1..).zip(self.source.lines()).filter_map(|(number, line)| Some((number, line.split_once(marker)?.1))).collect()
    }

    fn assert_findings(&self) {
        let marks = self.marked("// expect: ");
        let expected = marks.iter().flat_map(|(line, codes)| codes.split(' ').map(|code| (*line, code.to_string())));
        assert_eq!(self.found(), expected.collect());
    }

    /// Checks the changed program: nothing is left to report, and it prints the right lines.
    fn assert_right(&self) {
        let text = self.text();
        assert_eq!(self.found(), BTreeSet::new(), "{text}");
        let code: String = text.lines().filter(|line| !line.starts_with("//")).collect();
        self.marked("// becomes: ").iter().for_each(|(_, part)| assert!(code.contains(part), "{part} in {text}"));
        stdout(self.parlens(&["runtime", "rt"]));
        let flags = "-O2 -Wall -Werror -fopenmp -Irt case.c -o case -Lrt -lparlens-stm -lpthread";
        stdout(self.command("gcc").args(flags.split(' ')).output().unwrap());
        let expected: Vec<&str> = self.marked("// prints: ").iter().map(|mark| mark.1).collect();
        for abort_once in ["0", "1"] {
            let printed = stdout(
                self.command("timeout")
                    .args(["20", "./case"])
                    .env("PARLENS_STM_ABORT_ONCE", abort_once)
                    .output()
                    .unwrap(),
            );
            let mut lines: Vec<&str> = printed.lines().collect();
            lines.sort_unstable();
            assert_eq!(lines, expected, "abort once = {abort_once}\n{text}");
        }
    }
}

fn fixed(name: &str) -> String {
    let case = Case::new(&stored(name));
    case.assert_findings();
    let lines: Vec<String> = case.marked("// expect: ").iter().map(|mark| format!("case.c:{}", mark.0)).collect();
    stdout(case.command(PARLENS).arg("fix").args(lines).output().unwrap());
    case.assert_right();
    case.text()
}

fn converted(name: &str) {
    let case = Case::new(&stored(name));
    stdout(case.parlens(&["fix", &format!("case.c:{}", case.marked("// convert")[0].0)]));
    assert!(!case.text().contains("pthread_mutex_lock") && !case.text().contains("omp critical"));
    case.assert_right();
}

#[test]
fn output_moves_after_the_end() {
    fixed("fixes/output.c");
}

#[test]
fn rand_becomes_a_per_thread_generator() {
    fixed("fixes/random.c");
}

#[test]
fn the_generator_is_safe_from_the_programs_macros() {
    let case = Case::new(&stored("fixes/random.c").replace("#include \"tm.h\"", "#include \"tm.h\"\n#define state 1"));
    stdout(case.parlens(&["fix", "case.c", "--code", "tx-shared-rng"]));
    case.assert_right();
}

#[test]
fn allocation_becomes_transactional() {
    fixed("fixes/allocation.c");
}

#[test]
fn early_exits_get_their_end() {
    fixed("fixes/exits.c");
}

#[test]
fn locals_are_restored() {
    fixed("fixes/locals.c");
}

#[test]
fn plain_accesses_get_barriers() {
    assert!(!fixed("fixes/barriers.c").contains("TM_BEGIN_RO"));
}

#[test]
fn slices_lose_their_barriers() {
    let text = fixed("fixes/slices.c");
    assert!(text.contains("counter[j] = 3 + j;") && text.contains("TM_LOCAL_WRITE(turns[j], old + 1)"), "{text}");
}

#[test]
fn a_block_needs_no_barrier_until_its_attempt_hands_it_on() {
    fixed("fixes/captured.c");
}

#[test]
fn a_mutex_becomes_transactions() {
    converted("locks/mutex.c");
}

#[test]
fn omp_critical_becomes_transactions() {
    converted("locks/critical.c");
}

#[test]
fn a_lock_that_cannot_be_converted_is_left_whole() {
    for case in ["locks/refused.c", "locks/near_misses.c"].map(|name| Case::new(&stored(name))) {
        for (line, why) in case.marked("// refuse: ") {
            let output = case.parlens(&["fix", &format!("case.c:{line}")]);
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.code() == Some(2) && error.contains(why), "line {line}: {error}");
            assert_eq!(case.text(), case.source);
        }
    }
}

#[test]
fn calls_are_followed_and_unsafe_fixes_are_withheld() {
    let case = Case::new(&stored("findings/calls.c"));
    case.assert_findings();
    for one in case.diagnostics() {
        assert_eq!(one["fixes"] == json!([]), one["code"] != "tx-write-in-read-only", "{one}");
    }
}

#[test]
fn begins_and_ends_are_paired_along_paths() {
    Case::new(&stored("findings/paths.c")).assert_findings();
}

#[test]
fn shared_data_is_told_from_private() {
    Case::new(&stored("findings/data.c")).assert_findings();
}

#[test]
fn only_slices_that_cannot_overlap_are_reported() {
    Case::new(&stored("findings/slices.c")).assert_findings();
    Case::new(&stored("findings/team_slices.c")).assert_findings();
    Case::new(&stored("findings/member_slices.c")).assert_findings();
}

#[test]
fn the_call_chain_crosses_files() {
    let case = Case::new(
        "#include \"tm.h\"\nvoid note(void);\nvoid f(TM_ARGDECL_ALONE) {\nTM_BEGIN();\nnote();\nTM_END();\n}\n",
    );
    case.write("log.c", "#include <stdio.h>\nstatic void say(void) { puts(\"\"); }\nvoid note(void) { say(); }\n");
    let [found] = &case.diagnostics()[..] else { panic!("{}", case.report()) };
    assert!(found["message"].as_str().unwrap().contains("`note` → `say`"), "{found}");
    let places = found["related"].as_array().unwrap().iter().map(|one| json!([one["file"], one["line"]]));
    assert_eq!(places.collect::<Vec<_>>(), [json!(["log.c", 3]), json!(["log.c", 2])]);
    let listed = &case.report()["transactions"][0];
    assert_eq!(json!([listed["line"], listed["end_line"], listed["function"]]), json!([4, 6, "f"]));
}

#[test]
fn a_project_names_its_own_macros() {
    let case = Case::new("long n;\nvoid f(void) {\nSTART;\nPUT(n, GET(n) + n);\nif (GET(n)) return;\nCOMMIT();\n}\n");
    case.write(
        "parlens.toml",
        "[transactions]\nbegin = \"START\"\nend = \"COMMIT\"\nread = [\"GET\"]\nwrite = \"PUT\"\n",
    );
    stdout(case.parlens(&["fix", "case.c"]));
    assert!(case.text().contains("PUT(n, GET(n) + GET(n));\nif (GET(n)) { COMMIT(); return; }"), "{}", case.text());
    case.write("parlens.toml", "[transactions]\nbegn = \"START\"\n");
    assert!(String::from_utf8_lossy(&case.parlens(&["check"]).stderr).contains("did you mean `begin`?"));
}

#[test]
fn a_loop_with_an_intrinsic_gets_no_pragma() {
    let case = Case::new(
        "#include \"tm.h\"\nlong a[99];\nvoid f(TM_ARGDECL_ALONE) {\nfor (int i = 0; i < 99; i++) TM_SHARED_WRITE(a[i], i);\n}\n",
    );
    let found = &case.report()["loops"][0];
    assert_eq!(json!([found["verdict"], found["pragma"]]), json!(["blocked", null]));
}

/// Opens `case.c` in the language server, and returns the result of one request about a line (from 0).
fn ask_editor(case: &Case, method: &str, line: u64) -> Value {
    let mut server = case.command(PARLENS).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
    let mut send = |mut message: Value| {
        message["jsonrpc"] = json!("2.0");
        write!(input, "Content-Length: {}\r\n\r\n{message}", message.to_string().len()).unwrap();
    };
    let mut wait = |key: &str, value: Value| loop {
        let headers: Vec<String> =
            output.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = headers.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
        let message: Value = serde_json::from_reader(output.by_ref().take(length.parse().unwrap())).unwrap();
        if message[key] == value {
            return message;
        }
    };
    let (uri, at) = (format!("file://{}/case.c", case.root.path().display()), json!({ "line": line, "character": 9 }));
    send(json!({ "id": 101, "method": "initialize", "params": { "capabilities": {} } }));
    wait("id", json!(101));
    send(json!({ "method": "initialized", "params": {} }));
    let document = json!({ "uri": uri, "languageId": "c", "version": 1, "text": case.source });
    send(json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } }));
    wait("method", json!("textDocument/publishDiagnostics"));
    let params = json!({ "textDocument": { "uri": uri }, "position": at, "range": { "start": at, "end": at }, "context": { "diagnostics": [] } });
    send(json!({ "id": 102, "method": method, "params": params }));
    let answer = wait("id", json!(102));
    server.kill().unwrap();
    server.wait().unwrap();
    answer["result"].clone()
}

#[test]
fn hover_describes_a_transaction_at_both_ends() {
    let case = Case::new(&stored("fixes/random.c"));
    for line in [10, 14] {
        assert_eq!(
            ask_editor(&case, "textDocument/hover", line)["contents"]["value"],
            "**Transaction** in `work`, lines 11 to 15\n\n- Reads: `bins[bin]`\n- Writes: `bins[bin]`\n- Calls: `rand`, `chance`, `drand48`"
        );
    }
}

#[test]
fn the_editor_offers_to_convert_a_lock() {
    let case = Case::new(&stored("locks/mutex.c"));
    let action = &ask_editor(&case, "textDocument/codeAction", case.marked("// convert")[0].0 - 1)[0];
    assert_eq!(
        json!([action["title"], action["kind"]]),
        json!(["Turn every section of `lock` into a transaction", "refactor.rewrite"])
    );
}

/// Applies the fix of each line marked `// fix`, and finds none at each `// keep: REASON`. The result must print what
/// the original does without an abort: under gcc and clang, with `OTHER` defined and without.
fn keeps_its_meaning(name: &str) {
    let case = Case::new(&stored(&format!("meaning/{name}.c")));
    case.write("words.h", &stored("meaning/words.h"));
    stdout(case.parlens(&["runtime", "rt"]));
    let printed = |compiler: &str, define: &str, abort_once: &str| {
        let flags = "-O2 -Wall -Werror -Irt case.c -o case -Lrt -lparlens-stm -lpthread";
        stdout(case.command(compiler).arg(define).args(flags.split(' ')).output().unwrap());
        stdout(
            case.command("timeout").args(["20", "./case"]).env("PARLENS_STM_ABORT_ONCE", abort_once).output().unwrap(),
        )
    };
    let expected = ["-UOTHER", "-DOTHER"].map(|define| (define, printed("gcc", define, "0")));
    let diagnostics = case.diagnostics();
    for (line, why) in case.marked("// keep:") {
        let output = case.parlens(&["fix", &format!("case.c:{line}")]);
        let messages = diagnostics.iter().filter(|one| one["line"] == line).map(|one| one["message"].to_string());
        let said = messages.collect::<String>() + &String::from_utf8_lossy(&output.stderr);
        assert!(case.text() == case.source && said.contains(why.trim()), "line {line}: {said}\n{}", case.text());
    }
    let lines: Vec<String> = case.marked("// fix").iter().map(|mark| format!("case.c:{}", mark.0)).collect();
    if !lines.is_empty() {
        stdout(case.command(PARLENS).arg("fix").args(lines).output().unwrap());
    }
    let text = case.text();
    let code: String = text.lines().filter(|line| !line.starts_with("//")).collect();
    case.marked("// becomes: ").iter().for_each(|(_, part)| assert!(code.contains(part), "{part} in {text}"));
    // A fault that is left in may show under an abort.
    let aborts = if case.marked("// keep:").is_empty() { "1" } else { "0" };
    for compiler in ["gcc", &project::clang()] {
        for (define, expected) in &expected {
            assert_eq!(printed(compiler, define, aborts), *expected, "{compiler} {define}\n{text}");
        }
    }
}

#[test]
fn barriers_suit_the_runtime_and_the_text_around_them() {
    keeps_its_meaning("word_barriers");
    keeps_its_meaning("barriers");
}

#[test]
fn a_runtime_that_the_flags_do_not_show_is_not_taken_for_the_bundled_one() {
    let case = Case::new(
        "#include <stm.h>\n#define TM_BEGIN() STM_BEGIN_WR()\n#define TM_END() STM_END()
#define TM_SHARED_READ(v) STM_READ(v)\n#define TM_SHARED_WRITE(v, x) STM_WRITE(v, x)\nint count;\nlong total;
void f(void) {\n    TM_BEGIN(); count += 1; TM_END();\n    TM_BEGIN(); total += 1; TM_END();\n}\n",
    );
    let plain = case.diagnostics().into_iter().filter(|one| one["code"] == "tx-plain-access");
    let fixed = BTreeSet::from_iter(plain.map(|one| (one["line"].as_u64().unwrap(), one["fixes"][0].is_object())));
    assert_eq!(fixed, [(9, false), (10, true)].into());
}

#[test]
fn the_begin_of_tl2_is_read_by_its_argument() {
    let case = Case::new(
        "#include <stm.h>\nlong total;\nvoid f(STM_THREAD_T *STM_SELF) {\n    STM_BEGIN(0); STM_WRITE(total, 1); STM_END();
    STM_BEGIN(1); STM_WRITE(total, 2); STM_END();\n}\n",
    );
    assert_eq!(case.found(), [(5, "tx-write-in-read-only".into())].into());
    stdout(case.parlens(&["fix", "case.c:5"]));
    assert_eq!((case.text().matches("STM_BEGIN(0);").count(), case.found()), (2, [].into()));
}

#[test]
fn an_allocator_that_the_stm_header_redirects_is_still_known() {
    let case = Case::new(
        "#include \"stm.h\"\nvoid *all;\nvoid f(void) {\n    STM_BEGIN_WR();\n    STM_WRITE_P(all, malloc(8));\n    STM_END();\n}\n",
    );
    let header = "void *reserve(unsigned long), start(void), commit(void), store(void *, void *);
#define malloc(size) reserve(size)
#define STM_BEGIN_WR() start()\n#define STM_END() commit()\n#define STM_WRITE_P(to, value) store(&(to), value)\n";
    case.write("stm.h", header);
    assert_eq!(case.found(), [(5, "tx-raw-allocation".into())].into());
}

#[test]
fn repeated_updates_are_undone_unless_they_count_attempts() {
    keeps_its_meaning("updates");
    keeps_its_meaning("updates_kept");
}

#[test]
fn moved_output_prints_the_same() {
    keeps_its_meaning("output");
    keeps_its_meaning("output_kept");
}

#[test]
fn output_that_cannot_move_is_made_once() {
    keeps_its_meaning("deferred");
}

#[test]
fn a_lock_is_converted_only_where_no_thread_or_build_can_tell() {
    keeps_its_meaning("lock");
    keeps_its_meaning("locks_kept");
}

#[test]
fn ends_and_thread_numbers_are_not_taken_on_trust() {
    keeps_its_meaning("trust");
}
