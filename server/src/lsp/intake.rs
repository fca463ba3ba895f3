//! Reads the client's messages, and passes on only what tower-lsp can decode, since it ends at the first that it cannot.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tower_lsp::jsonrpc::{Error, Id, Request, Response};

/// What stands in for a message that cannot be read. Its parameters are the response to give.
pub(super) const UNREADABLE: &str = "parlens/unreadable";

/// An escape in JSON. The group holds half of a surrogate pair that lacks the other.
static ESCAPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)|\\.").ok());

/// JavaScript's strings may hold half a pair, and Rust's may not. The replacement has the same width in UTF-16.
fn without_lone_surrogates(text: &str) -> String {
    let replace = |found: &Captures| if found.get(1).is_some() { r"\uFFFD" } else { &found[0] }.to_string();
    ESCAPE.as_ref().map_or(text.into(), |escape| escape.replace_all(text, replace).into())
}

fn unreadable(id: Id, error: Error, cause: &str) -> Value {
    let error = Error { message: format!("{}: {cause}", error.message).into(), ..error };
    json!({ "jsonrpc": "2.0", "method": UNREADABLE, "params": Response::from_error(id, error) })
}

fn readable(body: &[u8]) -> Value {
    let mut message: Value = match serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(body))) {
        Ok(message) => message,
        Err(error) => return unreadable(Id::Null, Error::parse_error(), &error.to_string()),
    };
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|name, value| name != "params" || !value.is_null());
    }
    let is_response =
        message.get("method").is_none() && ["result", "error"].iter().any(|key| message.get(key).is_some());
    let fault = match is_response {
        true => Response::deserialize(&message).err(),
        false if message["method"].is_string() => Request::deserialize(&message).err(),
        false => Some(serde::de::Error::missing_field("method")),
    };
    let id = serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null);
    match fault {
        None => message,
        // Whatever waits for this response is not left waiting.
        Some(_) if is_response => json!(Response::from_error(id, Error::invalid_request())),
        Some(fault) => unreadable(id, Error::invalid_request(), &fault.to_string()),
    }
}

/// The next message's body. Lines that belong to no header are passed over.
async fn next_body(input: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut length: Option<u64> = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).await.ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            // Tokio's `stdin` keeps a buffer as large as its largest read.
            return tokio::io::copy_buf(&mut input.take(length), &mut body).await.ok().map(|_| body);
        }
    }
}

/// Forwards messages until the input ends.
pub(super) async fn forward(mut input: impl AsyncBufRead + Unpin, mut output: impl AsyncWrite + Unpin) {
    while let Some(body) = next_body(&mut input).await {
        let body = readable(&body).to_string();
        if output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await.is_err() {
            return;
        }
    }
}
