//! Lowers statements. A syntax error makes only the innermost statement around it unreadable.

use super::Lowering;
use crate::ir::{Expr, Loop, LoopKind, Stmt, StmtKind};
use crate::parse::{Syntax, words};
use crate::span::TokenRange;

const SYNTAX_ERROR: &str = "code with a syntax error";

impl Lowering<'_> {
    pub(super) fn statement(&mut self, node: Syntax) -> Stmt {
        let tokens = node.tokens();
        let kind =
            self.nested(|this| this.statement_kind(node)).unwrap_or_else(|| self.unreadable(SYNTAX_ERROR, tokens));
        Stmt { kind, tokens }
    }

    fn unreadable(&mut self, what: &'static str, tokens: TokenRange) -> StmtKind {
        StmtKind::Unreadable(what, self.variables_named(tokens))
    }

    fn child(&mut self, node: Syntax, field: &str) -> Option<Box<Stmt>> {
        Some(Box::new(self.statement(node.field(field)?)))
    }

    /// The expression between the parentheses of `if`, `while` or `switch`.
    fn condition(&mut self, node: Syntax) -> Option<Expr> {
        let parentheses = node.field("condition")?;
        Some(self.expression(if parentheses.has_error() { parentheses } else { parentheses.first_child()? }))
    }

    fn statement_kind(&mut self, node: Syntax) -> Option<StmtKind> {
        let tokens = node.tokens();
        let first = self.word(tokens.start);
        Some(match node.kind() {
            "compound_statement" => StmtKind::Block(
                self.scoped(|this| node.children().into_iter().map(|item| this.statement(item)).collect()),
            ),
            "declaration" => {
                let declarations = self.declaration(node)?;
                if node.has_error() { return None } else { StmtKind::Declare(declarations) }
            }
            "for_statement" | "do_statement" => self.scoped(|this| this.repetition(node))?,
            "while_statement" if first == "while" => self.repetition(node)?,
            _ if node.is_broken() => return None,
            "while_statement" => StmtKind::Switch { value: self.condition(node)?, body: self.child(node, "body")? },
            "expression_statement" => match (node.first_child(), first) {
                (Some(expression), _) => StmtKind::Expr(self.expression(expression)),
                (None, ";" | "_Static_assert" | "__label__") => StmtKind::Empty,
                (None, _) if tokens.is_empty() && first != "}" => StmtKind::Empty,
                (None, _) if words::is_assembly(first) => self.unreadable("inline assembly", tokens),
                (None, _) => return None,
            },
            "if_statement" => StmtKind::If {
                condition: self.condition(node)?,
                yes: self.child(node, "consequence")?,
                no: node.field("alternative").and_then(Syntax::first_child).map(|no| Box::new(self.statement(no))),
            },
            "labeled_statement" => {
                let inner = *node.children().last()?;
                let at_end = inner.tokens().is_empty();
                let body = Box::new(if at_end {
                    Stmt { kind: StmtKind::Empty, tokens: inner.tokens() }
                } else {
                    self.statement(inner)
                });
                match first {
                    "case" | "default" => StmtKind::Case { is_default: first == "default", body },
                    name => StmtKind::Label(name.into(), body),
                }
            }
            "goto_statement" => StmtKind::Goto(self.word(tokens.start + 1).into()),
            "return_statement" if first == "goto" => StmtKind::ComputedGoto(self.expression(node.first_child()?)),
            "return_statement" => StmtKind::Return(node.first_child().map(|value| self.expression(value))),
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            _ => return None,
        })
    }

    fn repetition(&mut self, node: Syntax) -> Option<StmtKind> {
        let tokens = node.tokens();
        let kind = match node.kind() {
            "for_statement" => LoopKind::For,
            "while_statement" => LoopKind::While,
            _ => LoopKind::Do,
        };
        let init = node.field("initializer").map(|init| match init.kind() {
            "declaration" => self.statement(init),
            _ => {
                let TokenRange { start, end } = init.tokens();
                Stmt { kind: StmtKind::Expr(self.expression(init)), tokens: TokenRange::new(start, end + 1) }
            }
        });
        let mut condition = match kind {
            LoopKind::For => node.field("condition").map(|condition| self.expression(condition)),
            _ => Some(self.condition(node)?),
        };
        let step = node.field("update").map(|step| self.expression(step));
        self.loop_depth += 1;
        self.too_deep |= self.loop_depth > crate::LOOP_NESTING_LIMIT;
        let body = if self.loop_depth > crate::LOOP_NESTING_LIMIT { None } else { self.child(node, "body") };
        self.loop_depth -= 1;
        let body = *body?;
        if node.is_broken() {
            condition = Some(self.malformed(TokenRange::new(tokens.start, body.tokens.start)));
        }
        Some(StmtKind::Loop(Box::new(Loop { kind, init, condition, step, body, tokens })))
    }
}
