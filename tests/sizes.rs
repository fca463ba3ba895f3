//! Transaction sizes, end to end: the profile, the models, each move and each refusal, and `tune`.
//! A moved program runs on four threads, as it is and with every transaction aborted once, and must print
//! what the original does.

mod project;

use project::Project;
use serde_json::{Value, json};

const BUILD: &str = "gcc -O2 -Wall -Werror -Irt a.c -o a -Lrt -lparlens-stm -lpthread";
const ADD: &str = "TM_SHARED_WRITE(cell[i % 64], TM_SHARED_READ(cell[i % 64]) + 1);";

/// A program in which each thread runs `code`, and may add to `mine`.
fn program(above: &str, code: &str) -> String {
    let code: String = code.replace("ADD", ADD).lines().map(|line| format!("    {line}\n")).collect();
    include_str!("transactions/sizes/frame.c").replace("/* ABOVE */", above).replace("    /* CODE */\n", &code)
}

/// A profiled project whose model puts every transaction's best size at `target`.
fn profiled(source: &str, target: f64) -> Project {
    let regression = json!({ "intercept": 0, "coefficients": vec![0; 9] });
    let calibration = json!({ "threads": 2, "tree": { "value": 0 }, "regressions": vec![regression; 3], "range": vec![target.ln(); 2] });
    let project = Project::new(&[
        ("a.c", source),
        ("threads.h", include_str!("transactions/threads.h")),
        ("model.json", &json!({ "format": 1, "calibrations": [calibration] }).to_string()),
        ("parlens.toml", "[models]\ntransactions = \"model.json\"\n"),
    ]);
    project.run("parlens profile a.c").ok();
    project
}

fn transactions(project: &Project) -> Vec<Value> {
    project.check("a.c")["transactions"].as_array().unwrap().clone()
}

fn diagnostics(project: &Project, code: &str) -> Vec<Value> {
    project.check("a.c")["diagnostics"].as_array().unwrap().iter().filter(|one| one["code"] == code).cloned().collect()
}

/// Makes an edit, and checks that the program prints the same and has no fault. Gives what the command said.
#[track_caller]
fn assert_same_after(project: &Project, command: &str) -> String {
    let before = project.run(&format!("parlens runtime rt >/dev/null && {BUILD} && ./a")).ok().stdout;
    let (original, outcome) = (project.read("a.c"), project.run(command).ok());
    let text = project.read("a.c");
    assert_ne!(text, original, "{}{}", outcome.stdout, outcome.stderr);
    let after = project.run(&format!("{BUILD} && timeout 20 ./a && PARLENS_STM_ABORT_ONCE=1 timeout 20 ./a"));
    assert_eq!(after.stdout, before.repeat(2), "{}\n{text}", after.stderr);
    assert_eq!(project.run("parlens check a.c").status, 0, "{text}");
    outcome.stdout + &outcome.stderr
}

#[track_caller]
fn assert_moves(above: &str, code: &str, target: f64, title: &str) -> String {
    let project = profiled(&program(above, code), target);
    let first = &transactions(&project)[0];
    assert!(first["moves"][0].as_str().is_some_and(|own| own.contains(title)), "{first}");
    assert!(assert_same_after(&project, &format!("parlens fix a.c:{}", first["line"])).contains(title));
    project.read("a.c")
}

#[test]
fn a_profile_gives_the_inputs_and_keeps_them_when_lines_shift() {
    let code = "for (long i = 0; i < 100; i++) {
    TM_BEGIN();
    TM_SHARED_WRITE(cell[0], TM_SHARED_READ(cell[1]) + TM_SHARED_READ(cell[2]) + TM_SHARED_READ(cell[2]));
    TM_END();
    mine += churn(i, 100);
    TM_BEGIN();
    mine += 0 * TM_SHARED_READ(cell[3]);
    TM_END();
}";
    let project = profiled(&program("", code), 1000.0);
    let [first, second] = [0, 1].map(|at| transactions(&project)[at]["features"].clone());
    let number = |of: &Value, name: &str| of[name].as_f64().unwrap();
    assert_eq!(["commits", "RS", "WS", "RN", "WN"].map(|name| number(&first, name)), [400.0, 2.0, 1.0, 1.0, 0.0]);
    assert_eq!(first["SNT"], second["ST"]);
    assert!(number(&first, "NCT") > 400.0 && number(&second, "NCT") < 100.0, "{first} {second}");
    assert!(number(&first, "TL") > 40_000.0 && number(&first, "wasted_work") < 1.0, "{first}");
    project.edit("a.c", "#include", "\n\n#include");
    assert_eq!(transactions(&project)[0]["features"], first);
    assert_eq!(transactions(&project)[0]["target_size"], 1000);
    project.edit("a.c", "cell[1]", "cell[4]");
    assert!(transactions(&project)[0]["features"].is_null());
}

#[test]
fn a_batch_restores_counters_and_generators() {
    let code = "unsigned state = 1;
long i;
for (i = 0; i < 3001; i++) {
    if (draw(&state) % 3 == 0) continue;
    TM_BEGIN();
    ADD
    TM_END();
    mine += i;
}
mine += state + i;";
    let above = "static unsigned draw(unsigned *state) { return (*state = *state * 1103515245 + 12345) >> 8; }";
    assert_moves(above, code, 2000.0, "Batch");
    assert_moves(
        "",
        "long i = 0;\nwhile (i < 999) {\n    TM_BEGIN();\n    ADD\n    TM_END();\n    i += 2;\n}",
        500.0,
        "Batch",
    );
}

#[test]
fn a_short_loop_is_hoisted_over_and_its_plain_read_gets_a_barrier() {
    let code = "for (long i = 0; i < 5; i++) {\n    TM_BEGIN();\n    ADD\n    mine += 0 * cell[9]; // parlens: ignore(tx-retry-unsafe-local)\n    TM_END();\n    mine += i;\n}";
    assert!(assert_moves("", code, 9000.0, "Hoist").contains("TM_SHARED_READ(cell[9])"));
    let nest = "for (long j = 0; j < 999; j++)\nfor (long i = j; i < j + 3; i++) {\n    TM_BEGIN();\n    ADD\n    TM_END();\n}";
    assert_moves("", nest, 4000.0, "of the loop 2 levels out");
}

#[test]
fn neighbours_merge_into_a_transaction_that_may_write() {
    let code = "long i = 3, zero;\nTM_BEGIN_RO();\nzero = TM_SHARED_READ(cell[0]);\nTM_END();\nmine += zero + i++;\nTM_BEGIN();\nADD\nTM_END();";
    let text = assert_moves("", code, 500.0, "Merge");
    assert!(text.matches("TM_BEGIN").count() == 1 && !text.contains("TM_BEGIN_RO"), "{text}");
}

#[test]
fn a_merge_commits_before_a_branch_leaves_and_frees_after_its_end() {
    let code = "for (long i = 0; i < 300; i++) {
    long *block = malloc(8), seen;
    TM_BEGIN();
    ADD
    TM_END();
    if (i % 7 == 0) {
        free(block);
        continue;
    }
    if (i == 290) break;
    free(block);
    TM_BEGIN();
    seen = TM_SHARED_READ(cell[3]);
    TM_END();
    mine += i + 0 * seen;
}";
    let text = assert_moves("", code, 500.0, "Merge");
    assert_eq!([text.matches("TM_BEGIN").count(), text.matches("TM_END").count()], [1, 3], "{text}");
}

#[test]
fn a_batch_across_a_switch_restores_the_threads_generator_and_blocks() {
    let above = "struct dice { long (*unused)(void); unsigned long state; };
static long roll(struct dice *dice) { return (dice->state = dice->state * 6364136223846793005 + 1) >> 40; }
static struct dice *dice_of(long id) { static struct dice all[THREADS]; return all + id; }";
    let code = "struct dice *dice = dice_of((long)number);
long *picks = calloc(2, sizeof *picks);
for (long k = 0; k < 999; k++) {
    long i = roll(dice);
    switch (i % 2) {
    case 0:
        picks[0] += i % 5;
        TM_BEGIN();
        ADD
        TM_END();
        break;
    default:
        picks[1] = roll(dice) % 64;
        TM_BEGIN();
        TM_SHARED_WRITE(cell[picks[1]], TM_SHARED_READ(cell[picks[1]]) + 2);
        TM_END();
    }
}
mine += picks[0];";
    assert_moves(above, code, 2000.0, "Batch");
}

#[test]
fn a_batch_undoes_plain_writes_only_between_transactions_that_tell_nothing() {
    let code = |between: &str| {
        format!(
            "int *seen = marks[(long)number];\nfor (long i = 0; i < 999; i++) {{\nlong at = i % 9;\nTM_BEGIN();\nADD\n{between}\nTM_END();\nmine += seen[at];\nseen[at] = i;\n}}"
        )
    };
    let above = "static int rows[THREADS][9], *marks[THREADS];
static __attribute__((constructor)) void lay(void) { for (int k = 0; k < THREADS; k++) marks[k] = rows[k]; }";
    assert_moves(above, &code(""), 2000.0, "Batch");
    let found = &transactions(&profiled(&program(above, &code("at = TM_SHARED_READ(cell[0]) % 9;")), 2000.0))[0];
    assert!(found["moves"] == json!([]) && found["obstacle"].as_str().unwrap().contains("plain write"), "{found}");
}

#[test]
fn private_work_leaves_on_both_sides() {
    let code = "for (long i = 0; i < 50; i++) {
    long result;
    TM_BEGIN();
    long step = 1;
    step += TM_SHARED_READ(cell[63]);
    long heavy = churn(i, 200) % 8;
    TM_SHARED_WRITE(cell[heavy], TM_SHARED_READ(cell[heavy]) + step);
    result = churn(step, 200);
    TM_END();
    mine += result % 100;
}";
    let text = assert_moves("", code, 50.0, "private work");
    let inside = text.split("TM_BEGIN").nth(1).unwrap().split("TM_END").next().unwrap();
    assert!(!inside.contains("churn"), "{text}");
}

#[test]
fn additions_that_no_thread_reads_are_split() {
    assert_moves("", "TM_BEGIN();\nfor (long i = 0; i < 999; i++) {\n    ADD\n}\nTM_END();", 200.0, "Split the loop");
    assert_moves(
        "",
        "long i = 1;\nTM_BEGIN();\nADD\nTM_SHARED_WRITE(cell[7], TM_SHARED_READ(cell[7]) - 2);\nTM_END();",
        5.0,
        "2 parts",
    );
}

#[test]
fn an_audit_is_never_split_and_transfers_only_by_the_users_choice() {
    let code = "long sum;
TM_BEGIN();
sum = 0;
for (long i = 0; i < 64; i++) sum += TM_SHARED_READ(cell[i]);
TM_END();
TM_BEGIN();
TM_SHARED_WRITE(cell[1], TM_SHARED_READ(cell[1]) - 5);
TM_SHARED_WRITE(cell[2], TM_SHARED_READ(cell[2]) + 5);
TM_END();
mine += sum;";
    let project = profiled(&program("", code), 5.0);
    let (original, found) = (project.read("a.c"), transactions(&project));
    assert!(found[0]["obstacle"].as_str().unwrap().contains("only reads"), "{}", found[0]);
    assert!(found[1]["obstacle"].as_str().unwrap().contains("atomicity"), "{}", found[1]);
    assert!(found.iter().all(|one| one["moves"] == json!([])));
    project.run("parlens fix a.c && parlens fix a.c --code tx-size && parlens tune a.c --apply").ok();
    project.run(&format!("parlens fix a.c:{}", found[0]["line"])).fails_with(&["no fix"]);
    assert_eq!(project.read("a.c"), original);
    assert!(project.run(&format!("parlens fix a.c:{}", found[1]["line"])).ok().stderr.contains("changes atomicity"));
    assert_eq!(project.read("a.c").matches("TM_BEGIN").count(), 3);
}

#[test]
fn handshakes_output_and_lasting_effects_are_never_enclosed() {
    let source = include_str!("transactions/sizes/refused.c");
    let project = profiled(source, 5000.0);
    let found = transactions(&project);
    assert_eq!(found.len(), source.matches("TM_BEGIN").count());
    for one in found {
        let line = source.lines().nth(one["line"].as_u64().unwrap() as usize - 1).unwrap();
        let why = line.split_once("// ").unwrap().1;
        assert!(
            one["moves"] == json!([]) && one["obstacle"].as_str().is_some_and(|own| own.contains(why)),
            "{line}\n{one}"
        );
    }
    assert_eq!(diagnostics(&project, "tx-size"), [] as [Value; 0]);
}

#[test]
fn a_profile_shows_the_barriers_that_one_thread_has_to_itself() {
    let above = "static long slot[64];\nstatic long first_of(long id) { return id * 37 % 4 * 16; }";
    let code = "for (long i = 0; i < 16; i++) {
    long at = first_of((long)number) + i;
    TM_BEGIN();
    TM_SHARED_WRITE(slot[at], TM_SHARED_READ(slot[at]) + i);
    ADD
    TM_END();
    mine += slot[at];
}";
    let project = profiled(&program(above, code), 100.0);
    let (original, found) = (project.read("a.c"), diagnostics(&project, "tx-needless-barrier"));
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(
        found
            .iter()
            .all(|one| one["line"] == found[0]["line"] && one["message"].as_str().unwrap().contains("profiled runs"))
    );
    project.run("parlens fix a.c").ok();
    assert_eq!(project.read("a.c"), original);
    assert_same_after(&project, &format!("parlens fix a.c:{}", found[0]["line"]));
    project.write("a.c", original.replace("% 4 * 16", "% 4 * 15"));
    project.run("parlens profile a.c").ok();
    assert_eq!(diagnostics(&project, "tx-needless-barrier"), [] as [Value; 0]);
}

#[test]
fn a_barrier_whose_address_or_turn_comes_from_shared_data_is_never_called_needless() {
    let code = "for (long i = 0; i < 16; i++) {
    TM_BEGIN();
    long k = TM_SHARED_READ(next);
    TM_SHARED_WRITE(slot[k], 1);
    put(TM_ARG k);
    TM_SHARED_WRITE(next, k + 1);
    TM_END();
    TM_BEGIN();
    if (!TM_SHARED_READ(cell[i])) {
        TM_SHARED_WRITE(cell[i], 1);
        TM_SHARED_WRITE(won[i], 1);
    }
    TM_END();
}";
    let above = "static long next, slot[64], other[64], won[16];\nstatic void put(TM_ARGDECL long k) { TM_SHARED_WRITE(other[k], 1); }";
    assert_eq!(diagnostics(&profiled(&program(above, code), 100.0), "tx-needless-barrier"), [] as [Value; 0]);
}

#[test]
fn a_move_encloses_nothing_that_another_build_or_a_pointer_hides() {
    let cases = [
        (
            "#ifdef LOUD\n#define NOTE(x) printf(\"%ld\", x)\n#else\n#define NOTE(x)\n#endif",
            "NOTE(i);",
            "another build",
        ),
        ("static void note(void) {\n#ifdef LOUD\nputs(\"\");\n#endif\n}", "note();", "every build"),
        (
            "static int quiet(int c) { return c; }\nstatic int (*say[])(int) = {quiet, putchar};",
            "say[0](1);",
            "not known",
        ),
    ];
    for (above, between, why) in cases {
        let code = format!("for (long i = 0; i < 99; i++) {{\nTM_BEGIN();\nADD\nTM_END();\n{between}\n}}");
        let found = &transactions(&profiled(&program(above, &code), 5000.0))[0];
        assert!(found["moves"] == json!([]) && found["obstacle"].as_str().unwrap().contains(why), "{found}");
    }
}

#[test]
fn a_pointer_that_is_followed_to_the_limit_permits_no_move() {
    let chain: String = (1..80).map(|n| format!("long *p{n} = p{};\n", n - 1)).collect();
    let code = format!(
        "long *p0 = cell;\n{chain}for (long i = 0; i < 99; i++) {{\nTM_BEGIN();\nADD\nTM_END();\nmine += 0 * *p79;\n}}"
    );
    let found = &transactions(&profiled(&program("", &code), 5000.0))[0];
    assert!(found["moves"] == json!([]) && found["obstacle"].as_str().unwrap().contains("too far back"), "{found}");
}

#[test]
fn private_work_stays_behind_the_check_that_guards_it() {
    let code = "for (long i = 1; i < 50; i++) {
    TM_BEGIN();
    if (TM_SHARED_READ(cell[63]) < 0 || i == 0) exit(1);
    long heavy = churn(1000 / i, 200) % 8;
    TM_SHARED_WRITE(cell[heavy], TM_SHARED_READ(cell[heavy]) + 1);
    TM_END();
}";
    let found = &transactions(&profiled(&program("", code), 50.0))[0];
    assert!(found["obstacle"].as_str().unwrap().contains("no private work"), "{found}");
}

/// The program's own `stm.h` makes each begin sleep, so the gain does not depend on this machine's speed.
#[test]
fn tune_times_on_the_projects_own_library_and_keeps_a_gain() {
    let project = profiled(
        &program("", "for (long i = 0; i < 64; i++) {\n    TM_BEGIN();\n    ADD\n    TM_END();\n    mine++;\n}"),
        400.0,
    );
    let banner = "#include <stdio.h>\nstatic __attribute__((constructor)) void greet(void) { puts(\"STM ready\"); }\n";
    project.write("own/stm.h", banner.to_string() + include_str!("transactions/sizes/slow_stm.h"));
    project.run("parlens runtime rt && cp rt/tm.h .").ok();
    project.edit("tm.h", "\"stm.h\"", "<stm.h>");
    let (tune, line) = ("parlens tune a.c --cflags -Iown", transactions(&project)[0]["line"].clone());
    let said = project.run(&format!("{tune} --only a.c:{line}")).ok().stdout;
    assert!(said.contains("1 move kept") && said.contains("with the project's own STM library"), "{said}");
    assert!(!said.contains("-fopenmp") && said.contains("aborted once"), "{said}");
    assert_eq!(transactions(&project)[0]["timing"]["fate"], "kept");
    assert_same_after(&project, "parlens fix a.c");
}

#[test]
fn tune_moves_nothing_in_a_program_that_a_retry_breaks() {
    let code = "for (long i = 0; i < 64; i++) {\n    TM_BEGIN();\n    ADD\n    TM_END();\n}\nTM_BEGIN();\n__atomic_add_fetch(&total, 1, __ATOMIC_RELAXED);\nTM_END();";
    let project = profiled(&program("", code), 400.0);
    let original = project.read("a.c");
    let said = project.run("parlens tune a.c --apply").ok().stdout;
    assert!(said.contains("No boundary is moved") && said.contains("changes the result"), "{said}");
    assert_eq!(project.read("a.c"), original);
}

#[test]
fn models_are_chosen_in_the_settings_and_trained_from_a_table() {
    let project = profiled(&program("", "long i = 0;\nTM_BEGIN();\nADD\nTM_END();"), 100.0);
    let choose = |name: &str| project.write("parlens.toml", format!("[models]\ntransactions = \"{name}\"\n"));
    choose("xiao-single");
    assert!(
        transactions(&project)[0]["model"].as_str().unwrap().starts_with("xiao-single for 8 threads, standing in for ")
    );
    choose("xiao");
    project.run("parlens check a.c").fails_with(&["cannot use the size model", "xiao-tree"]);
    project.run("parlens train transactions --table a.c").fails_with(&["cannot use the table a.c"]);
    let said = project.run("parlens train transactions --table bundled").ok().stdout;
    assert_eq!(project.read("size-model/model.json"), include_str!("../server/crates/model/data/transactions.json"));
    let page = include_str!("../docs/size-model.md");
    assert!(said.lines().filter(|line| line.starts_with('|')).all(|row| page.contains(row)), "{said}");
    project.run("parlens train transactions --workloads 10 --threads 1").ok();
    assert_eq!(project.read("size-model/sweeps.csv").lines().count(), 21);
    assert!(project.read("size-model/sweeps-1.svg").contains("<svg"));
    choose("size-model/model.json");
    assert!(transactions(&project)[0]["model"].as_str().unwrap().contains("for 1 thread"));
}

#[test]
fn tune_stores_the_runtimes_counts_and_they_are_not_shown_for_code_that_has_changed() {
    let text = include_str!("../docs/examples/tally.c").replace("4000000", "500");
    let project = Project::new(&[("src/a.c", &text), ("parlens.toml", "")]);
    project.run("cd src && parlens tune a.c --budget 1 && parlens tune a.c --budget 1").ok();
    let stored = &serde_json::from_str::<Value>(&project.read(".parlens/timings.json")).unwrap()["transactions"];
    let line = text.lines().position(|line| line.contains("TM_BEGIN")).unwrap() + 1;
    let [only] = &stored.as_array().unwrap()[..] else { panic!("{stored}") };
    assert_eq!([&only["file"], &only["line"], &only["commits"]], [&json!("src/a.c"), &json!(line), &json!(1000)]);
    project.edit("src/a.c", "]) + 1);", "]) + 2);");
    let has_counts = || project.run("parlens report --output -").ok().stdout.contains("\"commits\":1000");
    assert!(!has_counts());
    project.run("rm .parlens/profile.json").ok();
    assert!(has_counts());
}
