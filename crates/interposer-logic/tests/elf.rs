//! Reads files that the system's compiler makes, and compares with what `nm` says of them.

use std::process::Command;

use enclavelab_interposer_logic::elf::{ElfFile, Source};
use enclavelab_interposer_logic::symbols::Symbols;
use linux_raw_sys::general::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

struct Bytes<'a>(&'a [u8]);

impl Source for Bytes<'_> {
    fn read_at(&self, bytes: &mut [u8], offset: usize) -> Option<()> {
        bytes.copy_from_slice(self.0.get(offset..)?.get(..bytes.len())?);
        Some(())
    }
}

const FUNCTIONS: usize = 50;

/// The file, and the addresses and names of the dynamic symbols that it defines.
fn build(options: &[&str]) -> (Vec<u8>, Vec<(u64, String)>) {
    let folder = tempfile::tempdir().unwrap();
    let functions: String = (0..FUNCTIONS)
        .map(|n| format!("void function_number_{n}(void) {{}}\n"))
        .collect();
    let rest = "int answer = 42; int getpid(void); int main(void) { return getpid(); }";
    std::fs::write(folder.path().join("a.c"), functions + rest).unwrap();
    let run = |program, arguments: &[&str]| {
        let output = Command::new(program)
            .args(arguments)
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run("cc", &[&["a.c"], options].concat());
    let symbol = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        (u64::from_str_radix(words[0], 16).unwrap(), words[2].into())
    };
    let symbols = run("nm", &["-D", "--defined-only", "a.out"])
        .lines()
        .map(symbol)
        .collect();
    (std::fs::read(folder.path().join("a.out")).unwrap(), symbols)
}

#[test]
fn either_hash_table_finds_every_definition_and_nothing_else() {
    for style in ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv"] {
        let (bytes, defined) = build(&["-shared", "-fPIC", style]);
        let elf = ElfFile::read(Bytes(&bytes)).unwrap();
        let symbols = Symbols::of(&elf).unwrap();
        let values = |name: &str| -> Vec<u64> {
            let found = symbols.definitions(name.as_bytes());
            found
                .iter()
                .map(|(_, symbol)| symbol.st_value as u64)
                .collect()
        };
        assert!(defined.len() > FUNCTIONS);
        for (address, name) in &defined {
            assert_eq!(values(name), [*address], "{name} with {style}");
        }
        for name in ["getpid", "function_number_", "answers", ""] {
            assert_eq!(values(name), [], "{name} with {style}");
        }
        let (code, data, mut answer) = (values("main")[0], values("answer")[0], [0u32]);
        elf.read_loaded(data, &mut answer).unwrap();
        assert_eq!(answer, [42]);
        assert_eq!(
            [code, data, 1 << 40].map(|address| elf.protection_at(address)),
            [PROT_READ | PROT_EXEC, PROT_READ | PROT_WRITE, PROT_NONE]
        );
        assert_eq!((elf.start(), elf.linker_path()), (0, None));
        assert!(!elf.wants_executable_stack());
    }
}

#[test]
fn a_program_says_how_it_is_to_be_loaded() {
    let (bytes, _) = build(&[
        "-no-pie",
        "-Wl,-Ttext-segment=0x800000,--dynamic-linker=/some/linker,-z,execstack",
    ]);
    let elf = ElfFile::read(Bytes(&bytes)).unwrap();
    assert_eq!(elf.start(), 0x80_0000);
    assert!(elf.linker_path().unwrap().starts_with(b"/some/linker\0"));
    assert!(elf.wants_executable_stack());
}

#[test]
fn a_file_that_is_not_an_x86_64_program_is_refused() {
    let (bytes, _) = build(&[]);
    assert!(ElfFile::read(Bytes(&bytes)).is_some());
    // The magic number, 32 bits, an object file, AArch64, a header's size, and no segments.
    for (offset, value) in [(0, b'#'), (4, 1), (16, 1), (18, 183), (54, 32), (56, 0)] {
        let mut changed = bytes.clone();
        changed[offset] = value;
        assert!(ElfFile::read(Bytes(&changed)).is_none(), "byte {offset}");
    }
    for length in [0, 63, 100] {
        assert!(ElfFile::read(Bytes(&bytes[..length])).is_none());
    }
}
