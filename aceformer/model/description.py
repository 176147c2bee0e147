"""A model's facts, as `aceformer inspect` gives them."""

from dataclasses import asdict
from typing import Any

from aceformer.model.base import SHIPPED
from aceformer.model.model import Model


def describe(model: Model) -> dict[str, Any]:
    profile = model.profile
    return {
        "kind": "model",
        "format": model.format,
        "general": profile is None,
        "timeframe": model.timeframe,
        "horizon": model.settings.shape.horizon,
        "weights": len(model.weights),
        "last_time": model.last_time.isoformat(),
        "columns": list(profile.scaler.columns if profile else model.extras),
        "inputs": model.inputs() if profile else {},
        "settings": model.settings.flat(),
        "training": asdict(model.training),
        "credits": (SHIPPED / "README.txt").read_text(encoding="utf-8") if model.is_pretrained else None,
    }
