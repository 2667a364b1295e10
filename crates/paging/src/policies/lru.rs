//! Evicts the page that was used longest ago. No driver can: the hardware keeps only one bit.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::{Page, Policy};

#[derive(Default)]
pub struct Lru {
    now: u64,
    last_uses: BTreeMap<Page, u64>,
    by_last_use: BTreeMap<u64, Page>,
}

impl Policy for Lru {
    fn new(_one_in: u64) -> Self {
        Self::default()
    }

    fn loaded(&mut self, page: Page) {
        self.used(page);
    }

    fn used(&mut self, page: Page) {
        self.now += 1;
        if let Some(before) = self.last_uses.insert(page, self.now) {
            self.by_last_use.remove(&before);
        }
        self.by_last_use.insert(self.now, page);
    }

    fn unmapped(&mut self, page: Page) {
        if let Some(before) = self.last_uses.remove(&page) {
            self.by_last_use.remove(&before);
        }
    }

    fn evict(&mut self, victims: &mut Vec<Page>) {
        if let Some((_, page)) = self.by_last_use.pop_first() {
            self.last_uses.remove(&page);
            victims.push(page);
        }
    }
}
