//! A small LSP client that drives the real binary over its standard streams.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::project::{PARLENS, Project};

pub struct Client {
    pub server: Child,
    messages: Receiver<Value>,
    /// Messages that came while another was awaited.
    passed_over: Vec<Value>,
    requests: u64,
    pub capabilities: Value,
}

fn read_message(from: &mut impl BufRead) -> Option<Value> {
    let headers: Vec<String> = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    assert!(headers.iter().all(|line| line.starts_with("Content-")), "the framing is broken: {headers:?}");
    let mut body = vec![0; headers.iter().find_map(|line| line.strip_prefix("Content-Length: "))?.parse().ok()?];
    Read::read_exact(from, &mut body).ok()?;
    serde_json::from_slice(&body).ok()
}

impl Client {
    pub fn start(project: &Project) -> Client {
        Client::with(project, json!({}))
    }

    /// Starts parlens with these fields in its `initialize` request.
    pub fn with(project: &Project, fields: Value) -> Client {
        let mut command = Command::new(PARLENS);
        command.arg("lsp").env("XDG_CACHE_HOME", project.root.with_file_name("cache")).env_remove("CC");
        Client::of(
            command.env("OMP_WAIT_POLICY", "passive").env("XDG_STATE_HOME", project.state.path()),
            &project.root,
            fields,
        )
    }

    /// Starts any language server.
    pub fn of(command: &mut Command, root: &Path, fields: Value) -> Client {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output)).try_for_each(|message| sender.send(message))
        });
        let mut client = Client { server, messages, passed_over: Vec::new(), requests: 0, capabilities: Value::Null };
        let capabilities = json!({ "workspace": { "workspaceEdit": { "documentChanges": true } } });
        let mut params = json!({ "rootUri": format!("file://{}", root.display()), "capabilities": capabilities });
        params.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        client.capabilities = client.request("initialize", params)["capabilities"].clone();
        client.notify("initialized", json!({}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        message.as_object_mut().unwrap().retain(|key, value| key == "result" || !value.is_null());
        let body = message.to_string();
        write!(self.server.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    #[track_caller]
    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.passed_over.iter().position(&wanted) {
                return self.passed_over.remove(at);
            }
            let next = self.messages.recv_timeout(Duration::from_secs(60));
            self.passed_over
                .push(next.unwrap_or_else(|_| panic!("the awaited message is not among {:?}", self.passed_over)));
        }
    }

    /// Takes the messages that were passed over.
    pub fn others(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.passed_over)
    }

    /// Sends a request, and gives its id.
    pub fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message["method"].is_null())
    }

    /// Waits for a request of the server's, answers it, and gives its parameters.
    #[track_caller]
    pub fn reply(&mut self, method: &str, result: Value) -> Value {
        let request = self.wait_for(|message| message["method"] == method);
        self.send(json!({ "id": request["id"], "result": result }));
        request["params"].clone()
    }

    /// Replaces bytes of `text`, here and in the server.
    pub fn edit(&mut self, uri: &str, version: i32, text: &mut String, bytes: std::ops::Range<usize>, new: &str) {
        let range = json!({ "start": position(text, bytes.start), "end": position(text, bytes.end) });
        let changes = json!([{ "range": range, "text": new }]);
        let params = json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": changes });
        self.notify("textDocument/didChange", params);
        text.replace_range(bytes, new);
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        let answer = self.answer(id);
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    pub fn open(&mut self, uri: &str, text: &str) {
        self.notify(
            "textDocument/didOpen",
            json!({ "textDocument": { "uri": uri, "languageId": "c", "version": 1, "text": text } }),
        );
    }

    /// The next diagnostics of this version of a document.
    #[track_caller]
    pub fn diagnostics(&mut self, uri: &str, version: impl Into<Value>) -> Value {
        let version = version.into();
        self.wait_for(|message| message["params"]["uri"] == uri && message["params"]["version"] == version)["params"]["diagnostics"].clone()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

/// The position, in UTF-16 columns, of a byte of `text`.
pub fn position(text: &str, offset: usize) -> Value {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    json!({ "line": text[..offset].matches('\n').count(), "character": text[start..offset].encode_utf16().count() })
}

/// Applies a list of `TextEdit`s.
pub fn apply(text: &str, edits: &Value) -> String {
    let offset = |wanted: &Value| {
        (0..=text.len()).find(|&at| text.is_char_boundary(at) && position(text, at) == *wanted).unwrap()
    };
    let mut edited = text.to_string();
    for edit in edits.as_array().unwrap().iter().rev() {
        edited.replace_range(
            offset(&edit["range"]["start"])..offset(&edit["range"]["end"]),
            edit["newText"].as_str().unwrap(),
        );
    }
    edited
}
