//! A confidential guest's vCPUs: which are idle and since when, and what waking them has cost.
//!
//! As in Linux, a thread wakes on the vCPU that it last ran on if that is idle, and otherwise on
//! any that is. One that finds none idle only queues, and costs no exit.

use std::collections::VecDeque;

use enclavelab_costs::{Notifier, Settings, WakeUp, Waker};
use enclavelab_events::slot;
use serde::Serialize;

use super::{Cpu, TaskId};
use crate::agenda::Time;

/// More packets than this in one step are taken as this many.
const MOST_SENDS: u32 = 1 << 16;
/// For how long a vCPU that the job has not used yet is taken to have been idle.
const LONG_IDLE_NS: f64 = 1e9;

/// What a guest pays, over a plain VM, for how its threads and its devices meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct GuestCosts {
    pub halts: f64,
    /// Sleeps on an idle vCPU that another thread ended, and that a timer did.
    pub cross_wakes: f64,
    pub timers: f64,
    pub ipis: f64,
    /// Those of the `ipis` that woke a load inside the guest.
    #[serde(skip)]
    pub load_ipis: f64,
    /// Of the network device. Those of a disk are in the bill.
    pub notifications: f64,
    /// CPU time, by cause.
    pub wake_up_ns: f64,
    pub cross_wake_ns: f64,
    pub timer_ns: f64,
    pub notification_ns: f64,
    /// Time by which wake-ups came later, and which is no CPU time.
    pub wake_delay_ns: f64,
}

impl GuestCosts {
    /// What was added since `earlier`, times `scale`.
    pub fn since(&self, earlier: &Self, scale: f64) -> Self {
        let of = |figure: fn(&Self) -> f64| (figure(self) - figure(earlier)) * scale;
        Self {
            halts: of(|costs| costs.halts),
            cross_wakes: of(|costs| costs.cross_wakes),
            ipis: of(|costs| costs.ipis),
            load_ipis: of(|costs| costs.load_ipis),
            timers: of(|costs| costs.timers),
            notifications: of(|costs| costs.notifications),
            wake_up_ns: of(|costs| costs.wake_up_ns),
            cross_wake_ns: of(|costs| costs.cross_wake_ns),
            timer_ns: of(|costs| costs.timer_ns),
            notification_ns: of(|costs| costs.notification_ns),
            wake_delay_ns: of(|costs| costs.wake_delay_ns),
        }
    }

    /// All of the CPU time is spent in exits.
    pub(crate) fn exits(&self, settings: &Settings) -> f64 {
        let cpu_ns = self.wake_up_ns + self.cross_wake_ns + self.timer_ns + self.notification_ns;
        self.ipis + (cpu_ns - self.ipis * settings.ipi_ns()) / settings.vm_exit_ns.max(1.0)
    }
}

#[derive(Clone, Copy, Default)]
struct Thread {
    awake: bool,
    /// What ends its sleep if no other task does, and the device replies that the sleep stands for.
    waker: Waker,
    device_waits: u32,
    /// How long its vCPU takes to resume.
    resume_ns: u64,
}

pub struct Guest {
    settings: Settings,
    vcpus: usize,
    threads: Vec<Thread>,
    awake: usize,
    /// The idle vCPUs that have run something: since when, and their last task. Oldest first.
    idle: VecDeque<(Time, TaskId)>,
    /// Each vCPU's, for the devices and for a load that is inside.
    notifiers: Vec<[Notifier; 2]>,
    /// What the task that is waking others has spent on IPIs so far.
    ipis_ns: f64,
    pub costs: GuestCosts,
}

impl Guest {
    /// `None` unless the settings are those of a guest that pays for any of this.
    pub fn new(settings: &Settings) -> Option<Self> {
        let pays = settings.is_guest() && settings.vm_exit_ns + settings.vm_wake_ns > 0.0;
        pays.then(|| Self {
            settings: *settings,
            vcpus: settings.hardware_threads() as usize,
            threads: Vec::new(),
            awake: 0,
            idle: VecDeque::new(),
            notifiers: Vec::new(),
            ipis_ns: 0.0,
            costs: GuestCosts::default(),
        })
    }

    /// Says what the task's next sleep waits for.
    pub fn expect(&mut self, id: TaskId, waker: Waker, device_waits: u32) {
        let thread = slot(&mut self.threads, id);
        (thread.waker, thread.device_waits) = (waker, device_waits);
    }

    /// What sleeps end as when the outside world ends them.
    pub fn outside_waker(&self) -> Waker {
        match self.settings.load_inside {
            true => Waker::Thread,
            false => Waker::Device,
        }
    }

    /// The task sleeps, or has ended.
    pub(super) fn rest(&mut self, id: TaskId, cpu: Option<Cpu>, now: Time) {
        if !std::mem::take(&mut slot(&mut self.threads, id).awake) {
            return;
        }
        self.awake -= 1;
        if self.awake < self.vcpus {
            self.idle.push_back((now, id));
            if let Some(cpu) = cpu {
                slot(&mut self.notifiers, cpu)
                    .iter_mut()
                    .for_each(Notifier::idle);
            }
        }
    }

    /// The task is ready, unless it was so already. With `by_task`, another of the guest's woke it.
    pub(super) fn wake(&mut self, id: TaskId, by_task: bool, now: Time) {
        let thread = slot(&mut self.threads, id);
        if thread.awake {
            return;
        }
        let Thread {
            waker,
            device_waits,
            ..
        } = std::mem::take(thread);
        thread.awake = true;
        self.awake += 1;
        if self.awake > self.vcpus {
            return;
        }
        let idle_ns = self.take_vcpu(id, now);
        if now == 0 {
            // The job starts on vCPUs that are running.
            return;
        }
        let waker = if by_task { Waker::Thread } else { waker };
        let wake_up = match device_waits {
            0 => self.settings.wake_up(waker, idle_ns),
            _ => self.settings.disk_wake_up(),
        };
        let mut resume_ns = self.book(waker, &wake_up, device_waits.max(1).into());
        if by_task && idle_ns > self.settings.idle_poll_ns {
            // The waker sends its IPIs one by one, and each is delivered halfway through its time.
            let ipi_ns = self.settings.ipi_ns();
            let late_ns = self.ipis_ns + ipi_ns / 2.0;
            self.ipis_ns += ipi_ns;
            self.costs.ipis += 1.0;
            self.costs.cross_wake_ns += ipi_ns;
            self.costs.wake_delay_ns += late_ns;
            resume_ns += late_ns;
        }
        self.threads[id].resume_ns = resume_ns as u64;
    }

    /// Returns for how long the vCPU was idle.
    fn take_vcpu(&mut self, id: TaskId, now: Time) -> f64 {
        let any_unused = self.idle.len() + self.awake <= self.vcpus;
        let own = self.idle.iter().rposition(|&(_, last)| last == id);
        let place = own.or((!any_unused).then_some(0));
        let since = place.and_then(|place| self.idle.remove(place));
        since.map_or(LONG_IDLE_NS, |(since, _)| (now - since) as f64)
    }

    /// Returns how much later the thread runs.
    fn book(&mut self, waker: Waker, wake_up: &WakeUp, times: f64) -> f64 {
        let costs = &mut self.costs;
        costs.halts += times * f64::from(wake_up.halted);
        costs.cross_wakes += times * f64::from(waker == Waker::Thread);
        costs.timers += times * f64::from(waker == Waker::Timer);
        costs.wake_delay_ns += times * wake_up.delay_ns;
        *match waker {
            Waker::Device => &mut costs.wake_up_ns,
            Waker::Thread => &mut costs.cross_wake_ns,
            Waker::Timer => &mut costs.timer_ns,
        } += times * (wake_up.halt_ns + wake_up.cpu_ns);
        times * (wake_up.cpu_ns + wake_up.delay_ns)
    }

    /// How long the task's vCPU is taken up before the task can run.
    pub(super) fn take_resume_ns(&mut self, id: TaskId) -> u64 {
        std::mem::take(&mut slot(&mut self.threads, id).resume_ns)
    }

    /// What the running task owes for those that it has just woken.
    pub fn take_ipis_ns(&mut self) -> u64 {
        std::mem::take(&mut self.ipis_ns) as u64
    }

    /// The exits of what is sent, spread over the next `work_ns`: notifications for what goes to
    /// the devices, and IPIs for what goes to a load that is inside.
    pub(super) fn send(&mut self, cpu: Cpu, sends: [u32; 2], work_ns: u64, now: Time) -> u64 {
        let ([device, load], settings) = (slot(&mut self.notifiers, cpu), &self.settings);
        let exits = |notifier: &mut Notifier, sends: u32, each_ns: f64| {
            let sends = sends.min(MOST_SENDS);
            let (mut at, mut exits) = (now, 0.0);
            for _ in 0..sends {
                at = at.saturating_add(work_ns / u64::from(sends));
                if notifier.send(settings, at) {
                    at = at.saturating_add(each_ns as u64);
                    exits += 1.0;
                }
            }
            (exits, exits * each_ns)
        };
        let [to_devices, to_load] = sends;
        let to_load = to_load * u32::from(settings.load_halts());
        let (notifications, notification_ns) = exits(device, to_devices, settings.vm_exit_ns);
        let (ipis, ipis_ns) = exits(load, to_load, settings.ipi_ns());
        let costs = &mut self.costs;
        costs.notifications += notifications;
        costs.notification_ns += notification_ns;
        costs.ipis += ipis;
        costs.load_ipis += ipis;
        costs.cross_wakes += ipis;
        costs.cross_wake_ns += ipis_ns;
        (notification_ns + ipis_ns) as u64
    }
}
