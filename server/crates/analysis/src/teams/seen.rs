//! Names a program's regions for the profile, and reads what their teams did back onto the source.

use std::hash::Hasher;

use fnv::FnvHasher;
use parlens_profile::{LoopKey, RacingAccess, RegionRecord, Site};
use parlens_syntax::ir::{Expr, ExprKind, Stmt};
use parlens_syntax::{Name, Node, TokenRange};

use super::fault::{Cure, Faults, Guard, Pair, Race, Rivals, Touch, Within, variable_name};
use crate::facts::function_set::FunctionSet;
use crate::facts::identity::Naming;
use crate::facts::ids::{Anchor, FunctionId};
use crate::facts::openmp::{self, Directive};
use crate::facts::program::Program;
use crate::facts::shape::items;
use crate::facts::synchronisation::flags;

/// A statement that a `parallel` directive runs on a team.
#[derive(Clone, Copy)]
pub struct Region<'a>(pub(crate) Within<'a>);

pub fn regions<'a>(program: &Program<'a>) -> Vec<Region<'a>> {
    let of_function = |function: FunctionId| {
        let mut all = openmp::constructs(program.unit(function.unit), &program.function(function).body);
        all.retain(|own| own.0.is("parallel") && own.0.starts_team());
        all.dedup_by(|a, b| std::ptr::eq(a.1, b.1));
        all.into_iter().map(move |own| Region(Within { function, stmt: own.1 }))
    };
    program.functions().into_iter().flat_map(of_function).collect()
}

impl<'a> Region<'a> {
    pub fn anchor(&self) -> Anchor {
        Anchor { function: self.0.function, token: self.0.stmt.tokens.start }
    }

    /// The functions that it can run.
    pub(crate) fn callees(&self, program: &Program<'a>) -> FunctionSet {
        let mut all = program.reachable(self.0.function.unit, Node::Stmt(self.0.stmt));
        all.add_all(&program.behind_pointers(self.0.function.unit, Node::Stmt(self.0.stmt)));
        all
    }

    /// Its name, by the code of its function and its callees, and by every directive that bears on those.
    pub fn key(&self, naming: &Naming<'_, 'a>) -> LoopKey {
        let (program, function) = (naming.program, self.0.function);
        let directives = |id: FunctionId, tokens: TokenRange| {
            let (unit, mut hasher) = (program.unit(id.unit), FnvHasher::default());
            let copied = unit
                .pragmas
                .iter()
                .filter(|pragma| Directive::parse(pragma).is_some_and(|own| own.is("threadprivate")));
            copied.flat_map(|pragma| &pragma.tokens).for_each(|word| hasher.write(word.text.as_bytes()));
            for pragma in unit.pragmas_within(tokens).iter().filter(|pragma| pragma.is_openmp()) {
                hasher.write(&(pragma.before - tokens.start).to_le_bytes());
                pragma.tokens.iter().for_each(|word| hasher.write(word.text.as_bytes()));
            }
            hasher.finish()
        };
        let of_callee = |id: FunctionId| directives(id, program.function(id).tokens);
        let all = self
            .callees(program)
            .iter()
            .map(of_callee)
            .fold(directives(function, self.0.stmt.tokens), u64::wrapping_add);
        let (body, own) = (&program.function(function).body, naming.code_of(function));
        let twin = program
            .unit(function.unit)
            .pragmas_within(TokenRange::new(body.tokens.start, self.0.stmt.tokens.start))
            .iter()
            .filter_map(Directive::parse)
            .filter(Directive::starts_team)
            .count() as u32;
        let fingerprint =
            format!("{}+{own:016x}+{all:016x}", naming.fingerprint(function, self.0.stmt.tokens, self.0.stmt));
        LoopKey {
            file: naming.file(function),
            function: program.function(function).name.to_string(),
            fingerprint,
            twin,
            twins: 0,
        }
    }

    pub fn site(&self, naming: &Naming<'_, 'a>, anchor: Anchor) -> Site {
        naming.site_within(self.0.function, self.0.stmt.tokens, anchor)
    }

    pub(crate) fn resolve(&self, naming: &Naming<'_, 'a>, site: &Site) -> Option<Anchor> {
        let start = |function| Anchor { function, token: naming.program.function(function).tokens.start };
        let first = match site.0.is_empty() {
            true => self.anchor(),
            false => self.callees(naming.program).iter().map(start).find(|&own| self.site(naming, own).0 == site.0)?,
        };
        Some(Anchor { token: first.token + site.1, ..first })
    }

    pub(crate) fn record(&self, naming: &Naming<'_, 'a>) -> Option<&'a RegionRecord> {
        let (all, name) = (naming.program.teams(), naming.program.function(self.0.function).name);
        let key = all.iter().any(|record| record.key.function == name.as_str()).then(|| self.key(naming))?;
        all.iter().find(|record| record.key == key)
    }
}

pub(crate) fn expression_at<'a>(program: &Program<'a>, anchor: Anchor) -> Option<&'a Expr> {
    let mut found = None;
    Node::Stmt(&program.function(anchor.function).body)
        .each_expr(&mut |expr| found = found.or(Some(expr).filter(|own| own.anchor == anchor.token)));
    found
}

fn touch<'a>(naming: &Naming<'_, 'a>, region: Region<'a>, access: &RacingAccess) -> Option<Touch<'a>> {
    let (program, anchor) = (naming.program, region.resolve(naming, &access.site)?);
    let (unit, body) = (program.unit(anchor.function.unit), &program.function(anchor.function).body);
    let around = openmp::constructs(unit, body)
        .into_iter()
        .rfind(|own| own.0.is("critical") && own.1.tokens.contains(anchor.token));
    let name = around
        .map(|own| own.0.clause("critical").and_then(|name| name.first()).map_or(Name::default(), |name| name.text));
    // The name of a section that a caller has entered is not known, so that counts as a lock.
    let guards = [
        Guard::None,
        Guard::Atomic,
        name.map_or(Guard::Lock, Guard::Critical),
        Guard::Lock,
        Guard::ReadLock,
        Guard::Ordered,
    ];
    let (expr, guard) = (expression_at(program, anchor)?, *guards.get(usize::from(access.guard))?);
    Some(Touch { function: anchor.function, expr, write: access.write, guard, is_replicated: false })
}

/// Who makes two accesses, and the wait between them if they stand in two statements of the region's own block.
fn relation<'a>(program: &Program<'a>, region: Within<'a>, touches: &mut [Touch<'a>; 2]) -> (Rivals, Option<Cure<'a>>) {
    let (unit, all) = (program.unit(region.function.unit), items(region.stmt));
    let holds = |stmt: &'a Stmt, touch: &Touch| {
        (touch.function == region.function && stmt.tokens.contains(touch.expr.anchor))
            || program.reachable(region.function.unit, Node::Stmt(stmt)).contains(&touch.function)
    };
    let loops = openmp::constructs(unit, &program.function(region.function).body);
    let shared = loops
        .iter()
        .filter(|own| (own.0.is("for") || own.0.is("loop")) && region.stmt.tokens.contains(own.1.tokens.start));
    if let Some((_, stmt)) = shared.into_iter().find(|own| touches.iter().all(|touch| holds(own.1, touch))) {
        return (Rivals::Iterations(Anchor { function: region.function, token: stmt.tokens.start }), None);
    }
    let is_plain =
        Directive::before(unit, region.stmt.tokens.start).last().is_some_and(|own| own.words == ["parallel"]);
    let only = |touch: &Touch| {
        Some(Vec::from_iter((0..all.len()).filter(|&at| holds(&all[at], touch))))
            .filter(|own| own.len() == 1)
            .map(|own| own[0])
    };
    let Some((first, second)) = only(&touches[0]).zip(only(&touches[1])).filter(|both| is_plain && both.0 != both.1)
    else {
        return (Rivals::Threads, None);
    };
    (first > second).then(|| touches.reverse());
    let between = &all[first.min(second)..first.max(second)];
    let nowait = between
        .iter()
        .flat_map(|stmt| Directive::before(unit, stmt.tokens.start))
        .find(|own| own.clause("nowait").is_some());
    let barrier = Cure::Barrier(Within { stmt: &all[first.max(second)], ..region }, false);
    (Rivals::Threads, Some(nowait.map_or(barrier, |own| Cure::Wait(region.function, own.pragma))))
}

/// Adds the races that runs have seen, and that the source does not show.
pub(crate) fn add_races<'a>(naming: &Naming<'_, 'a>, faults: &mut Faults<'a>) {
    let program = naming.program;
    let known = program.teams().iter().any(|record| !record.races.is_empty());
    let signals = Vec::from_iter(program.units().filter(|_| known).flat_map(|unit| flags(program.unit(unit))));
    for region in if known { regions(program) } else { Vec::new() } {
        let first = faults.races.len();
        for seen in region.record(naming).into_iter().flat_map(|record| &record.races) {
            let Some((a, b)) = touch(naming, region, &seen.accesses[0]).zip(touch(naming, region, &seen.accesses[1]))
            else {
                continue;
            };
            let (mut touches, names) = ([a, b], [&a, &b].map(|touch| variable_name(program, touch)));
            let (rivals, cure) =
                if seen.in_task { (Rivals::Tasks, None) } else { relation(program, region.0, &mut touches) };
            let pair = Pair { touches, rivals, cure };
            let shares_site = |race: &Race| {
                race.pairs
                    .iter()
                    .flat_map(|own| &own.touches)
                    .any(|own| touches.iter().any(|touch| touch.anchor() == own.anchor()))
            };
            let is_same =
                |race: &Race| shares_site(race) || (race.region.is(region.0) && names.contains(&race.variable));
            if touches.iter().any(|touch| touch.expr.ty.qualifiers.atomic)
                || names.iter().any(|name| signals.iter().any(|own| own == name))
                || faults.races[..first].iter().any(is_same)
            {
                continue;
            }
            let written = touches[usize::from(!touches[0].write)];
            match faults.races[first..].iter_mut().find(|race| is_same(race)) {
                Some(race) if race.pairs.iter().any(|own| own.anchors() == pair.anchors()) => {}
                Some(race) => race.pairs.push(pair),
                None => {
                    let is_named =
                        written.expr.container().is_some() && !matches!(written.expr.kind, ExprKind::Call { .. });
                    let variable = variable_name(program, &written);
                    faults.races.push(Race {
                        region: region.0,
                        variable,
                        is_named,
                        pairs: vec![pair],
                        scratch: None,
                        is_seen: true,
                    });
                }
            }
        }
    }
}
