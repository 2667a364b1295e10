//! A timeline in the trace-event format, which Perfetto and Chrome open.
//!
//! Its slices are the parts of the time split. While a responder works on another track, its
//! worker's shows `poll`. A timeline that was cut short has `otherData.truncated` set.

use serde_json::{Value, json};

use crate::Time;
use crate::split::Cause;

/// The timeline stops at this many slices, which is about 20 MB.
const MAX_SLICES: usize = 200_000;

#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub cause: Cause,
    /// The call that is under way, if any.
    pub call: &'static str,
    pub worker: usize,
    pub start: Time,
    pub end: Time,
}

/// One track for each core and engine.
pub(crate) struct Trace {
    tracks: Vec<(String, Vec<Slice>)>,
    slices: usize,
    truncated: bool,
}

impl Trace {
    pub fn new(names: impl Iterator<Item = String>) -> Self {
        Trace {
            tracks: names.map(|name| (name, Vec::new())).collect(),
            slices: 0,
            truncated: false,
        }
    }

    /// Adds what is not yet covered of `slice` to the end of a track.
    pub fn add(&mut self, track: usize, mut slice: Slice) {
        let slices = &mut self.tracks[track].1;
        if let Some(last) = slices.last_mut() {
            slice.start = slice.start.max(last.end);
            if (last.cause, last.call, last.worker) == (slice.cause, slice.call, slice.worker)
                && last.end == slice.start
            {
                last.end = last.end.max(slice.end);
                return;
            }
        }
        if self.slices == MAX_SLICES {
            self.truncated = true;
        } else if slice.start < slice.end {
            slices.push(slice);
            self.slices += 1;
        }
    }

    pub fn to_json(&self) -> String {
        let mut events = vec![
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "simulated chip"}})
                .to_string(),
        ];
        for (track, (name, slices)) in (1..).zip(&self.tracks) {
            let args = json!({"name": name});
            let named =
                json!({"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": args});
            events.push(named.to_string());
            events.extend(slices.iter().map(|slice| slice.to_json(track)));
        }
        let about = json!({"basis": "simulated", "truncated": self.truncated});
        let events = events.join(",\n");
        format!(
            "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[\n{events}\n]}}\n"
        )
    }
}

impl Slice {
    fn to_json(self, track: u32) -> String {
        let name = match self.cause {
            Cause::Syscall if !self.call.is_empty() => format!("syscall {}", self.call),
            cause => cause.name().to_owned(),
        };
        // Viewers round to nanoseconds. Rounding both ends here keeps neighbours from overlapping.
        let (start, end) = (self.start / 1000, self.end / 1000);
        let (ts, dur) = (start as f64 / 1e3, (end - start) as f64 / 1e3);
        let (name, worker) = (Value::String(name), self.worker);
        format!(
            r#"{{"ph":"X","pid":1,"tid":{track},"name":{name},"ts":{ts},"dur":{dur},"args":{{"worker":{worker}}}}}"#
        )
    }
}
