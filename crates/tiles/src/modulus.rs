//! Remainders that avoid dividing where they can.

#[derive(Clone, Copy)]
pub(crate) struct Modulus {
    divisor: u64,
    power_of_two: bool,
}

impl Modulus {
    pub fn new(divisor: usize) -> Modulus {
        Modulus {
            divisor: divisor as u64,
            power_of_two: divisor.is_power_of_two(),
        }
    }

    #[inline(always)]
    pub fn of(&self, value: u64) -> usize {
        if self.power_of_two {
            (value & (self.divisor - 1)) as usize
        } else {
            (value % self.divisor) as usize
        }
    }

    #[inline(always)]
    pub fn times_in(&self, value: u64) -> u64 {
        if self.power_of_two {
            value >> self.divisor.trailing_zeros()
        } else {
            value / self.divisor
        }
    }
}
