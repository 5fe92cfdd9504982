"""Element types, under the names that NumPy and PyTorch share."""

from __future__ import annotations

import re
import sys

from . import _native

KNOWN = _native.dtypes()
"""The library's number and the size in bits of each type that has a name."""

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_OTHERS = {
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_TYPESTR_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_STRUCT_KINDS = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQNc", "uint"),
    **dict.fromkeys("efd", "float"),
    **dict.fromkeys(("Zf", "Zd"), "complex"),
}
_NATIVE_ORDER = "@=|" + ("<" if sys.byteorder == "little" else ">!")


def to_typestr(dtype: str) -> str | None:
    for letter, kind in _TYPESTR_KINDS.items():
        if dtype.removeprefix(kind).isdigit():
            return f"<{letter}{KNOWN[dtype][1] // 8}"
    return "|b1" if dtype == "bool" else None


def to_safetensors(dtype: str) -> str:
    """For a type that it lacks, what it would most likely call it."""
    short = dtype.upper().replace("FLOAT", "F").replace("UINT", "U").replace("INT", "I")
    special = {"F8_E4M3FN": "F8_E4M3", "F8_E8M0FNU": "F8_E8M0", "F4_E2M1": "F4"}
    return special.get(short, short.replace("COMPLEX", "C"))


def native(dtype: str) -> str:
    """The name of the same numbers in this machine's byte order, if they have one."""
    name = from_typestr("=" + dtype[1:]) if re.fullmatch(r">[iufc][0-9]+", dtype) else dtype
    return name if name in KNOWN else dtype


# These keep the source's spelling of a type that has no name here, for a message to show.


def from_dlpack(code: int, bits: int, lanes: int) -> str:
    if lanes == 1 and code in _DLPACK_KINDS:
        return f"{_DLPACK_KINDS[code]}{bits}"
    if lanes == 1 and code in _DLPACK_OTHERS:
        return _DLPACK_OTHERS[code]
    return f"DLPack type {code} of {lanes} x {bits} bits"


def from_typestr(typestr: str) -> str:
    kind, size = typestr[1], typestr[2:]
    if kind == "b":
        return "bool"
    if typestr[0] in _NATIVE_ORDER and kind in _TYPESTR_KINDS:
        return f"{_TYPESTR_KINDS[kind]}{8 * int(size)}"
    return typestr


def from_struct(code: str, itemsize: int) -> str:
    native = code.lstrip(_NATIVE_ORDER)
    if native == "?":
        return "bool"
    return f"{_STRUCT_KINDS[native]}{8 * itemsize}" if native in _STRUCT_KINDS else code
