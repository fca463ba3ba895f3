//! Chooses among the repairs of a race: a private copy, a wait, or exclusion.

use parlens_syntax::Node;
use parlens_syntax::ir::{StmtKind, VariableId};

use super::{add_clause, add_wait, protect_update, thread_private};
use crate::dependence::given::Given;
use crate::dependence::trace::Object;
use crate::facts::identity::Naming;
use crate::facts::openmp::{self, Directive};
use crate::facts::program::Program;
use crate::facts::shape::{items, mentions};
use crate::rewrite::fix::Edit;
use crate::rewrite::per_thread;
use crate::rewrite::proposal::Proposal;
use crate::teams::fault::{Guard, Pair, Race, Rivals, Touch, Within};
use crate::verdict::case::examine_whole;
use crate::verdict::evidence::Profiled;
use crate::wording::phrase::listing;

/// Whether nothing reads what a construct leaves in a local variable.
pub(crate) fn is_dead_after(program: &Program, at: Within, id: VariableId) -> bool {
    let (body, mut next) = (&program.function(at.function).body, None);
    Node::Stmt(body).each_stmt(&mut |block| {
        next = next.or(items(block).windows(2).find(|pair| std::ptr::eq(&pair[0], at.stmt)).map(|pair| &pair[1]));
    });
    let is_elsewhere = |node: Node| matches!(node, Node::Expr(expr) if !at.stmt.tokens.contains(expr.anchor) && expr.variable() == Some(id));
    let is_last = items(body).last().is_some_and(|last| std::ptr::eq(last, at.stmt));
    is_last
        || !Node::Stmt(body).any(&is_elsewhere)
        || next.is_some_and(|next| !program.is_live_before(at.function, next, id))
}

fn private(program: &Program, race: &Race) -> Option<Proposal> {
    let (id, at) = race.scratch.filter(|&(id, at)| is_dead_after(program, at, id))?;
    let unit = program.unit(at.function.unit);
    let (name, inside) =
        (unit.variable(id).name, parlens_syntax::TokenRange::new(at.stmt.tokens.start + 1, at.stmt.tokens.end));
    let own = Directive::before(unit, at.stmt.tokens.start)
        .filter(|own| own.starts_team() || own.is("task") || own.is("taskloop"))
        .last()?;
    let is_named = |inner: Directive| {
        inner.pragma.tokens.iter().any(|word| word.text == name) && !inner.listed(&["private"]).contains(&name)
    };
    (!unit.pragmas_within(inside).iter().filter_map(Directive::parse).any(is_named)
        && mentions(Node::Stmt(at.stmt), id))
    .then_some(())?;
    add_clause::relist(unit, &own, name, "private")
}

/// A task that reads a variable while the code around it goes on to change that gets a copy.
fn given(program: &Program, race: &Race) -> Option<Proposal> {
    let read = race.pairs[0].touches.into_iter().find(|touch| !touch.write)?;
    let (id, function) = (read.expr.variable()?, read.function);
    let unit = program.unit(function.unit);
    let all = openmp::constructs(unit, &program.function(function).body);
    let mut edits = Vec::new();
    for pair in &race.pairs {
        let read =
            pair.touches.iter().find(|own| !own.write && own.function == function && pair.rivals == Rivals::Tasks)?;
        let (own, stmt) = all.iter().rfind(|own| own.0.is("task") && own.1.tokens.contains(read.expr.anchor))?;
        add_clause::is_given_to(program, Within { function, stmt }, id).then_some(())?;
        edits.extend(add_clause::relist(unit, own, unit.variable(id).name, "firstprivate")?.edits);
    }
    Proposal::new(add_clause::IT.id, format!("Add `firstprivate({})` to the task", race.variable), edits)
}

/// The accesses of some pairs, in groups of which none races with another.
fn groups<'a>(pairs: &[&Pair<'a>]) -> Vec<Vec<Touch<'a>>> {
    let mut all = Vec::<Vec<Touch>>::new();
    for pair in pairs {
        let is_in_pair = |own: &Touch| pair.touches.iter().any(|touch| touch.anchor() == own.anchor());
        let joined = all.extract_if(.., |group| group.iter().any(is_in_pair)).flatten().chain(pair.touches).collect();
        all.push(joined);
    }
    all
}

/// A static variable that the callees of one loop use as scratch space becomes `threadprivate`.
fn per_thread<'a>(naming: &Naming<'_, 'a>, race: &Race<'a>) -> Option<Proposal> {
    let (Rivals::Iterations(at), true) = (race.pairs[0].rivals, race.is_named) else { return None };
    let of = naming
        .loops(at.function)
        .into_iter()
        .find(|of| of.found.tokens.start == at.token && matches!(of.stmt.kind, StmtKind::Loop(_)))?;
    let (program, name) = (naming.program, race.variable.as_str().into());
    let is_listed = |unit| {
        program
            .unit(unit)
            .pragmas
            .iter()
            .filter_map(Directive::parse)
            .any(|own| own.clauses.iter().any(|clause| clause.1.iter().any(|word| word.text == name)))
    };
    (!program.units().any(is_listed)).then_some(())?;
    let edits =
        examine_whole(naming, of, Profiled::Never, &Given { variables: vec![name], ..Given::default() }, |case| {
            let (&symbol, &outer) =
                case.trace.variables.iter().find(|own| own.1.variable.name == name && !own.1.variable.is_local())?;
            let object = Object::Variable(symbol);
            let is_scratch = case.sharing.scratch.iter().any(|own| own.object == object && !own.is_exposed);
            let fits = outer
                .variable
                .ty
                .size(&program.unit(outer.unit).records)
                .is_some_and(|size| size <= thread_private::MOST_BYTES);
            let is_kept_in =
                !case.trace.let_go.contains(&object) && !program.reach(symbol).stored && !case.trace.incomplete;
            (is_scratch && fits && is_kept_in && per_thread::is_only_used_by(case, symbol))
                .then(|| per_thread::declare_in_team(program, outer))?
        });
    Proposal::across_files(vec![thread_private::IT.id], format!("Make `{name}` `threadprivate`"), edits.ok()??)
}

fn wait_or_exclude<'a>(program: &Program<'a>, race: &Race<'a>, all: &[Race]) -> Option<Proposal> {
    let are_updates = |pair: &Pair<'a>| {
        pair.touches.iter().all(|touch| protect_update::update_at(program, touch.function, touch.expr).is_some())
    };
    let is_guarded =
        |pair: &Pair| pair.touches.iter().any(|touch| !matches!(touch.guard, Guard::None | Guard::Reduction));
    let is_exclusive = |pair: &Pair<'a>| {
        pair.cure.is_none() || (are_updates(pair) && (is_guarded(pair) || pair.rivals == Rivals::Tasks))
    };
    let (exclusive, mut ordered): (Vec<&Pair>, Vec<&Pair>) = race.pairs.iter().partition(|pair| is_exclusive(pair));

    let (mut steps, mut edits, mut ids) = (Vec::new(), Vec::<Edit>::new(), Vec::new());
    for touches in groups(&exclusive) {
        let (step, own) = match exclusive.iter().all(|pair| pair.rivals == Rivals::Lanes) {
            true => protect_update::reduce(program, &touches),
            false => protect_update::protect(program, &touches, &race.variable, all)
                .or_else(|| protect_update::reduce(program, &touches)),
        }?;
        let is_mended = |anchor| touches.iter().any(|touch| touch.anchor() == anchor);
        // `single` ends in a barrier.
        ordered.retain(|pair| {
            !(is_mended(pair.touches[0].anchor())
                && (pair.touches[0].is_replicated || is_mended(pair.touches[1].anchor())))
        });
        steps.extend((!steps.contains(&step)).then_some(step));
        edits.extend(own);
        ids = vec![protect_update::IT.id];
    }
    // Of the waits for one access, the first serves those that follow.
    ordered.dedup_by(|later, first| later.touches[0].anchor() == first.touches[0].anchor());
    for pair in &ordered {
        let (step, edit) = add_wait::wait(program, pair.cure?)?;
        steps.push(step);
        edits.push(edit);
    }
    ids.extend((!ordered.is_empty()).then_some(add_wait::IT.id));
    let mut title = listing(steps);
    title.get_mut(..1)?.make_ascii_uppercase();
    Proposal::across_files(ids, title, edits).filter(|proposal| !proposal.edits.is_empty())
}

/// `all` are the program's races, whose repairs may be made together.
pub(crate) fn propose<'a>(naming: &Naming<'_, 'a>, race: &Race<'a>, all: &[Race]) -> Option<Proposal> {
    (race.pairs[0].rivals != Rivals::Merged).then_some(())?;
    private(naming.program, race)
        .or_else(|| given(naming.program, race))
        .or_else(|| per_thread(naming, race))
        .or_else(|| wait_or_exclude(naming.program, race, all))
}
