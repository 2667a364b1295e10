//! A worker that serves its share of the requests, out of step with the others.

use fastrand::Rng;

use super::generator;
use crate::program::{Op, Program, Setup, Step};

/// One worker's side of a synthetic workload.
pub trait Service {
    /// Appends the steps of the request with this number.
    fn serve(&mut self, number: u64, random: &mut Rng, steps: &mut Vec<Step>);
}

/// Equal requests would keep all workers in step, and their copies would always collide. So each
/// does a random part of its last request's instructions before its first.
pub struct Requests<S> {
    service: S,
    random: Rng,
    count: u64,
    served: u64,
    lead: f64,
}

impl<S> Requests<S> {
    pub fn new(service: S, setup: &Setup, worker: usize, requests: u64) -> Self {
        let mut random = generator(setup, worker);
        Requests {
            service,
            lead: random.f64(),
            random,
            count: setup.share(requests, worker),
            served: 0,
        }
    }

    fn early(&self, instructions: u64) -> u64 {
        (instructions as f64 * self.lead) as u64
    }
}

impl<S: Service> Program for Requests<S> {
    fn refill(&mut self, steps: &mut Vec<Step>) {
        if self.served == self.count {
            return;
        }
        let start = steps.len();
        self.service.serve(self.served, &mut self.random, steps);
        steps.push(Step::Served);
        self.served += 1;
        let mut opening = Vec::new();
        for step in &mut steps[start..] {
            if let Step::Op(Op::Run { code, instructions }) = step {
                let early = self.early(*instructions);
                if self.served == 1 {
                    opening.push(Step::Op(Op::Run {
                        code: *code,
                        instructions: early,
                    }));
                }
                if self.served == self.count {
                    *instructions -= early;
                }
            }
        }
        steps.splice(start..start, opening);
    }

    fn requests(&self) -> u64 {
        self.count
    }
}
