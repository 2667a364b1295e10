use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use enclavelab_events::{Call, Event};

use crate::codec::Decoder;
use crate::{Error, FORMAT, HEADER_BYTES, MAGIC, MAX_FRAME_BYTES, Summary, TRAILER_BYTES};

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
            return Err(Error::Newer(format));
        }
        let trailer = input.seek(SeekFrom::End(0))?.saturating_sub(TRAILER_BYTES);
        input.seek(SeekFrom::Start(trailer))?;
        let summary_offset = u64::from_le_bytes(array(&mut input)?);
        if array(&mut input)? != *MAGIC {
            return Err(Error::Truncated);
        }
        if summary_offset > trailer {
            return Err(Error::Damaged("the summary is missing"));
        }
        input.seek(SeekFrom::Start(summary_offset))?;
        let summary = serde_json::from_slice(&frame(&mut input)?)
            .map_err(|_| Error::Damaged("the summary is not valid"))?;
        input.seek(SeekFrom::Start(HEADER_BYTES))?;
        Ok(Self {
            input,
            summary: Arc::new(summary),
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
        self.threads_started += u32::from(matches!(event, Event::ThreadStart { .. }));
        self.left_in_block -= 1;
        self.events_read += 1;
        Ok(Some(event))
    }

    #[cold]
    fn start_block(&mut self) -> Result<(), Error> {
        self.left_in_block = u32::from_le_bytes(array(&mut self.input)?);
        self.block = Decoder::new(frame(&mut self.input)?, frame(&mut self.input)?);
        Ok(())
    }

    #[inline(always)]
    fn in_range(&self, event: &Event) -> bool {
        let started = |thread: &u32| *thread < self.threads_started;
        let named = |Call { object, other, .. }: &Call| {
            (object.path.max(other.path) as usize) < self.summary.files.len().max(1)
        };
        match event {
            Event::Call {
                thread,
                call,
                timing,
            } => started(thread) && named(call) && timing.after <= self.events_read,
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

fn frame(input: &mut impl Read) -> Result<Vec<u8>, Error> {
    let length = u32::from_le_bytes(array(input)?);
    let mut bytes = Vec::new();
    zstd::Decoder::new(input.take(length.into()))?
        .take(MAX_FRAME_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|_| Error::Damaged("a checksum does not match"))?;
    Ok(bytes)
}
