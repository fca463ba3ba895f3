//! Which flags of a command line change what a C file means.
//!
//! A compiler takes such flags in many spellings, which are first brought to one. A flag that is known
//! neither to be modelled nor to be harmless is kept, so that the analysis can name it.

use std::path::Path;

use parlens_syntax::Dialect;

use crate::argument::{Argument, PREPROCESSOR_FLAGS};

/// How deep response files may name one another, and how large one may be.
const RESPONSE_DEPTH: usize = 8;
const RESPONSE_BYTES: u64 = 16 << 20;

const LONG_FORMS: [(&str, &str); 8] = [
    ("--define-macro", "-D"),
    ("--undefine-macro", "-U"),
    ("--include-directory", "-I"),
    ("--include-directory-after", "-idirafter"),
    ("--include", "-include"),
    ("--imacros", "-imacros"),
    ("--std", "-std="),
    ("-target", "--target="),
];

/// In these lists a final `*` stands for any ending. The first has the flags that change the predefined
/// macros, and cannot make a compiler run or load anything.
const SHAPING: &str = "-ansi -pthread -fopenmp -ffast-math -fno-fast-math -ffinite-math-only -fno-finite-math-only \
    -funsigned-char -fsigned-char -fno-unsigned-char -fno-signed-char -fno-inline -nostdinc -undef -fgnu89-inline -fPIC \
    -ffreestanding -std=* -O* -march=* -mavx* -msse* -mssse3 -mfma* -mbmi* -mpopcnt -mf16c -maes -mno-avx* -mno-sse*";

const MODELLED: &str = "-fshort-enums -fno-short-enums -fwrapv -fno-wrapv -fstrict-overflow -fno-strict-overflow \
    -fstrict-aliasing -fno-strict-aliasing";

/// The `-f` flags, with or without `no-`, that leave the meaning of a program as it is.
const HARMLESS: &str = "pic PIC pie PIE plt common lto* fat-lto* use-* plugin* pass-plugin* builtin* hosted asm blocks \
    omit-frame* inline* unroll* peel* tree-* ipa-* loop-* graphite* vect* slp-* sched* gcse* align-* prefetch* tracer \
    web split-* reorder-* rename-* expensive-* strength-* force-* caller-* defer-* delete-* optimize-* modulo-* \
    predictive-* unswitch* variable-* ivopts ira-* peephole* toplevel-* unit-at-a-time whole-program jump-tables \
    merge-* strict-* stack-* cf-protection* zero-* trivial-auto-* hardened sanitize* profile* test-coverage coverage* \
    auto-profile* branch-* diagnostics* color-* caret-* message-* show-* max-errors* error-limit* ansi-escape* \
    elide-* macro-* file-prefix* debug-* var-tracking* dwarf* standalone-debug limit-debug* eliminate-* ident record-* \
    dump-* opt-info* save-* time-* verbose-asm syntax-only crash-* analyzer* visibility* function-sections \
    data-sections semantic-interposition tls-* addrsig integrated-* canonical-* working-directory random-seed* pch-* \
    exceptions rtti unwind-* asynchronous-* non-call-* permissive dollars-* gnu-* gnu89-inline keep-* input-charset* \
    openmp* openacc* math-errno trapping-math rounding-math signaling-nans signed-zeros associative-math \
    reciprocal-math unsafe-math* honor-* approx-func fp-* float-store excess-precision* cx-* lax-vector* \
    signed-bitfields freestanding wrapv-pointer tabstop* track-macro* deps-* modules-ts module-mapper*";

/// Other flags that change sizes, layouts or arithmetic, or that name what is not read.
const UNMODELLED: &str = "-m16 -m31 -m32 -mx32 -mabi=ilp32* -mlong-double-64 -mms-bitfields -malign-double -mpc32 -mpc64 \
    -mbig-endian -fno-signed-bitfields -trigraphs -traditional* -iprefix* -iwithprefix* -I- -Xclang @*";

/// What `-Xclang` may pass on without changing the meaning of the source.
const HARMLESS_FOR_CLANG: &str =
    "-load -plugin* -add-plugin -include-pch -emit-pch -analyzer* -disable-* -no-* -W* -O*";

fn is_listed(list: &str, flag: &str) -> bool {
    list.split(' ').any(|entry| entry.strip_suffix('*').map_or(entry == flag, |start| flag.starts_with(start)))
}

/// Puts the words of each `@file` in its place. One that cannot be read stays.
pub fn with_response_files(words: &[String], folder: &Path) -> Vec<String> {
    fn expand(words: &[String], folder: &Path, open: &mut Vec<String>) -> Vec<String> {
        let mut expanded = Vec::new();
        for word in words {
            let read = |name: &str| {
                let path = folder.join(name);
                path.metadata().ok().filter(|about| about.is_file() && about.len() <= RESPONSE_BYTES)?;
                shlex::split(&String::from_utf8_lossy(&std::fs::read(path).ok()?))
            };
            match word.strip_prefix('@').filter(|_| open.len() < RESPONSE_DEPTH && !open.contains(word)).and_then(read)
            {
                Some(listed) => {
                    open.push(word.clone());
                    expanded.extend(expand(&listed, folder, open));
                    open.pop();
                }
                None => expanded.push(word.clone()),
            }
        }
        expanded
    }
    expand(words, folder, &mut Vec::new())
}

/// The arguments in their short forms. Those passed on to the preprocessor come last, as they reach it.
fn plain(words: &[String]) -> Vec<Argument> {
    let (mut own, mut passed, mut words) = (Vec::new(), Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        if let Some(list) = word.strip_prefix("-Wp,") {
            passed.extend(list.split(',').map(String::from));
        } else if word == "-Xpreprocessor" {
            passed.extend(words.next().cloned());
        } else if word == "-Xclang" {
            match words.next().filter(|inner| !is_listed(HARMLESS_FOR_CLANG, inner)) {
                Some(inner) if !inner.starts_with('-') || is_listed("-D* -U* -I* -i* -f* -std=*", inner) => {
                    passed.push(inner.clone())
                }
                inner => own.extend(inner.into_iter().flat_map(|inner| [word.clone(), inner.clone()])),
            }
        } else if let Some((_, short)) = LONG_FORMS.iter().find(|form| form.0 == name) {
            own.push(format!("{short}{}", value.or_else(|| words.next().map(String::as_str)).unwrap_or_default()));
        } else {
            own.push(match name {
                "-fopenmp" => name.into(),
                "--ansi" => "-ansi".into(),
                _ => word.clone(),
            });
        }
    }
    let passed = if passed.is_empty() { Vec::new() } else { plain(&passed) };
    [Argument::parse(&own), passed].concat()
}

fn shapes_toolchain(argument: &Argument) -> bool {
    let Argument::Flag(flag, None) = argument else { return false };
    flag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-=._+".contains(&byte)) && is_listed(SHAPING, flag)
}

/// Whether an argument may change what the source means, in a way that the analysis does not follow.
pub fn is_unmodelled(argument: &Argument) -> bool {
    let (Argument::Flag(flag, _) | Argument::Input { path: flag, .. }) = argument;
    if let Some(target) = flag.strip_prefix("--target=") {
        return !(target.starts_with(std::env::consts::ARCH) && target.contains("linux") && !target.ends_with("32"));
    }
    let is_known = |name: &str| {
        is_listed(SHAPING, flag) || is_listed(MODELLED, flag) || is_listed(HARMLESS, name.trim_start_matches("no-"))
    };
    is_listed(UNMODELLED, flag) || flag.strip_prefix("-f").is_some_and(|name| !is_known(name))
}

/// The flags of a command line that affect how a file is read.
pub fn reading_flags(words: &[String]) -> Vec<String> {
    let is_modelled = |flag: &str| PREPROCESSOR_FLAGS.contains(&flag) || is_listed(MODELLED, flag);
    let reads = |argument: &&Argument| {
        shapes_toolchain(argument) || argument.flag().is_some_and(is_modelled) || is_unmodelled(argument)
    };
    plain(words).iter().filter(reads).flat_map(Argument::words).collect()
}

/// The flags that change what [`crate::compiler::toolchain`] reports. Only these are ever passed on from
/// a project's files without an explicit command.
pub fn toolchain_flags(words: &[String]) -> Vec<String> {
    plain(words).iter().filter(|argument| shapes_toolchain(argument)).flat_map(Argument::words).collect()
}

/// The dialect that these flags select, with a compiler that predefines these macros.
pub(crate) fn dialect(arguments: &[Argument], macros: &str) -> Dialect {
    let last = |on: &str, off: &str| {
        let mut flags = arguments.iter().rev().filter_map(Argument::flag);
        flags.find(|flag| is_listed(on, flag) || is_listed(off, flag)).map(|flag| is_listed(on, flag))
    };
    let defines = |start: &str| macros.contains(&format!("#define {start}"));
    let mut dialect = Dialect::default();
    dialect.unsigned_char = last("-funsigned-char -fno-signed-char", "-fsigned-char -fno-unsigned-char")
        .unwrap_or(defines("__CHAR_UNSIGNED__ "));
    dialect.short_enums = last("-fshort-enums", "-fno-short-enums") == Some(true);
    dialect.wraps = last("-fwrapv -fno-strict-overflow", "-fno-wrapv") == Some(true);
    dialect.loose_aliasing = last("-fno-strict-aliasing", "-fstrict-aliasing") == Some(true);
    dialect.finite_math = defines("__FINITE_MATH_ONLY__ 1");
    dialect.is_c89 = defines("__STDC__ ") && !defines("__STDC_VERSION__ 20") && !defines("__STDC_VERSION__ 1999");
    let flag = arguments.iter().find(|argument| is_unmodelled(argument));
    let is_narrow = defines("__SIZEOF_LONG__ 4") || defines("__SIZEOF_POINTER__ 4");
    dialect.unmodelled = match flag.map(|argument| argument.words().join(" ")) {
        Some(flag) if flag.starts_with('@') => Some(format!("the flags in `{flag}`, which could not be read")),
        Some(flag) => Some(format!("`{flag}`, whose effect is not modelled")),
        None => is_narrow.then(|| "a compiler for a 32-bit target, which is not modelled".into()),
    };
    dialect
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn flags_that_load_code_are_never_passed_on() {
        let line = words("-O2 -fplugin=x.so -B bin -wrapper w -Xclang -load -specs=s -std=c99 -DN=1 -I inc -o a.o a.c");
        assert_eq!(toolchain_flags(&line), ["-O2", "-std=c99"]);
        assert_eq!(reading_flags(&line), ["-O2", "-std=c99", "-D", "N=1", "-I", "inc"]);
        assert!(toolchain_flags(&words("@more -Xclang -Os,x -Wp,-plugin,-wrapper -fopenmp-x=y")).is_empty());
    }

    #[test]
    fn every_spelling_comes_out_alike() {
        for (line, plain) in [
            ("-Wp,-MD,a.d,-DA=1,-UB -DC", "-D C -D A=1 -U B"),
            ("-Xpreprocessor -D -Xpreprocessor A -Xpreprocessor -fopenmp", "-D A -fopenmp"),
            ("-Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h", "-include a.h"),
            ("--include=a.h --include b.h --define-macro=A=1 --std c99", "-include a.h -include b.h -D A=1 -std=c99"),
            ("-fopenmp=libomp -fno-omit-frame-pointer -fshort-enums -m64 -m32", "-fopenmp -fshort-enums -m32"),
            ("-fpack-struct=2 -Xclang -triple @absent", "-fpack-struct=2 -Xclang -triple @absent"),
        ] {
            assert_eq!(reading_flags(&words(line)), words(plain));
            assert_eq!(reading_flags(&words(plain)), words(plain));
        }
    }
}
