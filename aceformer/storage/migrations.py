"""What earlier releases stored, brought to today's form, so that the rest of the package reads that form alone.

Each function takes the plain data of one kind of file, as it was read, and gives it as this release would write it.
Data that is already in that form passes unchanged. To change a stored form, add its step here, and keep a file of the
form before among the tests' files. An option that a release lacked needs no step: it was at its default.

A few things cannot be brought forward, and live on elsewhere:
- format 1's network, in model/format1, and the check of its resumed runs against another such model
- the width of a journal of its forecasts, since a journal is never rewritten
- a policy's `unit_lots`, as its file does not say which symbols it will trade
- the check of an experience whose files have no checksums
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from aceformer.market.instrument import MONEY, named
from aceformer.notices import Code, Notice

Data = dict[str, Any]  # as JSON holds it

NO_CURRENCY = "XXX"  # ISO 4217's code for none
# Up to version 0.2, only these names told a currency.
PAIRS = (
    rf"(?<![A-Z])({MONEY}|XAU|XAG|XPT|XPD|BTC|ETH|BNB|LTC|XRP|SOL|ADA|DOGE)[/_-]?"
    rf"((?:USDT|USDC|BUSD|FDUSD|BTC|ETH|BNB)(?![A-Z])|{MONEY})",
    r"(?<![A-Z0-9])([A-Z0-9]{3,10}?|[A-Z]{2}(?=USDT))[/_-]?(USD[TC]?)(?![A-Z])",
)


# Models and training


def model(header: Data) -> Data:
    """The arrays need no step, and must keep their names: saved runs and policies hold a hash of them."""
    header = dict(header)
    if header["format"] == 1:  # the file had no part for the profile. Its network is model/format1's
        recipe, last_close = header.pop("recipe"), header.pop("last_close")
        header["profile"] = {"format": 1, "recipe": recipe, "last_time": header["last_time"], "last_close": last_close}
        header["extras"] = recipe["extras"]
    header["training"], sentences = _without(header["training"], "notes")
    return header | {"notices": notices(header.get("notices", sentences or ()))}


def training_checkpoint(header: Data) -> Data | None:
    """None for format 1, whose network can no longer be trained."""
    if header["format"] == 1:
        return None
    return header | {"record": _without(header["record"], "notes")[0], "stamp": {"keep": False} | header["stamp"]}


def job(header: Data) -> Data:
    """A finished job of a walk-forward."""
    done, sentences = _without(header["finished"], "notes")
    done, of_device = _without(done, "notice")
    done["notices"] = notices(done.get("notices", sentences or ()))
    done["device_notices"] = notices(done.get("device_notices", [of_device] if of_device else ()))
    return header | {"finished": done}


# Policies


def policy(header: Data) -> Data:
    """Up to version 0.2, a policy traded lots of one unit, and kept no terms."""
    return {"unit_lots": True, "terms": None} | header


def experience(about: Data, symbols: Collection[str]) -> Data:
    """Its "terms" are the costs, the policy and the clock: the usual ones under "", and each symbol's own."""
    usual = about["terms"][""]
    each = {symbol: about["terms"].get(symbol, usual) for symbol in symbols}
    quoted = {symbol: costs.get("quote_currency") for symbol, (costs, *_) in each.items()}
    money, quoted = _currencies(usual[0].get("currency"), quoted)
    terms = {"": [usual[0] | {"currency": money}, *usual[1:]]}
    for symbol, (costs, *rest) in each.items():
        terms[symbol] = [costs | {"currency": money, "quote_currency": quoted[symbol]}, *rest]
    return about | {"terms": terms}


# Runs


def summary(stored: Data) -> Data:
    """A finished run's summary.json, as far as a comparison reads it."""
    verdict = {"advice": ""} | stored["verdict"]
    if not verdict.get("rating"):  # only a doubt matters to a comparison, and the advice began with that
        advice, verdict["rating"] = str(verdict["advice"]), ""
        if advice.startswith("Too good to trust yet"):
            verdict["rating"] = "leans_on_rollover" if "around the rollover" in advice else "may_leak"
        elif advice.startswith("Not proven until you add your costs"):
            verdict["rating"] = "costs_missing"
    if "epochs" in stored.get("settings", ()):  # those of its model, or a comparison would list this as a difference
        stored = stored | {"settings": {"keep": False} | stored["settings"]}
    return {"in_sample": False} | stored | {"verdict": verdict}  # version 0.1's walk-forward could not be


def online_checkpoint(header: Data, symbol: str, given: Data) -> Data:
    """Of `study-online` or `live`. `given` has the "horizon", "digest", "weights" (as bytes) and "last_time" (in
    nanoseconds) of the model that the run is to go on with.

    "model_in_doubt" comes out true if another model might have passed for the run's own.
    """
    stamp, engine = dict(header["stamp"]), header["stream"]["account"]
    stamp["currency"], quoted = _currencies(stamp.get("currency"), {symbol: stamp.get("quote_currency")})
    stamp["quote_currency"] = quoted[symbol]
    if first_format := header["format"] == 1:
        engine = _engine_of_format_1(engine, symbol, given["horizon"])
        # It told models apart by this hash, which all untrained networks of one date share.
        if stamp["model"] == hashlib.sha256(given["weights"] + str(given["last_time"]).encode()).hexdigest():
            stamp["model"] = given["digest"]
    engine = {"undecided": False, "decided": None, "max_spread": 0.0} | engine | {"account": account(engine["account"])}
    header = {"equity": None, "source": {}, "ledger": False} | header  # a replay of version 0.2 kept no ledger
    stream = header["stream"] | {"account": engine}
    if stream[
        "learner"
    ]:  # up to version 0.2 no tail was corrected. The frozen network stands in for the learner's past
        stream["learner"] = {"tails": {}} | stream["learner"]
    return header | {"stamp": stamp, "stream": stream, "model_in_doubt": first_format}


def account(state: Data) -> Data:
    """A simulated account's, the terminal's or the Expert Advisor's, in a checkpoint.

    Up to version 0.2 a run had no name, and took every position with its magic number as its own.
    """
    if "brokers" in state:
        return {"entered": True} | state
    if "reported" in state:
        seen = [[int(identifier), *levels] for identifier, levels in state["reported"]["levels"].items()]
        return {"run": "", "positions": seen} | state
    if "offset" in state:
        return {"first": 0, "entered": 0, "run": 0, "owns_all": "first" not in state} | state
    return state


def ledger_page(page: Data) -> Data:
    """Of a replay. One that did not follow the equity within bars has that of its closes."""
    return {"lowest": page["rows"][0], "within": float("inf")} | page


def requests(stored: Data) -> Data:
    """The file of what `live` has sent to the terminal."""
    return {"backoffs": {}, "failures": []} | stored


def event(line: Data) -> Data:
    """A line of a run's journal of events. One with a notice that this release lacks comes out empty."""
    if (said := line.get("notice", line.get("warning"))) is None:
        return line
    return {"notice": known[0]} if (known := notices([said])) else {}


# Parts of several kinds of file


def notices(stored: Iterable[str | Data]) -> list[Data]:
    """Up to version 0.2 they were sentences. One whose code this release lacks is left out: the file still opens."""
    forms = (Notice(Code.SAVED, text=each).to_json() if isinstance(each, str) else each for each in stored)
    return [form for form in forms if form["code"] in list(Code)]


def _currencies(given: str | None, quoted: Mapping[str, str | None]) -> tuple[str | None, dict[str, str | None]]:
    """The account's currency and each symbol's. Those that version 0.2 left unsaid become what it took them for."""
    pairs = {symbol: _pair(symbol) for symbol in quoted}
    quoted = {symbol: own or pairs[symbol][1] for symbol, own in quoted.items()}
    first, *others = dict.fromkeys(quoted.values())
    dollars = others and {None, "USD"} & {first, *others, *(base for base, _ in pairs.values() if base)}
    money = given or ("USD" if dollars else first)
    if money is None:  # all were taken to be in one currency, so any code serves that today's names allow
        instruments = [named(symbol) for symbol in quoted]
        if told := [own.currency or NO_CURRENCY for own in instruments if own.currency or own.abroad]:
            money = told[0]
        elif all(own.is_plain_ticker for own in instruments):
            money = "USD"
    return money, {symbol: own or money for symbol, own in quoted.items()}


def _pair(symbol: str) -> tuple[str | None, str | None]:
    match = next(filter(None, (re.search(pattern, symbol.upper()) for pattern in PAIRS)), None)
    return (match[1], match[2]) if match else (None, None)


def _engine_of_format_1(old: Data, symbol: str, horizon: int) -> Data:
    """It had one position of one entry. What it did not keep starts afresh."""
    order, held = old["order"], old["position"]
    countdown = horizon - old["bars_held"] if order["action"] == "hold" else horizon
    trader = {"order": order, "countdown": countdown, "share": {"long": 1, "short": -1, "flat": 0}[order["side"]]}
    trader |= {"stake": {}, "close": 0.0, "volatility": {}, "atr": None}
    broker: Data = {"holding": None, "entries": []}
    if held:
        broker["holding"] = [held[name] for name in ("side", "lots", "stop_loss", "take_profit")]
        broker["entries"] = [[held[name] for name in ("lots", "time", "price", "spread", "time")]]
    return {
        "portfolio": {"limits": {"halted": old["halted"]}, "overlap": {}, "traders": {symbol: trader}},
        "account": {"balance": old["balance"], "brokers": [broker]},
    }


def _without(data: Data, key: str) -> tuple[Data, Any]:
    """A copy that lacks the key, and its value or None."""
    rest = dict(data)
    return rest, rest.pop(key, None)
