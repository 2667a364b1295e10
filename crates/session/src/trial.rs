//! The part of a session that a trial uses: its plan going in, and its refusals coming out.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

const PLAN_BYTES: usize = 64 << 20;
const REFUSALS: usize = 1 << 14;
const FACTS: usize = 1 << 20;
/// Room for an id, a zero byte and an example. A longer example is cut short.
const TEXT_BYTES: usize = 1024;

/// One kind of refusal, with one example.
#[repr(C)]
pub struct Tally {
    pub count: AtomicU64,
    /// The trial's clock when it last happened.
    pub order: AtomicU32,
    is_described: AtomicBool,
    what: UnsafeCell<Description>,
}

#[repr(C)]
pub struct Description {
    pub number: u32,
    pub errno: u32,
    pub is_imitated: bool,
    length: usize,
    text: [u8; TEXT_BYTES],
}

impl Description {
    pub fn set_text(&mut self, id: &str, example: &[u8]) {
        let bytes = id.bytes().chain([0]).chain(example.iter().copied());
        self.length = (self.text.iter_mut().zip(bytes).map(|(to, byte)| *to = byte)).count();
    }

    /// The id and the example.
    pub fn text(&self) -> [&[u8]; 2] {
        let mut parts = self.text[..self.length.min(TEXT_BYTES)].splitn(2, |&byte| byte == 0);
        [(); 2].map(|()| parts.next().unwrap_or_default())
    }
}

/// All zeros is an empty trial. Only the pages in use take memory.
#[repr(C)]
pub struct Trial {
    /// Tells this job from all others on the machine.
    pub job: AtomicU32,
    clock: AtomicU32,
    /// The device and inode behind the first program's standard streams.
    pub console: [[AtomicU64; 2]; 3],
    plan_bytes: AtomicU32,
    tallied: AtomicU32,
    tally_keys: [AtomicU64; REFUSALS],
    tallies: [Tally; REFUSALS],
    fact_keys: [AtomicU64; FACTS],
    facts: [AtomicU64; FACTS],
    plan: UnsafeCell<[u8; PLAN_BYTES]>,
}

/// Where `key`, which is not 0, is or would go, and whether this call has just put it there.
fn place(keys: &[AtomicU64], key: u64, adds: bool) -> Option<(usize, bool)> {
    const MOST_PROBES: usize = 256;
    let start = (key ^ key >> 32) as usize;
    for index in (0..MOST_PROBES).map(|step| start.wrapping_add(step) % keys.len()) {
        let new = if adds { key } else { 0 };
        match keys[index].compare_exchange(0, new, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => return adds.then_some((index, true)),
            Err(found) if found == key => return Some((index, false)),
            Err(_) => {}
        }
    }
    None
}

impl Trial {
    /// `None` if it does not fit.
    ///
    /// # Safety
    /// No other process may have the session yet.
    pub unsafe fn set_plan(&self, plan: &[u8]) -> Option<()> {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.plan.get() }
            .get_mut(..plan.len())?
            .copy_from_slice(plan);
        self.plan_bytes.store(plan.len() as u32, Ordering::Release);
        Some(())
    }

    pub fn plan(&self) -> &[u8] {
        // SAFETY: it was written before the target started, and never is again.
        let plan = unsafe { &*self.plan.get() };
        &plan[..self.plan_bytes.load(Ordering::Acquire) as usize]
    }

    pub fn now(&self) -> u32 {
        self.clock.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }

    /// Whether new examples should be left out, to keep room for new ids.
    pub fn is_crowded(&self) -> bool {
        self.tallied.load(Ordering::Relaxed) as usize > REFUSALS / 2
    }

    /// Counts a refusal, which is described only the first time.
    pub fn tally(&self, key: u64, describe: impl FnOnce(&mut Description)) {
        let Some((index, is_new)) = place(&self.tally_keys, key, true) else {
            return;
        };
        let tally = &self.tallies[index];
        tally.count.fetch_add(1, Ordering::Relaxed);
        tally.order.fetch_max(self.now(), Ordering::Relaxed);
        if is_new {
            self.tallied.fetch_add(1, Ordering::Relaxed);
            // SAFETY: only the thread that added the key writes, and none reads until it has.
            describe(unsafe { &mut *tally.what.get() });
            tally.is_described.store(true, Ordering::Release);
        }
    }

    pub fn tallies(&self) -> impl Iterator<Item = (&Tally, &Description)> {
        let used = self
            .tally_keys
            .iter()
            .map(|key| key.load(Ordering::Acquire) != 0);
        (self.tallies.iter().zip(used))
            .filter(|(tally, used)| *used && tally.is_described.load(Ordering::Acquire))
            // SAFETY: a description is never changed once it is complete.
            .map(|(tally, _)| (tally, unsafe { &*tally.what.get() }))
    }

    pub fn recall(&self, key: u64) -> u64 {
        place(&self.fact_keys, key, false)
            .map_or(0, |(index, _)| self.facts[index].load(Ordering::Acquire))
    }

    pub fn remember(&self, key: u64, value: u64) {
        if let Some((index, _)) = place(&self.fact_keys, key, true) {
            self.facts[index].store(value, Ordering::Release);
        }
    }
}
