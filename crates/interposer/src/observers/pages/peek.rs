//! Reading the target's memory without that counting as an access.

use enclavelab_events::PAGE_BYTES;

use super::{SAMPLER, any_sampled, pages_of};
use crate::base::os::user;

/// Says whether all of `to` was filled. The sampler's lock must not be held.
pub fn peek(mut to: &mut [u8], mut from: u64) -> bool {
    while !to.is_empty() {
        let in_page = (PAGE_BYTES - from % PAGE_BYTES) as usize;
        let (part, rest) = to.split_at_mut(in_page.min(to.len()));
        let (address, bytes) = (part.as_mut_ptr() as u64, part.len());
        let copy = || user::copy(address, from, bytes).is_ok();
        let sampled = match any_sampled(&pages_of(from, 1)) {
            true => SAMPLER.lock().while_open(from / PAGE_BYTES, copy),
            false => None,
        };
        if !sampled.unwrap_or_else(copy) {
            return false;
        }
        (to, from) = (rest, from.wrapping_add(bytes as u64));
    }
    true
}
