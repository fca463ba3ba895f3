//! Shadow memory: for each cell of the program's memory, its last write and its reads since.
//!
//! A page starts with cells as wide as its first access, at most 8 bytes, and is split only when a
//! narrower access touches it. So the shadow follows the data touched, not the length of the run.

use crate::touch::SITE_BITS;

/// Set in a cell's last read when [`Shadow::earlier`] holds reads before it.
pub const HAS_EARLIER: u64 = 1 << SITE_BITS;
const PAGE_BITS: usize = 12;
const PAGE: usize = 1 << PAGE_BITS;
const TABLE_BITS: usize = 18;
const ADDRESS_BITS: usize = 48;

/// The last write and the last read, each a [`crate::touch::Touch`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cell {
    pub write: u64,
    pub read: u64,
}

/// Zeroed memory of which only the touched pages are ever backed.
fn reserve<T>(count: usize) -> Option<&'static mut [T]> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: an anonymous mapping at an address of the kernel's choice touches no other memory.
    let start = unsafe {
        libc::mmap(std::ptr::null_mut(), count * size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
    };
    // SAFETY: the mapping is never unmapped, and every `T` used here is valid when all zero.
    (start != libc::MAP_FAILED).then(|| unsafe { std::slice::from_raw_parts_mut(start.cast(), count) })
}

/// The bytes that `ulimit -v` allows.
fn address_space() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only writes to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}

/// A page's first cell, above four bits that hold one more than its cells' width. Zero for an untouched page.
#[derive(Clone, Copy)]
struct Page(usize);

impl Page {
    fn new(first: usize, shift: usize) -> Page {
        Page(first << 4 | ((1 << shift) + 1))
    }

    /// The base-2 logarithm of the width.
    fn shift(self) -> usize {
        ((self.0.wrapping_sub(1) & 15) | 8).trailing_zeros() as usize
    }

    fn cell(self, address: usize) -> usize {
        (self.0 >> 4) + ((address % PAGE) >> self.shift())
    }
}

type Table = [Page; 1 << TABLE_BITS];

pub struct Shadow {
    tables: &'static mut [Option<&'static mut Table>; 1 << (ADDRESS_BITS - PAGE_BITS - TABLE_BITS)],
    pub cells: &'static mut [Cell],
    /// For each cell, the reads before its last. Few cells have any, so little of this is backed.
    pub earlier: &'static mut [u64],
    /// The cells handed out in each half. The first half has large pages, which save most of the faults. It gets
    /// the cells that are few for their page, or likely to be touched: a large page is backed whole.
    used: [usize; 2],
}

/// The memory cap was reached.
pub struct Full;

impl Shadow {
    pub fn new(cap_bytes: usize) -> Option<Shadow> {
        let tables = reserve(1 << (ADDRESS_BITS - PAGE_BITS - TABLE_BITS))?.try_into().ok()?;
        // Twice the cap is reserved, and the program keeps half of any limit on address space.
        let most = (cap_bytes.min(address_space() / 4) / (size_of::<Cell>() + size_of::<u64>())).max(2 * PAGE);
        // Where the kernel refuses to overcommit, settle for less.
        let cells: &mut [Cell] = (0..16).find_map(|halvings| reserve((2 * most) >> halvings))?;
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(cells.as_mut_ptr().cast(), size_of_val(cells) / 2, libc::MADV_HUGEPAGE) };
        Some(Shadow { tables, earlier: reserve(cells.len())?, cells, used: [1, 0] })
    }

    #[inline(always)]
    fn page(&self, address: usize) -> Page {
        let table = &self.tables[(address >> (PAGE_BITS + TABLE_BITS)) % self.tables.len()];
        table.as_ref().map_or(Page(0), |table| table[(address >> PAGE_BITS) % table.len()])
    }

    /// Lets `act` change the cell that matches an access exactly, and its earlier reads. A double on a page with
    /// integers has two cells, which count as one while they are equal. False if there is no such cell.
    #[inline(always)]
    pub fn with_cell(&mut self, address: usize, size: usize, act: impl FnOnce(&mut Cell, &mut u64) -> bool) -> bool {
        let (page, offset) = (self.page(address), address % PAGE);
        // Constant widths make each case a few instructions.
        let is = |own: usize, width: usize| size == own && page.0 & 15 == width + 1 && address & (own - 1) == 0;
        let (place, has_twin) = if is(8, 8) {
            (offset / 8, false)
        } else if is(4, 4) {
            (offset / 4, false)
        } else if is(8, 4) {
            (offset / 4, true)
        } else if is(1, 1) {
            (offset, false)
        } else {
            return false;
        };
        let index = (page.0 >> 4) + place;
        // SAFETY: the page has these cells, and `refine` put all of them within both slices.
        unsafe {
            let (cell, earlier) = (self.cells.as_mut_ptr().add(index), self.earlier.as_mut_ptr().add(index));
            let has_earlier = move || (*cell).read & HAS_EARLIER != 0;
            if has_twin && (*cell != *cell.add(1) || (has_earlier() && *earlier != *earlier.add(1))) {
                return false;
            }
            let is_done = act(&mut *cell, &mut *earlier);
            if has_twin {
                *cell.add(1) = *cell;
                if has_earlier() {
                    *earlier.add(1) = *earlier;
                }
            }
            is_done
        }
    }

    /// A cell, and its earlier reads or 0.
    #[inline(always)]
    pub fn state(&self, index: usize) -> (Cell, u64) {
        let cell = self.cells[index];
        (cell, if cell.read & HAS_EARLIER == 0 { 0 } else { self.earlier[index] })
    }

    /// The first cell and the count, if whole cells of one page match the access exactly.
    #[inline(always)]
    pub fn exact_cells(&self, address: usize, size: usize) -> Option<(usize, usize)> {
        let page = self.page(address);
        let fits = page.0 != 0 && (address | size) & ((1 << page.shift()) - 1) == 0 && size <= PAGE - address % PAGE;
        fits.then(|| (page.cell(address), size >> page.shift()))
    }

    /// The cells of a range that lies within one page, made or split as needed, and no wider than its elements.
    #[inline(always)]
    pub fn cells_of(
        &mut self,
        address: usize,
        size: usize,
        element: usize,
        is_dense: bool,
    ) -> Result<std::ops::Range<usize>, Full> {
        let shift = (address | size | element | 8).trailing_zeros() as usize;
        let mut page = self.page(address);
        if page.0 == 0 || page.shift() > shift {
            page = self.refine(address, page, shift, is_dense)?;
        }
        Ok(page.cell(address)..page.cell(address + size - 1) + 1)
    }

    #[cold]
    fn refine(&mut self, address: usize, old: Page, shift: usize, is_dense: bool) -> Result<Page, Full> {
        let (room, half) = (self.cells.len() / 2, usize::from(shift < 3 && !is_dense));
        if self.used[0] + self.used[1] + (PAGE >> shift) > room {
            return Err(Full);
        }
        let new = Page::new(half * room + self.used[half], shift);
        self.used[half] += PAGE >> shift;
        for offset in (0..PAGE).step_by(1 << shift).filter(|_| old.0 != 0) {
            let (from, to) = (old.cell(offset), new.cell(offset));
            self.cells[to] = self.cells[from];
            if self.earlier[from] != 0 {
                self.earlier[to] = self.earlier[from];
            }
        }
        let table = match &mut self.tables[(address >> (PAGE_BITS + TABLE_BITS)) % self.tables.len()] {
            Some(table) => table,
            empty => empty.insert(reserve(1 << TABLE_BITS).and_then(|table| table.try_into().ok()).ok_or(Full)?),
        };
        table[(address >> PAGE_BITS) % table.len()] = new;
        Ok(new)
    }

    /// Forgets a range, because a new object starts its life there.
    pub fn clear(&mut self, address: usize, size: usize) -> Result<(), Full> {
        if let Some((first, count)) = self.exact_cells(address, size) {
            self.cells[first..first + count].fill(Cell::default());
            return Ok(());
        }
        for (address, size) in by_page(address, size) {
            if self.page(address).0 != 0 {
                let cells = self.cells_of(address, size, size, false)?;
                self.cells[cells].fill(Cell::default());
            }
        }
        Ok(())
    }
}

/// Splits a range at page boundaries.
pub fn by_page(mut address: usize, mut size: usize) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let part = (address, size.min(PAGE - address % PAGE));
        (address, size) = (address.wrapping_add(part.1), size - part.1);
        (part.1 > 0).then_some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wide_or_dense_cells_get_large_pages_and_the_cap_counts_both() {
        let mut shadow = Shadow::new(3 * PAGE * 24).unwrap();
        let half = shadow.cells.len() / 2;
        let mut is_large = |page: usize, size, is_dense| {
            shadow.cells_of(page * PAGE, size, size, is_dense).ok().map(|cells| cells.start < half)
        };
        assert_eq!([is_large(1, 8, false), is_large(2, 1, false), is_large(3, 1, true)], [true, false, true].map(Some));
        assert_eq!(is_large(4, 1, false), None);
    }
}
