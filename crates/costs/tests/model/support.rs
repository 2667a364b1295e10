use enclavelab_costs::{FileFacts, FileKind, Files, Group, Price, Pricer, Settings, Unit};
use enclavelab_events::{Call, CallFlags, Kind, Object, Sysno};

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

/// Every time is 1 ns, or 1 ns a byte, so a cost reads as a count.
pub fn unit_costs() -> Settings {
    let mut settings = Settings::FREE;
    for spec in Settings::SPECS {
        let is_time = matches!(spec.unit, Unit::Nanoseconds | Unit::NanosecondsPerByte);
        if spec.group == Group::Platform && is_time {
            settings.set(spec.name, spec.min.max(1.0)).unwrap();
        }
    }
    settings
}

pub struct Process {
    pub pricer: Pricer,
    pub files: Files,
    handles: u32,
}

impl Process {
    /// With the mounts `/allowed`, `/encrypted` and `/tmpfs`. Other files are trusted.
    pub fn new(settings: Settings) -> Self {
        let mut files = Files::new([
            ("/allowed", FileKind::Allowed),
            ("/encrypted", FileKind::Encrypted),
            ("/tmpfs", FileKind::Tmpfs),
        ]);
        files.push(FileFacts::default());
        Self {
            pricer: Pricer::new(&settings),
            files,
            handles: 0,
        }
    }

    /// Gramine, with the top directories looked up already.
    pub fn gramine() -> Self {
        let mut process = Self::new(Settings {
            recovery: false,
            ..unit_costs()
        });
        for path in ["/allowed", "/encrypted", "/trusted"] {
            let directory = Object {
                kind: Kind::Directory,
                handle: 0,
                ..process.file(path, 0)
            };
            process.price(on(Sysno::stat, directory));
        }
        process
    }

    pub fn file(&mut self, path: &str, size: u64) -> Object {
        let path = self.files.push(FileFacts {
            path,
            size,
            ..FileFacts::default()
        });
        Object {
            path,
            ..self.handle(Kind::File)
        }
    }

    pub fn handle(&mut self, kind: Kind) -> Object {
        self.handles += 1;
        Object {
            kind,
            handle: self.handles,
            path: 0,
        }
    }

    pub fn price(&mut self, call: Call) -> Price {
        self.pricer.price(&call, &self.files)
    }

    pub fn ocalls(&mut self, call: Call) -> u32 {
        self.price(call).ocalls
    }
}

pub fn on(sysno: Sysno, object: Object) -> Call {
    Call {
        object,
        ..Call::new(sysno)
    }
}

pub fn by_path(sysno: Sysno, object: Object) -> Call {
    on(
        sysno,
        Object {
            handle: 0,
            ..object
        },
    )
}

pub fn io(sysno: Sysno, object: Object, offset: u64, bytes: u64) -> Call {
    Call {
        offset,
        bytes,
        ..on(sysno, object)
    }
}

pub fn open(object: Object, size: u64) -> Call {
    io(Sysno::openat, object, 0, size)
}

pub fn create(object: Object) -> Call {
    Call {
        flags: CallFlags::CREATED,
        ..on(Sysno::openat, object)
    }
}

pub fn close(object: Object) -> Call {
    Call {
        flags: CallFlags::LAST_REFERENCE,
        ..on(Sysno::close, object)
    }
}

/// Anonymous, readable and writable.
pub fn mmap(bytes: u64, flags: u32) -> Call {
    Call {
        bytes,
        detail: flags << 8 | 3,
        ..Call::new(Sysno::mmap)
    }
}
