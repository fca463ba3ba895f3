//! Is a loop safe to run on threads, with which clauses, and if not, what stands in the way?
//!
//! Each object that a traced loop writes is shared, made private or reduced ([`sharing`]), and what the source
//! leaves open is put to the profile ([`evidence`]). [`case`] joins these steps. Nothing here makes a sentence.

pub(crate) mod advice;
pub(crate) mod case;
pub(crate) mod claim;
pub(crate) mod clause;
mod count;
pub(crate) mod declared;
pub(crate) mod evidence;
pub(crate) mod footprint;
pub(crate) mod fork;
pub(crate) mod gain;
mod lazy;
pub(crate) mod obstacle;
pub(crate) mod operands;
pub(crate) mod order;
pub(crate) mod overlaps;
pub(crate) mod private;
pub(crate) mod proof;
pub(crate) mod race;
pub(crate) mod reduction;
pub(crate) mod ruling;
pub(crate) mod sharing;
pub(crate) mod watch;
