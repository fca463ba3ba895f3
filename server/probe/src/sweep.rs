//! Lets one site touch many cells at one moment.
//!
//! What a touch finds and leaves depends only on the sites and the zones of the cell's stamps. So one
//! cell is checked, and each further cell of its class just takes over the outcome.

use crate::dependences::Dependences;
use crate::shadow::{self, Cell, Full};
use crate::touch::{CLOCK_SHIFT, TICK, Touch};

/// A range of this many bytes suggests that all of its pages get touched.
const DENSE: usize = 256;

/// The touches by one site in a span of time.
#[derive(Clone, Copy, Default)]
struct Touches {
    first: Touch,
    ticks: u64,
}

impl Touches {
    #[inline(always)]
    fn like(touch: Touch, start: Touch, end: Touch) -> Touches {
        Touches { first: start | (touch % TICK), ticks: (end - start) / TICK }
    }

    /// Another site leaves low bits in the difference, which the rotation makes the highest.
    #[inline(always)]
    fn contains(self, touch: Touch) -> bool {
        touch.wrapping_sub(self.first).rotate_right(CLOCK_SHIFT) < self.ticks
    }
}

/// The cells that a touch treats alike, and what it leaves in them. The default has no cells.
#[derive(Clone, Copy, Default)]
struct Class {
    writes: Touches,
    reads: Touches,
    /// The earlier reads, or 0 for none.
    earlier: u64,
    after: Cell,
    /// 0 if they stay as they are.
    earlier_after: u64,
}

impl Class {
    #[inline(always)]
    fn stamp<const WRITE: bool>(&self, cell: &mut Cell, earlier: &mut u64) -> bool {
        let fits = self.writes.contains(cell.write)
            && self.reads.contains(cell.read)
            && (self.earlier == 0 || *earlier == self.earlier);
        if fits && WRITE {
            *cell = self.after;
        } else if fits {
            cell.read = self.after.read;
            if self.earlier_after != 0 {
                *earlier = self.earlier_after;
            }
        }
        fits
    }

    /// Stamps cells while they equal `model`, four at a time, and gives their number.
    #[inline(always)]
    fn stamp_equal<const WRITE: bool>(&self, model: Cell, cells: &mut [Cell], earlier: &mut [u64]) -> usize {
        let (after, mut done) = (if WRITE { self.after } else { Cell { read: self.after.read, ..model } }, 0);
        for (cells, earlier) in cells.as_chunks_mut::<4>().0.iter_mut().zip(earlier.as_chunks_mut::<4>().0) {
            let mut differ =
                cells.iter().fold(0, |bits, cell| bits | (cell.write ^ model.write) | (cell.read ^ model.read));
            if self.earlier != 0 {
                differ = earlier.iter().fold(differ, |bits, one| bits | (one ^ self.earlier));
            }
            if differ != 0 {
                break;
            }
            *cells = [after; 4];
            if !WRITE && self.earlier_after != 0 {
                *earlier = [self.earlier_after; 4];
            }
            done += 4;
        }
        done
    }
}

impl Dependences {
    /// Touches a cell, and gives its class.
    #[inline(always)]
    fn lead<const READ: bool, const WRITE: bool>(&mut self, index: usize, site: u32) -> Class {
        let (before, earlier) = self.shadow.state(index);
        self.touch::<READ, WRITE>(index, site);
        let (after, earlier_after) = self.shadow.state(index);
        let (nest, memo) = (&self.nest, &self.memos[site as usize]);
        let like = |touch: Touch, zone: u8, end: Touch| {
            Touches::like(touch, nest.zones[usize::from(zone)].start, nest.end(zone).min(end))
        };
        // A read of this very moment stays in place, and so is in a class of its own.
        let reads = match before.read >= nest.now {
            true => Touches::like(before.read, nest.now, nest.now + TICK),
            false => like(before.read, memo.read_zone, nest.now),
        };
        let earlier_after = if earlier_after == earlier { 0 } else { earlier_after };
        Class { writes: like(before.write, memo.write_zone, nest.now + TICK), reads, earlier, after, earlier_after }
    }

    /// Touches `size` bytes that consist of elements of `element` bytes.
    #[inline(never)]
    pub fn sweep_range<const READ: bool, const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        element: usize,
        site: u32,
    ) -> Result<(), Full> {
        let (mut class, is_dense) = (Class::default(), size >= DENSE);
        for (address, size) in shadow::by_page(address, size) {
            let std::ops::Range { start: mut index, end } = self.shadow.cells_of(address, size, element, is_dense)?;
            while index < end {
                let model = self.shadow.cells[index];
                if !class.stamp::<WRITE>(&mut self.shadow.cells[index], &mut self.shadow.earlier[index]) {
                    class = self.lead::<READ, WRITE>(index, site);
                }
                index += 1;
                let (cells, earlier) = (&mut self.shadow.cells[index..end], &mut self.shadow.earlier[index..end]);
                let equal = class.stamp_equal::<WRITE>(model, cells, earlier);
                let rest = cells[equal..].iter_mut().zip(&mut earlier[equal..]).take(16);
                index +=
                    equal + rest.map_while(|(cell, earlier)| class.stamp::<WRITE>(cell, earlier).then_some(())).count();
            }
        }
        Ok(())
    }

    /// Touches `size` bytes at each of the addresses.
    #[inline(never)]
    pub fn sweep_each<const READ: bool, const WRITE: bool>(
        &mut self,
        addresses: impl Iterator<Item = usize>,
        size: usize,
        site: u32,
    ) -> Result<(), Full> {
        let mut class = Class::default();
        for address in addresses {
            if self.shadow.with_cell(
                address,
                size,
                #[inline(always)]
                |cell, earlier| class.stamp::<WRITE>(cell, earlier),
            ) {
                continue;
            }
            let Some((first, count)) = self.shadow.exact_cells(address, size) else {
                self.sweep_range::<READ, WRITE>(address, size, size, site)?;
                continue;
            };
            for index in first..first + count {
                if !class.stamp::<WRITE>(&mut self.shadow.cells[index], &mut self.shadow.earlier[index]) {
                    class = self.lead::<READ, WRITE>(index, site);
                }
            }
        }
        Ok(())
    }
}
