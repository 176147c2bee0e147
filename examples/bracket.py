"""A strategy with its own stop and target: it trades a cross of two means, and risks two ranges to make three.

aceformer test data/GBPUSD_H1.csv --strategy examples/bracket.py:bracket --spread 0.0001
"""


def bracket(past):
    """`past` is a DataFrame of the bars up to the one that has just closed. The stop and the target are prices."""
    closes = past["close"].to_numpy()
    side = 1 if closes[-12:].mean() > closes[-48:].mean() else -1
    usual_range = (past["high"].to_numpy()[-14:] - past["low"].to_numpy()[-14:]).mean()
    return side, closes[-1] - side * 2 * usual_range, closes[-1] + side * 3 * usual_range
