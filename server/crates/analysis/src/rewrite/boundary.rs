//! The text of a moved boundary: a begin that restores locals, and a loop cut into batches.

use parlens_syntax::ir::{ExprKind, Loop, LoopKind, Stmt, VariableId};
use parlens_syntax::{Intrinsic, Node, Origin, Span, TokenRange};

use super::fix::Edit;
use super::moves::HIDDEN;
use super::restore::restoration;
use super::{barrier, edit};
use crate::facts::program::Program;
use crate::facts::source_text::{editable, unused_name, written};
use crate::transactions::body::Body;
use crate::transactions::dialect;
use crate::transactions::frame::{Frame, Refusal, place};
use crate::transactions::legality::Needs;

/// The largest local that is copied at every begin.
const MOST_SAVED_BYTES: u64 = 256;

/// The lines before a begin, the begin, and the lines after it.
pub(crate) struct Opening {
    pub saves: Vec<String>,
    pub begin: String,
    pub restores: Vec<String>,
}

impl Opening {
    /// Opens a transaction in place of `frames` at the token `at`. `taken` holds the names that other openings use.
    pub fn new(
        frames: &[Frame],
        restored: &[VariableId],
        at: u32,
        taken: &mut Vec<String>,
    ) -> Result<Opening, Refusal> {
        let writes = |frame: &&Frame| frame.of.body.step(frame.of.region.begin).intrinsic() == Some(Intrinsic::Begin);
        let (first, body) = (frames.first().ok_or(HIDDEN)?, frames[0].of.body);
        let begin = written(body.unit, frames.iter().find(writes).unwrap_or(first).begin().tokens).ok_or(HIDDEN)?;
        // Each transaction of a function has names of its own, so that their moves can be applied together.
        let rank = body.layout.regions.iter().take_while(|other| other.begin != first.of.region.begin).count();
        let mut opening = Opening { saves: Vec::new(), begin, restores: Vec::new() };
        for &id in restored {
            let (variable, name) = (body.unit.variable(id), body.unit.variable(id).name);
            let wish = if rank == 0 { format!("{name}_saved") } else { format!("{name}_saved_{}", rank + 1) };
            let is_small = variable.ty.size(&body.unit.records).is_some_and(|size| size <= MOST_SAVED_BYTES);
            let found = restoration(body, id, at, &wish, taken).filter(|_| is_small);
            let (saves, restore) = found.ok_or_else(|| format!("`{name}` cannot be restored on a retry"))?;
            opening.saves.extend(saves);
            opening.restores.push(restore);
        }
        Ok(opening)
    }

    pub fn lines(self) -> Vec<String> {
        [self.saves, vec![self.begin], self.restores].concat()
    }
}

pub(crate) fn live(program: &Program, body: &Body, changed: &[VariableId], before: &Stmt) -> Vec<VariableId> {
    changed.iter().copied().filter(|&id| program.is_live_before(body.id, before, id)).collect()
}

pub(crate) fn removal(body: &Body, stmt: &Stmt) -> Result<Edit, Refusal> {
    Ok(edit::remove(body.unit, editable(body.unit, stmt.tokens).ok_or(HIDDEN)?))
}

pub(crate) fn barriers<'a>(frame: Frame<'_, 'a>, needs: &Needs<'a>) -> Result<Vec<Edit>, Refusal> {
    let spell = |intrinsic, ty: &_| dialect::barrier(frame.of.body.unit, frame.of.begin(), intrinsic, ty);
    let body = frame.of.body;
    barrier::add(body, &needs.barriers, &spell).map_err(|own| {
        format!(
            "`{}` at {} is a plain access that cannot take a barrier",
            body.unit.text(own.tokens),
            place(body, own.anchor)
        )
    })
}

/// The text of a span with edits made in it.
pub(crate) fn edited(body: &Body, span: Span, edits: Vec<Edit>) -> Option<String> {
    let (source, mut text, mut at) = (&body.unit.file(span.file).text, Vec::new(), span.start as usize);
    for edit in edit::ordered(edits)? {
        text.extend(source.get(at..edit.location.bytes.start)?.iter().chain(&edit.text));
        at = edit.location.bytes.end;
    }
    text.extend(source.get(at..span.end as usize)?);
    String::from_utf8(text).ok()
}

/// A loop's initialiser, condition and step, as written.
pub(crate) fn header(body: &Body, found: &Loop) -> Option<[String; 3]> {
    let (unit, open, close) = (body.unit, found.tokens.start + 1, found.body.tokens.start - 1);
    let mut marks: Vec<u32> = (open..close).filter(|&at| unit.token(at).is(";")).collect();
    marks = [&[open][..], &marks, &[close]].concat();
    marks.iter().chain([&found.tokens.start]).all(|&at| unit.token(at).origin == Origin::Direct).then_some(())?;
    let part = |pair: &[u32]| match TokenRange::new(pair[0] + 1, pair[1]) {
        tokens if tokens.is_empty() => Some(String::new()),
        tokens => written(unit, tokens),
    };
    match (found.kind, &marks.windows(2).map(part).collect::<Option<Vec<_>>>()?[..]) {
        (LoopKind::For, [init, condition, step]) => Some([init.clone(), condition.clone(), step.clone()]),
        (LoopKind::While, [condition]) => Some([String::new(), condition.clone(), String::new()]),
        _ => None,
    }
}

/// The tokens that run in each iteration.
pub(crate) fn iterations(found: &Loop) -> TokenRange {
    TokenRange::new(found.init.as_ref().map_or(found.tokens.start + 1, |init| init.tokens.end), found.tokens.end)
}

/// Rewrites a loop so that `count` iterations run in each transaction. `inner` are edits to its body.
pub(crate) fn batched(
    program: &Program,
    frames: &[Frame],
    found: &Loop,
    needs: &Needs,
    count: u32,
    inner: Vec<Edit>,
) -> Result<Edit, Refusal> {
    let (body, unit) = (frames[0].of.body, frames[0].of.body.unit);
    // The condition is tested once more for each batch.
    let acts =
        |expr: &parlens_syntax::ir::Expr| expr.assigned().is_some() || matches!(expr.kind, ExprKind::Call { .. });
    let test = found.condition.as_ref().filter(|test| found.kind != LoopKind::Do && !Node::Expr(test).any_expr(&acts));
    let test =
        test.ok_or_else(|| format!("the loop at {} has no plain test at its top", place(body, found.tokens.start)))?;
    let is_tested = |id| Node::Expr(test).any_expr(&|expr| expr.variable() == Some(id));
    let restored: Vec<_> = needs
        .changed
        .iter()
        .copied()
        .filter(|&id| is_tested(id) || program.is_live_before(body.id, &found.body, id))
        .collect();
    let mut opening = Opening::new(frames, &restored, found.body.tokens.start, &mut Vec::new())?;
    for name in needs.states.iter().map(|&id| unit.variable(id).name) {
        let saved = unused_name(unit, &format!("{name}_state"), &[]);
        let copy = |to: &str, from: &str| format!("__builtin_memcpy({to}, {from}, sizeof {saved});");
        let pin = format!("__asm__ __volatile__(\"\" : : \"r\"({saved}) : \"memory\");");
        opening.saves.extend([format!("char {saved}[sizeof *{name}];"), copy(&saved, &name), pin]);
        opening.restores.push(copy(&name, &saved));
    }
    let mut count = count.to_string();
    if needs.restarts {
        let [limit, next] = ["batch_limit", "next_limit"].map(|wish| unused_name(unit, wish, &[]));
        opening.saves.push(format!(
            "volatile int {next} = {count}; /* a retry runs one iteration, so that a restart waits as before */"
        ));
        opening.restores.extend([format!("int {limit} = {next};"), format!("{next} = 1;")]);
        count = limit;
    }
    let written = || {
        let (span, [init, test, step]) = (editable(unit, found.tokens)?, header(body, found)?);
        let outer = edit::line_break(unit, found.tokens.start);
        let begin = edit::line_break(unit, frames[0].begin().tokens.start);
        let level = if begin.contains('\t') {
            "\t"
        } else if begin.len() == outer.len() + 2 {
            "  "
        } else {
            "    "
        };
        let (mut rest, mut spliced) = (String::new(), true);
        for line in edited(body, Span { start: unit.token(found.body.tokens.start - 1).span.end, ..span }, inner)?
            .split_inclusive('\n')
        {
            rest.extend([if spliced || line.trim().is_empty() { "" } else { level }, line]);
            spliced = line.trim_end().ends_with('\\');
        }
        let (counter, comma) = (unused_name(unit, "batch", &[]), if step.is_empty() { "" } else { ", " });
        let batch = format!("for (int {counter} = 0; {counter} < {count} && ({test}); {counter}++{comma}{step}){rest}");
        let head = if found.kind == LoopKind::For {
            format!("for ({init}; {test};) {{")
        } else {
            format!("while ({test}) {{")
        };
        let lines = [vec![head], opening.lines(), vec![batch, written(unit, frames[0].end().tokens)?]].concat();
        Some(edit::replacement(unit, span, format!("{}{outer}}}", lines.join(&format!("{outer}{level}")))))
    };
    written().ok_or_else(|| HIDDEN.into())
}
