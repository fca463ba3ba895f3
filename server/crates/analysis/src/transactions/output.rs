//! Moves a transaction's output after its end, with the values that it prints captured inside.
//!
//! All of the transaction's output moves together, so its order stays. Output in a loop or a callee,
//! and output of memory that may change before it is printed, has no such fix.

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Intrinsic, Node};

use super::calls::{Site, called};
use super::steps::{Step, spread};
use super::threads::loops_around;
use super::{Transaction, Transactions, text};
use crate::diagnostic::Fix;
use crate::edit;

/// Each function that can move, with the place of its stream among its arguments.
const MOVABLE: [(&str, Option<usize>); 8] = [
    ("printf", None),
    ("puts", None),
    ("putchar", None),
    ("fprintf", Some(0)),
    ("fflush", Some(0)),
    ("fputs", Some(1)),
    ("fputc", Some(1)),
    ("putc", Some(1)),
];

fn is_literal_text(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::String => true,
        ExprKind::Conditional { yes: Some(yes), no, .. } => is_literal_text(yes) && is_literal_text(no),
        _ => false,
    }
}

/// The text that a moved call is made of.
#[derive(Default)]
struct Move {
    taken: Vec<String>,
    declarations: Vec<String>,
    resets: Vec<String>,
    prints: Vec<String>,
}

impl Move {
    fn name(&mut self, of: Transaction, wish: &str) -> String {
        let name = edit::unused_name(of.body.unit, wish, &self.taken);
        self.taken.push(name.clone());
        name
    }

    /// Moves one call, and returns the assignments that stay in its place.
    fn call(&mut self, of: Transaction, begin: u32, site: &Site, always: bool) -> Option<Vec<String>> {
        let (unit, (name, arguments)) = (of.body.unit, site.expr.direct_call()?);
        let stream = MOVABLE.iter().find(|entry| name == entry.0)?.1;
        let (mut captures, mut values) = (Vec::new(), Vec::new());
        // A new name for each line keeps the fixes of two transactions in one function apart.
        let line = of.body.location(site.expr).start().line;
        for (index, value) in arguments.iter().enumerate() {
            let written =
                text::written(unit, value.tokens).or_else(|| value.constant().map(|number| number.to_string()))?;
            let unchanged = value.variable().is_some_and(|id| {
                let writes =
                    |step: Step| step.access().is_some_and(|one| one.write && one.place.variable() == Some(id));
                let variable = unit.variable(id);
                let standard = ["stdout", "stderr"].contains(&variable.name.as_str());
                standard || (variable.is_register() && variable.token < begin && !of.steps().any(|step| writes(step.1)))
            });
            if matches!(value.kind, ExprKind::String) && written.contains("%m") {
                return None;
            }
            if matches!(value.kind, ExprKind::String | ExprKind::Int(_) | ExprKind::Float(_))
                || (unchanged && (value.ty.is_arithmetic() || stream == Some(index)))
            {
                values.push(written);
                continue;
            }
            let address = value.ty.is_pointer() && value.ty.target().is_some_and(|to| to.kind == TypeKind::Void);
            let ty = match value.ty.promoted().spelling() {
                _ if is_literal_text(value) => "const char *".to_string(),
                // `long` and `long long` are one type to the analysis, but not to a format check.
                Some(ty) if ty.ends_with("long") && unit.text(site.expr.tokens).contains("%ll") => {
                    format!("{ty} long ")
                }
                Some(ty) => format!("{ty} "),
                None if address && unit.text(site.expr.tokens).contains("%p") => "const void *".to_string(),
                None => return None,
            };
            let saved = self.name(of, &format!("printed_{line}_{index}"));
            self.declarations.push(format!("{ty}{saved} = 0;"));
            let comma = matches!(value.kind, ExprKind::Comma(..));
            captures.push(if comma { format!("{saved} = ({written})") } else { format!("{saved} = {written}") });
            values.push(saved);
        }
        let mut print = format!("{name}({});", values.join(", "));
        if !always {
            let flag = self.name(of, &format!("prints_{line}"));
            self.declarations.push(format!("int {flag};"));
            self.resets.push(format!("{flag} = 0;"));
            captures.push(format!("{flag} = 1"));
            print = format!("if ({flag}) {print}");
        }
        self.prints.push(print);
        Some(captures)
    }
}

/// The fix for `sites`, which are all the system calls of the transaction.
pub(crate) fn moved<'a>(facts: &Transactions<'_, 'a>, of: Transaction<'_, 'a>, sites: &[Site<'a>]) -> Option<Fix> {
    let (body, unit, region) = (of.body, of.body.unit, of.region);
    let [end] = region.ends[..] else { return None };
    let (first, last) = (text::item_of(body, of.begin()?)?, text::item_of(body, body.step(end).call()?)?);
    let block = text::block_of(body, first)
        .filter(|&block| text::block_of(body, last).is_some_and(|own| std::ptr::eq(own, block)))?;
    let extent = first.tokens.start..last.tokens.end;
    let labelled = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Label(..)) && extent.contains(&stmt.tokens.start);
    let ends_itself = matches!(Intrinsic::of(body.step(end).call()?), Some((Intrinsic::End, _)));
    if !region.leaks.is_empty()
        || body.layout.closed[end]
        || body.layout.open[region.begin]
        || !ends_itself
        || facts.is_enclosed(body.id)
        || body.is_partial()
        || Node::Stmt(block).any_stmt(&labelled)
    {
        return None;
    }
    let (mut moving, mut edits) = (Move::default(), Vec::new());
    for site in sites {
        let in_loop = loops_around(body, site.expr.anchor).iter().any(|found| extent.contains(&found.tokens.start));
        let in_text = site.chain.is_empty() && extent.contains(&site.expr.anchor) && !called(site.expr).is_empty();
        let stmt = text::statement_of(body, site.expr).filter(|_| in_text && !in_loop)?;
        let always = !spread(&body.graph.next, [region.begin], |at| at != site.at && at != end)[end];
        let captures = moving.call(of, first.tokens.start, site, always)?;
        edits.push(match text::block_of(body, stmt) {
            Some(_) if captures.is_empty() => text::remove(unit, text::editable(unit, stmt.tokens)?),
            _ => text::replace(unit, stmt.tokens, format!("{};", captures.join(", ")))?,
        });
    }
    if !moving.declarations.is_empty() {
        edits.push(edit::lines_before(unit, first.tokens.start, &moving.declarations)?);
    }
    if !moving.resets.is_empty() {
        edits.push(edit::lines_after(unit, first.tokens, &moving.resets)?);
    }
    edits.push(edit::lines_after(unit, last.tokens, &moving.prints)?);
    text::fix("Move the output after the transaction's end", edits)
}
