//! The arguments of a gcc or clang command line, each with the value that belongs to it.

pub(crate) const PREPROCESSOR_FLAGS: [&str; 8] =
    ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"];

const OTHER_FLAGS_WITH_VALUE: &str = "-o -x -L -l -MF -MT -MQ -T -u -z -B -Xlinker -Xassembler -Xpreprocessor -Xclang \
    -mllvm --param -target -arch -isysroot --sysroot -iprefix -iwithprefix -aux-info -dumpbase -dumpdir \
    --include --imacros --define-macro --undefine-macro --include-directory --include-directory-after --std";

/// One argument, with the value that follows it if it takes one.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Flag(String, Option<String>),
    Input { path: String, is_c: bool },
}

impl Argument {
    /// Reads a command line without its program. `-DX` and `-D X` come out alike.
    pub fn parse(words: &[String]) -> Vec<Argument> {
        let (mut words, mut parsed, mut language) = (words.iter(), Vec::new(), None);
        while let Some(word) = words.next() {
            let mut joined = PREPROCESSOR_FLAGS
                .iter()
                .chain(&["-o", "-x", "-MF"])
                .filter_map(|flag| Some((*flag, word.strip_prefix(flag)?)));
            let argument = if PREPROCESSOR_FLAGS.contains(&word.as_str())
                || OTHER_FLAGS_WITH_VALUE.split(' ').any(|flag| flag == word)
            {
                Argument::Flag(word.clone(), words.next().cloned())
            } else if let Some((flag, value)) = joined.find(|(_, value)| !value.starts_with('-')) {
                Argument::Flag(flag.into(), Some(value.into()))
            } else if word.starts_with('-') {
                Argument::Flag(word.clone(), None)
            } else {
                Argument::Input {
                    path: word.clone(),
                    is_c: language.as_deref().map_or(word.ends_with(".c"), |language| language == "c"),
                }
            };
            if let Some(value) = argument.value_of("-x") {
                language = Some(value.to_string()).filter(|value| value != "none");
            }
            parsed.push(argument);
        }
        parsed
    }

    pub fn flag(&self) -> Option<&str> {
        match self {
            Argument::Flag(flag, _) => Some(flag),
            Argument::Input { .. } => None,
        }
    }

    pub fn value_of(&self, wanted: &str) -> Option<&str> {
        match self {
            Argument::Flag(flag, value) if flag == wanted => value.as_deref(),
            _ => None,
        }
    }

    pub fn words(&self) -> Vec<String> {
        match self {
            Argument::Flag(flag, value) => std::iter::once(flag).chain(value).cloned().collect(),
            Argument::Input { path, .. } => vec![path.clone()],
        }
    }

    pub(crate) fn is_for_preprocessor(&self) -> bool {
        self.flag().is_some_and(|flag| {
            let starts = ["-M", "-Wp,", "-Xpreprocessor", "--include", "--imacros"];
            PREPROCESSOR_FLAGS.contains(&flag) || starts.iter().any(|start| flag.starts_with(start))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Vec<Argument> {
        Argument::parse(&Vec::from_iter(line.split(' ').map(String::from)))
    }

    #[test]
    fn a_value_may_be_joined_and_x_decides_what_is_c() {
        assert_eq!(parse("-DX=1 -Ia"), parse("-D X=1 -I a"));
        let is_c = |argument: &Argument| matches!(argument, Argument::Input { is_c: true, .. });
        let inputs = Vec::from_iter(parse("-o out.c a.c -x c b.txt -x none c.txt").into_iter().filter(is_c));
        assert_eq!(Vec::from_iter(inputs.iter().flat_map(Argument::words)), ["a.c", "b.txt"]);
    }
}
