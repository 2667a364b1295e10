//! What the memory system counts.

use serde::Serialize;

use crate::Time;

/// Everything since the start, or since the last reset.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stats {
    /// Lines fetched, read or written, by all agents.
    pub accesses: u64,
    /// Up to the end of the last access. Loads are shares of this time.
    pub elapsed_ps: Time,
    pub cores: AgentStats,
    pub engines: AgentStats,
    pub l2: L2Stats,
    pub mesh: MeshStats,
    pub dram: DramStats,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct AgentStats {
    pub l1i: CacheStats,
    pub l1d: CacheStats,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct CacheStats {
    pub accesses: u64,
    /// The sum of the five kinds below.
    pub misses: u64,
    /// This cache never held the line.
    pub cold: u64,
    /// It evicted the line, for lack of room in the cache or the set.
    pub capacity: u64,
    /// Another cache's write took the line away.
    pub sharing: u64,
    /// A write found the line here, but shared.
    pub upgrade: u64,
    /// The L2 evicted the line, and so took it away.
    pub inclusion: u64,
    /// Those of the misses that went on to DRAM.
    pub l2_misses: u64,
    /// The latencies of all misses, added up.
    pub miss_ps: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct L2Stats {
    pub accesses: u64,
    pub misses: u64,
    /// L1 copies that a write took away.
    pub invalidations: u64,
    /// L1 copies that an eviction from the L2 took away.
    pub back_invalidations: u64,
    /// Owned L1 copies that another cache's read made shared.
    pub downgrades: u64,
    pub broadcasts: u64,
    /// Modified lines that came back from an L1.
    pub write_backs: u64,
    /// Time that requests waited for earlier ones to the same line.
    pub queueing_ps: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct MeshStats {
    /// Messages that left their tile.
    pub packets: u64,
    pub flits: u64,
    /// Links crossed by packets.
    pub hops: u64,
    /// Links crossed by flits.
    pub flit_hops: u64,
    pub queueing_ps: Time,
    pub mean_link_load: f64,
    pub busiest_link_load: f64,
    /// Bookings so far behind the newest that their rivals were forgotten. They did not queue.
    pub untimed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct DramStats {
    pub reads: u64,
    pub writes: u64,
    pub bytes: u64,
    pub queueing_ps: Time,
    /// The share of all controllers' bandwidth that was used.
    pub load: f64,
    pub busiest_controller_load: f64,
    /// As for the mesh.
    pub untimed: u64,
}

/// `busy` as a share of `elapsed`. Write-backs may outlast the last access, hence the cap.
pub(crate) fn load(busy: f64, elapsed: Time) -> f64 {
    (busy / elapsed.max(1) as f64).min(1.0)
}
