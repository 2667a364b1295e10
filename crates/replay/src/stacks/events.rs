//! What each event adds, and which of its samples may claim that.

use std::collections::BTreeMap;
use std::sync::Arc;

use enclavelab_costs::{Cause, misses};
use enclavelab_events::{
    Call, CallFlags, Event, Kind, PAGE_BYTES, Pages, Reuse, Timing, Wait, Work,
};
use enclavelab_profile::{Sample, Sampled, Summary};

use super::strata::{CALLS, Claims, FIGURES, Figures, OCALLS, Strata, TRIGGERS, What};
use crate::batch::LONGEST_LOADING_NS;
use crate::pricing::Demand;
use crate::{Error, Ledger, Model};

/// What tells the uses of a stack apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub stack: u32,
    pub what: What,
    pub path: u32,
    kind: u8,
    pub detail: u32,
    pub errno: u16,
    pub bytes: u64,
}

impl Key {
    fn new(stack: u32, what: What, call: &Call) -> Self {
        Self {
            stack,
            what,
            path: call.object.path,
            kind: call.object.kind as u8,
            detail: call.detail,
            errno: call.errno,
            bytes: match call.bytes {
                0 => 0,
                bytes => bytes.checked_next_power_of_two().unwrap_or(u64::MAX),
            },
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::ALL[usize::from(self.kind)]
    }
}

/// What the bill starts after.
#[derive(PartialEq)]
enum Awaited {
    Nothing,
    Loading,
    Window,
}

pub struct Pass {
    ledger: Ledger,
    is_guest: bool,
    whole: bool,
    awaited: Awaited,
    pub is_over: bool,
    pub strata: Strata,
    pub claims: BTreeMap<Key, Claims>,
}

impl Pass {
    pub fn new(model: &Model, summary: &Arc<Summary>, whole: bool) -> Self {
        Self {
            ledger: Ledger::new(model, summary),
            is_guest: model.settings.is_guest(),
            whole,
            awaited: match summary.window {
                _ if whole => Awaited::Nothing,
                Some(_) => Awaited::Window,
                None => Awaited::Loading,
            },
            is_over: false,
            strata: Strata::default(),
            claims: BTreeMap::new(),
        }
    }

    pub fn event(&mut self, event: &Event, samples: &[Sample]) -> Result<(), Error> {
        match event {
            Event::Call {
                thread,
                call,
                timing,
            } => self.call(*thread, call, timing, 1, samples)?,
            Event::Compute { thread, work } => {
                if work.user_ns > LONGEST_LOADING_NS {
                    self.start_after(Awaited::Loading);
                }
                self.work(*thread, work, samples)?;
            }
            Event::Pages { thread, pages } => self.pages(*thread, pages, samples)?,
            Event::ThreadStart {
                thread, process, ..
            } => _ = self.ledger.start_thread(*thread, *process),
            Event::ThreadEnd { thread } => self.ledger.end_thread(*thread),
            Event::WindowStart => self.start_after(Awaited::Window),
            Event::WindowEnd => self.is_over = !self.whole && self.awaited == Awaited::Nothing,
        }
        Ok(())
    }

    #[inline]
    fn start_after(&mut self, past: Awaited) {
        if self.awaited == past {
            self.awaited = Awaited::Nothing;
            self.strata = Strata::default();
            self.claims.clear();
        }
    }

    /// `timing` is for all of the `times` that the call is made.
    #[inline]
    pub fn call(
        &mut self,
        thread: u32,
        call: &Call,
        timing: &Timing,
        times: u32,
        samples: &[Sample],
    ) -> Result<(), Error> {
        if !call.loads_program() {
            self.start_after(Awaited::Loading);
        }
        self.work(thread, &timing.work, samples)?;
        let alone = Timing {
            work: Work::default(),
            ..*timing
        };
        let priced = self.ledger.calls(thread, call, &alone, times)?;
        let mut each = self.booked();
        if self.is_guest {
            each[TRIGGERS..].copy_from_slice(&self.triggers(timing, &priced.call));
        }
        if times > 1 {
            each = each.map(|figure| figure / f64::from(times));
        }
        each[CALLS] = f64::from(!call.flags.contains(CallFlags::IMPLICIT));
        let what = What::Syscall(call.number);
        self.strata.count(what, &each, times.into());
        for sample in samples.iter().filter(|sample| sample.of == Sampled::Call) {
            self.claim(sample, what, call, &each);
        }
        Ok(())
    }

    /// In the order of [`super::strata::SCHEDULED`]. A wake-up belongs to the call that slept.
    fn triggers(&self, timing: &Timing, demand: &Demand) -> [f64; 4] {
        let [mut devices, mut threads, mut timers] = [demand.device_waits, demand.load_sends, 0.0];
        match timing.wait {
            Wait::None => {}
            Wait::Timer => timers += 1.0,
            Wait::Peer => threads += 1.0,
            Wait::External if self.ledger.settings().load_inside => threads += 1.0,
            Wait::External | Wait::Disk => devices = devices.max(1.0),
        }
        [devices, threads, timers, demand.sends]
    }

    /// What user time adds by its length alone belongs to no sample.
    #[inline]
    fn work(&mut self, thread: u32, work: &Work, samples: &[Sample]) -> Result<(), Error> {
        let mut part = Work {
            user_ns: work.user_ns,
            ..Work::default()
        };
        self.ledger.compute(thread, &part)?;
        self.ledger.take_booked();
        if work.clock_reads == 0 {
            return Ok(());
        }
        (part.user_ns, part.clock_reads) = (0, work.clock_reads);
        self.ledger.compute(thread, &part)?;
        let reads = f64::from(work.clock_reads);
        let mut each = self.booked().map(|figure| figure / reads);
        each[CALLS] = 1.0;
        self.strata.count(What::ClockRead, &each, reads);
        for sample in samples.iter().filter(|at| at.of == Sampled::ClockRead) {
            self.claim(sample, What::ClockRead, &Call::default(), &each);
        }
        Ok(())
    }

    /// A reuse pays for paging if it is from beyond the EPC, and for memory if beyond the cache.
    /// What a guest pays for faults on mapped files belongs to no sample.
    fn pages(&mut self, thread: u32, pages: &Pages, samples: &[Sample]) -> Result<(), Error> {
        let epc_pages = self.ledger.epc_pages(thread)?;
        self.ledger.pages(thread, pages)?;
        let booked = self.ledger.take_booked();
        let first_share = match booked.first_uses {
            0.0 => 0.0,
            first_uses => first_uses / (first_uses + booked.epc_faults.max(0.0)),
        };
        let paging_ns = booked.added[Cause::Paging];

        let (touches, mut first) = (pages.first_touches as f64, [0.0; FIGURES]);
        for (cause, ns) in [
            (Cause::Allocation, booked.added[Cause::Allocation]),
            (Cause::Edmm, booked.added[Cause::Edmm]),
            (Cause::Paging, paging_ns * first_share),
        ] {
            first[cause as usize] = ns / touches.max(1.0);
        }
        self.strata.count(What::FirstTouch, &first, touches);

        let settings = self.ledger.settings();
        let [cache, tlb] = [settings.llc_bytes, settings.tlb_reach_bytes].map(|at| at / PAGE_BYTES);
        let mut all = [0.0; FIGURES];
        let payers = [
            (Cause::Paging, paging_ns * (1.0 - first_share), epc_pages),
            (Cause::Memory, booked.added[Cause::Memory], cache),
        ]
        .map(|(cause, ns, capacity)| {
            all[cause as usize] = ns;
            let mut missed = [capacity, tlb, 0]
                .into_iter()
                .map(|capacity| (capacity, misses(&pages.reuses, capacity)));
            let found = missed.find(|&(_, misses)| misses > 0.0);
            found.map(|(capacity, misses)| (cause, capacity, ns / misses))
        });
        self.strata.count(What::Reuse, &all, 1.0);

        for sample in samples {
            match sample.of {
                Sampled::FirstTouch => {
                    self.claim(sample, What::FirstTouch, &Call::default(), &first)
                }
                Sampled::Reuse {
                    from_pages,
                    to_pages,
                } => {
                    let reuse = Reuse {
                        from_pages,
                        to_pages,
                        count: 1,
                    };
                    let mut each = [0.0; FIGURES];
                    for &(cause, capacity, ns) in payers.iter().flatten() {
                        each[cause as usize] = ns * misses(&[reuse], capacity);
                    }
                    self.claim(sample, What::Reuse, &Call::default(), &each);
                }
                Sampled::Call | Sampled::ClockRead => {}
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn booked(&mut self) -> Figures {
        let (booked, mut figures) = (self.ledger.take_booked(), [0.0; FIGURES]);
        figures[..Cause::COUNT].copy_from_slice(&booked.added.0);
        figures[OCALLS] = booked.ocalls as f64;
        figures
    }

    fn claim(&mut self, sample: &Sample, what: What, call: &Call, each: &Figures) {
        let claims = self.claims.entry(Key::new(sample.stack, what, call));
        (self.strata).claim(what, each, sample.weight, claims.or_default());
    }
}
