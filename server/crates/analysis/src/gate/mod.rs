//! The one gate that every edit passes: it is applied in memory, and the result is read and analysed again.
//!
//! The gate knows what an edit is meant to achieve, and not which transformation wrote it. It shows that the result
//! has no race and no new fault. That it also computes the same is each transformation's own argument.

mod chain;
mod checked;
mod edited;
mod goal;
mod soundness;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use parlens_syntax::Files;
use rayon::prelude::*;

use crate::facts::program::{Member, Program};
use crate::rewrite::fix::Edit;
use crate::rewrite::patch::Patch;
use crate::rewrite::proposal::{Goal, Proposal};
use crate::rules::diagnostic::Diagnostic;
use crate::survey::Findings;
use crate::verdict::obstacle::{NoPlace, Obstacle};
use crate::wording::phrase::with_reason;
use edited::Edited;

pub use checked::{Admitted, Changes, Checked, Rejection};

/// The files that are edited at once, each of which is held twice meanwhile.
const MOST_FILES: usize = 256;

pub struct Gate<'g, 'a> {
    program: &'g Program<'a>,
    root: &'g Path,
    files: &'g (dyn Files + Sync),
    /// The faults of the program as it is.
    faults: OnceCell<Vec<Diagnostic>>,
}

impl<'g, 'a> Gate<'g, 'a> {
    /// `files` has the headers that an edit may come to include.
    pub fn new(program: &'g Program<'a>, root: &'g Path, files: &'g (dyn Files + Sync)) -> Self {
        Gate { program, root, files, faults: OnceCell::new() }
    }

    /// Whether a proposal was written for the text that the program has.
    fn is_for_this_text(&self, proposal: &Proposal) -> bool {
        let files = || self.program.members().iter().flat_map(|member| &member.unit.files);
        let mut edited = proposal.edits.iter().map(|edit| &edit.location.file);
        edited.all(|own| files().any(|file| Arc::ptr_eq(own, file) || (own.path == file.path && own.text == file.text)))
    }

    /// Applies each proposal in memory, reads and analyses the result, and gives out the edit if that is safe.
    pub fn admit(&self, proposals: &[&Proposal]) -> Vec<Result<Checked, Rejection>> {
        let (mut waiting, mut outcomes) = (Vec::from_iter(proposals.iter().copied().enumerate()), Vec::new());
        while !waiting.is_empty() {
            let mut patch = Patch::default();
            let meet = |a: &Edit, b: &Edit| a.overlaps(b) || a.location.bytes == b.location.bytes;
            let (batch, rest): (Vec<_>, _) = waiting.into_iter().partition(|(_, one)| {
                // A loop with a new header is planned anew, which a neighbour's pragma would disturb.
                let is_alone = matches!(one.goal, Goal::Canonical(_));
                let is_free = || one.edits.iter().all(|edit| patch.edits_of(edit.place().0).is_empty());
                patch.file_count() < MOST_FILES && (!is_alone || is_free()) && patch.add_edits(&one.edits, &meet)
            });
            let (places, batch): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            outcomes.extend(places.into_iter().zip(self.together(&batch)));
            waiting = rest;
        }
        outcomes.sort_by_key(|outcome| outcome.0);
        outcomes.into_iter().map(|outcome| outcome.1).collect()
    }

    /// Those of `proposals` that were written for this text, and pass.
    pub fn admitted(&self, proposals: &[&Proposal]) -> Admitted {
        let current = Vec::from_iter(proposals.iter().copied().filter(|one| self.is_for_this_text(one)));
        Admitted(
            current
                .iter()
                .zip(self.admit(&current))
                .filter_map(|(&one, outcome)| Some((one.clone(), outcome.ok()?)))
                .collect(),
        )
    }

    /// Judges proposals that do not overlap on one reading. One that fails among others is judged again without them.
    fn together(&self, batch: &[&Proposal]) -> Vec<Result<Checked, Rejection>> {
        let mut patch = Patch::default();
        batch.iter().for_each(|one| _ = patch.add_edits(&one.edits, &Edit::overlaps));
        let edited = Edited::new(&patch);
        let read = |member: &Member| match edited.touches(&member.unit) {
            true => Member { unit: Arc::new(edited.read(&member.unit, self.files)), ..member.clone() },
            false => member.clone(),
        };
        let members: Vec<Member> = match self.program.members() {
            [only] => vec![read(only)],
            all => all.par_iter().map(read).collect(),
        };
        let after = Program::new(&members);
        let faults = soundness::faults(&after, self.root);
        let before = || &self.faults.get_or_init(|| soundness::faults(self.program, self.root))[..];
        let goals = || goal::are_met(&after, self.root, &faults, &edited, batch);
        // A proof that fails says more than the race that it would have ruled out. And the audit guesses at inputs,
        // which is no argument against subscripts that a profile has checked.
        let weighed = |why: Rejection| {
            let [only] = batch else { return Err(why) };
            match goals().pop() {
                Some(Err(own @ Rejection::Unsafe(_))) => Err(own),
                Some(Ok(()))
                    if matches!(why, Rejection::NewFault("omp-data-race")) && goal::trusts_profile(&only.goal) =>
                {
                    Ok(())
                }
                _ => Err(why),
            }
        };
        let whole = soundness::text(self.program, &after, &edited, batch)
            .and_then(|()| soundness::no_new_fault(&before, &faults, &edited, batch).or_else(weighed));
        let outcomes = match whole {
            Ok(()) => Vec::from_iter(batch.iter().zip(goals()).map(|(one, is_met)| {
                is_met?;
                let sequel = goal::sequel(&after, self.root, &edited, &one.goal).filter(|_| batch.len() == 1);
                let sequel =
                    sequel.and_then(|next| Gate::new(&after, self.root, self.files).admit(&[&next]).pop()?.ok());
                Ok(sequel.and_then(|next| chain::composed(one, &next)).unwrap_or_else(|| Checked::of(one)))
            })),
            Err(why) if batch.len() == 1 => return vec![Err(why)],
            Err(_) => {
                drop((after, faults));
                drop(members);
                return batch.chunks(batch.len().div_ceil(2)).flat_map(|half| self.together(half)).collect();
            }
        };
        let is_final = |one: &Proposal, outcome: &Result<_, _>| {
            batch.len() == 1 || (outcome.is_ok() && !matches!(one.goal, Goal::Canonical(_)))
        };
        let settled = |(one, outcome): (&&Proposal, _)| {
            if is_final(one, &outcome) { vec![outcome] } else { self.together(&[one]) }
        };
        batch.iter().zip(outcomes).flat_map(settled).collect()
    }

    /// The diagnostics, each with the fixes that pass. A loop whose pragma fails loses it.
    pub fn review(&self, findings: &mut Findings) -> Vec<Diagnostic<Checked>> {
        let diagnostics = findings.diagnostics.clone();
        let mut outcomes = self.admit(&Vec::from_iter(diagnostics.iter().flat_map(|one| &one.fixes))).into_iter();
        let review = |mut one: Diagnostic| {
            let mut fixes = Vec::new();
            for (at, (proposal, outcome)) in one.fixes.iter().zip(&mut outcomes).enumerate() {
                let Err(why) = outcome.map(|fix| fixes.push(fix)) else { continue };
                one.recommended &= at > 0;
                one.message = with_reason(one.message, Some(&why.to_string()));
                for own in
                    findings.loops.iter_mut().filter(|own| own.fix.as_ref().is_some_and(|fix| fix.is_same(proposal)))
                {
                    own.fix = None;
                    own.pragma.is_some().then(|| own.withdraw(Obstacle::NoPlace(NoPlace::Rejected)));
                }
            }
            one.with_fixes(fixes)
        };
        diagnostics.into_iter().map(review).collect()
    }
}
