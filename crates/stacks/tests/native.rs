//! Unwinds a real program, compiled at -O2 without frame pointers, whatever becomes of its files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use enclavelab_profile::Frame;
use enclavelab_stacks::{Mapping, Sample, Unwinder};
use tempfile::TempDir;

/// Prints its registers and 1 KiB of its stack, from a function that follows an exported one.
const LIBRARY: &str = r#"#include <unistd.h>
int neighbour(void) { return 1; }
static __attribute__((noinline)) void hidden(void) {
    static unsigned long words[131];
    asm volatile("lea (%%rip), %0; mov %%rsp, %1; mov %%rbp, %2" : "=&a"(words[0]), "=&c"(words[1]), "=&d"(words[2]));
    for (int i = 0; i < 128; i++) words[3 + i] = ((volatile unsigned long *)words[1])[i];
    write(1, words, sizeof words);
}
static inline __attribute__((always_inline)) void inlined(void) { hidden(); }
int exported(void) { inlined(); return 0; }
"#;
const PROGRAM: &str = r#"#include <stdio.h>
int exported(void);
int main(void) {
    exported();
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) putchar(letter);
}
"#;
const WITH_LINES: [&str; 4] = [
    "hidden lib.c:5",
    "inlined lib.c:9",
    "exported lib.c:10",
    "main main.c:4",
];

struct Run {
    folder: TempDir,
    output: Vec<u8>,
    mappings: Vec<Mapping>,
}

impl Run {
    fn after(commands: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("lib.c"), LIBRARY).unwrap();
        fs::write(folder.path().join("main.c"), PROGRAM).unwrap();
        let mut run = Self {
            folder,
            output: Vec::new(),
            mappings: Vec::new(),
        };
        run.output = run.shell(&format!(
            "gcc -O2 -g -w -fno-toplevel-reorder -shared -fPIC lib.c -o lib.so
             gcc -O2 -g main.c ./lib.so -o main
             {commands}
             ./main"
        ));
        let maps = String::from_utf8(run.output.split_off(131 * 8)).unwrap();
        let hex = |word| u64::from_str_radix(word, 16).unwrap();
        for line in maps.lines().filter(|line| line.contains(" /")) {
            let words = Vec::from_iter(line.split_whitespace());
            let (start, end) = words[0].split_once('-').unwrap();
            run.mappings.push(Mapping {
                start: hex(start),
                end: hex(end),
                offset: hex(words[2]),
                path: words[5].into(),
                run_as: None,
                inode: fs::metadata(words[5]).unwrap().ino(),
                at: SystemTime::now(),
            });
        }
        run
    }

    fn shell(&self, commands: &str) -> Vec<u8> {
        let mut shell = Command::new("sh");
        let done = shell
            .args(["-ec", commands])
            .current_dir(&self.folder)
            .output()
            .unwrap();
        assert!(
            done.status.success(),
            "{}",
            String::from_utf8_lossy(&done.stderr)
        );
        done.stdout
    }

    fn frames(&self, before_naming: impl FnOnce()) -> Vec<Frame> {
        let locate = |path: &Path| Some(PathBuf::from(path));
        let word = |index: usize| u64::from_le_bytes(self.output.as_chunks().0[index]);
        let sample = Sample {
            ip: word(0),
            sp: word(1),
            bp: word(2),
            stack: &self.output[24..],
            ..Sample::default()
        };
        let mut unwinder = Unwinder::default();
        self.mappings
            .iter()
            .for_each(|mapping| unwinder.map(1, mapping.clone()));
        unwinder.fork(1, 2);
        unwinder.unmap(1, 0..u64::MAX);
        assert_eq!(unwinder.unwind(2, &sample, &locate), Some(0));
        assert_eq!(unwinder.unwind(2, &sample, &locate), Some(0));
        before_naming();
        let table = unwinder.finish(&locate);
        table.stacks[0]
            .iter()
            .map(|&id| table.frames[id as usize].clone())
            .collect()
    }

    fn own(&self) -> Vec<String> {
        own(self.frames(|| ()))
    }
}

fn own(frames: Vec<Frame>) -> Vec<String> {
    let show = |frame: Frame| match frame.file.rsplit('/').next().unwrap() {
        "" => frame.name,
        file => format!("{} {file}:{}", frame.name, frame.line),
    };
    frames
        .into_iter()
        .filter(|frame| frame.own)
        .map(show)
        .collect()
}

#[test]
fn inlined_functions_and_lines_come_from_plain_or_packed_debug_information() {
    for commands in ["", "objcopy --compress-debug-sections=zlib lib.so"] {
        assert_eq!(Run::after(commands).own(), WITH_LINES);
    }
}

#[test]
fn a_separate_debug_file_counts_only_if_it_is_of_the_same_build() {
    for first in ["", "objcopy -R .note.gnu.build-id lib.so"] {
        let run = Run::after(&format!(
            "{first}\n objcopy --only-keep-debug lib.so lib.debug; strip lib.so; objcopy --add-gnu-debuglink=lib.debug lib.so"
        ));
        assert_eq!(run.own(), WITH_LINES);
        run.shell("objcopy --only-keep-debug main lib.debug");
        assert_eq!(run.own(), ["", "exported", "main main.c:4"]);
    }
}

#[test]
fn a_stripped_function_does_not_take_its_neighbours_name() {
    let frames = Run::after("strip lib.so").frames(|| ());
    assert!(frames[0].module.ends_with("/lib.so") && frames[0].address > 0);
    assert_eq!(own(frames), ["", "exported", "main main.c:4"]);
}

#[test]
fn a_file_that_is_gone_or_changed_gives_no_names() {
    for change in [
        "cp main lib.so",
        "cp main new; mv new lib.so",
        "rm lib.so",
        "rm lib.so; mkfifo lib.so",
    ] {
        let run = Run::after("");
        // Longer than a tick of the clock that dates files.
        std::thread::sleep(Duration::from_millis(25));
        run.shell(change);
        assert_eq!(run.own(), [""], "{change}");
    }
}

#[test]
fn after_unwinding_a_file_may_be_deleted_but_not_rewritten() {
    let run = Run::after("");
    let frames = run.frames(|| drop(run.shell("cp main lib.so; rm main")));
    assert_eq!(own(frames), ["", "", "main main.c:4"]);
}

#[test]
fn a_damaged_file_still_gives_a_table() {
    let mut run = Run::after("");
    let path = run.folder.path().join("lib.so");
    let whole = fs::read(&path).unwrap();
    let mut state = 1_u64;
    let mut random = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    run.mappings
        .retain(|mapping| mapping.path.ends_with("lib.so"));
    run.mappings
        .iter_mut()
        .for_each(|mapping| mapping.at += Duration::from_secs(3600));
    let mut named = 0;
    for round in 0..300 {
        let mut bytes = whole.clone();
        for _ in 0..=round {
            bytes[random(whole.len())] = [0, 0xff, random(256) as u8][random(3)];
        }
        bytes.truncate(if round % 10 == 0 {
            random(whole.len())
        } else {
            whole.len()
        });
        fs::write(&path, bytes).unwrap();
        let frames = run.frames(|| ());
        assert!(frames.iter().all(|frame| frame.module.ends_with("lib.so")));
        named += usize::from(frames.iter().any(|frame| frame.name == "hidden"));
    }
    assert!((30..300).contains(&named), "{named}");
}
