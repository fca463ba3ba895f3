//! Gives each iteration random numbers of its own, where the number of draws depends on the results.
//!
//! **The program then draws other numbers.** So `parlens fix` and `parlens tune` use this only with
//! `--allow new-random-numbers`, and only if no rewrite keeps the numbers. The result is the same on any number of threads,
//! and still follows the program's seed. The generator is SplitMix64 (Steele, Lea and Flood, 2014), and takes 8 bytes a thread.
//!
//! The functions that draw must be in the loop's file, and run only within the loop.
//!
//! ## Before
//!
//! ```c
//! #include <stdlib.h>
//! static int steps[1000];
//!
//! void walk(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         while (rand() % 100) steps[i]++;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdlib.h>
//! static int steps[1000];
//!
//! /* Each iteration seeds this generator, so its numbers do not depend on the threads. */
//! static unsigned long long random_state;
//! #pragma omp threadprivate(random_state)
//!
//! static unsigned long long next_random(void) {
//!     unsigned long long bits = random_state += 0x9E3779B97F4A7C15ULL;
//!     bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;
//!     bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;
//!     return bits ^ bits >> 31;
//! }
//!
//! void walk(void) {
//!     const unsigned long long random_seed = rand();
//!     #pragma omp parallel for
//!     for (int i = 0; i < 1000; i++) {
//!         random_state = ((random_seed << 32) + i) * 0xD1342543DE82EF95ULL;
//!         while ((int)(next_random() % (RAND_MAX + 1ULL)) % 100) steps[i]++;
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdlib.h>
//! static int steps[1000];
//! static int coin(void) { return rand() % 100; }
//! int walk(void) {
//!     for (int i = 0; i < 1000; i++)
//!         while (coin()) steps[i]++;
//!     return coin(); /* no iteration has seeded this draw */
//! }
//! ```

use super::transformation::{Remedy, Transformation};
use crate::dependence::event::Event;
use crate::dependence::given::Given;
use crate::facts::library::is_draw;
use crate::rewrite::c_text::given;
use crate::rewrite::draft::{Draft, first_in_body};
use crate::rewrite::edit::{above, replacement};
use crate::rewrite::proposal::NEW_RANDOM_NUMBERS;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "seed-each-iteration",
    source: include_str!("seed_each_iteration.rs"),
    remedy: Some(Remedy { recast: Some(recast), ..Remedy::new(write) }),
};

fn recast(case: &Case) -> Vec<Given> {
    let draws = |obstacle: &Obstacle| matches!(obstacle.event(), Some(Event::Hidden(name, _)) if is_draw(name));
    Vec::from_iter(
        (case.has_form && case.obstacles.iter().any(draws))
            .then(|| Given { has_own_generator: true, ..case.given.clone() }),
    )
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    let (program, unit, of, draws) = (case.program(), case.unit(), case.of, &case.trace.draws);
    let index =
        Some(unit.variable(case.header?.index)).filter(|index| index.ty.is_integer() && !unit.dialect.is_c89)?.name;
    let [state, next, seed] = ["random_state", "next_random", "random_seed"].map(|wish| draft.name(unit, wish));
    let (mut first, mut library) = (program.function(of.function), None);
    for &(holder, call) in draws {
        let is_within = if holder == of.function {
            of.found.body.tokens.contains(call.anchor)
        } else {
            program.runs_only_within(holder, of.function, of.found.body.tokens)
        };
        let name = call.direct_call().filter(|_| is_within && holder.unit == of.function.unit)?.0;
        let number = match name.as_str() {
            "drand48" => format!("(({next}() >> 11) / 9007199254740992.0)"),
            "rand" => format!("(int)({next}() % (RAND_MAX + 1ULL))"),
            _ => format!("(long)({next}() >> 33)"),
        };
        draft.edits.push(replacement(unit, given(unit, call.tokens)?, number));
        first = std::cmp::min_by_key(first, program.function(holder), |own| own.tokens.start);
        library = Some(name);
    }
    let generator = [
        "/* Each iteration seeds this generator, so its numbers do not depend on the threads. */".into(),
        format!("static unsigned long long {state};\n#pragma omp threadprivate({state})\n"),
        format!("static unsigned long long {next}(void) {{"),
        format!("    unsigned long long bits = {state} += 0x9E3779B97F4A7C15ULL;"),
        "    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL;".into(),
        "    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL;".into(),
        "    return bits ^ bits >> 31;\n}".to_string(),
    ];
    let file = |function: &parlens_syntax::ir::Function| unit.token(function.tokens.start).expansion.file;
    (file(first) == file(program.function(of.function))).then_some(())?;
    draft.edits.push(above(unit, first, &generator.join("\n"))?);
    let draw = if library? == "drand48" { "lrand48".into() } else { library? };
    draft.before.push(format!("const unsigned long long {seed} = {draw}();"));
    draft.edits.extend(first_in_body(
        unit,
        of.found,
        &format!("{state} = (({seed} << 32) + {index}) * 0xD1342543DE82EF95ULL;"),
    )?);
    draft.parallel.given.variables.push(state.as_str().into());
    draft.changes = Some(NEW_RANDOM_NUMBERS);
    draft.steps.push("seed a generator in each iteration, which changes the random numbers".into());
    Some(())
}
