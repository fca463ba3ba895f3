//! A layer around the service that mends two habits of tower-lsp: it keeps reading its input after
//! `exit`, and a panic in a handler leaves the request unanswered and then ends the server. It also answers
//! the messages that [`super::intake`] could not read.

use std::panic::AssertUnwindSafe;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tower_lsp::jsonrpc::{Error, Request, Response};
use tower_service::Service;

pub(super) struct Guard<S> {
    pub service: S,
    pub exit: Box<dyn Fn() + Send>,
}

impl<S: Service<Request, Response = Option<Response>, Future: Send + 'static>> Service<Request> for Guard<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        if request.method() == "exit" {
            (self.exit)();
        }
        if request.method() == super::intake::UNREADABLE {
            let response = request.params().and_then(|response| serde_json::from_value(response.clone()).ok());
            return async { Ok(response) }.boxed();
        }
        let id = request.id().cloned();
        let fault = Error {
            message: "parlens has a fault of its own; its log has the details".into(),
            ..Error::internal_error()
        };
        let answer = AssertUnwindSafe(self.service.call(request)).catch_unwind();
        answer.map(|outcome| outcome.unwrap_or_else(|_| Ok(id.map(|id| Response::from_error(id, fault))))).boxed()
    }
}

#[cfg(test)]
mod tests {
    use tower_lsp::{LanguageServer, LspService, jsonrpc, lsp_types as lsp};

    use super::*;

    struct Faulty;

    #[tower_lsp::async_trait]
    impl LanguageServer for Faulty {
        async fn initialize(&self, _: lsp::InitializeParams) -> jsonrpc::Result<lsp::InitializeResult> {
            Ok(lsp::InitializeResult::default())
        }

        async fn shutdown(&self) -> jsonrpc::Result<()> {
            Ok(())
        }

        async fn symbol(&self, _: lsp::WorkspaceSymbolParams) -> jsonrpc::Result<Option<Vec<lsp::SymbolInformation>>> {
            panic!("a fault in a handler")
        }
    }

    #[tokio::test]
    async fn a_panic_in_a_handler_is_answered_and_the_next_request_served() {
        let mut guard = Guard { service: LspService::new(|_| Faulty).0, exit: Box::new(|| {}) };
        let mut ask = async |request: jsonrpc::RequestBuilder| guard.call(request.finish()).await.unwrap().unwrap();
        assert!(
            ask(Request::build("initialize").id(1).params(serde_json::json!({ "capabilities": {} }))).await.is_ok()
        );
        let answer = ask(Request::build("workspace/symbol").id(2).params(serde_json::json!({ "query": "" }))).await;
        assert_eq!((answer.id(), answer.error().unwrap().code), (&2.into(), jsonrpc::ErrorCode::InternalError));
        assert!(ask(Request::build("shutdown").id(3)).await.is_ok());
    }
}
