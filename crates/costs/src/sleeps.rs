//! How long an idle responder sleeps, by calling mode. `naps` counts its earlier
//! sleeps since it last had a call.

use crate::Settings;

/// SGX-LKL's cap on a syscall thread's sleep, in multiples of its first.
const LONGEST_MN_SLEEP: f64 = 800.0;

impl Settings {
    #[inline]
    pub fn exitless_nap_ns(&self, naps: u32) -> u64 {
        ((f64::from(naps) + 1.0) * self.exitless_sleep_step_ns).min(self.exitless_sleep_max_ns)
            as u64
    }

    /// `None` if it never sleeps.
    #[inline]
    pub fn rpc_nap_ns(&self) -> Option<u64> {
        (self.rpc_sleep_us > 0).then(|| u64::from(self.rpc_sleep_us) * 1000)
    }

    /// How long an idle enclave thread polls before it leaves the enclave to sleep.
    #[inline]
    pub fn mn_idle_ns(&self) -> f64 {
        let given = self.espin_ns > 0.0;
        f64::from(self.espins) * if given { self.espin_ns } else { self.pause_ns }
    }

    #[inline]
    pub fn mn_nap_ns(&self, naps: u32) -> u64 {
        (self.ssleep * f64::from(1u32 << naps.min(31)).min(LONGEST_MN_SLEEP)) as u64
    }
}
