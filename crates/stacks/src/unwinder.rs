//! Follows processes, reduces their samples to stacks of places, and names those at the end.
//!
//! Native code is unwound by its own unwind tables, so it needs no frame pointers. A stack ends
//! early at a signal handler, where Go calls C, and at a file that was deleted or changed before the
//! recording ended. A function that ends by jumping to another, as compilers arrange at `-O2`, is
//! not on the stack.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use framehop::x86_64::CacheX86_64;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::interner::Interner;
use crate::jit::Program;
use crate::mappings::Mappings;
use crate::module::Modules;
use crate::python::{Interpreters, Merged};
use crate::sample::Registers;
use crate::{Frame, Locate, Mapping, Sample, Stacks, contained, naming, ownership};

const MAX_DEPTH: usize = 256;
const MAX_STACKS: usize = 1 << 18;
/// Stands for code outside any file that no perf map names.
const UNNAMED: &str = "[unnamed code]";

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Owner {
    /// The address is the linker's, or an offset if the file cannot be read.
    Module(u32),
    /// The address is outside any file of that program.
    Program(u32),
    /// The address is the id of a frame that came with its name.
    Named,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place(Owner, u64);

/// A native frame.
struct Step {
    place: Place,
    sp: u64,
}

#[derive(Clone, Default)]
struct Process {
    mappings: Mappings,
    program: Option<u32>,
}

#[derive(Default)]
pub struct Unwinder {
    processes: FxHashMap<u32, Process>,
    programs: Vec<Program>,
    /// The users that the job's processes have changed to.
    users: BTreeSet<u32>,
    modules: Modules,
    interpreters: Interpreters,
    cache: CacheX86_64,
    frames: Interner<Frame>,
    places: Interner<Place>,
    /// Ids of places, innermost first.
    stacks: Interner<Vec<u32>>,
}

impl Unwinder {
    /// A process starts a program. `pid` names its perf map, which must be newer than `started`.
    pub fn exec(&mut self, process: u32, pid: u32, started: SystemTime) {
        let program = Some(self.programs.len() as u32);
        self.programs.push(Program {
            pid,
            started,
            language: None,
            wrote_map: false,
            samples: 0,
            broken: 0,
        });
        self.processes.insert(
            process,
            Process {
                program,
                ..Process::default()
            },
        );
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        let copy = self.processes.get(&parent).cloned().unwrap_or_default();
        self.processes.insert(child, copy);
    }

    /// A process has changed its user, who will own its perf map.
    pub fn became_user(&mut self, user: u32) {
        self.users.insert(user);
    }

    /// A process has opened a file for writing, which may be its perf map.
    pub fn opened_to_write(&mut self, process: u32, path: &Path) {
        if let Some(id) = self.processes.get(&process).and_then(|each| each.program) {
            let program = &mut self.programs[id as usize];
            program.wrote_map |= path == program.map_path();
        }
    }

    /// A process has no more samples.
    pub fn end(&mut self, process: u32) {
        self.processes.remove(&process);
    }

    /// A file is mapped, in place of whatever was there. It is not opened yet.
    pub fn map(&mut self, process: u32, mapping: Mapping) {
        let process = self.processes.entry(process).or_default();
        if let Some(language) = ownership::compiles(&mapping.path.to_string_lossy())
            && let Some(program) = process.program
        {
            self.programs[program as usize].language = Some(language);
        }
        process.mappings.insert(mapping);
    }

    pub fn unmap(&mut self, process: u32, range: Range<u64>) {
        if let Some(process) = self.processes.get_mut(&process) {
            process.mappings.remove(range);
        }
    }

    /// The id of a sample's stack. `None` if it is new and the table is full.
    pub fn unwind(&mut self, process: u32, sample: &Sample, locate: Locate) -> Option<u32> {
        let mut steps = Vec::new();
        contained(|| self.walk(process, sample, locate, &mut steps));
        let places = self.entries(process, &steps, sample);
        let stack = places
            .into_iter()
            .map(|place| self.places.id(place))
            .collect();
        self.stacks.id_within(stack, MAX_STACKS)
    }

    /// The places of a sample's stack, innermost first.
    fn entries(&mut self, process: u32, steps: &[Step], sample: &Sample) -> Vec<Place> {
        let Some(stack) = self.interpreters.read(sample.interpreted) else {
            return steps.iter().map(|step| step.place).collect();
        };
        let interpreter = (self.processes.get(&process))
            .and_then(|process| process.mappings.find(stack.interpreter))
            .and_then(|(mapped, _)| mapped.module.get().copied().map(Owner::Module));
        let native =
            (steps.iter()).map(|step| (step.place, step.sp, Some(step.place.0) == interpreter));
        let place = |entry| match entry {
            Merged::Native(place) => place,
            Merged::Python(frame) => self.named(frame),
        };
        stack.merge(native).into_iter().map(place).collect()
    }

    /// The place of a frame that an interpreter has named.
    fn named(&mut self, frame: Frame) -> Place {
        Place(Owner::Named, self.frames.id(frame).into())
    }

    /// Adds the native frames, innermost first, for as long as they can be followed.
    fn walk(
        &mut self,
        process: u32,
        sample: &Sample,
        locate: Locate,
        steps: &mut Vec<Step>,
    ) -> Option<()> {
        let process = self.processes.get(&process)?;
        let mut frame = Registers {
            ip: sample.ip,
            sp: sample.sp,
            bp: sample.bp,
        };
        let mut compiled = false;
        while steps.len() < MAX_DEPTH {
            let (sp, innermost) = (frame.sp, steps.is_empty());
            let caller = if let Some((mapped, offset)) = process.mappings.find(frame.ip) {
                let id = *mapped
                    .module
                    .get_or_init(|| self.modules.id(&mapped.mapping, locate));
                let Some(contents) = &self.modules.all[id as usize].contents else {
                    steps.push(Step {
                        place: Place(Owner::Module(id), offset),
                        sp,
                    });
                    return None;
                };
                let address = contents.headers.code_address(offset)?;
                steps.push(Step {
                    place: Place(Owner::Module(id), address),
                    sp,
                });
                contents.caller(address, frame, innermost, sample, &mut self.cache)?
            } else {
                let id = process.program?;
                let program = &mut self.programs[id as usize];
                program.samples += u64::from(!std::mem::replace(&mut compiled, true));
                steps.push(Step {
                    place: Place(Owner::Program(id), frame.ip),
                    sp,
                });
                // A frame pointer points a little way up the stack. Anything else is a register's other use.
                if frame.bp.wrapping_sub(sp) > 1 << 20 {
                    program.broken += 1;
                    return None;
                }
                frame.by_frame_pointer(sample)?
            };
            // Only a switch of stacks leads downwards, and a sample holds at most two.
            (caller.sp > sp || (sp >= sample.sp && caller.sp < sample.sp)).then_some(())?;
            frame = caller;
        }
        Some(())
    }

    /// Names every stack. Call it once the job has ended, since Java writes its map as it exits.
    pub fn finish(mut self, locate: Locate) -> Stacks {
        let (places, stacks) = (self.places.into_values(), self.stacks.into_values());
        let callers = stacks.iter().flat_map(|stack| stack.iter().skip(1));
        let callers: FxHashSet<_> = callers.map(|&place| places[place as usize]).collect();
        let mut wanted = BTreeMap::<Owner, BTreeSet<u64>>::new();
        for &Place(owner, address) in &places {
            wanted.entry(owner).or_default().insert(address);
        }
        // A runtime that has only interpreted may lack its map too.
        for (id, program) in (0..).zip(&self.programs) {
            if program.language.is_some() {
                wanted.entry(Owner::Program(id)).or_default();
            }
        }
        let (mut names, mut notes) = (
            FxHashMap::default(),
            BTreeSet::from_iter(self.interpreters.notes()),
        );
        for (owner, addresses) in wanted {
            let addresses = Vec::from_iter(addresses);
            let mut ids = |frames: Vec<Frame>| {
                Vec::from_iter(frames.into_iter().map(|frame| self.frames.id(frame)))
            };
            let found: Vec<Vec<u32>> = match owner {
                Owner::Named => addresses.iter().map(|&id| vec![id as u32]).collect(),
                Owner::Module(id) => {
                    let frames = naming::name(&self.modules.all[id as usize], &addresses, locate);
                    frames.into_iter().map(ids).collect()
                }
                Owner::Program(id) => {
                    let program = &self.programs[id as usize];
                    let is_caller = |address| callers.contains(&Place(owner, address));
                    let (frames, note) = program.name(&addresses, is_caller, &self.users, locate);
                    notes.extend(note);
                    frames
                        .into_iter()
                        .map(|frame| ids(Vec::from_iter(frame)))
                        .collect()
                }
            };
            names.extend(
                addresses
                    .into_iter()
                    .map(|address| Place(owner, address))
                    .zip(found),
            );
        }
        let mut frames_of = |stack: Vec<u32>| {
            let (mut frames, mut in_unnamed) = (Vec::new(), false);
            for place in stack {
                let named = &names[&places[place as usize]];
                if named.is_empty() && !in_unnamed {
                    frames.push(self.frames.id(Frame {
                        name: UNNAMED.into(),
                        ..Frame::default()
                    }));
                }
                in_unnamed = named.is_empty();
                frames.extend(named);
            }
            frames
        };
        Stacks {
            stacks: stacks.into_iter().map(&mut frames_of).collect(),
            frames: self.frames.into_values(),
            notes: Vec::from_iter(notes),
        }
    }
}
