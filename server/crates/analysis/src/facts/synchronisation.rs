//! How calls and flags order the threads of a program, for the audit and for the profiler alike.

use parlens_syntax::ir::{Expr, StmtKind};
use parlens_syntax::{Name, Node, Unit};
use rustc_hash::FxHashSet;

use super::header::Header;
use super::library::{self, Effect, HiddenState, listed};
use super::openmp::Directive;

/// What a call of a library function does to the order of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Synchronisation {
    /// It takes the lock in its first argument. Readers do not exclude each other. One that may fail has the lock if the
    /// truth of its result is `success`.
    Lock {
        is_read: bool,
        success: Option<bool>,
    },
    Unlock,
    /// It may order threads in a way that is not modelled.
    Opaque,
    /// Its result tells threads apart.
    Identity,
}

/// The library functions without a listed effect that order nothing.
const PLAIN: &str = "omp_get_wtick omp_set_num_threads omp_set_dynamic omp_get_dynamic omp_get_level omp_init_lock \
    omp_init_nest_lock omp_destroy_lock omp_destroy_nest_lock omp_get_thread_limit omp_get_num_teams omp_in_final \
    pthread_mutex_init pthread_mutex_destroy pthread_rwlock_init pthread_rwlock_destroy sscanf strdup strndup strtok_r \
    getenv sched_yield getpid localtime_r gmtime_r drand48_r srand48_r random_r vsnprintf vsprintf";

impl Synchronisation {
    pub fn of(name: &str) -> Option<Synchronisation> {
        let lock = |is_read, success| Synchronisation::Lock { is_read, success };
        Some(match name {
            "omp_set_lock"
            | "omp_set_nest_lock"
            | "pthread_mutex_lock"
            | "pthread_spin_lock"
            | "pthread_rwlock_wrlock"
            | "mtx_lock" => lock(false, None),
            "pthread_rwlock_rdlock" => lock(true, None),
            "omp_test_lock" | "omp_test_nest_lock" => lock(false, Some(true)),
            "pthread_mutex_trylock"
            | "pthread_mutex_timedlock"
            | "pthread_spin_trylock"
            | "pthread_rwlock_trywrlock"
            | "pthread_rwlock_timedwrlock"
            | "mtx_trylock"
            | "mtx_timedlock" => lock(false, Some(false)),
            "pthread_rwlock_tryrdlock" | "pthread_rwlock_timedrdlock" => lock(true, Some(false)),
            "omp_get_thread_num"
            | "omp_get_team_num"
            | "omp_get_ancestor_thread_num"
            | "pthread_self"
            | "pthread_getspecific"
            | "thrd_current"
            | "tss_get"
            | "gettid"
            | "sched_getcpu"
            | "omp_get_place_num"
            | "syscall" => Synchronisation::Identity,
            "sem_wait" | "sem_post" => Synchronisation::Opaque,
            _ if listed(PLAIN, name) || name.starts_with("__builtin_va_") => return None,
            _ => match library::effect(name) {
                Some(Effect::Unlock) => Synchronisation::Unlock,
                None if name.starts_with("__builtin_") => return None,
                None | Some(Effect::Atomic | Effect::Lock) => Synchronisation::Opaque,
                Some(Effect::Hidden(HiddenState::Threads | HiddenState::Messages | HiddenState::Transaction)) => {
                    Synchronisation::Opaque
                }
                Some(_) => return None,
            },
        })
    }
}

/// The variables on which a unit spins with `omp flush`. Older OpenMP has no other way to pass a signal.
pub(crate) fn flags(unit: &Unit) -> FxHashSet<Name> {
    let mut names = FxHashSet::default();
    let has = |tokens, word| unit.pragmas_within(tokens).iter().filter_map(Directive::parse).any(|own| own.is(word));
    for function in unit.functions.iter().filter(|function| has(function.body.tokens, "flush")) {
        Node::Stmt(&function.body).each_stmt(&mut |stmt| {
            let StmtKind::Loop(found) = &stmt.kind else { return };
            let inside = parlens_syntax::TokenRange::new(stmt.tokens.start + 1, stmt.tokens.end);
            if !has(inside, "flush") || has(inside, "atomic") || Header::of(unit, found).is_ok() {
                return;
            }
            let mut add = |expr: &Expr| names.extend(expr.variable().map(|id| unit.variable(id).name));
            let holds_loop = Node::Stmt(&found.body).any_stmt(&|inner| matches!(inner.kind, StmtKind::Loop(_)));
            found.condition.iter().for_each(|test| Node::Expr(test).each_expr(&mut add));
            (!holds_loop).then(|| Node::Stmt(&found.body).each_expr(&mut add));
        });
    }
    names
}
