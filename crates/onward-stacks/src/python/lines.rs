//! The three formats in which a code object maps its bytecode to source lines.
//!
//! Each function gives the line of the instruction at byte `offset`, relative to the code's first.

/// Up to 3.9: pairs of a distance in bytes, and the change of line that takes effect after it.
pub fn increments(table: &[u8], offset: u64) -> Option<i64> {
    let mut reached = 0;
    let passed = table.chunks_exact(2).take_while(|pair| {
        reached += u64::from(pair[0]);
        reached <= offset
    });
    Some(passed.map(|pair| i64::from(pair[1] as i8)).sum())
}

/// 3.10: pairs of a length in bytes, and the change of line at its start.
pub fn ranges(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for pair in table.chunks_exact(2) {
        let change = Some(pair[1] as i8).filter(|&change| change != i8::MIN);
        end += u64::from(pair[0]);
        line += i64::from(change.unwrap_or(0));
        if offset < end {
            return change.map(|_| line);
        }
    }
    None
}

/// From 3.11: entries whose first byte, the only one with its top bit set, holds a form and a
/// length in two-byte instructions.
pub fn locations(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        end += 2 * (u64::from(entry[0] & 7) + 1);
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..])?,
            _ => 0,
        };
        if offset < end {
            return (form != 15).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, least significant first, with the sign in the lowest bit.
fn signed_varint(bytes: &[u8]) -> Option<i64> {
    // Six bytes hold any 32-bit number.
    let last = bytes.iter().take(6).position(|byte| byte & 0x40 == 0)?;
    let value = (bytes[..=last].iter().rev()).fold(0, |sum, byte| sum << 6 | i64::from(byte & 63));
    Some(if value & 1 == 0 {
        value >> 1
    } else {
        -(value >> 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_python_line_tables() {
        let samples: [&[u8]; 2] = [
            b"\x00\x01\x08\x80\x06\xff\x04\x02",
            b"\x80\x00\xd8\x04\x09\xe9\x45\x01\xf0\x03\x01\x01\x01\xf8",
        ];
        onward_fuzz::bytes(&samples, |table| {
            let lines = [increments, ranges, locations]
                .map(|format| [0, 6, u64::MAX].map(|offset| format(table, offset)));
            lines[1..].as_flattened().iter().any(Option::is_some)
        });
    }
}
