//! Why a simulation gave no outcome.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request is impossible. `key` is the dotted name of the setting at fault.
    #[error("{key} {problem}")]
    Setting { key: String, problem: String },
    #[error("the simulation was cancelled")]
    Cancelled,
}

impl Error {
    /// `problem` continues a sentence that starts with the key.
    pub fn setting(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Error::Setting {
            key: key.into(),
            problem: problem.into(),
        }
    }
}

impl From<enclavelab_tiles::Error> for Error {
    fn from(error: enclavelab_tiles::Error) -> Self {
        Error::setting(error.key, error.problem)
    }
}
