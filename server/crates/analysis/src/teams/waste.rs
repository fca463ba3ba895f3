//! Directives that do nothing, or not what they seem to: misspelt ones, and teams and shares of work that lack each other.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::{Node, Pragma, TokenKind, TokenRange};

use super::fault::Within;
use crate::facts::function_set::FunctionSet;
use crate::facts::header::Header;
use crate::facts::ids::{Callee, FunctionId, UnitId};
use crate::facts::library::{Effect, listed};
use crate::facts::openmp::{self, CONSTRUCTS, Directive};
use crate::facts::program::Program;
use crate::facts::shape::{items, mentions};
use crate::facts::synchronisation::Synchronisation;

const CLAUSES: &str = "private firstprivate lastprivate shared default reduction schedule collapse nowait ordered num_threads if \
    copyin copyprivate proc_bind linear safelen simdlen aligned nontemporal order allocate depend doacross untied mergeable final \
    priority grainsize num_tasks nogroup in_reduction task_reduction detach affinity read write update capture compare weak fail \
    seq_cst acq_rel acquire release relaxed hint filter bind threads inclusive exclusive num_teams thread_limit dist_schedule";
/// Only these are checked for their words: the others have many more clauses.
const COMMON: &str = "parallel for simd sections section single master masked critical atomic ordered barrier flush task taskloop \
    taskwait taskgroup taskyield loop threadprivate";
const RARE: &str = "begin tile unroll metadirective assume assumes error nothing interop dispatch allocate groupprivate reverse \
    interchange fuse split stripe taskgraph";
/// What other compilers take for their own without `omp`.
const FOREIGN: &str = "simd loop section task";

/// The one word of a list that a word is a slip for.
fn meant(word: &str, list: &'static str) -> Option<&'static str> {
    let (lower, most) = (word.to_lowercase(), if word.len() > 5 { 2 } else { 1 });
    let distances = list.split(' ').map(|known| (strsim::osa_distance(&lower, known), known));
    distances.filter(|own| own.0 <= most).min_by_key(|own| own.0).map(|own| own.1)
}

/// The words of a directive that are run together in one, or joined by `_`.
fn parted(word: &str) -> Option<String> {
    let mut heads = COMMON.split(' ').chain(["omp"]);
    heads.find_map(|head| {
        let rest = word.strip_prefix(head)?.trim_start_matches('_');
        let rest = if listed(COMMON, rest) { rest.into() } else { parted(rest)? };
        Some(format!("{head} {rest}"))
    })
}

/// What a pragma's words should be, by their positions, if it is OpenMP with a slip. The first may gain the word `omp`.
pub(crate) fn slips(pragma: &Pragma) -> Vec<(usize, String)> {
    let Some(first) = pragma.tokens.first().map(|word| word.text.as_str()) else { return Vec::new() };
    let lacks_omp = listed(COMMON, first)
        && !listed(FOREIGN, first)
        && (first != "parallel" || pragma.tokens.get(1).is_none_or(|next| !next.is("always")));
    let mut found = match first {
        "omp" => Vec::new(),
        _ if lacks_omp => vec![(0, format!("omp {first}"))],
        _ if first.starts_with("omp") && parted(first).is_some() => {
            Vec::from_iter(parted(first).map(|words| (0, words)))
        }
        _ if pragma.tokens.len() > 1 && (first.eq_ignore_ascii_case("openmp") || meant(first, "omp").is_some()) => {
            vec![(0, "omp".into())]
        }
        _ => return Vec::new(),
    };
    let (start, mut depth) = (usize::from(!lacks_omp), 0);
    for (at, token) in pragma.tokens.iter().enumerate().skip(start) {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        let (word, has_arguments) = (token.text.as_str(), pragma.tokens.get(at + 1).is_some_and(|next| next.is("(")));
        if depth > 0 || token.kind != TokenKind::Word || listed(COMMON, word) || (at > start && listed(CLAUSES, word)) {
            continue;
        }
        let is_other = listed(CONSTRUCTS, word) || listed(RARE, word);
        let lists = if has_arguments && at > start { [CLAUSES, COMMON] } else { [COMMON, CLAUSES] };
        match lists
            .into_iter()
            .take(if at == start { 1 } else { 2 })
            .find_map(|list| meant(word, list).map(String::from))
            .or_else(|| parted(word))
            .filter(|_| !is_other)
        {
            Some(right) => found.push((at, right)),
            None if first == "omp" || at > start + 1 => break,
            None => return Vec::new(),
        }
    }
    found
}

/// Whether all threads would run some code alike: it asks for no thread's number, and divides nothing.
fn is_uniform<'a>(program: &Program<'a>, unit: UnitId, stmt: &'a Stmt, tokens: TokenRange) -> bool {
    let divides = |own: Directive| {
        !(own.is("critical")
            || own.is("simd") && !own.is("for")
            || own.is("atomic") && own.clause("capture").is_none()
            || own.is("barrier"))
    };
    let differs = |expr: &Expr| match (&expr.kind, expr.direct_call()) {
        (_, Some((name, _))) => match program.callee(unit, name) {
            Callee::Defined(_) => false,
            Callee::Library(Effect::Hidden(_)) => true,
            Callee::Library(_) => Synchronisation::of(&name).is_some(),
            _ => true,
        },
        (&ExprKind::Variable(id), _) => !program.unit(unit).variable(id).is_local() && program.is_per_thread(unit, id),
        (kind, _) => matches!(kind, ExprKind::Call { .. } | ExprKind::Unknown(..)),
    };
    !program.unit(unit).pragmas_within(tokens).iter().filter_map(Directive::parse).any(divides)
        && !Node::Stmt(stmt).any_expr(&differs)
}

pub(crate) fn is_wholly_uniform<'a>(program: &Program<'a>, at: Within<'a>, tokens: TokenRange) -> bool {
    let of_callee =
        |id: FunctionId| is_uniform(program, id.unit, &program.function(id).body, program.function(id).body.tokens);
    is_uniform(program, at.function.unit, at.stmt, tokens)
        && program.reachable(at.function.unit, Node::Stmt(at.stmt)).iter().all(of_callee)
}

/// The loop over an array that every thread of a `parallel` region runs in full, if the region shares out no work.
pub(crate) fn is_unshared<'a>(program: &Program<'a>, region: Within<'a>) -> Option<&'a Stmt> {
    let (unit, stmt) = (program.unit(region.function.unit), region.stmt);
    let own = Directive::before(unit, stmt.tokens.start)
        .last()
        .filter(|own| own.words == ["parallel"] && slips(own.pragma).is_empty())?;
    own.clause("num_threads").is_none_or(|count| openmp::constant(count) != Some(1)).then_some(())?;
    let is_inner = |expr: &Expr| {
        expr.variable().is_some_and(|id| {
            stmt.tokens.contains(unit.variable(id).token) || own.privatised().contains(&unit.variable(id).name)
        })
    };
    let goes_over_array = |item: &&'a Stmt| {
        let StmtKind::Loop(found) = &item.kind else { return false };
        let Ok(header) = Header::of(unit, found) else { return false };
        let is_element = |expr: &Expr| matches!(&expr.kind, ExprKind::Index { base, index } if mentions(Node::Expr(index), header.index) && !Node::Expr(base).any_expr(&|part| is_inner(part) && part.ty.target().is_some()));
        let is_whole = std::ptr::eq(*item, stmt) && mentions(Node::Stmt(&found.body), header.index);
        ![header.start, header.bound].iter().any(|end| Node::Expr(end).any_expr(&is_inner))
            && (is_whole || Node::Stmt(&found.body).any_expr(&is_element))
    };
    let inside = TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
    let has_slip = unit.pragmas_within(inside).iter().any(|pragma| !slips(pragma).is_empty());
    // A lock in a loop may hand out the work.
    let takes_turns = |item: &Stmt| {
        !std::ptr::eq(item, stmt)
            && matches!(item.kind, StmtKind::Loop(_))
            && !unit.pragmas_within(item.tokens).is_empty()
    };
    items(stmt)
        .iter()
        .find(goes_over_array)
        .filter(|_| !has_slip && !items(stmt).iter().any(takes_turns) && is_wholly_uniform(program, region, inside))
}

/// Whether a `parallel for` stands directly in a `parallel` region, so that every thread starts the whole loop.
pub(crate) fn is_repeated<'a>(program: &Program<'a>, at: Within<'a>, all: &[(Directive<'a>, &'a Stmt)]) -> bool {
    let unit = program.unit(at.function.unit);
    let is_around = |(outer, stmt): &&(Directive, &Stmt)| {
        outer.words == ["parallel"]
            && items(stmt).iter().any(|item| std::ptr::eq(item, at.stmt))
            && !std::ptr::eq(*stmt, at.stmt)
    };
    let is_first = Directive::before(unit, at.stmt.tokens.start)
        .find(|own| !own.stands_alone())
        .is_some_and(|own| own.words == ["parallel", "for"]);
    is_first
        && all
            .iter()
            .find(is_around)
            .is_some_and(|(_, stmt)| is_wholly_uniform(program, Within { stmt, ..at }, TokenRange::default()))
}

/// The functions that a team may run. `None` if a directive is misspelt, and may be meant to start one.
pub(crate) fn run_by_teams(program: &Program) -> Option<FunctionSet> {
    let mut found = FunctionSet::default();
    for function in program.functions() {
        let (unit, body) = (program.unit(function.unit), &program.function(function).body);
        unit.pragmas_within(body.tokens).iter().all(|pragma| slips(pragma).is_empty()).then_some(())?;
        for (_, stmt) in
            openmp::constructs(unit, body).into_iter().filter(|own| own.0.starts_team() || own.0.is("target"))
        {
            found.add_all(&program.reachable(function.unit, Node::Stmt(stmt)));
            found.add_all(&program.behind_pointers(function.unit, Node::Stmt(stmt)));
        }
    }
    Some(found)
}
