//! Huge pages for mlx5's rings and doorbell records, so that thousands of QPs need only a few TLB entries.

use std::ops::Range;

use crate::base::Result;
use crate::host::memory::{HUGE_PAGE, Memory, small_page};
use crate::workload::Pages;

/// The resource types of mlx5dv.h. The upper half of each names the driver.
const MLX5: u64 = 1 << 32;
const QP_RING: u64 = MLX5 | 1;
const DOORBELL_RECORD: u64 = MLX5 | 3;
const SRQ_RING: u64 = MLX5 | 4;

const LARGEST_CHUNK: usize = 16 * HUGE_PAGE;

/// Zeroed memory that is given out in order and never reused.
#[derive(Default)]
pub struct RingMemory {
    chunks: Vec<Memory>,
    /// The addresses that are left in the last chunk.
    free: Range<usize>,
    /// Those left in the page of doorbell records. The kernel pins records by the page, and finds a page by walking a
    /// list, so they are kept together.
    free_for_records: Range<usize>,
    last_qp_ring: Option<Range<usize>>,
    last_record: Option<usize>,
}

/// What mlx5 took for one QP.
pub struct QpMemory {
    /// The receive ring, and then the send ring.
    pub rings: Range<usize>,
    pub doorbell_record: usize,
}

impl RingMemory {
    /// Gives `None` for what another provider asks for, whose needs are not known here.
    pub fn allocate(&mut self, resource_type: u64, bytes: usize, alignment: usize) -> Result<Option<*mut u8>> {
        let address = match resource_type {
            QP_RING | SRQ_RING => {
                // The NIC is told a ring's offset in 64ths of a page, and older kernels refuse any other.
                let start = self.take(bytes, alignment.max(bytes.next_power_of_two().min(small_page())))?;
                self.last_qp_ring = (resource_type == QP_RING).then_some(start..start + bytes);
                start
            }
            DOORBELL_RECORD => {
                let start = self.take_record(bytes, alignment)?;
                self.last_record = Some(start);
                start
            }
            _ => return Ok(None),
        };
        Ok(Some(std::ptr::with_exposed_provenance_mut(address)))
    }

    /// The memory of the QP that was just made, if the provider took it from here.
    pub fn of_last_qp(&mut self) -> Option<QpMemory> {
        Some(QpMemory { rings: self.last_qp_ring.take()?, doorbell_record: self.last_record.take()? })
    }

    fn take(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        loop {
            if let Some(start) = cut(&mut self.free, bytes, alignment) {
                return Ok(start);
            }
            let grown = self.chunks.last().map_or(HUGE_PAGE, |last| 2 * size_of_val(last.words()));
            let chunk = Memory::new(grown.min(LARGEST_CHUNK).max(bytes + alignment), Pages::Auto)?;
            let start = chunk.words().as_ptr().expose_provenance();
            self.free = start..start + size_of_val(chunk.words());
            self.chunks.push(chunk);
        }
    }

    fn take_record(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        loop {
            if let Some(start) = cut(&mut self.free_for_records, bytes, alignment) {
                return Ok(start);
            }
            let page_bytes = (bytes + alignment).next_multiple_of(small_page());
            let page = self.take(page_bytes, small_page())?;
            self.free_for_records = page..page + page_bytes;
        }
    }
}

/// Takes aligned bytes from the front of a range, if they fit.
fn cut(free: &mut Range<usize>, bytes: usize, alignment: usize) -> Option<usize> {
    let start = free.start.next_multiple_of(alignment.max(1));
    (start != 0 && start + bytes <= free.end).then(|| {
        free.start = start + bytes;
        start
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_aligned_and_never_overlap() {
        let mut memory = RingMemory::default();
        let mut rng = fastrand::Rng::with_seed(5);
        let mut pieces = Vec::new();
        for _ in 0..2000 {
            let bytes = 64 * rng.usize(1..200);
            memory.allocate(QP_RING, bytes, 64).unwrap();
            memory.allocate(DOORBELL_RECORD, 8, 8).unwrap();
            let QpMemory { rings, doorbell_record } = memory.of_last_qp().unwrap();
            assert!(
                rings.start.is_multiple_of(bytes.next_power_of_two().min(4096)) && doorbell_record.is_multiple_of(8)
            );
            pieces.extend([rings, doorbell_record..doorbell_record + 8]);
        }
        pieces.sort_by_key(|piece| piece.start);
        assert!(pieces.windows(2).all(|pair| pair[0].end <= pair[1].start));
        assert!(memory.allocate(2 << 32 | 1, 64, 64).unwrap().is_none());
    }
}
