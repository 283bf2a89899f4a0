//! The attributes of instances, modules and classes, wherever a release keeps them.

use std::rc::Rc;

use super::class::{Class, Flag};
use super::dict::Table;
use super::object::{BODY, Object};

/// Within a class.
const ITEM_SIZE: u64 = 40;
const MEMBERS: u64 = 240;
const DICT_OFFSET: u64 = 288;

/// A `PyMemberDef`, which describes one of `__slots__` or a field that C code exposes.
const MEMBER_SIZE: u64 = 40;
const MEMBER_TYPE: u64 = 8;
const MEMBER_OFFSET: u64 = 16;

/// The most members read of one class. Few have more than thirty.
const MOST_MEMBERS: u64 = 256;

/// Members that only tell the interpreter an offset.
const PSEUDO_MEMBERS: &[&str] = &[
    "__dictoffset__",
    "__weaklistoffset__",
    "__vectorcalloffset__",
];

/// Attributes of a class that stand for code to run, and are not the value of an instance's.
const DESCRIPTORS: &[&str] = &["property", "member_descriptor", "getset_descriptor"];

/// The class of a named tuple's fields, each of which holds its index.
const TUPLE_FIELDS: &[&str] = &["_collections._tuplegetter", "collections._tuplegetter"];

/// How many fields a `threading.local` has in every release.
const LOCAL_FIELDS: u64 = 5;

/// The byte of an instance's inline values that says whether they are in use, from 3.13.
const VALUES_VALID: u64 = 3;

impl<'a> Object<'a> {
    /// The attribute `name`: its own, or else its class's. A method comes as a plain function.
    pub fn attr(&self, name: &str) -> Option<Object<'a>> {
        if let Some(class) = self.as_class() {
            return class.attr(name);
        }
        (self.own_table().and_then(|table| table.get(name)))
            .or_else(|| Some(self.members().find(|(own, _)| **own == *name)?.1))
            .or_else(|| {
                let defined = self.class()?.attr(name)?;
                match defined.is_exactly(TUPLE_FIELDS) {
                    true => self.tuple_items().nth(defined.field(BODY, 8)? as usize),
                    false => Some(defined),
                }
            })
    }

    /// If it is a `threading.local`, the dictionary of its attributes in each thread that has one.
    pub fn thread_dicts(&self) -> Option<Vec<Object<'a>>> {
        self.base("_thread", "_local")?;
        // Its fields changed within a release, but only one has ever been a dictionary of them.
        let fields = (0..LOCAL_FIELDS).filter_map(|index| self.reference(BODY + 8 * index));
        let is_dict = |object: &Object| object.is_exactly(&["dict"]);
        let values =
            |dict: Object<'a>| Vec::from_iter(dict.entries().into_iter().map(|(_, value)| value));
        let found = (fields.filter(is_dict).map(values))
            .rfind(|values| !values.is_empty() && values.iter().all(is_dict));
        Some(found.unwrap_or_default())
    }

    /// What its class defines as `name`, be that a method or a property.
    pub fn class_attr(&self, name: &str) -> Option<Object<'a>> {
        self.class()?.0.definition(name)
    }

    /// The same for the instances of this class.
    pub fn definition(&self, name: &str) -> Option<Object<'a>> {
        (self.as_class()?.mro()).find_map(|class| class.dict()?.get(name))
    }

    /// What `super().name` is in its `method` of that name.
    pub fn overridden(&self, name: &str, method: Object) -> Option<Object<'a>> {
        let all = (self.class()?.mro()).filter_map(|class| class.dict()?.get(name));
        all.skip_while(|defined| defined.address() != method.address())
            .nth(1)
    }

    /// Its own attributes: those in `vars()`, its slots, and the fields that C code exposes.
    pub fn attrs(&self) -> Vec<(String, Object<'a>)> {
        if let Some(class) = self.as_class() {
            let table = class.dict().and_then(|dict| dict.table());
            return table.into_iter().flat_map(Table::named).collect();
        }
        let members = (self.members()).map(|(name, value)| (name.to_string(), value));
        let named = self.own_table().into_iter().flat_map(Table::named);
        named.chain(members).collect()
    }

    /// What `vars()` would give.
    fn own_table(&self) -> Option<Table<'a>> {
        let (python, class) = (self.python, self.class()?);
        if python.minor < 11 || !class.has(Flag::ManagedDict) {
            return (python.reference(self.address(), self.dict_offset(class)?)?).table();
        }
        // The interpreter manages the dictionary, through pointers that lie before the object.
        let before = |words: u64| python.pointer(self.address().checked_sub(8 * words)?, 0);
        let managed = before(if python.is_free_threaded() { 1 } else { 3 });
        let values = match (python.minor, managed) {
            (12, Some(tagged)) if tagged & 1 != 0 => tagged.wrapping_add(1),
            (_, Some(dict)) => return python.object(dict).table(),
            (11, None) => before(4)?,
            (_, None) => {
                let values = self.place(class.size()?);
                let are_valid = python.field(values, VALUES_VALID, 1)? != 0;
                (class.has(Flag::InlineValues) && are_valid).then_some(values)?
            }
        };
        let keys = class.0.pointer(python.layout.class_shared_keys)?;
        Table::new(python, keys, Some(values))
    }

    /// Where it points to its dictionary. A negative offset counts from the end of its items.
    fn dict_offset(&self, class: Class) -> Option<u64> {
        match class.0.field(DICT_OFFSET, 8)? as i64 {
            0 => None,
            offset @ 1.. => Some(offset as u64),
            offset => {
                let count = (self.field(BODY, 8)? as i64).unsigned_abs();
                let items = count.checked_mul(class.0.field(ITEM_SIZE, 8)?)?;
                let size = (class.size()?.checked_add(items)?).checked_next_multiple_of(8)?;
                (size.checked_add(self.python.layout.extra_header)?).checked_add_signed(offset)
            }
        }
    }

    /// The members that hold an object or an integer.
    pub(super) fn members(self) -> impl Iterator<Item = (Rc<str>, Object<'a>)> {
        let python = self.python;
        let definitions = move |first: u64| {
            (0..MOST_MEMBERS)
                .map(move |index| first.wrapping_add(index * MEMBER_SIZE))
                .map_while(move |member| Some((python.c_name(python.pointer(member, 0)?), member)))
        };
        (self.class().into_iter().flat_map(Class::mro))
            .filter_map(|class| class.0.pointer(MEMBERS))
            .flat_map(definitions)
            .filter(|(name, _)| !PSEUDO_MEMBERS.contains(&&**name))
            .filter_map(move |(name, member)| Some((name, self.member(member)?)))
    }

    fn member(&self, definition: u64) -> Option<Object<'a>> {
        let python = self.python;
        let offset = python.field(definition, MEMBER_OFFSET, 8)?;
        let integer = |size| python.field(self.address(), offset, size);
        // The codes of `structmember.h`.
        let number = match python.field(definition, MEMBER_TYPE, 4)? {
            6 | 16 => return python.reference(self.address(), offset),
            1 => i64::from(integer(4)? as i32),
            11 => integer(4)? as i64,
            2 | 12 | 17 | 18 | 19 => integer(8)? as i64,
            _ => return None,
        };
        Some(python.immediate(number)).filter(|object| object.as_immediate() == Some(number))
    }
}

impl<'a> Class<'a> {
    fn attr(self, name: &str) -> Option<Object<'a>> {
        let found = self.mro().find_map(|class| class.dict()?.get(name));
        found.filter(|value| !value.is_exactly(DESCRIPTORS))
    }
}
