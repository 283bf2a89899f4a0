//! One function of PTX, as GCC writes it: an instruction to a line.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

/// An instruction. A label, a directive, a brace or a comment has an empty opcode.
#[derive(Default)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    pub label: Option<&'a str>,
    /// Such as `@ ! %r5`, or nothing.
    pub guard: &'a str,
    pub opcode: &'a str,
    pub operands: Vec<&'a str>,
}

/// The block in which GCC passes arguments, calls a function and takes its result.
pub(super) struct Call<'a> {
    pub block: RangeInclusive<usize>,
    /// The line of the `call` itself.
    pub at: usize,
    /// A register, if the call is indirect.
    pub callee: &'a str,
    pub arguments: Vec<&'a str>,
    pub result: Option<&'a str>,
}

/// A function's header, its opening brace, its body and its closing brace.
pub(super) struct Function<'a> {
    pub lines: Vec<Line<'a>>,
    labels: HashMap<&'a str, usize>,
    writers: HashMap<&'a str, Vec<usize>>,
    readers: HashMap<&'a str, Vec<usize>>,
}

/// The line of a function's opening brace, after which declarations may be put.
pub(super) const OPENING: usize = 1;

/// The registers that an operand or a guard mentions. `%r5.x` counts as `%r5`.
fn registers(text: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '%' | '_');
    text.split(move |c| !is_in_name(c))
        .filter(|word| word.starts_with('%'))
}

/// Splits at the commas that are outside brackets.
fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '(' | '{')) - i32::from(matches!(c, ')' | '}'));
        c == ',' && depth == 0
    };
    let operands = text.split(is_separator).map(str::trim);
    operands.filter(|operand| !operand.is_empty()).collect()
}

/// The register and the offset of an address such as `[%r5+-8]`.
pub(super) fn split_address(address: &str) -> Option<(&str, i64)> {
    let inside = address.strip_prefix('[')?.strip_suffix(']')?;
    let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
    Some((base.trim(), offset.trim().parse().ok()?))
}

impl<'a> Line<'a> {
    /// Gives `None` for what only inline assembly has, such as two statements on a line.
    fn parse(text: &'a str) -> Option<Self> {
        let code = text.split("//").next()?.trim();
        let (statement, rest) = code.split_once(';').unwrap_or((code, ""));
        if !rest.is_empty() {
            return None;
        }
        if matches!(code, "" | "{" | "}") || code.starts_with('.') || code.ends_with(':') {
            return Some(Self {
                text,
                label: code.strip_suffix(':'),
                ..Self::default()
            });
        }
        let guard_end = match statement.starts_with('@') {
            true => statement.find('%').and_then(|start| {
                let length = statement[start..].find(char::is_whitespace)?;
                Some(start + length)
            })?,
            false => 0,
        };
        let (guard, instruction) = statement.split_at(guard_end);
        let instruction = instruction.trim_start();
        let (opcode, operands) = instruction
            .split_once(char::is_whitespace)
            .unwrap_or((instruction, ""));
        (code.ends_with(';') && opcode.starts_with(char::is_alphabetic)).then(|| Self {
            text,
            label: None,
            guard,
            opcode,
            operands: split_operands(operands),
        })
    }

    /// The opcode without its modifiers.
    pub fn name(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The last modifier, which is the type of the operands.
    pub fn suffix(&self) -> &'a str {
        self.opcode.rsplit('.').next().unwrap_or_default()
    }

    /// An operand, or nothing.
    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).copied().unwrap_or_default()
    }

    /// The other of the first two sources.
    pub fn source_besides(&self, one: &str) -> Option<&'a str> {
        match [self.operand(1), self.operand(2)] {
            [first, other] | [other, first] if first == one => Some(other),
            _ => None,
        }
    }

    /// Gives `true` for a comparison that is `low < high`, and `false` for its negation.
    pub fn tests_less(&self, low: &str, high: &str) -> Option<bool> {
        let (relation, _) = self.opcode.strip_prefix("setp.")?.rsplit_once('.')?;
        let is_in_order = self.operand(1) == low;
        match (relation, is_in_order) {
            _ if self.source_besides(low) != Some(high) => None,
            ("lt", true) | ("gt", false) => Some(true),
            ("ge", true) | ("le", false) => Some(false),
            _ => None,
        }
    }

    pub fn is_instruction(&self) -> bool {
        !self.opcode.is_empty()
    }

    fn has_destination(&self) -> bool {
        !self.operand(0).starts_with('[') && !matches!(self.name(), "bar" | "barrier" | "call")
    }

    pub fn written(&self) -> impl Iterator<Item = &'a str> {
        let destination = self.operands.iter().take(self.has_destination().into());
        destination.flat_map(|operand| registers(operand))
    }

    pub fn read(&self) -> impl Iterator<Item = &'a str> {
        let sources = self.operands.iter().skip(self.has_destination().into());
        registers(self.guard).chain(sources.flat_map(|operand| registers(operand)))
    }
}

impl<'a> Function<'a> {
    /// Gives `None` unless every line and every branch is understood.
    pub fn parse(text: &'a str) -> Option<Self> {
        let lines: Vec<_> = text.lines().map(Line::parse).collect::<Option<_>>()?;
        let mut function = Self {
            lines: Vec::new(),
            labels: HashMap::new(),
            writers: HashMap::new(),
            readers: HashMap::new(),
        };
        for (at, line) in lines.iter().enumerate() {
            if let Some(label) = line.label
                && function.labels.insert(label, at).is_some()
            {
                return None;
            }
            for register in line.written() {
                function.writers.entry(register).or_default().push(at);
            }
            for register in line.read() {
                function.readers.entry(register).or_default().push(at);
            }
        }
        let is_followed = |line: &Line<'_>| match line.name() {
            "bra" => function.labels.contains_key(line.operand(0)),
            name => name != "brx",
        };
        let is_whole = lines.len() > OPENING + 1 && lines.iter().all(is_followed);
        is_whole.then_some(Self { lines, ..function })
    }

    /// Its lines, to be edited and joined.
    pub fn draft(&self) -> Vec<String> {
        self.lines.iter().map(|line| line.text.into()).collect()
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &Line<'a>)> {
        let numbered = self.lines.iter().enumerate();
        numbered.filter(|(_, line)| line.is_instruction())
    }

    /// The lines that write a register.
    pub fn writers(&self, register: &str) -> &[usize] {
        self.writers.get(register).map_or(&[], Vec::as_slice)
    }

    /// The lines that read a register, once for each time that they do.
    pub fn readers(&self, register: &str) -> &[usize] {
        self.readers.get(register).map_or(&[], Vec::as_slice)
    }

    pub fn sole_writer(&self, register: &str) -> Option<usize> {
        sole(self.writers(register).iter().copied())
    }

    pub fn sole_reader(&self, register: &str) -> Option<usize> {
        sole(self.readers(register).iter().copied())
    }

    pub fn calls(&self) -> Option<Vec<Call<'a>>> {
        let calls = self
            .instructions()
            .filter(|(_, line)| line.name() == "call");
        calls.map(|(at, _)| self.call(at)).collect()
    }

    fn call(&self, at: usize) -> Option<Call<'a>> {
        let (before, after) = self.lines.split_at(at);
        let start = before.iter().rposition(|line| line.text.trim() == "{")?;
        let end = at + after.iter().position(|line| line.text.trim() == "}")?;
        let with = |prefix| {
            let lines = self.lines[start..end].iter();
            lines.filter(move |line| line.opcode.starts_with(prefix))
        };
        let mut operands = self.lines[at].operands.iter();
        (start > OPENING).then_some(Call {
            block: start..=end,
            at,
            callee: operands.find(|operand| !operand.starts_with('('))?,
            arguments: with("st.param").map(|line| line.operand(1)).collect(),
            result: with("ld.param").map(|line| line.operand(0)).next(),
        })
    }

    /// Where a branch goes if it is taken.
    pub fn target(&self, branch: usize) -> Option<usize> {
        let line = &self.lines[branch];
        (line.name() == "bra").then(|| self.labels[line.operand(0)])
    }

    /// The lines that can run next.
    pub fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        let line = &self.lines[at];
        let leaves =
            line.guard.is_empty() && matches!(line.name(), "bra" | "ret" | "trap" | "exit");
        let next = Some(at + 1).filter(|&next| !leaves && next < self.lines.len());
        next.into_iter().chain(self.target(at))
    }

    /// The lines that can run after `start`, by the steps from line to line that `may_step` allows.
    /// It includes `start` only if that is in a loop.
    pub fn reachable(
        &self,
        start: usize,
        may_step: impl Fn(usize, usize) -> bool,
    ) -> BTreeSet<usize> {
        let (mut seen, mut due) = (BTreeSet::new(), vec![start]);
        while let Some(from) = due.pop() {
            let steps = self.successors(from).filter(|&to| may_step(from, to));
            due.extend(steps.filter(|&to| seen.insert(to)));
        }
        seen
    }

    /// The lines of all the loops that go through `start` by such steps.
    pub fn cycle_through(
        &self,
        start: usize,
        may_step: impl Fn(usize, usize) -> bool,
    ) -> BTreeSet<usize> {
        let mut before = HashMap::<_, Vec<_>>::new();
        for from in self.reachable(start, &may_step) {
            for to in self.successors(from).filter(|&to| may_step(from, to)) {
                before.entry(to).or_default().push(from);
            }
        }
        let (mut cycle, mut due) = (BTreeSet::new(), vec![start]);
        while let Some(to) = due.pop() {
            let steps = before.remove(&to).unwrap_or_default().into_iter();
            due.extend(steps.filter(|&from| cycle.insert(from)));
        }
        cycle
    }

    pub fn is_in_loop(&self, at: usize) -> bool {
        self.reachable(at, |_, _| true).contains(&at)
    }

    /// The next instruction of a name, unless a label or a branch comes first.
    pub fn next_straight(&self, at: usize, name: &str) -> Option<usize> {
        let next = at
            + 1
            + self.lines[at + 1..]
                .iter()
                .position(|line| line.name() == name)?;
        self.is_straight(at, next).then_some(next)
    }

    /// Whether control can neither enter nor leave between two lines.
    pub fn is_straight(&self, from: usize, to: usize) -> bool {
        let is_plain = |line: &Line<'_>| line.name() != "bra" && line.label.is_none();
        from <= to && self.lines[from..to].iter().all(is_plain)
    }
}

impl Call<'_> {
    /// Puts `code` in the place of the whole block.
    pub fn replace(&self, draft: &mut [String], code: String) {
        draft[self.block.clone()].fill(String::new());
        draft[self.at] = code;
    }

    /// Has it call a function with the same parameters.
    pub fn redirect(&self, function: &Function<'_>, draft: &mut [String], callee: &str) {
        let line = &function.lines[self.at];
        let rename = |&operand| {
            if operand == self.callee {
                callee
            } else {
                operand
            }
        };
        let operands: Vec<_> = line.operands.iter().map(rename).collect();
        draft[self.at] = format!("{} {} {};", line.guard, line.opcode, operands.join(","));
    }
}

/// The item, if there is exactly one.
pub(super) fn sole<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
