//! A unit that is revised after each of many random edits equals one that is parsed afresh.

use std::sync::Arc;

use parlens_syntax::{Options, SourceFile, Unit};

const PROGRAM: &str = r#"
#define SIZE 8
#define CHECK(x) ((x) ? 0 : fail(#x, __FILE__, __LINE__))
struct late; extern int table[]; int shared, other; typedef long count;
int fail(const char *, const char *, int);
static int first(struct late *p, int n) {
    int i, sum = 0; /* é😀 */
    for (i = 0; i < SIZE; i++) sum += table[i] + n;
    return sum;
}
#undef SIZE
#define SIZE 16
struct late { int a; char pad[sizeof(missing)]; }; int table[SIZE]; int *anchor = &other;
int second(int n, double rows[n][n]) {
    static int *kept = &shared;
    struct own { count c; } own = {1};
#ifdef _OPENMP
    n++;
#else
    n--;
#endif
    #pragma omp parallel for
    for (int i = 0; i < n; i++) rows[i][0] = own.c + first(0, i);
    return CHECK(n > 0);
}
#if 0
int unused(void) {
#ifdef X
    return 1;
#endif
}
#endif
// A comment between functions.
typedef char later[sizeof(missing)]; enum { LAST = 3 }; int after;
int third(struct late *p, int m) {
    later text; double line[m]; struct inner { int b; } *q = 0;
    CHECK(p->a);
#if SIZE < 9
#define LAST 4
#endif
    #pragma omp simd
    for (int j = 0; j < m; j++) line[j] = p->pad[j] + text[j] + q->b + after;
    return LAST + SIZE;
}
"#;

const INSERTIONS: &[&str] = &[
    " ",
    "\n",
    "\r\n",
    "/* 😀 */",
    "x",
    "1",
    ";",
    "(",
    ")",
    "{",
    "}",
    "\"",
    "//",
    "\\\n",
    " int added = SIZE; ",
    " anchor = &shared; ",
    " after++; ",
    " later t; ",
    " p->a = LAST; ",
    " CHECK(n); ",
    " struct fresh { int z; } f; ",
    " sizeof table; ",
    "\n#pragma omp barrier\n",
    "\n#if SIZE > 9\n n = 2;\n#endif\n",
    " double v[n]; v[0] = 1; ",
    "\n#define n m\n",
    " extern int after; ",
    " n = __LINE__ + 1; ",
];

fn described(unit: &Unit) -> String {
    let Unit { tokens, pragmas, problems, openmp_only, variables, functions, records, .. } = unit;
    format!("{:?}", (tokens, pragmas, problems, openmp_only, variables, functions, records))
}

#[test]
fn a_revised_unit_equals_a_fresh_one() {
    let (options, files) = (Options::default(), Vec::<Arc<SourceFile>>::new());
    let parse = |text: &str| Unit::parse(SourceFile::new("/a.c", text), &options, &files);
    let (mut rng, mut revised) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..std::env::var("PARLENS_EDITS").map_or(60, |edits| edits.parse::<u32>().unwrap() / 8) {
        let mut text = PROGRAM.to_string();
        let mut unit = parse(&text);
        for _ in 0..8 {
            let after_statement = rng.bool();
            let fits = |&(_, character): &(usize, char)| !after_statement || character == '\n';
            let places: Vec<usize> = text.char_indices().filter(fits).map(|(at, _)| at).collect();
            let start = places[rng.usize(..places.len())];
            let removed = if rng.u8(..4) == 0 { rng.usize(..12) } else { 0 };
            let end = start + text[start..].chars().take(removed).map(char::len_utf8).sum::<usize>();
            text.replace_range(start..end, if removed > 6 { "" } else { INSERTIONS[rng.usize(..INSERTIONS.len())] });
            let Some(next) = unit.revised(SourceFile::new("/a.c", &*text), &options) else {
                unit = parse(&text);
                continue;
            };
            let (own, fresh) = (described(&next), described(&parse(&text)));
            let differing = own.split('{').zip(fresh.split('{')).enumerate().find(|(_, (own, fresh))| own != fresh);
            assert!(own == fresh, "{differing:?} after an edit at byte {start} of:\n{text}");
            (unit, revised) = (next, revised + 1);
        }
    }
    assert!(revised > 120, "only {revised} edits were revisions");
}

#[test]
fn a_statement_typed_among_members_ends_the_parse_and_spares_the_rest() {
    for stray in ["{ int z; }", "return 1;", "if"] {
        let text = format!("struct s {{ int a; {stray} int b; }}; int f(void) {{ return 0; }}");
        let unit = Unit::parse(SourceFile::new("/a.c", text), &Options::default(), &Vec::new());
        assert_eq!((unit.functions.len(), unit.records[0].size), (1, None));
    }
}
