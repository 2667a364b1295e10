//! A two-class support vector machine with a Gaussian kernel.

mod cache;
mod data;
mod solver;

pub use data::Data;
pub use solver::{Model, Settings, train};
