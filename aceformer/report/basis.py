"""The header's line on which model forecast, and on how old the bars are."""

from aceformer.market.bars import Age
from aceformer.report.figures import counted
from aceformer.workflows.models import Basis


def basis_line(basis: Basis) -> str:
    """As in "Forecast by the pretrained model. The last bar is 3 days old."."""
    newest, oldest = (age_words(pick(basis.ages.values())) for pick in (min, max))
    bars = "The last bar is" if len(basis.ages) == 1 else "The last bars are"
    return f"{model_line(basis.model)} {bars} {newest if newest == oldest else f'{newest} to {oldest}'} old."


def model_line(name: str | None) -> str:
    return f"Forecast by {name}." if name else ""


def age_words(age: Age) -> str:
    """As in "12 minutes", "under a day" or "2 years"."""
    days, minutes = age.time.days, int(age.time.total_seconds() // 60)
    if days >= 730:
        return counted(days // 365, "year")
    if days >= 61:
        return counted(int(days / 30.4), "month")
    if days >= 2 or not age.exact:
        return counted(days, "day") if days else "under a day"
    if minutes >= 120:
        return counted(minutes // 60, "hour")
    return counted(minutes, "minute") if minutes else "under a minute"
