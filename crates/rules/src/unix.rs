//! Named UNIX sockets, which in both runtimes join only the job's own processes.

use alloc::format;
use alloc::vec::Vec;

use linux_raw_sys::errno::ENOENT;
use linux_raw_sys::general::AT_FDCWD;
use linux_raw_sys::net::AF_UNIX;

use crate::case::{Case, Ruled};
use crate::host::Key;

const FAMILY: [u8; 2] = (AF_UNIX as u16).to_le_bytes();
/// The size of a `sockaddr_un`.
const ADDRESS_BYTES: usize = 110;

/// How the job bound a name.
const AS_GIVEN: u64 = 1;
const HIDDEN: u64 = 2;

/// The name in the call's address, if that is a UNIX socket's. An abstract one starts with 0.
fn name(case: &Case) -> Option<Vec<u8>> {
    let mut address = alloc::vec![0; (case.int(2) as usize).min(ADDRESS_BYTES)];
    case.host.read(case.args[1], &mut address).then_some(())?;
    match address.strip_prefix(&FAMILY)? {
        [] => None,
        name @ [0, ..] => Some(name.to_vec()),
        path => path.split(|&byte| byte == 0).next().map(<[u8]>::to_vec),
    }
}

/// A hidden name is an abstract one that only this job knows, so it has no file.
fn hiding_prefix(case: &Case) -> Vec<u8> {
    [&FAMILY, format!("\0{:08x}", case.host.job()).as_bytes()].concat()
}

fn hide(case: &mut Case, name: &[u8]) {
    let address = [&hiding_prefix(case), name].concat();
    (case.args[1], case.args[2]) = (case.host.lend(&address), address.len() as u64);
}

/// Unless it `makes_file`, the socket is out of reach from outside, and its path stays free.
pub(crate) fn bind(case: &mut Case, makes_file: bool) {
    let Some(name) = name(case) else { return };
    let fits = hiding_prefix(case).len() + name.len() <= ADDRESS_BYTES;
    let hidden = !makes_file && fits && case.differs("unix-socket-file", shown(&name));
    if hidden {
        hide(case, &name);
    } else if !makes_file && !fits {
        case.note("unix-socket-file", shown(&name));
    }
    (case.host).remember(Key::UnixName(&name), if hidden { HIDDEN } else { AS_GIVEN });
}

pub(crate) fn connect(case: &mut Case) -> Ruled {
    let Some(name) = name(case) else {
        return Ok(());
    };
    let path = case.host.path(AT_FDCWD as u64, &name);
    let exists = || name[0] == 0 || path.is_some_and(|path| case.host.mode(&path, true).is_some());
    match case.host.recall(Key::UnixName(&name)) {
        HIDDEN => hide(case, &name),
        0 if exists() => case.refuse("unix-socket-outside", ENOENT, shown(&name))?,
        _ => {}
    }
    Ok(())
}

/// Puts the program's name back in place of a hidden one that the kernel has given it.
pub(crate) fn reveal(case: &Case) -> Option<()> {
    let [_, at, length_at, ..] = case.args;
    let mut address = alloc::vec![0; (case.number::<4>(length_at)? as usize).min(ADDRESS_BYTES)];
    case.host.read(at, &mut address).then_some(())?;
    let name = address.strip_prefix(&hiding_prefix(case)[..])?;
    let mut given = [&FAMILY, name].concat();
    let length = given.len() as u32 + u32::from(name.first() != Some(&0));
    given.resize(address.len(), 0);
    case.host.write(at, &given);
    case.host.write(length_at, &length.to_le_bytes());
    Some(())
}

fn shown(name: &[u8]) -> Vec<u8> {
    Vec::from_iter(name.iter().map(|&byte| if byte == 0 { b'@' } else { byte }))
}
