//! The job's processes as they come and go, and their peaks.

use std::collections::BTreeMap;

use enclavelab_events::PAGE_BYTES;
use enclavelab_profile::{Mapping, ProcessUse, Sizing};
use enclavelab_tracker::{Region, Space, Table};

use crate::pages::Rests;

const ARENA_BYTES: u64 = 64 << 20;
const MAPPINGS_KEPT: usize = 8;
/// The mappings are listed again whenever the peak has grown by this fraction.
const RELIST_FRACTION: u64 = 64;

/// What only a running process has.
#[derive(Default)]
pub struct Process {
    pub pid: u32,
    /// That of its first thread.
    pub stream: u32,
    pub table: Table,
    pub space: Space,
    pub rests: Rests,
    /// The sampled page that its trace is numbered from.
    pub first_page: Option<u64>,
    pub threads: u32,
    /// Threads that have no more records but have not exited: they wait until they are killed.
    pub sleepers: u32,
    /// It has called `exit_group`, which ends its sleepers too.
    pub exited: bool,
    inherited: Vec<Mapping>,
    touched_bytes: u64,
    listed_at_bytes: u64,
}

#[derive(Default)]
pub struct Processes {
    running: Vec<Option<Box<Process>>>,
    pub uses: Vec<ProcessUse>,
    pub sizing: Sizing,
    alive: u32,
    touched_bytes: u64,
    /// Processes that have no more records but have not exited, with their touched bytes, by pid.
    /// Such a one, like a master or an idle worker, is alive until it is signalled or waited for.
    silent: BTreeMap<u32, u64>,
}

impl Processes {
    #[inline]
    pub fn get(&mut self, number: u32) -> &mut Process {
        self.running[number as usize]
            .as_mut()
            .expect("a thread's process is running")
    }

    pub fn is_running(&self, number: u32) -> bool {
        self.running[number as usize].is_some()
    }

    /// What a child of `parent` starts with, given its copy of the descriptors and `clone`'s flags.
    pub fn child_of(&mut self, parent: u32, table: Table, flags: u32) -> Process {
        let Process { space, rests, .. } = self.get(parent);
        let mut child = Process {
            table,
            space: space.clone(),
            rests: rests.clone(),
            ..Process::default()
        };
        let is_shared = |flags: u32, protection: u32| {
            flags & libc::MAP_SHARED as u32 != 0 && protection & libc::PROT_WRITE as u32 != 0
        };
        let regions = child.space.regions();
        let shared = counted(regions.filter(|region| is_shared(region.flags, region.protection)));
        let most = &mut self.uses[parent as usize].shared_at_fork_bytes;
        *most = shared.iter().map(total_bytes).sum::<u64>().max(*most);
        // A child of `vfork` only runs another program, or exits if it cannot.
        if flags & libc::CLONE_VFORK as u32 == 0 {
            child.inherited = shared;
        }
        child
    }

    pub fn start(&mut self, mut process: Process, parent: Option<u32>) -> u32 {
        let number = self.uses.len() as u32;
        let executable = parent.map_or(0, |parent| self.uses[parent as usize].executable);
        self.uses.push(ProcessUse {
            parent,
            executable,
            shared_with_parent: Some(std::mem::take(&mut process.inherited)),
            ..ProcessUse::default()
        });
        self.running.push(Some(Box::new(process)));
        self.alive += 1;
        self.sizing.peak_processes = self.sizing.peak_processes.max(self.alive);
        self.note_mappings(number);
        number
    }

    pub fn add_thread(&mut self, number: u32) {
        let process = self.get(number);
        process.threads += 1;
        let threads = process.threads + process.sleepers;
        let used = &mut self.uses[number as usize];
        used.threads_created += 1;
        used.peak_threads = used.peak_threads.max(threads);
        self.sizing.peak_threads = self.sizing.peak_threads.max(threads);
    }

    pub fn end(&mut self, number: u32) {
        let process = self.running[number as usize].take().expect("it ends once");
        self.uses[number as usize].highest_descriptor = process.table.highest_descriptor();
        self.gone(process.pid); // An earlier process may have had its pid.
        self.silent.insert(process.pid, process.touched_bytes);
        if process.exited || process.sleepers == 0 {
            self.gone(process.pid);
        }
    }

    /// The process with this pid is dead, if it has no more records.
    pub fn gone(&mut self, pid: u32) {
        if let Some(bytes) = self.silent.remove(&pid) {
            self.alive -= 1;
            self.touched_bytes -= bytes;
        }
    }

    pub fn set_touched(&mut self, number: u32, pages: u64) {
        let process = self.get(number);
        let bytes = (pages * PAGE_BYTES).min(process.space.mapped_bytes());
        let before = std::mem::replace(&mut process.touched_bytes, bytes);
        self.touched_bytes = self.touched_bytes - before + bytes;
        let (used, sizing) = (&mut self.uses[number as usize], &mut self.sizing);
        used.working_set_bytes = used.working_set_bytes.max(bytes);
        sizing.working_set_bytes = sizing.working_set_bytes.max(bytes);
        sizing.total_working_set_bytes = sizing.total_working_set_bytes.max(self.touched_bytes);
    }

    /// After the process's mappings may have grown.
    pub fn note_mappings(&mut self, number: u32) {
        let (Some(process), used) = (
            &mut self.running[number as usize],
            &mut self.uses[number as usize],
        ) else {
            return;
        };
        let bytes = process.space.mapped_bytes();
        used.peak_mapped_bytes = used.peak_mapped_bytes.max(bytes);
        used.peak_brk_bytes = used.peak_brk_bytes.max(process.space.heap_bytes());
        self.sizing.peak_mapped_bytes = self.sizing.peak_mapped_bytes.max(bytes);
        if bytes > process.listed_at_bytes + process.listed_at_bytes / RELIST_FRACTION {
            process.listed_at_bytes = bytes;
            used.mappings = counted(process.space.regions());
            used.mappings.truncate(MAPPINGS_KEPT);
            used.mappings.shrink_to_fit();
        }
    }
}

fn total_bytes(mapping: &Mapping) -> u64 {
    mapping.bytes * u64::from(mapping.count)
}

/// glibc reserves twice a malloc arena's size, and gives back the head and then the tail. Another
/// thread can make the peak between the two, and what is left would not look like an arena.
fn as_listed(region: &Region) -> Region {
    let is_arena = region.cut_from == 2 * ARENA_BYTES
        && (region.protection, region.path) == (0, 0)
        && region.flags & libc::MAP_NORESERVE as u32 != 0;
    let most = if is_arena { ARENA_BYTES } else { u64::MAX };
    Region {
        bytes: region.bytes.min(most),
        cut_from: 0,
        ..*region
    }
}

/// With equal ones together, and the largest first.
fn counted<'a>(regions: impl Iterator<Item = &'a Region>) -> Vec<Mapping> {
    let mut counts = BTreeMap::new();
    for region in regions {
        *counts.entry(as_listed(region)).or_insert(0) += 1;
    }
    let mut mappings: Vec<_> = counts
        .into_iter()
        .map(|(region, count)| Mapping {
            bytes: region.bytes,
            count,
            protection: region.protection,
            flags: region.flags,
            path: region.path,
        })
        .collect();
    mappings.sort_by_key(|mapping| std::cmp::Reverse(total_bytes(mapping)));
    mappings
}
