//! Rewrites plain accesses as barriers, keeping all other text as it was written.

use parlens_syntax::control::{Access, Barrier, is_place};
use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Intrinsic, Node, Origin, SourceFile, Span, TokenKind, TokenRange};
use rustc_hash::FxHashMap;

use super::edit;
use super::fix::Edit;
use crate::facts::openmp;
use crate::facts::source_text::{editable, unused_name};
use crate::transactions::body::Body;
use crate::transactions::calls::called;
use crate::transactions::data::pointer_of;
use crate::transactions::dialect::Spelling;
use crate::transactions::enclosure::Wrapping;
use crate::transactions::fitness::{Spell, fits, is_discarded};
use crate::transactions::text;

struct Rewriter<'r, 'a> {
    body: &'r Body<'a>,
    spell: Spell<'r>,
    /// The accesses to rewrite, by the anchor of their whole expression.
    chosen: FxHashMap<u32, (Access<'a>, Barrier)>,
    wrappings: &'r [(&'a Expr, Wrapping)],
    /// Whole structs can be copied.
    copies: bool,
}

/// The edits that give each access its barrier, or the access that cannot have one.
pub(crate) fn add<'a>(
    body: &Body<'a>,
    accesses: &[(Access<'a>, Barrier)],
    spell: Spell,
) -> Result<Vec<Edit>, &'a Expr> {
    add_wrapped(body, accesses, None, spell)
}

/// The same, with the wrappings that only the bundled runtime has.
pub(crate) fn add_wrapped<'a>(
    body: &Body<'a>,
    accesses: &[(Access<'a>, Barrier)],
    wrappings: Option<&[(&'a Expr, Wrapping)]>,
    spell: Spell,
) -> Result<Vec<Edit>, &'a Expr> {
    // Of the read and the write of one update, the write decides.
    let (reads, writes): (Vec<_>, Vec<_>) = accesses.iter().partition(|one| !one.0.write);
    let chosen = reads.into_iter().chain(writes).map(|one: &(Access, _)| (one.0.whole.anchor, *one)).collect();
    let rewriter =
        Rewriter { body, spell, chosen, wrappings: wrappings.unwrap_or_default(), copies: wrappings.is_some() };
    let mut outermost = Vec::new();
    rewriter.outermost(Node::Stmt(&body.function.body), &mut outermost);
    // OpenMP prescribes the form of an atomic statement and of a loop's header.
    let constructs = openmp::constructs(body.unit, &body.function.body);
    let is_bound = |expr: &Expr| {
        constructs.iter().any(|(directive, stmt)| match &stmt.kind {
            _ if !stmt.tokens.contains(expr.anchor) => false,
            StmtKind::Loop(found) if directive.is("for") || directive.is("simd") => {
                !found.body.tokens.contains(expr.anchor)
            }
            _ => directive.is("atomic"),
        })
    };
    let edit = |expr: &'a Expr| {
        Some(edit::replacement(
            body.unit,
            rewriter.span(expr.tokens)?,
            rewriter.rewritten(expr).filter(|_| !is_bound(expr))?,
        ))
    };
    outermost.into_iter().map(|expr| edit(expr).ok_or(expr)).collect()
}

impl<'a> Rewriter<'_, 'a> {
    fn access(&self, expr: &Expr) -> Option<(Access<'a>, Barrier)> {
        self.chosen.get(&expr.anchor).copied().filter(|one| std::ptr::eq(one.0.whole, expr))
    }

    fn wrappings(&self, expr: &Expr) -> impl Iterator<Item = Wrapping> {
        self.wrappings.iter().filter(move |own| std::ptr::eq(own.0, expr)).map(|own| own.1)
    }

    /// Where these tokens are written. Within a macro's argument, every use that the macro makes of them must be
    /// rewritten alike, and none may become a string, but for the message of `assert`.
    fn span(&self, tokens: TokenRange) -> Option<Span> {
        let (unit, function) = (self.body.unit, Node::Stmt(&self.body.function.body));
        let (span, call) = (unit.span(tokens), unit.token(tokens.start).expansion);
        if let Some(span) = editable(unit, tokens) {
            return Some(span);
        }
        (span != call
            && span.file == call.file
            && call.start < span.start
            && span.end < call.end
            && !unit.token(tokens.start).system)
            .then_some(())?;
        let written = SourceFile::new("", unit.source(span));
        let depths = written
            .tokens()
            .iter()
            .scan(0, |depth, token| {
                *depth += i32::from(token.is("(")) - i32::from(token.is(")"));
                Some((*depth, token.is(",") || token.is("#")))
            })
            .collect::<Vec<_>>();
        let is_whole = depths.iter().all(|&(depth, parts)| depth > 0 || depth == 0 && !parts) && depths.last()?.0 == 0;
        let is_here = |expr: &Expr| unit.token(expr.anchor).expansion == call && unit.span(expr.tokens) == span;
        let form =
            |expr: &Expr| (self.access(expr).map(|own| (own.0.write, own.1)), Vec::from_iter(self.wrappings(expr)));
        let mut forms = Vec::new();
        function.each_expr(&mut |expr| forms.extend(is_here(expr).then(|| form(expr))));
        let expanded = || unit.slice(self.body.function.tokens).iter().filter(|token| token.expansion == call);
        let first = written.tokens()[0].text;
        let is_quoted = expanded().any(|token| {
            token.kind == TokenKind::String
                && token.origin != Origin::MacroArgument
                && token.text.contains(first.as_str())
        });
        let is_assertion = expanded().any(|token| token.text.starts_with("__assert"));
        (is_whole && forms.windows(2).all(|pair| pair[0] == pair[1]) && (!is_quoted || is_assertion)).then_some(span)
    }

    fn outermost(&self, node: Node<'a>, found: &mut Vec<&'a Expr>) {
        match node {
            Node::Expr(expr) if self.access(expr).is_some() || self.wrappings(expr).next().is_some() => {
                found.push(expr);
            }
            _ => node.children(&mut |child| self.outermost(child, found)),
        }
    }

    /// The text of these tokens, with the chosen accesses within `parent` rewritten.
    fn part(&self, parent: &'a Expr, tokens: TokenRange) -> Option<String> {
        let unit = self.body.unit;
        let span = self.span(tokens)?;
        let mut text = String::from_utf8(unit.source(span).into()).ok()?;
        let mut inner = Vec::new();
        Node::Expr(parent).children(&mut |child| self.outermost(child, &mut inner));
        inner.retain(|expr| tokens.contains(expr.anchor));
        let mut inner =
            inner.into_iter().map(|expr| Some((expr, self.span(expr.tokens)?))).collect::<Option<Vec<_>>>()?;
        inner.sort_by_key(|own| std::cmp::Reverse(own.1.start));
        inner.dedup_by_key(|own| own.1);
        inner.windows(2).all(|pair| pair[1].1.end <= pair[0].1.start).then_some(())?;
        for (expr, own) in inner {
            let bytes = own.start.checked_sub(span.start)? as usize..own.end.checked_sub(span.start)? as usize;
            text.get(bytes.clone())?;
            let (before, after) = (&text.as_bytes()[..bytes.start], &text.as_bytes()[bytes.end..]);
            text.replace_range(bytes.clone(), &edit::parted(before, self.rewritten(expr)?, after));
        }
        Some(text)
    }

    fn rewritten(&self, expr: &'a Expr) -> Option<String> {
        let unit = self.body.unit;
        let mut text = match self.access(expr) {
            Some((access, _)) if self.wrappings(expr).any(|own| own == Wrapping::Add) => return self.addition(access),
            Some((access, barrier)) => self.with_barrier(access, barrier)?,
            None => self.part(expr, expr.tokens)?,
        };
        let mut wrappings = Vec::from_iter(self.wrappings(expr));
        wrappings.sort_by_key(|own| matches!(own, Wrapping::Within(_) | Wrapping::Own));
        wrappings.dedup();
        for wrapping in wrappings {
            text = match wrapping {
                Wrapping::Rename(name) => {
                    let rest = text.strip_prefix(called(expr)).filter(|rest| rest.trim_start().starts_with('('))?;
                    let ExprKind::Call { arguments, .. } = &expr.kind else { return None };
                    arguments
                        .iter()
                        .all(|own| !text::has_bare_comma(unit, own.tokens))
                        .then(|| format!("{name}{rest}"))?
                }
                Wrapping::Irrevocable => format!("(TM_IRREVOCABLE(), {text})"),
                Wrapping::Within(_) | Wrapping::Own if text::has_bare_comma(unit, expr.tokens) => return None,
                Wrapping::Within(length) => format!("TM_WITHIN({text}, {length})"),
                Wrapping::Own => format!("TM_OWN({text})"),
                Wrapping::Add => return None,
                Wrapping::OperandFirst => text,
            };
        }
        Some(text)
    }

    fn addition(&self, Access { place, whole, .. }: Access<'a>) -> Option<String> {
        let (unit, rest) = (self.body.unit, TokenRange::new(whole.anchor + 1, whole.tokens.end));
        let target = self.part(place, place.tokens).filter(|_| fits(unit, place))?;
        let amount = match whole.kind {
            ExprKind::Step { up, .. } => if up { "1" } else { "-1" }.into(),
            _ if text::has_bare_comma(unit, rest) => return None,
            ExprKind::Assign { op: Some(BinaryOp::Add), .. } => self.part(whole, rest)?,
            _ => format!("-(__typeof__({target}))({})", self.part(whole, rest)?),
        };
        Some(format!("TM_ADD({target}, {amount})"))
    }

    /// A copy of a whole struct, which the bundled runtime makes piece by piece.
    fn copy(&self, Access { place, whole, write, .. }: Access<'a>, target: &str) -> Option<String> {
        let (unit, rest) = (self.body.unit, TokenRange::new(whole.anchor + 1, whole.tokens.end));
        let has_address =
            place.container().map_or(pointer_of(place).is_some(), |id| !text::is_declared_register(unit, id));
        (self.copies && has_address && !text::has_bare_comma(unit, place.tokens) && !place.ty.qualifiers.volatile)
            .then_some(())?;
        match write {
            false => Some(format!("TM_SHARED_READ_ALL({target})")),
            true => is_discarded(self.body, whole)
                .then_some(format!("TM_SHARED_WRITE_ALL({target}, ({}))", self.part(whole, rest)?)),
        }
    }

    fn with_barrier(&self, access: Access<'a>, barrier: Barrier) -> Option<String> {
        let (Access { place, whole: expr, .. }, unit) = (access, self.body.unit);
        let target = self.part(place, place.tokens)?;
        if matches!(place.ty.kind, TypeKind::Record(_)) {
            return self.copy(access, &target);
        }
        fits(unit, place).then_some(())?;
        let read = match barrier {
            Barrier::Shared => match (self.spell)(Intrinsic::Read, &place.ty)? {
                Spelling { name, is_typed: true } => format!("{name}({target})"),
                Spelling { name, .. } => format!("((__typeof__({target})){name}({target}))"),
            },
            _ => format!("({target})"),
        };
        if expr.assigned().is_none() {
            return Some(read);
        }
        let operator = unit.token(expr.anchor).text;
        let rest = TokenRange::new(expr.anchor + 1, expr.tokens.end);
        let early =
            self.wrappings(expr).any(|own| own == Wrapping::OperandFirst).then(|| unused_name(unit, "operand", &[]));
        let operand = || early.clone().or_else(|| self.part(expr, rest));
        let (value, undo) = match &expr.kind {
            ExprKind::Assign { op: None, .. } if text::has_bare_comma(unit, rest) => (format!("({})", operand()?), ""),
            ExprKind::Assign { op: None, .. } => (operand()?, ""),
            ExprKind::Assign { value, .. } => {
                let bare =
                    value.parenthesized || (value.anchor == value.tokens.start && value.tokens.end == value.anchor + 1);
                let operand = if bare { operand()? } else { format!("({})", operand()?) };
                (format!("{read} {} {operand}", operator.strip_suffix('=')?), "")
            }
            ExprKind::Step { up: true, prefix, .. } => (format!("{read} + 1"), if *prefix { "" } else { " - 1" }),
            ExprKind::Step { prefix, .. } => (format!("{read} - 1"), if *prefix { "" } else { " + 1" }),
            _ => return None,
        };
        let intrinsic = if barrier == Barrier::Shared { Intrinsic::Write } else { Intrinsic::LocalWrite };
        let write = format!("{}({target}, {value})", (self.spell)(intrinsic, &place.ty)?.name);
        let write = match &early {
            Some(name) => {
                format!("__extension__({{ __auto_type {name} = ({}); {write}; (void)0; }})", self.part(expr, rest)?)
            }
            None => write,
        };
        let has_effect = |part: &Expr| {
            part.assigned().is_some()
                || (matches!(part.kind, ExprKind::Call { .. })
                    && !matches!(Intrinsic::of(part), Some((Intrinsic::Read, _))))
        };
        let repeatable = !Node::Expr(place).any_expr(&has_effect);
        if is_discarded(self.body, expr) {
            return (repeatable || operator == "=").then_some(write);
        }
        // Stepping back is exact only where the step neither rounded nor narrowed.
        let exact = undo.is_empty() || (!place.ty.is_floating() && place.ty.size(&unit.records) >= Some(4));
        // The write must not move the place, as `p->next = q` does to `p->next->next`.
        let stays = !Node::Expr(place).any_expr(&|part| {
            !std::ptr::eq(part, place) && part.ty == place.ty && part.variable().is_none() && is_place(part)
        });
        (repeatable && exact && stays).then(|| format!("({write}, {read}{undo})"))
    }
}
