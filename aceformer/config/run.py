"""All the options of one run, and which value wins where several are given."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from aceformer.config.commands import COMMANDS, SHARED, RunOptions
from aceformer.config.file import ConfigFile, Values
from aceformer.config.option import Declared, Options, check_conflicts, set_aside_by
from aceformer.config.reading import ReadOptions
from aceformer.config.trading import Costs, Policy
from aceformer.errors import AceformerError

Group = TypeVar("Group", bound=Options)


@dataclass(frozen=True)
class RunConfig:
    """`config[Policy]` gives a group of options.

    What was given outright beats a symbol's table, that beats the top of the file, and that the command's usual files.
    An option also sets aside those below it that it conflicts with, as --pretrained does a file's `model`.
    """

    given: Values = field(default_factory=dict)
    file: ConfigFile = field(default_factory=ConfigFile)
    usual: Values = field(default_factory=dict)
    options: Declared = field(default_factory=lambda: SHARED)
    groups: Sequence[Options] = ()  # given whole, as a program gives `Costs`; their defaults count as not given
    table: str | None = None  # the file's table that applies

    @classmethod
    def typed(cls, command: str, given: Values, file: Path | None = None) -> "RunConfig":
        """From a command line. The usual model counts only if it is there."""
        own = COMMANDS[command]
        loaded = ConfigFile() if file is None else replace(ConfigFile.load(file, own.options), left_out=())
        usual = {name: file for name, file in own.usual.items() if name != "model" or os.path.lexists(file)}
        return cls(given, loaded, usual, {**SHARED, **own.options}).checked()

    @classmethod
    def called(
        cls, command: str, given: Values, groups: Sequence[Options], file: Path | str | Mapping[str, Any] | None
    ) -> "RunConfig":
        """From a function's keywords.

        Of the file's top, a program gets only what says how to read and trade: never what to write or whether to trade.
        """
        own = COMMANDS[command].options
        if unknown := given.keys() - own.keys():
            raise AceformerError(f"Unknown setting {min(unknown)!r}. The settings are {', '.join(own)}.")
        values = {name: value for name, value in given.items() if value is not None}
        loaded = ConfigFile() if file is None else ConfigFile.load(file, SHARED | RunOptions.declared("rates"))
        return cls(values, loaded, options={**SHARED, **own}, groups=groups).checked()

    def __getitem__(self, group: type[Group]) -> Group:
        return group.of(**self.values(group))

    def values(self, group: type[Options]) -> dict[str, Any]:
        """Those of the group's options that anything gives."""
        values: dict[str, Any] = {}
        whole = (each.given() for each in self.groups if isinstance(each, group))
        for layer in (self.usual, self.file.top, self.file.symbols.get(self.table or "", {}), *whole, self.given):
            set_aside = set_aside_by(self.options, layer)
            values = {name: value for name, value in values.items() if name not in set_aside} | dict(layer)
        return {name: values[name] for name in group.declared() if name in values}

    def changed(self, **values: Any) -> "RunConfig":
        """With these given outright."""
        return replace(self, given={**self.given, **values})

    def with_table(self, table: str | None) -> "RunConfig":
        return replace(self, table=table)

    def checked(self) -> "RunConfig":
        """Refuse now, and not after the data are read, what cannot go together."""
        check_conflicts(self.options, self.given)
        for table in (None, *self.file.symbols):
            own, where = self.with_table(table), f"{self.file.name}, [symbols.{table}]" if table else self.file.name
            for group in (ReadOptions, Costs, Policy):
                replace(own, file=ConfigFile())[group]
                try:
                    own[group]
                except AceformerError as error:
                    raise AceformerError(f"{where}: {error}") from error
        return self
