//! `check`, `fix` and `explain`, as a user runs them.

mod project;

use project::{Project, fields};

const HEAT: &str = include_str!("../docs/examples/heat.c");
const FILL: &str = "static double a[90000];\nvoid fill(void) {\n\tfor (int i = 0; i < 90000; i++) a[i] = i;\n}\n";

#[test]
fn the_example_gets_its_pragma_and_prints_the_same() {
    let project = Project::new(&[("heat.c", HEAT)]);
    let before = project.run("parlens profile heat.c").ok().stdout;
    let text = project.run("parlens check").ok().stdout;
    let pragma = "#pragma omp parallel for private(column) reduction(max:change)";
    for words in
        ["info[parallel-loop]", "--> heat.c:11:5", pragma, "`new` does not overlap `old`", "info[blocked-loop]"]
    {
        assert!(text.contains(words), "{words} is not in\n{text}");
    }
    let diff = project.run("parlens fix --diff").ok().stdout;
    assert!(diff.contains(&format!("\n+    {pragma}\n")), "{diff}");
    assert_eq!(project.read("heat.c"), HEAT);
    let after = project.run("parlens fix && gcc -O2 -fopenmp heat.c -lm && OMP_NUM_THREADS=3 ./a.out").ok().stdout;
    assert_eq!(after, before);
    assert_eq!(project.read("heat.c").replace(&format!("    {pragma}\n"), ""), HEAT);
    assert!(project.run("parlens fix").ok().stderr.contains("Nothing to fix"));
}

#[test]
fn json_has_the_fields_of_the_contract() {
    let project = Project::new(&[("heat.c", HEAT)]);
    let unprofiled = &project.check("")["loops"][0];
    assert_eq!(unprofiled["verdict"], "unknown");
    assert!(["pragma", "score", "features"].iter().all(|field| unprofiled[field].is_null()), "{unprofiled}");
    project.run("parlens profile heat.c -- 100").ok();
    let report = project.check("");
    let (outer, diagnostic) = (&report["loops"][0], &report["diagnostics"][0]);
    assert_eq!(
        (&report["schema"], &outer["file"], &outer["line"], &outer["function"]),
        (&1.into(), &"heat.c".into(), &11.into(), &"relax".into())
    );
    assert_eq!((&outer["features"]["executions"], &outer["features"]["iterations"]), (&300.into(), &(300 * 98).into()));
    assert_eq!((&outer["recommended"], &report["loops"][1]["recommended"]), (&true.into(), &false.into()));
    assert_eq!(
        (&diagnostic["code"], &diagnostic["severity"], &diagnostic["column"]),
        (&"parallel-loop".into(), &"info".into(), &5.into())
    );
    assert_eq!(diagnostic["fixes"][0]["edits"][0]["line"], 11);
    let sarif: serde_json::Value =
        serde_json::from_str(&project.run("parlens check --format sarif").ok().stdout).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"], 11);
}

#[test]
fn a_fix_changes_no_other_byte_and_keeps_the_mode() {
    let pragma = "\t#pragma omp parallel for";
    for (start, end) in [(&b"\xEF\xBB\xBF"[..], "\r\n"), (b"/* caf\xE9 \x95\x5C */", "\n"), (b"", "\r")] {
        let project = Project::new(&[]);
        let saved = |text: &str| [start, text.trim_end().replace('\n', end).as_bytes()].concat();
        project.write("my é/real.c", saved(FILL));
        project.run("chmod 640 my*/real.c && ln -s my*/real.c link.c && parlens fix link.c:3 && test -L link.c").ok();
        assert_eq!(
            std::fs::read(project.root.join("my é/real.c")).unwrap(),
            saved(&FILL.replace("\tfor", &format!("{pragma}\n\tfor")))
        );
        assert_eq!(project.run("stat -c %a my*/real.c").stdout, "640\n");
    }
}

#[test]
fn layout_names_and_comments_change_no_verdict() {
    let plain = Project::new(&[("heat.c", HEAT)]);
    let body = HEAT.split_once("<stdlib.h>\n").unwrap().1;
    let scrambled = body
        .replace('\n', " ")
        .replace("for", "/* for (;;) */ f\\\nor")
        .replace("row", "i")
        .replace('[', " <: ")
        .replace(']', "\n:>");
    let other = Project::new(&[("heat.c", &HEAT.replace(body, &scrambled))]);
    for project in [&plain, &other] {
        project.run("parlens profile heat.c -- 50").ok();
        assert_eq!(project.verdicts(""), ["observed", "observed", "blocked", "proven", "blocked"]);
    }
}

#[test]
fn broken_code_costs_only_the_loops_that_it_touches() {
    let source = "#include \"absent.h\"\nint a[9];\nvoid f(handle_t *h) {\n\
        for (int i = 0; i < 9; i++) h->slots[i] = 0;\n\
        for (int i = 0; i < LIMIT; i++) a[i] = 0;\n\
        for (int i = 0; i < 9; i++) { a[i] = (1 + ; }\n\
        widget_t w = make(h); int half_typed =\n\
        for (int i = 0; i < 9; i++) a[i] = 1;\n}\n\
        void unclosed(void) { for (int i = 0; i < 9; i++) { a[i] = 2;\n}\n\
        void g(void) { for (int i = 0; i < 9; i++) a[i] = 3; }\n";
    let project = Project::new(&[("a.c", source)]);
    assert_eq!(project.verdicts(""), ["unknown", "unknown", "unknown", "proven", "unknown", "proven"]);
    assert!(project.run("parlens check").ok().stderr.contains("a.c:1: the header absent.h was not found"));
}

#[test]
fn calls_are_followed_into_other_files() {
    let main = "int pure(int), counted(int), absent(int);\nint a[9];\nint main(void) {\n\
        for (int i = 0; i < 9; i++) a[i] = pure(i);\nfor (int i = 0; i < 9; i++) a[i] = counted(i);\n\
        for (int i = 0; i < 9; i++) a[i] = absent(i);\n}\n";
    let library = "int pure(int v) { return v * v; }\nint counted(int v) { static int n; return n += v; }\n";
    let project = Project::new(&[("main.c", main), ("lib/library.c", library)]);
    assert_eq!(project.verdicts("main.c"), ["proven", "blocked", "unknown"]);
    assert!(fields(&project.check("main.c")["loops"], "reason")[1].contains("library.c:2, in `counted`"));
}

#[test]
fn flags_come_from_each_of_their_sources() {
    let source = "#include <shift.h>\nint a[99];\nvoid f(void) { for (int i = 1; i < 9; i++) a[i] = a[i - SHIFT]; }\n";
    let database = r#"[{"directory": "src", "file": "a.c", "command": "./never-run -fplugin=x.so -I../inc -c a.c"}]"#;
    for (name, text) in [
        ("parlens.toml", "cflags = \"-I inc\""),
        ("compile_flags.txt", "-Iinc\r\n"),
        ("compile_commands.json", database),
    ] {
        let project = Project::new(&[("src/a.c", source), ("inc/shift.h", "#ifndef SHIFT\n#define SHIFT 0\n#endif\n")]);
        assert_eq!(project.verdicts(""), ["unknown"]);
        project.write(name, text);
        assert_eq!(project.verdicts(""), ["proven"], "{name}");
        assert_eq!(project.verdicts("--cflags -DSHIFT=1"), ["blocked"], "{name}");
    }
}

#[test]
fn severities_and_ignores_decide_the_exit_status() {
    let project = Project::new(&[(
        "a.c",
        &FILL.replace("\tfor", "#pragma omp parallel for\n\tfor").replace("= i", "= a[i + 1]"),
    )]);
    assert_eq!(project.run("parlens check").status, 1);
    project.write("parlens.toml", "[severity]\nomp-data-race = \"info\"\n");
    assert!(project.run("parlens check").ok().stdout.contains("info[omp-data-race]"));
    project.write("parlens.toml", "");
    project.edit("a.c", "+ 1];", "+ 1]; // parlens: ignore(omp-data-race)");
    assert!(!project.run("parlens check").ok().stdout.contains("race"));
}

#[test]
fn a_short_hot_loop_is_offered_simd() {
    let source = "#include <stdio.h>\nstatic float x[64];\nint main(void) {\n    float level = 1;\n    for (int t = 0; t < 5000; t++) {\n\
        float dot = 0;\n        for (int k = 0; k < 64; k++) dot += x[k] * level;\n        level = level / 2 + dot;\n    }\n    printf(\"%g\\n\", level);\n}\n";
    let project = Project::new(&[("a.c", source)]);
    project.run("parlens profile a.c").ok();
    let report = project.check("");
    assert!(fields(&report["diagnostics"], "code").contains(&"vector-loop".into()), "{report}");
    assert!(fields(&report["loops"], "reason")[1].contains("changes rounding"));
    assert_eq!(
        project.run("parlens fix --code vector-loop && gcc -O2 -fopenmp-simd a.c && ./a.out").ok().stdout,
        "0\n"
    );
    assert!(project.read("a.c").contains("        #pragma omp simd reduction(+:dot)\n"));
}

#[test]
fn bad_input_is_named() {
    let project = Project::new(&[("a.c", FILL), ("b.cpp", ""), ("empty/none.txt", "")]);
    project.write("wide.c", b"\xFF\xFEi\0n\0t\0");
    project.run("parlens check absent.c").fails_with(&["absent.c", "No such file"]);
    project.run("parlens check b.cpp").fails_with(&["C++"]);
    project.run("parlens check wide.c").fails_with(&["UTF-16"]);
    project.run("parlens check empty").fails_with(&["no C file"]);
    project.run("parlens fix a.c:1").fails_with(&["no loop", "a.c:1"]);
    project.run("parlens explain blocked-lop").fails_with(&["did you mean `blocked-loop`"]);
    project.run("parlens profile").fails_with(&["name the program"]);
    project.run("CC=absent-cc parlens profile a.c").fails_with(&["absent-cc", "not found"]);
    project.write("parlens.toml", "cflag = \"-DX\"\n");
    project.run("parlens check a.c").fails_with(&["parlens.toml", "did you mean `cflags`"]);
}

#[test]
fn deep_nesting_and_runaway_macros_end_in_an_answer() {
    let nested = |depth: usize| {
        format!(
            "int a[9];\nvoid f(void) {{ for (int i = 0; i < 9; i++) a[i] = {}i{}; }}\n",
            "(1 + ".repeat(depth),
            ")".repeat(depth)
        )
    };
    let doubling: String = (1..40).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1)).collect();
    let project = Project::new(&[
        ("deep.c", &nested(3500)),
        ("deeper.c", &nested(60_000)),
        ("runaway.c", &format!("{doubling}M39\n")),
    ]);
    assert_eq!(project.verdicts("deep.c"), ["proven"]);
    assert_eq!(project.verdicts("deeper.c"), ["unknown"]);
    assert!(project.run("parlens check runaway.c").stderr.contains("expands to more than"));
}

/// `PARLENS_BLESS=1` writes the pages instead.
#[test]
fn the_manual_has_each_diagnostic_s_page() {
    let (project, folder) =
        (Project::new(&[]), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/diagnostics"));
    let codes = project.run("parlens explain").ok().stdout;
    for code in codes.lines() {
        let (page, path) =
            (project.run(&format!("parlens explain {code}")).ok().stdout, folder.join(format!("{code}.md")));
        if std::env::var_os("PARLENS_BLESS").is_some() {
            std::fs::write(&path, &page).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap_or_default(), page, "run the tests with PARLENS_BLESS=1");
    }
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), codes.lines().count());
}

/// `PARLENS_BLESS=1` writes the pages instead.
#[test]
fn the_manual_has_each_transformation_s_page() {
    let (project, docs) = (Project::new(&[]), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs"));
    for id in parlens_analysis::TRANSFORMATIONS.iter().map(|one| one.id) {
        let (page, path) =
            (project.run(&format!("parlens explain {id}")).ok().stdout, format!("transformations/{id}.md"));
        if std::env::var_os("PARLENS_BLESS").is_some() {
            std::fs::write(docs.join(&path), &page).unwrap();
        }
        assert_eq!(
            std::fs::read_to_string(docs.join(&path)).unwrap_or_default(),
            page,
            "run the tests with PARLENS_BLESS=1"
        );
        assert!(include_str!("../docs/transformations.md").contains(&path), "{id} is not listed");
    }
}

#[test]
fn every_obstacle_of_a_loop_is_listed() {
    let source = "#include <stdio.h>\nstruct s { long sum; };\nlong a[99][99];\nvoid f(struct s *restrict s) {\n\
        for (int i = 1; i < 99; i++) {\nprintf(\"%d\", i);\nfor (int j = 0; j < 98; j++) a[i][j] = a[i - 1][j + 1];\ns->sum += i;\n}\n}\n";
    let project = Project::new(&[("a.c", source)]);
    let report: serde_json::Value =
        serde_json::from_str(&project.run("parlens check --format json").ok().stdout).unwrap();
    let brief = |one: &serde_json::Value| {
        serde_json::json!([one["kind"], one["subject"], one["locations"][0]["line"], one["vector"], one["removed_by"]])
            .to_string()
    };
    let expected = [
        r#"["carried-value","a",7,["1","-1"],null]"#,
        r#"["output","printf",6,null,null]"#,
        r#"["carried-value","s",8,["<"],"accumulate-locally"]"#,
    ];
    assert_eq!(Vec::from_iter(report["loops"][0]["obstacles"].as_array().unwrap().iter().map(brief)), expected);
    assert_eq!(report["loops"][1]["obstacles"], serde_json::json!([]));
    let text = project.run("parlens check --all").ok().stdout;
    assert!(
        ["sequential by nature", "also: `printf` (line 6)", "also: `s->sum`"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}

#[test]
fn a_loop_that_waits_for_threads_is_not_called_hot() {
    let source = "#include <pthread.h>\nstatic volatile long sum;\n\
        static void *work(void *none) { for (long i = 0; i < 9000000; i++) sum += i; return none; }\n\
        int main(void) {\npthread_t threads[2];\nfor (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, 0);\n\
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);\n}\n";
    let project = Project::new(&[("a.c", source)]);
    let text = project.run("parlens profile a.c && parlens check").ok().stdout;
    assert!(text.contains("3 blocked") && !text.contains("pthread_"), "{text}");
    assert!(project.run("parlens check --all").ok().stdout.contains("`pthread_join`"));
}

#[test]
fn new_random_numbers_need_leave_and_do_not_depend_on_the_threads() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nstatic int steps[2000];\n\nint main(void) {\n    long sum = 0;\n\
        for (int i = 0; i < 2000; i++) while (rand() % 500) steps[i]++;\nfor (int i = 0; i < 2000; i++) sum += steps[i];\nprintf(\"%ld\", sum);\n}\n";
    let project = Project::new(&[("a.c", source)]);
    project.run("parlens profile a.c && parlens fix a.c").ok();
    assert_eq!(project.read("a.c"), source);
    assert_eq!(project.check("a.c")["diagnostics"][0]["fixes"][0]["needs"], "new-random-numbers");
    project.run("parlens fix a.c:7").fails_with(&["--allow new-random-numbers"]);
    project.run("parlens tune a.c --allow new-random-numbers").fails_with(&["--verify", "--tolerance"]);
    project.run("parlens fix a.c --allow new-random-numbers && gcc -Wall -Wextra -Werror -fopenmp a.c -o a").ok();
    let [one, five] = [1, 5].map(|threads| project.run(&format!("OMP_NUM_THREADS={threads} ./a")).ok().stdout);
    assert!(project.read("a.c").contains("omp parallel for") && one == five, "{one} {five}");
    assert!((900_000..1_100_000).contains(&one.parse().unwrap()), "{one}");
}

#[test]
fn a_rewrite_keeps_comments_layout_and_standard_and_adds_no_warning() {
    let source = "#include <stdio.h>\r\nstatic long cost(int n)\r\n{\r\n\tlong sum = 0;\r\n\twhile (n--) sum += n % 7;\r\n\treturn sum;\r\n}\r\n\
        int main(void)\r\n{\r\n\tint i;\r\n\tfor (i = 0; i < 900; i++)\r\n\t{\r\n\t\tlong own, twice;\r\n\t\t/* first */\r\n\t\town = cost(i); /* second */\r\n\
        \t\ttwice = 2 * own;\r\n\t\tprintf(\"%ld %ld\\n\", own, twice); /* third */\r\n\t}\r\n\treturn 0;\r\n}\r\n";
    let project = Project::new(&[("a.c", source)]);
    let build = "gcc -std=c89 -pedantic -Wall -Wextra -Werror -O2 -fopenmp a.c -o a && OMP_NUM_THREADS=3 ./a";
    let expected = project.run(build).ok().stdout;
    project.run("parlens fix a.c:11 --cflags=-std=c89").ok();
    let text = project.read("a.c");
    assert_eq!(project.run(build).ok().stdout, expected);
    assert!(
        ["\t\t\t/* first */\r\n", "cost(i); /* second */\r\n", "/* third */", "\t\t#pragma omp parallel for"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    assert!(
        !text.contains("  ") && !text.contains(") {") && text.matches('\n').count() == text.matches("\r\n").count(),
        "{text}"
    );
}

#[test]
fn check_opens_with_the_outlook_and_fix_applies_the_simd_that_it_showed() {
    let source = "#include <stdio.h>\nstatic float a[64], b[64];\nint main(void) {\nfor (int step = 0; step < 20000; step++) {\n\
        for (int i = 0; i < 64; i++) a[i] = a[i] * 0.5f + b[i];\nb[step % 64] = a[7] + 1;\n}\nprintf(\"%g\", a[3]);\n}\n";
    let project = Project::new(&[
        ("a.c", source),
        ("unused.c", "double c[999999];\nvoid f(void) { for (int i = 0; i < 999999; i++) c[i] = i * 0.5; }\n"),
    ]);
    project.run("parlens profile a.c").ok();
    let text = project.run("parlens check").ok().stdout;
    assert!(
        text.starts_with("None of the run can go parallel yet; the loop at a.c:") && text.contains("omp simd"),
        "{text}"
    );
    assert!(!text.contains("unused.c") && !text.contains("stale"), "{text}");
    assert!(project.run("parlens fix --diff a.c:5").ok().stdout.contains("+#pragma omp simd\n"));
}
