"""The program that plays a tape: which versions of the operations it holds, and its build."""

from collections.abc import Set
from typing import NamedTuple, cast

import numpy as np
import pyopencl as cl

from aceformer.compute.opencl.mixed.local import local_size, local_stride
from aceformer.compute.opencl.operations import SHORT_FILES, TENSOR_KINDS, WORDS, files, signatures
from aceformer.compute.opencl.runtime import Runtime
from aceformer.compute.opencl.tape import Instruction, Region, Tape, View
from aceformer.compute.opencl.tuning import Tuning

USUAL_HEAD_SIZES = {1, 2, 4, 8}
REGISTERS = 128  # of a work-item: an NVIDIA compute unit has as many for 512 of them
MOST_UNROLLED = 32  # instructions that are slow to compile
OF_THE_DATA = {"ring"}  # parameters that stay on the tape, or each length of file would need a program


class Unrolled(NamedTuple):
    """What a program for one tape alone has compiled in, as kernels/tape.cl describes."""

    words: np.ndarray
    shared: int
    slot_size: int
    team_size: int
    local: Set[Region]


def is_worth_unrolling(tape: Tape, instructions: list[Instruction]) -> bool:
    """Mixed precision's layers and a forecast's operations are so short that reading the tape is a fifth of them."""
    short = signatures(among=SHORT_FILES)
    is_quick = len(tape.copied) > 0 or not tape.training
    slow_ones = sum(instruction.operation not in short for instruction in instructions)
    return tape.tuning.product == "nvidia" and is_quick and slow_ones <= MOST_UNROLLED


def build_program(
    runtime: Runtime, tuning: Tuning, instructions: list[Instruction], known: Unrolled | None = None
) -> tuple[cl.Program, list[int]]:
    """The program, and the number in it of each instruction's version.

    A specialised program holds only what these instructions need. The other kind serves most networks.
    In mixed precision, where addresses and masks would be half of the work, the shapes are compiled in as well.
    """
    mixed = any(instruction.operation in signatures(among="mixed") for instruction in instructions)
    shaped = signatures(among=SHORT_FILES) if mixed else {}
    calls = [_call(each, tuning.specialised, each.operation in shaped) for each in instructions]
    head_sizes = USUAL_HEAD_SIZES | {cast(int, i.arguments["d"]) for i in instructions if "d" in i.arguments}
    usual = (Instruction(name, {"d": d}) for name in signatures(tuning.product) for d in head_sizes)
    versions = sorted(set(calls if tuning.specialised else map(_call, usual)))
    if known:
        lines = zip(instructions, known.words, strict=False)
        calls = versions = [_unrolled_call(instruction, words, known.local) for instruction, words in lines]
    defines = _unrolled_defines(known, tuning, len(instructions)) | {
        "GPU": tuning.gpu,
        "REAL_GPU": tuning.real_gpu,
        "NVIDIA": tuning.product == "nvidia",
        "WIDE": tuning.wide,
        "LANES": 1 if tuning.gpu else tuning.wide,
        "TILE_ROWS": 8 if tuning.wide == 16 else 4,  # AVX-512 has 32 registers, the narrower sets 16
        "GROUP": tuning.group,
        "SMALL_GROUP": tuning.small_group,
        "WORDS": WORDS,
        "PAIRED": tuning.paired,
        "MAX_HEAD_SIZE": max(head_sizes),
        "VERSIONS(apply)": " ".join(f"apply({number}, {call})" for number, call in enumerate(versions)),
    }
    options = ["-cl-denorms-are-zero"] + [f"-cl-nv-maxrregcount={REGISTERS}"] * tuning.paired
    program = runtime.program(files(tuning.product), defines, options)
    return program, list(map(versions.index, calls))


def _unrolled_defines(known: Unrolled | None, tuning: Tuning, count: int) -> dict[str, object]:
    if known is None:
        return {"UNROLLED": False, "TEAM_FLOATS": 0, "GROUP_FLOATS": 0}
    floats = max(map(local_size, known.local), default=0)
    return {
        "UNROLLED": True,
        "TEAM_FLOATS": floats,
        "GROUP_FLOATS": floats and floats * (tuning.group // known.team_size),
        "TAPE(apply)": " ".join(f"apply({number}, {known.words[number, 0, 1]})" for number in range(count)),
        "SHARED": known.shared,
        "SLOT_SIZE": known.slot_size,
        "TEAM_SIZE": known.team_size,
    }


def _call(instruction: Instruction, specialised: bool = False, shaped: bool = False) -> str:
    """The C that calls its operation. Each argument is compiled in, or else read from the tape."""
    arguments = []
    for word, (name, kind) in enumerate(signatures()[instruction.operation].items(), start=1):
        value = instruction.arguments.get(name)
        compiled_in = kind.startswith("const") or (specialised and (value is None or kind == "Choice"))
        if kind in TENSOR_KINDS:
            read = f"decode(words[{word}], slot)"
            if shaped and isinstance(value, View):
                read = f"shaped({read}, {value.rows}, {value.length}, {value.region.stride})"
            arguments.append("ABSENT" if compiled_in else read)
        else:
            read = f"as_float(words[{word}].x)" if kind == "float" else f"words[{word}].x"
            is_shape = kind == "int" and name not in OF_THE_DATA
            arguments.append(str(value or 0) if compiled_in or (shaped and is_shape) else read)
    return f"{instruction.operation}(team, {', '.join(arguments)})"


def _unrolled_call(instruction: Instruction, words: np.ndarray, local: Set[Region]) -> str:
    """The same with its `words` compiled in. Floats stay on the tape, or each size of batch would need a program."""
    arguments = []
    for word, (name, kind) in enumerate(signatures()[instruction.operation].items(), start=1):
        x = instruction.arguments.get(name)
        if isinstance(x, View):
            read = f"decode((int4){tuple(words[word].tolist())}, slot)"
            arguments.append(f"kept_locally(team, {read}, {local_stride(x.region)})" if x.region in local else read)
        elif kind in TENSOR_KINDS:
            arguments.append("ABSENT")
        elif kind == "float":
            arguments.append(f"as_float(words[{word}].x)")
        else:
            arguments.append(f"words[{word}].x" if name in OF_THE_DATA else str(words[word, 0]))
    return f"{instruction.operation}(team, {', '.join(arguments)})"
