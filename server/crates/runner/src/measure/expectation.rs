//! What the original program prints and writes, less what varies by itself.
//!
//! Text is compared word by word, and a word that differs between two runs of the original is
//! ignored from then on. Other data is compared byte for byte, or not at all if it varies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::Regex;

/// A run's streams and files, by the names that the user knows them by.
pub(super) type Outputs = BTreeMap<String, Vec<u8>>;

/// How many ignored lines are shown for one output, and how many characters of a line.
const SHOWN: (usize, usize) = (8, 90);

/// A time of day is one word, since its minutes may change when only its seconds were seen to.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d+(?::\d\d)+(?:\.\d+)?|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[A-Za-z_]+|\S")
        .expect("the pattern is valid")
});

fn words(line: &[u8]) -> Vec<&[u8]> {
    WORD.find_iter(line).map(|word| word.as_bytes()).collect()
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && std::str::from_utf8(bytes).is_ok()
}

fn number(word: &[u8]) -> Option<f64> {
    std::str::from_utf8(word).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whole numbers count things, and no rounding changes those.
fn is_close(a: &[u8], b: &[u8], tolerance: f64) -> bool {
    let is_real = a.iter().chain(b).any(|byte| b".eE".contains(byte));
    is_real && number(a).zip(number(b)).is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().max(b.abs()))
}

/// A line or a word, short and fit for a terminal.
pub(super) fn excerpt(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = text.chars().take(SHOWN.1).map(|c| if c.is_control() { '?' } else { c });
    shown.chain((text.chars().count() > SHOWN.1).then_some('…')).collect()
}

struct Expected {
    bytes: Vec<u8>,
    /// It varies in a way that no list of words describes.
    erratic: bool,
    /// The words that vary in each line; `None` for all of them.
    varying: BTreeMap<usize, Option<BTreeSet<usize>>>,
}

impl Expected {
    fn learn(&mut self, other: &[u8]) {
        if self.erratic || self.bytes == other {
            return;
        }
        let (own, others) = (lines(&self.bytes), lines(other));
        self.erratic = own.len() != others.len() || !is_text(&self.bytes);
        for (at, (a, b)) in own.iter().zip(others).enumerate().filter(|(_, (a, b))| !self.erratic && *a != b) {
            let (a, b, known) = (words(a), words(b), self.varying.entry(at).or_insert(Some(BTreeSet::new())));
            match known {
                Some(known) if a.len() == b.len() => known.extend((0..a.len()).filter(|&word| a[word] != b[word])),
                _ => *known = None,
            }
        }
    }

    fn difference(&self, name: &str, other: &[u8], tolerance: Option<f64>) -> Option<String> {
        if self.erratic || self.bytes == other {
            return None;
        }
        if !is_text(&self.bytes) {
            let same = self.bytes.iter().zip(other).take_while(|(a, b)| a == b).count();
            return Some(format!("{name} differs from byte {}", same + 1));
        }
        let (own, others, none) = (lines(&self.bytes), lines(other), Some(BTreeSet::new()));
        let differs = |(at, (a, b)): (usize, (&&[u8], &&[u8]))| {
            let varying = self.varying.get(&at).unwrap_or(&none).as_ref().filter(|_| a != b)?;
            let (x, y) = (words(a), words(b));
            let suits = |word: usize| {
                x[word] == y[word]
                    || varying.contains(&word)
                    || tolerance.is_some_and(|tolerance| is_close(x[word], y[word], tolerance))
            };
            // Spacing may follow the width of a number that is allowed to change, and nothing else.
            let (was, is) = match (x.len() == y.len()).then(|| (0..x.len()).find(|&word| !suits(word))) {
                Some(None) if x != y || self.varying.contains_key(&at) => return None,
                Some(Some(word)) => (x[word], y[word]),
                _ => (*a, *b),
            };
            Some(format!("line {} of {name} has `{}` for `{}`", at + 1, excerpt(is), excerpt(was)))
        };
        own.iter().zip(&others).enumerate().find_map(differs).or_else(|| {
            (own.len() != others.len()).then(|| format!("{name} has {} lines, not {}", others.len(), own.len()))
        })
    }

    /// The lines that say something steady. The label of a number that varies does not.
    fn steady_lines(&self) -> usize {
        let is_steady = |(at, line): &(usize, &[u8])| match self.varying.get(at) {
            None => !line.trim_ascii().is_empty(),
            Some(None) => false,
            Some(Some(varying)) => {
                words(line).iter().enumerate().any(|(at, word)| !varying.contains(&at) && number(word).is_some())
            }
        };
        lines(&self.bytes).into_iter().enumerate().filter(is_steady).count()
    }

    fn ignored(&self, name: &str) -> Vec<String> {
        if self.erratic {
            return vec![format!("all of {name}")];
        }
        let all = lines(&self.bytes);
        let show = |(&at, varying): (&usize, &Option<BTreeSet<usize>>)| {
            let mut rank = 0..;
            let marked = WORD.replace_all(all[at], |word: &regex::bytes::Captures| {
                let varies = rank.next().is_some_and(|rank| varying.as_ref().is_none_or(|set| set.contains(&rank)));
                if varies { [b"[", &word[0], b"]"].concat() } else { word[0].to_vec() }
            });
            format!("{name}, line {}: {}", at + 1, excerpt(&marked))
        };
        let more = self.varying.len().saturating_sub(SHOWN.0);
        let rest = (more > 0).then(|| format!("{name}: words on {more} more lines"));
        self.varying.iter().take(SHOWN.0).map(show).chain(rest).collect()
    }
}

#[derive(Default)]
pub(super) struct Expectation {
    outputs: BTreeMap<String, Expected>,
    runs: usize,
    /// The original does not always write the same files, as when it names one by the time.
    names_vary: bool,
}

impl Expectation {
    /// Takes in a run of the original.
    pub fn learn(&mut self, outputs: Outputs) {
        self.runs += 1;
        if self.runs == 1 {
            let expected = |(name, bytes)| (name, Expected { bytes, erratic: false, varying: BTreeMap::new() });
            return self.outputs.extend(outputs.into_iter().map(expected));
        }
        self.names_vary |= !self.outputs.keys().eq(outputs.keys());
        for (name, expected) in &mut self.outputs {
            match outputs.get(name) {
                Some(bytes) => expected.learn(bytes),
                None => expected.erratic = true,
            }
        }
    }

    /// The first way in which a run's result is not the original's. Real numbers may differ by `tolerance`.
    pub fn difference(&self, outputs: &Outputs, tolerance: Option<f64>) -> Option<String> {
        let differs = |(name, expected): (&String, &Expected)| match outputs.get(name) {
            Some(bytes) => expected.difference(name, bytes, tolerance),
            None => (!expected.erratic).then(|| format!("{name} was not written")),
        };
        let extra = outputs.keys().find(|name| !self.names_vary && !self.outputs.contains_key(*name));
        self.outputs.iter().find_map(differs).or(extra.map(|name| format!("it also wrote {name}")))
    }

    /// The outputs that hold something to compare, each with how much.
    pub fn compared(&self) -> Vec<String> {
        let describe = |(name, expected): (&String, &Expected)| {
            let text = is_text(&expected.bytes);
            let (count, unit) = if text { (expected.steady_lines(), "line") } else { (expected.bytes.len(), "byte") };
            let plural = if count == 1 { "" } else { "s" };
            (count > 0 && !expected.erratic).then(|| format!("{name} ({count} {unit}{plural})"))
        };
        self.outputs.iter().filter_map(describe).collect()
    }

    pub fn ignored(&self) -> Vec<String> {
        self.outputs.iter().flat_map(|(name, expected)| expected.ignored(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(text: &str) -> Outputs {
        [("stdout".to_string(), text.into())].into()
    }

    fn learnt(runs: &[&str]) -> Expectation {
        let mut expectation = Expectation::default();
        runs.iter().for_each(|run| expectation.learn(printed(run)));
        expectation
    }

    #[test]
    fn a_time_is_ignored_and_the_result_beside_it_is_not() {
        let expectation = learnt(&["sum 42 in  0.51s at 12:00:58\n", "sum 42 in  0.73s at 12:00:59\n"]);
        assert_eq!(expectation.ignored(), ["stdout, line 1: sum 42 in [0.51]s at [12:00:58]"]);
        assert_eq!(expectation.difference(&printed("sum 42 in 10.20s at 12:01:07\n"), None), None);
        let wrong = expectation.difference(&printed("sum 43 in  0.20s at 12:01:07\n"), None);
        assert_eq!(wrong.unwrap(), "line 1 of stdout has `43` for `42`");
    }

    #[test]
    fn the_tolerance_covers_only_close_real_numbers() {
        let expectation = learnt(&["1.00000001 100000000\n"]);
        let passes = |text, tolerance| expectation.difference(&printed(text), tolerance).is_none();
        assert!(passes("1.00000002 100000000\n", Some(1e-6)));
        assert!(!passes("1.00000002 100000000\n", None));
        for wrong in ["1.001 100000000\n", "1.00000001 100000001\n", "nan 100000000\n", "1.00000001  100000000\n", ""] {
            assert!(!passes(wrong, Some(1e-6)), "{wrong}");
        }
    }

    #[test]
    fn labels_of_times_and_erratic_data_are_nothing_to_compare() {
        for runs in [["took 0.5 s\n", "took 0.6 s\n"], ["a\n", "a\nb\n"], ["\0a", "\0b"], ["", ""]] {
            assert_eq!(learnt(&runs).compared(), [""; 0], "{runs:?}");
        }
        assert_eq!(
            learnt(&["\0 1.0"]).difference(&printed("\0 1.1"), Some(0.5)).unwrap(),
            "stdout differs from byte 5"
        );
    }
}
