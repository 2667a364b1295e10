//! State for the threads that are alive, found by thread number on every event.

use rustc_hash::FxHashMap;

use crate::Error;

const PLACES: usize = 256;

/// Threads are numbered in order, so those alive at once seldom share a place in a small table.
/// That is quicker than hashing, and takes no memory for threads that have ended.
pub struct ByThread<T> {
    places: Box<[Option<(u32, T)>; PLACES]>,
    others: FxHashMap<u32, T>,
}

impl<T> Default for ByThread<T> {
    fn default() -> Self {
        Self {
            places: Box::new(std::array::from_fn(|_| None)),
            others: FxHashMap::default(),
        }
    }
}

impl<T> ByThread<T> {
    pub fn insert(&mut self, thread: u32, state: T) {
        let place = &mut self.places[thread as usize % PLACES];
        self.others.extend(place.replace((thread, state)));
    }

    #[inline(always)]
    pub fn get(&mut self, thread: u32) -> Result<&mut T, Error> {
        match &mut self.places[thread as usize % PLACES] {
            Some((number, state)) if *number == thread => Ok(state),
            _ => self.others.get_mut(&thread).ok_or_else(ended_thread),
        }
    }

    pub fn remove(&mut self, thread: u32) -> Option<T> {
        let place = &mut self.places[thread as usize % PLACES];
        let found = place.take_if(|(number, _)| *number == thread);
        (found.map(|(_, state)| state)).or_else(|| self.others.remove(&thread))
    }
}

#[cold]
pub fn ended_thread() -> Error {
    enclavelab_profile::Error::Damaged("a thread has events after its end").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_share_a_place_keep_their_own_state() {
        let mut table = ByThread::default();
        (0..1000).for_each(|thread| table.insert(thread, thread * 2));
        for thread in 0..1000 {
            assert_eq!(table.get(thread).ok().copied(), Some(thread * 2));
            assert_eq!(table.remove(thread), Some(thread * 2));
            assert!(table.get(thread).is_err());
        }
    }
}
