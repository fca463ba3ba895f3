//! Hands the recorder to the thread that started the program, for one hook at a time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};

use crate::own::this_thread;
use crate::recorder::Recorder;

/// The recorded thread, except while a hook runs: a signal handler finds none.
static OWNER: AtomicUsize = AtomicUsize::new(0);
/// In place of the owner while that is in a team.
const RESTING: usize = 1;
static RECORDER: AtomicPtr<Recorder> = AtomicPtr::new(std::ptr::null_mut());

pub fn install(recorder: Recorder) {
    RECORDER.store(Box::leak(Box::new(recorder)), Relaxed);
    give_back();
}

#[inline(always)]
fn take() -> Option<&'static mut Recorder> {
    (OWNER.load(Relaxed) == this_thread()).then(|| {
        OWNER.store(0, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the recorder was leaked before there was an owner, and has none until it is given back.
        unsafe { &mut *RECORDER.load(Relaxed) }
    })
}

/// Takes the recorder while it rests, for whichever thread asks first.
fn take_resting() -> Option<&'static mut Recorder> {
    // SAFETY: as in `take`.
    OWNER.compare_exchange(RESTING, 0, SeqCst, Relaxed).ok().map(|_| unsafe { &mut *RECORDER.load(Relaxed) })
}

/// Takes the recorder at the end of the process, which any thread of a team may bring about.
pub fn take_for_good() -> Option<&'static mut Recorder> {
    take().or_else(take_resting)
}

#[inline(always)]
fn give_back() {
    compiler_fence(SeqCst);
    OWNER.store(this_thread(), Relaxed);
}

#[inline(always)]
pub fn with_recorder<T>(act: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let result = act(take()?);
    give_back();
    Some(result)
}

/// Lets the recorder rest while its thread is in a team. Tells whether this is that thread.
pub fn suspend() -> bool {
    take().map(Recorder::rest).inspect(|()| OWNER.store(RESTING, SeqCst)).is_some()
}

pub fn resume() {
    if let Some(recorder) = take_resting() {
        recorder.wake();
        give_back();
    }
}
