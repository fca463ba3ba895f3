//! The reductions that OpenMP's own operators would get wrong, and the `declare reduction` that does not.
//!
//! clang combines `long double`, complex numbers and `__int128` with atomics that need another library.
//! It also starts a minimum from the largest finite number, and both compilers lose an initial NaN.

use parlens_syntax::ir::{Expr, ExprKind, UnaryOp};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Token, TokenRange, Unit};

use super::claim::Claim;
use super::clause::Declared;
use super::obstacle::{Inexact, Obstacle};
use super::sharing::{Classifier, Doubt};
use crate::dependence::trace::Access;
use crate::facts::operator::Operator;
use crate::facts::update::Nan;

/// How C spells a type, unless what a function sees has another one of the same size and kind.
fn spelling(unit: &Unit, function: TokenRange, ty: &Type) -> Option<&'static str> {
    let is_extended = |token: &Token| {
        !token.system && ["_Float", "__float", "__complex128"].iter().any(|start| token.text.starts_with(start))
    };
    let is_seen = |at: u32| function.contains(at) || !unit.functions.iter().any(|other| other.tokens.contains(at));
    match ty.kind {
        TypeKind::Int { bytes: 16, signed } => Some(if signed { "__int128" } else { "unsigned __int128" }),
        _ if (0..function.end).any(|at| is_extended(unit.token(at)) && is_seen(at)) => None,
        TypeKind::Complex { bytes: 32 } => Some("long double _Complex"),
        _ => ty.spelling(),
    }
}

/// Whether an expression is a constant that is finite in this type.
pub(super) fn is_finite(expr: &Expr, ty: &Type) -> bool {
    let most = if ty.kind == (TypeKind::Float { bytes: 4 }) { f32::MAX.into() } else { f64::MAX };
    match &expr.kind {
        ExprKind::Int(_) => true,
        ExprKind::Float(value) => value.abs() <= most,
        ExprKind::Unary(UnaryOp::Negate | UnaryOp::Plus, inner) => is_finite(inner, ty),
        ExprKind::Cast(inner) => is_finite(inner, ty) && is_finite(inner, &expr.ty),
        _ => expr.ty.is_integer(),
    }
}

impl Declared {
    fn new(verb: &str, ty: &str, combiner: &str, identity: &str) -> Declared {
        let name = format!("{verb}_{}", ty.replace("_Complex", "complex").replace("__", "").replace(' ', "_"));
        let pragma =
            format!("#pragma omp declare reduction({name}: {ty}: {combiner}) initializer(omp_priv = {identity})");
        Declared { name, pragma }
    }
}

impl Classifier<'_, '_> {
    /// Whether all the updates skip an initial NaN, or all keep it. A run must vouch for those that would take one.
    fn skips_nan(&mut self, name: &str, accesses: &[&Access]) -> Result<Option<bool>, Obstacle> {
        let all: Vec<Nan> = accesses
            .iter()
            .filter_map(|access| access.update.as_ref())
            .flat_map(|site| site.update.nans.clone())
            .collect();

        for nan in &all {
            match *nan {
                Nan::Taken(Some(alarm)) => self.ask(Doubt::Alarm(alarm), Claim::NoNan(name.into()), Default::default()),
                Nan::Taken(None) => {
                    return Err(Obstacle::Inexact(name.into(), Inexact::NanReplaces));
                }
                Nan::Kept | Nan::Skipped => {}
            }
        }
        let kept = all.iter().filter(|nan| matches!(nan, Nan::Kept)).count();
        Ok((kept == 0 || kept == all.len()).then_some(kept == 0))
    }

    /// The declaration that a reduction needs, if any. `starts_finite` holds if its value before the loop is.
    fn declaration(
        &mut self,
        operator: Operator,
        name: &str,
        accesses: &[&Access],
        starts_finite: bool,
    ) -> Result<Option<Declared>, Obstacle> {
        let ty = &accesses[0].expr.ty;
        let is_plain =
            matches!(ty.kind, TypeKind::Bool | TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
        let is_extremum = matches!(operator, Operator::Min | Operator::Max) && ty.is_floating();
        let is_finite_math = self.unit().dialect.finite_math;
        let skips_nan = if is_extremum && !is_finite_math { self.skips_nan(name, accesses)? } else { Some(false) };
        if is_plain && (!is_extremum || starts_finite || is_finite_math) {
            return Ok(None);
        }
        let refusal = || Obstacle::Inexact(name.into(), Inexact::Type(operator));
        let spelled = spelling(self.unit(), self.program.function(self.of.function).tokens, ty).ok_or_else(refusal)?;
        let compound = |verb, identity| {
            Declared::new(verb, spelled, &format!("omp_out {}= omp_in", operator.spelling()), identity)
        };
        let (word, beats, sign) = if operator == Operator::Min { ("min", "<", "") } else { ("max", ">", "-") };
        let pick = |verb: &str, or: &str, identity: &str| {
            Declared::new(verb, spelled, &format!("omp_out = omp_in {beats} omp_out{or} ? omp_in : omp_out"), identity)
        };
        Ok(Some(match (operator, skips_nan) {
            (Operator::Sum, _) => compound("sum", "0"),
            (Operator::Product, _) => compound("product", "1"),
            (Operator::BitAnd, _) => compound("and", "-1"),
            (Operator::BitOr, _) => compound("or", "0"),
            (Operator::BitXor, _) => compound("xor", "0"),
            _ if !is_extremum || is_finite_math => return Err(refusal()),
            (_, Some(false)) => pick(word, "", &format!("{sign}__builtin_inf()")),
            (_, Some(true)) => pick(&format!("f{word}"), " || omp_out != omp_out", "__builtin_nan(\"\")"),
            (_, None) => {
                return Err(Obstacle::Inexact(name.into(), Inexact::NanAtStart));
            }
        }))
    }

    /// As [`Classifier::declaration`], but lists the obstacle if there is one.
    pub(super) fn declared(
        &mut self,
        operator: Operator,
        accesses: &[&Access],
        starts_finite: bool,
    ) -> Option<Declared> {
        let name = self.name(accesses[0]);
        self.declaration(operator, &name, accesses, starts_finite).unwrap_or_else(|obstacle| {
            self.out.obstacles.push(obstacle);
            self.out.irreducible.push(accesses[0].object);
            None
        })
    }
}
