//! Moves the elements of an array that is indexed by the thread's number 128 bytes apart, so that no two share a cache line.
//!
//! Every use of the array must be a subscript, and a pointer to an element may only be dereferenced. So scaling the length
//! and every subscript alike changes no value.
//!
//! ## Before
//!
//! ```c
//! long count(int n, const char *text) {
//!     long hits[64] = {0}, total = 0;
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) hits[omp_get_thread_num()] += text[i] == 'a';
//!     for (int t = 0; t < 64; t++) total += hits[t];
//!     return total;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! long count(int n, const char *text) {
//!     long hits[16 * 64] = {0}, total = 0;
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) hits[16 * omp_get_thread_num()] += text[i] == 'a';
//!     for (int t = 0; t < 64; t++) total += hits[16 * t];
//!     return total;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! long sum(const long *, int);
//! long count(int n, const char *text) {
//!     long hits[64] = {0};
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++) hits[omp_get_thread_num()] += text[i] == 'a';
//!     return sum(hits, 64); /* expects the elements side by side */
//! }
//! ```

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, Storage, VariableId};
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::reduce_updates::allocation;
use super::transformation::Transformation;
use crate::facts::ids::{Callee, FunctionId};
use crate::facts::openmp::Directive;
use crate::facts::program::Program;
use crate::facts::source_text::editable;
use crate::rewrite::edit::replacement;
use crate::rewrite::fix::Edit;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::Within;

pub(super) const IT: Transformation =
    Transformation { id: "pad-slots", source: include_str!("pad_slots.rs"), remedy: None };

/// Two cache lines, since processors fetch them in pairs.
const DISTANCE: u64 = 128;
const MOST_BYTES: u64 = 256 << 10;

fn initializer(body: &Stmt, id: VariableId) -> Option<&Expr> {
    let mut found = None;
    Node::Stmt(body).each_stmt(&mut |stmt| {
        if let StmtKind::Declare(all) = &stmt.kind {
            found = found.or(all.iter().find(|one| one.variable == Some(id)).and_then(|one| one.initializer.as_ref()));
        }
    });
    found
}

/// Whether a subscript is the thread's number, or a variable that some code sets to that.
pub(crate) fn is_thread_number(code: &Stmt, index: &Expr) -> bool {
    let asks = |expr: &Expr| expr.without_casts().direct_call().is_some_and(|call| call.0 == "omp_get_thread_num");
    let is_set = |id| {
        let stores = |expr: &Expr| matches!(&expr.kind, ExprKind::Assign { target, value, .. } if target.variable() == Some(id) && asks(value));
        initializer(code, id).is_some_and(asks) || Node::Stmt(code).any_expr(&stores)
    };
    asks(index) || index.variable().is_some_and(is_set)
}

/// The arrays of small elements that a region, or a callee, indexes by the thread's number.
pub(crate) fn slots<'a>(program: &Program<'a>, region: Within<'a>) -> Vec<(FunctionId, VariableId)> {
    let callees = program.reachable(region.function.unit, Node::Stmt(region.stmt));
    let mut found = Vec::new();
    for (function, code) in
        [(region.function, region.stmt)].into_iter().chain(callees.iter().map(|id| (id, &program.function(id).body)))
    {
        Node::Stmt(code).each_expr(&mut |expr| {
            let ExprKind::Index { base, index } = &expr.kind else { return };
            // Padding a table of pointers would not move what they point to.
            let is_small = !expr.ty.is_pointer()
                && expr.ty.size(&program.unit(function.unit).records).is_some_and(|size| size > 0 && size < DISTANCE);
            let own = base.variable().filter(|_| is_small && is_thread_number(code, index)).map(|id| (function, id));
            found.extend(own.filter(|own| {
                found.iter().all(|known: &(FunctionId, _)| (known.0.unit, known.1) != (own.0.unit, own.1))
            }));
        });
    }
    found
}

/// Whether a pointer is only ever dereferenced as it is.
fn is_only_dereferenced(program: &Program, function: FunctionId, id: VariableId) -> bool {
    let (mut mentions, mut plain) = (0, 0);
    Node::Stmt(&program.function(function).body).each_expr(&mut |expr| match &expr.kind {
        &ExprKind::Variable(own) => mentions += usize::from(own == id),
        ExprKind::Deref(base) | ExprKind::Member { base, arrow: true, .. } => {
            plain += usize::from(base.variable() == Some(id))
        }
        ExprKind::Index { base, index } => {
            plain += usize::from(base.variable() == Some(id) && index.constant() == Some(0))
        }
        ExprKind::AddressOf(inner) => mentions += usize::from(inner.root() == Some(id)),
        _ => {}
    });
    mentions == plain
}

/// Whether the address of an element goes only to a pointer of that kind.
fn stays_put(program: &Program, function: FunctionId, address: &Expr) -> bool {
    Node::Stmt(&program.function(function).body).any(&|node| match node {
        Node::Expr(call) => call.direct_call().is_some_and(|(name, arguments)| {
            let (Some(at), Callee::Defined(callee)) =
                (arguments.iter().position(|own| std::ptr::eq(own, address)), program.callee(function.unit, name))
            else {
                return false;
            };
            program.function(callee).parameters.get(at).is_some_and(|&id| is_only_dereferenced(program, callee, id))
        }),
        Node::Stmt(Stmt { kind: StmtKind::Declare(all), .. }) => all.iter().any(|one| {
            one.initializer.as_ref().is_some_and(|value| std::ptr::eq(value, address))
                && one.variable.is_some_and(|id| is_only_dereferenced(program, function, id))
        }),
        Node::Stmt(_) => false,
    })
}

fn scaled(unit: &Unit, tokens: TokenRange, factor: u64) -> Option<Vec<Edit>> {
    let span = editable(unit, tokens)?;
    let (start, end) = (Span { end: span.start, ..span }, Span { start: span.end, ..span });
    let is_bare = crate::facts::openmp::last_operator(unit.slice(tokens)).is_none()
        && !unit.slice(tokens).iter().any(|token| ["?", "=", ","].iter().any(|sign| token.is(sign)));
    let opening = Edit {
        text: format!("{factor} * {}", if is_bare { "" } else { "(" }).into_bytes(),
        ..replacement(unit, start, "")
    };
    Some([opening].into_iter().chain((!is_bare).then(|| replacement(unit, end, ")"))).collect())
}

/// The tokens in the brackets that open at a token.
fn bracketed(unit: &Unit, open: u32) -> Option<TokenRange> {
    let mut depth = 0;
    let close = (open..unit.tokens.len() as u32).take_while(|_| unit.token(open).is("[")).find(|&at| {
        depth += i32::from(unit.token(at).is("[")) - i32::from(unit.token(at).is("]"));
        depth == 0
    })?;
    Some(TokenRange::new(open + 1, close)).filter(|inside| !inside.is_empty())
}

pub(crate) fn propose(program: &Program, function: FunctionId, id: VariableId) -> Option<Proposal> {
    let (unit, body) = (program.unit(function.unit), &program.function(function).body);
    let variable = unit.variable(id);
    let factor = DISTANCE.div_ceil(variable.ty.target()?.size(&unit.records)?);
    let users = if variable.is_local() { vec![function] } else { program.users(program.symbol(function.unit, id)) };
    let is_here = variable.storage != Storage::External
        || (program.is_complete(function.unit) && program.declarations(function.unit, id).len() == 1);
    let is_zero = |value: &Expr| {
        !Node::Expr(value)
            .any_expr(&|part| !matches!(part.kind, ExprKind::List(_) | ExprKind::Int(0) | ExprKind::Float(0.0)))
    };
    let is_copied = unit
        .pragmas
        .iter()
        .filter_map(Directive::parse)
        .any(|own| own.privatised().contains(&variable.name) || own.clause("map").is_some());
    (is_here && !is_copied).then_some(())?;
    let (mut edits, mut explained) = (Vec::new(), 1);
    if variable.ty.is_array() {
        let fits = variable
            .ty
            .size(&unit.records)
            .is_none_or(|size| size * factor <= if variable.is_local() { MOST_BYTES } else { 64 * MOST_BYTES });
        (fits && variable.initializer.as_ref().or(initializer(body, id)).is_none_or(is_zero)).then_some(())?;
        edits.extend(scaled(unit, bracketed(unit, variable.token + 1)?, factor)?);
    } else {
        let count = allocation(program, function, id)?.direct_call()?.1.first()?;
        edits.extend(scaled(unit, count.tokens, factor)?);
        explained += usize::from(initializer(body, id).is_none());
    }
    let mut is_sound = true;
    for &user in &users {
        Node::Stmt(&program.function(user).body).each_expr(&mut |expr| match (&expr.kind, expr.direct_call()) {
            (ExprKind::Index { base, .. }, _) if base.variable() == Some(id) => {
                let more = bracketed(unit, expr.anchor).and_then(|inside| scaled(unit, inside, factor));
                (is_sound, explained) = (is_sound && more.is_some(), explained + 1);
                edits.extend(more.into_iter().flatten());
            }
            (ExprKind::AddressOf(inner), _) if inner.root() == Some(id) => {
                is_sound &= inner.variable().is_none() && stays_put(program, user, expr)
            }
            (_, Some((name, [first, rest @ ..]))) if first.variable() == Some(id) => {
                let size = rest.last().map_or(&[][..], |size| unit.slice(size.tokens));
                let clears_all = name == "memset"
                    && variable.ty.is_array()
                    && size.len() <= 4
                    && size[0].is("sizeof")
                    && size.iter().any(|word| word.text == variable.name);
                explained += if clears_all { 2 } else { usize::from(name == "free") };
            }
            _ => {}
        });
    }
    // Any other mention, even in a `sizeof`, may rest on the layout.
    let scope = if variable.is_local() { body.tokens } else { TokenRange::new(0, unit.tokens.len() as u32) };
    let is_mention = |&at: &u32| {
        unit.token(at).text == variable.name
            && !unit.token(at).system
            && !(unit.token(at - 1).is("*") && unit.token(at - 2).is("sizeof"))
    };
    let is_decayed = |expr: &Expr| {
        matches!(expr.kind, ExprKind::Call { .. })
            && expr.direct_call().is_some_and(|call| {
                call.1.iter().any(|own| own.ty.is_array() && own.variable().is_none() && own.root() == Some(id))
            })
    };
    let decays = users.iter().any(|&user| Node::Stmt(&program.function(user).body).any_expr(&is_decayed));
    (is_sound
        && !decays
        && (scope.start.max(2)..scope.end).filter(is_mention).count() + usize::from(variable.token < 2) == explained)
        .then_some(())?;
    Proposal::new(IT.id, format!("Move the elements of `{}` {DISTANCE} bytes apart", variable.name), edits)
}
