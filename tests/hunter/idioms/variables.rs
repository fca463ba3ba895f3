//! Variables that iterations reuse or step, and names that an edit may collide with.

use crate::case::Part;
use crate::dice::{Dice, INTEGERS};

/// A part that fills `out$` with one number for each iteration.
pub fn filling(kind: &'static str, body: String) -> Part {
    Part {
        kind,
        above: "static long out$[64];\n".into(),
        body,
        after: "see_bytes(out$, sizeof out$);\n".into(),
        ..Part::default()
    }
}

pub fn private_scalar(dice: &mut Dice) -> Part {
    let (ty, set) = (dice.arithmetic_type(), format!("last$ = {} % 100 + 100;", dice.small(2)));
    let set = dice.perhaps(set);
    let body = if dice.rarely(8) {
        format!("sum$ += (long)last$ % 9;\n{set}")
    } else {
        format!("{set}\nsum$ += (long)last$ % 9;")
    };
    let part = Part {
        kind: "private scalar",
        before: "long sum$ = 0;".into(),
        body,
        after: "see(sum$);".into(),
        ..Part::default()
    };
    match dice.number(0..6) {
        0 | 1 => Part {
            kind: "value read by a caller",
            above: format!("{} {ty} last$;", dice.pick(&["static", ""])),
            before_call: "last$ = 3;".into(),
            after_call: "see(last$);".into(),
            in_table: dice.rarely(2),
            ..part
        },
        roll => Part {
            before: format!("long sum$ = 0; {ty} last$ = 3;"),
            after: if roll < 4 { "see(sum$); see(last$);" } else { "see(sum$);" }.into(),
            ..part
        },
    }
}

pub fn private_aggregate(dice: &mut Dice) -> Part {
    let value = dice.small(1);
    let (declaration, set, used) = match dice.number(0..6) {
        0 => (
            "struct { const int scale; long value; } own$ = {3, 0};",
            format!("own$.value = {value};"),
            "own$.value * own$.scale",
        ),
        1 => (
            "struct narrow own$ = {1, 2, 3};",
            format!("own$.{} = {value};", dice.pick(&["low", "rest"])),
            "own$.low + own$.rest",
        ),
        2 => (
            "union { int whole; char low; } own$ = {1000};",
            format!("own$.{} = {value};", dice.pick(&["low", "whole"])),
            "own$.whole",
        ),
        3 => {
            let more = dice.pick(&["", "", "own$[strlen(own$)] = '+';", "strcat(own$, \"x\");"]);
            ("char own$[24] = \"\";", format!("sprintf(own$, \"%d\", {value}); {more}"), "strlen(own$)")
        }
        _ => {
            let limit = dice.pick(&["4", "4", "3", "(int)@ % 5", "(unsigned)@ % 2 + 3"]);
            let used = dice.pick(&["own$[0] + own$[3]", "own$[@ % 4]", "own$[fields[@].low / 2]"]);
            ("int own$[4] = {1, 2, 3, 4};", format!("for (int j = 0; j < {limit}; j++) own$[j] = j + {value};"), used)
        }
    };
    let mut part = filling(
        "private struct or array",
        format!(
            "{}\nout$[@] = {used};",
            if dice.rarely(6) { format!("if ({}) {{ {set} }}", dice.condition()) } else { set }
        ),
    );
    part.before = declaration.into();
    if dice.rarely(2) {
        part.after += &format!("see({});", used.replace('@', "1"));
    }
    part
}

pub fn escaping_address(dice: &mut Dice) -> Part {
    let update = dice.pick(&["own$ = @;", "own$ += @;"]);
    let (escape, shown) = dice.pick(&[
        ("kept$[@].at = &own$;", "kept$[1].at == &own$"),
        ("kept$[@] = (struct holder$){&own$};", "kept$[1].at == &own$"),
        ("out$[@] = (long)&own$ - (long)home$;", "0"),
        ("out$[@] = &own$ == home$;", "0"),
        ("last$ = &own$;", "last$ == &own$"),
        ("{ struct holder$ near = {&own$}; kept$[@] = near; }", "kept$[1].at == &own$"),
        ("keep$(&kept$[@], &own$);", "kept$[1].at == &own$"),
        ("{ long *near = &own$; *near += 1; }", "own$"),
    ]);
    let mut part = filling("address that escapes", format!("{update}\n{escape}"));
    part.above += "struct holder$ { long *at; };\nstatic void keep$(struct holder$ *to, long *at) { to->at = at; }";
    part.before = "long own$ = 0, *last$ = 0; struct holder$ kept$[64] = {0};".into();
    if escape.contains("home$") {
        part.before += " long *home$ = &own$;";
    }
    part.after += &format!("see({shown});");
    part
}

/// The last iteration that passes a test, which reaches it by a detour.
pub fn last_chosen(dice: &mut Dice) -> Part {
    let test = dice.pick(&["wanted$", "@ == 3", "numbers[@] > 60", "@ < 9"]);
    let (kind, detour) = dice.pick(&[
        ("pointer or null", "int *chosen = # ? numbers : NULL; if (chosen)"),
        ("pointer or null", "int *chosen = NULL; if (#) chosen = numbers; if (chosen != NULL)"),
        ("one of two reals", "double chosen = # ? 1.0 : 2.0; if (chosen < 1.5)"),
        ("one of two strings", "const char *chosen = # ? \"y\" : \"n\"; if (*chosen == 'y')"),
        (
            "value out of an inner loop",
            "__label__ found; int j; for (j = 0;; j++) if (j || #) goto found; found: if (j == 0)",
        ),
        ("chosen iteration", "if (#)"),
    ]);
    let body = format!("{{ {} last$ = @; }}", detour.replace('#', test));
    Part { kind, before: "int last$ = -1;".into(), body, after: "see(last$);".into(), ..Part::default() }
        .with("int wanted$", ["1", "0", "1"])
}

pub fn linear(dice: &mut Dice) -> Part {
    let (ty, step) =
        (dice.pick(&["int", "long", "unsigned", "size_t", "short", "long"]), dice.pick(&["1", "-1", "2", "-2", "by$"]));
    let (kind, declaration, body, shown) = match dice.number(0..5) {
        0 => ("linear", "int *at$ = out$ + 512;".into(), format!("*at$ = @; at$ += {step};"), "at$ - out$"),
        1 => {
            let body = format!("out$[at$ >> 24] = @; at$ += 1u << {};", dice.pick(&[24, 26, 27, 30]));
            ("wrapping subscript", "unsigned at$ = 0;".into(), body, "at$")
        }
        2 => ("linear", "long at$ = 0;".into(), "out$[@] = at$ >> 20; at$ += 1000000000;".into(), "at$"),
        3 => ("linear", format!("{ty} at$ = 0;"), "for (int j = 0; j < by$; j++) out$[at$++] = @;".into(), "at$"),
        _ => ("linear", format!("{ty} at$ = 512;"), format!("out$[at$] = @; at$ += {step};"), "at$"),
    };
    let after = format!("see_bytes(out$, sizeof out$); see({});", if dice.rarely(2) { shown } else { "0" });
    Part { kind, above: "static int out$[1024];".into(), before: declaration, body, after, ..Part::default() }
        .with("int by$", ["3", "-2", "1"])
}

pub fn walker(dice: &mut Dice) -> Part {
    let (ty, value) = (dice.pick(&INTEGERS), dice.small(1));
    let (kind, body) = dice.pick(&[
        ("walking pointer", "*at$ = *at$ % 9 + #;"),
        ("walking pointer", "at$[0] = at$[1] % 9 + #;"),
        ("else before a star", "if (numbers[@] > 0) *at$ = 1; else*at$ = #;"),
        ("captured name", "for (int i = 0; i < 3; i++) *at$ = *at$ % 9 + i;"),
        ("captured name", "{ int from = 2; *at$ = from; }"),
        ("branch of another build", "#ifdef __clang__\n*at$ = 1;\n#else\n*at$ = #;\n#endif"),
        ("branch of another build", "*at$ = 2;\n#ifdef _OPENMP\n*at$ = *at$ + 0 * #;\nat$[0] = 2;\n#endif"),
    ]);
    Part {
        kind,
        above: format!("static {ty} out$[400];"),
        before: format!("{ty} *at$ = out$;"),
        step: dice.pick(&[", at$++", ", at$++", ", at$ += 2"]).into(),
        body: body.replace("#;", &format!("{value};")),
        after: format!("see_bytes(out$, sizeof out$); see({});", dice.pick(&["at$ - out$", "0"])),
        ..Part::default()
    }
}

/// Text that gcc and clang read differently.
pub fn other_build(dice: &mut Dice) -> Part {
    let condition = dice.pick(&[
        "#ifdef __clang__",
        "#if defined(__clang__) && __clang_major__ > 3",
        "#if __GNUC__ < 5",
        "#ifdef __GNUC__",
    ]);
    let mut part = filling("branch of another build", "wide$[@ + BACK$] = wide$[@] % 50 + 1;".into());
    part.above += &format!("static int wide$[65];\n{condition}\n#define BACK$ 1\n#else\n#define BACK$ 0\n#endif");
    part.after += "see_bytes(wide$, sizeof wide$);";
    part
}

pub fn named_like_a_clause(dice: &mut Dice) -> Part {
    let (name, rest) = dice.pick(&[
        ("private", " static"),
        ("reduction", "(x) x"),
        ("max", " 100"),
        ("max", "(a, b) MAX(a, b)"),
        ("linear", " 1"),
        ("parallel", " 1"),
        ("schedule", "(x) 0"),
        ("dynamic", " 2"),
        ("collapse", "(x) x"),
        ("atomic", " _Atomic"),
    ]);
    Part {
        kind: "macro named like a clause",
        above: format!("#undef {name}\n#define {name}{rest}"),
        below: format!("#undef {name}"),
        before: "int top$ = 0, own$;".into(),
        body: "own$ = numbers[@];\nif (own$ > top$) top$ = own$;".into(),
        after: "see(top$);".into(),
        ..Part::default()
    }
}
