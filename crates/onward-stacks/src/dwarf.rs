//! Debug information: source lines, inlined calls, and finding one's way among its entries.

use std::sync::Arc;

use gimli::{AttributeValue, DwAt, Reader as _, UnitOffset, UnitRef};

use crate::Language;
use crate::elf::{self, Elf, Reader};
use crate::names::Name;

pub type Dwarf = gimli::Dwarf<Reader>;
pub type Entry = gimli::DebuggingInformationEntry<Reader>;

/// How many links from an entry to its declaration are followed. Compilers make up to three, and a
/// damaged file may make a ring.
const MOST_LINKS: usize = 8;

/// A module's DWARF.
pub struct DebugInfo {
    pub dwarf: Arc<Dwarf>,
    pub index: addr2line::Context<Reader>,
}

/// A function in progress at some address, and the line that it has reached.
#[derive(Default)]
pub struct Scope {
    pub name: Option<Name>,
    pub language: Language,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl DebugInfo {
    pub fn read(elf: &Elf, supplement: Option<Elf>) -> Option<Self> {
        elf.has_section(".debug_info").then_some(())?;
        let mut dwarf = sections(elf)?;
        dwarf.sup = supplement.as_ref().and_then(sections).map(Arc::new);
        let dwarf = Arc::new(dwarf);
        let index = addr2line::Context::from_arc_dwarf(dwarf.clone()).ok()?;
        Some(Self { dwarf, index })
    }

    /// The unit that describes the code at `address`.
    pub fn unit_at(&self, address: u64) -> Option<Unit<'_>> {
        let unit = self.index.find_dwarf_and_unit(address).skip_all_loads()?;
        Some(Unit::Indexed(unit))
    }

    /// The functions in progress at `address`, innermost first.
    pub fn scopes(&self, address: u64) -> Vec<Scope> {
        let mut scopes = Vec::new();
        let found = self.index.find_frames(address).skip_all_loads();
        let (Ok(mut frames), Some(unit)) = (found, self.unit_at(address)) else {
            return scopes;
        };
        let language = unit.language();
        while let Ok(Some(frame)) = frames.next() {
            let function = frame.dw_die_offset.and_then(|offset| unit.die(offset));
            let place = frame.location.as_ref();
            scopes.push(Scope {
                name: function.and_then(|function| function.function_name(language)),
                language,
                file: place.and_then(|place| place.file).map(str::to_owned),
                line: place.and_then(|place| place.line).filter(|&line| line != 0),
            });
        }
        scopes
    }
}

fn sections(elf: &Elf) -> Option<Dwarf> {
    use gimli::SectionId::{DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let load = |id| {
        let wanted = !matches!(id, DebugMacinfo | DebugMacro | DebugNames | DebugTypes);
        let section = wanted.then(|| elf.section(id.name())).flatten();
        Ok::<_, ()>(section.map_or_else(|| elf::reader(Vec::new()), |(_, bytes)| bytes))
    };
    Dwarf::load(load).ok()
}

/// A compilation unit.
#[derive(Clone)]
pub enum Unit<'a> {
    /// One that the index of addresses already holds.
    Indexed(UnitRef<'a, Reader>),
    /// One that was parsed to follow a reference or to find a variable.
    Parsed(&'a Dwarf, Arc<gimli::Unit<Reader>>),
}

impl<'a> Unit<'a> {
    pub fn parse(dwarf: &'a Dwarf, header: gimli::UnitHeader<Reader>) -> Option<Self> {
        Some(Self::Parsed(dwarf, Arc::new(dwarf.unit(header).ok()?)))
    }

    pub fn get(&self) -> UnitRef<'_, Reader> {
        match self {
            Self::Indexed(unit) => *unit,
            Self::Parsed(dwarf, unit) => unit.unit_ref(dwarf),
        }
    }

    fn dwarf(&self) -> &'a Dwarf {
        match self {
            Self::Indexed(unit) => unit.dwarf,
            Self::Parsed(dwarf, _) => dwarf,
        }
    }

    pub fn die(&self, offset: UnitOffset) -> Option<Die<'a>> {
        Some(self.adopt(self.get().entry(offset).ok()?))
    }

    pub fn adopt(&self, entry: Entry) -> Die<'a> {
        let unit = self.clone();
        Die { unit, entry }
    }

    fn root(&self) -> Option<Die<'a>> {
        self.die(self.get().header.root_offset())
    }

    pub fn language(&self) -> Language {
        let value = (self.root()).and_then(|root| root.entry.attr_value(gimli::DW_AT_language));
        let Some(AttributeValue::Language(code)) = value else {
            return Language::Unknown;
        };
        let name = code.static_string().unwrap_or_default();
        match name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_') {
            "DW_LANG_C" => Language::C,
            "DW_LANG_C_plus_plus" => Language::Cpp,
            "DW_LANG_Fortran" => Language::Fortran,
            "DW_LANG_Rust" => Language::Rust,
            _ => Language::Unknown,
        }
    }
}

/// An entry, with the unit that gives meaning to its attributes.
#[derive(Clone)]
pub struct Die<'a> {
    pub unit: Unit<'a>,
    pub entry: Entry,
}

impl<'a> Die<'a> {
    /// The entry that an attribute refers to, in whichever unit or file.
    pub fn follow(&self, attribute: DwAt) -> Option<Self> {
        let dwarf = self.unit.dwarf();
        let (dwarf, offset) = match self.entry.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => return self.unit.die(offset),
            AttributeValue::DebugInfoRef(offset) => (dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => (dwarf.sup()?, offset),
            _ => return None,
        };
        dwarf.units().map_while(Result::ok).find_map(|header| {
            let within = offset.to_unit_offset(&header)?;
            Unit::parse(dwarf, header)?.die(within)
        })
    }

    /// This entry, then the abstract instance and the declaration that it completes.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<'a> {
        let origin = |die: &Self| {
            (die.follow(gimli::DW_AT_abstract_origin))
                .or_else(|| die.follow(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), origin).take(MOST_LINKS)
    }

    fn text(&self, attribute: DwAt) -> Option<String> {
        self.lineage().find_map(|die| {
            let text = die.unit.get().attr_string(die.entry.attr_value(attribute)?);
            Some(text.ok()?.to_string_lossy().ok()?.into_owned())
        })
    }

    pub fn name(&self) -> Option<String> {
        self.text(gimli::DW_AT_name)
    }

    pub fn number(&self, attribute: DwAt) -> Option<u64> {
        self.entry.attr(attribute)?.udata_value()
    }

    pub fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        let unit = self.unit.get();
        if let Ok(mut tree) = unit.entries_tree(Some(self.entry.offset))
            && let Ok(root) = tree.root()
        {
            let mut nodes = root.children();
            while let Ok(Some(node)) = nodes.next() {
                children.push(self.unit.adopt(node.entry().clone()));
            }
        }
        children
    }

    /// The entries that enclose this one, outermost first, without the unit's own.
    pub fn ancestors(&self) -> Vec<Self> {
        let mut ancestors = Vec::new();
        let mut parent = self.unit.root();
        while let Some(outer) = parent {
            let inner = (outer.children().into_iter())
                .take_while(|child| child.entry.offset <= self.entry.offset)
                .last();
            parent = inner.filter(|inner| inner.entry.offset != self.entry.offset);
            ancestors.extend(parent.clone());
        }
        ancestors
    }

    fn function_name(&self, language: Language) -> Option<Name> {
        let linkage = (self.text(gimli::DW_AT_linkage_name))
            .or_else(|| self.text(gimli::DW_AT_MIPS_linkage_name));
        let raw = linkage.or_else(|| self.name())?;
        let mut name = Name::parse(&raw, language);
        if raw.starts_with("MAIN__") {
            let program = (self.unit.root()?.children().into_iter())
                .find(|die| die.entry.has_attr(gimli::DW_AT_main_subprogram));
            name.text = program.and_then(|it| it.name()).unwrap_or(name.text);
        } else if language == Language::Cpp && !raw.starts_with("_Z") && !name.outlined {
            name = Name::parse(&self.qualified_name()?, language);
        }
        Some(name)
    }

    /// GCC records no mangled name for a lambda, nor for a template that is instantiated with one,
    /// so their scopes come from the tree.
    fn qualified_name(&self) -> Option<String> {
        let declaration = self.lineage().last()?;
        let mut parts = Vec::new();
        for scope in declaration.ancestors() {
            match (scope.entry.tag, scope.name()) {
                (gimli::DW_TAG_subprogram, _) if scope.entry.has_attr(gimli::DW_AT_artificial) => {}
                (_, Some(name)) => parts.push(name),
                (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type, None) => {
                    parts.push("{lambda}".to_owned());
                }
                _ => {}
            }
        }
        parts.push(self.name()?);
        Some(parts.join("::"))
    }
}
