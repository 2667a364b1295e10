mod contract;
mod patterns;
mod support;
