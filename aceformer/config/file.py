"""A --config file: options by their long names, and a [symbols.NAME] table of them for each instrument."""

import difflib
import os
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, time
from pathlib import Path
from typing import Any

from aceformer.config.commands import COMMANDS, SHARED, Question
from aceformer.config.option import Declared, Option, check_conflicts
from aceformer.config.tickers import ticker_of
from aceformer.errors import AceformerError

LARGEST = 1 << 20  # bytes
YES_OR_NO = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
KNOWN = {each.key for command in COMMANDS.values() for each in command.options.values() if not each.python_only}
PER_SYMBOL = {name: each for name, each in SHARED.items() if each.per_symbol}

Values = Mapping[str, Any]  # by the options' names in Python


@dataclass(frozen=True)
class ConfigFile:
    """The values in a TOML file, read and checked."""

    name: str = ""  # for messages
    top: Values = field(default_factory=dict)
    symbols: Mapping[str, Values] = field(default_factory=dict)  # by the tables' names
    left_out: tuple[str, ...] = ()  # other options at its top

    @classmethod
    def load(cls, source: Path | str | Mapping[str, Any], options: Declared) -> "ConfigFile":
        """From a file, or from the dictionary that it would give. Of its top, only these `options` are taken."""
        name, folder = (
            ("`config`", Path()) if isinstance(source, Mapping) else (f"--config {source}", Path(source).parent)
        )
        top = _by_key(source if isinstance(source, Mapping) else _parsed(Path(source), name), name)
        tables = _tables(top, name)
        _check_known(top, KNOWN, name)
        _values(top, SHARED | Question.declared(), folder, name)  # a slip should show whichever command is run
        symbols = {}
        for symbol, table in tables.items():
            where = f"{name}, [symbols.{symbol}]"
            table, own = _by_key(table, where), {each.key for each in PER_SYMBOL.values()}
            if nested := [key for key, value in table.items() if isinstance(value, Mapping)]:
                raise AceformerError(f'{name}: a name with a dot needs quotes. Write [symbols."{symbol}.{nested[0]}"].')
            if shared := [_spelt(key) for key in table if key in KNOWN - own]:
                raise AceformerError(f"{name}: `{shared[0]}` holds for all symbols. Move it above [symbols.{symbol}].")
            _check_known(table, own, where)
            symbols[symbol] = _values(table, PER_SYMBOL, folder, where)
        options = {own: each for own, each in options.items() if each.in_file}
        taken = {each.key for each in options.values()}
        return cls(name, _values(top, options, folder, name), symbols, tuple(_spelt(k) for k in top if k not in taken))


def _parsed(path: Path, name: str) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST:
            raise AceformerError(f"{name} is larger than the limit of 1 MB. Is it the right file?")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AceformerError(f"{name}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise AceformerError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        mend = "Write name = value, as in 0.5, true or 'text', with a path in single quotes too."
        raise AceformerError(f"{name} is not TOML: {error}. {mend}") from error


def _by_key(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    keys = [str(key).lower().lstrip("-").replace("-", "_") for key in table]
    _check_once(keys, where)
    return dict(zip(keys, table.values(), strict=True))


def _tables(top: dict[str, Any], name: str) -> Mapping[str, Mapping[str, Any]]:
    """Take the symbols' tables out of the top."""
    tables = top.pop("symbols", {})
    if not isinstance(tables, Mapping) or not all(isinstance(table, Mapping) for table in tables.values()):
        raise AceformerError(f"{name}: `symbols` must hold tables. Write [symbols.EURUSD] above a symbol's options.")
    if others := [key for key, value in top.items() if isinstance(value, Mapping) and key != "rates"]:
        key = others[0]
        raise AceformerError(f"{name}: [{key}] is no table that it may have. A symbol's is [symbols.{key.upper()}].")
    _check_once([symbol.upper() for symbol in tables], name)
    return tables


def _values(table: Mapping[str, Any], options: Declared, folder: Path, where: str) -> dict[str, Any]:
    values = {}
    try:
        for name, each in options.items():
            if table.get(each.key) is not None:
                values[name] = each.settle(_value(each, table[each.key], folder))
                each.check(values[name])
        check_conflicts(options, values)
    except AceformerError as error:
        raise AceformerError(f"{where}: {error}") from error
    return values


def _value(option: Option, given: Any, folder: Path) -> Any:
    """As the command line would give it. An object in a dictionary, such as a DataFrame, stays as it is."""
    kind = option.kind
    if isinstance(given, list) and (kind.repeats or kind.type is str):
        return [_value(option, each, folder) for each in given] if kind.repeats else ",".join(map(str, given))
    if isinstance(given, date | time):  # TOML's own
        return given.strftime("%H:%M") if isinstance(given, time) else given.isoformat()
    if not isinstance(given, str | int | float | list):
        return given
    try:
        if kind.type is bool:
            return YES_OR_NO[str(given).lower()]
        if kind.names_file:
            by_name = kind.repeats and ticker_of(given) and not os.path.lexists(folder / str(given))
            return kind.type(given if by_name else folder / str(given))
        return (kind.read or kind.type)(str(given).removesuffix(".0") if kind.type is int else str(given))
    except (ValueError, KeyError):
        raise AceformerError(f"`{_spelt(option.key)}` cannot be {given!r}. Give {kind.spelling}.") from None


def _check_once(names: list[str], where: str) -> None:
    """TOML refuses a repeat, but not one in another spelling."""
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise AceformerError(f"{where}: `{_spelt(twice[0])}` is given twice. Keep one.")


def _check_known(table: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for key in table.keys() - known:
        near = difflib.get_close_matches(key, list(known), 1)
        mend = f"Did you mean `{_spelt(near[0])}`?" if near else "Use the long names that --help lists."
        raise AceformerError(f"{where}: `{_spelt(key)}` is not an option here. {mend}")


def _spelt(key: str) -> str:
    return key.replace("_", "-")
