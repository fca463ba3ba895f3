//! Rewrites plain accesses as barriers, keeping all other text as it was written.

use parlens_syntax::control::{Access, Barrier, is_place};
use parlens_syntax::ir::{Expr, ExprKind, StmtKind};
use parlens_syntax::{Intrinsic, Node, TokenRange};
use rustc_hash::FxHashMap;

use super::edit;
use super::fix::Edit;
use crate::facts::openmp;
use crate::facts::source_text::{editable, written};
use crate::transactions::body::Body;
use crate::transactions::dialect::Spelling;
use crate::transactions::fitness::{Spell, fits, is_discarded};
use crate::transactions::text;

struct Rewriter<'r, 'a> {
    body: &'r Body<'a>,
    spell: Spell<'r>,
    /// The accesses to rewrite, by the anchor of their whole expression.
    chosen: FxHashMap<u32, (Access<'a>, Barrier)>,
}

/// The edits that give each access its barrier, or the access that cannot have one.
pub(crate) fn add<'a>(
    body: &Body<'a>,
    accesses: &[(Access<'a>, Barrier)],
    spell: Spell,
) -> Result<Vec<Edit>, &'a Expr> {
    let rewriter = Rewriter { body, spell, chosen: accesses.iter().map(|one| (one.0.whole.anchor, *one)).collect() };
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
    let edit =
        |expr: &'a Expr| edit::replace(body.unit, expr.tokens, rewriter.rewritten(expr).filter(|_| !is_bound(expr))?);
    outermost.into_iter().map(|expr| edit(expr).ok_or(expr)).collect()
}

impl<'a> Rewriter<'_, 'a> {
    fn outermost(&self, node: Node<'a>, found: &mut Vec<&'a Expr>) {
        match node {
            Node::Expr(expr) if self.chosen.get(&expr.anchor).is_some_and(|one| std::ptr::eq(one.0.whole, expr)) => {
                found.push(expr);
            }
            _ => node.children(&mut |child| self.outermost(child, found)),
        }
    }

    /// The text of these tokens, with the chosen accesses within `parent` rewritten.
    fn part(&self, parent: &'a Expr, tokens: TokenRange) -> Option<String> {
        let unit = self.body.unit;
        let (span, mut text) = (editable(unit, tokens)?, written(unit, tokens)?);
        let mut inner = Vec::new();
        Node::Expr(parent).children(&mut |child| self.outermost(child, &mut inner));
        inner.retain(|expr| tokens.contains(expr.anchor));
        inner.sort_by_key(|expr| std::cmp::Reverse(expr.tokens.start));
        for expr in inner {
            let own = editable(unit, expr.tokens)?;
            let bytes = own.start.checked_sub(span.start)? as usize..own.end.checked_sub(span.start)? as usize;
            text.get(bytes.clone())?;
            let (before, after) = (&text.as_bytes()[..bytes.start], &text.as_bytes()[bytes.end..]);
            text.replace_range(bytes.clone(), &edit::parted(before, self.rewritten(expr)?, after));
        }
        Some(text)
    }

    fn rewritten(&self, expr: &'a Expr) -> Option<String> {
        let (Access { place, .. }, barrier) = *self.chosen.get(&expr.anchor)?;
        let unit = self.body.unit;
        let target = self.part(place, place.tokens).filter(|_| fits(unit, place))?;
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
        let operand = || self.part(expr, rest);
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
