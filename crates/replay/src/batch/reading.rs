//! Reads and prices events ahead of the threads that will need them.

use std::cmp::Reverse;
use std::io::{Read, Seek};

use enclavelab_events::{Call, Event, Sysno, Timing, Wait, slot};

use super::folded::{Item, Sum};
use super::reaping;
use super::threads::{Entry, Flags, NOBODY, Thread, Trace};
use crate::Error;
use crate::engine::{Orders, WorkerId};
use crate::pricing::{Demand, float, is_one_of};

/// Longer work without a call is the program's own, not the dynamic linker's.
pub const LONGEST_LOADING_NS: u64 = 5_000_000;

/// Events are read this far ahead of every thread, so that what waits for an event is known by
/// the time it is reached. It is small enough to stay in the cache.
const LEAD_EVENTS: u64 = 4096;
const BATCH_EVENTS: usize = 512;

impl<R: Read + Seek> Trace<R> {
    #[inline]
    fn read(&self) -> u64 {
        self.base + self.entries.len() as u64
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.read() == self.total
    }

    /// Reads what there is room for, if a thread at `position` or a starved one needs it.
    #[inline]
    pub fn read_on(&mut self, position: u64, orders: &mut Orders) -> Result<(), Error> {
        while (self.starved > 0
            || self.unused.len() == self.threads.len()
            || self.read() < position + LEAD_EVENTS)
            && self.read_batch(orders)?
        {}
        Ok(())
    }

    /// The index of the worker's next event, unless it has none within the lookahead.
    #[inline]
    pub fn seek_head(
        &mut self,
        worker: WorkerId,
        orders: &mut Orders,
    ) -> Result<Option<u64>, Error> {
        while self.threads[worker].head.is_none() && self.read_batch(orders)? {}
        Ok(self.threads[worker].head)
    }

    /// Returns false if the profile is at its end, or there is no room.
    fn read_batch(&mut self, orders: &mut Orders) -> Result<bool, Error> {
        if self.is_read() {
            return Ok(false);
        }
        while !self.entries.is_empty() && self.unfinished(self.base).is_none() {
            self.entries.pop_front();
            self.base += 1;
        }
        let batch = BATCH_EVENTS.min(self.capacity);
        if self.entries.len() + batch > self.capacity {
            return Ok(false);
        }
        match self.folded.clone() {
            Some(folded) => {
                self.take_items(&folded.items[self.read() as usize..], batch, orders)?
            }
            None => self.take_events(batch, orders)?,
        }
        if self.is_read() {
            // Only in a profile that lacks a thread's end is anyone left waiting.
            let starved = |thread: &Thread| thread.starved_since.is_some() && thread.head.is_none();
            let workers = 0..self.threads.len();
            orders
                .release
                .extend(workers.filter(|&worker| starved(&self.threads[worker])));
            self.starved = 0;
        }
        Ok(true)
    }

    #[inline(never)]
    fn take_events(&mut self, most: usize, orders: &mut Orders) -> Result<(), Error> {
        for _ in 0..most {
            if let Some((thread, call, timing)) = self.reader.next_call() {
                self.take_call(thread, &call, &timing, orders)?;
            } else if let Some(event) = self.reader.next_event()? {
                self.take(&event, orders)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn take_items(
        &mut self,
        items: &[Item],
        most: usize,
        orders: &mut Orders,
    ) -> Result<(), Error> {
        items.iter().take(most).try_for_each(|item| match item {
            Item::Event(event) => self.take(event, orders),
            Item::Run { thread, calls } => self.take_run(*thread, calls, orders),
        })
    }

    fn take_run(
        &mut self,
        thread: u32,
        calls: &[(Call, Box<[Sum]>)],
        orders: &mut Orders,
    ) -> Result<(), Error> {
        let (mut demand, mut busy_ns) = (Demand::default(), 0.0);
        for (call, sums) in calls {
            for sum in sums {
                let priced = self.ledger.calls(thread, call, &sum.timing(), sum.calls)?;
                demand += priced.work + priced.call;
                busy_ns += f64::from(sum.user_ns + sum.kernel_ns);
            }
        }
        let mut entry = entry(
            Demand::default(),
            demand.under(self.ledger.settings(), false),
        );
        entry.flags = Flags::RUN;
        self.append(thread, entry, 0, busy_ns, orders)
    }

    #[inline(always)]
    fn take_call(
        &mut self,
        thread: u32,
        call: &Call,
        timing: &Timing,
        orders: &mut Orders,
    ) -> Result<(), Error> {
        let mut entry = self.price_call(thread, call, timing)?;
        if timing.blocked_ns > 0 || reaping::is_wait(call) {
            let poller = &mut self.threads[*self.workers.get(thread)?].poller;
            entry.flags.set(Flags::REAPS, poller.follow(call, timing));
        }
        let mut busy_ns = float(timing.work.user_ns) + float(timing.kernel_ns);
        if timing.wait == Wait::Timer {
            busy_ns -= timing.blocked_ns as f64;
        }
        if is_one_of(call, [Sysno::exit, Sysno::exit_group]) {
            let worker = *self.workers.get(thread)?;
            self.threads[worker].decides_finish = true;
        }
        self.append(thread, entry, timing.after, busy_ns, orders)
    }

    #[inline(never)]
    fn take(&mut self, event: &Event, orders: &mut Orders) -> Result<(), Error> {
        let (thread, entry, busy_ns) = match event {
            Event::Call {
                thread,
                call,
                timing,
            } => return self.take_call(*thread, call, timing, orders),
            Event::Compute { thread, work } => {
                if work.user_ns > LONGEST_LOADING_NS {
                    self.end_loading();
                }
                let demand = self.ledger.compute(*thread, work)?;
                let demand = demand.under(self.ledger.settings(), false);
                (
                    thread,
                    entry(Demand::default(), demand),
                    work.user_ns as f64,
                )
            }
            Event::Pages { thread, pages } => {
                let mut entry = entry(self.ledger.pages(*thread, pages)?, Demand::default());
                entry.flags = Flags::PAGING;
                (thread, entry, 0.0)
            }
            Event::ThreadEnd { thread } => {
                let entry = Entry {
                    flags: Flags::END,
                    ..Entry::default()
                };
                (thread, entry, 0.0)
            }
            Event::ThreadStart {
                thread,
                process,
                after,
            } => {
                self.start(*thread, *process, *after, orders);
                return Ok(());
            }
            Event::WindowStart | Event::WindowEnd => {
                self.entries.push_back(Entry {
                    worker: NOBODY,
                    ..Entry::default()
                });
                return Ok(());
            }
        };
        self.append(*thread, entry, 0, busy_ns, orders)
    }

    #[inline(always)]
    fn append(
        &mut self,
        thread: u32,
        mut entry: Entry,
        after: u64,
        busy_ns: f64,
        orders: &mut Orders,
    ) -> Result<(), Error> {
        let worker = *self.workers.get(thread)?;
        if entry.flags.contains(Flags::END) {
            self.workers.remove(thread);
            self.ledger.end_thread(thread);
            self.tally.end_thread(self.threads[worker].priced_ns);
        }
        let index = self.read();
        if after != 0 && self.await_event(index - after, worker).is_some() {
            entry.needs = after as u32;
        }
        if entry.device_waits > 0 {
            // A guest's disk is never as quick as a recording's can be.
            entry.sleep_ns = entry.sleep_ns.max(1.0);
        }
        let special = entry
            .flags
            .intersects(Flags::END | Flags::PAGING | Flags::REAPS);
        let plain = !special && entry.needs == 0 && entry.calls == 0 && entry.sleep_ns == 0.0;
        entry.flags.set(Flags::PLAIN, plain);
        entry.worker = worker as u32;
        self.entries.push_back(entry);

        let thread = &mut self.threads[worker];
        thread.busy_ns += busy_ns;
        thread.priced_ns += self.tally.add(&entry);
        let previous = std::mem::replace(&mut thread.tail, index);
        if thread.head.is_some() {
            self.entry(previous).next = (index - previous) as u32;
        } else {
            thread.head = Some(index);
            if thread.starved_since.is_some() {
                self.starved -= 1;
                orders.release.push(worker);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn price_call(&mut self, thread: u32, call: &Call, timing: &Timing) -> Result<Entry, Error> {
        if self.loading && !call.loads_program() {
            self.end_loading();
        }
        let priced = self.ledger.call(thread, call, timing)?;
        if self.loading {
            return Ok(Entry::default());
        }
        let settings = self.ledger.settings();
        let work = priced.work.under(settings, false);
        let mut entry = entry(work, priced.call.under(settings, priced.may_block));
        entry
            .flags
            .set(Flags::HOLDS, priced.holds && priced.call.calls > 0.0);
        // A wait for a peer arises again from `after`: this call's, or for a write the next one's.
        if timing.wait != Wait::Peer {
            entry.sleep_ns = float(timing.blocked_ns) as f32;
        }
        entry.flags.set(Flags::TIMER, timing.wait == Wait::Timer);
        if timing.wait == Wait::Disk {
            entry.flags |= Flags::DISK;
            entry.sleep_ns *= 1.0 - self.reader.summary().queued_disk_share() as f32;
        }
        Ok(entry)
    }

    /// Mapping the program and linking its libraries, at the very start, is start-up.
    #[inline(always)]
    fn end_loading(&mut self) {
        if self.loading {
            self.loading = false;
            self.ledger.end_startup();
        }
    }

    /// Marks an unfinished event of another worker as awaited, and returns that worker.
    fn await_event(&mut self, index: u64, by: WorkerId) -> Option<WorkerId> {
        let other = self.unfinished(index).filter(|&other| other != by)?;
        let flags = &mut self.entry(index).flags;
        *flags = (*flags | Flags::AWAITED) - Flags::PLAIN;
        Some(other)
    }

    fn start(&mut self, number: u32, process: u32, after: u64, orders: &mut Orders) {
        let enclave = self.ledger.start_thread(number, process);
        let index = self.read();
        let worker = self.unused.pop().unwrap_or(self.threads.len());
        *slot(&mut self.threads, worker) = Thread {
            enclave,
            head: Some(index),
            tail: index,
            done_below: index,
            issued_below: index,
            decides_finish: process >= self.processes_seen,
            ..Thread::default()
        };
        self.processes_seen = self.processes_seen.max(process + 1);
        self.workers.insert(number, worker);
        self.entries.push_back(Entry {
            worker: worker as u32,
            ..Entry::default()
        });
        // With no known maker, a thread starts after whatever came just before it.
        let maker = index.checked_sub(after.max(1));
        match maker.and_then(|made| Some((made, self.await_event(made, worker)?))) {
            Some((made, other)) => self.threads[other].waiters.push(Reverse((made, worker))),
            None => self.let_go(worker, orders),
        }
    }
}

#[inline(always)]
fn entry(work: Demand, call: Demand) -> Entry {
    Entry {
        work_ns: work.own_ns as f32,
        call_ns: call.own_ns as f32,
        locked_ns: (work.locked_ns + call.locked_ns) as f32,
        engine_ns: work.engine_ns as f32,
        host_ns: (work.host_ns + call.host_ns) as f32,
        calls: (work.calls + call.calls) as u32,
        sends: call.sends as u16,
        load_sends: call.load_sends as u16,
        device_waits: call.device_waits as u32,
        ..Entry::default()
    }
}
