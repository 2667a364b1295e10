//! Copying a stack into the session, as far as it can be read.

use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::{AtomicBool, Ordering};

use enclavelab_events::PAGE_BYTES;
use enclavelab_session::Record;
use enclavelab_session::samples::{BLOCK_BYTES, Blocks, Sample};
use linux_raw_sys::general::PROT_READ;

use super::python;
use crate::base::os::{page_down, user};
use crate::base::session::session;
use crate::base::thread::Thread;
use crate::observer::Whereabouts;
use crate::observers::pages;

/// Enough for a frame with a buffer of 64 KiB, and its callers.
const OWN_STACK_BYTES: usize = 80 << 10;
/// A stack pointer further than this below the top is on some other stack: a goroutine's, a
/// coroutine's or one for signals. Where that ends is not known, so less of it is copied.
const OWN_STACK_REACH: u64 = 8 << 20;
const OTHER_STACK_BYTES: usize = 12 << 10;
const AT_BP_BYTES: usize = 2 << 10;
const INTERPRETED_BYTES: usize = 16 << 10;
const MOST_BLOCKS: usize = OWN_STACK_BYTES / BLOCK_BYTES + 1;

/// Go reads the clock and maps memory on another stack, from which only `rbp` leads back. In other
/// programs that register may point at anything, such as a file that is not in memory.
static IS_GO: AtomicBool = AtomicBool::new(false);

pub struct Copier {
    /// The stack pointer that the thread started with. Above it are the arguments and environment.
    pub top: Cell<u64>,
    /// The blocks last kept, by address and by position.
    last_of_stack: [Cell<u32>; MOST_BLOCKS.next_power_of_two()],
    last_interpreted: [Cell<u32>; INTERPRETED_BYTES / BLOCK_BYTES],
    interpreted: UnsafeCell<[u8; INTERPRETED_BYTES]>,
}

/// Follows a `note::LOADED`, before any of its pages is closed.
pub fn mapped(record: &Record) {
    /// The type and the name of the note with Go's build id, which is in the file's first page.
    const GO_NOTE: &[u8; 8] = b"\x04\0\0\0Go\0\0";
    let [start, bytes, protection, offset, ..] = record.args;
    if super::is_on()
        && (offset == 0 && bytes != 0 && protection as u32 & PROT_READ != 0)
        && let mut page = [0; PAGE_BYTES as usize]
        && user::copy(page.as_mut_ptr() as u64, start, page.len()).is_ok()
        && page.windows(8).step_by(4).any(|bytes| bytes == GO_NOTE)
    {
        IS_GO.store(true, Ordering::Relaxed);
    }
}

impl Copier {
    pub fn sample(&self, thread: &Thread, Whereabouts { ip, sp, bp }: Whereabouts) -> Sample {
        let bytes = match self.top.get().wrapping_sub(sp) {
            depth @ ..OWN_STACK_REACH => OWN_STACK_BYTES.min(depth as usize + 8),
            _ => OTHER_STACK_BYTES,
        };
        let reaches_top = self.top.get().wrapping_sub(sp) < bytes as u64;
        let has_left = IS_GO.load(Ordering::Relaxed) && bp.wrapping_sub(sp) >= bytes as u64;
        Sample {
            ip,
            sp,
            bp,
            stack: self.memory(sp, bytes, reaches_top),
            at_bp: match has_left && bp != 0 {
                true => self.memory(bp, AT_BP_BYTES, false),
                false => Blocks::default(),
            },
            interpreted: self.interpreted(thread),
        }
    }

    /// From the start of the block that `from` is in, up to the first page that cannot be read.
    fn memory(&self, from: u64, bytes: usize, is_all_stack: bool) -> Blocks {
        let peek = match is_all_stack {
            true => pages::peek,
            false => pages::peek_anywhere,
        };
        let (samples, block_bytes) = (&session().samples, BLOCK_BYTES as u64);
        let start = from - from % block_bytes;
        let bytes = bytes + (from - start) as usize;
        let end = start.saturating_add(bytes.next_multiple_of(BLOCK_BYTES) as u64);
        let (mut places, mut count) = ([0; MOST_BLOCKS], 0);
        let mut page = [0; PAGE_BYTES as usize];
        'pages: while let next = start + count as u64 * block_bytes
            && next < end
        {
            let until = end.min(page_down(next).saturating_add(PAGE_BYTES));
            let part = &mut page[..(until - next) as usize];
            if !peek(part, next) {
                break;
            }
            for block in part.as_chunks().0 {
                let index = (start / block_bytes) as usize + count;
                let last = &self.last_of_stack[index % self.last_of_stack.len()];
                let Some(place) = samples.keep(block, last) else {
                    break 'pages;
                };
                places[count] = place;
                count += 1;
            }
        }
        samples.list(&places[..count], bytes)
    }

    fn interpreted(&self, thread: &Thread) -> Blocks {
        let samples = &session().samples;
        // SAFETY: only this function borrows the buffer, and nothing samples a thread that is in it.
        let buffer = unsafe { &mut *self.interpreted.get() };
        let bytes = python::frames(thread, buffer);
        let mut places = [0; INTERPRETED_BYTES / BLOCK_BYTES];
        let places = &mut places[..bytes.div_ceil(BLOCK_BYTES)];
        let blocks = buffer.as_chunks().0.iter().zip(&self.last_interpreted);
        for (place, (block, last)) in places.iter_mut().zip(blocks) {
            let Some(kept) = samples.keep(block, last) else {
                return Blocks::default();
            };
            *place = kept;
        }
        samples.list(places, bytes)
    }
}
