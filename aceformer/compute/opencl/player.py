"""A tape on the device, with its launches prepared."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyopencl as cl

from aceformer.compute.opencl import launches
from aceformer.compute.opencl.assembly import Phase, encode, into_phases, place
from aceformer.compute.opencl.launches import Piece
from aceformer.compute.opencl.mixed.local import kept_locally
from aceformer.compute.opencl.program import Unrolled, build_program, is_worth_unrolling
from aceformer.compute.opencl.recording import SharedBlock
from aceformer.compute.opencl.runtime import Launch, Runtime
from aceformer.compute.opencl.schedule import is_from_stashes, is_large, schedule
from aceformer.compute.opencl.tape import ALIGNMENT, Tape, round_up
from aceformer.errors import AceformerError

SCRATCH_FLOATS = 2**29  # for all slots together, unless one alone needs more

Step = Callable[[cl.CommandQueue], cl.Event]  # enqueues one launch


class Player:
    """Plays a tape on up to `most` samples at a time."""

    def __init__(self, runtime: Runtime, tape: Tape, shared: SharedBlock, most: int, *arguments: object) -> None:
        """`arguments` are those of `play` from `samples` on."""
        self.tuning = tuning = tape.tuning
        self.runtime, self.tape, self.shared, self.queue = runtime, tape, shared, runtime.queue
        scratch = min(SCRATCH_FLOATS, runtime.device.max_mem_alloc_size // 8)
        reserved = shared.weights_end if tape.training else ALIGNMENT  # for the gradients, or as a margin
        early, late = schedule(tape, most, scratch // most - reserved - ALIGNMENT)
        self.early, self.late = into_phases(early), into_phases(late)
        self.instructions, phases = early + late, self.early + self.late
        self.early_sizes = _sizes(self.early)
        self.large = is_large(tape)
        self.slot_size = place(phases, shared.size + reserved) - shared.size + ALIGNMENT
        self.slots = min(most, max(1, scratch // self.slot_size), tuning.groups * tuning.group // tuning.smallest_team)
        floats = shared.size + self.slots * self.slot_size
        if floats >= 2**31:
            raise AceformerError("One window of this network takes over 8 GB. Use a smaller --window or --width.")
        self.memory = runtime.buffer(4 * floats)
        cl.enqueue_copy(self.queue, self.memory, shared.constants)

        played = [instruction for instruction in self.instructions if not is_from_stashes(instruction)]
        self.unrolled = self._unrolled(most) if is_worth_unrolling(tape, played) else None
        self.program, versions = build_program(runtime, tuning, played, self.unrolled)
        self.words = runtime.upload(encode(phases, versions))
        arrivals = runtime.buffer(128 * self.slots)  # a cache line for each team
        arguments = (self.words, self.memory, shared.size, self.slot_size, arrivals, *arguments)
        self.launch = Launch(self.program, "play", 0, tuning.group, np.zeros(len(Piece._fields), np.int32), *arguments)
        self.count = 0  # that `steps` are for
        self.steps: list[Step] = []

    def __call__(self, count: int) -> None:
        if count != self.count:
            self.count, self.steps = count, self.plan(count)
        for step in self.steps:
            step(self.queue)

    def plan(self, count: int) -> list[Step]:
        return list(map(self.playing, self.pieces(count)))

    def playing(self, piece: Piece) -> Step:
        size = round_up(piece.slots * piece.team_size, self.tuning.group)
        return partial(self.launch.with_first, np.array(piece, np.int32), size)

    def joint_samples(self, count: int) -> dict[str, int]:
        """For how many slots each such operation makes one gradient."""
        members = max(1, self.tuning.group // self.team_size(count))
        joint = ("multiply_jointly", "weight_gradient_jointly", "norm_gradients", "offset_gradient")
        return dict.fromkeys(joint, members)

    def team_size(self, count: int) -> int:
        """As large as lets the device run all teams at once."""
        group, groups, slots = self.tuning.group, self.tuning.groups, min(count, self.slots)
        team = group
        while team * slots > group * groups:
            team //= 2
        return team * min(max(1, groups // count), 32) if self.large and slots == count else team

    def pieces(self, count: int) -> list[Piece]:
        whole = Piece(0, 0, 0, count, count, min(count, self.slots), self.team_size(count))
        pieces = self.cut_early(whole)
        if self.late:
            wider = whole.team_size * min(self.tuning.groups // count, 4)
            late = whole._replace(first=pieces[-1].end, team_size=wider)
            pieces += launches.cut(late, _sizes(self.late), launches.MOST_WORK, apart=True)
        return pieces

    def cut_early(self, whole: Piece) -> list[Piece]:
        tuning = self.tuning
        if not tuning.gpu:
            return [whole._replace(end=len(self.instructions))]
        apart = whole.team_size > tuning.group and tuning.product != "nvidia"  # its groups cannot wait for each other
        share = whole.team_size / tuning.group / (1 + tuning.paired)  # of a compute unit
        return list(launches.cut(whole, self.early_sizes, launches.MOST_WORK * share, apart))

    def _unrolled(self, most: int) -> Unrolled:
        """Only training has a fixed batch, and so a fixed team. Local memory lasts for one launch of one work-group."""
        phases, end = self.early + self.late, sum(map(len, self.early))
        is_fixed = self.tape.training and all((p.first, p.end, p.parts) == (0, end, 1) for p in self.pieces(most))
        team = self.team_size(most) if is_fixed else 0
        teams = team and self.tuning.group // team
        local = kept_locally(phases, self.shared.size, teams) if teams else set()
        return Unrolled(encode(phases, []), self.shared.size, self.slot_size, team, local)


def _sizes(phases: list[Phase]) -> list[tuple[int, int]]:
    return [(len(phase), launches.work_of(phase)) for phase in phases]
