//! Follows a profile's threads and processes, prices each event, and keeps the bill.

mod bill;
mod charge;
mod demand;
mod model;
mod paging;

use std::collections::VecDeque;
use std::sync::Arc;

use enclavelab_costs::{Cause, Files, Price, Pricer, Settings, Stretch, is_poll};
use enclavelab_events::{
    Call, CallFlags, Kind, PAGE_BYTES, Pages, Sysno, Timing, Wait, Work, slot,
};
use enclavelab_paging::Pager;
use enclavelab_profile::Summary;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::by_thread::ByThread;
use crate::calling::delegates;
use bill::Booked;
pub use bill::{Bill, CurvePoint, Line, Slice};
use charge::{charge, price_work, repeat};
pub use demand::Demand;
pub use model::Model;
pub(crate) use model::scheduled;

/// A call and the work before it.
pub struct Priced {
    pub work: Demand,
    pub call: Demand,
    pub may_block: bool,
    /// If it blocks, it does so in a call that a responder could make.
    pub holds: bool,
    /// The OCALLs that the call makes, forced exits included.
    pub ocalls: u32,
}

#[derive(Default)]
struct Thread {
    process: usize,
    /// The index of its enclave's pricer.
    enclave: usize,
    /// User time since its last OCALL, on the target; and since its last `Pages`, as recorded.
    since_exit_ns: f64,
    since_pages_ns: u64,
    /// How far into the recording it has got.
    clock_ns: u64,
}

struct Process {
    number: u32,
    threads: u32,
    /// Only under a paging policy.
    pager: Option<Pager>,
}

pub struct Ledger {
    summary: Arc<Summary>,
    settings: Settings,
    native: bool,
    is_guest: bool,
    /// The pages that a guest may still have to accept. It uses freed ones again first.
    unaccepted_pages: u64,
    cache_misses_per_ns: Option<f64>,
    /// Target nanoseconds for each recorded one.
    pace: f64,
    files: Files,
    threads: ByThread<Thread>,
    /// Entries are used again, and until then serve children that outlive their parents.
    processes: Vec<Process>,
    process_slots: FxHashMap<u32, usize>,
    /// One for each entry of `processes`, or one for them all if they share an enclave.
    enclaves: Vec<Pricer>,
    shares_enclave: bool,
    ended_processes: VecDeque<usize>,
    /// Of the processes that are running, which share the EPC.
    live_working_set_bytes: u64,
    bill: Bill,
    /// How far into the recording the furthest thread is, and was when the bill was opened.
    clock_ns: u64,
    origin_ns: u64,
}

/// Ended processes whose state is kept, since a child's first event can follow its parent's last.
const REMEMBERED_PROCESSES: usize = 16;

/// More than an address space holds, so that a sum over processes cannot overflow.
const MOST_WORKING_SET_BYTES: u64 = 1 << 47;

impl Ledger {
    pub fn new(model: &Model, summary: &Arc<Summary>) -> Self {
        let settings = model.resolved(summary);
        let mut bill = Bill::new(summary.sizing.working_set_bytes);
        if !model.native {
            bill.startup_ns = settings.startup_ns();
            bill.startup_pages = settings.startup_pages();
        }
        Self {
            summary: summary.clone(),
            settings,
            native: model.native,
            is_guest: settings.is_guest(),
            unaccepted_pages: summary.sizing.total_working_set_bytes / PAGE_BYTES,
            cache_misses_per_ns: model.cache_misses_per_ns,
            pace: settings.native_ns(1),
            files: model.files(summary),
            threads: ByThread::default(),
            processes: Vec::new(),
            process_slots: FxHashMap::default(),
            enclaves: Vec::new(),
            shares_enclave: model.shares_enclave(),
            ended_processes: VecDeque::new(),
            live_working_set_bytes: 0,
            bill,
            clock_ns: 0,
            origin_ns: 0,
        }
    }

    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Counts all that has been added so far as start-up, and opens a new bill.
    pub fn end_startup(&mut self) {
        let startup_ns = self.bill.startup_ns + self.bill.added.total().max(0.0);
        let startup_pages = self.bill.startup_pages + self.bill.pages_of_run();
        let startup_ocalls = self.bill.startup_ocalls + self.bill.ocalls;
        self.bill = Bill::new(self.summary.sizing.working_set_bytes);
        self.bill.startup_ocalls = startup_ocalls;
        self.bill.startup_pages = startup_pages;
        self.bill.startup_ns = startup_ns;
        self.origin_ns = self.clock_ns;
    }

    pub fn bill(&self) -> Bill {
        let mut bill = self.bill.clone();
        bill.end_slice(self.clock_ns - self.origin_ns);
        bill.enclave_bytes = self.settings.enclave_bytes;
        bill.pages = bill.pages_of_run();
        if !self.native {
            let faults = bill.pages.load_backs - bill.read_aheads + bill.pages.allocations;
            bill.tlb = (self.settings).modelled_tlb(bill.exits as f64, faults, bill.user_ns);
        }
        bill
    }

    /// Returns the number of the thread's enclave, which is that of the first process in it.
    pub fn start_thread(&mut self, thread: u32, number: u32) -> u32 {
        let process = match self.process_slots.get(&number) {
            Some(&known) => known,
            None => self.start_process(number),
        };
        if self.processes[process].threads == 0 {
            self.ended_processes.retain(|&ended| ended != process);
            self.live_working_set_bytes += self.working_set_bytes(process);
        }
        self.processes[process].threads += 1;
        let (enclave, number) = if self.shares_enclave {
            (0, 0)
        } else {
            (process, number)
        };
        let state = Thread {
            process,
            enclave,
            clock_ns: self.clock_ns,
            ..Thread::default()
        };
        self.threads.insert(thread, state);
        number
    }

    pub fn end_thread(&mut self, thread: u32) {
        if let Some(Thread { process, .. }) = self.threads.remove(thread) {
            self.processes[process].threads -= 1;
            if self.processes[process].threads == 0 {
                self.ended_processes.push_back(process);
                self.live_working_set_bytes -= self.working_set_bytes(process);
            }
        }
    }

    fn live_enclaves(&self) -> u32 {
        let live = (self.processes.len() - self.ended_processes.len()) as u32;
        match self.shares_enclave {
            true => 1,
            false => live.min(self.summary.sizing.peak_processes).max(1),
        }
    }

    fn working_set_bytes(&self, process: usize) -> u64 {
        let bytes =
            self.summary.processes[self.processes[process].number as usize].working_set_bytes;
        bytes.min(MOST_WORKING_SET_BYTES)
    }

    fn start_process(&mut self, number: u32) -> usize {
        let parent = self.summary.processes[number as usize].parent;
        let parent = parent.and_then(|parent| self.process_slots.get(&parent));
        let pricer = match parent {
            _ if self.shares_enclave && !self.enclaves.is_empty() => None,
            Some(&parent) => Some(self.enclaves[parent].fork()),
            None => Some(Pricer::new(&self.settings)),
        };
        let process = Process {
            number,
            threads: 0,
            pager: None,
        };
        let index = if self.ended_processes.len() > REMEMBERED_PROCESSES
            && let Some(index) = self.ended_processes.pop_front()
        {
            let old = std::mem::replace(&mut self.processes[index], process);
            self.process_slots.remove(&old.number);
            index
        } else {
            self.processes.push(process);
            self.processes.len() - 1
        };
        match pricer {
            Some(pricer) if index < self.enclaves.len() => self.enclaves[index] = pricer,
            Some(pricer) => self.enclaves.push(pricer),
            None => {}
        }
        self.process_slots.insert(number, index);
        index
    }

    pub fn compute(&mut self, thread: u32, work: &Work) -> Result<Demand, Error> {
        let thread = self.threads.get(thread)?;
        let pricer = (!self.native).then(|| &mut self.enclaves[thread.enclave]);
        let demand = price_work(
            &mut self.bill,
            &self.settings,
            self.pace,
            pricer,
            thread,
            work,
        );
        let clock_ns = thread.clock_ns;
        self.reach(clock_ns);
        Ok(demand)
    }

    #[inline(always)]
    pub fn call(&mut self, thread: u32, call: &Call, timing: &Timing) -> Result<Priced, Error> {
        self.calls(thread, call, timing, 1)
    }

    /// A repeatable call that is made `times` times. `timing` and the result are for them all.
    #[inline(always)]
    pub fn calls(
        &mut self,
        thread: u32,
        call: &Call,
        timing: &Timing,
        times: u32,
    ) -> Result<Priced, Error> {
        let thread = self.threads.get(thread)?;
        let (bill, settings) = (&mut self.bill, &self.settings);
        let mut pricer = (!self.native).then(|| &mut self.enclaves[thread.enclave]);
        let waits = !call.flags.contains(CallFlags::NONBLOCKING);
        let kernel_ns = float(timing.kernel_ns) * self.pace;
        let mut priced = Priced {
            work: price_work(
                bill,
                settings,
                self.pace,
                pricer.as_deref_mut(),
                thread,
                &timing.work,
            ),
            call: Demand::own(kernel_ns),
            may_block: timing.wait != Wait::None
                || waits && (timing.after != 0 || is_poll(call.number)),
            holds: false,
            ocalls: 0,
        };
        bill.native_ns += kernel_ns;
        if let Some(pricer) = pricer {
            let mut price = Price::default();
            pricer.price_into(&mut price, call, &self.files);
            let delegated = delegates(settings.calling, priced.may_block);
            if times > 1 {
                repeat(&mut price, times);
            }
            if self.is_guest {
                price.inside[Cause::Memory] += kernel_ns * settings.vm_memory_share;
                price.inside[Cause::Notifications] +=
                    f64::from(price.disk_waits) * settings.vm_exit_ns;
                bill.exits += u64::from(price.disk_waits);
            }
            let (demand, mut line) =
                charge(bill, settings, thread, &price, times, kernel_ns, delegated);
            priced.call = demand;
            priced.ocalls = price.ocalls;
            priced.holds = waits && price.ocalls > 0 && price.forced_exits == 0;
            line.calls = u64::from(!call.flags.contains(CallFlags::IMPLICIT)) * u64::from(times);
            slot(&mut bill.by_syscall, call.number.into()).add(&line);
            if call.object.path != 0 && matches!(call.object.kind, Kind::File | Kind::Directory) {
                slot(&mut bill.by_file, call.object.path as usize).add(&line);
            }
        }
        thread.clock_ns = thread.clock_ns.saturating_add(timing.kernel_ns);
        thread.clock_ns = thread.clock_ns.saturating_add(timing.blocked_ns);
        let clock_ns = thread.clock_ns;
        self.reach(clock_ns);
        Ok(priced)
    }

    /// The part of the EPC that the thread's process has now.
    pub(crate) fn epc_pages(&mut self, number: u32) -> Result<u64, Error> {
        let enclaves = self.live_enclaves();
        let thread = self.threads.get(number)?;
        let process = &self.processes[thread.process];
        Ok(self.settings.epc_share_pages(
            self.summary.processes[process.number as usize].working_set_bytes,
            self.live_working_set_bytes
                .min(self.summary.sizing.total_working_set_bytes)
                .saturating_add(self.enclaves[thread.enclave].held_bytes()),
            enclaves,
        ))
    }

    /// Takes what has been added off the bill, for a caller that keeps its own accounts.
    #[inline(always)]
    pub(crate) fn take_booked(&mut self) -> Booked {
        self.bill.take()
    }

    pub fn pages(&mut self, number: u32, pages: &Pages) -> Result<Demand, Error> {
        if self.native {
            return self.threads.get(number).map(|_| Demand::default());
        }
        let epc_pages = self.epc_pages(number)?;
        let thread = self.threads.get(number)?;
        let user_ns = std::mem::take(&mut thread.since_pages_ns);
        let stretch = Stretch {
            user_ns,
            epc_pages,
            cache_misses: self.cache_misses_per_ns.map(|rate| rate * user_ns as f64),
        };
        let mut price = self.enclaves[thread.enclave].pages(pages, stretch);
        let fresh_pages = pages.first_touches.min(self.unaccepted_pages);
        self.unaccepted_pages -= fresh_pages;
        price.inside[Cause::Allocation] += self.settings.accept_ns(fresh_pages);
        let place = [thread.process, thread.enclave];
        self.page_by_policy(&mut price, place, pages, stretch.epc_pages);
        let thread = self.threads.get(number)?;
        self.bill.add_pages(pages);
        Ok(charge(
            &mut self.bill,
            &self.settings,
            thread,
            &price,
            1,
            0.0,
            false,
        )
        .0)
    }

    #[inline]
    fn reach(&mut self, clock_ns: u64) {
        self.clock_ns = self.clock_ns.max(clock_ns);
        self.bill.reach(self.clock_ns - self.origin_ns);
    }
}

/// x86-64 converts a signed number in one instruction, and an unsigned one in five.
#[inline(always)]
pub fn float(ns: u64) -> f64 {
    (ns & i64::MAX as u64) as i64 as f64
}

#[inline(always)]
pub fn is_one_of<const N: usize>(call: &Call, sysnos: [Sysno; N]) -> bool {
    sysnos
        .iter()
        .any(|sysno| sysno.id() == i32::from(call.number))
}
