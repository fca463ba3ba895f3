//! The language server beside clangd, in one run: `cargo bench --bench editor [-- FILE.c...]`.
//!
//! Without files it writes programs of 1,000 and 20,000 lines. `CLANGD` names the peer. Each edit
//! inserts a statement before a loop, at places spread over the file.

#[path = "../client/mod.rs"]
mod client;
#[path = "../project/mod.rs"]
mod project;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use client::{Client, position};
use project::{PARLENS, Project};
use serde_json::json;

const HEAD: &str =
    "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n
#define SIZE 4096\nstruct cell { double mass, speed; int kind; };\nstatic double field[SIZE], total;\n
static double weight(double x)\n{\n    return 1 / (1 + exp(-x));\n}\n";

/// Forty lines with five loops, of which some are parallel. `@` stands for their number.
const PART: &str = "
static double smooth@(int n, const double *restrict in, double *restrict out)
{
    double change = 0;
    assert(n > 2);
    for (int i = 1; i < n - 1; i++) {
        out[i] = (in[i - 1] + in[i + 1]) * weight(in[i] + @);
        change += fabs(out[i] - in[i]);
    }
    return change;
}

static int count@(const struct cell *cells, int n)
{
    int found = 0;
    while (n-- > 0) {
        if (cells[n].kind == @ && cells[n].mass > total)
            found++;
    }
    return found;
}

/* Moves the cells, and reports how far the field has settled. */
double step@(struct cell *cells, int n)
{
    double next[SIZE];
    int i, j;
    for (i = 0; i < n; i++) {
        double pull = 0;
        for (j = 0; j < SIZE; j++)
            pull += field[j] * cells[i].mass;
        cells[i].speed += pull / (@ + 1);
    }
    for (i = 1; i < SIZE; i++)
        field[i] = field[i - 1] * 0.5 + field[i];
    if (count@(cells, n) > 3)
        printf(\"%d cells\\n\", n);
    return smooth@(SIZE, field, next);
}
";

fn generated(lines: usize) -> String {
    let parts = (0..lines / PART.lines().count()).map(|number| PART.replace('@', &number.to_string()));
    std::iter::once(HEAD.to_string()).chain(parts).collect()
}

struct Session {
    client: Client,
    uri: String,
    text: String,
    version: i32,
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Session {
    /// Opens the file, and gives the time from the server's start to its first diagnostics.
    fn open(command: &mut Command, path: &Path) -> (Session, f64) {
        let (uri, text) = (format!("file://{}", path.display()), std::fs::read(path).unwrap());
        let (text, start) = (String::from_utf8_lossy(&text).into_owned(), Instant::now());
        let mut client = Client::of(command.stderr(Stdio::null()), path.parent().unwrap(), json!({}));
        client.open(&uri, &text);
        client.diagnostics(&uri, 1);
        (Session { client, uri, text, version: 1 }, start.elapsed().as_secs_f64() * 1e3)
    }

    /// The start of `count` lines with an indented `for`, last first, so that an edit moves none of the others.
    fn loops(&self, count: usize) -> Vec<usize> {
        let lines = self.text.match_indices("\n ").map(|(at, _)| at + 1);
        let is_loop = |&at: &usize| ["for (", "for("].iter().any(|word| self.text[at..].trim_start().starts_with(word));
        let all: Vec<usize> = lines.filter(is_loop).collect();
        assert!(!all.is_empty(), "the file has no indented `for` loop");
        (0..count).rev().map(|nth| all[(2 * nth + 1) * all.len() / (2 * count)]).collect()
    }

    /// The time from an edit to its diagnostics. With `at_once`, clangd is asked not to wait for more typing.
    fn edit(&mut self, bytes: std::ops::Range<usize>, new: &str, at_once: bool) -> f64 {
        self.version += 1;
        let range = json!({ "start": position(&self.text, bytes.start), "end": position(&self.text, bytes.end) });
        let document = json!({ "uri": self.uri, "version": self.version });
        let mut params = json!({ "textDocument": document, "contentChanges": [{ "range": range, "text": new }] });
        if at_once {
            params["wantDiagnostics"] = true.into();
        }
        self.text.replace_range(bytes, new);
        milliseconds(|| {
            self.client.notify("textDocument/didChange", params);
            self.client.diagnostics(&self.uri, self.version);
        })
    }

    fn hover(&mut self, line_start: usize) -> f64 {
        let at = position(&self.text, line_start + self.text[line_start..].find(';').unwrap() + 2);
        let params = json!({ "textDocument": { "uri": self.uri }, "position": at });
        milliseconds(|| drop(self.client.request("textDocument/hover", params)))
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.client.server.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

const MEASURES: [&str; 7] = [
    "open to diagnostics, ms",
    "edit to diagnostics, ms",
    "  the slowest edit, ms",
    "  without clangd's debounce, ms",
    "new global to diagnostics, ms",
    "hover, ms",
    "peak memory, MB",
];

fn measure(command: &mut Command, path: &Path) -> [f64; 7] {
    let (mut session, open) = Session::open(command, path);
    let count = if session.text.len() > 2 << 20 { 7 } else { 15 };
    let hover = median(session.loops(31).into_iter().map(|at| session.hover(at)).collect());
    let [edits, at_once] = [false, true].map(|at_once| {
        let places = session.loops(if at_once { count / 2 } else { count });
        let edit = |at: usize| {
            std::thread::sleep(Duration::from_millis(100));
            session.edit(at..at, "    { int added = 1; added++; }\n", at_once)
        };
        places.into_iter().map(edit).collect::<Vec<f64>>()
    });
    let end = session.text.len();
    let global = session.edit(end..end, "\nint added_global;\n", false);
    let slowest = edits.iter().copied().fold(0.0, f64::max);
    [open, median(edits), slowest, median(at_once), global, hover, session.megabytes("VmHWM:")]
}

/// Types and deletes statements with ever new names, and prints the resident memory on the way.
fn endure(path: &Path) {
    let (mut session, _) = Session::open(Command::new(PARLENS).arg("lsp"), path);
    let places = session.loops(50);
    print!("\nresident memory of parlens, MB, after");
    for pair in 1..=5_000 {
        // Every hundredth edit is outside a function, and has the whole file read again.
        let at = if pair % 100 == 0 { session.text.len() } else { places[pair % places.len()] };
        let line = format!("    double name{pair} = {pair};\n");
        session.edit(at..at, &line, false);
        session.edit(at..at + line.len(), "", false);
        if [500, 2_500, 5_000].contains(&pair) {
            print!("  {} edits: {:.1}", 2 * pair, session.megabytes("VmRSS:"));
        }
    }
    println!();
}

fn clangd() -> String {
    let mut names = std::env::var("CLANGD").into_iter().chain(["clangd-19".into(), "clangd".into()]);
    names.find(|name| Command::new(name).arg("--version").output().is_ok()).unwrap_or_else(|| {
        eprintln!("error: this benchmark needs clangd; install it, or name it in CLANGD");
        std::process::exit(2)
    })
}

fn main() {
    let project = Project::new(&[("small/a.c", &generated(1_000)), ("large/a.c", &generated(20_000))]);
    let find = |name: String| Path::new(&name).canonicalize().unwrap_or_else(|error| panic!("{name}: {error}"));
    let given: Vec<PathBuf> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).map(find).collect();
    let own = ["small/a.c", "large/a.c"].map(|name| project.root.join(name));
    for path in if given.is_empty() { &own[..] } else { &given } {
        let ours = measure(Command::new(PARLENS).arg("lsp"), path);
        let peer = measure(Command::new(clangd()).arg("--background-index=false"), path);
        let lines = std::fs::read(path).unwrap().iter().filter(|&&byte| byte == b'\n').count();
        let title = format!("{}, {lines} lines", path.file_name().unwrap().display());
        println!("\n{title:32} {:>9} {:>9} {:>7}", "parlens", "clangd", "ratio");
        for (name, (ours, peer)) in MEASURES.iter().zip(ours.into_iter().zip(peer)) {
            println!("{name:32} {ours:9.2} {peer:9.2} {:7.3}", ours / peer);
        }
    }
    if given.is_empty() {
        endure(&own[0]);
    }
}
