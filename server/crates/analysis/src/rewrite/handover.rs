//! The values that each iteration hands from one stage of a loop to the next, through arrays.

use std::collections::BTreeMap;

use parlens_syntax::ir::{Expr, ExprKind, StmtKind, VariableId};
use parlens_syntax::types::Type;
use parlens_syntax::{Node, TokenRange, Unit};

use super::c_text::library_call;
use super::declarator::Declarator;
use super::draft::Draft;
use crate::dependence::stages::{Stage, Stages};
use crate::dependence::trace::Object;
use crate::facts::pieces::{Piece, Start, start};
use crate::facts::shape::record;
use crate::verdict::case::Case;
use crate::verdict::order::LARGEST_COPY;
use crate::verdict::sharing::Passed;

/// What a stage does before its own statements, and after them.
#[derive(Default)]
pub(crate) struct Ends {
    pub declarations: Vec<String>,
    pub opening: Vec<String>,
    pub closing: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Handover {
    /// For each stage.
    pub ends: [Ends; 3],
    /// The arrays, and the bytes that one iteration takes in them.
    pub arrays: Vec<(Declarator, String)>,
    pub bytes: u64,
    /// The variables that the last stage turns back, each with the one that keeps its latest value meanwhile.
    pub turned_back: Vec<(Declarator, String, String)>,
    /// The declarations without values that each stage makes for itself instead.
    pub dropped: Vec<TokenRange>,
}

fn has_pointer(unit: &Unit, ty: &Type) -> bool {
    let ty = ty.innermost_element();
    ty.is_pointer() || record(unit, ty).is_some_and(|own| own.fields.iter().any(|field| has_pointer(unit, &field.ty)))
}

/// Where a variable of the loop's own text is declared, named and assigned.
#[derive(Default)]
struct Life {
    /// The stage that declares it, unless it is from outside the loop or its declaration is dropped.
    home: Option<Stage>,
    outer: Option<Passed>,
    named: Vec<Stage>,
    set: Vec<Stage>,
    /// The first stage names it after the others have run.
    is_late: bool,
}

pub(crate) struct Stager<'s, 't, 'a> {
    pub case: &'s Case<'t, 'a>,
    pub stages: &'s Stages,
    pub pieces: &'s [Piece<'a>],
    pub hoisted: &'s [&'a Expr],
    /// For each stage, the subscript of an iteration in the arrays.
    pub slots: [String; 3],
}

impl<'a> Stager<'_, '_, 'a> {
    fn code(&self, stage: Stage) -> Vec<Node<'a>> {
        let pieces = self.pieces.iter().filter(|piece| self.stages.pieces.contains(&(piece.tokens(), stage)));
        let calls = self.hoisted.iter().filter(|call| self.stages.of(call.anchor) == stage);
        pieces.map(|piece| piece.node()).chain(calls.map(|call| Node::Expr(call))).collect()
    }

    /// The lives of the variables that more than one stage names.
    fn lives(&self, handover: &mut Handover) -> Option<BTreeMap<VariableId, Life>> {
        let (unit, found, stages) = (self.case.unit(), self.case.of.found, self.stages);
        let outer = |own: &Passed| {
            (
                own.id,
                Life {
                    outer: Some(*own),
                    set: Vec::from_iter(own.is_state.then_some(Stage::Ahead)),
                    ..Life::default()
                },
            )
        };
        let mut lives = BTreeMap::from_iter(self.case.sharing.passed.iter().map(outer));
        let declarations =
            Vec::from_iter(self.pieces.iter().zip(&stages.pieces).filter_map(|(piece, &(tokens, stage))| {
                match piece.kind()? {
                    StmtKind::Declare(all) => Some((all, tokens, stage)),
                    _ => None,
                }
            }));
        for (one, stage) in declarations.iter().flat_map(|own| own.0.iter().map(|one| (one, own.2))) {
            let set = Vec::from_iter(one.initializer.as_ref().map(|_| stage));
            lives.insert(one.variable?, Life { home: Some(stage), set, ..Life::default() });
        }
        let mut is_hidden = false;
        for part in found.condition.iter().chain(&found.step).map(Node::Expr).chain([Node::Stmt(&found.body)]) {
            part.each_expr(&mut |expr| {
                let Some(id) = expr.assigned().unwrap_or(expr).variable() else { return };
                let (variable, stage) = (unit.variable(id), stages.of(expr.anchor));
                // In a stage, all the pieces are in one scope, and the new declarations with them.
                is_hidden |= lives.keys().any(|&own| own != id && unit.variable(own).name == variable.name);
                let Some(life) = lives.get_mut(&id) else { return };
                if stages.is_in_exit(expr.anchor) {
                    is_hidden |= life.outer.is_none();
                    return;
                }
                let is_state = life.outer.is_some_and(|own| own.is_state);
                life.named.push(stage);
                life.set.extend(((expr.assigned().is_some() || !variable.is_register()) && !is_state).then_some(stage));
                life.is_late |= stages.is_late(expr.anchor, found.step.as_ref().map(|step| step.tokens));
            });
        }
        // `sizeof` names a variable in a way that no expression shows.
        for token in (found.body.tokens.start..found.body.tokens.end)
            .filter(|&at| ![".", "->"].iter().any(|word| unit.token(at - 1).is(word)))
        {
            let is_it = |id: &VariableId| unit.variable(*id).name == unit.token(token).text;
            let unseen = |life: &Life| {
                life.home.is_some_and(|home| home != stages.of(token)) && !life.named.contains(&stages.of(token))
            };
            is_hidden |= lives.iter().any(|(id, life)| is_it(id) && unseen(life));
        }
        let crosses = |life: &Life| life.named.iter().any(|stage| Some(*stage) != life.home);
        for (all, tokens, _) in declarations {
            let ids = Vec::from_iter(all.iter().filter_map(|one| one.variable));
            if ids.iter().any(|id| crosses(&lives[id])) && all.iter().all(|one| one.initializer.is_none()) {
                lives.iter_mut().filter(|own| ids.contains(own.0)).for_each(|own| own.1.home = None);
                handover.dropped.push(tokens);
            }
        }
        let is_in_memory = |id: &VariableId| !unit.variable(*id).is_register();
        let has_memory = lives.iter().any(|(id, life)| {
            is_in_memory(id) && (life.outer.is_none() || life.named.iter().any(|stage| *stage != Stage::Ahead))
        }) || Node::Stmt(&found.body).any_expr(&|expr| matches!(expr.kind, ExprKind::Literal(_)));
        // What an iteration does in its own memory is not listed, so code that goes ahead of its turn must not reach that.
        is_hidden |= has_memory
            && lives.iter().any(|(id, life)| {
                life.is_late && life.outer.is_none() && (is_in_memory(id) || has_pointer(unit, &unit.variable(*id).ty))
            });
        lives.retain(|_, life| crosses(life));
        // A pointer would still lead to the earlier stage's variable.
        let trace = self.case.trace;
        let is_stored = trace.let_go.contains(&Object::Fresh) || !trace.holders.is_empty();
        let may_lead = |(id, life): (&VariableId, &Life)| {
            has_pointer(unit, &unit.variable(*id).ty) && life.outer.is_none_or(|own| !own.is_state)
        };
        let may_dangle =
            is_stored || lives.iter().any(may_lead) || self.hoisted.iter().any(|call| has_pointer(unit, &call.ty));
        let is_unsound = is_hidden || (has_memory && may_dangle);
        (!is_unsound).then_some(lives)
    }

    fn hand_over(&self, id: VariableId, life: &Life, handover: &mut Handover, draft: &mut Draft) -> Option<()> {
        let (unit, variable) = (self.case.unit(), self.case.unit().variable(id));
        let declarator = Declarator::of(unit, self.case.program().function(self.case.of.function), id)?;
        let (name, is_state) = (variable.name.as_str(), life.outer.is_some_and(|own| own.is_state));
        let is_restored = life.outer.is_some_and(|own| own.is_restored);
        let is_unused = life.home.is_some_and(|home| !life.named.contains(&home) && !life.set.contains(&home));
        let is_later = |stage: &Stage| *stage != Stage::Ahead;
        let is_early = life.home.is_some_and(|home| life.named.iter().any(|stage| *stage < home));
        let is_overtaken = life.is_late && life.set.iter().chain(&life.home).any(is_later);
        (!is_unused && !is_early && !is_overtaken).then_some(())?;

        let first = |stage: Stage| if variable.is_register() { start(self.code(stage), id) } else { Start::Reads };
        let is_named = |stage: Stage| life.named.contains(&stage) || (is_restored && stage == Stage::Behind);
        let is_set = |stage: Stage| life.set.contains(&stage);
        let last_takes = is_named(Stage::Behind)
            && life.home != Some(Stage::Behind)
            && (is_set(Stage::Ahead) || is_set(Stage::Threads))
            && (is_state || first(Stage::Behind) == Start::Reads);
        let threads_give = last_takes && is_set(Stage::Threads);
        let is_needed =
            is_state || first(Stage::Threads) == Start::Reads || (threads_give && first(Stage::Threads) != Start::Sets);
        let threads_take = is_named(Stage::Threads) && is_set(Stage::Ahead) && is_needed;
        let takes = [false, threads_take, last_takes];
        let gives = [threads_take || (last_takes && !threads_give), threads_give, false];

        let array = if takes.contains(&true) { draft.name(unit, &format!("{name}_of")) } else { String::new() };
        let copy = |to: &str, from: &str| match variable.ty.is_array() {
            true => format!("{}({to}, {from}, sizeof {name});", library_call(unit, "memcpy")),
            false => format!("{to} = {from};"),
        };
        for (at, stage) in [Stage::Ahead, Stage::Threads, Stage::Behind].into_iter().enumerate() {
            let (ends, slot) = (&mut handover.ends[at], format!("{array}[{}]", self.slots[at]));
            // The stages that run in order use a variable from outside itself, unless the next block needs its value.
            let is_there = life.home == Some(stage)
                || (life.outer.is_some() && (at == 0 || (at == 2 && (is_restored || !is_state))));
            let declared = declarator.declaring(name);
            match (is_named(stage) && !is_there, takes[at]) {
                (true, true) if !variable.ty.is_array() => ends.declarations.push(format!("{declared} = {slot};")),
                (is_new, _) => {
                    let value =
                        if gives[at] && variable.is_register() && first(stage) != Start::Sets { " = 0" } else { "" };
                    ends.declarations.extend(is_new.then(|| format!("{declared}{value};")));
                    ends.opening.extend(takes[at].then(|| copy(name, &slot)));
                }
            }
            ends.closing.extend(gives[at].then(|| copy(&slot, name)));
        }
        if is_restored {
            handover.turned_back.push((declarator.clone(), name.into(), draft.name(unit, &format!("next_{name}"))));
        }
        if !array.is_empty() {
            handover.bytes += variable.ty.size(&unit.records)?;
            handover.arrays.push((declarator, array));
        }
        Some(())
    }

    pub fn handover(&self, draft: &mut Draft) -> Option<Handover> {
        let mut handover = Handover::default();
        for (id, life) in self.lives(&mut handover)? {
            self.hand_over(id, &life, &mut handover, draft)?;
        }
        (handover.bytes <= LARGEST_COPY).then_some(handover)
    }
}
