//! One address space's mappings.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

/// Whose code a region holds. A runtime replaces the C library and the linker with its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    #[default]
    Program,
    CLibrary,
    Linker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    pub bytes: u64,
    pub protection: u32,
    pub flags: u32,
    /// 0 for anonymous memory.
    pub path: u32,
    pub origin: Origin,
    /// The size of the mapping that this is a piece of, or 0 if it is whole.
    pub cut_from: u64,
}

#[derive(Clone, Default)]
pub struct Space {
    /// By address. A later `mprotect` does not change a region, so each shows what was reserved.
    regions: BTreeMap<u64, Region>,
    in_regions: u64,
    pub(crate) heap: Range<u64>,
    /// The region that the last syscall came from.
    last_site: (u64, Region),
}

impl Space {
    pub fn mapped_bytes(&self) -> u64 {
        self.in_regions + self.heap_bytes()
    }

    pub fn heap_bytes(&self) -> u64 {
        self.heap.end.saturating_sub(self.heap.start)
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }

    pub fn at(&self, address: u64) -> Option<(u64, Region)> {
        let (&start, &region) = self.regions.range(..=address).next_back()?;
        (address - start < region.bytes).then_some((start, region))
    }

    /// The region that holds a syscall instruction.
    #[inline]
    pub fn code_at(&mut self, site: u64) -> Option<Region> {
        if site.wrapping_sub(self.last_site.0) >= self.last_site.1.bytes {
            self.last_site = self.at(site)?;
        }
        Some(self.last_site.1)
    }

    pub fn map(&mut self, start: u64, region: Region) {
        self.unmap(start..start.saturating_add(region.bytes));
        self.insert(start, region);
    }

    pub fn unmap(&mut self, range: Range<u64>) {
        self.last_site = Default::default();
        let first = self.at(range.start).map_or(range.start, |(start, _)| start);
        let hit: Vec<_> = self
            .regions
            .range(first..range.end.max(first))
            .map(|(&start, &region)| (start, region))
            .collect();
        for (start, region) in hit {
            self.regions.remove(&start);
            self.in_regions -= region.bytes;
            let region = Region {
                cut_from: region.cut_from.max(region.bytes),
                ..region
            };
            self.insert(
                start,
                Region {
                    bytes: range.start.saturating_sub(start),
                    ..region
                },
            );
            self.insert(
                range.end,
                Region {
                    bytes: (start + region.bytes).saturating_sub(range.end),
                    ..region
                },
            );
        }
    }

    fn insert(&mut self, start: u64, region: Region) {
        if region.bytes != 0 {
            self.regions.insert(start, region);
            self.in_regions += region.bytes;
        }
    }
}
