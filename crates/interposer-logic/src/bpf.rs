//! What a seccomp filter answers for a call. The instructions are those of Linux's classic BPF
//! that `seccomp_check_filter` admits.

use enclavelab_events::Sysno;

/// How the kernel names the 64-bit syscall interface.
pub const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instruction {
    code: u16,
    if_true: u8,
    if_false: u8,
    constant: u32,
}

// SAFETY: it holds only integers.
crate::plain!(Instruction);

/// Runs the `length` instructions that `fetch` gives by index. `None` for a filter that the kernel
/// would not take.
pub fn answer(
    length: u16,
    fetch: impl Fn(u64) -> Option<Instruction>,
    sysno: Sysno,
    args: &[u64],
) -> Option<u32> {
    // A `seccomp_data`, with no instruction pointer.
    let mut data = [0; 16];
    data[..2].copy_from_slice(&[sysno.id() as u32, AUDIT_ARCH_X86_64]);
    for (words, &argument) in data[4..].chunks_mut(2).zip(args) {
        words.copy_from_slice(&[argument as u32, (argument >> 32) as u32]);
    }
    let (mut a, mut x, mut memory, mut next) = (0u32, 0u32, [0u32; 16], 0u64);
    while next < length.into() {
        let instruction = fetch(next)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    const LOAD: u16 = 0x20;
    const RETURN: u16 = 0x06;
    const RETURN_A: u16 = 0x16;

    fn run(program: &[(u16, u8, u8, u32)], sysno: Sysno, args: &[u64]) -> Option<u32> {
        let fetch = |index: u64| {
            let (code, if_true, if_false, constant) = program[index as usize];
            Some(Instruction {
                code,
                if_true,
                if_false,
                constant,
            })
        };
        answer(program.len() as u16, fetch, sysno, args)
    }

    #[test]
    fn a_filter_sees_the_number_the_architecture_and_both_halves_of_each_argument() {
        let word = |offset| {
            run(
                &[(LOAD, 0, 0, offset), (RETURN_A, 0, 0, 0)],
                Sysno::mmap,
                &[7, 5 << 32 | 6],
            )
        };
        assert_eq!(
            [0, 4, 16, 20, 24, 28, 60].map(word),
            [9, 0xc000_003e, 7, 0, 6, 5, 0].map(Some)
        );
        assert_eq!(word(64), None);
    }

    #[test]
    fn jumps_compare_without_sign() {
        let taken = |test: u32, a: u64, k| {
            let code = (libc::BPF_JMP | test) as u16;
            let program = [
                (LOAD, 0, 0, 16),
                (code, 1, 0, k),
                (RETURN, 0, 0, 0),
                (RETURN, 0, 0, 1),
            ];
            run(&program, Sysno::read, &[a]) == Some(1)
        };
        let around = |test| [3, 4, 5, 1 << 31].map(|a| taken(test, a, 4));
        assert_eq!(around(libc::BPF_JEQ), [false, true, false, false]);
        assert_eq!(around(libc::BPF_JGT), [false, false, true, true]);
        assert_eq!(around(libc::BPF_JGE), [false, true, true, true]);
        assert_eq!(around(libc::BPF_JSET), [false, true, true, false]);
    }

    #[test]
    fn arithmetic_takes_a_constant_or_the_index_register() {
        use libc::*;
        for (operation, expected) in [
            (BPF_ADD, 17),
            (BPF_SUB, 11),
            (BPF_MUL, 42),
            (BPF_DIV, 4),
            (BPF_OR, 15),
            (BPF_AND, 2),
            (BPF_LSH, 112),
            (BPF_RSH, 1),
            (BPF_NEG, -14i32 as u32),
            (BPF_XOR, 13),
        ] {
            for (source, x, k) in [(BPF_K, 99, 3), (BPF_X, 3, 99)] {
                let code = (BPF_ALU | operation | source) as u16;
                let program = [
                    (0, 0, 0, 14),
                    (1, 0, 0, x),
                    (code, 0, 0, k),
                    (RETURN_A, 0, 0, 0),
                ];
                assert_eq!(run(&program, Sysno::read, &[]), Some(expected), "{code:#x}");
            }
        }
    }

    #[test]
    fn scratch_memory_keeps_a_value() {
        let (store, load) = (libc::BPF_ST as u16, (libc::BPF_LD | libc::BPF_MEM) as u16);
        let program = [
            (0, 0, 0, 8),
            (store, 0, 0, 15),
            (0, 0, 0, 1),
            (load, 0, 0, 15),
            (RETURN_A, 0, 0, 0),
        ];
        assert_eq!(run(&program, Sysno::read, &[]), Some(8));
    }

    #[test]
    fn a_malformed_filter_has_no_answer() {
        // Division by zero, a word past the scratch memory, a jump past the end, and a byte load.
        for first in [
            (0x34, 0, 0, 0),
            (0x02, 0, 0, 16),
            (0x05, 0, 0, 1),
            (0x30, 0, 0, 0),
        ] {
            assert_eq!(run(&[first, (RETURN, 0, 0, 1)], Sysno::read, &[]), None);
        }
    }
}
