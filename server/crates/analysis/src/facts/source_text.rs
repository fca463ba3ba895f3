//! What the written text around tokens shows, and the preprocessor has hidden.

use parlens_syntax::{Name, Origin, Span, Token, TokenRange, Unit};

/// The lines between a token and the one before it, each with whether it is a directive.
fn unread_lines(unit: &Unit, token: u32) -> Vec<(bool, Vec<Token>)> {
    let unread = unit.unread_before(token);
    unread.chunk_by(|_, next| !next.starts_line).map(|line| (line[0].is("#"), line.to_vec())).collect()
}

/// The code just before a token that is not compiled, or that is an empty macro.
pub(crate) fn skipped_code(unit: &Unit, token: u32) -> Vec<Token> {
    unread_lines(unit, token).into_iter().filter(|line| !line.0).flat_map(|line| line.1).collect()
}

/// Whether a directive other than a pragma stands among these tokens, so that other flags may give other code.
pub(crate) fn has_directives(unit: &Unit, tokens: TokenRange) -> bool {
    let is_other =
        |(is_directive, line): &(bool, Vec<Token>)| *is_directive && line.get(1).is_some_and(|word| !word.is("pragma"));
    unit.source(unit.span(tokens)).contains(&b'#')
        && (tokens.start + 1..tokens.end).any(|at| unread_lines(unit, at).iter().any(is_other))
}

/// Whether other flags may put a pragma that binds a loop just before this token.
pub(crate) fn may_follow_pragma(unit: &Unit, token: u32, binds: &dyn Fn(&[Token]) -> bool) -> bool {
    let lines = unread_lines(unit, token);
    let mut last = lines
        .iter()
        .rev()
        .filter(|(is_directive, line)| !is_directive || line.get(1).is_some_and(|word| word.is("pragma")));
    last.next().is_some_and(|(is_pragma, line)| match is_pragma {
        true => binds(&line[2..]),
        false => !line.last().is_some_and(|end| [";", "{", "}", ":", "else"].iter().any(|text| end.is(text))),
    })
}

/// Whether a line can be put before a token. A macro may hide that place.
pub(crate) fn admits_line_before(unit: &Unit, token: u32) -> bool {
    let (own, previous) = (unit.token(token), unit.token(token.saturating_sub(1)).expansion);
    let span = own.expansion;
    let shares_macro = previous.file == span.file && previous.start < span.end && span.start < previous.end;
    own.origin != Origin::MacroArgument && !(token > 0 && shares_macro) && !own.system
}

/// The span of exactly these tokens, if it can be rewritten as a whole.
pub(crate) fn editable(unit: &Unit, tokens: TokenRange) -> Option<Span> {
    let span = unit.exact_span(tokens)?;
    let text = std::str::from_utf8(unit.source(span)).ok()?;
    (!text.lines().any(|line| line.trim_start().starts_with('#')) && !unit.token(tokens.start).system).then_some(span)
}

pub(crate) fn written(unit: &Unit, tokens: TokenRange) -> Option<String> {
    Some(String::from_utf8_lossy(unit.source(editable(unit, tokens)?)).into_owned())
}

/// A name like `wish` that neither the unit nor any of its macros uses, and that is not `taken`.
pub(crate) fn unused_name(unit: &Unit, wish: &str, taken: &[String]) -> String {
    let used = |name: &str| {
        // A word that was never interned is in no file.
        let is_written = |word: Name| {
            let has = |tokens: &[Token]| tokens.iter().any(|token| token.text == word);
            has(&unit.tokens) || unit.files.iter().any(|file| file.may_name(name) && has(&file.tokens()))
        };
        taken.iter().any(|other| other == name) || Name::from_existing(name).is_some_and(is_written)
    };
    let numbered = (2..).map(|number| format!("{wish}{number}"));
    std::iter::once(wish.to_string()).chain(numbered).find(|name| !used(name)).unwrap_or_default()
}

/// Whether these tokens may declare a name as a type, an enumerator or a function, which no list of variables shows.
pub(crate) fn may_declare_otherwise(unit: &Unit, tokens: TokenRange, name: &str) -> bool {
    let mut statements = unit.slice(tokens).split(|token| token.is(";"));
    statements.any(|words| {
        let mut rest =
            words.iter().skip_while(|token| !token.is("typedef") && !token.is("enum") && !token.is("extern"));
        let is_constant = words.iter().any(|token| token.is("enum"));
        let has_list = rest.clone().any(|token| token.is("{")) || !is_constant;
        has_list && rest.any(|token| token.is(name))
    })
}
