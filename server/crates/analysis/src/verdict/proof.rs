//! Proves that a loop is safe with the directive that it has.
//!
//! The audit of [races](super::race) reports only what is sure to go wrong. This accepts only what is sure not to.

use std::mem::discriminant;

use parlens_syntax::{Name, TokenRange, Unit};

use super::case::is_given;
use super::claim::{Claim, Gap};
use super::clause::{Clause, Share};
use super::obstacle::{Miscount, Obstacle};
use super::sharing::{Sharing, by_object, classify};
use crate::dependence::event::{Event, Incident};
use crate::dependence::given::Given;
use crate::dependence::spelling::Speller;
use crate::dependence::trace::{Depth, Object, Premises, trace};
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::ids::UnitId;
use crate::facts::openmp::{self, Directive};
use crate::facts::program::{Program, Role};
use crate::facts::shape::jumps;

/// Why a directive is not shown to make its loop safe.
#[derive(Debug)]
pub(crate) enum Disproof {
    NoDirective,
    Obstacle(Obstacle),
    /// This variable lacks the clause that it needs, or has one that it must not have.
    Clause(Name),
    NoAtomic,
    /// Nothing in the text makes this true.
    Unfounded(String),
}

fn has_clause(directive: &Directive, share: &Share) -> bool {
    let lists = |clause: &str| directive.listed(&[clause]).contains(&share.name);
    match &share.clause {
        Clause::Private => lists("private"),
        &Clause::Copied { first, last } => (!first || lists("firstprivate")) && (!last || lists("lastprivate")),
        Clause::Linear(_) => lists("linear"),
        Clause::Reduction(operator, _, declared) => directive
            .reducer(share.name)
            .is_some_and(|own| own == declared.as_ref().map_or(operator.spelling(), |declared| &declared.name)),
    }
}

/// `index` is that of the outermost loop, and `None` for the others.
fn is_enough(
    unit: &Unit,
    directive: &Directive,
    sharing: &Sharing,
    index: Option<Name>,
    assumed: &[Claim],
) -> Result<(), Disproof> {
    let is_new = |claim: &&Claim| !assumed.iter().any(|known| discriminant(known) == discriminant(*claim));
    let new = Vec::from_iter(sharing.questions.iter().map(|question| &question.claim).filter(is_new).cloned());
    let lacking = sharing.shares.iter().find(|share| !has_clause(directive, share)).map(|share| share.name);
    let is_needless = |name: &Name| {
        index.is_some_and(|index| index != *name) && sharing.shares.iter().all(|share| share.name != *name)
    };
    let is_atomic = |token: u32| Directive::before(unit, token).any(|own| own.is("atomic"));
    let is_granted = |obstacle: &&Obstacle| {
        matches!(obstacle, Obstacle::Miscount(_, Miscount::TooLong))
            && assumed.contains(&Claim::Countable(Name::default()))
    };
    if let Some(obstacle) = sharing.obstacles.iter().find(|one| !is_granted(one)) {
        Err(Disproof::Obstacle(obstacle.clone()))
    } else if let Some(name) = lacking.or(directive.privatised().into_iter().find(is_needless)) {
        Err(Disproof::Clause(name))
    } else if !(sharing.accumulators.is_empty()
        && sharing.lazy.is_empty()
        && sharing.atomics.iter().all(|one| is_atomic(one.0.start)))
    {
        Err(Disproof::NoAtomic)
    } else if !new.is_empty() {
        Err(Disproof::Obstacle(Obstacle::Unanswered(new, Gap::Moot.into())))
    } else {
        Ok(())
    }
}

/// The `parallel` directive of a loop's own `for`, with the statements of its region that come before the loop.
fn region<'a>(program: &Program<'a>, of: LoopRef<'a>) -> Option<(Directive<'a>, TokenRange)> {
    let around = openmp::constructs(program.unit(of.function.unit), &program.function(of.function).body);
    let (parallel, stmt) = around
        .into_iter()
        .rfind(|(outer, stmt)| outer.is("parallel") && stmt.tokens.contains(of.found.tokens.start))?;
    Some((parallel, TokenRange::new(stmt.tokens.start, of.found.tokens.start)))
}

/// Checks that the directive tests what is given, and that each thread has the memory that is given to be its own.
fn is_founded(
    program: &Program,
    of: LoopRef,
    (parallel, opening): &(Directive, TokenRange),
    given: &Given,
) -> Result<(), Disproof> {
    let (unit, bare) = (program.unit(of.function.unit), |text: &str| text.replace(' ', ""));
    let clause = String::from_iter(parallel.clause("if").into_iter().flatten().map(|token| token.text.as_str()));
    let is_tested =
        |test: &String| clause.split("&&").any(|own| [own, &format!("({own})")].contains(&bare(test).as_str()));
    let is_per_thread = |name: &Name| {
        let listed = |unit: UnitId| {
            program
                .unit(unit)
                .variable_ids()
                .any(|id| program.unit(unit).variable(id).name == *name && program.is_per_thread(unit, id))
        };
        program.units().any(listed)
    };
    let opening =
        String::from_iter(unit.slice(*opening).iter().map(|token| token.text.trim_start_matches("__builtin_")));
    let is_allocated = |pointer: &&String| {
        ["malloc", "calloc"].iter().any(|call| opening.contains(&format!("{}={call}(", bare(pointer))))
    };
    let lacking = given.tests().into_iter().find(|test| !is_tested(test));
    let lacking = lacking.or_else(|| given.variables.iter().find(|name| !is_per_thread(name)).map(Name::to_string));
    lacking
        .or_else(|| given.buffers.iter().find(|own| !is_allocated(own)).cloned())
        .map_or(Ok(()), |what| Err(Disproof::Unfounded(what)))
}

/// Proves the first of `loops`, or the first within it that has a directive, safe with that, given claims like `assumed`.
/// The loops within it must follow it.
pub(crate) fn prove<'a>(
    program: &Program<'a>,
    loops: &[LoopRef<'a>],
    assumed: &[Claim],
    given: &Given,
) -> Result<(), Disproof> {
    let whole = *loops.first().ok_or(Disproof::NoDirective)?;
    let (unit, body) = (program.unit(whole.function.unit), &program.function(whole.function).body);
    let binds = |directive: &Directive| directive.is("simd") || directive.is("for");
    let has_directive = |of: &LoopRef| {
        whole.found.tokens.contains(of.found.tokens.start)
            && Directive::before(unit, of.found.tokens.start).any(|own| binds(&own))
    };
    let loops = &loops[loops.iter().position(has_directive).ok_or(Disproof::NoDirective)?..];
    let outer = loops[0];
    let directive = Directive::before(unit, outer.found.tokens.start).find(binds).ok_or(Disproof::NoDirective)?;
    let mut opening = TokenRange::default();
    if directive.is("for") {
        let region = region(program, outer).ok_or(Disproof::NoDirective)?;
        is_founded(program, outer, &region, given)?;
        opening = region.1;
    }
    for (level, &of) in loops.get(..directive.depth()).ok_or(Disproof::NoDirective)?.iter().enumerate() {
        let header = Header::of(unit, of.found).map_err(|form| Disproof::Obstacle(Obstacle::Form(form)))?;
        if let Some(jump) = jumps(of.found, body).first() {
            return Err(Disproof::Obstacle(Obstacle::of_jump(unit, jump)));
        }
        let premises = Premises { depth: Depth::Whole, given: Some(given), ..Premises::default() };
        let mut trace = trace(program, of.function, of.found, Some(header), premises);
        // A `fork` is in doubt wherever there is OpenMP, and so after any edit.
        let is_harmless = |one: &Incident| {
            matches!(one.event, Event::Ordered { atomic: true, .. } | Event::ThreadState { role: Role::Fork, .. })
        };
        if let Some(incident) = trace.incidents.iter().chain(&trace.thread_state).find(|one| !is_harmless(one)) {
            return Err(Disproof::Obstacle(Obstacle::Incident(incident.clone().into())));
        }
        // No other thread touches what a thread has to itself.
        let speller = Speller::new(program, of.function, of.found, &trace);
        let is_declared_within = |object: Object| matches!(object, Object::Variable(symbol) if trace.variables.get(&symbol).is_some_and(|own| own.variable.is_local() && opening.contains(own.variable.token)));
        let own = Vec::from_iter(
            by_object(&trace)
                .into_keys()
                .filter(|&object| is_declared_within(object) || is_given(given, &speller, &trace, object)),
        );
        trace.accesses.retain(|access| !own.contains(&access.object));
        let with = |hopeful| {
            is_enough(
                unit,
                &directive,
                &classify(program, of, Some(header), &trace, hopeful, &|_| false),
                (level == 0).then(|| unit.variable(header.index).name),
                assumed,
            )
        };
        with(false).or_else(|why| with(true).map_err(|_| why))?;
    }
    Ok(())
}
