//! Naming the variable at an address, down to the member or element: `pool.slots[2].lock`.

use gimli::{AttributeValue, EvaluationResult, Location};

use crate::dwarf::{DebugInfo, Die, Unit};
use crate::elf::Reader;
use crate::space::Image;
use crate::target::Memory;
use crate::{Language, PhysicalFrame, Register, Space, cfi, origin, readable_name};

/// How much of `.debug_info` is searched for a global's type, after the units on the stack. This much
/// takes about a fifth of a second.
const MOST_SEARCHED: usize = 32 << 20;

/// How many of a stack's frames with debug information have their variables searched.
const MOST_FRAMES: usize = 32;

/// How deeply types may nest. A damaged file may make a ring of them.
const DEEPEST_TYPE: usize = 24;

/// Library types that own what they point to, so that their name serves for it.
const SMART_POINTERS: [&str; 4] = ["shared_ptr<", "unique_ptr<", "Arc<", "Box<"];

impl Space<'_> {
    /// The user's name for the lock or flag at `address`: a global, a variable of one of the frames
    /// of `stack`, or something that one of those variables points to.
    ///
    /// A named OpenMP critical section gives its name, and the guard of a C++ static the static's.
    pub fn variable_at(&self, address: u64, stack: &[PhysicalFrame]) -> Option<String> {
        (self.global_at(address, stack)).or_else(|| self.local_at(address, stack))
    }

    /// The user's variable that `register` holds just before the instruction at `pc` runs.
    pub fn variable_in(&self, register: Register, pc: u64) -> Option<String> {
        let image = self.image_at(pc)?;
        let info = image.module.debug_info(self.target)?;
        let frame = &PhysicalFrame {
            registers: crate::Registers::new(pc, 0),
            interrupted: true,
            ..PhysicalFrame::default()
        };
        let activation = Activation {
            frame,
            image,
            memory: &Memory::new(self.target),
        };
        let is_held = |variable: &Die| {
            let place = activation.locate(variable, gimli::DW_AT_location, None);
            matches!(place, Some(Location::Register { register: held }) if held.0 == register.0)
        };
        activation
            .variables(&info)
            .1
            .into_iter()
            .find(is_held)?
            .name()
    }

    fn global_at(&self, address: u64, stack: &[PhysicalFrame]) -> Option<String> {
        let (image, symbol) = (self.image_at(address)?, self.symbol_at(address)?);
        let raw = symbol.name();
        if let Some(critical) = raw.strip_prefix(".gomp_critical_user_") {
            let name = critical.trim_end_matches(".var");
            return (!name.is_empty()).then(|| name.to_owned());
        }
        let offset = image.in_file(address) - symbol.range.start;
        let typed = image.module.debug_info(self.target).and_then(|info| {
            let near = stack.iter().map(|frame| image.in_file(frame.address()));
            let variable = find_global(&info, symbol.range.start, near)?;
            let path = Path::new(&variable).within(&type_of(&variable)?, offset, false, 0)?;
            Some((variable.name()?, path))
        });
        let name = readable_name(&raw);
        Some(match typed {
            // C compilers decorate the symbol of a function's static variable.
            Some((declared, path)) if raw.contains('.') => declared + &path,
            Some((_, path)) => name + &path,
            None if offset == 0 => name,
            None => format!("{name}+{offset}"),
        })
    }

    fn local_at(&self, address: u64, stack: &[PhysicalFrame]) -> Option<String> {
        let memory = Memory::new(self.target);
        let frames = stack.iter().filter_map(|frame| {
            let image = self.image_at(frame.address())?;
            let info = image.module.debug_info(self.target)?;
            let activation = Activation {
                frame,
                image,
                memory: &memory,
            };
            Some(activation.names_for(address, &info))
        });
        // The object's own name is best, then the shortest way to it from the innermost frame.
        let names = frames.take(MOST_FRAMES).flatten();
        Some(names.min_by_key(|(route, _)| *route)?.1)
    }
}

/// The variable at `address` in the file. `near` are addresses of code that probably uses it.
fn find_global(info: &DebugInfo, address: u64, near: impl Iterator<Item = u64>) -> Option<Die<'_>> {
    let mut likely: Vec<_> = near.filter_map(|pc| info.unit_at(pc)).collect();
    likely.dedup_by_key(|unit| unit.get().header.offset());
    let rest = (info.dwarf.units().map_while(Result::ok))
        .take_while(|header| header.offset().0 < MOST_SEARCHED)
        .filter_map(|header| Unit::parse(&info.dwarf, header));
    likely.into_iter().chain(rest).find_map(|unit| {
        let raw = unit.get();
        let mut entries = raw.entries();
        while let Ok(Some(entry)) = entries.next_dfs() {
            if entry.tag == gimli::DW_TAG_variable
                && let Some(AttributeValue::Exprloc(at)) = entry.attr_value(gimli::DW_AT_location)
            {
                let start = match at.operations(raw.encoding()).next() {
                    Ok(Some(gimli::Operation::Address { address })) => Some(address),
                    Ok(Some(gimli::Operation::AddressIndex { index })) => raw.address(index).ok(),
                    _ => None,
                };
                if start == Some(address) {
                    return Some(unit.adopt(entry.clone()));
                }
            }
        }
        None
    })
}

/// How a variable leads to an address, from the most telling way to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Contains,
    PointsToOwner,
    PointsToIt,
}

/// One frame's variables.
struct Activation<'a> {
    frame: &'a PhysicalFrame,
    image: &'a Image,
    memory: &'a Memory<'a>,
}

impl Activation<'_> {
    fn names_for(&self, address: u64, info: &DebugInfo) -> Vec<(Route, String)> {
        let (base, variables) = self.variables(info);
        let name = |variable| self.name_through(variable, base, address);
        variables.iter().filter_map(name).collect()
    }

    /// The frame base, and the user's variables that are in scope, the innermost function's first.
    fn variables<'i>(&self, info: &'i DebugInfo) -> (Option<u64>, Vec<Die<'i>>) {
        let pc = self.image.in_file(self.frame.address());
        let mut functions = Vec::new();
        let found = info.index.find_frames(pc).skip_all_loads();
        if let (Ok(mut frames), Some(unit)) = (found, info.unit_at(pc)) {
            while let Ok(Some(frame)) = frames.next() {
                let file = frame.location.and_then(|place| place.file);
                let users = file.is_some_and(|file| !origin::is_system_path(file));
                functions.extend(
                    frame
                        .dw_die_offset
                        .and_then(|it| Some((unit.die(it)?, users))),
                );
            }
        }
        let base = functions.last().and_then(|(physical, _)| {
            match self.locate(physical, gimli::DW_AT_frame_base, None)? {
                Location::Address { address } => Some(address),
                register => self.pointer_in(&register),
            }
        });
        functions.retain(|(_, users)| *users);
        let mut scopes: Vec<_> = functions.into_iter().rev().map(|(die, _)| die).collect();
        let mut variables = Vec::new();
        while let Some(scope) = scopes.pop() {
            for die in scope.children() {
                match die.entry.tag {
                    gimli::DW_TAG_lexical_block if covers(&die, pc) => scopes.push(die),
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => variables.push(die),
                    _ => {}
                }
            }
        }
        (base, variables)
    }

    fn name_through(
        &self,
        variable: &Die,
        base: Option<u64>,
        address: u64,
    ) -> Option<(Route, String)> {
        let place = self.locate(variable, gimli::DW_AT_location, base)?;
        let (name, kind, path) = (variable.name()?, type_of(variable)?, Path::new(variable));
        if let Location::Address { address: start } = place
            && let Some(offset) = address.checked_sub(start)
            && let Some(inner) = path.within(&kind, offset, false, 0)
        {
            return Some((Route::Contains, name + &inner));
        }
        let offset = address.checked_sub(self.pointer_in(&place)?)?;
        let (pointee, is_pointer) = pointee(&kind)?;
        let inner = path.within(&pointee, offset, false, 0)?;
        Some(match inner.strip_prefix('.') {
            Some(member) if name == "this" => (Route::PointsToOwner, member.to_owned()),
            Some(member) if is_pointer && !matches!(path.0, Language::Rust | Language::Fortran) => {
                (Route::PointsToOwner, format!("{name}->{member}"))
            }
            _ if inner.is_empty() => (Route::PointsToIt, name),
            _ => (Route::PointsToOwner, name + &inner),
        })
    }

    fn locate(
        &self,
        die: &Die,
        attribute: gimli::DwAt,
        base: Option<u64>,
    ) -> Option<Location<Reader>> {
        let (unit, pc) = (die.unit.get(), self.image.in_file(self.frame.address()));
        let expression = match die.entry.attr_value(attribute)? {
            AttributeValue::Exprloc(expression) => expression,
            list => {
                let mut entries = unit.attr_locations(list).ok()??.map_while(Result::ok);
                let entry = entries.find(|it| (it.range.begin..it.range.end).contains(&pc));
                entry?.data
            }
        };
        let answer = |request: &EvaluationResult<Reader>| match *request {
            EvaluationResult::RequiresFrameBase => base,
            EvaluationResult::RequiresCallFrameCfa => self.frame.cfa,
            EvaluationResult::RequiresRelocatedAddress(at) => {
                Some(at.wrapping_add(self.image.bias))
            }
            _ => None,
        };
        let evaluation = expression.evaluation(unit.encoding());
        cfi::evaluate(evaluation, &self.frame.registers, self.memory, answer)
    }

    fn pointer_in(&self, place: &Location<Reader>) -> Option<u64> {
        match place {
            Location::Address { address } => self.memory.word(*address),
            Location::Register { register } => self.frame.registers.get(Register(register.0)),
            Location::Value { value } => value.to_u64(u64::MAX).ok(),
            _ => None,
        }
    }
}

fn covers(block: &Die, pc: u64) -> bool {
    let Ok(mut ranges) = block.unit.get().die_ranges(&block.entry) else {
        return false;
    };
    std::iter::from_fn(|| ranges.next().ok()?).any(|it| (it.begin..it.end).contains(&pc))
}

/// The type of a variable, member, array or pointer, without its aliases and qualifiers.
fn type_of<'a>(die: &Die<'a>) -> Option<Die<'a>> {
    use gimli::{DW_AT_type, DW_TAG_typedef, DW_TAG_volatile_type};
    use gimli::{DW_TAG_atomic_type, DW_TAG_const_type, DW_TAG_restrict_type};
    let veils = [
        DW_TAG_typedef,
        DW_TAG_const_type,
        DW_TAG_volatile_type,
        DW_TAG_atomic_type,
        DW_TAG_restrict_type,
    ];
    let declared = die.lineage().find_map(|die| die.follow(DW_AT_type));
    std::iter::successors(declared, |kind| kind.follow(DW_AT_type))
        .take(DEEPEST_TYPE)
        .find(|kind| !veils.contains(&kind.entry.tag))
}

/// What the first word of a value of this type points to, and whether C would reach it with `->`.
fn pointee<'a>(kind: &Die<'a>) -> Option<(Die<'a>, bool)> {
    match kind.entry.tag {
        gimli::DW_TAG_pointer_type => Some((type_of(kind)?, true)),
        gimli::DW_TAG_reference_type => Some((type_of(kind)?, false)),
        _ => {
            let name = kind.name()?;
            SMART_POINTERS.iter().find(|it| name.starts_with(**it))?;
            let first_member = |outer: &Die<'a>| {
                let mut members = members(outer).filter(|(start, _)| *start == 0);
                // An empty deleter or allocator shares the offset with the pointer.
                members
                    .find_map(|(_, member)| type_of(&member).filter(|it| size_of(it, 0) > Some(1)))
            };
            let pointer = std::iter::successors(first_member(kind), first_member)
                .take(DEEPEST_TYPE)
                .find(|inner| inner.entry.tag == gimli::DW_TAG_pointer_type)?;
            pointee(&pointer)
        }
    }
}

/// The members and base classes of a type, with their offsets.
fn members<'a>(kind: &Die<'a>) -> impl Iterator<Item = (u64, Die<'a>)> + use<'a> {
    (kind.children().into_iter())
        .filter(|die| {
            matches!(
                die.entry.tag,
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance
            )
        })
        .filter(|die| !die.entry.has_attr(gimli::DW_AT_declaration))
        .map(|die| {
            (
                die.number(gimli::DW_AT_data_member_location).unwrap_or(0),
                die,
            )
        })
}

/// The first index and the length of each dimension of an array.
fn dimensions(array: &Die) -> Option<Vec<(i64, u64)>> {
    let usual_first = i64::from(array.unit.language() == Language::Fortran);
    let dimension = |range: &Die| {
        let bound = |attribute| {
            let bound = range.entry.attr(attribute)?;
            (bound.udata_value().map(|it| it as i64)).or_else(|| bound.sdata_value())
        };
        let first = bound(gimli::DW_AT_lower_bound).unwrap_or(usual_first);
        let to_last = || {
            bound(gimli::DW_AT_upper_bound)?
                .checked_sub(first)?
                .checked_add(1)
        };
        let length = bound(gimli::DW_AT_count).or_else(to_last)?;
        Some((first, u64::try_from(length).ok()?))
    };
    array.children().iter().map(dimension).collect()
}

fn size_of(kind: &Die, depth: usize) -> Option<u64> {
    match kind.entry.tag {
        gimli::DW_TAG_array_type if depth < DEEPEST_TYPE => {
            let element = size_of(&type_of(kind)?, depth + 1)?;
            (dimensions(kind)?.iter()).try_fold(element, |size, (_, it)| size.checked_mul(*it))
        }
        gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type => Some(crate::x86::WORD),
        _ => kind.number(gimli::DW_AT_byte_size),
    }
}

/// Writes the way from a variable to a part of it, in the notation of a language.
struct Path(Language);

impl Path {
    fn new(variable: &Die) -> Self {
        Self(variable.unit.language())
    }

    /// The members and indices that lead to `offset` in a value of type `kind`, or nothing if it lies
    /// outside. The insides of a library's type are `private` and left out, so a mutex's name ends at
    /// the mutex, but the user's types within a container appear again.
    fn within(&self, kind: &Die, offset: u64, private: bool, depth: usize) -> Option<String> {
        (offset < size_of(kind, 0)? && depth < DEEPEST_TYPE).then_some(())?;
        if kind.entry.tag == gimli::DW_TAG_array_type {
            let element = type_of(kind)?;
            if private && element.entry.tag == gimli::DW_TAG_base_type {
                return Some(String::new());
            }
            let size = size_of(&element, 0)?;
            let inner = self.within(&element, offset.checked_rem(size)?, private, depth + 1)?;
            return Some(self.subscript(dimensions(kind)?, offset / size) + &inner);
        }
        let library = self.0 == Language::Rust && is_rust_library_type(kind);
        let part = members(kind).find_map(|(start, member)| {
            let name = member.name();
            let private = library || name.as_deref().is_some_and(is_reserved);
            let inner = self.within(
                &type_of(&member)?,
                offset.checked_sub(start)?,
                private,
                depth + 1,
            )?;
            let separator = if self.0 == Language::Fortran {
                '%'
            } else {
                '.'
            };
            Some(match name {
                Some(name) if !private => format!("{separator}{name}{inner}"),
                _ => inner,
            })
        });
        Some(part.unwrap_or_default())
    }

    fn subscript(&self, mut dimensions: Vec<(i64, u64)>, mut element: u64) -> String {
        let column_major = self.0 == Language::Fortran;
        if !column_major {
            dimensions.reverse();
        }
        let mut indices = Vec::new();
        for (first, length) in dimensions {
            indices.push(first.wrapping_add_unsigned(element % length).to_string());
            element /= length;
        }
        if column_major {
            return format!("({})", indices.join(","));
        }
        indices.iter().rev().map(|it| format!("[{it}]")).collect()
    }
}

/// Whether a member is named as the system's headers name theirs: `__data`, `_M_mutex`, and the
/// `_x` and `_lk` of the two OpenMP runtimes.
fn is_reserved(member: &str) -> bool {
    ["__", "_M_"].iter().any(|it| member.starts_with(it)) || matches!(member, "_x" | "_lk")
}

fn is_rust_library_type(kind: &Die) -> bool {
    let krate = kind.ancestors().first().and_then(Die::name);
    krate.is_some_and(|name| origin::is_library_name(&(name + "::")))
}
