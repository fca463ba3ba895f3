//! Writes the unchanging values of a trace in C, as they can be computed just before the loop.
//!
//! It gives `None` for a name that is hidden there, and for memory that the loop may never have read.

use std::cell::Cell;

use parlens_syntax::ir::{BinaryOp, Loop, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Field, Type, TypeKind};
use parlens_syntax::{Name, Node, TokenRange};

use super::given::Condition;
use super::trace::{AT_LEAST_ZERO, Meaning, Object, Switch, Trace, Variation};
use crate::algebra::{Atom, Poly};
use crate::facts::ids::{FunctionId, Symbol, UnitId};
use crate::facts::program::Program;
use crate::facts::source_text::may_declare_otherwise;

const LONG_ROW: i128 = 16;

/// Some C without the named sizes that a [`Speller`] has put into it.
pub(crate) fn without_sizes(text: &str) -> String {
    let Some((before, size)) = text.split_once("(long)(") else { return text.into() };
    let mut depth = 1;
    let end = size.find(|own| {
        depth += i32::from(own == '(') - i32::from(own == ')');
        depth == 0
    });
    format!("{before} {}", without_sizes(end.map_or(size, |end| &size[end + 1..])))
}

/// An lvalue or a value as C, with its type and the unit that the type belongs to.
#[derive(Clone)]
pub(crate) struct Spelled<'a> {
    pub text: String,
    pub ty: &'a Type,
    pub unit: UnitId,
    /// The variable that the text starts from.
    pub root: VariableId,
}

pub(crate) struct Speller<'t, 'a> {
    program: &'t Program<'a>,
    function: FunctionId,
    keyword: u32,
    trace: &'t Trace<'a>,
    /// Something that was spelled reads memory that exists only if the loop has an iteration.
    pub needs_iteration: Cell<bool>,
}

impl<'t, 'a> Speller<'t, 'a> {
    pub fn new(program: &'t Program<'a>, function: FunctionId, found: &Loop, trace: &'t Trace<'a>) -> Self {
        Speller { program, function, keyword: found.tokens.start, trace, needs_iteration: Cell::new(false) }
    }

    /// The variable that a name stands for just before the loop.
    pub fn visible(&self, name: Name) -> Option<VariableId> {
        let (unit, function) = (self.program.unit(self.function.unit), self.program.function(self.function));
        let is_in_scope = |token: u32| {
            let hides = |stmt: &Stmt| {
                matches!(stmt.kind, StmtKind::Block(_) | StmtKind::Loop(_))
                    && stmt.tokens.contains(token)
                    && (!stmt.tokens.contains(self.keyword) || stmt.tokens.start == self.keyword)
            };
            match unit.functions.iter().find(|other| other.tokens.contains(token)) {
                Some(other) => {
                    token < self.keyword
                        && std::ptr::eq(other, function)
                        && !Node::Stmt(&function.body).any_stmt(&hides)
                }
                None => token < self.keyword,
            }
        };
        let named =
            unit.variable_ids().filter(|&id| unit.variable(id).name == name && is_in_scope(unit.variable(id).token));
        let before = TokenRange::new(function.tokens.start, self.keyword);
        let is_plain = unit.macro_in(&name, self.keyword).is_none() && !may_declare_otherwise(unit, before, &name);
        named.max_by_key(|&id| unit.variable(id).token).filter(|_| is_plain)
    }

    pub fn variable(&self, symbol: Symbol) -> Option<Spelled<'a>> {
        let (unit, name) = match symbol {
            Symbol::Internal(unit, id) => (self.function.unit, self.program.unit(unit).variable(id).name),
            Symbol::External(name) => (self.function.unit, name),
        };
        let root = self.visible(name).filter(|&id| self.program.symbol(unit, id) == symbol)?;
        let ty = &self.program.unit(unit).variable(root).ty;
        (!ty.qualifiers.volatile && !ty.qualifiers.atomic).then(|| Spelled { text: name.to_string(), ty, unit, root })
    }

    /// A pointer to the start of a block or of what a pointer leads to.
    pub fn pointer(&self, object: Object) -> Option<Spelled<'a>> {
        match object {
            Object::Pointee(atom) => self.atom(atom),
            Object::Heap(_) => {
                let mut views = self.trace.views.iter().filter(|view| view.object == object && view.is_at_start);
                views.find_map(|view| self.variable(self.program.symbol(self.function.unit, view.variable)))
            }
            _ => None,
        }
    }

    /// The scalar of this size at an offset in an lvalue. `arrow` is for the lvalue that `whole` points to.
    fn part(&self, whole: Spelled<'a>, arrow: bool, offset: u64, size: u64) -> Option<Spelled<'a>> {
        let unit = self.program.unit(whole.unit);
        let ty = if arrow { whole.ty.target()? } else { whole.ty };
        let (text, ty, start) = match &ty.kind {
            TypeKind::Record(id) if !unit.record(*id).approximate => {
                let holds = |field: &&Field| {
                    field.ty.size(&unit.records).is_some_and(|own| (field.offset..field.offset + own).contains(&offset))
                };
                let [field] = Vec::from_iter(unit.record(*id).fields.iter().filter(holds))[..] else { return None };
                unit.macro_in(&field.name, self.keyword).is_none().then_some(())?;
                (format!("{}{}{}", whole.text, if arrow { "->" } else { "." }, field.name), &field.ty, field.offset)
            }
            TypeKind::Array(element, _) if !arrow => {
                let each = element.size(&unit.records).filter(|&each| each > 0)?;
                (format!("{}[{}]", whole.text, offset / each), &**element, offset - offset % each)
            }
            _ => {
                let text = if arrow { format!("{}[0]", whole.text) } else { whole.text.clone() };
                let is_it =
                    offset == 0 && ty.size(&unit.records) == Some(size) && !ty.is_floating() && !ty.qualifiers.volatile;
                return is_it.then_some(Spelled { text, ty, ..whole });
            }
        };
        self.part(Spelled { text, ty, ..whole }, false, offset - start, size)
    }

    /// The variable or member that holds an atom's value when the loop is entered.
    pub fn atom(&self, atom: Atom) -> Option<Spelled<'a>> {
        match *self.trace.atoms.meaning(atom).filter(|_| self.trace.atoms.info(atom).variation == Variation::Fixed)? {
            Meaning::Entry(symbol) => self.variable(symbol),
            Meaning::Load(object, ref offset, size, is_unsigned) => {
                let offset = offset.constant()?.try_into().ok()?;
                let found = match object {
                    Object::Variable(symbol) => self.part(self.variable(symbol)?, false, offset, size),
                    _ => {
                        let is_in_header = *self.trace.sure.get(&object)?;
                        self.needs_iteration
                            .set(self.needs_iteration.get() || !(is_in_header || self.trace.always_runs));
                        self.part(self.pointer(object)?, true, offset, size)
                    }
                };
                found.filter(|found| found.ty.is_unsigned() == is_unsigned)
            }
            _ => None,
        }
    }

    /// An atom as a `long`, and whether the text has that type already.
    fn factor(&self, atom: Atom) -> Option<(String, bool)> {
        match self.trace.atoms.meaning(atom)? {
            Meaning::Result(name, counts) if name == AT_LEAST_ZERO => {
                let count = self.number(counts.first()?)?;
                Some((format!("({count} > 0 ? {count} : 0)"), true))
            }
            Meaning::Size(name) => Some((format!("(long)({name})"), true)),
            Meaning::Operation(BinaryOp::Divide, left, right) => {
                Some((format!("(({}) / {})", self.number(left)?, right.constant().filter(|&by| by > 0)?), true))
            }
            _ => {
                let found = self.atom(atom).filter(|found| found.ty.range().is_some())?;
                Some((found.text, found.ty.kind == Type::int(8, true).kind))
            }
        }
    }

    /// A polynomial of unchanging values, computed in `long`.
    pub fn number(&self, poly: &Poly) -> Option<String> {
        let mut terms = Vec::from_iter(poly.terms());
        terms.sort_by_key(|term| (term.1 < 0, term.0.degree() == 0));
        let mut text = String::new();
        for (product, coefficient) in terms {
            let size = i64::try_from(coefficient.abs()).ok()?;
            let mut factors = Vec::from_iter((size != 1 || product.degree() == 0).then(|| format!("{size}L")));
            for atom in product.atoms() {
                let (factor, is_long) = self.factor(atom)?;
                let is_unsigned = self.trace.atoms.info(atom).range.is_some_and(|range| range.1 > i64::MAX.into());
                factors.push(if !is_long && (factors.is_empty() || is_unsigned) {
                    format!("(long){factor}")
                } else {
                    factor
                });
            }
            text += match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += if product.degree() == 0 && text.len() > 1 {
                factors[0].trim_end_matches('L').into()
            } else {
                factors.join(" * ")
            }
            .as_str();
        }
        Some(if text.is_empty() { "0".into() } else { text })
    }

    /// An offset in bytes from a pointer, as terms to add to it. It counts in the pointer's rows and elements.
    pub fn offset(&self, pointer: &Spelled, bytes: &Poly) -> Option<String> {
        let (records, mut rest, mut text) = (&self.program.unit(pointer.unit).records, bytes.clone(), String::new());
        let levels = std::iter::successors(pointer.ty.target(), |ty| ty.target().filter(|_| ty.is_array()));
        for (depth, ty) in levels.enumerate() {
            let Some(size) = ty.size(records).map(i128::from).filter(|&size| size > 1) else { continue };
            // In a long row, a place near the end is meant as one before the next row.
            let is_long =
                ty.is_array() && ty.target()?.size(records).is_some_and(|own| size >= LONG_ROW * i128::from(own));
            let count = rest.mapped(|own| if is_long { (own + size / 2).div_euclid(size) } else { own / size });
            rest = &rest - &count.scaled(size);
            let each = format!("sizeof {}{}", "*".repeat(depth + 1), pointer.text);
            text += &match count.constant() {
                Some(0) => String::new(),
                Some(1) => format!(" + {each}"),
                Some(-1) => format!(" - {each}"),
                _ if count.terms().count() == 1 && count.terms().all(|term| term.1 > 0) => {
                    let number = self.number(&count)?;
                    format!(
                        " + {each} * {}",
                        number.strip_prefix("(long)").filter(|own| !own.starts_with('(')).unwrap_or(&number)
                    )
                }
                _ => format!(" + {each} * ({})", self.number(&count)?),
            };
        }
        let number = self.number(&rest)?;
        Some(match number.strip_prefix('-') {
            _ if rest == Poly::default() => text,
            Some(less) => format!("{text} - {less}"),
            None => format!("{text} + {number}"),
        })
    }

    /// The same as a number.
    pub fn bytes(&self, pointer: &Spelled, bytes: &Poly) -> Option<String> {
        let terms = self.offset(pointer, bytes)?;
        Some(terms.strip_prefix(" + ").map_or_else(|| format!("0{terms}"), Into::into))
    }

    pub fn condition(&self, Switch { atom, mask, op, value }: Switch) -> Option<Condition> {
        let subject = self.atom(atom)?;
        // C would convert a negative constant.
        let least = if subject.ty.is_unsigned() { 0 } else { -i128::from(i32::MAX) };
        let subject = mask.map_or(subject.text.clone(), |mask| format!("({} & {mask})", subject.text));
        (least..=i32::MAX.into()).contains(&value).then_some(Condition { subject, op, value })
    }
}
