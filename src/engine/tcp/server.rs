//! The responding side of TCP.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::message::{Content, END_MARK, Scratch, message_bytes, moved};
use crate::base::Result;
use crate::workload::Point;

/// One connection's progress, in bytes since the pass began.
#[derive(Clone, Default)]
struct Served {
    read: u64,
    written: u64,
}

pub struct TcpServer {
    links: Vec<Served>,
    request_bytes: u64,
    reply_bytes: u64,
    /// Links whose last byte is still to come: a stream's end mark, or the verification message.
    pub open: usize,
}

impl TcpServer {
    pub fn new(point: &Point, links: usize) -> Self {
        let (request_bytes, reply_bytes) = message_bytes(point);
        Self {
            links: vec![Served::default(); links],
            request_bytes,
            reply_bytes,
            open: if reply_bytes == 0 { links } else { 0 },
        }
    }

    /// Reads once and answers all that is whole with one write. Returns the requests that came, and whether the
    /// socket may hold more: a stream that never runs dry must not starve the others.
    pub fn ready(&mut self, link: usize, mut socket: &TcpStream, scratch: &mut Scratch) -> Result<(u64, bool)> {
        let Some(served) = self.links.get_mut(link) else { return Ok((0, false)) };
        let before = served.read / self.request_bytes;
        let len = moved(socket.read(&mut scratch.incoming))?.unwrap_or(0);
        let mut payload = len;
        let ends = match scratch.content {
            _ if len == 0 => false,
            Content::Known(_) => {
                scratch.check(served.read, len).map(|()| served.read + len as u64 == self.request_bytes)?
            }
            Content::Zeros => {
                payload -= usize::from(scratch.incoming[len - 1] == END_MARK);
                payload < len
            }
        };
        self.open = self.open.saturating_sub(ends.into());
        served.read += payload as u64;
        let requests = served.read / self.request_bytes;
        while served.written < requests * self.reply_bytes {
            let Some(len) = moved(socket.write(scratch.outgoing(served.written, requests * self.reply_bytes)))? else {
                break;
            };
            served.written += len as u64;
        }
        Ok((requests - before, len == scratch.incoming.len()))
    }
}
