//! How a request's cost changes during the load: whether the server warms up, and how much it varies.
//!
//! A warm-up is left out of the simulation, but the counts and the added CPU time cover the whole
//! load. If the cost is still falling at the end, only the last quarter is used. A warm-up that is
//! slower than the load is long is not noticed.

use serde::Serialize;

/// There are between half this many stretches and this many, each with as many requests.
const MOST_STRETCHES: usize = 32;
const FEWEST_REQUESTS: u64 = 64;
/// A start that takes this many times the later user time is a warm-up, which ends at the first
/// stretch within the smaller factor. Its whole CPU time must exceed the smaller factor too.
const COLD: f64 = 1.5;
const WARM: f64 = 1.25;
/// If the bytes for each request differ by more than this, the load has changed, not the server.
const SAME_LOAD: f64 = 1.1;

/// What the threads that read requests did in a part of the load.
#[derive(Clone, Copy, Default)]
struct Stretch {
    user_ns: f64,
    kernel_ns: f64,
    bytes: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Steadiness {
    /// The first requests, which were left out because the server was warming up.
    pub warm_up_requests: u64,
    /// Requests were still getting cheaper when the load ended.
    pub unsettled: bool,
    /// By how much the CPU time of the dearer stretches exceeds that of the cheaper ones: the
    /// upper quartile over the lower, less 1. The warm-up is not counted.
    pub spread: f64,
}

pub struct Stretches {
    ended: Vec<Stretch>,
    current: Stretch,
    requests_each: u64,
    requests: u64,
}

impl Default for Stretches {
    fn default() -> Self {
        Self {
            ended: Vec::new(),
            current: Stretch::default(),
            requests_each: FEWEST_REQUESTS,
            requests: 0,
        }
    }
}

impl Stretches {
    #[inline]
    pub fn add(&mut self, user_ns: u64, kernel_ns: u64, bytes: u64) {
        self.current.user_ns += user_ns as f64;
        self.current.kernel_ns += kernel_ns as f64;
        self.current.bytes += bytes as f64;
    }

    #[inline]
    pub fn add_request(&mut self) {
        self.requests += 1;
        if self.requests < self.requests_each * (self.ended.len() as u64 + 1) {
            return;
        }
        self.ended.push(std::mem::take(&mut self.current));
        if self.ended.len() == MOST_STRETCHES {
            let joined = self.ended.chunks(2).map(|pair| Stretch {
                user_ns: pair[0].user_ns + pair[1].user_ns,
                kernel_ns: pair[0].kernel_ns + pair[1].kernel_ns,
                bytes: pair[0].bytes + pair[1].bytes,
            });
            self.ended = joined.collect();
            self.requests_each *= 2;
        }
    }

    pub fn steadiness(&self) -> Steadiness {
        let (all, count) = (&self.ended[..], self.ended.len());
        if count < MOST_STRETCHES / 2 {
            return Steadiness::default();
        }
        let user = |part: &[Stretch]| quantile(part, 0.5, |stretch| stretch.user_ns);
        let (half, last) = (count / 2, count - count / 4);
        let (third, level) = (user(&all[half..last]), user(&all[half..]));
        let falling = user(&all[..half]) > WARM * third && third > WARM * user(&all[last..]);
        let first_warm = all.iter().position(|each| each.user_ns <= WARM * level);
        let (start, rest) = all.split_at(if falling {
            last
        } else {
            first_warm.unwrap_or(0)
        });
        let bytes = |part| mean(part, |each| each.bytes);
        let all_cpu = |part| mean(part, |each| each.user_ns + each.kernel_ns);
        let warms_up = (falling || mean(start, |each| each.user_ns) > COLD * level)
            && all_cpu(start) > WARM * all_cpu(rest)
            && is_same_load(bytes(start), bytes(rest));
        let cold = if warms_up { start.len() } else { 0 };

        // The phases of a load that changes are not variation, so only those like the median count.
        let usual = quantile(all, 0.5, |each| each.bytes);
        let steady = all[cold.min(half)..].iter().copied();
        let steady: Vec<_> = (steady.filter(|each| is_same_load(each.bytes, usual))).collect();
        let cpu = |share| quantile(&steady, share, |each| each.user_ns + each.kernel_ns).max(1.0);
        Steadiness {
            warm_up_requests: cold as u64 * self.requests_each,
            unsettled: warms_up && falling,
            spread: cpu(0.75) / cpu(0.25) - 1.0,
        }
    }
}

fn is_same_load(bytes: f64, other: f64) -> bool {
    bytes.max(other) <= SAME_LOAD * bytes.min(other)
}

fn mean(stretches: &[Stretch], of: impl Fn(&Stretch) -> f64) -> f64 {
    stretches.iter().map(of).sum::<f64>() / stretches.len().max(1) as f64
}

fn quantile(stretches: &[Stretch], share: f64, of: impl Fn(&Stretch) -> f64) -> f64 {
    let mut values: Vec<_> = stretches.iter().map(of).collect();
    values.sort_by(f64::total_cmp);
    let index = (share * values.len() as f64) as usize;
    values.get(index).copied().unwrap_or(0.0)
}
