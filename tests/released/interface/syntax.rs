//! Every public item of the released `parlens-syntax`.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parlens_syntax::flow::{Action, FlowGraph, FlowNode, LoopEnds, NodeId};
use parlens_syntax::ir::{
    BinaryOp, Declaration, Expr, ExprKind, Function, Loop, LoopKind, Stmt, StmtKind, Storage, UnaryOp, Variable,
    VariableId,
};
use parlens_syntax::types::{Field, Length, Qualifiers, Record, RecordId, Type, TypeKind};
use parlens_syntax::{
    FileId, Files, Intrinsic, Node, Options, Origin, Position, Pragma, Problem, Revision, SourceFile, Span, Step,
    Token, TokenKind, TokenRange, Unit, Version,
};
use ustr::{Ustr, UstrSet};

use super::{Own, any, is};

fn node_id() {
    literal!(NodeId { 0: usize });
    implements!(NodeId: Send + Sync + Copy + Debug + Eq + Hash);
}

fn action() {
    match any::<Action>() {
        Action::Join => {}
        Action::Evaluate(a) => is::<&Expr>(a),
        Action::Declare(a) => is::<&Declaration>(a),
        Action::Unreadable(a) => is::<&Stmt>(a),
    }
    implements!(Action: Send + Sync + Copy);
}

fn flow_node() {
    literal!(FlowNode { action: Action, successors: Vec<NodeId>, predecessors: Vec<NodeId> });
    implements!(FlowNode: Send + Sync);
}

fn loop_ends() {
    literal!(LoopEnds { before: NodeId, after: NodeId });
    implements!(LoopEnds: Send + Sync + Copy);
}

fn flow_graph() {
    fields!(FlowGraph { nodes: Vec<FlowNode> });
    implements!(FlowGraph: Send + Sync);
    let _: NodeId = FlowGraph::ENTRY;
    let _: NodeId = FlowGraph::EXIT;
    let _: FlowGraph = FlowGraph::new(any::<&Function>());
    let _: &FlowNode = FlowGraph::node(any::<&FlowGraph>(), any::<NodeId>());
    let _: Option<LoopEnds> = FlowGraph::ends(any::<&FlowGraph>(), any::<&Loop>());
}

fn variable_id() {
    implements!(VariableId: Send + Sync + Copy + Debug + Hash + Ord);
}

fn storage() {
    match any::<Storage>() {
        Storage::Parameter | Storage::Automatic | Storage::Static | Storage::External => {}
    }
    implements!(Storage: Send + Sync + Copy + Debug + Eq);
}

fn variable() {
    literal!(Variable { name: Ustr, ty: Type, storage: Storage, token: u32, thread_local: bool, defined_globally: bool, address_taken: bool, has_cleanup: bool, declared_length: Option<u64>, initializer: Option<Expr> });
    implements!(Variable: Send + Sync + Debug);
    let _: bool = Variable::is_local(any::<&Variable>());
    let _: bool = Variable::is_register(any::<&Variable>());
}

fn function() {
    literal!(Function { name: Ustr, is_static: bool, is_weak: bool, parameters: Vec<VariableId>, result: Type, body: Stmt, tokens: TokenRange, flaw: Option<&'static str> });
    implements!(Function: Send + Sync + Debug);
}

fn stmt() {
    literal!(Stmt { kind: StmtKind, tokens: TokenRange });
    implements!(Stmt: Send + Sync + Clone + Debug);
}

fn stmt_kind() {
    match any::<StmtKind>() {
        StmtKind::Empty | StmtKind::Break | StmtKind::Continue => {}
        StmtKind::Expr(a) => is::<Expr>(a),
        StmtKind::Declare(a) => is::<Vec<Declaration>>(a),
        StmtKind::Block(a) => is::<Vec<Stmt>>(a),
        StmtKind::If { condition, yes, no } => is::<(Expr, Box<Stmt>, Option<Box<Stmt>>)>((condition, yes, no)),
        StmtKind::Loop(a) => is::<Box<Loop>>(a),
        StmtKind::Switch { value, body } => is::<(Expr, Box<Stmt>)>((value, body)),
        StmtKind::Case { is_default, body } => is::<(bool, Box<Stmt>)>((is_default, body)),
        StmtKind::Label(a, b) => is::<(Ustr, Box<Stmt>)>((a, b)),
        StmtKind::Goto(a) => is::<Ustr>(a),
        StmtKind::ComputedGoto(a) => is::<Expr>(a),
        StmtKind::Return(a) => is::<Option<Expr>>(a),
        StmtKind::Unreadable(a, b) => is::<(&'static str, Vec<VariableId>)>((a, b)),
    }
    implements!(StmtKind: Send + Sync + Clone + Debug);
}

fn declaration() {
    literal!(Declaration { variable: Option<VariableId>, lengths: Vec<Arc<Expr>>, initializer: Option<Expr> });
    implements!(Declaration: Send + Sync + Clone + Debug);
}

fn loop_kind() {
    match any::<LoopKind>() {
        LoopKind::For | LoopKind::While | LoopKind::Do => {}
    }
    implements!(LoopKind: Send + Sync + Copy + Debug + Eq);
}

fn ir_loop() {
    literal!(Loop { kind: LoopKind, init: Option<Stmt>, condition: Option<Expr>, step: Option<Expr>, body: Stmt, tokens: TokenRange });
    implements!(Loop: Send + Sync + Clone + Debug);
}

fn expr() {
    literal!(Expr { kind: ExprKind, ty: Type, tokens: TokenRange, anchor: u32, parenthesized: bool });
    implements!(Expr: Send + Sync + Clone + Debug);
    let _: Option<i128> = Expr::constant(any::<&Expr>());
    let _: Option<VariableId> = Expr::variable(any::<&Expr>());
    let _: Option<(Ustr, &[Expr])> = Expr::direct_call(any::<&Expr>());
    let _: Option<&Expr> = Expr::assigned(any::<&Expr>());
    let _: &Expr = Expr::without_casts(any::<&Expr>());
    let _: Option<VariableId> = Expr::container(any::<&Expr>());
    let _: Option<VariableId> = Expr::root(any::<&Expr>());
}

fn expr_kind() {
    match any::<ExprKind>() {
        ExprKind::String | ExprKind::Opaque => {}
        ExprKind::Int(a) => is::<i128>(a),
        ExprKind::Float(a) => is::<f64>(a),
        ExprKind::Variable(a) => is::<VariableId>(a),
        ExprKind::Function(a) => is::<Ustr>(a),
        ExprKind::Unary(a, b) => is::<(UnaryOp, Box<Expr>)>((a, b)),
        ExprKind::Binary(a, b, c) => is::<(BinaryOp, Box<Expr>, Box<Expr>)>((a, b, c)),
        ExprKind::Assign { op, target, value } => is::<(Option<BinaryOp>, Box<Expr>, Box<Expr>)>((op, target, value)),
        ExprKind::Step { target, up, prefix } => is::<(Box<Expr>, bool, bool)>((target, up, prefix)),
        ExprKind::Conditional { condition, yes, no } => {
            is::<(Box<Expr>, Option<Box<Expr>>, Box<Expr>)>((condition, yes, no))
        }
        ExprKind::Comma(a, b) => is::<(Box<Expr>, Box<Expr>)>((a, b)),
        ExprKind::Call { callee, arguments } => is::<(Box<Expr>, Vec<Expr>)>((callee, arguments)),
        ExprKind::Index { base, index } => is::<(Box<Expr>, Box<Expr>)>((base, index)),
        ExprKind::Member { base, field, arrow } => is::<(Box<Expr>, Box<Field>, bool)>((base, field, arrow)),
        ExprKind::Deref(a) => is::<Box<Expr>>(a),
        ExprKind::AddressOf(a) => is::<Box<Expr>>(a),
        ExprKind::Cast(a) => is::<Box<Expr>>(a),
        ExprKind::SizeOf(a) => is::<Type>(a),
        ExprKind::List(a) => is::<Vec<Expr>>(a),
        ExprKind::Literal(a) => is::<Vec<Expr>>(a),
        ExprKind::Statements(a) => is::<Box<Stmt>>(a),
        ExprKind::NextArgument(a) => is::<Box<Expr>>(a),
        ExprKind::Unknown(a, b) => is::<(Arc<str>, Vec<Expr>)>((a, b)),
    }
    implements!(ExprKind: Send + Sync + Clone + Debug);
}

fn unary_op() {
    match any::<UnaryOp>() {
        UnaryOp::Plus | UnaryOp::Negate | UnaryOp::Not | UnaryOp::Complement => {}
    }
    implements!(UnaryOp: Send + Sync + Copy + Debug + Eq + Hash);
}

fn binary_op() {
    match any::<BinaryOp>() {
        BinaryOp::Add
        | BinaryOp::Subtract
        | BinaryOp::Multiply
        | BinaryOp::Divide
        | BinaryOp::Remainder
        | BinaryOp::ShiftLeft
        | BinaryOp::ShiftRight
        | BinaryOp::BitAnd
        | BinaryOp::BitOr
        | BinaryOp::BitXor
        | BinaryOp::Less
        | BinaryOp::LessEqual
        | BinaryOp::Greater
        | BinaryOp::GreaterEqual
        | BinaryOp::Equal
        | BinaryOp::NotEqual
        | BinaryOp::And
        | BinaryOp::Or => {}
    }
    implements!(BinaryOp: Send + Sync + Copy + Debug + Eq + Hash);
    let _: Option<i128> = BinaryOp::apply(any::<BinaryOp>(), any::<i128>(), any::<i128>(), any::<&Type>());
    let _: Option<BinaryOp> = BinaryOp::parse(any::<&str>());
    let _: bool = BinaryOp::is_shift(any::<BinaryOp>());
    let _: bool = BinaryOp::is_logical(any::<BinaryOp>());
    let _: bool = BinaryOp::is_comparison(any::<BinaryOp>());
    let _: bool = BinaryOp::gives_truth(any::<BinaryOp>());
    let _: Option<BinaryOp> = BinaryOp::negated(any::<BinaryOp>());
    let _: BinaryOp = BinaryOp::mirrored(any::<BinaryOp>());
}

fn record_id() {
    implements!(RecordId: Send + Sync + Copy + Debug + Eq + Hash);
}

fn types_type() {
    literal!(Type { kind: TypeKind, qualifiers: Qualifiers });
    implements!(Type: Send + Sync + Clone + Debug + PartialEq + From<TypeKind>);
    let _: i128 = Type::wrap(any::<&Type>(), any::<i128>());
    let _: Type = Type::INT;
    let _: Type = Type::SIZE;
    let _: Type = Type::VOID;
    let _: Type = Type::UNKNOWN;
    let _: Type = Type::int(any::<u8>(), any::<bool>());
    let _: Type = Type::pointer(any::<Type>());
    let _: Type = Type::qualified(any::<Type>(), any::<Qualifiers>());
    let _: bool = Type::is_integer(any::<&Type>());
    let _: bool = Type::is_unsigned(any::<&Type>());
    let _: bool = Type::is_floating(any::<&Type>());
    let _: bool = Type::is_arithmetic(any::<&Type>());
    let _: bool = Type::is_pointer(any::<&Type>());
    let _: bool = Type::is_scalar(any::<&Type>());
    let _: bool = Type::is_array(any::<&Type>());
    let _: bool = Type::is_function(any::<&Type>());
    let _: bool = Type::is_unknown(any::<&Type>());
    let _: Option<&Type> = Type::target(any::<&Type>());
    let _: &Type = Type::innermost_element(any::<&Type>());
    let _: Option<(i128, i128)> = Type::range(any::<&Type>());
    let _: Type = Type::decayed(any::<&Type>());
    let _: Type = Type::promoted(any::<&Type>());
    let _: Type = Type::common(any::<&Type>(), any::<&Type>());
    let _: Option<u64> = Type::size(any::<&Type>(), any::<&[Record]>());
    let _: Option<&'static str> = Type::spelling(any::<&Type>());
}

fn qualifiers() {
    literal!(Qualifiers { constant: bool, volatile: bool, restrict: bool, atomic: bool, enumerated: bool });
    implements!(Qualifiers: Send + Sync + Copy + Debug + Default + Eq);
}

fn type_kind() {
    match any::<TypeKind>() {
        TypeKind::Void | TypeKind::Bool | TypeKind::Unknown => {}
        TypeKind::Int { bytes, signed } => is::<(u8, bool)>((bytes, signed)),
        TypeKind::Float { bytes } => is::<u8>(bytes),
        TypeKind::Complex { bytes } => is::<u8>(bytes),
        TypeKind::Pointer(a) => is::<Arc<Type>>(a),
        TypeKind::Array(a, b) => is::<(Arc<Type>, Length)>((a, b)),
        TypeKind::Record(a) => is::<RecordId>(a),
        TypeKind::Function(a) => is::<Arc<Type>>(a),
    }
    implements!(TypeKind: Send + Sync + Clone + Debug + PartialEq);
    implements!(Type: From<TypeKind>);
}

fn length() {
    match any::<Length>() {
        Length::Unspecified => {}
        Length::Fixed(a) => is::<u64>(a),
        Length::Variable(a) => is::<Arc<Expr>>(a),
    }
    implements!(Length: Send + Sync + Clone + Debug + PartialEq);
}

fn record() {
    literal!(Record { fields: Vec<Field>, size: Option<u64>, alignment: u64, approximate: bool });
    implements!(Record: Send + Sync + Clone + Debug + Default);
}

fn field() {
    literal!(Field { name: Ustr, ty: Type, offset: u64, is_bit_field: bool });
    implements!(Field: Send + Sync + Clone + Debug);
}

fn origin() {
    match any::<Origin>() {
        Origin::Direct | Origin::MacroArgument | Origin::MacroBody => {}
    }
    implements!(Origin: Send + Sync + Copy + Debug + Eq);
}

fn token() {
    fields!(Token {
        kind: TokenKind,
        text: Ustr,
        span: Span,
        expansion: Span,
        origin: Origin,
        starts_line: bool,
        follows_space: bool,
        system: bool,
        positional: bool
    });
    implements!(Token: Send + Sync + Copy + Debug);
    let _: bool = Token::is(any::<&Token>(), any::<&str>());
}

fn token_kind() {
    match any::<TokenKind>() {
        TokenKind::Word
        | TokenKind::Number
        | TokenKind::Character
        | TokenKind::String
        | TokenKind::Punctuator
        | TokenKind::Other
        | TokenKind::Pragma => {}
    }
    implements!(TokenKind: Send + Sync + Copy + Debug + Eq);
}

fn intrinsic() {
    match any::<Intrinsic>() {
        Intrinsic::Begin
        | Intrinsic::BeginReadOnly
        | Intrinsic::End
        | Intrinsic::Restart
        | Intrinsic::Quiesce
        | Intrinsic::Read
        | Intrinsic::Write
        | Intrinsic::LocalWrite
        | Intrinsic::Malloc
        | Intrinsic::Free => {}
    }
    implements!(Intrinsic: Send + Sync + Copy + Debug + Eq);
    let _: Option<Intrinsic> = Intrinsic::named(any::<&str>());
    let _: &dyn Iterator<Item = (&'static str, Intrinsic)> = &Intrinsic::keys();
    let _: &'static str = Intrinsic::tm_name(any::<Intrinsic>());
    let _: &'static str = Intrinsic::stm_name(any::<Intrinsic>());
    let _: bool = Intrinsic::is_access(any::<Intrinsic>());
    let _: Option<(Intrinsic, &[Expr])> = Intrinsic::of(any::<&Expr>());
}

fn options() {
    literal!(Options { prelude: String, quote_folders: Vec<PathBuf>, folders: Vec<PathBuf>, system_folders: Vec<PathBuf>, intrinsics: Vec<(String, Intrinsic)> });
    implements!(Options: Send + Sync + Clone + Debug + Default + Eq);
}

fn pragma() {
    literal!(Pragma { before: u32, tokens: Vec<Token>, span: Span, is_directive: bool });
    implements!(Pragma: Send + Sync + Clone + Debug);
    let _: bool = Pragma::is_openmp(any::<&Pragma>());
}

fn problem() {
    literal!(Problem { span: Span, message: String });
    implements!(Problem: Send + Sync + Clone + Debug);
}

fn revision() {
    literal!(Revision { lines_touched: RangeInclusive<u32>, touched: Vec<usize>, lines_renumbered: Vec<usize>, words: Vec<Ustr>, far_reaching: bool, bytes: Step, lines: Step, tokens: Step, variables: Step });
    implements!(Revision: Send + Sync + Clone + Debug);
}

fn step() {
    literal!(Step { from: u32, by: i32 });
    implements!(Step: Send + Sync + Copy + Debug + Default + Eq);
    let _: u32 = Step::moved(any::<Step>(), any::<u32>());
    let _: Range<u32> = Step::range(any::<Step>(), any::<&Range<u32>>());
    let _: TokenRange = Step::tokens(any::<Step>(), any::<TokenRange>());
    let _: VariableId = Step::variable(any::<Step>(), any::<VariableId>());
}

fn version() {
    implements!(Version: Send + Sync + Copy + Debug + Eq);
}

fn file_id() {
    implements!(FileId: Send + Sync + Copy + Debug + Default + Hash + Ord);
}

impl Files for Own {
    fn read(&self, _: &Path) -> Option<Arc<SourceFile>> {
        any()
    }
}

fn position() {
    literal!(Position { line: u32, column: u32 });
    implements!(Position: Send + Sync + Copy + Debug + Ord);
}

fn source_file() {
    fields!(SourceFile { path: PathBuf, text: Vec<u8> });
    implements!(SourceFile: Send + Sync + Debug);
    let _: Arc<SourceFile> = SourceFile::new(any::<PathBuf>(), any::<Vec<u8>>());
    let _: Arc<[Token]> = SourceFile::tokens(any::<&SourceFile>());
    let _: bool = SourceFile::is_utf16(any::<&SourceFile>());
    let _: bool = SourceFile::is_cplusplus(any::<&SourceFile>());
    let _: bool = SourceFile::may_name(any::<&SourceFile>(), any::<&str>());
    let _: &[u32] = SourceFile::line_starts(any::<&SourceFile>());
    let _: u32 = SourceFile::line(any::<&SourceFile>(), any::<u32>());
    let _: Range<usize> = SourceFile::line_range(any::<&SourceFile>(), any::<u32>());
    let _: Position = SourceFile::position(any::<&SourceFile>(), any::<u32>());
}

fn span() {
    literal!(Span { file: FileId, start: u32, end: u32 });
    implements!(Span: Send + Sync + Copy + Debug + Default + Hash + Ord);
    let _: Span = Span::cover(any::<Span>(), any::<Span>());
    let _: Range<usize> = Span::bytes(any::<Span>());
}

fn token_range() {
    literal!(TokenRange { start: u32, end: u32 });
    implements!(TokenRange: Send + Sync + Copy + Debug + Default + Eq + Hash);
    let _: TokenRange = TokenRange::new(any::<u32>(), any::<u32>());
    let _: TokenRange = TokenRange::single(any::<u32>());
    let _: bool = TokenRange::contains(any::<TokenRange>(), any::<u32>());
    let _: bool = TokenRange::is_empty(any::<TokenRange>());
}

fn unit() {
    fields!(Unit { files: Vec<Arc<SourceFile>>, tokens: Vec<Token>, pragmas: Vec<Pragma>, problems: Vec<Problem>, openmp_only: Vec<u32>, variables: Vec<Variable>, functions: Vec<Function>, records: Vec<Record>, system_functions: UstrSet, absent: Vec<PathBuf> });
    implements!(Unit: Send + Sync);
    let _: Version = Unit::version(any::<&Unit>());
    let _: Option<_> = Unit::revisions_since(any::<&Unit>(), any::<Version>());
    let _: Option<Unit> = Unit::revised(any::<Unit>(), any::<Arc<SourceFile>>(), any::<&Options>());
    let _: Unit = Unit::parse(any::<Arc<SourceFile>>(), any::<&Options>(), any::<&dyn Files>());
    let _: Unit = Unit::parse_preprocessed(any::<Arc<SourceFile>>());
    let _: bool = Unit::is_refused(any::<&Unit>());
    let _: &Path = Unit::path(any::<&Unit>());
    let _: &Arc<SourceFile> = Unit::file(any::<&Unit>(), any::<FileId>());
    let _: &Variable = Unit::variable(any::<&Unit>(), any::<VariableId>());
    let _: &Record = Unit::record(any::<&Unit>(), any::<RecordId>());
    let _: &dyn Iterator<Item = VariableId> = &Unit::variable_ids(any::<&Unit>());
    let _: &Token = Unit::token(any::<&Unit>(), any::<u32>());
    let _: &[Token] = Unit::slice(any::<&Unit>(), any::<TokenRange>());
    let _: &[Pragma] = Unit::pragmas_before(any::<&Unit>(), any::<u32>());
    let _: &[Pragma] = Unit::pragmas_within(any::<&Unit>(), any::<TokenRange>());
    let _: Span = Unit::span(any::<&Unit>(), any::<TokenRange>());
    let _: Option<Span> = Unit::exact_span(any::<&Unit>(), any::<TokenRange>());
    let _: &[u8] = Unit::source(any::<&Unit>(), any::<Span>());
    let _: String = Unit::text(any::<&Unit>(), any::<TokenRange>());
}

fn node() {
    match any::<Node>() {
        Node::Stmt(a) => is::<&Stmt>(a),
        Node::Expr(a) => is::<&Expr>(a),
    }
    implements!(Node: Send + Sync + Copy);
    let () = Node::children(any::<Node>(), any::<&mut dyn FnMut(Node)>());
    let () = Node::walk(any::<Node>(), any::<&mut dyn FnMut(Node)>());
    let () = Node::each_expr(any::<Node>(), any::<&mut dyn FnMut(&Expr)>());
    let () = Node::each_stmt(any::<Node>(), any::<&mut dyn FnMut(&Stmt)>());
    let _: bool = Node::any(any::<Node>(), any::<&dyn Fn(Node) -> bool>());
    let _: bool = Node::any_expr(any::<Node>(), any::<&dyn Fn(&Expr) -> bool>());
    let _: bool = Node::any_stmt(any::<Node>(), any::<&dyn Fn(&Stmt) -> bool>());
}

fn functions_and_constants() {
    let _: PathBuf = parlens_syntax::tidy(any::<&Path>());
    let _: Option<Arc<SourceFile>> = Files::read(any::<&dyn Files>(), any::<&Path>());
    implements!(Vec<Arc<SourceFile>>: Files);
    let _: ustr::Ustr = any::<parlens_syntax::Name>();
    let _: &usize = &parlens_syntax::NESTING_LIMIT;
    let _: &usize = &parlens_syntax::STACK_BYTES;
}
