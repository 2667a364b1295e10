//! The cost model through its public interface.

mod engine;
mod gramine_calls;
mod gramine_files;
mod gramine_tasks;
mod memory;
mod occlum;
mod occupancy;
mod other_runtimes;
mod properties;
mod settings;
mod support;
mod user_paging;
mod vm;
