//! The things that a generated loop does. Each idiom comes with its near misses: spellings that look
//! the same, and would go wrong on threads.
//!
//! To add one, write a function that gives a [`Part`], and list it here.

mod accumulators;
mod calls;
mod furniture;
mod memory;
mod neighbours;
mod order;
mod tables;
mod variables;

use crate::case::Part;
use crate::dice::Dice;
use crate::header::Header;

pub use calls::for_whole_program;

type Idiom = fn(&mut Dice) -> Part;

/// Each with its weight. These work with any header.
const ANYWHERE: [(Idiom, usize); 6] = [
    (accumulators::sum, 8),
    (accumulators::extremum, 6),
    (accumulators::logical, 3),
    (accumulators::histogram, 4),
    (variables::private_scalar, 5),
    (variables::named_like_a_clause, 1),
];

/// These need an index from 0 to 63.
const WITH_TAME_INDEX: [(Idiom, usize); 48] = [
    (memory::element, 8),
    (memory::through_pointers, 3),
    (memory::nest, 4),
    (memory::mirror, 2),
    (memory::layout, 3),
    (memory::start_from_memory, 1),
    (variables::private_aggregate, 4),
    (variables::escaping_address, 2),
    (variables::last_chosen, 3),
    (variables::linear, 3),
    (variables::walker, 3),
    (variables::other_build, 1),
    (calls::library, 3),
    (calls::stack, 2),
    (calls::search, 1),
    (calls::through_pointer, 2),
    (furniture::failure, 3),
    (furniture::dead_branch, 3),
    (furniture::flag, 5),
    (furniture::callback, 2),
    (furniture::vectors, 1),
    (furniture::scratch, 9),
    (furniture::cursor, 4),
    (furniture::overlap, 4),
    (order::best, 6),
    (order::append, 6),
    (order::output, 5),
    (order::draws, 5),
    (order::exit, 7),
    (order::uncounted, 7),
    (order::table, 4),
    (order::pairs, 3),
    (order::bodies, 2),
    (order::recursion, 1),
    (tables::repeated, 3),
    (tables::named_size, 3),
    (tables::two_rows, 3),
    (tables::row_pointers, 2),
    (tables::swapped_scratch, 2),
    (tables::scan, 3),
    (tables::total_in_callee, 2),
    (tables::fork, 2),
    (tables::columns, 4),
    (tables::scatter, 1),
    (neighbours::steps, 3),
    (neighbours::sweep, 2),
    (neighbours::counting, 1),
    (neighbours::generator, 3),
];

pub fn any(dice: &mut Dice, header: &Header) -> Part {
    let all = ANYWHERE.iter().chain(WITH_TAME_INDEX.iter().filter(|_| header.is_tame));
    // `PARLENS_REWRITES` keeps to the idioms that need a new structure, which end the list.
    // `PARLENS_FORM` keeps to the last four, whose edits only `tune` would choose.
    let kept = [("PARLENS_FORM", 4), ("PARLENS_REWRITES", 24)]
        .into_iter()
        .find(|own| header.is_tame && std::env::var_os(own.0).is_some());
    let skipped = kept.map_or(0, |own| ANYWHERE.len() + WITH_TAME_INDEX.len() - own.1);
    let weighted: Vec<Idiom> =
        all.skip(skipped).flat_map(|&(idiom, weight)| std::iter::repeat_n(idiom, weight)).collect();
    let part = dice.pick(&weighted)(dice);
    if part.init.is_some() && !header.kind.is_empty() { any(dice, header) } else { part }
}
