"""A workload's network in PyTorch, with full self-attention and no history. Tensors are [batch, L, features].

As in ours, the last block computes only the positions that the head reads.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aceformer.compute.graph import named_views
from aceformer.config.model import Architecture
from aceformer.model.encoder import position_code
from aceformer.model.head import HUBER, POINT_WEIGHT
from benchmarks.torch_variants import Variant
from benchmarks.workload import Workload

Inputs = dict[str, Tensor]  # by the names of the graph's inputs


def attend(q: Tensor, k: Tensor, v: Tensor, fused: bool) -> Tensor:
    """[batch, heads, L, d]. Written out, torch.compile can fuse it, which often wins on heads this narrow."""
    d = q.shape[-1]
    if not fused:
        scores = q * k.mT if d == 1 else q @ k.mT * d**-0.5
        return (scores.softmax(-1) * v.mT).sum(-1, keepdim=True) if d == 1 else scores.softmax(-1) @ v
    if q.is_cuda and d % 4:  # the memory-efficient kernel takes multiples of 4
        q, k, v = (F.pad(x, (0, -d % 4)) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, scale=d**-0.5)[..., :d]


def gelu(x: Tensor, as_sigmoid: bool) -> Tensor:
    return x * torch.sigmoid(x * (1.5957691 + 0.0713548 * x * x)) if as_sigmoid else F.gelu(x, approximate="tanh")


class Dropout(nn.Module):
    def __init__(self, rate: float, hashed: bool) -> None:
        super().__init__()
        self.rate, self.hashed = rate, hashed

    def forward(self, x: Tensor) -> Tensor:
        if not (self.hashed and self.training and self.rate):
            return F.dropout(x, self.rate, self.training)
        integers = {"dtype": torch.int32, "device": x.device}
        bits = torch.arange(x.numel(), **integers).view(x.shape) ^ torch.randint(2**31 - 1, (1,), **integers)
        bits = (bits ^ bits >> 16) * 0x7FEB352D
        bits = (bits ^ bits >> 15) * 0x2C1B3C6D
        return torch.where(bits >= round((self.rate - 0.5) * 2**32), x * (1 / (1 - self.rate)), 0)


class Attention(nn.Module):
    def __init__(self, shape: Architecture, width: int, variant: Variant) -> None:
        super().__init__()
        self.shape, self.fused, self.dropout = shape, variant.fused_attention, Dropout(shape.dropout, variant.hashed)
        self.qkv, self.out, self.norm = nn.Linear(width, 3 * width), nn.Linear(width, width), nn.LayerNorm(width)

    def forward(self, x: Tensor, sampled: Tensor | None, first: int) -> Tensor:
        """The result at the positions from `first` on."""
        q, k, v = self.qkv(x).unflatten(-1, (3, self.shape.heads, -1)).permute(2, 0, 3, 1, 4)
        if sampled is None:
            y = attend(q[:, :, first:], k, v, self.fused)
        else:
            with torch.no_grad():
                scores = q @ k.gather(2, sampled[..., None].expand(len(k), -1, -1, k.shape[-1])).mT
                top = (scores.amax(-1) - scores.mean(-1)).topk(sampled.shape[-1], sorted=False).indices
            top = top[..., None].expand(-1, -1, -1, q.shape[-1])
            y = v.mean(2, keepdim=True).expand_as(q).scatter(2, top, attend(q.gather(2, top), k, v, self.fused))
        return self.norm(x[:, first:] + self.dropout(self.out(y.transpose(1, 2).flatten(2))))


class FeedForward(nn.Module):
    def __init__(self, shape: Architecture, width: int, hashed: bool) -> None:
        super().__init__()
        self.inner, self.out = nn.Linear(width, shape.feed_forward), nn.Linear(shape.feed_forward, width)
        self.norm, self.dropout, self.hashed = nn.LayerNorm(width), Dropout(shape.dropout, hashed), hashed

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.dropout(self.out(self.dropout(gelu(self.inner(x), self.hashed)))))


class Block(nn.Module):
    def __init__(self, shape: Architecture, width: int, variant: Variant) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(shape, width, variant), FeedForward(shape, width, variant.hashed)

    def forward(self, x: Tensor, sampled: Tensor | None = None, first: int = 0) -> Tensor:
        return self.feed_forward(self.attention(x, sampled, first))


class Stage(Block):
    def __init__(self, shape: Architecture, width: int, variant: Variant) -> None:
        super().__init__(shape, width, variant)
        self.convolution = nn.Linear(3 * width, width)  # on stacked taps: no transposes
        self.time = nn.Parameter(torch.empty(shape.length, width // 2))

    def forward(self, x: Tensor, sampled: Tensor | None = None, first: int = 0) -> Tensor:
        x = F.pad(super().forward(x, sampled, first), (0, 0, 1, 1))
        x = gelu(self.convolution(torch.cat([x[:, :-2], x[:, 1:-1], x[:, 2:]], -1)), self.feed_forward.hashed)
        return torch.maximum(x[..., 0::2], x[..., 1::2]) + self.time


class TorchNetwork(nn.Module):
    def __init__(self, work: Workload, variant: Variant) -> None:
        super().__init__()
        self.shape = shape = work.shape
        narrow = shape.width >> shape.stages
        embedded = {name: x for name, x in work.network.inputs.items() if name in ("window", "past", "future")}
        self.embed = nn.ModuleDict({name: nn.Linear(x.rows, shape.width) for name, x in embedded.items()})
        self.head = nn.Linear(narrow, work.network.output.rows)
        self.stage = nn.ModuleList(Stage(shape, shape.width >> i, variant) for i in range(shape.stages))
        self.block = nn.ModuleList(Block(shape, narrow, variant) for _ in range(shape.blocks))
        basis, (levels, outcome, share, lean) = (x.settings["values"] for x in work.network.loss.inputs[2:4] if x)
        constants = {
            "code": position_code(shape.width, shape.length).T,
            "basis": basis.reshape(len(levels), -1, shape.steps).T,  # [steps, spreads, quantiles]
            "outcome": np.eye(work.network.inputs["target"].rows - 1)[:, outcome.astype(int)],  # each quantile's
            "levels": levels,
            "share": share,
            "lean": lean,
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(np.array(values, order="C"), dtype=torch.float32))
        for name, values in named_views(work.network.weights, work.weights).items():
            self.twin_of(name).data.copy_(torch.from_numpy(values))

    def twin_of(self, name: str, gradient: bool = False) -> Tensor:
        """The parameter that stands for one of our weights, or its gradient, in our layout."""
        path = name.replace("stage", "stage.").replace("block", "block.").replace(".in.", ".inner.")
        parameter = self.get_parameter(path.replace("embed.", "embed.window.") if "window" in self.embed else path)
        values = parameter.grad if gradient else parameter
        assert values is not None
        return values.T if name.endswith(".time") else torch.atleast_2d(values)

    def forward(self, inputs: Inputs, sampled: Tensor | None = None) -> Tensor:
        """sampled [stages, batch or 1, heads, count] are the keys to score against; fresh ones without it."""
        shape = self.shape
        x = torch.cat([embed(inputs[name]) for name, embed in self.embed.items()], 1) + self.code
        if sampled is None:
            size = (shape.stages, len(x), shape.heads, shape.active_queries)
            sampled = torch.randint(shape.length, size, device=x.device)
        for i, stage in enumerate(self.stage):
            x = stage(x, sampled[i])
        for block in self.block:
            x = block(x, first=shape.window if block is self.block[-1] else 0)
        output = self.head(x).float()
        return output + inputs["prior"] if "prior" in inputs else output

    def loss(self, samples: Inputs, batch: Tensor, sampled: Tensor | None = None) -> Tensor:
        inputs = {name: x[batch] for name, x in samples.items()}
        output, outcomes, weight = self(inputs, sampled), inputs["target"][..., :-1], inputs["target"][..., -1]
        point = output[..., :1] * inputs.get("gate", 1)
        quantiles = self.lean * point + (output[..., 1:, None].exp() * self.basis).sum(-2)
        miss = (outcomes[..., None] * self.outcome).sum(-2) - quantiles
        pinball = (self.share * torch.maximum(self.levels * miss, (self.levels - 1) * miss)).sum(-1)
        huber = F.huber_loss(point[..., 0], outcomes[..., 0], "none", HUBER)
        return (weight * (POINT_WEIGHT * huber + pinball)).sum(1).mean()
