"""How an option is declared. The command line, the TOML file, Python and `--resume` all follow from that."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cache
from itertools import combinations
from numbers import Real
from typing import Any, ClassVar, Self, TypeAlias

from aceformer.arguments import check_arguments
from aceformer.config.kinds import ValueKind
from aceformer.errors import AceformerError


class Panel(StrEnum):
    """The headings of a command's `--help`, in order."""

    EVERYDAY = "Everyday options"
    MODEL = "The model"
    COSTS = "Costs and contracts"
    TRADING = "Stops, sizes and limits"
    INPUTS = "News and other inputs"
    READING = "Reading a file"
    TRAINING = "Training"
    NETWORK = "The network"
    OTHER = "Other options"


@dataclass(frozen=True)
class Option:
    """The declaration of one option."""

    default: Any
    help: str
    kind: ValueKind
    flag: str = ""  # on the command line and, without its dashes, in a TOML file; by default after the field's name
    shown: str = ""  # what `--help` calls the default, where that is no plain value
    per_symbol: bool = False  # it may stand in a [symbols.NAME] table
    may_change: bool = False  # when an online run is resumed
    conflict: str = ""  # options that share these words exclude each other: they "both give the spread"
    python_only: bool = False
    panel: Panel | None = None  # by default, its group's
    in_file: bool = True  # a TOML file may give it. If not, the file's key of that name is meant for other commands

    @property
    def key(self) -> str:
        """Its name in a TOML file, with underscores."""
        return self.flag[2:].replace("-", "_")

    def settle(self, value: Any) -> Any:
        """The value in its usual form: text as it is read, NumPy's numbers as Python's, and a lone name as a tuple."""
        if self.kind.repeats:
            if hasattr(value, "keys"):  # a mapping or a DataFrame
                return value
            return (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
        if isinstance(value, str) and self.kind.read:
            with suppress(ValueError):  # text that is left fails the check of its type
                return self.kind.read(value)
        if self.kind.type in (int, float, bool) and getattr(value, "shape", None) == ():
            return value.item()
        return tuple(value) if isinstance(value, list) and self.kind.read else value

    def check(self, value: Any) -> None:
        """Refuse a value that is out of range, or a percentage where none can be. Its type is checked later."""
        if isinstance(value, str) and "%" in value and self.kind.type is float:
            raise AceformerError(f"{self.flag} cannot be {value!r}. Give {self.kind.spelling}.")
        if isinstance(value, str if self.kind.type is str else Real) and not self.kind.valid(value):
            shown = f"{value:g}" if isinstance(value, float) else repr(value)
            raise AceformerError(f"{self.flag} cannot be {shown}. {self.kind.mend}")


Declared: TypeAlias = Mapping[str, Option]  # by their names in Python


def option(default: Any, help: str, kind: ValueKind, **more: Any) -> Any:
    """Declare a field of `Options`. `more` are further fields of `Option`."""
    return field(default=default, metadata={"option": Option(default, help, kind, **more)})


@dataclass(frozen=True, repr=False)
class Options:
    """A group of options, which checks its values when it is made. A field may hold a further group."""

    PANEL: ClassVar = Panel.EVERYDAY  # in `--help`, of the options that name none

    def __post_init__(self) -> None:
        own = self._own()
        for name, each in own.items():
            object.__setattr__(self, name, each.settle(getattr(self, name)))
            each.check(getattr(self, name))
        check_arguments(type(self), vars(self))
        check_conflicts(own, vars(self))
        self.check()

    def check(self) -> None:
        """Refuse values that are each valid, but not together."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.given().items())})"

    @classmethod
    def declared(cls, *names: str, but: Iterable[str] = ()) -> dict[str, Option]:
        """The options of these `names`, or else all of them."""
        every = {name: each for group in cls._groups().values() for name, each in group.declared().items()} | cls._own()
        return {name: every[name] for name in names or every if name not in but}

    @classmethod
    def of(cls, **values: Any) -> Self:
        """From flat names, those of an inner group among them."""
        if unknown := values.keys() - cls.declared().keys() - {each.name for each in fields(cls)}:
            raise AceformerError(f"Unknown setting {min(unknown)!r}. The settings are {', '.join(cls.declared())}.")
        for name, group in cls._groups().items():
            values[name] = group.of(**{own: values.pop(own) for own in group.declared() if own in values})
        return cls(**values)

    def flat(self) -> dict[str, Any]:
        """The inverse of `of`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for group in self._groups() for name, value in values.pop(group).flat().items()} | values

    def changed(self, **values: Any) -> Self:
        return self.of(**self.flat() | values)

    def given(self) -> dict[str, Any]:
        """The values that differ from their defaults."""
        values = {each: getattr(self, each.name) for each in fields(self)}
        return {each.name: value for each, value in values.items() if _is_set(value, each.default)}

    @classmethod
    @cache
    def _own(cls) -> dict[str, Option]:
        own = {each.name: each.metadata["option"] for each in fields(cls) if each.metadata}
        return {
            name: replace(each, flag=each.flag or flag_of(name), panel=each.panel or cls.PANEL)
            for name, each in own.items()
        }

    @classmethod
    @cache
    def _groups(cls) -> dict[str, type["Options"]]:
        kinds = {each.name: each.type for each in fields(cls)}
        return {name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Options)}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_set(value: Any, default: Any) -> bool:
    return value is not None if default is None else value != default  # a DataFrame cannot be compared


def check_conflicts(options: Declared, values: Mapping[str, Any]) -> None:
    """Refuse two options that exclude each other."""
    for one, other in combinations(_contenders(options, values), 2):
        if one.conflict == other.conflict:
            raise AceformerError(f"{one.flag} and {other.flag} both {one.conflict}. Give one of them.")


def set_aside_by(options: Declared, values: Mapping[str, Any]) -> set[str]:
    """The options whose place these values take."""
    taken = {each.conflict for each in _contenders(options, values)}
    return {name for name, each in options.items() if each.conflict in taken}


def _contenders(options: Declared, values: Mapping[str, Any]) -> list[Option]:
    exclusive = {name: each for name, each in options.items() if each.conflict and name in values}
    return [each for name, each in exclusive.items() if _is_set(values[name], each.default)]
