//! Finds the pairs of accesses that race: the order of the program allows them at once, and the Omega test finds
//! iterations in which they meet.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::fault::{Cure, Pair, Race, Rivals, UnsafeCall, Within};
use super::record::{Access, Context, Iteration, Lanes, Lock, Part, Pending, Point};
use super::value::{Atoms, Condition, Object, SYNC, THREAD};
use super::walker::{Team, Valuation, Walker};
use crate::algebra::{Answer, Atom, Poly, feasible};

/// The systems that are solved for one region, and the pairs that are looked at.
const MOST_SYSTEMS: usize = 3_000;
const MOST_PAIRS: usize = 2_000_000;
/// The pairs of sites that are kept for one object.
const KEPT: usize = 48;
/// What is added to an atom for its copy in another iteration.
const OTHER: u32 = 1 << 30;

/// Constraints that are never negative, and choices of which one must not be.
#[derive(Default)]
struct System {
    sure: Vec<Poly>,
    choices: Vec<Vec<Poly>>,
}

fn unequal(difference: &Poly) -> [Poly; 2] {
    [difference.plus(-1), (-difference).plus(-1)]
}

impl System {
    fn add(&mut self, conditions: &[Condition], rename: &dyn Fn(&Poly) -> Poly) {
        for condition in conditions {
            match condition {
                Condition::NotNegative(poly) => self.sure.push(rename(poly)),
                Condition::NotZero(poly) => self.choices.push(unequal(&rename(poly)).into()),
            }
        }
    }

    fn search(&mut self, choice: usize) -> bool {
        match self.choices.get(choice).cloned() {
            _ if feasible(&self.sure) != Answer::Yes => false,
            None => true,
            Some(options) => options.into_iter().any(|option| {
                self.sure.push(option);
                let found = self.search(choice + 1);
                self.sure.pop();
                found
            }),
        }
    }

    /// Adds the definitions of the atoms, of which those from `first` on have copies, and solves.
    fn has_solution(mut self, atoms: &Atoms, first: Atom) -> bool {
        let mut waiting = Vec::from_iter(self.sure.iter().chain(self.choices.iter().flatten()).flat_map(Poly::atoms));
        let mut seen = FxHashSet::default();
        while let Some(atom) = waiting.pop() {
            for poly in atoms.definition(Atom(atom.0 % OTHER)).iter().filter(|_| !seen.contains(&atom)) {
                let poly = if atom.0 >= OTHER { copy(poly, first) } else { poly.clone() };
                waiting.extend(poly.atoms());
                self.sure.push(poly);
            }
            seen.insert(atom);
        }
        self.choices.len() <= 8 && self.search(0)
    }
}

fn copy(poly: &Poly, first: Atom) -> Poly {
    poly.renamed(|atom| if atom >= first { Atom(atom.0 + OTHER) } else { atom })
}

pub(super) fn is_reachable(atoms: &Atoms, conditions: &[Condition]) -> bool {
    let mut system = System::default();
    system.add(conditions, &Poly::clone);
    system.has_solution(atoms, Atom(OTHER))
}

fn iteration<'c>(context: &'c Context) -> Option<&'c Iteration> {
    context.share.as_ref().and_then(|share| if let Part::Iteration(own) = &share.part { Some(own) } else { None })
}

fn follows(later: &Context, earlier: &Context) -> bool {
    later.clock.get(earlier.strand).is_some_and(|known| *known >= earlier.clock[earlier.strand])
}

/// How two accesses can be at once.
struct Meeting<'m> {
    rivals: Rivals,
    system: System,
    lanes: Option<&'m Lanes>,
    /// They are in one execution of one loop.
    is_one_loop: bool,
}

pub(super) struct Rivalry<'r, 'a> {
    pub walker: &'r Walker<'r, 'a>,
    pub team: &'r Team<'a>,
    /// For each thread, its points, and the parent of each of its tasks.
    pub points: &'r [Vec<Point<'a>>],
    pub parents: &'r [Vec<usize>],
    pub region: Within<'a>,
}

impl<'a> Rivalry<'_, 'a> {
    /// Whether nothing but their order could keep two accesses from racing.
    fn may_race(&self, a: &Access, b: &Access) -> bool {
        let (own, other) = (&a.context, &b.context);
        let is_paced = |access: &Access| {
            let context = &access.context;
            ((context.has_waited || context.doubt & SYNC != 0) && !access.is_signal)
                || (self.team.locks_signal && context.has_locked)
        };
        let excludes = |lock: &Lock| {
            (!self.team.is_league || *lock == Lock::Atomic) && other.locks.iter().any(|held| lock.excludes(*held))
        };
        let in_other_arm =
            |(choice, arm): &(_, u32)| other.forks.iter().any(|fork| fork.0 == *choice && fork.1 != *arm);
        // Under a condition on data, only a variable or a fixed element is sure to be met, and one store may be the only one.
        let is_fixed = a.offset.constant().is_some() && b.offset.constant().is_some();
        let is_sure = own.doubt | other.doubt == 0
            || (is_fixed && (own.doubt == 0 || other.doubt == 0 || a.touch.write != b.touch.write));
        let is_ordered = |context: &Context| {
            context.has_ordered || context.locks.iter().any(|lock| matches!(lock, Lock::Ordered(_)))
        };
        // An iteration may well read what an earlier one wrote before its `ordered` section.
        let instance = |context: &Context| context.share.as_ref().map(|share| share.instance);
        let is_after_ordered =
            (!is_fixed || instance(own) != instance(other)) && (is_ordered(own) || is_ordered(other));
        (a.touch.write || b.touch.write)
            && a.phase == b.phase
            && is_sure
            && (own.doubt | other.doubt) & THREAD == 0
            && !is_paced(a)
            && !is_paced(b)
            && !is_after_ordered
            && !own.locks.iter().any(excludes)
            && (!own.forks.iter().any(in_other_arm) || (iteration(own).is_some() && a.thread != b.thread && is_fixed))
    }

    fn across_threads(&self, a: &Context, b: &Context) -> Option<Meeting<'static>> {
        let mut meeting =
            Meeting { rivals: Rivals::Threads, system: System::default(), lanes: None, is_one_loop: false };
        let same = a.share.as_ref().zip(b.share.as_ref()).filter(|(own, other)| own.instance == other.instance);
        match same.map(|(own, other)| (&own.part, &other.part, own.instance)) {
            Some((Part::Section(own), Part::Section(other), _)) if own != other => meeting.rivals = Rivals::Sections,
            Some((Part::Iteration(_), _, instance)) => {
                (meeting.rivals, meeting.is_one_loop) = (Rivals::Iterations(instance.0), true)
            }
            Some(_) => return None,
            None => {}
        }
        let both = iteration(a).zip(iteration(b));
        match both
            .filter(|(own, other)| meeting.is_one_loop || (own.schedule.is_some() && own.schedule == other.schedule))
        {
            Some((own, other)) if !own.is_pinned => {
                let differences = own.keys.iter().zip(&other.keys).flat_map(|(own, other)| unequal(&(own - other)));
                meeting.system.choices.push(differences.collect());
                let is_modest = meeting.is_one_loop && self.walker.valuation != Valuation::Equal;
                meeting.system.sure.extend(own.modest.iter().chain(&other.modest).filter(|_| is_modest).cloned());
            }
            _ => {
                for own in [a, b].into_iter().filter_map(iteration).filter(|own| own.schedule.is_some()) {
                    meeting.system.sure.extend(own.owned.clone()?);
                }
            }
        }
        Some(meeting)
    }

    /// `a` is in an earlier iteration than `b`, or for tasks in any other.
    fn across_lanes<'m>(&self, lanes: &'m Lanes) -> Meeting<'m> {
        let mut system = System::default();
        let differences = Vec::from_iter(lanes.iteration.keys.iter().map(|key| &copy(key, lanes.first_atom) - key));
        if let Some((last, outer)) = differences.split_last().filter(|_| lanes.is_simd) {
            system.sure.extend(outer.iter().flat_map(|own| [own.clone(), -own]).chain([last.plus(-1)]));
            system.sure.extend(lanes.safe_length.map(|length| (-last).plus(length - 1)));
        } else {
            system.choices.push(differences.iter().flat_map(unequal).collect());
        }
        let modest = lanes.iteration.modest.iter().filter(|_| self.walker.valuation != Valuation::Equal);
        system.sure.extend(modest.flat_map(|own| [own.clone(), copy(own, lanes.first_atom)]));
        Meeting {
            rivals: if lanes.is_simd { Rivals::Lanes } else { Rivals::Tasks },
            system,
            lanes: Some(lanes),
            is_one_loop: true,
        }
    }

    /// The ways in which two accesses can be at once. `a` was walked first, and `is_first` if no other to its object was.
    fn meetings<'m>(&self, a: &'m Access, b: &'m Access, is_first: bool) -> Vec<Meeting<'m>> {
        let (own, other, about) = (&a.context, &b.context, &self.walker.objects[a.object.0]);
        if a.thread != b.thread {
            return Vec::from_iter(self.across_threads(own, other));
        }
        let mut all = Vec::new();
        // One thread may run two sections or `single`s, but the other threads' walks show those.
        if own.strand != other.strand && !follows(own, other) && !follows(other, own) {
            all.push(Meeting { rivals: Rivals::Tasks, system: System::default(), lanes: None, is_one_loop: false });
        }
        for lanes in own.lanes.iter().filter(|lanes| other.lanes.iter().any(|same| Rc::ptr_eq(lanes, same))) {
            let is_outer = about.owner.is_none() || a.object < lanes.first_object;
            // Vector code keeps the order of the statements, and keeps a temporary in a vector.
            let goes_backward = !std::ptr::eq(a, b) && (a.offset.constant().is_none() || (is_first && !a.touch.write));
            all.extend((is_outer && (!lanes.is_simd || goes_backward)).then(|| self.across_lanes(lanes)));
        }
        all
    }

    /// Whether the two cannot meet because each keeps to the block of its own iteration.
    fn keep_to_blocks(&self, a: &Access, b: &Access) -> bool {
        let key = |access: &Access| match &iteration(&access.context)?.keys[..] {
            [key] => {
                let (stride, rest) = access.offset.split(key.atoms().next()?);
                Some((stride.constant()?.abs(), stride.constant()?, self.walker.atoms.range(&rest)))
            }
            _ => None,
        };
        key(a).zip(key(b)).is_some_and(|(own, other)| {
            own.1 == other.1 && own.2.1 + a.bytes <= other.2.0 + own.0 && other.2.1 + b.bytes <= own.2.0 + own.0
        })
    }

    fn meet(&self, a: &Access, b: &Access, Meeting { mut system, lanes, .. }: Meeting) -> bool {
        let first = lanes.map_or(Atom(OTHER), |lanes| lanes.first_atom);
        // In vector code the access that stands first is the one of the later iteration.
        let difference = &copy(&a.offset, first) - &b.offset;
        system.sure.extend([difference.plus(a.bytes - 1), (-&difference).plus(b.bytes - 1)]);
        system.add(&a.context.conditions, &|poly| copy(poly, first));
        system.add(&b.context.conditions, &Poly::clone);
        system.has_solution(&self.walker.atoms, first)
    }

    fn cure(&self, a: &Access<'a>, b: &Access<'a>, rivals: Rivals) -> Option<Cure<'a>> {
        if rivals == Rivals::Tasks && a.thread == b.thread {
            let parent = |strand: usize| self.parents[a.thread].get(strand.checked_sub(1)?).copied();
            let (earlier, later) = (parent(a.context.strand)?, b.context.strand);
            let is_other = |task: &Within| a.context.task.is_some_and(|own| !own.is(*task));
            let before = if earlier == later {
                b.item
            } else {
                b.context.task.filter(|task| parent(later) == Some(earlier) && is_other(task))
            };
            return before.map(Cure::Taskwait);
        }
        let between = self.points[b.thread]
            .get(a.step..b.step)
            .filter(|_| self.points[a.thread].len() == self.points[b.thread].len())?;
        let nowait = between.iter().find_map(|point| {
            if let Point::Nowait(at, pragma) = point { Some(Cure::Wait(at.function, pragma)) } else { None }
        });
        let gaps = between.iter().filter_map(|point| match *point {
            Point::Gap { at, is_after, depth } if at.function == self.region.function => Some((depth, is_after, at)),
            _ => None,
        });
        nowait.or(gaps.rev().min_by_key(|gap| gap.0).map(|(_, is_after, at)| Cure::Barrier(at, is_after)))
    }

    /// The construct in which a scalar can be private, since each read follows a store of the same thread or task.
    fn scratch(&self, all: &[&Access<'a>]) -> Option<Within<'a>> {
        let covers = |store: &Access, read: &Access| {
            let (own, other) = (&store.context, &read.context);
            let in_share =
                own.share.as_ref().is_none_or(|share| other.share.as_ref().is_some_and(|same| Rc::ptr_eq(share, same)));
            store.touch.write
                && store.thread == read.thread
                && own.strand == other.strand
                && in_share
                && own.locks.is_empty()
                && other.forks.starts_with(&own.forks)
                && other.conditions.starts_with(&own.conditions)
                && own.doubt & !other.doubt == 0
        };
        let is_covered = |(at, read): (usize, &&Access)| {
            read.touch.write || all[..at].iter().rev().take(64).any(|store| covers(store, read))
        };
        let construct = all[0].context.task.unwrap_or(self.region);
        let is_inside = |access: &&Access| {
            access.touch.function == construct.function
                && access.touch.expr.variable().is_some()
                && construct.stmt.tokens.contains(access.touch.expr.anchor)
                && access.context.task.unwrap_or(self.region).is(construct)
        };
        (all.iter().any(|access| !access.touch.write)
            && all.iter().all(is_inside)
            && all.iter().enumerate().all(is_covered))
        .then_some(construct)
    }

    fn race(&self, object: Object, all: &[&Access<'a>], pairs: Vec<Pair<'a>>) -> Race<'a> {
        let (program, named) = (self.walker.program, self.walker.objects[object.0].variable);
        let touch = pairs[0].touches[usize::from(!pairs[0].touches[0].write)];
        let variable = named.map_or_else(
            || super::fault::variable_name(program, &touch),
            |(unit, id)| program.unit(unit).variable(id).name.to_string(),
        );
        let scalar = named
            .filter(|&(unit, id)| unit == self.region.function.unit && program.unit(unit).variable(id).is_register());
        let scratch = scalar.and_then(|(_, id)| Some((id, self.scratch(all)?)));
        Race { region: self.region, variable, is_named: named.is_some(), pairs, scratch, is_seen: false }
    }

    pub fn races(&self) -> Vec<Race<'a>> {
        let mut by_object = BTreeMap::<Object, Vec<&Access<'a>>>::new();
        self.team.accesses.iter().for_each(|access| by_object.entry(access.object).or_default().push(access));
        let mut groups =
            Vec::from_iter(by_object.into_iter().filter(|(_, all)| all.iter().any(|access| access.touch.write)));
        groups.sort_by_key(|(_, all)| all.len());
        let (mut races, mut systems, mut looked) = (Vec::new(), 0, 0);
        for (object, all) in groups {
            let mut pairs = Vec::<Pair>::new();
            let mut by_phase = all.clone();
            by_phase.sort_by_key(|access| access.phase);
            let candidates = by_phase.chunk_by(|a, b| a.phase == b.phase).flat_map(|phase| {
                (0..phase.len()).flat_map(move |at| phase[at..].iter().map(move |b| (phase[at], *b)))
            });
            for (a, b) in candidates {
                looked += 1;
                if systems > MOST_SYSTEMS || looked > MOST_PAIRS || pairs.len() >= KEPT {
                    break;
                }
                let (own, other) = (self.walker.atoms.range(&a.offset), self.walker.atoms.range(&b.offset));
                if own.1 + a.bytes <= other.0 || other.1 + b.bytes <= own.0 || !self.may_race(a, b) {
                    continue;
                }
                let (first, second) = if a.thread != b.thread && b.step < a.step { (b, a) } else { (a, b) };
                let mut pair = Pair { touches: [first.touch, second.touch], rivals: Rivals::Threads, cure: None };
                let known = pairs.iter().position(|known| known.anchors() == pair.anchors());
                // A pair that is known is looked at again only for another place to wait at.
                if known.is_some_and(|at| pairs[at].cure.is_none() || a.thread == b.thread) {
                    continue;
                }
                let is_first = a.context.lanes.last().is_some_and(|lanes| {
                    let in_lanes = |access: &&&Access| access.context.lanes.iter().any(|own| Rc::ptr_eq(own, lanes));
                    all.iter().find(in_lanes).is_some_and(|first| std::ptr::eq(*first, a))
                });
                for meeting in self.meetings(a, b, is_first) {
                    // Within one loop, a guessed distance is no evidence.
                    let is_guessed = meeting.is_one_loop
                        && (a.is_guessed || b.is_guessed)
                        && (&a.offset - &b.offset).constant() != Some(0);
                    let is_guessed = is_guessed
                        && self.walker.valuation == Valuation::Equal
                        && a.touch.expr.anchor != b.touch.expr.anchor
                        && !self.is_near(a, b);
                    if is_guessed
                        || (meeting.lanes.is_none() && !meeting.system.choices.is_empty() && self.keep_to_blocks(a, b))
                    {
                        continue;
                    }
                    systems += 1;
                    pair.rivals = meeting.rivals;
                    if self.meet(a, b, meeting) {
                        pair.cure = self.cure(first, second, pair.rivals);
                        match known {
                            Some(at) if pair.cure.is_none() => pairs[at] = pair,
                            Some(_)
                                if pairs.iter().any(|own| {
                                    own.anchors() == pair.anchors() && own.touches[0].anchor() == first.touch.anchor()
                                }) => {}
                            _ => pairs.push(pair),
                        }
                        break;
                    }
                }
            }
            races.extend((!pairs.is_empty()).then(|| self.race(object, &all, pairs)));
        }
        races
    }

    /// Whether two offsets differ by a few elements, besides their atoms. Guesses are large, so none is in that difference.
    fn is_near(&self, a: &Access, b: &Access) -> bool {
        let constant =
            |access: &Access| access.offset.filtered(|monomial| monomial.degree() == 0).constant().unwrap_or(0);
        (constant(a) - constant(b)).abs() <= 64 * a.bytes
    }

    /// The calls with hidden state that another thread or task can make at the same time.
    pub fn calls(&self) -> Vec<UnsafeCall<'a>> {
        let pending = &self.team.pending;
        let is_rivalled = |Pending { call, context: own, thread, phase }: &&Pending| {
            let alike = pending.iter().filter(|other| other.call.state == call.state && other.phase == *phase);
            let mut others = alike.clone().map(|other| &other.context);
            let is_repeated = |lanes: &Rc<Lanes>| !lanes.is_simd;
            let is_rivalled = match own.share.as_ref().map(|share| &share.part) {
                _ if own.lanes.iter().any(is_repeated) => true,
                Some(Part::Section(number)) => others.any(|other| !matches!(other.share.as_ref().map(|share| &share.part), Some(Part::Section(same)) if same == number)),
                _ if own.strand != 0 => others.any(|other| other.strand != own.strand && !follows(own, other) && !follows(other, own)),
                Some(Part::Iteration(iteration)) => {
                    let differences = iteration.keys.iter().flat_map(|key| unequal(&(&copy(key, Atom(1)) - key)));
                    let mut system = System { sure: Vec::new(), choices: vec![differences.collect()] };
                    system.add(&own.conditions, &Poly::clone);
                    system.add(&own.conditions, &|poly| copy(poly, Atom(1)));
                    system.has_solution(&self.walker.atoms, Atom(1))
                }
                _ => alike.into_iter().any(|other| other.thread != *thread && other.context.share.is_none()),
            };
            is_rivalled && is_reachable(&self.walker.atoms, &own.conditions)
        };
        pending.iter().filter(is_rivalled).map(|own| own.call.clone()).collect()
    }
}
