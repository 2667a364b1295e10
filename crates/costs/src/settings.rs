//! The one list of settings. Python reads it from here, and the platform files give the values.

use enclavelab_paging::PagingPolicy;

use crate::spec::settings;
use crate::{Calling, Clock, Runtime};

settings! {
    Runtime {
        /// The runtime to price, as `--runtime` gives it. It is `vm` on a platform without SGX. An
        /// SGX runtime needs a platform with SGX, and `vm` needs one that has a `vm_exit_ns`.
        runtime: Runtime = Runtime::Gramine, Choice 0..=Runtime::ALL.len() - 1;
        /// How a system call leaves the enclave, as `--calling` gives it. A VM has no such choice.
        calling: Calling = Calling::Exit, Choice 0..=Calling::ALL.len() - 1;
        /// How many times faster the target machine runs native code than the one that recorded.
        /// `--cpu-speed` sets it.
        cpu_speed: f64 = 1.0, Ratio 0.01..=100;
        /// The size of each process's enclave. With 0 it is chosen from the profile. Under Gramine
        /// it must be a power of two.
        enclave_bytes: u64 = 0, Bytes 0..=1e15;
        /// Add pages to the enclave as they are mapped, and not all at the start. It needs a
        /// platform with SGX2, and cannot go with `preheat`.
        edmm: bool = false, Flag 0..=1;
        /// Touch the whole heap at start-up, as Gramine's `sgx.preheat_enclave` does.
        preheat: bool = false, Flag 0..=1;
        /// How many copies of the job run on the machine at once, and so share its EPC.
        epc_replicas: u32 = 1, Count 1..=4096;
        /// The memory that the machine's other enclaves keep in use.
        other_epc_bytes: u64 = 0, Bytes 0..=1e15;
        /// The size of a thread's stack, as Gramine's `sys.stack.size` gives it.
        stack_bytes: u64 = 256 << 10, Bytes 4096..=1e12;
        /// Check each buffer argument, as Gramine's `libos.check_invalid_pointers` does.
        check_pointers: bool = true, Flag 0..=1;
        /// Make `sched_yield` return at once, as Gramine's `sys.debug__mock_syscalls` can.
        mock_yield: bool = false, Flag 0..=1;
        /// Save an encrypted file's old blocks before each flush, as Gramine's `enable_recovery` does.
        recovery: bool = true, Flag 0..=1;
        /// Which pages the kernel's driver evicts from the EPC, and which it reads ahead.
        paging_policy: PagingPolicy = PagingPolicy::AUTO, Choice 0..=PagingPolicy::NAMES.len() - 1;
        /// Keep the heap encrypted outside, and page it from within the enclave, as Eleos does.
        user_paging: bool = false, Flag 0..=1;
        /// With `user_paging`, keep decrypted pages. If not, each access decrypts part of one.
        page_cache: bool = true, Flag 0..=1;
        /// The size of the cache of decrypted pages under `user_paging`.
        page_cache_bytes: u64 = 64 << 20, Bytes 4096..=1e15;
        /// The size of a page under `user_paging`.
        user_page_bytes: u64 = 4096, Bytes 256..=1e9;
        /// In a confidential VM, the job's peers run in the same guest, so their traffic passes no
        /// device. `--load-inside` sets it.
        load_inside: bool = false, Flag 0..=1;
        /// How long an idle virtual processor polls before it halts. Linux's `cpuidle-haltpoll`
        /// polls for 200 us.
        idle_poll_ns: f64 = 0.0, Nanoseconds 0..=1e12;
        /// The host's kernel serves the guest's network device. If not, QEMU does.
        vhost: bool = true, Flag 0..=1;
        /// The guest accepts each page at its first use, and not all of them as it boots.
        lazy_accept: bool = true, Flag 0..=1;
        /// The guest has just booted, so the job is the first to use its pages.
        fresh_guest: bool = false, Flag 0..=1;
        /// The size of the guest's memory, which it accepts as it boots unless `lazy_accept` is on.
        guest_bytes: u64 = 16 << 30, Bytes 1_048_576..=1e15;
    }
    Calling {
        /// `exitless`, `switchless`, `rpc`: how many threads make the calls. 0 gives one for each
        /// worker. A single one would hang Gramine, and is refused.
        responders: u32 = 0, Count 0..=256;
        /// `exitless`: how many PAUSEs a worker polls for, before it exits and sleeps.
        exitless_worker_spins: u32 = 1_000_000, Count 0..=4e9;
        /// `exitless`: how many PAUSEs an idle responder polls for, before it sleeps.
        exitless_responder_spins: u32 = 10_000, Count 0..=4e9;
        /// `exitless`: how much longer each sleep of an idle responder is than the last.
        exitless_sleep_step_ns: f64 = 1e6, Nanoseconds 1..=1e10;
        /// `exitless`: the longest that an idle responder sleeps.
        exitless_sleep_max_ns: f64 = 1e8, Nanoseconds 1..=1e10;
        /// `switchless`: how many PAUSEs a worker waits for a responder, before it exits instead.
        retries_before_fallback: u32 = 20_000, Count 0..=4e9;
        /// `switchless`: how many PAUSEs an idle responder polls for, before it sleeps.
        retries_before_sleep: u32 = 20_000, Count 0..=4e9;
        /// `mn`: how many enclave threads run the workers. 0 gives one for each, up to the cores.
        ethreads: u32 = 0, Count 0..=1024;
        /// `mn`: how many threads outside make the calls. 0 gives one for each worker.
        sthreads: u32 = 0, Count 0..=1024;
        /// `mn`: how many rounds an idle enclave thread looks for work, before it sleeps.
        espins: u32 = 500, Count 0..=4e9;
        /// `mn`: how long an idle enclave thread takes to look for work once. 0 gives `pause_ns`.
        espin_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// `mn`: how long an idle enclave thread sleeps, outside the enclave.
        esleep: f64 = 16_000.0, Nanoseconds 0..=1e10;
        /// `mn`: how many PAUSEs an idle thread outside polls for, before it sleeps.
        sspins: u32 = 100, Count 0..=4e9;
        /// `mn`: the first sleep of an idle thread outside. It doubles, up to 800 times this.
        ssleep: f64 = 4000.0, Nanoseconds 0..=1e10;
        /// `sse-software`: how many workers each responder serves.
        workers_per_responder: u32 = 1, Count 1..=1024;
        /// `rpc`: the microseconds that an idle responder sleeps between looks. With 0 it only
        /// polls.
        rpc_sleep_us: u32 = 0, Count 0..=1e6;
    }
    Platform {
        /// The physical cores that the job gets. `--cores` sets it, and on its own also sets `smt`
        /// to 1.
        cores: u32 = 1, Count 1..=4096;
        /// The hardware threads in each core. `--smt` sets it.
        smt: u32 = 1, Count 1..=8;
        /// How many times longer work takes while the core's other hardware thread works too.
        smt_slowdown: f64 = 1.0, Ratio 1..=8;
        /// How many times longer work takes while the core's other hardware thread only polls.
        smt_polling_slowdown: f64 = 1.0, Ratio 1..=8;
        /// The time of one round of a polling loop with a PAUSE instruction.
        pause_ns: f64 = 40.0, Nanoseconds 0.1..=1e6;
        /// The CPU time that a thread spends to wake a sleeping one.
        futex_wake_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time from a wake-up until the woken thread runs on an idle core.
        wake_latency_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to switch a core from one thread to another.
        context_switch_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How long a thread keeps a core while others wait for it.
        time_slice_ns: f64 = 3e6, Nanoseconds 1e3..=1e10;
        /// How much later than asked a sleep ends.
        timer_slack_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to pass a call to a polling responder, and its result back.
        handover_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to switch between user-level threads inside the enclave.
        user_switch_ns: f64 = 0.0, Nanoseconds 0..=1e9;

        /// Whether the processor has SGX. Without it only the `vm` runtime applies.
        sgx: bool = true, Flag 0..=1;
        /// Whether the processor has SGX2, which EDMM needs.
        sgx2: bool = true, Flag 0..=1;
        /// The time of an empty OCALL under Gramine: the exit, the re-entry, and saving and
        /// clearing the registers.
        ocall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time of an empty OCALL under `sdk-port`, `scone` and `occlum`.
        sdk_ocall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time of an empty ECALL, a call into the enclave, with the SDK.
        ecall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How much longer an exit takes from a confidential VM than from an ordinary one.
        vm_exit_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How much later than in an ordinary VM a halted virtual processor runs a thread that a
        /// device wakes.
        vm_wake_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// What a thread spends to wake one on a halted virtual processor, in multiples of
        /// `vm_exit_ns`.
        vm_ipi_exits: f64 = 1.0, Ratio 0..=1000;
        /// For how long after a notice the network device goes on taking a busy guest's packets
        /// without another.
        vm_batch_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to pass a device's data through a bounce buffer, which is memory that the host
        /// can read.
        bounce_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The network data for which a guest without `vhost` makes one more exit.
        no_vhost_exit_bytes: u64 = 1 << 20, Bytes 1..=1e15;
        /// The CPU time that a confidential VM's encrypted memory adds to any work, as a share of
        /// that work.
        vm_memory_share: f64 = 0.0, Ratio 0..=100;
        /// The time for a guest to accept a new page of 4 KiB, with the host's page fault.
        accept_page_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How much longer than an ordinary VM a guest takes to boot, apart from accepting memory.
        boot_ns: f64 = 0.0, Nanoseconds 0..=1e13;
        /// The time to produce the evidence for one attestation.
        attest_ns: f64 = 0.0, Nanoseconds 0..=1e13;
        /// The most time that refilling the TLB and the caches takes after an exit.
        refill_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The amount of work between two exits at which half of `refill_ns` is paid.
        refill_work_ns: f64 = 1.0, Nanoseconds 1..=1e9;
        /// The most TLB misses that follow an exit. They are only counted, and add no time.
        refill_misses: f64 = 0.0, Ratio 0..=1e6;
        /// The time of an exit that an interrupt or a fault forces, with the resumption after it.
        aex_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How many interrupts a busy core takes each second.
        interrupt_hz: f64 = 0.0, Hertz 0..=1e6;
        /// The time to deliver a signal on the host, as each trapped instruction needs.
        host_signal_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Whether Gramine can read the clock inside the enclave. If not, each read is an OCALL,
        /// which can double the slowdown of a server such as redis. `--host` decides it, unless
        /// `--set` does. Until something does, the estimate has the fast clock and the range covers
        /// both. No host makes it true on `skylake`, and on `coffee-lake` the high end of the range
        /// has the slow clock even on bare metal.
        clock_fast_path: bool = true, Flag 0..=1;
        /// How much longer a clock read takes inside the enclave than natively.
        clock_read_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The user time that disabling speculative store bypass adds, as a share of the user time.
        store_bypass_share: f64 = 0.0, Ratio 0..=100;

        /// The size of the EPC that enclaves can use. `--epc` sets it.
        epc_bytes: u64 = 1 << 49, Bytes 1_048_576..=1e15;
        /// The EPC that the driver keeps for tracking evicted pages, as a share of each enclave's
        /// size.
        version_array_share: f64 = 0.0, Ratio 0..=1;
        /// The memory that Gramine's library OS itself keeps in use in each enclave.
        libos_resident_bytes: u64 = 0, Bytes 0..=1e12;
        /// The memory that the runtimes of `scone` and `sdk-port` keep in use in each enclave.
        shim_resident_bytes: u64 = 0, Bytes 0..=1e12;
        /// The time of an EPC fault, with the eviction that makes room for the page.
        epc_fault_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The share of an EPC fault or an EDMM change during which no other can proceed.
        paging_serial_share: f64 = 0.0, Ratio 0..=1;
        /// The size of the last-level cache.
        llc_bytes: u64 = 8 << 20, Bytes 4096..=1e15;
        /// The time to decrypt a line that misses the last-level cache, when misses overlap.
        cache_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The native time for each missed line of a scan. It bounds the estimate of misses.
        scan_line_ns: f64 = 6.0, Nanoseconds 0.01..=1e6;
        /// The time to fetch the integrity data of a page that has left the last-level cache.
        cold_page_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The time that the memory encryption engine, which all cores share, takes to move a line
        /// of data or of its integrity tree.
        engine_transfer_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The size of the encryption engine's cache of its integrity tree.
        engine_cache_bytes: u64 = 64 << 10, Bytes 0..=1e15;
        /// The share of visits to pages that write. It is used only for a profile of format 1,
        /// which does not say.
        write_share: f64 = 0.0, Ratio 0..=1;
        /// The amount of memory that the TLB covers.
        tlb_reach_bytes: u64 = 8 << 20, Bytes 4096..=1e15;
        /// The time of the access check that an enclave adds to each TLB miss.
        tlb_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The amount of memory for which the tables of that access check fit in a core's own
        /// cache.
        near_walk_bytes: u64 = 96 << 20, Bytes 4096..=1e15;
        /// What the access check adds to a TLB miss beyond `near_walk_bytes`.
        near_walk_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The amount of memory for which the tables of the access check fit in the last-level
        /// cache.
        far_walk_bytes: u64 = 2 << 30, Bytes 4096..=1e15;
        /// What the access check adds to a TLB miss beyond `far_walk_bytes`.
        far_walk_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// How much longer the first use of an enclave page takes than a native page fault.
        first_use_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to add a page with EDMM: the fault, and the instructions EAUG and EACCEPT.
        edmm_add_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to remove a page with EDMM, or to change its protection.
        edmm_change_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to build an enclave and start its runtime, apart from adding the pages.
        build_ns: f64 = 0.0, Nanoseconds 0..=1e12;
        /// The time to add a page while an enclave is built.
        build_page_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// What each page that does not fit in the EPC adds to `build_page_ns`.
        build_evict_ns: f64 = 0.0, Nanoseconds 0..=1e9;

        /// The time to copy data into or out of the enclave.
        copy_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time to copy file data that is held in the enclave and is not in any cache.
        cold_copy_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time to zero memory.
        zero_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time of SHA-256 in mbedTLS, which is Gramine's cryptographic library.
        hash_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time of AES-128-GCM in Gramine's mbedTLS.
        gcm_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time to set up the key or nonce for one block of an encrypted file, or for one TLS
        /// record.
        gcm_setup_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time of AES-GCM in a library tuned for the processor, as `scone` and `sdk-port` use.
        tuned_gcm_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time of both sides of the TLS handshake of a new pipe, with its helper thread.
        handshake_ns: f64 = 0.0, Nanoseconds 0..=1e10;
        /// The time to get random bytes from the RDRAND instruction.
        random_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The time to enter and leave Gramine's library OS, which every system call pays.
        libos_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Gramine's further work for a call on a descriptor.
        libos_io_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Gramine's further work for a call on a path, which it does under one lock.
        libos_path_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Gramine's further work for a change to the memory map, or for a record lock.
        libos_map_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Gramine's work for each descriptor that a poll watches.
        libos_poll_fd_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time that Gramine takes to check one buffer argument, under one lock.
        pointer_check_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time to check and pack a call's arguments under `scone` and `sdk-port`.
        shim_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time of a system call on the host that the native program did not make.
        host_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The time of file I/O on the host that the native program did not do, from or to the page
        /// cache.
        host_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The host's work for each descriptor in a `ppoll`.
        host_poll_fd_ns: f64 = 0.0, Nanoseconds 0..=1e9;
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::FREE
    }
}

impl Settings {
    pub fn hardware_threads(&self) -> u32 {
        self.cores * self.smt
    }

    /// Responders that the runtime keeps for itself.
    pub fn runtime_responders(&self) -> u32 {
        self.runtime.capabilities().helper_threads * u32::from(self.calling == Calling::Exitless)
    }

    /// In a mode where too few would hang the program, the number of responders left for its
    /// workers, if a number was given.
    pub fn fixed_responders(&self) -> Option<u32> {
        let given = match self.calling {
            Calling::Exitless => self.responders,
            Calling::Mn => self.sthreads,
            _ => 0,
        };
        (given > 0).then(|| given - self.runtime_responders())
    }

    /// Whether each clock read is an OCALL.
    #[inline]
    pub fn clock_exits(&self) -> bool {
        match self.runtime.capabilities().clock {
            Clock::Own => !self.clock_fast_path,
            Clock::Host => true,
            Clock::Kernel => false,
        }
    }

    /// Recorded time, as the target machine would take it natively.
    #[inline]
    pub fn native_ns(&self, recorded_ns: u64) -> f64 {
        recorded_ns as f64 / self.cpu_speed
    }
}
