//! GCC's encoding of data clauses, which OpenMP and OpenACC share.

use onward_offload::{DataRegion, Item, Motion, Role};
use onward_runtime::message;

use crate::items;

/// Three arrays, with an entry for each item.
#[derive(Clone, Copy)]
pub(crate) struct Maps {
    pub count: usize,
    pub addresses: *mut usize,
    pub sizes: *const usize,
    /// The low byte is the kind, and the high one the logarithm of the alignment.
    pub kinds: *const u16,
}

// The bits of the kinds for ordinary data.
const TO: u8 = 0x01;
const FROM: u8 = 0x02;
const ALWAYS: u8 = 0x10;
const IMPLICIT: u8 = 0x60;
/// On `exit data` it means `finalize`, and on `update` that the data must be present.
const FORCE: u8 = 0x80;

const POINTER: u8 = 0x04;
const DEVICE_POINTER: u8 = 0x08;
const PRIVATE: u8 = 0x0c;
const ATTACH: u8 = 0x50;

fn role(kind: u8, is_update: bool) -> Role {
    let motion = Motion {
        to: kind & TO != 0,
        from: kind & FROM != 0,
        ..Motion::default()
    };
    let nothing = Motion::default();
    Role::Data(match kind {
        POINTER => return Role::Pointer { optional: false },
        0x05 => return Role::Descriptor,
        0x06 => Motion {
            present: true,
            ..nothing
        },
        0x07 => Motion {
            finalize: true,
            ..nothing
        },
        DEVICE_POINTER => Motion {
            to: true,
            ..nothing
        },
        // `device_resident`, `link` and `release`.
        0x09 | 0x0a | 0x17 => nothing,
        0x0b => return Role::NoCreate,
        PRIVATE => return Role::Private,
        0x0d => return Role::Value,
        0x0e | 0x10 => {
            return Role::UseDevice {
                optional: kind == 0x10,
            };
        }
        0x0f | 0x1f => {
            return Role::Section {
                finalize: kind == 0x1f,
            };
        }
        // The members of the second come in any order.
        0x1c | 0x5c => return Role::Struct,
        0x1d => return Role::Repoint,
        0x1e => return Role::Pointer { optional: true },
        ATTACH | 0x52 => {
            return Role::Attach {
                optional: kind != ATTACH,
            };
        }
        0x51 | 0xd1 => {
            return Role::Detach {
                finalize: kind & FORCE != 0,
            };
        }
        // `always, present`.
        0x95..=0x97 => Motion {
            always: true,
            present: true,
            ..motion
        },
        _ => match kind & !(TO | FROM) {
            0 => motion,
            ALWAYS => Motion {
                always: true,
                ..motion
            },
            IMPLICIT => Motion {
                implicit: true,
                ..motion
            },
            FORCE => Motion {
                finalize: true,
                present: is_update,
                ..motion
            },
            _ => message::fail(format_args!(
                "the program has a data clause of kind {kind:#04x}, which is newer than Onward"
            )),
        },
    })
}

impl Maps {
    /// # Safety
    ///
    /// The arrays have `count` entries, and outlast `'a`.
    pub unsafe fn arrays<'a>(self) -> (&'a [usize], &'a [usize], &'a [u16]) {
        // SAFETY: passed on from the caller.
        unsafe {
            (
                items(self.addresses, self.count),
                items(self.sizes, self.count),
                items(self.kinds, self.count),
            )
        }
    }

    /// The alignment of an item that the region gets a copy of, if it is one.
    pub fn private_alignment(kind: u16) -> Option<usize> {
        (kind as u8 == PRIVATE).then(|| 1 << (kind >> u8::BITS))
    }

    pub fn is_device_pointer(kind: u16) -> bool {
        kind as u8 == DEVICE_POINTER
    }

    /// From GCC 13, a private Fortran array is its descriptor, its data, and an attachment whose
    /// address is that of the descriptor's entry. If `index` is such an attachment, gives that entry.
    ///
    /// # Safety
    ///
    /// As for [`Maps::arrays`].
    pub unsafe fn holder(self, index: usize) -> Option<usize> {
        // SAFETY: passed on from the caller.
        let (addresses, _, kinds) = unsafe { self.arrays() };
        let entry = addresses[index].checked_sub(self.addresses as usize)? / size_of::<usize>();
        (entry < index && kinds[index] as u8 == ATTACH && kinds[index - 1] as u8 == PRIVATE)
            .then_some(entry)
    }

    /// # Safety
    ///
    /// As for [`Maps::arrays`].
    pub unsafe fn decode(self, is_update: bool) -> Vec<Item> {
        // SAFETY: passed on from the caller.
        let (addresses, sizes, kinds) = unsafe { self.arrays() };
        let decode = |index: usize| {
            let [kind, align] = kinds[index].to_le_bytes();
            // SAFETY: likewise.
            let holder = unsafe { self.holder(index) };
            let role = holder.map_or_else(
                || role(kind, is_update),
                |holder| Role::PrivatePointer { holder },
            );
            Item {
                host: addresses[index],
                size: sizes[index],
                align: 1 << align,
                role,
            }
        };
        let mut items: Vec<_> = (0..self.count).map(decode).collect();
        // Fortran's `deviceptr` names the array, and then the pointer that the region really uses.
        for index in (0..self.count).filter(|&index| kinds[index] as u8 == DEVICE_POINTER) {
            let pointer = items.get_mut(index + 1).filter(|next| {
                // SAFETY: by the ABI, an item of that kind is a pointer.
                kinds[index + 1] as u8 == POINTER
                    && unsafe { (next.host as *const usize).as_ref() } == Some(&addresses[index])
            });
            let is_array = pointer.is_some() || sizes[index] != size_of::<usize>();
            if let Some(pointer) = pointer {
                *pointer = Item {
                    size: size_of::<usize>(),
                    role: role(DEVICE_POINTER, false),
                    ..*pointer
                };
            }
            if is_array {
                items[index].role = Role::Value;
            }
        }
        items
    }

    /// Gives the program the device addresses that its `use_device` clauses ask for.
    ///
    /// # Safety
    ///
    /// `items` are from [`Maps::decode`], and `region` was begun with them.
    pub unsafe fn answer(self, items: &[Item], region: &DataRegion) {
        for (index, (item, &address)) in items.iter().zip(region.addresses()).enumerate() {
            if matches!(item.role, Role::UseDevice { .. }) {
                // SAFETY: by the ABI, the array is writable.
                unsafe { self.addresses.add(index).write(address) };
            }
        }
    }
}
