//! Why an enclave takes longer, and time summed by cause.

use core::ops::{Add, AddAssign, Index, IndexMut, Mul};

macro_rules! causes {
    ($($variant:ident $name:literal $label:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Cause {
            $(#[doc = $label] $variant,)*
        }

        impl Cause {
            pub const COUNT: usize = [$($name),*].len();
            pub const ALL: [Cause; Self::COUNT] = [$(Cause::$variant),*];

            /// The key in result documents.
            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// A few words for a person.
            pub const fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }
        }
    };
}

causes! {
    Transitions "transitions" "leaving and re-entering the enclave",
    Copies "copies" "copying buffers across the boundary",
    FileCrypto "file_crypto" "hashing and encrypting files",
    Memory "memory" "memory encryption and access checks",
    Paging "paging" "EPC paging",
    LibraryOs "library_os" "library OS work",
    PipeCrypto "pipe_crypto" "encrypting pipes",
    Traps "traps" "trapped syscall instructions",
    ClockReads "clock_reads" "clock reads",
    Allocation "allocation" "zeroing and first use of memory",
    Edmm "edmm" "adding and removing pages (EDMM)",
    Interrupts "interrupts" "interrupts",
    Fork "fork" "building an enclave for each fork",
    HostWork "host_work" "extra work in the host kernel",
    Polling "polling" "polling and handing calls over",
    StoreBypass "store_bypass" "store bypass being disabled",
    WakeUps "wake_ups" "halting and waking idle vCPUs",
    CrossWakes "cross_wakes" "waking threads on other vCPUs",
    Timers "timers" "setting and taking timers",
    Notifications "notifications" "notifying devices",
}

/// Nanoseconds by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Costs(pub [f64; Cause::COUNT]);

impl Costs {
    #[inline]
    pub fn total(&self) -> f64 {
        // Four running sums, because one would be a chain of dependent additions.
        let mut sums = [0.0; 4];
        for (index, ns) in self.0.iter().enumerate() {
            sums[index % 4] += ns;
        }
        (sums[0] + sums[2]) + (sums[1] + sums[3])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cause, f64)> {
        Cause::ALL.into_iter().zip(self.0)
    }
}

impl Index<Cause> for Costs {
    type Output = f64;

    #[inline]
    fn index(&self, cause: Cause) -> &f64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for Costs {
    #[inline]
    fn index_mut(&mut self, cause: Cause) -> &mut f64 {
        &mut self.0[cause as usize]
    }
}

impl AddAssign<&Costs> for Costs {
    #[inline]
    fn add_assign(&mut self, other: &Costs) {
        for (sum, ns) in self.0.iter_mut().zip(&other.0) {
            *sum += ns;
        }
    }
}

impl AddAssign for Costs {
    #[inline]
    fn add_assign(&mut self, other: Costs) {
        *self += &other;
    }
}

impl Add for Costs {
    type Output = Costs;

    #[inline]
    fn add(mut self, other: Costs) -> Costs {
        self += &other;
        self
    }
}

impl Mul<f64> for Costs {
    type Output = Costs;

    #[inline]
    fn mul(self, factor: f64) -> Costs {
        Costs(self.0.map(|ns| ns * factor))
    }
}
