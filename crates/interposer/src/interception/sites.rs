//! Rewriting syscall instructions into jumps, which cost about a fortieth of a trap.
//!
//! A jump takes five bytes and the instruction has two, so one of two neighbours must give way:
//! - the `mov` of the number before it. The instruction stays, so other paths to it still trap;
//! - the `cmp` of the result after it, which the hook then does itself.
//!
//! Only code mapped from a file is rewritten, since generated code may move or be read back.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::arch::asm;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::PAGE_BYTES;
use enclavelab_interposer_logic::instructions::{Tail, is_jumped_to, number_load};
use linux_raw_sys::general::{
    MAP_ANONYMOUS, MAP_FIXED_NOREPLACE, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE,
};

use crate::base::os::lock::Mutex;
use crate::base::os::{self, page_down, sys};
use crate::base::untrapped::SYSCALL_BYTES;
use crate::interception::hook;

const JUMP_BYTES: u64 = 5;
const STUB_BYTES: u64 = 32;
const STUB_AREA_BYTES: u64 = 8 * PAGE_BYTES;
const CACHE_LINE_BYTES: u64 = 64;
/// How far from a site to look for jumps into the bytes that would be overwritten.
const JUMP_SEARCH_BYTES: u64 = 2048;
const CODE: u32 = PROT_READ | PROT_EXEC;

pub static SITES: Mutex<Sites> = Mutex::new(Sites {
    code: Vec::new(),
    tails: BTreeMap::new(),
    free: Vec::new(),
});
/// The start of each stub area. A signal handler reads them, so they are outside the lock.
static STUB_AREAS: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];

pub struct Sites {
    /// Private mappings of files that are readable and executable, and nothing else.
    code: Vec<Range<u64>>,
    /// Sites already looked at, by the address after the instruction.
    tails: BTreeMap<u64, Tail>,
    /// The unused part of each stub area.
    free: Vec<Range<u64>>,
}

pub fn is_stub(address: u64) -> bool {
    let areas = STUB_AREAS.iter().map(|area| area.load(Ordering::Acquire));
    areas
        .take_while(|&area| area != 0)
        .any(|area| address.wrapping_sub(area) < STUB_AREA_BYTES)
}

/// Rewrites the site that has just trapped, if it can, and says how to return to it.
pub fn rewrite(after: u64, number: u32) -> Tail {
    let mut sites = SITES.lock();
    if let Some(&tail) = sites.tails.get(&after) {
        return tail;
    }
    let Some(code) = sites
        .code
        .iter()
        .find(|code| code.contains(&after))
        .cloned()
    else {
        return Tail::default();
    };
    let tail = sites.patch(code, after, number).unwrap_or_default();
    sites.tails.insert(after, tail);
    tail
}

impl Sites {
    pub fn add_code(&mut self, range: Range<u64>) {
        self.code.push(range);
    }

    /// The target has unmapped `range` or changed its protection.
    pub fn forget(&mut self, range: &Range<u64>) {
        let overlaps = |code: &Range<u64>| code.start < range.end && range.start < code.end;
        if self.code.iter().any(overlaps) {
            self.code.retain(|code| !overlaps(code));
        }
        while let Some((&after, _)) = self.tails.range(range.clone()).next() {
            self.tails.remove(&after);
        }
    }

    fn patch(&mut self, code: Range<u64>, after: u64, number: u32) -> Option<Tail> {
        let site = after - SYSCALL_BYTES;
        let near = code.start.max(site.saturating_sub(JUMP_SEARCH_BYTES))
            ..code.end.min(site + JUMP_SEARCH_BYTES);
        let mut copy = [0; 2 * JUMP_SEARCH_BYTES as usize];
        let bytes = &mut copy[..(near.end - near.start) as usize];
        os::user::copy(bytes.as_mut_ptr() as u64, near.start, bytes.len()).ok()?;
        let (before, from_site) = bytes.split_at((site - near.start) as usize);

        let load = number_load(before, number).map(|length| (site - length, Tail::default()));
        let compare = Tail::decode(from_site.get(SYSCALL_BYTES as usize..)?)
            .filter(|_| !is_jumped_to(bytes, (after - near.start) as i64))
            .map(|tail| (site, tail));
        let atomic = |(start, _): &(u64, Tail)| start % CACHE_LINE_BYTES != CACHE_LINE_BYTES - 1;
        let (start, tail) = compare.filter(atomic).or(load.filter(atomic))?;

        let stub = self.stub(after, (start != site).then_some(number), tail)?;
        let [a, b, c, d] = (stub.wrapping_sub(start + JUMP_BYTES) as u32).to_le_bytes();
        // Other threads may be running this code. They spin on a jump to itself until it is whole.
        writable(start..start + JUMP_BYTES, CODE, || {
            // SAFETY: the bytes are writable, and each two-byte store is within one cache line.
            unsafe {
                asm!("mov word ptr [{}], 0xfeeb", in(reg) start);
                ((start + 2) as *mut [u8; 3]).write_volatile([b, c, d]);
                asm!("mov [{}], {:x}", in(reg) start, in(reg) u16::from_le_bytes([0xe9, a]));
            }
        })?;
        Some(tail)
    }

    /// Code that enters the hook for one site. It loads `number` if the site no longer does.
    fn stub(&mut self, after: u64, number: Option<u32>, tail: Tail) -> Option<u64> {
        let usable = |free: &Range<u64>| !free.is_empty() && within_jump(free.start, after);
        let area = self
            .free
            .iter()
            .position(usable)
            .or_else(|| self.map_area(after))?;
        let address = self.free[area].start;
        let area_start = self.free[area].end - STUB_AREA_BYTES;
        self.free[area].start += STUB_BYTES;

        let mut code = Vec::with_capacity(STUB_BYTES as usize);
        let relative = |code: &mut Vec<u8>, opcode: &[u8], target: u64| {
            code.extend(opcode);
            code.extend(
                (target.wrapping_sub(address + code.len() as u64 + 4) as u32).to_le_bytes(),
            );
        };
        if let Some(number) = number {
            code.push(0xb8); // mov eax, number
            code.extend(number.to_le_bytes());
        }
        relative(&mut code, &[0x48, 0x8d, 0x0d], after); // lea rcx, [after]
        code.extend([0x49, 0xbb]); // mov r11, tail
        code.extend(tail.0.to_le_bytes());
        relative(&mut code, &[0xff, 0x25], area_start); // jmp [area_start]
        // SAFETY: this part of the area is the new stub's alone.
        writable(address..address + STUB_BYTES, CODE, || unsafe {
            core::ptr::copy_nonoverlapping(code.as_ptr(), address as *mut u8, code.len());
        })?;
        Some(address)
    }

    /// Maps a stub area within a jump of `site`. It begins with the hook's address.
    fn map_area(&mut self, site: u64) -> Option<usize> {
        let slot = STUB_AREAS.get(self.free.len())?;
        let below = (20..30).filter_map(|shift| page_down(site).checked_sub(1 << shift));
        let area = [0].into_iter().chain(below).find_map(|hint| {
            let flags =
                MAP_PRIVATE | MAP_ANONYMOUS | if hint == 0 { 0 } else { MAP_FIXED_NOREPLACE };
            let area = os::checked(sys!(
                mmap,
                hint,
                STUB_AREA_BYTES,
                PROT_READ | PROT_EXEC,
                flags,
                -1i64,
                0
            ))
            .ok()?;
            // SAFETY: the mapping is new.
            let begin = || unsafe { (area as *mut *const u8).write(&raw const hook::hook_enter) };
            if within_jump(area, site) && writable(area..area + 8, CODE, begin).is_some() {
                return Some(area);
            }
            sys!(munmap, area, STUB_AREA_BYTES);
            None
        })?;
        slot.store(area, Ordering::Release);
        self.free.push(area + STUB_BYTES..area + STUB_AREA_BYTES);
        Some(self.free.len() - 1)
    }
}

fn within_jump(a: u64, b: u64) -> bool {
    a.abs_diff(b) < i32::MAX as u64 - 2 * STUB_AREA_BYTES
}

/// Runs `write` with `range` writable, then gives it `protection` again. A security policy may
/// forbid that.
pub fn writable(range: Range<u64>, protection: u32, write: impl FnOnce()) -> Option<()> {
    let (start, bytes) = (page_down(range.start), range.end - page_down(range.start));
    os::checked(sys!(mprotect, start, bytes, protection | PROT_WRITE)).ok()?;
    write();
    sys!(mprotect, start, bytes, protection);
    Some(())
}
