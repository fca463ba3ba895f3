//! A hash that is the same in every process.

use std::hash::{Hash, Hasher};

use siphasher::sip::SipHasher13;

/// Should another Rust feed a value to the hasher in another way, its file is only compiled again.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = SipHasher13::new();
    value.hash(&mut hasher);
    hasher.finish()
}
