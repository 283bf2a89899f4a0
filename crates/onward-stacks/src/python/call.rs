//! One call of Python code: where it stands, and its variables.

use super::blocks;
use super::code::{Code, Variable};
use super::interpreter::Python;
use super::object::{BODY, Object};
use crate::frame::{Frame, Language};

/// The frame's count of blocks, and the blocks, as offsets from its last instruction, up to 3.10.
const BLOCK_COUNT: u64 = 8;
const BLOCKS: u64 = 16;

/// The compiler refuses more nested blocks than this. Each has a kind, a handler and a stack depth.
const MOST_BLOCKS: u64 = 20;
const BLOCK_SIZE: u64 = 12;

/// How much of a value stack is read: each of those blocks keeps up to three values there.
const MOST_OPERANDS: u64 = 3 * MOST_BLOCKS;

/// The first entry in the array of the threads' copies of some bytecode.
const COPIES: u64 = 8;

/// A call in a thread's stack, or that of a suspended coroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    address: u64,
    pub(super) code: Code<'a>,
}

impl Python<'_> {
    /// The line of a call that has since returned, if it was the program's own. `code` and
    /// `instruction` are the words that its frame had for those.
    pub fn users_line(&self, code: u64, instruction: u64) -> Option<Frame> {
        // A frame's references may be tagged, and objects are aligned.
        let code = Code(self.object(code & !7));
        let call = Call { address: 0, code };
        (code.0.is_exactly(&["code"]) && call.is_users()).then_some(())?;
        let offset = match self.minor {
            ..10 => Some(instruction & u64::from(u32::MAX)),
            10 => Some(2 * (instruction & u64::from(u32::MAX))),
            _ => instruction.checked_sub(code.0.place(self.layout.code_instructions)),
        };
        Some(Frame {
            function: code.qualified_name().or_else(|| code.name()),
            file: code.file(),
            line: offset.and_then(|offset| code.line(offset)),
            user: true,
            language: Language::Python,
            ..Frame::default()
        })
    }
}

impl<'a> Call<'a> {
    /// The call whose frame is at `address`, unless that only serves the interpreter.
    pub(super) fn at(python: &'a Python<'a>, address: u64) -> Option<Self> {
        let code = Code(python.reference(address, python.layout.frame_code)?);
        (code.0.is_exactly(&["code"]) && !code.is_stub()).then_some(Self { address, code })
    }

    /// Where its frame is. A later call may get the same address.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Where its code object is, which all calls of the function share.
    pub fn code_address(&self) -> u64 {
        self.code.0.address()
    }

    /// The offset in its bytecode of the instruction in progress.
    pub fn instruction(&self) -> u64 {
        self.offset().unwrap_or(0)
    }

    /// The function's plain name, such as `get` or `<module>`.
    pub fn function(&self) -> String {
        self.code.name().unwrap_or_default()
    }

    /// The path of its source, or a name such as `<string>`.
    pub fn file(&self) -> String {
        self.code.file().unwrap_or_default()
    }

    /// Whether this is the program's own code, and not the standard library or a package.
    pub fn is_users(&self) -> bool {
        self.code.is_users()
    }

    /// Its line and its qualified name, such as `Queue.get`. This costs more than the rest.
    pub fn frame(&self) -> Frame {
        let name = (self.code.qualified_name())
            .or_else(|| self.method_name())
            .or_else(|| self.code.name());
        let line = match self.offset() {
            Some(offset) => self.code.line(offset),
            None => self.code.first_line(),
        };
        Frame {
            function: name.map(|name| name.replace("<locals>.", "")),
            file: self.source_file(),
            line,
            user: self.is_users(),
            language: Language::Python,
            ..Frame::default()
        }
    }

    /// cloudpickle, which joblib and Dask use, hides the file of a function that it sends to a
    /// worker, but sends its module's `__file__` along.
    fn source_file(&self) -> Option<String> {
        let file = self.code.file()?;
        let original = (file == "<dynamic-code>").then(|| self.global("__file__")?.as_str());
        Some(original.flatten().unwrap_or(file))
    }

    /// The value of an argument, a local variable or one of an enclosing function.
    pub fn local(&self, name: &str) -> Option<Object<'a>> {
        (self.code.variables().iter().zip(0..))
            .filter(|(variable, _)| variable.name.is_str(name))
            .find_map(|(variable, slot)| self.value(variable, slot))
    }

    /// All those that have a value, arguments first. A module's code has only globals.
    pub fn locals(&self) -> Vec<(String, Object<'a>)> {
        (self.code.variables().iter().zip(0..))
            .filter_map(|(variable, slot)| {
                Some((variable.name.as_str()?, self.value(variable, slot)?))
            })
            // The compiler calls the argument of a comprehension `.0`.
            .filter(|(name, _)| !name.starts_with('.'))
            .collect()
    }

    /// Whether other code can assign to the variable `name`: it is a global, or is in a cell.
    pub fn is_shared(&self, name: &str) -> bool {
        let variables = self.code.variables();
        let own = variables.iter().find(|variable| variable.name.is_str(name));
        own.is_none_or(|variable| variable.is_cell)
    }

    /// The value of a variable of its module.
    pub fn global(&self, name: &str) -> Option<Object<'a>> {
        self.globals()?.get(name)
    }

    /// The names of the globals and attributes that its code uses.
    pub fn names(&self) -> Vec<String> {
        self.code.names().collect()
    }

    /// The context managers whose `with` or `async with` block it is inside, outermost first, each
    /// with the line of that statement. One that is being entered or left is not among them.
    pub fn held(&self) -> Vec<(Object<'a>, u32)> {
        let blocks = match self.python().minor {
            ..11 => self.stacked_blocks(),
            _ => (self.code.exception_table().zip(self.offset()))
                .map(|(table, offset)| blocks::around(&table, offset)),
        };
        (blocks.into_iter().flatten())
            .filter_map(|block| Some((self.manager(block.depth)?, self.code.line(block.offset)?)))
            .collect()
    }

    /// What lies on its value stack, such as the iterators of its `for` loops, followed by objects
    /// that once did and may be gone.
    pub fn operands(&self) -> Vec<Object<'a>> {
        let first = self.code.variable_count().unwrap_or(0);
        let size = self.code.stack_size().unwrap_or(0).min(MOST_OPERANDS);
        Vec::from_iter((first..first.saturating_add(size)).filter_map(|index| self.slot(index)))
    }

    pub(super) fn python(&self) -> &'a Python<'a> {
        self.code.0.python
    }

    pub(super) fn globals(&self) -> Option<Object<'a>> {
        let python = self.python();
        python.reference(self.address, python.layout.frame_globals)
    }

    /// The frame's slots: the variables, and then the value stack. Those above the top of the stack
    /// keep pointers to objects that may be gone.
    pub(super) fn slot(&self, index: u64) -> Option<Object<'a>> {
        let python = self.python();
        python.reference(self.address, python.layout.frame_slots + 8 * index)
    }

    /// As [`Call::instruction`], but nothing before the first.
    pub(super) fn offset(&self) -> Option<u64> {
        let (python, layout) = (self.python(), &self.python().layout);
        if python.minor < 11 {
            let index = python.field(self.address, layout.frame_instruction, 4)? as i32;
            return Some(u64::try_from(index).ok()? * if python.minor == 10 { 2 } else { 1 });
        }
        let start = match layout.frame_copy {
            None => self.code.0.place(layout.code_instructions),
            Some(copy) => {
                let entry = COPIES + 8 * python.field(self.address, copy, 4)?;
                python.pointer(self.code.0.pointer(layout.code_copies)?, entry)?
            }
        };
        (python.pointer(self.address, layout.frame_instruction)?).checked_sub(start)
    }

    fn value(&self, variable: &Variable, slot: u64) -> Option<Object<'a>> {
        let value = self.slot(slot)?;
        // From 3.11 an argument is moved into its cell by the first instructions.
        match variable.is_cell && value.is_exactly(&["cell"]) {
            true => value.reference(BODY),
            false => Some(value),
        }
    }

    /// The `with` blocks on the stack of blocks that a frame has up to 3.10.
    fn stacked_blocks(&self) -> Option<Vec<blocks::With>> {
        let python = self.python();
        let field =
            |offset| python.field(self.address, python.layout.frame_instruction + offset, 4);
        let handlers = (0..field(BLOCK_COUNT)?.min(MOST_BLOCKS))
            .map(|index| BLOCKS + index * BLOCK_SIZE)
            .filter(|&block| field(block) == Some(blocks::SETUP_FINALLY))
            .filter_map(|block| Some((field(block + 4)?, field(block + 8)?)));
        let handlers = Some(Vec::from_iter(handlers)).filter(|handlers| !handlers.is_empty())?;
        let bytecode = self.code.bytecode()?;
        Some(blocks::among(&bytecode, python.minor, &handlers))
    }

    /// The manager of the block that began with `depth` values on the stack. The last of them is
    /// its bound `__exit__` or, from 3.14, the last two are that function and its `self`.
    fn manager(&self, depth: u64) -> Option<Object<'a>> {
        let last = self.code.variable_count()? + depth.checked_sub(1)?;
        match (self.python().minor, self.slot(last)) {
            (..14, method) => method?.bound_self(),
            (_, None) => self.slot(last.checked_sub(1)?)?.bound_self(),
            (_, manager) => manager,
        }
    }
}
