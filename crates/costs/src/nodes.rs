//! The node cache of one encrypted file, in the format that Gramine took from the SDK.
//!
//! The header holds the first 3 KiB. The rest is in data nodes of 4 KiB, whose keys are in a tree
//! of further nodes. The header and the tree's root stay in memory; the others share one LRU list.

pub(crate) const NODE_BYTES: u64 = 4096;
const HEADER_DATA_BYTES: u64 = 3072;
const CACHED_NODES: usize = 48;
const DATA_NODES_PER_TREE_NODE: u64 = 96;
const CHILDREN_PER_TREE_NODE: u64 = 32;
/// Nodes of one call that are followed through the cache. The rest are taken to cost the same.
const MOST_FOLLOWED: u64 = 4096;
/// Enough for the cache, a data node, and its ancestors in a file of any size.
const ROOM: usize = CACHED_NODES + 16;

/// Marks the number of a tree node.
const TREE: u64 = 1 << 62;
const DIRTY: u64 = 1 << 63;

/// Nodes that cross the boundary, each decrypted or encrypted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traffic {
    pub read: u64,
    pub written: u64,
    /// What crash recovery would add: the flushes that it guards, and the old nodes that it saves.
    pub guarded: u64,
    pub saved: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeCache {
    /// Most recently used first.
    nodes: [u64; ROOM],
    len: usize,
    size: u64,
    header_dirty: bool,
    root_dirty: bool,
}

impl NodeCache {
    /// Reads the header, and the root if there is one.
    pub fn open(size: u64, traffic: &mut Traffic) -> Self {
        traffic.read += 1 + u64::from(size > HEADER_DATA_BYTES);
        Self::of_size(size)
    }

    pub fn of_size(size: u64) -> Self {
        Self {
            nodes: [0; ROOM],
            len: 0,
            size,
            header_dirty: false,
            root_dirty: false,
        }
    }

    /// After truncation to nothing, whose new size is yet to be written.
    pub fn emptied() -> Self {
        Self {
            header_dirty: true,
            ..Self::of_size(0)
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn access(&mut self, offset: u64, bytes: u64, write: bool, traffic: &mut Traffic) {
        if bytes == 0 {
            return;
        }
        let end = offset.saturating_add(bytes);
        // The format has no holes, so a write past the end first fills the gap with zeros.
        let start = if write { offset.min(self.size) } else { offset };
        if !write {
            self.size = self.size.max(end);
        }
        self.header_dirty |= write;
        if end > HEADER_DATA_BYTES {
            let first = start.saturating_sub(HEADER_DATA_BYTES) / NODE_BYTES;
            let count = (end - HEADER_DATA_BYTES).div_ceil(NODE_BYTES) - first;
            let followed = count.min(MOST_FOLLOWED);
            let mut part = Traffic::default();
            for node in first..first + followed {
                self.visit(node, write, &mut part);
            }
            let scale = |nodes: u64| {
                if count == followed {
                    nodes
                } else {
                    nodes * (count / 64) / (followed / 64)
                }
            };
            traffic.read += scale(part.read);
            traffic.written += scale(part.written);
        }
        self.size = self.size.max(end);
    }

    pub fn resize(&mut self, size: u64, traffic: &mut Traffic) {
        if size > self.size {
            self.access(self.size, size - self.size, true, traffic);
        } else if size < self.size {
            self.flush(traffic);
            *self = Self {
                size,
                ..Self::emptied()
            };
        }
    }

    pub fn flush(&mut self, traffic: &mut Traffic) {
        let mut dirty = u64::from(self.root_dirty) + u64::from(self.header_dirty);
        for node in &mut self.nodes[..self.len] {
            dirty += u64::from(*node & DIRTY != 0);
            *node &= !DIRTY;
        }
        traffic.written += dirty;
        if self.root_dirty {
            traffic.guarded += 1;
            traffic.saved += dirty;
        }
        (self.root_dirty, self.header_dirty) = (false, false);
    }

    fn visit(&mut self, node: u64, write: bool, traffic: &mut Traffic) {
        let stored = self
            .size
            .saturating_sub(HEADER_DATA_BYTES)
            .div_ceil(NODE_BYTES);
        self.bring_to_front(node, node < stored, traffic);
        let mut used = 1;
        let mut tree = node / DATA_NODES_PER_TREE_NODE;
        while tree != 0 {
            self.bring_to_front(
                tree | TREE,
                tree * DATA_NODES_PER_TREE_NODE < stored,
                traffic,
            );
            used += 1;
            tree = (tree - 1) / CHILDREN_PER_TREE_NODE;
        }
        while self.len > CACHED_NODES {
            // Evicting one dirty node writes them all, with the root and the header.
            if self.nodes[self.len - 1] & DIRTY != 0 {
                self.flush(traffic);
            }
            self.len -= 1;
        }
        if write {
            self.nodes[..used]
                .iter_mut()
                .for_each(|node| *node |= DIRTY);
            (self.root_dirty, self.header_dirty) = (true, true);
            self.size = self.size.max(HEADER_DATA_BYTES + node * NODE_BYTES + 1);
        }
    }

    fn bring_to_front(&mut self, node: u64, stored: bool, traffic: &mut Traffic) {
        let cached = self.nodes[..self.len]
            .iter()
            .position(|cached| cached & !DIRTY == node);
        let at = cached.unwrap_or_else(|| {
            traffic.read += u64::from(stored);
            self.nodes[self.len] = node;
            self.len += 1;
            self.len - 1
        });
        let entry = self.nodes[at];
        self.nodes.copy_within(..at, 1);
        self.nodes[0] = entry;
    }
}
