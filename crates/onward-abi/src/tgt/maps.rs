//! Clang's data clauses, as [`Item`]s.
//!
//! Each *component* of a clause has a start, a size, the base of the array or structure that it is
//! in, and a type. The members of a structure follow a component that covers them all. A user-defined
//! mapper is a function that turns one component into several.
//!
//! The items that give addresses come first, so that a kernel's parameters are the first arguments.

use onward_offload::{Error, Item, Motion, Result, Role};

use super::images::is_memory_unified;
use crate::items;

// The bits of a type, from LLVM's `OpenMPOffloadMappingFlags`.
const TO: u64 = 0x1;
const FROM: u64 = 0x2;
const ALWAYS: u64 = 0x4;
const DELETE: u64 = 0x8;
/// The base is the address of a pointer, whose target the component is in.
const THROUGH_POINTER: u64 = 0x10;
const PARAMETER: u64 = 0x20;
/// The program wants the device's address of the base written over it.
const ANSWER: u64 = 0x40;
const PRIVATE: u64 = 0x80;
/// The base is a value. With [`THROUGH_POINTER`], it is a lambda's reference to the start.
const LITERAL: u64 = 0x100;
const IMPLICIT: u64 = 0x200;
const CLOSE: u64 = 0x400;
const PRESENT: u64 = 0x1000;
const HOLD: u64 = 0x2000;
/// From Clang 22: nothing is mapped, and the base is a pointer to attach to the start.
const ATTACH: u64 = 0x4000;
/// From Clang 22: the answer is null for what is not present.
const OR_NULL: u64 = 0x8000;
/// The start is an array of [`Axis`], and the size is its length.
const STRIDED: u64 = 0x1000_0000_0000;

const POINTER: usize = size_of::<usize>();

/// A user-defined mapper. It takes the list to add to, a component, and that one's name.
pub(super) type Mapper = unsafe extern "C" fn(&mut Vec<Component>, usize, usize, usize, u64, usize);

/// The arrays of a construct's components. That of the mappers may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Lists {
    pub bases: *mut usize,
    pub starts: *const usize,
    pub sizes: *const usize,
    pub types: *const u64,
    pub _names: usize,
    pub mappers: *const Option<Mapper>,
}

#[derive(Clone, Copy)]
pub(crate) struct Component {
    base: usize,
    start: usize,
    size: usize,
    kind: u64,
}

/// One dimension of a section with gaps. The last is that of an element, whose stride is its size.
///
/// The stride includes the section's step, and Clang does not give the step itself. So the offset of
/// an outer dimension can only be counted in strides, which is wrong if its step is above one.
#[repr(C)]
struct Axis {
    offset: usize,
    count: usize,
    stride: usize,
}

fn item(host: usize, size: usize, role: Role) -> Item {
    Item {
        host,
        base: host,
        size,
        align: 1,
        role,
    }
}

impl Component {
    fn has(self, bits: u64) -> bool {
        self.kind & bits != 0
    }

    fn motion(self) -> Motion {
        Motion {
            to: self.has(TO),
            from: self.has(FROM),
            always: self.has(ALWAYS),
            present: self.has(PRESENT),
            implicit: self.has(IMPLICIT),
            finalize: self.has(DELETE),
            hold: self.has(HOLD),
            unified: is_memory_unified() && !self.has(CLOSE),
        }
    }

    /// The base of the array or structure.
    unsafe fn object(self) -> usize {
        match self.has(THROUGH_POINTER | ATTACH) {
            // SAFETY: by the ABI, it is a pointer, perhaps in a packed structure.
            true => unsafe { (self.base as *const usize).read_unaligned() },
            false => self.base,
        }
    }

    unsafe fn memory(self, role: Role) -> Item {
        Item {
            // SAFETY: passed on from the caller.
            base: unsafe { self.object() },
            ..item(self.start, self.size, role)
        }
    }

    /// The item that gives a kernel its parameter, or the program its answer.
    unsafe fn address(self) -> Item {
        let or_null = self.has(OR_NULL);
        match self.kind {
            _ if self.has(LITERAL) => item(self.base, 0, Role::Value),
            // SAFETY: passed on from the caller.
            _ if self.has(PRIVATE) => unsafe { self.memory(Role::Private) },
            // SAFETY: likewise.
            _ => unsafe { self.memory(Role::Base { or_null }) },
        }
    }

    /// The place in a list of the private copy of the lambda that it is a capture of.
    fn private_lambda(self, list: &[Item]) -> Option<usize> {
        let holds = |item: &Item| {
            item.role == Role::Private && self.base.wrapping_sub(item.host) < item.size
        };
        (self.has(LITERAL) && self.has(THROUGH_POINTER)).then(|| list.iter().position(holds))?
    }

    /// Adds the items that map or unmap it.
    unsafe fn map(self, list: &mut Vec<Item>) -> Result<()> {
        if self.has(ATTACH) && (self.size != POINTER || self.has(PRIVATE)) {
            return Err(Error(
                "Onward cannot attach the descriptor of a Flang array".into(),
            ));
        }
        if !self.has(LITERAL | PRIVATE | ATTACH) {
            let motion = self.motion();
            if self.has(THROUGH_POINTER) {
                let (hold, unified) = (motion.hold, motion.unified);
                let pointer = Motion {
                    hold,
                    unified,
                    ..Motion::NONE
                };
                list.push(item(self.base, POINTER, Role::Data(pointer)));
            }
            // SAFETY: passed on from the caller.
            list.push(unsafe { self.memory(Role::Data(motion)) });
        }
        if let Some(holder) = self.private_lambda(list) {
            // SAFETY: passed on from the caller.
            let target = unsafe { self.memory(Role::Base { or_null: false }) };
            // A reference comes with a pointer's size, which may reach past a small variable.
            let (size, offset) = (self.size.min(1), self.base - list[holder].host);
            list.push(Item { size, ..target });
            list.push(item(self.base, offset, Role::PrivatePointer { holder }));
        } else if self.has(THROUGH_POINTER | ATTACH) {
            let always = self.has(THROUGH_POINTER | ALWAYS);
            // SAFETY: passed on from the caller.
            let bias = self.start.wrapping_sub(unsafe { self.object() });
            list.push(item(self.base, bias, Role::Bind { always }));
        }
        Ok(())
    }

    /// Adds the items that update it.
    unsafe fn update(self, list: &mut Vec<Item>) {
        let role = Role::Data(self.motion());
        if self.has(STRIDED) {
            // SAFETY: by the ABI, it has that many axes.
            let axes = unsafe { items(self.start as *const Axis, self.size) };
            // A list of its own, so that a run is not joined to another component's item.
            let mut runs = Vec::new();
            add_runs(&mut runs, self.base, axes, role);
            list.append(&mut runs);
        } else if !self.has(LITERAL | PRIVATE | ATTACH) {
            list.push(item(self.start, self.size, role));
        }
    }
}

/// Adds an item for each run of adjacent elements in a section with gaps.
fn add_runs(list: &mut Vec<Item>, start: usize, axes: &[Axis], role: Role) {
    let [axis, inner @ ..] = axes else { return };
    let unit = match inner {
        [element] => element.stride,
        _ => axis.stride,
    };
    let place = |index: usize| start.wrapping_add(axis.offset * unit + index * axis.stride);
    if !inner.is_empty() {
        return (0..axis.count).for_each(|index| add_runs(list, place(index), inner, role));
    }
    let size = axis.count * axis.stride;
    match list.last_mut() {
        Some(last) if last.host + last.size == place(0) => last.size += size,
        _ => list.push(item(place(0), size, role)),
    }
}

impl Lists {
    /// # Safety
    ///
    /// The lists have `count` components, which are as their types say. So for the other methods.
    unsafe fn components(self, count: u32) -> impl Iterator<Item = Component> {
        // SAFETY: passed on from the caller.
        (0..count as usize).map(move |index| unsafe {
            Component {
                base: *self.bases.add(index),
                start: *self.starts.add(index),
                size: *self.sizes.add(index),
                kind: *self.types.add(index),
            }
        })
    }

    /// Adds the items of every component to a list, after running the mappers.
    unsafe fn add_to(self, list: &mut Vec<Item>, count: u32, is_update: bool) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let mut add = |component: Component| {
                if !is_update {
                    return component.map(list);
                }
                component.update(list);
                Ok(())
            };
            let mappers = items(self.mappers, count);
            for (index, whole) in self.components(count).enumerate() {
                match mappers.get(index) {
                    Some(Some(mapper)) if !whole.has(LITERAL | PRIVATE | ATTACH) => {
                        let mut parts = Vec::new();
                        mapper(
                            &mut parts,
                            whole.base,
                            whole.start,
                            whole.size,
                            whole.kind,
                            0,
                        );
                        parts.into_iter().try_for_each(&mut add)?;
                    }
                    _ => add(whole)?,
                }
            }
        }
        Ok(())
    }

    /// The items of a region, and how many of them are its kernel's parameters.
    pub unsafe fn of_region(self, count: u32) -> Result<(Vec<Item>, u32)> {
        let mut list = Vec::with_capacity(1 + 2 * count as usize);
        // The place of the launch environment, which only a GPU fills in.
        list.push(item(0, 0, Role::Value));
        // SAFETY: passed on from the caller.
        unsafe {
            let parameters = self.components(count).filter(|each| each.has(PARAMETER));
            list.extend(parameters.map(|parameter| parameter.address()));
            let parameters = list.len() as u32;
            self.add_to(&mut list, count, false)?;
            Ok((list, parameters))
        }
    }

    /// The items of any other construct.
    pub unsafe fn of_directive(self, count: u32, is_update: bool) -> Result<Vec<Item>> {
        // SAFETY: passed on from the caller.
        unsafe {
            let questions = self.components(count).filter(|each| each.has(ANSWER));
            let mut list = questions.map(|question| question.address()).collect();
            self.add_to(&mut list, count, is_update)?;
            Ok(list)
        }
    }

    /// Gives `use_device_ptr` and `use_device_addr` their answers, from the addresses of the items.
    pub unsafe fn answer(self, count: u32, addresses: &[usize]) {
        // SAFETY: passed on from the caller.
        let all = unsafe { self.components(count) }.enumerate();
        for ((index, _), &address) in all.filter(|(_, each)| each.has(ANSWER)).zip(addresses) {
            // SAFETY: by the ABI, the bases can be written.
            unsafe { self.bases.add(index).write(address) };
        }
    }
}

entry_points!(
    fn __tgt_mapper_num_components(parts: &mut Vec<Component>) -> usize {
        parts.len()
    }

    fn __tgt_push_mapper_component(
        parts: &mut Vec<Component>,
        base: usize,
        start: usize,
        size: usize,
        kind: u64,
    ) {
        parts.push(Component {
            base,
            start,
            size,
            kind,
        });
    }
);
