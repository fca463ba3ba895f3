//! A case is one function around a loop, made of a header and of parts that do not depend on each other.
//! Any part can be left out, which is how a failure is shrunk.

use crate::dice::Dice;
use crate::header::Header;
use crate::idioms;

/// How often each case is called, each time with other arguments.
pub const RUNS: usize = 3;

#[derive(Clone)]
pub struct Parameter {
    pub declaration: String,
    pub values: [String; RUNS],
}

/// One idiom, as text for each place in the program.
#[derive(Clone, Default)]
pub struct Part {
    pub kind: &'static str,
    /// At file scope: before the function, after it, and in another file.
    pub above: String,
    pub below: String,
    pub elsewhere: String,
    pub parameters: Vec<Parameter>,
    pub before: String,
    /// Takes the place of the loop's initialiser, and follows its step.
    pub init: Option<String>,
    pub step: String,
    pub body: String,
    pub after: String,
    /// In the caller, around each call of the function.
    pub before_call: String,
    pub after_call: String,
    /// The function is called through a table.
    pub in_table: bool,
}

impl Part {
    pub fn with(mut self, declaration: impl Into<String>, values: [impl Into<String>; RUNS]) -> Part {
        self.parameters.push(Parameter { declaration: declaration.into(), values: values.map(Into::into) });
        self
    }
}

#[derive(Clone)]
pub struct Case {
    pub number: u64,
    pub header: Header,
    /// Each with the number that makes its names unique.
    pub parts: Vec<(usize, Part)>,
    pub is_static: bool,
    /// The loop is written twice.
    pub twice: bool,
}

impl Case {
    pub fn new(number: u64, is_alone: bool) -> Case {
        let dice = &mut Dice(fastrand::Rng::with_seed(number.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        let header = Header::new(dice);
        let count = dice.pick(&[1, 1, 1, 2, 2, 3]);
        let mut parts: Vec<Part> = (0..count).map(|_| idioms::any(dice, &header)).collect();
        parts.extend(is_alone.then(|| idioms::for_whole_program(dice)));
        Case {
            number,
            header,
            parts: parts.into_iter().enumerate().collect(),
            is_static: dice.rarely(2),
            twice: dice.rarely(12),
        }
    }

    /// The cases that are simpler by one step.
    pub fn simpler(&self) -> Vec<Case> {
        let without = |at: usize| {
            let mut parts = self.parts.clone();
            parts.remove(at);
            Case { parts, ..self.clone() }
        };
        let mut simpler: Vec<Case> = (0..self.parts.len()).filter(|_| self.parts.len() > 1).map(without).collect();
        simpler.extend(self.twice.then(|| Case { twice: false, ..self.clone() }));
        simpler.extend((!self.header.kind.is_empty()).then(|| Case { header: Header::simplest(), ..self.clone() }));
        simpler
    }

    pub fn kinds(&self) -> String {
        let kinds = [self.header.kind].into_iter().chain(self.parts.iter().map(|part| part.1.kind));
        kinds.filter(|kind| !kind.is_empty()).collect::<Vec<_>>().join(" + ")
    }

    fn named(&self, at: usize, text: &str) -> String {
        text.replace('$', &format!("_{}_{at}", self.number)).replace('@', &self.header.number)
    }

    /// One piece of every part, on lines with this indentation.
    fn lines(&self, indent: &str, piece: impl Fn(&Part) -> &String) -> String {
        let text = self.parts.iter().map(|(at, part)| self.named(*at, piece(part)));
        text.map(|text| text.lines().map(|line| format!("{indent}{line}\n")).collect::<String>()).collect()
    }

    pub fn elsewhere(&self) -> String {
        self.lines("", |part| &part.elsewhere)
    }

    /// The function, and `run` with the case's number, which calls it.
    pub fn text(&self) -> String {
        let (number, header) = (self.number, &self.header);
        let own = self.parts.iter().flat_map(|(at, part)| part.parameters.iter().map(|one| (*at, one)));
        let parameters: Vec<(usize, &Parameter)> = header.parameters.iter().map(|one| (0, one)).chain(own).collect();
        let list = |piece: &dyn Fn(&Parameter) -> &String| {
            parameters.iter().map(|(at, one)| self.named(*at, piece(one))).collect::<Vec<_>>().join(", ")
        };
        let declared = if parameters.is_empty() { "void".into() } else { list(&|one| &one.declaration) };
        let init = self.parts.iter().find_map(|(at, part)| Some(self.named(*at, part.init.as_ref()?)));
        let step = self.lines("", |part| &part.step).replace('\n', "");
        let repetition = format!(
            "    for ({}; {}; {}{step}) {{\n{}    }}\n",
            init.as_ref().unwrap_or(&header.init),
            header.test,
            header.step,
            self.lines("        ", |part| &part.body)
        );
        let mut text = format!(
            "{}{}void case{number}({declared}) {{\n    {}\n{}{}    {}\n{}}}\n{}",
            self.lines("", |part| &part.above),
            if self.is_static { "static " } else { "" },
            header.declaration,
            self.lines("    ", |part| &part.before),
            repetition.repeat(1 + usize::from(self.twice)),
            header.after,
            self.lines("    ", |part| &part.after),
            self.lines("", |part| &part.below),
        );
        let in_table = self.parts.iter().any(|part| part.1.in_table);
        if in_table {
            text += &format!("static __typeof__(case{number}) *table{number}[] = {{case{number}}};\n");
        }
        for run in 0..RUNS {
            let callee = if in_table { format!("table{number}[0]") } else { format!("case{number}") };
            text +=
                &format!("static void call{number}_{run}(void) {{ {callee}({}); }}\n", list(&|one| &one.values[run]));
        }
        let (before, after) =
            (self.lines("    ", |part| &part.before_call), self.lines("    ", |part| &part.after_call));
        let calls: String = (0..RUNS).map(|run| format!("{before}    call{number}_{run}();\n{after}")).collect();
        format!("{text}static void run{number}(void) {{\n{calls}    report({number});\n}}\n\n")
    }
}
