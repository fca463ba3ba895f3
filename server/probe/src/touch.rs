//! An access as one word: when it happened, and at which site.

pub const SITE_BITS: u32 = 22;
pub const SITE_MASK: u64 = (1 << SITE_BITS) - 1;
pub const CLOCK_SHIFT: u32 = SITE_BITS + 1;
pub const TICK: Touch = 1 << CLOCK_SHIFT;

/// A time in the high 41 bits, and a site in the low ones. Later touches compare greater, and 0 is none.
pub type Touch = u64;
