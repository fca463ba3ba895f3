//! The keywords of C and GNU C, by the part they play.

use crate::types::Qualifiers;

pub(crate) fn is_base_type(word: &str) -> bool {
    matches!(
        word,
        "void" | "char" | "short" | "int" | "long" | "float" | "double" | "signed" | "unsigned" | "_Bool" | "_Complex"
    ) || matches!(
        word,
        "__signed"
            | "__signed__"
            | "__complex__"
            | "__int128"
            | "__int128_t"
            | "__uint128_t"
            | "__float128"
            | "__float80"
    ) || matches!(word, "_Float16" | "__fp16" | "__bf16" | "__builtin_va_list" | "__auto_type")
}

/// Types that GCC has built in, and that the C library declares for other compilers.
pub(crate) fn interchange_float_bytes(word: &str) -> Option<u8> {
    match word {
        "_Float32" => Some(4),
        "_Float64" | "_Float32x" => Some(8),
        "_Float128" | "_Float64x" => Some(16),
        _ => None,
    }
}

pub(crate) fn is_storage(word: &str) -> bool {
    matches!(word, "typedef" | "extern" | "static" | "auto" | "register" | "_Thread_local" | "__thread")
        || matches!(word, "inline" | "__inline" | "__inline__" | "_Noreturn")
}

pub(crate) fn is_qualifier(word: &str) -> bool {
    Qualifiers::default().add(word)
}

pub(crate) fn is_typeof(word: &str) -> bool {
    matches!(word, "typeof" | "__typeof" | "__typeof__" | "typeof_unqual" | "__typeof_unqual__")
}

pub(crate) fn is_tag(word: &str) -> bool {
    matches!(word, "struct" | "union" | "enum")
}

/// Words that are followed by a bracketed group, and decorate a declaration.
pub(crate) fn is_attribute(word: &str) -> bool {
    matches!(word, "__attribute__" | "__attribute" | "_Alignas" | "__declspec")
}

pub(crate) fn is_assembly(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

pub(crate) fn is_alignof(word: &str) -> bool {
    matches!(word, "_Alignof" | "__alignof" | "__alignof__")
}

/// Forms that look like calls but take types or leave operands unevaluated.
pub(crate) fn is_special_form(word: &str) -> bool {
    is_alignof(word)
        || matches!(word, "_Generic" | "__builtin_va_arg" | "__builtin_offsetof" | "__builtin_types_compatible_p")
        || matches!(word, "__builtin_choose_expr" | "__builtin_constant_p" | "__builtin_classify_type")
        || matches!(word, "__builtin_object_size" | "__builtin_convertvector")
}

pub(crate) fn starts_statement(word: &str) -> bool {
    matches!(word, "if" | "else" | "for" | "while" | "do" | "switch" | "case" | "default")
        || matches!(word, "return" | "break" | "continue" | "goto")
}

pub(crate) fn is_complex_part(word: &str) -> bool {
    matches!(word, "__real__" | "__imag__" | "__real" | "__imag")
}

/// Words that may stand before a name without being its type.
pub(crate) fn is_prefix(word: &str) -> bool {
    is_assembly(word) || is_complex_part(word) || matches!(word, "__extension__" | "__label__")
}
