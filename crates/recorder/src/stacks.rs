//! From the interposer's copies of stacks to a profile's samples, by way of each process's mappings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use enclavelab_events::{Call, Kind, Sysno};
use enclavelab_profile::{Sample, Sampled};
use enclavelab_session::samples::{BLOCK_BYTES, Blocks};
use enclavelab_session::{Record, note};
use enclavelab_stacks::{Mapping, Unwinder};
use enclavelab_tracker::File;
use rustc_hash::FxHashMap;

use crate::Root;
use crate::pages::distances;
use crate::shared::{Clock, SharedSession};

/// A thread's samples whose events are still to be written.
#[derive(Default)]
pub struct Waiting {
    /// The `args` of its `note::STACK`s.
    announced: Vec<[u64; 3]>,
    pub pages: Vec<Sample>,
}

impl Waiting {
    pub fn announce(&mut self, record: &Record) {
        let [place, weight, number, ..] = record.args;
        self.announced.push([place, weight, number]);
    }

    #[inline]
    pub fn is_announced(&self) -> bool {
        !self.announced.is_empty()
    }
}

fn path_of(file: &File) -> &Path {
    Path::new(OsStr::from_bytes(&file.path))
}

/// A process goes by the stream of its first thread, which is known as soon as it is forked.
pub struct Stacks {
    session: Arc<SharedSession>,
    clock: Clock,
    root: Root,
    unwinder: Unwinder,
    /// The path that each process last gave to `exec`.
    executed: FxHashMap<u32, PathBuf>,
    copies: [Vec<u8>; 3],
    /// The last sample's place and stack, since one call's page accesses share theirs.
    last: (u64, Option<u32>),
}

impl Stacks {
    pub fn new(session: Arc<SharedSession>, clock: Clock, root: Root) -> Self {
        Self {
            session,
            clock,
            root,
            unwinder: Unwinder::default(),
            executed: FxHashMap::default(),
            copies: Default::default(),
            last: (0, None),
        }
    }

    fn stack_at(&mut self, process: u32, place: u64) -> Option<u32> {
        if self.last.0 != place {
            self.last = (place, self.unwind(process, place));
        }
        self.last.1
    }

    fn unwind(&mut self, process: u32, place: u64) -> Option<u32> {
        let samples = &self.session.samples;
        let sample = samples.get(place as u32)?;
        let parts: [Blocks; 3] = [sample.stack, sample.at_bp, sample.interpreted];
        for (copy, blocks) in self.copies.iter_mut().zip(parts) {
            copy.clear();
            samples.read(blocks, |bytes| copy.extend(bytes));
        }
        let from = |copy: usize, address: u64| {
            let rest = self.copies[copy].get(address as usize % BLOCK_BYTES..);
            rest.unwrap_or_default()
        };
        let sample = enclavelab_stacks::Sample {
            ip: sample.ip,
            sp: sample.sp,
            bp: sample.bp,
            stack: from(0, sample.sp),
            at_bp: from(1, sample.bp),
            interpreted: &self.copies[2],
        };
        (self.unwinder).unwind(process, &sample, &|path| self.root.host(path))
    }

    /// The samples of `record`, and of the clock reads that it counts. That of a call which was
    /// never made is dropped.
    pub fn of_record(&mut self, process: u32, waiting: &mut Waiting, number: u32) -> Vec<Sample> {
        let sample = |[place, weight, sampled]: [u64; 3]| {
            let of = match sampled as u32 {
                note::CLOCK => Sampled::ClockRead,
                sampled if sampled == number => Sampled::Call,
                _ => return None,
            };
            let (stack, weight) = (self.stack_at(process, place)?, weight as f64);
            Some(Sample { stack, weight, of })
        };
        // An `exec` or an exit is sampled beforehand, so a tick may come between it and its sample.
        let is_due = |each: &mut [u64; 3]| number < note::FIRST || each[2] as u32 == note::CLOCK;
        let due = waiting.announced.extract_if(.., is_due);
        let mut samples: Vec<_> = due.filter_map(sample).collect();
        let is_call = |sample: &Sample| matches!(sample.of, Sampled::Call);
        let call = samples.iter().copied().rfind(is_call);
        samples.retain(|sample| !is_call(sample));
        samples.extend(call);
        samples
    }

    /// For a `note::FAULT`.
    pub fn of_fault(&mut self, process: u32, record: &Record) -> Option<Sample> {
        let ([one_in, distance, first, ..], [place, weight, _]) = (record.args, record.facts);
        let (from_pages, to_pages) = distances(distance, one_in);
        Some(Sample {
            stack: self.stack_at(process, place)?,
            weight: weight as f64 * one_in as f64,
            of: match first {
                0 => Sampled::Reuse {
                    from_pages,
                    to_pages,
                },
                _ => Sampled::FirstTouch,
            },
        })
    }

    /// Follows a `note::LOADED`.
    pub fn loaded(&mut self, process: u32, record: &Record, file: &File) {
        let [start, bytes, _, offset, ..] = record.args;
        let mut mapping = self.mapping([start, bytes, offset], file, record);
        mapping.run_as = self.run_as(process, &mapping.path);
        self.unwinder.map(process, mapping);
    }

    /// The link through which the process ran `program`, if it did. A script is another file.
    fn run_as(&self, process: u32, program: &Path) -> Option<PathBuf> {
        let link = self.executed.get(&process)?;
        // A name such as /proc/self/exe tells nothing, and means another file here.
        let is_name = !(link.starts_with("/proc") || link.starts_with("/dev"));
        (is_name && link.file_name() != program.file_name()).then_some(())?;
        let identity = |path: &Path| {
            let file = self.root.host(path)?.metadata().ok()?;
            Some((file.dev(), file.ino()))
        };
        (identity(link)? == identity(program)?).then(|| link.clone())
    }

    fn mapping(&self, [start, bytes, offset]: [u64; 3], file: &File, record: &Record) -> Mapping {
        let (path, at) = (path_of(file).to_owned(), self.clock.date(record.end));
        // What a job writes in an image or on a copy is thrown away, which leaves the file that it
        // replaced.
        let is_replaced = (file.written && self.root.is_image())
            && (self.root.host(&path).and_then(|host| host.metadata().ok())).is_some_and(|found| {
                let changed = Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
                SystemTime::UNIX_EPOCH + changed < self.clock.date(0)
            });
        Mapping {
            start,
            end: start.saturating_add(bytes),
            offset,
            path,
            run_as: None,
            inode: 0,
            // Every file has changed since then, so none is read.
            at: if is_replaced {
                SystemTime::UNIX_EPOCH
            } else {
                at
            },
        }
    }

    /// Follows a call that has succeeded. `file` is its object.
    pub fn follow(&mut self, process: u32, pid: u32, call: &Call, record: &Record, file: &File) {
        use Sysno::*;
        let (given, result) = (record.args[0], record.result as u64);
        let from = |start: u64| start..start.saturating_add(call.bytes);
        match call.sysno() {
            Some(mmap) if call.object.kind == Kind::File => {
                let mapping = self.mapping([result, call.bytes, call.offset], file, record);
                self.unwinder.map(process, mapping);
            }
            Some(mmap | mremap) => self.unwinder.unmap(process, from(result)),
            Some(munmap) => self.unwinder.unmap(process, from(given)),
            Some(clone | clone3 | fork | vfork) if call.detail & libc::CLONE_THREAD as u32 == 0 => {
                self.unwinder.fork(process, record.facts[0] as u32);
            }
            Some(execve | execveat) => {
                self.executed.insert(process, path_of(file).into());
                self.unwinder.exec(process, pid, self.clock.date(0));
            }
            Some(open | openat | creat) if file.writable => {
                self.unwinder.opened_to_write(process, path_of(file));
            }
            Some(setuid | setfsuid) => self.unwinder.became_user(given as u32),
            Some(setreuid | setresuid) => self.unwinder.became_user(record.args[1] as u32),
            _ => {}
        }
    }

    pub fn end(&mut self, process: u32) {
        self.executed.remove(&process);
        self.unwinder.end(process);
    }

    pub fn finish(self) -> enclavelab_profile::Stacks {
        self.unwinder.finish(&|path| self.root.host(path))
    }
}
