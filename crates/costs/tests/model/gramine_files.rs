//! The expected counts are host calls that strace saw under gramine-direct 1.9. Its `stat` is three
//! OCALLs in an enclave, and its reads of /dev/urandom are none.

use enclavelab_costs::{Cause, FileFacts, FileKind, Files};
use enclavelab_events::{Call, Kind, Object, Sysno};

use crate::support::*;

const O_TRUNC: u32 = 0x200;

#[test]
fn a_trusted_file_is_hashed_twice_at_its_first_lookup_only() {
    let mut process = Process::gramine();
    let file = process.file("/trusted/big", MIB);
    let first = process.price(by_path(Sysno::stat, file));
    assert_eq!(first.ocalls, 70);
    assert_eq!(first.inside[Cause::FileCrypto], 2.0 * MIB as f64);
    assert!(first.locked_ns >= first.inside[Cause::FileCrypto]);
    let second = process.price(by_path(Sysno::stat, file));
    assert_eq!((second.ocalls, second.native_on_host), (0, false));
    assert_eq!(process.ocalls(open(file, MIB)), 2);
    assert_eq!(process.ocalls(close(file)), 1);

    let small = process.file("/trusted/small", 100);
    assert_eq!(process.ocalls(open(small, 100)), 9);
}

#[test]
fn each_trusted_read_hashes_the_whole_chunks_it_touches() {
    let mut process = Process::gramine();
    let file = process.file("/trusted/big", MIB + 10);
    for (offset, bytes, ocalls, hashed) in [
        (0, 100, 1, 16 * KIB),
        (0, 100, 1, 16 * KIB),
        (16 * KIB - 1, 2, 2, 32 * KIB),
        (0, MIB, 64, MIB),
        (MIB, 10, 1, 10),
        (MIB + 10, 0, 0, 0),
    ] {
        let price = process.price(io(Sysno::pread64, file, offset, bytes));
        assert_eq!(
            (price.ocalls, price.inside[Cause::FileCrypto]),
            (ocalls, hashed as f64)
        );
    }
    assert_eq!(process.ocalls(io(Sysno::mmap, file, 0, MIB)), 64);
}

#[test]
fn a_write_reads_each_shared_mapping_of_its_file_again() {
    let mut process = Process::gramine();
    let (file, other) = (process.file("/allowed/a", 0), process.file("/allowed/b", 0));
    let map = |flags: u32| Call {
        detail: flags << 8 | 1,
        ..io(Sysno::mmap, file, 0, 8 * MIB)
    };
    process.price(open(file, MIB));
    process.price(map(1));
    let mut write = |object, offset, count| {
        let price = process.price(Call {
            count,
            ..io(Sysno::pwritev, object, offset, 1)
        });
        (price.ocalls, price.inside[Cause::Copies] as u64 - 1)
    };
    assert_eq!(write(file, 0, 1), (2, MIB));
    assert_eq!(write(file, 2 * MIB, 1), (3, 2 * MIB + 1));
    assert_eq!(write(file, 0, 2), (6, 4 * MIB + 2));
    assert_eq!(write(other, 0, 1), (1, 0));

    process.price(io(Sysno::munmap, Object::default(), 0, 8 * MIB));
    process.price(map(2)); // private
    assert_eq!(process.ocalls(io(Sysno::pwrite64, file, 0, 1)), 1);
}

#[test]
fn an_encrypted_file_costs_what_its_node_cache_misses() {
    let mut process = Process::gramine();
    let file = process.file("/encrypted/data", MIB);
    assert_eq!(process.ocalls(create(file)), 5);
    assert_eq!(process.ocalls(io(Sysno::write, file, 0, MIB)), 250);
    assert_eq!(process.ocalls(on(Sysno::fsync, file)), 24);
    assert_eq!(process.ocalls(on(Sysno::fsync, file)), 1);
    assert_eq!(process.ocalls(open(file, MIB)), 0, "a second handle");
    assert_eq!(process.ocalls(close(file)), 0);
    assert_eq!(process.ocalls(close(file)), 1);

    assert_eq!(process.ocalls(open(file, MIB)), 5);
    assert_eq!(process.ocalls(io(Sysno::read, file, 0, MIB)), 258);
    let mut random = 1_u32;
    let mut ocalls = 0;
    for _ in 0..1000 {
        random = random.wrapping_mul(1_103_515_245).wrapping_add(12_345);
        let offset = u64::from(random >> 16 & 255) * 4096;
        ocalls += process.ocalls(io(Sysno::pwrite64, file, offset, 4096));
    }
    assert_eq!(ocalls, 3524);
    assert_eq!(process.ocalls(close(file)), 50);
}

#[test]
fn recovery_saves_each_dirty_node_and_has_a_file_of_its_own() {
    let ocalls = |recovery| {
        let mut settings = unit_costs();
        settings.recovery = recovery;
        let mut process = Process::new(settings);
        let file = process.file("/encrypted/data", MIB);
        let write = io(Sysno::write, file, 0, 64 * KIB);
        [create(file), write, on(Sysno::fsync, file), close(file)].map(|call| process.ocalls(call))
    };
    let (plain, guarded) = (ocalls(false), ocalls(true));
    // 16 data nodes, the root and the header; emptying the recovery file, and marking the header.
    assert_eq!(
        [0, 1, 2, 3].map(|i| guarded[i] - plain[i]),
        [3, 0, 18 + 2, 2]
    );
}

#[test]
fn encrypted_files_are_resized_renamed_and_removed() {
    let mut process = Process::gramine();
    let file = process.file("/encrypted/old", MIB);
    assert_eq!(process.ocalls(by_path(Sysno::stat, file)), 9);
    assert_eq!(
        process.ocalls(Call {
            detail: O_TRUNC,
            ..open(file, MIB)
        }),
        6
    );
    let cached = process.price(io(Sysno::write, file, 0, 100));
    assert_eq!((cached.ocalls, cached.native_on_host), (0, false));
    assert_eq!(process.ocalls(io(Sysno::ftruncate, file, 0, 64 * KIB)), 0);
    assert_eq!(process.ocalls(io(Sysno::ftruncate, file, 0, 8 * KIB)), 19);
    assert_eq!(process.ocalls(close(file)), 2);
    let other = process.file("/encrypted/new", MIB);
    assert_eq!(
        process.ocalls(Call {
            other,
            ..by_path(Sysno::rename, file)
        }),
        9
    );
    assert_eq!(process.ocalls(by_path(Sysno::unlink, other)), 4);
}

#[test]
fn a_rename_looks_up_only_a_new_name_that_is_not_known() {
    for (folder, each) in [("/encrypted", 7), ("/allowed", 4)] {
        let mut process = Process::gramine();
        let file = process.file(&format!("{folder}/draft"), 100);
        let other = process.file(&format!("{folder}/final"), 100);
        let replace = |process: &mut Process| {
            process.price(create(file));
            process.price(close(file));
            process.ocalls(Call {
                other,
                ..by_path(Sysno::rename, file)
            })
        };
        assert_eq!(replace(&mut process), each + 1);
        assert_eq!(replace(&mut process), each);
        process.price(by_path(Sysno::unlink, other));
        assert_eq!(replace(&mut process), each + 1);
    }
}

#[test]
fn an_encrypted_directory_is_opened_synced_and_closed_inside() {
    let mut process = Process::gramine();
    let directory = Object {
        kind: Kind::Directory,
        ..process.file("/encrypted/d", 0)
    };
    process.price(by_path(Sysno::stat, directory));
    let calls = [
        open(directory, 0),
        on(Sysno::fdatasync, directory),
        close(directory),
    ];
    assert_eq!(calls.map(|call| process.ocalls(call)), [0, 0, 0]);
}

#[test]
fn allowed_files_pass_through() {
    let mut process = Process::gramine();
    let file = process.file("/allowed/log", 0);
    assert_eq!(process.ocalls(create(file)), 3);
    let write = process.price(io(Sysno::write, file, 0, MIB));
    assert_eq!((write.ocalls, write.inside[Cause::Copies]), (1, MIB as f64));
    assert_eq!(
        process.ocalls(Call {
            count: 3,
            ..io(Sysno::writev, file, 0, 30)
        }),
        3
    );
    assert_eq!(process.ocalls(on(Sysno::newfstatat, file)), 0);
    assert_eq!(process.ocalls(on(Sysno::fchmod, file)), 1);
    assert_eq!(process.ocalls(by_path(Sysno::chmod, file)), 4);
    assert_eq!(
        process.ocalls(on(Sysno::close, file)),
        0,
        "a duplicate remains"
    );
    assert_eq!(
        process.ocalls(Call {
            detail: O_TRUNC,
            ..open(file, 0)
        }),
        3
    );
}

#[test]
fn each_new_directory_is_looked_up_and_misses_are_never_cached() {
    let mut process = Process::gramine();
    let deep = process.file("/allowed/a/b/one", 1);
    let sibling = process.file("/allowed/a/b/two", 1);
    assert_eq!(process.ocalls(by_path(Sysno::stat, deep)), 9);
    assert_eq!(process.ocalls(open(sibling, 1)), 5);
    let missing = process.file("/allowed/no/such", 0);
    for _ in 0..2 {
        assert_eq!(
            process.ocalls(Call {
                errno: 2,
                ..by_path(Sysno::stat, missing)
            }),
            1
        );
    }
}

#[test]
fn listing_a_trusted_directory_hashes_its_files_once() {
    let mut process = Process::gramine();
    let facts = FileFacts {
        path: "/trusted/d",
        listed_sizes: &[100; 10],
        ..FileFacts::default()
    };
    let directory = Object {
        path: process.files.push(facts),
        ..process.handle(Kind::Directory)
    };
    let mut list = || {
        let opened = process.ocalls(open(directory, 0));
        let names = Call {
            count: 12,
            ..io(Sysno::getdents64, directory, 0, 288)
        };
        (
            opened,
            process.ocalls(names) + process.ocalls(on(Sysno::getdents64, directory)),
        )
    };
    assert_eq!([list(), list()], [(4, 74), (1, 4)]);
    let inside = process.file("/trusted/d/f0", 100);
    assert_eq!(process.ocalls(open(inside, 100)), 2);
}

#[test]
fn a_child_looks_files_up_again() {
    let mut process = Process::gramine();
    let stat = by_path(Sysno::stat, process.file("/trusted/small", 100));
    process.price(stat);
    let price = process.pricer.fork().price(&stat, &process.files);
    assert_eq!(price.inside[Cause::FileCrypto], 200.0);
}

#[test]
fn tmpfs_never_leaves_and_grows_by_doubling() {
    let mut process = Process::gramine();
    let file = process.file("/tmpfs/x", MIB);
    let calls = [
        create(file),
        io(Sysno::write, file, 0, 5000),
        io(Sysno::write, file, 5000, 3000),
        close(file),
    ];
    let prices = calls.map(|call| process.price(call));
    assert!(
        prices
            .iter()
            .all(|price| price.ocalls == 0 && !price.native_on_host)
    );
    assert!(prices[1].inside[Cause::Allocation] >= 8192.0);
    assert_eq!(prices[2].inside[Cause::Allocation], 0.0);
}

#[test]
fn a_tmpfs_read_takes_its_native_time_and_the_way_into_the_library_os() {
    let mut process = Process::gramine();
    let file = process.file("/tmpfs/x", MIB);
    let [small, large] = [1, MIB].map(|bytes| process.price(io(Sysno::pread64, file, 0, bytes)));
    assert_eq!(small, large);
    assert_eq!((large.ocalls, large.native_on_host), (0, true));
    assert_eq!(large.inside.total(), large.inside[Cause::LibraryOs]);
}

#[test]
fn sendfile_goes_through_the_enclave_in_blocks() {
    let mut process = Process::gramine();
    let other = process.handle(Kind::Tcp);
    for (path, each) in [("/allowed/page", 2), ("/trusted/page", 5)] {
        let file = process.file(path, MIB);
        assert_eq!(
            process.ocalls(Call {
                other,
                ..io(Sysno::sendfile, file, 0, 128 * KIB)
            }),
            2 * each
        );
    }
}

#[test]
fn the_longest_mount_of_whole_components_wins() {
    let files = Files::new([
        ("/data/tmp/", FileKind::Tmpfs),
        ("/data", FileKind::Allowed),
    ]);
    assert_eq!(files.kind_for("/data/tmp/x", true), FileKind::Tmpfs);
    assert_eq!(files.kind_for("/data/tmpx", true), FileKind::Allowed);
    assert_eq!(files.kind_for("/database", true), FileKind::Encrypted);
    assert_eq!(files.kind_for("/database", false), FileKind::Trusted);
    assert_eq!(
        Files::new([("/", FileKind::Allowed)]).kind_for("/x", true),
        FileKind::Allowed
    );
}

#[test]
fn nginx_takes_ten_ocalls_to_send_a_small_trusted_file_on_a_new_connection() {
    let mut process = Process::gramine();
    let (client, epoll) = (process.handle(Kind::Tcp), process.handle(Kind::Epoll));
    let page = process.file("/trusted/page", 10 * KIB);
    process.price(by_path(Sysno::stat, page));
    let request = [
        on(Sysno::epoll_wait, epoll),
        on(Sysno::accept4, client),
        on(Sysno::epoll_ctl, epoll),
        io(Sysno::recvfrom, client, 0, 90),
        open(page, 10 * KIB),
        on(Sysno::newfstatat, page),
        io(Sysno::writev, client, 0, 240),
        Call {
            other: client,
            ..io(Sysno::sendfile, page, 0, 10 * KIB)
        },
        close(page),
        close(client),
    ];
    assert_eq!(
        request.map(|call| process.ocalls(call)).iter().sum::<u32>(),
        10
    );
}
