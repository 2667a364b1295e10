//! Memory and futexes: `sys/libos_mmap.c` and `sys/libos_futex.c`.

use alloc::format;

use enclavelab_costs::gramine_lacks_operation;
use enclavelab_events::Kind;
use enclavelab_events::Sysno::*;
use linux_raw_sys::errno::*;
use linux_raw_sys::general::*;

use crate::case::{Case, Ruled};
use crate::host::Key;

pub(super) fn answer(case: &mut Case) -> Ruled {
    match case.sysno {
        mmap if case.int(3) & MAP_ANONYMOUS == 0 => map_file(case),
        mmap if case.int(3) & MAP_TYPE == MAP_SHARED => {
            // Nothing tells it from private memory until the process forks, which reports it.
            if !case.plan.waives("shared-anonymous-memory", b"") {
                case.args[3] ^= u64::from(MAP_SHARED | MAP_PRIVATE);
                case.host
                    .remember(Key::SharesMemory(case.host.process()), 1);
            }
            Ok(())
        }
        madvise => {
            let advice = case.int(2);
            let errno = match advice {
                _ if gramine_lacks_operation(madvise, advice) => ENOSYS,
                MADV_COLD..MADV_HWPOISON | 102.. => EINVAL,
                _ => return Ok(()),
            };
            case.refuse("madvise-advice", errno, format!("advice {advice}"))
        }
        msync if case.int(2) & MS_INVALIDATE != 0 => case.refuse("msync-invalidate", ENOSYS, ""),
        futex => match case.int(1) & FUTEX_CMD_MASK as u32 {
            operation if gramine_lacks_operation(futex, operation) => {
                case.refuse("futex-operation", ENOSYS, format!("operation {operation}"))
            }
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// Each process gets a copy of the file's contents, which it writes back when it unmaps them.
fn map_file(case: &Case) -> Ruled {
    let (fd, host) = (case.args[4], case.host);
    let path = || host.path(fd, b"").unwrap_or_default();
    match host.kind(fd) {
        Kind::Device => case.refuse("map-device", ENODEV, path())?,
        Kind::File if case.int(3) & MAP_TYPE != MAP_PRIVATE => {
            let (path, process) = (path(), host.process());
            let writes = u64::from(case.int(2) & PROT_WRITE != 0);
            let last = host.recall(Key::Mapper(&path));
            let other = (last >> 1) as u32;
            let is_shared = last != 0 && other != process && host.is_alive(other);
            if is_shared && (last | writes) & 1 != 0 {
                case.note("shared-file-mapping", &path);
            }
            let wrote = if other == process { last & 1 } else { 0 };
            host.remember(Key::Mapper(&path), u64::from(process) << 1 | writes | wrote);
        }
        _ => {}
    }
    Ok(())
}
