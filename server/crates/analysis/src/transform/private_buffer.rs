//! Gives each thread its own copy of a buffer on the heap that the loop uses as scratch space.
//!
//! The pointer to it may be a local, a global, or a member of a struct, of which each thread then has a copy too. No
//! iteration may read what another wrote. If the buffer may be read afterwards, the thread that ran the last iteration
//! copies it back. Two buffers may trade places within an iteration. Each thread allocates one buffer for the loop, and the program aborts if that fails.
//!
//! ## Before
//!
//! ```c
//! #include <stdlib.h>
//! void rows(int n, int width, double *restrict out) {
//!     double *line = malloc(width * sizeof *line);
//!     for (int r = 0; r < n; r++) {
//!         for (int c = 0; c < width; c++) line[c] = r * c;
//!         for (int c = 0; c < width; c++) out[r] += line[width - 1 - c];
//!     }
//!     free(line);
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdlib.h>
//! void rows(int n, int width, double *restrict out) {
//!     double *line = malloc(width * sizeof *line);
//!     const long line_size = sizeof *line * width;
//!     #pragma omp parallel
//!     {
//!         __typeof__(line) line = malloc(line_size > 0 ? line_size : 1);
//!         if (!line) abort();
//!         #pragma omp for
//!         for (int r = 0; r < n; r++) {
//!             for (int c = 0; c < width; c++) line[c] = r * c;
//!             for (int c = 0; c < width; c++) out[r] += line[width - 1 - c];
//!         }
//!         free(line);
//!     }
//!     free(line);
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdlib.h>
//! double rows(int n, int width, double *restrict out) {
//!     double *line = malloc(width * sizeof *line);
//!     for (int r = 0; r < n; r++) {
//!         for (int c = 0; c < r % width; c++) line[c] = r * c;
//!         for (int c = 0; c < r % width; c++) out[r] += line[c];
//!     }
//!     return line[1]; /* which iteration wrote it last? */
//! }
//! ```

use std::collections::BTreeSet;

use parlens_syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, VariableId};
use parlens_syntax::{Name, Node};

use super::transformation::{Remedy, Transformation};
use crate::dependence::conflict::Conflict;
use crate::dependence::given::Given;
use crate::dependence::spelling::{Spelled, Speller};
use crate::dependence::trace::{Access, Object, Outer};
use crate::facts::alarm::STACK_ALLOWANCE;
use crate::facts::rotation::{Rotation, rotations};
use crate::facts::shape::record;
use crate::facts::source_text::unused_name;
use crate::rewrite::c_text::{library_call, runs_at_all};
use crate::rewrite::draft::Draft;
use crate::rewrite::per_thread::{self, is_scratch};
use crate::verdict::case::Case;
use crate::verdict::clause::{Clause, Share};
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::Scratch;
use crate::wording::phrase::listing;

pub(super) const IT: Transformation = Transformation {
    id: "private-buffer",
    source: include_str!("private_buffer.rs"),
    remedy: Some(Remedy { removes, suppose: Some(suppose), ..Remedy::new(write) }),
};

/// The pointers to the buffers that an obstacle is about.
fn concerned(case: &Case, obstacle: &Obstacle) -> Vec<(String, Option<Name>)> {
    let asked = case.sharing.questions.iter().filter_map(|question| Some(question.sides[0].first()?.object));
    let objects = BTreeSet::from_iter(asked.chain(obstacle.conflict().and_then(|conflict| conflict.object)));
    let own = objects
        .into_iter()
        .filter(|&object| !matches!(object, Object::Variable(_)) && is_scratch(case, obstacle, object));
    let named = |pointer: Spelled| {
        let root = case.unit().variable(pointer.root);
        (root.is_local() || root.name == pointer.text.as_str())
            .then(|| (pointer.text, Some(root.name).filter(|_| !root.is_local())))
    };
    let is_swap = |conflict: &&Conflict| matches!(conflict.object, Some(Object::Variable(symbol)) if case.trace.rotated.contains(&symbol));
    // A swap that ends the iteration passes its work on to the next.
    let is_within = |rotation: &Rotation| rotation.tokens.end + 1 < case.of.found.body.tokens.end;
    let swapped =
        obstacle.conflict().filter(is_swap).map(|_| rotations(case.unit(), &[Node::Stmt(&case.of.found.body)]));
    let swapped = swapped
        .into_iter()
        .flatten()
        .filter(is_within)
        .flat_map(|own| own.members)
        .map(|id| (case.unit().variable(id).name.to_string(), None));
    own.filter_map(|object| named(case.speller().pointer(object)?))
        .chain(swapped)
        .filter(|own| !case.given.buffers.contains(&own.0))
        .collect()
}

fn removes(case: &Case, obstacle: &Obstacle) -> bool {
    !concerned(case, obstacle).is_empty()
}

fn suppose(case: &Case, obstacle: &Obstacle, given: &mut Given) {
    for (pointer, global) in concerned(case, obstacle) {
        given.buffers.extend(Some(pointer).filter(|own| !given.buffers.contains(own)));
        given.variables.extend(global.filter(|own| !given.variables.contains(own)));
    }
}

/// Whether it does not matter which of the buffers that trade places an iteration finds behind each pointer. They must be
/// alike before the loop, and only freed after it.
fn are_interchangeable(case: &Case, id: VariableId) -> bool {
    let (unit, found, body) = (case.unit(), case.of.found, &case.program().function(case.of.function).body);
    let Some(rotation) = rotations(unit, &[Node::Stmt(&found.body)]).into_iter().find(|own| own.members.contains(&id))
    else {
        return false;
    };
    let allocation = |id: &VariableId| {
        let Object::Heap(site) = case.trace.views.iter().find(|view| view.variable == *id)?.object else { return None };
        Some((unit.token(site - 1).text, case.trace.heap_sizes.get(&site)?))
    };
    let is_member = |expr: &Expr| expr.root().is_some_and(|own| rotation.members.contains(&own));
    let fills = |expr: &Expr| {
        !found.tokens.contains(expr.anchor)
            && (expr.assigned().is_some_and(|target| target.variable().is_none() && is_member(target))
                || expr.direct_call().is_some_and(|call| call.0 != "free" && call.1.iter().any(is_member)))
    };
    let is_kept = |share: &Share| share.name == unit.variable(rotation.spare).name && share.clause != Clause::Private;
    allocation(&id).is_some()
        && rotation.members.iter().all(|other| allocation(other) == allocation(&id))
        && !Node::Stmt(body).any_expr(&fills)
        && !case.sharing.shares.iter().any(is_kept)
}

/// Whether nothing reads what the loop leaves in a block that a local pointer has had since its allocation.
fn is_dead(case: &Case, scratch: &Scratch, id: VariableId) -> bool {
    let (function, found) = (case.program().function(case.of.function), case.of.found);
    let Object::Heap(allocation) = scratch.object else { return false };
    let may_repeat = Node::Stmt(&function.body).any_stmt(&|stmt| match stmt.kind {
        StmtKind::Loop(_) => {
            stmt.tokens != found.tokens && stmt.tokens.contains(found.tokens.start) && !stmt.tokens.contains(allocation)
        }
        StmtKind::Goto(_) | StmtKind::ComputedGoto(_) => stmt.tokens.start > found.tokens.start,
        _ => false,
    });
    let (mut uses, mut harmless, is_it) = (0, 0, |expr: &Expr| expr.without_casts().variable() == Some(id));
    Node::Stmt(&function.body).walk(&mut |node| {
        let expr = match node {
            Node::Expr(expr) if !found.tokens.contains(expr.anchor) => expr,
            Node::Stmt(Stmt { kind: StmtKind::If { condition, .. }, .. })
                if !found.tokens.contains(condition.anchor) =>
            {
                return harmless += u32::from(is_it(condition));
            }
            Node::Stmt(Stmt { kind: StmtKind::Unreadable(_, named), .. }) => {
                return uses += u32::from(named.contains(&id));
            }
            _ => return,
        };
        let is_over = expr.anchor < found.tokens.start && !may_repeat;
        uses += u32::from(expr.variable() == Some(id));
        harmless += u32::from(match (&expr.kind, expr.direct_call()) {
            (_, Some((name, [first, ..]))) => is_it(first) && (name == "free" || (name == "memset" && is_over)),
            (ExprKind::Assign { op: None, target, .. }, _) if is_it(target) => true,
            (ExprKind::Assign { target, .. }, _) => {
                is_over && matches!(&target.kind, ExprKind::Index { base, .. } if is_it(base))
            }
            (ExprKind::Unary(UnaryOp::Not, operand), _) => is_it(operand),
            (ExprKind::Binary(BinaryOp::Equal | BinaryOp::NotEqual, left, right), _) => is_it(left) || is_it(right),
            _ => false,
        });
    });
    let allocates = |expr: &Expr| {
        let is_chained = |value: &Expr| value.without_casts().assigned().is_some_and(is_it);
        matches!(&expr.kind, ExprKind::Assign { value, .. } if is_chained(value))
    };
    let is_read_again = may_repeat && scratch.is_exposed;
    uses == harmless
        && !is_read_again
        && !Node::Stmt(&function.body).any_expr(&allocates)
        && !case.program().unseen_names(case.of.function).contains(&case.unit().variable(id).name)
}

/// The bytes that a copy needs, and whether they are the whole block. If not, every iteration writes them all.
fn size(case: &Case, scratch: &Scratch, speller: &Speller) -> Option<(String, bool)> {
    let allocated = if let Object::Heap(site) = scratch.object { case.trace.heap_sizes.get(&site) } else { None };
    let pointer = speller.pointer(scratch.object)?;
    if let Some(size) = allocated.and_then(|size| speller.bytes(&pointer, size)) {
        return Some((size, true));
    }
    let filled = case.trace.filled.get(&scratch.object).filter(|_| !scratch.is_exposed)?;
    let is_within = |access: &Access| {
        let mut facts = access.facts.clone();
        access.bounds.iter().for_each(|bound| facts.add(bound.clone()));
        [access.offset.clone(), &(filled - &access.offset) - &access.size]
            .iter()
            .all(|margin| case.trace.atoms.proves(margin, &facts))
    };
    case.trace
        .accesses
        .iter()
        .filter(|access| access.object == scratch.object)
        .all(is_within)
        .then(|| Some((speller.bytes(&pointer, filled)?, false)))?
}

/// Declares a thread's copy of the struct that holds the pointer, and gives the pointer as that copy has it.
fn copy_holder(case: &Case, pointer: &Spelled, draft: &mut Draft) -> Option<String> {
    let (unit, root) = (case.unit(), case.unit().variable(pointer.root));
    let (name, path) = (root.name, pointer.text.strip_prefix(root.name.as_str())?);
    let (member, ty) = path.strip_prefix("->").zip(root.ty.target()).or(path.strip_prefix('.').zip(Some(&root.ty)))?;
    let (record, symbol) = (record(unit, ty)?, case.program().symbol(case.of.function.unit, pointer.root));
    let is_open = record.fields.last().is_none_or(|last| last.ty.is_array()) || record.size? > STACK_ALLOWANCE / 4;
    (!is_open && !member.contains("->") && !pointer.ty.qualifiers.constant).then_some(())?;
    let holder = match root.ty.is_pointer() {
        true => {
            case.trace
                .views
                .iter()
                .find(|view| view.variable == pointer.root && view.is_at_start && root.is_register())?
                .object
        }
        false => Some(Object::Variable(symbol)).filter(|_| !case.program().reach(symbol).stored)?,
    };
    let is_inside = |access: &Access| {
        (&access.offset + &access.size).constant().is_some_and(|end| end > 0 && end <= record.size.unwrap_or(0).into())
    };
    let mut accesses =
        case.trace.accesses.iter().filter(|one| one.object == holder || one.object == Object::Variable(symbol));
    let others = case.trace.views.iter().any(|view| view.object == holder && view.variable != pointer.root);
    (accesses.all(|one| !one.write && (one.object != holder || is_inside(one)))
        && !others
        && !case.trace.let_go.contains(&holder))
    .then_some(())?;
    // It is read before the first iteration.
    let is_there = matches!(holder, Object::Variable(_)) || case.trace.sure.contains_key(&holder);
    is_there.then_some(())?;
    let copy = if root.ty.is_pointer() { format!("own_{name}") } else { format!("shared_{name}") };
    let copy = unused_name(unit, &copy, &[]);
    if !draft.shadows.contains(&name) {
        draft.shadows.push(name);
        draft.region.declarations.extend(match root.ty.is_pointer() {
            true => [
                format!("__typeof__(((void)0, *{name})) {copy} = *{name};"),
                format!("__typeof__({name}) {name} = &{copy};"),
            ],
            false => [
                format!("__typeof__({name}) *const {copy} = &{name};"),
                format!("__typeof__(((void)0, {name})) {name} = *{copy};"),
            ],
        });
    }
    Some(if root.ty.is_pointer() { format!("{copy}.{member}") } else { pointer.text.clone() })
}

fn give(case: &Case, scratch: &Scratch, speller: &Speller, draft: &mut Draft) -> Option<String> {
    let (unit, program, pointer) = (case.unit(), case.program(), speller.pointer(scratch.object)?);
    let (root, text) = (unit.variable(pointer.root), &pointer.text);
    let mut views = case.trace.views.iter().filter(|view| view.object == scratch.object);
    (views.all(|view| view.variable == pointer.root) && !case.trace.let_go.contains(&scratch.object)).then_some(())?;
    // The copy has only the alignment of `malloc`.
    let is_aligned = pointer.ty.target().and_then(|ty| record(unit, ty)).is_none_or(|own| own.alignment <= 16);
    (is_aligned
        && !case.trace.has_vectors
        && !case.trace.accesses.iter().any(|one| one.object == scratch.object && one.in_header))
    .then_some(())?;
    let symbol = program.symbol(case.of.function.unit, pointer.root);
    (!case.trace.accesses.iter().any(|one| one.write && one.object == Object::Variable(symbol))).then_some(())?;
    let sized = |open: &Case| {
        let speller = open.speller();
        let is_same = |own: &&Scratch| speller.pointer(own.object).is_some_and(|own| own.text == pointer.text);
        size(open, open.sharing.scratch.iter().find(is_same)?, &speller)
    };
    let ((bytes, is_whole), is_dead) = (case.by_names(sized)?, is_dead(case, scratch, pointer.root));
    (is_dead || !is_whole || scratch.is_written_alike).then_some(())?;
    (!case.trace.rotated.contains(&symbol) || (is_dead && are_interchangeable(case, pointer.root))).then_some(())?;
    let stem = text.rsplit(['.', '>']).next()?.replace(['[', ']'], "");
    let (size, shared) = (draft.name(unit, &format!("{stem}_size")), draft.name(unit, &format!("shared_{stem}")));
    let [malloc, memcpy, abort, free] = ["malloc", "memcpy", "abort", "free"].map(|name| library_call(unit, name));
    let (starts_as_copy, is_global) = (is_whole && (scratch.is_exposed || !is_dead), !root.is_local());
    draft.before.push(format!("const long {size} = {bytes};"));
    draft.before.extend((starts_as_copy || !is_dead || is_global).then(|| format!("void *const {shared} = {text};")));
    let allocation = format!("{malloc}({size} > 0 ? {size} : 1)");
    let own = if root.name != text.as_str() {
        copy_holder(case, &pointer, draft)?
    } else if is_global {
        (!root.address_taken && !root.ty.qualifiers.constant).then_some(())?;
        draft.edits.extend(per_thread::declare(
            program,
            Outer { unit: case.of.function.unit, id: pointer.root, variable: root },
        )?);
        draft.region.declarations.push(format!("/* Each thread has its own {stem}. */"));
        text.clone()
    } else {
        root.is_register().then_some(())?;
        draft.shadows.push(root.name);
        draft.region.declarations.push(format!("__typeof__({text}) {text} = {allocation};"));
        text.clone()
    };
    let region = &mut draft.region;
    region.opening.extend((is_global || root.name != text.as_str()).then(|| format!("{own} = {allocation};")));
    region.opening.push(format!("if (!{own}) {abort}();"));
    region.opening.extend(starts_as_copy.then(|| format!("if ({size} > 0) {memcpy}({own}, {shared}, {size});")));
    region
        .copying_back
        .extend((!is_dead).then(|| (format!("{size} > 0"), format!("{memcpy}({shared}, {own}, {size});"))));
    region.closing.push(format!("{free}({own});"));
    region.closing.extend(is_global.then(|| format!("{own} = {shared};")));
    Some(own)
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let speller = case.speller();
    let buffers = case.sharing.scratch.iter().filter(|scratch| !matches!(scratch.object, Object::Variable(_)));
    let own = buffers.map(|scratch| give(case, scratch, &speller, draft)).collect::<Option<Vec<_>>>()?;
    (own.len() == case.given.buffers.len()).then_some(())?;
    if speller.needs_iteration.get() {
        let header = case.header?;
        let index = case.unit().variable(header.index);
        // Skipping the loop would leave its index unset.
        (!case.sharing.shares.iter().any(|share| share.name == index.name)).then_some(())?;
        draft.condition = Some(runs_at_all(case.unit(), header)?);
    }
    draft.steps.push(format!(
        "give each thread its own {}",
        listing(case.given.buffers.iter().map(|own| format!("`{own}`")).collect())
    ));
    (draft.parallel.given.buffers, draft.parallel.keeps_static) = (own, true);
    Some(())
}
