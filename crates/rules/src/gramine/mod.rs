//! Gramine 1.9, from `libos/src/{sys,fs,net}` and the Linux PAL. Each file names its sources.

mod descriptors;
mod memory;
mod paths;
mod processes;
mod results;
mod sockets;

use enclavelab_costs::{Runtime, Support};
use enclavelab_events::Sysno;

pub(crate) use paths::can_see;
pub(crate) use results::review;

use crate::case::{Case, Ruled};

/// The list is the cost model's.
pub(crate) fn lacks(sysno: Sysno) -> bool {
    Runtime::Gramine.support(sysno.id() as u16) != Support::Implemented
}

pub(crate) fn answer(case: &mut Case) -> Ruled {
    descriptors::answer(case)?;
    memory::answer(case)?;
    paths::answer(case)?;
    processes::answer(case)?;
    sockets::answer(case)
}
