//! Reads the C text of a unit test.

use std::path::Path;
use std::sync::Arc;

use parlens_syntax::{Files, Options, SourceFile, Unit};

use crate::facts::identity::{LoopRef, Naming};
use crate::facts::program::{Member, Program};

const PREDEFINED: [&str; 6] =
    ["__GNUC__ 12", "__ATOMIC_RELAXED 0", "__linux__", "__x86_64__", "__SIZEOF_POINTER__ 8", "RAND_MAX 32767"];
const LIBRARY: &str = "typedef struct stream FILE; extern FILE *stdout;
    int fprintf(FILE *, const char *, ...), printf(const char *, ...), puts(const char *), rand(void);
    void *malloc(unsigned long), *calloc(unsigned long, unsigned long), free(void *), exit(int), abort(void);
    typedef long sigjmp_buf[25], jmp_buf[25], intptr_t; typedef unsigned long size_t, uint64_t, uintptr_t;";

/// The runtime's own headers, and a few of the library's declarations under any other name.
pub(crate) struct Headers;

impl Files for Headers {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let text = match path.strip_prefix("/system").ok()?.to_str()? {
            "tm.h" => include_str!("../../../../stm-runtime/include/tm.h"),
            "stm.h" => include_str!("../../../../stm-runtime/include/stm.h"),
            _ => LIBRARY,
        };
        Some(SourceFile::new(path, text))
    }
}

pub(crate) fn members(text: &str) -> [Member; 1] {
    let options = Options {
        prelude: String::from_iter(PREDEFINED.map(|line| format!("#define {line}\n"))),
        system_folders: vec!["/system".into()],
        ..Options::default()
    };
    [Member { unit: Arc::new(Unit::parse(SourceFile::new("/a.c", text), &options, &Headers)), linked_as: None }]
}

/// Calls `ask` with the first loop of the last function in `text`.
pub(crate) fn with_loop<T>(text: &str, ask: impl for<'a> FnOnce(&Naming<'_, 'a>, LoopRef<'a>) -> T) -> T {
    let members = members(text);
    let program = Program::new(&members);
    let naming = Naming::new(&program, Path::new("/"));
    ask(&naming, naming.loops(*program.functions().last().unwrap())[0])
}
