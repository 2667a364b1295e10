//! Gates: addresses that stand in for a function or a return address, and lead there by the hook.
//!
//! A gate is made once for each destination and never changes. So a return through one is right
//! whatever has happened since the call: `longjmp`, `fork`, or a move to another stack or thread.
//!
//! An unwinder trusts only objects that the linker knows. The gates therefore follow the target's
//! copy of the vDSO, which is stretched over them and given their unwind table.

use alloc::vec::Vec;
use core::arch::global_asm;
use core::slice;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_events::PAGE_BYTES;
use enclavelab_session::{Failure, MAX_ECALLS, note};
use linux_raw_sys::elf::{Elf_Ehdr, Elf_Phdr, PT_LOAD};
use linux_raw_sys::general::{PROT_EXEC, PROT_READ};

use crate::base::os::{self, sys};

const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

const GATES: u64 = 1 << 14;
const MOST_PROBES: u64 = 256;
/// A gate is a `call`, padded to the size of its word in the table.
const GATE_BYTES: u64 = 8;
const CALL_BYTES: u64 = 5;

/// The area holds the vDSO's copy, the unwind table, a jump to `ecall_gate`, the gates, and
/// their table.
const UNWIND: u64 = 16 * PAGE_BYTES;
const JUMP: u64 = UNWIND + PAGE_BYTES / 2;
const CODE: u64 = UNWIND + PAGE_BYTES;
const TABLE: u64 = CODE + GATES * GATE_BYTES;
const AREA_BYTES: u64 = TABLE + GATES * GATE_BYTES;

/// A word of the table has the role and the symbol above the destination.
const TAG_BITS: u8 = 8;
const DESTINATION_BITS: u8 = 64 - TAG_BITS;
const _: () = assert!(ROLES.len() * MAX_ECALLS <= 1 << TAG_BITS);

/// 0 if no symbol is named.
static AREA: AtomicU64 = AtomicU64::new(0);

// Below the stack pointer nothing is live at a call or a return. The hook keeps every register
// but these three, and gives the destination in `rax`. The personality routine comes this way
// too, when an unwinder passes a gate for good (`_UA_CLEANUP_PHASE`), and lets it go on.
global_asm!(
    r"
    .globl ecall_gate, ecall_gate_site, ecall_personality
ecall_gate:
    push rax
    push rcx
    push r11
    mov eax, {number}
    lea rcx, [rip + ecall_gate_site]
    xor r11d, r11d
    jmp hook_enter
ecall_gate_site:
    mov [rsp + 24], rax
    pop r11
    pop rcx
    pop rax
    ret
ecall_personality:
    test esi, 2
    jz 2f
    call ecall_gate
2:  mov eax, 8
    ret
    ",
    number = const note::ECALL,
);

unsafe extern "C" {
    safe static ecall_gate: u8;
    pub safe static ecall_gate_site: u8;
    safe static ecall_personality: u8;
}

/// Where the target's `rax`, the address after the gate, and the top of the target's own stack
/// are, from the stack pointer that the hook sees.
pub const SAVED_RAX: u64 = 16;
pub const AFTER_GATE: u64 = 24;
pub const STACK_TOP: u64 = 32;

#[derive(Clone, Copy)]
pub enum Role {
    Function,
    Return,
    /// An IFUNC's resolver, which returns the function.
    Resolver,
    ResolverReturn,
}

const ROLES: [Role; 4] = [
    Role::Function,
    Role::Return,
    Role::Resolver,
    Role::ResolverReturn,
];

#[derive(Clone, Copy)]
pub struct Gate {
    pub role: Role,
    pub symbol: usize,
    pub destination: u64,
}

impl Gate {
    /// The gate's address, or `None` if all are taken.
    pub fn address(self) -> Option<u64> {
        let tag = (self.symbol * ROLES.len() + self.role as usize) as u64;
        let word = tag << DESTINATION_BITS | self.destination;
        let first = word.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - GATES.ilog2());
        let claim = |&index: &u64| {
            let (slot, order) = (&table()[index as usize], Ordering::SeqCst);
            slot.load(order) == word
                || (slot.compare_exchange(0, word, order, order)).unwrap_or_else(|old| old) == 0
        };
        let mut probes = (first..first + MOST_PROBES).map(|index| index % GATES);
        Some(area() + CODE + probes.find(claim)? * GATE_BYTES)
    }

    /// The gate that `address` is in.
    pub fn at(address: u64) -> Option<Self> {
        let index = address.wrapping_sub(area() + CODE) / GATE_BYTES;
        let word = table().get(index as usize)?.load(Ordering::SeqCst);
        let tag = (word >> DESTINATION_BITS) as usize;
        Some(Self {
            role: ROLES[tag % ROLES.len()],
            symbol: tag / ROLES.len(),
            destination: word << TAG_BITS >> TAG_BITS,
        })
    }
}

#[inline]
fn area() -> u64 {
    AREA.load(Ordering::Relaxed)
}

#[inline]
pub fn exist() -> bool {
    area() != 0
}

fn table() -> &'static [AtomicU64] {
    // SAFETY: gates are used only after `map`, and the area is never unmapped.
    unsafe { slice::from_raw_parts((area() + TABLE) as *const AtomicU64, GATES as usize) }
}

pub fn map() {
    let start = os::map(AREA_BYTES as usize);
    // SAFETY: the mapping is new.
    let bytes = unsafe { slice::from_raw_parts_mut(start, TABLE as usize) };
    let mut put = |offset: u64, part: &[u8]| {
        bytes[offset as usize..][..part.len()].copy_from_slice(part);
    };
    put(UNWIND, &unwind_table(start as u64));
    put(JUMP, &[0xff, 0x25, 0, 0, 0, 0]); // jmp [rip]
    put(JUMP + 6, &(&raw const ecall_gate as u64).to_le_bytes());
    for gate in (CODE..TABLE).step_by(GATE_BYTES as usize) {
        let [a, b, c, d] = (JUMP.wrapping_sub(gate + CALL_BYTES) as u32).to_le_bytes();
        put(gate, &[0xe8, a, b, c, d, 0xcc, 0xcc, 0xcc]); // call JUMP
    }
    let code = start as u64 + UNWIND;
    if sys!(mprotect, code, TABLE - UNWIND, PROT_READ | PROT_EXEC) != 0 {
        os::fail(Failure::CodeForbidden);
    }
    AREA.store(start as u64, Ordering::Relaxed);
}

/// Where the vDSO's copy must be, if there are gates.
pub fn room_for_vdso(bytes: usize) -> Option<*mut u8> {
    (exist() && bytes as u64 <= UNWIND).then(|| area() as *mut u8)
}

/// Makes the gates part of the vDSO's copy, whose own code never runs.
///
/// # Safety
/// The copy must be in the place that [`room_for_vdso`] gave.
pub unsafe fn extend_vdso() {
    // SAFETY: by the caller's promise a whole ELF file is there, in memory that is still writable.
    let segments = unsafe {
        let header = &*(area() as *const Elf_Ehdr);
        let first = (area() + header.e_phoff as u64) as *mut Elf_Phdr;
        slice::from_raw_parts_mut(first, header.e_phnum.into())
    };
    for segment in segments {
        let span = match segment.p_type {
            PT_LOAD => 0..TABLE as usize,
            PT_GNU_EH_FRAME => UNWIND as usize..JUMP as usize,
            _ => continue,
        };
        (segment.p_vaddr, segment.p_offset) = (span.start, span.start);
        (segment.p_memsz, segment.p_filesz) = (span.len(), span.len());
    }
}

/// An `.eh_frame_hdr` and an `.eh_frame`, which say that a gate was called from its destination.
fn unwind_table(area: u64) -> Vec<u8> {
    const HEADER_BYTES: usize = 24;
    const RSP: u8 = 7;
    const RIP: u8 = 16;
    fn entry(parts: &[&[u8]]) -> Vec<u8> {
        let mut body = parts.concat();
        body.resize((body.len() + 4).next_multiple_of(8) - 4, 0); // DW_CFA_nop
        [&(body.len() as u32).to_le_bytes(), &body[..]].concat()
    }
    let word = |value: usize| (value as u32).to_le_bytes();
    let common = entry(&[
        &word(0),
        b"\x01zP\0",
        // Code and data alignment of 1 and -8, the return column, and an absolute personality.
        &[1, 0x78, RIP, 9, 0],
        &(&raw const ecall_personality as u64).to_le_bytes(),
        // The frame is empty, but libgcc tells frames apart by their CFA.
        &[0x0c, RSP, 8],  // DW_CFA_def_cfa: rsp + 8
        &[0x14, RSP, 1],  // DW_CFA_val_offset: CFA - 8
        &[0x16, RIP, 14], // DW_CFA_val_expression
        &[0x70 + RIP, 0], // DW_OP_breg: the gate
        &[0x0c],          // DW_OP_const4u
        &word((TABLE - CODE) as usize),
        &[0x22, 0x06], // DW_OP_plus, DW_OP_deref: its word
        &[0x30 + TAG_BITS, 0x24, 0x30 + TAG_BITS, 0x25, 0x96], // DW_OP_shl, DW_OP_shr, DW_OP_nop
    ]);
    // An unwinder looks up the byte before a return address.
    let (first, bytes) = (CODE - 1, TABLE - CODE);
    let frame = entry(&[
        &word(common.len() + 4),
        &(area + first).to_le_bytes(),
        &bytes.to_le_bytes(),
        &[0],
    ]);
    let parts: [&[u8]; 9] = [
        &[1, 0x1b, 0x03, 0x3b], // the version, and the usual encodings of the rest
        &word(HEADER_BYTES - 4),
        &word(1),
        &word((first - UNWIND) as usize),
        &word(HEADER_BYTES + common.len()),
        &word(0),
        &common,
        &frame,
        &word(0),
    ];
    parts.concat()
}
