//! Names code that was compiled while the program ran, from the process's perf map.
//!
//! The map is `/tmp/perf-PID.map`, with a line `START SIZE NAME` for each piece of code.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::elf::{MAX_SECTION_BYTES, open_regular};
use crate::{Frame, Language, Locate, ownership};

/// A file's time comes from a clock that lags by up to one tick.
const TICK: Duration = Duration::from_millis(10);
const JAVA_FLAGS: &str =
    "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
const NODE_FLAGS: &str = "--perf-basic-prof --interpreted-frames-native-stack";

/// One run of a program, which may compile code.
pub struct Program {
    pub pid: u32,
    pub started: SystemTime,
    /// Known once it maps Java's or Node's runtime.
    pub language: Option<Language>,
    /// How many samples reached code outside any file.
    pub samples: u64,
    /// How many of those led on to something that is not a frame.
    pub broken: u64,
}

impl Program {
    /// A frame for each of the sorted addresses that the map names. `None` if there is no map.
    pub fn name(&self, addresses: &[u64], locate: Locate) -> Option<Vec<Option<Frame>>> {
        let file = open_regular(&locate(Path::new(&format!("/tmp/perf-{}.map", self.pid)))?)?;
        // An earlier process with the same id may have left it.
        (file.metadata().ok()?.modified().ok()?.checked_add(TICK)? >= self.started).then_some(())?;
        Some(read(
            BufReader::new(file.take(MAX_SECTION_BYTES)),
            addresses,
            self.language,
        ))
    }

    /// What to tell the user, given the frames that the map gave.
    pub fn note(&self, frames: Option<&[Option<Frame>]>) -> Option<String> {
        let mut names = frames.into_iter().flatten().flatten();
        match (self.language?, frames) {
            (Language::Java, None) => Some(format!(
                "Java left no perf map, so its methods have no names. Add {JAVA_FLAGS} to the java command \
                 (JDK 17 or later). Java writes the map when it exits, unless it is killed."
            )),
            (Language::Java, _) if self.broken * 10 > self.samples => Some(
                "Many Java stacks could not be followed, so callers may be missing. \
                 Add -XX:+PreserveFramePointer to the java command."
                    .into(),
            ),
            (Language::JavaScript, None) => Some(format!(
                "Node left no perf map, so JavaScript functions have no names. Add {NODE_FLAGS} to the node command."
            )),
            (Language::JavaScript, _)
                if names.any(|frame| frame.name.ends_with("InterpreterEntryTrampoline")) =>
            {
                Some(
                    "JavaScript functions that Node had not yet compiled have no names. \
                 Add --interpreted-frames-native-stack to the node command."
                        .into(),
                )
            }
            _ => None,
        }
    }
}

fn read(map: impl BufRead, addresses: &[u64], language: Option<Language>) -> Vec<Option<Frame>> {
    let (mut frames, mut reused) = (vec![None; addresses.len()], vec![false; addresses.len()]);
    for line in map.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line[..line.len().min(4096)]);
        let Some((start, end, name)) = entry(&line) else {
            continue;
        };
        let index = |limit| addresses.partition_point(|&address| address < limit);
        for index in index(start)..index(end) {
            let frame = frame(name, language);
            reused[index] |= frames[index]
                .as_ref()
                .is_some_and(|earlier| *earlier != frame);
            frames[index] = Some(frame);
        }
    }
    // The map has no times, so it cannot say which of two functions was at an address.
    (frames.into_iter().zip(reused))
        .map(|(frame, reused)| frame.filter(|_| !reused))
        .collect()
}

fn entry(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let mut words = line.splitn(3, ' ');
    let (start, size) = (hex(words.next()?)?, hex(words.next()?)?);
    Some((
        start,
        start.checked_add(size)?,
        words.next().filter(|name| !name.is_empty())?,
    ))
}

fn frame(name: &str, language: Option<Language>) -> Frame {
    let parsed = match language {
        Some(Language::Java) => java_method(name),
        Some(Language::JavaScript) => script_function(name),
        _ => None,
    };
    parsed.unwrap_or_else(|| Frame {
        name: name.into(),
        ..Frame::default()
    })
}

/// From `void shop.Store.save(int, long)`.
fn java_method(text: &str) -> Option<Frame> {
    let (_, name) = text.split_once('(')?.0.split_once(' ')?;
    name.contains('.').then(|| Frame {
        name: name.into(),
        language: Language::Java,
        own: ownership::java_method(name),
        ..Frame::default()
    })
}

/// From `JS:*save /app/store.js:12:3`, where the sign says how far it is optimised.
fn script_function(text: &str) -> Option<Frame> {
    let (kind, rest) = text.split_once(':')?;
    [
        "JS",
        "LazyCompile",
        "Function",
        "InterpretedFunction",
        "Script",
        "Eval",
    ]
    .contains(&kind)
    .then_some(())?;
    let rest = rest.strip_prefix(['~', '^', '+', '*']).unwrap_or(rest);
    // Both the name and the path may have spaces.
    let gap = [" /", " file://", " node:"]
        .iter()
        .filter_map(|start| rest.find(start))
        .min();
    let (name, place) = rest.split_at(gap.or_else(|| rest.rfind(' ')).unwrap_or(rest.len()));
    let mut parts = place.trim_start().rsplitn(3, ':').skip(1);
    let line = parts.next().and_then(|line| line.parse().ok()).unwrap_or(0);
    let file = parts.next().unwrap_or("").trim_start_matches("file://");
    Some(Frame {
        name: if name.is_empty() { "(anonymous)" } else { name }.into(),
        file: file.into(),
        line,
        language: Language::JavaScript,
        own: ownership::script(file),
        ..Frame::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(map: &[u8], addresses: &[u64], language: Language) -> Vec<String> {
        let show =
            |frame: Frame| format!("{}|{}|{}|{}", frame.name, frame.file, frame.line, frame.own);
        let frames = read(map, addresses, Some(language)).into_iter();
        frames
            .map(|frame| frame.map(show).unwrap_or_default())
            .collect()
    }

    #[test]
    fn a_java_map_gives_methods() {
        let map = b"0x0000000000000100 0x0000000000000010 void shop.Store.save(int, long)\n\
            0x200 0x10 int java.io.File.length()\n0x300 0x10 StubRoutines (1)\n";
        assert_eq!(
            named(map, &[0x100, 0x110, 0x20f, 0x300], Language::Java),
            [
                "shop.Store.save||0|true",
                "",
                "java.io.File.length||0|false",
                "StubRoutines (1)||0|false"
            ]
        );
    }

    #[test]
    fn a_node_map_gives_functions_unless_an_address_was_reused() {
        let map = b"100 10 JS:~get size /my app/a.js:3:9\n100 10 JS:*get size /my app/a.js:3:9\n\
            \xff\n1 ffffffffffffffff huge\n200 10 JS:^ node:fs:7:1\n300 10 JS:*a /a.js:1:1\n2f8 10 JS:*b /a.js:2:1\n400 1";
        assert_eq!(
            named(
                map,
                &[0x100, 0x200, 0x300, 0x30c, 0x400],
                Language::JavaScript
            ),
            [
                "get size|/my app/a.js|3|true",
                "(anonymous)|node:fs|7|false",
                "",
                "a|/a.js|1|true",
                ""
            ]
        );
    }
}
