//! Calls: into the C library, into another file, and through pointers.

use super::variables::filling;
use crate::case::Part;
use crate::dice::Dice;

pub fn library(dice: &mut Dice) -> Part {
    let value = dice.small(1);
    match dice.number(0..7) {
        0 | 1 => {
            let call = dice.pick(&[
                "sqrt(40.0 - @)",
                "log(45.0 - @)",
                "fabs(40.0 - @)",
                "strtol(@ > 40 ? \"99999999999999999999\" : \"1\", NULL, 10)",
            ]);
            let mut part = filling(
                "errno",
                format!("{{ double result = {call}; out$[@] = result > 2 && result < 99 ? result * 8 : 0; }}"),
            );
            match dice.number(0..3) {
                0 => (part.before, part.after) = ("errno = 0;".into(), "see(errno);".into()),
                1 => (part.before_call, part.after_call) = ("errno = 0;".into(), "see(errno);".into()),
                _ => {}
            }
            part
        }
        2 => Part {
            after: "see(trapped());".into(),
            ..filling("function trusted for its name", format!("trap({value});"))
        },
        3 => {
            let (length, offset) =
                (dice.pick(&["8", "8", "9", "sizeof(long)"]), dice.pick(&["@ * 8", "@ * 8", "@ * 4"]));
            let mut part = filling("bytes", format!("memset((char *)wide$ + {offset}, {value}, {length});"));
            part.above += "static long wide$[65];";
            part.after += "see_bytes(wide$, sizeof wide$);";
            part
        }
        4 => filling(
            "allocation",
            format!(
                "{{ int *own = malloc(2 * sizeof *own); if (!own) exit(1); own[1] = {value}; out$[@] = own[1]; free(own); }}"
            ),
        ),
        5 => {
            let mut part = filling("seeded generator", "out$[@] = rand_r(&seed$);".into());
            part.before = "unsigned seed$ = 1;".into();
            if !dice.rarely(3) {
                part.body.insert_str(0, "seed$ = @;\n");
            }
            part
        }
        _ => {
            let body = "{ unsigned seed = @; if (draw$(&seed) > top$) top$ = draw$(&seed); out$[@] = seed; }";
            let mut part = filling("call with an effect in a maximum", body.into());
            part.above += "static int draw$(unsigned *seed) { return (*seed = *seed * 69069 + 1) >> 20; }";
            (part.before, part.after) = ("int top$ = 0;".into(), part.after + "see(top$);");
            part
        }
    }
}

pub fn stack(dice: &mut Dice) -> Part {
    let length = dice.pick(&["9", "900", "3000000"]);
    if dice.rarely(4) {
        let body = "{ char *own = alloca(16); memset(own, @ + 1, 16); kept$[@] = own; }";
        let after = "see(0); if (kept$[1]) see_bytes(kept$[1], 16); if (kept$[40]) see_bytes(kept$[40], 16);";
        return Part {
            kind: "alloca",
            before: "char *kept$[64] = {0};".into(),
            body: body.into(),
            after: after.into(),
            ..Part::default()
        };
    }
    let own = dice.pick(&["char own[#];", "char own[length];", "char *own = alloca(length);"]).replace('#', length);
    let mut part = filling("arrays of a callee", format!("out$[@] = deep$(@, {});", dice.pick(&[length, "length$"])));
    part.above += "int deep$(int value, int length);";
    // Every page is touched, so that the guard page of a thread's stack is.
    part.elsewhere = format!(
        "int deep$(int value, int length) {{\n    {own}\n    int at = length - 1;\n    while (at >= 0) own[at] = value, at -= 2048;\n    return own[length - 1] + own[(length - 1) % 2048];\n}}"
    );
    part.with("int length$", [length; 3])
}

pub fn search(dice: &mut Dice) -> Part {
    let inside = dice.pick(&[
        "for (int j = 0;; j++) if (value < 16 * j + 16) return j;",
        "int j = 0; while (value >= 16 * j + 16) j++; return j;",
        "for (int j = 0; j < 3; j++) if (value < 16 * j + 16) return j; return 3;",
    ]);
    Part {
        kind: "single return in a search",
        above: format!("static int bucket$(int value) {{ {inside} }}"),
        before: "int seen$[4] = {0};".into(),
        body: format!("seen$[bucket$(@)] = {};", dice.pick(&["1", "@"])),
        after: "see_bytes(seen$, sizeof seen$);".into(),
        ..Part::default()
    }
}

pub fn through_pointer(dice: &mut Dice) -> Part {
    let (pure, counting) = (
        "static int work$(int value) { return value * 3; }",
        "static int work$(int value) { static int calls; return value + calls++; }",
    );
    let (here, there) = dice.pick(&[(pure, counting), (pure, pure), (counting, pure)]);
    let call = dice.pick(&["chosen$()(@)", "chosen$()(@)", "apply$(work$, @)", "(@ % 2 ? work$ : halved)(@)"]);
    let mut part = filling("function pointer from another file", format!("out$[@] = {call};"));
    part.above += &format!("{here}\nint (*chosen$(void))(int);\nint apply$(int (*work)(int), int value);");
    part.elsewhere = format!(
        "{there}\nint (*chosen$(void))(int) {{ return work$; }}\nint apply$(int (*work)(int), int value) {{ return work(value); }}"
    );
    part
}

/// State that keeps every loop of a program from threads, so that its case must be the only one.
pub fn for_whole_program(dice: &mut Dice) -> Part {
    let divide =
        filling("", "{ double third = (reals[@] + 0.25) / 3 / (@ != 40); memcpy(&out$[@], &third, 8); }".into());
    let text = String::from;
    match dice.number(0..3) {
        0 => Part {
            kind: "exception flags",
            before: text("feclearexcept(FE_ALL_EXCEPT);"),
            after: text("see(fetestexcept(FE_DIVBYZERO));"),
            ..divide
        },
        1 => Part {
            kind: "rounding mode",
            before: text("fesetround(mode$);"),
            after: text("fesetround(FE_TONEAREST); see_bytes(out$, sizeof out$);"),
            ..divide
        }
        .with("int mode$", ["FE_TONEAREST", "FE_UPWARD", "FE_DOWNWARD"]),
        _ => Part {
            kind: "fork",
            before: text("int child$ = forks$ ? fork() : 1, status$ = 0;\nif (!child$) alarm(3);"),
            after: text("if (!child$) _exit(0);\nif (forks$) wait(&status$);\nsee(status$);"),
            ..divide
        }
        .with("int forks$", ["0", "1", "0"]),
    }
}
