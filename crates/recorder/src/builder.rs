//! Merging the threads' steps, in order of time, into a profile.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;

use enclavelab_events::{Call, CallFlags, Event, Kind, Sysno, Timing, Wait, Work};
use enclavelab_profile::{Gap, Sampling, Summary, Writer};
use enclavelab_session::{Record, note};
use enclavelab_tracker::{MAX_PATHS, Tracker};
use rustc_hash::FxHashMap;

use crate::pages::ThreadPages;
use crate::processes::{Process, Processes};
use crate::steps::{Overheads, Source, Step, Steps};
use crate::totals::{self, Tally};
use crate::wakes::{self, Cause, Seen, Wakes};
use crate::{Error, Recording};

const PROGRESS_EVERY: u64 = 1 << 16;

struct Thread {
    number: u32,
    process: u32,
    steps: Steps,
    pages: ThreadPages,
    /// The path of an `exec` that the interposer cannot follow, until it is known to have failed.
    escaping_to: Option<u32>,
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
        let mut builder = Builder::new(source, Writer::new(output)?, window.is_some());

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
            match builder.run(&mut thread, until, &mut now)? {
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
    fn new(source: Source<'a>, writer: Writer<W>, has_window: bool) -> Self {
        Self {
            source,
            writer,
            tracker: Tracker::new(totals::probe),
            processes: Processes::default(),
            wakes: Wakes::default(),
            births: FxHashMap::default(),
            polling: FxHashMap::default(),
            whole: Tally::default(),
            window: has_window.then(Tally::default),
            in_window: false,
            sampling: Sampling::default(),
            gaps: Vec::new(),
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
        self.processes.get(process).pid = pid;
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
        })
    }

    fn end_thread(&mut self, mut thread: Thread, time: u64) -> Result<(), Error> {
        self.flush_pages(&mut thread)?;
        if let Some(path) = thread.escaping_to {
            self.add_gap(Gap::UnrecordedChild { path });
        }
        let process = self.processes.get(thread.process);
        process.threads -= 1;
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

    fn step(&mut self, thread: &mut Thread, step: &Step, time: u64) -> Result<(), Error> {
        let record = &step.record();
        let process = self.processes.get(thread.process);
        match record.number {
            note::FAULT => {
                if let Some(pages) = thread.pages.fault(record, &mut self.sampling) {
                    self.processes.set_touched(thread.process, pages);
                }
            }
            note::REST => process.rests.begin(record.args[0]),
            note::LOADED => {
                let call = self
                    .tracker
                    .load(&mut process.space, process.table.cwd, record);
                self.tracker.implicit.push(call);
                self.processes.note_mappings(thread.process);
            }
            note::RECEIVED => self.tracker.receive(&mut process.table, record),
            note::ESCAPE => {
                thread.escaping_to =
                    Some(self.tracker.paths.number(process.table.cwd, record.text[0]))
            }
            note::SAMPLING_STOPPED => self.add_gap(Gap::SamplingStopped),
            number => {
                if number == note::RESUME {
                    process.rests.end(record.end);
                }
                let work = self.work(thread, step);
                match number {
                    ..note::FIRST => self.call(thread, step, record, work, time)?,
                    _ => self.writer.push(&Event::Compute {
                        thread: thread.number,
                        work,
                    })?,
                }
                if thread.pages.is_due() {
                    self.flush_pages(thread)?;
                }
            }
        }
        self.push_implicit(thread, time)
    }

    fn work(&mut self, thread: &mut Thread, step: &Step) -> Work {
        let Step {
            before,
            during,
            recorder_ns,
            ..
        } = *step;
        let work = Work {
            user_ns: before.running_ns,
            preempted_ns: before.off_ns,
            clock_reads: step.bare().clock_reads as u32,
        };
        self.tallies()
            .for_each(|tally| tally.work(&work, recorder_ns));

        let mark = self
            .processes
            .get(thread.process)
            .rests
            .ticks_until(step.bare().end);
        let rested_ticks =
            mark.saturating_sub(std::mem::replace(&mut thread.pages.rest_mark, mark));
        let (cpu_ns, mut rested_ns) = (before.running_ns + during.running_ns, 0);
        if rested_ticks != 0 {
            let running = 1.0
                - (before.off_ns + during.off_ns) as f64
                    / (cpu_ns + recorder_ns + before.off_ns + during.off_ns).max(1) as f64;
            rested_ns = cpu_ns.min((self.source.clock.ns(rested_ticks) as f64 * running) as u64);
        }
        thread.pages.ran(cpu_ns, rested_ns);
        work
    }

    fn call(
        &mut self,
        thread: &mut Thread,
        step: &Step,
        record: &Record,
        work: Work,
        time: u64,
    ) -> Result<(), Error> {
        thread.escaping_to = None;
        let Process {
            pid, table, space, ..
        } = self.processes.get(thread.process);
        let code = space.code_at(record.site);
        let mut call = self.tracker.resolve(*pid, table, space, record);
        self.count_pollers(&mut call, time);
        // What a call closes on its way is closed before whatever it opens takes the handle.
        self.push_implicit(thread, time)?;

        let event = self.writer.events();
        let (cause, wait) = self.follow_wakes(thread, &call, record, time);
        let mut timing = Timing {
            work,
            kernel_ns: step.during.running_ns,
            after: cause.map_or(0, |cause| event - cause.event),
            ..Timing::default()
        };
        if wait == Wait::None || record.stayed_awake {
            timing.work.preempted_ns += step.during.off_ns;
        } else if step.during.off_ns != 0 {
            (timing.blocked_ns, timing.wait) = (step.during.off_ns, wait);
        }
        let raw_source = code
            .filter(|_| call.flags.contains(CallFlags::RAW))
            .map(|code| code.path);
        self.tallies()
            .for_each(|tally| tally.call(&call, &timing, raw_source));
        self.writer.push(&Event::Call {
            thread: thread.number,
            call,
            timing,
        })?;
        if call.errno == 0 {
            self.follow_process(thread, &call, record, event);
        }
        Ok(())
    }

    fn follow_wakes(
        &mut self,
        thread: &Thread,
        call: &Call,
        record: &Record,
        time: u64,
    ) -> (Option<Cause>, Wait) {
        let cause = Cause {
            event: self.writer.events(),
            thread: thread.number,
            time,
        };
        let Process { pid, table, .. } = self.processes.get(thread.process);
        self.wakes.follow(&Seen {
            call,
            record,
            cause,
            pid: *pid,
            table,
            descriptions: &self.tracker.descriptions,
        })
    }

    /// Counts the threads that are waiting on an epoll set which this call disturbs.
    fn count_pollers(&self, call: &mut Call, time: u64) {
        let sets = match (call.sysno(), call.object.kind) {
            (Some(Sysno::epoll_ctl), _) => std::slice::from_ref(&call.object.handle),
            (Some(Sysno::write), Kind::EventFd) => {
                &self.tracker.descriptions.get(call.object.handle).sets
            }
            _ => return,
        };
        call.ready = self
            .polling
            .values()
            .filter(|(set, start)| *start < time && sets.contains(set))
            .count() as u32;
    }

    fn follow_process(&mut self, thread: &mut Thread, call: &Call, record: &Record, event: u64) {
        use Sysno::*;
        let process = thread.process;
        match call.sysno() {
            Some(mmap | mremap | brk) => self.processes.note_mappings(process),
            Some(clone | clone3 | fork | vfork) => {
                let mut birth = Birth::Thread { process, event };
                if call.detail & libc::CLONE_THREAD as u32 == 0 {
                    let table = self.tracker.fork(&self.processes.get(process).table);
                    birth = Birth::Process {
                        parent: process,
                        state: Box::new(self.processes.child_of(process, table)),
                        event,
                    };
                }
                self.births.insert(record.facts[0] as u32, birth);
            }
            Some(sysno @ (execve | execveat | exit | exit_group)) => {
                let used = &mut self.processes.uses[process as usize];
                used.peak_stack_bytes = used.peak_stack_bytes.max(record.facts[0]);
                if matches!(sysno, execve | execveat) {
                    used.executable = call.object.path;
                    self.processes.set_touched(process, 0);
                    self.processes.get(process).rests.end(record.end);
                }
            }
            Some(io_uring_enter) => self.add_gap(Gap::IoUring),
            _ => {}
        }
    }

    #[inline]
    fn push_implicit(&mut self, thread: &Thread, time: u64) -> Result<(), Error> {
        if self.tracker.implicit.is_empty() {
            return Ok(());
        }
        for call in std::mem::take(&mut self.tracker.implicit) {
            self.follow_wakes(thread, &call, &Record::default(), time);
            self.writer.push(&Event::Call {
                thread: thread.number,
                call,
                timing: Timing::default(),
            })?;
        }
        Ok(())
    }

    fn flush_pages(&mut self, thread: &mut Thread) -> Result<(), Error> {
        if let Some(pages) = thread.pages.take(&mut self.sampling) {
            self.writer.push(&Event::Pages {
                thread: thread.number,
                pages,
            })?;
        }
        Ok(())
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
            .map(totals::file_use)
            .collect();
        files[0] = Default::default();
        let mut summary = Summary {
            whole: self.whole.finish(elapsed_ns),
            window: self.window.map(|tally| tally.finish(window_ns)),
            sizing: self.processes.sizing,
            sampling: self.sampling,
            files,
            processes: self.processes.uses,
            gaps: self.gaps,
            ..Summary::default()
        };
        summary.run = describe(&summary).ok_or(Error::Cancelled)?;
        Ok(self.writer.finish(summary)?)
    }
}
