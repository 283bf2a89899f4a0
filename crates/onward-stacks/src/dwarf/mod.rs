//! Debug information: from an address to its source line and the calls inlined there.
//!
//! Only the units that contain an address that is asked about are parsed and kept. A C++ binary can
//! have gigabytes of the others.
//!
//! That is why this is not the `addr2line` crate. Its `Context` (0.27) parses and keeps the
//! abbreviations and file table of every unit before its first answer: 21 MB for the 5.8 MB of
//! `.debug_info` in Debian's glibc. It also takes the functions that the linker has discarded,
//! whose ranges start at address 0, for live ones, and can give their names to code that has no
//! debug information.

mod entry;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use gimli::{AttributeValue, DebugInfoOffset, UnitOffset};

use self::entry::Dwarf;
pub use self::entry::{Die, Unit};
use crate::elf::{self, Elf, Reader};
use crate::frame::Language;
use crate::names::Name;
use crate::target::Target;

/// A module's DWARF.
pub struct DebugInfo {
    dwarf: Arc<Dwarf>,
    /// The units that `.debug_aranges` lists.
    listed: RangeMap<DebugInfoOffset>,
    /// The other units. Clang writes no `.debug_aranges`, so there these are all of them.
    unlisted: OnceCell<RangeMap<DebugInfoOffset>>,
    parsed: RefCell<HashMap<DebugInfoOffset, Option<Arc<UnitIndex>>>>,
}

/// A function in progress at some address, and the line that it has reached.
#[derive(Default)]
pub struct Scope {
    pub function: Option<Die>,
    pub language: Language,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Scope {
    pub fn name(&self) -> Option<Name> {
        self.function.as_ref()?.function_name(self.language)
    }
}

impl DebugInfo {
    pub fn read(elf: &Elf, supplement: Option<&Elf>) -> Option<Self> {
        elf.has_section(".debug_info").then_some(())?;
        let mut dwarf = sections(elf, |id| Some(id.name()))?;
        dwarf.sup = supplement
            .and_then(|elf| sections(elf, |id| Some(id.name())))
            .map(Arc::new);
        let listed = dwarf
            .debug_aranges
            .headers()
            .map_while(Result::ok)
            .flat_map(|header| {
                let ranges = header
                    .entries()
                    .map_while(Result::ok)
                    .map(|entry| entry.range());
                ranges.map(move |range| (range.begin..range.end, header.debug_info_offset()))
            });
        Some(Self {
            listed: RangeMap::new(listed),
            dwarf: Arc::new(dwarf),
            unlisted: OnceCell::new(),
            parsed: RefCell::default(),
        })
    }

    /// Every unit that starts within the first `bytes` of the section.
    pub fn units(&self, bytes: usize) -> impl Iterator<Item = Unit> {
        (self.dwarf.units().map_while(Result::ok))
            .take_while(move |header| header.offset().0 < bytes)
            .filter_map(|header| Unit::parse(&self.dwarf, header))
    }

    /// The unit that describes the code at `address`.
    pub fn unit_at(&self, address: u64, target: &dyn Target) -> Option<Unit> {
        Some(self.index_at(address, target)?.entries.clone())
    }

    /// The functions in progress at `address`, innermost first.
    pub fn scopes(&self, address: u64, target: &dyn Target) -> Vec<Scope> {
        (self.index_at(address, target)).map_or_else(Vec::new, |index| index.scopes(address))
    }

    /// The file and the line with which the function at `start` opens. Its first instruction may
    /// belong to a later line.
    pub fn opening_line(&self, start: u64, target: &dyn Target) -> Option<(String, u32)> {
        let index = self.index_at(start, target)?;
        let mut rows = index.unit.get().line_program.clone()?.rows();
        while let Some((_, row)) = rows.next_row().ok()? {
            if row.address() == start && row.is_stmt() && !row.end_sequence() {
                let line = row.line()?.get().try_into().ok()?;
                return Some((index.path(row.file_index())?, line));
            }
        }
        None
    }

    fn index_at(&self, address: u64, target: &dyn Target) -> Option<Arc<UnitIndex>> {
        let unlisted = || {
            self.unlisted
                .get_or_init(|| self.index_unlisted())
                .get(address)
        };
        let offset = self.listed.get(address).or_else(unlisted)?;
        let parse = || {
            let unit = Unit::parse(&self.dwarf, self.dwarf.unit_header(offset).ok()?)?;
            Some(Arc::new(UnitIndex::new(unit, target)))
        };
        self.parsed
            .borrow_mut()
            .entry(offset)
            .or_insert_with(parse)
            .clone()
    }

    fn index_unlisted(&self) -> RangeMap<DebugInfoOffset> {
        let listed: HashSet<_> = self.listed.0.iter().map(|(_, offset)| *offset).collect();
        let ranges = self
            .dwarf
            .units()
            .map_while(Result::ok)
            .filter_map(|header| {
                let offset = header
                    .debug_info_offset()
                    .filter(|offset| !listed.contains(offset))?;
                let ranges = Unit::parse(&self.dwarf, header)?.root()?.ranges();
                Some(ranges.into_iter().map(move |range| (range, offset)))
            });
        RangeMap::new(ranges.flatten())
    }
}

fn sections(elf: &Elf, name: fn(gimli::SectionId) -> Option<&'static str>) -> Option<Dwarf> {
    use gimli::SectionId::{DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let load = |id| {
        let wanted = !matches!(id, DebugMacinfo | DebugMacro | DebugNames | DebugTypes);
        let section = wanted.then(|| elf.section(name(id)?)).flatten();
        Ok::<_, ()>(section.map_or_else(|| elf::reader(Vec::new()), |(_, bytes)| bytes))
    };
    Dwarf::load(load).ok()
}

/// A source line. `file` is an index into the unit's table of files, and number 0 means that the
/// code belongs to no line.
#[derive(Clone, Copy)]
struct Line {
    file: u64,
    number: u64,
}

/// One unit's functions and lines, by address.
struct UnitIndex {
    unit: Unit,
    /// The same unit, unless `-gsplit-dwarf` has moved its entries to a file of their own.
    entries: Unit,
    functions: RangeMap<UnitOffset>,
    lines: RangeMap<Line>,
}

impl UnitIndex {
    fn new(unit: Unit, target: &dyn Target) -> Self {
        let entries = split_unit(&unit, target).unwrap_or_else(|| unit.clone());
        let functions = entries
            .with_tag(gimli::DW_TAG_subprogram)
            .flat_map(|function| {
                (function.ranges().into_iter()).map(move |range| (range, function.entry.offset))
            });
        Self {
            functions: RangeMap::new(functions),
            lines: RangeMap::new(lines(&unit)),
            unit,
            entries,
        }
    }

    fn scopes(&self, address: u64) -> Vec<Scope> {
        let physical = self
            .functions
            .get(address)
            .and_then(|offset| self.entries.die(offset));
        let mut functions: Vec<_> = std::iter::successors(physical, |outer| {
            let mut blocks = outer
                .blocks_at(address)
                .into_iter()
                .flat_map(|block| block.children());
            blocks.find(|child| {
                child.entry.tag == gimli::DW_TAG_inlined_subroutine && child.covers(address)
            })
        })
        .map(Some)
        .collect();
        functions.resize(functions.len().max(1), None);
        let (language, mut line) = (self.entries.language(), self.lines.get(address));
        let scopes = functions.into_iter().rev().map(|function| {
            // An inlined function records the line of its call, which is the current line of its
            // caller.
            let reached = std::mem::replace(&mut line, function.as_ref().and_then(call_line));
            Scope {
                function,
                language,
                file: reached.and_then(|line| self.path(line.file)),
                line: reached
                    .and_then(|line| line.number.try_into().ok())
                    .filter(|&number| number != 0),
            }
        });
        scopes.collect()
    }

    fn path(&self, index: u64) -> Option<String> {
        let unit = self.unit.get();
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let folder = file
            .directory(header)
            .filter(|_| file.directory_index() != 0);
        let parts = [
            unit.comp_dir.clone().map(AttributeValue::String),
            folder,
            Some(file.path_name()),
        ];
        Some(join(&self.unit, parts).to_string_lossy().into_owned())
    }
}

/// The unit in the `.dwo` file that `skeleton` names, if that is from the same compilation.
fn split_unit(skeleton: &Unit, target: &dyn Target) -> Option<Unit> {
    let parent = skeleton.get();
    let folder = parent.comp_dir.clone().map(AttributeValue::String);
    let parts = [folder, Some(parent.dwo_name().ok()??)];
    let file = Elf::read(target.open(&join(skeleton, parts))?)?;
    let mut dwarf = sections(&file, gimli::SectionId::dwo_name)?;
    dwarf.make_dwo(parent.dwarf);
    let mut unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
    unit.copy_relocated_attributes(&parent);
    (unit.dwo_id == parent.dwo_id).then(|| Unit::new(Arc::new(dwarf), unit))
}

/// The path made of those `parts` that exist. An absolute one replaces those before it.
fn join(unit: &Unit, parts: impl IntoIterator<Item = Option<AttributeValue<Reader>>>) -> PathBuf {
    parts
        .into_iter()
        .filter_map(|part| unit.text(part?))
        .collect()
}

fn call_line(inlined: &Die) -> Option<Line> {
    let AttributeValue::FileIndex(file) = inlined.entry.attr_value(gimli::DW_AT_call_file)? else {
        return None;
    };
    let number = inlined.number(gimli::DW_AT_call_line)?;
    Some(Line { file, number })
}

fn lines(unit: &Unit) -> Vec<(Range<u64>, Line)> {
    let mut lines = Vec::new();
    let Some(program) = unit.get().line_program.clone() else {
        return lines;
    };
    let (mut rows, mut open, mut discarded) = (program.rows(), None, false);
    while let Ok(Some((_, row))) = rows.next_row() {
        match open {
            // The linker moves a function that it has discarded to address 0.
            None => discarded = row.address() == 0,
            Some((start, line)) if !discarded => lines.push((start..row.address(), line)),
            Some(_) => {}
        }
        let line = Line {
            file: row.file_index(),
            number: row.line().map_or(0, u64::from),
        };
        open = (!row.end_sequence()).then_some((row.address(), line));
    }
    lines
}

/// Values by ranges of addresses.
struct RangeMap<T>(Vec<(Range<u64>, T)>);

impl<T: Copy> RangeMap<T> {
    /// Ranges overlap only where the linker has merged copies of a function, so a match is near.
    const MOST_OVERLAPS: usize = 16;

    fn new(entries: impl IntoIterator<Item = (Range<u64>, T)>) -> Self {
        // The linker moves a function that it has discarded to address 0.
        let kept = |(range, _): &(Range<u64>, T)| range.start != 0 && !range.is_empty();
        let mut entries: Vec<_> = entries.into_iter().filter(kept).collect();
        entries.sort_by_key(|(range, _)| range.start);
        Self(entries)
    }

    fn get(&self, address: u64) -> Option<T> {
        let before = &self.0[..self.0.partition_point(|(range, _)| range.start <= address)];
        let mut nearest = before.iter().rev().take(Self::MOST_OVERLAPS);
        nearest
            .find(|(range, _)| range.contains(&address))
            .map(|(_, value)| *value)
    }
}
