//! The keys and columns that apps with requests and replies have in common.

use crate::workload::key::amount;
use crate::workload::{Column, Concern, KeyGroup, Summing};

words! {
    /// How a request or a reply travels: a UC WRITE, or a UD SEND.
    enum Carrier { Write = "write", Send = "send" }
}

keys! {
    #[derive(Copy)]
    struct Carriers as k {
        /// Of echo and the rpc sequencer: write (UC) or send (UD).
        request: Carrier, str::parse, "write" => Carrier::Write;
        /// Of echo: write (UC) or send (UD).
        reply: Carrier, str::parse, "send" => Carrier::Send;
    }
}

keys! {
    struct ServerKeys as k {
        /// UD QPs that each worker of a server replies on, in turn.
        qps: u32, amount(1, 64), "1" => 1;
    }
}

pub const CARRIER_KEYS: KeyGroup = KeyGroup::of::<Carriers>(Concern::Carriers);
pub const SERVER_KEYS: KeyGroup = KeyGroup::of::<ServerKeys>(Concern::Load);
pub const DEFAULT_BATCH: (&str, &str) = ("batch", "16");

pub const RETRIES: Column = Column::count("retries");
/// The share of time that the server's workers had work.
pub const SERVER_CPU: Column = Column { name: "server_cpu", unit: "", summing: Summing::Mean };

impl Carriers {
    pub fn include(self, carrier: Carrier) -> bool {
        self.request == carrier || self.reply == carrier
    }
}
