//! The order that a program guarantees between two barriers, as vector clocks over its threads and tasks.
//!
//! That one thread happened to take a lock before another orders nothing. A release comes before a later acquisition only if
//! the lock was known to be taken already, or if the later holder reads what the earlier one wrote, as in the
//! causally-precedes relation of Smaragdakis et al. (2012).

use rustc_hash::{FxHashMap, FxHashSet};

/// A thread's implicit task, by the thread's number, or an explicit task.
pub type Strand = u16;
/// The threads and tasks that are followed between two barriers.
const MOST_STRANDS: usize = 2048;
/// How many written words and finished sections a lock remembers.
const MOST_WORDS: usize = 4096;
const MOST_SECTIONS: usize = 16;

#[derive(Clone, Default)]
pub struct Clock(Vec<u32>);

impl Clock {
    pub fn of(&self, strand: Strand) -> u32 {
        self.0.get(usize::from(strand)).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    fn tick(&mut self, strand: Strand) {
        self.0.resize(self.0.len().max(usize::from(strand) + 1), 0);
        self.0[usize::from(strand)] += 1;
    }
}

/// The kinds of a `depend` clause, as `probe.h` numbers them.
pub const DEPENDS_OUT: u32 = 1;
pub const DEPENDS_EXCLUSIVELY: u32 = 3;

#[derive(Default)]
pub struct Task {
    pub clock: Clock,
    parent: Option<Strand>,
    /// Each item's kind and address. Address 0 stands for any.
    pub dependences: Vec<(u32, usize)>,
    follows: Vec<Strand>,
    /// The children that it has not waited for, and those that have dependences.
    children: Vec<Strand>,
    dependent: Vec<Strand>,
    pub is_final: bool,
    pub is_undeferred: bool,
}

#[derive(Default)]
struct Lock {
    /// Who took it and when, if that was since the last barrier.
    holders: Vec<(Strand, u32)>,
    /// Those of its latest sections, each with the clock at its end.
    sections: Vec<(Option<(Strand, u32)>, Clock)>,
    /// The clocks of the sections that wrote, and the words that they wrote.
    signal: Clock,
    words: FxHashSet<usize>,
}

#[derive(Default)]
pub struct Order {
    pub tasks: Vec<Task>,
    locks: FxHashMap<usize, Lock>,
    /// What has passed through calls whose order is not modelled.
    unknown: Clock,
}

impl Order {
    /// Starts after a barrier.
    pub fn restart(&mut self, threads: usize) {
        self.tasks.clear();
        self.locks.clear();
        self.unknown = Clock::default();
        for strand in 0..threads.min(MOST_STRANDS) as Strand {
            self.tasks.push(Task::default());
            self.tick(strand);
        }
    }

    pub fn task(&mut self, strand: Strand) -> &mut Task {
        &mut self.tasks[usize::from(strand)]
    }

    fn tick(&mut self, strand: Strand) {
        self.task(strand).clock.tick(strand);
    }

    pub fn follow(&mut self, strand: Strand, earlier: Strand) {
        let clock = std::mem::take(&mut self.task(earlier).clock);
        self.task(strand).clock.join(&clock);
        self.task(earlier).clock = clock;
    }

    /// Makes a task. `None` if there are too many.
    pub fn spawn(&mut self, parent: Strand) -> Option<Strand> {
        let child = Some(self.tasks.len()).filter(|&count| count < MOST_STRANDS)? as Strand;
        let (clock, is_final) = (self.task(parent).clock.clone(), self.task(parent).is_final);
        self.tasks.push(Task { clock, parent: Some(parent), is_final, is_undeferred: is_final, ..Task::default() });
        self.task(parent).children.push(child);
        self.tick(parent);
        self.tick(child);
        Some(child)
    }

    /// Makes a task of a `taskloop`. It is a child of whoever made `whole`, and follows its siblings if none is deferred.
    pub fn split(&mut self, whole: Strand) -> Option<Strand> {
        let (child, parent) = (self.spawn(whole)?, self.task(whole).parent?);
        self.task(child).parent = Some(parent);
        self.task(parent).children.push(child);
        if self.task(whole).is_undeferred {
            self.task(child).follows =
                self.task(whole).children.iter().copied().filter(|&other| other != child).collect();
        }
        Some(child)
    }

    pub fn depend(&mut self, strand: Strand, kind: u32, address: usize) {
        let Some(parent) = self.task(strand).parent else { return };
        let conflicts = |&(other, at): &(u32, usize)| {
            (other != kind || kind == DEPENDS_OUT) && (at == address || at == 0 || address == 0)
        };
        let is_before =
            |&&other: &&Strand| other != strand && self.tasks[usize::from(other)].dependences.iter().any(conflicts);
        let earlier = Vec::from_iter(self.tasks[usize::from(parent)].dependent.iter().filter(is_before).copied());
        self.task(strand).follows.extend(earlier);
        self.task(strand).dependences.push((kind, address));
        if self.task(parent).dependent.last() != Some(&strand) {
            self.task(parent).dependent.push(strand);
        }
    }

    /// A task begins, so those that it depends on have ended.
    pub fn begin(&mut self, strand: Strand) {
        std::mem::take(&mut self.task(strand).follows).into_iter().for_each(|earlier| self.follow(strand, earlier));
    }

    pub fn await_children(&mut self, strand: Strand) {
        std::mem::take(&mut self.task(strand).children).into_iter().for_each(|child| self.follow(strand, child));
    }

    /// Follows its descendants from `first` on.
    pub fn await_group(&mut self, strand: Strand, first: usize) {
        for other in first as Strand..self.tasks.len() as Strand {
            let mut ancestors = std::iter::successors(self.tasks[usize::from(other)].parent, |&own| {
                self.tasks[usize::from(own)].parent
            });
            // The line of ancestors must reach the strand by a task of the group.
            if ancestors.find(|&own| own == strand || usize::from(own) < first) == Some(strand) {
                self.follow(strand, other);
            }
        }
    }

    pub fn acquire(&mut self, strand: Strand, lock: usize) {
        let (lock, clock) = (self.locks.entry(lock).or_default(), &mut self.tasks[usize::from(strand)].clock);
        for (taken, released) in &lock.sections {
            if taken.is_none_or(|(holder, time)| holder != strand && clock.of(holder) >= time) {
                clock.join(released);
            }
        }
        lock.holders.push((strand, clock.of(strand)));
    }

    /// `written` has the words that the section wrote.
    pub fn release(&mut self, strand: Strand, lock: usize, written: &[usize]) {
        let (lock, clock) = (self.locks.entry(lock).or_default(), &self.tasks[usize::from(strand)].clock);
        let taken = lock.holders.iter().rposition(|holder| holder.0 == strand).map(|at| lock.holders.remove(at));
        lock.sections.retain(|section| section.0.is_none_or(|own| own.0 != strand));
        if lock.sections.len() >= MOST_SECTIONS {
            lock.sections.iter().position(|section| section.0.is_some()).map(|oldest| lock.sections.remove(oldest));
        }
        lock.sections.push((taken, clock.clone()));
        if !written.is_empty() {
            lock.signal.join(clock);
            lock.words.extend(written.iter().take(MOST_WORDS.saturating_sub(lock.words.len())));
        }
        self.tick(strand);
    }

    /// A holder of a lock reads a word. Tells whether that is one which an earlier holder wrote.
    pub fn read(&mut self, strand: Strand, lock: usize, word: usize) -> bool {
        let written = self.locks.get(&lock).filter(|lock| lock.words.len() >= MOST_WORDS || lock.words.contains(&word));
        written.inspect(|lock| self.tasks[usize::from(strand)].clock.join(&lock.signal)).is_some()
    }

    /// An atomic store, which whoever reads it follows.
    pub fn signal(&mut self, strand: Strand, address: usize) {
        let lock = self.locks.entry(address).or_default();
        lock.signal.join(&self.tasks[usize::from(strand)].clock);
        lock.words.insert(address);
        self.tick(strand);
    }

    /// Follows all that has come here before, and lets all that comes later follow.
    pub fn pass_unknown(&mut self, strand: Strand) {
        self.unknown.join(&self.tasks[usize::from(strand)].clock);
        self.tasks[usize::from(strand)].clock.join(&self.unknown);
        self.tick(strand);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether thread 1 follows what thread 0 did first, after these steps.
    fn follows(steps: impl FnOnce(&mut Order)) -> bool {
        let mut order = Order::default();
        order.restart(2);
        steps(&mut order);
        order.task(1).clock.of(0) >= 1
    }

    #[test]
    fn a_lock_orders_only_a_reader_of_what_it_guards_or_one_who_had_to_wait() {
        let in_turn = |order: &mut Order| {
            order.acquire(0, 9);
            order.release(0, 9, &[5]);
            order.acquire(1, 9);
        };
        assert!(!follows(in_turn));
        assert!(!follows(|order| (in_turn(order), _ = order.read(1, 9, 6)).0));
        assert!(follows(|order| (in_turn(order), _ = order.read(1, 9, 5)).0));
        assert!(follows(|order| (order.release(0, 9, &[]), order.acquire(1, 9)).0), "it was held at the barrier");
    }

    #[test]
    fn a_taskwait_leaves_out_grandchildren_and_a_group_does_not() {
        let mut order = Order::default();
        order.restart(1);
        let child = order.spawn(0).unwrap();
        let grandchild = order.spawn(child).unwrap();
        order.await_children(0);
        assert_eq!([child, grandchild].map(|own| order.task(0).clock.of(own) > 0), [true, false]);
        order.await_group(0, 1);
        assert!(order.task(0).clock.of(grandchild) > 0);
    }
}
