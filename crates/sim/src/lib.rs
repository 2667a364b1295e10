//! A discrete-event core, and the replay of profiles on it.

pub mod agenda;
pub mod machine;
