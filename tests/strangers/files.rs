//! Sources and settings as people save them give the findings of the clean file.

use serde_json::Value;

use crate::project::Project;
use crate::{FILL, HEAT};

/// What must not depend on how a file was saved.
fn essence(report: &Value) -> Vec<Value> {
    let loops = report["loops"].as_array().unwrap().iter();
    let loops =
        loops.flat_map(|found| ["line", "verdict", "pragma", "recommended", "score"].map(|name| found[name].clone()));
    let diagnostics = report["diagnostics"].as_array().unwrap().iter();
    loops.chain(diagnostics.flat_map(|found| ["line", "code", "message"].map(|name| found[name].clone()))).collect()
}

fn replaced(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let at = text.windows(from.len()).position(|part| part == from).unwrap();
    [&text[..at], to, &text[at + from.len()..]].concat()
}

#[test]
fn every_way_to_save_a_file_gives_the_same_findings_and_the_same_fix() {
    type Saving = fn(&str) -> Vec<u8>;
    let savings: [(&str, &str, Saving); 10] = [
        ("clean", "heat.c", |text| text.into()),
        ("CRLF", "heat.c", |text| text.replace('\n', "\r\n").into()),
        ("byte-order mark", "heat.c", |text| format!("\u{FEFF}{text}").into()),
        ("Latin-1", "heat.c", |text| replaced(text.as_bytes(), b"Computes", b"Calcul\xE9 \xFF")),
        ("Shift-JIS", "heat.c", |text| replaced(text.as_bytes(), b"Computes", b"\x95\x5C\x8E\xA6 \x83\x5C")),
        ("tabs", "heat.c", |text| text.replace("    ", "\t").into()),
        ("no last newline", "heat.c", |text| text.trim_end().into()),
        ("splices", "heat.c", |text| {
            text.replace("row, column;\n    double change", "row, column; dou\\\nble change").into()
        }),
        ("K&R", "heat.c", |text| {
            let new = "relax(n, old, new) int n; const double *old; double *new;";
            text.replace("relax(int n, const double *old, double *new)", new).into()
        }),
        ("spaces and accents", "mes études/l'été $x.c", |text| text.into()),
    ];
    let mut clean = None;
    for (name, file, save) in savings {
        let project = Project::new(&[]);
        project.write(file, save(HEAT));
        let quoted = shlex::try_quote(file).unwrap();
        project.run(&format!("chmod 604 {quoted} && parlens profile {quoted} -- 100")).ok();
        let found = essence(&project.check(""));
        assert_eq!(&found, clean.get_or_insert_with(|| found.clone()), "{name}");
        let pragma = found[2].as_str().unwrap();
        let fixed = save(&HEAT.replacen("    for (row", &format!("    {pragma}\n    for (row"), 1));
        let patched =
            format!("parlens fix --diff | patch --binary -p1 -o patched && parlens fix && stat -c %a {quoted}");
        assert!(project.run(&patched).ok().stdout.ends_with("604\n"), "{name}");
        for result in [file, "patched"] {
            assert!(std::fs::read(project.root.join(result)).unwrap() == fixed, "{name}: {result}");
        }
    }
}

#[test]
fn a_project_behind_a_link_is_the_same_project() {
    let project = Project::new(&[("real/heat.c", HEAT), ("real/parlens.toml", "")]);
    project.run("ln -s real link && parlens profile link/heat.c -- 100").ok();
    assert_eq!(essence(&project.check("link/heat.c")), essence(&project.check("real")));
    assert_eq!(project.verdicts("link")[0], "observed");
}

#[test]
fn utf16_and_cplusplus_are_named_wherever_they_turn_up() {
    let wide: Vec<u8> = FILL.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let classy = "#include <vector>\nnamespace n { template <class T> class A { public: T x; }; }\n";
    let project = Project::new(&[("cpp/a.cpp", classy), ("classy.h", classy), ("src/a.c", FILL)]);
    project.write("src/wide.c", &wide);
    project.write("wide.h", [&b"\xFF\xFE"[..], &wide].concat());
    project.write("user.c", "#include \"wide.h\"\n");
    project.run("parlens profile src/wide.c").fails_with(&["src/wide.c", "UTF-16"]);
    project.run("parlens tune cpp/a.cpp").fails_with(&["a.cpp", "C++"]);
    project.run("parlens check cpp").fails_with(&["no C file", "C++"]);
    project.run("parlens check classy.h").fails_with(&["classy.h", "C++"]);
    assert!(project.run("parlens check src").ok().stderr.contains("wide.c is UTF-16"));
    assert!(project.run("parlens check user.c").ok().stderr.contains("wide.h is UTF-16"));
}

const SHIFTED: &str =
    "#include <shift.h>\nint a[99];\nvoid f(void) { for (int i = 1; i < 9; i++) a[i] = a[i - SHIFT]; }\n";

fn shifted() -> Project {
    Project::new(&[("src/a.c", SHIFTED), ("my inc/shift.h", "#ifndef SHIFT\n#define SHIFT 0\n#endif\n")])
}

#[test]
fn settings_are_read_as_people_save_them() {
    let project = shifted();
    project.write(
        "parlens.toml",
        "\u{FEFF}# réglages\r\ncflags = \"-I 'my inc'\"\r\n\r\n[severity]\r\n\tblocked-loop = 'off'",
    );
    assert_eq!(project.verdicts(""), ["proven"]);
    for (text, words) in [
        (&b"[program]\nbiuld = 'make'\n"[..], &["line 2", "`biuld`", "did you mean `build`"][..]),
        (b"[severty]\n", &["did you mean `severity`"]),
        (b"[severity]\nblocked-lop = 'off'\n", &["did you mean `blocked-loop`"]),
        (b"[severity]\nblocked-loop = 'fatal'\n", &["`fatal`", "warning"]),
        (b"cflags = 3\n", &["line 1", "a string or a list"]),
        (b"# r\xE9glages\n", &["not UTF-8"]),
        (b"\xFF\xFE#\0\n\0", &["not UTF-8"]),
    ] {
        project.write("parlens.toml", text);
        project.run("parlens check").fails_with(&[&["parlens.toml"], words].concat());
    }
}

#[test]
fn a_compilation_database_is_read_in_each_of_its_forms() {
    let project = shifted();
    let root = project.root.display();
    for entries in [
        r#"{"directory": ".", "file": "src/a.c", "command": "cc \"-Imy inc\" -c src/a.c"}"#.to_string(),
        r#"{"directory": "src", "file": "./a.c", "command": "ccache cc -I ../my\\ inc -c a.c"}"#.into(),
        format!(
            r#"{{"directory": "{root}/build", "file": "../src/a.c", "arguments": ["cc", "-isystem", "../my inc"]}}"#
        ),
        format!(
            r#"{{"directory": "/", "file": "{root}/src/a.c", "arguments": ["cc", "-I{root}/my inc"], "output": "a.o"}},
               {{"directory": ".", "file": "src/a.c", "arguments": ["cc", "-Imy inc", "-DSHIFT=1"]}}"#
        ),
        // A file that it does not list borrows the include folders of the others.
        r#"{"directory": ".", "file": "lib/b.c", "arguments": ["cc", "-Imy inc", "-DSHIFT=1"]}"#.into(),
    ] {
        project.write("compile_commands.json", format!("\u{FEFF}[\r\n{entries}]"));
        assert_eq!(project.verdicts(""), ["proven"], "{entries}");
    }
    project.write("compile_commands.json", "[{\"file\": \"src/a.c\"");
    assert!(project.run("parlens check").ok().stderr.contains("compile_commands.json is not a compilation database"));
}

#[test]
fn a_walk_leaves_out_what_git_ignores_and_keeps_its_notes_short() {
    let project =
        Project::new(&[(".gitignore", "build/\n*_gen.c\n"), ("a.c", FILL), ("a_gen.c", FILL), ("build/b.c", FILL)]);
    assert_eq!((project.verdicts("").len(), project.verdicts("a_gen.c").len()), (1, 1));
    (0..30).for_each(|at| project.write(&format!("more/{at}.c"), format!("#include \"absent{at}.h\"\n")));
    let notes = project.run("parlens check").ok().stderr;
    assert!(notes.lines().count() == 6 && notes.contains("25 more") && notes.contains("--cflags"), "{notes}");
}

#[test]
fn a_no_break_space_among_flags_is_named() {
    let project = shifted();
    project.run("parlens check --cflags '-DA\u{A0}-DB'").fails_with(&["--cflags", "no-break"]);
    project.write(
        "compile_commands.json",
        "[{\"directory\": \".\", \"file\": \"src/a.c\", \"command\": \"cc\u{A0} -c a.c\"}]",
    );
    assert!(project.run("parlens check").ok().stderr.contains("no-break"));
    project.write("parlens.toml", "cflags = '-DA\u{A0} -DB'");
    project.run("parlens check").fails_with(&["parlens.toml", "no-break"]);
    project.write("parlens.toml", "cflags = '-I \"my\u{A0}inc\"'");
    project.run("parlens check").ok();
}

#[test]
fn a_function_that_stray_text_hides_is_noted() {
    let project = Project::new(&[("a.c", &FILL.replace("void fill", "62 µm, № 1 void fill"))]);
    let outcome = project.run("parlens check").ok();
    assert!(outcome.stderr.contains("a.c:3: this loop is in no function that could be read"), "{outcome:?}");
}
