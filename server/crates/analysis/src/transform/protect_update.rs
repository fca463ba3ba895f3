//! Makes the updates of a variable exclude each other, where threads or tasks race on it.
//!
//! All racing accesses must be updates by one operator, so that their order does not matter but for the rounding of real
//! numbers. Each becomes `atomic`, or `critical` if it has no atomic form. In `simd` and `loop` they become a
//! reduction. Stores of one constant, as to a flag, become `atomic write`.
//! Sections that are `critical` under different names get one name, and a store that every thread makes alike becomes
//! `single`.
//!
//! ## Before
//!
//! ```c
//! long total(const long *a) {
//!     long sum = 0;
//!     #pragma omp parallel
//!     {
//!         long mine = 0;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) mine += a[i];
//!         sum += mine;
//!     }
//!     return sum;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! long total(const long *a) {
//!     long sum = 0;
//!     #pragma omp parallel
//!     {
//!         long mine = 0;
//!         #pragma omp for
//!         for (int i = 0; i < 1000; i++) mine += a[i];
//!         #pragma omp atomic
//!         sum += mine;
//!     }
//!     return sum;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! long hash(const long *a) {
//!     long h = 0;
//!     #pragma omp parallel for
//!     for (int i = 0; i < 1000; i++)
//!         h = h * 31 + a[i]; /* the order matters */
//!     return h;
//! }
//! ```

use parlens_syntax::Node;
use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;

use super::transformation::Transformation;
use crate::facts::ids::FunctionId;
use crate::facts::openmp::{self, Directive};
use crate::facts::operator::Operator;
use crate::facts::program::Program;
use crate::facts::update::{Matcher, Update};
use crate::rewrite::fix::Edit;
use crate::rewrite::{directive, edit};
use crate::teams::fault::{Guard, Race, Touch};

pub(crate) const IT: Transformation =
    Transformation { id: "protect-update", source: include_str!("protect_update.rs"), remedy: None };

/// The statement that updates an accumulator, if an access is one of its mentions of that.
pub(crate) fn update_at<'a>(
    program: &Program<'a>,
    function: FunctionId,
    access: &Expr,
) -> Option<(&'a Stmt, Update<'a>)> {
    let (matcher, mut found) = (Matcher { program, function }, None);
    Node::Stmt(&program.function(function).body).each_stmt(&mut |stmt| {
        let is_statement = program.unit(function.unit).token(stmt.tokens.start.saturating_sub(2)).text != "for";
        if found.is_none() && stmt.tokens.contains(access.anchor) && is_statement {
            let update =
                if let StmtKind::Expr(expr) = &stmt.kind { matcher.expression(expr) } else { matcher.statement(stmt) };
            let is_it = |update: &Update| {
                update.occurrences.iter().any(|own| own.anchor == access.anchor)
                    && !matches!(update.operator, Operator::Set(_))
            };
            found = update.filter(is_it).map(|update| (stmt, update));
        }
    });
    found
}

/// Whether a statement calls nothing but pure functions, and changes nothing but its target.
fn is_plain(stmt: &Stmt, update: &Update) -> bool {
    !Node::Stmt(stmt).any_expr(&|expr| match expr.assigned() {
        Some(target) => !std::ptr::eq(target, update.target),
        None => matches!(expr.kind, ExprKind::Call { .. }) && !crate::facts::cost::is_pure_call(expr),
    })
}

fn is_concurrent(directive: &Directive) -> bool {
    directive.is("loop") || directive.clause("order").is_some()
}

/// Whether the compilers accept `atomic`, or else `critical`, around an access.
fn admits_exclusion<'a>(program: &Program<'a>, touch: &Touch, is_atomic: bool) -> bool {
    program.functions().into_iter().all(|function| {
        let all = openmp::constructs(program.unit(function.unit), &program.function(function).body);
        all.iter().filter(|own| is_concurrent(&own.0) || (!is_atomic && own.0.is("simd"))).all(|(_, stmt)| {
            let is_inside = function == touch.function && stmt.tokens.contains(touch.expr.anchor);
            !is_inside && !program.reachable(function.unit, Node::Stmt(stmt)).contains(&touch.function)
        })
    })
}

/// `atomic write` for statements that all store one constant, so that their order does not matter.
fn raise_flag<'a>(program: &Program<'a>, touches: &[Touch<'a>], variable: &str) -> Option<(String, Vec<Edit>)> {
    let (line, mut values, mut edits) = ("#pragma omp atomic write", Vec::new(), Vec::new());
    for touch in touches {
        let (unit, mut store) = (program.unit(touch.function.unit), None);
        Node::Stmt(&program.function(touch.function).body).each_stmt(&mut |stmt| {
            if let StmtKind::Expr(Expr { kind: ExprKind::Assign { op: None, target, value }, .. }) = &stmt.kind
                && target.anchor == touch.expr.anchor
            {
                store = value.constant().map(|value| (stmt.tokens.start, value));
            }
        });
        let (start, value) = store.filter(|own| !unit.token(own.0.saturating_sub(1)).is("("))?;
        let is_plain =
            matches!(touch.expr.ty.kind, TypeKind::Int { bytes: ..=8, .. }) || touch.expr.ty.range() == Some((0, 1));
        (is_plain
            && touch.guard == Guard::None
            && !Node::Expr(touch.expr).any_expr(&|part| part.assigned().is_some())
            && unit.macro_in(line, start).is_none()
            && admits_exclusion(program, touch, true))
        .then_some(())?;
        values.push(value);
        edits.push(edit::lines_before(unit, start, &[line])?);
    }
    values
        .iter()
        .all(|value| *value == values[0])
        .then(|| (format!("put the stores to `{variable}` under `{line}`"), edits))
}

/// The `reduction` clause for updates in a `simd` or a `loop` construct.
pub(crate) fn reduce<'a>(program: &Program<'a>, touches: &[Touch<'a>]) -> Option<(String, Vec<Edit>)> {
    let (function, id) = (touches[0].function, touches[0].expr.variable()?);
    let (unit, around) = (program.unit(function.unit), &program.function(function).body);
    let (simd, stmt) = openmp::constructs(unit, around)
        .into_iter()
        .rfind(|(own, stmt)| (own.is("simd") || is_concurrent(own)) && stmt.tokens.contains(touches[0].expr.anchor))?;
    let is_inside = |touch: &Touch| touch.function == function && stmt.tokens.contains(touch.expr.anchor);
    (touches.iter().all(is_inside) && simd.clause("nowait").is_none()).then_some(())?;
    let mut operators = Vec::new();
    Node::Stmt(stmt).each_expr(&mut |expr| {
        operators.extend(
            (expr.variable() == Some(id)).then(|| update_at(program, function, expr).map(|found| found.1.operator)),
        );
    });
    operators.dedup();
    let [Some(operator)] = operators[..] else { return None };
    let clause = format!(" reduction({}:{})", operator.spelling(), unit.variable(id).name);
    let is_exact =
        matches!(touches[0].expr.ty.kind, TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
    let mut edits = super::add_clause::unlist(unit, simd.pragma, unit.variable(id).name)?;
    edits.push(directive::append(unit, simd.pragma, &clause).filter(|_| is_exact)?);
    Some((format!("add `{}`", clause.trim()), edits))
}

/// One name for the `critical` sections around these accesses, and for all that share a name with those.
fn one_name(program: &Program, touches: &[Touch], races: &[Race]) -> Option<(String, Vec<Edit>)> {
    let name_of = |touch: &Touch| if let Guard::Critical(name) = touch.guard { Some(name) } else { None };
    let mut names: Vec<_> = touches.iter().map(name_of).collect::<Option<_>>()?;
    // The repairs of all the races that share a name must agree, or they would only exchange the names.
    let links = races
        .iter()
        .flat_map(|race| &race.pairs)
        .filter_map(|pair| name_of(&pair.touches[0]).zip(name_of(&pair.touches[1])));
    while let Some((one, other)) = links.clone().find(|link| names.contains(&link.0) != names.contains(&link.1)) {
        names.extend([one, other]);
    }
    names.sort_by_key(|name| name.as_str());
    let line =
        if names[0].is_empty() { "#pragma omp critical".into() } else { format!("#pragma omp critical({})", names[0]) };
    let mut edits = Vec::new();
    for function in program.functions() {
        let unit = program.unit(function.unit);
        for (own, stmt) in
            openmp::constructs(unit, &program.function(function).body).into_iter().filter(|own| own.0.is("critical"))
        {
            let name = own.clause("critical").and_then(|name| name.first()).map(|name| name.text).unwrap_or_default();
            // One section inside another of the same name would never be entered.
            let inside = parlens_syntax::TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
            let is_leaf = unit.pragmas_within(inside).is_empty()
                && program
                    .reachable(function.unit, Node::Stmt(stmt))
                    .iter()
                    .all(|id| program.unit(id.unit).pragmas_within(program.function(id).body.tokens).is_empty());
            is_leaf.then_some(())?;
            if name != names[0] && names.contains(&name) {
                edits.push(directive::replace(unit, own.pragma, &line)?);
            }
        }
    }
    Some((format!("write `{line}` for both"), edits))
}

fn exclude<'a>(program: &Program<'a>, touches: &[Touch<'a>], variable: &str) -> Option<(String, Vec<Edit>)> {
    let updates: Vec<_> =
        touches.iter().map(|touch| update_at(program, touch.function, touch.expr)).collect::<Option<_>>()?;
    let is_alike = updates.iter().all(|own| own.1.operator == updates[0].1.operator);
    let has_form = |(stmt, update): &(&Stmt, Update)| {
        update.atomic_form
            && matches!(stmt.kind, StmtKind::Expr(_))
            && matches!(update.target.ty.kind, TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 })
            && !Node::Expr(update.target).any_expr(&|part| part.assigned().is_some())
    };
    let is_atomic = updates.iter().all(has_form);
    let can_lock = updates.iter().all(|own| is_plain(own.0, &own.1))
        && touches.iter().all(|touch| matches!(touch.guard, Guard::None | Guard::Lock | Guard::ReadLock));
    (is_alike
        && (is_atomic || can_lock)
        && touches.iter().all(|touch| touch.guard != Guard::Reduction && admits_exclusion(program, touch, is_atomic)))
    .then_some(())?;
    let name = String::from_iter(variable.chars().filter(|own| own.is_alphanumeric() || *own == '_'));
    let line =
        if is_atomic { "#pragma omp atomic".to_string() } else { format!("#pragma omp critical(update_{name})") };
    let mut edits = Vec::new();
    for (touch, (stmt, update)) in touches.iter().zip(&updates).filter(|own| own.0.guard != Guard::Atomic) {
        let unit = program.unit(touch.function.unit);
        // A section that protects nothing else gives way.
        let is_own = |expr: &Expr| {
            expr.variable().is_none_or(|id| unit.variable(id).is_register() || update.target.root() == Some(id))
        };
        let is_alone = is_plain(stmt, update)
            && !Node::Stmt(stmt).any_expr(&|expr| !is_own(expr))
            && touches.iter().any(|other| other.guard == Guard::Atomic);
        edits.push(
            match Directive::before(unit, stmt.tokens.start).last().filter(|own| own.is("critical") && is_alone) {
                Some(critical) => directive::replace(unit, critical.pragma, &line)?,
                None => edit::lines_before(unit, stmt.tokens.start, &[&line])
                    .filter(|_| unit.macro_in(&line, stmt.tokens.start).is_none())?,
            },
        );
    }
    Some((format!("put the updates of `{variable}` under `{line}`"), edits))
}

/// What to do about racing accesses that no wait can order, in words and as edits. `races` are all of the program's.
pub(crate) fn protect<'a>(
    program: &Program<'a>,
    touches: &[Touch<'a>],
    variable: &str,
    races: &[Race],
) -> Option<(String, Vec<Edit>)> {
    if touches.iter().all(|touch| touch.is_replicated) {
        let single = |touch: &Touch| {
            edit::lines_before(program.unit(touch.function.unit), touch.expr.tokens.start, &["#pragma omp single"])
        };
        return Some((
            format!("let one thread set `{variable}`, under `#pragma omp single`"),
            touches.iter().map(single).collect::<Option<_>>()?,
        ));
    }
    one_name(program, touches, races)
        .or_else(|| exclude(program, touches, variable))
        .or_else(|| raise_flag(program, touches, variable))
}
