//! The hash map of the statistics and of buffered writes. Its keys are addresses and small numbers.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Seeding a random hasher would need thread-local state, which is gone when a thread's last counts arrive.
pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<Multiplier>>;

/// Knuth's multiplicative hash.
#[derive(Default)]
pub struct Multiplier(u64);

impl Hasher for Multiplier {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
