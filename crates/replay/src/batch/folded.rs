//! A long profile decoded once, with its loops of small reads and writes summed up.
//!
//! Such a call has the same price whatever came before it, and involves no other thread. So a run
//! of them needs one price for each different call, and is one step for the engine.
//!
//! On recordings of `dd`, folding changes the run time by under 0.1%, or by 0.9% when responders
//! outnumber the cores, and the time spent polling by up to 5%.

use std::io::{Read, Seek};

use enclavelab_costs::{Calling, FileKind, Files, Pricer};
use enclavelab_events::{Call, Event, Timing, Wait, Work, slot};
use enclavelab_profile::{Reader, Sample, Summary};

use crate::{Error, Model, Progress};

const MOST_CALLS: u32 = 4096;
const MOST_DIFFERENT_CALLS: usize = 8;
/// A longer call, or longer work before it, might outlast a poller's patience, so it stays apart.
const LONGEST_NS: u64 = 16_000;
/// A profile that would take more memory than this is streamed for each replay.
const MOST_BYTES: usize = 96 << 20;
/// So is one that leaves this many items, if they are over half of its events so far.
const TRIAL_ITEMS: usize = 1 << 16;
/// How many items, and threads, are searched for the event that another waits for.
const FURTHEST_BACK: usize = 4096;
const PROGRESS_EVENTS: u64 = 1 << 16;

/// The cost of an exit depends on the work before it, so sums are by quarter octaves of that.
const LENGTHS: usize = 4 * (LONGEST_NS.ilog2() as usize + 1);

pub struct Folded {
    /// Each `after` counts items.
    pub(crate) items: Vec<Item>,
    /// In order, with the index of the item, and in a run those of the call and of the sum.
    pub(crate) samples: Vec<([usize; 3], Sample)>,
}

pub(crate) enum Item {
    Event(Event),
    Run {
        thread: u32,
        calls: Vec<(Call, Box<[Sum]>)>,
    },
}

/// Like calls, with about as much work before each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sum {
    pub calls: u32,
    pub user_ns: u32,
    pub kernel_ns: u32,
}

impl Sum {
    pub fn timing(&self) -> Timing {
        Timing {
            work: Work {
                user_ns: self.user_ns.into(),
                ..Work::default()
            },
            kernel_ns: self.kernel_ns.into(),
            ..Timing::default()
        }
    }
}

impl Folded {
    /// It serves every model with the same mounts. `None` if the profile does not fold well.
    pub fn of<R: Read + Seek>(
        mut reader: Reader<R>,
        model: &Model,
        progress: Progress,
    ) -> Result<Option<Self>, Error> {
        let summary = reader.summary().clone();
        if summary.sizing.peak_threads > 1 {
            return Ok(None);
        }
        let mut folder = Folder {
            files: model.files(&summary),
            ..Folder::default()
        };
        let samples = reader.stacks()?.unwrap_or_default().1;
        let mut samples = samples.iter().peekable();
        loop {
            let index = reader.events_read();
            if index.is_multiple_of(PROGRESS_EVENTS)
                && !progress(index as f64 / summary.events.max(1) as f64)
            {
                return Err(Error::Interrupted);
            }
            let taken = if let Some((thread, call, timing)) = reader.next_call() {
                folder.take_call(thread, call, timing, index)
            } else if let Some(event) = reader.next_event()? {
                folder.keep(event, index)
            } else {
                break;
            };
            if taken.is_none() || folder.bytes > MOST_BYTES {
                return Ok(None);
            }
            while let Some(&(_, sample)) = samples.next_if(|(event, _)| *event == index) {
                folder.place(sample, index);
            }
        }
        (0..folder.open.len()).for_each(|thread| folder.close(thread as u32));
        let (items, mut samples) = (folder.items, folder.samples);
        samples.sort_by_key(|&(place, _)| place);
        Ok(Some(Self { items, samples }))
    }

    /// Whether only sums matter: no two threads share a lock or a responder, and nobody who polls
    /// gives up within a call of a run.
    pub(super) fn suits(model: &Model, summary: &Summary) -> bool {
        let settings = model.resolved(summary);
        let pauses = (settings.exitless_worker_spins).min(settings.exitless_responder_spins);
        let patient = f64::from(pauses) * settings.pause_ns > 8.0 * settings.native_ns(LONGEST_NS);
        let alone = !model.shares_enclave() || summary.sizing.peak_processes <= 1;
        alone
            && (settings.calling == Calling::Exit
                || settings.calling == Calling::Exitless && patient)
    }
}

/// A thread's run so far.
#[derive(Default)]
struct Open {
    calls: Vec<(Call, [Sum; LENGTHS])>,
    count: u32,
    last_event: u64,
    /// Each with the indices of its call and its sum.
    samples: Vec<([usize; 2], Sample)>,
}

#[derive(Default)]
struct Folder {
    files: Files,
    items: Vec<Item>,
    bytes: usize,
    /// For each item, the index of its last event.
    last_events: Vec<u64>,
    /// By thread.
    open: Vec<Open>,
    /// The program's loading, which is priced apart, is over.
    loaded: bool,
    samples: Vec<([usize; 3], Sample)>,
    /// The thread, the call and the sum of the latest event that joined a run.
    latest: [usize; 3],
}

impl Folder {
    /// `None` to give up.
    #[inline(always)]
    fn take_call(&mut self, thread: u32, call: Call, timing: Timing, index: u64) -> Option<()> {
        if self.loaded && is_brief(&timing) && self.add(thread, &call, &timing, index) {
            return Some(());
        }
        self.loaded |= !call.loads_program();
        self.keep(
            Event::Call {
                thread,
                call,
                timing,
            },
            index,
        )
    }

    /// Returns false if the call cannot be part of a run.
    #[inline(always)]
    fn add(&mut self, thread: u32, call: &Call, timing: &Timing, index: u64) -> bool {
        let call = Call { offset: 0, ..*call };
        let open = slot(&mut self.open, thread as usize);
        let place = match open.calls.iter().position(|(known, _)| *known == call) {
            Some(place) if open.count < MOST_CALLS => place,
            _ if self.is_repeatable(&call) => self.make_room(thread, call),
            _ => return false,
        };
        let open = &mut self.open[thread as usize];
        (open.count, open.last_event) = (open.count + 1, index);
        let user_ns = timing.work.user_ns as u32;
        let quarter_octave = (((user_ns + 1) as f32).to_bits() - 1f32.to_bits()) >> 21;
        let sum = &mut open.calls[place].1[quarter_octave as usize];
        self.latest = [thread as usize, place, quarter_octave as usize];
        sum.calls += 1;
        sum.user_ns += user_ns;
        sum.kernel_ns += timing.kernel_ns as u32;
        true
    }

    /// The sample is of the event that was taken last.
    fn place(&mut self, sample: Sample, index: u64) {
        let [thread, call, sum] = self.latest;
        match self.last_events.last() == Some(&index) {
            true => self.samples.push(([self.items.len() - 1, 0, 0], sample)),
            false => self.open[thread].samples.push(([call, sum], sample)),
        }
    }

    fn is_repeatable(&self, call: &Call) -> bool {
        let allowed = self.files.kind(call.object.path) == FileKind::Allowed;
        Pricer::is_repeatable(call) || allowed && Pricer::is_repeatable_if_allowed(call)
    }

    fn make_room(&mut self, thread: u32, call: Call) -> usize {
        let open = &self.open[thread as usize];
        if open.count == MOST_CALLS || open.calls.len() == MOST_DIFFERENT_CALLS {
            self.close(thread);
        }
        let calls = &mut self.open[thread as usize].calls;
        calls.push((call, [Sum::default(); LENGTHS]));
        calls.len() - 1
    }

    fn close(&mut self, thread: u32) {
        let open = std::mem::take(slot(&mut self.open, thread as usize));
        if open.count == 0 {
            return;
        }
        let used = |&(call, sums): &(Call, [Sum; LENGTHS])| -> (Call, Box<[Sum]>) {
            (call, sums.into_iter().filter(|sum| sum.calls > 0).collect())
        };
        let calls: Vec<_> = open.calls.iter().map(used).collect();
        let size = |(call, sums): &(Call, Box<[Sum]>)| size_of_val(call) + size_of_val(&**sums);
        self.bytes += calls.iter().map(size).sum::<usize>();
        for &([call, sum], sample) in &open.samples {
            let before = open.calls[call].1[..sum].iter();
            let rank = before.filter(|sum| sum.calls > 0).count();
            self.samples.push(([self.items.len(), call, rank], sample));
        }
        self.push(Item::Run { thread, calls }, open.last_event);
    }

    fn keep(&mut self, mut event: Event, index: u64) -> Option<()> {
        match &mut event {
            Event::Call { thread, timing, .. } => {
                self.close(*thread);
                timing.after = self.items_back(index, timing.after)?;
            }
            // With no known maker, a thread starts after whatever came just before it.
            Event::ThreadStart { after, .. } => {
                *after = self.items_back(index, (*after).max(1).min(index))?;
            }
            Event::Pages { thread, pages } => {
                self.close(*thread);
                self.bytes += size_of_val(&*pages.reuses) + size_of_val(&*pages.trace);
            }
            Event::Compute { thread, .. } | Event::ThreadEnd { thread } => self.close(*thread),
            Event::WindowStart | Event::WindowEnd => {}
        }
        self.push(Item::Event(event), index);
        let items = self.items.len();
        (items < TRIAL_ITEMS || (items as u64) < index / 2).then_some(())
    }

    fn push(&mut self, item: Item, last_event: u64) {
        self.bytes += size_of::<Item>();
        self.items.push(item);
        self.last_events.push(last_event);
    }

    /// `None` if that event is inside a run, where nothing can wait for it, or is long past.
    fn items_back(&mut self, index: u64, after: u64) -> Option<u64> {
        if after == 0 {
            return Some(0);
        }
        let awaited = index - after;
        let ends_it = |open: &Open| open.count > 0 && open.last_event == awaited;
        if let Some(back) = self.open.iter().rev().take(FURTHEST_BACK).position(ends_it) {
            self.close((self.open.len() - 1 - back) as u32);
        }
        let mut latest = self.last_events.iter().rev().take(FURTHEST_BACK);
        Some(latest.position(|&last| last == awaited)? as u64 + 1)
    }
}

#[inline(always)]
fn is_brief(timing: &Timing) -> bool {
    let work = &timing.work;
    (timing.wait, timing.after, work.clock_reads) == (Wait::None, 0, 0)
        && (timing.blocked_ns, work.preempted_ns) == (0, 0)
        && work.user_ns.max(timing.kernel_ns) < LONGEST_NS
}
