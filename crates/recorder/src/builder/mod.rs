//! Merging the threads' steps, in order of time, into a profile.

mod ecalls;
mod events;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;

use enclavelab_events::{Event, Sysno};
use enclavelab_profile::{EcallUse, Gap, Sampling, Summary, Writer};
use enclavelab_session::Record;
use enclavelab_tracker::{MAX_PATHS, Tracker};
use rustc_hash::FxHashMap;

use crate::pages::ThreadPages;
use crate::processes::{Process, Processes};
use crate::stacks::{Stacks, Waiting};
use crate::steps::{Carried, Overheads, Source, Steps};
use crate::totals::Tally;
use crate::wakes::{self, Cause, Wakes};
use crate::{Error, Recording, Root, files};

const PROGRESS_EVERY: u64 = 1 << 16;

struct Thread {
    number: u32,
    process: u32,
    steps: Steps,
    pages: ThreadPages,
    /// The path of an `exec` that the interposer cannot follow, until it is known to have failed.
    escaping_to: Option<u32>,
    /// The named function that it is in.
    inside: Option<usize>,
    carried: Carried,
    samples: Waiting,
    exited: bool,
}

/// A thread that a `clone` has made and whose first record is still to come.
enum Birth {
    Thread {
        process: u32,
        event: u64,
    },
    Process {
        parent: u32,
        state: Box<Process>,
        event: u64,
    },
}

struct Builder<'a, W: Write> {
    source: Source<'a>,
    writer: Writer<W>,
    root: Root,
    tracker: Tracker,
    processes: Processes,
    wakes: Wakes,
    /// By stream.
    births: FxHashMap<u32, Birth>,
    /// For each thread whose next call is an `epoll_wait`: the set, and when the call starts.
    polling: FxHashMap<u32, (u32, u64)>,
    whole: Tally,
    window: Option<Tally>,
    in_window: bool,
    sampling: Sampling,
    gaps: Vec<Gap>,
    /// The named symbols, without their counts.
    ecalls: Vec<EcallUse>,
    stacks: Option<Stacks>,
    threads_started: u32,
    bytes_read: u64,
}

impl Recording {
    /// Writes the profile. `window` is the load's, on the monotonic clock. `describe` is given the
    /// summary and returns its `run`. `progress` gets the fraction done, and returns whether to go on.
    pub fn write<W: Write>(
        mut self,
        output: W,
        window: Option<[u64; 2]>,
        describe: impl FnOnce(&Summary) -> Option<serde_json::Value>,
        mut progress: impl FnMut(f64) -> bool,
    ) -> Result<W, Error> {
        let mut unstarted = self.spool.take_streams();
        let (_, first) = unstarted.last().ok_or(Error::Garbled)?;
        let mut chunk = Vec::new();
        self.spool
            .read(*first.extents.last().ok_or(Error::Garbled)?, &mut chunk)?;
        let source = Source {
            spool: &self.spool,
            clock: self.clock,
            overheads: Overheads::measure(&chunk, &self.clock),
        };
        let stacks = |session| Stacks::new(session, self.clock, self.root.clone());
        let stacks = self.sampled.take().map(stacks);
        let mut builder = Builder::new(source, self.root, Writer::new(output)?, window.is_some());
        builder.stacks = stacks;
        builder
            .ecalls
            .extend(self.ecalls.drain(..).map(|symbol| EcallUse {
                symbol,
                ..EcallUse::default()
            }));

        let mut marks: Vec<u64> = window
            .iter()
            .flatten()
            .rev()
            .map(|&ns| self.clock.ticks_at(ns))
            .collect();
        let mut running: FxHashMap<u32, Thread> = FxHashMap::default();
        let mut next: BinaryHeap<Reverse<(u64, u32)>> = BinaryHeap::new();
        let (began, mut now, mut reported) = (first.start, first.start, 0);
        loop {
            let step_time = next.peek().map_or(u64::MAX, |Reverse((time, _))| *time);
            let start_time = unstarted
                .last()
                .map_or(u64::MAX, |(_, stream)| stream.start);
            let mut thread = if marks
                .pop_if(|mark| *mark <= step_time.min(start_time))
                .is_some()
            {
                let mut threads: Vec<_> = running.values_mut().collect();
                threads.sort_by_key(|thread| thread.number);
                threads
                    .into_iter()
                    .try_for_each(|thread| builder.flush_pages(thread))?;
                builder.mark_window()?;
                continue;
            } else if let Some((number, stream)) = unstarted.pop_if(|_| start_time < step_time) {
                builder.start_thread(number, Steps::new(stream.extents))?
            } else if let Some(Reverse((_, number))) = next.pop() {
                running
                    .remove(&number)
                    .expect("a thread with a next step is running")
            } else {
                break;
            };
            // The thread goes on for as long as nothing else comes first.
            let others = [
                next.peek().map(|Reverse((time, _))| *time),
                unstarted.last().map(|(_, stream)| stream.start),
                marks.last().copied(),
            ];
            let until = others.into_iter().flatten().min().unwrap_or(u64::MAX);
            let next_step = builder.run(&mut thread, until, &mut now)?.or_else(|| {
                // Its process must outlast the start of a thread that it has made.
                let unborn = builder.only_heir(&thread)?;
                let (_, stream) = unstarted.iter().rfind(|(number, _)| *number == unborn)?;
                Some(stream.start + 1)
            });
            match next_step {
                Some(time) => {
                    next.push(Reverse((time, thread.number)));
                    running.insert(thread.number, thread);
                }
                None => builder.end_thread(thread, now)?,
            }
            if builder.writer.events() >= reported + PROGRESS_EVERY {
                reported = builder.writer.events();
                if !progress(builder.bytes_read as f64 / self.spool.bytes as f64) {
                    return Err(Error::Cancelled);
                }
            }
        }
        let window_ns = window.map_or(0, |[start, end]| end.saturating_sub(start));
        builder.finish(self.clock.ns(now - began), window_ns, describe)
    }
}

/// When a record takes effect.
fn time_of(record: &Record) -> u64 {
    if wakes::can_wake(record) {
        record.start
    } else {
        record.end
    }
}

impl<'a, W: Write> Builder<'a, W> {
    fn new(source: Source<'a>, root: Root, writer: Writer<W>, has_window: bool) -> Self {
        Self {
            source,
            writer,
            root: root.clone(),
            tracker: Tracker::new(move |path| root.probe(path)),
            processes: Processes::default(),
            wakes: Wakes::default(),
            births: FxHashMap::default(),
            polling: FxHashMap::default(),
            whole: Tally::default(),
            window: has_window.then(Tally::default),
            in_window: false,
            sampling: Sampling {
                sees_writes: true,
                ..Sampling::default()
            },
            gaps: Vec::new(),
            ecalls: Vec::new(),
            stacks: None,
            threads_started: 0,
            bytes_read: 0,
        }
    }

    fn mark_window(&mut self) -> Result<(), Error> {
        self.in_window = !self.in_window;
        Ok(self.writer.push(if self.in_window {
            &Event::WindowStart
        } else {
            &Event::WindowEnd
        })?)
    }

    fn start_thread(&mut self, stream: u32, mut steps: Steps) -> Result<Thread, Error> {
        let start = steps.peek(&self.source)?.ok_or(Error::Garbled)?.record();
        let (pid, here) = (start.args[0] as u32, self.writer.events());
        let (process, event) = match self.births.remove(&stream) {
            Some(Birth::Thread { process, event }) if self.processes.is_running(process) => {
                (process, event)
            }
            Some(Birth::Process {
                parent,
                state,
                event,
            }) => (self.processes.start(*state, Some(parent)), event),
            // The job's first thread, or one whose parent was killed in the middle of making it.
            _ => {
                let mut state = Process::default();
                state.table.cwd = self.tracker.paths.number(0, start.text[0]);
                (self.processes.start(state, None), here)
            }
        };
        let state = self.processes.get(process);
        if state.pid == 0 {
            state.stream = stream;
        }
        state.pid = pid;
        self.processes.add_thread(process);
        let mut pages = ThreadPages::default();
        pages.rest_mark = self.processes.get(process).rests.ticks_until(start.start);
        let number = self.threads_started;
        self.threads_started += 1;
        self.writer.push(&Event::ThreadStart {
            thread: number,
            process,
            after: here - event,
        })?;
        steps.pop();
        Ok(Thread {
            number,
            process,
            steps,
            pages,
            escaping_to: None,
            inside: None,
            carried: Carried::default(),
            samples: Waiting::default(),
            exited: false,
        })
    }

    /// The stream of a thread that is still to start, in a process that has only `thread` left.
    fn only_heir(&mut self, thread: &Thread) -> Option<u32> {
        if self.processes.get(thread.process).threads > 1 {
            return None;
        }
        let is_heir = |birth: &Birth| matches!(birth, Birth::Thread { process, .. } if *process == thread.process);
        let heirs = self.births.iter().filter(|(_, birth)| is_heir(birth));
        heirs.map(|(&stream, _)| stream).min()
    }

    fn end_thread(&mut self, mut thread: Thread, time: u64) -> Result<(), Error> {
        self.flush_pages(&mut thread)?;
        if let Some(path) = thread.escaping_to {
            self.add_gap(Gap::UnrecordedChild { path });
            self.processes.uses[thread.process as usize].shared_with_parent = Some(Vec::new());
        }
        let process = self.processes.get(thread.process);
        process.threads -= 1;
        process.sleepers += u32::from(!thread.exited);
        let (pid, last) = (process.pid, process.threads == 0);
        if last {
            self.tracker.close_all(&mut process.table);
            self.push_implicit(&thread, time)?;
        }
        let cause = Cause {
            event: self.writer.events(),
            thread: thread.number,
            time,
        };
        self.writer.push(&Event::ThreadEnd {
            thread: thread.number,
        })?;
        self.wakes.thread_ended(pid, cause);
        if last {
            let parent = self.processes.uses[thread.process as usize]
                .parent
                // A child that runs unrecorded has not ended yet, so the wait for it stays as it was.
                .filter(|&parent| {
                    thread.escaping_to.is_none() && self.processes.is_running(parent)
                });
            self.wakes.process_ended(
                pid,
                parent.map(|parent| self.processes.get(parent).pid),
                cause,
            );
            if let Some(stacks) = &mut self.stacks {
                stacks.end(self.processes.get(thread.process).stream);
            }
            self.processes.end(thread.process);
        }
        Ok(())
    }

    /// Takes the thread's steps up to `until`, and gives the time of its next, if it has one.
    fn run(
        &mut self,
        thread: &mut Thread,
        until: u64,
        now: &mut u64,
    ) -> Result<Option<u64>, Error> {
        self.polling.remove(&thread.number);
        let pause_at = self.writer.events() + PROGRESS_EVERY;
        while let Some(step) = thread.steps.peek(&self.source)? {
            let (record, time) = (step.bare(), time_of(step.bare()));
            if time > until || self.writer.events() >= pause_at {
                if matches!(
                    Sysno::new(record.number as usize),
                    Some(Sysno::epoll_wait | Sysno::epoll_pwait | Sysno::epoll_pwait2)
                ) {
                    let set = self
                        .processes
                        .get(thread.process)
                        .table
                        .handle(record.args[0]);
                    self.polling.insert(thread.number, (set, record.start));
                }
                self.bytes_read += std::mem::take(&mut thread.steps.bytes_read);
                return Ok(Some(time));
            }
            *now = time.max(*now);
            let step = thread.steps.pop().expect("it was just peeked");
            self.step(thread, &step, time)?;
        }
        Ok(None)
    }

    fn tallies(&mut self) -> impl Iterator<Item = &mut Tally> {
        [&mut self.whole]
            .into_iter()
            .chain(self.window.as_mut().filter(|_| self.in_window))
    }

    fn add_gap(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    fn finish(
        mut self,
        elapsed_ns: u64,
        window_ns: u64,
        describe: impl FnOnce(&Summary) -> Option<serde_json::Value>,
    ) -> Result<W, Error> {
        if self.tracker.paths.overflowed {
            self.add_gap(Gap::PathLimit { limit: MAX_PATHS });
        }
        let mut files: Vec<_> = self
            .tracker
            .paths
            .files
            .iter()
            .map(|file| files::file_use(file, &self.root))
            .collect();
        files[0] = Default::default();
        let mut summary = Summary {
            whole: self.whole.finish(elapsed_ns, &self.ecalls),
            window: self
                .window
                .map(|tally| tally.finish(window_ns, &self.ecalls)),
            sizing: self.processes.sizing,
            sampling: self.sampling,
            files,
            processes: self.processes.uses,
            gaps: self.gaps,
            sees_devices: true,
            ..Summary::default()
        };
        if let Some(stacks) = self.stacks {
            self.writer.name_stacks(stacks.finish());
        }
        summary.run = describe(&summary).ok_or(Error::Cancelled)?;
        Ok(self.writer.finish(summary)?)
    }
}
