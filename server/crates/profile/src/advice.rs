//! Text whose advice is kept as data, because a terminal and an editor have other names for the same thing.
//!
//! It is here since every layer that advises the user stands on this crate. `Display` gives the terminal's words.

use std::error::Error;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// A part of a sentence that names a command, a flag or a place of the user's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Advice {
    /// The command that profiles.
    Profile,
    /// The command that forgets the earlier runs, and profiles.
    ProfileAfresh,
    /// The command that tunes.
    Tune,
    /// The diagnostics of the program.
    Problems,
    /// How to add this input to a stored profile, as a last clause.
    Reprofile,
    /// What follows a profile, as a last sentence.
    CheckNext,
    /// How compiler flags are given.
    WithFlags,
    /// How compiler flags are given, or else by a compilation database.
    WithFlagsOrDatabase,
    /// What to do when the profiler runs out of memory.
    SaveMemory,
    /// The settings that say what is compared.
    Comparisons,
    /// The ways to give `tune` something to compare besides printing, as last clauses.
    Compare,
    /// Where the program's own output went.
    WherePrinted,
    /// What to do about a listed file that is none.
    MendFiles,
}

impl Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Advice::Profile => "`parlens profile`",
            Advice::ProfileAfresh => "`parlens profile --fresh`",
            Advice::Tune => "`parlens tune`",
            Advice::Problems => "what `parlens check` reports",
            Advice::Reprofile => "; --reprofile adds this input to it",
            Advice::CheckNext => ". Next: parlens check",
            Advice::WithFlags => "with --cflags",
            Advice::WithFlagsOrDatabase => "with --cflags or a compile_commands.json",
            Advice::SaveMemory => "raise --memory-cap or use a smaller input",
            Advice::Comparisons => "--output or --verify",
            Advice::Compare => "name a file that it writes with --output, or give a check with --verify",
            Advice::WherePrinted => "above",
            Advice::MendFiles => "put the program's arguments after `--`",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Part {
    Words(String),
    Advice(Advice),
}

/// Words and [`Advice`], joined by `+`. As an error it keeps its advice below any context that is added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence(Vec<Part>);

impl Sentence {
    /// An error and its causes, with colons between.
    pub fn of(error: &(dyn Error + 'static)) -> Sentence {
        let own = error.downcast_ref().cloned().unwrap_or_else(|| Sentence::from(error.to_string()));
        error.source().into_iter().fold(own, |own, cause| own + ": " + Sentence::of(cause))
    }

    /// The text, with each advice in the words that a face has for it.
    pub fn render(&self, word: impl Fn(Advice) -> String) -> String {
        let text = |part: &Part| match part {
            Part::Words(words) => words.clone(),
            Part::Advice(advice) => word(*advice),
        };
        self.0.iter().map(text).collect()
    }
}

impl From<String> for Sentence {
    fn from(words: String) -> Sentence {
        Sentence(vec![Part::Words(words)])
    }
}

impl From<&str> for Sentence {
    fn from(words: &str) -> Sentence {
        words.to_string().into()
    }
}

impl From<Advice> for Sentence {
    fn from(advice: Advice) -> Sentence {
        Sentence(vec![Part::Advice(advice)])
    }
}

impl<T: Into<Sentence>> std::ops::Add<T> for Sentence {
    type Output = Sentence;

    fn add(mut self, more: T) -> Sentence {
        self.0.extend(more.into().0);
        self
    }
}

impl Display for Sentence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(|advice| advice.to_string()))
    }
}

impl Error for Sentence {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_advice_changes_with_the_face() {
        let sentence = Sentence::from("`parlens tune`.c is stale; run ") + Advice::Tune;
        assert_eq!(sentence.to_string(), "`parlens tune`.c is stale; run `parlens tune`");
        assert_eq!(sentence.render(|advice| format!("{advice:?}")), "`parlens tune`.c is stale; run Tune");
    }
}
