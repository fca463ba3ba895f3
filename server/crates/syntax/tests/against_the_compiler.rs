//! The front end must preprocess, size and type code as the C compiler does.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parlens_syntax::ir::{ExprKind, StmtKind};
use parlens_syntax::{Files, Node, Options, SourceFile, Unit};

struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> Option<Arc<SourceFile>> {
        Some(SourceFile::new(path, std::fs::read(path).ok()?))
    }
}

/// The output and the log of `gcc`, which must accept the input.
fn gcc(flags: &[&str], input: &str) -> (String, String) {
    let mut command = Command::new("gcc");
    command.args(flags).args(["-x", "c", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{log}");
    (String::from_utf8(output.stdout).unwrap(), log)
}

fn parse(flag: &str, source: &str) -> Unit {
    let (prelude, log) = gcc(&[flag, "-E", "-dM", "-v"], "");
    let listed = log.lines().skip_while(|line| !line.starts_with("#include <")).skip(1);
    let system_folders = listed.map_while(|line| Some(line.strip_prefix(' ')?.into())).collect();
    Unit::parse(SourceFile::new("<stdin>", source), &Options { prelude, system_folders, ..Options::default() }, &Disk)
}

#[test]
fn tokens_are_those_of_the_compiler() {
    for flag in ["-O0", "-O2", "-D_GNU_SOURCE"] {
        let source = include_str!("macros.c");
        let (ours, theirs) =
            (parse(flag, source), Unit::parse_preprocessed(SourceFile::new("a.i", gcc(&[flag, "-E"], source).0)));
        let words = |unit: &Unit| unit.tokens.iter().map(|token| token.text.as_str()).collect::<Vec<_>>();
        let (ours, theirs) = (words(&ours), words(&theirs));
        let at = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count().saturating_sub(8);
        assert_eq!(ours[at..ours.len().min(at + 16)], theirs[at..theirs.len().min(at + 16)], "with {flag}");
    }
}

#[test]
fn constants_and_sizes_are_those_of_the_compiler() {
    let declarations = "#include <pthread.h>\n#include <stddef.h>\n#include <stdio.h>\n#include <sys/stat.h>\n\
        typedef int T; enum { A = 3, B, C = B * 2 }; struct s { char c; union { double d; short h[7]; }; T (*f)(T), *p[3]; };\n\
        int list[] = { 1, [5] = 2, 3 }; char text[] = \"a\\x41\\n\" \"b\"; long (*matrix)[C][2]; T *pointer; _Complex float z;\n";
    let expressions = "sizeof(struct s)|offsetof(struct s, p)|sizeof list|sizeof text|sizeof *matrix|sizeof((T)*pointer + 1L)|C\
        |sizeof(FILE)|sizeof(struct stat)|sizeof(pthread_mutex_t)|sizeof(z * 1.0)|sizeof(typeof(text[0] + text[1]))|sizeof(T (*[4])(void))\
        |-1 < 1u|(unsigned char)300|7 / -2|1 << 31 >> 31|0xFFFFFFFF + 1|4294967295 + 1|'\\377'|sizeof((short[]){ 1, 2, 3 })|(int)2.9";
    for expression in expressions.split('|') {
        let unit = parse("-O0", &format!("{declarations}long result = {expression};"));
        let value = unit.variables.last().unwrap().initializer.as_ref().and_then(|value| value.constant());
        let value = value.unwrap_or_else(|| panic!("{expression} is not folded"));
        gcc(
            &["-fsyntax-only", "-w"],
            &format!("{declarations}_Static_assert(({expression}) == {value}, \"{value}\");"),
        );
    }
}

#[test]
fn ambiguous_code_is_read_by_its_declarations() {
    let source = "typedef int T; int g(int), a[3], x;\n\
        int f(int *p, int n) { T * q; { int T = 2; T * x; (T) - x; } (T) * p; (a[1]) - 1; (g)(x); T (*r)[n]; x = (T) & n;\n\
        static void *to[] = { &&end }; goto *to[0]; end: switch (n) case 1 ... 3: return ({ _Atomic(int) k = 1; k; }); }";
    let unit = parse("-O0", source);
    let mut kinds = Vec::new();
    Node::Stmt(&unit.functions[0].body).each_stmt(&mut |stmt| match &stmt.kind {
        StmtKind::Expr(expr) => kinds.push(format!("{:?}", expr.kind).split(['(', ' ']).next().unwrap().to_string()),
        StmtKind::Declare(all) => {
            kinds.extend(all.iter().map(|one| unit.variable(one.variable.unwrap()).name.to_string()))
        }
        kind => assert!(!matches!(kind, StmtKind::Unreadable(..)), "{}", unit.text(stmt.tokens)),
    });
    assert_eq!(kinds, ["q", "T", "Binary", "Binary", "Cast", "Binary", "Call", "r", "Assign", "k", "Variable"]);
    assert!(!Node::Stmt(&unit.functions[0].body).any_expr(&|expr| matches!(expr.kind, ExprKind::Unknown(..))));
}

#[test]
fn a_span_leads_through_macros_to_what_the_user_wrote() {
    let unit = parse(
        "-O0",
        "#define LEFT(x, i) (x)[(i) - 1]\n#define SAME(x) x\nint a[9];\nint f(int i) { return LEFT(a, i) + SAME(2 * a[i]); }",
    );
    let mut texts = Vec::new();
    Node::Stmt(&unit.functions[0].body).each_expr(&mut |expr| {
        texts.extend(matches!(expr.kind, ExprKind::Index { .. }).then(|| unit.text(expr.tokens)))
    });
    assert_eq!(texts, ["LEFT(a, i)", "a[i]"]);
}
