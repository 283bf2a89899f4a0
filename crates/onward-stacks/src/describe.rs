//! Turning addresses into [`Frame`]s.

use crate::directives;
use crate::dwarf::Scope;
use crate::frame::{Detail, Frame, Language, PhysicalFrame, TailCall};
use crate::names::Name;
use crate::origin;
use crate::space::Space;

impl Space<'_> {
    /// The calls in progress on a stack, innermost first, with inlined and tail calls put back.
    pub fn frames(&self, stack: &[PhysicalFrame]) -> Vec<Frame> {
        self.calls(stack, Detail::Lines)
    }

    /// Like [`Space::frames`], but from the symbol tables alone. It has no lines and no inlined
    /// calls, and costs little however large the debug information is.
    pub fn symbols(&self, stack: &[PhysicalFrame]) -> Vec<Frame> {
        self.calls(stack, Detail::Symbols)
    }

    /// The function that contains the instruction at `address`, after the calls inlined there.
    pub fn frames_at(&self, address: u64) -> Vec<Frame> {
        self.calls_at(address, Detail::Lines)
    }

    /// The function that a call of `address` enters, from the symbol tables alone. One that is
    /// imported through the linker's `slot` has only its name, and is not the user's.
    pub fn called_function(&self, address: u64, slot: Option<u64>) -> Frame {
        let frame = self.calls_at(address, Detail::Symbols).remove(0);
        let imported = slot.and_then(|slot| {
            let image = self.image_at(slot)?;
            image.module.symbol_for_slot(image.in_file(slot))
        });
        match imported {
            Some(symbol) if !(frame.user && frame.symbol.as_deref() == Some(symbol)) => Frame {
                function: Some(Name::parse(symbol, Language::Unknown).text),
                ..Frame::default()
            },
            _ => frame,
        }
    }

    fn calls(&self, stack: &[PhysicalFrame], detail: Detail) -> Vec<Frame> {
        let mut all = Vec::new();
        for (depth, physical) in stack.iter().enumerate() {
            let mut frames = self.calls_at(physical.address(), detail);
            if detail == Detail::Lines
                && all.last().is_some_and(directives::starts_construct)
                && let Some(directive) = self.directive_called(physical)
            {
                directives::move_to(directive, &mut frames);
            }
            if physical.signal {
                frames.iter_mut().for_each(|frame| frame.signal = true);
            } else {
                for call in self.tail_calls(physical, &stack[depth + 1..], detail) {
                    self.add_tail_call(call, detail, &mut frames);
                }
            }
            all.extend(frames.into_iter().map(|frame| Frame { depth, ..frame }));
        }
        origin::disown_generated_main(&mut all);
        all
    }

    fn calls_at(&self, address: u64, detail: Detail) -> Vec<Frame> {
        let mut cache = self.described.borrow_mut();
        let frames = cache.entry((address, detail));
        frames
            .or_insert_with(|| self.describe(address, detail))
            .clone()
    }

    /// Appends the frames of `call`. They have a line only if all its jumps are on the same one.
    fn add_tail_call(&self, call: TailCall, detail: Detail, frames: &mut Vec<Frame>) {
        let lines = |jump: &u64| {
            Vec::from_iter(self.calls_at(*jump, detail).iter().map(|frame| frame.line))
        };
        let mut added = match &call.jumps[..] {
            [first, others @ ..] if others.iter().all(|other| lines(other) == lines(first)) => {
                self.calls_at(*first, detail)
            }
            _ => {
                let function = self.calls_at(call.function, detail).pop();
                Vec::from_iter(function.map(|frame| Frame {
                    line: None,
                    ..frame
                }))
            }
        };
        if detail == Detail::Lines
            && frames.last().is_some_and(directives::starts_construct)
            && let Some(directive) = self.directive_jumped_to(&call)
        {
            directives::move_to(directive, &mut added);
        }
        // A jump to a cold or partly inlined piece of the same function is no call.
        let name = |frames: &[Frame]| frames.last().and_then(|frame| frame.function.clone());
        if name(&added).is_some() && name(&added) != name(frames) {
            added.iter_mut().for_each(|frame| frame.tail_call = true);
            frames.append(&mut added);
        }
    }

    /// The frames at `address`, innermost first. There is at least one, however little is known.
    fn describe(&self, address: u64, detail: Detail) -> Vec<Frame> {
        let (Some(mapping), Some(image)) = (self.code_mapping(address), self.image_at(address))
        else {
            let path = self
                .code_mapping(address)
                .map(|mapping| mapping.file_path());
            return vec![Frame {
                module: path.filter(|path| !path.is_empty()).map(str::to_owned),
                offset: address,
                ..Frame::default()
            }];
        };
        let offset = image.in_file(address);
        let symbol = self
            .symbol_at(address)
            .map(|symbol| symbol.name().into_owned());
        let info = (detail == Detail::Lines)
            .then(|| image.module.debug_info(self.target))
            .flatten();
        let mut scopes = info
            .map(|info| info.scopes(offset, self.target))
            .unwrap_or_default();
        if scopes.is_empty() {
            scopes.push(Scope::default());
        }
        let outermost = scopes.len() - 1;
        let frames = scopes.into_iter().enumerate().map(|(index, scope)| {
            let symbol = symbol.clone().filter(|_| index == outermost);
            let from_symbol = || Some(Name::parse(symbol.as_ref()?, scope.language));
            let name = scope.name().or_else(from_symbol);
            let mut frame = Frame {
                language: match (scope.language, &name) {
                    (Language::Unknown, Some(name)) => name.language,
                    (language, _) => language,
                },
                outlined: name.as_ref().is_some_and(|name| name.outlined),
                function: name.map(|name| name.text),
                symbol,
                file: scope.file,
                line: scope.line,
                module: Some(mapping.file_path().to_owned()),
                offset,
                inlined: index != outermost,
                ..Frame::default()
            };
            frame.user = origin::is_users(&frame)
                && frame
                    .module_name()
                    .is_none_or(|file| (self.modules.role_of)(file) == origin::Role::Program)
                && !origin::is_packaged(&frame, |path| self.target.open(path).is_some());
            frame
        });
        frames.collect()
    }
}
