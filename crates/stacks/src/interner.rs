//! Numbers distinct values from 0.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Interner<T>(FxHashMap<T, u32>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    pub fn id(&mut self, value: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(value).or_insert(next)
    }

    /// `None` for a new value once there are `limit` of them.
    pub fn id_within(&mut self, value: T, limit: usize) -> Option<u32> {
        if self.0.len() < limit {
            Some(self.id(value))
        } else {
            self.0.get(&value).copied()
        }
    }

    /// The values, in the order of their ids.
    pub fn into_values(self) -> Vec<T> {
        let mut pairs = Vec::from_iter(self.0);
        pairs.sort_unstable_by_key(|&(_, id)| id);
        pairs.into_iter().map(|(value, _)| value).collect()
    }
}
