use enclavelab_costs::{Cause, Runtime, Settings};
use enclavelab_events::{Call, CallFlags, Kind, Sysno, Work};

use crate::support::*;

fn under(runtime: Runtime) -> Process {
    Process::new(Settings {
        runtime,
        ..unit_costs()
    })
}

#[test]
fn scone_forwards_what_gramine_serves_inside_but_schedules_its_own_threads() {
    let mut process = under(Runtime::Scone);
    let (file, pipe) = (process.file("/allowed/x", 0), process.handle(Kind::Pipe));
    assert_eq!(process.ocalls(on(Sysno::lseek, file)), 1);
    assert_eq!(process.ocalls(Call::new(Sysno::futex)), 0);
    let write = process.price(io(Sysno::write, pipe, 0, MIB));
    assert_eq!((write.ocalls, write.inside[Cause::PipeCrypto]), (1, 0.0));
    let raw = Call {
        flags: CallFlags::RAW,
        ..Call::new(Sysno::getpid)
    };
    assert_eq!(process.price(raw).inside[Cause::Traps], 0.0);
}

#[test]
fn a_port_exits_for_the_clock_and_cannot_fork() {
    let mut process = under(Runtime::SdkPort);
    assert_eq!(
        process
            .pricer
            .work(&Work {
                clock_reads: 5,
                ..Work::default()
            })
            .ocalls,
        5
    );
    assert_eq!(process.ocalls(mmap(MIB, 0)), 0);
    assert_eq!(process.price(Call::new(Sysno::futex)).forced_exits, 1);
    assert!(process.price(Call::new(Sysno::clone)).unsupported);
}

#[test]
fn a_port_keeps_protected_nodes_in_a_cache() {
    let mut process = under(Runtime::SdkPort);
    let file = process.file("/trusted/x", MIB);
    process.price(open(file, MIB));
    let reads = [(); 2].map(|()| process.ocalls(io(Sysno::pread64, file, 8 * KIB, 100)));
    assert_eq!(reads, [1, 0]);
}
