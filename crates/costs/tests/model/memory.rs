use enclavelab_costs::{Cause, Price, Runtime, Settings, Stretch};
use enclavelab_events::{Call, Pages, Reuse, Sysno, Work};

use crate::support::*;

const MAP_NORESERVE: u32 = 0x4000;
const MAP_STACK: u32 = 0x20000;
const MADV_DONTNEED: u32 = 4;

fn uniform_reads(settings: Settings, bytes: u64, stretch: Stretch) -> Price {
    let reuses = vec![Reuse {
        from_pages: 0,
        to_pages: bytes / 4096,
        count: 1000,
    }];
    Process::new(settings).pricer.pages(
        &Pages {
            first_touches: 0,
            reuses,
            ..Pages::default()
        },
        stretch,
    )
}

#[test]
fn random_reads_fault_on_the_share_that_does_not_fit() {
    let stretch = Stretch {
        epc_pages: 92 * MIB / 4096,
        ..Stretch::default()
    };
    let price = uniform_reads(unit_costs(), 256 * MIB, stretch);
    assert_eq!(
        (price.epc_faults, price.inside[Cause::Paging]),
        (640.625, 640.625)
    );
    assert_eq!(
        uniform_reads(unit_costs(), 92 * MIB, stretch).epc_faults,
        0.0
    );
}

#[test]
fn cache_misses_are_counted_or_bounded_by_time() {
    let settings = Settings {
        cache_miss_ns: 1.0,
        scan_line_ns: 10.0,
        llc_bytes: 8 * MIB,
        ..Settings::FREE
    };
    let lines = |user_ns, cache_misses| {
        let stretch = Stretch {
            user_ns,
            epc_pages: u64::MAX,
            cache_misses,
        };
        uniform_reads(settings, 16 * MIB, stretch).inside[Cause::Memory]
    };
    assert_eq!(lines(0, None), 500.0);
    // 40 ns for each visit is a lone miss, and 400 ns a scan of 40 lines.
    assert_eq!(lines(20_000, None), 500.0);
    assert_eq!(lines(200_000, None), 20_000.0);
    assert_eq!(lines(1 << 40, None), 500.0 * 64.0);
    assert_eq!(lines(1 << 40, Some(7.0)), 7.0);
}

#[test]
fn a_scan_shares_its_page_walks_and_random_reads_do_not() {
    let walks = |distances: [u64; 2], user_ns| {
        let mut process = Process::new(Settings {
            near_walk_miss_ns: 1.0,
            ..Settings::FREE
        });
        let stretch = Stretch {
            user_ns,
            epc_pages: u64::MAX,
            cache_misses: None,
        };
        distances.map(|from_pages| {
            let reuses = vec![Reuse {
                from_pages,
                to_pages: from_pages + 1024,
                count: 800,
            }];
            let pages = Pages {
                first_touches: 0,
                reuses,
                ..Pages::default()
            };
            process.pricer.pages(&pages, stretch).inside[Cause::Memory]
        })[1]
    };
    assert_eq!(walks([100_000, 100_000], 800 * 400), 100.0);
    assert_eq!(walks([100_000, 50_000], 800 * 400), 800.0);
    assert_eq!(walks([100_000, 100_000], 800 * 20), 800.0);
}

#[test]
fn the_sdks_heap_is_ready_unless_it_outgrows_the_epc() {
    let first_use = |enclave_bytes| {
        let mut process = Process::new(Settings {
            runtime: Runtime::SdkPort,
            epc_bytes: 92 * MIB,
            paging_serial_share: 0.5,
            enclave_bytes,
            ..unit_costs()
        });
        process.price(mmap(MIB, 0));
        let touched = Pages {
            first_touches: 256,
            reuses: vec![],
            ..Pages::default()
        };
        let price = process.pricer.pages(&touched, Stretch::default());
        (price.inside[Cause::Allocation], price.locked_ns)
    };
    assert_eq!(first_use(92 * MIB), (0.0, 0.0));
    assert_eq!(first_use(128 * MIB), (256.0, 128.0));
}

#[test]
fn processes_share_the_epc_only_when_they_overflow_it() {
    let settings = Settings {
        epc_bytes: 100 * MIB,
        ..Settings::FREE
    };
    assert_eq!(settings.epc_share_pages(10 * MIB, 90 * MIB, 2), 25_600);
    assert_eq!(settings.epc_share_pages(100 * MIB, 400 * MIB, 2), 6400);
}

#[test]
fn without_edmm_a_mapping_is_zeroed_and_only_fresh_pages_fault() {
    let mut process = Process::gramine();
    let first = process.price(mmap(MIB, MAP_NORESERVE));
    assert_eq!(
        (first.ocalls, first.inside[Cause::Allocation]),
        (0, MIB as f64 + 256.0)
    );
    process.price(Call {
        bytes: MIB,
        ..Call::new(Sysno::munmap)
    });
    assert_eq!(
        process.price(mmap(MIB, 0)).inside[Cause::Allocation],
        MIB as f64
    );
}

#[test]
fn edmm_adds_pages_when_mapped_or_when_touched() {
    let mut process = Process::new(Settings {
        edmm: true,
        ..unit_costs()
    });
    assert_eq!(process.price(mmap(MIB, 0)).inside[Cause::Edmm], 256.0);
    let unmap = process.price(Call {
        bytes: MIB,
        ..Call::new(Sysno::munmap)
    });
    assert_eq!((unmap.ocalls, unmap.inside[Cause::Edmm]), (2, 256.0));
    assert_eq!(
        process.price(mmap(MIB, MAP_NORESERVE)).inside[Cause::Edmm],
        0.0
    );
    let touched = Pages {
        first_touches: 200,
        reuses: vec![],
        ..Pages::default()
    };
    let added =
        [(); 2].map(|()| process.pricer.pages(&touched, Stretch::default()).inside[Cause::Edmm]);
    assert_eq!(added, [200.0, 56.0]);
}

#[test]
fn start_up_grows_with_the_enclave_unless_edmm_is_on() {
    let settings = Settings {
        enclave_bytes: 1024 * MIB,
        epc_bytes: 24 * MIB,
        ..unit_costs()
    };
    assert_eq!(settings.startup_ns(), 1.0 + 256.0 * (1024.0 + 1000.0));
    assert_eq!(
        Settings {
            edmm: true,
            ..settings
        }
        .startup_ns(),
        1.0 + 256.0 * 16.0
    );
}

#[test]
fn user_time_pays_for_interrupts_and_store_bypass_at_the_targets_speed() {
    let settings = Settings {
        interrupt_hz: 250.0,
        aex_ns: 4000.0,
        store_bypass_share: 0.25,
        cpu_speed: 2.0,
        ..Settings::FREE
    };
    let price = Process::new(settings).pricer.work(&Work {
        user_ns: 2_000_000_000,
        ..Work::default()
    });
    assert_eq!(price.inside[Cause::Interrupts].round(), 1e6);
    assert_eq!(price.inside[Cause::StoreBypass], 2.5e8);
}

#[test]
fn a_default_stack_has_the_runtimes_size_for_its_whole_life() {
    let life = |edmm, bytes: u64| {
        let mut process = Process::new(Settings {
            edmm,
            stack_bytes: MIB / 4,
            ..unit_costs()
        });
        let call = |sysno, bytes, detail| Call {
            bytes,
            detail,
            ..Call::new(sysno)
        };
        [
            mmap(bytes + 4096, MAP_STACK),
            call(Sysno::mprotect, bytes, 3),
            call(Sysno::madvise, bytes - 20480, MADV_DONTNEED),
            call(Sysno::munmap, bytes + 4096, 0),
        ]
        .map(|call| process.price(call).inside)
    };
    for edmm in [false, true] {
        assert_eq!(life(edmm, 8 * MIB), life(edmm, 64 * MIB));
    }
}
