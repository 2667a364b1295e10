//! Sampled call stacks: names and offsets, and never the contents of a stack.
//!
//! They are stored apart from the events, so a replay that needs none pays nothing for them.

use enclavelab_events::varint;
use serde::{Deserialize, Serialize};

/// Weights are stored in these parts of one.
const WEIGHT_UNITS: f64 = 256.0;

/// The stack at one event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// An index into [`Stacks::stacks`].
    pub stack: u32,
    /// How many events it stands for, itself included: one over its chance of being sampled.
    pub weight: f64,
    pub of: Sampled,
}

/// Which part of its event a sample was taken at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampled {
    Call,
    /// One of the clock reads in the event's work.
    ClockRead,
    /// One of the accesses of a `Pages` event.
    FirstTouch,
    Reuse {
        from_pages: u64,
        to_pages: u64,
    },
}

/// Samples with the index of each one's event, in that order.
pub type Samples = Vec<(u64, Sample)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stacks {
    pub frames: Vec<Frame>,
    /// Indices into the frames, innermost first. A stack that could not be unwound is empty.
    pub stacks: Vec<Vec<u32>>,
    /// Sentences for the user about what could not be named.
    pub notes: Vec<String>,
}

/// A line of a function, which may be an inlined one. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub name: String,
    /// The path of the executable or library.
    pub module: String,
    pub file: String,
    pub line: u32,
    /// The offset in the module.
    pub address: u64,
    pub language: Language,
    /// It is the program's own code, and not a system library, runtime or installed package.
    pub own: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Rust,
    Go,
    Python,
    Java,
    JavaScript,
    /// C, C++ and any other.
    #[default]
    #[serde(other)]
    Native,
}

impl Stacks {
    pub(crate) fn in_range(&self) -> bool {
        (self.stacks.iter().flatten()).all(|&frame| (frame as usize) < self.frames.len())
    }
}

/// Each sample is the events since the one before, its stack, weight and kind, and a reuse's bounds.
pub(crate) fn encode(samples: impl Iterator<Item = (u64, Sample)>) -> Vec<u8> {
    let (mut bytes, mut previous) = (Vec::new(), 0);
    for (event, sample) in samples {
        let weight = (sample.weight.max(1.0) * WEIGHT_UNITS).round() as u64;
        let kind: &[u64] = match sample.of {
            Sampled::Call => &[0],
            Sampled::ClockRead => &[1],
            Sampled::FirstTouch => &[2],
            Sampled::Reuse {
                from_pages,
                to_pages,
            } => &[3, from_pages, to_pages.max(from_pages)],
        };
        for &value in [event - previous, sample.stack.into(), weight]
            .iter()
            .chain(kind)
        {
            varint::write(value, |byte| bytes.push(byte));
        }
        previous = event;
    }
    bytes
}

/// `None` unless the bytes are samples of so many events and stacks.
pub(crate) fn decode(mut bytes: &[u8], events: u64, stacks: usize) -> Option<Samples> {
    let (mut samples, mut event) = (Vec::new(), 0u64);
    while !bytes.is_empty() {
        let mut next = || varint::read(&mut bytes);
        event = event.checked_add(next()?).filter(|&event| event < events)?;
        let stack = next().filter(|&stack| stack < stacks as u64)? as u32;
        let weight = Some(next()? as f64 / WEIGHT_UNITS).filter(|&weight| weight >= 1.0)?;
        let of = match next()? {
            0 => Sampled::Call,
            1 => Sampled::ClockRead,
            2 => Sampled::FirstTouch,
            3 => {
                let from_pages = next()?;
                let to_pages = next().filter(|&to_pages| to_pages >= from_pages)?;
                Sampled::Reuse {
                    from_pages,
                    to_pages,
                }
            }
            _ => return None,
        };
        samples.push((event, Sample { stack, weight, of }));
    }
    Some(samples)
}
