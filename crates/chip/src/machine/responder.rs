//! A responder: it serves calls in the order they were posted, on its own processor or in turns
//! with its worker.
//!
//! On a shared core, the responder wakes when its timer fires, serves the call if there is one,
//! sets the timer again and sleeps. Each change of thread costs a context switch.

use std::collections::VecDeque;

use enclavelab_tiles::Kind;

use super::{IDLE, Machine, NEVER, Next};
use crate::chip::Enclave;
use crate::protocol::Task;
use crate::split::Cause;
use crate::{Time, picoseconds};

#[derive(Default)]
pub(super) struct Responder {
    /// Workers that have raised their flags, and when.
    posted: VecDeque<(usize, Time)>,
    serving: Option<usize>,
}

/// What wakes a responder that shares its worker's core.
pub(super) struct Timer {
    length: Time,
    switch: Time,
    /// When it started, if it keeps its own beat.
    beat: Option<Time>,
}

impl Timer {
    pub fn new(enclave: &Enclave, start: Time) -> Self {
        Timer {
            length: picoseconds(enclave.timer_ns),
            switch: picoseconds(enclave.context_switch_ns),
            beat: enclave.timer_periodic.then_some(start),
        }
    }

    /// For a responder that goes to sleep at `now`. It is always after the switch to the worker.
    pub fn next_alarm(&self, now: Time) -> Time {
        match self.beat {
            None => now + self.length.max(self.switch + 1),
            Some(start) => start + (now - start + self.switch + 1).next_multiple_of(self.length),
        }
    }
}

impl Machine<'_> {
    /// Tells the responder on `actor` that the worker's flag is up from `time`.
    pub(super) fn post(&mut self, actor: usize, worker: usize, time: Time) {
        let processor = &mut self.processors[actor];
        if let Some(responder) = &mut processor.responder {
            responder.posted.push_back((worker, time));
        }
        if processor.worker.is_none() && !self.agenda.is_scheduled(actor) {
            self.agenda.schedule(actor, time.max(processor.core.now));
        }
    }

    /// Gives a shared core to its other thread.
    pub(super) fn switch(&mut self, actor: usize, worker: usize) -> Next {
        let processor = &mut self.processors[actor];
        processor.core.drain();
        if processor.responding {
            processor.alarm = self.timer.next_alarm(processor.core.now);
        }
        processor.responding = !processor.responding;
        processor.core.now += self.timer.switch;
        self.totals.context_switches += 1;
        self.charge(actor, worker, Cause::ContextSwitch);
        Next::Continue
    }

    /// One task of the processor's responder, or a stretch of one.
    #[inline]
    pub(super) fn respond(&mut self, actor: usize) -> Next {
        let responder = self.processors[actor].responder.as_ref();
        let Some(worker) = responder.and_then(|responder| responder.serving) else {
            return self.poll(actor);
        };
        let limits = self.limits(actor, NEVER);
        let (core, service) = (
            &mut self.processors[actor].core,
            &mut self.workers[worker].service,
        );
        let cause = match service.tasks.front() {
            Some(&Task::Execute(op, cause)) => {
                if core.execute(self.memory, op, &mut service.done, limits) {
                    service.advance();
                }
                cause
            }
            Some(&Task::Drain(cause)) => {
                core.drain();
                service.advance();
                cause
            }
            _ => return self.answer(actor, worker),
        };
        self.charge(actor, worker, cause);
        Next::Continue
    }

    fn poll(&mut self, actor: usize) -> Next {
        let processor = &mut self.processors[actor];
        let Some(responder) = &mut processor.responder else {
            return IDLE;
        };
        let posted = responder.posted.pop_front();
        responder.serving = posted.map(|(worker, _)| worker);
        let Some((worker, time)) = posted.or(processor.worker.map(|worker| (worker, 0))) else {
            return IDLE;
        };
        processor.core.now = processor.core.now.max(time);
        let flag = self.workers[worker].protocol.flag;
        processor.core.synchronize(self.memory, Kind::Read, flag);
        self.charge(actor, worker, Cause::Poll);
        match posted {
            Some(_) => Next::Continue,
            None => self.switch(actor, worker),
        }
    }

    fn answer(&mut self, actor: usize, worker: usize) -> Next {
        if let Some(sleep) = self.give_way(actor) {
            return sleep;
        }
        let (processor, thread) = (&mut self.processors[actor], &mut self.workers[worker]);
        thread.service.advance();
        (processor.core).synchronize(self.memory, Kind::Write, thread.protocol.flag);
        if let Some(responder) = &mut processor.responder {
            responder.serving = None;
        }
        let (now, shared) = (processor.core.now, processor.worker.is_some());
        self.charge(actor, worker, Cause::Communication);
        self.wake(worker, now);
        match shared {
            true => self.switch(actor, worker),
            false => Next::Continue,
        }
    }
}
