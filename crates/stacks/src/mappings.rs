//! Which file lies where in a process.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

#[derive(Clone, Debug)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    /// As the program names it.
    pub path: PathBuf,
    /// The link through which it was run, if it is a program and has another name there.
    pub run_as: Option<PathBuf>,
    /// 0 if unknown.
    pub inode: u64,
    /// A time at which it was mapped. A file that has changed since is not read.
    pub at: SystemTime,
}

/// Shared by the pieces of a mapping, and by forked processes.
pub struct Mapped {
    pub mapping: Mapping,
    /// Set when a stack first passes through it.
    pub module: OnceLock<u32>,
}

/// The end of each piece and its mapping, by the piece's start. A fork shares them until one changes.
#[derive(Clone, Default)]
pub struct Mappings(Arc<BTreeMap<u64, (u64, Arc<Mapped>)>>);

impl Mappings {
    pub fn insert(&mut self, mapping: Mapping) {
        let (start, end, module) = (mapping.start, mapping.end, OnceLock::new());
        if start < end {
            self.remove(start..end);
            Arc::make_mut(&mut self.0).insert(start, (end, Arc::new(Mapped { mapping, module })));
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        while let Some((&start, (end, mapped))) = self.0.range(..range.end).next_back()
            && *end > range.start
            && !range.is_empty()
        {
            let (end, mapped) = (*end, mapped.clone());
            let pieces = Arc::make_mut(&mut self.0);
            pieces.remove(&start);
            if start < range.start {
                pieces.insert(start, (range.start, mapped.clone()));
            }
            if end > range.end {
                pieces.insert(range.end, (end, mapped));
            }
        }
    }

    /// The mapping at an address, and the offset in its file.
    pub fn find(&self, address: u64) -> Option<(&Mapped, u64)> {
        let (_, (end, mapped)) = self.0.range(..=address).next_back()?;
        let offset = (address - mapped.mapping.start).checked_add(mapped.mapping.offset)?;
        (address < *end).then_some((mapped, offset))
    }
}
