//! The everyday furniture of C around an independent loop: checks, flags, callbacks, intrinsics, scratch space and cursors.

use super::variables::filling;
use crate::case::Part;
use crate::dice::Dice;

/// No run takes the path, but those of the near misses that go on after it.
pub fn failure(dice: &mut Dice) -> Part {
    let report =
        dice.pick(&["fprintf(stderr, \"%d\\n\", value);", "perror(\"case\");", "fputs(strerror(errno), stderr);"]);
    let (test, end) = dice.pick(&[
        ("value > 900", "exit(1);"),
        ("value > 900", "abort();"),
        ("value > 900", "die$(\"bad\", 2);"),
        ("value > 900", "FAIL$;"),
        ("value > 900", "die_elsewhere$();"),
        ("value > 40", "return tries$++;"),
        ("value > 40", "if (value < 900) return tries$++; exit(1);"),
    ]);
    let check = match dice.rarely(4) {
        true => format!("switch ({test}) {{ case 0: break; default: {end} }}"),
        false => format!("if ({test}) {{ {} {end} }}", if test.ends_with("900") { report } else { "" }),
    };
    let mut part = filling("path that ends the program", "out$[@] = checked$(numbers[@]);".into());
    part.above += &format!(
        "#define FAIL$ do {{ puts(\"failed\"); exit(3); }} while (0)\nstatic int tries$;\nvoid die_elsewhere$(void);\n\
         static void die$(const char *why, int status) {{ fputs(why, stderr); exit(status); }}\n\
         static int checked$(int value) {{ {check} return value * 2; }}"
    );
    part.elsewhere = "void die_elsewhere$(void) { fflush(stdout); exit(EXIT_FAILURE); }".into();
    part
}

pub fn dead_branch(dice: &mut Dice) -> Part {
    let (setting, stride) = (
        dice.pick(&["", "", "", "mode$ = 1;", "*(int *)&mode$ = 1;", "set_mode$();"]),
        dice.pick(&["1", "1", "0", "1 + @ % 2", "257"]),
    );
    let test = dice.pick(&[
        "step != 1",
        "(unsigned char)step == 1 && step > 1",
        "mode$",
        "mode$ > 0 || step < 1",
        "LEVEL$ > 1",
        "!(step - 1 == mode$)",
    ]);
    let mut part = filling("branch that cannot run", format!("put$(@, {stride});"));
    part.above += &format!(
        "#define LEVEL$ {}\n{} int mode$;\nvoid set_mode$(void);\nstatic int next$;\n\
         static void put$(int at, int step) {{ out$[at] = at; if ({test}) out$[at] = next$++; }}",
        dice.number(0..3),
        if setting.starts_with("set") { "extern" } else { dice.pick(&["static", ""]) }
    );
    part.elsewhere =
        if setting.starts_with("set") { "int mode$;\nvoid set_mode$(void) { mode$ = 1; }" } else { "" }.into();
    part.before_call = setting.into();
    part
}

pub fn flag(dice: &mut Dice) -> Part {
    let test = dice.pick(&["loud$", "loud$ > 1", "options$->loud", "level$", "loud$ && @ % 2", "!(loud$ == 0)"]);
    let action = dice.pick(&[
        "see(@);",
        "see(own$);",
        "see(sum$);",
        "own$ = kept$; kept$ = @;",
        "sum$ *= 2;",
        "kept$ = kept$ % 9 * 3 + @;",
        "note$(@);",
    ]);
    let work = "own$ = @ * 2; sum$ += own$ % 3; out$[@] = own$;";
    let body = match dice.number(0..4) {
        0 => format!("if ({test}) {{ {action} }}\n{work}"),
        1 => format!("{work}\nif_loud$(@);"),
        _ => format!("{work}\nif ({test}) {{ {action} }}"),
    };
    let mut part = filling("code behind a flag", body.replace("sum$ *= 2", "sum$ = sum$ % 99 * 2"));
    part.above += "struct options$ { int size, loud; };\nstatic int level$;\nstatic long kept$;\n\
        static void note$(int at) { kept$ = kept$ % 99 * 5 + at; }\nstatic void if_loud$(int at) { if (!level$) return; note$(at); }";
    part.before =
        "long own$ = 7, sum$ = 3; level$ = loud$; struct options$ given$ = {1, loud$}, *options$ = &given$;".into();
    part.after += "see(sum$); see(kept$);";
    part.with("int loud$", dice.pick(&[["0", "0", "2"], ["0", "1", "0"], ["0", "0", "0"]]))
}

pub fn callback(dice: &mut Dice) -> Part {
    let call = dice.pick(&["work$(@, 1.5, 0)", "(*work$)(@, 1.5, 0)", "table$.work(@, 1.5, 0)"]);
    let mut part = filling("call through a pointer", format!("out$[@] = {call};"));
    part.above += "static double pure$(int at, double by, char none) { return at * by; }\n\
        static double counting$(int at, double by, char none) { static int calls; return at + calls++; }";
    part.before = "struct { int size; double (*work)(int, double, char); } table$ = {1, work$};".into();
    part.with(
        "double (*work$)(int, double, char)",
        dice.pick(&[["pure$", "pure$", "counting$"], ["pure$"; 3], ["counting$", "pure$", "pure$"]]),
    )
}

pub fn vectors(dice: &mut Dice) -> Part {
    let (store, stride) = (dice.pick(&["_mm_storeu_ps", "_mm_storeu_ps", "_mm_store_ss"]), dice.pick(&[4, 4, 4, 3, 1]));
    let from = dice.pick(&["@ * 4", "@ * 4", "@ * 4 + 1"]);
    Part {
        kind: "vector intrinsics",
        above: "#ifdef __SSE__\n#include <xmmintrin.h>\n#endif\nstatic float lanes$[270];".into(),
        body: format!(
            "#ifdef __SSE__\n{store}(lanes$ + @ * {stride}, _mm_add_ps(_mm_loadu_ps(&lanes$[{from}]), _mm_set1_ps(@)));\n#endif"
        ),
        after: "see_bytes(lanes$, sizeof lanes$);".into(),
        ..Part::default()
    }
}

pub fn scratch(dice: &mut Dice) -> Part {
    let (above, before, buffer, free) = dice.pick(&[
        ("static long cells$[8];", "", "cells$", ""),
        ("long cells$[8] = {5, 6, 7, 8, 9};", "", "cells$", ""),
        ("", "long *cells$ = calloc(size$ + 2, sizeof *cells$);", "cells$", "free(cells$);"),
        ("static long *cells$;", "cells$ = calloc(8, sizeof *cells$);", "cells$", "free(cells$);"),
        (
            "struct state$ { int size; long *cells; };",
            "struct state$ state$ = {1, calloc(8, sizeof(long))};",
            "state$.cells",
            "free(state$.cells);",
        ),
        (
            "struct state$ { long *cells; int size; };",
            "struct state$ *state$ = malloc(sizeof *state$); state$->cells = calloc(8, sizeof(long));",
            "state$->cells",
            "free(state$->cells); free(state$);",
        ),
    ]);
    let fill = dice.pick(&[
        "for (int k = 0; k < size$; k++) BUFFER[k] = AT * k + 1;",
        "for (int k = 0; k < size$; k++) BUFFER[k] = AT * k + 1;",
        "for (int k = 0; k < 4; k++) BUFFER[k] = AT + k;",
        "for (int k = 1; k < size$; k++) BUFFER[k] = AT - k;",
        "for (int k = 0; k <= AT % size$; k++) BUFFER[k] = AT;",
        "for (int k = 0; k < size$; k++) if (AT % 5 != k) BUFFER[k] = AT;",
        "BUFFER[0] = AT; for (int k = 1; k < size$; k++) BUFFER[k] += AT;",
    ]);
    let reading = dice.pick(&[
        "for (int k = 0; k < size$; k++) out$[@] += BUFFER[k] * (k + 1);",
        "for (int k = 0; k < size$; k++) out$[@] += BUFFER[k];",
        "out$[@] = BUFFER[0] + BUFFER[3];",
        "out$[@] = BUFFER[(numbers[@] + 30) % size$];",
    ]);
    let mut part =
        filling("scratch space", format!("{}\n{reading}", fill.replace("AT", "(int)(@)")).replace("BUFFER", buffer));
    part.above += above;
    if above.contains("cells$") && !dice.rarely(3) {
        part.above += &format!(
            "\nstatic void fill$(int at, int size$) {{ {} }}",
            fill.replace("AT", "at").replace("BUFFER", buffer)
        );
        part.body = format!("fill$(@, size$);\n{}", reading.replace("BUFFER", buffer));
    }
    part.before = format!(
        "{before} {}",
        dice.pick(&["", "", "BUFFER[3] = 77;", "long *alias$ = BUFFER + 1;"]).replace("BUFFER", buffer)
    );
    let seen = if part.before.contains("alias") {
        "see(*alias$);"
    } else {
        dice.pick(&["", "", "see(BUFFER[1]); see(BUFFER[3]);"])
    };
    part.after += &format!("{} {free}", seen.replace("BUFFER", buffer));
    part.with("int size$", dice.pick(&[["4", "6", "2"], ["6", "6", "6"], ["5", "4", "4"]]))
}

pub fn cursor(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "*to$++ = @; for (int k = 0; k < shape$.width; k++) *to$++ = k + @;",
        "for (int k = 0; k < width$; k++) { *to$++ = @; *to$++ = k; }",
        "for (int row = 0; row < 2; row++) for (int k = 1; k <= width$; k++) *to$++ = row + k + @;",
        "for (int k = 0; k < width$; k++) if (@ % 2) *to$++ = 1; else *to$++ = k;",
        "for (int k = 0; k < width$; k++) { if (k == @ % 3) continue; *to$++ = k; }",
        "for (int k = 0; k < width$; k++) { *to$++ = k; if (numbers[@] > 9) to$++; }",
        "emit$(&to$, @); emit$(&to$, width$);",
    ]);
    let part = Part {
        kind: "cursor",
        above: "static long tape$[1400];\nstatic void emit$(long **to, long value) { *(*to)++ = value; }".into(),
        before: "long *to$ = tape$; struct { int height, width; } shape$ = {1, width$};".into(),
        body: body.into(),
        after: format!("see_bytes(tape$, sizeof tape$); {}", dice.pick(&["", "see(to$ - tape$);"])),
        ..Part::default()
    };
    part.with("int width$", dice.pick(&[["3", "0", "-2"], ["1", "4", "2"]]))
}

/// One call has ranges that overlap, or that only just do not.
pub fn overlap(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "to$[@] = from$[@] + 1;",
        "to$[@] = from$[@ + 1] + from$[63 - @];",
        "to$[@ * step$] = from$[@] + 2;",
        "for (int k = 0; k < step$; k++) to$[@ * step$ + k] = from$[k] + @;",
        "to$[-(long)(@)] = from$[@] * 2 % 99;",
    ]);
    let part = Part {
        kind: "pointers that may overlap",
        above: "static long pool$[900];".into(),
        before: "for (int k = 0; k < 900; k++) pool$[k] = k;".into(),
        body: body.into(),
        after: "see_bytes(pool$, sizeof pool$);".into(),
        ..Part::default()
    };
    let near = dice.pick(&["pool$ + 299", "pool$ + 301", "pool$ + 236", "pool$ + 237", "pool$ + 363", "pool$ + 364"]);
    part.with("long *to$", ["pool$ + 300"; 3])
        .with("const long *from$", ["pool$", near, "pool$ + 800"])
        .with("int step$", dice.pick(&[["1", "2", "3"], ["2", "1", "1"]]))
}
