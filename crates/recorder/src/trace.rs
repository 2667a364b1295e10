//! A thread's sampled faults in order, numbered so that they hold no address.

use enclavelab_events::Touch;
use enclavelab_session::Record;

/// One event keeps the touches up to this many reuses, which is one burst of the sampler's.
const MOST_REUSES: usize = 512;

#[derive(Default)]
pub struct Trace {
    touches: Vec<Touch>,
    reuses: usize,
}

impl Trace {
    /// `first_page` is the first that the program touched.
    pub fn fault(&mut self, record: &Record, first_page: &mut Option<u64>) {
        let (level, first) = (record.args[0].max(1).ilog2() as u8, record.args[2] != 0);
        let (page, in_scan) = (record.result as u64 >> 1, record.result & 1 != 0);
        let first_page = *first_page.get_or_insert(page);
        self.reuses += usize::from(!first);
        if first || self.reuses <= MOST_REUSES {
            self.touches.push(Touch {
                page: Touch::origin(level) + (page >> level) - (first_page >> level),
                level,
                first,
                in_scan,
            });
        }
    }

    pub fn take(&mut self) -> Vec<Touch> {
        std::mem::take(self).touches
    }
}
