//! The operations of transactional memory, with the names that they go by and their form in the IR.

use crate::ir::{Expr, ExprKind};
use crate::span::TokenRange;
use crate::types::Type;

/// An operation of transactional memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Begin,
    BeginReadOnly,
    End,
    Restart,
    Quiesce,
    Read,
    /// In the IR its one argument is an assignment, so that every analysis sees the write.
    Write,
    /// Lowered as [`Intrinsic::Write`] is.
    LocalWrite,
    Malloc,
    Free,
}

/// Each intrinsic with its key in `parlens.toml`, its `TM_*` name and its `STM_*` name.
const NAMES: [(Intrinsic, &str, &str, &str); 10] = [
    (Intrinsic::Begin, "begin", "TM_BEGIN", "STM_BEGIN_WR"),
    (Intrinsic::BeginReadOnly, "begin-read-only", "TM_BEGIN_RO", "STM_BEGIN_RD"),
    (Intrinsic::End, "end", "TM_END", "STM_END"),
    (Intrinsic::Restart, "restart", "TM_RESTART", "STM_RESTART"),
    (Intrinsic::Quiesce, "quiesce", "TM_QUIESCE", "STM_QUIESCE"),
    (Intrinsic::Read, "read", "TM_SHARED_READ", "STM_READ"),
    (Intrinsic::Write, "write", "TM_SHARED_WRITE", "STM_WRITE"),
    (Intrinsic::LocalWrite, "local-write", "TM_LOCAL_WRITE", "STM_LOCAL_WRITE"),
    (Intrinsic::Malloc, "malloc", "TM_MALLOC", "STM_MALLOC"),
    (Intrinsic::Free, "free", "TM_FREE", "STM_FREE"),
];

impl Intrinsic {
    /// The intrinsic that a `TM_*` or `STM_*` name stands for.
    pub fn named(name: &str) -> Option<Intrinsic> {
        if !name.starts_with("TM_") && !name.starts_with("STM_") {
            return None;
        }
        let stem = name.strip_suffix("_P").or_else(|| name.strip_suffix("_F"));
        let spells = |name: &str| NAMES.iter().find(|entry| entry.2 == name || entry.3 == name).map(|entry| entry.0);
        spells(name).or_else(|| spells(stem?).filter(|found| found.is_access()))
    }

    /// Every intrinsic, with its key in `parlens.toml`.
    pub fn keys() -> impl Iterator<Item = (&'static str, Intrinsic)> {
        NAMES.iter().map(|entry| (entry.1, entry.0))
    }

    pub fn tm_name(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub fn stm_name(self) -> &'static str {
        NAMES[self as usize].3
    }

    pub fn is_access(self) -> bool {
        matches!(self, Intrinsic::Read | Intrinsic::Write | Intrinsic::LocalWrite)
    }

    /// The intrinsic that this expression calls, and its arguments.
    pub fn of(call: &Expr) -> Option<(Intrinsic, &[Expr])> {
        let (name, arguments) = call.direct_call()?;
        Some((Intrinsic::named(&name)?, arguments))
    }

    /// Gives a call its arguments in the IR, and returns its type. `comma` finds the comma after a token.
    pub(crate) fn lower(self, arguments: &mut Vec<Expr>, comma: impl Fn(u32) -> u32, inside: TokenRange) -> Type {
        match (self, &arguments[..]) {
            (Intrinsic::Read, [place]) => place.ty.decayed(),
            (Intrinsic::Write | Intrinsic::LocalWrite, [target, value]) => {
                let (ty, anchor) = (target.ty.decayed(), comma(target.tokens.end));
                let kind = ExprKind::Assign { op: None, target: target.clone().into(), value: value.clone().into() };
                *arguments = vec![Expr { kind, ty: ty.clone(), tokens: inside, anchor, parenthesized: false }];
                ty
            }
            (Intrinsic::Malloc, _) => Type::VOID.pointer(),
            _ => Type::VOID,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_has_its_own_names_and_only_an_access_takes_a_suffix() {
        for (_, intrinsic) in Intrinsic::keys() {
            assert_eq!([intrinsic.tm_name(), intrinsic.stm_name()].map(Intrinsic::named), [Some(intrinsic); 2]);
        }
        assert_eq!(["STM_READ_P", "TM_END_P", "BEGIN"].map(Intrinsic::named), [Some(Intrinsic::Read), None, None]);
    }
}
