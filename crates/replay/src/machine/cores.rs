//! Which task is on which hardware thread.

use super::TaskId;

/// A hardware thread: `core * smt + sibling`.
pub type Cpu = usize;

pub struct Cores {
    smt: usize,
    tasks: Vec<Option<TaskId>>,
    /// For each hardware thread, its core. Dividing would be slower than looking it up.
    core_of: Vec<usize>,
    busy_siblings: Vec<usize>,
    /// Cores with nothing to run, and cores that have both a task and room for another.
    idle: Bits,
    partly_idle: Bits,
    shared_cores: usize,
}

impl Cores {
    pub fn new(cores: usize, smt: usize) -> Self {
        let mut idle = Bits::new(cores);
        (0..cores).for_each(|core| idle.set(core, true));
        Self {
            smt,
            tasks: vec![None; cores * smt],
            core_of: (0..cores * smt).map(|cpu| cpu / smt).collect(),
            busy_siblings: vec![0; cores],
            idle,
            partly_idle: Bits::new(cores),
            shared_cores: 0,
        }
    }

    /// A free hardware thread, on an idle core if there is one.
    #[inline]
    pub fn free(&self) -> Option<Cpu> {
        let core = self.idle.first().or_else(|| self.partly_idle.first())?;
        (core * self.smt..(core + 1) * self.smt).find(|&cpu| self.tasks[cpu].is_none())
    }

    /// Puts a task on a free hardware thread, or takes one off.
    #[inline]
    pub fn assign(&mut self, cpu: Cpu, task: Option<TaskId>) {
        let core = self.core_of[cpu];
        let before = self.busy_siblings[core];
        let busy = before + usize::from(task.is_some()) - usize::from(self.tasks[cpu].is_some());
        self.tasks[cpu] = task;
        self.busy_siblings[core] = busy;
        self.shared_cores = self.shared_cores + usize::from(busy > 1) - usize::from(before > 1);
        self.idle.set(core, busy == 0);
        self.partly_idle.set(core, busy > 0 && busy < self.smt);
    }

    /// How many hardware threads of this one's core have a task.
    #[inline]
    pub fn busy_siblings(&self, cpu: Cpu) -> usize {
        self.busy_siblings[self.core_of[cpu]]
    }

    #[inline]
    pub fn siblings(&self, cpu: Cpu) -> std::ops::Range<Cpu> {
        let first = self.core_of[cpu] * self.smt;
        first..first + self.smt
    }

    #[inline]
    pub fn task(&self, cpu: Cpu) -> Option<TaskId> {
        self.tasks[cpu]
    }

    pub fn running(&self) -> impl Iterator<Item = (Cpu, TaskId)> {
        let tasks = self.tasks.iter().enumerate();
        tasks.filter_map(|(cpu, task)| Some((cpu, (*task)?)))
    }

    #[inline]
    pub fn any_shared(&self) -> bool {
        self.shared_cores > 0
    }

    /// Whether tasks share a core while another core is idle.
    #[inline]
    pub fn lopsided(&self) -> bool {
        self.any_shared() && self.idle.first().is_some()
    }
}

struct Bits(Vec<u64>);

impl Bits {
    fn new(bits: usize) -> Self {
        Self(vec![0; bits.div_ceil(64)])
    }

    #[inline]
    fn set(&mut self, bit: usize, value: bool) {
        let word = &mut self.0[bit / 64];
        *word = *word & !(1 << (bit % 64)) | u64::from(value) << (bit % 64);
    }

    #[inline]
    fn first(&self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word * 64 + self.0[word].trailing_zeros() as usize)
    }
}
