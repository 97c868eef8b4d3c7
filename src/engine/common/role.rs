//! The two parts that a host can play in an app with a server.

use crate::workload::layout::UNDER_TEST;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Server,
    Client,
}

impl Role {
    /// The server has the NIC under test.
    pub fn of(rank: u16) -> Self {
        if rank == UNDER_TEST { Self::Server } else { Self::Client }
    }
}
