//! Whether the bundled `tm.h` can be used in a file without a clash of names.

use parlens_syntax::Name;

use super::body::Body;
use super::catalogue::Transactions;

/// The words of `stm.h` that a macro would replace, keywords and names with the library's prefix aside.
const WORDS: &str = "always_inline at bits block checkpoint cold direct jmp_buf layout loaded lock locks longjmp may_alias \
    newest next noinline noreturn owner pointer read_end read_next registers retry room self setjmp site size size_t \
    stack stripe uint8_t uint16_t uint32_t uint64_t uintptr_t unused value malloc free";

/// The words that the macros of `stm.h` bring into the code that uses them.
const EXPANDED: &str = "bits checkpoint registers setjmp uint64_t value";

/// What `stdlib.h`, `setjmp.h` and `stdint.h` declare, as far as a program may have the name for a thing of its own.
const DECLARED: &str = "abort abs alloca atof atoi atol bsearch calloc div div_t drand48 exit free getenv initstate labs \
    ldiv llabs lrand48 malloc mkstemp putenv qsort rand rand_r random realloc realpath select setenv setstate srand srand48 \
    srandom strtod strtol strtoul system valloc longjmp setjmp jmp_buf uint ulong ushort u_int u_long u_char id_t key_t \
    mode_t size_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t";

impl Transactions<'_, '_> {
    /// A name of the file that clashes with the header. `is_included` is for a file that has it already.
    pub(crate) fn clash_with_header(&self, body: &Body, is_included: bool) -> Option<&'static str> {
        let unit = body.unit;
        let is_own = |word: &&str| {
            let Some(name) = Name::from_existing(word) else { return false };
            let is_type = (word.ends_with("_t") || word.starts_with('u') || word.ends_with("_buf"))
                && unit.tokens.iter().any(|token| token.text == name)
                && !unit.variables.iter().any(|variable| variable.name == name);
            let is_global =
                |variable: &parlens_syntax::ir::Variable| variable.name == name && variable.defined_globally;
            (is_type
                || unit.functions.iter().any(|function| function.name == name)
                || unit.variables.iter().any(is_global))
                && !unit.files_where_system(true).any(|file| file.tokens().iter().any(|token| token.text == name))
        };
        let words = if is_included { EXPANDED } else { WORDS };
        let replaced = self.macro_among(body.id.unit, words.split_whitespace());
        replaced.or_else(|| DECLARED.split_whitespace().find(is_own).filter(|_| !is_included))
    }
}
