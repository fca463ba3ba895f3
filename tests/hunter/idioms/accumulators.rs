//! Values that a loop folds into one place. Real sums are of small halves, and so exact in any order.

use crate::case::Part;
use crate::dice::{Dice, INTEGERS, REALS};

/// Puts an accumulator somewhere, and has `update` write the statement for its spelling.
fn placed(
    dice: &mut Dice,
    kind: &'static str,
    ty: &str,
    first: &str,
    update: impl FnOnce(&mut Dice, &str) -> String,
) -> Part {
    let shown = |name: &str| match ty {
        _ if ty.contains("complex") => format!("see(creall({name})); see(cimagl({name}));"),
        _ if ty.contains("128") && ty.contains("int") => format!("see((long){name}); see((long)({name} >> 64));"),
        _ => format!("see({name});"),
    };
    let part = Part { kind, ..Part::default() };
    match dice.number(0..12) {
        0 => Part {
            above: format!("static {ty} total$;"),
            before: format!("total$ = {first};"),
            body: update(dice, "total$"),
            after_call: shown("total$"),
            ..part
        },
        1 => Part {
            before: format!("struct {{ char tag; {ty} total; }} state$ = {{1, {first}}};"),
            body: update(dice, "state$.total"),
            after: shown("state$.total"),
            ..part
        },
        2 | 3 => {
            let (is_guarded, name) = (dice.rarely(2), dice.pick(&["*out$", "out$[0]"]));
            let body = match (update(dice, name), is_guarded) {
                (body, true) => format!("if (wanted$) {{ {body} }}"),
                (body, false) => body,
            };
            let last = if is_guarded { "NULL" } else { "&cell$" };
            Part {
                above: format!("static {ty} cell$;"),
                before_call: format!("cell$ = {first};"),
                body,
                after_call: shown("cell$"),
                ..part
            }
            .with(format!("{ty} *out$"), ["&cell$", "&cell$", last])
            .with("int wanted$", ["1", "1", "0"])
        }
        4 => Part { body: update(dice, "total$"), after: shown("total$"), ..part }
            .with(format!("{ty} total$"), [first, "3", first]),
        _ => Part {
            before: format!("{ty} total$ = {first};"),
            body: update(dice, "total$"),
            after: shown("total$"),
            ..part
        },
    }
}

pub fn sum(dice: &mut Dice) -> Part {
    let wide = [
        "long double",
        "double complex",
        "float complex",
        "__int128",
        "unsigned __int128",
        "__float128",
        "_Bool",
        "enum colour",
    ];
    let ty = if dice.rarely(5) { dice.pick(&wide) } else { dice.arithmetic_type() };
    let is_real = REALS.contains(&ty) || ty.contains("complex") || ty == "__float128";
    let kind = if wide.contains(&ty) { "reduction of an unusual type" } else { "reduction" };
    let first = dice.pick(&["0", "1", "77"]);
    placed(dice, kind, ty, first, |dice, name| {
        let operator =
            dice.pick(if is_real { &["+", "+", "-", "*"][..] } else { &["+", "+", "-", "*", "&", "|", "^"] });
        let term = match (operator, dice.small(2)) {
            ("*", term) => format!("({term} % 7 ? 1 : -1)"),
            (_, term) if is_real => format!("{term} % 16 * 0.5"),
            ("+", term) if ["int", "long"].contains(&ty) && dice.rarely(9) => format!("({term} % 4 * 0.75)"),
            (_, term) => term,
        };
        let statement = match dice.number(0..8) {
            0 => format!("{name} = {name} {operator} ({term});"),
            1 if operator != "-" => format!("{name} = ({term}) {operator} {name};"),
            2 if operator == "+" => format!("ADD({name}, {term});"),
            3 => format!(
                "if ({}) {{}} else{}{name} {operator}= {term};",
                dice.condition(),
                if name.starts_with('*') { "" } else { " " }
            ),
            4 if operator == "+" && dice.rarely(3) => format!("{name} = ({term}) - {name};"),
            _ => format!("{name} {operator}= {term};"),
        };
        dice.perhaps(statement)
    })
}

pub fn extremum(dice: &mut Dice) -> Part {
    let (is_real, is_max) = (dice.rarely(2), dice.rarely(2));
    let ty = if is_real { dice.pick(&REALS) } else { dice.pick(&INTEGERS) };
    let (beats, word, sign) = if is_max { (">", "MAX", "-") } else { ("<", "MIN", "") };
    let infinity = format!("{sign}INFINITY");
    let real_starts = ["0", "9.5", &infinity, &infinity, "NAN", "reals[1]", "unordered[4]"];
    let first = if is_real { dice.pick(&real_starts) } else { dice.pick(&["0", "99", "-3"]) };
    let value = match dice.small(1) {
        term if is_real => dice.pick(&["reals[@]", "reals[@]", "unordered[@]", "infinite[@]", &term]).to_string(),
        term if dice.rarely(2) => format!("({ty}){term}"),
        _ => "letters[@]".into(),
    };
    let mut part = placed(
        dice,
        if is_real { "real minimum or maximum" } else { "minimum or maximum" },
        ty,
        first,
        |dice, name| {
            let statement = match dice.number(0..9) {
                0 => format!("{name} = {word}({name}, {value});"),
                1 => format!("{name} = {word}({value}, {name});"),
                2 => format!("{name} = {word}_ONCE({name}, {value});"),
                3 if is_real => format!("{name} = f{}l({name}, {value});", word.to_lowercase()),
                4 => format!("{name} = better$({name}, {value});"),
                5 => format!("if ({} && {value} {beats} {name}) {name} = {value};", dice.condition()),
                6 => format!("if ({value} {beats}= {name} && {}) {name} = {value};", dice.condition()),
                _ => format!("if ({value} {beats} {name}) {name} = {value};"),
            };
            dice.perhaps(statement)
        },
    );
    let choice = dice
        .pick(&["return a < b ? a : b;", "return b < a ? b : a;", "if (a < b) return a; return b;"])
        .replace('<', beats);
    if part.body.contains("better$") {
        part.above += &format!("\nstatic {ty} better$({ty} a, {ty} b) {{ {choice} }}");
    }
    part
}

pub fn logical(dice: &mut Dice) -> Part {
    let (ty, first, test) =
        (dice.pick(&["int", "_Bool", "char", "long"]), dice.pick(&["0", "0", "1", "5"]), dice.condition());
    if dice.rarely(5) {
        // The list ends at its seventh word, whichever iterations there are.
        let guarded =
            dice.pick(&["strcmp(words[count$], \"end\") == 0", "words[count$][0] == 'e'", "60 / (count$ - 7) == -60"]);
        let (before, body) =
            (format!("{ty} found$ = 0; long count$ = 0;"), format!("found$ = found$ || {guarded};\ncount$ += 1;"));
        return Part { kind: "short-circuit guard", before, body, after: "see(found$);".into(), ..Part::default() };
    }
    placed(dice, "logical reduction", ty, first, |dice, name| match dice.number(0..6) {
        0 => format!("{name} = {name} || {test};"),
        1 => format!("{name} = {name} && {test};"),
        2 => format!("{name} = {test} || {name};"),
        3 => format!("{name} |= {test};"),
        _ => format!("if ({test}) {name} = {};", dice.pick(&[0, 1, 1, 7])),
    })
}

pub fn histogram(dice: &mut Dice) -> Part {
    let ty = if dice.rarely(8) { "_Bool" } else { dice.arithmetic_type() };
    let bin =
        dice.pick(&["@ % 8", "shuffled[@] & 7", "fields[@].low", "(2 - 1) * @ % 8", "(unsigned char)letters[@] / 32"]);
    let respelled = match dice.number(0..4) {
        0 => bin.replace("(2 - 1)", "1").replace("% 8", "% (4 + 4)").replace('7', "7L"),
        1 => format!("({bin}) + 0"),
        _ => bin.into(),
    };
    let (operator, term) =
        (if REALS.contains(&ty) { "+" } else { dice.pick(&["+", "+", "|", "^"]) }, format!("({} % 9)", dice.small(1)));
    let body = match dice.number(0..5) {
        0 | 1 => format!("bins$[{bin}] = bins$[{respelled}] {operator} {term};"),
        2 => format!("if ({term} > bins$[{bin}]) bins$[{bin}] = {term};"),
        _ => format!("bins$[{bin}] {operator}= {term};"),
    };
    let shown = "see(bins$[0]); see(bins$[1]); see(bins$[3]); see(bins$[6]); see(bins$[7]);";
    let part = Part { kind: "histogram", body, after: shown.into(), ..Part::default() };
    match dice.number(0..6) {
        0 => Part { above: format!("static {ty} bins$[8];"), ..part },
        1 => Part {
            before: format!("{ty} *bins$ = calloc(8, sizeof *bins$);"),
            after: format!("{shown} free(bins$);"),
            ..part
        },
        2 | 3 => Part { above: format!("static {ty} all$[8];"), ..part }.with(format!("{ty} *bins$"), ["all$"; 3]),
        4 => Part {
            kind: "overlapping union members",
            above: "static union { int whole; float fraction; unsigned char low; } cells$[8];".into(),
            body: format!(
                "cells$[{bin}].whole += 200;\ncells$[{bin}].{} += 100;",
                dice.pick(&["whole", "low", "fraction"])
            ),
            after: "see_bytes(cells$, sizeof cells$);".into(),
            ..part
        },
        _ => Part { before: format!("{ty} bins$[8] = {{0}};"), ..part },
    }
}
