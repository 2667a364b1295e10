//! A queue of requests, and the responders that serve it.

use alloc::boxed::Box;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use enclavelab_session::Failure;

use super::responder;
use super::slot::Slot;
use crate::base::os;
use crate::base::os::lock::Mutex;
use crate::base::thread::Thread;
use crate::observers::emulator::ledger;

/// Only `sse-software` has more than one pool, and `mn` a second for its idle enclave threads.
pub const POOLS: usize = 256;
/// How long a waiting worker sleeps between looks at whether it is stuck.
pub const WATCH_NS: u64 = 200_000_000;
/// A call that no responder has been free to take for this long never will be.
const STUCK_NS: f64 = 2e9;
const RING_INTERVAL_NS: u64 = 200_000;
const RETIRE_LOOKS: u32 = 200;

static CURRENT: [AtomicPtr<Pool>; POOLS] = [const { AtomicPtr::new(ptr::null_mut()) }; POOLS];
/// Responders of any pool that have not exited.
pub static RESPONDERS: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
struct Queue {
    head: Option<&'static Slot>,
    tail: Option<&'static Slot>,
}

#[repr(C, align(64))]
pub struct Pool {
    queue: Mutex<Queue>,
    /// Whether the queue has anything in it, for polling.
    waiting: AtomicBool,
    retired: AtomicBool,
    /// Requests taken so far.
    taken: AtomicU32,
    pub index: usize,
    /// What every thread that starts its responders or uses them must have.
    rights: u64,
    /// The rest changes seldom, so it has a cache line of its own.
    pub staff: Staff,
}

#[repr(C, align(64))]
#[derive(Default)]
pub struct Staff {
    pub size: AtomicU32,
    /// Responders that have started, which numbers them.
    pub started: AtomicU32,
    pub asleep: AtomicU32,
    /// Sleeping responders wait for this to change.
    pub bell: AtomicU32,
    /// Requests withdrawn since one was last taken, and the count of those taken then.
    missed: AtomicU32,
    missed_at: AtomicU32,
}

/// The pool with this index, with `size` responders if threads can be had.
#[inline(always)]
pub fn staffed(index: usize, size: u32, thread: &Thread) -> &'static Pool {
    // SAFETY: pools are never freed.
    let pool = unsafe { CURRENT[index].load(Ordering::Acquire).as_ref() }
        .unwrap_or_else(|| create(index, thread));
    while let have = pool.staff.size.load(Ordering::Relaxed)
        && have < size
        && pool.serves(thread)
    {
        let counted =
            pool.staff
                .size
                .compare_exchange(have, have + 1, Ordering::Relaxed, Ordering::Relaxed);
        if counted.is_ok() && !responder::spawn(pool) {
            pool.staff.size.fetch_sub(1, Ordering::Relaxed);
            break;
        }
    }
    pool
}

#[cold]
fn create(index: usize, founder: &Thread) -> &'static Pool {
    let pool = Box::leak(Box::new(Pool {
        queue: Mutex::new(Queue::default()),
        waiting: AtomicBool::new(false),
        retired: AtomicBool::new(false),
        taken: AtomicU32::new(0),
        index,
        rights: founder.emulated().calls.rights.get(),
        staff: Staff::default(),
    }));
    match CURRENT[index].compare_exchange(
        ptr::null_mut(),
        pool,
        Ordering::AcqRel,
        Ordering::Acquire,
    ) {
        Ok(_) => pool,
        // SAFETY: pools are never freed.
        Err(other) => unsafe { &*other },
    }
}

pub fn forget_all() {
    CURRENT
        .iter()
        .for_each(|pool| pool.store(ptr::null_mut(), Ordering::Relaxed));
    RESPONDERS.store(0, Ordering::Relaxed);
}

/// Has every responder exit once it has nothing to do. The next call starts new ones.
pub fn retire_all() {
    (0..POOLS).for_each(retire);
}

pub fn retire(index: usize) {
    // SAFETY: pools are never freed.
    if let Some(pool) = unsafe {
        CURRENT[index]
            .swap(ptr::null_mut(), Ordering::AcqRel)
            .as_ref()
    } {
        let queue = pool.queue.lock();
        pool.retired.store(true, Ordering::Release);
        drop(queue);
        pool.wake();
    }
}

/// Some calls, such as `unshare`, work only in a process with one thread.
pub fn retire_all_and_wait() {
    retire_all();
    if super::workers() == 1 && RESPONDERS.load(Ordering::Acquire) != 0 {
        let _ = (0..RETIRE_LOOKS).find(|_| {
            let gone = RESPONDERS.load(Ordering::Acquire) == 0;
            os::sleep_ns(RING_INTERVAL_NS);
            gone
        });
    }
}

impl Pool {
    #[inline(always)]
    fn serves(&self, thread: &Thread) -> bool {
        self.rights == thread.emulated().calls.rights.get()
    }

    /// Queues the thread's request, unless nobody would ever take it.
    #[inline(always)]
    pub fn submit(&self, thread: &Thread) -> bool {
        let slot = Slot::of(thread);
        slot.next().set(None);
        let mut queue = self.queue.lock();
        if self.is_retired() || self.staff.size.load(Ordering::Relaxed) == 0 || !self.serves(thread)
        {
            return false;
        }
        match queue.tail.replace(slot) {
            Some(last) => last.next().set(Some(slot)),
            None => queue.head = Some(slot),
        }
        self.waiting.store(true, Ordering::Release);
        true
    }

    /// Takes a request back, if no responder has it yet.
    pub fn withdraw(&self, slot: &Slot) -> bool {
        let mut queue = self.queue.lock();
        let (mut previous, mut current) = (None::<&'static Slot>, queue.head);
        while let Some(candidate) = current {
            current = candidate.next().get();
            if ptr::eq(candidate, slot) {
                match previous {
                    Some(previous) => previous.next().set(current),
                    None => queue.head = current,
                }
                queue.tail = queue.tail.filter(|_| current.is_some()).or(previous);
                self.waiting.store(queue.head.is_some(), Ordering::Release);
                return true;
            }
            previous = Some(candidate);
        }
        false
    }

    /// Counts a request that nobody took, and gives how many there have been in a row.
    #[cold]
    pub fn miss(&self) -> u32 {
        let taken = self.taken.load(Ordering::Relaxed);
        if self.staff.missed_at.swap(taken, Ordering::Relaxed) != taken {
            self.staff.missed.store(0, Ordering::Relaxed);
        }
        self.staff.missed.fetch_add(1, Ordering::Relaxed) + 1
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.waiting.load(Ordering::Acquire) || self.is_retired()
    }

    #[inline(always)]
    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn take(&self, responder: u32) -> Option<&'static Slot> {
        let mut queue = self.queue.lock();
        let slot = queue.head?;
        queue.head = slot.next().get();
        if queue.head.is_none() {
            queue.tail = None;
            self.waiting.store(false, Ordering::Release);
        }
        self.taken.store(
            self.taken.load(Ordering::Relaxed).wrapping_add(1),
            Ordering::Relaxed,
        );
        slot.accept(responder);
        Some(slot)
    }

    pub fn wake(&self) {
        self.staff.bell.fetch_add(1, Ordering::AcqRel);
        os::wake_all(&self.staff.bell);
    }

    /// A responder sleeps for `ns`, or until [`Pool::wake`].
    pub fn nap(&self, ns: u64) {
        let bell = self.staff.bell.load(Ordering::Acquire);
        self.staff.asleep.fetch_add(1, Ordering::SeqCst);
        if !self.waiting.load(Ordering::SeqCst) && !self.is_retired() {
            os::wait_on(&self.staff.bell, bell, ns);
        }
        self.staff.asleep.fetch_sub(1, Ordering::SeqCst);
    }
}

/// What a worker does now and then while it waits for an answer.
pub struct Watch<'a> {
    pub thread: &'a Thread,
    pool: &'a Pool,
    taken: u32,
    since: u64,
}

impl<'a> Watch<'a> {
    pub fn new(thread: &'a Thread, pool: &'a Pool) -> Self {
        Self {
            thread,
            pool,
            taken: 0,
            since: 0,
        }
    }

    #[inline(always)]
    pub fn is_signalled(&self) -> bool {
        self.thread.context.deferred.load(Ordering::Relaxed)
    }

    /// Passes a signal on, and gives up if the pool is stuck. Gives how long to sleep at most.
    pub fn look(&mut self) -> u64 {
        let (slot, now) = (&self.thread.emulated().calls.slot, os::ticks());
        let taken = self.pool.taken.load(Ordering::Relaxed);
        let all_held = !slot.is_accepted() && self.pool.staff.asleep.load(Ordering::Relaxed) == 0;
        if self.since == 0 || taken != self.taken || !all_held {
            (self.taken, self.since) = (taken, now);
        } else if ledger::ns(now - self.since) > STUCK_NS
            && self.pool.staff.size.load(Ordering::Relaxed) < super::workers()
        {
            os::fail(Failure::TooFewResponders);
        }
        if !self.is_signalled() {
            return WATCH_NS;
        }
        if slot.is_accepted() {
            slot.ring()
        } else {
            self.pool.wake()
        }
        RING_INTERVAL_NS
    }

    /// Sleeps until the answer is there.
    pub fn sleep_it_out(&mut self) {
        let slot = &self.thread.emulated().calls.slot;
        while !slot.is_answered() {
            let signalled = self.is_signalled();
            slot.sleep(self.look(), signalled);
        }
    }

    /// Polls for as long as it takes. Only a signal makes it sleep.
    pub fn poll_it_out(&mut self) {
        let slot = &self.thread.emulated().calls.slot;
        while !slot.is_answered() && !self.is_signalled() {
            core::hint::spin_loop();
        }
        self.sleep_it_out();
    }
}
