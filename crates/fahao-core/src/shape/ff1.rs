//! FF1 of NIST SP 800-38G, for domains of up to 63 bits and tweaks of up to 11 bytes.
//!
//! At these sizes each half fits a machine word and each round is one AES block, where a general
//! implementation needs big numbers and allocation.

use aes::cipher::consts::U16;
use aes::cipher::{Array, BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser};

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
        let mut block =
            Array::from((header | u128::from(length) << 32 | u128::from(tweak_bytes)).to_be_bytes());
        cipher.encrypt_block(&mut block);
        let parameters = u128::from_be_bytes(block.into());
        Self { cipher, sizes, half_bytes: ((sizes[1] - 1).ilog2() + 1).div_ceil(8), parameters }
    }

    /// Maps a number of the domain to another.
    pub fn encrypt(&self, tweak: &[u8], mut number: u64) -> u64 {
        self.cipher.encrypt_with_backend(Rounds { ff1: self, tweak, number: &mut number, backward: false });
        number
    }

    /// Undoes [`encrypt`](Self::encrypt).
    pub fn decrypt(&self, tweak: &[u8], mut number: u64) -> u64 {
        self.cipher.encrypt_with_backend(Rounds { ff1: self, tweak, number: &mut number, backward: true });
        number
    }
}

/// All ten rounds as one job for the cipher, whose set-up for a job costs more than a block does.
struct Rounds<'a, C> {
    ff1: &'a Ff1<C>,
    tweak: &'a [u8],
    number: &'a mut u64,
    backward: bool,
}

impl<C> BlockSizeUser for Rounds<'_, C> {
    type BlockSize = U16;
}

impl<C> BlockCipherEncClosure for Rounds<'_, C> {
    #[inline(always)]
    fn call<B: BlockCipherEncBackend<BlockSize = U16>>(self, cipher: &B) {
        let (Ff1 { sizes, half_bytes, parameters, .. }, mut tweak) = (self.ff1, [0; 16]);
        tweak[..self.tweak.len()].copy_from_slice(self.tweak);
        let common = parameters ^ u128::from_be_bytes(tweak);
        let (mut a, mut b) = (*self.number / sizes[1], *self.number % sizes[1]);
        for step in 0..ROUNDS {
            let (round, half) = if self.backward { (ROUNDS - 1 - step, a) } else { (step, b) };
            let input = u64::from(round) << (8 * half_bytes) | half;
            let mut block = Array::from((common ^ u128::from(input)).to_be_bytes());
            cipher.encrypt_block_inplace(&mut block);
            let size = sizes[usize::from(round % 2)];
            let noise = (u128::from_be_bytes(block.into()) >> 64) as u64 % size;
            let reduced = |sum| if sum >= size { sum - size } else { sum };
            (a, b) = if self.backward { (reduced(b + size - noise), a) } else { (b, reduced(a + noise)) };
        }
        *self.number = a * sizes[1] + b;
    }
}
