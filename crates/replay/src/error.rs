/// Why a replay has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Profile(#[from] enclavelab_profile::Error),
    /// The real runtime would hang too.
    #[error("every responder would be held by a blocking call while other calls wait for one")]
    Hang {
        /// So many responders are sure to do.
        enough_responders: u32,
    },
    #[error("sse-software needs a core for the workers and another for a responder")]
    TooFewCores,
    #[error("the server read no request during the load")]
    NoRequests,
    #[error("it was interrupted")]
    Interrupted,
    /// No profile or setting should lead here.
    #[error("the simulation stalled, which is a bug in enclavelab")]
    Stalled,
}
