//! The policies. A policy's place in the list is its number in stored results, so add at the end.
//!
//! To add one, write a file here, starting from lru.rs, and add its module and its name to the
//! lists below. It is then a value of `--paging` and of `paging_policy`, and the crate's tests run
//! their contract on it.

use alloc::boxed::Box;

use crate::Policy;

mod clock;
mod lru;
mod prefetch;

type Make = fn(u64) -> Box<dyn Policy>;

const POLICIES: &[(&str, Make)] = &[
    ("auto", make::<clock::Clock>),
    ("clock", make::<clock::Clock>),
    ("lru", make::<lru::Lru>),
    ("prefetch", make::<prefetch::Prefetch>),
];

fn make<P: Policy + 'static>(one_in: u64) -> Box<dyn Policy> {
    Box::new(P::new(one_in))
}

/// The choice of a policy, as a setting holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct PagingPolicy(u8);

impl PagingPolicy {
    /// The default. The emulator runs `clock`. A prediction runs no policy, and counts a fault
    /// whenever more than an EPC's worth of other pages was used since a page's last use.
    pub const AUTO: Self = Self(0);
    pub(crate) const LRU: Self = Self(2);

    /// By number.
    pub const NAMES: &[&str] = &{
        let (mut names, mut number) = ([""; POLICIES.len()], 0);
        while number < names.len() {
            names[number] = POLICIES[number].0;
            number += 1;
        }
        names
    };

    pub fn from_number(number: usize) -> Option<Self> {
        (number < POLICIES.len()).then_some(Self(number as u8))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::from_number(Self::NAMES.iter().position(|known| *known == name)?)
    }

    pub fn number(self) -> usize {
        self.0.into()
    }

    pub fn make(self, one_in: u64) -> Box<dyn Policy> {
        POLICIES[self.number()].1(one_in)
    }
}
