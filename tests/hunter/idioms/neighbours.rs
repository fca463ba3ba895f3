//! Loops that follow each other, steps around them, sweeps in any direction, the scatter of a counting sort, and generators.

use crate::case::Part;
use crate::dice::Dice;

fn pass(dice: &mut Dice) -> String {
    let [to, from] = [(); 2].map(|()| dice.pick(&["one$", "two$", "three$", "view$"]));
    let header = dice.pick(
        &["int k = 1; k < most$; k++"; 6]
            .iter()
            .copied()
            .chain([
                "at$ = 1; at$ < most$; at$++",
                "int k = 2; k < most$; k++",
                "int k = 1; k <= most$; k++",
                "int k = most$ - 1; k > 0; k--",
            ])
            .collect::<Vec<_>>(),
    );
    let body = dice.pick(&[
        "TO[k] += FROM[k] * 3 + level$;",
        "TO[k] += FROM[k] * 3 + k;",
        "TO[k] ^= k; /* alone */",
        "TO[k] = FROM[k - 1] + FROM[k + 1];",
        "TO[k] += FROM[most$ - k];",
        "{ spare$ = FROM[k] % 7; TO[k] += spare$; }",
        "{ unsigned own = FROM[k]; if (own % 2) continue; TO[k] += own; }",
        "{ unsigned own = FROM[k] + 1; TO[k] += own; }",
        "level$ += FROM[k] % 5;",
        "TO[k + 1] = TO[k + 1] / 2 + 1;",
    ]);
    let body = body.replace("TO", to).replace("FROM", from);
    let body = if header.starts_with("at$") { body.replace("[k", "[at$").replace(" k", " at$") } else { body };
    format!("for ({header})\n    {body}\n")
}

fn between(dice: &mut Dice) -> &'static str {
    dice.pick(&[
        "",
        "",
        "",
        "",
        "",
        "one$[0] += two$[most$ / 2];\n",
        "level$ = level$ % 9 + 1; see(three$[2]);\n",
        "unsigned *kept$K = view$; view$ = other$; other$ = kept$K;\n",
        "const int half$K = most$ / 2;\nthree$[half$K]++;\n",
        "if (two$[3] % 5 == 1) break;\n",
        "if (one$[2] % 7 == 1) continue;\n",
        "mix$(most$);\n",
        "mix$(most$);\nif (most$ > 5) mix$(5);\n",
        "most$ -= most$ > 9;\n",
    ])
}

pub fn steps(dice: &mut Dice) -> Part {
    let (opening, closing) = dice.pick(&[
        ("for (int step$ = 0; step$ < 4; step$++) {", "}"),
        ("for (step$ = 0; step$ < 4; step$++) {", "}"),
        ("for (step$ = 0; step$ < 4; step$++) {", "}\nsee(step$);"),
        ("for (step$ = 0; step$ < 5 && one$[1] % 4 != 3; step$++) {", "}"),
        ("while (left$ > 0) {\n    left$--;", "}"),
        ("for (int round$ = 0; round$ < 4; round$++) for (step$ = round$; step$ < 4; step$++) {", "}"),
    ]);
    let count = dice.pick(&[2, 3, 4]);
    let body = String::from_iter((0..count).map(|at| pass(dice) + &between(dice).replace('K', &at.to_string())));
    let body = String::from_iter(body.lines().map(|line| format!("    {line}\n")));
    let mixing = dice.pick(&[
        "for (int k = 0; k < count; k++)\n        two$[k] += one$[k + 1];",
        "int k;\n    const int last = count - 1;\n    for (k = 0; k < last; k++)\n        two$[k] += k;\n    for (k = 0; k < last; k++)\n        one$[k] += two$[k];",
        "unsigned sum = 0;\n    for (int k = 0; k < count; k++)\n        sum += one$[k];\n    two$[1] = sum;",
        "two$[0]++;\n    for (int k = 1; k < count; k++)\n        two$[k] += one$[k];",
    ]);
    let part = Part {
        kind: "steps over loops that follow each other",
        above: format!(
            "static unsigned one$[202] = {{1, 2, 3}}, two$[202] = {{9, 8}}, three$[202], four$[202];\nstatic void mix$(int count) {{\n    {mixing}\n}}"
        ),
        before: format!(
            "int at$, step$, left$ = 4; unsigned spare$, level$ = 1, *view$ = {}, *other$ = four$;",
            dice.pick(&["four$", "four$", "one$", "two$ + 1"])
        ),
        after: format!(
            "{opening}\n{body}{closing}\nsee(level$); see_bytes(one$, sizeof one$); see_bytes(two$, sizeof two$); see_bytes(three$, sizeof three$); see_bytes(four$, sizeof four$);"
        ),
        ..Part::default()
    };
    part.with("int most$", ["200", "0", "11"])
}

pub fn sweep(dice: &mut Dice) -> Part {
    let rows = dice.pick(&[
        "int row$ = 1; row$ < rows$; row$++",
        "int row$ = rows$ - 1; row$ >= 1; row$--",
        "outer$ = 1; outer$ < rows$; outer$++",
    ]);
    let cells = dice.pick(&[
        "int k = 1; k < most$; k++",
        "int k = 1; k <= most$; k++",
        "int k = most$; k > 0; k--",
        "int k = row$; k < most$; k++",
    ]);
    let cell = dice.pick(&[
        "GRID[row$][k] += GRID[row$ - 1][k] * 3 + 1;",
        "GRID[row$][k] += GRID[row$ + 1][k] * 3 + weights$[k][row$];",
        "GRID[0][k] = GRID[0][k] * 3 + weights$[k][row$] + row$;",
        "{ spare$ = GRID[row$ - 1][k]; GRID[row$][k] += spare$ * 3 + 1; }",
        "GRID[row$][k] += GRID[row$ - 1][k + 1] * 3 + 1;",
        "GRID[row$][k] += GRID[row$ - 1][k - 1] * 3 + 1;",
        "GRID[row$][k] += GRID[row$ - 1][k] * 3 + GRID[row$][k - 1] + 1;",
        "GRID[row$][k] += GRID[row$ + 1][k] * 3 + GRID[row$][k + 1] + 1;",
        "GRID[row$][k] += GRID[row$ - 1][k - 1] * 3 + GRID[row$][k + 1] + 1;",
        "GRID[row$][k] += from$[row$ - 1][k] * 3 + 1;",
        "for (int m = 0; m < 39; m++) GRID[m][k] = GRID[m][k] * 3 + weights$[k][row$] + m;",
        "for (int m = 0; m < 39; m++) weights$[k][m] = weights$[k][m] * 3 + GRID[m][row$] + 1;",
        "for (int m = 0; m < 20; m++) weights$[k][m + row$ % 2] = weights$[k][m + row$ % 2] * 3 + m;",
    ]);
    let nest = format!("for ({rows}) // each row\n    for ({cells})\n        {cell}")
        .replace("GRID", dice.pick(&["grid$", "grid$", "to$"]));
    let prepared = dice.pick(&[
        "for (int r = 1; r < rows$; r++) for (int k = 0; k < 600; k++) weights$[k][r] += r + k + step;",
        "for (int r = rows$ - 1; r > 0; r--) for (int k = 0; k < 600; k++) weights$[k][r] += r + k + step;",
        "for (int r = 1; r <= rows$ - 1; r++) for (int k = 0; k < 600; k++) to$[r][k] += from$[r][k] + r;",
        "spare$ = 1; for (int r = (int)spare$; r < rows$; r++) for (int k = 0; k < 600; k++) spare$ = r * k, weights$[k][r] += spare$;",
        "for (int r = 1; r < rows$; r++) for (int k = 0; k < 600; k++) weights$[k][r] += weights$[k][r - 1] + 1;",
    ]);
    let nest =
        if dice.rarely(2) { format!("for (int step = 0; step < 5; step++) {{\n{prepared}\n{nest}\n}}") } else { nest };
    let part = Part {
        kind: "sweep over a table",
        above: "static unsigned grid$[42][603], source$[42][603], weights$[603][42] = {{1}, {2, 3}};".into(),
        before: "int outer$; unsigned spare$;".into(),
        after: format!(
            "{}\nsee_bytes(grid$, sizeof grid$); see_bytes(weights$, sizeof weights$);",
            if rows.starts_with("outer$") { nest.replace("row$", "outer$") } else { nest }
        ),
        ..Part::default()
    };
    let other = dice.pick(&["source$", "source$", "(unsigned (*)[603])&grid$[0][1]"]);
    part.with("int most$", ["600", "0", "33"])
        .with("int rows$", ["40", "9", "1"])
        .with("unsigned (*to$)[603]", ["grid$"; 3])
        .with("unsigned (*from$)[603]", [other; 3])
}

pub fn counting(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "sorted$[NEXT[shuffled[k % 64] % 8]++] = k;",
        "{\n    key$ = shuffled[k % 64]; // its key\n    sorted$[NEXT[key$ >> 3]++] = key$ + k;\n}",
        "{\n    int key = numbers[k % 64] & 7, other = k;\n    sorted$[NEXT[key]++] = other;\n}",
        "{\n    const int key = numbers[k % 64] & 7;\n    int other = k * 2;\n    int place = NEXT[key]++;\n    sorted$[place] = k;\n    paired$[place] = other;\n}",
        "{\n    int place = NEXT[k % 8]++;\n    sorted$[place] = k;\n    paired$[place / 2] = k;\n}",
        "{\n    unsigned char place = NEXT[k % 8]++;\n    sorted$[place] = k;\n}",
        "sorted$[NEXT[sorted$[k] & 7]++] = k;",
        "sorted$[NEXT[k % 8]++] = NEXT[0];",
        "sorted$[++NEXT[k % 8]] = k;",
    ]);
    let cursors = dice.pick(&["next$", "next$", "cursors$"]);
    let part = Part {
        kind: "scatter of a counting sort",
        above: "static int next$[8], sorted$[9000], paired$[9000];".into(),
        before: format!(
            "int key$; {{ {{ for (int k = 0; k < 8; k++) next$[k] = {}; }} }}",
            dice.pick(&["k * 1000", "k * 1000", "k * 20", "(7 - k) * 1000"])
        ),
        after: format!(
            "{{\nint *restrict cursors$ = next$;\nfor ({}) {}\n}}\nsee_bytes(next$, sizeof next$); see_bytes(sorted$, sizeof sorted$); see_bytes(paired$, sizeof paired$);",
            dice.pick(&["int k = 0; k < most$; k++", "long k = 3; k <= most$; ++k"]),
            body.replace("NEXT", cursors)
        ),
        ..Part::default()
    };
    part.with("int most$", ["990", "0", "70"])
}

/// A generator of the program's own. Some cannot be guessed, and some only at first.
pub fn generator(dice: &mut Dice) -> Part {
    let (ty, step) = dice.pick(&[
        ("unsigned", "S * 69069u + 1"),
        ("unsigned long", "S * 6364136223846793005ul + 11"),
        ("long", "(S * 1103515245 + 12345) & 0x7FFFFFFF"),
        ("int", "S * 16807L % 2147483647"),
        ("int", "(S * 75 + 74) % 65537 - 9"),
        ("double", "fmod(S * 16807, 2147483647)"),
        ("real", "fmod(S * 3.5, 1000)"),
        ("unsigned", "S ^ S << 7 ^ S >> 3 ^ 9"),
        ("unsigned", "S * 5u + (at == 40 ? 3 : 1)"),
        ("unsigned", "S * 69069u + (S % 29 == 0 ? 3 : 1)"),
    ]);
    let set_up = dice.pick(&[
        "",
        "",
        "static int ready; if (!ready) { shift$ = 3; ready = 1; }",
        "static int first = 1; if (first) { first = 0; shift$++; }",
        "static int ready; if (!ready) { shift$++; ready = at > 30; }",
        "static int ready; if (at > 30 && !ready) { shift$++; ready = 1; }",
        "static int ready; if (at > 30) { if (ready == 0) { shift$++; ready = 1; } }",
    ]);
    let (state, draw) = dice.pick(&[("*own", "draw$(&seed$, @)"), ("state$", "draw$(0, @)")]);
    let body = dice.pick(&[
        "out$[@] = DRAW;",
        "out$[@] = DRAW % 9;\nout$[@ + 64] = DRAW + numbers[@];",
        "long x$ = DRAW, y$ = DRAW;\nif (x$ < y$) sum$++;",
        "for (int k = 0; k < 3; k++) out$[3 * @ + k] = DRAW;",
        "sum$ += DRAW % 7;\nout$[@] = shift$;",
        "out$[@] += DRAW % 7;",
        "if (DRAW % 3) out$[@] = 1;",
        "out$[DRAW & 63] = @;",
        "out$[@] = 99 / (DRAW % 5 + 9);",
        "out$[@] = DRAW;\nif (out$[@] % 19 == 0) out$[@] = DRAW;",
    ]);
    let mut part = super::variables::filling("a generator", body.replace("DRAW", draw));
    part.above = format!(
        "static long out$[192];\nstatic {ty} state$ = 77; static int shift$;\n\
         static long draw$({ty} *own, int at) {{ {set_up} {state} = {}; return (long)({state} / 8) % 9999 + shift$; }}\n",
        step.replace('S', state)
    );
    part.before = format!("{ty} seed$ = 5; long sum$ = 2;");
    part.after += "see(seed$); see(state$); see(sum$); see(shift$);";
    part
}
