use std::collections::BTreeMap;

use enclavelab_events::{Call, CallFlags, Kind, Sysno};
use enclavelab_session::{Record, signature};
use enclavelab_tracker::{Space, Table, Tracker};
use linux_raw_sys::general::{AT_FDCWD, O_CLOEXEC, S_IFREG};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const DESCRIPTORS: u64 = 8;

struct Process {
    tracker: Tracker,
    table: Table,
}

impl Process {
    fn new() -> Self {
        Self {
            tracker: Tracker::new(|_| None),
            table: Table::default(),
        }
    }

    fn follow(&mut self, sysno: Sysno, record: Record) -> Call {
        let record = Record {
            number: sysno.id() as u32,
            ..record
        };
        self.tracker
            .resolve(1, &mut self.table, &mut Space::default(), &record)
    }

    fn call(&mut self, sysno: Sysno, [first, second, third]: [u64; 3], result: u64) -> Call {
        let (args, result) = ([first, second, third, 0, 0, 0], result as i64);
        self.follow(
            sysno,
            Record {
                args,
                result,
                ..Record::default()
            },
        )
    }

    fn open(&mut self, path: &str, flags: u32, fd: u64) -> Call {
        let record = Record {
            args: [AT_FDCWD as u64, 0, 0, 0, 0, 0],
            result: fd as i64,
            facts: [S_IFREG.into(), 1000, flags.into()],
            text: [path.as_bytes(), &[]],
            ..Record::default()
        };
        self.follow(Sysno::openat, record)
    }
}

#[test]
fn duplicates_share_a_position() {
    let mut process = Process::new();
    process.open("/file", 0, 3);
    process.call(Sysno::dup, [3, 0, 0], 4);
    process.call(Sysno::read, [3, 0, 0], 100);
    let read = process.call(Sysno::read, [4, 0, 0], 50);
    assert_eq!(
        (read.object.kind, read.offset, read.bytes),
        (Kind::File, 100, 50)
    );
}

#[test]
fn only_dup3_takes_flags_from_its_third_register() {
    for (sysno, expected) in [
        (Sysno::dup, Kind::File),
        (Sysno::dup2, Kind::File),
        (Sysno::dup3, Kind::Console),
    ] {
        let (registers, letters) = ([3, 1, O_CLOEXEC.into()], signature::of(Some(sysno)));
        let kept = std::array::from_fn(|index| match letters.get(index) {
            Some(&letter) if signature::is_kept(letter) => registers[index],
            _ => 0,
        });
        let mut process = Process::new();
        process.open("/file", 0, 3);
        process.call(sysno, kept, 1);
        process.call(Sysno::execve, [0; 3], 0);
        let written = process.call(Sysno::write, [1, 0, 0], 10);
        assert_eq!(written.object.kind, expected, "{sysno}");
    }
}

#[test]
fn a_child_keeps_a_description_open() {
    let mut process = Process::new();
    let handle = process.open("/file", 0, 3).object.handle;
    let mut child = process.tracker.fork(&process.table);
    process.call(Sysno::close, [3, 0, 0], 0);
    assert!(process.tracker.descriptions.is_open(handle));
    process.tracker.close_all(&mut child);
    assert!(!process.tracker.descriptions.is_open(handle));
}

#[test]
fn an_inherited_descriptor_is_the_console() {
    let write = Process::new().call(Sysno::write, [1, 0, 0], 5);
    assert_eq!((write.object.kind, write.bytes), (Kind::Console, 5));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_agrees_with_a_map_of_descriptors(steps in vec((0..9, 0..DESCRIPTORS, 0..DESCRIPTORS, any::<bool>()), 0..60)) {
        // By descriptor: the path, which no two opens share, and whether `exec` closes it.
        let mut model = BTreeMap::<u64, (u32, bool)>::new();
        let (mut process, mut opened, mut closed) = (Process::new(), 0, 0);
        for (action, fd, other, close_on_exec) in steps {
            let flags = if close_on_exec { O_CLOEXEC } else { 0 };
            let call = match (action, model.get(&fd).copied()) {
                (0..7, None) => {
                    opened += 1;
                    let call = process.open(&format!("/{opened}"), flags, fd);
                    model.insert(fd, (call.object.path, close_on_exec));
                    call
                }
                (0..4, Some((path, _))) if fd != other => {
                    model.insert(other, (path, close_on_exec));
                    process.call(Sysno::dup3, [fd, other, flags.into()], other)
                }
                (0..5, Some(_)) => process.call(Sysno::dup2, [fd, fd, 0], fd),
                (5..7, Some(_)) => {
                    model.remove(&fd);
                    process.call(Sysno::close, [fd, 0, 0], 0)
                }
                (7, _) => {
                    model.retain(|number, _| !(fd..=fd + other).contains(number));
                    process.call(Sysno::close_range, [fd, fd + other, 0], 0)
                }
                _ => {
                    model.retain(|_, (_, close_on_exec)| !*close_on_exec);
                    process.call(Sysno::execve, [0; 3], 0)
                }
            };
            let calls = process.tracker.implicit.drain(..).chain([call]);
            closed += calls.filter(|call| call.flags.contains(CallFlags::LAST_REFERENCE)).count();

            for fd in 0..DESCRIPTORS {
                let path = process.tracker.descriptions.get(process.table.handle(fd)).path;
                prop_assert_eq!(path, model.get(&fd).map_or(0, |(path, _)| *path));
            }
            let by_path: BTreeMap<_, _> = model.values().copied().collect();
            prop_assert_eq!(opened - closed, by_path.len());
        }
    }
}
