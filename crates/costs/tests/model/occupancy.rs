use enclavelab_costs::{Runtime, Settings, Stretch};
use enclavelab_events::{Call, Pages, Reuse, Sysno};

use crate::support::{MIB, Process, by_path, create, io, mmap, unit_costs};

const PAGES_PER_MIB: u64 = 256;

fn machine() -> Settings {
    Settings {
        epc_bytes: 92 * MIB,
        enclave_bytes: 4096 * MIB,
        version_array_share: 1.0 / 512.0,
        libos_resident_bytes: 2 * MIB,
        ..unit_costs()
    }
}

fn share_mib(settings: Settings, own: u64, total: u64, enclaves: u32) -> u64 {
    settings.epc_share_pages(own * MIB, total * MIB, enclaves) / PAGES_PER_MIB
}

#[test]
fn version_arrays_and_the_runtime_take_from_the_epc() {
    assert_eq!(share_mib(machine(), 82, 82, 1), 84);
    assert!(share_mib(machine(), 83, 83, 1) < 83);
    // Two enclaves pin 16 MiB, and want 152 with their runtimes.
    assert_eq!(share_mib(machine(), 74, 148, 2), 37);
    let grown = Settings {
        edmm: true,
        ..machine()
    };
    assert_eq!(share_mib(grown, 83, 83, 1), 91);
}

#[test]
fn replicas_and_other_enclaves_share_it_by_size() {
    let replicas = Settings {
        epc_replicas: 2,
        ..machine()
    };
    assert_eq!(share_mib(replicas, 74, 74, 1), 37);
    let beside = |mib: u64| Settings {
        other_epc_bytes: mib * MIB,
        ..machine()
    };
    assert_eq!(share_mib(beside(20), 60, 60, 1), 84);
    assert_eq!(share_mib(beside(106), 60, 60, 1), 30);
    let shares: Vec<_> = (0..300).map(|n| share_mib(beside(n), 60, 60, 1)).collect();
    assert!(shares.is_sorted_by(|more, less| more >= less));
}

#[test]
fn a_large_enclave_evicts_what_does_not_fit_as_it_is_built() {
    let pages = machine().startup_pages();
    assert_eq!(pages.allocations, (4096 * PAGES_PER_MIB) as f64);
    assert_eq!(pages.load_backs, 512.0 * (1.0 - 84.0 / 4096.0));
    let built = ((4096 - 84) * PAGES_PER_MIB) as f64;
    assert_eq!(pages.evictions, built + pages.load_backs);
    let small = Settings {
        enclave_bytes: 64 * MIB,
        ..machine()
    };
    assert_eq!(small.startup_pages().evictions, 0.0);
    let zeroed = Settings {
        runtime: Runtime::SdkPort,
        ..machine()
    };
    assert_eq!(zeroed.startup_pages().load_backs, pages.allocations);
}

#[test]
fn pages_that_start_up_evicted_come_back_once() {
    let mut process = Process::new(machine());
    let first = process.price(mmap(16 * MIB, 0)).epc_pages();
    assert_eq!((first.load_backs, first.evictions), (4012.0, 4012.0));
    process.price(Call {
        bytes: 16 * MIB,
        ..Call::new(Sysno::munmap)
    });
    assert_eq!(process.price(mmap(16 * MIB, 0)).first_uses, 0.0);
}

#[test]
fn held_files_page_beyond_the_epc_and_make_way_when_cold_or_removed() {
    let mut process = Process::new(machine());
    let file = process.file("/tmpfs/x", 0);
    process.price(create(file));
    let read = io(Sysno::pread64, file, 0, MIB);
    process.price(io(Sysno::write, file, 0, 50 * MIB));
    assert_eq!(process.price(read).epc_faults, 0.0);
    process.price(io(Sysno::write, file, 50 * MIB, 116 * MIB));
    assert_eq!(process.price(read).epc_faults, 128.0);
    assert_eq!(process.pricer.held_bytes(), 166 * MIB);

    let visits = Pages {
        reuses: vec![Reuse {
            from_pages: 4096,
            to_pages: 4097,
            count: 92 * PAGES_PER_MIB,
        }],
        ..Pages::default()
    };
    process.pricer.pages(&visits, Stretch::default());
    assert_eq!(process.pricer.held_bytes(), 83 * MIB);
    process.price(by_path(Sysno::unlink, file));
    assert_eq!(process.pricer.held_bytes(), 0);
}

#[test]
fn exits_faults_and_interrupts_each_flush_the_tlb() {
    let settings = Settings {
        interrupt_hz: 250.0,
        refill_misses: 64.0,
        refill_work_ns: 1e6,
        ..machine()
    };
    let tlb = settings.modelled_tlb(500.0, 250.0, 1e9);
    assert_eq!(
        (tlb.flushes.round(), tlb.misses.round()),
        (1000.0, 32_000.0)
    );
    let vm = Settings {
        runtime: Runtime::Vm,
        ..settings
    };
    assert_eq!(vm.modelled_tlb(500.0, 0.0, 1e9).flushes, 0.0);
    assert_eq!(vm.startup_pages().allocations, 0.0);
}
