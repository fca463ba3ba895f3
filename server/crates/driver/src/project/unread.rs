//! Finds loops that the front end took for no part of a function, so that none goes missing without a word.

use parlens_syntax::Unit;

/// The line of the first loop keyword of the unit's own file that lies outside all functions.
pub(super) fn stray_loop(unit: &Unit) -> Option<u32> {
    let starts = unit.functions.iter().map(|function| function.tokens.start as usize).chain([unit.tokens.len()]);
    let ends = std::iter::once(0).chain(unit.functions.iter().map(|function| function.tokens.end as usize));
    let between = ends.zip(starts).flat_map(|(end, start)| unit.tokens.get(end..start).unwrap_or_default());
    let mut keywords = between.filter(|token| token.is("for") || token.is("while"));
    let stray = keywords.find(|token| unit.file(token.span.file).path == unit.path())?;
    Some(unit.files[0].line(stray.span.start))
}
