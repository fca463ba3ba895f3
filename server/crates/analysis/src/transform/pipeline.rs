//! Runs a sweep over a table as a pipeline: each thread has a band of rows, and follows the one above it, a tile behind.
//!
//! It suits the nests that a [wavefront](wavefront.md) does, and is exact for the same reason. A tile waits only for the one above
//! it, and not for a whole diagonal, so tiles can be small enough for a table of a few dozen rows. It adds no memory of its own,
//! and needs OpenMP 4.5. Only `parlens tune` chooses it, and the shape of its tiles.
//!
//! ## Before
//!
//! ```c
//! double v[32][32];
//! void sweep(void) {
//!     for (int i = 30; i >= 0; i--)
//!         for (int j = 30; j >= 0; j--)
//!             v[i][j] -= v[i + 1][j] / v[i][j + 1];
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! double v[32][32];
//! void sweep(void) {
//!     {
//!         /* Each band of rows follows the one above it, a tile behind. */
//!         const int tiles_across = (30L) / 4 + 1, bands = (30L) / 16 + 1;
//!         const int first_column = 30L;
//!         int tile, band;
//!         if (bands > 0 && tiles_across > 0) {
//!             #pragma omp parallel for ordered(2) schedule(static, 1)
//!             for (band = 0; band < bands; band++) {
//!                 for (tile = 0; tile < tiles_across; tile++) {
//!                     const int top = 30 - 16 * band;
//!                     #pragma omp ordered depend(sink: band - 1, tile)
//!                     for (int i = top; i >= 0 && i > top - 16; i--) {
//!                         const int right = first_column - 4 * tile;
//!                         for (int j = right < 30 ? right : 30; j >= 0 && j > right - 4; j--) {
//!                             v[i][j] -= v[i + 1][j] / v[i][j + 1];
//!                         }
//!                     }
//!                     #pragma omp ordered depend(source)
//!                 }
//!             }
//!         }
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! double v[32][32];
//! void sweep(void) {
//!     for (int i = 30; i >= 0; i--)
//!         for (int j = 30; j >= 0; j--)
//!             v[i][j] -= v[i + 1][30 - j] / v[i][j + 1]; /* needs the far end of the last row */
//! }
//! ```

use super::transformation::Transformation;
use super::wavefront::{Tiles, write_tiles};
use crate::rewrite::draft::Draft;
use crate::rewrite::proposal::{Goal, Proposal};
use crate::verdict::case::Case;

pub(crate) const IT: Transformation =
    Transformation { id: "pipeline", source: include_str!("pipeline.rs"), remedy: None };

/// The rows and columns of the tiles that are worth a measurement, for a table with so many rows.
pub(crate) fn shapes(rows: f64) -> [(u64, u64); 2] {
    let part = |parts: f64| ((rows / parts).max(1.0) as u64).next_power_of_two();
    match part(2.0) {
        half @ ..=64 => [(half, (half / 4).max(2)), (part(8.0), half.max(4) / 2)],
        _ => [(part(8.0).min(64), part(8.0).min(256)), (8, 256)],
    }
}

/// The edit for a case that is given a skew, and has no obstacle under it.
pub(crate) fn write(case: &Case, (rows, columns): (u64, u64)) -> Option<Proposal> {
    let form = Some(format!("pipeline of {rows} by {columns}"));
    let mut draft = Draft { parallel: case.parallelisation(), ids: vec![IT.id], form, grain: rows, ..Draft::default() };
    write_tiles(case, &mut draft, Tiles { rows, columns, is_pipeline: true })?;
    // Its iterations depend on each other on purpose, so only the audit of regions can judge it.
    Some(draft.proposal(case.program(), case.of, &draft.parallel)?.with(Goal::Harmless))
}
