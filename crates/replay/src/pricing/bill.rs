//! The price of the recorded work as it was, summed in the ways that a report shows it.

use std::fmt::{Display, Write};
use std::mem::take;

use enclavelab_costs::{Costs, EpcPages, ModelledTlb, misses};
use enclavelab_events::{PAGE_BYTES, Pages};
use serde::{Serialize, Serializer};

/// The timeline has between half this many slices and this many, unless the run is very short.
const MOST_SLICES: usize = 48;
const FIRST_SLICE_NS: u64 = 1_000_000;
const SMALLEST_CURVE_BYTES: u64 = 1 << 20;

/// What the calls of one syscall, or on one file, add.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Line {
    pub calls: u64,
    pub ocalls: u64,
    pub added_ns: f64,
    /// Calls that the runtime answers with ENOSYS.
    pub unsupported: u64,
}

impl Line {
    #[inline]
    pub(super) fn add(&mut self, other: &Line) {
        self.calls += other.calls;
        self.ocalls += other.ocalls;
        self.added_ns += other.added_ns;
        self.unsupported += other.unsupported;
    }
}

/// The sampled page reuses that a memory of this size would miss.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CurvePoint {
    pub bytes: u64,
    pub misses: f64,
}

/// The bill so far, at one moment of the recording.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Slice {
    pub end_ns: u64,
    pub native_ns: f64,
    #[serde(serialize_with = "by_name")]
    pub added: Costs,
}

#[derive(Serialize)]
#[serde(remote = "EpcPages")]
struct EpcPagesFields {
    allocations: f64,
    evictions: f64,
    load_backs: f64,
}

#[derive(Serialize)]
#[serde(remote = "ModelledTlb")]
struct ModelledTlbFields {
    flushes: f64,
    misses: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Bill {
    /// CPU time outside an enclave, and what the enclave adds to it.
    pub native_ns: f64,
    #[serde(serialize_with = "by_name")]
    pub added: Costs,
    /// Building the enclave and loading the program, which are in no other figure.
    pub startup_ns: f64,
    pub startup_ocalls: u64,
    pub enclave_bytes: u64,
    pub ocalls: u64,
    /// Those of the OCALLs that are priced as exits.
    pub exits: u64,
    pub epc_faults: f64,
    /// Pages that a paging policy loaded back with no fault of their own.
    pub read_aheads: f64,
    /// The driver's work during the run and before it, and the TLB's during it.
    #[serde(with = "EpcPagesFields")]
    pub pages: EpcPages,
    #[serde(with = "EpcPagesFields")]
    pub startup_pages: EpcPages,
    #[serde(with = "ModelledTlbFields")]
    pub tlb: ModelledTlb,
    /// The sums that those are made from.
    pub user_ns: f64,
    #[serde(skip)]
    pub(super) first_uses: f64,
    #[serde(skip)]
    pub(super) added_pages: f64,
    /// Indexed by syscall number, and as the profile's files are.
    #[serde(serialize_with = "used")]
    pub by_syscall: Vec<Line>,
    #[serde(serialize_with = "used_as_columns")]
    pub by_file: Vec<Line>,
    /// Clock reads that natively need no syscall, where they need an OCALL.
    pub clock: Line,
    pub page_reuses: f64,
    pub curve: Vec<CurvePoint>,
    pub timeline: Vec<Slice>,
    #[serde(skip)]
    slice_ns: u64,
    #[serde(skip)]
    next_slice_ns: u64,
}

/// What some events put on the bill.
pub(crate) struct Booked {
    pub added: Costs,
    pub ocalls: u64,
    pub epc_faults: f64,
    pub first_uses: f64,
}

impl Bill {
    #[inline(always)]
    pub(super) fn take(&mut self) -> Booked {
        Booked {
            added: take(&mut self.added),
            ocalls: take(&mut self.ocalls),
            epc_faults: take(&mut self.epc_faults),
            first_uses: take(&mut self.first_uses),
        }
    }

    /// An empty bill, whose curve reaches past the working set.
    pub(super) fn new(working_set_bytes: u64) -> Self {
        let mut curve = Vec::new();
        let mut bytes = SMALLEST_CURVE_BYTES;
        while bytes / 2 <= working_set_bytes.min(1 << 48) {
            curve.extend([bytes, bytes / 2 * 3].map(|bytes| CurvePoint { bytes, misses: 0.0 }));
            bytes *= 2;
        }
        Self {
            curve,
            slice_ns: FIRST_SLICE_NS,
            next_slice_ns: FIRST_SLICE_NS,
            ..Self::default()
        }
    }

    pub(super) fn pages_of_run(&self) -> EpcPages {
        let load_backs = self.epc_faults + self.read_aheads + self.first_uses;
        EpcPages::of_run(load_backs, self.added_pages)
    }

    pub(super) fn add_pages(&mut self, pages: &Pages) {
        self.page_reuses += misses(&pages.reuses, 0);
        for point in &mut self.curve {
            point.misses += misses(&pages.reuses, point.bytes / PAGE_BYTES);
        }
    }

    /// The recording has got this far. Its length is not known ahead, so slices merge in pairs
    /// whenever there are too many.
    #[inline]
    pub(super) fn reach(&mut self, ns: u64) {
        if ns < self.next_slice_ns {
            return;
        }
        self.end_slice(ns);
        if self.timeline.len() >= MOST_SLICES {
            self.timeline = self.timeline.iter().skip(1).step_by(2).copied().collect();
            self.slice_ns = (self.slice_ns * 2).max(ns / MOST_SLICES as u64 * 2);
        }
        self.next_slice_ns = ns.saturating_add(self.slice_ns);
    }

    pub(super) fn end_slice(&mut self, end_ns: u64) {
        self.timeline.pop_if(|last| last.end_ns == end_ns);
        self.timeline.push(Slice {
            end_ns,
            native_ns: self.native_ns,
            added: self.added,
        });
    }
}

fn by_name<S: Serializer>(costs: &Costs, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(costs.iter().map(|(cause, ns)| (cause.name(), ns)))
}

/// The indices and then each field, as five texts of numbers. As JSON values, those of very many
/// files would take ten times the memory.
fn used_as_columns<S: Serializer>(lines: &[Line], serializer: S) -> Result<S::Ok, S::Error> {
    let mut columns: [String; 5] = Default::default();
    let lines = lines.iter().enumerate();
    for (at, line) in lines.filter(|(_, line)| **line != Line::default()) {
        let (calls, ocalls) = (&line.calls, &line.ocalls);
        let fields: [&dyn Display; 5] = [&at, calls, ocalls, &line.added_ns, &line.unsupported];
        for (column, field) in columns.iter_mut().zip(fields) {
            write!(column, "{field} ").map_err(serde::ser::Error::custom)?;
        }
    }
    columns.serialize(serializer)
}

fn used<S: Serializer>(lines: &[Line], serializer: S) -> Result<S::Ok, S::Error> {
    let lines = lines.iter().enumerate();
    serializer.collect_map(lines.filter(|(_, line)| **line != Line::default()))
}
