//! A device context with its protection domain. Each worker opens its own, and so gets its own doorbell registers.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::Duration;

use rdma_sys::*;

use super::Address;
use super::ffi::{check_destroyed, created};
use super::tuning::Tuning;
use crate::base::{Context, Error, Result};
use crate::host::Nic;
use crate::workload::QueueTuning;

pub struct Device {
    pub(super) context: NonNull<ibv_context>,
    pub(super) domain: NonNull<ibv_pd>,
    /// Address handles live as long as the device, since any posted request may name one.
    pub(super) handles: RefCell<Vec<(Address, NonNull<ibv_ah>)>>,
    /// `None` with plain queues.
    pub(super) tuning: Option<Tuning>,
    pub(super) is_mlx5: bool,
    pub(super) has_atomics: bool,
    pub name: String,
    /// The time that it has spent on making QPs, and on changing their states.
    pub creating: Cell<Duration>,
    pub connecting: Cell<Duration>,
}

/// Calls `visit` with every device and its name. A kernel without RDMA has none.
fn each_device(mut visit: impl FnMut(*mut ibv_device, &str)) {
    let mut count = 0;
    // SAFETY: the list holds `count` devices, each with a C string for a name, until it is freed here.
    // A device that was opened meanwhile stays valid.
    unsafe {
        let list = ibv_get_device_list(&mut count);
        if !list.is_null() {
            for &device in std::slice::from_raw_parts(list, count as usize) {
                visit(device, &CStr::from_ptr(ibv_get_device_name(device)).to_string_lossy());
            }
            ibv_free_device_list(list);
        }
    }
}

impl Device {
    pub(super) fn names() -> Vec<String> {
        let mut names = Vec::new();
        each_device(|_, name| names.push(name.to_string()));
        names.sort();
        names
    }

    pub fn open(nic: &Nic, tuning: QueueTuning) -> Result<Rc<Self>> {
        let mut device = Self::open_named(&nic.device)?;
        device.is_mlx5 = nic.is_mlx5();
        device.has_atomics = nic.limits.atomics;
        if tuning == QueueTuning::Tuned {
            let tuning = Tuning::new(device.context, device.domain)
                .cannot(format_args!("allocate a thread domain and a parent domain on {}", nic.device))
                .map_err(|error| error.help("set `queues = \"plain\"`, or lower `workers`"))?;
            device.tuning = Some(tuning);
        }
        Ok(Rc::new(device))
    }

    pub(super) fn open_named(name: &str) -> Result<Self> {
        let mut opened = None;
        each_device(|device, found| {
            if found == name && opened.is_none() {
                // SAFETY: the device is valid during the visit.
                opened = Some(created(unsafe { ibv_open_device(device) }));
            }
        });
        let context = opened.ok_or_else(|| Error::failed(format!("the device {name} is gone")))?;
        let context = context
            .cannot(format_args!("open {name}"))
            .map_err(|error| error.help("check that /dev/infiniband/uverbs* exists and that you may write to it"))?;
        // SAFETY: the context is open. If the domain cannot be made, nothing else refers to the context.
        let domain = unsafe {
            created(ibv_alloc_pd(context.as_ptr())).inspect_err(|_| {
                ibv_close_device(context.as_ptr());
            })
        };
        let domain = domain.cannot(format_args!("allocate a protection domain on {name}"))?;
        let (handles, creating, connecting) = Default::default();
        let name = name.into();
        Ok(Self {
            context,
            domain,
            handles,
            tuning: None,
            is_mlx5: false,
            has_atomics: false,
            name,
            creating,
            connecting,
        })
    }

    /// The domain that queues are made in.
    pub(super) fn queue_domain(&self) -> *mut ibv_pd {
        self.tuning.as_ref().map_or(self.domain, |tuning| tuning.parent_domain).as_ptr()
    }

    /// Fails if the device has reported a fault outside any completion. It makes system calls, and never blocks.
    pub fn check_events(&self) -> Result<()> {
        use ibv_event_type::*;
        let faults = [
            (IBV_EVENT_CQ_ERR as u32, "a completion queue overran"),
            (IBV_EVENT_QP_FATAL as u32, "a QP had a fatal error"),
            (IBV_EVENT_QP_REQ_ERR as u32, "a peer sent an invalid request"),
            (IBV_EVENT_QP_ACCESS_ERR as u32, "a peer's request broke the access rules"),
            (IBV_EVENT_DEVICE_FATAL as u32, "the device had a fatal error"),
            (IBV_EVENT_PORT_ERR as u32, "a port went down"),
            (IBV_EVENT_SRQ_ERR as u32, "a shared receive queue failed"),
        ];
        while let Some(event) = self.next_event() {
            if let Some((_, fault)) = faults.iter().find(|(known, _)| *known == event) {
                return Err(
                    Error::failed(format!("{} reports that {fault}", self.name)).help("see `dmesg` on that host")
                );
            }
        }
        Ok(())
    }

    fn next_event(&self) -> Option<u32> {
        // SAFETY: the context is open, and only this thread reads its events, so the read cannot block after
        // the poll. Newer libraries have event types that the Rust enum lacks, so the struct is never taken as
        // initialised, and the type is read as the integer that it is.
        unsafe {
            let mut ready = libc::pollfd { fd: self.context.as_ref().async_fd, events: libc::POLLIN, revents: 0 };
            let mut event = MaybeUninit::<ibv_async_event>::zeroed();
            if libc::poll(&mut ready, 1, 0) != 1 || ibv_get_async_event(self.context.as_ptr(), event.as_mut_ptr()) != 0
            {
                return None;
            }
            let kind = (&raw const (*event.as_ptr()).event_type).cast::<u32>().read();
            ibv_ack_async_event(event.as_mut_ptr());
            Some(kind)
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.tuning = None;
        // SAFETY: every child holds an Rc to this device, even one that could not be destroyed, so none is left.
        unsafe {
            for (_, handle) in self.handles.get_mut() {
                check_destroyed(ibv_destroy_ah(handle.as_ptr()), "an address handle", || ());
            }
            check_destroyed(ibv_dealloc_pd(self.domain.as_ptr()), "a protection domain", || ());
            check_destroyed(ibv_close_device(self.context.as_ptr()), "a device context", || ());
        }
    }
}
