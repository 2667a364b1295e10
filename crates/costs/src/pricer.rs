//! Prices the events of one enclave, in order.

use enclavelab_events::{Call, Kind, MappedReads, Pages, Work};
use enclavelab_paging::Paged;

use crate::accesses::Accesses;
use crate::bill::Bill;
use crate::class::Class;
use crate::occupancy::HeldFiles;
use crate::runtimes::{State, price_mapped_reads};
use crate::{Cause, Clock, Files, Price, Settings, Stretch, abi, accesses};

/// Gramine asks the host for the time again once its own reading is this old.
const CLOCK_RESYNC_NS: u64 = 50_000_000;

/// The runtime's state in one enclave. If its processes share an enclave, they share a pricer.
#[derive(Clone, Debug)]
pub struct Pricer {
    settings: Settings,
    state: State,
    accesses: Accesses,
    held: HeldFiles,
    /// What each recorded nanosecond of user time adds.
    interrupt_share: f64,
    store_bypass_share: f64,
    memory_share: f64,
    since_resync_ns: u64,
}

impl Pricer {
    pub fn new(settings: &Settings) -> Self {
        let protection = settings.protection();
        let interrupt_ns = (protection.interrupt_ns)(settings);
        let store_bypass_share = if protection.disables_store_bypass {
            settings.store_bypass_share
        } else {
            0.0
        };
        Self {
            settings: *settings,
            state: State::new(settings.runtime),
            accesses: Accesses::default(),
            held: HeldFiles::default(),
            interrupt_share: settings.interrupt_hz * 1e-9 * interrupt_ns / settings.cpu_speed,
            store_bypass_share: store_bypass_share / settings.cpu_speed,
            memory_share: f64::from(settings.is_guest()) * settings.vm_memory_share
                / settings.cpu_speed,
            since_resync_ns: 0,
        }
    }

    /// The state that a child's own enclave starts with. The parent's `fork` call bears the cost.
    pub fn fork(&self) -> Self {
        Self {
            state: self.state.fork(),
            held: HeldFiles::default(),
            ..*self
        }
    }

    /// Whether this call's price would be the same whatever came before it, and changes nothing.
    pub fn is_repeatable(call: &Call) -> bool {
        matches!(Class::of(call), Class::Read | Class::Write)
            && matches!(call.object.kind, Kind::Tcp | Kind::Udp | Kind::Console)
            && call.count <= 1
    }

    /// The same, if the file that it names is an allowed one. Its offset does not matter then.
    pub fn is_repeatable_if_allowed(call: &Call) -> bool {
        matches!(Class::of(call), Class::Read | Class::Write) && call.object.kind == Kind::File
    }

    /// Whether this call only sets address space aside, as glibc does for a thread's arena.
    pub fn is_reservation(call: &Call) -> bool {
        let flags = abi::PROT_READ_WRITE | abi::MAP_FIXED | abi::MAP_NORESERVE;
        Class::of(call) == Class::Map && call.detail & flags == abi::MAP_NORESERVE
    }

    /// For a caller that learns the enclave's size only as the program runs.
    pub fn resize(&mut self, enclave_bytes: u64) {
        self.settings.enclave_bytes = enclave_bytes;
    }

    /// The files held inside that now compete with the program's pages for the EPC.
    pub fn held_bytes(&self) -> u64 {
        self.held.active_bytes()
    }

    /// For a caller that pages by a policy of its own, and so gives [`Pricer::pages`] no limit.
    pub fn paging(&self, paged: Paged) -> Price {
        let mut price = Price::default();
        self.repage(&mut price, 0.0, paged);
        price
    }

    /// Puts what a policy did in the place of the `misses` that [`Pricer::pages`] has priced.
    /// A page that is read ahead costs a fault, less the exit that it does not need.
    pub fn repage(&self, price: &mut Price, misses: f64, paged: Paged) {
        let settings = &self.settings;
        let bill = &mut Bill { settings, price };
        accesses::price_faults(bill, paged.faults - misses);
        let each_ns = (settings.epc_fault_ns - settings.aex_ns).max(0.0);
        bill.charge_driver(Cause::Paging, paged.read_aheads * each_ns);
    }

    /// A syscall, implicit ones included.
    #[inline]
    pub fn price(&mut self, call: &Call, files: &Files) -> Price {
        let mut price = Price::default();
        self.price_into(&mut price, call, files);
        price
    }

    /// [`Pricer::price`] without the copy, which slows a replay. `price` must start empty.
    #[inline]
    pub fn price_into(&mut self, price: &mut Price, call: &Call, files: &Files) {
        let bill = &mut Bill {
            settings: &self.settings,
            price,
        };
        let class = Class::of(call);
        self.state.price(bill, class, call, files);
        self.held.follow(bill, class, call, files);
    }

    /// What user time adds apart from clock reads. It is part of [`Pricer::work`].
    #[inline]
    pub fn user_time(&mut self, user_ns: u64) -> [(Cause, f64); 3] {
        self.since_resync_ns = self.since_resync_ns.saturating_add(user_ns);
        [
            (Cause::Interrupts, user_ns as f64 * self.interrupt_share),
            (Cause::StoreBypass, user_ns as f64 * self.store_bypass_share),
            (Cause::Memory, user_ns as f64 * self.memory_share),
        ]
    }

    /// What user time adds: clock reads (which may be OCALLs), interrupts, store bypass, and a
    /// guest's encrypted memory.
    #[inline]
    pub fn work(&mut self, work: &Work) -> Price {
        let mut price = Price::default();
        for (cause, ns) in self.user_time(work.user_ns) {
            price.inside[cause] += ns;
        }
        let bill = &mut Bill {
            settings: &self.settings,
            price: &mut price,
        };
        if work.clock_reads > 0 && self.settings.runtime.capabilities().clock != Clock::Kernel {
            bill.read_clock(work.clock_reads);
            if self.since_resync_ns >= CLOCK_RESYNC_NS && !self.settings.clock_exits() {
                self.since_resync_ns = 0;
                bill.count_ocalls(1);
            }
        }
        price
    }

    /// What a guest's faults on mapped files add. It is part of [`Pricer::pages`].
    pub fn mapped_reads(&self, reads: MappedReads) -> Price {
        let (settings, mut price) = (&self.settings, Price::default());
        let bill = &mut Bill {
            settings,
            price: &mut price,
        };
        price_mapped_reads(bill, reads);
        price
    }

    /// What page accesses add: EPC faults, memory encryption and first touches. Never an OCALL.
    pub fn pages(&mut self, pages: &Pages, stretch: Stretch) -> Price {
        let mut price = Price::default();
        let bill = &mut Bill {
            settings: &self.settings,
            price: &mut price,
        };
        let slowed_ns = stretch.user_ns as f64 * self.store_bypass_share;
        self.accesses.price(bill, pages, stretch, slowed_ns);
        self.state.heap().touch(bill, pages.first_touches);
        if self.settings.is_guest() {
            price_mapped_reads(bill, pages.mapped_reads);
        }
        let mapped_bytes = self.state.heap().mapped_bytes();
        self.held.age(&self.settings, pages, mapped_bytes);
        price
    }
}
