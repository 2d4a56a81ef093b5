//! The one source of chance in a run.

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// A named algorithm and plain remainders, so that a seed means the same on every platform.
pub(crate) struct Dice(Mutex<Xoshiro256PlusPlus>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed).into())
    }

    pub fn any(&self) -> u64 {
        self.0.lock().next_u64()
    }

    pub fn below(&self, end: u64) -> u64 {
        self.any() % end
    }

    /// A number from `-most` to `most`.
    pub fn around(&self, most: u64) -> i64 {
        self.below(2 * most + 1).cast_signed() - most.cast_signed()
    }

    pub fn one_in(&self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize].clone()
    }
}
