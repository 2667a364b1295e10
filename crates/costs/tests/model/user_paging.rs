use enclavelab_costs::{Cause, Price, Pricer, Settings, Stretch};
use enclavelab_events::{Pages, Reuse};

use crate::support::MIB;

const ELEOS: Settings = Settings {
    user_paging: true,
    epc_bytes: 96 * MIB,
    epc_fault_ns: 12_000.0,
    paging_serial_share: 0.5,
    gcm_setup_ns: 250.0,
    tuned_gcm_byte_ns: 0.5,
    ..Settings::FREE
};

/// 1,000 visits all over 256 MiB, after as many others, each with this much work.
fn visits(settings: Settings, each_ns: u64) -> Price {
    let mut pages = Pages::default();
    pages.reuses.push(Reuse {
        from_pages: 0,
        to_pages: 256 * MIB / 4096,
        count: 1000,
    });
    let stretch = Stretch {
        user_ns: 1000 * each_ns,
        epc_pages: settings.epc_bytes / 4096,
        ..Stretch::default()
    };
    let mut pricer = Pricer::new(&settings);
    pricer.pages(&pages, stretch);
    pricer.pages(&pages, stretch)
}

#[test]
fn a_miss_costs_its_crypto_and_no_fault_or_lock() {
    let price = visits(ELEOS, 0);
    assert_eq!(price.inside[Cause::Paging], 750.0 * 2.0 * (250.0 + 2048.0));
    assert_eq!((price.epc_faults, price.locked_ns), (0.0, 0.0));
}

#[test]
fn a_larger_cache_helps_until_it_outgrows_the_epc() {
    let with = |mebibytes: u64| {
        let mut settings = ELEOS;
        settings.page_cache_bytes = mebibytes * MIB;
        visits(settings, 0).inside[Cause::Paging]
    };
    assert!(with(88) < with(64) && with(64) < with(128));
}

#[test]
fn small_units_suit_random_visits_and_large_ones_a_scan() {
    let with = |page_cache, user_page_bytes, each_ns| {
        let mut settings = ELEOS;
        (settings.page_cache, settings.user_page_bytes) = (page_cache, user_page_bytes);
        visits(settings, each_ns).inside[Cause::Paging]
    };
    assert!(with(false, 4096, 0) < with(true, 1024, 0));
    assert!(with(true, 1024, 0) < with(true, 16384, 0));
    assert!(with(false, 4096, 1000) > with(true, 1024, 1000));
    assert!(with(true, 1024, 1000) > with(true, 16384, 1000));
}
