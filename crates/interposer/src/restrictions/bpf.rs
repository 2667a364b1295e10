//! What a seccomp filter answers for a call. The instructions are those of Linux's classic BPF
//! that `seccomp_check_filter` admits.

use enclavelab_events::Sysno;

use crate::os::AUDIT_ARCH_X86_64;
use crate::os::user::{self, plain};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instruction {
    code: u16,
    if_true: u8,
    if_false: u8,
    constant: u32,
}

// SAFETY: it holds only integers.
plain!(Instruction);

/// Instructions in the target's memory.
pub struct Filter {
    pub address: u64,
    pub length: u16,
}

impl Filter {
    /// `None` for a filter that the kernel would not take.
    pub fn answer(&self, sysno: Sysno, args: &[u64]) -> Option<u32> {
        // A `seccomp_data`, with no instruction pointer.
        let mut data = [0; 16];
        data[..2].copy_from_slice(&[sysno.id() as u32, AUDIT_ARCH_X86_64]);
        for (words, &argument) in data[4..].chunks_mut(2).zip(args) {
            words.copy_from_slice(&[argument as u32, (argument >> 32) as u32]);
        }
        let (mut a, mut x, mut memory, mut next) = (0u32, 0u32, [0u32; 16], 0u64);
        while next < self.length.into() {
            let address = (self.address).wrapping_add(next * size_of::<Instruction>() as u64);
            let instruction: Instruction = user::read(address).ok()?;
            let (code, k) = (instruction.code, instruction.constant);
            let operand = if code & 8 == 0 { k } else { x };
            next += 1;
            match code {
                0x00 => a = k,
                0x01 => x = k,
                0x02 => *memory.get_mut(k as usize)? = a,
                0x03 => *memory.get_mut(k as usize)? = x,
                0x05 => next += u64::from(k),
                0x06 => return Some(k),
                0x07 => x = a,
                0x16 => return Some(a),
                0x20 => a = *data.get(k as usize / 4)?,
                0x60 => a = *memory.get(k as usize)?,
                0x61 => x = *memory.get(k as usize)?,
                0x80 => a = size_of_val(&data) as u32,
                0x81 => x = size_of_val(&data) as u32,
                0x87 => a = x,
                _ if code & 7 == 4 => a = calculate(code >> 4, a, operand)?,
                _ if code & 7 == 5 => {
                    next += u64::from(match compare(code >> 4, a, operand)? {
                        true => instruction.if_true,
                        false => instruction.if_false,
                    })
                }
                _ => return None,
            }
        }
        None
    }
}

fn calculate(operation: u16, a: u32, operand: u32) -> Option<u32> {
    Some(match operation {
        0 => a.wrapping_add(operand),
        1 => a.wrapping_sub(operand),
        2 => a.wrapping_mul(operand),
        3 => a.checked_div(operand)?,
        4 => a | operand,
        5 => a & operand,
        6 => a.wrapping_shl(operand),
        7 => a.wrapping_shr(operand),
        8 => a.wrapping_neg(),
        10 => a ^ operand,
        _ => return None,
    })
}

fn compare(operation: u16, a: u32, operand: u32) -> Option<bool> {
    Some(match operation {
        1 => a == operand,
        2 => a > operand,
        3 => a >= operand,
        4 => a & operand != 0,
        _ => return None,
    })
}
