//! Words the calls, jumps and constructs that a trace met.

use parlens_syntax::{Name, Variance};

use crate::dependence::event::{Event, HeaderPart, Limit, Unseen, Varying};
use crate::facts::library::{HiddenState, is_input};
use crate::facts::program::Role;

fn effect(state: HiddenState) -> &'static str {
    match state {
        HiddenState::Random => "advances one generator that all iterations share",
        HiddenState::Stream => "does input or output, whose order would change",
        HiddenState::Tokenizer => "keeps its position in a hidden variable",
        HiddenState::Other => "uses state of the library or the system that all iterations share",
        HiddenState::Transaction => "uses the transaction descriptor of one thread",
        HiddenState::Threads => "starts or waits for other threads",
        HiddenState::Messages => {
            "communicates through MPI, which reads and writes its buffers in an order that would change"
        }
    }
}

fn part(part: HeaderPart) -> &'static str {
    match part {
        HeaderPart::Start => "start",
        HeaderPart::Bound => "bound",
        HeaderPart::Step => "step",
    }
}

fn unseen(unseen: Unseen) -> &'static str {
    match unseen {
        Unseen::Unlisted => "a library function whose effects are not known",
        Unseen::Undeclared => {
            "which no system header declares; include its header, or check the file that defines it together with this one"
        }
        Unseen::Missing => {
            "whose source was not found; check or profile the file that defines it together with this one"
        }
        Unseen::Ambiguous => "which has more than one definition; profile the program, so that its files are known",
    }
}

fn varies(what: Varying, variance: Variance, at: &str) -> String {
    let what = match what {
        Varying::CodeAt => format!("the code at {at}"),
        Varying::CodeBefore => format!("the code before {at}"),
        Varying::Declaration(name) => format!("the declaration of `{name}` ({at})"),
    };
    match variance {
        Variance::OpenMp => format!("{what} differs in a build with OpenMP; add -fopenmp to --cflags"),
        Variance::Compiler => format!("{what} differs between gcc and clang"),
        _ => format!("{what} depends on a macro that a missing header may define"),
    }
}

fn thread_state(role: Role, name: Name, setter: Name, at: &str) -> String {
    match role {
        Role::Errno => {
            format!("`{setter}` may set `errno`, of which each thread has its own, and it is read afterwards ({at})")
        }
        Role::ClearedErrno => format!("starting threads may set `errno`, which is read afterwards ({at})"),
        Role::FloatingPoint => {
            format!("the program calls `{name}` ({at}), and each thread has its own rounding mode and exception flags")
        }
        Role::ExceptionFlags => format!("starting threads may clear the exception flags, which `{name}` reads ({at})"),
        Role::Locale => format!("the program calls `{name}` ({at}), which sets the locale of one thread only"),
        Role::Fork => format!("the program calls `{name}` ({at}), after which OpenMP's threads may hang the child"),
    }
}

/// `at` is its place in words.
pub(super) fn sentence(event: &Event, at: &str) -> String {
    match event {
        Event::Hidden(name, state) => format!("`{name}` ({at}) {}", effect(*state)),
        Event::Leaves(name) => format!("`{name}` ({at}) can leave it early"),
        Event::Fails(name) => format!("`{name}` ({at}) ends the program, which two threads must not do at once"),
        Event::ThreadQuery(name) => format!("`{name}` ({at}) would give other results on threads"),
        Event::Lock(name) => format!("`{name}` ({at}) orders it with other threads"),
        Event::ThreadLocal(name) => format!("each thread has its own copy of `{name}` ({at}), with other values in it"),
        Event::Ordered { text, atomic } => {
            format!(
                "`{text}` ({at}) is {}, so the order of its accesses matters",
                if *atomic { "atomic" } else { "volatile" }
            )
        }
        Event::HeaderChanges(which, text) => {
            format!("its {} `{text}` may change while it runs, and OpenMP evaluates that once", part(*which))
        }
        Event::HeaderUnsteady(which, text) => {
            format!(
                "its {} `{text}` is not known to stay the same; compute it into a variable before the loop",
                part(*which)
            )
        }
        Event::PointerCall(text) => format!(
            "it calls through the pointer `{text}` ({at}), and what that runs is not known; call the function by its name"
        ),
        Event::UnseenCall(name, why) => format!("it calls `{name}` ({at}), {}", unseen(*why)),
        Event::UnfollowedCall(name) => format!("the effect of `{name}` ({at}) is not followed"),
        Event::FlawedCallee(flaw) => format!("the function at {at} could not be read: {flaw}"),
        Event::Format(name) => {
            format!("the format of `{name}` ({at}) may store through its arguments, or read `errno`")
        }
        Event::Alloca => format!(
            "what `alloca` ({at}) gives outlives the iteration, and would end with its thread; use `malloc`, or an array that is declared in the loop"
        ),
        Event::LargeFrame(name) => format!(
            "`{name}` ({at}) may not fit a thread's stack, which is smaller than the first thread's; allocate it with `malloc`"
        ),
        Event::Cleanup(name) => format!("the cleanup function of `{name}` ({at}) is not followed"),
        Event::ComputedGoto => format!("the target of the `goto` at {at} is not known"),
        Event::JumpIntoLoop => format!("the jump into an inner loop at {at} is not followed"),
        Event::UnreadableStatement(what) => format!("it runs {what} ({at})"),
        Event::UnreadableExpression(why) => format!("the code at {at} could not be read: {why}"),
        Event::UnknownType(text) => format!("the type of `{text}` ({at}) is not known"),
        Event::UnmodelledFlag(what) => format!("the code at {at} is built with {what}"),
        Event::Varies(what, variance) => varies(*what, *variance, at),
        Event::ThreadState { role, call, setter } => thread_state(*role, *call, setter.unwrap_or_default(), at),
        Event::Abandoned(Limit::Code) => "it runs too much code to follow".into(),
        Event::Abandoned(Limit::Calls) => "its calls nest too deeply to follow".into(),
        Event::Abandoned(Limit::Passes) => "what it writes could not be pinned down".into(),
        Event::Abandoned(Limit::Afterthought) => "the rest of its code was not followed".into(),
    }
}

/// Its stable id, and the name or the expression that it is about.
pub(super) fn kind(event: &Event) -> (&'static str, Option<&str>) {
    match event {
        Event::Hidden(name, HiddenState::Stream) => (if is_input(name) { "input" } else { "output" }, Some(name)),
        Event::Hidden(name, HiddenState::Random) => ("random", Some(name)),
        Event::Hidden(name, _) => ("hidden-state", Some(name)),
        Event::Leaves(name) | Event::Fails(name) => ("exit", Some(name)),
        Event::ThreadQuery(name) | Event::ThreadLocal(name) | Event::ThreadState { call: name, .. } => {
            ("thread-state", Some(name))
        }
        Event::Lock(name) => ("lock", Some(name)),
        Event::Ordered { text, .. } => ("ordered-access", Some(text)),
        Event::HeaderChanges(_, text) | Event::HeaderUnsteady(_, text) => ("changing-bound", Some(text)),
        Event::PointerCall(text) => ("pointer-call", Some(text)),
        Event::UnseenCall(name, _) | Event::UnfollowedCall(name) | Event::Format(name) | Event::Cleanup(name) => {
            ("unknown-call", Some(name))
        }
        Event::Alloca => ("stack", Some("alloca")),
        Event::LargeFrame(name) => ("stack", Some(name)),
        Event::ComputedGoto | Event::JumpIntoLoop | Event::Abandoned(_) => ("not-followed", None),
        Event::UnknownType(text) => ("unreadable", Some(text)),
        Event::FlawedCallee(_) | Event::UnreadableStatement(_) | Event::UnreadableExpression(_) => ("unreadable", None),
        Event::UnmodelledFlag(_) | Event::Varies(..) => ("build", None),
    }
}
