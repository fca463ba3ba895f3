//! Runs a loop that steps the program's own random generator on threads, with the same numbers.
//!
//! Most such generators are linear congruential, however their code is written. The first 16 iterations run in order, and
//! their states give the constants (Boyar, 1989). Each part of the rest starts from the state that these predict. The guesses
//! count only if every part ends in the state from which the next one started. Otherwise the loop does that work again in
//! order, as it does if no constants fit. So the result never rests on a guess, and only `parlens tune` can tell whether it gains.
//!
//! The state is one integer or `double` that the loop can name; a global becomes `threadprivate`. Since a part may run from a
//! wrong state, and then twice, the numbers must not choose what memory is touched, and the loop must not read the arrays that it
//! stores to. Sums are put back. A generator may set itself up in its first call. The edit adds 50 lines above the function, which need `__int128`.
//!
//! ## Before
//!
//! ```c
//! void noise(int n, double *out) {
//!     unsigned seed = 1;
//!     for (int i = 0; i < n; i++) {
//!         seed = seed * 69069 + 1;
//!         out[i] = seed / 4294967296.0;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #ifndef LEAP_PARTS
//! /* ... */
//! #endif
//!
//! void noise(int n, double *out) {
//!     unsigned seed = 1;
//!     {
//!         struct leap guesses = {0};
//!         for (int i = 0; i < n; i++) {
//!             {
//!                 seed = seed * 69069 + 1;
//!                 out[i] = seed / 4294967296.0;
//!             }
//!             if (guesses.seen < 16 && leap_guess(&guesses, (unsigned long long)(seed), (long)n - (long)i - 1)) {
//!                 /* Each part starts from a guessed state, and their work counts only if all guesses prove right. */
//!                 const unsigned first_seed = seed;
//!                 const int next_i = i + 1;
//!                 int part, missed = 0;
//!                 #pragma omp parallel for private(i, seed) reduction(|:missed)
//!                 for (part = 0; part < guesses.parts; part++) {
//!                     const int part_start = next_i + part * guesses.length, part_end = part_start + guesses.length;
//!                     seed = part > 0 ? (unsigned)guesses.guess[part] : first_seed;
//!                     for (i = part_start; i < part_end; i++) {
//!                         seed = seed * 69069 + 1;
//!                         out[i] = seed / 4294967296.0;
//!                     }
//!                     missed |= seed != (unsigned)guesses.guess[part + 1];
//!                 }
//!                 seed = missed ? first_seed : (unsigned)guesses.guess[guesses.parts];
//!                 i = next_i - 1 + (missed ? 0 : guesses.parts * guesses.length);
//!             }
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! void noise(int n, double *out) {
//!     unsigned seed = 1;
//!     for (int i = 0; i < n; i++) {
//!         seed = seed * 69069 + 1;
//!         out[i] += seed / 4294967296.0; /* would be added twice after a wrong guess */
//!     }
//! }
//! ```

use parlens_syntax::ir::{BinaryOp, Variable};
use parlens_syntax::types::TypeKind;
use parlens_syntax::{Name, Node, Span, TokenRange};

use super::strips::{counts_up, is_plain_text};
use super::transformation::Transformation;
use crate::dependence::given::Given;
use crate::dependence::trace::{Access, Object, Variation};
use crate::facts::first_call;
use crate::facts::ids::{Anchor, Symbol};
use crate::facts::operator::Operator;
use crate::rewrite::c_text::{operand_text, source, type_name};
use crate::rewrite::draft::Draft;
use crate::rewrite::frame::{Part, comments};
use crate::rewrite::proposal::{Goal, Proposal};
use crate::rewrite::{edit, per_thread};
use crate::transactions::variants::governs;
use crate::verdict::case::{Case, examine_whole};
use crate::verdict::clause::{Clause, Parallelisation, Share};
use crate::verdict::evidence::Profiled;
use crate::verdict::obstacle::Obstacle;
use crate::verdict::sharing::by_object;

pub(crate) const IT: Transformation =
    Transformation { id: "leap-ahead", source: include_str!("leap_ahead.rs"), remedy: None };

const HELPERS: &str = include_str!("leap.h");
/// The most parts that those make, and the names that they take.
pub(crate) const PARTS: u32 = 256;
const TAKEN: [&str; 7] =
    ["LEAP_PARTS", "leap", "leap_signed", "leap_unsigned", "leap_gcd", "leap_inverse", "leap_guess"];

pub(crate) struct Written {
    pub proposal: Proposal,
    pub rounds: bool,
    /// The variables with static storage that the loop names, and the one that becomes `threadprivate`.
    pub globals: Vec<Name>,
    pub per_thread: Option<Name>,
}

/// Whether an obstacle may be a generator's state, which is cheap to ask.
pub(crate) fn may_remove(obstacle: &Obstacle) -> bool {
    obstacle.conflict().is_some_and(|conflict| conflict.is_scalar)
}

/// The blocks of a first call in the loop's callees that no iteration reaches unless the first does.
fn set_up_at_first(case: &Case) -> Vec<Anchor> {
    let callees = case.program().reachable(case.of.function.unit, Node::Stmt(case.of.stmt));
    let all = callees.iter().flat_map(|id| first_call::conditions(case.program(), id));
    all.filter_map(|(anchor, condition)| {
        let is_test =
            |one: &&Access| one.anchor.function == anchor.function && condition.tokens.contains(one.anchor.token);
        case.trace
            .accesses
            .iter()
            .filter(is_test)
            .all(|one| one.control.variation <= Variation::Inner)
            .then_some(anchor)
    })
    .collect()
}

/// Whether iterations can run from a wrong state without harm, and running them again leaves no trace of that.
fn can_be_repeated(case: &Case, state: Object) -> bool {
    let (trace, sharing) = (case.trace, &case.sharing);
    let is_put_back = |share: &Share| match share.clause {
        Clause::Private => true,
        Clause::Reduction(_, ref section, None) => section.is_empty() && share.bytes == 0,
        _ => false,
    };
    let is_overwritten = |one: &&Access| {
        let place = trace.atoms.variation(&one.offset).max(trace.atoms.variation(&one.size));
        one.write
            && !one.is_perhaps
            && place.max(one.control.variation).max(trace.atoms.object_variation(one.object)) <= Variation::Iteration
    };
    let suits = |(object, accesses): (Object, Vec<&Access>)| {
        object == state
            || sharing.shares.iter().any(|share| share.object == object)
            || accesses.iter().all(|one| !one.write)
            || accesses.iter().all(is_overwritten)
    };
    case.obstacles.is_empty()
        && trace.notes.is_empty()
        && !trace.has_directives
        && sharing.questions.is_empty()
        && sharing.atomics.is_empty()
        && sharing.lazy.is_empty()
        && sharing.shares.iter().all(is_put_back)
        && by_object(trace).into_iter().all(suits)
}

/// Puts the helpers above the loop's function, unless they are further up already.
fn add_helpers(case: &Case, draft: &mut Draft) -> Option<()> {
    let (unit, function) = (case.unit(), case.program().function(case.of.function));
    let earlier = unit.functions.iter().find(|own| own.name == "leap_guess");
    let is_free = || {
        unit.tokens.iter().all(|token| !TAKEN.iter().any(|name| token.is(name)))
            && HELPERS
                .lines()
                .filter(|line| !line.contains("/*"))
                .all(|line| unit.macro_in(line, function.tokens.start).is_none())
    };
    let is_ours = unit.macro_in(TAKEN[0], unit.tokens.len() as u32 - 1).is_some();
    let is_captured = unit.macro_in("leap leap_guess( seen parts length guess", case.of.found.tokens.start).is_some();
    (earlier.is_some() == is_ours && (is_ours || is_free()) && !is_captured).then_some(())?;
    // They have a guard, so a second copy further up does no harm.
    if earlier.is_none_or(|own| {
        own.tokens.end > function.tokens.start || !governs(unit, own.tokens.end, function.tokens.start)
    }) {
        draft.edits.push(edit::above(unit, function, HELPERS.trim_end())?);
    }
    Some(())
}

/// A variable that is put back after a wrong guess, with its type and the name of its copy.
struct Saved {
    name: Name,
    ty: String,
    copy: String,
}

/// The state, and then the sums.
fn saved(case: &Case, state: &Variable, draft: &mut Draft) -> Option<Vec<Saved>> {
    let sum = |share: &Share| {
        let Object::Variable(symbol) = share.object else { return None };
        Some(case.trace.variables.get(&symbol)?.variable)
    };
    let sums = case.sharing.shares.iter().filter(|own| own.clause != Clause::Private).map(sum);
    let mut save = |own: &Variable| Saved {
        name: own.name,
        ty: type_name(case.unit(), &own.ty, &own.name),
        copy: draft.name(case.unit(), &format!("first_{}", own.name)),
    };
    [Some(state)].into_iter().chain(sums).map(|own| own.map(&mut save)).collect()
}

/// The loop as it was, with the parts on threads after its 16th iteration.
fn frame(case: &Case, variable: &Variable, draft: &mut Draft) -> Option<Vec<Part>> {
    let (unit, found, header) = (case.unit(), case.of.found, counts_up(case.unit(), case.of)?);
    let (saved, index) = (saved(case, variable, draft)?, unit.variable(header.index));
    let (Saved { name: state, ty, copy }, sums) = saved.split_first()?;
    let (i, index_ty) = (index.name, type_name(unit, &index.ty, &index.name));
    let [leap, part, first, end, next, missed] =
        ["guesses", "part", "part_start", "part_end", &format!("next_{i}"), "missed"]
            .map(|wish| draft.name(unit, wish));
    let added = |name: &str, clause| Share {
        object: Object::Fresh,
        name: name.into(),
        clause,
        bytes: 0,
        rounds: false,
        token: 0,
    };
    draft.parallel.shares.insert(0, added(&i, Clause::Private));
    draft.parallel.shares.push(added(&missed, Clause::Reduction(Operator::BitOr, String::new(), None)));

    let (heading, body) =
        (TokenRange::new(found.tokens.start, found.body.tokens.start), unit.exact_span(found.body.tokens)?);
    let opening = source(unit, heading).filter(|own| !own.contains(['\n', '\r']))?;
    let gap = Span { start: unit.token(heading.end - 1).expansion.end, end: body.start, ..body };
    let number = if variable.ty.is_floating() {
        format!("{state} > 0 && {state} < 1e19 ? {state} : 0")
    } else {
        state.to_string()
    };
    let after = if header.comparison == BinaryOp::Less { " - 1" } else { "" };
    let left = format!("(long){} - (long){i}{after}", operand_text(unit, header.bound)?);
    let mut frame = Vec::from_iter(Part::lines(["{".into(), format!("struct leap {leap} = {{0}};"), opening + " {"]));
    frame.extend(comments(unit, gap, TokenRange { start: heading.start + 1, ..heading }, true)?);
    frame.push(Part::old(body, "", ""));
    frame.extend(Part::lines([
        format!("if ({leap}.seen < 16 && leap_guess(&{leap}, (unsigned long long)({number}), {left})) {{"),
        "/* Each part starts from a guessed state, and their work counts only if all guesses prove right. */".into(),
    ]));
    frame.extend(Part::lines(saved.iter().map(|Saved { name, ty, copy }| format!("const {ty} {copy} = {name};"))));
    frame.extend(Part::lines([format!("const {index_ty} {next} = {i} + 1;"), format!("int {part}, {missed} = 0;")]));
    frame.extend([
        Part::Before,
        Part::New(format!("for ({part} = 0; {part} < {leap}.parts; {part}++) {{")),
        Part::New(format!(
            "const {index_ty} {first} = {next} + {part} * {leap}.length, {end} = {first} + {leap}.length;"
        )),
        Part::New(format!("{state} = {part} > 0 ? ({ty}){leap}.guess[{part}] : {copy};")),
        Part::old(body, &format!("for ({i} = {first}; {i} < {end}; {i}++) "), ""),
        Part::New(format!("{missed} |= {state} != ({ty}){leap}.guess[{part} + 1];")),
        Part::New("}".into()),
        Part::After,
        Part::New(format!("{state} = {missed} ? {copy} : ({ty}){leap}.guess[{leap}.parts];")),
    ]);
    frame.extend(Part::lines(sums.iter().map(|Saved { name, copy, .. }| format!("if ({missed}) {name} = {copy};"))));
    // Without OpenMP, the parts have moved the index itself.
    frame.push(Part::New(format!("{i} = {next} - 1 + ({missed} ? 0 : {leap}.parts * {leap}.length);")));
    frame.extend(Part::lines(["}"; 3]));
    Some(frame)
}

fn write_for(case: &Case, symbol: Symbol) -> Option<Written> {
    let (unit, program, outer) = (case.unit(), case.program(), *case.trace.variables.get(&symbol)?);
    let variable = outer.variable;
    (matches!(variable.ty.kind, TypeKind::Float { bytes: 8 } | TypeKind::Int { bytes: 4 | 8, .. })
        && can_be_repeated(case, Object::Variable(symbol))
        && is_plain_text(unit, case.of.found.tokens)
        && !unit.dialect.is_c89)
        .then_some(())?;
    let parallel =
        Parallelisation { shares: case.sharing.shares.clone(), keeps_static: true, ..Parallelisation::default() };
    let mut draft = Draft { parallel, ids: vec![IT.id], form: Some("leap ahead".into()), ..Draft::default() };
    add_helpers(case, &mut draft)?;
    if !variable.is_local() {
        case.speller().variable(symbol)?;
        draft.edits.extend(per_thread::declare(program, outer)?);
    }
    draft.frame = frame(case, variable, &mut draft)?;
    draft.steps.push("let each thread leap ahead in the generator".into());
    let globals = case.trace.variables.values().map(|own| own.variable).filter(|own| !own.is_local());
    Some(Written {
        // That the parts are apart follows from the helpers' arithmetic, which no proof from the text can show.
        proposal: draft.proposal(program, case.of, &draft.parallel)?.with(Goal::Harmless),
        rounds: case.sharing.shares.iter().any(|share| share.rounds),
        globals: globals.map(|own| own.name).collect(),
        per_thread: (!variable.is_local()).then_some(variable.name),
    })
}

/// The edit for a loop whose only obstacle, once its first iteration is over, is one scalar.
pub(crate) fn write(case: &Case) -> Option<Written> {
    (case.has_form && !case.trace.cut_short).then_some(())?;
    // What a run saw includes the first call, and the source must show the rest anyway.
    let given = Given { not_taken: set_up_at_first(case), ..Given::default() };
    let state = |later: &Case| {
        let object = later.obstacles.iter().find(|one| may_remove(one))?.conflict()?.object?;
        if let Object::Variable(symbol) = object { Some(symbol) } else { None }
    };
    let symbol = examine_whole(case.naming, case.of, Profiled::Never, &given, state).ok()??;
    let then = |last: &Case| write_for(last, symbol);
    examine_whole(case.naming, case.of, Profiled::Never, &Given { guessed: Some(symbol), ..given }, then).ok()?
}
