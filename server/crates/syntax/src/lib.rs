//! The C front end: preprocess, parse, resolve names and types, and lower to a small typed IR.
//!
//! It reads files only through [`Files`], and never fails: code that it cannot read becomes a
//! [`ir::StmtKind::Unreadable`] or [`ir::ExprKind::Unknown`] node that says why.

mod compact;
mod constant;
mod dated;
mod dialect;
pub mod flow;
pub mod ir;
mod lex;
mod lower;
mod parse;
mod preprocess;
mod renumber;
mod revise;
mod source;
pub mod types;
mod unit;
mod visit;

pub use dialect::Dialect;
pub use lex::{Origin, Token, TokenKind};
pub use preprocess::{Intrinsic, Options, Pragma, Problem, Variance, tidy};
pub use revise::{Revision, Step, Version};
pub use source::{FileId, Files, Position, SourceFile, Span};
pub use unit::{TokenRange, Unit};
pub use ustr::Ustr as Name;
pub use visit::Node;

/// The deepest nesting of statements and expressions that is read. Deeper code is unreadable.
pub const NESTING_LIMIT: usize = 8_000;

/// The deepest nesting of loops that is read. Each is judged with all that it holds.
pub const LOOP_NESTING_LIMIT: usize = 64;

/// The stack that a thread needs to work on code nested up to [`NESTING_LIMIT`].
pub const STACK_BYTES: usize = 256 << 20;
