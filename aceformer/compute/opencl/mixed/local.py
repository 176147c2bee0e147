"""Which of a sample's tensors stay in local memory, so that they pass from layer to layer on the compute unit."""

from collections import defaultdict

from aceformer.compute.opencl.assembly import Phase
from aceformer.compute.opencl.tape import Instruction, Region, View, round_up

LOCAL_FLOATS = 46 * 256  # of a work-group: NVIDIA gives it 48 KB, of which `play` needs 1.3
PARAMETERS = {  # that may lie there
    "embed": {"y"},
    "dense": {"x", "y"},
    "residual": {"x", "y"},
    "residual_backward": {"dy", "dx"},
    "stash_gradient": {"dy"},
}
IN_PLACE = ("residual", "residual_backward")  # a lane writes only what it has read

Uses = dict[int, list[Instruction]]  # by phase


def local_stride(region: Region) -> int:
    """Four more than a multiple of 8, so that the rows which a warp reads at once lie in different banks."""
    return round_up(region.length + 4, 8) - 4


def local_size(region: Region) -> int:
    return region.rows * local_stride(region)


def kept_locally(phases: list[Phase], shared: int, teams: int) -> set[Region]:
    """Each of a work-group's `teams` has room for one tensor at a time. The largest choose first."""
    uses: dict[Region, Uses] = defaultdict(lambda: defaultdict(list))
    barred = set()
    for number, phase in enumerate(phases):
        for instruction in phase:
            for name, x in instruction.arguments.items():
                if isinstance(x, View):
                    uses[x.region][number].append(instruction)
                    if name not in PARAMETERS.get(instruction.operation, ()) or x != x.region.view:
                        barred.add(x.region)
    kept: set[Region] = set()
    for region in sorted(uses, key=local_size, reverse=True):
        is_own = region.offset is not None and region.offset >= shared and not region.across_samples
        fits = is_own and region not in barred and teams * local_size(region) <= LOCAL_FLOATS
        if fits and all(_follows(uses[region], uses[other]) or _follows(uses[other], uses[region]) for other in kept):
            kept.add(region)
    return kept


def _follows(later: Uses, earlier: Uses) -> bool:
    """Whether one tensor may overwrite the other."""
    phase = max(earlier)
    if min(later) != phase:
        return min(later) > phase
    first, *others = later[phase] + earlier[phase]
    return first.operation in IN_PLACE and all(other is first for other in others)
