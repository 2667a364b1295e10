use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use enclavelab_events::{Call, Event, Sysno, Timing};

use crate::codec::Decoder;
use crate::{Error, FORMAT, HEADER_BYTES, MAGIC, Summary, TRAILER_BYTES};
use crate::{MAX_BLOCK_FRAME_BYTES, MAX_SUMMARY_BYTES, Samples, Stacks, stacks};

/// Linux moves under 2 GiB in a message (`MAX_RW_COUNT`), and 1,024 of them in a call (`UIO_MAXIOV`).
const MOST_BYTES_MOVED: u64 = 1 << 41;

/// Streams a profile's events. Every thread, process, path and `after` in them is in range.
pub struct Reader<R = File> {
    input: R,
    summary: Arc<Summary>,
    block: Decoder,
    left_in_block: u32,
    events_read: u64,
    threads_started: u32,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(File::open(path)?)
    }
}

impl<R: Read + Seek> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, Error> {
        let mut header = Vec::new();
        input.rewind()?;
        input
            .by_ref()
            .take(MAGIC.len() as u64)
            .read_to_end(&mut header)?;
        if !MAGIC.starts_with(&header) {
            return Err(Error::Foreign);
        }
        let format = u32::from_le_bytes(array(&mut input)?);
        if format > FORMAT {
            let release = release(&mut input);
            return Err(Error::Newer { format, release });
        }
        let summary = decoded(stored_summary(&mut input)?)?;
        input.seek(SeekFrom::Start(HEADER_BYTES))?;
        Ok(Self {
            input,
            summary,
            block: Decoder::default(),
            left_in_block: 0,
            events_read: 0,
            threads_started: 0,
        })
    }

    pub fn summary(&self) -> &Arc<Summary> {
        &self.summary
    }

    /// Events read so far, which is the index of the next.
    pub fn events_read(&self) -> u64 {
        self.events_read
    }

    /// Goes back to the first event.
    pub fn rewind(&mut self) -> Result<(), Error> {
        self.input.seek(SeekFrom::Start(HEADER_BYTES))?;
        (self.left_in_block, self.events_read, self.threads_started) = (0, 0, 0);
        Ok(())
    }

    /// The table of stacks and the samples, if the profile has them. Every index in them is in range.
    pub fn stacks(&mut self) -> Result<Option<(Stacks, Samples)>, Error> {
        let Some(offset) = self.summary.stacks_at else {
            return Ok(None);
        };
        let position = self.input.stream_position()?;
        if offset >= self.input.seek(SeekFrom::End(0))? {
            return Err(Error::Damaged("the stacks are missing"));
        }
        self.input.seek(SeekFrom::Start(offset))?;
        let table = serde_json::from_slice(&frame(&mut self.input, MAX_SUMMARY_BYTES)?);
        let table = (table.ok().filter(Stacks::in_range))
            .ok_or(Error::Damaged("the table of stacks is not valid"))?;
        let samples = frame(&mut self.input, MAX_SUMMARY_BYTES)?;
        let samples = stacks::decode(&samples, self.summary.events, table.stacks.len())
            .ok_or(Error::Damaged("a sample of a stack is not valid"))?;
        self.input.seek(SeekFrom::Start(position))?;
        Ok(Some((table, samples)))
    }

    /// The next event, or `None` after the last.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event>, Error> {
        if self.events_read == self.summary.events {
            return Ok(None);
        }
        while self.left_in_block == 0 {
            self.start_block()?;
        }
        let event = self
            .block
            .event()
            .ok_or(Error::Damaged("an event is not valid"))?;
        if !self.in_range(&event) {
            return Err(Error::Damaged(
                "an event refers to something that is not there",
            ));
        }
        if let Event::Call { call, .. } = &event
            && call.bytes > MOST_BYTES_MOVED
            && moves_bytes(call)
        {
            return Err(Error::Damaged("a call moves more bytes than any can"));
        }
        self.threads_started += u32::from(matches!(event, Event::ThreadStart { .. }));
        self.left_in_block -= 1;
        self.events_read += 1;
        Ok(Some(event))
    }

    /// A quicker [`Reader::next_event`] for nearly all calls, with their thread. After `None`,
    /// nothing has been read, and that is to be asked.
    #[inline(always)]
    pub fn next_call(&mut self) -> Option<(u32, Call, Timing)> {
        if self.left_in_block == 0 || self.events_read == self.summary.events {
            return None;
        }
        let found = self.block.call(|thread, call, timing| {
            thread < self.threads_started
                && is_named(call, &self.summary)
                && timing.after <= self.events_read
                && call.bytes <= MOST_BYTES_MOVED
        })?;
        self.left_in_block -= 1;
        self.events_read += 1;
        Some(found)
    }

    #[cold]
    fn start_block(&mut self) -> Result<(), Error> {
        self.left_in_block = u32::from_le_bytes(array(&mut self.input)?);
        let shapes = frame(&mut self.input, MAX_BLOCK_FRAME_BYTES)?;
        self.block = Decoder::new(shapes, frame(&mut self.input, MAX_BLOCK_FRAME_BYTES)?);
        Ok(())
    }

    #[inline(always)]
    fn in_range(&self, event: &Event) -> bool {
        let started = |thread: &u32| *thread < self.threads_started;
        match event {
            Event::Call {
                thread,
                call,
                timing,
            } => {
                started(thread) && is_named(call, &self.summary) && timing.after <= self.events_read
            }
            Event::ThreadStart {
                thread,
                process,
                after,
            } => {
                *thread == self.threads_started
                    && *thread < self.summary.threads
                    && (*process as usize) < self.summary.processes.len()
                    && *after <= self.events_read
            }
            Event::ThreadEnd { thread }
            | Event::Compute { thread, .. }
            | Event::Pages { thread, .. } => started(thread),
            Event::WindowStart | Event::WindowEnd => true,
        }
    }
}

#[inline(always)]
fn is_named(call: &Call, summary: &Summary) -> bool {
    (call.object.path.max(call.other.path) as usize) < summary.files.len().max(1)
}

/// Other calls give the size of a file or of a range of addresses, which can be anything.
#[cold]
fn moves_bytes(call: &Call) -> bool {
    use Sysno::*;
    #[rustfmt::skip]
    const MOVING: &[Sysno] = &[
        read, readv, pread64, preadv, preadv2, recvfrom, recvmsg, recvmmsg,
        write, writev, pwrite64, pwritev, pwritev2, sendto, sendmsg, sendmmsg,
        sendfile, splice, getdents, getdents64, getrandom,
    ];
    call.sysno().is_some_and(|sysno| MOVING.contains(&sysno))
}

/// The summary that was decoded last, with its stored bytes. Every replay opens its profile again.
static LAST_SUMMARY: Mutex<Option<(Vec<u8>, Arc<Summary>)>> = Mutex::new(None);

fn decoded(stored: Vec<u8>) -> Result<Arc<Summary>, Error> {
    let mut last = LAST_SUMMARY.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, summary)) = last.as_ref().filter(|(bytes, _)| *bytes == stored) {
        return Ok(summary.clone());
    }
    let summary: Summary = serde_json::from_slice(&summary_text(&stored)?)
        .map_err(|_| Error::Damaged("the summary is not valid"))?;
    if !summary.in_range() {
        return Err(Error::Damaged(
            "the summary refers to something that is not there",
        ));
    }
    Ok(last.insert((stored, Arc::new(summary))).1.clone())
}

fn summary_text(mut stored: &[u8]) -> Result<Vec<u8>, Error> {
    frame(&mut stored, MAX_SUMMARY_BYTES)
}

/// The summary's frame, with its length.
fn stored_summary(input: &mut (impl Read + Seek)) -> Result<Vec<u8>, Error> {
    let trailer = input.seek(SeekFrom::End(0))?.saturating_sub(TRAILER_BYTES);
    input.seek(SeekFrom::Start(trailer))?;
    let offset = u64::from_le_bytes(array(input)?);
    if array(input)? != *MAGIC {
        return Err(Error::Truncated);
    }
    if offset > trailer {
        return Err(Error::Damaged("the summary is missing"));
    }
    input.seek(SeekFrom::Start(offset))?;
    let length = array(input)?;
    let mut stored = length.to_vec();
    (input.take(u32::from_le_bytes(length).into())).read_to_end(&mut stored)?;
    Ok(stored)
}

/// The release that wrote a profile of any format.
fn release(input: &mut (impl Read + Seek)) -> Option<String> {
    let text = summary_text(&stored_summary(input).ok()?).ok()?;
    let summary: serde_json::Value = serde_json::from_slice(&text).ok()?;
    summary["run"]["release"].as_str().map(str::to_owned)
}

fn array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    input
        .read_exact(&mut bytes)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::Truncated,
            _ => error.into(),
        })?;
    Ok(bytes)
}

fn frame(input: &mut impl Read, most: u64) -> Result<Vec<u8>, Error> {
    let length = u32::from_le_bytes(array(input)?);
    let mut bytes = Vec::new();
    zstd::Decoder::new(input.take(length.into()))?
        .take(most)
        .read_to_end(&mut bytes)
        .map_err(|_| Error::Damaged("a checksum does not match"))?;
    Ok(bytes)
}
