use std::io;

/// Why a profile cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not an enclavelab profile")]
    Foreign,
    #[error("it is cut short")]
    Truncated,
    #[error("it is damaged ({0})")]
    Damaged(&'static str),
    #[error("it has format {format}, and this release reads up to format {max}", max = crate::FORMAT)]
    Newer {
        format: u32,
        /// The release that wrote it, if that can be found.
        release: Option<String>,
    },
    #[error(transparent)]
    Io(#[from] io::Error),
}
