//! The cores and engines that a run uses, and the machine that is built on them.

use std::collections::BTreeMap;

use enclavelab_costs::Settings;
use enclavelab_replay::agenda::{Agenda, NEVER};
use enclavelab_tiles::{Agent, Memory, Placement, Role};

use super::responder::{Responder, Timer};
use super::worker::Worker;
use super::{Machine, Processor, Totals};
use crate::core::Core;
use crate::design::Seat;
use crate::program::{PRIVATE, Program, REGION_SHIFT};
use crate::protocol::{Crossing, Protocol};
use crate::{Chip, Design, Pipeline, Time, picoseconds};

pub(crate) struct Layout<'a> {
    chip: &'a Chip,
    design: Design,
    /// For each processor.
    pub agents: Vec<Agent>,
    pipelines: Vec<Pipeline>,
    /// For each worker: its processor, and its responder's.
    seats: Vec<(usize, Option<usize>)>,
}

impl<'a> Layout<'a> {
    pub fn new(chip: &'a Chip, design: Design, workers: usize) -> Self {
        let (mut agents, mut pipelines, mut known) = (Vec::new(), Vec::new(), BTreeMap::new());
        let mut processor = |seat: Seat| {
            *known.entry(seat).or_insert_with(|| {
                let (role, (pipeline, tile)) = match seat {
                    Seat::Core(tile) => (Role::Core, (chip.core, tile)),
                    Seat::Engine(core) => (Role::Engine, chip.engine_of(design, core)),
                };
                agents.push(pipeline.agent(role, tile));
                pipelines.push(pipeline);
                agents.len() - 1
            })
        };
        let seats = (0..workers)
            .map(|worker| design.place(chip, workers, worker))
            .map(|(core, seat)| (processor(Seat::Core(core)), seat.map(&mut processor)))
            .collect();
        Layout {
            chip,
            design,
            agents,
            pipelines,
            seats,
        }
    }

    pub fn placement(&self) -> Placement {
        let line_shift = self.chip.line_bytes.ilog2();
        let tiles = self.seats.iter().map(|&(own, _)| self.agents[own].tile);
        Placement {
            first_line: PRIVATE >> line_shift,
            region_shift: REGION_SHIFT - line_shift,
            tiles: tiles.filter(|_| self.chip.l2.private_local).collect(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.agents.iter().map(|agent| match agent.role {
            Role::Core => format!("core {}", agent.tile),
            Role::Engine => format!("engine {}", agent.tile % self.chip.cores),
        })
    }

    /// A machine whose workers all begin their programs at `start`.
    pub fn machine<'m>(
        &self,
        memory: &'m mut Memory,
        costs: &'m Settings,
        programs: Vec<Box<dyn Program>>,
        start: Time,
    ) -> Machine<'m> {
        let chip = self.chip;
        let timer = Timer::new(&chip.enclave, start);
        let mut agenda = Agenda::default();
        let mut processors: Vec<_> = (self.pipelines.iter().enumerate())
            .map(|(agent, pipeline)| Processor {
                core: Core::new(chip, pipeline, agent, start),
                worker: None,
                responder: None,
                responding: true,
                alarm: NEVER,
            })
            .collect();
        let crossing = match self.design {
            Design::Bl => Crossing::Free,
            Design::ExB => Crossing::Exit,
            _ => Crossing::Responder,
        };
        let mut workers: Vec<Worker> = Vec::new();
        for (worker, (program, &(own, other))) in programs.into_iter().zip(&self.seats).enumerate()
        {
            processors[own].worker = Some(worker);
            processors[own].responding = false;
            if let Some(other) = other {
                processors[other].responder = Some(Responder::default());
            }
            if other == Some(own) {
                processors[own].alarm = timer.next_alarm(start);
            }
            agenda.schedule(own, start);
            let protocol = Protocol::new(crossing, chip.line_bytes.into(), worker);
            workers.push(Worker::new(program, protocol, own, other, start));
        }
        Machine {
            memory,
            costs,
            agenda,
            processors,
            locks: Default::default(),
            timer,
            start,
            quantum: picoseconds(chip.quantum_ns.into()),
            live: workers.len(),
            quota: u64::MAX,
            trace: None,
            totals: Totals {
                finishes: vec![0; workers.len()],
                ..Totals::default()
            },
            workers,
        }
    }
}
