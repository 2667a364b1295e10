use std::io::Cursor;

use enclavelab_events::{
    Call, CallFlags, Event, Kind, Object, Pages, Reuse, Sysno, Timing, Visits, Wait, Work,
};
use enclavelab_profile::{Error, Reader, Summary, Writer};
use proptest::array::uniform;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const THREADS: u32 = 3;
const FILES: u32 = 5;

fn duration() -> impl Strategy<Value = u64> {
    (0..42_u32, any::<u64>()).prop_map(|(bits, value)| value & ((1 << bits) - 1))
}

fn size() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 0..5000_u64, any::<u64>()]
}

fn object() -> impl Strategy<Value = Object> {
    (select(&Kind::ALL[..]), 0..300_u32, 0..FILES).prop_map(|(kind, handle, path)| Object {
        kind,
        handle,
        path,
    })
}

prop_compose! {
    fn work()(user_ns in duration(), preempted_ns in duration(), clock_reads in 0..300_u32) -> Work {
        Work { user_ns, preempted_ns, clock_reads }
    }
}

prop_compose! {
    fn timing()(
        work in work(),
        [kernel_ns, blocked_ns] in uniform(duration()),
        wait in select(&Wait::ALL[..]),
        after in 0..=u64::from(THREADS),
    ) -> Timing {
        let blocked_ns = if wait == Wait::None { 0 } else { blocked_ns };
        Timing { work, kernel_ns, blocked_ns, wait, after }
    }
}

prop_compose! {
    fn call()(
        number in 0..1024_u16,
        flags in any::<u8>().prop_map(CallFlags::from_bits_truncate),
        [object, other] in uniform(object()),
        errno in prop_oneof![Just(0), 0..4096_u16],
        [bytes, offset] in uniform(size()),
        [count, ready, detail, disk_bytes] in uniform(size().prop_map(|size| size as u32)),
        route in proptest::sample::select(&enclavelab_events::Route::ALL[..]),
    ) -> Call {
        // Only a mapping, of these, can be of any size.
        let bytes = if number == Sysno::mmap as u16 { bytes } else { bytes % (1 << 41) };
        Call { number, flags, object, other, errno, bytes, offset, count, ready, detail, route, disk_bytes }
    }
}

prop_compose! {
    fn pages()(first_touches in size(), reuses in vec(uniform(0..1_u64 << 40), 0..4), visits in any::<Option<[u64; 3]>>(), [faults, bytes] in uniform(size())) -> Pages {
        let mapped_reads = enclavelab_events::MappedReads { faults, bytes };
        let reuse = |[from_pages, width, count]: [u64; 3]| Reuse { from_pages, to_pages: from_pages + width, count };
        let visits = visits.map(|[at_edge, edge_writes, scattered_writes]| Visits { at_edge, edge_writes, scattered_writes });
        Pages { first_touches, reuses: reuses.into_iter().map(reuse).collect(), visits, mapped_reads, ..Pages::default() }
    }
}

fn starts() -> impl Iterator<Item = Event> {
    (0..THREADS).map(|thread| Event::ThreadStart {
        thread,
        process: 0,
        after: thread.into(),
    })
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        9 => (0..THREADS, call(), timing()).prop_map(|(thread, call, timing)| Event::Call { thread, call, timing }),
        2 => (0..THREADS, work()).prop_map(|(thread, work)| Event::Compute { thread, work }),
        2 => (0..THREADS, pages()).prop_map(|(thread, pages)| Event::Pages { thread, pages }),
        1 => (0..THREADS).prop_map(|thread| Event::ThreadEnd { thread }),
        1 => select(vec![Event::WindowStart, Event::WindowEnd]),
    ];
    vec(event, 0..40).prop_map(|events| starts().chain(events).collect())
}

fn write(events: &[Event]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    events.iter().for_each(|event| writer.push(event).unwrap());
    let summary = Summary {
        files: vec![Default::default(); FILES as usize],
        processes: vec![Default::default()],
        ..Summary::default()
    };
    writer.finish(summary).unwrap()
}

fn read(bytes: &[u8]) -> Result<Vec<Event>, Error> {
    let mut reader = Reader::new(Cursor::new(bytes))?;
    std::iter::from_fn(|| reader.next_event().transpose()).collect()
}

/// Takes the durations, which are rounded, out of the events.
fn take_durations(events: &mut [Event]) -> Vec<u64> {
    let fields = events.iter_mut().flat_map(|event| match event {
        Event::Call {
            timing:
                Timing {
                    work,
                    kernel_ns,
                    blocked_ns,
                    ..
                },
            ..
        } => {
            vec![
                &mut work.user_ns,
                &mut work.preempted_ns,
                kernel_ns,
                blocked_ns,
            ]
        }
        Event::Compute { work, .. } => vec![&mut work.user_ns, &mut work.preempted_ns],
        _ => Vec::new(),
    });
    fields.map(std::mem::take).collect()
}

#[test]
fn sums_of_durations_are_kept_across_blocks() {
    for user_ns in [1, 7, 100, 1_030, 33_333, 20_000_001] {
        let work = Work {
            user_ns,
            ..Work::default()
        };
        let computes = std::iter::repeat_n(Event::Compute { thread: 0, work }, 70_000);
        let mut events = read(&write(&starts().chain(computes).collect::<Vec<_>>())).unwrap();
        let (sum, wanted) = (
            take_durations(&mut events).iter().sum::<u64>(),
            user_ns * 70_000,
        );
        assert!(sum.abs_diff(wanted) <= wanted / 1000, "{sum} for {wanted}");
    }
}

#[test]
fn an_event_of_an_unknown_thread_is_damage() {
    let result = read(&write(&[Event::ThreadEnd { thread: 0 }]));
    assert!(matches!(result, Err(Error::Damaged(_))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn events_come_back(mut events in events()) {
        let mut decoded = read(&write(&events)).unwrap();
        for (kept, real) in take_durations(&mut decoded).into_iter().zip(take_durations(&mut events)) {
            prop_assert!(kept.abs_diff(real) <= 16 + real / 10, "{kept} for {real}");
        }
        prop_assert_eq!(decoded, events);
    }

    #[test]
    fn a_changed_byte_is_refused_or_harmless(events in events(), at: Index, change in 1..=255_u8) {
        let mut bytes = write(&events);
        let intact = read(&bytes).unwrap();
        *at.get_mut(&mut bytes) ^= change;
        if let Ok(decoded) = read(&bytes) {
            prop_assert_eq!(decoded, intact);
        }
    }

    #[test]
    fn any_cut_reads_as_truncated(events in events(), at: Index) {
        let bytes = write(&events);
        prop_assert!(matches!(read(&bytes[..at.index(bytes.len())]), Err(Error::Truncated)));
    }
}
