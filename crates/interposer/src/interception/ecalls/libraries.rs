//! Pointing a library's named symbols at gates, before the linker looks any of them up.

use alloc::vec::Vec;
use core::mem::offset_of;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

use enclavelab_interposer_logic::symbols::Symbols;
use enclavelab_session::{Failure, Record, note};
use linux_raw_sys::elf::{Elf_Sym, STT_FUNC, STT_NOTYPE};
use linux_raw_sys::general::{MAP_ANONYMOUS, MAP_DENYWRITE, PROT_EXEC};

use super::gates::{self, Gate, Role};
use crate::base::os::user;
use crate::base::thread::Thread;
use crate::base::{os, session};
use crate::interception::elf::{self, Elf, Image};
use crate::interception::sites;
use crate::observer::{Event, Exposure, Observer, Observers, Request};

const STT_GNU_IFUNC: u8 = 10;

/// The start and end of the dynamic linker.
static LINKER: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

fn linker() -> Range<u64> {
    LINKER[0].load(Ordering::Relaxed)..LINKER[1].load(Ordering::Relaxed)
}

/// The linker is a library too: musl's is the C library.
pub fn linker_loaded(thread: &Thread, elf: &Elf, image: &Image) {
    if let (true, Some((first, _)), Some((last, _))) =
        (gates::exist(), image.parts.first(), image.parts.last())
    {
        LINKER[0].store(first.start, Ordering::Relaxed);
        LINKER[1].store(last.end, Ordering::Relaxed);
        redirect(thread, elf, image.bias);
    }
}

/// Notes a library's first mapping. A program that maps one as data must see it as it is.
pub fn mapped(request: &Request, address: u64) {
    let (loading, flags) = (&request.thread.ecall().loading, request.args[3] as u32);
    if gates::exist()
        && loading.get()[0] == 0
        && flags & MAP_ANONYMOUS == 0
        && (flags & MAP_DENYWRITE != 0 || linker().contains(&request.record.site))
    {
        loading.set([address, u64::from(request.args[4] as u32)]);
    }
}

/// A linker closes a library once it has mapped all of it.
#[inline]
pub fn closing(thread: &Thread, fd: u32) {
    let [address, loading] = thread.ecall().loading.get();
    if address != 0 && loading == u64::from(fd) {
        thread.ecall().loading.take();
        thread.overhead.slow(|| {
            elf::read(loading).map(|elf| redirect(thread, &elf, address.wrapping_sub(elf.start())))
        });
    }
}

#[cold]
fn redirect(thread: &Thread, elf: &Elf, bias: u64) {
    let (Some(symbols), named) = (Symbols::of(elf), &session::session().ecalls) else {
        return;
    };
    for symbol in 0..named.count() {
        let name: Vec<u8> = named.name(symbol).collect();
        for (entry, definition) in symbols.definitions(&name) {
            let value = definition.st_value as u64;
            let is_code = elf.protection_at(value) & PROT_EXEC != 0;
            let role = match definition.st_info & 0xf {
                STT_FUNC | STT_NOTYPE if is_code => Some(Role::Function),
                STT_GNU_IFUNC => Some(Role::Resolver),
                _ => None,
            };
            let field = bias.wrapping_add(entry) + offset_of!(Elf_Sym, st_value) as u64;
            Observers::expose(thread, field, 8, Exposure::Lasting);
            // A library that failed to load is unmapped before it is closed.
            if user::read(field) != Ok(value) {
                return;
            }
            Observers::notify(
                thread,
                Event::Note(Record {
                    number: note::DEFINED,
                    args: [symbol as u64, role.is_some().into(), 0, 0, 0, 0],
                    site: field,
                    ..Record::default()
                }),
            );
            let gate = role.map(|role| Gate {
                role,
                symbol,
                destination: bias.wrapping_add(value),
            });
            if let Some(gate) = gate.and_then(Gate::address) {
                let write = || _ = user::write(field, &gate.wrapping_sub(bias));
                sites::writable(field..field + 8, elf.protection_at(entry), write)
                    .unwrap_or_else(|| os::fail(Failure::CodeForbidden));
            }
        }
    }
}
