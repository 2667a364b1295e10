//! Security Service Engines in software: responders pinned to processors of their own.
//!
//! Each serves a fixed group of workers and polls without rest. The responders take the highest
//! processors, one for every group that the machine has room for, and the workers keep the rest.

use core::sync::atomic::{AtomicU32, Ordering};

use super::poll;
use super::pool::{self, POOLS, Pool, Watch};
use crate::base::os::sys;
use crate::base::thread::Thread;
use crate::observers::emulator::{settings, shared};

/// About 2 ms. A responder that has not taken a call by then is held by one that blocked after all.
const PATIENCE_PAUSES: u32 = 50_000;
/// After so many in a row it may be held for good, so the group gets another responder.
const MOST_MISSES: u32 = 50;
/// Groups of several processes may have to share a processor, so an idle responder offers it.
const YIELD_PAUSES: u32 = 500;

type Processors = [u64; 16];

/// Workers in each of this process's groups, and the group's place among the job's, from 1.
static SIZES: [AtomicU32; POOLS] = [const { AtomicU32::new(0) }; POOLS];
static PLACES: [AtomicU32; POOLS] = [const { AtomicU32::new(0) }; POOLS];

pub fn note_processors() {
    let mut allowed = Processors::default();
    sys!(
        sched_getaffinity,
        0,
        size_of::<Processors>(),
        allowed.as_mut_ptr()
    );
    shared()
        .processors
        .iter()
        .zip(allowed)
        .for_each(|(word, bits)| word.store(bits, Ordering::Relaxed));
}

/// The job's processors, highest first.
fn processors() -> impl Iterator<Item = usize> {
    let allowed =
        |&cpu: &usize| shared().processors[cpu / 64].load(Ordering::Relaxed) >> (cpu % 64) & 1 != 0;
    (0..size_of::<Processors>() * 8).rev().filter(allowed)
}

fn reserved() -> usize {
    (processors().count() / (settings().workers_per_responder as usize + 1)).clamp(1, POOLS)
}

fn run_on(cpus: impl Iterator<Item = usize>) {
    let mut set = Processors::default();
    cpus.for_each(|cpu| set[cpu / 64] |= 1 << (cpu % 64));
    sys!(sched_setaffinity, 0, size_of::<Processors>(), set.as_ptr());
}

pub fn join(thread: &Thread) {
    if super::workers() == 1 {
        SIZES
            .iter()
            .chain(&PLACES)
            .for_each(|word| word.store(0, Ordering::Relaxed));
    }
    let size = |&group: &usize| SIZES[group].load(Ordering::Relaxed);
    let with_room = (0..reserved()).find(|group| size(group) < settings().workers_per_responder);
    let group = with_room.or((0..reserved()).min_by_key(size)).unwrap_or(0);
    SIZES[group].fetch_add(1, Ordering::Relaxed);
    if PLACES[group].load(Ordering::Relaxed) == 0 {
        PLACES[group].store(
            shared().groups.fetch_add(1, Ordering::Relaxed) + 1,
            Ordering::Relaxed,
        );
    }
    thread.emulated().calls.group.set(group);
    run_on(processors().skip(reserved()));
}

pub fn part(thread: &Thread) {
    let group = thread.emulated().calls.group.get();
    if SIZES[group].fetch_sub(1, Ordering::Relaxed) == 1 && super::workers() > 1 {
        pool::retire(group);
    }
}

pub fn pin(pool: &Pool) {
    run_on(
        processors()
            .nth(PLACES[pool.index].load(Ordering::Relaxed).saturating_sub(1) as usize % reserved())
            .into_iter(),
    );
}

pub fn call(thread: &Thread) -> bool {
    let (pool, slot) = (
        pool::staffed(thread.emulated().calls.group.get(), 1, thread),
        &thread.emulated().calls.slot,
    );
    if !pool.submit(thread) {
        return false;
    }
    if !poll(PATIENCE_PAUSES, || slot.is_answered()) && pool.withdraw(slot) {
        if pool.miss() == MOST_MISSES {
            pool::retire(pool.index);
        }
        return false;
    }
    Watch::new(thread, pool).poll_it_out();
    true
}

pub fn idle(pool: &Pool, _: u32) {
    if !poll(YIELD_PAUSES, || pool.has_news()) {
        sys!(sched_yield);
    }
}
