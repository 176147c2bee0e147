"""The entries of a format-1 file's header. A model that was read from one is written in the same form."""

from typing import Any

SETTINGS = (
    "window horizon width feed_forward heads kv_heads stages blocks sampling attention activation dropout history "
    "history_width history_layers experts active_experts time_aware smooth denoise epochs batch_size learning_rate "
    "weight_decay validation seed"
)
TRAINING = "bars losses validation_losses best_epoch gain factors"


def as_format_1(header: dict[str, Any]) -> dict[str, Any]:
    kept = {name: header[name] for name in ("recipe", "last_time", "last_close")}
    return kept | {
        part: {name: header[part][name] for name in names.split()}
        for part, names in (("settings", SETTINGS), ("training", TRAINING))
    }
