//! The hooks around OpenMP's constructs and the libraries' locks, as `include/probe.h` declares them.

use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::books::{DETECTOR, IS_CHECKING, locked, with_books};
use super::order::{DEPENDS_EXCLUSIVELY, Strand};
use super::races::{ATOMIC, ORDERED, PINNED};
use super::worker::{Member, Team, Worker, with_worker};
use crate::counters::WATCHING;
use crate::first;
use crate::own::add;

fn nanoseconds(since: Instant) -> u64 {
    since.elapsed().as_nanos() as u64
}

/// Before a region. The recorder rests until its end.
#[unsafe(no_mangle)]
extern "C" fn __parlens_fork(site: u32) -> Option<Box<Team>> {
    with_worker(|worker| {
        // The order within an inner team is not followed.
        worker.stop_checking();
        let has_suspended = worker.members.is_empty() && first::suspend();
        let (is_checked, is_milestone) = worker.wants_check(site, has_suspended);
        if has_suspended {
            IS_CHECKING.store(is_checked, Relaxed);
            WATCHING.store(is_checked.into(), Relaxed);
        }
        let (current, operations, checked) = (worker.own.current.load(Relaxed), AtomicU64::new(0), AtomicU64::new(0));
        Box::new(Team {
            site,
            start: Instant::now(),
            current,
            is_checked,
            is_milestone,
            operations,
            checked,
            has_suspended,
            shared: Default::default(),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_join(team: &mut Option<Box<Team>>) {
    let Some(team) = team.take() else { return };
    with_worker(|worker| add(&worker.own.operations, team.operations.load(Relaxed)));
    if team.is_checked {
        IS_CHECKING.store(false, Relaxed);
        with_books(|books| {
            locked(&DETECTOR).iter_mut().for_each(|detector| books.collect(detector));
            let region = books.regions.entry(team.site).or_default();
            region.checked += team.checked.load(Relaxed);
            region.is_exhausted = team.checked.load(Relaxed) == 0 || region.is_exhausted;
        });
    }
    team.has_suspended.then(first::resume);
}

/// A thread begins its part of a region. The team outlives that.
#[unsafe(no_mangle)]
extern "C" fn __parlens_arrive(team: Option<&'static Team>, number: c_int, size: c_int, stack_top: usize) {
    let Some(team) = team else { return };
    with_worker(|worker| {
        let (own, began) = (worker.own, Instant::now());
        let (operations_at_entry, current_at_entry) = (own.operations.load(Relaxed), own.current.load(Relaxed));
        own.current.store(team.current, Relaxed);
        if worker.members.is_empty() {
            // A team of one has no other thread that could take a part.
            own.is_marked.store((size == 1).into(), Relaxed);
            (worker.strand, worker.part, worker.lowest, worker.interval) =
                (number as Strand, 0, usize::MAX, worker.interval.wrapping_add(1));
            (worker.checked, worker.passed, worker.lockings) = (0, 0, 0);
            worker.locks.clear();
        }
        let (number, size, loops) = (number as u16, size as u32, Vec::new());
        worker.members.push(Member {
            team,
            number,
            size,
            phase: 1,
            shares: 0,
            operations_at_entry,
            current_at_entry,
            began,
            waits: [0; 2],
            loops,
            stack_top,
        });
    });
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_depart(team: Option<&Team>) {
    let depart = |worker: &mut Worker| {
        worker.flush();
        let member = worker.members.pop()?;
        let (team, operations) =
            (member.team, worker.own.operations.load(Relaxed).saturating_sub(member.operations_at_entry));
        worker.own.current.store(member.current_at_entry, Relaxed);
        team.checked.fetch_add(std::mem::take(&mut worker.checked), Relaxed);
        if member.number != 0 {
            team.operations.fetch_add(operations, Relaxed);
            worker.lent += operations;
        }
        let times =
            [nanoseconds(team.start), (member.began - team.start).as_nanos() as u64, member.waits[0], member.waits[1]];
        with_books(|books| {
            let region = books.regions.entry(team.site).or_default();
            (region.threads, region.operations) =
                (region.threads.max(member.size.into()), region.operations + operations);
            region.times.iter_mut().zip(times).for_each(|(all, own)| *all += own);
            for (site, operations, span) in member.loops {
                let all = region.loops.entry(site).or_default();
                *all = (all.0 + operations, all.1 + span);
            }
            worker.exclusions.drain().for_each(|(site, count)| *region.exclusions.entry(site).or_default() += count);
        });
        Some(())
    };
    team.map(|_| with_worker(depart));
}

/// Before a barrier or a lock.
#[unsafe(no_mangle)]
extern "C" fn __parlens_wait() {
    with_worker(|worker| {
        worker.flush();
        worker.waits_since = (!worker.members.is_empty()).then(Instant::now);
    });
}

fn end_wait(worker: &mut Worker, kind: usize) {
    if let Some((since, member)) = worker.waits_since.take().zip(worker.members.last_mut()) {
        member.waits[kind] += nanoseconds(since);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_passed_barrier() {
    with_worker(|worker| {
        end_wait(worker, 0);
        worker.members.last_mut().into_iter().for_each(|member| member.phase += 1);
        worker.interval = worker.interval.wrapping_add(1);
    });
}

/// The loop that was entered last is shared out, statically or not. `chunk` iterations stay together, or any number if that is 0.
#[unsafe(no_mangle)]
extern "C" fn __parlens_share(depth: u32, site: u32, is_static: c_int, chunk: u64) {
    if depth & super::ON_WORKER != 0 {
        with_worker(|worker| worker.share(site, if is_static != 0 { PINNED } else { 0 }, chunk));
    }
}

/// A section or a `single` begins, or with 0 ends.
#[unsafe(no_mangle)]
extern "C" fn __parlens_part(begins: c_int) {
    with_worker(|worker| if begins != 0 { worker.next_part(0) } else { worker.part = 0 });
}

/// Counts the inner loop of a collapsed nest, or a `taskloop`.
#[unsafe(no_mangle)]
extern "C" fn __parlens_counted(id: u32, executions: u64, iterations: u64, operations: u64, caller: u32) {
    with_worker(|worker| worker.count(id, [executions, iterations, operations], caller));
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_acquired(lock: usize, is_read: c_int, site: u32) {
    with_worker(|worker| {
        end_wait(worker, 1);
        if site != u32::MAX && !worker.members.is_empty() {
            *worker.exclusions.entry(site).or_default() += 1;
        }
        if worker.is_checking() {
            (worker.part == 0 || lock == ORDERED).then(|| worker.mark());
            worker.with_order(
                |order, strand| if lock == ORDERED { order.pass_unknown(strand) } else { order.acquire(strand, lock) },
            );
            worker.locks.push((lock, is_read != 0));
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_releasing(lock: usize) {
    with_worker(|worker| {
        // A lock that another part took is a signal.
        worker.locks.iter().all(|own| own.0 != lock).then(|| worker.mark());
        let written = std::mem::take(&mut worker.written);
        worker.with_order(|order, strand| {
            if lock == ORDERED { order.pass_unknown(strand) } else { order.release(strand, lock, &written) }
        });
        worker.locks.iter().rposition(|own| own.0 == lock).map(|at| worker.locks.remove(at));
        worker.written = written;
        worker.written.retain(|_| !worker.locks.is_empty());
    });
}

/// Before an atomic access, which may write, or after one whose value is used.
#[unsafe(no_mangle)]
extern "C" fn __parlens_atomic(address: usize, size: usize, site: u32, write: c_int, construct: u32) {
    with_worker(|worker| {
        let is_after = construct == u32::MAX;
        if !is_after && !worker.members.is_empty() {
            *worker.exclusions.entry(construct).or_default() += 1;
        }
        if !worker.is_checking() {
            return;
        }
        if is_after {
            worker.mark();
            worker.with_order(|order, strand| order.read(strand, address, address));
        } else {
            worker.flush();
            worker.locks.push((ATOMIC, false));
            let held = worker.written.len();
            worker.access(address, size, site, write != 0, false);
            worker.with_order(|order, strand| (write != 0).then(|| order.signal(strand, address)));
            worker.locks.pop();
            worker.written.truncate(held);
        }
    });
}

/// Before and after what may order threads in a way that is not modelled.
#[unsafe(no_mangle)]
extern "C" fn __parlens_unknown_order(_: *const c_int) -> c_int {
    if IS_CHECKING.load(Relaxed) {
        with_worker(|worker| {
            worker.mark();
            worker.with_order(|order, strand| order.pass_unknown(strand));
        });
    }
    0
}

/// Makes a task, and gives its number. 0 if it is not followed.
#[unsafe(no_mangle)]
extern "C" fn __parlens_spawn(is_deferred: c_int, is_final: c_int) -> u32 {
    let spawn = |worker: &mut Worker| {
        let is_alone = worker.members.last()?.size == 1;
        worker.with_detector(|detector, strand| {
            let child = detector.order.spawn(strand);
            detector.is_paused = child.is_none();
            let task = detector.order.task(child?);
            (task.is_undeferred, task.is_final) =
                (task.is_undeferred || is_deferred == 0 || is_alone, task.is_final || is_final != 0);
            child
        })?
    };
    with_worker(spawn).flatten().map_or(0, u32::from)
}

fn with_task(task: u32, act: impl FnOnce(&mut super::order::Order, Strand, Strand)) {
    let is_known = |count: usize| task != 0 && (task as usize) < count;
    with_worker(|worker| {
        worker.with_order(|order, strand| is_known(order.tasks.len()).then(|| act(order, strand, task as Strand)))
    });
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_depend(task: u32, kind: u32, address: usize) {
    with_task(task, |order, _, task| order.depend(task, kind, address));
}

/// After the construct of a task. One that only stands for a `taskwait` with dependences is never resumed.
#[unsafe(no_mangle)]
extern "C" fn __parlens_spawned(task: u32) {
    with_task(task, |order, strand, task| {
        if order.task(task).is_undeferred {
            order.begin(task);
            order.follow(strand, task);
        }
    });
}

/// Makes a task of a `taskloop`, whose parent is the task that stands for the whole loop.
#[unsafe(no_mangle)]
extern "C" fn __parlens_split(whole: u32) -> u32 {
    let split = |worker: &mut Worker| {
        worker.with_detector(|detector, _| {
            let child = (whole != 0 && (whole as usize) < detector.order.tasks.len())
                .then(|| detector.order.split(whole as Strand))
                .flatten();
            detector.is_paused = child.is_none();
            child
        })?
    };
    with_worker(split).flatten().map_or(0, u32::from)
}

/// A strand with its part, its locks, and the start of its wait.
type Suspended = (Strand, u32, Vec<super::races::Held>, Option<Instant>);

/// `struct __parlens_turn`: what a thread was doing before it took up a task.
#[repr(C)]
struct Turn {
    outer: Option<Box<Suspended>>,
    stack_top: usize,
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_resume(task: u32, stack_top: usize) -> Turn {
    let resume = |worker: &mut Worker| {
        worker.members.last()?;
        // A task is no part of the wait in which it runs.
        let was_waiting = worker.waits_since;
        end_wait(worker, 0);
        worker.forget_stack(stack_top);
        let begun = worker.with_detector(|detector, _| {
            detector.is_paused |= task == 0 || task as usize >= detector.order.tasks.len();
            (!detector.is_paused).then(|| detector.order.begin(task as Strand))?;
            let own = detector.order.task(task as Strand);
            Some((
                own.is_undeferred,
                Vec::from_iter(
                    own.dependences.iter().filter(|own| own.0 == DEPENDS_EXCLUSIVELY).map(|own| (own.1, false)),
                ),
            ))
        });
        let outer = Box::new((worker.strand, std::mem::take(&mut worker.part), worker.locks.clone(), was_waiting));
        if let Some((is_undeferred, exclusive)) = begun.flatten() {
            worker.strand = task as Strand;
            worker.locks.retain(|_| is_undeferred);
            worker.locks.extend(exclusive);
        }
        Some(outer)
    };
    Turn { outer: with_worker(resume).flatten(), stack_top }
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_suspend(turn: &mut Turn) {
    let Some(outer) = turn.outer.take() else { return };
    with_worker(|worker| {
        worker.forget_stack(turn.stack_top);
        worker.flush();
        (worker.strand, worker.part, worker.locks, worker.waits_since) =
            (outer.0, outer.1, outer.2, outer.3.map(|_| Instant::now()));
    });
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_awaited_children() {
    with_worker(|worker| worker.with_order(|order, strand| order.await_children(strand)));
}

/// Gives the number of the first task of a group.
#[unsafe(no_mangle)]
extern "C" fn __parlens_open_group() -> u32 {
    with_worker(|worker| worker.with_order(|order, _| order.tasks.len() as u32)).flatten().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn __parlens_close_group(first: u32) {
    with_worker(|worker| worker.with_order(|order, strand| order.await_group(strand, first as usize)));
}
