//! Random numbers and picks whose cost does not depend on the number of choices.

use crate::workload::PickOrder;

/// A 64-bit linear congruential generator (Knuth's MMIX constants), read from its strong upper half.
/// One multiplication a draw matters at 100 million draws a second.
#[derive(Clone, Copy, Default)]
pub struct Rng(u64);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Self::mix(seed))
    }

    /// Scrambles a number one-to-one (the finaliser of SplitMix64, by Steele, Lea and Flood).
    #[inline(always)]
    pub fn mix(value: u64) -> u64 {
        let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ (value >> 31)
    }

    #[inline(always)]
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0
    }

    #[inline(always)]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(bound)) >> 64) as u64
    }

    /// A number from 0 up to, but not including, 1.
    #[inline(always)]
    pub fn share(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Whether an event of this probability happens.
    #[inline(always)]
    pub fn chance(&mut self, probability: f32) -> bool {
        ((self.next() >> 40) as f32) < probability * (1 << 24) as f32
    }
}

/// Picks among `count` choices in an [`PickOrder`].
pub struct Picker {
    count: u32,
    rng: Rng,
    drawing: Drawing,
}

enum Drawing {
    Random,
    RoundRobin {
        last: u32,
    },
    /// Walker's alias method: a choice keeps itself with some probability, and else gives its alias.
    Weighted(Vec<(f32, u32)>),
    /// From the `size` choices that begin at `first`.
    Sliding {
        first: u32,
        size: u32,
        picks_until_slide: u32,
    },
}

/// A sliding set takes in one new choice after so many picks, so a cache that holds the set seldom misses.
const PICKS_PER_SLIDE: u32 = 256;

impl Picker {
    pub fn new(order: PickOrder, count: usize, rng: Rng) -> Self {
        let count = count.max(1) as u32;
        let drawing = match order {
            PickOrder::Random => Drawing::Random,
            PickOrder::RoundRobin => Drawing::RoundRobin { last: count - 1 },
            PickOrder::Sliding(_) => {
                Drawing::Sliding { first: 0, size: order.in_play(count), picks_until_slide: PICKS_PER_SLIDE }
            }
            PickOrder::Zipf(exponent) => {
                Drawing::Weighted(aliases((1..=count).map(|k| f64::from(k).powf(-exponent)).collect()))
            }
        };
        Self { count, rng, drawing }
    }

    /// The memory that one takes while it is made.
    pub fn bytes(order: PickOrder, count: u32) -> u64 {
        if let PickOrder::Zipf(_) = order { 20 * u64::from(count) } else { 0 }
    }

    #[inline(always)]
    pub fn pick(&mut self) -> u32 {
        match &mut self.drawing {
            Drawing::Random => self.rng.below(self.count.into()) as u32,
            Drawing::RoundRobin { last } => {
                *last = if *last + 1 == self.count { 0 } else { *last + 1 };
                *last
            }
            Drawing::Weighted(table) => {
                let choice = self.rng.below(self.count.into()) as u32;
                let (keep, alias) = table[choice as usize];
                if self.rng.chance(keep) { choice } else { alias }
            }
            Drawing::Sliding { first, size, picks_until_slide } => {
                let wrapped = |choice: u32| choice.checked_sub(self.count).unwrap_or(choice);
                *picks_until_slide -= 1;
                if *picks_until_slide == 0 {
                    *picks_until_slide = PICKS_PER_SLIDE;
                    *first = wrapped(*first + 1);
                }
                wrapped(*first + self.rng.below((*size).into()) as u32)
            }
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, picks: &mut [u32]) {
        if let Drawing::Random = self.drawing {
            let mut rng = self.rng;
            let count = self.count.into();
            picks.fill_with(|| rng.below(count) as u32);
            self.rng = rng;
        } else {
            picks.fill_with(|| self.pick());
        }
    }
}

/// The links that a worker's requests take, one after the other.
pub enum LinkSource {
    /// Each of them once, for verification.
    EachOnce(std::ops::Range<u32>),
    Picked(Picker),
}

impl LinkSource {
    /// Endless picks among a worker's `active` links, or nothing if it has none.
    pub fn picked(order: PickOrder, active: usize, rng: Rng) -> Self {
        if active == 0 { Self::EachOnce(0..0) } else { Self::Picked(Picker::new(order, active, rng)) }
    }

    pub fn is_exhausted(&self) -> bool {
        matches!(self, Self::EachOnce(links) if links.is_empty())
    }

    #[inline(always)]
    pub fn next_link(&mut self) -> Option<u32> {
        match self {
            Self::EachOnce(links) => links.next(),
            Self::Picked(picker) => Some(picker.pick()),
        }
    }
}

fn aliases(mut weights: Vec<f64>) -> Vec<(f32, u32)> {
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    let mut table: Vec<_> = (0..weights.len() as u32).map(|choice| (1.0, choice)).collect();
    let (mut light, mut heavy): (Vec<u32>, Vec<u32>) =
        (0..weights.len() as u32).partition(|&i| weights[i as usize] < mean);
    while let (Some(small), Some(&large)) = (light.pop(), heavy.last()) {
        table[small as usize] = ((weights[small as usize] / mean) as f32, large);
        weights[large as usize] -= mean - weights[small as usize];
        if weights[large as usize] < mean {
            light.extend(heavy.pop());
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(order: PickOrder) -> Vec<f64> {
        let mut picks = vec![0; 200_000];
        Picker::new(order, 5, Rng::new(1)).fill(&mut picks);
        (0..5).map(|choice| picks.iter().filter(|&&pick| pick == choice).count() as f64 / 200_000.0).collect()
    }

    #[test]
    fn a_sliding_set_is_small_at_any_moment_and_even_over_time() {
        let mut picks = vec![0; 200];
        Picker::new(PickOrder::Sliding(0.1), 100, Rng::new(1)).fill(&mut picks);
        assert_eq!(picks.iter().collect::<std::collections::BTreeSet<_>>().len(), 10);
        assert!(shares(PickOrder::Sliding(0.4)).iter().all(|share| (share - 0.2).abs() < 0.005));
    }

    #[test]
    fn picks_follow_their_distribution() {
        let harmonic: f64 = (1..=5).map(|k| 1.0 / f64::from(k)).sum();
        assert_eq!(shares(PickOrder::RoundRobin), [0.2; 5]);
        assert!(shares(PickOrder::Random).iter().all(|share| (share - 0.2).abs() < 0.005));
        for (share, k) in shares(PickOrder::Zipf(1.0)).into_iter().zip(1..) {
            assert!((share - 1.0 / f64::from(k) / harmonic).abs() < 0.005, "choice {k}: {share}");
        }
    }
}
