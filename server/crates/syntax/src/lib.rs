//! The C front end: preprocess, parse, resolve names and types, and lower to a small typed IR.
//!
//! It reads files only through [`Files`], and never fails: code that it cannot read becomes a
//! [`ir::StmtKind::Unreadable`] or [`ir::ExprKind::Unknown`] node that says why.

mod brackets;
mod compact;
mod constant;
pub mod control;
mod dated;
mod dialect;
pub mod flow;
mod fork;
mod intrinsic;
pub mod ir;
mod lex;
mod lower;
mod mark;
mod parse;
mod preprocess;
mod renumber;
mod revise;
mod revision;
mod source;
mod span;
mod step;
mod tree;
pub mod types;
mod unit;
mod visit;

pub use brackets::group_length;
pub use dialect::Dialect;
pub use intrinsic::Intrinsic;
pub use lex::{Origin, Token, TokenKind};
pub use mark::Variance;
pub use preprocess::{Options, Pragma, Problem, tidy};
pub use revision::{Revision, Version};
pub use source::{Files, Position, SourceFile};
pub use span::{FileId, Span, TokenRange};
pub use step::Step;
pub use unit::Unit;
pub use ustr::Ustr as Name;
pub use visit::Node;

/// The deepest nesting of statements and expressions that is read. Deeper code is unreadable.
pub const NESTING_LIMIT: usize = 8_000;

/// The deepest nesting of loops that is read. Each is judged with all that it holds.
pub const LOOP_NESTING_LIMIT: usize = 64;

/// The stack that a thread needs to work on code nested up to [`NESTING_LIMIT`].
pub const STACK_BYTES: usize = 256 << 20;
