//! From one of a thread's steps to its events.

use std::io::Write;

use enclavelab_events::{Call, CallFlags, Event, Kind, Route, Sysno, Timing, Wait, Work};
use enclavelab_profile::Gap;
use enclavelab_session::{Record, note};

use super::{Birth, Builder, Thread};
use crate::Error;
use crate::processes::Process;
use crate::steps::{Carried, Step};
use crate::wakes::{Cause, Seen};

impl<W: Write> Builder<'_, W> {
    pub(super) fn step(
        &mut self,
        thread: &mut Thread,
        step: &Step,
        time: u64,
    ) -> Result<(), Error> {
        let record = &step.record();
        self.count_inside(thread, |used| used.cpu_ns += step.before.running_ns);
        let process = self.processes.get(thread.process);
        (thread.pages).ran(step, &mut process.rests, &self.source.clock);
        match record.number {
            note::FAULT => {
                thread.pages.trace.fault(record, &mut process.first_page);
                if let Some(stacks) = &mut self.stacks {
                    (thread.samples.pages).extend(stacks.of_fault(process.stream, record));
                }
                let rests = &mut process.rests;
                if let Some(pages) = thread.pages.fault(record, rests, &mut self.sampling) {
                    self.processes.set_touched(thread.process, pages);
                }
            }
            note::STACK => thread.samples.announce(record),
            note::WRITTEN => thread.pages.count_visit(record, &mut process.rests),
            note::DISK => thread.pages.misses.report(record.args[0], record.args[1]),
            note::REST => process.rests.begin(record.args[0]),
            note::FAULTED => thread.carried.add(step),
            note::LOADED => {
                let call = self
                    .tracker
                    .load(&mut process.space, process.table.cwd, record);
                if let Some(stacks) = &mut self.stacks {
                    let file = self.tracker.paths.file(call.object.path);
                    stacks.loaded(process.stream, record, file);
                }
                self.tracker.implicit.push(call);
                self.processes.note_mappings(thread.process);
            }
            note::RECEIVED => self.tracker.receive(&mut process.table, record),
            note::ESCAPE => {
                thread.escaping_to =
                    Some(self.tracker.paths.number(process.table.cwd, record.text[0]))
            }
            note::SAMPLING_STOPPED => self.add_gap(Gap::SamplingStopped),
            note::DEFINED => self.define_ecall(thread, record)?,
            note::ECALL => self.cross(thread, step)?,
            number => {
                if number == note::RESUME {
                    process.rests.end(record.end);
                }
                let work = self.work(thread, step);
                match number {
                    ..note::FIRST => self.call(thread, step, record, work, time)?,
                    _ => {
                        self.write_samples(thread, number);
                        self.writer.push(&Event::Compute {
                            thread: thread.number,
                            work,
                        })?
                    }
                }
                if thread.pages.is_due() {
                    self.flush_pages(thread)?;
                }
            }
        }
        self.push_implicit(thread, time)
    }

    fn work(&mut self, thread: &mut Thread, step: &Step) -> Work {
        thread.carried.add(step);
        let Carried {
            before,
            recorder_ns,
            clock_reads,
        } = std::mem::take(&mut thread.carried);
        let work = Work {
            user_ns: before.running_ns,
            preempted_ns: before.off_ns,
            clock_reads: clock_reads as u32,
        };
        self.tallies()
            .for_each(|tally| tally.work(&work, recorder_ns));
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
        thread.pages.misses.follow(&mut call, record);
        self.find_peer(&mut call);
        let mut timing = Timing {
            work,
            kernel_ns: step.during.running_ns,
            after: cause.map_or(0, |cause| event - cause.event),
            ..Timing::default()
        };
        if wait == Wait::None || record.stayed_awake {
            timing.work.preempted_ns += step.during.off_ns;
            self.tallies()
                .for_each(|tally| tally.preempted(step.during.off_ns));
        } else if step.during.off_ns != 0 {
            (timing.blocked_ns, timing.wait) = (step.during.off_ns, wait);
        }
        let raw_source = code
            .filter(|_| call.flags.contains(CallFlags::RAW))
            .map(|code| code.path);
        self.tallies()
            .for_each(|tally| tally.call(&call, &timing, raw_source));
        self.count_inside(thread, |used| used.syscalls += 1);
        self.write_samples(thread, record.number);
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

    /// Just before the event of the record with this number.
    #[inline]
    fn write_samples(&mut self, thread: &mut Thread, number: u32) {
        if let (true, Some(stacks)) = (thread.samples.is_announced(), &mut self.stacks) {
            let process = self.processes.get(thread.process).stream;
            for sample in stacks.of_record(process, &mut thread.samples, number) {
                self.writer.sample(sample);
            }
        }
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

    /// Marks a new connection whose other end is in the job.
    #[inline]
    fn find_peer(&mut self, call: &mut Call) {
        use Sysno::*;
        if matches!(call.sysno(), Some(connect | accept | accept4))
            && (call.object.kind, call.route) == (Kind::Tcp, Route::Usual)
            && self.wakes.leads_to_job(call.object.handle)
        {
            call.route = Route::Job;
            self.tracker.set_route(call.object.handle, call.route);
        }
    }

    /// Counts the threads that are waiting on an epoll set which this call disturbs.
    fn count_pollers(&self, call: &mut Call, time: u64) {
        let sets = self.tracker.descriptions.disturbed_sets(call);
        if sets.is_empty() {
            return;
        }
        call.ready = self
            .polling
            .values()
            .filter(|(set, start)| *start < time && sets.contains(set))
            .count() as u32;
    }

    fn follow_process(&mut self, thread: &mut Thread, call: &Call, record: &Record, event: u64) {
        use Sysno::*;
        let process = thread.process;
        if let Some(stacks) = &mut self.stacks {
            let Process { stream, pid, .. } = *self.processes.get(process);
            let file = self.tracker.paths.file(call.object.path);
            stacks.follow(stream, pid, call, record, file);
        }
        match call.sysno() {
            Some(mmap | mremap | brk) => self.processes.note_mappings(process),
            Some(clone | clone3 | fork | vfork) => {
                let mut birth = Birth::Thread { process, event };
                if call.detail & libc::CLONE_THREAD as u32 == 0 {
                    let table = self.tracker.fork(&self.processes.get(process).table);
                    birth = Birth::Process {
                        parent: process,
                        state: Box::new(self.processes.child_of(process, table, call.detail)),
                        event,
                    };
                }
                self.births.insert(record.facts[0] as u32, birth);
            }
            Some(sysno @ (execve | execveat | exit | exit_group)) => {
                let used = &mut self.processes.uses[process as usize];
                used.peak_stack_bytes = used.peak_stack_bytes.max(record.facts[0]);
                if matches!(sysno, execve | execveat) {
                    thread.inside = None;
                    used.executable = call.object.path;
                    used.shared_with_parent = Some(Vec::new());
                    self.processes.set_touched(process, 0);
                    let replaced = self.processes.get(process);
                    replaced.rests.end(record.end);
                    replaced.sleepers = 0;
                    replaced.first_page = None;
                } else {
                    thread.exited = true;
                    self.processes.get(process).exited |= sysno == exit_group;
                }
            }
            Some(wait4) => self.processes.gone(record.result as u32),
            Some(waitid) => self.processes.gone(record.facts[0] as u32),
            Some(kill) if record.args[1] != 0 => self.processes.gone(record.args[0] as u32),
            Some(io_uring_enter) => self.add_gap(Gap::IoUring),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn push_implicit(&mut self, thread: &Thread, time: u64) -> Result<(), Error> {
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

    pub(super) fn flush_pages(&mut self, thread: &mut Thread) -> Result<(), Error> {
        let rests = &self.processes.get(thread.process).rests;
        if let Some(pages) = thread.pages.take(rests, &mut self.sampling) {
            self.tallies()
                .for_each(|tally| tally.missed(pages.mapped_reads.bytes));
            (thread.samples.pages.drain(..)).for_each(|sample| self.writer.sample(sample));
            self.writer.push(&Event::Pages {
                thread: thread.number,
                pages,
            })?;
        }
        Ok(())
    }
}
