//! Words the two sides of a race among the threads of a team.

use parlens_syntax::SourceFile;

use crate::facts::program::Program;
use crate::place::{Location, Related};
use crate::teams::fault::{Guard, Pair, Race, Rivals, Touch};

pub(crate) fn location(program: &Program, touch: &Touch) -> Location {
    Location::of(program.unit(touch.function.unit), touch.expr.tokens)
}

fn side(program: &Program, race: &Race, touch: &Touch, home: &SourceFile) -> String {
    let guard = match touch.guard {
        Guard::None => String::new(),
        Guard::Atomic => ", under `atomic`".into(),
        Guard::Critical(name) if name.is_empty() => ", under `critical`".into(),
        Guard::Critical(name) => format!(", under `critical({name})`"),
        Guard::Lock => ", under a lock".into(),
        Guard::ReadLock => ", under a read lock".into(),
        Guard::Ordered => ", under `ordered`".into(),
        Guard::Reduction => ", by the `reduction` clause".into(),
    };
    let within = if touch.function == race.region.function {
        String::new()
    } else {
        format!(", in `{}`", program.function(touch.function).name)
    };
    let (verb, text) =
        (if touch.write { "writes" } else { "reads" }, program.unit(touch.function.unit).text(touch.expr.tokens));
    let by = if touch.expr.direct_call().is_some() { "by " } else { "" };
    format!("{verb} {by}`{text}` ({}{within}{guard})", location(program, touch).describe(home))
}

pub(crate) fn race(program: &Program, race: &Race, pair: &Pair, home: &SourceFile) -> String {
    let (who, one, other) = match pair.rivals {
        Rivals::Threads => ("threads", "one thread", "another"),
        Rivals::Iterations(_) => ("threads", "one iteration", "another"),
        Rivals::Sections => ("sections", "one", "another"),
        Rivals::Tasks => ("tasks", "one task", "another"),
        Rivals::Merged => ("a `mergeable` task and its parent", "the task, if it is merged,", "the parent"),
        Rivals::Lanes => ("`simd` lanes", "one iteration", "an earlier one"),
    };
    let why = match pair.touches.map(|touch| touch.guard) {
        [Guard::ReadLock, Guard::ReadLock] => "; two holders of a read lock do not exclude each other",
        [Guard::None | Guard::Reduction, _] | [_, Guard::None | Guard::Reduction] => "",
        [Guard::Lock, Guard::Lock] => "; the locks differ, and do not exclude each other",
        _ => "; those two do not exclude each other",
    };
    let [first, second] = pair.touches.each_ref().map(|touch| side(program, race, touch, home));
    let seen = if race.is_seen { " in the profiled run" } else { "" };
    format!("{who} race on `{}`{seen}: {one} {first} while {other} {second}{why}", race.variable)
}

pub(crate) fn ends(program: &Program, pair: &Pair) -> Vec<Related> {
    let end = |touch: &Touch, when| Related {
        location: location(program, touch),
        message: format!("{} {when}", if touch.write { "written" } else { "read" }),
    };
    vec![end(&pair.touches[0], "here"), end(&pair.touches[1], "here, at the same time")]
}
