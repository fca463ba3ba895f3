//! Words an obstacle, with its places and its way out.

use parlens_profile::DependenceKind;
use parlens_syntax::SourceFile;

use super::claim::{ignoring_nan, unanswered};
use super::event;
use super::phrase::{advice_on_reading, place};
use crate::dependence::conflict::{Basis, Conflict};
use crate::dependence::overlap::Distance;
use crate::facts::header::Form;
use crate::place::{Related, Spot};
use crate::verdict::claim::{Claim, Gap};
use crate::verdict::obstacle::{Inexact, Miscount, NoPlace, Obstacle, Unprivate, Unreadable, WayOut};
use crate::verdict::ruling::Hurdle;

/// One of the reasons why a loop is not safe as it is written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ObstacleReport {
    /// A stable id.
    pub kind: &'static str,
    /// The variable, function or expression that it is about.
    pub subject: Option<String>,
    pub message: String,
    /// The message without its way out.
    pub(crate) cause: String,
    /// It is known to be in the way, rather than not known to be harmless.
    pub certain: bool,
    pub locations: Vec<Related>,
    /// For a dependence: the distance in this loop and in each inner loop around both ends. Where it is not one
    /// number, `<` is forward, `>` backward and `*` either.
    pub vector: Vec<String>,
    /// The id of the transformation that removes it.
    pub removed_by: Option<&'static str>,
}

fn form(form: Form) -> String {
    let why = match form {
        Form::Enumeration(name) => {
            return format!(
                "its index `{name}` is an enumeration, on which gcc 12 crashes in an OpenMP loop; declare the index as `int`"
            );
        }
        Form::NotCounted => "only a `for` loop whose iterations can be counted beforehand has one",
        Form::Initialiser => "its initialiser must set one index and nothing else",
        Form::IndexType(name) => &format!(
            "its index `{name}` is not an integer or a pointer; count with an integer, and compute the value from it"
        ),
        Form::Step(name) => &format!("its step must add a fixed amount to `{name}` and do nothing else"),
        Form::Condition(name) => &format!("its condition must compare `{name}` with a bound and do nothing else"),
        Form::Ends(name) => &format!("its start and bound must be of the same kind as `{name}`, and not depend on it"),
        Form::OutOfRange(name) => &format!("its start or bound is outside the range of `{name}`"),
        Form::Unequal => "`!=` needs a step of 1",
        Form::Away => "its step leads away from its bound",
    };
    format!("it has no OpenMP form: {why}")
}

/// What goes wrong, and what to do.
fn miscount(miscount: Miscount) -> (&'static str, &'static str) {
    match miscount {
        Miscount::WideBound => ("has a bound of more than 64 bits", "convert the bound to `long`"),
        Miscount::WrapsBeforeBound => (
            "may wrap around before it meets its bound, where OpenMP would not start",
            "compare with `<` or `>`, on a signed index",
        ),
        Miscount::NarrowerThanBound => {
            ("is narrower than its bound, which clang 19 miscounts for a step other than 1", "give both one type")
        }
        Miscount::Wraps => {
            ("may wrap around, which OpenMP does not follow", "give the index and its bound the type `long`")
        }
        Miscount::StepsPastEnd => {
            ("may step past the end of its type and go on, where OpenMP would stop", "declare the index as `long`")
        }
        Miscount::TooLong => (
            "may cover more than its type can count, which is how OpenMP counts",
            "declare the index with a wider type",
        ),
        Miscount::UnsignedStep => ("takes an unsigned step away from its bound", "give the step a signed type"),
        Miscount::AtLimit => {
            ("is compared with the limit of its type, which gcc refuses", "declare the index with a wider type")
        }
        Miscount::OtherPointee => ("points to another type than its bound does", "give both one type"),
    }
}

pub(crate) fn no_place(why: NoPlace) -> String {
    match why {
        NoPlace::HasPragma => "it has an OpenMP pragma already".into(),
        NoPlace::InParallelCode => "it runs inside parallel code already".into(),
        NoPlace::RunsOpenMp => "it runs OpenMP code already".into(),
        NoPlace::OtherPragma => "another pragma must stand directly before it".into(),
        NoPlace::InMacro => "it is written inside a macro, where no pragma line can go".into(),
        NoPlace::PragmaWithOtherFlags => "with other flags, what stands before it may be a pragma of its own".into(),
        NoPlace::CapturedWord(word) => format!("the macro `{word}` would replace that word of the pragma"),
        NoPlace::Rejected => "the loop is not shown to be safe once it has one".into(),
        NoPlace::OtherLines => "there is no place for the lines that must go with it".into(),
    }
}

/// Names both accesses, the variable, the kind and the distance.
pub(crate) fn conflict(conflict: &Conflict, home: &SourceFile) -> String {
    let Conflict { kind, variable, ends: [earlier, later], .. } = conflict;
    let (does, did) = match kind {
        DependenceKind::ReadAfterWrite => ("reads", "wrote"),
        DependenceKind::WriteAfterRead => ("overwrites", "read"),
        DependenceKind::WriteAfterWrite => ("overwrites", "wrote"),
    };
    let (when, distance) = match conflict.distance {
        Some(1) => ("in the iteration before".into(), ", distance 1".into()),
        Some(distance) => (format!("{distance} iterations before"), format!(", distance {distance}")),
        None => ("in an earlier iteration".to_string(), String::new()),
    };
    let basis = match conflict.basis {
        Basis::Source => "",
        Basis::Profile => "in the profiled run ",
        Basis::Partial => "as far as its code was followed, ",
    };
    let (first, from, second, to) = (&earlier.text, place(earlier, home), &later.text, place(later, home));
    format!(
        "{basis}`{second}` ({to}) {does} what `{first}` ({from}) {did} {when} ({} on `{variable}`{distance})",
        kind.name()
    )
}

pub(crate) fn conflict_ends(conflict: &Conflict) -> Vec<Related> {
    let reads_in = [DependenceKind::WriteAfterRead, DependenceKind::ReadAfterWrite];
    let is_whole = conflict.ends.iter().all(|end| end.location().is_some());
    let end = |at: usize| {
        let when = if is_whole { ["in one iteration", "in a later one"][at] } else { "here" };
        let message = format!("{} {when}", if conflict.kind == reads_in[at] { "read" } else { "written" });
        Some(Related { location: conflict.ends[at].location()?.clone(), message })
    };
    (0..2).filter_map(end).collect()
}

fn why(obstacle: &Obstacle, home: &SourceFile) -> String {
    match obstacle {
        Obstacle::Flaw(flaw) => format!("its function could not be read: {flaw}"),
        Obstacle::UnreadableHeader(what, unread) => {
            let what = match what {
                Unreadable::Expression(cause) => cause,
                Unreadable::TypeOf(text) => &format!("the type of `{text}` is not known"),
                Unreadable::Syntax => "it has a syntax error",
            };
            format!("its header could not be read: {what}{}", advice_on_reading(unread))
        }
        Obstacle::Form(fault) => form(*fault),
        Obstacle::Jump { word, enters, spot } => {
            format!("`{word}` ({}) {}", place(spot, home), if *enters { "jumps into it" } else { "can leave it early" })
        }
        Obstacle::Incident(incident) => {
            let at = incident.spot.as_ref().map(|spot| place(spot, home)).unwrap_or_default();
            event::sentence(&incident.event, &at) + &advice_on_reading(&incident.unread)
        }
        Obstacle::IndexUsed { index, write, spot } => {
            let why =
                if *write { "is changed in its body" } else { "is used where a thread's own copy would not be seen" };
            format!("its index `{index}` {why} ({})", place(spot, home))
        }
        Obstacle::IndexShared(name) => {
            format!("its index `{name}` is not an ordinary variable of its own; declare the index in the loop's header")
        }
        Obstacle::Miscount(name, how) => format!("its index `{name}` {}; {}", miscount(*how).0, miscount(*how).1),
        Obstacle::Conflict(found) => conflict(found, home),
        Obstacle::Inexact(name, Inexact::NanReplaces) => {
            format!("a NaN would replace `{name}`, so the order of the values may matter; {}", ignoring_nan(name))
        }
        Obstacle::Inexact(name, Inexact::NanAtStart) => {
            format!(
                "`{name}` may start as a NaN, which its updates treat in different ways; start it from a finite constant"
            )
        }
        Obstacle::Inexact(name, Inexact::Type(operator)) => {
            format!(
                "gcc and clang do not both have an exact `{}` reduction for the type of `{name}`",
                operator.spelling()
            )
        }
        Obstacle::Unanswered(claims, gap) => unanswered(claims, gap, home),
        Obstacle::NoPlace(why) => format!("no pragma is offered, because {}", no_place(*why)),
        Obstacle::OutOfOrder => "no part of an iteration can run ahead of its turn".into(),
        Obstacle::Disagreement => "it is compiled more than once, and needs different clauses each time".into(),
        Obstacle::Postponed => "it calls a great deal of code, which is still being analysed".into(),
    }
}

fn scratch(name: &str, why: Option<Unprivate>) -> String {
    let (why, more) = match why {
        None => {
            return format!(
                "each iteration fills `{name}` before it reads it: unless it is read afterwards, move it inside the loop"
            );
        }
        Some(Unprivate::TooLarge) => {
            return format!(
                "`{name}` is too large for each thread's stack: if it is scratch space, allocate it inside the loop"
            );
        }
        Some(Unprivate::Indirect) => ("it is reached through a pointer, or is static".into(), ""),
        Some(Unprivate::NamedBy(callee)) => (format!("`{callee}` names it"), " and pass it as an argument"),
        Some(Unprivate::Aliased) => ("a pointer may lead to it".into(), ""),
        Some(Unprivate::FlexibleArray) => ("a copy would lack its flexible array".into(), ""),
        Some(Unprivate::ConstMember) => ("clang cannot copy a `const` member back".into(), ""),
    };
    format!("`{name}` cannot be private, because {why}: if it is scratch space, move it inside the loop{more}")
}

fn way_out(way_out: &WayOut, name: &str) -> String {
    match way_out {
        WayOut::Scratch(why) => scratch(name, *why),
        WayOut::LastIndex => format!(
            "`{name}` is read afterwards and not every iteration sets it: record the index of the last one that does with a `max` reduction"
        ),
        WayOut::Local(text) => format!("a reduction needs a plain variable, so accumulate `{text}` through a local"),
        WayOut::TestFirst(operand) => {
            format!(
                "on threads `{operand}` would be evaluated where `{name}` skips it now: if that is safe, test it first"
            )
        }
        WayOut::PrefixSum => format!(
            "`{name}` is a running total, or prefix sum: split the loop into one that computes each term in parallel and one that adds them up"
        ),
        WayOut::Split => format!(
            "split the loop: most of its work does not depend on `{name}`, and can run in parallel in a loop of its own"
        ),
        WayOut::Copy => format!("read from a copy of `{name}`, or write to a second array"),

        WayOut::Counted => "its count is known at the start, so write it as a `for` loop over an index".into(),
        WayOut::Index => "use an index in place of the walking pointer".into(),
        WayOut::SplitOutput => {
            "split the loop: compute into an array, and do the input or output in a loop of its own".into()
        }
        WayOut::OwnGenerator => {
            "use a per-thread generator, such as `rand_r` with a seed made from the index; the numbers will differ"
                .into()
        }
        WayOut::OwnPosition => "use `strtok_r` with a position declared inside the loop".into(),
        WayOut::Flag => "set a flag in the loop, and act on it afterwards".into(),
        WayOut::Sequential => "it is sequential by nature".into(),
    }
}

fn kind(obstacle: &Obstacle) -> (&'static str, Option<&str>) {
    match obstacle {
        Obstacle::Flaw(_) | Obstacle::UnreadableHeader(..) => ("unreadable", None),
        Obstacle::Form(_) | Obstacle::OutOfOrder => ("form", None),
        Obstacle::Jump { word, .. } => ("jump", Some(word)),
        Obstacle::Incident(incident) => event::kind(&incident.event),
        Obstacle::IndexUsed { index, .. } | Obstacle::IndexShared(index) | Obstacle::Miscount(index, _) => {
            ("index", Some(index))
        }
        Obstacle::Conflict(conflict) => {
            let kind = match conflict.kind {
                DependenceKind::ReadAfterWrite if conflict.is_scalar => "carried-scalar",
                DependenceKind::ReadAfterWrite => "carried-value",
                DependenceKind::WriteAfterRead | DependenceKind::WriteAfterWrite => "reused-storage",
            };
            (kind, Some(&conflict.variable))
        }
        Obstacle::Inexact(name, _) => ("inexact-reduction", Some(name)),
        Obstacle::Unanswered(claims, _) => match &claims[..] {
            [Claim::Apart(name, _), ..] => ("unproven", Some(name)),
            _ => ("unproven", None),
        },
        Obstacle::NoPlace(_) | Obstacle::Disagreement => ("no-place", None),
        Obstacle::Postponed => ("not-followed", None),
    }
}

fn locations(obstacle: &Obstacle) -> Vec<Related> {
    let (spot, message): (Option<&Spot>, _) = match obstacle {
        Obstacle::Conflict(conflict) => return conflict_ends(conflict),
        Obstacle::Jump { enters, spot, .. } => {
            (Some(spot), if *enters { "enters the loop" } else { "leaves the loop" })
        }
        Obstacle::IndexUsed { write, spot, .. } => (Some(spot), if *write { "written here" } else { "read here" }),
        Obstacle::Incident(incident) => (incident.spot.as_ref(), "here"),
        Obstacle::Unanswered(_, gap) => {
            (if let Gap::AccessNotReached(spot) = &**gap { Some(spot) } else { None }, "not reached")
        }
        _ => (None, ""),
    };
    let own = spot.and_then(Spot::location).map(|location| (location, message));
    let calls = spot.into_iter().flat_map(|spot| &spot.calls).map(|call| (call, "reached through this call"));
    own.into_iter()
        .chain(calls)
        .map(|(location, message)| Related { location: location.clone(), message: message.into() })
        .collect()
}

impl ObstacleReport {
    /// For a reader who is looking at the file `home`.
    pub(crate) fn of(Hurdle { obstacle, way_out: advice, removed_by }: &Hurdle, home: &SourceFile) -> ObstacleReport {
        let ((kind, subject), mut message) = (kind(obstacle), why(obstacle, home));
        let cause = message.clone();
        message.extend(advice.iter().map(|advice| format!("; {}", way_out(advice, subject.unwrap_or_default()))));
        let component = |distance: &Distance| match distance {
            Distance::Exactly(distance) => distance.to_string(),
            Distance::Forward => "<".into(),
            Distance::Backward => ">".into(),
            Distance::Any => "*".into(),
        };
        ObstacleReport {
            kind,
            subject: subject.map(Into::into),
            message,
            cause,
            certain: obstacle.is_certain(),
            locations: locations(obstacle),
            vector: obstacle.conflict().into_iter().flat_map(|conflict| &conflict.vector).map(component).collect(),
            removed_by: *removed_by,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::with_loop;
    use crate::verdict::case::examine;
    use crate::verdict::evidence::Profiled;

    #[test]
    fn every_obstacle_of_a_loop_has_its_kind_and_subject() {
        let text = "#include <stdio.h>\nlong a[99], s; void f(int i) { while (i < 99) { s = s * 3 + rand(); if (s == 7) break; printf(\"%ld\", s); a[i] = a[i - 1]; i++; } }";
        let found = with_loop(text, |naming, of| {
            let home = &naming.program.unit(of.function.unit).files[0];
            let report = |obstacle| ObstacleReport::of(&Hurdle { obstacle, way_out: None, removed_by: None }, home);
            Vec::from_iter(
                examine(naming, of, Profiled::Never, &Default::default(), |case| case.obstacles.clone())
                    .unwrap()
                    .into_iter()
                    .map(report),
            )
        });
        let found =
            Vec::from_iter(found.iter().map(|one| format!("{} {}", one.kind, one.subject.as_deref().unwrap_or("-"))));
        assert_eq!(
            found,
            ["jump break", "form -", "random rand", "output printf", "carried-value a", "carried-scalar s"]
        );
    }
}
