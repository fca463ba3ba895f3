//! The hash map of the statistics.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

/// Seeding a random hasher would need thread-local state, which is gone when a thread's last counts arrive.
pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;
