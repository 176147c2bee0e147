"""Cuts the playing of a tape into launches. Windows resets a GPU that spends two seconds on one."""

from collections.abc import Iterator
from typing import NamedTuple

from aceformer.compute.opencl.assembly import Phase
from aceformer.compute.opencl.tape import Instruction, View

MOST_WORK = 2**27  # multiply-adds for each compute unit: a quarter of a second, were it to manage 1 GFLOP/s
ELEMENT_WORK = 8  # what reading or writing a number counts as


class Piece(NamedTuple):
    """What one launch does, as in kernels/tape.cl."""

    first: int  # instructions
    end: int
    first_sample: int
    end_sample: int
    samples: int  # in all launches together
    slots: int
    team_size: int
    part: int = 0
    parts: int = 1


def multiply_adds(instruction: Instruction) -> int:
    """For one sample, of the products that the maths asks for: no padding, and no score computed again."""
    match instruction.arguments:
        case {"a": View() as a, "y": View() as y}:
            return a.rows * a.length * y.length
        case {"dy": View() as dy, "dw": View() as dw}:
            return dw.rows * dw.length * (16 * dy.rows if "weight_gradient" in instruction.operation else dy.length)
        case {"weights": View() as weights, "length": int(positions)}:
            return 2 * weights.rows * weights.length * positions
        case {"weights": View() as weights}:
            products = 4 if "hidden_weights" in instruction.arguments else 2  # for each word, which holds two weights
            x = instruction.reads[0]
            positions = 16 * x.rows if instruction.arguments.get("from_stash") else x.length
            return products * weights.rows * weights.length * positions
        case {"length": int(keys), "d": int(d), "lse": View() as lse}:
            return 2 * d * lse.rows * lse.length * keys
        case {"q": View() as q, "samples": int(samples)}:
            return q.rows * q.length * samples
        case {"q": View() as q, "k": View() as k, "selected": View() | None as selected}:
            return 2 * q.rows * (selected or q).length * k.length
        case {"q": View() as q, "k": View() as k}:  # lined up
            return (4 if "dy" in instruction.arguments else 2) * q.rows * q.length * k.length
        case {"scores": View() as scores, "block": int(block)}:
            return scores.rows * scores.length * min(block, scores.length)
    return 0


def work_of(phase: Phase) -> int:
    """Roughly, in multiply-adds for one sample."""
    elements = sum(x.rows * x.length for instruction in phase for x in instruction.reads + instruction.writes)
    return sum(map(multiply_adds, phase)) + ELEMENT_WORK * elements


def cut(whole: Piece, phases: list[tuple[int, int]], most: float, apart: bool) -> Iterator[Piece]:
    """Pieces in which no team does more than `most` work. Each phase is given by its instructions' count and its work.

    It cuts between samples if that is enough, else between phases, else within one. `apart` ends one at every phase.
    """
    stretches: list[tuple[int, int, int]] = []  # first, end, work
    first = whole.first
    for count, work in phases:
        if stretches and not apart and stretches[-1][2] + work <= most:
            stretches[-1] = stretches[-1][0], first + count, stretches[-1][2] + work
        else:
            stretches.append((first, first + count, work))
        first += count
    # A slot holds one sample at a time, so a tape that is cut must be played to its end before the next ones.
    step = whole.slots * (max(1, int(most // stretches[0][2])) if len(stretches) == 1 else 1)
    for sample in range(whole.first_sample, whole.end_sample, step):
        samples = whole._replace(first_sample=sample, end_sample=min(sample + step, whole.end_sample))
        for first, end, work in stretches:
            parts = -int(-work // most)
            yield from (samples._replace(first=first, end=end, part=part, parts=parts) for part in range(parts))
