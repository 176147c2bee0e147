"""Prices by name: from Yahoo Finance, a crypto exchange or a MetaTrader terminal. Each library is imported late."""
