//! FF1 of NIST SP 800-38G, for domains of up to 63 bits and tweaks of up to 11 bytes.
//!
//! At these sizes each half fits a machine word and each round is one AES block, where a general
//! implementation needs big numbers and allocation.

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherEncrypt};

const ROUNDS: u8 = 10;

/// A keyed bijection on the numerals of one radix and length.
#[derive(Clone)]
pub struct Ff1<C> {
    cipher: C,
    /// The sizes of the left and right halves' domains.
    sizes: [u64; 2],
    /// The bytes that a half takes up in a round's block.
    half_bytes: u32,
    /// The encrypted parameter block, with which every round's CBC-MAC begins.
    parameters: u128,
}

impl<C: BlockCipherEncrypt<BlockSize = U16>> Ff1<C> {
    /// For numerals of `length` digits in `radix`, and tweaks of `tweak_bytes`.
    pub fn new(cipher: C, radix: u32, length: u32, tweak_bytes: u8) -> Self {
        let left = length / 2;
        let sizes = [left, length - left].map(|digits| u64::from(radix).pow(digits));
        let header =
            0x01_02_01 << 104 | u128::from(radix) << 80 | u128::from(ROUNDS) << 72 | u128::from(left) << 64;
        let parameters = encrypt(&cipher, header | u128::from(length) << 32 | u128::from(tweak_bytes));
        Self { cipher, sizes, half_bytes: ((sizes[1] - 1).ilog2() + 1).div_ceil(8), parameters }
    }

    /// Maps a number of the domain to another.
    pub fn encrypt(&self, tweak: &[u8], number: u64) -> u64 {
        let mask = self.mask(tweak);
        let (mut a, mut b) = (number / self.sizes[1], number % self.sizes[1]);
        for round in 0..ROUNDS {
            let size = self.sizes[usize::from(round % 2)];
            let sum = a + self.round(mask, round, b) % size;
            (a, b) = (b, if sum >= size { sum - size } else { sum });
        }
        a * self.sizes[1] + b
    }

    /// Undoes [`encrypt`](Self::encrypt).
    pub fn decrypt(&self, tweak: &[u8], number: u64) -> u64 {
        let mask = self.mask(tweak);
        let (mut a, mut b) = (number / self.sizes[1], number % self.sizes[1]);
        for round in (0..ROUNDS).rev() {
            let size = self.sizes[usize::from(round % 2)];
            (a, b) = ((b + size - self.round(mask, round, a) % size) % size, a);
        }
        a * self.sizes[1] + b
    }

    /// What all rounds' blocks have in common.
    fn mask(&self, tweak: &[u8]) -> u128 {
        let mut block = [0; 16];
        block[..tweak.len()].copy_from_slice(tweak);
        self.parameters ^ u128::from_be_bytes(block)
    }

    #[inline]
    fn round(&self, mask: u128, round: u8, half: u64) -> u64 {
        let block = u64::from(round) << (8 * self.half_bytes) | half;
        (encrypt(&self.cipher, mask ^ u128::from(block)) >> 64) as u64
    }
}

#[inline]
fn encrypt(cipher: &impl BlockCipherEncrypt<BlockSize = U16>, block: u128) -> u128 {
    let mut block = Array::from(block.to_be_bytes());
    cipher.encrypt_block(&mut block);
    u128::from_be_bytes(block.into())
}
