//! Lowers expressions, giving each its type and folding integer constants.

use super::Lowering;
use super::scope::Meaning;
use crate::constant;
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp};
use crate::lex::TokenKind;
use crate::parse::{Goal, Syntax, words};
use crate::span::TokenRange;
use crate::types::{Length, Type, TypeKind};

pub(super) type Typed = (ExprKind, Type);

pub(super) fn unknown(why: impl AsRef<str>, operands: Vec<Expr>) -> Typed {
    (ExprKind::Unknown(why.as_ref().into(), operands), Type::UNKNOWN)
}

fn floating(text: &str) -> Typed {
    let lower = text.to_ascii_lowercase();
    let digits = lower.trim_end_matches(['f', 'l', 'i', 'j']);
    let suffix = &lower[digits.len()..];
    let bytes = if suffix.contains('f') {
        4
    } else if suffix.contains('l') {
        16
    } else {
        8
    };
    match digits.parse::<f64>() {
        _ if suffix.contains(['i', 'j']) => (ExprKind::Opaque, TypeKind::Complex { bytes: bytes * 2 }.into()),
        Ok(value) if bytes == 4 => (ExprKind::Float((value as f32).into()), TypeKind::Float { bytes }.into()),
        Ok(value) => (ExprKind::Float(value), TypeKind::Float { bytes }.into()),
        Err(_) => (ExprKind::Opaque, TypeKind::Float { bytes }.into()),
    }
}

fn binary_type(op: BinaryOp, left: &Type, right: &Type) -> Type {
    match (op, left.target().is_some(), right.target().is_some()) {
        _ if op.gives_truth() => Type::INT,
        (BinaryOp::Subtract, true, true) => Type::int(8, true),
        (BinaryOp::Add | BinaryOp::Subtract, true, false) => left.decayed(),
        (BinaryOp::Add, false, true) => right.decayed(),
        _ if op.is_shift() => left.promoted(),
        _ => left.common(right),
    }
}

fn conditional_type(yes: &Expr, no: &Expr) -> Type {
    let is_null = |expr: &Expr| expr.without_casts().constant() == Some(0);
    let (first, second) = (yes.ty.decayed(), no.ty.decayed());
    if first.is_arithmetic() && second.is_arithmetic() {
        first.common(&second)
    } else if second.is_unknown() || (is_null(yes) && second.is_pointer()) {
        second
    } else {
        first
    }
}

/// Parts of the names of the built-ins that give an `int`, or nothing.
const GIVE_INT: &str = "clz ctz popcount parity ffs isnan isinf isfinite isnormal isgreater isless isunordered signbit \
    fpclassify bswap16 _overflow cmp printf va_ trap unreachable abort prefetch free";

/// The result type of a compiler built-in, which no header declares.
fn built_in_result(name: &str) -> Type {
    match name.strip_prefix("__builtin_").unwrap_or(name) {
        "malloc" | "calloc" | "realloc" | "alloca" | "memcpy" | "memmove" | "memset" | "assume_aligned" => {
            Type::VOID.pointer()
        }
        "expect" | "labs" => Type::int(8, true),
        "strlen" | "bswap64" => Type::SIZE,
        "abs" => Type::INT,
        "bswap32" => Type::int(4, false),
        "inff" | "huge_valf" | "nanf" | "fabsf" | "sqrtf" => TypeKind::Float { bytes: 4 }.into(),
        "inf" | "huge_val" | "nan" | "fabs" | "sqrt" | "tgmath" | "fma" | "fmin" | "fmax" | "pow" | "exp" | "log"
        | "sin" | "cos" | "floor" | "ceil" => TypeKind::Float { bytes: 8 }.into(),
        "complex" => TypeKind::Complex { bytes: 16 }.into(),
        own if own == name || GIVE_INT.split(' ').any(|part| own.contains(part)) => Type::INT,
        "huge_vall" | "infl" | "nanl" | "fabsl" => TypeKind::Float { bytes: 16 }.into(),
        _ => Type::UNKNOWN,
    }
}

impl Lowering<'_> {
    /// Parses and lowers the expression that these tokens hold.
    pub(super) fn expression_at(&mut self, range: TokenRange) -> Expr {
        let lowered = self.parse(range, Goal::Expression).and_then(|parsed| {
            let item = parsed.item().filter(|item| !item.has_error())?;
            Some(self.expression(item.field("declarator")?.field("value")?.first_child()?))
        });
        lowered.unwrap_or_else(|| self.malformed(range))
    }

    pub(super) fn malformed(&mut self, tokens: TokenRange) -> Expr {
        let leaf = |(kind, ty)| Expr { kind, ty, tokens, anchor: tokens.start, parenthesized: false };
        let named = self.variables_named(tokens).into_iter();
        let named = named.map(|id| leaf((ExprKind::Variable(id), self.out.variables[id.0 as usize].ty.clone())));
        leaf(unknown("it has a syntax error", named.collect()))
    }

    pub(super) fn expression(&mut self, node: Syntax) -> Expr {
        let lowered = if node.has_error() { None } else { self.nested(|this| this.try_expression(node)) };
        lowered.unwrap_or_else(|| self.malformed(node.tokens()))
    }

    fn function_named(&mut self, name: ustr::Ustr, ty: Type) -> Typed {
        self.out.named_functions.insert(name);
        (ExprKind::Function(name), ty)
    }

    fn operand(&mut self, node: Syntax, field: &str) -> Option<Box<Expr>> {
        Some(Box::new(self.expression(node.field(field)?)))
    }

    fn try_expression(&mut self, node: Syntax) -> Option<Expr> {
        let tokens = node.tokens();
        let after = |field: &str| node.field(field).map(|part| part.next_piece().start);
        let anchor = match node.kind() {
            _ if node.is_atom() => tokens.start,
            "parenthesized_expression" => {
                let inner = node.first_child()?;
                if inner.kind() != "compound_statement" {
                    return Some(Expr { parenthesized: true, ..self.expression(inner) });
                }
                tokens.start
            }
            "binary_expression" | "assignment_expression" | "comma_expression" => after("left")?,
            "conditional_expression" => after("condition")?,
            "call_expression" => after("function")?,
            "subscript_expression" | "field_expression" => after("argument")?,
            "update_expression" => node.field("operator")?.tokens().start,
            _ => tokens.start,
        };
        let (kind, ty) = if node.is_atom() { self.atom(tokens)? } else { self.operation(node, anchor)? };
        let kind = constant::fold(&kind, &ty).map_or(kind, ExprKind::Int);
        Some(Expr { kind, ty, tokens, anchor, parenthesized: false })
    }

    fn atom(&mut self, tokens: TokenRange) -> Option<Typed> {
        let first = self.slice(tokens).first()?;
        let text = first.text.as_str();
        let string = |element: Type, length| (ExprKind::String, TypeKind::Array(element.into(), length).into());
        let character = Type::int(1, !self.dialect.unsigned_char);
        Some(match first.kind {
            TokenKind::Number => {
                constant::integer(text).map_or_else(|| floating(text), |(n, ty)| (ExprKind::Int(n), ty))
            }
            TokenKind::Character => {
                let is_byte = text.starts_with('\'') && constant::code_units(text).len() == 1;
                let value = constant::character(text).map(|value| if is_byte { character.wrap(value) } else { value });
                (value.map_or(ExprKind::Opaque, ExprKind::Int), Type::INT)
            }
            TokenKind::String if text.starts_with(['L', 'U']) => string(Type::INT, Length::Unspecified),
            TokenKind::String if text.starts_with("u\"") => string(Type::int(2, false), Length::Unspecified),
            TokenKind::String => {
                let parts = self.slice(tokens);
                let plain =
                    parts.iter().all(|part| part.text.is_ascii() && !part.text.contains("\\u") && !part.positional);
                let length: usize = parts.iter().map(|part| constant::code_units(&part.text).len()).sum();
                string(character, if plain { Length::Fixed(length as u64 + 1) } else { Length::Unspecified })
            }
            _ if text == "&&" => (ExprKind::Opaque, Type::VOID.pointer()),
            _ if words::is_special_form(text) => self.special_form(text, self.inside(tokens.start + 1))?,
            _ => match self.meaning(first.text) {
                Some(&Meaning::Variable(id)) => (ExprKind::Variable(id), self.out.variables[id.0 as usize].ty.clone()),
                Some(Meaning::Function(ty)) => self.function_named(first.text, ty.clone()),
                Some(&Meaning::Constant(Some(value))) => {
                    (ExprKind::Int(value), if Type::INT.wrap(value) == value { Type::INT } else { Type::int(8, true) })
                }
                Some(Meaning::Constant(None)) => (ExprKind::Opaque, Type::INT),
                Some(Meaning::Varying) => unknown(format!("`{text}` has another value in another build"), Vec::new()),
                Some(Meaning::Typedef(_)) => return None,
                None if matches!(text, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                    string(character, Length::Unspecified)
                }
                None if self.word(tokens.end) == "(" => {
                    self.function_named(first.text, TypeKind::Function(built_in_result(text).into()).into())
                }
                None => unknown(format!("`{text}` is not declared"), Vec::new()),
            },
        })
    }

    fn operation(&mut self, node: Syntax, anchor: u32) -> Option<Typed> {
        let operator = self.word(anchor);
        Some(match node.kind() {
            "parenthesized_expression" => {
                let block = self.statement(node.first_child()?);
                let ty = match &block.kind {
                    StmtKind::Block(items) => match items.last() {
                        Some(Stmt { kind: StmtKind::Expr(last), .. }) => last.ty.decayed(),
                        _ => Type::VOID,
                    },
                    _ => return None,
                };
                (ExprKind::Statements(Box::new(block)), ty)
            }
            "binary_expression" => {
                let (op, left, right) =
                    (BinaryOp::parse(operator)?, self.operand(node, "left")?, self.operand(node, "right")?);
                let ty = binary_type(op, &left.ty, &right.ty);
                (ExprKind::Binary(op, left, right), ty)
            }
            "assignment_expression" => {
                let (target, value) = (self.operand(node, "left")?, self.operand(node, "right")?);
                let ty = target.ty.decayed();
                (ExprKind::Assign { op: BinaryOp::parse(operator.strip_suffix('=')?), target, value }, ty)
            }
            "comma_expression" => {
                let (left, right) = (self.operand(node, "left")?, self.operand(node, "right")?);
                let ty = right.ty.decayed();
                (ExprKind::Comma(left, right), ty)
            }
            "conditional_expression" => {
                let (condition, yes) = (self.operand(node, "condition")?, self.operand(node, "consequence"));
                let no = self.operand(node, "alternative")?;
                let ty = conditional_type(yes.as_ref().unwrap_or(&condition), &no);
                (ExprKind::Conditional { condition, yes, no }, ty)
            }
            "update_expression" => {
                let target = self.operand(node, "argument")?;
                let ty = target.ty.decayed();
                (ExprKind::Step { target, up: operator == "++", prefix: anchor == node.tokens().start }, ty)
            }
            "unary_expression" => {
                let operand = self.operand(node, "argument")?;
                let ty = if operator == "!" { Type::INT } else { operand.ty.promoted() };
                let op = match operator {
                    "+" => UnaryOp::Plus,
                    "-" => UnaryOp::Negate,
                    "!" => UnaryOp::Not,
                    _ => UnaryOp::Complement,
                };
                (ExprKind::Unary(op, operand), ty)
            }
            "pointer_expression" => {
                let operand = self.operand(node, "argument")?;
                self.indirection(operator, operand)
            }
            "subscript_expression" => {
                let (first, second) = (self.operand(node, "argument")?, self.operand(node, "index")?);
                let (base, index) = if second.ty.target().is_some() { (second, first) } else { (first, second) };
                let ty = base.ty.target().cloned().unwrap_or(Type::UNKNOWN);
                (ExprKind::Index { base, index }, ty)
            }
            "field_expression" => {
                let base = self.operand(node, "argument")?;
                self.member(base, anchor)
            }
            "call_expression" => {
                let callee = self.operand(node, "function")?;
                let mut arguments =
                    node.field("arguments")?.children().into_iter().map(|a| self.expression(a)).collect();
                if let ExprKind::Function(name) = callee.kind
                    && let Some(intrinsic) = crate::Intrinsic::named(&name)
                {
                    let inside = self.inside(anchor);
                    let comma = |from| (from..inside.end).find(|&at| self.word(at) == ",").unwrap_or(from);
                    let ty = intrinsic.lower(&mut arguments, comma, inside);
                    return Some((ExprKind::Call { callee, arguments }, ty));
                }
                let ty = match &callee.ty.target().unwrap_or(&callee.ty).kind {
                    TypeKind::Function(result) => result.decayed(),
                    _ => Type::UNKNOWN,
                };
                (ExprKind::Call { callee, arguments }, ty)
            }
            "cast_expression" => {
                let ty = self.type_name(node.field("type")?.tokens()).ty.decayed();
                (ExprKind::Cast(self.operand(node, "value")?), ty)
            }
            "sizeof_expression" => {
                let ty = match node.field("type") {
                    Some(name) => self.type_name(name.tokens()).ty,
                    None => self.operand(node, "value")?.ty,
                };
                let records = &self.out.records;
                match ty.size(records).filter(|_| ty.has_exact_layout(records)) {
                    Some(size) => (ExprKind::Int(size.into()), Type::SIZE),
                    None => (ExprKind::SizeOf(ty), Type::SIZE),
                }
            }
            "initializer_list" => {
                let mut values = Vec::new();
                for entry in node.children() {
                    let value = if entry.kind() == "initializer_pair" { entry.field("value")? } else { entry };
                    match self.expression(value) {
                        Expr { kind: ExprKind::List(inner), .. } => values.extend(inner),
                        value => values.push(value),
                    }
                }
                (ExprKind::List(values), Type::VOID)
            }
            "compound_literal_expression" => {
                let (ty, list) = (self.type_name(node.field("type")?.tokens()).ty, node.field("value")?);
                let value = self.expression(list);
                let ty = self.completed(ty, list, &value);
                let ExprKind::List(values) = value.kind else { return None };
                (ExprKind::Literal(values), ty)
            }
            _ => return None,
        })
    }

    fn indirection(&mut self, operator: &str, operand: Box<Expr>) -> Typed {
        match operator {
            "&" => {
                if let Some(id) = operand.container() {
                    self.take_address(id);
                }
                let ty = operand.ty.clone().pointer();
                (ExprKind::AddressOf(operand), ty)
            }
            "*" => {
                let ty = operand.ty.decayed().target().cloned().unwrap_or(Type::UNKNOWN);
                (ExprKind::Deref(operand), ty)
            }
            _ => unknown(format!("`{operator}` is not supported"), vec![*operand]),
        }
    }

    fn member(&self, base: Box<Expr>, operator: u32) -> Typed {
        let (arrow, name) = (self.word(operator) == "->", self.word(operator + 1));
        let whole = if arrow { base.ty.target() } else { Some(&base.ty) };
        let found = whole.and_then(|whole| {
            let TypeKind::Record(id) = whole.kind else { return None };
            let field = self.out.records[id.0 as usize].fields.iter().find(|field| field.name == name)?;
            Some((Box::new(field.clone()), field.ty.clone().qualified(whole.qualifiers)))
        });
        match found {
            Some((field, ty)) => (ExprKind::Member { base, field, arrow }, ty),
            None => unknown(format!("the struct with the member `{name}` is not declared"), vec![*base]),
        }
    }
}
