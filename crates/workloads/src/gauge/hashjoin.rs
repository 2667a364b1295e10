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
/// Takes the second table's, and keeps them. There is room for as many as `create` was told.
pub const KEEP: u32 = 3;
/// Probes with every row that was kept, and gives what `PROBE` would.
pub const SCAN: u32 = 4;

/// A key, a value and the columns that the join does not read: 128 bytes.
type KeptRow = [u64; 16];

const END: u32 = u32::MAX;

struct Entry {
    key: u64,
    value: u64,
    next: u32,
}

pub struct Table {
    buckets: Vec<u32>,
    entries: Vec<Entry>,
    kept: Vec<KeptRow>,
}

impl Table {
    pub fn with_capacity(rows: usize) -> Self {
        Self {
            buckets: vec![END; rows.max(1)],
            entries: Vec::with_capacity(rows),
            kept: Vec::new(),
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

    fn join(&self, rows: impl Iterator<Item = [u64; 2]>) -> u64 {
        let mut sum = 0u64;
        for [key, value] in rows {
            for other in self.matches(key) {
                sum = sum.wrapping_add(value.wrapping_mul(other));
            }
        }
        sum
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
            + size_of_val(&self.entries[..])
            + size_of_val(&self.kept[..])
    }
}

pub fn create([rows, kept, ..]: Args) -> Result<Inside> {
    let mut table = Table::with_capacity(rows as usize);
    let room = table.kept.try_reserve_exact(kept as usize);
    room.or(Err("the second table does not fit in memory"))?;
    Ok(exclusive(table))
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
            PROBE => Ok(self.join(records::u64s(call.input))),
            KEEP => {
                for [key, value] in records::u64s(call.input) {
                    let mut row = KeptRow::default();
                    (row[0], row[1]) = (key, value);
                    self.kept.push(row);
                }
                Ok(0)
            }
            SCAN => Ok(self.join(self.kept.iter().map(|row| [row[0], row[1]]))),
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
