//! Checks the iterations of a plain innermost loop in batches.
//!
//! Such a loop has no hooks. It writes the addresses that it touches into a table, with
//! a row for each iteration and a column for each site. Where those addresses show that the order of
//! the rows cannot matter to a column, the column is swept at once. The others are replayed in order.

use crate::dependences::Dependences;
use crate::shadow::Full;

/// The addresses in a table.
pub const SLOTS: usize = 1 << 15;
/// Where the first row starts. The first run of the tests goes before it.
pub const FIRST_ROW: usize = SLOTS / 32;
/// With fewer rows, sorting the columns out costs more than it saves.
const LEAST_ROWS: usize = 6;

/// `struct __parlens_column`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column {
    pub site: u32,
    pub size: u32,
    /// 1 for a read, 2 for a write, 3 for both.
    pub mode: u32,
}

/// Calls a generic method in the form that a column's mode asks for.
macro_rules! in_mode {
    ($column:expr, $on:ident . $method:ident ( $($argument:expr),* )) => {
        match $column.mode {
            1 => $on.$method::<true, false>($($argument),*),
            2 => $on.$method::<false, true>($($argument),*),
            _ => $on.$method::<true, true>($($argument),*),
        }
    };
}

/// Where a column's addresses lie.
#[derive(Clone, Copy, Default)]
struct Extent {
    low: usize,
    high: usize,
    /// The step from row to row, if there is just one.
    stride: Option<isize>,
    is_swept: bool,
    /// It, or a column that it overlaps.
    is_written: bool,
}

/// Whole rows of a table.
#[derive(Clone, Copy)]
pub struct Batch<'b> {
    pub columns: &'b [Column],
    pub table: &'b [usize],
    pub rows: usize,
}

/// What is kept for a loop from batch to batch.
#[derive(Clone, Default)]
pub struct Batcher {
    /// The columns by their lowest address, which seldom changes their order.
    order: Vec<usize>,
    extents: Vec<Extent>,
    replayed: Vec<(usize, Column)>,
    /// Some column had no stride the last time.
    was_irregular: bool,
}

impl Dependences {
    #[inline(always)]
    fn replay_one<const READ: bool, const WRITE: bool>(&mut self, address: usize, column: &Column) -> Result<(), Full> {
        match self.quickly::<READ, WRITE>(address, column.size as usize, column.site) {
            true => Ok(()),
            false => self.access::<READ, WRITE>(address, column.size as usize, column.site),
        }
    }

    /// Replays one row, or a part of one.
    #[inline(always)]
    pub fn replay<'c>(&mut self, row: impl Iterator<Item = (usize, &'c Column)>) -> Result<(), Full> {
        for (address, column) in row {
            in_mode!(column, self.replay_one(address, column))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn sweep<const READ: bool, const WRITE: bool>(
        &mut self,
        column: &Column,
        extent: &Extent,
        addresses: impl Iterator<Item = usize>,
    ) -> Result<(), Full> {
        let (size, site) = (column.size as usize, column.site);
        match extent.stride {
            Some(0) => self.replay_one::<READ, WRITE>(extent.low, column),
            Some(stride) if stride.unsigned_abs() == size => {
                self.reach(site);
                self.sweep_range::<READ, WRITE>(extent.low, extent.high - extent.low, size, site)
            }
            _ => {
                self.reach(site);
                self.sweep_each::<READ, WRITE>(addresses, size, site)
            }
        }
    }
}

/// Whether each value differs from that `width` places on as that does from the next.
fn is_regular(table: &[usize], width: usize) -> bool {
    let (count, mut bits) = (table.len() - 2 * width, 0);
    let (first, second, third) = (&table[..count], &table[width..][..count], &table[2 * width..][..count]);
    for at in 0..count {
        bits |= first[at].wrapping_add(third[at]).wrapping_sub(second[at].wrapping_mul(2));
    }
    bits == 0
}

impl Batcher {
    #[inline(never)]
    fn measure(&mut self, columns: &[Column], table: &[usize]) {
        let (width, all_regular) = (columns.len(), !self.was_irregular && is_regular(table, columns.len()));
        self.was_irregular = false;
        self.extents.clear();
        self.extents.extend(columns.iter().enumerate().map(|(at, column)| {
            let (first, last) = (table[at], table[table.len() - width + at]);
            let (stride, addresses) = (table[width + at].wrapping_sub(first), || table[at..].iter().step_by(width));
            let steps_evenly = || {
                let mut expected = first.wrapping_sub(stride);
                addresses().all(|&address| {
                    expected = expected.wrapping_add(stride);
                    address == expected
                })
            };
            let stride = (all_regular || steps_evenly()).then_some(stride as isize);
            let (low, high) = match stride {
                Some(_) => (first.min(last), first.max(last)),
                None => addresses().fold((first, first), |(low, high), &one| (low.min(one), high.max(one))),
            };
            self.was_irregular |= stride.is_none();
            Extent { low, high: high.saturating_add(column.size as usize), stride, ..Extent::default() }
        }));
        if self.order.len() != width {
            self.order = (0..width).collect();
        }
        if !self.order.is_sorted_by_key(|&at| (self.extents[at].low, at)) {
            self.order.sort_unstable_by_key(|&at| (self.extents[at].low, at));
        }
    }

    /// Decides for each cluster of overlapping columns whether it is swept. That is so if it is only
    /// read, or if its columns move in step and one row's bytes never reach the next row's.
    #[inline(never)]
    fn divide(&mut self, columns: &[Column]) {
        let mut rest = &self.order[..];
        while let Some(&first) = rest.first() {
            let Extent { low, mut high, mut stride, .. } = self.extents[first];
            let (mut count, mut is_written, mut row_end) = (0, false, low);
            while let Some(&at) = rest.get(count).filter(|&&at| count == 0 || self.extents[at].low < high) {
                let extent = &self.extents[at];
                (high, stride) = (high.max(extent.high), stride.filter(|_| stride == extent.stride));
                row_end = row_end.max(extent.low.saturating_add(columns[at].size as usize));
                is_written |= columns[at].mode != 1;
                count += 1;
            }
            let is_swept = !is_written || stride.is_some_and(|stride| row_end - low <= stride.unsigned_abs());
            for &at in &rest[..count] {
                (self.extents[at].is_swept, self.extents[at].is_written) = (is_swept, is_written);
            }
            rest = &rest[count..];
        }
    }

    #[inline(never)]
    fn replay_rows(&self, dependences: &mut Dependences, level: Option<usize>, table: &[usize]) -> Result<(), Full> {
        for row in table.chunks_exact(self.extents.len()) {
            level.inspect(|&level| dependences.nest.next(level));
            dependences.replay(self.replayed.iter().map(|(at, column)| (row[*at], column)))?;
        }
        Ok(())
    }

    /// `level` is the loop's own, if that is watched.
    #[inline(never)]
    pub fn check(&mut self, dependences: &mut Dependences, level: Option<usize>, batch: Batch) -> Result<(), Full> {
        let (Batch { columns, table, rows }, width) = (batch, batch.columns.len());
        if rows < LEAST_ROWS || width == 0 {
            for row in table.chunks_exact(width.max(1)) {
                level.inspect(|&level| dependences.nest.next(level));
                dependences.replay(row.iter().copied().zip(columns))?;
            }
            return Ok(());
        }
        self.measure(columns, table);
        self.divide(columns);
        self.replayed.clear();
        self.replayed.extend(columns.iter().copied().enumerate().filter(|(at, _)| !self.extents[*at].is_swept));
        // Columns that stay in one place have shown all that they can after two rows.
        let stay = self.replayed.iter().all(|(at, _)| self.extents[*at].stride == Some(0));
        let replayed_rows = if self.replayed.is_empty() {
            0
        } else if stay {
            2
        } else {
            rows
        };
        // Their last row still leaves the stamps that later accesses must find.
        let last_rows = usize::from(replayed_rows == 2 && level.is_some());
        self.replay_rows(dependences, level, &table[..replayed_rows * width])?;
        if self.replayed.len() < width || replayed_rows < rows {
            level.inspect(|&level| dependences.nest.blur(level, rows - replayed_rows - last_rows));
        }
        // A cell keeps the first read of a moment. In a rising loop its last reader is the column that lies lowest.
        let written = (0..width).filter(|&at| self.extents[at].is_written && self.extents[at].is_swept);
        for at in written.chain(self.order.iter().copied().filter(|&at| !self.extents[at].is_written)) {
            let (column, extent) = (&columns[at], &self.extents[at]);
            in_mode!(column, dependences.sweep(column, extent, table[at..].iter().step_by(width).copied()))?;
        }
        self.replay_rows(dependences, level, &table[(rows - last_rows) * width..])
    }
}
