//! Reads the OpenMP directives that a program already has.

use parlens_syntax::ir::{Stmt, StmtKind, VariableId};
use parlens_syntax::{Name, Node, Pragma, Token, TokenKind, Unit};

const CONSTRUCTS: &str = "parallel for simd sections section single master masked critical atomic ordered barrier flush \
    task taskloop taskwait taskgroup taskyield target teams distribute loop data update enter exit declare end \
    threadprivate cancel cancellation point scan scope requires";

pub(crate) struct Directive<'a> {
    pub pragma: &'a Pragma,
    /// The words that name it, such as `parallel` and `for`.
    pub words: Vec<&'static str>,
    /// Each clause's name and arguments. `critical(name)` counts as a clause.
    clauses: Vec<(&'static str, &'a [Token])>,
}

impl<'a> Directive<'a> {
    pub fn parse(pragma: &'a Pragma) -> Option<Directive<'a>> {
        let mut rest = pragma.tokens.get(1..).filter(|_| pragma.is_openmp())?;
        let mut directive = Directive { pragma, words: Vec::new(), clauses: Vec::new() };
        while let Some(word) = rest.split_off_first() {
            let word = word.text.as_str();
            let is_construct = CONSTRUCTS.split(' ').any(|construct| construct == word);
            // After `for`, `ordered` is a clause.
            let is_name =
                is_construct && directive.clauses.is_empty() && (word != "ordered" || directive.words.is_empty());
            directive.words.extend(is_name.then_some(word));
            if rest.first().is_some_and(|open| open.is("(")) {
                let mut depth = 0;
                let length = rest.iter().position(|token| {
                    depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                    depth == 0
                })?;
                directive.clauses.push((word, &rest[1..length]));
                rest = &rest[length + 1..];
            } else if !is_name && word != "," {
                directive.clauses.push((word, &[]));
            }
        }
        Some(directive)
    }

    /// The directives that apply to the statement at a token. A declaration applies to none.
    pub fn before(unit: &'a Unit, token: u32) -> impl Iterator<Item = Directive<'a>> {
        unit.pragmas_before(token).iter().filter_map(Directive::parse).filter(|directive| !directive.is("declare"))
    }

    pub fn is(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// Whether the statement after it runs on several threads or lanes.
    pub fn is_parallel(&self) -> bool {
        !self.is("declare")
            && !self.is("cancel")
            && ["parallel", "for", "simd", "sections", "task", "taskloop", "teams", "distribute", "loop"]
                .iter()
                .any(|word| self.is(word))
    }

    pub fn clause(&self, name: &str) -> Option<&'a [Token]> {
        self.clauses.iter().find(|clause| clause.0 == name).map(|clause| clause.1)
    }

    /// The variables that the clauses with these names list.
    pub fn listed(&self, names: &[&str]) -> Vec<Name> {
        let mut listed = Vec::new();
        for &(name, mut tokens) in self.clauses.iter().filter(|clause| names.contains(&clause.0)) {
            let colon = tokens.iter().take_while(|token| !token.is("[")).position(|token| token.is(":"));
            if let Some(colon) = colon {
                tokens = if name == "linear" { &tokens[..colon] } else { &tokens[colon + 1..] };
            }
            let mut depth = 0;
            for token in tokens {
                depth += i32::from(token.is("[")) - i32::from(token.is("]"));
                listed.extend((depth == 0 && token.kind == TokenKind::Word).then_some(token.text));
            }
        }
        listed
    }

    /// How many loops of a nest it binds. More than any nest has, if that is not a plain sum of numbers.
    pub fn depth(&self) -> usize {
        let Some(tokens) = self.clause("collapse") else { return 1 };
        let terms = tokens.iter().filter(|token| !["(", ")", "+"].iter().any(|sign| token.is(sign)));
        terms.map(|term| term.text.parse::<u8>().ok().map(usize::from)).sum::<Option<usize>>().unwrap_or(usize::MAX)
    }

    /// The operator, or the name of the declared reduction, by which a variable is reduced.
    pub fn reducer(&self, variable: Name) -> Option<Name> {
        let lists = |tokens: &[Token]| {
            tokens.windows(2).any(|pair| pair[1].text == variable && (pair[0].is(":") || pair[0].is(",")))
        };
        let clause = self.clauses.iter().find(|(name, tokens)| *name == "reduction" && lists(tokens))?;
        clause.1.first().map(|operator| operator.text)
    }

    /// The variables of which each thread has a copy.
    pub fn privatised(&self) -> Vec<Name> {
        self.listed(&["private", "firstprivate", "lastprivate", "reduction", "linear", "in_reduction"])
    }
}

/// Whether the iterations of the loop whose keyword is at this token are shared among threads.
pub fn shares_work(unit: &Unit, keyword: u32) -> bool {
    Directive::before(unit, keyword)
        .any(|directive| ["for", "loop", "taskloop", "distribute"].iter().any(|word| directive.is(word)))
}

pub(crate) fn thread_private(unit: &Unit) -> Vec<VariableId> {
    let mut found = Vec::new();
    for directive in unit.pragmas.iter().filter_map(Directive::parse) {
        for name in directive.listed(&["threadprivate"]) {
            let declared = |id: &VariableId| {
                let variable = unit.variable(*id);
                variable.name == name && !variable.is_local() && variable.token < directive.pragma.before
            };
            // A later definition takes the place of a header's declaration.
            let is_global = |id: &VariableId| unit.variable(*id).name == name && unit.variable(*id).defined_globally;
            found.extend(unit.variable_ids().filter(declared).last().or_else(|| unit.variable_ids().find(is_global)));
        }
    }
    found
}

/// Each directive within `body`, with the statement that it stands before.
pub(crate) fn constructs<'a>(unit: &'a Unit, body: &'a Stmt) -> Vec<(Directive<'a>, &'a Stmt)> {
    let mut found = Vec::new();
    if unit.pragmas_within(body.tokens).iter().any(Pragma::is_openmp) {
        Node::Stmt(body).each_stmt(&mut |stmt| {
            if !matches!(stmt.kind, StmtKind::Empty) {
                found.extend(Directive::before(unit, stmt.tokens.start).map(|directive| (directive, stmt)));
            }
        });
    }
    found
}

/// The directive that lets only one thread end the program.
pub(crate) const EXIT_GUARD: &str = "omp critical(exit)";

pub(crate) fn is_exit_guard(pragma: &Pragma) -> bool {
    pragma.tokens.iter().map(|token| token.text.as_str()).eq(["omp", "critical", "(", "exit", ")"])
}

/// The directive under which a thread adds its copy of an array to the whole.
pub(crate) const SUM_GUARD: &str = "omp critical(add_copy)";

/// Whether it is one of the sections that a loop's fix writes, which no transaction could replace.
pub(crate) fn is_own_guard(pragma: &Pragma) -> bool {
    is_exit_guard(pragma)
        || pragma.tokens.iter().map(|token| token.text.as_str()).eq(["omp", "critical", "(", "add_copy", ")"])
}
