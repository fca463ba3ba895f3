//! Finds the conflicts among the accesses to one object.

use parlens_profile::DependenceKind;
use rustc_hash::FxHashSet;

use super::overlap::{self, Dependence, Distance, Overlap};
use super::trace::{Access, Atoms, Object};
use crate::facts::program::Program;
use crate::place::Spot;

/// The pairs of one object that are put to the solver. Any more count as open.
const PAIR_LIMIT: usize = 3_000;
const FEW_PAIRS: usize = 8;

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
        Self::within(atoms, accesses, matters, PAIR_LIMIT)
    }

    /// The same for a loop that is blocked anyway, and has not been profiled.
    pub fn in_passing(atoms: &Atoms, accesses: &[&'t Access<'a>]) -> Self {
        Self::within(atoms, accesses, &|_| true, FEW_PAIRS)
    }

    fn within(atoms: &Atoms, accesses: &[&'t Access<'a>], matters: &dyn Fn(Pair) -> bool, limit: usize) -> Self {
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
                (access.control.variation, access.is_perhaps),
            )
        };
        let distinct: Vec<_> = accesses.iter().copied().filter(|access| seen.insert(key(access))).collect();
        let (mut found, mut tested) = (Conflicts::default(), 0);
        for &write in distinct.iter().filter(|access| access.write) {
            let others = distinct.iter().filter(|other| !overlap::share_slab(write, other));
            let flows = others.clone().filter(|other| !other.write).flat_map(|&read| [(write, read), (read, write)]);
            for (earlier, later) in flows.chain(others.filter(|other| other.write).map(|&other| (write, other))) {
                let pair = Pair { earlier, later };
                if !matters(pair) {
                    continue;
                }
                tested += 1;
                match if tested > limit { Dependence::Open } else { Overlap::new(atoms, earlier, later).test() } {
                    Dependence::None => {}
                    Dependence::Open => found.open.push(pair),
                    Dependence::Evident if earlier.is_perhaps || later.is_perhaps => found.open.push(pair),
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

/// How a dependence is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Source,
    Profile,
    /// From the source, in a loop of which some code was not followed.
    Partial,
}

/// A dependence that a loop carries from one iteration to a later one.
#[derive(Clone, Debug)]
pub(crate) struct Conflict {
    pub kind: DependenceKind,
    pub basis: Basis,
    pub variable: Box<str>,
    pub object: Option<Object>,
    pub is_scalar: bool,
    /// The earlier access and the later one, and the tokens of the loop's own text that lead to them.
    pub ends: [Spot; 2],
    pub origins: Option<[u32; 2]>,
    /// The least number of iterations between the two.
    pub distance: Option<u64>,
    /// For this loop and the inner loops around both, outermost first.
    pub vector: Vec<Distance>,
}

/// The variable that an access goes through, as the code around the access names it.
pub(crate) fn variable_of(program: &Program, access: &Access) -> String {
    let unit = program.unit(access.anchor.function.unit);
    access.expr.root().map_or_else(|| unit.text(access.expr.tokens), |id| unit.variable(id).name.to_string())
}

impl Pair<'_, '_> {
    pub fn kind(self) -> DependenceKind {
        overlap::kind(self.earlier, self.later)
    }

    /// What the source shows of it. `variable` is the name by which the loop's reader knows its object.
    pub fn conflict(self, program: &Program, atoms: &Atoms, variable: &str) -> Conflict {
        let overlap = Overlap::new(atoms, self.earlier, self.later);
        Conflict {
            kind: self.kind(),
            basis: Basis::Source,
            variable: variable.into(),
            object: Some(self.earlier.object),
            is_scalar: false,
            ends: [self.earlier.spot(program), self.later.spot(program)],
            origins: Some([self.earlier.origin(), self.later.origin()]),
            distance: overlap.least_distance(),
            vector: overlap.vector(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dependence::trace::{Premises, trace};
    use crate::facts::header::Header;
    use crate::sample::with_loop;

    #[test]
    fn a_dependence_has_its_kind_and_its_vector() {
        let telling = |read: &str| {
            let text = format!(
                "int a[99][99]; void f(void) {{ for (int i = 9; i < 90; i++) for (int j = 9; j < 90; j++) a[i][j] = {read}; }}"
            );
            with_loop(&text, |naming, of| {
                let header = Header::of(naming.program.unit(of.function.unit), of.found).ok();
                let trace = trace(naming.program, of.function, of.found, header, Premises::default());
                let accesses = Vec::from_iter(trace.accesses.iter().filter(|access| access.expr.variable().is_none()));
                let found = Conflicts::among(&trace.atoms, &accesses, &|_| true).telling()?.conflict(
                    naming.program,
                    &trace.atoms,
                    "a",
                );
                Some((found.kind, found.vector))
            })
        };
        use Distance::{Exactly, Forward};
        assert_eq!(telling("a[i][j - 1]"), None);
        assert_eq!(telling("a[i - 1][j + 1]"), Some((DependenceKind::ReadAfterWrite, vec![Exactly(1), Exactly(-1)])));
        assert_eq!(telling("a[i + 2][j]"), Some((DependenceKind::WriteAfterRead, vec![Exactly(2), Exactly(0)])));
        assert_eq!(telling("a[i - 5][j - 2]"), Some((DependenceKind::ReadAfterWrite, vec![Forward, Exactly(2)])));
    }
}
