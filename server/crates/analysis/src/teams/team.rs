//! Walks a region once for each thread, and again while that shows more shared memory to change.

use std::rc::Rc;

use parlens_syntax::Node;
use parlens_syntax::ir::{Stmt, StmtKind};

use super::pairs::Rivalry;
use super::record::Context;
use super::value::{DOUBT, GUESS, THREAD};
use super::walker::{FUEL, TEAM, Team, Thread, Walker};
use crate::facts::openmp::{Directive, last_operator};

/// How many threads of a large team are walked, and how often all of them may be.
const WALKED: i128 = 4;
const PASSES: usize = 4;

impl<'a> Walker<'_, 'a> {
    /// The size of a directive's team, and whether the program fixes that. `None` if it may well be one thread.
    fn team_size(&mut self, directive: &Directive<'a>) -> Option<(i128, bool)> {
        let at = directive.pragma.before;
        if !directive.starts_team() {
            return Some((1, true));
        } else if let Some(test) = directive.condition("parallel") {
            let value = self.clause_value(test, at);
            // A threshold is passed by some input.
            let is_threshold = last_operator(test).is_some_and(|(_, op)| op.is_comparison() && op.mirrored() != op);
            (value.constant().is_some_and(|holds| holds != 0) || (is_threshold && value.taint & GUESS != 0))
                .then_some(())?;
        }
        let asked = directive
            .clause(if directive.is("parallel") { "num_threads" } else { "num_teams" })
            .map(|count| self.clause_value(count, at));
        let size = match asked {
            Some(count) => {
                count.constant().filter(|_| count.taint & GUESS == 0).map_or((2, false), |size| (size, true))
            }
            None => (self.survey.team_size.unwrap_or(TEAM), false),
        };
        Some(size).filter(|size| size.0 > 1)
    }

    fn walk_team(
        &mut self,
        directive: &Directive<'a>,
        rest: &[Directive<'a>],
        stmt: &'a Stmt,
        (size, is_fixed): (i128, bool),
    ) {
        let kept = (self.memory.clone(), self.context.clone(), self.fuel, self.choices, self.item);
        let (is_league, frames) = (!directive.is("parallel"), self.frames.len());
        let has_labels = Node::Stmt(stmt).any_stmt(&|inner| matches!(inner.kind, StmtKind::Label(..)));
        self.team = Some(Team { size, is_fixed, is_league, frames, ..Team::default() });
        for _ in 0..PASSES {
            let (mut points, mut phases, mut parents) = (Vec::new(), Vec::new(), Vec::new());
            for number in 0..size.min(WALKED) as usize {
                let Some(team) = self.team.as_mut().filter(|team| number < 2 || team.tells_threads_apart || is_fixed)
                else {
                    break;
                };
                team.thread = Thread { number, ..Thread::default() };
                let doubt = if has_labels { DOUBT | THREAD } else { 0 };
                self.context = Rc::new(Context { clock: vec![1], doubt, is_alone: size == 1, ..Context::default() });
                (self.memory, self.fuel, self.choices, self.item) = (kept.0.clone(), FUEL, 0, None);
                let bound = self.frame().bound.clone();
                self.privatise(directive, stmt);
                self.masked(directive, rest, stmt);
                self.frame().bound = bound;
                let thread = self.team.as_mut().map(|team| std::mem::take(&mut team.thread)).unwrap_or_default();
                phases.extend((self.fuel > 0).then_some(thread.phase));
                points.push(thread.points);
                parents.push(Vec::from_iter(thread.tasks.iter().map(|task| task.parent)));
            }
            let Some(mut team) = self.team.take() else { break };
            let is_written = |&(object, offset): &_| {
                team.written.contains(&(object, None)) || team.written.contains(&(object, Some(offset)))
            };
            if team.trusted.iter().any(is_written) || team.written.len() > team.known_writes && team.has_locked_reads {
                let Team { guesses, written, .. } = team;
                self.team = Some(Team {
                    size,
                    is_fixed,
                    is_league,
                    frames,
                    guesses,
                    known_writes: written.len(),
                    written,
                    ..Team::default()
                });
                continue;
            }
            // Threads that pass different numbers of barriers were not understood.
            if phases.windows(2).all(|pair| pair[0] == pair[1]) {
                let rivalry = Rivalry {
                    walker: self,
                    team: &team,
                    points: &points,
                    parents: &parents,
                    region: self.within(stmt),
                };
                let (races, calls) = (rivalry.races(), rivalry.calls());
                (team.faults.races, team.faults.calls) = (races, calls);
            }
            self.faults.absorb(team.faults);
            break;
        }
        self.team = None;
        (self.memory, self.context, self.fuel, self.choices, self.item) = kept;
    }

    /// A directive that starts a team, or a `simd` outside any.
    pub(super) fn region(&mut self, directive: &Directive<'a>, rest: &[Directive<'a>], stmt: &'a Stmt) {
        if self.team.is_some() {
            // An inner team's own races are found when its function is the root. Here it stands for its outer thread.
            let entry = self.context.clone();
            let own = self.change();
            (own.is_alone, own.is_divergent) = (true, true);
            let shadowed = self.privatise(directive, stmt);
            self.masked(directive, rest, stmt);
            self.unshadow(shadowed);
            self.copy_out(directive, stmt);
            return self.resume(&entry);
        }
        if let Some(size) = self.team_size(directive) {
            self.walk_team(directive, rest, stmt, size);
        }
        self.forget_changes(Node::Stmt(stmt), false);
        let inside = parlens_syntax::TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
        let inner = self.unit().pragmas_within(inside).iter().filter_map(Directive::parse);
        if rest.iter().any(Directive::starts_team) || inner.into_iter().any(|own| own.starts_team()) {
            self.directed(rest, stmt);
        }
    }
}
