//! Advice in the terms of an editor, which has commands and `parlens.toml` where a terminal has flags.

use parlens_profile::{Advice, Sentence};

fn word(advice: Advice) -> String {
    String::from(match advice {
        Advice::Profile => "Profile",
        Advice::ProfileAfresh => "Profile Afresh",
        Advice::Tune => "Tune",
        Advice::Problems => "the problems that parlens reports",
        Advice::Reprofile | Advice::CheckNext => "",
        Advice::WithFlags => "as `cflags` in parlens.toml",
        Advice::WithFlagsOrDatabase => "as `cflags` in parlens.toml or in a compile_commands.json",
        Advice::SaveMemory => "use a smaller input",
        Advice::Comparisons => "`outputs` in parlens.toml",
        Advice::Compare => "or name a file that it writes as `outputs` in parlens.toml",
        Advice::WherePrinted => "in the log",
        Advice::MendFiles => "change the program's `files` in parlens.toml",
        other => return other.to_string(),
    })
}

pub fn said(sentence: &Sentence) -> String {
    sentence.render(word)
}

pub fn error(error: &anyhow::Error) -> String {
    said(&Sentence::of(&**error))
}

/// The text of a finding, which the analysis gives in a terminal's terms.
pub fn finding(text: &str) -> String {
    let whole = [
        ("remove `.parlens/profile.json`, and run `parlens profile` again", "run Profile Afresh"),
        ("to --cflags", "to `cflags` in parlens.toml"),
    ];
    let whole = whole.into_iter().map(|(terminal, editor)| (terminal.into(), editor.into()));
    let advice = [Advice::Profile, Advice::Tune, Advice::WithFlags].map(|advice| (advice.to_string(), word(advice)));
    match text.contains("`parlens ") || text.contains("--cflags") {
        true => {
            whole.chain(advice).fold(text.into(), |text: String, (terminal, editor)| text.replace(&terminal, &editor))
        }
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_advice_below_a_context_and_the_users_words_stay() {
        let cause = anyhow::anyhow!(Sentence::from("cc said `with --cflags`; pass them ") + Advice::WithFlags);
        assert_eq!(error(&cause.context("a.c")), "a.c: cc said `with --cflags`; pass them as `cflags` in parlens.toml");
    }
}
