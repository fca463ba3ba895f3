//! Rows that trade places or lie behind pointers, running sums, totals in callees, forks, and nests whose order can change.

use super::variables::filling;
use crate::case::Part;
use crate::dice::Dice;

fn cell(dice: &mut Dice, above: &str) -> String {
    let other = dice.pick(&[
        "UP[at$]",
        "UP[at$ - 1] + UP[at$]",
        "UP[at$ + 1]",
        "UP[at$ + 2]",
        "UP[at$ + 3]",
        "UP[most$ + 1 - at$]",
        "OWN[at$ + 1]",
        "OWN[at$]",
        "UP[0] + OWN[0]",
        "OWN[0]++",
    ]);
    format!("OWN[at$] = OWN[at$ - 1] * 3 + {other} + first$;").replace("UP", above)
}

fn opening(dice: &mut Dice) -> &'static str {
    dice.pick(&[
        "unsigned first$ = row$;",
        "const unsigned first$ = numbers[row$ % 64]; /* per row */\n    OWN[0] = row$;",
        "unsigned first$ = 1;\n    OWN[0] = UP[0] + 1;",
        "unsigned first$ = 1;\n    OWN[0] = UP[most$];",
        "unsigned first$ = UP[1];",
        "unsigned first$ = 2;\n    OWN[most$] = 5;",
    ])
}

pub fn two_rows(dice: &mut Dice) -> Part {
    let swap = dice.pick(&[
        "unsigned *spare = up$; up$ = own$; own$ = spare;",
        "spare$ = own$, own$ = up$, up$ = spare$;",
        "if (row$ % 3) { spare$ = own$; own$ = up$; up$ = spare$; }",
        "spare$ = own$; own$ = up$; up$ = spare$; up$[0]++;",
    ]);
    let nest = format!(
        "for (int row$ = 1; row$ < rows$; row$++) {{\n    {}\n    for (int at$ = 1; at$ <= most$; at$++)\n        {}\n    {swap}\n}}",
        opening(dice),
        cell(dice, "UP")
    );
    let part = Part {
        kind: "two rows that trade places",
        before: format!(
            "unsigned left$[160] = {{3, 4}}, right$[160] = {{5}}, *up$ = left$, *own$ = {}, *spare$ = NULL;",
            dice.pick(&["right$", "right$", "right$", "left$ + 1"])
        ),
        after: format!(
            "{}\nsee_bytes(up$, 150 * sizeof *up$); see_bytes(right$, sizeof right$); {}",
            nest.replace("UP", "up$").replace("OWN", "own$"),
            dice.pick(&["", "", "see(spare$ == up$);"])
        ),
        ..Part::default()
    };
    part.with("int most$", ["150", "0", "67"]).with("int rows$", ["140", "4", "1"])
}

pub fn row_pointers(dice: &mut Dice) -> Part {
    let nest = format!(
        "for (int row$ = 1; row$ < 140; row$++) {{\n    {}\n    for (int at$ = 1; at$ <= most$; at$++)\n        {}\n}}",
        opening(dice),
        cell(dice, "UP")
    );
    // One table whose rows may be shared puts all of its type in doubt.
    let (ty, spoil) = dice.pick(&[
        ("unsigned long", ""),
        ("unsigned long", ""),
        ("unsigned short", "rows$[70] = rows$[5];"),
        ("unsigned", "memcpy(rows$ + 70, rows$ + 5, sizeof *rows$);"),
    ]);
    let part = Part {
        kind: "rows behind pointers",
        before: format!(
            "{ty} **rows$ = malloc(140 * sizeof *rows$);\n{{ {{ for (int k = 0; k < 140; k++) rows$[k] = calloc(160, sizeof **rows$); }} }} {spoil}"
        ),
        after: format!(
            "{}\nsee(rows$[139][most$] % 9999); see(rows$[70][most$ / 2] % 9999);",
            nest.replace("UP", "rows$[row$ - 1]").replace("OWN", "rows$[row$]")
        ),
        ..Part::default()
    };
    part.with("int most$", ["150", "0", "67"])
}

pub fn swapped_scratch(dice: &mut Dice) -> Part {
    let (fill, edge) = dice.pick(&[
        ("0", "own$[0] = step;"),
        ("0", "own$[0] = step;"),
        ("1", ""),
        ("1", "own$[0] = step;"),
        ("0", "own$[0] += step;"),
    ]);
    let body = format!(
        "for (int k = {fill}; k < 9; k++) up$[k] = k + @;\nfor (int step = 0; step < 2 + @ % 2; step++) {{\n    {edge}\n    for (int k = 1; k < 9; k++) own$[k] = (up$[k - 1] + own$[k - 1]) % 99;\n    int *spare = up$; up$ = own$; own$ = spare;\n}}\nout$[@] = up$[8];"
    );
    let mut part = filling("scratch rows that trade places", body);
    part.before += &format!(
        "int *up$ = calloc(9, sizeof *up$), *own$ = calloc(9, sizeof *own$); {}",
        dice.pick(&["", "", "own$[0] = 4;"])
    );
    part.after += &format!("{} free(up$); free(own$);", dice.pick(&["", "", "see(own$[3]);"]));
    part
}

pub fn scan(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "sum$ += terms$[at$]; sums$[at$] = sum$;",
        "sums$[at$] = sum$; sum$ = terms$[at$] * 2 + sum$;",
        "long own = terms$[at$]; terms$[at$] = sum$; sum$ += own;",
        "terms$[at$] = 4; sum$ += terms$[at$]; sums$[at$] = sum$;",
        "terms$[at$ + 1] = sum$ % 5; sum$ += terms$[at$];",
        "sums$[at$] = sums$[at$ - 1] + terms$[at$];",
        "sums$[at$ + 1] = at$ % 7 + sums$[at$];",
        "terms$[at$] += terms$[at$ - 1];",
        "terms$[at$ + 1] += terms$[at$ - 1];",
        "sums$[at$] = sums$[at$ - 1] + 1; terms$[at$] = sums$[at$ - 1];",
        "if (at$ % 3) sum$ += at$; sums$[at$] = sum$;",
        "sum$ += terms$[at$] * 0.75; sums$[at$] = sum$;",
        "int own = at$; own *= 2; sum$ += own; sums$[at$] = sum$;",
    ]);
    let header = dice.pick(&["int at$ = 1; at$ < most$; at$++", "at$ = 2; at$ <= most$; ++at$"]);
    let part = Part {
        kind: "running sum",
        above: "static long terms$[302], sums$[302];".into(),
        before: format!(
            "{} sum$ = 5; int at$ = 0; {{ {{ for (int k = 0; k < 302; k++) terms$[k] = numbers[k % 64]; }} }}",
            dice.pick(&["long", "long", "unsigned long", "short"])
        ),
        after: format!(
            "for ({header}) {{ {body} }}\nsee(sum$); see_bytes(sums$, sizeof sums$); see_bytes(terms$, sizeof terms$); {}",
            dice.pick(&["", "", "", "see(at$);"])
        ),
        ..Part::default()
    };
    part.with("int most$", ["300", "0", "65"])
}

pub fn total_in_callee(dice: &mut Dice) -> Part {
    let update = dice.pick(&[
        "total$++;",
        "if (at % 2) total$ -= at;",
        "total$ = total$ + at;",
        "at += total$++ % 2;",
        "total$ = total$ % 9 + 1;",
        "total$ += at * 0.5;",
    ]);
    let mut part = filling(
        "total in a callee",
        format!("out$[@] = count$(@); {}", dice.pick(&["", "", "total$ += 2;", "out$[@] += total$ % 2;"])),
    );
    part.above += &format!(
        "static {} total$ = 7;\nstatic int count$(int at) {{ {update} return at; }}\n",
        dice.pick(&["long", "int", "unsigned char"])
    );
    part.after += "see(total$);";
    part
}

pub fn fork(dice: &mut Dice) -> Part {
    let calls = dice.pick(&[
        "return both$(from, half) * 3 % 999 + both$(from + half, count - half);",
        "long left = both$(from, half); // the first\n    long right = both$(from + half, count - half);\n    return left % 999 * 3 + right;",
        "long left, right;\n    left = both$(from, half);\n    right = both$(from + half + left % 2 * 0, count - half);\n    return left + right;",
        "both$(from, half); both$(from + half, count - half);\n    return cells$[from] += cells$[from + half] % 7;",
        "if (half > 1) both$(from, half);\n    if (count - half > 1) { both$(from + half, count - half); }\n    return cells$[from]++;",
        "both$(from, half);\n    both$(from + half - 1, count - half);\n    return cells$[from] = cells$[from] % 99 * 2 + 1;",
        "if (count % 2) return both$(from, half) - both$(from + 1, half); else return MAX(both$(from, half), 3);",
        "both$(from, half);\n    both$(from + half, count - half);\n    return visits$ = visits$ % 99 * 2 + from;",
    ]);
    Part {
        kind: "recursive calls in a row",
        above: format!(
            "static long cells$[64], visits$;\n\nstatic long both$(int from, int count) {{\n    int half = count / 2;\n    if (count < 2) return numbers[from] + cells$[from];\n    {calls}\n}}"
        ),
        after: "see(both$(0, 60)); see(visits$); see_bytes(cells$, sizeof cells$);".into(),
        ..Part::default()
    }
}

pub fn columns(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "real sum = at$; // from the diagonal\nfor (int k = 0; k < 9; k++) sum += table$[k][at$] * reals[k];\nresult$[row$][at$] = sum;",
        "result$[row$][at$] = 0;\nfor (inner$ = 0; inner$ < row$; inner$++) result$[row$][at$] += table$[inner$][at$];",
        "outer$ = 1;\nfor (inner$ = 8; inner$ >= 0; inner$--) { real old = outer$; outer$ = old / 2 + table$[inner$][at$]; result$[inner$][at$] += old; }",
        "int k; real sum;\nsum = 0;\nfor (k = 0; k < 9; k++) sum += table$[k][at$];\nresult$[row$][at$] = sum + k;",
        "real sum = 0;\nfor (int k = 0; k < at$ % 9; k++) sum += table$[k][at$];\nresult$[row$][at$] = sum;",
        "real sum = 0, *to = &sum;\nfor (int k = 0; k < 9; k++) *to += table$[k][at$];\nresult$[row$][at$] = sum;",
        "real sum = 0;\nfor (int k = 0; k < 9; k++) { if (table$[k][at$] > 5) sum = k; sum += 1; }\nresult$[row$][at$] = sum;",
        "real sum = 0;\nfor (int k = 0; k < 9; k++) { if (table$[k][at$] > 5) break; sum += table$[k][at$]; }\nresult$[row$][at$] = sum;",
        "real sum = 0;\nfor (int k = 0; k < 9; k++) sum = sum / 3 + table$[at$ % 9][k];\nresult$[row$][at$] = sum;",
        "for (int k = 1; k < 9; k++) result$[k][at$] += result$[k - 1][at$] / 2 + table$[k][at$ + 1];",
        "for (int k = 1; k < 9; k++) result$[k][at$] += result$[k - 1][at$ + 1] / 2 + table$[k][at$];",
    ]);
    let header = dice.pick(&[
        "int at$ = 0; at$ < most$; at$++",
        "at$ = row$; at$ <= most$; ++at$",
        "long at$ = 1; at$ < most$; at$ += 1",
    ]);
    let part = Part {
        kind: "walk down columns",
        above: "static real table$[20][602], result$[20][602];".into(),
        before: "int at$, inner$; real outer$; { { for (int k = 0; k < 20 * 602; k++) table$[k / 602][k % 602] = k % 11; } }".into(),
        after: format!("for (int row$ = 0; row$ < 19; row$++)\n    for ({header}) {{\n        {}\n    }}\nsee_bytes(result$, sizeof result$);", body.replace('\n', "\n        ")),
        ..Part::default()
    };
    part.with("int most$", ["600", "0", "33"])
}

pub fn scatter(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "cells$[shuffled[@] / 2 * 700] += @;",
        "int cell$ = shuffled[@] / 3 * 999;\nif (@ % 2) cells$[cell$]++; else cells$[cell$ + 512] -= 2;",
        "int cell$ = shuffled[@] / 3 * 999;\ncells$[cell$++] += 1;\ncells$[cell$ + 511] += 2;",
        "cells$[shuffled[@] / 2 * 700] += @;\nlast$[@] += 1;",
    ]);
    let (array, before) = dice.pick(&[
        ("cells$", ""),
        ("cells$", ""),
        ("all$", "long *cells$ = all$;"),
        ("all$", "long *cells$ = all$ + 9;"),
        ("all$", "long *cells$ = all$; if (numbers[0] < 999) cells$ += 9;"),
    ]);
    Part {
        kind: "scatter into a large array",
        above: format!("static long {array}[200000], last$[64];"),
        before: before.into(),
        body: body.into(),
        after: "see_bytes(cells$, 23000 * sizeof *cells$); see(last$[3]);".into(),
        ..Part::default()
    }
}

/// Each call starts the loop from the same variables, and the last may find other numbers in memory.
pub fn repeated(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "out$[slot$[@]] += @;",
        "out$[slot$[@]] += real$[@] > 9 ? real$[@] : 9;",
        "out$[(int)real$[@]] += @;",
        "out$[slot$[@]] += 1;\nif (real$[@] < 0) out$[slot$[63 - @]] *= 2;",
        "int at$ = real$[@];\nout$[at$] = out$[at$] * 3 + @;",
        "scale$(real$[@] < 0, out$ + slot$[63 - @]);\nout$[slot$[@]] += 1;",
        "scale$(real$[@], out$ + slot$[@]);",
    ]);
    let change = dice.pick(&["", "", "slot$[5] = slot$[6];", "real$[5] = real$[6];", "real$[5] = -0.5;"]);
    Part {
        above: "static long out$[64];\nstatic int slot$[64], calls$;\nstatic double real$[64];\n\
            static void scale$(double by, long *cell) { if (by == 0) return; *cell = *cell * 3 + 1; }"
            .into(),
        before_call: format!(
            "for (int k = 0; k < 64; k++) real$[k] = slot$[k] = shuffled[k];\nif (++calls$ == 3) {{ {change} }}"
        ),
        ..filling("the same loop again", body.into())
    }
}

/// The program is also built with another `BINS` after the edit.
pub fn named_size(dice: &mut Dice) -> Part {
    let block = dice.pick(&[
        "long bins$[BINS];",
        "long bins$[BINS + 1];",
        "long *bins$ = malloc(BINS * sizeof *bins$);",
        "long *bins$ = malloc(sizeof(long) * BINS * 2);",
        "long *bins$ = malloc(sizeof(long[BINS]));",
        "long *bins$ = calloc(BINS, 8);",
        "enum { MOST$ = BINS }; long *bins$ = malloc(MOST$ * sizeof bins$[0]);",
        "const int most$ = BINS; long *bins$ = malloc(most$ * sizeof(long));",
    ]);
    let body = dice.pick(&[
        "bins$[shuffled[@] % BINS] += @;",
        "for (int k = 0; k < BINS; k++) bins$[k] += numbers[@] * k;",
        "for (int k = 0; k < BINS; k++) bins$[k] = k * @;\nout$[@] = bins$[BINS - 1] + bins$[@ % BINS];",
    ]);
    let mut part = filling("a size with a name", body.into());
    part.before = format!("{block} memset(bins$, 0, BINS * sizeof *bins$);");
    part.after += dice.pick(&["", "see(bins$[BINS - 1]);", "see(bins$[BINS - 1]);"]);
    part
}
