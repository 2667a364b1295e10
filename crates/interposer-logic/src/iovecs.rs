//! Walking through a list of `iovec`s.

/// A place in the list: an address, and the bytes that are left of its entry.
pub struct IovecCursor<I> {
    entries: I,
    pub address: u64,
    pub bytes: u64,
}

impl<I: Iterator<Item = [u64; 2]>> IovecCursor<I> {
    /// It has no place until it is first advanced.
    pub fn new(entries: I) -> Self {
        Self {
            entries,
            address: 0,
            bytes: 0,
        }
    }

    /// Moves on by `bytes`, and then past empty entries. `None` at the end.
    pub fn advance(&mut self, mut bytes: u64) -> Option<()> {
        while bytes >= self.bytes {
            bytes -= self.bytes;
            [self.address, self.bytes] = self.entries.next()?;
        }
        (self.address, self.bytes) = (self.address.wrapping_add(bytes), self.bytes - bytes);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_stands_where_a_walk_byte_by_byte_would(lengths in vec(0..6u64, 0..8), steps in vec(0..7u64, 1..8)) {
            let entries = (0..).step_by(100).zip(lengths).map(<[u64; 2]>::from);
            let places: Vec<_> = (entries.clone())
                .flat_map(|[start, bytes]| (0..bytes).map(move |done| (start + done, bytes - done)))
                .collect();
            let (mut cursor, mut walked) = (IovecCursor::new(entries), 0);
            for step in steps {
                walked += step as usize;
                let place = cursor.advance(step).map(|()| (cursor.address, cursor.bytes));
                prop_assert_eq!(place, places.get(walked).copied());
                if place.is_none() {
                    break;
                }
            }
        }
    }
}
