//! The rules that need no process. `tests/trial` compares a trial with real Gramine.

use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};
use enclavelab_rules::{Effect, Mount, Plan, Recorded, Rules, join};
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;

const FILES: [(&[u8], Mount); 6] = [
    (b"/app", Mount::Trusted),
    (b"/app-data/db", Mount::Encrypted),
    (b"/app/logs", Mount::Allowed),
    (b"/dev/shm", Mount::Tmpfs),
    (b"/etc", Mount::Unlisted),
    (b"/tmp", Mount::Tmpfs),
];

fn plan(rules: Rules) -> Plan<'static> {
    Plan {
        rules,
        files: FILES.to_vec(),
        ..Plan::default()
    }
}

/// A call on the first path, or on a descriptor of this kind.
fn call(sysno: Sysno, kind: Kind, detail: u32) -> Call {
    let object = Object {
        kind,
        handle: 0,
        path: 1,
    };
    Call {
        object,
        detail,
        ..Call::new(sysno)
    }
}

fn found(recorded: &Recorded) -> Vec<(String, Effect)> {
    let mut found = Vec::new();
    recorded.each_refusal(|refusal, _, _| found.push((refusal.id.into(), refusal.effect)));
    found
}

/// The id and the error of the one refusal, if there is one.
fn ruling(plan: &Plan, path: &str, call: Call) -> Option<(String, u32)> {
    let mut recorded = Recorded::new(vec![(b"", false), (path.as_bytes(), false)]);
    recorded.judge(plan, 0, &call);
    found(&recorded).pop().map(|(id, effect)| match effect {
        Effect::Error(errno) => (id, errno),
        _ => (id, 0),
    })
}

fn refused(id: &str, errno: u32) -> Option<(String, u32)> {
    Some((id.into(), errno))
}

#[test]
fn paths_are_joined_without_regard_to_links() {
    for (folder, name, joined) in [
        ("/a/b", "c", "/a/b/c"),
        ("/a/b", "../c/./d//", "/a/c/d"),
        ("/a/b", "/c", "/c"),
        ("/a", "../../..", "/"),
        ("/a", "", "/a"),
    ] {
        assert_eq!(join(folder.as_bytes(), name.as_bytes()), joined.as_bytes());
    }
}

#[test]
fn the_longest_entry_decides_by_whole_names() {
    for (path, mount) in [
        ("/app/main.py", Mount::Trusted),
        ("/app/logs/today", Mount::Allowed),
        ("/app/logs2", Mount::Trusted),
        ("/application", Mount::Absent),
        ("/dev/shm/sem.a", Mount::Tmpfs),
        ("/dev/null", Mount::Pseudo),
        ("/lib/x86_64-linux-gnu/libc.so.6", Mount::Trusted),
        ("/lib/x86_64-linux-gnu/libz.so.1", Mount::Absent),
    ] {
        assert_eq!(plan(Rules::Gramine).mount(path.as_bytes()), mount, "{path}");
    }
}

#[test]
fn a_plan_survives_encoding() {
    let plan = Plan {
        mount_points: vec![b"/app"],
        waived: vec![b"fifo", b"proc-file /proc/a b"],
        mocked: vec![(Sysno::utimensat, 0), (Sysno::sched_yield, -38)],
        ..plan(Rules::Occlum)
    };
    assert_eq!(Plan::decode(&plan.encode()), plan);
    assert!(plan.waives("fifo", b"/any") && plan.waives("proc-file", b"/proc/a b"));
    assert!(!plan.waives("fif", b"") && !plan.waives("proc-file", b"/proc/a"));
}

#[test]
fn gramine_opens_what_the_mount_allows() {
    for (path, flags, expected) in [
        ("/app/main.py", O_RDONLY, None),
        (
            "/app/main.py",
            O_RDWR,
            refused("write-trusted-file", EACCES),
        ),
        ("/app/logs/today", O_WRONLY, None),
        ("/app-data", O_RDONLY, None),
        ("/app-data/other", O_RDONLY, refused("file-absent", ENOENT)),
        ("/etc/hosts", O_RDONLY, refused("file-unlisted", EACCES)),
        ("/etc/hosts", O_PATH, None),
        ("/tmp/old", O_RDONLY, refused("tmpfs-private", ENOENT)),
        ("/proc/self/task/12/stat", O_RDONLY, None),
        (
            "/proc/self/task/12/comm",
            O_RDONLY,
            refused("proc-file", ENOENT),
        ),
        ("/sys/devices/system/cpu/cpu12/online", O_RDONLY, None),
        (
            "/sys/devices/system/cpu/cpufreq",
            O_RDONLY,
            refused("sys-file", ENOENT),
        ),
        ("/dev/pts/3", O_RDWR, refused("pseudo-terminal", ENOENT)),
    ] {
        let open = call(Sysno::openat, Kind::File, flags);
        assert_eq!(
            ruling(&plan(Rules::Gramine), path, open),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_child_sees_only_what_was_in_a_tmpfs_when_it_was_forked() {
    let plan = plan(Rules::Gramine);
    let mut recorded = Recorded::new(vec![(b"", false), (b"/tmp/made", false)]);
    let open = call(Sysno::openat, Kind::File, O_RDWR);
    let create = Call {
        flags: CallFlags::CREATED,
        detail: O_CREAT | O_RDWR,
        ..open
    };
    recorded.fork(0, 1);
    recorded.judge(&plan, 0, &create);
    recorded.fork(0, 2);
    recorded.fork(2, 3);
    recorded.fork(1, 4);
    for process in [0, 2, 3] {
        recorded.judge(&plan, process, &open);
    }
    assert_eq!(found(&recorded), []);
    recorded.judge(&plan, 4, &open);
    assert_eq!(
        found(&recorded),
        [("tmpfs-private".into(), Effect::Error(ENOENT))]
    );
}

#[test]
fn the_runtimes_differ() {
    use Sysno::*;
    for (call, gramine, occlum) in [
        (
            call(clone, Kind::None, SIGCHLD),
            None,
            refused("fork", EINVAL),
        ),
        (call(vfork, Kind::None, 0), refused("vfork-copies", 0), None),
        (
            call(alarm, Kind::None, 0),
            None,
            refused("syscall-alarm", ENOSYS),
        ),
        (
            call(shmget, Kind::None, 0),
            refused("syscall-shmget", ENOSYS),
            None,
        ),
        (
            call(futex, Kind::None, FUTEX_WAKE_OP),
            None,
            refused("futex-operation", ENOSYS),
        ),
        (
            call(madvise, Kind::None, MADV_DODUMP),
            refused("madvise-advice", ENOSYS),
            None,
        ),
        (
            call(sendto, Kind::Udp, 0x8000),
            refused("message-flag", EOPNOTSUPP),
            None,
        ),
        (call(sendto, Kind::Tcp, 0x8000), None, None),
    ] {
        assert_eq!(ruling(&plan(Rules::Gramine), "", call), gramine, "{call:?}");
        assert_eq!(ruling(&plan(Rules::Occlum), "", call), occlum, "{call:?}");
    }
}

#[test]
fn a_call_that_is_mocked_waived_or_failed_natively_is_no_refusal() {
    let (plain, touch) = (plan(Rules::Gramine), Call::new(Sysno::utimensat));
    let mocked = Plan {
        mocked: vec![(Sysno::utimensat, 0)],
        ..plain.clone()
    };
    let waived = Plan {
        waived: vec![b"syscall-utimensat"],
        ..plain.clone()
    };
    assert_eq!(
        ruling(&plain, "", touch),
        refused("syscall-utimensat", ENOSYS)
    );
    assert_eq!(ruling(&mocked, "", touch), None);
    assert_eq!(ruling(&waived, "", touch), None);
    assert_eq!(ruling(&plain, "", Call { errno: 1, ..touch }), None);
}

#[test]
fn a_socket_is_judged_by_its_type_or_else_doubted() {
    use linux_raw_sys::errno::EPROTONOSUPPORT;
    for (kind, detail, expected) in [
        (Kind::Unix, 1 << 24 | 1 << 16, None),
        (
            Kind::Unix,
            1 << 24 | 2 << 16,
            refused("socket-unix-datagram", EPROTONOSUPPORT),
        ),
        (Kind::Unix, 0, refused("socket-unknown", 0)),
        (Kind::Other, 0, refused("socket-unknown", 0)),
        (Kind::Tcp, 0, None),
    ] {
        let made = call(Sysno::socket, kind, detail);
        assert_eq!(ruling(&plan(Rules::Gramine), "", made), expected);
    }
}
