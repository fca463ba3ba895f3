//! Arrays, pointers that may overlap, and the layouts of structs.

use crate::case::Part;
use crate::dice::{Dice, INTEGERS};

const SHOWN: &str = "see_bytes(out$, sizeof out$);";

/// A type whose bytes all belong to its value.
fn element_type(dice: &mut Dice) -> &'static str {
    if dice.rarely(4) { dice.pick(&["double", "float"]) } else { dice.pick(&INTEGERS) }
}

pub fn element(dice: &mut Dice) -> Part {
    let (written, value) = (dice.subscript(), dice.small(2));
    let read = if dice.rarely(2) { dice.subscript() } else { written.clone() };
    let statement = match dice.rarely(3) {
        true => format!("out$[{written}] = {value};"),
        false => format!("out$[{written}] = (long)out$[{read}] % 50 + {value};"),
    };
    let kind = match format!("{written}{read}") {
        both if both.contains("LAG") => "macro from a flag",
        both if both.contains("enum") || both.contains("> 0)") => "meaning from a flag",
        both if both.contains(">>") || both.contains("0x") => "wrapping subscript",
        _ => "element",
    };
    let above = format!("static {} out$[256];", element_type(dice));
    Part { kind, above, body: dice.perhaps(statement), after: SHOWN.into(), ..Part::default() }
}

pub fn through_pointers(dice: &mut Dice) -> Part {
    let (ty, value) = (element_type(dice), dice.small(1));
    let part =
        Part { kind: "pointers", above: format!("static {ty} out$[400];"), after: SHOWN.into(), ..Part::default() };
    match dice.number(0..5) {
        0 => {
            let (index, back) =
                dice.pick(&[("unsigned", "-65u"), ("size_t", "-65ul"), ("unsigned", "1"), ("int", "1")]);
            Part { body: format!("out$[@ + 1] = (long)out$[({index})@ + 65 + back$] % 50 + {value};"), ..part }
                .with(format!("{index} back$"), ["0", back, "9"])
        }
        1 => Part {
            kind: "rows that overlap",
            before: format!("{ty} *rows$[2] = {{out$, out$ + {}}};", dice.pick(&[1, 100, 100])),
            body: format!("for (int j = 0; j < 2; j++) rows$[j][@] = (long)rows$[j][@] % 50 + j + {value};"),
            ..part
        },
        _ => {
            let source = format!("out$ + {}", dice.pick(&[0, 1, 2, 200, 200]));
            let restrict = if source.ends_with("200") && dice.rarely(2) { "restrict" } else { "" };
            Part { body: format!("to$[@] = (long)from$[@] % 50 + {value};"), ..part }
                .with(format!("{ty} *{restrict} to$"), ["out$ + 1"; 3])
                .with(format!("const {ty} *{restrict} from$"), ["out$ + 100", &source, "out$ + 100"])
        }
    }
}

pub fn nest(dice: &mut Dice) -> Part {
    let (ty, width) =
        (dice.pick(&["int", "unsigned", "size_t", "long", "short"]), dice.pick(&["int", "unsigned", "size_t"]));
    let (header, column) = dice.pick(&[
        ("j = 0; j < width$; j++", "j"),
        ("j = 0; j < width$; j++", "j"),
        ("j = 0; j <= width$; j++", "j"),
        ("j = 0; j < width$; j += 2", "j + 1"),
        ("j = width$; j > 0; j--", "j - 1"),
        ("j = width$; j-- > 0;", "j"),
        ("j = 0; j + 1 < width$; j++", "j + 1"),
        ("j = 0; j < width$ && j < @; j++", "j"),
        ("j = 0; j != width$; j++", "j"),
        ("j = width$ - 1; (unsigned)j < width$; j--", "j"),
    ]);
    let place = dice
        .pick(&["@ * width$ + #", "@ * width$ + #", "(#) * 64 + @", "@ * 6 + #", "@ + #", "(int)(@ * width$ + #)"])
        .replace('#', column);
    let body = format!("for ({ty} {header})\n    out$[{place}] = out$[{place}] % 50 + j + {};", dice.small(1));
    Part { kind: "nest", above: "static int out$[640];".into(), body, after: SHOWN.into(), ..Part::default() }
        .with(format!("{width} width$"), ["6", dice.pick(&["0", "1", "7"]), "3"])
}

/// A triangle of a matrix, and its mirror image.
pub fn mirror(dice: &mut Dice) -> Part {
    let header = dice.pick(&[
        "j = @; j < most$",
        "j = @ + 1; j < most$",
        "j = 0; j <= @",
        "j = @ - (@ > 0); j < most$",
        "j = @ / 2; j < most$",
    ]);
    let (above, cell, image) = dice.pick(&[
        ("static int out$[66][66];", "out$[@][j]", "out$[j][@]"),
        ("static int out$[66][66];", "out$[@][j]", "out$[j][@ + 1]"),
        ("static int out$[66][67];", "out$[@][j + 1]", "out$[j + 1][@]"),
        ("static int out$[4400];", "out$[@ * 66 + j]", "out$[j * 66 + @]"),
        ("static int out$[4400];", "out$[@ * 40 + j]", "out$[j * 40 + @]"),
    ]);
    let body = format!(
        "for (int {header}; j++) {{\n    {cell} = {cell} % 50 + j + {};\n    {image} = {cell};\n}}",
        dice.small(1)
    );
    Part { kind: "mirror", above: above.into(), body, after: SHOWN.into(), ..Part::default() }
        .with("int most$", ["64", "0", "50"])
}

pub fn layout(dice: &mut Dice) -> Part {
    let (value, next) = (dice.small(1), dice.pick(&["@", "@", "@ + 1"]));
    let part = Part { after: SHOWN.into(), ..Part::default() };
    match dice.number(0..6) {
        0 => Part {
            kind: "bit-fields",
            above: "static struct narrow out$[65];".into(),
            body: format!(
                "out$[@].low = {value};\nout$[{next}].{} = (out$[@].low = 9) + 1;",
                dice.pick(&["signed_part", "rest"])
            ),
            ..part
        },
        1 => Part {
            kind: "packed struct",
            above: "static struct __attribute__((packed)) { char tag; int value; } out$[110];".into(),
            body: format!(
                "out$[@].value = {value} + {};",
                dice.pick(&["out$[@].tag", "((char *)out$)[8 * @]", "((char *)&out$[@])[6]"])
            ),
            ..part
        },
        2 => Part {
            kind: "overlapping union members",
            above: "static union { int words[65]; short halves[130]; } out$;".into(),
            body: format!(
                "out$.words[@] = out$.halves[{}] + {value};",
                dice.pick(&["2 * @", "2 * @ + 1", "@", "2 * @ + 2"])
            ),
            after: "see_bytes(&out$, sizeof out$);".into(),
            ..part
        },
        3 => Part {
            kind: "flexible array member",
            above: format!("struct list$ {{ int count; int items[{}]; }};", dice.pick(&["", "0", "1"])),
            before: "struct list$ *list$ = calloc(100, sizeof(int));".into(),
            body: format!("list$->items[{next}] = list$->items[@] % 50 + {value};"),
            after: "see_bytes(list$, 100 * sizeof(int)); free(list$);".into(),
            ..part
        },
        4 => Part {
            kind: "flexible array member",
            above: "static struct { int count; int items[]; } list$ = {4, {1, 2, 3, 4}};\nstatic int out$[64];".into(),
            body: format!("list$.count = {value};\nout$[@] = list$.count + list$.items[3];"),
            ..part
        },
        _ => Part {
            kind: "types that overlap",
            above: "static union cell$ { double value; long bits; } out$[66];".into(),
            body: "to$[@].value = from$->bits % 1000 + 1.1;".into(),
            ..part
        }
        .with("union cell$ *to$", ["out$"; 3])
        .with("union cell$ *from$", ["out$ + 65", dice.pick(&["out$ + 65", "out$ + 3"]), "out$ + 65"]),
    }
}

pub fn start_from_memory(dice: &mut Dice) -> Part {
    Part {
        kind: "start read again",
        above: "static int out$[65];".into(),
        before_call: "memset(out$, 0, sizeof out$);".into(),
        init: Some("i = *first$".into()),
        body: "to$[i] = 40 + i % 9;".into(),
        after: SHOWN.into(),
        ..Part::default()
    }
    .with("int *to$", ["out$"; 3])
    .with("int *first$", ["out$ + 64", dice.pick(&["out$", "out$", "out$ + 64"]), "out$ + 64"])
}
