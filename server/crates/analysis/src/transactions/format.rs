//! Reads a `printf` format, for the type in which each of its arguments can be kept.

use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Token, TokenKind};

/// What one argument of a call that prints must be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    /// A whole number, with its type's name and size.
    Integer(&'static str, u8),
    Floating(&'static str, u8),
    Address,
    Text,
    Stream,
}

impl Wanted {
    pub const INT: Wanted = Wanted::Integer("int", 4);

    /// The declaration's start for a copy of a value that prints the same. `None` if the value does not match.
    pub fn holder(self, ty: &Type) -> Option<String> {
        match (self, ty.promoted().kind) {
            (Wanted::Integer(name, size), TypeKind::Int { bytes, .. }) if size == bytes => Some(format!("{name} ")),
            (Wanted::Floating(name, size), TypeKind::Float { bytes }) if size == bytes.max(8) && bytes >= 4 => {
                Some(format!("{name} "))
            }
            (Wanted::Address, TypeKind::Pointer(_)) => Some("void *".into()),
            _ => None,
        }
    }
}

/// The characters of adjacent narrow string literals, with their escapes as written.
pub(crate) fn literal(tokens: &[Token]) -> Option<String> {
    let inside = |token: &Token| {
        token.text.as_str().strip_prefix('"')?.strip_suffix('"').filter(|_| token.kind == TokenKind::String)
    };
    tokens.iter().map(inside).collect()
}

fn integer(length: &str, signed: bool) -> Option<Wanted> {
    let (names, size) = match length {
        "" | "h" | "hh" => (["unsigned", "int"], 4),
        "l" => (["unsigned long", "long"], 8),
        "ll" => (["unsigned long long", "long long"], 8),
        "z" | "t" => (["__SIZE_TYPE__", "__PTRDIFF_TYPE__"], 8),
        "j" => (["__UINTMAX_TYPE__", "__INTMAX_TYPE__"], 8),
        _ => return None,
    };
    Some(Wanted::Integer(names[usize::from(signed)], size))
}

/// The arguments that a format takes. `None` if it reads or writes anything else, as `%m` and `%n` do.
pub(crate) fn arguments(format: &str) -> Option<Vec<Wanted>> {
    if ["\\x25", "\\x025", "\\45", "\\045"].iter().any(|percent| format.contains(percent)) {
        return None;
    }
    let (mut wanted, mut rest) = (Vec::new(), format);
    while let Some((_, conversion)) = rest.split_once('%') {
        let sized = conversion.trim_start_matches(|c: char| c.is_ascii_digit() || "-+ #'.*".contains(c));
        wanted.extend(conversion[..conversion.len() - sized.len()].matches('*').map(|_| Wanted::INT));
        let last = sized.trim_start_matches(['h', 'l', 'L', 'z', 't', 'j']);
        let mut characters = last.chars();
        wanted.extend(match (&sized[..sized.len() - last.len()], characters.next()?) {
            ("", '%') => None,
            (length, 'd' | 'i') => Some(integer(length, true)?),
            (length, 'u' | 'o' | 'x' | 'X') => Some(integer(length, false)?),
            ("" | "l", kind) if "aefg".contains(kind.to_ascii_lowercase()) => Some(Wanted::Floating("double", 8)),
            ("L", kind) if "aefg".contains(kind.to_ascii_lowercase()) => Some(Wanted::Floating("long double", 16)),
            ("", 'c') => Some(Wanted::INT),
            ("", 'p') => Some(Wanted::Address),
            ("", 's') => Some(Wanted::Text),
            _ => return None,
        });
        rest = characters.as_str();
    }
    Some(wanted)
}
