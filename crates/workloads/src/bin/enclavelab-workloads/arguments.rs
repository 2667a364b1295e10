//! A workload's `name=value` arguments.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::str::FromStr;

use crate::Result;

/// Those that have not been taken yet.
pub struct Arguments(RefCell<BTreeMap<String, String>>);

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut pairs = BTreeMap::new();
        for word in words {
            let (name, value) = word
                .split_once('=')
                .ok_or(format!("'{word}' is not of the form name=value"))?;
            pairs.insert(name.to_owned(), value.to_owned());
        }
        Ok(Self(RefCell::new(pairs)))
    }

    pub fn take<T: FromStr>(&self, name: &str, default: T) -> Result<T> {
        match self.0.borrow_mut().remove(name) {
            Some(text) => Ok(text
                .parse()
                .map_err(|_| format!("{name} cannot be '{text}'"))?),
            None => Ok(default),
        }
    }

    /// The same for a number that must not be 0.
    pub fn positive(&self, name: &str, default: usize) -> Result<usize> {
        match self.take(name, default)? {
            0 => Err(format!("{name} cannot be 0").into()),
            number => Ok(number),
        }
    }

    /// Refuses any that is left. A workload calls this before it starts.
    pub fn finish(&self) -> Result<()> {
        match self.0.borrow().keys().next() {
            Some(name) => Err(format!("there is no argument '{name}'").into()),
            None => Ok(()),
        }
    }
}
