//! Gives a loop that walks a pointer an index, and so the form that OpenMP needs.
//!
//! Each use of the pointer becomes a subscript, and the pointer is moved after the loop if it is read there. The loop is
//! then read again, and gets its pragma in the same edit if the source shows it to be safe.
//!
//! ## Before
//!
//! ```c
//! void fill(int n, double *p) {
//!     for (int i = 0; i < n; i++, p++)
//!         *p = i;
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! void fill(int n, double *p) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < n; i++)
//!         p[i] = i;
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void fill(int n, double *p) {
//!     for (int i = 0; i < n; i++, p++) {
//!         if (i % 3 == 0) p++; /* its step differs */
//!         *p = i;
//!     }
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::transformation::{Remedy, Transformation};
use crate::facts::header::{Header, Stride, comparison, initialisation};
use crate::facts::shape::{comma_parts, continues, items, jumps, mentions};
use crate::facts::source_text::{skipped_code, unused_name};
use crate::rewrite::c_text::{given, operand_text, runs_at_all, source};
use crate::rewrite::draft::Draft;
use crate::rewrite::edit::replacement;
use crate::rewrite::fix::Edit;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "index-for-pointer",
    source: include_str!("index_for_pointer.rs"),
    remedy: Some(Remedy { removes, ..Remedy::new(write) }),
};

/// A pointer that moves by a constant once in each iteration, after all its other uses.
struct Walker<'a> {
    id: VariableId,
    step: i128,
    /// The expression that moves it.
    expr: &'a Expr,
    /// The statement to remove with it, if it is one.
    statement: Option<&'a Stmt>,
}

fn walkers<'a>(unit: &Unit, found: &'a Loop) -> Vec<Walker<'a>> {
    let walker = |expr: &'a Expr, statement| {
        let (id, stride) = Stride::of(expr)?;
        let variable = unit.variable(id);
        let is_plain = !variable.ty.qualifiers.volatile && !variable.ty.qualifiers.atomic;
        let outside = is_plain && variable.is_register() && !found.body.tokens.contains(variable.token);
        Some(Walker { id, step: stride.constant()?, expr, statement }).filter(|_| outside && variable.ty.is_pointer())
    };
    let mut all: Vec<Walker> = found.step.iter().flat_map(comma_parts).filter_map(|part| walker(part, None)).collect();
    if !continues(Node::Stmt(&found.body))
        && !Node::Stmt(&found.body).any_stmt(&|stmt| matches!(stmt.kind, StmtKind::Label(..)))
    {
        let expression = |stmt: &'a Stmt| if let StmtKind::Expr(expr) = &stmt.kind { Some(expr) } else { None };
        let trailing = items(&found.body).iter().skip(1).rev().map_while(|stmt| walker(expression(stmt)?, Some(stmt)));
        all.extend(trailing);
        for expr in items(&found.body).iter().filter_map(expression) {
            let conditional = |part: &Expr| {
                matches!(part.kind, ExprKind::Conditional { .. } | ExprKind::Statements(_))
                    || matches!(part.kind, ExprKind::Binary(op, ..) if op.is_logical())
            };
            Node::Expr(expr).each_expr(&mut |part| {
                if let ExprKind::Deref(inner) = &part.kind
                    && matches!(inner.kind, ExprKind::Step { prefix: false, .. })
                    && !Node::Expr(expr).any_expr(&conditional)
                {
                    all.extend(walker(inner, None).filter(|walker| {
                        count(Node::Stmt(&found.body), &|other| other.variable() == Some(walker.id)) == 1
                    }));
                }
            });
        }
    }
    all
}

fn count(node: Node, wanted: &dyn Fn(&Expr) -> bool) -> usize {
    let mut count = 0;
    node.each_expr(&mut |expr| count += usize::from(wanted(expr)));
    count
}

/// Rewrites each use of a walker under `node` as the element or address that `offset` gives.
fn subscript(unit: &Unit, node: Node, walker: &Walker, offset: &str, edits: &mut Vec<Edit>) -> Option<()> {
    let name = unit.variable(walker.id).name;
    let is_walker = |expr: &Expr| expr.variable() == Some(walker.id) || std::ptr::eq(expr, walker.expr);
    let (tokens, text) = match node {
        Node::Stmt(stmt) if walker.statement.is_some_and(|own| std::ptr::eq(own, stmt)) => {
            let (span, previous) = (unit.exact_span(stmt.tokens)?, unit.token(stmt.tokens.start - 1).expansion);
            let gap = unit.source(Span { start: previous.end, end: span.start, ..span });
            edits.push(replacement(
                unit,
                Span {
                    start: span.start
                        - (gap.len() - gap.trim_ascii_end().len()) as u32 * u32::from(gap.trim_ascii().is_empty()),
                    ..span
                },
                "",
            ));
            return Some(());
        }
        Node::Expr(Expr { kind: ExprKind::Deref(inner), tokens, .. }) if is_walker(inner) => {
            (*tokens, format!("{name}[{offset}]"))
        }
        Node::Expr(Expr { kind: ExprKind::Member { base, arrow: true, .. }, anchor, .. })
            if is_walker(base) && !base.parenthesized =>
        {
            (TokenRange::new(base.tokens.start, anchor + 1), format!("{name}[{offset}]."))
        }
        Node::Expr(expr) if is_walker(expr) => (expr.tokens, format!("({name} + {offset})")),
        _ => {
            let mut whole = Some(());
            node.children(&mut |child| whole = whole.and_then(|()| subscript(unit, child, walker, offset, edits)));
            return whole;
        }
    };
    edits.push(replacement(unit, given(unit, tokens)?, text));
    Some(())
}

/// The header of the rewritten loop.
struct Counting {
    header: String,
    /// The iteration's number from 0, and the number of iterations if that is positive.
    number: String,
    total: String,
    has_run: String,
}

/// Finds the loop's own integer index or makes one, and moves other initialisers to `before`.
fn counting(unit: &Unit, found: &Loop, walkers: &[Walker], before: &mut Vec<String>) -> Option<Counting> {
    let condition = found.condition.as_ref()?;
    let parts = [Node::Stmt(&found.body), Node::Expr(condition)].into_iter().chain(found.step.iter().map(Node::Expr));
    let changes = |id: VariableId| {
        parts
            .clone()
            .map(|part| count(part, &|expr| expr.assigned().and_then(Expr::variable) == Some(id)))
            .sum::<usize>()
    };
    let varies = |part: &Expr| match part.kind {
        ExprKind::Variable(id) => !part.ty.is_array() && (!unit.variable(id).is_register() || changes(id) > 0),
        _ => !matches!(part.kind, ExprKind::Int(_) | ExprKind::Binary(..) | ExprKind::Cast(_)),
    };
    let others: Vec<&Expr> = found
        .step
        .iter()
        .flat_map(comma_parts)
        .filter(|part| !walkers.iter().any(|walker| std::ptr::eq(walker.expr, *part)))
        .collect();
    let inits = match found.init.as_ref().map(|init| &init.kind) {
        Some(StmtKind::Expr(init)) => comma_parts(init),
        _ => Vec::new(),
    };
    walkers.iter().all(|walker| changes(walker.id) == 1).then_some(())?;
    if let [step] = others[..] {
        let (index, _) = Stride::of(step).filter(|(id, stride)| {
            let is_wide = matches!(unit.variable(*id).ty.kind, TypeKind::Int { bytes: 4 | 8, .. });
            stride.constant() == Some(1) && changes(*id) == 1 && unit.variable(*id).is_register() && is_wide
        })?;
        let (BinaryOp::Less, bound) = comparison(condition, index)? else { return None };
        let own = inits.iter().find(|init| init.assigned().and_then(Expr::variable) == Some(index));
        let (start, init) = match own.map(|own| (&own.kind, own.tokens)) {
            Some((ExprKind::Assign { op: None, value, .. }, tokens)) => (&**value, tokens),
            _ => (
                initialisation(found.init.as_ref()?).filter(|init| init.0 == index)?.1,
                found.init.as_ref().map(|init| TokenRange { end: init.tokens.end - 1, ..init.tokens })?,
            ),
        };
        for other in inits.iter().filter(|other| other.tokens != init) {
            (!mentions(Node::Expr(other), index)).then_some(())?;
            before.push(format!("{};", source(unit, other.tokens)?));
        }
        let moved = |part: &Expr| {
            inits.iter().any(|init| {
                init.tokens.start > start.tokens.start
                    && part.variable().is_some_and(|id| init.assigned().and_then(Expr::variable) == Some(id))
            })
        };
        (![start, bound].iter().any(|end| Node::Expr(end).any_expr(&varies)) && !Node::Expr(start).any_expr(&moved))
            .then_some(())?;
        let (name, first, last) = (unit.variable(index).name, operand_text(unit, start)?, operand_text(unit, bound)?);
        let has_run =
            runs_at_all(unit, Header { index, start, comparison: BinaryOp::Less, bound, step: Stride::of(step)?.1 })?;
        // The subscript is written in the body, where these names must still mean the same.
        let is_written = |word| word == name || unit.slice(start.tokens).iter().any(|token| token.text == word);
        let declares_type = unit
            .slice(found.body.tokens)
            .iter()
            .any(|token| token.is("enum") || token.is("typedef") || token.is("extern"));
        let hides =
            unit.variables.iter().any(|inner| found.body.tokens.contains(inner.token) && is_written(inner.name));
        (!hides && !declares_type && bound.ty.is_integer()).then_some(())?;
        let from_start =
            |text: &str| if start.constant() == Some(0) { text.to_string() } else { format!("({text} - {first})") };
        let header = format!(
            "for ({}; {}; {})",
            source(unit, init)?,
            source(unit, condition.tokens)?,
            source(unit, step.tokens)?
        );
        return Some(Counting { header, number: from_start(&name), total: from_start(&last), has_run });
    }
    let (walker, (op, end)) = walkers.iter().find_map(|walker| Some((walker, comparison(condition, walker.id)?)))?;
    let plain = others.is_empty()
        && walker.step == 1
        && matches!(op, BinaryOp::Less | BinaryOp::NotEqual)
        && end.ty.target().map(|ty| &ty.kind) == unit.variable(walker.id).ty.target().map(|ty| &ty.kind);
    (plain && !Node::Expr(end).any_expr(&varies) && (found.init.is_none() || !inits.is_empty())).then_some(())?;
    for init in inits {
        before.push(format!("{};", source(unit, init.tokens)?));
    }
    let (index, total) = (unused_name(unit, "k", &[]), unused_name(unit, "count", &[]));
    // C89 has no declaration in a `for`, nor after a statement.
    let length = format!("{total} = {} - {};", operand_text(unit, end)?, unit.variable(walker.id).name);
    if unit.dialect.is_c89 {
        before.insert(0, format!("long {index}, {total};"));
    }
    let declaration = if unit.dialect.is_c89 { "" } else { "long " };
    before.push(format!("{declaration}{length}"));
    Some(Counting {
        header: format!("for ({declaration}{index} = 0; {index} < {total}; {index}++)"),
        number: index,
        has_run: format!("{total} > 0"),
        total,
    })
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::Form(_)) && !walkers(case.unit(), case.of.found).is_empty()
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (program, of, unit, found) = (case.program(), case.of, case.unit(), case.of.found);
    let walkers = Some(walkers(unit, found)).filter(|walkers| !walkers.is_empty() && found.kind != LoopKind::Do)?;
    let unclear = Node::Stmt(of.stmt).any(&|node| match node {
        Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Unreadable(..)),
        Node::Expr(expr) => matches!(expr.kind, ExprKind::Unknown(..)),
    });
    let is_modelled =
        unit.dialect.unmodelled.is_none() && unit.slice(found.tokens).iter().all(|token| token.variance().is_none());
    (!unclear
        && is_modelled
        && !program.may_resume(of.function)
        && jumps(found, &program.function(of.function).body).is_empty())
    .then_some(())?;
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let counting = counting(unit, found, &walkers, &mut before)?;
    let mut edits = vec![replacement(
        unit,
        unit.exact_span(TokenRange::new(found.tokens.start, found.body.tokens.start))?,
        counting.header,
    )];
    for walker in &walkers {
        let scaled =
            |text: &str| if walker.step == 1 { text.to_string() } else { format!("{} * (long){text}", walker.step) };
        subscript(unit, Node::Stmt(&found.body), walker, &scaled(&counting.number), &mut edits)?;
        let (name, rest) = (unit.variable(walker.id).name, program.function(of.function).body.tokens);
        let is_skipped = |at: u32| skipped_code(unit, at).iter().any(|token| token.text == name);
        if program.is_live_after(of.function, found, walker.id, false) || (rest.start..rest.end).any(is_skipped) {
            after.push(format!(
                "if ({}) {} += {};",
                counting.has_run,
                unit.variable(walker.id).name,
                scaled(&counting.total)
            ));
        }
    }
    let steps = vec!["use an index in place of the walking pointer".into()];
    *draft = Draft { steps, edits, before, after, reshapes: true, ..Draft::default() };
    Some(())
}
