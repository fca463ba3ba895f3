//! Model-checks the protocol's own source files under the C11 memory model, with `platform` swapped for loom's.
//! Each test names a history that must not happen, and also demands that the allowed outcomes were all reached.

#![allow(unsafe_code, dead_code)]

#[path = "../src/gate.rs"]
mod gate;
#[path = "../src/map.rs"]
mod map;
#[path = "../src/order.rs"]
mod order;
#[path = "model/platform.rs"]
mod platform;
#[path = "../src/read_set.rs"]
mod read_set;
#[path = "../src/stripes.rs"]
mod stripes;
#[path = "../src/transaction.rs"]
mod transaction;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use gate::{Gate, Pass};
use order::{Addition, Order, Speculation};
use stripes::{Owner, STRIPE_SHIFT, Stripes};
use transaction::{Conflict, Transaction};

const X: usize = 0;
const Y: usize = 1 << STRIPE_SHIFT;
/// Under the same lock as `X`.
const Z: usize = 2 << STRIPE_SHIFT;

/// A transaction between `start` and `finish`, which is all that its unsafe methods ask for in this model.
struct Attempt<'a>(&'a mut Transaction);

impl Attempt<'_> {
    fn read(&mut self, address: usize) -> Result<u64, Conflict> {
        // SAFETY: see the type.
        unsafe { self.0.read(address, 8) }
    }

    fn write(&mut self, address: usize, value: u64) -> Result<(), Conflict> {
        // SAFETY: see the type.
        unsafe { self.0.write(address, value, 8) }
    }

    /// Adds one to `X`, and returns the new value.
    fn increment(&mut self) -> Result<Option<u64>, Conflict> {
        let value = self.read(X)? + 1;
        self.write(X, value).map(|()| Some(value))
    }
}

/// One attempt, which returns the body's value if it commits. A body that returns `None` aborts itself.
fn attempt<T>(
    transaction: &mut Transaction,
    body: impl FnOnce(&mut Attempt) -> Result<Option<T>, Conflict>,
) -> Option<T> {
    transaction.start(|| {
        platform::fence(SeqCst);
        false
    });
    conclude(transaction, body)
}

fn conclude<T>(
    transaction: &mut Transaction,
    body: impl FnOnce(&mut Attempt) -> Result<Option<T>, Conflict>,
) -> Option<T> {
    // SAFETY: the attempt is under way.
    let outcome = body(&mut Attempt(transaction)).ok().flatten().filter(|_| unsafe { transaction.commit() }.is_ok());
    if outcome.is_none() {
        // SAFETY: the model's memory is always valid.
        unsafe { transaction.roll_back() };
    }
    transaction.finish();
    outcome
}

fn peek(address: usize) -> u64 {
    // SAFETY: the model's memory is always valid.
    unsafe { platform::load(address, 8) }
}

fn poke(address: usize, value: u64) {
    // SAFETY: the model's memory is always valid.
    unsafe { platform::store(address, value, 8) }
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// Explores the schedules with up to `preemptions` forced switches, and demands exactly the `expected` outcomes.
fn check<T: Ord + Debug + Send + 'static, const N: usize>(
    preemptions: usize,
    expected: [T; N],
    execution: impl Fn() -> T + Send + Sync + 'static,
) {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let outcomes = Arc::clone(&seen);
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let outcome = execution();
        outcomes.lock().unwrap().insert(outcome);
    });
    assert_eq!(*seen.lock().unwrap(), BTreeSet::from(expected));
}

fn race<A: 'static, B>(first: fn(&mut Transaction) -> A, second: fn(&mut Transaction) -> B) -> (A, B) {
    let stripes = leak(Stripes::new());
    let other = loom::thread::spawn(move || first(&mut Transaction::new(stripes, Owner(1))));
    let ours = second(&mut Transaction::new(stripes, Owner(2)));
    (other.join().unwrap(), ours)
}

fn write_both(transaction: &mut Transaction, value: u64, commit: bool) -> bool {
    attempt(transaction, |t| t.write(X, value).and_then(|()| t.write(Y, value)).map(|()| commit.then_some(())))
        .is_some()
}

/// What an attempt that goes no further has seen, so that doomed attempts are judged too.
fn read_both(transaction: &mut Transaction) -> Option<(u64, u64)> {
    let mut seen = None;
    attempt(transaction, |t| {
        seen = Some((t.read(Y)?, t.read(X)?));
        Ok(None::<()>)
    });
    seen
}

#[test]
fn no_increment_is_lost() {
    let increment = |transaction: &mut Transaction| attempt(transaction, |t| t.increment()).is_some();
    check(4, [(true, true, 2), (true, false, 1), (false, true, 1)], move || {
        let (first, second) = race(increment, increment);
        (first, second, peek(X))
    });
}

#[test]
fn a_reader_sees_all_of_a_commit_or_none() {
    check(4, [None, Some((0, 0)), Some((1, 1))], || race(|t| write_both(t, 1, true), read_both).1);
}

/// The two commits carry the same stamp unless the reader moves the clock between them.
#[test]
fn commits_that_share_a_tick_are_not_mixed() {
    check(3, [None, Some((0, 0)), Some((1, 1)), Some((2, 2))], || {
        race(|t| write_both(t, 1, true) && write_both(t, 2, true), read_both).1
    });
}

#[test]
fn an_undone_value_is_never_seen() {
    check(4, [None, Some((0, 0))], || race(|t| write_both(t, 1, false), read_both).1);
}

/// The stamp on `Z` makes the reader move the clock while the writer is reading it.
#[test]
fn a_snapshot_extended_during_a_commit_stays_consistent() {
    check(3, [None, Some((1, 0, 0)), Some((1, 2, 2))], || {
        let stripes = leak(Stripes::new());
        let mut writer = Transaction::new(stripes, Owner(1));
        attempt(&mut writer, |t| t.write(Z, 1).map(Some));
        let reader = loom::thread::spawn(move || {
            attempt(&mut Transaction::new(stripes, Owner(2)), |t| Ok(Some((t.read(Z)?, t.read(Y)?, t.read(X)?))))
        });
        write_both(&mut writer, 2, true);
        reader.join().unwrap()
    });
}

#[test]
fn a_third_thread_moving_the_clock_exposes_no_half_commit() {
    check(2, [None, Some((0, 0)), Some((1, 1))], || {
        let stripes = leak(Stripes::new());
        let reader = loom::thread::spawn(|| read_both(&mut Transaction::new(stripes, Owner(2))));
        let third = loom::thread::spawn(|| stripes.advance_to(1));
        write_both(&mut Transaction::new(stripes, Owner(1)), 1, true);
        third.join().unwrap();
        reader.join().unwrap()
    });
}

#[test]
fn write_skew_is_refused() {
    fn copy(transaction: &mut Transaction, from: usize, to: usize) {
        attempt(transaction, |t| t.read(from).and_then(|value| t.write(to, value + 1)).map(Some));
    }
    check(4, [(0, 0), (0, 1), (1, 0), (1, 2), (2, 1)], || {
        race(|t| copy(t, X, Y), |t| copy(t, Y, X));
        (peek(X), peek(Y))
    });
}

#[test]
fn an_abort_does_not_undo_a_neighbour_under_the_same_lock() {
    check(4, [(true, 0, 1), (false, 0, 0)], || {
        let (_, committed) = race(
            |t| attempt(t, |t| t.write(X, 1).map(|()| None::<()>)),
            |t| attempt(t, |t| t.write(Z, 1).map(Some)).is_some(),
        );
        (committed, peek(X), peek(Z))
    });
}

/// An attempt as `Thread` makes it: through the gate, and without locks if it is alone.
fn gated<T>(
    pass: &mut Pass,
    stripes: &'static Stripes,
    enter: fn(&mut Pass),
    body: impl FnOnce(&mut Attempt) -> Result<Option<T>, Conflict>,
) -> Option<T> {
    let mut transaction = Transaction::new(stripes, pass.owner());
    transaction.start(|| {
        enter(pass);
        pass.is_alone()
    });
    let outcome = conclude(&mut transaction, body);
    pass.leave();
    outcome
}

#[test]
fn an_exclusive_attempt_always_commits_and_overlaps_no_other() {
    for rival in [Pass::enter, Pass::enter_exclusively] {
        check(3, [(Some(1), Some(2)), (Some(2), Some(1))], move || {
            let (stripes, gate) = (leak(Stripes::new()), leak(Gate::new()));
            let (mut ours, mut theirs) = (gate.join().unwrap(), gate.join().unwrap());
            let other = loom::thread::spawn(move || gated(&mut theirs, stripes, rival, |t| t.increment()));
            (gated(&mut ours, stripes, Pass::enter_exclusively, |t| t.increment()), other.join().unwrap())
        });
    }
}

#[test]
fn a_thread_that_joins_waits_for_one_running_without_locks() {
    check(3, [(Some(1), Some(2)), (Some(2), Some(1)), (Some(1), None), (None, Some(1))], || {
        let (stripes, gate) = (leak(Stripes::new()), leak(Gate::new()));
        let mut ours = gate.join().unwrap();
        let other = loom::thread::spawn(|| gated(&mut gate.join().unwrap(), stripes, Pass::enter, |t| t.increment()));
        (gated(&mut ours, stripes, Pass::enter, |t| t.increment()), other.join().unwrap())
    });
}

/// `X` says that `Y` has been taken private. Reclamation rests on the same wait.
#[test]
fn after_quiescing_no_attempt_touches_privatised_data() {
    check(3, [7], || {
        let (stripes, gate) = (leak(Stripes::new()), leak(Gate::new()));
        let (mut ours, mut theirs) = (gate.join().unwrap(), gate.join().unwrap());
        let other =
            loom::thread::spawn(move || {
                gated(&mut theirs, stripes, Pass::enter, |t| {
                    if t.read(X)? == 0 { t.write(Y, 1).map(Some) } else { Ok(None) }
                })
            });
        gated(&mut ours, stripes, Pass::enter, |t| t.write(X, 1).map(Some)).unwrap();
        gate.quiesce();
        poke(Y, 7);
        other.join().unwrap();
        peek(Y)
    });
}

/// An ordered transaction's view of memory: its speculation, or memory itself once it has its turn.
struct Ordered(Option<Speculation>);

impl Ordered {
    fn read(&mut self, address: usize) -> u64 {
        let loaded = peek(address);
        self.0.as_mut().map_or(loaded, |ahead| ahead.read(address, 8, loaded))
    }

    fn write(&mut self, address: usize, value: u64) {
        self.0.as_mut().map_or_else(|| poke(address, value), |ahead| ahead.write(address, 8, value));
    }

    fn add(&mut self, address: usize, bits: u64) {
        let addition = Addition { address, bits, size: 8, is_real: false };
        // SAFETY: the model's memory is always valid.
        self.0.as_mut().map_or_else(|| unsafe { addition.apply() }, |ahead| ahead.add(addition));
    }
}

/// Runs `count` iterations on two threads as `Turn` does, and gives how many were run again.
fn in_order(count: u64, iteration: fn(u64, &mut Ordered)) -> usize {
    let order = leak(Order::new());
    platform::stripe_table();
    let work = move || {
        let tickets = std::iter::repeat_with(|| order.take()).take_while(|&ticket| ticket < count);
        let is_repeated = |&ticket: &u64| {
            let mut view = Ordered((!order.has_reached(ticket)).then(Speculation::default));
            iteration(ticket, &mut view);
            platform::wait_until(|| order.has_reached(ticket));
            // SAFETY: it is the ticket's turn.
            let is_stale = view.0.is_some_and(|ahead| unsafe { ahead.stands().then(|| ahead.write_back()).is_none() });
            if is_stale {
                iteration(ticket, &mut Ordered(None));
            }
            order.pass_on(ticket);
            is_stale
        };
        tickets.filter(is_repeated).count()
    };
    let other = loom::thread::spawn(work);
    work() + other.join().unwrap()
}

/// The steps do not commute, and each leaves `X` for a moment with a value that no later one may keep.
#[test]
fn ordered_transactions_give_the_sequential_result() {
    check(2, [(123, 13, false), (123, 13, true)], || {
        let repeated = in_order(3, |ticket, t| {
            let old = t.read(X);
            t.write(X, 999);
            t.add(Y, old);
            t.write(X, old * 10 + ticket + 1);
        });
        (peek(X), peek(Y), repeated > 0)
    });
}

#[test]
fn ordered_writes_and_additions_alone_never_conflict() {
    check(3, [(2, 3, 0)], || {
        let repeated = in_order(2, |ticket, t| {
            t.write(X, ticket + 1);
            let own = t.read(X);
            t.add(Y, own);
        });
        (peek(X), peek(Y), repeated)
    });
}
