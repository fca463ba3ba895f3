//! Finds the races of a loop that has an OpenMP directive: those that the source shows or a run saw.

use parlens_syntax::ir::VariableId;
use parlens_syntax::{Name, Node, Unit};
use rustc_hash::FxHashSet;

use super::clause::{Clause, Share};
use super::evidence::{Profiled, Witness};
use super::sharing::{Doubt, by_object, classify};
use crate::dependence::conflict::{Conflict, Conflicts, Pair, variable_of};
use crate::dependence::given::Given;
use crate::dependence::overlap::Overlap;
use crate::dependence::spelling::Speller;
use crate::dependence::trace::{Access, Depth, Object, Premises, Protection, Trace, Variation, trace};
use crate::facts::first_call;
use crate::facts::header::Header;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::ids::Anchor;
use crate::facts::openmp::{self, Directive};
use crate::facts::program::Program;
use crate::facts::shape::unwrapped;

pub(crate) enum Racing {
    Conflict(Box<Conflict>),
    /// A private variable that is read at this token, after the loop and without its value.
    Lost(u32),
}

pub(crate) struct Race {
    pub variable: String,
    pub evidence: Racing,
    /// The clause that would end it.
    pub needed: Option<Share>,
}

/// A work-sharing loop, and the variables of which its threads have copies.
struct Region<'a> {
    unit: &'a Unit,
    directive: Directive<'a>,
    /// Listed by the loop's own directive, or the index of a loop that it binds.
    own: Vec<Name>,
    /// Listed by the enclosing `parallel`.
    inherited: Vec<Name>,
    /// Automatic variables declared from this token on are private.
    private_from: u32,
    /// The text of its `if` clause, without blanks.
    condition: String,
}

impl Region<'_> {
    fn is_private(&self, id: VariableId) -> bool {
        let variable = self.unit.variable(id);
        self.own.contains(&variable.name)
            || self.inherited.contains(&variable.name)
            || (variable.is_local() && variable.token >= self.private_from)
    }

    fn differs_by_thread(&self, id: VariableId) -> bool {
        let copied_in = self.directive.is("parallel")
            && self.directive.listed(&["firstprivate"]).contains(&self.unit.variable(id).name);
        self.is_private(id) && !copied_in
    }
}

fn region<'a>(program: &Program<'a>, of: LoopRef<'a>) -> Option<Region<'a>> {
    let keyword = of.found.tokens.start;
    let unit = program.unit(of.function.unit);
    let directive = Directive::before(unit, keyword).find(|directive| directive.is("for"))?;
    let mut around = openmp::constructs(unit, &program.function(of.function).body);
    around.retain(|(outer, stmt)| outer.is("parallel") && stmt.tokens.contains(keyword));
    let (parallel, stmt) = around.pop().map_or((None, None), |(directive, stmt)| (Some(directive), Some(stmt)));
    let says = |clause: &str, words: &[&str]| {
        parallel.as_ref().and_then(|parallel| parallel.clause(clause)).is_some_and(|tokens| {
            matches!(tokens.rsplit(|token| token.is(":")).next(), Some([only]) if words.contains(&only.text.as_str()))
                && !tokens.iter().any(|token| token.is("?"))
        })
    };
    let doacross = directive.clause("ordered").is_some_and(|depth| !depth.is_empty());
    if says("if", &["0"]) || says("num_threads", &["1"]) || says("default", &["private", "firstprivate"]) || doacross {
        return None;
    }
    let tested = parallel.as_ref().and_then(|parallel| parallel.clause("if")).unwrap_or_default();
    let condition = tested.iter().map(|token| token.text.as_str()).collect();
    let inherited = parallel.map(|parallel| parallel.privatised()).unwrap_or_default();
    Some(Region {
        unit,
        own: directive.privatised(),
        directive,
        inherited,
        condition,
        private_from: stmt.map_or(0, |stmt| stmt.tokens.start),
    })
}

struct Audit<'s, 'a> {
    naming: &'s Naming<'s, 'a>,
    /// The loop with the directive, and the loop of its nest that is being audited.
    outer: LoopRef<'a>,
    of: LoopRef<'a>,
    profiled: Profiled<'s>,
    region: &'s Region<'a>,
    trace: &'s Trace<'a>,
}

fn unprotected(pair: Pair) -> bool {
    match (pair.earlier.protection, pair.later.protection) {
        (Protection::Critical(first), Protection::Critical(second)) => first != second,
        (Protection::Critical(_), Protection::Atomic) | (Protection::Atomic, Protection::Critical(_)) => true,
        (first, second) => first == Protection::None || second == Protection::None,
    }
}

impl<'a> Audit<'_, 'a> {
    /// Whether every thread that makes this access makes it to the same object.
    fn is_shared(&self, access: &Access) -> bool {
        let atoms = &self.trace.atoms;
        let variation =
            atoms.variation(&access.offset).max(atoms.object_variation(access.object)).max(access.control.variation);
        let private = match access.object {
            Object::Variable(symbol) => self.trace.variables.get(&symbol).is_none_or(|outer| {
                let listed = outer.unit == self.outer.function.unit && self.region.is_private(outer.id);
                (listed && (access.lexical || outer.variable.is_local()))
                    || self.trace.nested_privates.contains(&outer.variable.name)
            }),
            _ => false,
        };
        !private && !access.in_start && variation != Variation::Thread && !self.is_switched(access)
    }

    /// Whether an access is behind a flag that the `if` clause tests, and so may run only on a single thread.
    fn is_switched(&self, access: &Access) -> bool {
        let speller = || Speller::new(self.naming.program, self.of.function, self.of.found, self.trace);
        let mut flags = access.switches.iter().filter_map(|&switch| speller().condition(switch));
        !self.region.condition.is_empty()
            && flags.any(|flag| self.region.condition.contains(&flag.subject.replace(' ', "")))
    }

    fn races(&self, header: Header<'a>) -> Vec<Race> {
        let program = self.naming.program;
        let sharing = classify(program, self.of, Some(header), self.trace, false, &|_| false);
        let doubted =
            sharing.questions.iter().any(|question| matches!(question.doubt, Doubt::Covered | Doubt::ArraySize));
        let mut found = Vec::new();
        for (object, accesses) in by_object(self.trace) {
            let shared: Vec<&Access> = accesses.iter().copied().filter(|access| self.is_shared(access)).collect();
            let needed = sharing.shares.iter().find(|share| share.object == object && (share.bytes == 0 || !doubted));
            let needed = needed.filter(|_| !sharing.irreducible.contains(&object));
            let mut conflicts = Conflicts::among(&self.trace.atoms, &shared, &unprotected);
            conflicts.evident.retain(|pair| Overlap::new(&self.trace.atoms, pair.earlier, pair.later).is_within_rows());
            if let Some(pair) = conflicts.telling() {
                let name = needed.map_or_else(|| variable_of(program, pair.earlier), |share| share.name.to_string());
                let evidence = Racing::Conflict(pair.conflict(program, &self.trace.atoms, &name).into());
                found.push(Race {
                    variable: name,
                    evidence,
                    needed: needed.filter(|_| shared.len() == accesses.len()).cloned(),
                });
            } else {
                found.extend(self.lost_value(object, needed));
            }
        }
        found.extend(self.seen_race().filter(|_| found.is_empty()));
        found
    }

    /// A variable that is `private`, although a value has to leave the loop in it.
    fn lost_value(&self, object: Object, needed: Option<&Share>) -> Option<Race> {
        let Object::Variable(symbol) = object else { return None };
        let (outer, of, directive) = (self.trace.variables.get(&symbol)?, self.of, &self.region.directive);
        let name = outer.variable.name;
        (outer.variable.is_register() && directive.is("parallel") && directive.listed(&["private"]).contains(&name))
            .then_some(())?;
        let program = self.naming.program;
        let Clause::Copied { last: true, .. } = needed?.clause else { return None };
        let read = program.sure_read_after(of.function, self.outer.found, outer.id)?;
        Some(Race { variable: name.to_string(), evidence: Racing::Lost(read), needed: needed.cloned() })
    }

    fn seen_race(&self) -> Option<Race> {
        let witness = Witness { naming: self.naming, of: self.of, trace: self.trace };
        let record = self.profiled.record().filter(|record| !record.dependences.is_empty())?;
        let (shared, private): (Vec<&Access>, Vec<&Access>) =
            self.trace.accesses.iter().partition(|access| self.is_shared(access));
        let private: FxHashSet<_> =
            private.iter().map(|access| access.anchor).chain(self.trace.fresh_sites.iter().copied()).collect();
        let at = |site: &parlens_profile::Site| {
            shared
                .iter()
                .copied()
                .filter(|access| !private.contains(&access.anchor) && witness.site(access) == *site)
                .collect::<Vec<_>>()
        };
        let races = record.dependences.iter().filter(|seen| {
            let (earlier, later) = (at(&seen.earlier.site), at(&seen.later.site));
            !earlier.is_empty()
                && !later.is_empty()
                && earlier.iter().all(|&earlier| later.iter().all(|&later| unprotected(Pair { earlier, later })))
        });
        let seen = races.min_by_key(|seen| seen.kind)?;
        Some(Race {
            variable: seen.variable.clone(),
            evidence: Racing::Conflict(witness.conflict_of(seen).into()),
            needed: None,
        })
    }
}

/// The blocks of a first call that the loop's function may have run before it comes to the loop.
fn set_up_earlier<'a>(program: &Program<'a>, of: LoopRef<'a>) -> Vec<Anchor> {
    let earlier = first_call::called_before(program, of.function, of.found.tokens.start);
    let callees = program.reachable(of.function.unit, Node::Stmt(of.stmt));
    let both = callees.iter().filter(|id| earlier.contains(id));
    both.flat_map(|id| first_call::conditions(program, id)).map(|own| own.0).collect()
}

/// The directive of the first of `loops` and its races, if it shares out work. The loops within it must follow it.
pub(crate) fn audit<'a, 'r>(
    naming: &Naming<'_, 'a>,
    mut loops: impl Iterator<Item = (LoopRef<'a>, Profiled<'r>)>,
) -> Option<(Directive<'a>, Vec<Race>)> {
    let mut nest = vec![loops.next()?];
    let (outer, mut region) = (nest[0].0, region(naming.program, nest[0].0)?);
    while nest.len() < region.directive.depth() {
        let body = unwrapped(&nest[nest.len() - 1].0.found.body);
        nest.push(loops.next().filter(|inner| std::ptr::eq(body, inner.0.stmt))?);
    }
    let headers = nest.iter().map(|level| Header::of(region.unit, level.0.found).ok()).collect::<Option<Vec<_>>>()?;
    let indices: Vec<VariableId> = headers.iter().map(|header| header.index).collect();
    region.own.extend(indices.iter().map(|&id| region.unit.variable(id).name));
    let per_thread = |id| region.differs_by_thread(id) && !indices.contains(&id);
    let given = Given { not_taken: set_up_earlier(naming.program, outer), ..Given::default() };
    let mut audits = nest.into_iter().zip(headers).map(|((of, profiled), header)| {
        let premises =
            Premises { depth: Depth::Whole, per_thread: Some(&per_thread), given: Some(&given), ..Premises::default() };
        let trace = trace(naming.program, of.function, of.found, Some(header), premises);
        let audit = Audit { naming, outer, of, profiled, region: &region, trace: &trace };
        if trace.incomplete || trace.cut_short { Vec::new() } else { audit.races(header) }
    });
    let races = audits.find(|races| !races.is_empty()).unwrap_or_default();
    Some((region.directive, races))
}
