//! Loops in which something must keep its order: a best value, a list, output, a generator, an exit, a table.

use super::variables::filling;
use crate::case::Part;
use crate::dice::Dice;

/// A costly function of a number, with many ties. `state$` is what its near misses depend on.
fn costly(dice: &mut Dice, kind: &'static str, body: &str) -> Part {
    let extra = dice.pick(&["", "", "", "", "", " + state$", " + out$[(at + 63) % 64]", " + out$[(at + 1) % 64]"]);
    let mut part = filling(kind, body.into());
    part.above += &format!(
        "static long state$;\nstatic int cost$(int at) {{ unsigned h = at{extra}; for (int k = 0; k < 20; k++) h = h * 69069u + k; return (h >> 9) % 13; }}\n"
    );
    part.after += "see(state$);";
    part
}

pub fn best(dice: &mut Dice) -> Part {
    let (get, value) = dice.pick(&[
        ("int value$ = cost$(@);", "value$"),
        ("const real value$ = cost$(@) * 0.5; /* halves */", "value$"),
        ("outer$ = cost$(@);", "outer$"),
        ("int value$;\nif (@ % 3) value$ = cost$(@); else value$ = -cost$(@ + 1);", "value$"),
        ("if (@ % 3) outer$ = cost$(@);", "outer$"),
        ("int value$ = cost$(@);\nif (value$ == 12) continue; // too good", "value$"),
        ("int value$ = cost$(@ + where$);", "value$"),
        ("long wide$[250];\nfor (int k = 0; k < 250; k++) wide$[k] = cost$(@ + k % 2);", "wide$[@]"),
        ("long pair$[2] = {cost$(@), 1}, *to$ = pair$;", "*to$"),
    ]);
    let keep = dice.pick(&["where$ = @;", "where$ = @; state$ = @;", "where$ = (where$ + 1) % 99 * 3 + @;"]);
    let body = format!("{get}\nif ({value} {} best$) {{ best$ = {value}; {keep} }}", dice.pick(&[">", ">=", "<"]));
    let mut part = costly(dice, "best value and its index", &body);
    part.before = "double best$ = 4; int where$ = -1, outer$ = 2;".into();
    part.after += &format!("see(best$); see(where$); {}", dice.pick(&["", "", "see(outer$);"]));
    part
}

pub fn append(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "if (cost$(@) > 5) out$[count$++ % 64] = @;",
        "if (cost$(@) > 5) *to$++ = @;",
        "if (@ % 4) {\n    int value$ = cost$(@);\n    if (value$ & 1) out$[count$++ % 64] = value$;\n}",
        "if (@ % 4 == 0) continue;\nout$[count$++ % 64] = cost$(@) + cost$(@ + 1);",
        "if (cost$(@ + count$) > 5) out$[count$++ % 64] = @;",
        "int value$ = cost$(@);\ngrown$ = realloc(grown$, (count$ + 1) * sizeof *grown$);\ngrown$[count$++] = value$;",
        "state$ = state$ % 999 + cost$(@);\nout$[@] = state$;",
        "long term$ = cost$(@);\ncount$ += term$;\nout$[@] = count$;",
        "out$[@] = cost$(@);\ncount$ = count$ % 99 * 2 + out$[63 - @];",
    ]);
    let mut part = costly(dice, "append or running sum", body);
    part.before = "int count$ = 0, *grown$ = NULL; long list$[130] = {0}, *to$ = list$;".into();
    part.after += "see(count$); see(to$ - list$); see(list$[5]); if (grown$) see_bytes(grown$, count$ * sizeof *grown$); free(grown$);";
    part
}

pub fn output(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "fprintf(log$, \"%d:%d,\", (int)(@), cost$(@));",
        "fputc('<', log$);\nint value$ = cost$(@);\nfprintf(log$, \"%d>\", value$);",
        "char text$[24];\nsnprintf(text$, sizeof text$, \"%d;\", cost$(@));\nfputs(text$, log$);",
        "sprintf(line$, \"%d;\", cost$(@));\nfputs(line$, log$);",
        "out$[@] = cost$(@);\nfwrite(out$, sizeof *out$, 3, log$);",
        "see(cost$(@));",
"char text$[24] = \"ab\", *rest$ = text$ + 1;\nsprintf(text$, \"%d;\", 10 + cost$(@) + cost$(3));\nint put$ = fputs(rest$, log$) < 0;\nout$[@] = put$ + cost$(@ + 1);",
        "int read$ = fgetc(source$);\nout$[@] = cost$(@ + read$ % 5 + 1);",
        "int read$ = 1;\nif (fscanf(source$, \"%2d\", &read$) != 1) break;\nout$[@] = cost$(read$);",
        "int read$ = fgetc(source$);\nint value$ = cost$(read$ + 1);\nif (value$ == 3) break;",
    ]);
    let mut part = costly(dice, "input and output", body);
    part.before = "char line$[24] = \"\"; FILE *log$ = tmpfile(), *source$ = tmpfile(); fputs(\"31415926535897932384626433832795\", source$); rewind(source$);".into();
    part.after += "see(ftell(source$)); rewind(log$); { static char all$[4000]; see_bytes(all$, fread(all$, 1, sizeof all$, log$)); } fclose(log$); fclose(source$);";
    part
}

pub fn draws(dice: &mut Dice) -> Part {
    let body = dice.pick(&[
        "int x$ = rand() % 9, y$ = rand() % 7;\nout$[@] = cost$(x$) + y$;",
        "out$[@] = cost$(rand() % 64);",
        "seed$ = seed$ * 69069 + 1;\nout$[@] = cost$(seed$ >> 26);",
        "out$[@] = cost$(next$() % 64) + seed$ % 3;",
        "out$[@] = state$ % 5;\nout$[@] += cost$(next$() % 64);",
        "out$[@] = cost$(rand_r(&seed$) % 64) + 1;",
        "if (cost$(@) > 6) out$[@] = rand();",
        "out$[@] = cost$(rand() % 64);\nif (out$[@] > 6) state$ = rand() % 9;",
        "if (cost$(@) > 9) continue;\nout$[@] = cost$(rand() % 64);",
    ]);
    let mut part = costly(dice, "random numbers", body);
    part.above += "static int next$(void) { return state$ = (state$ * 75 + 74) % 65537; }";
    part.before = "unsigned seed$ = 5; srand(7);".into();
    part.after += "see(seed$); see(rand());";
    part
}

pub fn exit(dice: &mut Dice) -> Part {
    let leave = dice.pick(&["break;", "{ found$ = @; break; }", "goto done$;", "{ see(@); return; }"]);
    let body = dice.pick(&[
        "if (cost$(@) == 7) LEAVE",
        "if (numbers[@] > 60) LEAVE\nout$[@] = cost$(@);",
        "out$[@] = cost$(@);\nif (out$[@] == 7) LEAVE",
        "outer$ = cost$(@);\nif (outer$ == 7) LEAVE\nsum$ += outer$;",
        "sum$ += cost$(@);\nif (@ == 30) LEAVE",
        "if (sum$ > 60) LEAVE\nsum$ += cost$(@);",
        "outer$ = outer$ % 7 + @;\nif (cost$(outer$) == 7) LEAVE",
        "if (@ == 20) LEAVE\nouter$ = cost$(@);\nout$[@] = outer$;",
        "if (cost$(@) + 60 / (@ > 6 && @ < 60 && reached$ ? 0 : 1) > 0) LEAVE",
    ]);
    let mut part = costly(dice, "leaving early", &body.replace("LEAVE", leave).replace("reached$", "at_start$"));
    part.before = "int found$ = -1, outer$ = 3, sum$ = 0, at_start$ = 0;".into();
    part.after = format!(
        "outer$ = {};\ndone$: see(found$); see(sum$); see(outer$); {}",
        dice.pick(&["1", "outer$"]),
        part.after
    );
    part
}

/// A second loop after the case's own, with no OpenMP form.
pub fn uncounted(dice: &mut Dice) -> Part {
    let work = dice.pick(&[
        "out$[AT] = cost$(AT);",
        "sum$ += cost$(AT);",
        "see(cost$(AT));",
        "if (cost$(AT) == 7) break;",
        "if (AT % 3 == 1) { sum$ += cost$(AT); }",
    ]);
    let (repetition, at) = dice.pick(&[
        ("while (at$ < most$) {\n    WORK\n    at$++;\n}", "at$"),
        ("while (at$++ < most$)\n    WORK", "at$"),
        ("do {\n    WORK\n} while (++at$ < most$);", "at$"),
        ("do {\n    WORK\n    at$ += 2;\n} while (at$ < most$);", "at$"),
        ("for (at$ = 1; at$ < most$; at$ *= 2) {\n    WORK\n}", "at$"),
        ("while (at$ < most$) {\n    WORK\n    at$ += 1 + out$[at$] % 2;\n}", "at$"),
        ("for (node$ = nodes$; node$; node$ = node$->next) {\n    WORK\n}", "node$->key"),
        ("while (node$) {\n    node$->value = cost$(node$->key);\n    WORK\n    node$ = node$->next;\n}", "node$->key"),
        ("for (; node$ && node$->next; node$ = node$->next) {\n    node$->next->key = cost$(node$->key);\n    WORK\n}", "node$->key"),
    ]);
    let mut part = costly(dice, "loop that is not counted", "");
    part.above += "static struct node$ { int key, value; struct node$ *next; } nodes$[40];";
    part.before = "int at$ = 0; long sum$ = 0; struct node$ *node$ = nodes$;\n{ for (int k = 0; k < 40; k++) nodes$[k] = (struct node$){k, 0, k < 39 ? nodes$ + k + 1 : NULL}; }".into();
    part.after = format!(
        "{}\n{}see(at$); see(sum$); see(nodes$[7].value + nodes$[9].key); see(!node$);",
        repetition.replace("WORK", &work.replace("AT", at)),
        part.after
    );
    part.with("int most$", ["62", "0", "33"])
}

pub fn table(dice: &mut Dice) -> Part {
    let rows = dice.pick(&["int row$ = 3; row$ < most$; row$++", "row$ = most$ - 1; row$ >= 3; row$--"]);
    let columns = dice.pick(&[
        "int at$ = 3; at$ < most$; at$++",
        "at$ = row$ + 1; at$ <= most$; ++at$",
        "at$ = 3; at$ <= row$; at$++",
    ]);
    let other = dice.pick(&[
        "table$[row$ - 1][at$]",
        "table$[row$ + 1][at$]",
        "table$[row$ - 1][at$ + 1] + table$[row$ + 1][at$ + 1]",
        "table$[row$ - 1][at$ + 2]",
        "table$[row$ - 1][at$ + 3] + table$[row$ + 1][at$ + 3]",
        "table$[at$][row$]",
        "table$[row$ - 2][3] + table$[row$ + 1][most$]",
        "table$[0][at$]++",
    ]);
    let more =
        dice.pick(&["", "", "sum$ += table$[row$][at$] % 5;", "last$ = table$[row$][at$];", "if (at$ == 70) break;"]);
    let part = Part {
        kind: "table filled in place",
        above: "static unsigned table$[160][160];".into(),
        before: "int row$ = 0, at$ = 0; unsigned sum$ = 0, last$ = 0;".into(),
        after: format!(
            "for ({rows})\n    for ({columns}) {{\n        table$[row$][at$] = table$[row$][at$ - 1] * 3 + {other} + row$;\n        {more}\n    }}\n\
             see_bytes(table$, sizeof table$); see(sum$); see(last$); {}",
            dice.pick(&["", "", "", "see(row$);", "see(at$);"])
        ),
        ..Part::default()
    };
    part.with("int most$", ["150", "2", "67"])
}

pub fn pairs(dice: &mut Dice) -> Part {
    let (above, before, free) = dice.pick(&[
        ("static long force$[200000];", "", ""),
        ("", "long *force$ = calloc(most$ + 64, sizeof *force$);", "free(force$);"),
    ]);
    let other = dice.pick(&[
        "force$[other$] -= @;",
        "force$[shuffled[other$]] += 2;",
        "force$[other$] += force$[@] % 2;",
        "force$[other$] |= 4;",
    ]);
    let part = Part {
        kind: "forces between pairs",
        above: above.into(),
        before: format!("{before} force$[5] += 9;"),
        body: format!(
            "for (int other$ = @ + 1; other$ < most$; other$++) {{\n    force$[@] += other$;\n    {other}\n}}"
        ),
        after: format!("see_bytes(force$, 64 * sizeof *force$); {free}"),
        ..Part::default()
    };
    part.with("int most$", ["64", "0", "9"])
}

pub fn bodies(dice: &mut Dice) -> Part {
    let other = dice.pick(&[
        "all$[other$].pull -= all$[@].mass;",
        "all$[other$].push[other$ % 2] += 3;",
        "all$[other$].pull += all$[@].pull % 2;",
        "all$[other$].mass += 1;",
    ]);
    let part = Part {
        kind: "forces between structs",
        above: "struct body$ { long mass, pull; short push[2]; };\nstatic struct body$ bodies$[64] = {{4}, {5, 6}};"
            .into(),
        body: format!(
            "for (int other$ = @ + 1; other$ < most$; other$++) {{\n    all$[@].pull += all$[other$].mass + 1;\n    {other}\n}}"
        ),
        after: "for (int k = 0; k < 64; k++) see(all$[k].pull % 9999 + all$[k].push[1]);".into(),
        ..Part::default()
    };
    part.with("struct body$ *restrict all$", ["bodies$"; 3]).with("int most$", ["20", "0", "9"])
}

pub fn recursion(dice: &mut Dice) -> Part {
    let (inner, step) = dice.pick(&[
        ("", "count += deep$(depth - 1, key * 3 + k);"),
        ("", "{ long own = deep$(depth - 1, key + k); if (own % 7 > count % 7) count = own; }"),
        ("static int calls;", "count += deep$(depth - 1, key + k) + calls++;"),
        ("", "count += deep$(depth - 1, key + k) + visits$++ % 2;"),
    ]);
    Part {
        kind: "recursion",
        above: format!(
            "static int visits$;\n\nstatic long deep$(int depth, int key) {{\n    long count = key % 5; {inner}\n    if (depth == 0) return count;\n    for (int k = 0; k < 3; k++)\n        {step}\n    return count;\n}}"
        ),
        after: "see(deep$(3, 1));".into(),
        ..Part::default()
    }
}
