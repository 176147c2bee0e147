"""Reshapes a tape's instructions to keep a device busy."""

from collections.abc import Callable
from dataclasses import replace

from aceformer.compute.opencl.fusion import fuse
from aceformer.compute.opencl.lowering import A_TRANSPOSED, IDENTITY
from aceformer.compute.opencl.tape import Instruction, Tape, round_up

LARGE_TENSOR = 2**15  # floats
TILE = 16, 32  # of a product's result, for one warp
LEAST_SPAN = 32  # of k, in a part of a product
JOINTLY = "weight_gradient_jointly"


def is_large(tape: Tape) -> bool:
    """Whether one sample is worth several of a GPU's work-groups."""
    sizes = (x.rows * x.length for instruction in tape.instructions for x in instruction.writes)
    return tape.tuning.gpu and max(sizes) >= LARGE_TENSOR


def is_from_stashes(instruction: Instruction) -> bool:
    """Those wait for the end of a pass in mixed precision, and have a kernel of their own."""
    return instruction.operation == "weight_gradient"


def schedule(tape: Tape, samples: int, room: int) -> tuple[list[Instruction], list[Instruction]]:
    """The instructions to play, and those for a wider launch after them. Each sample may take `room` floats."""
    instructions, groups = fuse(tape.instructions), tape.tuning.groups
    if not tape.tuning.gpu:
        return instructions, []
    mixed = any(map(is_from_stashes, instructions))
    if mixed or not tape.training:  # all inputs in one phase
        instructions.sort(key=lambda instruction: instruction.operation != "load_input")
    # Training on a large batch has work enough. Inference is cut whatever the batch, or its bits would vary.
    if not tape.training or samples <= 2 * groups:
        instructions = [part for whole in instructions for part in cut_product(tape, whole)]
    if mixed:
        if tape.tuning.paired and _has_few_weights(instructions):
            instructions = [replace(i, operation=JOINTLY) if is_from_stashes(i) else i for i in instructions]
        # The norms' gradients would each hold up a phase. At the end they run side by side.
        return _split(sorted(instructions, key=lambda i: i.operation == "norm_gradients"), is_from_stashes)
    # A small batch leaves compute units idle. They can take the weights' gradients, if every sample keeps a slot.
    regions = {x.region for instruction in instructions for x in instruction.reads + instruction.writes}
    if 2 * samples > groups or is_large(tape) or sum(region.size for region in regions) > room:
        return instructions, []
    return _split(instructions, lambda instruction: instruction.is_weight_gradient)


def _has_few_weights(instructions: list[Instruction]) -> bool:
    """Whether their gradients are smaller than one sample's stashes, so that each work-group can afford its own."""
    products = list(filter(is_from_stashes, instructions))
    gradients = sum(x.region.size for product in products for x in product.writes)
    return gradients < sum(x.region.size for product in products for x in product.reads)


def _split(
    instructions: list[Instruction], waits: Callable[[Instruction], bool]
) -> tuple[list[Instruction], list[Instruction]]:
    return [i for i in instructions if not waits(i)], [i for i in instructions if waits(i)]


def cut_product(tape: Tape, instruction: Instruction) -> list[Instruction]:
    """A product with a small result and a long sum, as parts of the sum that a GPU's warps take side by side."""
    if instruction.operation != "multiply":
        return [instruction]
    (a, b, *_), y, layout = instruction.reads, instruction.writes[0], instruction.arguments["layout"]
    depth = a.rows if layout == A_TRANSPOSED else a.length
    tiles = -(-y.rows // TILE[0]) * -(-y.length // TILE[1])
    span = round_up(max(LEAST_SPAN, -(-depth * tiles // (tape.tuning.group // 32))), 16)
    if depth <= 2 * span:
        return [instruction]
    parts = tape.new(-(-depth // span) * y.rows, y.length)
    first = {"a": a, "b": b, "y": parts, "layout": layout, "kind": IDENTITY, "span": span}
    second = {name: x for name, x in instruction.arguments.items() if name not in ("a", "b", "layout")}
    return [Instruction("multiply", first), Instruction("join_product", {"parts": parts, **second})]
