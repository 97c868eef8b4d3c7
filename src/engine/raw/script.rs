//! How a burst is cut into doorbells and which of its requests are signalled.

use crate::workload::Point;

/// The requests of one doorbell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Doorbell {
    pub first: u32,
    pub len: u32,
}

/// One burst.
pub struct Script {
    pub doorbells: Vec<Doorbell>,
    /// For each request, how many requests its completion retires; 0 if it is unsignalled.
    pub retires: Vec<u32>,
}

impl Script {
    pub fn of(point: &Point) -> Self {
        let cut = |first| Doorbell { first, len: point.batch.min(point.burst - first) };
        let doorbells: Vec<_> = (0..point.burst).step_by(point.batch as usize).map(cut).collect();
        let mut retires = Vec::new();
        let mut unsignalled = 0;
        for (index, doorbell) in doorbells.iter().enumerate() {
            for position in 1..=doorbell.len {
                unsignalled += 1;
                // Unsignalled requests hold their place in the window. The next doorbell must fit beside them,
                // or no completion would ever make room for it.
                let blocks = doorbells.get(index + 1).is_none_or(|next| unsignalled + next.len > point.window);
                let signalled = unsignalled == point.signal_every || position == doorbell.len && blocks;
                retires.push(if signalled { std::mem::take(&mut unsignalled) } else { 0 });
            }
        }
        Self { doorbells, retires }
    }

    /// The smallest window in which every doorbell fits beside the unsignalled requests before it.
    pub fn narrowest_window(&self) -> u32 {
        let mut unsignalled = 0;
        let mut narrowest = 0;
        for &Doorbell { first, len } in &self.doorbells {
            narrowest = narrowest.max(unsignalled + len);
            unsignalled = unsignalled + len - self.retires[first as usize..][..len as usize].iter().sum::<u32>();
        }
        narrowest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_fall_every_so_many_and_on_the_last() {
        let script = Script::of(&Point { window: 32, batch: 4, burst: 10, signal_every: 3, ..Point::default() });
        assert_eq!(script.doorbells.iter().map(|doorbell| doorbell.len).collect::<Vec<_>>(), [4, 4, 2]);
        assert_eq!(script.retires, [0, 0, 3, 0, 0, 3, 0, 0, 3, 1]);
        assert_eq!(script.narrowest_window(), 5);
    }

    #[test]
    fn no_legal_burst_can_stall_or_lose_a_request() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let window = rng.u32(1..40);
            let burst = rng.u32(1..100);
            let batch = rng.u32(1..=window.min(burst));
            let signal_every = rng.u32(1..=window.min(burst));
            let script = Script::of(&Point { window, burst, batch, signal_every, ..Point::default() });
            let mut stuck = 0;
            for Doorbell { first, len } in script.doorbells {
                assert!(stuck + len <= window, "window {window} burst {burst} batch {batch} signal {signal_every}");
                stuck = stuck + len - script.retires[first as usize..][..len as usize].iter().sum::<u32>();
            }
            assert_eq!(stuck, 0);
        }
    }
}
