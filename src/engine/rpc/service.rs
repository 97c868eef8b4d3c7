//! What an app supplies to get requests and replies: how it composes, serves and checks its messages.

use std::sync::Arc;

use crate::base::Result;
use crate::engine::Build;
use crate::engine::common::role::Role;
use crate::host::memory::Memory;
use crate::worker::{Rng, Tally, Trial};
use crate::workload::apps::rpc::Carriers;
use crate::workload::{Point, WorkerId};

/// A request or a reply.
#[derive(Clone)]
pub struct Message {
    /// Has room for the longest message, and one word more.
    pub words: Box<[u64]>,
    pub len: usize,
    /// One bit that travels free of charge.
    pub flag: bool,
    /// The immediate data of a [bare](Service::is_bare) message.
    pub immediate: u32,
}

impl Message {
    pub fn with_room(words: usize) -> Self {
        Self { words: vec![0; words + 1].into(), len: 0, flag: false, immediate: 0 }
    }

    #[inline(always)]
    pub fn payload(&self) -> &[u64] {
        &self.words[..self.len]
    }

    #[inline(always)]
    pub fn set(&mut self, payload: &[u64], flag: bool) {
        self.words[..payload.len()].copy_from_slice(payload);
        self.len = payload.len();
        self.flag = flag;
    }
}

/// What the messages mean.
pub trait Service: Sync + 'static {
    type Caller: Caller;
    type Handler: Handler;

    /// Whether a request names its server worker, whichever link it takes.
    const IS_PARTITIONED: bool = false;

    fn carriers(point: &Point) -> Carriers {
        point.own.read()
    }

    /// The words of a request without and with its flag.
    fn request_words(point: &Point) -> [usize; 2];

    fn reply_words(point: &Point) -> usize;

    /// Whether messages do without a tag, so that they can be empty. A reply then answers the oldest request.
    fn is_bare(_point: &Point) -> bool {
        false
    }

    /// The unregistered memory of a host.
    fn private_bytes(_build: &Build, _role: Role) -> u64 {
        0
    }

    fn caller(build: &Build, rng: Rng) -> Self::Caller;

    /// All workers of the server get the same `shared`, whose first cache line is the service's.
    fn handler(build: &Build, worker: WorkerId, shared: Arc<Memory>) -> Result<Self::Handler>;

    fn judge(_trial: &Trial, _tally: &mut Tally) -> Result<()> {
        Ok(())
    }
}

pub trait Caller {
    fn begin(&mut self, _trial: &Trial) {}

    /// Writes the next request, and returns its server worker if the service is partitioned.
    fn compose(&mut self, request: &mut Message) -> usize;

    /// `request` is `None` for a second answer to a request that was repeated.
    fn check(&mut self, request: Option<&Message>, reply: &Message) -> Result<()>;

    fn report(&mut self, _tally: &mut Tally) {}
}

pub trait Handler {
    fn begin(&mut self, _trial: &Trial) {}

    fn serve(&mut self, requests: &[Message], replies: &mut [Message]);

    fn report(&mut self, _tally: &mut Tally) {}
}
