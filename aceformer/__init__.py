"""Forecast market prices with the ACEFormer architecture.

The names below are the whole public API. Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from aceformer.errors import AceformerError
from aceformer.version import __version__

if TYPE_CHECKING:
    from aceformer.api import compare as compare
    from aceformer.api import live as live
    from aceformer.api import load_model as load_model
    from aceformer.api import load_policy as load_policy
    from aceformer.api import predict as predict
    from aceformer.api import read_deals as read_deals
    from aceformer.api import research as research
    from aceformer.api import review_deals as review_deals
    from aceformer.api import risk as risk
    from aceformer.api import simulate as simulate
    from aceformer.api import study_online as study_online
    from aceformer.api import test as test
    from aceformer.api import train as train
    from aceformer.api import train_policy as train_policy
    from aceformer.api import walk_forward as walk_forward
    from aceformer.config.reading import ReadOptions as ReadOptions
    from aceformer.config.trading import Costs as Costs
    from aceformer.config.trading import Policy as Policy
    from aceformer.features.denoise import aceemd as aceemd
    from aceformer.model.model import Model as Model
    from aceformer.rl.experience import Experience as Experience
    from aceformer.rl.learned import LearnedPolicy as LearnedPolicy
    from aceformer.stream import Stream as Stream
    from aceformer.workflows.deals import DealsReview as DealsReview
    from aceformer.workflows.live.signals import Signal as Signal
    from aceformer.workflows.result import Assessment as Assessment
    from aceformer.workflows.result import Comparison as Comparison
    from aceformer.workflows.result import OnlineAssessment as OnlineAssessment
    from aceformer.workflows.result import WalkForward as WalkForward

_HOMES = {
    "train": "api",
    "test": "api",
    "study_online": "api",
    "live": "api",
    "Stream": "stream",
    "OnlineAssessment": "workflows.result",
    "Signal": "workflows.live.signals",
    "predict": "api",
    "simulate": "api",
    "risk": "api",
    "read_deals": "api",
    "review_deals": "api",
    "DealsReview": "workflows.deals",
    "walk_forward": "api",
    "compare": "api",
    "Comparison": "workflows.result",
    "load_model": "api",
    "research": "api",
    "train_policy": "api",
    "load_policy": "api",
    "Experience": "rl.experience",
    "LearnedPolicy": "rl.learned",
    "aceemd": "features.denoise",
    "Model": "model.model",
    "Assessment": "workflows.result",
    "WalkForward": "workflows.result",
    "ReadOptions": "config.reading",
    "Costs": "config.trading",
    "Policy": "config.trading",
}
__all__ = ["AceformerError", "__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'aceformer' has no attribute {name!r}")
    return getattr(import_module(f"aceformer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
