//! The program's allocator: the system's, except inside an emulated enclave.
//!
//! There it is dlmalloc, as in the SDK, over a range that only grows. The emulator pages that
//! range and nothing else.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dlmalloc::Dlmalloc;
use enclavelab_workloads::kernel::Result;
use enclavelab_workloads::pages::PAGE_BYTES;

use super::{emulator, marks};

/// Address space, which takes no memory until it is used.
const RESERVED_BYTES: usize = 1 << 39;
/// A start that puts no address of the program's in the range.
const NOWHERE: usize = 1 << 63;

static START: AtomicUsize = AtomicUsize::new(NOWHERE);
static HEAP: Mutex<Dlmalloc<Growth>> =
    Mutex::new(Dlmalloc::new_with_allocator(Growth(Cell::new(0))));

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with its allocations on one side of the boundary.
pub fn on_side<T>(inside: bool, work: impl FnOnce() -> T) -> T {
    let before = INSIDE.replace(inside);
    let result = work();
    INSIDE.set(before);
    result
}

/// Finds room for the enclave's heap, the first time.
pub fn reserve() -> Result<()> {
    let heap = heap();
    if START.load(Ordering::Relaxed) != NOWHERE {
        return Ok(());
    }
    let reserved = crate::os::reserve(RESERVED_BYTES, libc::PROT_NONE)
        .map(|start| START.store(start.expose_provenance(), Ordering::Relaxed));
    drop(heap);
    reserved.map_err(|_| "there is no address space for the enclave's heap; raise ulimit -v".into())
}

fn heap() -> MutexGuard<'static, Dlmalloc<Growth>> {
    HEAP.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_enclave_memory(block: *mut u8) -> bool {
    block.addr().wrapping_sub(START.load(Ordering::Relaxed)) < RESERVED_BYTES
}

/// The bytes of the range that are in use.
struct Growth(Cell<usize>);

// SAFETY: each part of the reserved range is given out once, and never taken back.
unsafe impl dlmalloc::Allocator for Growth {
    fn alloc(&self, bytes: usize) -> (*mut u8, usize, u32) {
        let address = START.load(Ordering::Relaxed) + self.0.get();
        if bytes > RESERVED_BYTES - self.0.get()
            || emulator::mark(marks::GROW, address as u64, bytes as u64) != 0
        {
            return (ptr::null_mut(), 0, 0);
        }
        self.0.set(self.0.get() + bytes);
        (ptr::with_exposed_provenance_mut(address), bytes, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE_BYTES
    }
}

struct Sides;

#[global_allocator]
static ALLOCATOR: Sides = Sides;

// SAFETY: both allocators keep the contract, and a block goes back to the one that it came from.
unsafe impl GlobalAlloc for Sides {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match INSIDE.get() {
            true => unsafe { heap().malloc(layout.size(), layout.align()) },
            false => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match INSIDE.get() {
            true => unsafe { heap().calloc(layout.size(), layout.align()) },
            false => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        match is_enclave_memory(block) {
            true => unsafe { heap().realloc(block, layout.size(), layout.align(), bytes) },
            false => unsafe { System.realloc(block, layout, bytes) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match is_enclave_memory(block) {
            true => unsafe { heap().free(block, layout.size(), layout.align()) },
            false => unsafe { System.dealloc(block, layout) },
        }
    }
}
