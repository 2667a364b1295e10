//! One look at a thread.

#[derive(Clone, Copy, Default)]
pub struct Sample<'a> {
    /// An address inside the instruction that caused the event.
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
    /// The bytes from `sp` upwards.
    pub stack: &'a [u8],
    /// The bytes from `bp` upwards, if that is on another stack, as when Go reads the clock.
    pub at_bp: &'a [u8],
    /// An interpreter's frames, as the interposer found them.
    pub interpreted: &'a [u8],
}

impl Sample<'_> {
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        let within = |start: u64, bytes: &[u8]| {
            let rest = bytes.get(address.checked_sub(start)? as usize..)?;
            Some(u64::from_le_bytes(*rest.first_chunk()?))
        };
        within(self.sp, self.stack).or_else(|| within(self.bp, self.at_bp))
    }
}

/// The registers of one frame. `ip` is inside the instruction that it is executing.
#[derive(Clone, Copy)]
pub struct Registers {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

impl Registers {
    /// The caller's, in code that keeps a frame pointer.
    pub fn by_frame_pointer(self, sample: &Sample) -> Option<Self> {
        let sp = self.bp.checked_add(16)?;
        Some(Self {
            ip: sample.word(sp - 8)?.checked_sub(1)?,
            sp,
            bp: sample.word(self.bp)?,
        })
    }
}
