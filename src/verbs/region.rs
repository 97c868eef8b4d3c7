//! Registered memory, here and at a peer.

use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use libloading::os::unix::Library;
use rdma_sys::*;
use serde::{Deserialize, Serialize};

use super::Device;
use super::ffi::{check_destroyed, created};
use crate::base::units::bytes;
use crate::base::{Context, Error, Result};
use crate::host::memory::Memory;
use crate::host::process;
use crate::workload::Pages;

/// What peers may do to a region. The local NIC may always write it.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub remote: bool,
    pub atomics: bool,
    pub relaxed_ordering: bool,
}

impl Access {
    pub(super) fn remote_flags(self) -> u32 {
        let plain = ibv_access_flags::IBV_ACCESS_REMOTE_READ.0 | ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0;
        let atomic = if self.atomics { ibv_access_flags::IBV_ACCESS_REMOTE_ATOMIC.0 } else { 0 };
        if self.remote { plain | atomic } else { 0 }
    }
}

/// Memory registered as one or more equal pieces.
pub struct Region {
    pieces: Vec<NonNull<ibv_mr>>,
    piece_bytes: usize,
    memory: Arc<Memory>,
    pub(super) device: Rc<Device>,
}

/// A place in a peer's memory.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Remote {
    #[inline(always)]
    pub fn offset(self, bytes: u64) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }
}

/// A peer's [`Region`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RemoteRegion {
    pub address: u64,
    pub piece_bytes: u64,
    pub keys: Vec<u32>,
}

impl RemoteRegion {
    #[inline(always)]
    pub fn piece(&self, index: u64) -> Remote {
        Remote { address: self.address, key: self.keys[index as usize] }.offset(index.wrapping_mul(self.piece_bytes))
    }
}

impl Region {
    pub fn new(device: &Rc<Device>, len: usize, pages: Pages, access: Access) -> Result<Rc<Self>> {
        Self::register(device, Arc::new(Memory::new(len, pages)?), 1, len.max(1), access)
    }

    /// Registers the first `pieces` × `piece_bytes` of memory that other workers may register too.
    pub fn register(
        device: &Rc<Device>,
        memory: Arc<Memory>,
        pieces: usize,
        piece_bytes: usize,
        access: Access,
    ) -> Result<Rc<Self>> {
        assert!(pieces * piece_bytes <= size_of_val(memory.words()), "the pieces lie outside the memory");
        let mut region = Self { pieces: Vec::with_capacity(pieces), piece_bytes, memory, device: device.clone() };
        let flags = ibv_access_flags::IBV_ACCESS_LOCAL_WRITE.0 | access.remote_flags();
        let with_optional_flags = access.relaxed_ordering.then(registration_with_optional_flags).transpose()?;
        for piece in 0..pieces {
            let start = region.address() + (piece * piece_bytes) as u64;
            // SAFETY: the piece lies in memory that stays mapped until it is deregistered, and that Rust reads only
            // as atomics. The plain call is older than optional flags and would refuse relaxed ordering.
            let registered = created(unsafe {
                if let Some(register) = with_optional_flags {
                    register(device.domain.as_ptr(), start as _, piece_bytes, start, flags | RELAXED_ORDERING)
                } else {
                    ibv_reg_mr(device.domain.as_ptr(), start as _, piece_bytes, flags as _)
                }
            });
            let action = format_args!("register {} on {}", bytes((pieces * piece_bytes) as u64), device.name);
            region.pieces.push(registered.cannot(action).map_err(with_remedy)?);
        }
        Ok(Rc::new(region))
    }

    fn piece(&self, index: usize) -> &ibv_mr {
        // SAFETY: a piece stays registered as long as the region lives.
        unsafe { self.pieces[index].as_ref() }
    }

    pub fn piece_bytes(&self) -> usize {
        self.piece_bytes
    }

    /// The start of the first piece, for peers.
    pub fn remote(&self) -> Remote {
        Remote { address: self.address(), key: self.piece(0).rkey }
    }

    pub fn remote_pieces(&self) -> RemoteRegion {
        let keys = (0..self.pieces.len()).map(|index| self.piece(index).rkey).collect();
        RemoteRegion { address: self.address(), piece_bytes: self.piece_bytes as u64, keys }
    }

    /// A scatter-gather entry. Inline sends are copied by the CPU with no check by the NIC, so bounds are checked here.
    #[inline]
    pub(super) fn entry(&self, offset: usize, len: u32) -> ibv_sge {
        let piece = if self.pieces.len() == 1 { 0 } else { offset / self.piece_bytes };
        assert!(offset + len as usize <= (piece + 1) * self.piece_bytes, "a buffer lies outside its region");
        ibv_sge { addr: self.address() + offset as u64, length: len, lkey: self.piece(piece).lkey }
    }
}

/// `IBV_ACCESS_RELAXED_ORDERING`, which older headers lack.
const RELAXED_ORDERING: u32 = 1 << 20;

type Register = unsafe extern "C" fn(*mut ibv_pd, *mut libc::c_void, usize, u64, u32) -> *mut ibv_mr;

/// `ibv_reg_mr_iova2`. It is looked up, since a program that links it does not start with rdma-core before 28.
fn registration_with_optional_flags() -> Result<Register> {
    // SAFETY: the function has this type in verbs.h, and libibverbs stays loaded.
    let found = unsafe { Library::this().get::<Register>(b"ibv_reg_mr_iova2") };
    found.map(|register| *register).map_err(|_| {
        Error::failed("this libibverbs has no relaxed ordering")
            .help("set `relaxed_ordering = false`, or install rdma-core 28 or newer")
    })
}

/// Adds the remedy to a failed registration.
fn with_remedy(error: Error) -> Error {
    // These make libibverbs mark the region's pages one by one, which the kernel refuses for a part of a huge page.
    let fork_safety = ["RDMAV_FORK_SAFE", "IBV_FORK_SAFE"].into_iter().find(|name| std::env::var_os(name).is_some());
    if let Some(variable) =
        fork_safety.filter(|_| std::env::var_os("RDMAV_HUGEPAGES_SAFE").is_none() && error.errno == Some(libc::EINVAL))
    {
        return error
            .followed_by(format_args!("; {variable} is set, which fails on huge pages"))
            .help(format!("unset {variable} on that host, or also set RDMAV_HUGEPAGES_SAFE=1"));
    }
    match (error.errno, process::raise_locked_memory()) {
        (Some(libc::ENOMEM | libc::EPERM), Some(limit)) => error
            .followed_by(format_args!("; the locked-memory limit is {}", bytes(limit)))
            .help(format!("lower `memory`, or lift the limit there: {}", process::memlock_remedy())),
        (Some(libc::EINVAL | libc::EOPNOTSUPP), _) => {
            error.help("set `relaxed_ordering = false`, or see `dmesg` on that host")
        }
        _ => error.help("lower `memory` or `regions`"),
    }
}

impl Deref for Region {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        for piece in &self.pieces {
            // SAFETY: each is deregistered once. After that the NIC cannot reach the memory, which is unmapped next.
            let status = unsafe { ibv_dereg_mr(piece.as_ptr()) };
            check_destroyed(status, "a memory region", || (self.memory.clone(), self.device.clone()));
        }
    }
}
