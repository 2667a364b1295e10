//! A program or library that stacks pass through, and the step from a frame in it to its caller.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Unwinder};
use rustc_hash::FxHashMap;

use crate::elf::{Elf, Headers, open_regular};
use crate::go::GoTable;
use crate::sample::Registers;
use crate::{Locate, Mapping, Sample, contained};

/// So many files stay open, and keep their names if they are deleted. The rest are opened again.
const MAX_OPEN: usize = 128;

/// Tells one version of a file from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Stamp(u64, u64, u64, i64, i64);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(
            file.dev(),
            file.ino(),
            file.len(),
            file.mtime(),
            file.mtime_nsec(),
        )
    }
}

fn is_mapped_file(file: &Metadata, mapping: &Mapping) -> bool {
    let later = |time: std::io::Result<SystemTime>| time.is_ok_and(|time| time > mapping.at);
    let since = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    let touched = later(Ok(SystemTime::UNIX_EPOCH + since));
    if mapping.inode == 0 {
        return !touched;
    }
    // A new link or mode touches a file too, and a new file may reuse an inode's number.
    file.ino() == mapping.inode && !(touched && (later(file.modified()) || later(file.created())))
}

pub struct Module {
    /// As the program names it.
    pub path: PathBuf,
    /// What its frames show. Debian's `redis-server` is a link to `redis-check-rdb`.
    pub shown: PathBuf,
    /// `None` if the file is gone, replaced or malformed.
    pub contents: Option<Contents>,
}

pub struct Contents {
    host: PathBuf,
    stamp: Stamp,
    file: Option<File>,
    pub headers: Headers,
    pub go: Option<GoTable>,
    /// Works in the linker's addresses, and so serves every process.
    tables: UnwinderX86_64<Arc<[u8]>>,
}

impl Contents {
    fn read(host: PathBuf, stamp: Stamp, keep_open: bool) -> Option<Self> {
        let file = open_regular(&host)?;
        let headers = Headers::read(&file)?;
        let elf = Elf {
            file: &file,
            headers: &headers,
        };
        let range = |name| {
            let extent = headers.extent(name)?;
            Some(extent.address..extent.address.checked_add(extent.size)?)
        };
        let data = |name| elf.section(name).map(Arc::<[u8]>::from);
        let (go, eh_frame) = (GoTable::read(elf), data(".eh_frame"));
        let sections = ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            debug_frame: (go.is_none() && eh_frame.is_none())
                .then(|| data(".debug_frame"))
                .flatten(),
            eh_frame,
            ..Default::default()
        };
        let mut tables = UnwinderX86_64::new();
        tables.add_module(framehop::Module::new(
            String::new(),
            0..u64::MAX,
            0,
            sections,
        ));
        (Stamp::of(&file.metadata().ok()?) == stamp).then_some(())?;
        let file = keep_open.then_some(file);
        Some(Self {
            host,
            stamp,
            file,
            headers,
            go,
            tables,
        })
    }

    /// The file, unless it has changed since it was first read.
    pub fn open(&self) -> Option<File> {
        let file = match &self.file {
            Some(file) => file.try_clone().ok()?,
            None => open_regular(&self.host)?,
        };
        (Stamp::of(&file.metadata().ok()?) == self.stamp).then_some(file)
    }

    /// The caller of a frame that is at the linker's `address`.
    pub fn caller(
        &self,
        address: u64,
        frame: Registers,
        innermost: bool,
        sample: &Sample,
        cache: &mut CacheX86_64,
    ) -> Option<Registers> {
        if let Some(function) = self.go.as_ref().and_then(|go| go.function(address)) {
            return function.caller(address, frame, sample);
        }
        let place = if innermost {
            FrameAddress::from_instruction_pointer(address)
        } else {
            FrameAddress::from_return_address(address.checked_add(1)?)?
        };
        let mut registers = UnwindRegsX86_64::new(frame.ip, frame.sp, frame.bp);
        let mut read = |address| sample.word(address).ok_or(());
        let found = (self.tables).unwind_frame(place, &mut registers, cache, &mut read);
        Some(Registers {
            ip: found.ok()??.checked_sub(1)?,
            sp: registers.sp(),
            bp: registers.bp(),
        })
    }
}

#[derive(Default)]
pub struct Modules {
    pub all: Vec<Module>,
    ids: FxHashMap<([PathBuf; 2], Option<Stamp>), u32>,
}

impl Modules {
    pub fn id(&mut self, mapping: &Mapping, locate: Locate) -> u32 {
        let found = locate(&mapping.path).and_then(|host| {
            let metadata = host.metadata().ok()?;
            is_mapped_file(&metadata, mapping).then(|| (host, Stamp::of(&metadata)))
        });
        let shown = mapping.run_as.as_ref().unwrap_or(&mapping.path);
        let paths = [mapping.path.clone(), shown.clone()];
        let key = (paths.clone(), found.as_ref().map(|found| found.1));
        *self.ids.entry(key).or_insert_with(|| {
            let keep_open = self.all.len() < MAX_OPEN;
            let contents = contained(|| {
                found.and_then(|(host, stamp)| Contents::read(host, stamp, keep_open))
            });
            let [path, shown] = paths;
            self.all.push(Module {
                path,
                shown,
                contents,
            });
            self.all.len() as u32 - 1
        })
    }
}
