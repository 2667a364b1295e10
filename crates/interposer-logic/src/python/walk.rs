//! Finding the calling thread's state, and following its frames.
//!
//! A syscall is made without the interpreter's lock, so other threads run meanwhile. They cannot change
//! this thread's frames, but can free a state in the list, so no pointer is trusted and every walk has a limit.

use core::cell::Cell;
use core::iter::successors;

use super::layout::{self, Layout};
use super::message::{ENTRY, FRAME, Reading, Writer};

const MOST_INTERPRETERS: usize = 64;
const MOST_THREADS: usize = 4096;
const MOST_FRAMES: usize = 256;
const MOST_CHARACTERS: u64 = 1024;
const TABLE_STEP_BYTES: usize = 256;
/// A long line table leaves this much room for the names of the frames outside it.
const RESERVED_BYTES: usize = 1024;
/// From 3.14, the low bits of a frame's pointer to its code say how it is counted.
const TAG_BITS: u64 = 3;

/// The target's memory, in which any address may be bad.
pub trait Memory {
    fn read(&self, to: &mut [u8], from: u64) -> Option<()>;

    fn bytes<const N: usize>(&self, base: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(&mut bytes, base.wrapping_add(offset))?;
        Some(bytes)
    }

    fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.bytes(base, offset).map(u64::from_le_bytes)
    }

    fn pointer(&self, base: u64, offset: u64) -> Option<u64> {
        self.word(base, offset).filter(|&pointer| pointer != 0)
    }
}

/// The addresses of an interpreter's symbols. One that it lacks is 0.
pub struct Interpreter {
    pub evaluator: u64,
    pub code_type: u64,
    pub runtime: u64,
    pub version: u64,
}

impl Interpreter {
    /// In the order of the fields. Every CPython has the first.
    pub const SYMBOLS: [&[u8]; 4] = [
        b"PyEval_EvalCode",
        b"PyCode_Type",
        b"_PyRuntime",
        b"Py_Version",
    ];
}

/// Writes a [message](super::message) with the frames of the thread whose `pthread_self` is `thread`, and
/// gives its length. `state` remembers where the thread's state was last found, and may hold anything.
pub fn copy(
    memory: &impl Memory,
    interpreter: &Interpreter,
    thread: u64,
    state: &Cell<u64>,
    buffer: &mut [u8],
) -> usize {
    let has_version = interpreter.version != 0;
    let version = has_version.then(|| memory.word(interpreter.version, 0));
    let version = version.flatten().unwrap_or(0);
    let layout = Layout::of(memory, interpreter, version as u32);
    let reading = *layout.as_ref().err().unwrap_or(&Reading::Known);
    let mut writer = Writer { buffer, used: 0 };
    if (writer.numbers(&[reading as u64, version, interpreter.evaluator])).is_some()
        && let Ok(layout) = layout
    {
        let walk = Walk {
            memory,
            interpreter,
            layout,
        };
        walk.frames(thread, state, &mut writer);
    }
    writer.used
}

struct Walk<'a, M> {
    memory: &'a M,
    interpreter: &'a Interpreter,
    layout: Layout,
}

impl<M: Memory> Walk<'_, M> {
    fn list(&self, holder: u64, first: u64, next: u64) -> impl Iterator<Item = u64> {
        let first = self.memory.pointer(holder, first);
        successors(first, move |&item| self.memory.pointer(item, next))
    }

    /// The state's `current` field and its innermost frame, if it is this thread's and runs any code.
    fn innermost(&self, state: u64, thread: u64) -> Option<(u64, u64)> {
        let Self { memory, layout, .. } = self;
        (state != 0 && memory.word(state, layout.thread_id)? == thread).then_some(())?;
        let current = memory.pointer(state, layout.current)?;
        match layout.in_c_frame {
            Some(offset) => Some((current, memory.pointer(current, offset)?)),
            None => Some((current, current)),
        }
    }

    fn search(&self, thread: u64, remembered: &Cell<u64>) -> Option<(u64, u64)> {
        let (layout, runtime) = (&self.layout, self.interpreter.runtime);
        self.list(runtime, layout.first_interpreter, layout.next_interpreter)
            .take(MOST_INTERPRETERS)
            .flat_map(|one| self.list(one, layout.first_thread, layout.next_thread))
            .take(MOST_THREADS)
            .find_map(|state| (self.innermost(state, thread)).inspect(|_| remembered.set(state)))
    }

    /// Stops at the outermost frame, at one that makes no sense, or when there is no more room.
    fn frames(&self, thread: u64, state: &Cell<u64>, writer: &mut Writer) -> Option<()> {
        let Self { memory, layout, .. } = self;
        let (mut c_frame, mut frame) =
            (self.innermost(state.get(), thread)).or_else(|| self.search(thread, state))?;
        for _ in 0..MOST_FRAMES {
            let [owner] = memory.bytes(frame, layout.owner)?;
            let before = writer.used;
            if owner >= layout::OWNED_BY_NATIVE_STACK {
                writer.numbers(&[ENTRY, frame])?;
            } else if self.frame(frame, writer).is_none() {
                writer.used = before;
                return None;
            }
            if layout.flags_entries && memory.bytes(frame, layout::IS_ENTRY)? != [0] {
                writer.numbers(&[ENTRY, c_frame])?;
                c_frame = memory.pointer(c_frame, layout::PREVIOUS_C_FRAME)?;
            }
            frame = memory.pointer(frame, layout.previous)?;
        }
        Some(())
    }

    fn frame(&self, frame: u64, writer: &mut Writer) -> Option<()> {
        let Self { memory, layout, .. } = self;
        let code = memory.pointer(frame, layout.code)? & !TAG_BITS;
        (memory.word(code, layout::OBJECT_TYPE)? == self.interpreter.code_type).then_some(())?;
        let first_line = u32::from_le_bytes(memory.bytes(code, layout.first_line)?);
        let name = memory.pointer(code, layout.name)?;
        let file = memory.pointer(code, layout.file)?;
        // From 3.13 the interpreter puts a frame of its own around `__init__`.
        if first_line == 0 && name == file {
            return Some(());
        }
        // A frame that has not begun points just before its code.
        let instruction = (memory.word(frame, layout.instruction)?)
            .saturating_sub(code.wrapping_add(layout.bytecode))
            / 2;
        writer.numbers(&[FRAME, first_line.into(), instruction])?;
        self.text(name, writer)?;
        self.text(file, writer)?;
        let table = memory.pointer(code, layout.line_table)?;
        writer.counted(|room| self.line_table(table, instruction, room))
    }

    fn text(&self, string: u64, writer: &mut Writer) -> Option<()> {
        let [state] = self.memory.bytes(string, layout::STRING_STATE)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        (is_compact && matches!(width, 1 | 2 | 4)).then_some(())?;
        let length = (self.memory.word(string, layout::LENGTH)?).min(MOST_CHARACTERS);
        let bytes = length as usize * usize::from(width);
        let start = string.wrapping_add(self.layout.characters[usize::from(!is_ascii)]);
        writer.numbers(&[width.into()])?;
        writer.counted(|room| (self.memory.read(room.get_mut(..bytes)?, start)).map(|()| bytes))
    }

    /// Copies the table until it has covered `instruction`, or nothing if that does not fit.
    fn line_table(&self, table: u64, instruction: u64, room: &mut [u8]) -> Option<usize> {
        let length = self.memory.word(table, layout::LENGTH)? as usize;
        let most = length.min(room.len().saturating_sub(RESERVED_BYTES));
        let (mut copied, mut covered) = (0, 0);
        for part in room[..most].chunks_mut(TABLE_STEP_BYTES) {
            (self.memory).read(part, table.wrapping_add(layout::BYTES_DATA + copied as u64))?;
            for byte in part {
                // Only an entry's first byte has its top bit set, and it counts the instructions.
                if *byte >= 0x80 {
                    if covered > instruction {
                        return Some(copied);
                    }
                    covered += u64::from(*byte & 7) + 1;
                }
                copied += 1;
            }
        }
        Some(if copied == length { copied } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::message;
    use super::*;

    /// Passes for a pointer, a thread's id, the code type, a size and a string's state.
    const PLAUSIBLE: u64 = 0x168;
    const INTERPRETER: Interpreter = Interpreter {
        evaluator: 1,
        code_type: PLAUSIBLE,
        runtime: PLAUSIBLE,
        version: 8,
    };

    /// A 3.11 whose every word is plausible, but for those of some reads.
    struct Damaged {
        damage: Vec<Option<Option<u64>>>,
        reads: Cell<usize>,
    }

    impl Memory for Damaged {
        fn read(&self, to: &mut [u8], from: u64) -> Option<()> {
            let word = match self.reads.replace(self.reads.get() + 1) {
                0 => 0x030b_00f0,
                1 => 184,
                read => self.damage[read % self.damage.len()].unwrap_or(Some(PLAUSIBLE))?,
            };
            let is_owner = from == PLAUSIBLE + 69;
            let bytes = if is_owner { [0; 8] } else { word.to_le_bytes() };
            (to.iter_mut().zip(bytes.iter().cycle())).for_each(|(to, from)| *to = *from);
            Some(())
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_memory_gives_a_whole_message(
            damage in vec(prop::option::weighted(0.03, any::<Option<u64>>()), 1..200),
            room in 30..8000usize,
        ) {
            let (memory, mut buffer) = (Damaged { damage, reads: Cell::new(0) }, vec![0; room]);
            let used = copy(&memory, &INTERPRETER, PLAUSIBLE, &Cell::new(0), &mut buffer);
            let mut bytes = &buffer[..used];
            prop_assert_eq!(message::header(&mut bytes).unwrap().reading, Reading::Known);
            while !bytes.is_empty() {
                prop_assert!(message::item(&mut bytes).is_some());
            }
        }
    }
}
