//! Chooses the barrier for a type, on the runtime that a file is written against.
//!
//! The bundled barriers take the type of their place. Others, such as TL2's, move one machine word whatever they
//! are given: a read yields `intptr_t` or `void *`, `_F` takes a `float` and overwrites its neighbour, and a local
//! write is not undone. A barrier whose definition is not understood is taken to be of that kind.

use parlens_syntax::ir::Expr;
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Intrinsic, Node, Origin, TokenKind, Unit};

use super::text::{self, is_bundled};
use super::variants;

/// How many macros a barrier may be passed through.
const FORWARDS: u32 = 8;

pub(crate) struct Spelling {
    pub name: String,
    /// A read yields the type of its place.
    pub is_typed: bool,
}

/// What the definitions of a barrier come down to.
#[derive(Clone, Copy, Default)]
struct Conduct {
    bundled: bool,
    plain: bool,
    words: bool,
}

/// `is_wrapped` is for a name that the project's own `tm.h` passes its barrier on to.
fn conduct(unit: &Unit, name: &str, is_wrapped: bool, forwards: u32) -> Conduct {
    let mut found = Conduct::default();
    for file in unit.files.iter().filter(|file| file.may_name(name)) {
        let is_ours = is_bundled(file);
        for (_, body) in variants::definitions(file).into_iter().filter(|definition| definition.0 == name) {
            if is_ours && name.starts_with("STM_") {
                // The bundled header also stands in for one that the flags do not show.
                let stands_in = unit.files_where_system(true).any(|header| header.path == file.path);
                *(if is_wrapped && stands_in { &mut found.words } else { &mut found.bundled }) = true;
                continue;
            }
            found.plain |= body.iter().all(|token| token.kind != TokenKind::Word);
            for token in body.iter().filter(|token| !["(", ")", "{", "}", "=", ",", ";"].contains(&token.text.as_str()))
            {
                let inner = match Intrinsic::named(&token.text) {
                    Some(_) if forwards > 0 => {
                        conduct(unit, &token.text, !is_ours && name.starts_with("TM_"), forwards - 1)
                    }
                    _ => Conduct { words: true, ..found },
                };
                found.bundled |= inner.bundled;
                found.plain |= inner.plain;
                found.words |= inner.words;
            }
        }
    }
    found.words |= !found.bundled && !found.plain;
    found
}

/// Whether the flags show that the transactions of a unit run on the bundled runtime.
pub(crate) fn is_bundled_runtime(unit: &Unit) -> bool {
    let name = if text::defines(unit, "TM_SHARED_READ") { "TM_SHARED_READ" } else { "STM_READ" };
    let found = conduct(unit, name, false, FORWARDS);
    found.bundled && !found.words
}

/// The name that a barrier is written with.
fn name_of(unit: &Unit, call: &Expr) -> String {
    let token = unit.token(call.tokens.start);
    match token.origin {
        Origin::MacroBody => token.text.to_string(),
        _ => String::from_utf8_lossy(unit.source(token.span)).into_owned(),
    }
}

/// Whether this read barrier yields the type of its place.
pub(crate) fn is_typed(unit: &Unit, call: &Expr) -> bool {
    is_signed_word(&call.ty) || !conduct(unit, &name_of(unit, call), false, FORWARDS).words
}

fn is_signed_word(ty: &Type) -> bool {
    ty.kind == TypeKind::Int { bytes: 8, signed: true }
}

fn suffix(ty: &Type) -> &'static str {
    match ty {
        _ if ty.is_pointer() => "_P",
        _ if ty.is_floating() => "_F",
        _ => "",
    }
}

/// The barrier of the bundled runtime.
pub(crate) fn bundled(intrinsic: Intrinsic, ty: &Type) -> Spelling {
    Spelling { name: format!("{}{}", intrinsic.tm_name(), suffix(ty)), is_typed: true }
}

/// The project's own names for an intrinsic, each with whether it is used on a type like `ty`.
fn own_names(unit: &Unit, intrinsic: Intrinsic, ty: &Type) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    for function in &unit.functions {
        Node::Stmt(&function.body).each_expr(&mut |call| {
            if Intrinsic::of(call).is_some_and(|own| own.0 == intrinsic) {
                let is_alike = suffix(&call.ty) == suffix(ty) && call.ty.size(&unit.records) == ty.size(&unit.records);
                found.extend(Some((name_of(unit, call), is_alike)).filter(|own| Intrinsic::named(&own.0).is_none()));
            }
        });
    }
    found.sort_by_key(|own| !own.1);
    found.dedup();
    found
}

/// The barrier that is right for a type, in the family of names that `beside` is written in.
pub(crate) fn barrier(unit: &Unit, beside: Option<&Expr>, intrinsic: Intrinsic, ty: &Type) -> Option<Spelling> {
    let family = beside.map_or_else(|| intrinsic.tm_name().into(), |call| name_of(unit, call));
    let standard = if family.starts_with("STM_") { intrinsic.stm_name() } else { intrinsic.tm_name() };
    let mut names = if Intrinsic::named(&family).is_none() { own_names(unit, intrinsic, ty) } else { Vec::new() };
    let standard = [(format!("{standard}{}", suffix(ty)), true), (standard.into(), false)];
    names.extend(standard.into_iter().filter(|name| text::defines(unit, &name.0)));
    let is_word = ty.is_pointer() || matches!(ty.kind, TypeKind::Int { bytes: 8, .. });
    names.into_iter().find_map(|(name, is_meant)| {
        let found = conduct(unit, &name, false, FORWARDS);
        let is_right = match intrinsic {
            Intrinsic::LocalWrite => !found.words && !found.plain,
            _ => !found.words || (is_word && is_meant),
        };
        is_right.then(|| Spelling { name, is_typed: !found.words || is_signed_word(ty) })
    })
}
