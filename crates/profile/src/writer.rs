use std::io::{self, Write};

use enclavelab_events::Event;
use zstd::bulk::Compressor;

use crate::codec::Encoder;
use crate::sharing::Sharing;
use crate::{BLOCK_EVENTS, FORMAT, HEADER_BYTES, MAGIC, Sample, Samples, Stacks, Summary, stacks};

const COMPRESSION_LEVEL: i32 = 3;

/// Writes a profile in one pass. Until [`Writer::finish`], the file reads as truncated.
pub struct Writer<W: Write> {
    frames: Frames<W>,
    encoder: Encoder,
    sharing: Sharing,
    in_block: u32,
    events: u64,
    threads: u32,
    samples: Samples,
    table: Option<Stacks>,
}

impl<W: Write> Writer<W> {
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(MAGIC)?;
        output.write_all(&FORMAT.to_le_bytes())?;
        let mut compressor = Compressor::new(COMPRESSION_LEVEL)?;
        compressor.include_checksum(true)?;
        Ok(Self {
            frames: Frames {
                output,
                compressor,
                offset: HEADER_BYTES,
            },
            encoder: Encoder::default(),
            sharing: Sharing::default(),
            in_block: 0,
            events: 0,
            threads: 0,
            samples: Vec::new(),
            table: None,
        })
    }

    /// Events pushed so far, which is the index of the next.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Durations are kept to about 5% each, and their sums more closely.
    pub fn push(&mut self, event: &Event) -> io::Result<()> {
        self.encoder.push(event);
        self.sharing.follow(event);
        self.events += 1;
        self.threads += u32::from(matches!(event, Event::ThreadStart { .. }));
        self.in_block += 1;
        if self.in_block == BLOCK_EVENTS {
            self.end_block()?;
        }
        Ok(())
    }

    /// The sample belongs to the next event that is pushed.
    pub fn sample(&mut self, sample: Sample) {
        self.samples.push((self.events, sample));
    }

    /// Gives the table that the samples refer to. Without one, the profile has no stacks.
    pub fn name_stacks(&mut self, table: Stacks) {
        self.table = Some(table);
    }

    /// Appends the summary, with its counts of events and threads, and its shared files, filled in.
    pub fn finish(mut self, mut summary: Summary) -> io::Result<W> {
        if self.in_block > 0 {
            self.end_block()?;
        }
        (summary.events, summary.threads) = (self.events, self.threads);
        summary.stacks_at = self.write_stacks()?;
        summary.shared_files = Some(self.sharing.finish());
        let summary_offset = self.frames.offset;
        self.frames.frame(&serde_json::to_vec(&summary)?)?;
        self.frames.put(&summary_offset.to_le_bytes())?;
        self.frames.put(MAGIC)?;
        self.frames.output.flush()?;
        Ok(self.frames.output)
    }

    /// Whatever a reader would refuse is left out, so that stacks never cost a recording.
    fn write_stacks(&mut self) -> io::Result<Option<u64>> {
        let Some(table) = self.table.take().filter(Stacks::in_range) else {
            return Ok(None);
        };
        let valid = self.samples.iter().copied().filter(|(event, sample)| {
            *event < self.events
                && (sample.stack as usize) < table.stacks.len()
                && sample.weight.is_finite()
        });
        let (offset, samples) = (self.frames.offset, stacks::encode(valid));
        self.frames.frame(&serde_json::to_vec(&table)?)?;
        self.frames.frame(&samples)?;
        Ok(Some(offset))
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.frames.put(&self.in_block.to_le_bytes())?;
        self.frames.frame(&self.encoder.shapes)?;
        self.frames.frame(&self.encoder.times)?;
        self.encoder.start_block();
        self.in_block = 0;
        Ok(())
    }
}

struct Frames<W> {
    output: W,
    compressor: Compressor<'static>,
    offset: u64,
}

impl<W: Write> Frames<W> {
    fn frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        let compressed = self.compressor.compress(bytes)?;
        self.put(&(compressed.len() as u32).to_le_bytes())?;
        self.put(&compressed)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.output.write_all(bytes)
    }
}
