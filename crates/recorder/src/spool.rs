//! The threads' chunks, kept in a file until the job is over.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use enclavelab_session::Cursor;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub struct Extent {
    sequence: u32,
    bytes: u32,
    offset: u64,
}

/// One thread's chunks.
#[derive(Default)]
pub struct Stream {
    /// The time of its first record.
    pub start: u64,
    /// Last first, once the spool is complete.
    pub extents: Vec<Extent>,
}

pub struct Spool {
    file: File,
    pub bytes: u64,
    streams: FxHashMap<u32, Stream>,
}

impl Spool {
    pub fn new(file: File) -> Self {
        Self {
            file,
            bytes: 0,
            streams: FxHashMap::default(),
        }
    }

    pub fn append(&mut self, stream: u32, sequence: u32, chunk: &[u8]) -> io::Result<()> {
        let Some(first) = Cursor::default().decode(&mut &*chunk) else {
            return Ok(());
        };
        self.file.write_all(chunk)?;
        let stream = self.streams.entry(stream).or_default();
        if sequence == 0 {
            stream.start = first.start;
        }
        stream.extents.push(Extent {
            sequence,
            bytes: chunk.len() as u32,
            offset: self.bytes,
        });
        self.bytes += chunk.len() as u64;
        Ok(())
    }

    /// Every stream with its number, the last to start first.
    pub fn take_streams(&mut self) -> Vec<(u32, Stream)> {
        let mut streams: Vec<_> = self.streams.drain().collect();
        streams.sort_by_key(|(number, stream)| std::cmp::Reverse((stream.start, *number)));
        for (_, stream) in &mut streams {
            stream
                .extents
                .sort_by_key(|extent| std::cmp::Reverse(extent.sequence));
        }
        streams
    }

    pub fn read(&self, extent: Extent, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(extent.bytes as usize, 0);
        self.file.read_exact_at(buffer, extent.offset)
    }
}
