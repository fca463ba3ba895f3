//! The mechanical rewrites that remove an obstacle: an accumulator through a local variable, and an
//! index in place of a walking pointer.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Loop, LoopKind, Stmt, StmtKind, VariableId};
use parlens_syntax::types::{Type, TypeKind};
use parlens_syntax::{Node, Origin, Span, TokenKind, TokenRange, Unit};

use super::header::{Header, Stride, comma_parts, comparison, continues, initialisation, items, jumps};
use super::pragma::Parallelisation;
use super::sharing::{Accumulator, Clause, Share, Touch};
use super::update::Operator;
use crate::diagnostic::{Edit, Fix};
use crate::edit::{self, replacement};
use crate::identity::LoopRef;
use crate::program::{Program, mentions};

/// The text that gives an expression: its own, or an argument of a macro that only passes it on.
fn written(unit: &Unit, tokens: TokenRange) -> Option<Span> {
    let in_argument = unit.slice(tokens).iter().all(|token| token.origin == Origin::MacroArgument);
    // A macro may also make a string of its argument.
    let call = unit.token(tokens.start).expansion;
    let around = |range: &mut dyn Iterator<Item = u32>| {
        range
            .map(|at| unit.token(at))
            .take_while(|token| token.expansion == call)
            .any(|token| token.kind == TokenKind::String && token.origin == Origin::MacroBody)
    };
    let in_argument =
        in_argument && !around(&mut (0..tokens.start).rev()) && !around(&mut (tokens.end..unit.tokens.len() as u32));
    unit.exact_span(tokens)
        .or_else(|| Some(unit.span(tokens)).filter(|&span| in_argument && span != unit.token(tokens.start).expansion))
}

fn source(unit: &Unit, tokens: TokenRange) -> Option<String> {
    String::from_utf8(unit.source(written(unit, tokens)?).to_vec()).ok()
}

/// Edits that put statements before and after a loop. They go in braces if the loop stands alone in a
/// branch, if C89 wants declarations first, or if the fix of a neighbour could bring in the same names.
fn surround(program: &Program, of: LoopRef, mut before: Vec<String>, mut after: Vec<String>) -> Option<Vec<Edit>> {
    let unit = program.unit(of.function.unit);
    let is_loop = |item: &&Stmt| matches!(item.kind, StmtKind::Loop(_));
    let holds = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Block(items) if items.iter().filter(is_loop).map(std::ptr::from_ref).eq([std::ptr::from_ref(of.stmt)]));
    // What other flags compile in its place would not be rewritten with it.
    if !unit.pragmas_before(of.found.tokens.start).is_empty() || edit::has_directives(unit, of.found.tokens) {
        return None;
    }
    if before.len() + after.len() > 0
        && (unit.dialect.is_c89 || !Node::Stmt(&program.function(of.function).body).any_stmt(&holds))
    {
        before.insert(0, "{".into());
        after.push("}".into());
    }
    let first = (!before.is_empty()).then(|| edit::lines_before(unit, of.found.tokens.start, &before));
    let last = (!after.is_empty()).then(|| edit::lines_after(unit, of.found.tokens, &after));
    first.into_iter().chain(last).collect()
}

/// The type of an lvalue in C's own words, unless a typedef, a macro or a flag could make it another.
fn type_name(unit: &Unit, ty: &Type, lvalue: &str) -> String {
    let is_basic = |text: &str| ["short", "int", "long", "unsigned", "float", "double"].contains(&text);
    let (mut in_typedef, mut is_hidden) = (false, false);
    for token in unit
        .tokens
        .iter()
        .filter(|token| !token.system && (token.kind == TokenKind::Word || token.is(";") || token.is("{")))
    {
        in_typedef = token.is("typedef") || (in_typedef && token.kind == TokenKind::Word);
        is_hidden |= is_basic(&token.text) && (in_typedef || token.origin != Origin::Direct);
    }
    let is_plain =
        matches!(ty.kind, TypeKind::Bool | TypeKind::Int { bytes: 2..=8, .. } | TypeKind::Float { bytes: 4 | 8 });
    ty.spelling().filter(|_| is_plain && !is_hidden).map_or_else(|| format!("__typeof__({lvalue})"), Into::into)
}

/// The test that the loop passes if it has an iteration.
fn runs_at_all(unit: &Unit, header: Header) -> Option<String> {
    let ty = &unit.variable(header.index).ty;
    let is_natural =
        header.start.constant().is_some_and(|start| start >= 0) && (!ty.is_unsigned() || header.bound.ty.is_unsigned());
    let operator = match header.comparison {
        BinaryOp::Less => ">",
        BinaryOp::LessEqual => ">=",
        BinaryOp::Greater => "<",
        BinaryOp::GreaterEqual => "<=",
        _ => "!=",
    };
    (is_natural || header.start.ty.decayed().kind == ty.kind).then_some(())?;
    Some(format!("{} {operator} {}", operand(unit, header.bound)?, operand(unit, header.start)?))
}

/// The value that a local starts with, and the statement that stores it. Neither touches an
/// accumulator that the loop would have left alone, since the pointer to it may be null.
fn hoisted(accumulator: &Accumulator, runs: Option<String>, text: &str, name: &str) -> Option<(String, String)> {
    let identity = match accumulator.operator {
        Operator::Sum | Operator::BitOr | Operator::BitXor => Some(0),
        Operator::Product => Some(1),
        _ => None,
    };
    Some(match (accumulator.touch, runs) {
        (Touch::Always, _) => (text.into(), format!("{text} = {name};")),
        (Touch::InEachIteration, Some(runs)) => {
            (format!("{runs} ? {text} : 0"), format!("if ({runs}) {text} = {name};"))
        }
        _ => (
            identity?.to_string(),
            format!("if ({name} != {}) {text} {}= {name};", identity?, accumulator.operator.spelling()),
        ),
    })
}

pub(super) fn through_locals(
    program: &Program,
    of: LoopRef,
    header: Header,
    accumulators: &[Accumulator],
    mut parallel: Parallelisation,
) -> Option<Fix> {
    let unit = program.unit(of.function.unit);
    let (mut edits, mut before, mut after, mut names) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for accumulator @ Accumulator { operator, occurrences, conflict, declared, .. } in accumulators {
        let target = occurrences[0];
        let wish = match &target.kind {
            ExprKind::Member { field, .. } => field.name,
            _ => unit.variable(target.root()?).name,
        };
        let name = edit::unused_name(unit, &format!("local_{wish}"), &names);
        let text = source(unit, target.tokens)?;
        let (first, store) = hoisted(accumulator, runs_at_all(unit, header), &text, &name)?;
        before.push(format!("{} {name} = {first};", type_name(unit, &target.ty, &text)));
        after.push(store);
        for occurrence in occurrences {
            edits.push(replacement(unit, written(unit, occurrence.tokens)?, name.as_str()));
        }
        let clause = Clause::Reduction(*operator, String::new(), declared.clone());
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
    edits.extend(parallel.other_edits(unit, of.found.tokens.start, &parallel.pragma())?);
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
        let (name, first, last) = (unit.variable(index).name, operand(unit, start)?, operand(unit, bound)?);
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
    let (index, total) = (edit::unused_name(unit, "k", &[]), edit::unused_name(unit, "count", &[]));
    // C89 has no declaration in a `for`, nor after a statement.
    let length = format!("{total} = {} - {};", operand(unit, end)?, unit.variable(walker.id).name);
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

pub(super) fn by_index(program: &Program, of: LoopRef) -> Option<Fix> {
    let (unit, found) = (program.unit(of.function.unit), of.found);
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
        let is_skipped = |at: u32| edit::skipped_code(unit, at).iter().any(|token| token.text == name);
        if program.is_live_after(of.function, found, walker.id, false) || (rest.start..rest.end).any(is_skipped) {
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
