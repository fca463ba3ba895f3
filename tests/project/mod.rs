//! A temporary project in which tests run the real binary and the C compiler.

#![allow(dead_code, reason = "each test crate uses a part")]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub const PARLENS: &str = env!("CARGO_BIN_EXE_parlens");

pub struct Project {
    _folder: tempfile::TempDir,
    /// Stands for the user's state folder, so that no test clears up after another's kills.
    pub state: tempfile::TempDir,
    pub root: PathBuf,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> Outcome {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the command could not do its job, and said each of these things.
    #[track_caller]
    pub fn fails_with(self, words: &[&str]) {
        assert_eq!(self.status, 2, "{}{}", self.stdout, self.stderr);
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} are not all in: {}", self.stderr);
    }
}

/// Debian names its clang by version.
pub fn clang() -> String {
    let mut names =
        std::iter::once("clang".to_string()).chain((14..40).rev().map(|version| format!("clang-{version}")));
    names
        .find(|name| Command::new(name).arg("--version").output().is_ok())
        .expect("the tests need clang; run tests/run")
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Project {
        let folder = tempfile::tempdir().unwrap();
        let project = Project {
            root: folder.path().canonicalize().unwrap().join("project"),
            _folder: folder,
            state: tempfile::tempdir().unwrap(),
        };
        fs::create_dir(&project.root).unwrap();
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} lacks {from}");
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    /// Runs a shell command line, in which `parlens` is the binary under test.
    pub fn run(&self, line: &str) -> Outcome {
        let path = format!("{}:{}", Path::new(PARLENS).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(&self.root)
            .env("PATH", path)
            .env("XDG_STATE_HOME", self.state.path())
            .env_remove("CC")
            .env("OMP_WAIT_POLICY", "passive");
        let output = command.stdin(Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn check(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("parlens check --format json {arguments}"));
        assert!(outcome.status < 2, "{}", outcome.stderr);
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// The verdict of every loop, in order.
    #[track_caller]
    pub fn verdicts(&self, arguments: &str) -> Vec<String> {
        fields(&self.check(arguments)["loops"], "verdict")
    }

    /// Every file outside `.parlens/`, with its bytes and its time.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (Vec<u8>, std::time::SystemTime)> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.root.parent().unwrap().to_path_buf()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .filter(|path| !path.ends_with(".parlens"))
            {
                if path.is_dir() {
                    folders.push(path);
                } else {
                    files
                        .insert(path.clone(), (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap()));
                }
            }
        }
        files
    }
}

/// One text field of each object in a JSON list.
pub fn fields(list: &Value, name: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[name].as_str().unwrap_or_default().to_string()).collect()
}
