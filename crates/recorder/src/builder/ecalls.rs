//! Following threads in and out of the named functions.

use std::io::Write;

use enclavelab_profile::EcallUse;
use enclavelab_session::{Record, crossing};

use super::{Builder, Thread};
use crate::Error;
use crate::steps::Step;

impl<W: Write> Builder<'_, W> {
    /// A library that defines a named symbol has been loaded.
    pub(super) fn define_ecall(&mut self, thread: &Thread, record: &Record) -> Result<(), Error> {
        let (path, is_data) = (self.path_at(thread, record.site), record.args[1] == 0);
        let named = (self.ecalls.get_mut(record.args[0] as usize)).ok_or(Error::Garbled)?;
        if named.path == 0 || (named.is_data && !is_data) {
            (named.path, named.is_data) = (path, is_data);
        }
        Ok(())
    }

    /// A crossing is no event. The work before it is kept for the thread's next.
    pub(super) fn cross(&mut self, thread: &mut Thread, step: &Step) -> Result<(), Error> {
        thread.carried.add(step);
        match step.bare().args {
            [crossing::ENTER, symbol, function, ..] => {
                let (symbol, path) = (symbol as usize, self.path_at(thread, function));
                let named = self.ecalls.get_mut(symbol).ok_or(Error::Garbled)?;
                // Of several libraries that define it, the one that is called matters.
                if path != 0 {
                    named.path = path;
                }
                thread.inside = Some(symbol);
                self.count_inside(thread, |used| used.calls += 1);
            }
            [crossing::LEAVE, ..] => thread.inside = None,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub(super) fn count_inside(&mut self, thread: &Thread, count: impl Fn(&mut EcallUse)) {
        if let Some(symbol) = thread.inside {
            self.tallies().for_each(|tally| count(tally.ecall(symbol)));
        }
    }

    fn path_at(&mut self, thread: &Thread, address: u64) -> u32 {
        let space = &mut self.processes.get(thread.process).space;
        space.code_at(address).map_or(0, |region| region.path)
    }
}
