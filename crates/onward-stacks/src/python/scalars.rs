//! Numbers, strings and the objects that only refer to one other.

use super::class::Flag;
use super::object::{BODY, Object};

/// The most characters read of a string: the kernel's limit on a path.
const LONGEST_STRING: u64 = 4096;

/// The most bytes read of bytecode or of one of its tables: enough for a function of 30,000 lines.
const LONGEST_BYTES: u64 = 1 << 20;

const INT_DIGITS: u64 = 24;
const DIGIT_BITS: u32 = 30;
const BYTES_DATA: u64 = 32;
const STRING_STATE: u64 = 32;

/// The classes of weak references and proxies, by their names before and from 3.11.
#[rustfmt::skip]
const WEAK: &[(&str, &str)] = &[
    ("builtins", "weakref"), ("builtins", "weakproxy"), ("builtins", "weakcallableproxy"),
    ("weakref", "ReferenceType"), ("weakref", "ProxyType"), ("weakref", "CallableProxyType"),
];

impl<'a> Object<'a> {
    /// Whether it is `None`.
    pub fn is_none(&self) -> bool {
        self.is_exactly(&["NoneType"])
    }

    /// The value of `True` or `False`.
    pub fn as_bool(&self) -> Option<bool> {
        self.is_exactly(&["bool"]).then_some(self.as_int()? != 0)
    }

    /// The value of an `int` or a `bool`, if it fits.
    pub fn as_int(&self) -> Option<i64> {
        if !self.has(Flag::Int) {
            return self.as_immediate();
        }
        let size = self.field(BODY, 8)?;
        let (digits, is_negative) = match self.python.minor {
            ..12 => ((size as i64).unsigned_abs(), (size as i64) < 0),
            _ => (size >> 3, size & 3 == 2),
        };
        // Three digits hold any 64-bit number.
        (digits <= 3).then_some(())?;
        let magnitude = (0..digits).rev().try_fold(0, |sum: i128, index| {
            Some(sum << DIGIT_BITS | i128::from(self.field(INT_DIGITS + 4 * index, 4)?))
        })?;
        i64::try_from(if is_negative { -magnitude } else { magnitude }).ok()
    }

    /// The value of a `float`.
    pub fn as_float(&self) -> Option<f64> {
        self.base("builtins", "float")?;
        self.field(BODY, 8).map(f64::from_bits)
    }

    /// The first 4,096 characters of a `str`.
    pub fn as_str(&self) -> Option<String> {
        self.has(Flag::Str).then_some(())?;
        let python = self.python;
        // The state starts with the `interned` field: two bits, or a whole byte in the
        // free-threaded builds from 3.14.
        let has_interned_byte = python.minor >= 14 && python.is_free_threaded();
        let state = self.field(STRING_STATE, 4)? >> if has_interned_byte { 8 } else { 2 };
        let (width, is_compact, is_ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        matches!(width, 1 | 2 | 4).then_some(())?;
        let (ascii_header, header) = if python.minor < 12 {
            (48, 72)
        } else {
            (40, 56)
        };
        let start = match (is_compact, is_ascii) {
            (true, true) => self.place(ascii_header),
            (true, false) => self.place(header),
            (false, _) => self.pointer(header)?,
        };
        let length = self.field(BODY, 8)?.min(LONGEST_STRING);
        let bytes = python.memory.bytes(start, (length * width) as usize);
        let letters = bytes.chunks_exact(width as usize).map(|unit| {
            let code = (unit.iter().rev()).fold(0, |code, &byte| code << 8 | u32::from(byte));
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        });
        Some(letters.collect())
    }

    /// What a weak reference or proxy refers to, while that lives.
    pub fn referent(&self) -> Option<Object<'a>> {
        let is_weak = WEAK.iter().any(|(module, class)| self.is_a(module, class));
        (self.reference(BODY)).filter(|referent| is_weak && !referent.is_none())
    }

    /// The object that a method is bound to, be it written in Python or in C. The callbacks by
    /// which asyncio steps and wakes a task are bound to that task.
    pub fn bound_self(&self) -> Option<Object<'a>> {
        match self.class()?.c_name().trim_start_matches("_asyncio.") {
            "method" | "builtin_function_or_method" | "builtin_method" | "method-wrapper" => {
                self.reference(BODY + 8)
            }
            "TaskStepMethWrapper" | "TaskWakeupMethWrapper" => self.reference(BODY),
            _ => None,
        }
    }

    /// The name of a function that is written in C, whatever it has been imported as.
    pub fn builtin_name(&self) -> Option<String> {
        self.is_exactly(&["builtin_function_or_method"])
            .then_some(())?;
        let name = self.python.pointer(self.pointer(BODY)?, 0)?;
        Some(self.python.c_name(name).to_string())
    }

    /// Whether it is a `str` that equals `text`.
    pub(super) fn is_str(&self, text: &str) -> bool {
        self.field(BODY, 8) == Some(text.chars().count() as u64)
            && self.as_str().is_some_and(|own| own == text)
    }

    /// The start of a `bytes`.
    pub(super) fn as_bytes(&self) -> Option<Vec<u8>> {
        self.has(Flag::Bytes).then_some(())?;
        let length = self.field(BODY, 8)?.min(LONGEST_BYTES);
        Some((self.python.memory).bytes(self.place(BYTES_DATA), length as usize))
    }
}
