//! The interposer's own heap. It never uses `brk`, which is the target's.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};

use talc::{OomHandler, Span, Talc};

use super::lock::Mutex;

const GROWTH_BYTES: usize = 1 << 20;

pub struct Grow;

impl OomHandler for Grow {
    fn handle_oom(talc: &mut Talc<Self>, layout: Layout) -> Result<(), ()> {
        let bytes = (2 * layout.size()).next_multiple_of(GROWTH_BYTES);
        // SAFETY: the memory is fresh, and is never unmapped.
        unsafe { talc.claim(Span::from_base_size(super::map(bytes), bytes)) }.map(|_| ())
    }
}

pub struct Heap(pub Mutex<Talc<Grow>>);

#[global_allocator]
pub static HEAP: Heap = Heap(Mutex::new(Talc::new(Grow)));

// SAFETY: Talc keeps the contract, and the lock makes it safe for threads.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { self.0.lock().malloc(layout) }.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { self.0.lock().free(NonNull::new_unchecked(pointer), layout) }
    }
}
