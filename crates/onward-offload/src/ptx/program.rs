//! The units of PTX that are linked together: where each function is, and the changes to be made.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, CString};
use std::fmt::Write;

/// The oldest PTX with the instructions that synchronise a warp.
const OLDEST_VERSION: u32 = 6;

/// The oldest architecture that adds doubles atomically.
pub(crate) const OLDEST_ARCHITECTURE: u32 = 60;

/// A function or a kernel, from its header to its closing brace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Definition<'a> {
    pub unit: usize,
    /// Its offset in the unit.
    start: usize,
    pub name: &'a str,
    pub text: &'a str,
}

pub(super) struct Program<'a> {
    units: &'a [&'a CStr],
    pub definitions: Vec<Definition<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

/// What is to be changed in the units.
#[derive(Default)]
pub(super) struct Changes<'a> {
    replaced: BTreeMap<Definition<'a>, String>,
    appended: BTreeMap<usize, Appendix>,
}

/// Text for the end of a unit. Something that is added twice is written once.
#[derive(Default)]
struct Appendix {
    declarations: Vec<String>,
    definitions: Vec<String>,
}

impl<'a> Definition<'a> {
    pub fn header(&self) -> &'a str {
        self.text.lines().next().unwrap_or_default()
    }

    fn is_global(&self) -> bool {
        self.text.starts_with(".visible") || self.text.starts_with(".weak")
    }
}

/// A header from `.func` or `.entry` on.
fn without_linkage(header: &str) -> &str {
    let header = header.trim_start_matches(".visible ");
    header.trim_start_matches(".weak ")
}

/// The name in a line that begins a definition.
fn defined_name(line: &str) -> Option<&str> {
    let (keyword, rest) = without_linkage(line).split_once(' ')?;
    if !matches!(keyword, ".func" | ".entry") || line.ends_with(';') {
        return None;
    }
    let after_result = rest
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(") "));
    after_result
        .map_or(rest, |(_, rest)| rest)
        .split(' ')
        .next()
}

/// The text of a header under another name.
pub(super) fn renamed(header: &str, old: &str, new: &str) -> String {
    let words = header.split(' ');
    let words: Vec<_> = words
        .map(|word| if word == old { new } else { word })
        .collect();
    words.join(" ")
}

/// The number after a directive of the preamble, up to its point.
fn number_after(text: &str, directive: &str) -> Option<u32> {
    let (_, rest) = text.split_once(directive)?;
    rest.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

fn definitions(unit: usize, text: &str) -> Vec<Definition<'_>> {
    let (mut found, mut open, mut depth, mut end) = (Vec::new(), None, 0, 0);
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        match line.trim_end() {
            "{" => depth += 1,
            "}" if depth > 1 => depth -= 1,
            "}" => {
                depth = 0;
                found.extend(open.take().map(|(start, name)| Definition {
                    unit,
                    start,
                    name,
                    text: &text[start..end],
                }));
            }
            line if depth == 0 => open = defined_name(line).map(|name| (start, name)),
            _ => {}
        }
    }
    found
}

impl<'a> Program<'a> {
    /// A unit that is too old to be changed seems to define nothing.
    pub fn new(units: &'a [&'a CStr]) -> Self {
        let texts = units.iter().map(|unit| unit.to_str().unwrap_or_default());
        let definitions: Vec<_> = (texts.enumerate())
            .filter(|(_, text)| number_after(text, ".version ") >= Some(OLDEST_VERSION))
            .flat_map(|(unit, text)| definitions(unit, text))
            .collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, definition) in definitions.iter().enumerate() {
            by_name.entry(definition.name).or_default().push(index);
        }
        Self {
            units,
            definitions,
            by_name,
        }
    }

    /// What a name means in a unit. Gives `None` if the linker would have to choose.
    pub fn find(&self, unit: usize, name: &str) -> Option<Definition<'a>> {
        let named = self.by_name.get(name)?.iter();
        let named = named.map(|&index| self.definitions[index]);
        let (global, local): (Vec<_>, Vec<_>) = named.partition(Definition::is_global);
        let own = local.into_iter().find(|found| found.unit == unit);
        own.or_else(|| super::function::sole(global))
    }

    /// The units, with the changes made.
    pub fn finish(&self, changes: &Changes<'a>) -> Vec<Cow<'a, CStr>> {
        let change = |(number, &unit): (usize, &&'a CStr)| {
            let text = changes.applied(number, unit.to_str().ok()?)?;
            CString::new(text).ok().map(Cow::Owned)
        };
        let units = self.units.iter().enumerate();
        units
            .map(|unit| change(unit).unwrap_or(Cow::Borrowed(*unit.1)))
            .collect()
    }
}

fn add_once(list: &mut Vec<String>, text: String) {
    if !list.contains(&text) {
        list.push(text);
    }
}

impl<'a> Changes<'a> {
    pub fn replace(&mut self, definition: Definition<'a>, text: String) {
        self.replaced.insert(definition, text);
    }

    /// Adds to the end of a unit, where all of its own names are declared.
    pub fn append(&mut self, unit: usize, text: String) {
        add_once(
            &mut self.appended.entry(unit).or_default().definitions,
            text,
        );
    }

    /// Whether a function of this name has been appended.
    pub fn defines(&self, unit: usize, name: &str) -> bool {
        let appendix = self.appended.get(&unit).into_iter();
        let mut headers = appendix
            .flat_map(|added| &added.definitions)
            .filter_map(|text| text.lines().next());
        headers.any(|header| defined_name(header) == Some(name))
    }

    /// Lets what is appended to `unit` call a copy of a function, which is appended to its own.
    pub fn declare(&mut self, unit: usize, original: Definition<'_>, name: &str) {
        let header = renamed(original.header(), original.name, name);
        let declaration = match original.unit == unit {
            true => format!("{header};"),
            false => format!(".extern {};", without_linkage(&header)),
        };
        let appendix = self.appended.entry(unit).or_default();
        add_once(&mut appendix.declarations, declaration);
    }

    /// Takes over changes that were made on trial.
    pub fn merge(&mut self, other: Self) {
        self.replaced.extend(other.replaced);
        for (unit, added) in other.appended {
            let appendix = self.appended.entry(unit).or_default();
            for text in added.declarations {
                add_once(&mut appendix.declarations, text);
            }
            for text in added.definitions {
                add_once(&mut appendix.definitions, text);
            }
        }
    }

    /// The new text of a unit, if it has changes.
    fn applied(&self, unit: usize, old: &str) -> Option<String> {
        let (mut new, mut copied) = (String::new(), 0);
        for (definition, text) in self.replaced.iter().filter(|(at, _)| at.unit == unit) {
            writeln!(new, "{}{text}", &old[copied..definition.start]).ok()?;
            copied = definition.start + definition.text.len();
        }
        let appendix = self.appended.get(&unit);
        if copied == 0 && appendix.is_none() {
            return None;
        }
        new += &old[copied..];
        for added in appendix.iter() {
            for text in added.declarations.iter().chain(&added.definitions) {
                write!(new, "\n{text}\n").ok()?;
            }
        }
        let architecture = number_after(old, ".target sm_")?;
        let target = |architecture| format!(".target sm_{architecture}");
        let raised = target(architecture.max(OLDEST_ARCHITECTURE));
        Some(new.replacen(&target(architecture), &raised, 1))
    }
}
