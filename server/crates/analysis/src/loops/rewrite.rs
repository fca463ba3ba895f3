//! The mechanical rewrites that remove an obstacle: an accumulator through a local variable, and an
//! index in place of a walking pointer.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Origin, Span, TokenRange, Unit};

use super::header::{Stride, comma_parts, comparison, continues, initialisation, items, jumps};
use super::pragma::Parallelisation;
use super::sharing::{Accumulator, Clause, Share};
use crate::diagnostic::{Edit, Fix};
use crate::edit::{self, replacement};
use crate::identity::LoopRef;
use crate::program::{Program, mentions};

/// The text that gives an expression: its own, or an argument of a macro that only passes it on.
fn written(unit: &Unit, tokens: TokenRange) -> Option<Span> {
    let in_argument = unit.slice(tokens).iter().all(|token| token.origin == Origin::MacroArgument);
    unit.exact_span(tokens)
        .or_else(|| Some(unit.span(tokens)).filter(|&span| in_argument && span != unit.token(tokens.start).expansion))
}

fn source(unit: &Unit, tokens: TokenRange) -> Option<String> {
    String::from_utf8(unit.source(written(unit, tokens)?).to_vec()).ok()
}

/// Edits that put statements before and after a loop, in braces if it stands alone in a branch.
fn surround(program: &Program, of: LoopRef, mut before: Vec<String>, mut after: Vec<String>) -> Option<Vec<Edit>> {
    let unit = program.unit(of.function.unit);
    let holds = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Block(items) if items.iter().any(|item| std::ptr::eq(item, of.stmt)));
    if !unit.pragmas_before(of.found.tokens.start).is_empty() {
        return None;
    }
    if before.len() + after.len() > 0 && !Node::Stmt(&program.function(of.function).body).any_stmt(&holds) {
        before.insert(0, "{".into());
        after.push("}".into());
    }
    let first = (!before.is_empty()).then(|| edit::lines_before(unit, of.found.tokens.start, &before));
    let last = (!after.is_empty()).then(|| edit::lines_after(unit, of.found.tokens, &after));
    first.into_iter().chain(last).collect()
}

pub(super) fn through_locals(
    program: &Program,
    of: LoopRef,
    accumulators: &[Accumulator],
    mut parallel: Parallelisation,
) -> Option<Fix> {
    let unit = program.unit(of.function.unit);
    let (mut edits, mut before, mut after, mut names) =
        (parallel.atomic_edits(unit)?, Vec::new(), Vec::new(), Vec::new());
    for Accumulator { operator, occurrences, conflict } in accumulators {
        let target = occurrences[0];
        let wish = match &target.kind {
            ExprKind::Member { field, .. } => field.name,
            _ => unit.variable(target.root()?).name,
        };
        let (name, text) = (edit::unused_name(unit, &format!("local_{wish}"), &names), source(unit, target.tokens)?);
        before.push(format!("{} {name} = {text};", target.ty.spelling()?));
        after.push(format!("{text} = {name};"));
        for occurrence in occurrences {
            edits.push(replacement(unit, written(unit, occurrence.tokens)?, name.as_str()));
        }
        let clause = Clause::Reduction(*operator, String::new());
        let rounds = operator.rounds(&target.ty);
        parallel.shares.push(Share {
            object: conflict.earlier.object,
            name: name.as_str().into(),
            clause,
            bytes: 0,
            rounds,
            token: u32::MAX,
        });
        names.push(name);
    }
    before.push(parallel.pragma());
    edits.extend(surround(program, of, before, after)?);
    Some(Fix {
        title: format!("Accumulate through a local, with `{}`{}", parallel.pragma(), parallel.caveats()),
        edits: edit::ordered(edits)?,
    })
}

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
        let outside = variable.is_register() && !found.body.tokens.contains(variable.token);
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
    edits.push(replacement(unit, written(unit, tokens)?, text));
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

fn operand(unit: &Unit, expr: &Expr) -> Option<String> {
    let text = source(unit, expr.tokens)?;
    Some(if expr.tokens.end - expr.tokens.start == 1 { text } else { format!("({text})") })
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
            stride.constant() == Some(1) && changes(*id) == 1 && unit.variable(*id).is_register()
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
        let (name, first, last) = (unit.variable(index).name, operand(unit, start)?, operand(unit, bound)?);
        let from_start =
            |text: &str| if start.constant() == Some(0) { text.to_string() } else { format!("({text} - {first})") };
        let header = format!(
            "for ({}; {}; {})",
            source(unit, init)?,
            source(unit, condition.tokens)?,
            source(unit, step.tokens)?
        );
        return Some(Counting {
            header,
            number: from_start(&name),
            total: from_start(&last),
            has_run: format!("{last} > {first}"),
        });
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
    let (index, total) = (edit::unused_name(unit, "k", &[]), edit::unused_name(unit, "count", &[]));
    before.push(format!("long {total} = {} - {};", operand(unit, end)?, unit.variable(walker.id).name));
    Some(Counting {
        header: format!("for (long {index} = 0; {index} < {total}; {index}++)"),
        number: index,
        has_run: format!("{total} > 0"),
        total,
    })
}

pub(super) fn by_index(program: &Program, of: LoopRef) -> Option<Fix> {
    let (unit, found) = (program.unit(of.function.unit), of.found);
    let walkers = Some(walkers(unit, found)).filter(|walkers| !walkers.is_empty() && found.kind != LoopKind::Do)?;
    let unclear = Node::Stmt(of.stmt).any(&|node| match node {
        Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Unreadable(..)),
        Node::Expr(expr) => matches!(expr.kind, ExprKind::Unknown(..)),
    });
    (!unclear && jumps(found, &program.function(of.function).body).is_empty()).then_some(())?;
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
        if program.is_live_after(of.function, found, walker.id, false) {
            after.push(format!(
                "if ({}) {} += {};",
                counting.has_run,
                unit.variable(walker.id).name,
                scaled(&counting.total)
            ));
        }
    }
    edits.extend(surround(program, of, before, after)?);
    Some(Fix { title: "Use an index in place of the walking pointer".into(), edits: edit::ordered(edits)? })
}
