//! Rows of the kernel matrix. The least recently used makes way for a new one.

use alloc::{vec, vec::Vec};

use super::Data;

struct Slot {
    row: usize,
    used: u64,
    kernels: Vec<f32>,
}

pub struct Cache<'a> {
    data: &'a Data,
    gamma: f32,
    capacity: usize,
    slots: Vec<Slot>,
    slot_of: Vec<Option<usize>>,
    clock: u64,
    pub misses: usize,
}

impl<'a> Cache<'a> {
    /// It holds at least the two rows that a step needs.
    pub fn new(data: &'a Data, gamma: f32, bytes: usize) -> Self {
        Self {
            data,
            gamma,
            capacity: (bytes / (data.rows() * size_of::<f32>())).max(2),
            slots: Vec::new(),
            slot_of: vec![None; data.rows()],
            clock: 0,
            misses: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        self.slots.len() * self.data.rows() * size_of::<f32>()
    }

    pub fn row(&mut self, row: usize) -> &[f32] {
        let slot = self.fetch(row);
        &self.slots[slot].kernels
    }

    pub fn pair(&mut self, first: usize, second: usize) -> [&[f32]; 2] {
        [self.fetch(first), self.fetch(second)].map(|slot| &self.slots[slot].kernels[..])
    }

    fn fetch(&mut self, row: usize) -> usize {
        let slot = self.slot_of[row].unwrap_or_else(|| self.fill(row));
        self.clock += 1;
        self.slots[slot].used = self.clock;
        slot
    }

    fn fill(&mut self, row: usize) -> usize {
        if self.slots.len() < self.capacity {
            let kernels = vec![0.0; self.data.rows()];
            self.slots.push(Slot {
                row,
                used: 0,
                kernels,
            });
        }
        // The search is far cheaper than the row that follows it.
        let oldest = (0..self.slots.len()).min_by_key(|&slot| self.slots[slot].used);
        let index = oldest.unwrap_or_default();
        let slot = &mut self.slots[index];
        self.slot_of[slot.row] = None;
        self.slot_of[row] = Some(index);
        slot.row = row;
        self.data.kernels(row, self.gamma, &mut slot.kernels);
        self.misses += 1;
        index
    }
}
