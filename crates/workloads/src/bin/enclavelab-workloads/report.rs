//! What a workload reports, and its JSON line.

use std::time::Duration;

/// Figures by name, in the order given.
#[derive(Default)]
pub struct Report(Vec<(String, f64)>);

impl Report {
    /// `elapsed` is the measured phase.
    pub fn new(elapsed: Duration, operations: u64, footprint_bytes: u64) -> Self {
        Self::default()
            .with("seconds", elapsed.as_secs_f64())
            .with("operations", operations as f64)
            .with("footprint_bytes", footprint_bytes as f64)
    }

    pub fn with(mut self, name: impl Into<String>, value: f64) -> Self {
        self.add(name, value);
        self
    }

    pub fn add(&mut self, name: impl Into<String>, value: f64) {
        self.0.push((name.into(), value));
    }

    /// A figure that is not finite is left out, since JSON cannot hold it.
    pub fn line(&self, workload: &str) -> String {
        let finite = self.0.iter().filter(|(_, value)| value.is_finite());
        let fields: String = finite
            .map(|(name, value)| format!(", {name:?}: {value}"))
            .collect();
        format!("{{\"workload\": {workload:?}{fields}}}")
    }
}
