//! The functions in a file's symbol table.

use cpp_demangle::DemangleOptions;
use object::elf::{self, Sym64};
use object::read::elf::Sym;
use object::{LittleEndian as LE, pod};

use crate::elf::{Elf, c_string};

/// A mangled name can refer to its own parts, and so grow exponentially.
const MAX_NAME_BYTES: usize = 1024;

struct Entry {
    start: u64,
    size: u64,
    name: u32,
    /// It is local to an object that does not name its source, as those in `libc.a` do not.
    from_archive: bool,
}

#[derive(Default)]
pub struct Symbol {
    pub name: String,
    /// Whether it has the marks of a C library that is linked in.
    pub like_libc: bool,
    pub is_rust: bool,
}

#[derive(Default)]
pub struct Symbols {
    entries: Vec<Entry>,
    strings: Vec<u8>,
}

impl Symbols {
    pub fn all(elf: Elf) -> Option<Self> {
        Self::read(&elf.section(".symtab")?, elf.section(".strtab")?)
    }

    pub fn exported(elf: Elf) -> Option<Self> {
        Self::read(&elf.section(".dynsym")?, elf.section(".dynstr")?)
    }

    fn read(table: &[u8], strings: Vec<u8>) -> Option<Self> {
        let (mut entries, mut in_archive) = (Vec::new(), false);
        for symbol in pod::slice_from_all_bytes::<Sym64<LE>>(table).ok()? {
            let name = symbol.st_name(LE);
            if symbol.st_type() == elf::STT_FILE {
                in_archive = c_string(&strings, name as usize)?.ends_with(b".o");
            } else if symbol.st_type() == elf::STT_FUNC
                && symbol.st_size(LE) > 0
                && !symbol.is_undefined(LE)
            {
                entries.push(Entry {
                    start: symbol.st_value(LE),
                    size: symbol.st_size(LE),
                    name,
                    from_archive: in_archive && symbol.is_local(),
                });
            }
        }
        entries.sort_unstable_by_key(|entry| entry.start);
        Some(Self { entries, strings })
    }

    /// The function that contains an address. One that merely comes before it does not count.
    pub fn find(&self, address: u64) -> Option<Symbol> {
        let before = &self.entries[..self.entries.partition_point(|entry| entry.start <= address)];
        let start = before.last()?.start;
        let aliases: Vec<_> = (before.iter().rev())
            .take_while(|entry| entry.start == start)
            .filter(|entry| address - start < entry.size)
            .filter_map(|entry| Some((c_string(&self.strings, entry.name as usize)?, entry)))
            .filter(|(name, _)| !name.is_empty())
            .collect();
        let underscores = |name: &[u8]| name.iter().take_while(|&&byte| byte == b'_').count();
        let reserved = |name: &[u8]| matches!(name, [b'_', second, ..] if !b"ZR".contains(second));
        let names = aliases.iter().map(|&(name, _)| name);
        let plainest = names.min_by_key(|&name| (underscores(name), name.len(), name))?;
        let plainest = String::from_utf8_lossy(plainest);
        Some(Symbol {
            name: readable(&plainest),
            is_rust: rustc_demangle::try_demangle(&plainest).is_ok(),
            like_libc: (aliases.iter()).any(|(name, entry)| entry.from_archive || reserved(name)),
        })
    }
}

/// Refuses to grow beyond the longest name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        let room = MAX_NAME_BYTES.saturating_sub(self.0.len());
        self.0.extend(text.chars().take(room));
        (text.len() <= room).then_some(()).ok_or(std::fmt::Error)
    }
}

/// A symbol as its source spells it, without parameters, a version or a suffix such as `.cold`.
pub fn readable(symbol: &str) -> String {
    use std::fmt::Write;
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    let mut name = Bounded(String::new());
    let is_c_name =
        |stem: &&str| (stem.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let stem = (symbol.split('.').next())
        .filter(|stem| !stem.is_empty())
        .filter(is_c_name);
    let stem = stem.unwrap_or(symbol);
    // An error means only that the name was cut short.
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        let _ = write!(name, "{rust:#}");
    } else if stem.starts_with("_Z")
        && let Ok(cpp) = cpp_demangle::Symbol::new(stem)
    {
        let _ = cpp.structured_demangle(
            &mut name,
            &DemangleOptions::new().no_params().no_return_type(),
        );
    }
    if name.0.is_empty() {
        let _ = name.write_str(stem);
    }
    name.0
}

/// A Rust name without its `::<...>`, which can be many times longer than the rest.
pub fn without_generics(name: &str) -> String {
    let (mut short, mut depth, mut previous) = (String::new(), 0, ' ');
    for letter in name.chars() {
        match letter {
            '<' if depth > 0 => depth += 1,
            '<' if short.ends_with("::") => {
                short.truncate(short.len() - 2);
                depth = 1;
            }
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => short.push(letter),
            _ => {}
        }
        previous = letter;
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("_ZN4shop5Store4saveEPKci", "shop::Store::save"),
            ("_ZN4shop5Store4saveEPKci.cold", "shop::Store::save"),
            ("_ZN4shop4save17h0123456789abcdefE", "shop::save"),
            ("_ZN4shop4save17h0123456789abcdefE.llvm.123", "shop::save"),
            ("_RNvCs1234_4shop4save", "shop::save"),
            ("flush.constprop.0", "flush"),
            ("pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"),
            ("f", "f"),
            ("_Z", "_Z"),
            ("<script>", "<script>"),
        ] {
            assert_eq!(readable(symbol), name);
        }
        assert_eq!(
            without_generics("<a::B>::c::<fn() -> D<u8>>::e"),
            "<a::B>::c::e"
        );
        assert_eq!(readable(&"a".repeat(5000)).len(), 1024);
    }
}
