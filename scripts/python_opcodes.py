#!/usr/bin/env python3
"""Print this interpreter's entry for crates/onward-stacks/src/python/opcodes.rs.

Run it with each new release of CPython. That file says what the letters mean.
"""

from __future__ import annotations

import dis
import opcode
import re
import sys

# The first pattern that matches the whole of an opcode's name gives its letter.
LETTERS = {
    "EXTENDED_ARG": "x",
    "LOAD_GLOBAL": "g",
    "LOAD_NAME": "n",
    "LOAD_FAST(_CHECK|_BORROW)?": "f",
    "LOAD_FAST(_BORROW)?_LOAD_FAST(_BORROW)?": "F",
    "LOAD_DEREF": "d",
    "LOAD_(ATTR|METHOD)": "a",
    "LOAD_CONST": "k",
    "STORE_FAST": "s",
    "STORE_FAST_STORE_FAST": "S",
    "STORE_FAST_LOAD_FAST": "L",
    "STORE_DEREF": "D",
    "STORE_(GLOBAL|NAME)": "G",
    "STORE_ATTR": "A",
    "(STORE|DELETE)_(SUBSCR|SLICE)": "I",
    "CALL(_KW|_METHOD|_FUNCTION(_KW|_EX)?)?": "c",
    "POP_TOP": "p",
    "FOR_ITER|GET_ANEXT": "i",
    "SEND": "w",
    "YIELD_FROM": "W",
    "RETURN_(VALUE|CONST)": "r",
    "RAISE_VARARGS": "R",
    "RERAISE": "e",
    "SETUP_(FINALLY|WITH|ASYNC_WITH)": "h",
    "YIELD_VALUE": "y",
    "JUMP_FORWARD": "j",
    "JUMP_BACKWARD(_NO_INTERRUPT)?": "b",
    "JUMP_ABSOLUTE": "J",
    "POP_JUMP_BACKWARD_.*": "<",
}

# The same for what an opcode does to the value stack.
EFFECTS = {
    "NOP|NOT_TAKEN|RESUME|PRECALL|PUSH_NULL|EXTENDED_ARG|MAKE_CELL|COPY_FREE_VARS|TO_BOOL": "-",
    "JUMP_(FORWARD|BACKWARD|BACKWARD_NO_INTERRUPT|ABSOLUTE)|SETUP_FINALLY|POP_BLOCK": "-",
    "LOAD_(GLOBAL|NAME|DEREF|ATTR|METHOD|CONST)|LOAD_FAST(_CHECK|_BORROW|.*_LOAD_FAST.*)?": "-",
    "STORE_(FAST.*|DEREF|GLOBAL|NAME|ATTR)|POP_TOP": "-",
    "LOAD_SMALL_INT": "m",
    "LOAD_COMMON_CONSTANT": "M",
    "UNARY_NOT": "!",
    "UNARY_.*|FORMAT_SIMPLE|CONVERT_VALUE": "1",
    "BINARY_SLICE": "3",
    "(BINARY|INPLACE)_.*|CONTAINS_OP|FORMAT_WITH_SPEC": "2",
    "FORMAT_VALUE": "v",
    "BUILD_(TUPLE|LIST|SET|STRING|SLICE)": "n",
    "COMPARE_OP": "<",
    "IS_OP": "i",
    "DUP_TOP": "d",
    "COPY": "y",
    "SWAP": "s",
    "ROT_TWO": "r",
    "ROT_THREE": "R",
    "POP_JUMP_.*IF_TRUE": "t",
    "POP_JUMP_.*IF_FALSE": "f",
    "POP_JUMP_.*IF_NONE": "o",
    "POP_JUMP_.*IF_NOT_NONE": "O",
    "JUMP_IF_TRUE_OR_POP": "T",
    "JUMP_IF_FALSE_OR_POP": "F",
    "CALL(_METHOD|_FUNCTION)?": "c",
    "CALL(_FUNCTION)?_KW": "k",
    "KW_NAMES": "w",
    "RETURN_VALUE": "e",
    "RETURN_CONST": "E",
}


def plain_names() -> dict[int, str]:
    """The name of each opcode, or of the one that it is a specialised or instrumented form of."""
    names = {number: name for name, number in dis.opmap.items()}
    families = getattr(opcode, "_specializations", {})
    for name, number in getattr(dis, "_all_opmap", {}).items():
        names[number] = next((plain for plain in families if name in families[plain]), name)
    return {number: name.removeprefix("INSTRUMENTED_") for number, name in names.items()}


def letter(name: str | None) -> str:
    if name not in dis.opmap or name == "ENTER_EXECUTOR":
        return "!"
    for pattern, found in LETTERS.items():
        if re.fullmatch(pattern, name):
            return found
    if dis.opmap[name] in dis.hasjabs:
        return "Q"
    return "?" if "JUMP" in name else "."


def effect(name: str | None) -> str:
    matches = (found for pattern, found in EFFECTS.items() if re.fullmatch(pattern, name or ""))
    return next(matches, ".")


def caches(name: str | None) -> str:
    entries = getattr(opcode, "_inline_cache_entries", {})
    if isinstance(entries, list):
        entries = {name: entries[number] for name, number in dis.opmap.items() if number < 256}
    return f"{entries.get(name, 0):x}"


def main() -> None:
    names = plain_names()
    print(f"    // 3.{sys.version_info.minor}\n    Opcodes {{")
    for field, describe in ("letters", letter), ("effects", effect), ("caches", caches):
        text = "".join(describe(names.get(number)) for number in range(256))
        rows = [text[start : start + 64] for start in range(0, 256, 64)]
        value = "\\\n            ".join(rows) if text.strip("0") else ""
        print(f'        {field}: b"{value}",')
    print("    },")


if __name__ == "__main__":
    main()
