//! Synthetic profiles, and settings with round numbers.
#![allow(dead_code)]

use std::io::Cursor;

use enclavelab_costs::{Calling, Settings};
use enclavelab_events::{Call, CallFlags, Event, Kind, Object, Sysno, Timing, Wait, Work};
use enclavelab_profile::{ProcessUse, Reader, Sample, Sampled, Stacks, Summary, Totals, Writer};

/// Profiles keep five significant bits of a duration, so these "units" survive exactly.
pub const US: u64 = 1 << 10;
pub const MS: u64 = 1 << 20;

/// An enclave whose only costs are 4 units for an exit, and scheduling.
pub fn settings(calling: Calling, cores: u32) -> Settings {
    Settings {
        calling,
        cores,
        ocall_ns: 4.0 * US as f64,
        ..Settings::FREE
    }
}

/// Four cores of two threads each, with about Skylake's costs.
pub fn desktop(calling: Calling) -> Settings {
    Settings {
        smt: 2,
        smt_slowdown: 1.6,
        smt_polling_slowdown: 1.15,
        wake_latency_ns: 5000.0,
        context_switch_ns: 1500.0,
        futex_wake_ns: 1200.0,
        timer_slack_ns: 50_000.0,
        handover_ns: 350.0,
        host_call_ns: 300.0,
        ..settings(calling, 4)
    }
}

/// A call on a socket, which is one OCALL.
pub fn on_socket(sysno: Sysno, handle: u32) -> Call {
    Call {
        flags: CallFlags::NONBLOCKING,
        object: Object {
            kind: Kind::Tcp,
            handle,
            path: 0,
        },
        bytes: 64,
        ..Call::new(sysno)
    }
}

/// An `epoll_wait` that finds this many descriptors ready.
pub fn epoll(ready: u32) -> Call {
    Call {
        object: Object {
            kind: Kind::Epoll,
            handle: 1000,
            path: 0,
        },
        ready,
        ..Call::new(Sysno::epoll_wait)
    }
}

pub fn send() -> Call {
    on_socket(Sysno::sendto, 1)
}

pub fn blocking_receive(handle: u32) -> Call {
    Call {
        flags: CallFlags::empty(),
        ..on_socket(Sysno::recvfrom, handle)
    }
}

pub fn timing(user_ns: u64, kernel_ns: u64) -> Timing {
    Timing {
        work: Work {
            user_ns,
            ..Work::default()
        },
        kernel_ns,
        ..Timing::default()
    }
}

pub fn blocked(wait: Wait, blocked_ns: u64, timing: Timing) -> Timing {
    Timing {
        wait,
        blocked_ns,
        ..timing
    }
}

#[derive(Clone, Debug, Default)]
pub struct Recording {
    pub events: Vec<Event>,
    /// Each thread's process, and whether it has ended.
    threads: Vec<(u32, bool)>,
    window_ns: Option<u64>,
    samples: Vec<(usize, Sample)>,
}

impl Recording {
    /// With this many threads in one process, all starting at once.
    pub fn with_threads(count: u32) -> Self {
        let mut recording = Self::default();
        for _ in 0..count {
            recording.start(0, None);
        }
        recording
    }

    pub fn start(&mut self, process: u32, made_by: Option<usize>) -> u32 {
        let thread = self.threads.len() as u32;
        self.threads.push((process, false));
        self.events.push(Event::ThreadStart {
            thread,
            process,
            after: self.back_to(made_by),
        });
        thread
    }

    /// These return the index of the event.
    pub fn end(&mut self, thread: u32) -> usize {
        self.threads[thread as usize].1 = true;
        self.push(Event::ThreadEnd { thread })
    }

    pub fn call(&mut self, thread: u32, call: Call, timing: Timing) -> usize {
        self.push(Event::Call {
            thread,
            call,
            timing,
        })
    }

    pub fn call_after(&mut self, thread: u32, call: Call, timing: Timing, event: usize) -> usize {
        let after = self.back_to(Some(event));
        self.call(thread, call, Timing { after, ..timing })
    }

    pub fn compute(&mut self, thread: u32, user_ns: u64) -> usize {
        let work = timing(user_ns, 0).work;
        self.push(Event::Compute { thread, work })
    }

    pub fn push(&mut self, event: Event) -> usize {
        self.events.push(event);
        self.events.len() - 1
    }

    /// It belongs to the next event.
    pub fn sample(&mut self, stack: u32, weight: f64, of: Sampled) {
        let sample = Sample { stack, weight, of };
        self.samples.push((self.events.len(), sample));
    }

    pub fn window(&mut self, elapsed_ns: u64, load: impl FnOnce(&mut Self)) {
        self.window_ns = Some(elapsed_ns);
        self.push(Event::WindowStart);
        load(self);
        self.push(Event::WindowEnd);
    }

    fn back_to(&self, event: Option<usize>) -> u64 {
        event.map_or(0, |event| (self.events.len() - event) as u64)
    }

    /// Threads that have not ended do so at the end.
    pub fn reader(&self) -> Reader<Cursor<Vec<u8>>> {
        let mut writer = Writer::new(Vec::new()).unwrap();
        let mut summary = Summary::default();
        summary.run["machine"]["cores"] = 2.into();
        if let Some(last) = self.samples.iter().map(|(_, sample)| sample.stack).max() {
            writer.name_stacks(Stacks {
                stacks: vec![Vec::new(); last as usize + 1],
                ..Stacks::default()
            });
        }
        let mut samples = self.samples.iter().peekable();
        for (index, event) in self.events.iter().enumerate() {
            while let Some(&(_, sample)) = samples.next_if(|(at, _)| *at == index) {
                writer.sample(sample);
            }
            writer.push(event).unwrap();
        }
        for (thread, &(process, ended)) in (0..).zip(&self.threads) {
            if !ended {
                writer.push(&Event::ThreadEnd { thread }).unwrap();
            }
            while summary.processes.len() <= process as usize {
                summary.processes.push(ProcessUse {
                    parent: (!summary.processes.is_empty()).then_some(0),
                    ..ProcessUse::default()
                });
            }
            let threads = &mut summary.processes[process as usize].peak_threads;
            *threads += 1;
            summary.sizing.peak_threads = summary.sizing.peak_threads.max(*threads);
        }
        summary.sizing.peak_processes = summary.processes.len() as u32;
        summary.window = self.window_ns.map(|elapsed_ns| Totals {
            elapsed_ns,
            ..Totals::default()
        });
        Reader::new(Cursor::new(writer.finish(summary).unwrap())).unwrap()
    }
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    let error = (actual / expected - 1.0).abs();
    assert!(error <= tolerance, "{actual} is not near {expected}");
}
