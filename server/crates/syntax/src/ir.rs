//! The typed IR: a tree of statements and expressions with every name resolved.
//!
//! Each node keeps its tokens, and through them its exact place in the source.

use std::sync::Arc;

use ustr::Ustr;

use crate::types::{Field, Type};
use crate::unit::TokenRange;

/// A variable within one [`crate::Unit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Parameter,
    Automatic,
    /// Declared `static`, in a function or outside.
    Static,
    /// Has external linkage: other units may name it.
    External,
}

#[derive(Debug)]
pub struct Variable {
    pub name: Ustr,
    pub ty: Type,
    pub storage: Storage,
    /// The token that declares its name.
    pub token: u32,
    pub thread_local: bool,
    /// This unit defines it outside any function.
    pub defined_globally: bool,
    /// Its own address, or that of a member, is taken with `&`.
    pub address_taken: bool,
    /// It has a `cleanup` attribute, which runs a function when its scope ends.
    pub has_cleanup: bool,
    /// The length that a parameter written as an array was declared with.
    pub declared_length: Option<u64>,
    /// The initialiser of a variable with static storage.
    pub initializer: Option<Expr>,
}

impl Variable {
    pub fn is_local(&self) -> bool {
        matches!(self.storage, Storage::Parameter | Storage::Automatic)
    }

    /// A local scalar that only its name can reach, so the source shows every access to it.
    pub fn is_register(&self) -> bool {
        self.is_local() && self.ty.is_scalar() && !self.address_taken
    }
}

#[derive(Debug)]
pub struct Function {
    pub name: Ustr,
    pub is_static: bool,
    /// Another definition may replace this one when the program is linked.
    pub is_weak: bool,
    pub parameters: Vec<VariableId>,
    pub result: Type,
    pub body: Stmt,
    pub tokens: TokenRange,
    /// Why no loop in it can be judged, as when its braces do not match.
    pub flaw: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub tokens: TokenRange,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    Empty,
    Expr(Expr),
    Declare(Vec<Declaration>),
    Block(Vec<Stmt>),
    If {
        condition: Expr,
        yes: Box<Stmt>,
        no: Option<Box<Stmt>>,
    },
    Loop(Box<Loop>),
    Switch {
        value: Expr,
        body: Box<Stmt>,
    },
    Case {
        is_default: bool,
        body: Box<Stmt>,
    },
    Label(Ustr, Box<Stmt>),
    Goto(Ustr),
    /// `goto *target`.
    ComputedGoto(Expr),
    Break,
    Continue,
    Return(Option<Expr>),
    /// Code whose effect is not known: what it is, and the variables that it names.
    Unreadable(&'static str, Vec<VariableId>),
}

/// The declaration of one automatic variable, or of a type with a variable length.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub variable: Option<VariableId>,
    /// The array lengths that are evaluated here.
    pub lengths: Vec<Arc<Expr>>,
    pub initializer: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    For,
    While,
    Do,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub init: Option<Stmt>,
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Stmt,
    /// From its keyword to its end.
    pub tokens: TokenRange,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    /// Its tokens, without any parentheses around it.
    pub tokens: TokenRange,
    /// The token that no other expression claims: its name, operator or opening bracket.
    pub anchor: u32,
    pub parenthesized: bool,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// An integer constant expression, folded.
    Int(i128),
    Float(f64),
    String,
    Variable(VariableId),
    Function(Ustr),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Assign {
        op: Option<BinaryOp>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    /// `++` or `--`.
    Step {
        target: Box<Expr>,
        up: bool,
        prefix: bool,
    },
    /// `yes` is absent in GNU's `a ?: b`.
    Conditional {
        condition: Box<Expr>,
        yes: Option<Box<Expr>>,
        no: Box<Expr>,
    },
    Comma(Box<Expr>, Box<Expr>),
    Call {
        callee: Box<Expr>,
        arguments: Vec<Expr>,
    },
    /// `base` is the pointer or array, on whichever side it was written.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Member {
        base: Box<Expr>,
        field: Box<Field>,
        arrow: bool,
    },
    Deref(Box<Expr>),
    AddressOf(Box<Expr>),
    Cast(Box<Expr>),
    /// The size of a type that is not a known constant.
    SizeOf(Type),
    /// The values of a braced initialiser, flattened.
    List(Vec<Expr>),
    /// A compound literal: an unnamed object with these values.
    Literal(Vec<Expr>),
    /// GNU's `({ ... })`, holding a block.
    Statements(Box<Stmt>),
    /// `va_arg` on this list.
    NextArgument(Box<Expr>),
    /// A value that has no effect and is not modelled, such as a label's address.
    Opaque,
    /// Not understood: why, and the operands that were.
    Unknown(Arc<str>, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Plus,
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

/// Each operator with its spelling and precedence.
const BINARY_OPERATORS: [(BinaryOp, &str, u8); 18] = [
    (BinaryOp::Add, "+", 9),
    (BinaryOp::Subtract, "-", 9),
    (BinaryOp::Multiply, "*", 10),
    (BinaryOp::Divide, "/", 10),
    (BinaryOp::Remainder, "%", 10),
    (BinaryOp::ShiftLeft, "<<", 8),
    (BinaryOp::ShiftRight, ">>", 8),
    (BinaryOp::BitAnd, "&", 5),
    (BinaryOp::BitOr, "|", 3),
    (BinaryOp::BitXor, "^", 4),
    (BinaryOp::Less, "<", 7),
    (BinaryOp::LessEqual, "<=", 7),
    (BinaryOp::Greater, ">", 7),
    (BinaryOp::GreaterEqual, ">=", 7),
    (BinaryOp::Equal, "==", 6),
    (BinaryOp::NotEqual, "!=", 6),
    (BinaryOp::And, "&&", 2),
    (BinaryOp::Or, "||", 1),
];

impl BinaryOp {
    pub fn parse(text: &str) -> Option<BinaryOp> {
        BINARY_OPERATORS.iter().find(|entry| entry.1 == text).map(|entry| entry.0)
    }

    pub(crate) fn precedence(self) -> u8 {
        BINARY_OPERATORS.iter().find(|entry| entry.0 == self).map_or(0, |entry| entry.2)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::ShiftLeft | BinaryOp::ShiftRight)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or)
    }

    pub fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    /// Whether its result is 0 or 1.
    pub fn gives_truth(self) -> bool {
        self.is_comparison() || self.is_logical()
    }

    /// The comparison that holds when this one does not.
    pub fn negated(self) -> Option<BinaryOp> {
        Some(match self {
            BinaryOp::Less => BinaryOp::GreaterEqual,
            BinaryOp::LessEqual => BinaryOp::Greater,
            BinaryOp::Greater => BinaryOp::LessEqual,
            BinaryOp::GreaterEqual => BinaryOp::Less,
            BinaryOp::Equal => BinaryOp::NotEqual,
            BinaryOp::NotEqual => BinaryOp::Equal,
            _ => return None,
        })
    }

    /// The comparison that says the same with its operands exchanged.
    #[must_use]
    pub fn mirrored(self) -> BinaryOp {
        match self {
            BinaryOp::Less => BinaryOp::Greater,
            BinaryOp::LessEqual => BinaryOp::GreaterEqual,
            BinaryOp::Greater => BinaryOp::Less,
            BinaryOp::GreaterEqual => BinaryOp::LessEqual,
            other => other,
        }
    }
}

impl Expr {
    /// The variable, if the expression is just its name.
    pub fn variable(&self) -> Option<VariableId> {
        match self.kind {
            ExprKind::Variable(id) => Some(id),
            _ => None,
        }
    }

    /// The name of the function and the arguments, if this is a direct call.
    pub fn direct_call(&self) -> Option<(Ustr, &[Expr])> {
        let ExprKind::Call { callee, arguments } = &self.kind else { return None };
        let mut callee = &**callee;
        while let ExprKind::Deref(inner) | ExprKind::AddressOf(inner) = &callee.kind {
            callee = inner;
        }
        match callee.kind {
            ExprKind::Function(name) => Some((name, arguments)),
            _ => None,
        }
    }

    /// What this assignment, increment or decrement changes.
    pub fn assigned(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Assign { target, .. } | ExprKind::Step { target, .. } => Some(target),
            _ => None,
        }
    }

    pub fn without_casts(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(inner) => inner.without_casts(),
            _ => self,
        }
    }

    /// The variable whose own storage this lvalue lies in: `a` for `a[i].x`, none for `p->x`.
    pub fn container(&self) -> Option<VariableId> {
        match &self.kind {
            ExprKind::Variable(id) => Some(*id),
            ExprKind::Member { base, arrow: false, .. } => base.container(),
            ExprKind::Index { base, .. } | ExprKind::Deref(base) | ExprKind::Member { base, .. }
                if base.ty.is_array() =>
            {
                base.container()
            }
            _ => None,
        }
    }

    /// The variable through which this lvalue or pointer is reached: `p` for `p->x[i]`.
    pub fn root(&self) -> Option<VariableId> {
        match &self.kind {
            ExprKind::Variable(id) => Some(*id),
            ExprKind::Index { base, .. }
            | ExprKind::Member { base, .. }
            | ExprKind::Deref(base)
            | ExprKind::AddressOf(base)
            | ExprKind::Cast(base)
            | ExprKind::Step { target: base, .. } => base.root(),
            ExprKind::Binary(_, left, right) if self.ty.is_pointer() => {
                if left.ty.target().is_some() { left } else { right }.root()
            }
            _ => None,
        }
    }
}
