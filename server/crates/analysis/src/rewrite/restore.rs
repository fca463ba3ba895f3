//! Saves a local before a begin, and restores it in each attempt.

use parlens_syntax::TokenRange;
use parlens_syntax::ir::VariableId;
use parlens_syntax::types::TypeKind;

use crate::facts::source_text::{may_declare_otherwise, unused_name};
use crate::transactions::body::Body;
use crate::transactions::restore::scope;
use crate::transactions::{text, variants};

/// The lines before a begin that save a variable, and the line after it that restores the variable.
pub(crate) fn restoration(
    body: &Body,
    id: VariableId,
    begin: u32,
    wish: &str,
    taken: &mut Vec<String>,
) -> Option<(Vec<String>, String)> {
    let (unit, variable) = (body.unit, body.unit.variable(id));
    let name = variable.name;
    let since = TokenRange::new((variable.token + 1).max(body.function.tokens.start), begin);
    let hides = |other: &parlens_syntax::ir::Variable| {
        other.name == name
            && since.contains(other.token)
            && scope(body, other.token).is_none_or(|own| own.contains(begin))
    };
    let is_visible = variable.token < begin
        && scope(body, variable.token).is_none_or(|own| own.contains(begin))
        && !unit.variables.iter().any(hides)
        && !may_declare_otherwise(unit, since, &name)
        && !text::defines(unit, &name)
        && variants::governs(unit, variable.token, begin);
    if !is_visible || variable.ty.size(&unit.records).is_none() {
        return None;
    }
    let saved = unused_name(unit, wish, taken);
    taken.push(saved.clone());
    // Unless the copy is in memory, a compiler may keep it and the variable in one place, which the attempt overwrites.
    if matches!(variable.ty.kind, TypeKind::Array(..) | TypeKind::Record(_)) {
        let cast = if variable.ty.innermost_element().qualifiers.volatile { "(void *)" } else { "" };
        let copy = |to: &str, from: &str| format!("__builtin_memcpy({cast}&{to}, {cast}&{from}, sizeof {name});");
        let pin = format!("__asm__ __volatile__(\"\" : : \"r\"(&{saved}) : \"memory\");");
        let saves = vec![format!("__typeof__({name}) {saved};"), copy(&saved, &name), pin];
        return (!text::is_declared_register(unit, id)).then(|| (saves, copy(&name, &saved)));
    }
    let declared = match text::plain_type(unit, variable.token).filter(|_| variable.ty.is_arithmetic()) {
        Some(ty) => format!("volatile {ty}"),
        None if variable.ty.qualifiers.volatile => format!("__typeof__({name})"),
        None => format!("__typeof__({name}) volatile"),
    };
    Some((vec![format!("{declared} {saved} = {name};")], format!("{name} = {saved};")))
}

/// Why a change that a retry would see is not taken back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unrestored {
    /// The program may be counting its attempts on purpose.
    Counts,
    Because(&'static str),
}
