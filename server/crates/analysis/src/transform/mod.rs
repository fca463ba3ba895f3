//! The transformations. Each is one file, whose opening comment is its page in the manual and holds its tests.

pub(crate) mod accumulate_locally;
pub(crate) mod add_barriers;
pub(crate) mod add_clause;
pub(crate) mod add_missing_end;
pub(crate) mod add_wait;
pub(crate) mod begin_read_only;
pub(crate) mod begin_writable;
pub(crate) mod count_first;
pub(crate) mod defer_output;
pub(crate) mod enlarge_transaction;
pub(crate) mod fuse_loops;
pub(crate) mod index_for_pointer;
pub(crate) mod interchange;
pub(crate) mod keep_rows;
pub(crate) mod leap_ahead;
pub(crate) mod lock_to_transaction;
pub(crate) mod mend_directive;
pub(crate) mod mend_race;
pub(crate) mod merge_transactions;
pub(crate) mod move_output;
pub(crate) mod move_pragma;
pub(crate) mod move_private_work;
pub(crate) mod one_region;
pub(crate) mod order_iterations;
pub(crate) mod order_output;
pub(crate) mod owner_computes;
pub(crate) mod pad_slots;
pub(crate) mod parallel_for;
pub(crate) mod per_thread_generator;
pub(crate) mod pipeline;
pub(crate) mod plan;
pub(crate) mod private_buffer;
pub(crate) mod private_sums;
pub(crate) mod protect_update;
pub(crate) mod reduce_updates;
pub(crate) mod reentrant_call;
pub(crate) mod remove_barrier;
pub(crate) mod reschedule;
pub(crate) mod restore_local;
pub(crate) mod scan;
pub(crate) mod seed_each_iteration;
pub(crate) mod serial_exit;
pub(crate) mod simd;
pub(crate) mod spawn_tasks;
pub(crate) mod split_in_blocks;
pub(crate) mod split_recursion;
pub(crate) mod split_transaction;
pub(crate) mod strips;
pub(crate) mod test_flag;
pub(crate) mod test_overlap;
pub(crate) mod test_target;
pub(crate) mod thread_private;
pub(crate) mod thread_totals;
pub(crate) mod transactional_allocation;
pub(crate) mod transformation;
pub(crate) mod undo_write;
pub(crate) mod wavefront;

pub use transformation::Transformation;

/// All transformations. The planner tries those for loops in this order.
pub const TRANSFORMATIONS: &[Transformation] = &[
    parallel_for::IT,
    simd::IT,
    accumulate_locally::IT,
    index_for_pointer::IT,
    serial_exit::IT,
    test_target::IT,
    test_flag::IT,
    thread_private::IT,
    thread_totals::IT,
    private_buffer::IT,
    test_overlap::IT,
    private_sums::IT,
    owner_computes::IT,
    split_recursion::IT,
    wavefront::IT,
    split_in_blocks::IT,
    scan::IT,
    seed_each_iteration::IT,
    spawn_tasks::IT,
    strips::IT,
    interchange::IT,
    pipeline::IT,
    keep_rows::IT,
    count_first::IT,
    leap_ahead::IT,
    fuse_loops::IT,
    one_region::IT,
    add_clause::IT,
    protect_update::IT,
    add_wait::IT,
    reentrant_call::IT,
    order_output::IT,
    mend_directive::IT,
    reduce_updates::IT,
    pad_slots::IT,
    move_pragma::IT,
    reschedule::IT,
    move_output::IT,
    defer_output::IT,
    per_thread_generator::IT,
    transactional_allocation::IT,
    add_missing_end::IT,
    restore_local::IT,
    undo_write::IT,
    add_barriers::IT,
    remove_barrier::IT,
    begin_writable::IT,
    lock_to_transaction::IT,
    order_iterations::IT,
    merge_transactions::IT,
    enlarge_transaction::IT,
    move_private_work::IT,
    split_transaction::IT,
    begin_read_only::IT,
];
