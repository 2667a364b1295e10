//! The x86-64 instructions around a syscall, one of which must give way to a jump.

use core::arch::asm;

const ARITHMETIC_FLAGS: u64 = 0x8d5;

/// The `cmp` after a site that the hook does in the target's place: its length, or 0 for none,
/// and its operand in the high half.
#[derive(Clone, Copy, Default)]
pub struct Tail(pub u64);

impl Tail {
    /// `cmp rax, imm32` and `cmp eax, imm32`.
    const WIDE: u64 = 6;
    const NARROW: u64 = 5;

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (length, operand) = match *bytes {
            [0x48, 0x3d, a, b, c, d, ..] => (Self::WIDE, [a, b, c, d]),
            [0x3d, a, b, c, d, ..] => (Self::NARROW, [a, b, c, d]),
            _ => return None,
        };
        Some(Self(u64::from(u32::from_le_bytes(operand)) << 32 | length))
    }

    /// Does what the instruction would have done.
    #[inline(always)]
    pub fn run(self, rax: u64, saved_flags: &mut u64, rip: &mut u64) {
        let (length, operand) = (self.0 & 0xff, self.0 as i64 >> 32);
        let flags: u64;
        // SAFETY: a comparison has no effect but on the flags.
        unsafe {
            match length {
                Self::WIDE => {
                    asm!("cmp {}, {}", "pushfq", "pop {}", in(reg) rax, in(reg) operand, out(reg) flags)
                }
                Self::NARROW => {
                    asm!("cmp {:e}, {:e}", "pushfq", "pop {}", in(reg) rax, in(reg) operand, out(reg) flags)
                }
                _ => return,
            }
        }
        *saved_flags = *saved_flags & !ARITHMETIC_FLAGS | flags & ARITHMETIC_FLAGS;
        *rip += length;
    }
}

/// The length of the instruction at the end of `before`, if it loads `number` into `rax`.
pub fn number_load(before: &[u8], number: u32) -> Option<u64> {
    match before.strip_suffix(&number.to_le_bytes())? {
        [.., 0x48, 0xc7, 0xc0] => Some(7),
        // With this prefix the destination would be `r8d`.
        [.., 0x41, 0xb8] => None,
        // These would be the displacement and the operand of an instruction on memory.
        [.., 0x69 | 0x81 | 0xc7 | 0xf7, 0x40..=0x7f, 0xb8] => None,
        [.., 0x69 | 0x81 | 0xc7 | 0xf7, 0x44 | 0x7c, _, 0xb8] => None,
        [.., 0xb8] => Some(5),
        _ => None,
    }
}

/// Whether anything in `bytes` could be a jump to the offset `target`.
pub fn is_jumped_to(bytes: &[u8], target: i64) -> bool {
    (0..bytes.len()).any(|offset| {
        let (length, distance) = match bytes[offset..] {
            [0x70..=0x7f | 0xeb, distance, ..] => (2, i64::from(distance as i8)),
            [0xe9, a, b, c, d, ..] => (5, i32::from_le_bytes([a, b, c, d]).into()),
            [0x0f, 0x80..=0x8f, a, b, c, d, ..] => (6, i32::from_le_bytes([a, b, c, d]).into()),
            _ => return false,
        };
        offset as i64 + length + distance == target
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CARRY: u64 = 1;
    const ZERO: u64 = 0x40;
    const DIRECTION: u64 = 0x400;

    /// The carry and zero flags after `code`, and how far it moves on.
    fn compare(code: &[u8], rax: i64) -> (u64, u64) {
        let (mut flags, mut rip) = (DIRECTION | ZERO | CARRY, 0);
        Tail::decode(code)
            .unwrap()
            .run(rax as u64, &mut flags, &mut rip);
        assert_ne!(flags & DIRECTION, 0);
        (flags & (CARRY | ZERO), rip)
    }

    #[test]
    fn a_wide_comparison_extends_the_sign_of_its_operand() {
        let code = [0x48, 0x3d, 0x00, 0xf0, 0xff, 0xff]; // cmp rax, -4096
        assert_eq!(compare(&code, -4096), (ZERO, 6));
        assert_eq!(compare(&code, -1), (0, 6));
        assert_eq!(compare(&code, 0xffff_f000), (CARRY, 6));
    }

    #[test]
    fn a_narrow_comparison_ignores_the_high_half() {
        let code = [0x3d, 0x00, 0xf0, 0xff, 0xff]; // cmp eax, -4096
        assert_eq!(compare(&code, 0x7_ffff_f000), (ZERO, 5));
        assert_eq!(compare(&code, 1), (CARRY, 5));
    }

    #[test]
    fn anything_else_is_left_to_the_target() {
        assert!(Tail::decode(&[0x48, 0x3d, 0, 0, 0]).is_none());
        assert!(Tail::decode(&[0x48, 0x83, 0xf8, 0xff, 0, 0]).is_none());
        let (mut flags, mut rip) = (ZERO, 9);
        Tail::default().run(1, &mut flags, &mut rip);
        assert_eq!((flags, rip), (ZERO, 9));
    }

    #[test]
    fn only_a_load_of_this_number_into_rax_is_found() {
        let length =
            |opcode: &[u8], number| number_load(&[opcode, &[39, 0, 0, 0]].concat(), number);
        assert_eq!(length(&[0x90, 0xb8], 39), Some(5)); // mov eax
        assert_eq!(length(&[0x48, 0xc7, 0xc0], 39), Some(7)); // mov rax
        assert_eq!(length(&[0x90, 0xb8], 40), None);
        assert_eq!(length(&[0x41, 0xb8], 39), None); // mov r8d
        assert_eq!(length(&[0xc7, 0x45, 0xb8], 39), None); // mov [rbp - 0x48]
        assert_eq!(length(&[0xc7, 0x44, 0x24, 0xb8], 39), None); // mov [rsp - 0x48]
        assert_eq!(length(&[], 39), None);
    }

    #[test]
    fn jumps_of_each_length_are_followed_in_both_directions() {
        let targets = |jump: &[u8]| -> Vec<i64> {
            let code = [&[0x90; 8], jump, &[0x90; 8]].concat();
            (0..code.len() as i64)
                .filter(|&target| is_jumped_to(&code, target))
                .collect()
        };
        assert_eq!(targets(&[0xeb, 3]), [13]);
        assert_eq!(targets(&[0x75, 0xfa]), [4]);
        assert_eq!(targets(&[0xe9, 0xf4, 0xff, 0xff, 0xff]), [1]);
        assert_eq!(targets(&[0x0f, 0x84, 2, 0, 0, 0]), [16]);
        assert_eq!(targets(&[0x0f, 0x05]), []);
    }
}
