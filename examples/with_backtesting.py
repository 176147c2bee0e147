"""Use the forecasts in another backtester, backtesting.py (`pip install backtesting`; its licence is the AGPL).

aceformer predict data/GBPUSD_H1.csv --from 2022-01-01 --out runs/forecasts.csv
python examples/with_backtesting.py data/GBPUSD_H1.csv runs/forecasts.csv

The side comes from a cross of two means, and the stop, the target and the size from the forecast.
If the file has an adjusted close, give `predict` --no-adjusted, so that its prices are those that are traded here.
"""

import sys

import pandas as pd
from backtesting import Backtest, Strategy

RISK = 0.01  # of the equity, if the stop is hit
LEVERAGE = 30


def with_forecasts(bars, forecasts):
    """The bars that have a forecast, each with that of its own close.

    `time` is the bar at whose close a forecast was made, which is when backtesting.py calls `next` for that bar. So
    the rows join as they are, with no shift. Take no `actual` column: those are what happened later.
    """
    last_step = forecasts[forecasts["step"] == forecasts["step"].max()].set_index("time")
    closes = bars["close"]
    table = bars.rename(columns=str.capitalize).assign(up=closes.rolling(12).mean() > closes.rolling(48).mean())
    return table.join(last_step[["low_q05", "high_q95"]], how="inner")


class ForecastStops(Strategy):
    """Within the horizon, the price falls to `low_q05` once in 20 times, and rises to `high_q95` as often."""

    def init(self):
        pass

    def next(self):
        up, close, low, high = (self.data[name][-1] for name in ("up", "Close", "low_q05", "high_q95"))
        if self.position and self.position.is_long == up:
            return
        self.position.close()
        enter, stop, target = (self.buy, low, high) if up else (self.sell, high, low)
        units = int(self.equity * min(RISK / abs(close - stop), 0.9 * LEVERAGE / close))
        if units and low < close < high:
            enter(size=units, sl=stop, tp=target)


if __name__ == "__main__":
    bars = pd.read_csv(sys.argv[1], index_col="time", parse_dates=True)
    table = with_forecasts(bars, pd.read_csv(sys.argv[2], parse_dates=["time"]))
    test = Backtest(table, ForecastStops, cash=100_000, spread=0.0001, margin=1 / LEVERAGE, finalize_trades=True)
    stats = test.run()
    print(stats)
