//! A syscall as the interposer saw it, before its descriptors are resolved.

use enclavelab_events::varint::{self, unzigzag, zigzag};

/// Linux's `PATH_MAX`.
pub const MAX_TEXT_BYTES: usize = 4096;
pub const MAX_RECORD_BYTES: usize = (FIELDS + 4) * varint::MAX_BYTES + 2 * MAX_TEXT_BYTES;

const FIELDS: usize = 18;
/// A record is short if these hold all of it: the widths of the fields in each of two words. Such
/// a record, as most reads, writes and polls are, is written with no loop and one branch.
const SHORT_BITS: ([u32; 7], [u32; 3]) = ([1, 9, 2, 4, 16, 16, 16], [20, 20, 24]);

/// Record numbers that are not syscalls.
pub mod note {
    /// Syscall numbers are below this.
    pub const FIRST: u32 = 1024;
    /// A thread's first record. `args`: process id, thread id. `text`: for the job's first thread,
    /// the working directory.
    pub const START: u32 = FIRST;
    /// Carries only the times and the clock reads.
    pub const TICK: u32 = FIRST + 1;
    /// A sampled page was touched. It has no time of its own. `args`: one page in how many is
    /// sampled; sampled pages used since this one last was, plus 1, or 0 for no reuse to count;
    /// 1 for a first touch; sampled pages touched so far; sampled pages left open. `facts`, in
    /// the emulator: EPC faults, evictions and load-backs, in real pages. `result`: the page's
    /// number times 2, plus 1 if it continues a scan. `facts`, in a recording: as the first two
    /// `args` of a `STACK`, or 0.
    /// The last of `args` has the bits of [`visit`](crate::visit).
    pub const FAULT: u32 = FIRST + 2;
    /// The sampler stops closing pages.
    pub const REST: u32 = FIRST + 3;
    pub const RESUME: u32 = FIRST + 4;
    /// `exec` mapped part of a program. `args`: address, length, protection, offset in the file.
    /// `text`: its path.
    pub const LOADED: u32 = FIRST + 5;
    /// A descriptor arrived over a socket. `args`: its number and flags. `facts`: mode, size, and a socket's
    /// `domain << 8 | type`. `text`: its path.
    pub const RECEIVED: u32 = FIRST + 6;
    /// An `exec` that the interposer cannot follow comes next. `text`: the path.
    pub const ESCAPE: u32 = FIRST + 7;
    pub const SAMPLING_STOPPED: u32 = FIRST + 8;
    /// An empty call, to time the interposer. `args`: 1 if it trapped.
    pub const CALIBRATE: u32 = FIRST + 9;
    /// A vDSO call, where the emulator must charge each as it comes, or a stack is sampled.
    pub const CLOCK: u32 = FIRST + 10;
    /// A library defines a named symbol. It has no time of its own. `args`: the symbol; 1 if it is
    /// a function. `site`: an address in the library.
    pub const DEFINED: u32 = FIRST + 11;
    /// `args`: a [`crossing`](super::crossing); to enter, the symbol and the function's address.
    pub const ECALL: u32 = FIRST + 12;
    /// The target goes on after a fault of the sampler's. Carries only the times.
    pub const FAULTED: u32 = FIRST + 13;
    /// A visit to a sampled page that began with a read has written. It has no time of its own.
    /// `args`: the visits that it stands for, and last, as in a `FAULT`.
    pub const WRITTEN: u32 = FIRST + 14;
    /// The kernel has read from storage for the thread. It has no time of its own. `args`: bytes,
    /// and faults on mapped files that waited for them.
    pub const DISK: u32 = FIRST + 15;
    /// The stack of the next call, or of a clock read before it, was sampled. It has no time of
    /// its own. `args`: its place among the [samples](crate::samples); the events that it stands
    /// for; the call's number, or `CLOCK`.
    pub const STACK: u32 = FIRST + 16;
}

/// What a thread does at the edge of a named function.
pub mod crossing {
    pub const LEAVE: u64 = 0;
    pub const ENTER: u64 = 1;
    /// It calls one while it is inside another.
    pub const NESTED: u64 = 2;
}

/// Times are in ticks of the time-stamp counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record<'a> {
    /// A syscall number or a [`note`].
    pub number: u32,
    pub start: u64,
    pub end: u64,
    /// The arguments that the [signature](crate::signature) keeps; the rest are 0.
    pub args: [u64; 6],
    pub result: i64,
    /// The address after the syscall instruction.
    pub site: u64,
    /// What the interposer read from the target's memory or asked the kernel:
    ///
    /// | Call | Facts |
    /// |---|---|
    /// | `open` family | mode, size, flags |
    /// | `pipe`, `socketpair` | the two descriptors |
    /// | polls and `futex` | timeout (0 none, 1 zero, 2 other); for `poll` and `select`, up to four ready descriptors, each plus 1, in 16 bits each; `select`'s watched descriptors |
    /// | `clone` family | the child's stream, flags |
    /// | `bind`, `connect`, `getsockname` | the port; 1 if the address is not loopback; a UNIX socket's name is the text |
    /// | `io_submit` | bytes, the first request's descriptor, bytes to write |
    /// | `sendmsg`, `recvmsg` | iovec entries |
    /// | `sendmmsg`, `recvmmsg` | bytes |
    /// | `sendfile` | the explicit offset, plus 1 |
    /// | `ioctl` | `FIONBIO`'s value |
    /// | `getdents` | entries |
    /// | `waitid` | the child's id |
    /// | `exit`, `exit_group`, `execve` | the main stack's depth |
    pub facts: [u64; 3],
    /// vDSO calls since the previous record.
    pub clock_reads: u64,
    /// The interposer's slow paths since the previous record, as far as it could time them.
    pub overhead: u64,
    /// Signals since the previous record that only the interposer wanted.
    pub traps: u64,
    /// The thread's CPU clock at `end`, in nanoseconds, or 0 if it was not read.
    pub cpu_ns: u64,
    /// The call is known not to have slept, so any time off the processor was preemption.
    pub stayed_awake: bool,
    /// Paths, in the order of the arguments.
    pub text: [&'a [u8]; 2],
}

/// What the records of one chunk are relative to.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    time: u64,
    site: u64,
}

impl Cursor {
    /// Passes `record` to `put` in at most [`MAX_RECORD_BYTES`] bytes.
    #[inline(always)]
    pub fn encode(&mut self, record: &Record, mut put: impl FnMut(&[u8])) {
        match self.short(record) {
            Some(words) => put(&words.to_le_bytes()),
            None => self.encode_long(record, |byte| put(&[byte])),
        }
        (self.time, self.site) = (record.end, record.site);
    }

    /// Its lowest bit is set, which that of a long record never is.
    #[inline(always)]
    fn short(self, record: &Record) -> Option<u128> {
        let Record {
            args, facts, text, ..
        } = record;
        let call = [
            1,
            record.number.into(),
            facts[0],
            record.clock_reads,
            args[0],
            args[3],
            zigzag(record.result),
        ];
        let place = [
            record.start.wrapping_sub(self.time),
            record.end.wrapping_sub(record.start),
            zigzag(record.site.wrapping_sub(self.site) as i64),
        ];
        let mut left_out = args[1] | args[2] | args[4] | args[5] | facts[1] | facts[2];
        left_out |= record.overhead | record.traps | record.cpu_ns;
        left_out |= u64::from(record.stayed_awake) | (text[0].len() | text[1].len()) as u64;
        let low = pack(call, SHORT_BITS.0, &mut left_out);
        let high = pack(place, SHORT_BITS.1, &mut left_out);
        (left_out == 0).then_some(u128::from(high) << 64 | u128::from(low))
    }

    #[inline(never)]
    fn encode_long(self, record: &Record, mut put: impl FnMut(u8)) {
        let Record {
            args, facts, text, ..
        } = record;
        let fields: [u64; FIELDS] = [
            record.end.wrapping_sub(record.start),
            zigzag(record.site.wrapping_sub(self.site) as i64),
            zigzag(record.result),
            args[0],
            args[2],
            record.clock_reads,
            args[1],
            args[3],
            facts[0],
            record.overhead,
            record.cpu_ns,
            facts[1],
            (text[0].len() | text[1].len() << 16) as u64,
            record.traps,
            facts[2],
            args[4],
            args[5],
            record.stayed_awake.into(),
        ];
        varint::write(u64::from(record.number) << 1, &mut put);
        varint::write(
            zigzag(record.start.wrapping_sub(self.time) as i64),
            &mut put,
        );
        let mask = fields
            .iter()
            .rfold(0, |mask, &field| mask << 1 | u64::from(field != 0));
        varint::write(mask, &mut put);
        let mut left = mask;
        while left != 0 {
            varint::write(fields[left.trailing_zeros() as usize], &mut put);
            left &= left - 1;
        }
        text[0].iter().chain(text[1]).for_each(|&byte| put(byte));
    }

    /// Takes one record off the front of `bytes`, or `None` if they are not one.
    pub fn decode<'a>(&mut self, bytes: &mut &'a [u8]) -> Option<Record<'a>> {
        let record = match bytes.first()? & 1 {
            0 => self.decode_long(bytes)?,
            _ => self.decode_short(u128::from_le_bytes(bytes.split_off(..16)?.try_into().ok()?)),
        };
        (self.time, self.site) = (record.end, record.site);
        Some(record)
    }

    fn decode_short(self, words: u128) -> Record<'static> {
        let [_, number, fact0, clock_reads, arg0, arg3, result] =
            unpack(words as u64, SHORT_BITS.0);
        let [gap, duration, site] = unpack((words >> 64) as u64, SHORT_BITS.1);
        let start = self.time.wrapping_add(gap);
        Record {
            number: number as u32,
            start,
            end: start.wrapping_add(duration),
            args: [arg0, 0, 0, arg3, 0, 0],
            result: unzigzag(result),
            site: self.site.wrapping_add_signed(unzigzag(site)),
            facts: [fact0, 0, 0],
            clock_reads,
            ..Record::default()
        }
    }

    fn decode_long<'a>(self, bytes: &mut &'a [u8]) -> Option<Record<'a>> {
        let number = (varint::read(bytes)? >> 1) as u32;
        let start = self
            .time
            .wrapping_add_signed(unzigzag(varint::read(bytes)?));
        let mut mask = varint::read(bytes)?;
        let mut fields = [0; FIELDS];
        while mask != 0 {
            *fields.get_mut(mask.trailing_zeros() as usize)? = varint::read(bytes)?;
            mask &= mask - 1;
        }
        #[rustfmt::skip]
        let [
            duration, site, result, arg0, arg2, clock_reads, arg1, arg3, fact0, overhead, cpu_ns,
            fact1, lengths, traps, fact2, arg4, arg5, stayed_awake,
        ] = fields;
        Some(Record {
            number,
            start,
            end: start.wrapping_add(duration),
            args: [arg0, arg1, arg2, arg3, arg4, arg5],
            result: unzigzag(result),
            site: self.site.wrapping_add_signed(unzigzag(site)),
            facts: [fact0, fact1, fact2],
            clock_reads,
            overhead,
            traps,
            cpu_ns,
            stayed_awake: stayed_awake != 0,
            text: [
                bytes.split_off(..lengths as usize & 0xffff)?,
                bytes.split_off(..lengths as usize >> 16)?,
            ],
        })
    }
}

/// Joins `fields`, lowest first. Bits that do not fit are set in `left_out`.
#[inline(always)]
fn pack<const N: usize>(fields: [u64; N], widths: [u32; N], left_out: &mut u64) -> u64 {
    (0..N).rfold(0, |word, index| {
        *left_out |= fields[index] >> widths[index];
        word << widths[index] | fields[index]
    })
}

fn unpack<const N: usize>(mut word: u64, widths: [u32; N]) -> [u64; N] {
    widths.map(|width| {
        let field = word & ((1 << width) - 1);
        word >>= width;
        field
    })
}
