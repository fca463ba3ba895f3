//! Proves that a loop is safe with the directive that it has.
//!
//! The audit of [races](super::race) reports only what is sure to go wrong. This accepts only what is sure not to.

use std::mem::discriminant;

use parlens_syntax::{Name, Unit};

use super::claim::{Claim, Gap};
use super::clause::{Clause, Share};
use super::obstacle::Obstacle;
use super::sharing::{Sharing, classify};
use crate::dependence::event::{Event, Incident};
use crate::dependence::trace::{Depth, Premises, trace};
use crate::facts::header::Header;
use crate::facts::identity::LoopRef;
use crate::facts::openmp::Directive;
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

fn is_enough(
    unit: &Unit,
    directive: &Directive,
    sharing: &Sharing,
    is_outermost: bool,
    assumed: &[Claim],
) -> Result<(), Disproof> {
    let is_new = |claim: &&Claim| !assumed.iter().any(|known| discriminant(known) == discriminant(*claim));
    let new = Vec::from_iter(sharing.questions.iter().map(|question| &question.claim).filter(is_new).cloned());
    let lacking = sharing.shares.iter().find(|share| !has_clause(directive, share)).map(|share| share.name);
    let is_needless = |name: &Name| is_outermost && sharing.shares.iter().all(|share| share.name != *name);
    let is_atomic = |token: u32| Directive::before(unit, token).any(|own| own.is("atomic"));
    if let Some(obstacle) = sharing.obstacles.first() {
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

/// Proves the first of `loops` safe with its directive, given claims like `assumed`. The loops within it must follow it.
pub(crate) fn prove<'a>(program: &Program<'a>, loops: &[LoopRef<'a>], assumed: &[Claim]) -> Result<(), Disproof> {
    let outer = loops.first().ok_or(Disproof::NoDirective)?;
    let (unit, body) = (program.unit(outer.function.unit), &program.function(outer.function).body);
    let binds = |directive: &Directive| directive.is("simd") || (directive.is("parallel") && directive.is("for"));
    let directive = Directive::before(unit, outer.found.tokens.start).find(binds).ok_or(Disproof::NoDirective)?;
    for (level, &of) in loops.get(..directive.depth()).ok_or(Disproof::NoDirective)?.iter().enumerate() {
        let header = Header::of(unit, of.found).map_err(|form| Disproof::Obstacle(Obstacle::Form(form)))?;
        if let Some(jump) = jumps(of.found, body).first() {
            return Err(Disproof::Obstacle(Obstacle::of_jump(unit, jump)));
        }
        let trace = trace(
            program,
            of.function,
            of.found,
            Some(header),
            Premises { depth: Depth::Whole, ..Premises::default() },
        );
        // A `fork` is in doubt wherever there is OpenMP, and so after any edit.
        let is_harmless = |one: &Incident| {
            matches!(one.event, Event::Ordered { atomic: true, .. } | Event::ThreadState { role: Role::Fork, .. })
        };
        if let Some(incident) = trace.incidents.iter().chain(&trace.thread_state).find(|one| !is_harmless(one)) {
            return Err(Disproof::Obstacle(Obstacle::Incident(incident.clone().into())));
        }
        let with = |hopeful| {
            is_enough(unit, &directive, &classify(program, of, Some(header), &trace, hopeful), level == 0, assumed)
        };
        with(false).or_else(|why| with(true).map_err(|_| why))?;
    }
    Ok(())
}
