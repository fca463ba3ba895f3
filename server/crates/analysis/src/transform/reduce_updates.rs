//! Replaces `atomic` or `critical` updates by a `reduction` clause.
//!
//! Every mention of the variable in the construct must be such an update, all by one operator, so nothing sees a part of the
//! result. An array's length must be known, and its copy fit a thread's stack. Real numbers were added in any order before,
//! too.
//!
//! ## Before
//!
//! ```c
//! void count(int n, const unsigned char *pixel, long bins[256]) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) {
//!         #pragma omp atomic
//!         bins[pixel[i] / 16]++;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void count(int n, const unsigned char *pixel, long bins[256]) {
//!     #pragma omp parallel for reduction(+:bins[0:16])
//!     for (int i = 0; i < n; i++) {
//!         bins[pixel[i] / 16]++;
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void number(int n, int *ticket) {
//!     int next = 0;
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) {
//!         #pragma omp critical
//!         ticket[i] = next++; /* uses the value so far */
//!     }
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Length, TypeKind};
use parlens_syntax::{Node, Origin, TokenRange, Unit};

use super::add_clause;
use super::protect_update::update_at;
use super::transformation::Transformation;
use crate::facts::identity::Naming;
use crate::facts::ids::FunctionId;

use crate::facts::lengths::{allocated_length, has_plain_lengths, length_name};
use crate::facts::openmp::{self, Directive};
use crate::facts::operator::Operator;
use crate::facts::program::Program;
use crate::facts::shape::{items, unwrapped};
use crate::facts::update::Matcher;
use crate::rewrite::directive;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;
use crate::verdict::clause::Clause;

pub(super) const IT: Transformation =
    Transformation { id: "reduce-updates", source: include_str!("reduce_updates.rs"), remedy: None };

/// The largest copy that is put on a thread's stack.
const MOST_BYTES: u64 = 256 << 10;

/// The one allocation that a local pointer is ever given, with its arguments.
pub(super) fn allocation<'a>(program: &Program<'a>, function: FunctionId, id: VariableId) -> Option<&'a Expr> {
    let (mut values, variable) = (Vec::new(), program.unit(function.unit).variable(id));
    Node::Stmt(&program.function(function).body).walk(&mut |node| match node {
        Node::Expr(expr) if expr.assigned().and_then(Expr::variable) == Some(id) => {
            values.push(if let ExprKind::Assign { op: None, value, .. } = &expr.kind { &**value } else { expr });
        }
        Node::Stmt(Stmt { kind: StmtKind::Declare(all), .. }) => {
            values.extend(all.iter().filter(|one| one.variable == Some(id)).flat_map(|one| &one.initializer))
        }
        _ => {}
    });
    let [only] = values[..] else { return None };
    let is_allocation = only.without_casts().direct_call().is_some_and(|call| call.0 == "malloc" || call.0 == "calloc");
    (is_allocation && variable.is_register() && variable.storage == parlens_syntax::ir::Storage::Automatic)
        .then(|| only.without_casts())
}

/// The section of a variable that its updates keep to, with its bytes.
fn section(program: &Program, function: FunctionId, id: VariableId, targets: &[&Expr]) -> Option<(String, u64)> {
    let unit = program.unit(function.unit);
    let variable = unit.variable(id);
    if !variable.ty.is_pointer() {
        let is_sized = !matches!(variable.ty.kind, TypeKind::Array(_, Length::Unspecified))
            && variable.ty.innermost_element().is_arithmetic();
        return Some((String::new(), variable.ty.size(&unit.records).filter(|_| is_sized)?));
    }
    let each = variable.ty.target().filter(|element| element.is_arithmetic())?.size(&[])?;
    let allocated = || {
        allocation(program, function, id)?
            .direct_call()?
            .1
            .iter()
            .try_fold(1, |bytes, size| u64::try_from(size.constant()?).ok()?.checked_mul(bytes))
    };
    let whole = variable.declared_length.or_else(|| Some(allocated()? / each))?;
    let subscripts: Vec<_> = targets
        .iter()
        .map(|target| {
            if let ExprKind::Index { index, .. } = &target.kind {
                Some(program.values(function.unit, index).sure)
            } else {
                None
            }
        })
        .collect::<Option<_>>()?;
    let reached = subscripts.iter().map(|range| u64::try_from(range.1).map_or(u64::MAX, |most| most.saturating_add(1)));
    let (count, used) = (whole.min(reached.max()?), targets.first()?.tokens.start);
    let is_plain = |own: &&Expr| unit.slice(own.tokens).iter().all(|own| own.origin == Origin::Direct);
    let length = match variable.declared_length {
        _ if count < whole && targets.iter().all(is_plain) => count.to_string(),
        Some(_) if count < whole => return None,
        Some(_) if has_plain_lengths(unit, variable.token) => count.to_string(),
        Some(_) => length_name(unit, variable.token, used)?.into(),
        None => allocated_length(program, function.unit, id, allocation(program, function, id)?, used)?,
    };
    Some((format!("[0:{length}]"), length.parse().unwrap_or(whole).checked_mul(each)?))
}

fn exclusion<'a>(unit: &'a Unit, stmt: &Stmt) -> Option<Directive<'a>> {
    Directive::before(unit, stmt.tokens.start).last().filter(|own| {
        own.is("critical")
            || (own.is("atomic") && ["read", "write", "capture"].iter().all(|kind| own.clause(kind).is_none()))
    })
}

/// The reduction that replaces the `atomic` or `critical` construct at `guarded`, within a region of the same function.
pub(crate) fn propose<'a>(naming: &Naming<'_, 'a>, region: Within<'a>, guarded: &'a Stmt) -> Option<Proposal> {
    let (program, function) = (naming.program, region.function);
    let (unit, matcher) = (program.unit(function.unit), Matcher { program, function });
    let update_of = |stmt: &'a Stmt| match &unwrapped(stmt).kind {
        StmtKind::Expr(expr) => matcher.expression(expr),
        _ => matcher.statement(unwrapped(stmt)),
    };
    let variables: Vec<VariableId> =
        items(guarded).iter().map(|item| update_of(item)?.target.root()).collect::<Option<_>>()?;
    let all = openmp::constructs(unit, &program.function(function).body);
    let around = |own: &&(Directive, &Stmt)| {
        region.stmt.tokens.contains(own.1.tokens.start) && own.1.tokens.contains(guarded.tokens.start)
    };
    let (team, _) = all.iter().filter(around).find(|own| own.0.starts_team())?;
    let (holder, stmt) = all
        .iter()
        .filter(around)
        .rfind(|own| own.0.is("for") && own.0.clause("nowait").is_none() || own.0.words == ["parallel"])?;
    all.iter()
        .filter(around)
        .all(|own| !["task", "taskloop", "target", "simd"].iter().any(|word| own.0.is(word)))
        .then_some(())?;
    let (mut edits, mut text, mut bytes, mut rounds) = (Vec::new(), String::new(), 0, false);
    for (at, &id) in variables.iter().enumerate().filter(|(at, id)| !variables[..*at].contains(id)) {
        let (variable, mut mentions) = (unit.variable(id), Vec::new());
        let users = if variable.is_local() { Vec::new() } else { program.users(program.symbol(function.unit, id)) };
        let callees = program.reachable(function.unit, Node::Stmt(stmt));
        let is_shared = !region.stmt.tokens.contains(variable.token)
            && [team, holder].iter().all(|own| !own.privatised().contains(&variable.name));
        (is_shared
            && !variable.address_taken
            && !users.iter().any(|user| callees.contains(user))
            && !program.is_per_thread(function.unit, id))
        .then_some(())?;
        Node::Stmt(stmt).each_expr(&mut |expr| mentions.extend(Some(expr).filter(|own| own.variable() == Some(id))));
        let (mut targets, operator) = (Vec::new(), update_of(&items(guarded)[at])?.operator);
        for mention in mentions {
            let mut lvalue = mention;
            Node::Stmt(stmt).each_expr(&mut |expr| {
                lvalue = if expr.tokens.start == mention.tokens.start
                    && expr.tokens.end > lvalue.tokens.end
                    && matches!(expr.kind, ExprKind::Index { .. })
                {
                    expr
                } else {
                    lvalue
                }
            });
            let (_, update) = update_at(program, function, lvalue)
                .filter(|own| own.1.operator == operator && own.1.guarded.is_empty())?;
            let (_, section) = all.iter().rfind(|own| own.1.tokens.contains(mention.anchor))?;
            // The section must protect nothing else, and what it reads must not need it.
            let is_reduced = |item: &'a Stmt| {
                update_of(item).is_some_and(|own| own.target.root().is_some_and(|root| variables.contains(&root)))
            };
            let is_critical = exclusion(unit, section)?.is("critical");
            let calls = Node::Stmt(section).any_expr(&|expr| {
                (matches!(expr.kind, ExprKind::Call { .. }) && !crate::facts::cost::is_pure_call(expr))
                    || matches!(expr.kind, ExprKind::Step { .. })
                        && expr.assigned().and_then(Expr::root).is_none_or(|root| !variables.contains(&root))
            });
            (items(section).iter().all(is_reduced) && !(is_critical && calls)).then_some(())?;
            edits.push(directive::delete(unit, exclusion(unit, section)?.pragma)?);
            targets.push(update.target);
        }
        let ty = &targets.first()?.ty;
        matches!(ty.kind, TypeKind::Int { bytes: ..=8, .. } | TypeKind::Float { bytes: 4 | 8 }).then_some(())?;
        // OpenMP's own minimum and maximum of real numbers differ at infinities and NaNs.
        if ty.is_floating() && matches!(operator, Operator::Min | Operator::Max) {
            let shares = add_clause::needed(naming, Within { function, stmt })?;
            shares
                .iter()
                .any(|share| share.name == variable.name && matches!(share.clause, Clause::Reduction(_, _, None)))
                .then_some(())?;
        }
        let (section, size) = section(program, function, id, &targets)?;
        (bytes, rounds) = (bytes + size, rounds || operator.rounds(ty));
        text += &format!(" reduction({}:{}{section})", operator.spelling(), variable.name);
        edits.extend(add_clause::unlist(unit, holder.pragma, variable.name)?);
    }
    let inside = TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
    let is_listed_inside = unit
        .pragmas_within(inside)
        .iter()
        .filter_map(Directive::parse)
        .any(|own| variables.iter().any(|&id| own.privatised().contains(&unit.variable(id).name)));
    edits.push(directive::append(unit, holder.pragma, &text).filter(|_| bytes <= MOST_BYTES && !is_listed_inside)?);
    Some(Proposal { rounds, ..Proposal::new(IT.id, format!("Use `{}`", text.trim()), edits)? })
}
