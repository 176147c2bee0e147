"""Turns a graph into a tape, over a block of weights and constants that all samples share."""

from dataclasses import replace

import numpy as np

from aceformer.compute.engine import EngineConfig
from aceformer.compute.graph import Graph, Tensor, starts
from aceformer.compute.opencl import lowering
from aceformer.compute.opencl.mixed import layers
from aceformer.compute.opencl.mixed.layers import HIDDEN_TURN
from aceformer.compute.opencl.mixed.patterns import find_layers
from aceformer.compute.opencl.schedule import is_large
from aceformer.compute.opencl.tape import ALIGNMENT, Instruction, Region, Tape, View, round_up, row_stride
from aceformer.compute.opencl.tuning import Tuning


class SharedBlock:
    """The start of memory: [ margin | weights | constants | packed weights ].

    The weights are packed once for each pass, two to a word. A slot starts with gradients laid out like the weights.
    """

    def __init__(self, graph: Graph, tuning: Tuning, mixed: bool) -> None:
        self.tuning, self.mixed = tuning, mixed
        self.weights = list(graph.weights.values())
        constants = [tensor for tensor in graph.tensors if tensor.operation == "constant"]
        self.regions = {t: Region(t.rows, t.length, row_stride(t.length, tuning)) for t in self.weights + constants}
        self.offsets: dict[Tensor, int] = {}
        self.size = ALIGNMENT
        for tensor, region in self.regions.items():
            self.offsets[tensor] = self.size
            self.size += region.size
        self.weights_end = self.offsets[constants[0]] if constants else self.size
        self.copies_start = self.size
        if tuning.has_mixed_precision:  # in float32 too, so that both forecast with one unrolled program
            matrices = (t.inputs[1] for t in graph.tensors if t.operation == "linear")
            self.size += sum(round_up(w.rows, HIDDEN_TURN) * round_up(w.length, HIDDEN_TURN) for w in matrices if w)
        self.weight_places = np.concatenate([self._places(weight) for weight in self.weights])
        self.constants = np.zeros(self.size, np.float32)
        for constant in constants:
            self.constants[self._places(constant)] = constant.settings["values"].ravel()

    def view(self, tensor: Tensor) -> View:
        offset = self.offsets[tensor]
        gradient_offset = self.size + offset if tensor.learns else None
        return replace(self.regions[tensor], offset=offset, gradient_offset=gradient_offset).view

    def spread(self, flat: np.ndarray) -> np.ndarray:
        """A flat vector over the weights, in the device's padded layout."""
        padded = np.zeros(self.weights_end, np.float32)
        padded[self.weight_places] = flat
        return padded

    def roles(self) -> np.ndarray:
        """As kernels/adamw.cl reads them."""
        return self.spread(np.concatenate([np.full(w.size, 1 + w.settings["decay"]) for w in self.weights]))

    def slots_apart(self, instructions: list[Instruction], joint_samples: dict[str, int]) -> np.ndarray:
        """For each weight, how far apart the slots lie that hold its gradient."""
        apart, steps = np.ones(self.weights_end, np.uint8), dict[Region, int]()
        apart[:ALIGNMENT] = 255  # the margin holds none, and to sum it over every slot would take longest of all
        for instruction in instructions:
            step = joint_samples.get(instruction.operation, 1)
            for region in (x.region for x in instruction.writes if x.region.across_samples):
                assert steps.setdefault(region, step) == step and region.offset is not None
                apart[region.offset - self.size :][: region.size] = step
        return apart

    def _places(self, tensor: Tensor) -> np.ndarray:
        return self.view(tensor).places.ravel()


def record(graph: Graph, config: EngineConfig, shared: SharedBlock, training: bool) -> Tape:
    """The forward pass to the output or, for training, to the loss and back."""
    result = graph.loss if training else graph.output
    input_starts = dict(zip(graph.inputs.values(), starts(graph.inputs.values()), strict=True))
    views: dict[Tensor | None, View] = {}
    backward_passes = []
    tensors = graph.needed_for(result)
    found = find_layers(tensors) if training and shared.mixed else {}
    tape = Tape(shared.tuning, training, shared.copies_start)
    inner = {tensor for layer in found.values() for tensor in layer.inner}
    for tensor in (tensor for tensor in tensors if tensor not in inner):
        step, module = (found[tensor], layers) if tensor in found else (tensor, lowering)
        inputs, settings = [views.get(x) for x in step.inputs], step.settings
        if tensor in shared.regions:
            y = shared.view(tensor)
        elif tensor.operation == "rows":
            y = views[tensor.inputs[0]].part(settings["first"], tensor.rows)
        else:
            y = tape.new(tensor.rows, tensor.length)
            if tensor.operation == "input":
                tape("load_input", y, input_starts[tensor])
            else:
                settings = {"ring": config.series[0]} if tensor.operation == "history" else settings
                if step.operation == "embed":
                    settings = settings | {"starts": [input_starts[x] for x in found[tensor].inner[:2]]}
                passes = getattr(module, step.operation)(tape, y, *inputs, **settings)
                next(passes)
                if tensor.learns:
                    backward_passes.append(passes)
        views[tensor] = replace(y, learns=tensor.learns)
    stored = views[result]
    if training:
        tape("fill", stored.grad, 1 / config.batch)
        if tape.tuning.gpu:  # to fetch and sum every step's loss would take the host an eighth of a large batch's time
            tape("sum_rows", views[result], None, stored := tape.new(1, result.rows))
    tape("store_result", stored)
    tape.result_size = stored.rows * stored.length
    if training:
        for passes in reversed(backward_passes):
            next(passes, None)
    if found and not is_large(tape):  # too few large samples fit in memory at once
        tape.tuning = tape.tuning.for_mixed(config.batch)
    return tape
