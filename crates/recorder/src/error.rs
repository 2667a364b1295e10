use std::io;

use enclavelab_session::Failure;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the interposer gave up: {0:?}")]
    Interposer(Failure),
    #[error("the target's seccomp filter forbids {0}")]
    Filtered(&'static str),
    #[error("the recording reached its limit of {0} bytes")]
    TooLarge(u64),
    /// The target wrote over the memory that it shares with the recorder, or never started.
    #[error("the records are not valid")]
    Garbled,
    #[error("the caller stopped the work")]
    Cancelled,
    #[error("cannot write the spool: {0}")]
    Spool(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
