//! Checks one access against its cell's last write and reads, and leaves its own stamp there.
//!
//! The check comes in two forms, from one text. The quick one changes nothing unless all that the
//! access shows is on record already, and so makes no call. The other learns what is new.

use crate::log::{Kind, Link, Log};
use crate::nest::Nest;
use crate::shadow::{Cell, Full, HAS_EARLIER, Shadow};
use crate::touch::{SITE_BITS, SITE_MASK, Touch};

/// An access to more cells than this is swept.
const FEW_CELLS: usize = 16;

/// What a site found the last time, which is mostly what it finds again.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    /// For each kind of dependence, the last two pairs of a zone's tag and an earlier site. They are on record.
    known: [[u64; 2]; 3],
    /// The same for the last meeting.
    met: u64,
    context: u32,
    pub write_zone: u8,
    pub read_zone: u8,
}

pub struct Dependences {
    pub shadow: Shadow,
    pub nest: Nest,
    pub log: Log,
    pub memos: Vec<Memo>,
}

/// One access at work on its cells.
struct Visit<'v> {
    nest: &'v Nest,
    log: &'v mut Log,
    memo: &'v mut Memo,
    site: u32,
}

impl Visit<'_> {
    #[inline(always)]
    fn follows<const LEARN: bool>(&mut self, kind: Kind, zone: u8, then: Touch) -> Option<()> {
        let class = self.nest.zones[usize::from(zone)].tag | then & SITE_MASK;
        let known = &mut self.memo.known[kind as usize];
        if known[0] != class && known[1] != class {
            (LEARN && self.log.knows::<LEARN>(self.nest, Link::Direct(kind), zone, then, self.site)).then_some(())?;
            *known = [class, known[0]];
        }
        Some(())
    }

    /// Links the access to a touch once for each level in a mask.
    #[inline(always)]
    fn at_levels<const LEARN: bool>(&mut self, link: Link, mut levels: u64, then: Touch) -> Option<()> {
        while levels != 0 {
            self.log.knows::<LEARN>(self.nest, link, Nest::zone_of_lowest(levels), then, self.site).then_some(())?;
            levels &= levels - 1;
        }
        Some(())
    }

    /// Links the site to the last one that touched the cell, so all that touch it end up connected.
    #[inline(always)]
    fn meet<const LEARN: bool>(&mut self, cell: Cell, write_zone: u8, read_zone: u8) -> Option<()> {
        let begun = |zone: u8| self.nest.meetings & self.nest.zones[usize::from(zone)].keep >> SITE_BITS;
        let (last, levels) =
            if begun(read_zone) != 0 { (cell.read, begun(read_zone)) } else { (cell.write, begun(write_zone)) };
        if levels == 0 || last & SITE_MASK == u64::from(self.site) {
            return Some(());
        }
        let class = self.nest.zones[usize::from(Nest::zone_of_lowest(levels))].tag | last & SITE_MASK;
        if self.memo.met != class || !levels.is_power_of_two() {
            self.at_levels::<LEARN>(Link::Meeting, levels, last)?;
            self.memo.met = class;
        }
        Some(())
    }

    /// `None`, with the cell unchanged, if there is something to learn and `LEARN` is off.
    #[inline(always)]
    fn touch<const READ: bool, const WRITE: bool, const LEARN: bool>(
        &mut self,
        cell: &mut Cell,
        stored_earlier: &mut u64,
    ) -> Option<()> {
        let (nest, Cell { write, mut read }) = (self.nest, *cell);
        let stamp = nest.now | u64::from(self.site);
        let meets = nest.meetings != 0;
        let write_zone = nest.zone::<LEARN>(write, &mut self.memo.write_zone)?;
        if READ {
            self.follows::<LEARN>(Kind::ReadAfterWrite, write_zone, write)?;
        }
        if !WRITE && read >= nest.now && !meets {
            return Some(());
        }
        let mut read_zone = nest.zone::<LEARN>(read, &mut self.memo.read_zone)?;
        if meets {
            self.meet::<LEARN>(*cell, write_zone, read_zone)?;
        }
        // Keeping only the last read would miss a write that follows a read in its own iteration
        // and another in an earlier one. So the levels that earlier reads crossed are kept too.
        let zone = &nest.zones[usize::from(read_zone)];
        let mut earlier = if read & HAS_EARLIER == 0 { 0 } else { *stored_earlier & zone.keep };
        if READ && read < nest.now {
            if zone.crossed != 0 {
                earlier = (earlier & !SITE_MASK) | zone.crossed | read & SITE_MASK;
            }
            // No loop carries the zone before the nest, and none carries this moment.
            (read, read_zone) = (stamp, 1);
            if !WRITE {
                if earlier > SITE_MASK {
                    *stored_earlier = earlier;
                    read |= HAS_EARLIER;
                }
                cell.read = read;
            }
        }
        if WRITE {
            self.follows::<LEARN>(Kind::WriteAfterWrite, write_zone, write)?;
            self.follows::<LEARN>(Kind::WriteAfterRead, read_zone, read)?;
            self.at_levels::<LEARN>(Link::EarlierRead, earlier >> SITE_BITS, earlier)?;
            *cell = Cell { write: stamp, read: 0 };
        }
        Some(())
    }
}

impl Dependences {
    pub fn new(shadow: Shadow, loops: usize, sites: usize) -> Option<Dependences> {
        Some(Dependences { shadow, nest: Nest::new(loops), log: Log::new()?, memos: vec![Memo::default(); sites] })
    }

    /// Handles an access if it is to one whole cell and shows nothing new.
    #[inline(always)]
    pub fn quickly<const READ: bool, const WRITE: bool>(&mut self, address: usize, size: usize, site: u32) -> bool {
        let Some(memo) = self.memos.get_mut(site as usize).filter(|memo| memo.context == self.nest.context) else {
            return false;
        };
        let mut visit = Visit { nest: &self.nest, log: &mut self.log, memo, site };
        self.shadow.with_cell(
            address,
            size,
            #[inline(always)]
            |cell, earlier| visit.touch::<READ, WRITE, false>(cell, earlier).is_some(),
        )
    }

    /// Records that a site ran in the nest as it is now. This comes before any touch by that site.
    #[inline(always)]
    pub fn reach(&mut self, site: u32) {
        if self.memos.get(site as usize).is_none_or(|memo| memo.context != self.nest.context) {
            self.reach_anew(site);
        }
    }

    #[inline(never)]
    fn reach_anew(&mut self, site: u32) {
        self.memos.resize(self.memos.len().max(site as usize + 1), Memo::default());
        self.memos[site as usize].context = self.nest.context;
        self.log.reach(self.nest.context, site);
    }

    #[inline(always)]
    pub fn touch<const READ: bool, const WRITE: bool>(&mut self, index: usize, site: u32) {
        let mut visit = Visit { nest: &self.nest, log: &mut self.log, memo: &mut self.memos[site as usize], site };
        visit.touch::<READ, WRITE, true>(&mut self.shadow.cells[index], &mut self.shadow.earlier[index]);
    }

    /// Handles any access.
    #[inline(never)]
    pub fn access<const READ: bool, const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        site: u32,
    ) -> Result<(), Full> {
        self.reach(site);
        let mut visit = Visit { nest: &self.nest, log: &mut self.log, memo: &mut self.memos[site as usize], site };
        if self.shadow.with_cell(
            address,
            size,
            #[inline(always)]
            |cell, earlier| visit.touch::<READ, WRITE, true>(cell, earlier).is_some(),
        ) {
            return Ok(());
        }
        self.touch_cells::<READ, WRITE>(address, size, site)
    }

    #[inline(never)]
    fn touch_cells<const READ: bool, const WRITE: bool>(
        &mut self,
        address: usize,
        size: usize,
        site: u32,
    ) -> Result<(), Full> {
        let Some((mut index, count @ ..=FEW_CELLS)) = self.shadow.exact_cells(address, size) else {
            return self.sweep_range::<READ, WRITE>(address, size, size, site);
        };
        let end = index + count;
        while index < end {
            let (lead, before) = (index, self.shadow.state(index));
            self.touch::<READ, WRITE>(lead, site);
            index += 1;
            // Neighbours mostly have one history, as the parts of a struct do, and then share the outcome.
            while index < end && self.shadow.state(index) == before {
                let (cell, earlier) = self.shadow.state(lead);
                self.shadow.cells[index] = cell;
                if earlier != 0 {
                    self.shadow.earlier[index] = earlier;
                }
                index += 1;
            }
        }
        Ok(())
    }

    pub fn clear(&mut self, address: usize, size: usize) -> Result<(), Full> {
        self.shadow.clear(address, size)
    }
}
