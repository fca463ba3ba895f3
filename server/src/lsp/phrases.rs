//! Puts advice that names a terminal command or a flag into the terms of an editor.

/// Longer phrases come before those that they hold.
const PHRASES: [(&str, &str); 17] = [
    ("remove `.parlens/profile.json`, and run `parlens profile` again", "run Profile Afresh"),
    ("`parlens profile --fresh`", "Profile Afresh"),
    ("`parlens profile`", "Profile"),
    ("`parlens tune`", "Tune"),
    ("what `parlens check` reports", "the problems that parlens reports"),
    (". Next: parlens check", ""),
    ("; --reprofile adds this input to it", ""),
    ("with --cflags or a", "as `cflags` in parlens.toml or in a"),
    ("with --cflags", "as `cflags` in parlens.toml"),
    ("to --cflags", "to `cflags` in parlens.toml"),
    ("raise --memory-cap or use", "use"),
    (", and any --output or --verify", ", and any `outputs` in parlens.toml"),
    (
        "name a file that it writes with --output, or give a check with --verify",
        "or name a file that it writes as `outputs` in parlens.toml",
    ),
    ("the --budget", "the time"),
    ("anything it printed is above", "anything it printed is in the log"),
    ("put the program's arguments after `--`", "change the program's `files` in parlens.toml"),
    ("Nothing is written without --apply.", ""),
];

pub(super) fn for_editor(text: &str) -> String {
    let present = PHRASES.iter().filter(|phrase| text.contains(phrase.0));
    present.fold(text.into(), |text: String, (terminal, editor)| text.replace(terminal, editor))
}
