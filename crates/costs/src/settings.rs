//! The one list of settings. Python reads it from here, and the platform files give the values.

use enclavelab_paging::PagingPolicy;

use crate::spec::settings;
use crate::{Calling, Clock, Runtime};

settings! {
    Runtime {
        /// The rules that turn a syscall into exits, copies and crypto.
        runtime: Runtime = Runtime::Gramine, Choice 0..=Runtime::ALL.len() - 1;
        /// How an OCALL leaves the enclave.
        calling: Calling = Calling::Exit, Choice 0..=Calling::ALL.len() - 1;
        /// How many times faster the target runs native code than the recording machine.
        cpu_speed: f64 = 1.0, Ratio 0.01..=100;
        /// The size of each process's enclave; 0 chooses it from the profile.
        enclave_bytes: u64 = 0, Bytes 0..=1e15;
        /// Add pages to the enclave as they are mapped, not all at the start.
        edmm: bool = false, Flag 0..=1;
        /// Touch the whole heap at start-up, as Gramine's `sgx.preheat_enclave` does.
        preheat: bool = false, Flag 0..=1;
        /// Copies of the job that run on the machine at once, and so share its EPC.
        epc_replicas: u32 = 1, Count 1..=4096;
        /// The memory that the machine's other enclaves keep in use.
        other_epc_bytes: u64 = 0, Bytes 0..=1e15;
        /// A thread's stack, as Gramine's `sys.stack.size`.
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
        /// The size of that cache.
        page_cache_bytes: u64 = 64 << 20, Bytes 4096..=1e15;
        /// The size of a page under `user_paging`.
        user_page_bytes: u64 = 4096, Bytes 256..=1e9;
        /// The job's peers run in the same guest, so their traffic passes no device.
        load_inside: bool = false, Flag 0..=1;
        /// How long an idle vCPU polls before it halts. Linux's `cpuidle-haltpoll` polls for 200 us.
        idle_poll_ns: f64 = 0.0, Nanoseconds 0..=1e12;
        /// The host's kernel serves the guest's network device. If not, QEMU does.
        vhost: bool = true, Flag 0..=1;
        /// The guest accepts each page at its first use, and not all of them as it boots.
        lazy_accept: bool = true, Flag 0..=1;
        /// The guest has just booted, so the job is the first to use its pages.
        fresh_guest: bool = false, Flag 0..=1;
        /// The guest's memory, which it accepts as it boots unless `lazy_accept` is on.
        guest_bytes: u64 = 16 << 30, Bytes 1_048_576..=1e15;
    }
    Calling {
        /// `exitless`, `switchless`, `rpc`: threads that make the calls; 0 gives one for each worker.
        responders: u32 = 0, Count 0..=256;
        /// `exitless`: PAUSEs for which a worker polls before it exits and sleeps.
        exitless_worker_spins: u32 = 1_000_000, Count 0..=4e9;
        /// `exitless`: PAUSEs for which an idle responder polls before it sleeps.
        exitless_responder_spins: u32 = 10_000, Count 0..=4e9;
        /// `exitless`: how much longer each sleep of an idle responder is than the last.
        exitless_sleep_step_ns: f64 = 1e6, Nanoseconds 1..=1e10;
        /// `exitless`: an idle responder's longest sleep.
        exitless_sleep_max_ns: f64 = 1e8, Nanoseconds 1..=1e10;
        /// `switchless`: PAUSEs for which a worker waits to be accepted before it exits instead.
        retries_before_fallback: u32 = 20_000, Count 0..=4e9;
        /// `switchless`: PAUSEs for which an idle responder polls before it sleeps on a futex.
        retries_before_sleep: u32 = 20_000, Count 0..=4e9;
        /// `mn`: enclave threads, which run the workers; 0 gives one for each, up to the cores.
        ethreads: u32 = 0, Count 0..=1024;
        /// `mn`: threads that make the calls; 0 gives one for each worker.
        sthreads: u32 = 0, Count 0..=1024;
        /// `mn`: idle scheduler rounds before an enclave thread sleeps.
        espins: u32 = 500, Count 0..=4e9;
        /// `mn`: how long one of those rounds takes; 0 gives `pause_ns`.
        espin_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// `mn`: how long an idle enclave thread sleeps, outside the enclave.
        esleep: f64 = 16_000.0, Nanoseconds 0..=1e10;
        /// `mn`: PAUSEs before an idle syscall thread sleeps.
        sspins: u32 = 100, Count 0..=4e9;
        /// `mn`: a syscall thread's first sleep, which doubles up to 800 times this.
        ssleep: f64 = 4000.0, Nanoseconds 0..=1e10;
        /// `sse-software`: workers that each responder serves.
        workers_per_responder: u32 = 1, Count 1..=1024;
        /// `rpc`: microseconds that an idle responder sleeps between looks; with 0 it only polls.
        rpc_sleep_us: u32 = 0, Count 0..=1e6;
    }
    Platform {
        /// Physical cores.
        cores: u32 = 1, Count 1..=4096;
        /// Hardware threads in each core.
        smt: u32 = 1, Count 1..=8;
        /// How many times longer work takes while the core's other hardware thread works too.
        smt_slowdown: f64 = 1.0, Ratio 1..=8;
        /// The same while the other hardware thread only polls.
        smt_polling_slowdown: f64 = 1.0, Ratio 1..=8;
        /// One round of a polling loop with a PAUSE.
        pause_ns: f64 = 40.0, Nanoseconds 0.1..=1e6;
        /// CPU time that waking a sleeping thread takes from the waker.
        futex_wake_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// From a wake-up until the thread runs on an idle core.
        wake_latency_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Switching a core from one thread to another.
        context_switch_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How long a thread keeps a core while others wait for it.
        time_slice_ns: f64 = 3e6, Nanoseconds 1e3..=1e10;
        /// How much later than asked a sleep ends.
        timer_slack_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Passing a call to a polling responder and its result back.
        handover_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Switching between user-level threads inside the enclave.
        user_switch_ns: f64 = 0.0, Nanoseconds 0..=1e9;

        /// Whether the processor has SGX. Without it only the `vm` runtime applies.
        sgx: bool = true, Flag 0..=1;
        /// Whether it has SGX2, which EDMM needs.
        sgx2: bool = true, Flag 0..=1;
        /// An empty OCALL under Gramine: exit, re-entry, and saving and clearing the registers.
        ocall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// An empty OCALL under `sdk-port`, `scone` and `occlum`.
        sdk_ocall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// An empty ECALL with the SDK.
        ecall_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// What an exit of a confidential VM takes beyond that of an ordinary one.
        vm_exit_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How much later than in an ordinary VM a halted vCPU runs a thread that a device wakes.
        vm_wake_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// What waking a thread on a halted vCPU takes from the waker, in multiples of `vm_exit_ns`.
        vm_ipi_exits: f64 = 1.0, Ratio 0..=1000;
        /// For how long a notified network device takes a busy vCPU's packets with no further notice.
        vm_batch_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Passing a device's data through a bounce buffer.
        bounce_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// The network data for which a guest without `vhost` makes one more exit.
        no_vhost_exit_bytes: u64 = 1 << 20, Bytes 1..=1e15;
        /// CPU time that a confidential VM's memory adds to any work, as a share of it.
        vm_memory_share: f64 = 0.0, Ratio 0..=100;
        /// Accepting a page of 4 KiB into a guest, with the host's fault.
        accept_page_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// How much longer than an ordinary VM a guest takes to boot, apart from accepting memory.
        boot_ns: f64 = 0.0, Nanoseconds 0..=1e13;
        /// Producing the evidence for one attestation.
        attest_ns: f64 = 0.0, Nanoseconds 0..=1e13;
        /// The most that refilling the TLB and caches takes after an exit.
        refill_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The work between two exits at which half of `refill_ns` is paid.
        refill_work_ns: f64 = 1.0, Nanoseconds 1..=1e9;
        /// The most TLB misses that such a refill takes. It is only counted, and adds no time.
        refill_misses: f64 = 0.0, Ratio 0..=1e6;
        /// An asynchronous exit and the resumption after it.
        aex_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Interrupts that a busy core takes.
        interrupt_hz: f64 = 0.0, Hertz 0..=1e6;
        /// Delivering a signal on the host, as each trapped instruction needs.
        host_signal_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Whether the clock can be read inside the enclave, with RDTSC.
        clock_fast_path: bool = true, Flag 0..=1;
        /// What a clock read inside takes beyond a native one.
        clock_read_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// User time added because store bypass is disabled, as a share of it.
        store_bypass_share: f64 = 0.0, Ratio 0..=100;

        /// The EPC that enclaves can use.
        epc_bytes: u64 = 1 << 49, Bytes 1_048_576..=1e15;
        /// The EPC that version arrays take for good, as a share of each enclave's size.
        version_array_share: f64 = 0.0, Ratio 0..=1;
        /// The memory that Gramine's library OS itself keeps in use in each enclave.
        libos_resident_bytes: u64 = 0, Bytes 0..=1e12;
        /// The same for the runtimes of `scone` and `sdk-port`.
        shim_resident_bytes: u64 = 0, Bytes 0..=1e12;
        /// An EPC fault, with the eviction that makes room for it.
        epc_fault_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// The share of an EPC fault or an EDMM change during which no other can proceed.
        paging_serial_share: f64 = 0.0, Ratio 0..=1;
        /// The last-level cache.
        llc_bytes: u64 = 8 << 20, Bytes 4096..=1e15;
        /// Decrypting a cache line that misses the last-level cache, when misses overlap.
        cache_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// Native time for each missed line of a scan, which bounds the estimate of misses.
        scan_line_ns: f64 = 6.0, Nanoseconds 0.01..=1e6;
        /// Fetching the integrity data of a page that has left the last-level cache.
        cold_page_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The shared encryption engine's time to move a line of data or of its integrity tree.
        engine_transfer_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The engine's cache of that tree.
        engine_cache_bytes: u64 = 64 << 10, Bytes 0..=1e15;
        /// The share of visits to pages that write, for a profile of format 1, which does not say.
        write_share: f64 = 0.0, Ratio 0..=1;
        /// The memory that the TLB covers.
        tlb_reach_bytes: u64 = 8 << 20, Bytes 4096..=1e15;
        /// The enclave's access check on a TLB miss.
        tlb_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The memory whose page-walk and EPCM entries fit in a core's own cache.
        near_walk_bytes: u64 = 96 << 20, Bytes 4096..=1e15;
        /// What the check adds beyond that.
        near_walk_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// The memory whose page-walk and EPCM entries fit in the last-level cache.
        far_walk_bytes: u64 = 2 << 30, Bytes 4096..=1e15;
        /// What the check adds beyond that.
        far_walk_miss_ns: f64 = 0.0, Nanoseconds 0..=1e6;
        /// What the first use of an enclave page takes beyond a native page fault.
        first_use_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Adding a page with EDMM: the fault, EAUG and EACCEPT.
        edmm_add_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Removing a page with EDMM, or changing its protection.
        edmm_change_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Building an enclave and starting its runtime, apart from the pages.
        build_ns: f64 = 0.0, Nanoseconds 0..=1e12;
        /// Adding a page while an enclave is built.
        build_page_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// What each page beyond the EPC adds to that.
        build_evict_ns: f64 = 0.0, Nanoseconds 0..=1e9;

        /// Copying across the boundary.
        copy_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// Copying file data that is held in the enclave and is not in any cache.
        cold_copy_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// Zeroing memory.
        zero_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// SHA-256 in Gramine's mbedTLS.
        hash_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// AES-128-GCM in Gramine's mbedTLS.
        gcm_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// Setting up the key or nonce for one file node or TLS record.
        gcm_setup_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// AES-GCM in a library tuned for the processor, as `scone` and `sdk-port` use.
        tuned_gcm_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// Both sides of the TLS handshake of a new pipe, with its helper thread.
        handshake_ns: f64 = 0.0, Nanoseconds 0..=1e10;
        /// Random bytes from RDRAND.
        random_byte_ns: f64 = 0.0, NanosecondsPerByte 0..=1e6;
        /// Entering and leaving Gramine's library OS.
        libos_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Its further work for a call on a descriptor.
        libos_io_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Its further work for a call on a path, under one lock.
        libos_path_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Its further work for a change to the memory map, or a record lock.
        libos_map_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Its work for each descriptor that a poll watches.
        libos_poll_fd_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Checking one buffer argument, under one lock.
        pointer_check_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Checking and marshalling a call's arguments under `scone` and `sdk-port`.
        shim_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// A host syscall that the native program did not make.
        host_call_ns: f64 = 0.0, Nanoseconds 0..=1e9;
        /// Host file I/O that the native program did not do, from or to the page cache.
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
