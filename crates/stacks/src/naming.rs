//! Names the addresses that stacks pass through in one module.
//!
//! With debug information a frame has its function, file and line, and the functions that were
//! inlined into it. With symbols alone, an inlined function counts as its caller. With neither, only
//! exported functions have names, and any other frame is the file and an address that `addr2line`
//! takes. `.dwo` files are not read.
//!
//! A statically linked C library is told from the user's code by its lack of debug information. In
//! a static program that has none at all, some of the library's functions count as the user's.

use crate::elf::Elf;
use crate::module::Module;
use crate::symbols::{Symbol, Symbols, without_generics};
use crate::{Frame, Language, Locate, contained, debug, ownership};

/// For each address, one frame or more, innermost first.
pub fn name(module: &Module, addresses: &[u64], locate: Locate) -> Vec<Vec<Frame>> {
    let (path, contents) = (module.path.to_string_lossy(), module.contents.as_ref());
    let own = ownership::module(&path);
    let file = contents.and_then(|contents| contents.open());
    let elf = (file.as_ref().zip(contents)).map(|(file, contents)| Elf {
        file,
        headers: &contents.headers,
    });
    let go = |&address: &u64| {
        contents?
            .go
            .as_ref()?
            .function(address)?
            .frames(address, elf)
    };
    let go: Vec<_> = addresses.iter().map(go).collect();
    let rest = (addresses.iter().zip(&go)).filter(|(_, go)| go.is_none());
    let rest: Vec<_> = rest.map(|(&address, _)| address).collect();
    let native = contained(|| {
        native(
            elf.filter(|_| !rest.is_empty())?,
            module,
            own,
            &rest,
            locate,
        )
    });
    let mut native = native.into_iter().flatten();
    let all = addresses.iter().zip(go).map(|(&address, go)| {
        let found = go.or_else(|| native.next());
        let mut frames = found.unwrap_or_else(|| {
            vec![Frame {
                own,
                ..Frame::default()
            }]
        });
        for frame in &mut frames {
            frame.module = module.shown.to_string_lossy().into();
            if frame.name.is_empty() {
                frame.address = address;
            }
        }
        frames
    });
    all.collect()
}

fn native(
    elf: Elf,
    module: &Module,
    own: bool,
    addresses: &[u64],
    locate: Locate,
) -> Option<Vec<Vec<Frame>>> {
    let has = |section| elf.headers.extent(section).is_some();
    let separate = (!has(".symtab") || (own && !has(".debug_info")))
        .then(|| debug::separate_file(elf, &module.path, locate))
        .flatten();
    let separate = (separate.as_ref()).map(|(file, headers)| Elf { file, headers });
    let symbols = (Symbols::all(elf))
        .or_else(|| Symbols::all(separate?))
        .or_else(|| Symbols::exported(elf))
        .unwrap_or_default();
    // Nobody will edit a line of the C library, and unpacking its lines takes longer than a small job.
    let lines = own.then(|| contained(|| debug::frames(separate.unwrap_or(elf), addresses)));
    let mut lines = (lines.flatten()).unwrap_or_else(|| vec![Vec::new(); addresses.len()]);
    let symbols = Vec::from_iter(addresses.iter().map(|&address| symbols.find(address)));
    let is_static =
        !elf.headers.has_loader && !ownership::is_library(&module.path.to_string_lossy());
    let has_lines = lines.iter().any(|frames| !frames.is_empty());
    // Rust's compiler writes a `main` that starts the standard library, which calls the user's.
    let starts_rust = |symbol: &Symbol| symbol.name.starts_with("std::rt::lang_start");
    let has_made_main = symbols.iter().flatten().any(starts_rust);
    for (frames, symbol) in lines.iter_mut().zip(symbols) {
        let Symbol {
            name,
            like_libc,
            is_rust,
        } = symbol.unwrap_or_default();
        let from_libc = is_static && frames.is_empty() && (like_libc || (has_lines && !is_rust));
        let own = own && !from_libc && !(has_made_main && name == "main");
        let mut outermost = frames.pop().unwrap_or_default();
        // The symbol has the namespace, which debug information may leave out.
        if !name.is_empty() {
            outermost.name = name;
        }
        frames.push(outermost);
        for frame in frames {
            if is_rust || frame.file.ends_with(".rs") {
                frame.language = Language::Rust;
                frame.name = without_generics(&frame.name);
            }
            frame.own = own && ownership::native_function(&frame.name, &frame.file);
        }
    }
    Some(lines)
}
