//! What a paging policy is.

use alloc::vec::Vec;

use enclavelab_events::Touch;

/// A sampled page. Neighbours in the sample have consecutive numbers.
pub type Page = u64;

/// Eviction starts when fewer than `low` pages are free, and goes on until `high` are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watermarks {
    pub low: u64,
    pub high: u64,
}

/// A policy knows the pages that are in the EPC, and must do the same on every run.
///
/// It sees a sample of the pages, so any length of a list that it keeps must be divided by the
/// `one_in` that it is made with. What it asks of the EPC is in real pages.
pub trait Policy: Send {
    /// One page in `one_in` is sampled.
    fn new(one_in: u64) -> Self
    where
        Self: Sized;

    /// The page has entered the EPC. If the program asked for it, [`Policy::used`] follows.
    fn loaded(&mut self, page: Page);

    /// The program has used a page that is in the EPC.
    fn used(&mut self, page: Page);

    /// A page in the EPC has been unmapped.
    fn unmapped(&mut self, page: Page);

    /// Adds one or more of its pages to `victims`, and forgets them. It is never asked when empty.
    fn evict(&mut self, victims: &mut Vec<Page>);

    fn watermarks(&self) -> Watermarks {
        Watermarks::default()
    }

    /// How many of the real pages after a faulting one to load with it.
    fn read_ahead(&mut self, _fault: &Touch) -> u64 {
        0
    }
}
