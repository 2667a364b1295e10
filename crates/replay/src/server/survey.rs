//! Reads a profile once, and sorts its threads by what drives them during the load.

use std::io::{Read, Seek};

use enclavelab_costs::Pricer;
use enclavelab_events::{Event, Wait};
use enclavelab_profile::Reader;
use rustc_hash::FxHashMap;

use super::activity::{Activity, Socket};
use super::connections::Connections;
use super::roles::{Contact, Links, Readers, role};
use super::sample::{Cursor, Sampler, Samples, Seen};
use super::stages::Role;
use super::warmth::{Steadiness, Stretches};
use crate::by_thread::ended_thread;
use crate::pricing::{Demand, Ledger};
use crate::{Bill, Error, Model, Progress};

/// Threads beyond this many are merged as they end. Only a server that makes one for each
/// connection or request has so many.
const MOST_THREADS: usize = 8192;
const PROGRESS_EVENTS: u64 = 1 << 16;

#[derive(Clone, Default)]
pub struct Thread {
    /// The number of the first process in its enclave.
    pub enclave: u32,
    pub activity: Activity,
    /// How many threads' activity this is.
    pub threads: u32,
    /// It ended during the load.
    pub fleeting: bool,
    pub contact: Contact,
    /// No reply waits for it.
    pub unawaited: bool,
    /// Requests that it read from a connection whose last one another thread had read.
    pub taken_over: u64,
    /// `None` for background work. It is set once the whole profile has been read.
    pub role: Option<Role>,
    has_arena: bool,
    cursor: Cursor,
}

pub struct Survey {
    /// Those that were alive during the load, in a fixed order.
    pub threads: Vec<Thread>,
    pub peak_connections: u32,
    pub bill: Bill,
    pub steadiness: Steadiness,
    /// The part of the window's time that the threads' activity covers. The bill covers it all.
    pub steady_share: f64,
    /// The priced CPU time of threads that no request waits for. It too covers the whole window.
    pub background_ns: f64,
    pub samples: Samples,
}

#[derive(PartialEq)]
enum Part {
    Before,
    During,
    After,
}

impl Survey {
    /// If the server turns out to warm up, it reads again and leaves that part out.
    pub fn take<R: Read + Seek>(
        reader: &mut Reader<R>,
        model: &Model,
        progress: Progress,
    ) -> Result<Self, Error> {
        let whole = Self::after(0, reader, model, progress)?;
        let steadiness = whole.steadiness;
        if steadiness.warm_up_requests == 0 {
            return Ok(whole);
        }
        reader.rewind()?;
        let steady = Self::after(steadiness.warm_up_requests, reader, model, progress)?;
        Ok(Self {
            steadiness,
            background_ns: whole.background_ns,
            ..steady
        })
    }

    /// The threads' activity starts after the window's first `skipped` requests.
    fn after<R: Read + Seek>(
        mut skipped: u64,
        reader: &mut Reader<R>,
        model: &Model,
        progress: Progress,
    ) -> Result<Self, Error> {
        let (mut links, mut stretches) = (Links::default(), Stretches::default());
        let length_ns = |bill: &Bill| bill.timeline.last().map_or(0, |last| last.end_ns) as f64;
        let mut skipped_ns = 0.0;
        let disk_share = 1.0 - reader.summary().queued_disk_share();
        let in_guest = !model.native && model.settings.is_guest();
        let mut readers = Readers::default();
        let mut ledger = Ledger::new(model, reader.summary());
        let mut connections = Connections::default();
        let mut sampler = Sampler::new(model.settings.exit_ns());
        let mut alive = FxHashMap::<u32, Thread>::default();
        let mut ended = Vec::new();
        // Those that read requests, and the others.
        let mut overflow = [Thread::default(), Thread::default()];
        let (mut part, mut closing) = (Part::Before, None);
        while let Some(event) = reader.next_event()? {
            if reader.events_read().is_multiple_of(PROGRESS_EVENTS)
                && !progress(reader.events_read() as f64 / reader.summary().events as f64)
            {
                return Err(Error::Interrupted);
            }
            let during = part == Part::During && skipped == 0;
            let index = reader.events_read() - 1;
            match event {
                Event::Call {
                    thread,
                    call,
                    mut timing,
                } => {
                    if timing.wait == Wait::Disk {
                        timing.blocked_ns = (timing.blocked_ns as f64 * disk_share) as u64;
                    }
                    let mut priced = ledger.call(thread, &call, &timing)?;
                    let socket = connections.follow(&call, timing.after != 0);
                    // A request's sleeps are simulated as one, but a guest wakes from each.
                    let is_remote =
                        socket == Socket::Upstream && model.settings.leaves_guest(call.route);
                    if in_guest && timing.blocked_ns > 0 && (is_remote || timing.wait == Wait::Disk)
                    {
                        priced.call.device_waits = priced.call.device_waits.max(1.0);
                    }
                    if skipped > 0 && part == Part::During && socket == Socket::Request {
                        skipped -= 1;
                        if skipped == 0 {
                            skipped_ns = length_ns(&ledger.bill());
                        }
                    }
                    let Some(state) = alive.get_mut(&thread) else {
                        continue;
                    };
                    // A thread's first arena outlives it and is used again. It is made once however
                    // long the load lasts, so it is no part of the steady state.
                    if !state.has_arena && Pricer::is_reservation(&call) {
                        state.has_arena = true;
                        priced.call = Demand::default();
                    }
                    let who = links.follow(index, thread, state);
                    if during {
                        links.add(index, who, &call, &timing);
                        state.taken_over += u64::from(readers.follow(thread, &call, socket));
                        state.contact.add(&call, &timing, socket);
                        if state.activity.requests > 0.0 || socket == Socket::Request {
                            let moved = matches!(socket, Socket::Request | Socket::Reply);
                            let bytes = if moved { call.bytes } else { 0 };
                            stretches.add(timing.work.user_ns, timing.kernel_ns, bytes);
                        }
                        if socket == Socket::Request {
                            stretches.add_request();
                        }
                    }
                    let activity = &mut state.activity;
                    if during {
                        let seen = Seen::of(activity);
                        activity.add_call(&call, &timing, &priced, socket);
                        sampler.follow(&mut state.cursor, (seen, activity), &call, &priced, socket);
                    } else if part == Part::After {
                        // A call that lasts through the load shows only when it returns.
                        let waited = !matches!(timing.wait, Wait::None | Wait::Disk);
                        activity.holds |= waited && priced.holds;
                        ended.extend(alive.remove(&thread).map(|state| (thread, state)));
                    }
                }
                Event::Compute { thread, work } => {
                    let demand = ledger.compute(thread, &work)?;
                    if during {
                        let state = alive.get_mut(&thread).ok_or_else(ended_thread)?;
                        state.cursor.pending += demand;
                        let activity = &mut state.activity;
                        activity.rest += demand;
                        activity.cpu_ns += work.user_ns as f64;
                        if activity.requests > 0.0 {
                            stretches.add(work.user_ns, 0, 0);
                        }
                        activity.preempted_ns += work.preempted_ns as f64;
                    }
                }
                Event::Pages { thread, pages } => {
                    let demand = ledger.pages(thread, &pages)?;
                    if during {
                        alive
                            .get_mut(&thread)
                            .ok_or_else(ended_thread)?
                            .activity
                            .rest += demand;
                    }
                }
                Event::ThreadStart {
                    thread, process, ..
                } => {
                    let enclave = ledger.start_thread(thread, process);
                    if part != Part::After {
                        let state = Thread {
                            enclave,
                            threads: 1,
                            ..Thread::default()
                        };
                        alive.insert(thread, state);
                    }
                }
                Event::ThreadEnd { thread } => {
                    ledger.end_thread(thread);
                    let Some(mut state) = alive.remove(&thread).filter(|_| part != Part::Before)
                    else {
                        continue;
                    };
                    links.follow(index, thread, &state);
                    let during = part == Part::During;
                    state.fleeting = during;
                    if ended.len() < MOST_THREADS || !during {
                        ended.push((thread, state));
                    } else {
                        let merged = &mut overflow[usize::from(state.activity.requests == 0.0)];
                        merged.activity.merge(&state.activity);
                        (merged.enclave, merged.fleeting) = (state.enclave, true);
                        merged.threads += 1;
                    }
                }
                Event::WindowStart if part == Part::Before => {
                    part = Part::During;
                    ledger.end_startup();
                    connections.start_window();
                }
                Event::WindowEnd if part == Part::During => {
                    part = Part::After;
                    closing = Some((ledger.bill(), connections.peak));
                }
                Event::WindowStart | Event::WindowEnd => {}
            }
        }
        ended.extend(alive);
        ended.sort_unstable_by_key(|&(number, _)| number);
        links.mark(&mut ended);
        let threads = ended.into_iter().map(|(_, thread)| thread).chain(overflow);
        let (bill, peak_connections) = closing.unwrap_or_else(|| (ledger.bill(), connections.peak));
        let mut threads: Vec<_> = threads.filter(|thread| thread.threads > 0).collect();
        let requests = threads.iter().map(|each| each.activity.requests).sum();
        for thread in &mut threads {
            thread.role = role(thread, requests, peak_connections);
        }
        let background_ns = (threads.iter())
            .filter(|thread| thread.role.is_none())
            .map(|thread| thread.activity.demand().total_ns())
            .sum();
        Ok(Self {
            threads,
            background_ns,
            peak_connections,
            steadiness: stretches.steadiness(),
            steady_share: 1.0 - skipped_ns / length_ns(&bill).max(1.0),
            bill,
            samples: sampler.finish(),
        })
    }
}
