//! Looking a name up in a library's dynamic symbols, through its hash table.
//!
//! Everything is read from the file, because the linker rewrites the dynamic section in memory.

use alloc::vec;
use alloc::vec::Vec;

use linux_raw_sys::elf::{DT_GNU_HASH, DT_HASH, DT_STRTAB, DT_SYMTAB, Elf_Sym, SHN_UNDEF};

use crate::elf::{ElfFile, Source};
use crate::plain::{Plain, zeroed};

/// A chain in a damaged file may never end.
const LONGEST_CHAIN: usize = 4096;

/// Addresses are the file's own, without the bias.
pub struct Symbols<'a, S> {
    elf: &'a ElfFile<S>,
    table: u64,
    names: u64,
    gnu_hash: Option<u64>,
    sysv_hash: Option<u64>,
}

impl<'a, S: Source> Symbols<'a, S> {
    pub fn of(elf: &'a ElfFile<S>) -> Option<Self> {
        let dynamic = elf.dynamic_section()?;
        let value = |tag: usize| {
            let entry = dynamic.iter().find(|entry| entry[0] == tag as u64);
            entry.map(|entry| entry[1])
        };
        Some(Self {
            elf,
            table: value(DT_SYMTAB)?,
            names: value(DT_STRTAB)?,
            gnu_hash: value(DT_GNU_HASH),
            sysv_hash: value(DT_HASH),
        })
    }

    /// Every version of `name` that the file defines, each with the address of its entry.
    pub fn definitions(&self, name: &[u8]) -> Vec<(u64, Elf_Sym)> {
        let chain = match self.gnu_hash {
            Some(table) => self.gnu_chain(table, name),
            None => (self.sysv_hash).and_then(|table| self.sysv_chain(table, name)),
        };
        let definition = |index: u32| {
            let symbol: Elf_Sym = self.item(self.table, index)?;
            let mut text = vec![0u8; name.len() + 1];
            (self.elf).read_loaded(self.names + u64::from(symbol.st_name), &mut text)?;
            let address = self.table + u64::from(index) * size_of::<Elf_Sym>() as u64;
            (symbol.st_shndx != SHN_UNDEF && text.strip_suffix(&[0]) == Some(name))
                .then_some((address, symbol))
        };
        chain.into_iter().flatten().filter_map(definition).collect()
    }

    fn item<T: Plain>(&self, array: u64, index: u32) -> Option<T> {
        let mut item = zeroed();
        let address = array + u64::from(index) * size_of::<T>() as u64;
        (self.elf).read_loaded(address, core::slice::from_mut(&mut item))?;
        Some(item)
    }

    fn gnu_chain(&self, table: u64, name: &[u8]) -> Option<Vec<u32>> {
        let hash = name.iter().fold(5381u32, |hash, &byte| {
            hash.wrapping_mul(33).wrapping_add(byte.into())
        });
        let [bucket_count, first_hashed, bloom_words, _]: [u32; 4] = self.item(table, 0)?;
        let buckets = table + 16 + 8 * u64::from(bloom_words);
        let hashes = buckets + 4 * u64::from(bucket_count);
        let first: u32 = self.item(buckets, hash.checked_rem(bucket_count)?)?;
        let next = |&index: &u32| {
            let hash: u32 = self.item(hashes, index.checked_sub(first_hashed)?)?;
            (hash & 1 == 0).then_some(index + 1)
        };
        Some(chain(first, next))
    }

    fn sysv_chain(&self, table: u64, name: &[u8]) -> Option<Vec<u32>> {
        let hash = name.iter().fold(0u32, |hash, &byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        });
        let bucket_count: u32 = self.item(table, 0)?;
        let links = table + 8 + 4 * u64::from(bucket_count);
        let first = self.item(table + 8, hash.checked_rem(bucket_count)?)?;
        Some(chain(first, |&index| self.item(links, index)))
    }
}

fn chain(first: u32, next: impl FnMut(&u32) -> Option<u32>) -> Vec<u32> {
    let indices = core::iter::successors(Some(first), next).take_while(|&index| index != 0);
    indices.take(LONGEST_CHAIN).collect()
}
