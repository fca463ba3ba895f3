//! Finds all that stands between a loop and threads, from its source and its profile.

use parlens_profile::DependenceKind;
use parlens_syntax::ir::{ExprKind, Stmt, StmtKind};
use parlens_syntax::{Node, Unit};

use super::claim::{Assurance, Gap};
use super::clause::Parallelisation;
use super::evidence::{Profiled, Witness};
use super::obstacle::{Hindrance, Obstacle, Unreadable};
use super::order;
use super::ruling::{Hurdle, Ruling, Verdict};
use super::sharing::{Accumulator, Sharing, classify};
use crate::dependence::conflict::{Basis, Conflict, Pair, variable_of};
use crate::dependence::event::{Event, unread};
use crate::dependence::given::Given;
use crate::dependence::spelling::Speller;
use crate::dependence::trace::{Access, Depth, Object, Premises, Trace, trace};
use crate::facts::header::Header;
use crate::facts::identity::{LoopRef, Naming};
use crate::facts::program::Program;
use crate::facts::shape::{Jump, jumps, mentions};

/// A header that was not understood is not known to lack the canonical form.
fn unreadable_header(unit: &Unit, of: LoopRef) -> Option<Obstacle> {
    let mut why = None;
    let parts =
        of.found.init.iter().map(Node::Stmt).chain(of.found.condition.iter().chain(&of.found.step).map(Node::Expr));
    parts.for_each(|part| {
        part.walk(&mut |node| match node {
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Unknown(cause, _) => _ = why.get_or_insert_with(|| Unreadable::Expression(cause.to_string())),
                _ if expr.variable().is_some() && expr.ty.is_unknown() => {
                    why.get_or_insert_with(|| Unreadable::TypeOf(unit.text(expr.tokens)));
                }
                _ => {}
            },
            Node::Stmt(stmt) if matches!(stmt.kind, StmtKind::Unreadable(..)) => why = Some(Unreadable::Syntax),
            Node::Stmt(_) => {}
        });
    });
    Some(Obstacle::UnreadableHeader(why?, unread(unit)))
}

/// A loop with its trace, and all that was found in it.
pub(crate) struct Case<'t, 'a> {
    pub naming: &'t Naming<'t, 'a>,
    pub of: LoopRef<'a>,
    pub profiled: Profiled<'t>,
    pub header: Option<Header<'a>>,
    pub given: &'t Given,
    pub trace: &'t Trace<'a>,
    /// Empty if the trace was cut short.
    pub sharing: Sharing<'t, 'a>,
    /// The first decides between `blocked` and `unknown`.
    pub obstacles: Vec<Obstacle>,
    pub assurance: Option<Assurance>,
    /// It has the canonical form, and no jump crosses its body.
    pub has_form: bool,
}

/// Whether each thread is given to have its own copy of an object.
pub(crate) fn is_given(given: &Given, speller: &Speller, trace: &Trace, object: Object) -> bool {
    match object {
        Object::Variable(symbol) => trace
            .variables
            .get(&symbol)
            .is_some_and(|outer| !outer.variable.is_local() && given.variables.contains(&outer.variable.name)),
        _ => !given.buffers.is_empty() && speller.pointer(object).is_some_and(|own| given.buffers.contains(&own.text)),
    }
}

/// Leaves out what a block does before it jumps out of the loop, since no iteration follows that.
fn without_last_words(of: LoopRef, jumps: &[Jump], trace: &mut Trace) {
    Node::Stmt(&of.found.body).each_stmt(&mut |stmt| {
        let leaves = |last: &Stmt| jumps.iter().any(|jump| std::ptr::eq(jump.stmt, last));
        if matches!(&stmt.kind, StmtKind::Block(items) if items.last().is_some_and(leaves)) {
            trace.accesses.retain(|access| !stmt.tokens.contains(access.origin()));
            trace.incidents.retain(|incident| !stmt.tokens.contains(incident.origin));
        }
    });
}

/// Leaves out the accesses that an edit is given to replace.
fn without_given(given: &Given, trace: &mut Trace) {
    let is_carried = |one: &Access| one.calls.is_empty() && given.carried.contains(&one.anchor.token);
    let sums = Vec::from_iter(trace.accesses.iter().filter(|one| is_carried(one)).map(|one| one.object));
    trace.fresh_sites.extend(
        trace
            .accesses
            .iter()
            .filter(|one| sums.contains(&one.object) && (one.write || is_carried(one)))
            .map(|one| one.anchor),
    );
    let is_own = |symbol| {
        given.skew.is_some()
            || trace
                .variables
                .get(symbol)
                .is_some_and(|own| given.buffers.iter().any(|name| *name == own.variable.name.as_str()))
    };
    let swapped =
        Vec::from_iter(trace.rotated.iter().filter(|symbol| is_own(*symbol)).map(|&symbol| Object::Variable(symbol)));
    trace.accesses.retain(|one| !is_carried(one) && !swapped.contains(&one.object));
}

/// Traces a loop, and hands its case to `then`. An error is what keeps it from being read.
pub(crate) fn examine<'a, T>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    given: &Given,
    then: impl FnOnce(&Case<'_, 'a>) -> T,
) -> Result<T, Obstacle> {
    examine_to(naming, of, profiled, given, profiled.record().is_some() || *given != Given::default(), then)
}

/// As [`examine`], but follows all of the loop's code, whatever it meets.
pub(crate) fn examine_whole<'a, T>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    given: &Given,
    then: impl FnOnce(&Case<'_, 'a>) -> T,
) -> Result<T, Obstacle> {
    examine_to(naming, of, profiled, given, true, then)
}

fn examine_to<'a, T>(
    naming: &Naming<'_, 'a>,
    of: LoopRef<'a>,
    profiled: Profiled,
    given: &Given,
    is_whole: bool,
    then: impl FnOnce(&Case<'_, 'a>) -> T,
) -> Result<T, Obstacle> {
    let (program, function) = (naming.program, naming.program.function(of.function));
    let (unit, jumps) = (program.unit(of.function.unit), jumps(of.found, &function.body));
    function.flaw.map_or(Ok(()), |flaw| Err(Obstacle::Flaw(flaw)))?;

    let (stages, header) = (given.stages.as_ref(), Header::of(unit, of.found));
    let loose = jumps.iter().filter(|jump| !stages.is_some_and(|stages| order::is_staged(stages, jump)));
    let mut obstacles = Vec::from_iter(loose.map(|jump| Obstacle::of_jump(unit, jump)));
    match header
        .err()
        .filter(|_| stages.is_none())
        .map(|form| unreadable_header(unit, of).unwrap_or(Obstacle::Form(form)))
    {
        Some(obstacle) if obstacles.is_empty() && !obstacle.is_certain() => return Err(obstacle),
        obstacle => obstacles.extend(obstacle),
    }
    let (header, has_form) =
        (header.ok().filter(|_| stages.is_none_or(|stages| stages.is_counted)), obstacles.is_empty());
    let is_moot = !has_form && stages.is_none();
    let depth = if is_whole && !is_moot { Depth::Whole } else { Depth::Further };
    let mut trace = trace(
        program,
        of.function,
        of.found,
        header,
        Premises { depth, is_moot, given: Some(given), per_thread: None },
    );
    match stages {
        Some(stages) => order::drop_ordered(stages, &jumps, &mut trace),
        None => without_last_words(of, &jumps, &mut trace),
    }
    without_given(given, &mut trace);
    let is_blocked = is_moot || trace.incidents.iter().any(|one| !matches!(one.event, Event::Fails(_)));
    trace.is_afterthought = is_blocked && !is_whole;
    let sharing = Sharing::default();
    let mut case =
        Case { naming, of, profiled, given, header, trace: &trace, sharing, obstacles, assurance: None, has_form };
    case.weigh();
    Ok(then(&case))
}

impl<'t, 'a> Case<'t, 'a> {
    /// What `spell` makes of the loop when its sizes are known only by their names.
    pub fn by_names<T>(&self, spell: impl FnOnce(&Case<'_, 'a>) -> Option<T>) -> Option<T> {
        if !self.trace.has_sizes {
            return spell(self);
        }
        let given = Given { has_open_sizes: true, ..self.given.clone() };
        examine_whole(self.naming, self.of, self.profiled, &given, |open| {
            (!open.trace.cut_short).then(|| spell(open))?
        })
        .ok()?
    }

    pub fn program(&self) -> &'t Program<'a> {
        self.naming.program
    }

    pub fn unit(&self) -> &'a Unit {
        self.program().unit(self.of.function.unit)
    }

    pub fn speller(&self) -> Speller<'t, 'a> {
        Speller::new(self.program(), self.of.function, self.of.found, self.trace)
    }

    pub fn classify(&self, hopeful: bool) -> Sharing<'t, 'a> {
        classify(self.program(), self.of, self.header, self.trace, hopeful, &|object| {
            is_given(self.given, &self.speller(), self.trace, object)
        })
    }

    /// Whether a profiled run made an access.
    pub fn has_run(&self, access: &Access) -> bool {
        let evidence = self.profiled.record().and_then(|record| record.evidence.as_ref());
        evidence.is_some_and(|seen| {
            access.calls.iter().chain([&access.anchor]).all(|&at| seen.reached.contains(&self.naming.site(self.of, at)))
        })
    }

    fn witness(&self) -> Witness<'t, 'a> {
        Witness { naming: self.naming, of: self.of, trace: self.trace }
    }

    /// What the clauses of `sharing` leave in the way, the most telling first, and what the profile vouches for.
    fn remainder(&self, sharing: &Sharing, is_moot: bool) -> (Vec<Obstacle>, Option<Assurance>) {
        let incidents = self.trace.incidents.iter().filter(|incident| !incident.event.is_certain());
        let undecided = Vec::from_iter(incidents.map(|incident| Obstacle::Incident(incident.clone().into())));
        let (mut found, mut own) = (Vec::new(), sharing.obstacles.clone());
        own.sort_by_key(|obstacle| !obstacle.is_certain());
        if let Some(record) = self.profiled.record().filter(|_| own.is_empty() && !is_moot) {
            found.extend(
                self.witness().telling(record, sharing).into_iter().map(|seen| Obstacle::Conflict(seen.into())),
            );
        }
        // With code that was not followed, what looks like a conflict may be none.
        for obstacle in own.iter_mut().filter(|_| !undecided.is_empty()) {
            if let Obstacle::Conflict(conflict) = obstacle {
                conflict.basis = Basis::Partial;
            }
        }
        found.extend(undecided.into_iter().chain(own));
        found.extend(self.trace.thread_state.clone().map(|incident| Obstacle::Incident(incident.into())));
        let answer = match found.is_empty() && !is_moot {
            _ if sharing.questions.is_empty() => return (found, None),
            true => self.witness().answer(self.profiled, &sharing.questions),
            false => Err(Gap::Moot),
        };
        let claims = || sharing.questions.iter().map(|question| question.claim.clone()).collect();
        let assurance = answer.map_err(|gap| found.push(Obstacle::Unanswered(claims(), gap.into()))).ok();
        (found, assurance)
    }

    fn weigh(&mut self) {
        let (program, trace) = (self.program(), self.trace);
        let certain = trace.incidents.iter().filter(|incident| incident.event.is_certain());
        let (failures, certain): (Vec<_>, Vec<_>) = certain
            .map(|incident| Obstacle::Incident(incident.clone().into()))
            .partition(|one| matches!(one.event(), Some(Event::Fails(_))));
        self.obstacles.extend(certain);
        if !trace.cut_short {
            self.sharing = self.classify(false);
        }
        let is_moot = !self.obstacles.is_empty() || trace.cut_short;
        let (mut rest, mut assurance) = self.remainder(&self.sharing, is_moot);
        if self.sharing.remedy_in_doubt && self.profiled.record().is_some() && !is_moot {
            let hopeful = self.classify(true);
            let better = self.remainder(&hopeful, false);
            if better.0.is_empty() {
                (self.sharing, (rest, assurance)) = (hopeful, better);
            }
        }
        let accumulated = self.sharing.accumulators.iter().map(|one| {
            let name = variable_of(program, one.conflict.earlier);
            Obstacle::Conflict(one.conflict.conflict(program, &trace.atoms, &name).into())
        });
        let at = rest.iter().take_while(|obstacle| obstacle.is_certain()).count();
        rest.splice(at..at, accumulated.chain(failures));
        self.obstacles.extend(rest);
        self.assurance = assurance;
    }

    /// The accumulator that a conflict is on, if it is on one.
    pub fn accumulator(&self, conflict: &Conflict) -> Option<&Accumulator<'t, 'a>> {
        let is_it = |Pair { earlier, later }: Pair| {
            (conflict.object, conflict.origins) == (Some(earlier.object), Some([earlier.origin(), later.origin()]))
        };
        self.sharing.accumulators.iter().find(|one| is_it(one.conflict) && conflict.basis == Basis::Source)
    }

    /// The clauses and directives that its objects need. They make it safe only if no obstacle is left.
    pub fn parallelisation(&self) -> Parallelisation {
        let Sharing { shares, atomics, lazy, .. } = &self.sharing;
        Parallelisation {
            shares: shares.clone(),
            atomics: atomics.clone(),
            lazy: lazy.clone(),
            given: Given {
                stages: None,
                skew: None,
                carried: Vec::new(),
                has_own_generator: false,
                ..self.given.clone()
            }
            .into(),
            assumed: self.assurance.iter().flat_map(|assurance| assurance.claims.clone()).collect(),
            ..Parallelisation::default()
        }
    }

    /// The worst of all that stands in its way.
    fn hindrance(&self) -> Hindrance {
        let (record, header) = match (self.profiled.record(), self.header) {
            _ if self.obstacles.is_empty() => return Hindrance::None,
            (Some(record), Some(header)) if self.has_form && !self.trace.cut_short => (record, header),
            _ => return Hindrance::Form,
        };
        let seen = self
            .witness()
            .conflicts(record, &self.sharing)
            .iter()
            .any(|seen| seen.kind == DependenceKind::ReadAfterWrite);
        match self.sharing.hindrance {
            Hindrance::None if seen => Hindrance::Flow,
            known if !mentions(Node::Stmt(&self.of.found.body), header.index) => known.max(Hindrance::Repetition),
            known if self.trace.incidents.is_empty() => known.max(Hindrance::Reuse),
            known => known.max(Hindrance::Effects),
        }
    }

    /// `hurdles` are its obstacles, each with what removes it.
    pub fn ruling(&self, hurdles: Vec<Hurdle>) -> Ruling {
        let verdict = match self.obstacles.first() {
            Some(first) if first.is_certain() => Verdict::Blocked,
            Some(_) => Verdict::Unknown,
            None if self.assurance.is_some() => Verdict::Observed,
            None => Verdict::Proven,
        };
        Ruling {
            verdict,
            hurdles: hurdles.into(),
            assurance: self.assurance.clone().filter(|_| verdict == Verdict::Observed),
            parallel: self.obstacles.is_empty().then(|| self.parallelisation()),
            hindrance: self.hindrance(),
            trip_count: self.trace.trip_count.and_then(|count| count.try_into().ok()).filter(|_| self.has_form),
            triangular: self.has_form && self.trace.triangular,
            has_directives: self.trace.has_directives,
            pointees: self.trace.pointees.as_slice().into(),
            globals: self
                .trace
                .variables
                .values()
                .filter(|outer| !outer.variable.is_local() && self.obstacles.is_empty())
                .map(|outer| outer.variable.name)
                .collect(),
        }
    }
}
