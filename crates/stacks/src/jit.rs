//! Names code that was compiled while the program ran, from the process's perf map.
//!
//! The map is `/tmp/perf-PID.map`, with a line `START SIZE NAME` for each piece of code. It
//! does not show inlining, so an inlined function counts as its caller. Java's has no lines and
//! only compiled methods: the others show as `Interpreter`, and their time goes to the nearest
//! compiled caller. Node's has the line on which each function starts.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::elf::{MAX_SECTION_BYTES, open_regular};
use crate::{Frame, Language, Locate, ownership};

/// A file's time comes from a clock that lags by up to one tick.
const TICK: Duration = Duration::from_millis(10);
/// Without the first, callers can be skipped, which cannot always be detected.
/// Without the last, the map lacks code that Java has freed, and other code may be in its place.
const JAVA_FLAGS: &str = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \
    -XX:+DumpPerfMapAtExit -XX:-MethodFlushing";
const NODE_FLAGS: &str = "--perf-basic-prof --interpreted-frames-native-stack";
const UNFOLLOWED: &str = "Many Java stacks could not be followed, so callers may be missing. \
    Add -XX:+PreserveFramePointer to the java command.";
const FREED: &str = "Java's perf map lacks some code that ran, so some methods may have no name \
    or a wrong one. Add -XX:-MethodFlushing to the java command.";
const INTERPRETED: &str = "JavaScript functions that Node had not yet compiled have no names. \
    Add --interpreted-frames-native-stack to the node command.";
const LOST: &str = "The program wrote a perf map in /tmp, but it could not be read afterwards, so \
    the code that it compiled has no names. The map must still be there when the job ends, belong \
    to the job's user, and not be a link.";

/// One run of a program, which may compile code.
pub struct Program {
    pub pid: u32,
    pub started: SystemTime,
    /// Known once it maps Java's or Node's runtime.
    pub language: Option<Language>,
    /// It opened its map for writing, so it needs no more flags.
    pub wrote_map: bool,
    /// How many samples reached code outside any file.
    pub samples: u64,
    /// How many of those led on to something that is not a frame.
    pub broken: u64,
}

/// What a map says of some addresses.
struct Map {
    frames: Vec<Option<Frame>>,
    /// Whether any of them is in a function that Node interprets.
    names_interpreted: bool,
}

impl Program {
    /// A frame for each of the sorted addresses that the map names, and what to tell the user.
    /// `users` are those that the job changed to.
    pub fn name(
        &self,
        addresses: &[u64],
        is_caller: impl Fn(u64) -> bool,
        users: &BTreeSet<u32>,
        locate: Locate,
    ) -> (Vec<Option<Frame>>, Option<String>) {
        let Some(map) = self.map(addresses, users, locate) else {
            return (vec![None; addresses.len()], self.without_map());
        };
        // An innermost frame may be the vDSO's, which is in no file and no map.
        let mut callers =
            (addresses.iter().zip(&map.frames)).filter(|(address, _)| is_caller(**address));
        let note = match self.language {
            Some(Language::Java) if self.broken * 10 > self.samples => Some(UNFOLLOWED),
            Some(Language::Java) if callers.any(|(_, frame)| frame.is_none()) => Some(FREED),
            Some(Language::JavaScript) if !map.names_interpreted => Some(INTERPRETED),
            _ => None,
        };
        (map.frames, note.map(String::from))
    }

    pub fn map_path(&self) -> PathBuf {
        format!("/tmp/perf-{}.map", self.pid).into()
    }

    fn map(&self, addresses: &[u64], users: &BTreeSet<u32>, locate: Locate) -> Option<Map> {
        let file = open_own(&locate(&self.map_path())?, users)?;
        // An earlier process with the same id may have left it.
        let is_fresh = file.metadata().ok()?.modified().ok()?.checked_add(TICK)? >= self.started;
        let lines = BufReader::new(file.take(MAX_SECTION_BYTES));
        is_fresh.then(|| read(lines, addresses, self.language))
    }

    fn without_map(&self) -> Option<String> {
        Some(match self.language? {
            _ if self.wrote_map => LOST.into(),
            Language::Java => format!(
                "Java wrote no perf map, so its methods have no names. It writes one as it exits, if \
                 it is not killed and its command has {JAVA_FLAGS} (JDK 17 or later)."
            ),
            _ => format!(
                "Node left no perf map, so JavaScript functions have no names. Add {NODE_FLAGS} to \
                 the node command."
            ),
        })
    }
}

/// Anyone can put a file in /tmp, so a map counts only if it is not a link to another file, and
/// belongs to us or to one of `users`.
fn open_own(path: &Path, users: &BTreeSet<u32>) -> Option<File> {
    let file = open_regular(path)?;
    let (opened, named) = (file.metadata().ok()?, path.symlink_metadata().ok()?);
    let is_linked =
        (opened.dev(), opened.ino()) != (named.dev(), named.ino()) || opened.nlink() != 1;
    // SAFETY: it takes nothing, and cannot fail.
    let is_ours = opened.uid() == unsafe { libc::geteuid() } || users.contains(&opened.uid());
    (!is_linked && is_ours).then_some(file)
}

fn read(map: impl BufRead, addresses: &[u64], language: Option<Language>) -> Map {
    let (mut frames, mut reused) = (vec![None; addresses.len()], vec![false; addresses.len()]);
    let mut names_interpreted = false;
    for line in map.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line[..line.len().min(4096)]);
        let Some((start, end, name)) = entry(&line) else {
            continue;
        };
        let index = |limit| addresses.partition_point(|&address| address < limit);
        for index in index(start)..index(end) {
            let frame = Some(frame(name, language));
            names_interpreted |= name.contains(":~") || name.starts_with("InterpretedFunction:");
            reused[index] |= frames[index].is_some() && frames[index] != frame;
            frames[index] = frame;
        }
    }
    // The map has no times, so it cannot say which of two functions was at an address.
    let certain = |(frame, reused): (Option<Frame>, bool)| frame.filter(|_| !reused);
    Map {
        frames: frames.into_iter().zip(reused).map(certain).collect(),
        names_interpreted,
    }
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
        // Node names a regular expression by its text, which may be the program's data.
        Some(Language::JavaScript) if name.starts_with("RegExp") => {
            return frame("(regular expression)", None);
        }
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
        let frames = read(map, addresses, Some(language)).frames.into_iter();
        frames
            .map(|frame| frame.map(show).unwrap_or_default())
            .collect()
    }

    #[test]
    fn a_link_or_another_users_file_is_not_a_map() {
        let open_own = |path: &Path| open_own(path, &BTreeSet::from([12345]));
        let folder = tempfile::tempdir().unwrap();
        let [map, soft, hard] = ["map", "soft", "hard"].map(|name| folder.path().join(name));
        std::fs::write(&map, "100 10 name").unwrap();
        std::os::unix::fs::symlink(&map, &soft).unwrap();
        assert!(open_own(&map).is_some() && open_own(&soft).is_none());
        std::fs::hard_link(&map, &hard).unwrap();
        assert!(open_own(&hard).is_none());
        std::fs::remove_file(hard).unwrap();
        // Only root can give a file away.
        let is_given = std::os::unix::fs::chown(&map, Some(54321), None).is_ok();
        assert_eq!(open_own(&map).is_none(), is_given);
        let _ = std::os::unix::fs::chown(&map, Some(12345), None);
        assert!(open_own(&map).is_some());
    }

    #[test]
    fn a_regular_expression_does_not_keep_its_text() {
        let names = named(b"100 10 RegExp:hunter2", &[0x100], Language::JavaScript);
        assert_eq!(names, ["(regular expression)||0|false"]);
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
