//! Refusing an impossible setting.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// An impossible setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} {problem}")]
pub struct Error {
    /// As in the chip's file, such as `l2.ways`.
    pub key: String,
    /// The rest of a sentence that begins with the key.
    pub problem: String,
}

pub(crate) fn refuse<T>(key: &str, problem: String) -> Result<T, Error> {
    let key = key.to_owned();
    Err(Error { key, problem })
}

/// Refuses a value that is outside `range`, or is not a number.
pub fn within<T>(key: &str, value: T, range: RangeInclusive<T>) -> Result<(), Error>
where
    T: PartialOrd + Display,
{
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    refuse(key, format!("is {value}, but must be from {low} to {high}"))
}
