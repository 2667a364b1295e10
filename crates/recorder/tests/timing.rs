//! Records written into a session by hand, and the waits that the profile makes of them.

use std::sync::atomic::Ordering::Relaxed;

use enclavelab_events::{Event, Sysno, Timing, Wait};
use enclavelab_profile::Reader;
use enclavelab_recorder::{MAX_SPOOL_BYTES, Recorder};
use enclavelab_session::{Cursor, Record, Session, State, note};

const PID: u64 = 100;
const MS: u64 = 1_000_000;

/// A call from `start` to `end`, by which time its thread has used `cpu`. All are milliseconds.
fn call(sysno: Sysno, [start, end, cpu]: [u64; 3], args: &[u64], result: i64) -> Record<'static> {
    let mut record = Record {
        number: sysno.id() as u32,
        start,
        end,
        cpu_ns: cpu * MS + 1,
        result,
        ..Record::default()
    };
    record.args[..args.len()].copy_from_slice(args);
    record
}

fn start(time: u64, pid: u64) -> Record<'static> {
    Record {
        number: note::START,
        ..call(Sysno::gettid, [time, time, 0], &[pid, pid], 0)
    }
}

/// Makes stream 1.
fn spawn(time: u64, flags: i32) -> Record<'static> {
    let record = call(Sysno::clone, [time, time, 0], &[], PID as i64 + 1);
    Record {
        facts: [1, flags as u64, 0],
        ..record
    }
}

fn profile(streams: &[&[Record]]) -> Vec<Event> {
    let spool = tempfile::tempfile().unwrap();
    let mut recorder = Recorder::start(spool, MAX_SPOOL_BYTES).unwrap();
    let session = attach(recorder.fd());
    let ticks = |ms: u64| (ms + 1) * 1000 * session.ticks_per_us.load(Relaxed);
    for (stream, records) in (0..).zip(streams) {
        let (mut cursor, mut bytes) = (Cursor::default(), Vec::new());
        for record in *records {
            let (start, end) = (ticks(record.start), ticks(record.end));
            cursor.encode(
                &Record {
                    start,
                    end,
                    args: match record.number {
                        note::REST => [start, 0, 0, 0, 0, 0],
                        _ => record.args,
                    },
                    ..*record
                },
                |part| bytes.extend(part),
            );
        }
        let index = session.claim().unwrap();
        // SAFETY: the chunk is claimed, and these few records fit in it.
        unsafe { session.data(index).copy_from(bytes.as_ptr(), bytes.len()) };
        let chunk = session.chunk(index);
        chunk.used.store(bytes.len() as u32, Relaxed);
        chunk.stream.store(stream, Relaxed);
        chunk.set(State::Open);
    }
    let recording = recorder.finish().unwrap();
    let bytes = recording.write(Vec::new(), None, |_| Some(().into()), |_| true);
    let mut reader = Reader::new(std::io::Cursor::new(bytes.unwrap())).unwrap();
    std::iter::from_fn(|| reader.next_event().unwrap()).collect()
}

fn attach(fd: i32) -> &'static Session {
    let (bytes, protection) = (size_of::<Session>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the file holds a session, and this mapping of it is never removed.
    unsafe {
        let address = libc::mmap(
            std::ptr::null_mut(),
            bytes,
            protection,
            libc::MAP_SHARED,
            fd,
            0,
        );
        assert_ne!(address, libc::MAP_FAILED);
        &*address.cast()
    }
}

/// The timing of thread 0's only such call, and the event that it waited for.
fn find(events: &[Event], sysno: Sysno) -> (Timing, Option<&Event>) {
    let found = events
        .iter()
        .enumerate()
        .find_map(|(index, event)| match event {
            Event::Call {
                thread: 0,
                call,
                timing,
            } if call.sysno() == Some(sysno) => Some((index, *timing)),
            _ => None,
        });
    let (index, timing) = found.unwrap();
    (
        timing,
        (timing.after != 0).then(|| &events[index - timing.after as usize]),
    )
}

fn is_by_other_thread(event: Option<&Event>, sysno: Sysno) -> bool {
    matches!(event, Some(Event::Call { thread: 1, call, .. }) if call.sysno() == Some(sysno))
}

#[track_caller]
fn assert_about(ns: u64, ms: u64) {
    assert!(
        ns.abs_diff(ms * MS) <= ms * MS / 10 + MS,
        "{ns} ns, not {ms} ms"
    );
}

#[test]
fn a_sleep_is_blocked_time() {
    let events = profile(&[&[start(0, PID), call(Sysno::nanosleep, [30, 130, 30], &[], 0)]]);
    let (timing, cause) = find(&events, Sysno::nanosleep);
    assert_eq!((timing.wait, cause), (Wait::Timer, None));
    assert_about(timing.work.user_ns, 30);
    assert_about(timing.blocked_ns, 100);
    assert_about(timing.kernel_ns, 0);
}

#[test]
fn a_long_call_that_ran_is_cpu_time() {
    let events = profile(&[&[start(0, PID), call(Sysno::getrandom, [0, 50, 55], &[], 0)]]);
    let (timing, _) = find(&events, Sysno::getrandom);
    assert_eq!((timing.wait, timing.blocked_ns), (Wait::None, 0));
    assert_about(timing.kernel_ns, 50);
}

#[test]
fn time_lost_between_calls_is_preemption() {
    let events = profile(&[&[start(0, PID), call(Sysno::getppid, [100, 100, 40], &[], 1)]]);
    let (timing, _) = find(&events, Sysno::getppid);
    assert_about(timing.work.user_ns, 40);
    assert_about(timing.work.preempted_ns, 60);
    assert_eq!(timing.blocked_ns, 0);
}

#[test]
fn a_read_waits_for_the_write_to_its_pipe() {
    let pipe = Record {
        facts: [3, 4, 0],
        ..call(Sysno::pipe2, [0, 0, 0], &[], 0)
    };
    let events = profile(&[
        &[
            start(0, PID),
            pipe,
            spawn(1, libc::SIGCHLD),
            call(Sysno::read, [3, 83, 0], &[3], 5),
        ],
        &[start(2, PID + 1), call(Sysno::write, [82, 84, 82], &[4], 5)],
    ]);
    let (timing, cause) = find(&events, Sysno::read);
    assert_eq!(timing.wait, Wait::Peer);
    assert_about(timing.blocked_ns, 80);
    assert!(is_by_other_thread(cause, Sysno::write), "{cause:?}");
}

#[test]
fn a_futex_wait_names_the_wake_of_its_own_word() {
    let (wait, wake) = (libc::FUTEX_WAIT as u64, libc::FUTEX_WAKE as u64);
    let events = profile(&[
        &[
            start(0, PID),
            spawn(1, libc::CLONE_VM | libc::CLONE_THREAD),
            call(Sysno::futex, [3, 53, 0], &[0x1000, wait], 0),
        ],
        &[
            start(2, PID),
            call(Sysno::futex, [50, 50, 48], &[0x1000, wake], 1),
            call(Sysno::futex, [51, 51, 49], &[0x2000, wake], 0),
        ],
    ]);
    let (timing, cause) = find(&events, Sysno::futex);
    assert_eq!(timing.wait, Wait::Peer);
    assert!(
        matches!(cause, Some(Event::Call { thread: 1, call, .. }) if call.ready == 1),
        "{cause:?}"
    );
}

#[test]
fn wait4_names_the_end_of_the_child() {
    let events = profile(&[
        &[
            start(0, PID),
            spawn(1, libc::SIGCHLD),
            call(Sysno::wait4, [3, 43, 0], &[], PID as i64 + 1),
        ],
        &[
            start(2, PID + 1),
            call(Sysno::exit_group, [42, 42, 40], &[], 0),
        ],
    ]);
    let (timing, cause) = find(&events, Sysno::wait4);
    assert_eq!(
        (timing.wait, cause),
        (Wait::Peer, Some(&Event::ThreadEnd { thread: 1 }))
    );
}

#[test]
fn input_from_outside_the_job_has_no_waker() {
    let events = profile(&[&[start(0, PID), call(Sysno::read, [0, 70, 0], &[0], 1)]]);
    let (timing, cause) = find(&events, Sysno::read);
    assert_eq!((timing.wait, cause), (Wait::External, None));
}

#[test]
fn a_rest_is_filled_in_at_the_rate_that_any_thread_was_sampled() {
    let noted = |number, [time, cpu]: [u64; 2], args: &[u64]| Record {
        number,
        ..call(Sysno::gettid, [time, time, cpu], args, 0)
    };
    // One page in 64 is reused in each millisecond that the first thread runs. Then the sampler
    // rests, while both threads run for a quarter of the time.
    let mut first = vec![start(0, PID), spawn(0, libc::CLONE_VM | libc::CLONE_THREAD)];
    for ms in 1..=4 {
        first.push(noted(note::FAULT, [ms - 1, 0], &[64, 50]));
        first.push(noted(note::FAULTED, [ms, ms], &[]));
    }
    first.push(noted(note::REST, [4, 4], &[]));
    first.push(noted(note::TICK, [84, 24], &[]));
    let second = [start(5, PID), noted(note::TICK, [85, 20], &[])];
    let mut reuses = [0; 2];
    for event in profile(&[&first, &second]) {
        if let Event::Pages { thread, pages } = event {
            reuses[thread as usize] += pages.reuses.iter().map(|reuse| reuse.count).sum::<u64>();
        }
    }
    assert_about(reuses[0] * MS / 64, 24);
    assert_about(reuses[1] * MS / 64, 20);
}
