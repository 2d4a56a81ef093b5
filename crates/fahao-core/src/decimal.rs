//! Ranges as decimal text, without converting every number.

use crate::range::IdRange;

/// A line is at most 19 digits and a newline. Copying this much every time is faster than less.
const LINE: usize = 24;

/// The IDs of `ranges`, each followed by a newline.
///
/// Neighbours share all but their last two digits, so the rest is converted once a hundred.
pub fn lines(ranges: &[IdRange]) -> Vec<u8> {
    let size = |range: &IdRange| range.count as usize * (range.last().max(1).ilog10() as usize + 2);
    let mut out = vec![0; ranges.iter().filter(|range| range.count > 0).map(size).sum::<usize>() + LINE];
    let mut end = 0;
    for mut range in ranges.iter().copied() {
        while range.count > 0 {
            let mut line = [b'\n'; LINE];
            let mut buffer = itoa::Buffer::new();
            let digits = buffer.format(range.first).as_bytes();
            line[..digits.len()].copy_from_slice(digits);
            let hundred = range.first / 100 * 100;
            let alike =
                range.split_off_front(if range.first < 10 { 1 } else { range.count_below(hundred + 100) });
            for id in alike.ids() {
                let slot = &mut out[end..end + LINE];
                slot.copy_from_slice(&line);
                if let Some(tens) = digits.len().checked_sub(2) {
                    slot[tens..tens + 2].copy_from_slice(&PAIRS[(id - hundred) as usize]);
                }
                end += digits.len() + 1;
            }
        }
    }
    out.truncate(end);
    out
}

const PAIRS: [[u8; 2]; 100] = {
    let mut pairs = [[0; 2]; 100];
    let mut number = 0;
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};
