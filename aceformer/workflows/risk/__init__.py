"""`risk`: the size and the odds of a trade, and what the open positions may lose together."""
