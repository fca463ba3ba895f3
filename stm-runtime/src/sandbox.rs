//! Contains an attempt that runs ahead of its turn. What it has read may be a state that the sequential program never
//! shows it, so it may fault, overflow its stack, or never end. A signal handler then sends it back to its begin.
//!
//! The handlers are installed while some thread is in an ordered loop. A signal that is not theirs goes to the
//! program's own handler, or has its default effect.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::order::{Order, Speculation};

/// Asks an attempt whose turn has come whether it still stands. By default it is ignored, so a late one does no harm.
const NUDGE: c_int = libc::SIGURG;
const SIGNALS: [c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, NUDGE];
const SIGNAL_STACK: usize = 64 << 10;

/// The header's function that abandons an attempt and jumps to its begin.
pub type Rescue = unsafe extern "C" fn(*mut c_void);

/// What a handler needs to judge the attempt that it has interrupted, and to end it.
#[derive(Clone, Copy)]
pub struct Exposure {
    pub order: *const Order,
    pub ticket: u64,
    pub speculation: *const Speculation,
    pub rescue: Rescue,
    pub descriptor: *mut c_void,
    /// The stack pointer at the begin.
    pub stack: usize,
}

thread_local! {
    static ATTEMPT: Cell<Option<Exposure>> = const { Cell::new(None) };
    /// The program's own code is running ahead of its turn, so that the attempt can be ended at any instruction.
    static IS_EXPOSED: Cell<bool> = const { Cell::new(false) };
}

/// The threads that are in an ordered loop, each with the address of its order.
static THREADS: Mutex<Vec<(libc::pthread_t, usize)>> = Mutex::new(Vec::new());
/// The program's own actions for `SIGNALS`. The array is never freed, since a handler may be reading it.
static REPLACED: AtomicPtr<[libc::sigaction; SIGNALS.len()]> = AtomicPtr::new(ptr::null_mut());

fn threads() -> MutexGuard<'static, Vec<(libc::pthread_t, usize)>> {
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn prepare(attempt: Exposure) {
    ATTEMPT.set(Some(attempt));
}

#[inline(always)]
pub fn expose(is_exposed: bool) {
    compiler_fence(Ordering::SeqCst);
    IS_EXPOSED.set(is_exposed);
    compiler_fence(Ordering::SeqCst);
}

/// Signals the other threads of a loop, one of which is overdue.
pub fn nudge(order: &Order) {
    // SAFETY: a thread leaves the list before it can end.
    unsafe {
        let others =
            |&&(thread, own): &&(_, usize)| own == ptr::from_ref(order).addr() && thread != libc::pthread_self();
        threads().iter().filter(others).for_each(|other| _ = libc::pthread_kill(other.0, NUDGE));
    }
}

/// Makes the interrupted thread go on in `rescue`, below the frame of its begin. Returning from the handler, rather
/// than jumping out of it, keeps the thread's signal mask and floating-point modes.
fn divert(context: &mut libc::ucontext_t, attempt: Exposure) {
    const RED_ZONE: usize = 256;
    let (machine, stack) = (&mut context.uc_mcontext, (attempt.stack - RED_ZONE) & !15);
    #[cfg(target_arch = "x86_64")]
    {
        machine.gregs[libc::REG_RSP as usize] = stack as i64 - 8;
        machine.gregs[libc::REG_RIP as usize] = attempt.rescue as usize as i64;
        machine.gregs[libc::REG_RDI as usize] = attempt.descriptor as i64;
        // SAFETY: the kernel gives null or the saved state. A function expects the x87 stack to be empty.
        if let Some(registers) = unsafe { machine.fpregs.as_mut() } {
            registers.ftw = 0;
        }
    }
    #[cfg(target_arch = "aarch64")]
    {
        (machine.sp, machine.pc) = (stack as u64, attempt.rescue as usize as u64);
        machine.regs[0] = attempt.descriptor as u64;
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info` and `context`. An exposed attempt is outside the library, so its
    // speculation is whole, and its order outlives it.
    unsafe {
        let is_fault = signal != NUDGE && (*info).si_code > 0;
        let is_nudge = signal == NUDGE && (*info).si_code == libc::SI_TKILL && (*info).si_pid() == libc::getpid();
        if let Some(attempt) = ATTEMPT.get().filter(|_| IS_EXPOSED.get()) {
            let is_stale = || (*attempt.order).has_reached(attempt.ticket) && !(*attempt.speculation).stands();
            if is_fault || is_nudge && is_stale() {
                expose(false);
                return divert(&mut *context.cast(), attempt);
            }
        }
        let Some(at) = SIGNALS.iter().position(|&own| own == signal).filter(|_| !is_nudge) else { return };
        let own = (*REPLACED.load(Ordering::Acquire))[at];
        match own.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN if signal == NUDGE => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, &own, ptr::null_mut());
                // A fault comes again by itself.
                if !is_fault || signal == libc::SIGTRAP {
                    libc::raise(signal);
                }
            }
            handler => {
                if own.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                // One that takes only the number ignores the other two registers.
                std::mem::transmute::<usize, unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
        }
    }
}

/// A thread's stay in an ordered loop. Dropping it puts back what it changed.
pub struct Sandbox {
    mask: libc::sigset_t,
    /// The handlers' stack, unless the thread had one.
    stack: Option<Box<[MaybeUninit<u8>]>>,
}

impl Sandbox {
    pub fn enter(order: &Order) -> Self {
        let mut threads = threads();
        // SAFETY: zeros are valid for these C structs, every pointer is to one of them, and the handlers' stack lives
        // until it is switched off. `REPLACED` is written only while none of our handlers is installed.
        unsafe {
            if threads.is_empty() {
                if REPLACED.load(Ordering::Acquire).is_null() {
                    REPLACED.store(Box::into_raw(Box::new(zeroed())), Ordering::Release);
                }
                let mut ours: libc::sigaction = zeroed();
                ours.sa_sigaction = handle as *const () as usize;
                ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
                libc::sigaddset(&mut ours.sa_mask, NUDGE);
                for (at, signal) in SIGNALS.into_iter().enumerate() {
                    libc::sigaction(signal, &ours, &raw mut (*REPLACED.load(Ordering::Acquire))[at]);
                }
            }
            threads.push((libc::pthread_self(), ptr::from_ref(order).addr()));
            drop(threads);
            let (mut needed, mut mask, mut present): (_, _, libc::stack_t) = zeroed();
            SIGNALS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut needed, signal));
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &needed, &mut mask);
            libc::sigaltstack(ptr::null(), &mut present);
            let mut stack = (present.ss_flags & libc::SS_DISABLE != 0).then(|| Box::new_uninit_slice(SIGNAL_STACK));
            if let Some(stack) = &mut stack {
                let ours = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: SIGNAL_STACK };
                libc::sigaltstack(&ours, ptr::null_mut());
            }
            Self { mask, stack }
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // SAFETY: as in `enter`.
        unsafe {
            let mut threads = threads();
            threads.retain(|own| own.0 != libc::pthread_self());
            // This call also takes delivery of a nudge that is on its way.
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
            if threads.is_empty() {
                for (signal, own) in SIGNALS.into_iter().zip(&*REPLACED.load(Ordering::Acquire)) {
                    libc::sigaction(signal, own, ptr::null_mut());
                }
            }
            drop(threads);
            if self.stack.is_some() {
                let off = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: SIGNAL_STACK };
                libc::sigaltstack(&off, ptr::null_mut());
            }
        }
    }
}
