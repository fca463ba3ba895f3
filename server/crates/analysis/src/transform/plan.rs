//! Chains the transformations that remove a loop's obstacles, until none is left.

use super::transformation::Transformation;
use crate::facts::identity::{LoopRef, Naming};
use crate::rewrite::draft::{Draft, surround};
use crate::rewrite::proposal::{Goal, Proposal, keyword};
use crate::verdict::advice::ways_out;
use crate::verdict::case::{Case, examine};
use crate::verdict::evidence::Profiled;
use crate::verdict::obstacle::{Obstacle, WayOut};
use crate::verdict::ruling::{Hurdle, Ruling};
use crate::wording::claim::caveats;
use crate::wording::phrase::listing;

#[derive(Clone)]
pub(crate) struct Judgement {
    pub ruling: Ruling,
    /// The edit that removes all its obstacles.
    pub rewrite: Option<Proposal>,
}

impl From<Obstacle> for Judgement {
    fn from(obstacle: Obstacle) -> Judgement {
        Judgement { ruling: obstacle.into(), rewrite: None }
    }
}

fn finished(case: &Case, ids: Vec<&'static str>, mut draft: Draft) -> Option<Proposal> {
    let (unit, token) = (case.unit(), case.of.found.tokens.start);
    let (mut title, mut goal) = (listing(draft.steps), Goal::Canonical(keyword(unit, token)));
    title.get_mut(..1)?.make_ascii_uppercase();
    if !draft.reshapes {
        let pragma = draft.parallel.pragma();
        title += &format!(", with `{pragma}`{}", caveats(&draft.parallel));
        draft.edits.extend(draft.parallel.other_edits(unit, token, &pragma)?);
        draft.before.push(pragma);
        goal = Goal::Parallel(keyword(unit, token), draft.parallel.assumed);
    }
    draft.edits.extend(surround(case.program(), case.of, draft.before, draft.after)?);
    Some(Proposal::across_files(ids, title, draft.edits)?.with(goal))
}

/// Lets each transformation that removes an obstacle write its part. There is an edit only if none is left.
fn plan(case: &Case, known: &[Transformation]) -> Judgement {
    let mut removers = vec![None; case.obstacles.len()];
    let (mut draft, mut ids) = (Draft { parallel: case.parallelisation(), ..Draft::default() }, Vec::new());
    for (id, remedy) in known.iter().filter_map(|one| Some((one.id, one.remedy?))) {
        let is_removed = |at: &usize| removers[*at].is_none() && (remedy.removes)(case, &case.obstacles[*at]);
        let removed = Vec::from_iter((0..removers.len()).filter(is_removed));
        let mut tried = if removed.is_empty() || draft.reshapes { continue } else { draft.clone() };
        if (remedy.write)(case, &mut tried).is_some() {
            removed.into_iter().for_each(|at| removers[at] = Some(id));
            ids.push(id);
            draft = tried;
        }
    }
    // What is only in doubt may be settled once the loop has its new header.
    let stays = |at: usize| removers[at].is_none() && (!draft.reshapes || case.obstacles[at].is_certain());
    let is_whole = !ids.is_empty() && !(0..removers.len()).any(stays);
    let mut ways_out = ways_out(case, &|at| removers[at].is_some());
    if let Some(at) = removers.iter().position(Option::is_some).filter(|_| is_whole && draft.reshapes) {
        ways_out[at] = Some(WayOut::Index);
    }
    let all = case.obstacles.iter().cloned().zip(ways_out).zip(removers);
    let hurdles = all.map(|((obstacle, way_out), removed_by)| Hurdle { obstacle, way_out, removed_by }).collect();
    Judgement { ruling: case.ruling(hurdles), rewrite: is_whole.then(|| finished(case, ids, draft)).flatten() }
}

pub(crate) fn judge<'a>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    known: &[Transformation],
) -> Judgement {
    examine(naming, of, profiled, |case| plan(case, known)).unwrap_or_else(Judgement::from)
}
