//! Finding the memory that a syscall will touch.

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_session::signature::{
    BUFFER, IOVECS, ITEM_BYTES, ITEMS, MESSAGE, MESSAGES, PATH, POINTER, SMALL, SMALL_BYTES, WORD,
};
use linux_raw_sys::general::{MADV_POPULATE_READ, MADV_POPULATE_WRITE, UIO_MAXIOV};

use super::pin;
use crate::base::descriptors::{MESSAGE_STRIDE, Message};
use crate::base::os::user;
use crate::base::thread::Thread;
use crate::observer::Request;

const IOVEC_BYTES: u64 = 16;

#[inline(always)]
pub fn pin_arguments(request: &Request, sysno: Option<Sysno>, letters: &[u8]) {
    let Request { thread, args, .. } = request;
    let mut paths = request.record.text.iter();
    for (index, &letter) in letters.iter().enumerate() {
        let address = args[index];
        let count = || args[index + 1];
        let bytes = match letter {
            BUFFER => count(),
            SMALL => SMALL_BYTES,
            WORD => 4,
            POINTER => PAGE_BYTES,
            PATH => paths.next().map_or(0, |path| path.len() as u64) + 1,
            ITEMS => u64::from(count() as u32) * ITEM_BYTES,
            IOVECS => pin_iovecs(thread, address, count()),
            MESSAGE => pin_messages(thread, address, 1),
            MESSAGES => pin_messages(thread, address, u64::from(count() as u32)),
            _ => continue,
        };
        pin(thread, address, bytes);
    }
    match sysno {
        // The message's type comes before the bytes that are counted.
        Some(Sysno::msgsnd | Sysno::msgrcv) => pin(thread, args[1].wrapping_add(args[2]), 8),
        Some(Sysno::mincore) => pin(thread, args[2], args[1].div_ceil(PAGE_BYTES)),
        Some(Sysno::madvise)
            if matches!(args[2] as u32, MADV_POPULATE_READ | MADV_POPULATE_WRITE) =>
        {
            pin(thread, args[0], args[1]);
        }
        _ => {}
    }
}

/// Pins the buffers, and gives the size of the array itself.
fn pin_iovecs(thread: &Thread, array: u64, count: u64) -> u64 {
    let count = count.min(UIO_MAXIOV.into());
    let iovecs = (0..count)
        .map_while(|index| user::read::<[u64; 2]>(array.wrapping_add(index * IOVEC_BYTES)).ok());
    iovecs.for_each(|[address, bytes]| pin(thread, address, bytes));
    count * IOVEC_BYTES
}

/// Pins what the messages point to, and gives the size of the array itself.
fn pin_messages(thread: &Thread, array: u64, count: u64) -> u64 {
    let count = count.min(UIO_MAXIOV.into());
    for message in (0..count)
        .map_while(|index| user::read::<Message>(array.wrapping_add(index * MESSAGE_STRIDE)).ok())
    {
        pin(thread, message.name, message.name_bytes.into());
        pin(thread, message.control, message.control_bytes);
        pin(
            thread,
            message.iovecs,
            pin_iovecs(thread, message.iovecs, message.iovec_count),
        );
    }
    count * MESSAGE_STRIDE
}
