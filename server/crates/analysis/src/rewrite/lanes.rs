//! Writes a body so that each of its sections runs for a whole strip of iterations.

use std::collections::{BTreeMap, BTreeSet};

use parlens_syntax::ir::{Expr, ExprKind, Stmt, StmtKind, VariableId};
use parlens_syntax::{Node, Span, TokenRange, Unit};

use super::c_text::source;
use super::declarator::Declarator;
use super::draft::Draft;
use super::frame::{Part, comments};
use crate::facts::identity::LoopRef;
use crate::facts::pieces::{Start, start};
use crate::facts::program::Program;
use crate::facts::shape::mentions;
use crate::facts::walks::Section;
use crate::verdict::clause::Clause;

const MOST_BYTES: u64 = 64 << 10;

pub(crate) struct Strip {
    /// The header of a loop over its iterations, and the subscript of one of them.
    pub header: String,
    pub slot: String,
    pub width: u64,
}

/// Statements that run together, with the indices of the moved loops around them.
type Run<'a> = (&'a [Stmt], Vec<VariableId>);

fn runs<'a>(
    sections: &[Section<'a>],
    around: &[VariableId],
    all: &mut Vec<Run<'a>>,
    indices: &mut BTreeSet<VariableId>,
) {
    for section in sections {
        match section {
            Section::Run(stmts) => all.push((stmts, around.into())),
            Section::Loop(_, index, inner) => {
                indices.insert(*index);
                runs(inner, &[around, &[*index]].concat(), all, indices);
            }
        }
    }
}

/// A declaration without values. Each run declares for itself what it needs of that.
fn is_bare(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Declare(all) if all.iter().all(|one| one.initializer.is_none()))
}

fn code(run: &[Stmt]) -> impl Iterator<Item = &Stmt> {
    run.iter().filter(|stmt| !is_bare(stmt))
}

fn declares(unit: &Unit, run: &[Stmt], id: VariableId) -> bool {
    code(run).any(|stmt| stmt.tokens.contains(unit.variable(id).token))
}

/// By its name, since `sizeof` shows in no expression.
fn names(unit: &Unit, run: &[Stmt], id: VariableId) -> bool {
    let is_it = |at: u32| {
        unit.token(at).text == unit.variable(id).name && ![".", "->"].iter().any(|word| unit.token(at - 1).is(word))
    };
    code(run).any(|stmt| (stmt.tokens.start..stmt.tokens.end).any(is_it))
}

fn sets(unit: &Unit, run: &[Stmt], id: VariableId) -> bool {
    declares(unit, run, id)
        || code(run).any(|stmt| Node::Stmt(stmt).any_expr(&|part| part.assigned().and_then(Expr::variable) == Some(id)))
}

fn needs(unit: &Unit, run: &[Stmt], id: VariableId) -> bool {
    names(unit, run, id) && !declares(unit, run, id) && start(code(run).map(Node::Stmt), id) != Start::Sets
}

struct Writer<'w> {
    unit: &'w Unit,
    of: LoopRef<'w>,
    strips: &'w [Strip],
    vectors: bool,
    /// The variables of which each iteration has its own, each with the array that keeps it between runs.
    own: BTreeMap<VariableId, (Declarator, Option<String>)>,
    /// The first byte and token that are not yet written, and the comments before them that wait for the next statement.
    byte: u32,
    token: u32,
    waiting: Vec<Part>,
    parts: Vec<Part>,
}

impl Writer<'_> {
    /// Takes up the comments before a token.
    fn pass(&mut self, token: u32, trails: bool) -> Option<()> {
        let next = self.unit.token(token).expansion;
        let gap = Span { start: self.byte, end: next.start.max(self.byte), ..next };
        let (trailing, rest): (Vec<_>, Vec<_>) =
            comments(self.unit, gap, TokenRange::new(self.token.min(token), token), trails)?
                .into_iter()
                .partition(|part| matches!(part, Part::Trailing(_)));
        self.parts.extend(trailing);
        self.waiting.extend(rest);
        (self.byte, self.token) = (gap.end, token);
        Some(())
    }

    fn run(&mut self, run: &[Stmt]) -> Option<()> {
        let (unit, slot) = (self.unit, String::from_iter(self.strips.iter().map(|strip| strip.slot.as_str())));
        if code(run).next().is_none() {
            return Some(());
        }
        let (mut declarations, mut loads, mut stores, mut private) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (&id, (declarator, array)) in self.own.iter().filter(|own| names(unit, run, *own.0)) {
            let (name, is_inner) =
                (unit.variable(id).name.as_str(), self.of.found.tokens.contains(unit.variable(id).token));
            let load = array.as_ref().filter(|_| needs(unit, run, id)).map(|array| format!("{name} = {array}{slot};"));
            match is_inner {
                true if !declares(unit, run, id) => {
                    declarations.push(declarator.declaring(&load.unwrap_or(format!("{name};"))))
                }
                true => {}
                false => {
                    loads.extend(load);
                    private.push(name);
                }
            }
            stores
                .extend(array.as_ref().filter(|_| sets(unit, run, id)).map(|array| format!("{array}{slot} = {name};")));
        }
        let is_straight = |stmt: &Stmt| {
            !Node::Stmt(stmt).any(&|node| {
                matches!(
                    node,
                    Node::Stmt(Stmt { kind: StmtKind::Loop(_), .. })
                        | Node::Expr(Expr { kind: ExprKind::Call { .. }, .. })
                )
            })
        };
        let private = if private.is_empty() { String::new() } else { format!(" private({})", private.join(", ")) };
        let (last, outer) = self.strips.split_last()?;
        self.parts.extend(Part::lines(outer.iter().map(|strip| &strip.header)));
        self.parts.extend(Part::lines(
            (self.vectors && code(run).all(is_straight)).then(|| format!("#pragma omp simd{private}")),
        ));
        // C89 has no declaration after a statement.
        let nests = unit.dialect.is_c89 && !loads.is_empty() && matches!(code(run).next()?.kind, StmtKind::Declare(_));
        self.parts.extend(Part::lines(
            [last.header.clone()].into_iter().chain(declarations).chain(loads).chain(nests.then(|| "{".into())),
        ));
        for stmt in code(run) {
            let span = unit.exact_span(stmt.tokens)?;
            self.pass(stmt.tokens.start, false)?;
            self.parts.extend(self.waiting.drain(..).chain([Part::old(span, "", "")]));
            (self.byte, self.token) = (span.end, stmt.tokens.end);
            if stmt.tokens.end < self.of.found.tokens.end {
                self.pass(stmt.tokens.end, true)?;
            }
        }
        self.parts.extend(Part::lines(stores).chain(Part::lines(vec!["}"; self.strips.len() + usize::from(nests)])));
        Some(())
    }

    fn sections(&mut self, sections: &[Section]) -> Option<()> {
        for section in sections {
            match section {
                Section::Run(stmts) => self.run(stmts)?,
                Section::Loop(found, _, inner) => {
                    let tokens = TokenRange::new(found.tokens.start, found.body.tokens.start);
                    self.pass(tokens.start, false)?;
                    self.parts.extend(self.waiting.drain(..).chain([Part::New(source(self.unit, tokens)? + " {")]));
                    (self.byte, self.token) = (self.unit.exact_span(tokens)?.end, tokens.end);
                    self.sections(inner)?;
                    self.parts.push(Part::New("}".into()));
                }
            }
        }
        Some(())
    }
}

/// The text for the inside of the loop over strips. With `vectors`, the iterations of a strip may share a vector.
pub(crate) fn write(
    program: &Program,
    of: LoopRef,
    sections: &[Section],
    strips: &[Strip],
    vectors: bool,
    draft: &mut Draft,
) -> Option<Vec<Part>> {
    let (unit, function) = (program.unit(of.function.unit), program.function(of.function));
    let (mut all, mut indices, mut named, mut own) = (Vec::new(), BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    runs(sections, &[], &mut all, &mut indices);
    let is_reduced = |id: VariableId| {
        draft
            .parallel
            .shares
            .iter()
            .any(|share| share.name == unit.variable(id).name && share.clause != Clause::Private)
    };
    for stmt in all.iter().flat_map(|run| run.0) {
        if let StmtKind::Declare(declared) = &stmt.kind {
            own.extend(declared.iter().filter_map(|one| one.variable));
        }
        Node::Stmt(stmt).each_expr(&mut |expr| {
            named.extend(expr.variable());
            let is_private = |&id: &VariableId| {
                draft.parallel.shares.iter().any(|share| share.name == unit.variable(id).name)
                    && !is_reduced(id)
                    && !of.found.tokens.contains(unit.variable(id).token)
            };
            own.extend(
                expr.assigned()
                    .or(if let ExprKind::AddressOf(inner) = &expr.kind { Some(&**inner) } else { None })
                    .and_then(Expr::variable)
                    .filter(is_private),
            );
        });
    }
    // The index of a moved loop has one value for the whole strip, and so must mean nothing outside that loop.
    let is_stray = |&id: &VariableId| {
        all.iter().any(|(run, around)| {
            !around.contains(&id) && (declares(unit, run, id) || code(run).any(|stmt| mentions(Node::Stmt(stmt), id)))
        })
    };
    let is_hidden = |&id: &VariableId| {
        named
            .iter()
            .chain(&own)
            .chain(&indices)
            .any(|&other| other != id && unit.variable(other).name == unit.variable(id).name)
    };
    (!indices.iter().any(is_stray)
        && !own.iter().any(is_hidden)
        && own.iter().all(|&id| unit.variable(id).is_register()))
    .then_some(())?;

    let (whole, lengths) =
        (unit.exact_span(of.found.tokens)?, String::from_iter(strips.iter().map(|strip| format!("[{}]", strip.width))));
    let mut writer = Writer {
        unit,
        of,
        strips,
        vectors,
        own: BTreeMap::new(),
        byte: whole.start,
        token: of.found.tokens.start + 1,
        waiting: Vec::new(),
        parts: Vec::new(),
    };
    let mut bytes = 0;
    for id in own {
        let (variable, declarator) = (unit.variable(id), Declarator::of(unit, function, id)?);
        if indices.contains(&id) {
            writer.parts.extend(Part::lines(
                of.found.tokens.contains(variable.token).then(|| declarator.declaring(&variable.name) + ";"),
            ));
            continue;
        }
        let array =
            all.iter().any(|run| needs(unit, run.0, id)).then(|| draft.name(unit, &format!("{}_of", variable.name)));
        bytes += array.as_ref().map_or(Some(0), |_| variable.ty.size(&unit.records))?
            * strips.iter().map(|strip| strip.width).product::<u64>();
        writer
            .parts
            .extend(Part::lines(array.as_ref().map(|array| declarator.declaring(&format!("{array}{lengths};")))));
        writer.own.insert(id, (declarator, array));
    }
    writer.sections(sections)?;
    writer.pass(of.found.tokens.end - 1, false)?;
    (bytes <= MOST_BYTES).then(|| [writer.parts, writer.waiting].concat())
}
