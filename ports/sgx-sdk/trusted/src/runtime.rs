//! What Rust needs where there is no standard library: a heap, and an end for a panic.

use core::alloc::{GlobalAlloc, Layout};
use core::fmt::{self, Write};
use core::panic::PanicInfo;

/// What the SDK's `malloc` guarantees.
const MALLOC_ALIGNMENT: usize = 8;

unsafe extern "C" {
    fn memalign(alignment: usize, bytes: usize) -> *mut u8;
    fn realloc(memory: *mut u8, bytes: usize) -> *mut u8;
    fn free(memory: *mut u8);
    fn glue_die(text: *const u8, bytes: usize) -> !;
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: the SDK's allocator is thread-safe, and `realloc` is only used where it aligns enough.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { memalign(layout.align().max(MALLOC_ALIGNMENT), layout.size()) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        unsafe { free(memory) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                return realloc(memory, bytes);
            }
            let moved = memalign(layout.align(), bytes);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(memory, layout.size().min(bytes));
                free(memory);
            }
            moved
        }
    }
}

/// On the stack, since the panic may be that the heap is full.
struct Message([u8; 256], usize);

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.1 += crate::fill(&mut self.0[self.1..], text);
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let mut message = Message([0; 256], 0);
    let _ = write!(message, "{}", info.message());
    // SAFETY: that many bytes were written.
    unsafe { glue_die(message.0.as_ptr(), message.1) }
}
