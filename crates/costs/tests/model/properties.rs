use enclavelab_costs::{Runtime, Settings};
use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::*;

fn object() -> impl Strategy<Value = Object> {
    let kind = prop_oneof![Just(Kind::File), select(&Kind::ALL[..])];
    (kind, 0..4_u32, 0..6_u32).prop_map(|(kind, handle, path)| Object { kind, handle, path })
}

/// Mostly the calls that keep state, with arguments that no recorder would give.
fn call() -> impl Strategy<Value = Call> {
    use Sysno::{close, ftruncate, mmap, munmap, openat, pipe2, read, write};
    const STATEFUL: &[Sysno] = &[read, write, openat, close, ftruncate, mmap, munmap, pipe2];
    let number = prop_oneof![select(STATEFUL).prop_map(|sysno| sysno as u16), 0..600_u16];
    let size = || prop_oneof![20 => 0..100_000_u64, 1 => any::<u64>()];
    let count = || prop_oneof![20 => 0..12_u32, 1 => any::<u32>()];
    let errno = select(&[0, 0, 0, 0, 2, 11][..]);
    (
        number,
        any::<u8>(),
        object(),
        object(),
        errno,
        size(),
        size(),
        count(),
        count(),
        count(),
    )
        .prop_map(
            |(number, flags, object, other, errno, bytes, offset, count, ready, detail)| Call {
                flags: CallFlags::from_bits_truncate(flags),
                number,
                object,
                other,
                errno,
                bytes,
                offset,
                count,
                ready,
                detail,
                route: enclavelab_events::Route::ALL[ready as usize % 6],
                disk_bytes: offset as u32,
            },
        )
}

fn with_files(settings: Settings) -> Process {
    let mut process = Process::new(settings);
    for path in ["/allowed/a", "/trusted/b", "/encrypted/c", "/tmpfs/d"] {
        process.file(path, MIB);
    }
    process
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_calls_have_sound_prices_whose_counts_do_not_depend_on_the_costs(
        runtime in select(Runtime::ALL),
        edmm: bool,
        calls in prop::collection::vec(call(), 0..60),
    ) {
        let free_settings = Settings { runtime, edmm, ..Settings::FREE };
        let mut free = with_files(free_settings);
        let mut dear = with_files(Settings { runtime, edmm, ..unit_costs() });
        for call in calls {
            let (nothing, price) = (free.price(call), dear.price(call));
            prop_assert_eq!(free_settings.exit_based(&nothing, 100.0).total(), 0.0);
            prop_assert_eq!(nothing.ocalls, price.ocalls);
            prop_assert!(price.inside.iter().all(|(_, ns)| ns.is_finite() && ns >= 0.0));
            prop_assert!(price.locked_ns <= price.inside.total() * 1.000_001);
            prop_assert!(price.forced_exits <= price.ocalls);
            let may_keep_its_time = runtime == Runtime::Vm || call.object.kind == Kind::File;
            prop_assert!(price.ocalls > 0 || !price.native_on_host || may_keep_its_time);
        }
    }
}
