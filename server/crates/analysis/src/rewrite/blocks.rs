//! Writes a loop as one over blocks of iterations, with a loop for each stage inside.

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, LoopKind, StmtKind};
use parlens_syntax::{Node, Span, TokenRange};

use super::c_text::{given, operand_text, source};
use super::declarator::Declarator;
use super::draft::Draft;
use super::edit::replacement;
use super::frame::{Part, comments};
use super::handover::{Ends, Handover, Stager};
use crate::dependence::stages::{Stage, Stages};
use crate::facts::ids::Callee;
use crate::facts::pieces::Piece;
use crate::facts::shape::{jumps, record};
use crate::verdict::case::Case;

/// The stack that the arrays of a block may take, and its most iterations.
const BLOCK_BYTES: u64 = 64 << 10;
const LONGEST_BLOCK: u64 = 4096;
/// The iterations of a block that may be computed in vain, if no profile tells how long the loop is.
const GAMBLE: u64 = 256;

/// The names of what controls the loops. Those that are not needed are empty.
#[derive(Default)]
struct Control {
    /// In a counted loop: its index, and the ends of a block. In any other: the place in a block, and its length.
    index: String,
    first: String,
    end: String,
    /// Whether the first stage has left the loop, and whether an iteration got through the second.
    stopped: String,
    finished: String,
}

struct Writer<'w, 't, 'a> {
    stager: Stager<'w, 't, 'a>,
    control: Control,
    handover: Handover,
}

impl<'a> Writer<'_, '_, 'a> {
    /// Moves a call to the stage before its statement's.
    fn hoist(&mut self, call: &'a Expr, draft: &mut Draft) -> Option<()> {
        let (case, unit) = (self.stager.case, self.stager.case.unit());
        let declarator = match case.program().target(case.of.function.unit, call)? {
            Callee::Defined(id) if id.unit == case.of.function.unit => {
                Declarator::of_result(unit, case.program().function(id))
            }
            _ => None,
        };
        let declarator = declarator.or_else(|| Declarator::of_number(&call.ty))?;
        let (array, at) =
            (draft.name(unit, &format!("{}_of", call.direct_call()?.0)), self.stager.stages.of(call.anchor) as usize);
        let [own, next] = [at, at + 1].map(|stage| format!("{array}[{}]", self.stager.slots[stage]));
        let text = source(unit, call.tokens).filter(|text| !text.contains('\n'))?;
        // A macro may evaluate its argument twice.
        draft.edits.push(replacement(
            unit,
            given(unit, call.tokens).filter(|_| unit.exact_span(call.tokens).is_some())?,
            next,
        ));
        let closing = &mut self.handover.ends[at].closing;
        closing.insert(
            closing.iter().take_while(|line| line.ends_with(");") && line.contains(" = ")).count(),
            format!("{own} = {text};"),
        );
        self.handover.bytes +=
            call.ty.size(&unit.records).filter(|_| record(unit, &call.ty).is_none_or(|own| own.size <= Some(256)))?;
        self.handover.arrays.push((declarator, array));
        Some(())
    }

    /// Each piece as parts, with the comments that go with it.
    fn texts(&self) -> Option<Vec<Vec<Part>>> {
        let Stager { case, stages, pieces, .. } = &self.stager;
        let (unit, body) = (case.unit(), case.of.found.body.tokens);
        let mut texts: Vec<Vec<Part>> = Vec::new();
        let (mut last, mut byte) = (body.start, unit.token(body.start - 1).expansion.end);
        for piece in *pieces {
            let (tokens, span) = (piece.tokens(), unit.exact_span(piece.tokens())?);
            let between = comments(
                unit,
                Span { start: byte, end: span.start, ..span },
                TokenRange::new(last, tokens.start),
                !texts.is_empty(),
            )?;
            let (trailing, mut own): (Vec<_>, Vec<_>) =
                between.into_iter().partition(|part| matches!(part, Part::Trailing(_)));
            texts.last_mut().into_iter().for_each(|before| before.extend(trailing.clone()));
            match (piece, piece.kind()) {
                _ if self.handover.dropped.contains(&tokens) => {}
                (Piece::Guard(_), _) => own.push(Part::old(span, "if (!(", ")) continue;")),
                (_, Some(StmtKind::If { condition, yes, .. })) if Some(yes.tokens) == stages.exit => {
                    let (test, exit) = (unit.exact_span(condition.tokens)?, unit.exact_span(yes.tokens)?);
                    own.extend(comments(
                        unit,
                        Span { start: test.end, end: exit.start, ..span },
                        TokenRange::new(condition.tokens.end, yes.tokens.start),
                        false,
                    )?);
                    own.extend(Part::lines([
                        format!("if ({}) {{", self.test(condition)?),
                        format!("{} = 1;", self.control.stopped),
                        "break;".into(),
                        "}".into(),
                    ]));
                }
                _ => own.push(Part::old(span, "", "")),
            }
            texts.push(own);
            (last, byte) = (tokens.end, span.end);
        }
        let whole = unit.exact_span(body)?;
        let rest = if last < body.end {
            comments(unit, Span { start: byte, ..whole }, TokenRange::new(last, body.end - 1), true)?
        } else {
            Vec::new()
        };
        texts.last_mut()?.extend(rest);
        Some(texts)
    }

    fn test(&self, condition: &Expr) -> Option<String> {
        let text = source(self.stager.case.unit(), condition.tokens)?;
        Some(if condition.assigned().is_some() { format!("({text})") } else { text })
    }

    /// The body of a stage's loop. `last` follows the values that it hands on.
    fn stage(&self, stage: Stage, texts: &[Vec<Part>], last: Vec<Part>) -> Vec<Part> {
        let Ends { declarations, opening, closing } = &self.handover.ends[stage as usize];
        // C89 has no declaration after a statement.
        let nests = self.stager.case.unit().dialect.is_c89 && !opening.is_empty();
        let mut parts =
            Vec::from_iter(Part::lines(declarations.iter().chain(opening)).chain(Part::lines(nests.then_some("{"))));
        parts.extend(
            texts
                .iter()
                .flatten()
                .cloned()
                .chain(Part::lines(closing))
                .chain(last)
                .chain(Part::lines(nests.then_some("}")))
                .chain(Part::lines(["}"])),
        );
        parts
    }

    /// The header of the loop over blocks, its own declarations, and the header of the first stage.
    fn headers(&self, block: u64, draft: &mut Draft) -> Option<(String, Vec<String>, String)> {
        let (case, Control { index, first, end, .. }) = (self.stager.case, &self.control);
        let (unit, found) = (case.unit(), case.of.found);
        let text = |tokens: Option<TokenRange>| tokens.map_or(Some(String::new()), |tokens| source(unit, tokens));
        let init = text(found.init.as_ref().map(|init| init.tokens).filter(|tokens| !tokens.is_empty()))?;
        let (init, condition) = (init.trim_end_matches(';'), text(found.condition.as_ref().map(|test| test.tokens))?);
        if let Some(header) = case.header {
            let (bound, declarator) = (
                operand_text(unit, header.bound)?,
                Declarator::of(unit, case.program().function(case.of.function), header.index)?,
            );
            let (than, after) = if header.comparison == BinaryOp::Less { (">", "") } else { (">=", " + 1") };
            let ends = [
                format!("{first} = {index}"),
                format!("{end} = {bound} - {index} {than} {block} ? {index} + {block} : {bound}{after}"),
            ];
            return Some((
                format!("for ({init}; {condition};) {{"),
                ends.map(|own| format!("const {};", declarator.declaring(&own))).into(),
                self.over_block(),
            ));
        }
        let is_loose = |test: &Expr| {
            matches!(
                test.kind,
                ExprKind::Binary(BinaryOp::Or, ..)
                    | ExprKind::Conditional { .. }
                    | ExprKind::Comma(..)
                    | ExprKind::Assign { .. }
            )
        };
        let (mut declarations, step) =
            (vec![format!("int {index}, {end};")], text(found.step.as_ref().map(|step| step.tokens))?);
        let rest = match &found.condition {
            _ if found.kind == LoopKind::Do => {
                let more = draft.name(unit, "more");
                declarations.push(format!("int {more} = 1;"));
                format!(" && {more}; {more} = ({condition}) != 0")
            }
            Some(test) if is_loose(test) => format!(" && ({condition}); {step}"),
            Some(_) => format!(" && {condition}; {step}"),
            None => format!("; {step}"),
        };
        Some((
            format!("for ({init};;) {{"),
            declarations,
            format!("for ({end} = 0; {end} < {block}{}) {{", rest.trim_end()),
        ))
    }

    fn over_block(&self) -> String {
        let Control { index, first, end, .. } = &self.control;
        format!("for ({index} = {}; {index} < {end}; {index}++) {{", if first.is_empty() { "0" } else { first })
    }

    fn frame(&self, block: u64, draft: &mut Draft) -> Option<Vec<Part>> {
        let (Stager { case, stages, .. }, Control { index, end, stopped, finished, .. }) =
            (&self.stager, &self.control);
        let (texts, (outer, declarations, ahead), turned_back) =
            (self.texts()?, self.headers(block, draft)?, &self.handover.turned_back);
        let mut parts = Vec::from_iter(
            Part::lines([
                outer,
                "/* Threads compute a block of iterations at a time; the rest keeps its order. */".into(),
            ])
            .chain(Part::lines(declarations)),
        );
        parts.extend(Part::lines(
            self.handover
                .arrays
                .iter()
                .map(|(declarator, name)| declarator.declaring(&format!("{name}[{block}]")) + ";"),
        ));
        parts.extend(Part::lines(turned_back.iter().map(|own| own.0.declaring(&own.2) + ";")));
        parts.extend(Part::lines((!stopped.is_empty()).then(|| format!("int {stopped} = 0;"))));
        parts.extend(Part::lines((!finished.is_empty()).then(|| format!("char {finished}[{block}] = {{0}};"))));

        let (before, steps, behind) =
            (&texts[..stages.threads.start], texts[stages.steps..].concat(), &texts[stages.threads.end..stages.steps]);
        if !stages.is_counted || before.iter().flatten().next().is_some() || !self.handover.ends[0].closing.is_empty() {
            let counted = Vec::from_iter(Part::lines((!stages.is_counted).then(|| format!("{end}++;"))).chain(steps));
            parts.extend(Part::lines([ahead]).chain(self.stage(Stage::Ahead, before, counted)));
        }
        parts.extend(Part::lines(turned_back.iter().map(|own| format!("{} = {};", own.2, own.1))));
        let flag = Vec::from_iter(Part::lines(
            (!finished.is_empty()).then(|| format!("{finished}[{}] = 1;", self.stager.slots[1])),
        ));
        parts.extend([Part::Before, Part::New(self.over_block())]);
        parts.extend(self.stage(Stage::Threads, &texts[stages.threads.clone()], flag).into_iter().chain([Part::After]));
        if !behind.is_empty() {
            parts.extend(Part::lines([self.over_block()]));
            if finished.is_empty() {
                parts.extend(self.stage(Stage::Behind, behind, Vec::new()));
            } else {
                parts.extend(
                    Part::lines([format!("if ({finished}[{}]) {{", self.stager.slots[2])])
                        .chain(self.stage(Stage::Behind, behind, Vec::new()))
                        .chain(Part::lines(["}"])),
                );
            }
        } else if stages.is_counted {
            parts.extend(Part::lines([format!("{index} = {end};")]));
        }
        let mut leaving = jumps(case.of.found, &case.program().function(case.of.function).body).into_iter();
        let breaks = leaving.any(|jump| {
            matches!(jump.stmt.kind, StmtKind::Break) && stages.of(jump.stmt.tokens.start) == Stage::Behind
        });
        parts.extend(Part::lines(breaks.then(|| format!("if ({index} < {end}) break;"))));
        parts.extend(Part::lines(turned_back.iter().map(|own| format!("{} = {};", own.1, own.2))));
        if let Some(exit) = stages.exit {
            parts.push(Part::old(case.unit().exact_span(exit)?, &format!("if ({stopped}) "), ""));
        }
        let more = draft.names.last().filter(|_| case.of.found.kind == LoopKind::Do);
        let is_last = more.map_or_else(|| format!("{end} < {block}"), |more| format!("!{more}"));
        parts.extend(
            Part::lines((!stages.is_counted).then(|| format!("if ({is_last}) break;"))).chain(Part::lines(["}"])),
        );
        Some(parts)
    }
}

/// Gives a draft its frame, and tells how many iterations a block has.
pub(crate) fn write(case: &Case, stages: &Stages, draft: &mut Draft) -> Option<u64> {
    let (unit, pieces, mut hoisted) = (case.unit(), Piece::all(case.of.found, stages.opens), Vec::new());
    Node::Stmt(&case.of.found.body)
        .each_expr(&mut |expr| hoisted.extend(stages.hoisted.iter().any(|call| call.0 == expr.tokens).then_some(expr)));
    let mut name = |wish: &str, is_needed: bool| if is_needed { draft.name(unit, wish) } else { String::new() };
    let control = Control {
        index: case.header.map_or_else(|| name("slot", true), |header| unit.variable(header.index).name.to_string()),
        first: name("block_start", stages.is_counted),
        end: name(if stages.is_counted { "block_end" } else { "block_size" }, true),
        stopped: name("stopped", stages.exit.is_some()),
        finished: name(
            "finished",
            stages.threads.end < stages.steps && pieces[stages.threads.clone()].iter().any(|piece| piece.skips()),
        ),
    };
    let slots = match stages.is_counted {
        true => [(); 3].map(|()| format!("{} - {}", control.index, control.first)),
        false => [&control.end, &control.index, &control.index].map(String::clone),
    };
    let stager = Stager { case, stages, pieces: &pieces, hoisted: &hoisted, slots };
    let mut writer = Writer { handover: stager.handover(draft)?, stager, control };
    hoisted.iter().try_for_each(|call| writer.hoist(call, draft))?;
    let trips = case.profiled.record().map(|record| record.iterations / record.executions.max(1));
    let wanted =
        if case.trace.leaves_behind { trips.map_or(GAMBLE, |trips| (trips / 8).max(16)) } else { LONGEST_BLOCK };
    let block = 1 << (BLOCK_BYTES / writer.handover.bytes.max(1)).min(LONGEST_BLOCK).min(wanted).max(1).ilog2();
    draft.frame = writer.frame(block, draft)?;
    Some(block)
}
