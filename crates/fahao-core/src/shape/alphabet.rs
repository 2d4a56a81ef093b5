//! The digits of an ID's text, and the check character over them.

const SYMBOLS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// Damm's totally anti-symmetric quasigroup of order 10.
const DAMM: [&[u8; 10]; 10] = [
    b"0317598642",
    b"7092154863",
    b"4206871359",
    b"1750983426",
    b"6123045978",
    b"3674209581",
    b"5869720134",
    b"8945362017",
    b"9438617205",
    b"2581436790",
];

/// The symbols that an ID is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alphabet {
    Decimal,
    /// Crockford's base 32, which leaves out I, L, O and U.
    Crockford,
}

impl Alphabet {
    pub fn radix(self) -> u64 {
        match self {
            Self::Decimal => 10,
            Self::Crockford => 32,
        }
    }

    /// How many symbols `number` takes.
    pub fn width_of(self, number: u64) -> usize {
        number.max(1).ilog(self.radix()) as usize + 1
    }

    /// Appends `number`, padded with zeros to at least `width`.
    pub fn write(self, number: u64, width: usize, out: &mut String) {
        match self {
            Self::Decimal => {
                let mut buffer = itoa::Buffer::new();
                let digits = buffer.format(number);
                out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
                out.push_str(digits);
            }
            Self::Crockford => {
                let places = (0..width.max(self.width_of(number))).rev();
                out.extend(places.map(|place| char::from(SYMBOLS[(number >> (5 * place)) as usize % 32])));
            }
        }
    }

    /// The value of a symbol in its canonical form.
    pub fn value(self, symbol: char) -> Option<u8> {
        let symbols = &SYMBOLS[..self.radix() as usize];
        symbols.iter().position(|known| char::from(*known) == symbol).map(|value| value as u8)
    }

    /// Folds `symbols` into a running check value that starts at 0.
    ///
    /// Both rules catch every wrong symbol and every swap of neighbours, the check's own included.
    pub fn check(self, running: u8, symbols: impl Iterator<Item = char>) -> u8 {
        symbols.filter_map(|symbol| self.value(symbol)).fold(running, |running, value| match self {
            Self::Decimal => DAMM[usize::from(running)][usize::from(value)] - b'0',
            // Multiplies by x in GF(32), modulo x^5 + x^2 + 1.
            Self::Crockford => match (running ^ value) << 1 {
                product if product < 32 => product,
                product => product ^ 0b10_0101,
            },
        })
    }
}

/// Text as it was meant, whatever the case, separators, look-alikes and full-width forms typed.
pub fn canonical(text: &str) -> impl Iterator<Item = char> {
    let narrow = |symbol: char| match symbol {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(symbol) - 0xFEE0) as u8),
        _ => symbol,
    };
    let is_separator = |symbol: &char| {
        symbol.is_whitespace() || matches!(symbol, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
    };
    text.chars().map(narrow).filter(move |symbol| !is_separator(symbol)).map(|symbol| {
        match symbol.to_ascii_uppercase() {
            'O' => '0',
            'I' | 'L' => '1',
            symbol => symbol,
        }
    })
}
