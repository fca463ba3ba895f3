//! Has parlens fix a generated program, and compares the result with the original. It trusts only the
//! compilers and ThreadSanitizer.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::case::Case;
use crate::dice::Dice;
use crate::project::{Project, clang};

const SOURCES: &str = "cases.c elsewhere.c frame.c";

/// Ways to define `LAG` that both compilers take.
const LAGS: [&str; 7] =
    ["", "-DLAG=1", "-Wp,-DLAG=1", "-Xpreprocessor -DLAG=1", "@flags", "--include=lag.h", "-include lag.h"];
const OTHER_SIZE: &str = "-DBINS=50";
const DIALECTS: [&str; 7] =
    ["", "", "-funsigned-char", "-fshort-enums", "-fno-strict-aliasing", "-fwrapv", "-std=gnu99"];

/// Each loop gets the first of a list that it has.
const FORMS: [&[&str]; 6] = [
    &["strips", "one region", "leap ahead"],
    &["inner simd", "inner strips", "interchange", "count first"],
    &["strips of 512, no threads", "fused", "pipeline", "leap ahead"],
    &["strips of 8", "interchange by 32", "count first", "owners", "leap ahead"],
    &["strips of 8, no threads", "one region", "interchange by 8, no threads"],
    &["copies", "owners", "pipeline", "fused", "interchange by 16"],
];

/// How one program is built and fixed.
#[derive(Clone, Debug)]
pub struct Setting {
    flags: String,
    optimisation: &'static str,
    /// The options of the profile that the fixes rest on. Without one they rest on proofs alone.
    profile: Option<&'static str>,
    /// Inner loops are fixed where there are any.
    inner_first: bool,
    /// The edits that only `tune` would choose are made first, where a loop has one of these forms.
    forms: &'static [&'static str],
}

impl Setting {
    pub fn new(dice: &mut Dice) -> Setting {
        let wish = std::env::var("PARLENS_FORM").ok();
        let wished = FORMS.iter().flat_map(|list| list.chunks(1)).find(|form| Some(form[0]) == wish.as_deref());
        Setting {
            flags: format!("{} {}", dice.pick(&LAGS), dice.pick(&DIALECTS)),
            optimisation: dice.pick(&["-O0", "-O0", "-O0", "-O0", "-O0", "-O0", "-O1", "-O2"]),
            profile: dice.pick(&[None, Some(""), Some("--full")]),
            inner_first: dice.rarely(4),
            forms: Some(wished.unwrap_or(dice.pick(&FORMS)))
                .filter(|_| dice.rarely(2) || wish.is_some())
                .unwrap_or_default(),
        }
    }
}

fn program(cases: &[Case]) -> [String; 2] {
    let calls: String = cases.iter().map(|case| format!("    run{}();\n", case.number)).collect();
    let (functions, elsewhere): (String, String) = cases.iter().map(|case| (case.text(), case.elsewhere())).unzip();
    [format!("{functions}int main(void) {{\n    prepare();\n{calls}}}\n"), elsewhere]
        .map(|text| format!("#include \"frame.h\"\n{text}"))
}

pub enum Failure {
    /// The generator made a program that is not sound.
    Original(String),
    Fix(String),
}

/// A thread gets the least stack that the manual asks for. Threads that spin while they wait would crawl on a busy machine.
fn running(threads: u32) -> String {
    format!("OMP_NUM_THREADS={threads} OMP_STACKSIZE=2M OMP_WAIT_POLICY=passive timeout 60 ./built")
}

fn has_form(found: &Value, form: &str) -> bool {
    let is_it = |own: &str| {
        own == form || (["strips", "tasks", "interchange", "pipeline"].contains(&form) && own.starts_with(form))
    };
    found["other_edits"].as_array().into_iter().flatten().filter_map(Value::as_str).any(is_it)
}

fn has_fix(report: &Value, found: &Value) -> bool {
    found["other_edits"][0].is_string() || has_own_fix(report, found)
}

fn has_own_fix(report: &Value, found: &Value) -> bool {
    let is_rewrite = |one: &Value| {
        (&one["file"], &one["line"]) == (&found["file"], &found["line"])
            && (one["code"] == "blocked-loop" || one["code"] == "parallel-loop")
            && one["fixes"][0].is_object()
            && one["fixes"][0]["needs"].is_null()
    };
    found["pragma"].is_string()
        || has_form(found, "tasks")
        || report["diagnostics"].as_array().into_iter().flatten().any(is_rewrite)
}

struct Trial<'s> {
    project: Project,
    setting: &'s Setting,
    parlens: String,
}

impl<'s> Trial<'s> {
    fn new(cases: &[Case], setting: &'s Setting) -> Trial<'s> {
        let [text, elsewhere] = program(cases);
        let project = Project::new(&[
            ("cases.c", &text),
            ("elsewhere.c", &elsewhere),
            ("frame.c", include_str!("frame.c")),
            ("frame.h", include_str!("frame.h")),
            ("unseen.h", include_str!("unseen.h")),
            ("lag.h", "#define LAG 1\n"),
            ("flags", "-D 'LAG=1'\n"),
        ]);
        Trial { project, setting, parlens: std::env::var("PARLENS_HUNTED").unwrap_or("parlens".into()) }
    }

    fn run(&self, line: &str) -> Result<String, String> {
        let outcome = self.project.run(line);
        let said =
            outcome.stderr.lines().filter(|line| !line.contains("Add `")).take(40).collect::<Vec<_>>().join("\n");
        if outcome.status == 0 {
            Ok(outcome.stdout)
        } else {
            Err(format!("`{line}` ended with {}:\n{said}", outcome.status))
        }
    }

    fn parlens(&self, arguments: &str) -> Result<String, String> {
        self.run(&format!("{} {arguments} --cflags='{} -O0' || [ $? = 1 ]", self.parlens, self.setting.flags))
    }

    fn profile(&self, options: &str) -> Result<String, String> {
        self.run("rm -rf .parlens && gcc -c -x c unseen.h -o unseen.o")?;
        self.parlens(&format!("profile {options} {SOURCES} --cflags=unseen.o"))
    }

    fn check(&self) -> Result<Value, String> {
        serde_json::from_str(&self.parlens(&format!("check --all --format json {SOURCES}"))?)
            .map_err(|error| error.to_string())
    }

    fn build(&self, compiler: &str, more: &str) -> Result<String, String> {
        let Setting { flags, optimisation, .. } = self.setting;
        self.run(&format!("{compiler} -w {optimisation} {flags} {more} {SOURCES} -x c unseen.h -lm -o built"))
    }

    /// A proof must survive a run in which every access is watched.
    fn confirm_proofs(&self) -> Result<(), String> {
        let before = self.check()?;
        self.profile("--full")?;
        let after = self.check()?;
        // Recursive calls are listed only once they are known to be safe.
        let loops = |report: &Value| {
            Vec::from_iter(
                report["loops"].as_array().into_iter().flatten().filter(|found| !has_form(found, "tasks")).cloned(),
            )
        };
        let pairs = loops(&before).into_iter().zip(loops(&after));
        match pairs.into_iter().find(|(before, after)| {
            before["verdict"] == "proven" && before["pragma"].is_string() && after["pragma"].is_null()
        }) {
            Some((_, after)) => Err(format!(
                "the proven loop of {} is not safe after a profile: {}",
                after["function"], after["reason"]
            )),
            None => Ok(()),
        }
    }

    /// Applies the fixes of one level of each function's loops, and gives their number and whether any only rewrote.
    fn fix(&self) -> Result<(usize, bool), String> {
        let report = self.check()?;
        let mut levels: BTreeMap<&str, BTreeMap<u64, Vec<&Value>>> = BTreeMap::new();
        for found in report["loops"].as_array().into_iter().flatten().filter(|found| found["file"] != "frame.c") {
            if has_own_fix(&report, found) {
                let function = levels.entry(found["function"].as_str().unwrap_or_default()).or_default();
                function.entry(found["column"].as_u64().unwrap_or_default()).or_default().push(found);
            }
        }
        let level = |mut all: BTreeMap<u64, _>| if self.setting.inner_first { all.pop_last() } else { all.pop_first() };
        let chosen: Vec<&Value> = levels.into_values().filter_map(level).flat_map(|level| level.1).collect();
        let targets: String = chosen
            .iter()
            .map(|found| format!(" {}:{}", found["file"].as_str().unwrap_or_default(), found["line"]))
            .collect();
        if !chosen.is_empty() {
            self.parlens(&format!("fix {targets}"))?;
        }
        let rewritten = chosen.iter().filter(|found| found["pragma"].is_null()).count();
        Ok((if std::env::var_os("PARLENS_REWRITES").is_some() { rewritten } else { chosen.len() }, rewritten > 0))
    }

    /// Gives the first loop of each function that has it the edit of this form, and tells their number.
    fn fix_with(&self, form: &str) -> Result<usize, String> {
        let report = self.check()?;
        let mut chosen = Vec::from_iter(
            report["loops"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|found| found["file"] == "cases.c" && has_form(found, form)),
        );
        chosen.dedup_by_key(|found| found["function"].clone());
        let targets = String::from_iter(chosen.iter().map(|found| format!(" cases.c:{}", found["line"])));
        if !chosen.is_empty() {
            self.parlens(&format!("fix --with '{form}' {targets}"))?;
            println!("{} loops got `{form}`", chosen.len());
        }
        Ok(chosen.len())
    }

    /// The cases in which the errors of a message lie.
    fn cases_at_lines_of(&self, message: &str) -> String {
        let text = self.project.read("cases.c");
        let case = |error: &str| {
            let line: usize =
                error.split_once("cases.c:")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
            let rest = text.lines().skip(line).find_map(|own| own.strip_prefix("static void run"))?;
            Some(format!(" case{}", rest.split_once('(')?.0))
        };
        message.lines().skip(1).filter(|line| line.contains("error")).filter_map(case).collect()
    }

    /// Each case prints one line, which starts with its number.
    fn same(&self, expected: &str, threads: u32, how: &str) -> Result<(), String> {
        let run = self.project.run(&running(threads));
        let printed: Vec<&str> = run.stdout.lines().collect();
        let differing = expected.lines().take(printed.len() + 1).filter(|line| !printed.contains(line));
        let cases: String = differing.filter_map(|line| Some(format!(" case{}", line.split_once(' ')?.0))).collect();
        let why =
            format!("built with {how} and run on {threads} threads, it ends with {} and differs in{cases}", run.status);
        if run.status == 0 && run.stdout == expected { Ok(()) } else { Err(why) }
    }

    fn race_free(&self) -> Result<(), String> {
        let clang = clang();
        // The optimiser hoists guarded loads out of a loop, which ThreadSanitizer then takes for races.
        self.project.write("doacross.c", include_str!("doacross.c"));
        let doacross = "doacross.c -Wl,--wrap=__kmpc_doacross_wait,--wrap=__kmpc_doacross_post";
        self.build(&clang, &format!("-fopenmp -fsanitize=thread -O0 {doacross}"))?;
        // Archer teaches ThreadSanitizer how OpenMP synchronises. It lies beside clang's OpenMP library.
        self.run(&format!(
            "OMP_TOOL_LIBRARIES=$({clang} -print-resource-dir)/../../libarcher.so OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive \
             TSAN_OPTIONS='ignore_noninstrumented_modules=1 halt_on_error=1 symbolize=0 atexit_sleep_ms=0' timeout 100 ./built"
        ))
        .map(drop)
    }

    /// `resized` is what the original prints with [`OTHER_SIZE`], if it has that size.
    fn fixed(&self, expected: &[(String, String)], resized: Option<&str>) -> Result<usize, String> {
        let counts_pragmas = std::env::var_os("PARLENS_REWRITES").is_none();
        match self.setting.profile {
            Some("--full") if counts_pragmas => self.confirm_proofs()?,
            Some(options) => drop(self.profile(options)?),
            None if counts_pragmas => self.confirm_proofs().and_then(|()| self.run("rm -r .parlens")).map(drop)?,
            None => {}
        }
        // A walking pointer becomes an index first, and gets its pragma next.
        let others = self.setting.forms.iter().map(|form| self.fix_with(form)).sum::<Result<usize, _>>()?;
        let (count, rewrote) = self.fix().map(|own| (own.0 + others, own.1 || others > 0))?;
        if rewrote {
            self.fix()?;
        }
        for (compiler, expected) in expected.iter().filter(|_| count > 0) {
            // Pragmas alone cannot change a build that ignores them.
            if rewrote {
                self.build(compiler, "")?;
                self.same(expected, 1, compiler)?;
            }
            self.build(compiler, "-fopenmp")?;
            [1, 2, 5]
                .into_iter()
                .try_for_each(|threads| self.same(expected, threads, &format!("{compiler} -fopenmp")))?;
        }
        if let Some(expected) = resized.filter(|_| count > 0) {
            self.build("gcc", &format!("-fopenmp {OTHER_SIZE}"))?;
            self.same(expected, 5, OTHER_SIZE)?;
        }
        if count > 0 { self.race_free().map(|()| count) } else { Ok(0) }
    }
}

/// Drops the cases that no profile could give a fix, since building them would show nothing.
pub fn keep_promising(cases: &mut Vec<Case>, setting: &Setting) {
    let Ok(report) = Trial::new(cases, setting).check() else { return };
    let is_open = |found: &Value| {
        let reason = found["reason"].as_str().unwrap_or_default();
        has_fix(&report, found)
            || (setting.profile.is_some()
                && (reason.contains("parlens profile") || found["obstacles"][0]["kind"] == "reused-storage"))
    };
    let loops = report["loops"].as_array().into_iter().flatten();
    let functions: HashSet<&str> =
        loops.filter(|found| is_open(found)).filter_map(|found| found["function"].as_str()).collect();
    cases.retain(|case| functions.contains(format!("case{}", case.number).as_str()));
}

/// The number of loops that got a fix, if the program is none the worse for them.
pub fn try_program(cases: &[Case], setting: &Setting) -> Result<usize, Failure> {
    let trial = Trial::new(cases, setting);
    let original = |compiler: String| {
        trial.build(&compiler, "").and_then(|_| trial.run(&running(1))).map(|output| (compiler, output))
    };
    let expected: Result<Vec<_>, _> = ["gcc".into(), clang()].into_iter().map(original).collect();
    let fixed_text = || {
        trial
            .project
            .read("cases.c")
            .lines()
            .filter(|line| line.contains("#pragma") && cases.len() == 1)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let named = |why: String| why.clone() + &trial.cases_at_lines_of(&why);
    let expected = expected.map_err(|why| Failure::Original(named(why)))?;
    let resized = || trial.build("gcc", OTHER_SIZE).and_then(|_| trial.run(&running(1)));
    let resized = trial.project.read("cases.c").contains("BINS").then(resized).transpose();
    let resized = resized.map_err(|why| Failure::Original(named(why)))?;
    trial.fixed(&expected, resized.as_deref()).map_err(|why| Failure::Fix(format!("{}\n{}", named(why), fixed_text())))
}
