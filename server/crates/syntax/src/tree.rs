//! The nodes of the IR and the types of C, as plain data. They are in one file because each holds the other: an
//! expression has a type, and a variable-length array's type has an expression.
//!
//! [`crate::ir`] and [`crate::types`] export them, and add their methods.

use std::sync::Arc;

use ustr::Ustr;

use crate::span::TokenRange;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordId(pub(crate) u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub kind: TypeKind,
    pub qualifiers: Qualifiers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    pub restrict: bool,
    pub atomic: bool,
    /// It was declared as an enumeration. Like a qualifier, this is no part of a value's type.
    pub enumerated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    Void,
    Bool,
    Int {
        bytes: u8,
        signed: bool,
    },
    Float {
        bytes: u8,
    },
    Complex {
        bytes: u8,
    },
    Pointer(Arc<Type>),
    Array(Arc<Type>, Length),
    Record(RecordId),
    /// A function, with its result type.
    Function(Arc<Type>),
    /// A type whose declaration was not found, or an extension that is not modelled.
    Unknown,
}

#[derive(Clone, Debug)]
pub enum Length {
    Fixed(u64),
    /// The length of a variable-length array, evaluated where it was declared.
    Variable(Arc<Expr>),
    Unspecified,
}

impl PartialEq for Length {
    fn eq(&self, other: &Length) -> bool {
        match (self, other) {
            (Length::Fixed(a), Length::Fixed(b)) => a == b,
            (Length::Variable(a), Length::Variable(b)) => Arc::ptr_eq(a, b),
            (Length::Unspecified, Length::Unspecified) => true,
            _ => false,
        }
    }
}

/// A struct or union. Members of anonymous members are listed as its own.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub fields: Vec<Field>,
    /// `None` while it is incomplete, or if a member's type is unknown.
    pub size: Option<u64>,
    pub alignment: u64,
    /// Packing or bit-fields may make the compiler's layout differ from this one. Members that
    /// are apart here are still apart there, but `sizeof` is not folded.
    pub approximate: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Ustr,
    pub ty: Type,
    pub offset: u64,
    pub is_bit_field: bool,
}
