"""A tape in mixed precision on the device: the weights are packed before it, and their gradients made after it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from aceformer.compute.opencl.launches import Piece
from aceformer.compute.opencl.player import Player, Step
from aceformer.compute.opencl.runtime import Launch
from aceformer.compute.opencl.tape import round_up

TILE = 32  # a warp's rows and columns of a gradient
WARPS = 24  # for each work-group that `play` runs at once. More would leave more gradients to sum


class MixedPlayer(Player):
    def plan(self, count: int) -> list[Step]:
        sources = self.runtime.upload(self.tape.copied)
        copies, group = (self.memory, self.tape.copies_start, len(self.tape.copied), sources), self.tuning.small_group
        steps: list[Step] = [Launch(self.program, "pack_weights", round_up(copies[2], group), group, *copies)]
        for piece in self.pieces(count):
            steps.append(self.playing(piece))
            if piece.end == sum(map(len, self.early)) and piece.part + 1 == piece.parts:
                steps += self._weight_gradients(piece)
        return steps

    def pieces(self, count: int) -> list[Piece]:
        """One round of samples at a time, whose stashes the next overwrites."""
        slots = min(count, self.slots)
        whole = Piece(0, 0, 0, count, count, slots, self.team_size(count))
        rounds = (whole._replace(first_sample=i, end_sample=min(i + slots, count)) for i in range(0, count, slots))
        return [piece for samples in rounds for piece in self.cut_early(samples)]

    def joint_samples(self, count: int) -> dict[str, int]:
        warps = sum(map(len, self.tiles)) * min(count, self.slots)
        return super().joint_samples(count) | {"weight_gradient": min(-(-warps // (WARPS * self.tuning.groups)), 255)}

    @cached_property
    def tiles(self) -> list[np.ndarray]:
        """For each late phase, (instruction, tile) for every tile of its gradients."""
        numbers, phases = iter(range(sum(map(len, self.early)), len(self.instructions))), []
        for phase in self.late:
            tiles = []
            for instruction, number in zip(phase, numbers, strict=False):
                gradient = instruction.writes[0]
                tiles += [(number, tile) for tile in range(-(-gradient.rows // TILE) * -(-gradient.length // TILE))]
            phases.append(np.array(tiles, np.int32))
        return phases

    def _weight_gradients(self, piece: Piece) -> Iterator[Launch]:
        samples, group = piece.end_sample - piece.first_sample, self.tuning.small_group
        members = self.joint_samples(piece.samples)["weight_gradient"]
        slots = (self.words, self.memory, self.shared.size, self.slot_size)
        for tiles in self.tiles:
            size = round_up(32 * len(tiles) * -(-samples // members), group)
            work = (samples, piece.first_sample == 0, members, self.runtime.upload(tiles), len(tiles))
            yield Launch(self.program, "weight_gradients", size, group, *work, *slots)
