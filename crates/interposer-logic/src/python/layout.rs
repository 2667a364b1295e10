//! Where each version of CPython keeps what is read, on x86-64.
//!
//! The offsets are those of the headers in `Include/internal` and `Include/cpython`. From 3.13 the
//! interpreter publishes its own in `_Py_DebugOffsets`, but that table's layout still varies.

use super::message::Reading;
use super::walk::{Interpreter, Memory};

/// `ob_type`, of any object.
pub const OBJECT_TYPE: u64 = 8;
/// A string's `length`, and the `ob_size` of `bytes`.
pub const LENGTH: u64 = 16;
/// A string's `state`.
pub const STRING_STATE: u64 = 32;
/// `ob_sval`, of `bytes`.
pub const BYTES_DATA: u64 = 32;
/// A type's `tp_basicsize`.
const BASIC_SIZE: u64 = 32;
/// `_PyInterpreterFrame.is_entry` and `_PyCFrame.previous`, in 3.11.
pub const IS_ENTRY: u64 = 68;
pub const PREVIOUS_C_FRAME: u64 = 16;
/// The least `owner` of a frame that lies on the native stack and runs no code, from 3.12.
pub const OWNED_BY_NATIVE_STACK: u8 = 3;

/// The low byte of the version of a release that is not an alpha, a beta or a candidate.
const FINAL: u32 = 0xf0;
const COOKIE: u64 = u64::from_le_bytes(*b"xdebugpy");

pub struct Layout {
    pub first_interpreter: u64,
    pub next_interpreter: u64,
    pub first_thread: u64,
    pub next_thread: u64,
    pub thread_id: u64,
    /// The thread's `current_frame`, or before 3.13 its `cframe`.
    pub current: u64,
    /// Before 3.13, the `current_frame` of that.
    pub in_c_frame: Option<u64>,
    /// In 3.11 a flag marks the frame that native code called. Later, an extra frame follows it.
    pub flags_entries: bool,
    pub code: u64,
    pub previous: u64,
    pub instruction: u64,
    pub owner: u64,
    pub file: u64,
    pub name: u64,
    pub line_table: u64,
    pub first_line: u64,
    pub bytecode: u64,
    /// Where the characters of a compact string begin: an ASCII one, and any other.
    pub characters: [u64; 2],
}

const PYTHON_3_11: Layout = Layout {
    first_interpreter: 40,
    next_interpreter: 0,
    first_thread: 16,
    next_thread: 8,
    thread_id: 152,
    current: 56,
    in_c_frame: Some(8),
    flags_entries: true,
    code: 32,
    previous: 48,
    instruction: 56,
    owner: 69,
    file: 112,
    name: 128,
    line_table: 136,
    first_line: 72,
    bytecode: 184,
    characters: [48, 72],
};

const PYTHON_3_12: Layout = Layout {
    first_thread: 72,
    thread_id: 136,
    in_c_frame: Some(0),
    flags_entries: false,
    code: 0,
    previous: 8,
    owner: 70,
    first_line: 68,
    bytecode: 192,
    characters: [40, 56],
    ..PYTHON_3_11
};

/// Where `_Py_DebugOffsets` has its sections for the interpreter, a thread, a frame and code.
const SECTIONS_3_13: [usize; 4] = [48, 152, 224, 272];
const SECTIONS_3_14: [usize; 4] = [48, 176, 248, 312];

impl Layout {
    pub fn of(
        memory: &impl Memory,
        interpreter: &Interpreter,
        version: u32,
    ) -> Result<Self, Reading> {
        let layout = match (version >> 16, version & FINAL) {
            (0x030b, FINAL) => Some(PYTHON_3_11),
            (0x030c, FINAL) => Some(PYTHON_3_12),
            (0x030d, FINAL) => Self::published(memory, interpreter.runtime, SECTIONS_3_13),
            (0x030e, FINAL) => Self::published(memory, interpreter.runtime, SECTIONS_3_14),
            _ => return Err(Reading::UnknownVersion),
        };
        // A build with a longer object header, as for free threading, has another size here.
        let code_bytes = memory.word(interpreter.code_type, BASIC_SIZE);
        (layout.filter(|layout| code_bytes == Some(layout.bytecode))).ok_or(Reading::UnknownBuild)
    }

    fn published(memory: &impl Memory, runtime: u64, sections: [usize; 4]) -> Option<Self> {
        let table: [u8; 512] = memory.bytes(runtime, 0)?;
        let word = |section: usize, index: usize| {
            u64::from_le_bytes(core::array::from_fn(|at| table[section + 8 * index + at]))
        };
        let [interpreter, thread, frame, code] = sections;
        let free_threaded = word(0, 2) != 0;
        (word(0, 0) == COOKIE && !free_threaded).then(|| Self {
            first_interpreter: word(0, 5),
            next_interpreter: word(interpreter, 2),
            first_thread: word(interpreter, 3),
            next_thread: word(thread, 2),
            current: word(thread, 4),
            thread_id: word(thread, 5),
            in_c_frame: None,
            previous: word(frame, 1),
            code: word(frame, 2),
            instruction: word(frame, 3),
            owner: word(frame, 5),
            file: word(code, 1),
            name: word(code, 3),
            line_table: word(code, 4),
            first_line: word(code, 5),
            bytecode: word(code, 9),
            ..PYTHON_3_12
        })
    }
}
