//! An equi-join: a chained hash table is built from one table and probed with another.

use alloc::vec;
use alloc::vec::Vec;

use super::records;
use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};

/// Takes the first table's rows, each a key and a value.
pub const BUILD: u32 = 0;
/// Takes the second table's, and gives the wrapping sum of the products of the joined values.
pub const PROBE: u32 = 1;
/// Gives the size of the kernel's data.
pub const BYTES: u32 = 2;

const END: u32 = u32::MAX;

struct Entry {
    key: u64,
    value: u64,
    next: u32,
}

pub struct Table {
    buckets: Vec<u32>,
    entries: Vec<Entry>,
}

impl Table {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            buckets: vec![END; rows.max(1)],
            entries: Vec::with_capacity(rows),
        }
    }

    fn bucket(&self, key: u64) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }

    /// Keys may repeat.
    pub fn insert(&mut self, key: u64, value: u64) {
        let bucket = self.bucket(key);
        let next = core::mem::replace(&mut self.buckets[bucket], self.entries.len() as u32);
        self.entries.push(Entry { key, value, next });
    }

    /// The value of each row that has this key, latest first.
    pub fn matches(&self, key: u64) -> impl Iterator<Item = u64> {
        let first = self.entries.get(self.buckets[self.bucket(key)] as usize);
        core::iter::successors(first, |entry| self.entries.get(entry.next as usize))
            .filter(move |entry| entry.key == key)
            .map(|entry| entry.value)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..]) + size_of_val(&self.entries[..])
    }
}

pub fn create([rows, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Table::with_capacity(rows as usize)))
}

impl Kernel for Table {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        match call.function {
            BUILD => {
                for [key, value] in records::u64s(call.input) {
                    self.insert(key, value);
                }
                Ok(0)
            }
            PROBE => {
                let mut sum = 0u64;
                for [key, value] in records::u64s(call.input) {
                    for other in self.matches(key) {
                        sum = sum.wrapping_add(value.wrapping_mul(other));
                    }
                }
                Ok(sum)
            }
            BYTES => Ok(self.bytes() as u64),
            _ => call.unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn it_joins_as_nested_loops_do() {
        for seed in 0..100 {
            let mut random = Random::new(seed);
            let keys = 1 + random.below(100) as u64;
            let rows: Vec<_> = (0..seed * 3)
                .map(|value| (random.next_u64() % keys, value))
                .collect();
            let mut table = Table::with_capacity(random.below(rows.len() + 1));
            for &(key, value) in &rows {
                table.insert(key, value);
            }
            for key in 0..=keys {
                let expected = rows.iter().rev().filter(|row| row.0 == key);
                assert!(table.matches(key).eq(expected.map(|row| row.1)));
            }
        }
    }
}
