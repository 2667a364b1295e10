//! Names the Python frames that the interposer copied, and says where they go among the native ones.
//!
//! A version that is not known, a pre-release and a free-threaded build give native frames only,
//! with a note. An interpreter that does not export its symbols, such as a fully static one, is not
//! noticed, and so gets no note. A sample keeps its innermost 256 Python frames at most, and fewer if
//! their names and line tables exceed 16 KiB. A frame that is several hundred lines into one
//! function may therefore have no line.

mod lines;
mod own;

use std::collections::BTreeMap;

use enclavelab_interposer_logic::python::message::{self, Code, Header, Item, Reading, Text};

use crate::{Frame, Language};

/// The Python frames of one sample.
pub struct Stack {
    /// An address in the interpreter's code.
    pub interpreter: u64,
    /// Innermost first, each with an address in the native frame that runs it. That is unknown for the
    /// last few frames of a stack that was cut short.
    frames: Vec<(Frame, Option<u64>)>,
}

pub enum Merged<T> {
    Native(T),
    Python(Frame),
}

/// What was last seen of each interpreter, by its address. An earlier sample may have caught it half loaded.
#[derive(Default)]
pub struct Interpreters(BTreeMap<u64, Header>);

impl Interpreters {
    /// `None` if the sample has no Python frames.
    pub fn read(&mut self, mut bytes: &[u8]) -> Option<Stack> {
        let header = message::header(&mut bytes)?;
        self.0.insert(header.address, header);
        let (mut frames, mut placed) = (Vec::new(), 0);
        while let Some(item) = message::item(&mut bytes) {
            match item {
                Item::Frame(code) => frames.push((frame(&code), None)),
                Item::Entry(address) => {
                    frames[placed..]
                        .iter_mut()
                        .for_each(|frame| frame.1 = Some(address));
                    placed = frames.len();
                }
            }
        }
        let mut caller_is_own = true;
        for (frame, _) in frames.iter_mut().rev() {
            frame.own = own::is_own(&frame.name, &frame.file, caller_is_own);
            caller_is_own = frame.own;
        }
        let interpreter = header.address;
        (!frames.is_empty()).then_some(Stack {
            interpreter,
            frames,
        })
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.0.values().filter_map(|header| {
            let [major, minor, ..] = header.version.to_be_bytes();
            let which = match header.reading {
                Reading::Known => return None,
                Reading::UnknownVersion if major == 0 => "a Python older than 3.11".into(),
                Reading::UnknownVersion => format!("this release of Python {major}.{minor}"),
                Reading::UnknownBuild => format!("this build of Python {major}.{minor}"),
            };
            Some(format!(
                "Stacks show no Python functions for {which}. \
                 To see them, use CPython 3.11 to 3.14 without free threading."
            ))
        })
    }
}

impl Stack {
    /// Puts the frames in place of the interpreter's own. `native` gives each native frame, innermost
    /// first, with its stack pointer and whether it is the interpreter's.
    pub fn merge<T>(self, native: impl Iterator<Item = (T, u64, bool)>) -> Vec<Merged<T>> {
        let (mut merged, mut python) = (Vec::new(), self.frames.into_iter().peekable());
        for (frame, sp, is_interpreters) in native {
            while let Some((frame, _)) = python.next_if(|(_, at)| at.is_some_and(|at| at < sp)) {
                merged.push(Merged::Python(frame));
            }
            if !is_interpreters {
                merged.push(Merged::Native(frame));
            } else if matches!(python.peek(), Some((_, None))) {
                break;
            }
        }
        merged.extend(python.map(|(frame, _)| Merged::Python(frame)));
        merged
    }
}

fn frame(code: &Code) -> Frame {
    Frame {
        name: string(code.name),
        file: string(code.file),
        line: lines::line(code.line_table, code.first_line, code.instruction).unwrap_or(0),
        language: Language::Python,
        ..Frame::default()
    }
}

fn string(text: Text) -> String {
    let character = |bytes: &[u8]| {
        let point = (bytes.iter()).rfold(0, |point, &byte| point << 8 | u32::from(byte));
        char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    text.bytes.chunks_exact(text.width).map(character).collect()
}
