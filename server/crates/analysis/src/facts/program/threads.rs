//! Asks many questions of a program at once. Its facts are cached without locks, so each thread finds its own.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Builder;

use parlens_syntax::STACK_BYTES;

use super::Program;

/// More threads, or more units, would spend their gain on finding and keeping the same facts.
const MOST_THREADS: usize = 4;
const MOST_UNITS: usize = 500;

impl<'a> Program<'a> {
    /// The answer for each item, in order. `answer` is given a program and its share of the items.
    pub(crate) fn on_threads<I: Sync, T: Send>(
        &self,
        items: &[I],
        answer: impl Fn(&Program<'a>, &mut dyn Iterator<Item = &I>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let (members, next) = (self.members(), AtomicUsize::new(0));
        let threads = rayon::current_num_threads().min(MOST_THREADS).min(items.len() / 2);
        if threads < 2 || members.len() > MOST_UNITS {
            return answer(self, &mut items.iter());
        }
        let share = |program: &Program<'a>| {
            let mut places = Vec::new();
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let answers = answer(program, &mut taken.map_while(|at| items.get(at).inspect(|_| places.push(at))));
            Vec::from_iter(places.into_iter().zip(answers))
        };
        let mut all = std::thread::scope(|scope| {
            let start =
                |_| Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || share(&Program::new(members))).ok();
            let others = Vec::from_iter((1..threads).filter_map(start));
            let own = share(self);
            Vec::from_iter(
                own.into_iter().chain(
                    others.into_iter().flat_map(|other| other.join().unwrap_or_else(|fault| resume_unwind(fault))),
                ),
            )
        });
        all.sort_by_key(|own| own.0);
        all.into_iter().map(|own| own.1).collect()
    }
}
