use std::time::Duration;

use crate::{StoreError, wit::Failure};

/// Why there is no answer. If it was the guard that did not answer, deny the call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The component understood, and said no.
    #[error("{}", .0.message)]
    Refused(Failure),
    /// The bytes cannot be used as a toolgate component.
    #[error("the component cannot be used: {0}")]
    Invalid(String),
    /// The component does not export this interface.
    #[error("the component has no interface `{0}`")]
    Missing(&'static str),
    /// A call ran past its deadline.
    #[error("the component did not answer within {0:?}")]
    Deadline(Duration),
    /// A call needed more than this many bytes of memory.
    #[error("the component needs more than its {} MB of memory", .0 >> 20)]
    Memory(usize),
    /// A call nested too deeply.
    #[error("the component overflowed its stack")]
    Stack,
    /// Any other trap, or an answer that breaks the contract.
    #[error("the component crashed: {0}")]
    Trap(String),
    /// The store failed. A change may not have been made.
    #[error("the stored state is unavailable: {0}")]
    Store(#[source] StoreError),
    /// The engine could not be set up.
    #[error("the WebAssembly engine cannot start: {0}")]
    Engine(String),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}
