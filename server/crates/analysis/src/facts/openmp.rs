//! Reads the OpenMP directives that a program already has.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Function, Stmt, StmtKind, VariableId};
use parlens_syntax::types::Type;
use parlens_syntax::{Name, Node, Pragma, Token, TokenKind, Unit};

pub(crate) const CONSTRUCTS: &str = "parallel for simd sections section single master masked critical atomic ordered barrier flush \
    task taskloop taskwait taskgroup taskyield target teams distribute loop data update enter exit declare end \
    threadprivate cancel cancellation point scan scope requires depobj";

#[derive(Clone)]
pub struct Directive<'a> {
    pub pragma: &'a Pragma,
    /// The words that name it, such as `parallel` and `for`.
    pub words: Vec<&'static str>,
    /// Each clause's name and arguments. `critical(name)` counts as a clause.
    pub clauses: Vec<(&'static str, &'a [Token])>,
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

    /// The arguments of each clause with this name.
    pub fn all(&self, name: &'static str) -> Vec<&'a [Token]> {
        self.clauses.iter().filter(|clause| clause.0 == name).map(|clause| clause.1).collect()
    }

    /// The same with only these clauses.
    #[must_use]
    pub fn with_only(&self, kept: &[&str]) -> Directive<'a> {
        Directive {
            clauses: self.clauses.iter().copied().filter(|clause| kept.contains(&clause.0)).collect(),
            ..self.clone()
        }
    }

    pub fn starts_team(&self) -> bool {
        (self.is("parallel") || self.is("teams")) && !self.stands_alone()
    }

    /// Whether it has no statement of its own.
    pub fn stands_alone(&self) -> bool {
        let alone =
            "barrier flush taskwait taskyield cancel cancellation scan depobj threadprivate declare requires end";
        let is_doacross =
            self.words == ["ordered"] && (self.clause("depend").is_some() || self.clause("doacross").is_some());
        let moves_data =
            self.words.first() == Some(&"target") && ["update", "enter", "exit"].iter().any(|word| self.is(word));
        self.words.first().is_none_or(|first| alone.split(' ').any(|word| word == *first)) || is_doacross || moves_data
    }

    /// The `if` clause that applies to one of its constructs.
    pub fn condition(&self, construct: &str) -> Option<&'a [Token]> {
        self.all("if").into_iter().find_map(|tokens| match tokens {
            [name, colon, rest @ ..] if colon.is(":") => name.is(construct).then_some(rest),
            _ => Some(tokens),
        })
    }

    /// The kind of its `schedule` clause, and the chunk.
    pub fn schedule(&self) -> (Option<&'static str>, Option<&'a [Token]>) {
        let Some(tokens) = self.clause("schedule") else { return (None, None) };
        let is_kind =
            |token: &Token| ["static", "dynamic", "guided", "auto", "runtime"].iter().any(|kind| token.is(kind));
        let at = tokens.iter().position(is_kind);
        (Some(at.map_or("runtime", |at| tokens[at].text.as_str())), at.and_then(|at| tokens.get(at + 2..)))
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

    /// How many loops of a nest it binds. More than any nest has, if that is not a plain constant.
    pub fn depth(&self) -> usize {
        let Some(tokens) = self.clause("collapse") else { return 1 };
        constant(tokens).and_then(|depth| usize::try_from(depth).ok()).unwrap_or(usize::MAX)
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

pub fn thread_private(unit: &Unit) -> Vec<VariableId> {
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

/// The items of a list, which commas part outside brackets.
pub fn split_list(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0;
    let is_between = |token: &Token| {
        depth += i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"));
        depth == 0 && token.is(",")
    };
    tokens.split(is_between).collect()
}

/// The binary operator of an expression that is applied last, with its place.
pub(crate) fn last_operator(tokens: &[Token]) -> Option<(usize, BinaryOp)> {
    const LOOSEST_FIRST: [&str; 10] = ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"];
    let (mut depth, mut found) = (0, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("(") || token.is("[")) - i32::from(token.is(")") || token.is("]"));
        (depth > 0 || !token.is("?")).then_some(())?;
        let follows_operand = at > 0
            && (tokens[at - 1].kind != TokenKind::Punctuator || tokens[at - 1].is(")") || tokens[at - 1].is("]"));
        let rank = LOOSEST_FIRST.iter().position(|level| level.split(' ').any(|text| token.is(text)));
        found.extend(rank.filter(|_| depth == 0 && follows_operand).map(|rank| (rank, at)));
    }
    let (_, at) = found.into_iter().rev().min_by_key(|own| own.0)?;
    Some((at, BinaryOp::parse(&tokens[at].text)?))
}

/// The value of an expression of decimal numbers.
pub fn constant(tokens: &[Token]) -> Option<i128> {
    match (last_operator(tokens), tokens) {
        (Some((at, op)), _) => op.apply(constant(&tokens[..at])?, constant(&tokens[at + 1..])?, &Type::int(8, true)),
        (None, [open, inner @ .., close]) if open.is("(") && close.is(")") => constant(inner),
        (None, [number]) => number.text.trim_end_matches(['u', 'U', 'l', 'L']).parse::<u32>().ok().map(i128::from),
        _ => None,
    }
}

/// The variable that a name means at a token of a function.
pub(crate) fn visible(unit: &Unit, function: &Function, name: Name, token: u32) -> Option<VariableId> {
    let is_in_scope = |declared: u32| {
        let closes_before = |stmt: &Stmt| {
            matches!(stmt.kind, StmtKind::Block(_) | StmtKind::Loop(_))
                && stmt.tokens.contains(declared)
                && !stmt.tokens.contains(token)
        };
        match function.tokens.contains(declared) {
            true => declared < token && !Node::Stmt(&function.body).any_stmt(&closes_before),
            false => !unit.functions.iter().any(|other| other.tokens.contains(declared)),
        }
    };
    let named = unit.variable_ids().filter(|&id| unit.variable(id).name == name);
    let candidates = named.filter(|&id| {
        let own = unit.variable(id);
        (function.tokens.contains(own.token) || !own.is_local()) && is_in_scope(own.token)
    });
    candidates.max_by_key(|&id| (function.tokens.contains(unit.variable(id).token), unit.variable(id).token))
}

/// The lvalue that an `atomic` directive is about.
pub fn atomic_target<'s>(directive: &Directive, stmt: &'s Stmt) -> Option<&'s Expr> {
    let mut stores = Vec::new();
    Node::Stmt(stmt)
        .each_stmt(&mut |inner| stores.extend(if let StmtKind::Expr(expr) = &inner.kind { Some(expr) } else { None }));
    let source =
        |expr: &'s Expr| if let ExprKind::Assign { op: None, value, .. } = &expr.kind { Some(&**value) } else { None };
    let is_captured =
        |expr: &Expr| stores.iter().any(|other| source(other).is_some_and(|value| super::shape::same(value, expr)));
    match stores[..] {
        [only] if directive.clause("read").is_some() => source(only),
        [only] if directive.clause("capture").is_some() => source(only)?.assigned(),
        [only] => only.assigned(),
        _ => stores.iter().filter_map(|store| store.assigned()).find(|target| is_captured(target)),
    }
}
