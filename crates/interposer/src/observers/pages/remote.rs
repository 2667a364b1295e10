//! `process_vm_readv` and `process_vm_writev`, which stop at a page that the other process's
//! sampler has closed. Such a page is moved through `/proc/PID/mem`, and the call goes on.

use enclavelab_events::{PAGE_BYTES, Sysno};
use enclavelab_interposer_logic::iovecs::IovecCursor;
use enclavelab_session::Failure;
use linux_raw_sys::errno::EFAULT;
use linux_raw_sys::general::{O_RDONLY, O_WRONLY, PROT_READ, PROT_WRITE};

use super::table;
use crate::base::os::{self, Raw, error, sys, user};
use crate::base::peer::Peer;
use crate::observer::Request;

/// How often, and how long, to wait for the other sampler to finish changing its list.
const TRIES: usize = 2000;
const RETRY_NS: u64 = 1_000_000;

#[cold]
pub fn finish_moving(request: &Request, result: Raw) -> Raw {
    if result < 0 && result != error(EFAULT) {
        return result;
    }
    let mut moved = result.max(0) as u64;
    request
        .thread
        .overhead
        .slow(|| move_rest(request, &mut moved));
    if moved == 0 { result } else { moved as Raw }
}

/// Ends where the call would have natively.
fn move_rest(request: &Request, moved: &mut u64) -> Option<()> {
    let [pid, local, locals, remote, remotes, _] = request.args;
    let sysno = request.sysno?;
    let cursor = |array: u64, count: u64| {
        let address = move |index| array.wrapping_add(index * size_of::<[u64; 2]>() as u64);
        IovecCursor::new((0..count).map_while(move |index| user::read(address(index)).ok()))
    };
    let (mut here, mut there) = (cursor(local, locals), cursor(remote, remotes));
    here.advance(*moved)?;
    there.advance(*moved)?;
    let peer = Peer::find(pid as u32)?;
    let plainly = |local: [u64; 2], remote: [u64; 2]| {
        let (local, remote) = (&raw const local as u64, &raw const remote as u64);
        os::syscall(sysno, &[pid, local, 1, remote, 1, 0])
    };
    loop {
        let bytes = here.bytes.min(there.bytes);
        let (local, remote) = ([here.address, bytes], [there.address, bytes]);
        let step = match plainly(local, remote) {
            step @ 1.. => step,
            fault if fault == error(EFAULT) => force(&peer, sysno, here.address, remote)
                // The page may just have left the sample.
                .unwrap_or_else(|| plainly(local, remote)),
            _ => return None,
        };
        let step = u64::try_from(step).ok().filter(|&step| step != 0)?;
        *moved += step;
        here.advance(step)?;
        there.advance(step)?;
    }
}

/// Moves the part that is in the first remote page, if only the sampler stands in the way.
fn force(peer: &Peer, sysno: Sysno, local: u64, [address, bytes]: [u64; 2]) -> Option<Raw> {
    let writes = sysno == Sysno::process_vm_writev;
    let protection = (0..TRIES).find_map(|tried| {
        if tried != 0 {
            os::sleep_ns(RETRY_NS);
        }
        table::protection(peer, address / PAGE_BYTES)
    });
    let protection = protection.unwrap_or_else(|| os::fail(Failure::ForeignMemory));
    if protection & if writes { PROT_WRITE } else { PROT_READ } == 0 {
        return None;
    }
    let memory = peer.memory(if writes { O_WRONLY } else { O_RDONLY });
    let memory = memory.unwrap_or_else(|| os::fail(Failure::ForeignMemory));
    let bytes = bytes.min(PAGE_BYTES - address % PAGE_BYTES);
    let result = match writes {
        true => sys!(pwrite64, memory.0, local, bytes, address),
        false => sys!(pread64, memory.0, local, bytes, address),
    };
    // Only a bad local address is the target's own doing.
    if result < 0 && result != error(EFAULT) {
        os::fail(Failure::ForeignMemory);
    }
    Some(result)
}
