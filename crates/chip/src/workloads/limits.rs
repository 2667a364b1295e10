//! The ranges of the workloads' settings. They keep every address and count within 64 bits, and
//! a worker's buffers within its half of its region.

use std::fmt::Display;
use std::ops::RangeInclusive;

use enclavelab_tiles::within;

use crate::Error;
use crate::program::INSTRUCTION_BYTES;

const MOST_BYTES: u64 = 1 << 26;
const MOST_COUNT: u64 = 1_000_000_000;

/// Checks the settings of the table with this name.
pub struct Limits(pub &'static str);

impl Limits {
    pub fn within<T>(&self, key: &str, value: T, range: RangeInclusive<T>) -> Result<(), Error>
    where
        T: PartialOrd + Display,
    {
        Ok(within(&format!("{}.{key}", self.0), value, range)?)
    }

    pub fn count(&self, key: &str, value: u64) -> Result<(), Error> {
        self.within(key, value, 1..=MOST_COUNT)
    }

    pub fn instructions(&self, key: &str, value: u64) -> Result<(), Error> {
        self.within(key, value, 0..=MOST_COUNT)
    }

    pub fn bytes(&self, key: &str, value: u64) -> Result<(), Error> {
        self.within(key, value, 1..=MOST_BYTES)
    }

    pub fn code(&self, key: &str, value: u64) -> Result<(), Error> {
        self.within(key, value, INSTRUCTION_BYTES..=MOST_BYTES)
    }

    pub fn scale(&self, key: &str, value: f64) -> Result<(), Error> {
        self.within(key, value, 0.0..=100.0)
    }

    pub fn share(&self, key: &str, value: f64) -> Result<(), Error> {
        self.within(key, value, 0.0..=1.0)
    }
}
