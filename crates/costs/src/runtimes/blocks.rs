//! `sendfile` and its like in a library OS, which reads and writes one block at a time.

use enclavelab_events::{Call, Object};

use crate::bill::Bill;

/// Blocks of one call that are priced apart. Those of a longer call are larger.
const MOST_BLOCKS: u64 = 1 << 16;

/// `move_data` prices one block on one object, and is told whether that is the write.
#[inline]
pub(super) fn transfer_in_blocks(
    bill: &mut Bill<'_>,
    call: &Call,
    block_bytes: u64,
    mut move_data: impl FnMut(&mut Bill<'_>, Object, &Call, bool),
) {
    let step = block_bytes.max(call.bytes / MOST_BLOCKS);
    for done in (0..call.bytes.max(1)).step_by(step as usize) {
        let block = Call {
            bytes: step.min(call.bytes - done),
            offset: call.offset.saturating_add(done),
            count: 0,
            ..*call
        };
        move_data(bill, call.object, &block, false);
        if block.bytes > 0 || call.errno != 0 {
            move_data(bill, call.other, &block, true);
        }
    }
    // Natively the data stayed in the kernel; now the host copies it.
    bill.price.host_ns += call.bytes as f64 * bill.settings.host_byte_ns;
}
