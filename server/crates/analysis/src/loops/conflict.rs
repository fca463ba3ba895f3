//! Finds the conflicts among the accesses to one object, and puts a conflict into words.

use parlens_profile::DependenceKind;
use parlens_syntax::{SourceFile, TokenRange};
use rustc_hash::FxHashSet;

use super::dependence::{self, Dependence, Overlap};
use super::obstacle::Obstacle;
use super::trace::{Access, Atoms};
use crate::diagnostic::Related;
use crate::program::Program;

/// The pairs of one object that are put to the solver. Any more count as open.
const PAIR_LIMIT: usize = 3_000;

/// An access and one that may follow it in a later iteration.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'t, 'a> {
    pub earlier: &'t Access<'a>,
    pub later: &'t Access<'a>,
}

#[derive(Default)]
pub(crate) struct Conflicts<'t, 'a> {
    pub evident: Vec<Pair<'t, 'a>>,
    pub open: Vec<Pair<'t, 'a>>,
}

impl<'t, 'a> Conflicts<'t, 'a> {
    /// Tests the pairs for which `matters` holds. It stops at the first evident flow of values that
    /// is no part of a reduction, since nothing can then save the loop.
    pub fn among(atoms: &Atoms, accesses: &[&'t Access<'a>], matters: &dyn Fn(Pair) -> bool) -> Self {
        let mut seen = FxHashSet::default();
        let key = |access: &'t Access| {
            let operator = access.update.as_ref().map(|site| site.update.operator);
            (
                &access.offset,
                &access.size,
                (access.write, access.expr.ty.is_floating(), access.expr.ty.is_unsigned()),
                access.facts.identity(),
                operator,
                access.protection,
                access.control.variation,
            )
        };
        let distinct: Vec<_> = accesses.iter().copied().filter(|access| seen.insert(key(access))).collect();
        let (mut found, mut tested) = (Conflicts::default(), 0);
        for &write in distinct.iter().filter(|access| access.write) {
            let others = distinct.iter().filter(|other| !dependence::share_slab(write, other));
            let flows = others.clone().filter(|other| !other.write).flat_map(|&read| [(write, read), (read, write)]);
            for (earlier, later) in flows.chain(others.filter(|other| other.write).map(|&other| (write, other))) {
                let pair = Pair { earlier, later };
                if !matters(pair) {
                    continue;
                }
                tested += 1;
                match if tested > PAIR_LIMIT { Dependence::Open } else { Overlap::new(atoms, earlier, later).test() } {
                    Dependence::None => {}
                    Dependence::Open => found.open.push(pair),
                    Dependence::Evident => {
                        found.evident.push(pair);
                        if (!later.write || tested > 200) && !(earlier.update.is_some() && later.update.is_some()) {
                            return found;
                        }
                    }
                }
            }
        }
        found
    }

    pub fn all(&self) -> impl Iterator<Item = Pair<'t, 'a>> {
        self.evident.iter().chain(&self.open).copied()
    }

    /// The evident conflict that explains the most: a flow of values from outside any reduction.
    pub fn telling(&self) -> Option<Pair<'t, 'a>> {
        self.evident.iter().copied().min_by_key(|pair| (pair.kind(), pair.later.update.is_some()))
    }
}

/// One end of a conflict, in words.
pub(crate) struct End {
    pub text: String,
    pub place: String,
    pub related: Option<Related>,
}

impl End {
    pub fn of(program: &Program, access: &Access, home: &SourceFile) -> End {
        let unit = program.unit(access.anchor.function.unit);
        let related = Related::new(unit, access.expr.tokens, if access.write { "written here" } else { "read here" });
        let mut place = related.location.describe(home);
        if access.anchor.token != access.expr.anchor {
            place = format!("{place}, by `{}`", unit.text(TokenRange::single(access.anchor.token - 1)));
        }
        if !access.calls.is_empty() {
            place = format!("{place}, in `{}`", program.function(access.anchor.function).name);
        }
        End { text: unit.text(access.expr.tokens), place, related: Some(related) }
    }
}

/// Names both accesses, the variable, the kind and the distance.
pub(crate) fn describe(
    kind: DependenceKind,
    variable: &str,
    earlier: End,
    later: End,
    distance: Option<u64>,
) -> Obstacle {
    let (does, did) = match kind {
        DependenceKind::ReadAfterWrite => ("reads", "wrote"),
        DependenceKind::WriteAfterRead => ("overwrites", "read"),
        DependenceKind::WriteAfterWrite => ("overwrites", "wrote"),
    };
    let (when, distance) = match distance {
        Some(1) => ("in the iteration before".into(), ", distance 1".into()),
        Some(distance) => (format!("{distance} iterations before"), format!(", distance {distance}")),
        None => ("in an earlier iteration".to_string(), String::new()),
    };
    let (End { text: first, place: from, .. }, End { text: second, place: to, .. }) = (&earlier, &later);
    let why = format!(
        "`{second}` ({to}) {does} what `{first}` ({from}) {did} {when} ({} on `{variable}`{distance})",
        kind.name()
    );
    let mut related: Vec<Related> = earlier.related.into_iter().chain(later.related).collect();
    if let [first, second] = &mut related[..] {
        first.message = format!("{} in one iteration", first.message.trim_end_matches(" here"));
        second.message = format!("{} in a later one", second.message.trim_end_matches(" here"));
    }
    Obstacle { related, ..Obstacle::blocked(why) }
}

/// The variable that an access goes through, as the code around the access names it.
pub(crate) fn variable_of(program: &Program, access: &Access) -> String {
    let unit = program.unit(access.anchor.function.unit);
    access.expr.root().map_or_else(|| unit.text(access.expr.tokens), |id| unit.variable(id).name.to_string())
}

impl Pair<'_, '_> {
    pub fn kind(self) -> DependenceKind {
        dependence::kind(self.earlier, self.later)
    }

    pub fn describe(self, program: &Program, atoms: &Atoms, variable: &str, home: &SourceFile) -> Obstacle {
        let distance = Overlap::new(atoms, self.earlier, self.later).least_distance();
        describe(
            self.kind(),
            variable,
            End::of(program, self.earlier, home),
            End::of(program, self.later, home),
            distance,
        )
    }
}
