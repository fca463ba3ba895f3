//! `profile`, `tune --apply` and `fix` are stopped at random moments, by each signal. Once the next command has run,
//! every file is whole and no process is left. `PARLENS_SEED` picks other moments.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::FILL;
use crate::project::{PARLENS, Project};

/// It writes its output slowly, and sleeps unless it was edited.
const MAIN: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static double a[90000];
int main(void) {
    FILE *out = fopen(getenv("RESULT"), "w");
    for (int i = 0; i < 90000; i++) a[i] = i * 0.5 * i + i;
    usleep(getenv("HANG") ? 600000000 : EDITED ? 0 : 60000);
    return fprintf(out, "%g\n", a[9]) < 0;
}
"#;
/// Starts a helper that leaves the process group.
const LINGER: &str = "eval setsid -f sleep 600 2>&-";
const BUILD: &str = "cc -DEDITED=`grep -c pragma main.c` main.c";

/// Each command, with its number of moments.
fn commands() -> [(Vec<String>, u32); 3] {
    let profile = ["profile", "--build", &format!("{BUILD} -o ../bin/app"), "--run", "$LINGER; ../bin/app"];
    let tune = ["tune", "--apply", "--threads=2", "--verify=true", "--build", BUILD, "--run", "$LINGER; ./a.out"];
    [(&["fix", "lib"][..], 150), (&profile, 36), (&tune, 14)]
        .map(|(words, moments)| (words.iter().map(|word| word.to_string()).collect(), moments))
}

struct Victim {
    project: Project,
    temporary: tempfile::TempDir,
}

impl Victim {
    fn new() -> Victim {
        let project = Project::new(&[("parlens.toml", "[program]\noutputs = [\"../result\"]\n")]);
        let victim = Victim { project, temporary: tempfile::tempdir().unwrap() };
        victim.reset();
        victim.project.run("ln lib/1.c ../linked").ok();
        victim
    }

    fn reset(&self) {
        (0..4).for_each(|at| self.project.write(&format!("lib/{at}.c"), FILL));
        for (name, text) in [("main.c", MAIN), ("../result", "mine\n"), ("../bin/app", "my binary\n")] {
            self.project.write(name, text);
        }
    }

    fn command(&self, words: &[impl AsRef<std::ffi::OsStr>]) -> Command {
        let mut command = Command::new(PARLENS);
        command.args(words).current_dir(&self.project.root).env_remove("CC").process_group(0);
        command.env("TMPDIR", self.temporary.path()).env("XDG_STATE_HOME", self.project.state.path());
        command.env("RESULT", self.project.root.with_file_name("result")).env("OMP_WAIT_POLICY", "passive");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files =
            BTreeMap::from_iter(self.project.snapshot().into_iter().map(|(path, (bytes, _))| (path, bytes)));
        // Which of the loop's pragmas `tune` keeps is a matter of noise.
        let main = files.get_mut(&self.project.root.join("main.c")).unwrap();
        let alike = |line: &str| if line.contains("#pragma omp") { "#pragma omp\n".into() } else { line.to_string() };
        *main = String::from_utf8_lossy(main).split_inclusive('\n').map(alike).collect::<String>().into();
        files
    }

    /// Runs another command, and gives what it said.
    fn next_command(&self) -> String {
        let output = self.command(&["explain", "tx-size"]).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stderr).into()
    }

    #[track_caller]
    fn assert_nothing_left(&self, case: &str) {
        let mark = self.project.state.path().to_str().unwrap();
        let is_ours = |process: &PathBuf| {
            String::from_utf8_lossy(&std::fs::read(process.join("environ")).unwrap_or_default()).contains(mark)
        };
        let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let left = Vec::from_iter(processes.filter(is_ours).map(|process| std::fs::read_link(process.join("exe"))));
        assert!(left.is_empty(), "{case}: {left:?} live on");
        assert_eq!(self.temporary.path().read_dir().unwrap().count(), 0, "{case}: temporary files are left");
        assert_eq!(self.project.root.join("lib/1.c").metadata().unwrap().nlink(), 2, "{case}: a hard link is broken");
    }

    /// Starts a command, and waits until the program has emptied its output and hangs.
    fn hung(&self, words: &[String]) -> Child {
        let mut child =
            self.command(words).env("HANG", "1").env("LINGER", LINGER).stderr(Stdio::piped()).spawn().unwrap();
        while std::fs::read(self.project.root.with_file_name("result")).map_or(true, |text| !text.is_empty()) {
            assert!(child.try_wait().unwrap().is_none(), "it ended before the program ran");
            std::thread::sleep(Duration::from_millis(5));
        }
        child
    }
}

fn stop_at_200_moments(signal: Signal) {
    let seed = std::env::var("PARLENS_SEED").map_or(23, |seed| seed.parse().unwrap());
    let (victim, mut rng) = (Victim::new(), fastrand::Rng::with_seed(seed + signal.as_raw() as u64));
    let before = victim.files();
    for (words, moments) in commands() {
        // On a busy machine, the noise may hide the gain from `tune` once.
        let whole_run = |_| {
            let start = Instant::now();
            assert!(victim.command(&words).status().unwrap().success(), "{words:?}");
            Some((start.elapsed(), victim.files())).filter(|run| run.1 != before)
        };
        let (length, after) = (0..5).find_map(whole_run).expect("the command changes nothing");
        for moment in 0..moments {
            victim.reset();
            // Each moment has its own slice of the run, so that no part of it is missed.
            let delay = length.mul_f64(1.05 * (f64::from(moment) + rng.f64()) / f64::from(moments));
            let case = format!("{} with {signal:?} after {delay:?}, seed {seed}", words[0]);
            let mut child = victim.command(&words).env("LINGER", LINGER).spawn().unwrap();
            std::thread::sleep(delay);
            // A terminal signals the whole group, and `kill` one process.
            _ = if rng.bool() { kill_process_group } else { kill_process }(Pid::from_child(&child), signal);
            child.wait().unwrap();
            let (left, said) = (victim.files(), victim.next_command());
            let now = victim.files();
            assert!(
                now == before || now == after,
                "{case}: {:?}",
                Vec::from_iter(now.iter().filter(|(path, bytes)| before.get(*path) != Some(bytes)).map(|file| file.0))
            );
            assert!(now == left || said.contains("was killed"), "{case}: files were restored without a word");
            assert!(signal == Signal::KILL || said.is_empty(), "{case}: it left its work to the next command: {said}");
            victim.assert_nothing_left(&case);
        }
        victim.reset();
    }
}

/// Most of the time goes to waiting, so the signals are tried side by side.
#[test]
fn no_signal_at_any_moment_harms_anything() {
    std::thread::scope(|scope| {
        for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
            scope.spawn(move || stop_at_200_moments(signal));
        }
    });
}

#[test]
fn what_is_restored_is_named_and_what_it_displaces_is_saved() {
    let (victim, [_, (profile, _), (tune, _)]) = (Victim::new(), commands());
    let before = victim.files();
    let child = victim.hung(&profile);
    assert!(victim.next_command().is_empty(), "a command that still runs was undone");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("bin/app is restored") && said.ends_with("your files are as they were\n"), "{said}");
    assert!(output.status.code() == Some(2) && victim.files() == before);

    let mut child = victim.hung(&tune);
    child.kill().unwrap();
    child.wait().unwrap();
    victim.project.write("../result", "written after the kill");
    let said = victim.next_command();
    let saved = said.split_once("result is restored; what was there is now ").expect(&said).1.trim();
    assert_eq!(std::fs::read_to_string(saved).unwrap(), "written after the kill");
    assert!(victim.files() == before && said.contains("that it had started"), "{said}");
    victim.assert_nothing_left("tune");
}

#[test]
fn a_command_under_nohup_outlives_its_terminal() {
    let project = Project::new(&[("heat.c", crate::HEAT)]);
    let run = "kill -HUP $VICTIM && ./a.out 20";
    project.run(&format!("export VICTIM=$$; exec nohup parlens profile --build 'cc heat.c -lm' --run '{run}'")).ok();
}
