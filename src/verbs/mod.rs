//! Safe owners of verbs objects, and the only user of `rdma-sys`.
//!
//! A child keeps its parents alive through an `Rc`, so teardown cannot happen in the wrong order, and no object can
//! leave the thread that made it.

mod completion;
mod dc;
mod destination;
mod device;
mod extended;
mod ffi;
mod footprint;
mod path;
mod ports;
mod poster;
mod queue_pair;
mod receive;
mod region;
mod request;
mod ring_memory;
mod states;
mod trial;
mod tuning;
mod xrc;

pub use completion::{Completion, CompletionQueue, Completions};
pub use destination::Destination;
pub use device::Device;
pub use path::{Address, Path};
pub use ports::ports;
pub use poster::Poster;
pub use queue_pair::{QueuePair, Queues};
pub use receive::{Receives, SharedReceiveQueue};
pub use region::{Access, Region, Remote, RemoteRegion};
pub use request::{Addressing, Connected, Datagram, Operation, Payload, Requests, Target};
pub use trial::{learn_limits, try_dc, try_qp};
