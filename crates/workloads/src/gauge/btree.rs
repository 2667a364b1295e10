//! A B+ tree of rows, which is filled and then searched.

use alloc::vec::Vec;
use core::hint::black_box;

use super::records;
use crate::host::Host;
use crate::kernel::{Args, Call, Inside, Kernel, Result, exclusive};
use crate::random::Random;

/// Takes records of a key and a row.
pub const INSERT: u32 = 0;
/// Takes keys, and gives the wrapping sum of the rows that it finds.
pub const FIND: u32 = 1;
/// Gives the size of the kernel's data.
pub const BYTES: u32 = 2;
/// Inserts `args[0]` elements from a shuffled table. See [`Tree::insert_table`].
pub const INSERT_TABLE: u32 = 3;

/// The key of every element in that table.
pub const TABLE_KEY: u64 = 4;

/// With their count, a node's keys fill two cache lines.
const KEYS: usize = 15;
const HALF: usize = KEYS.div_ceil(2);

pub type Row = [u64; 4];

/// Sorted keys, each with a row or with the child that holds it and the keys up to the next.
#[derive(Clone, Copy)]
#[repr(C)]
struct Node<T> {
    count: usize,
    keys: [u64; KEYS],
    values: [T; KEYS],
}

impl<T: Copy + Default> Node<T> {
    fn new() -> Self {
        Self {
            count: 0,
            keys: [u64::MAX; KEYS],
            values: [T::default(); KEYS],
        }
    }

    /// How many keys are at most `key`. Unused ones are compared too, which needs no branch.
    fn rank(&self, key: u64) -> usize {
        let rank = self.keys.iter().filter(|&&held| held <= key).count();
        rank.min(self.count)
    }

    /// A node that was full gives back its upper half.
    fn insert(&mut self, at: usize, key: u64, value: T) -> Option<Self> {
        if self.count < KEYS {
            self.keys.copy_within(at..self.count, at + 1);
            self.values.copy_within(at..self.count, at + 1);
            (self.keys[at], self.values[at]) = (key, value);
            self.count += 1;
            return None;
        }
        let kept = if at < HALF { HALF - 1 } else { HALF };
        let mut upper = Self::new();
        (self.count, upper.count) = (kept, KEYS - kept);
        upper.keys[..upper.count].copy_from_slice(&self.keys[kept..]);
        upper.values[..upper.count].copy_from_slice(&self.values[kept..]);
        self.keys[kept..].fill(u64::MAX);
        if at < HALF {
            self.insert(at, key, value);
        } else {
            upper.insert(at - kept, key, value);
        }
        Some(upper)
    }
}

/// Stores a node, and gives the entry that its parent needs.
fn adopt<T>(nodes: &mut Vec<Node<T>>, node: Node<T>) -> (u64, u32) {
    let entry = (node.keys[0], nodes.len() as u32);
    nodes.push(node);
    entry
}

pub struct Tree {
    leaves: Vec<Node<Row>>,
    branches: Vec<Node<u32>>,
    root: u32,
    /// The levels of branches above the leaves.
    height: usize,
    /// Elements of one cache line, each beginning with its key.
    table: Vec<[u64; 8]>,
}

impl Tree {
    /// With room for `rows` in a random order, which leaves 10.6 keys in a node on average.
    pub fn with_capacity(rows: usize) -> Self {
        let mut leaves = Vec::with_capacity(rows / 10 + 16);
        leaves.push(Node::new());
        Self {
            leaves,
            branches: Vec::with_capacity(rows / 90 + 16),
            root: 0,
            height: 0,
            table: Vec::new(),
        }
    }

    /// Adds a row, or replaces the one that has this key.
    pub fn insert(&mut self, key: u64, row: Row) {
        if let Some((first, upper)) = self.insert_below(self.root, self.height, key, row) {
            let mut root = Node::new();
            root.insert(0, 0, self.root);
            root.insert(1, first, upper);
            self.root = adopt(&mut self.branches, root).1;
            self.height += 1;
        }
    }

    /// As the program that SGXGauge cites does: it zeroes a table, fills it, shuffles the keys and
    /// inserts each. All have one key, so the table takes the memory and the tree has one row.
    pub fn insert_table(&mut self, elements: usize) {
        let mut table = Vec::new();
        table.resize(elements, black_box([0; 8]));
        for element in black_box(&mut table) {
            (element[0], element[1]) = (TABLE_KEY, 1);
        }
        let mut random = Random::new(elements as u64);
        for last in (1..elements).rev() {
            let other = random.below(last + 1);
            (table[last][0], table[other][0]) = (table[other][0], table[last][0]);
        }
        for element in &table {
            self.insert(element[0], [element[1], 0, 0, 0]);
        }
        self.table = table;
    }

    fn insert_below(&mut self, node: u32, height: usize, key: u64, row: Row) -> Option<(u64, u32)> {
        let node = node as usize;
        if height == 0 {
            let leaf = &mut self.leaves[node];
            let at = leaf.rank(key);
            if at > 0 && leaf.keys[at - 1] == key {
                leaf.values[at - 1] = row;
                return None;
            }
            let upper = leaf.insert(at, key, row)?;
            return Some(adopt(&mut self.leaves, upper));
        }
        let at = self.branches[node].rank(key);
        let child = self.branches[node].values[at - 1];
        let (first, sibling) = self.insert_below(child, height - 1, key, row)?;
        let upper = self.branches[node].insert(at, first, sibling)?;
        Some(adopt(&mut self.branches, upper))
    }

    pub fn find(&self, key: u64) -> Option<&Row> {
        let mut node = self.root;
        for _ in 0..self.height {
            let branch = &self.branches[node as usize];
            node = branch.values[branch.rank(key) - 1];
        }
        let leaf = &self.leaves[node as usize];
        let at = leaf.rank(key).checked_sub(1)?;
        (leaf.keys[at] == key).then_some(&leaf.values[at])
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.leaves[..])
            + size_of_val(&self.branches[..])
            + size_of_val(&self.table[..])
    }
}

pub fn create([rows, ..]: Args) -> Result<Inside> {
    Ok(exclusive(Tree::with_capacity(rows as usize)))
}

impl Kernel for Tree {
    fn ecall(&mut self, call: Call<'_>, _: &dyn Host) -> Result<u64> {
        match call.function {
            INSERT => {
                for [key, row @ ..] in records::u64s::<5>(call.input) {
                    self.insert(key, row);
                }
                Ok(0)
            }
            FIND => {
                let rows = records::u64s(call.input).filter_map(|[key]| self.find(key));
                Ok(rows.flatten().fold(0, |sum, &word| word.wrapping_add(sum)))
            }
            INSERT_TABLE => {
                self.insert_table(call.args[0] as usize);
                Ok(0)
            }
            BYTES => Ok(self.bytes() as u64),
            _ => call.unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::collections::BTreeMap;

    #[test]
    fn it_finds_what_a_btreemap_finds() {
        for seed in 0..60 {
            let mut random = Random::new(seed);
            let (mut tree, mut reference) = (Tree::with_capacity(0), BTreeMap::new());
            let span = 1 + random.below(3000) as u64;
            for step in 0..span {
                let key = match seed % 4 {
                    0 => step,
                    1 => u64::MAX - step,
                    2 => random.next_u64() % span,
                    _ => random.next_u64(),
                };
                tree.insert(key, [key, step, 0, seed]);
                reference.insert(key, [key, step, 0, seed]);
            }
            let near = |&key: &u64| [key.wrapping_sub(1), key, key.wrapping_add(1)];
            for key in reference.keys().flat_map(near) {
                assert_eq!(tree.find(key), reference.get(&key), "seed {seed}");
            }
        }
    }

    #[test]
    fn an_empty_tree_finds_nothing() {
        let tree = Tree::with_capacity(0);
        assert_eq!([tree.find(0), tree.find(u64::MAX)], [None, None]);
    }
}
