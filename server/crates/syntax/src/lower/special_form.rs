//! Lowers the forms that look like calls but take types: `_Generic`, `va_arg`, `offsetof` and kin.

use super::Lowering;
use super::expression::{Typed, unknown};
use crate::ir::{Expr, ExprKind};
use crate::parse::words;
use crate::span::TokenRange;
use crate::types::{Type, TypeKind};

/// The chosen operand stands for the whole form, but keeps its own tokens.
fn chosen(operand: Expr) -> Typed {
    let ty = operand.ty.clone();
    if ty.is_function() { (operand.kind, ty) } else { (ExprKind::Cast(Box::new(operand)), ty.decayed()) }
}

impl Lowering<'_> {
    pub(super) fn special_form(&mut self, name: &str, inside: TokenRange) -> Option<Typed> {
        let operands = crate::brackets::split(self.tokens, inside, ",");
        Some(match (name, &operands[..]) {
            ("__builtin_va_arg", &[list, ty]) => {
                (ExprKind::NextArgument(Box::new(self.expression_at(list))), self.type_name(ty).ty)
            }
            ("__builtin_offsetof", &[ty, member]) => {
                let (ty, records) = (self.type_name(ty).ty, &self.out.records);
                let offset = match (&ty.kind, self.slice(member)) {
                    (TypeKind::Record(id), [name]) if ty.has_exact_layout(records) => {
                        records[id.0 as usize].fields.iter().find(|field| field.name == name.text)
                    }
                    _ => None,
                };
                (offset.map_or(ExprKind::Opaque, |field| ExprKind::Int(field.offset.into())), Type::SIZE)
            }
            ("__builtin_choose_expr", &[condition, yes, no]) => match self.expression_at(condition).constant() {
                Some(value) => chosen(self.expression_at(if value != 0 { yes } else { no })),
                None => self.undecided(name, inside),
            },
            ("_Generic", [control, associations @ ..]) => match self.association(*control, associations) {
                Some(value) => chosen(self.expression_at(value)),
                None => self.undecided(name, inside),
            },
            ("__builtin_convertvector", _) => self.undecided(name, inside),
            _ if words::is_alignof(name) || name == "__builtin_object_size" => (ExprKind::Opaque, Type::SIZE),
            _ => (ExprKind::Opaque, Type::INT),
        })
    }

    fn undecided(&mut self, name: &str, inside: TokenRange) -> Typed {
        unknown(format!("the choice that `{name}` makes is not known"), vec![self.malformed(inside)])
    }

    /// The expression that `_Generic` selects, if the types here are enough to tell.
    fn association(&mut self, control: TokenRange, associations: &[TokenRange]) -> Option<TokenRange> {
        let wanted = self.expression_at(control).ty.decayed();
        let (mut matches, mut default) = (Vec::new(), None);
        for &association in associations {
            let name = *crate::brackets::split(self.tokens, association, ":").first()?;
            let value = TokenRange::new(name.end + 1, association.end);
            if self.word(name.start) == "default" {
                default = Some(value);
            } else if self.type_name(name).ty.kind == wanted.kind {
                matches.push(value);
            }
        }
        // `long` and `long long` are one type here, as are `char` and `signed char`.
        let mut parts = std::iter::successors(Some(&wanted), |ty| ty.target());
        let blurred = parts.any(|ty| matches!(ty.kind, TypeKind::Int { bytes: 1 | 8, .. } | TypeKind::Function(_)));
        match matches[..] {
            _ if wanted.is_unknown() => None,
            [] => default,
            [only] if !blurred || default.is_none() => Some(only),
            _ => None,
        }
    }
}
