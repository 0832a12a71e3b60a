"""A frozen value whose fields are parsed and checked as they are set."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, dataclass_transform

from imgbatch.errors import UsageError

Plain = SupportsFloat | os.PathLike[str] | Iterable[Any]  # text and NumPy's values too
REQUIRED: Any = object()


class Parser[T]:
    """Reads a value as typed on the command line, or as Python would give it."""

    def __init__(
        self, read: Callable[[Any], T], metavar: str, expects: str, choices: Sequence[str] = ()
    ) -> None:
        self.read = read  # raises ValueError or TypeError
        self.metavar = metavar
        self.expects = expects
        self.choices = choices


class Option[T]:
    """A field. Its flag is its name; a switch that is on by default gets `--no-NAME`."""

    def __init__(
        self,
        parser: Parser[Any],
        default: Any,
        help: str,
        *,
        short: str | None = None,
        repeats: bool = False,
        words: int = 1,
        rare: bool = False,
    ) -> None:
        self.parser = parser
        self.default = default
        self.help = help
        self.short = short
        self.repeats = repeats
        self.words = words
        self.rare = rare  # a step's option that only --help-all shows

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.owner = owner
        self.flag = ("--no-" if self.default is True else "--") + name.replace("_", "-")

    def __repr__(self) -> str:
        return "<required>" if self.default is REQUIRED else repr(self.default)

    def __set__(self, instance: object, value: T | Plain) -> None:
        given: Any = self.default if value is self or value is None else value
        if given is REQUIRED:
            raise UsageError(f"{self.flag} is needed", f"give {self.parser.expects}")
        if self.repeats:
            given = tuple(map(self.parse, [given] if _is_one(given) else given))
        elif given is not None:
            given = self.parse(given)
        instance.__dict__[self.name] = given

    if TYPE_CHECKING:  # at run time the instance's own dictionary answers, which is quicker

        def __get__(self, instance: object, owner: type) -> T: ...

    def is_default(self, value: T) -> bool:
        plain = self.default in (None, (), REQUIRED)
        return bool(value == (self.default if plain else self.parse(self.default)))

    def parse(self, value: Any) -> Any:
        try:
            return self.parser.read(value)
        except ValueError, TypeError, ArithmeticError:
            raise UsageError(
                f"{self.flag} cannot be {value!r}", f"give {self.parser.expects}"
            ) from None


def _is_one(value: object) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


# Not declared frozen: mypy would then read inherited options as the type that they accept.
@dataclass_transform(kw_only_default=True, field_specifiers=(dataclasses.field,))
class Declared:
    """Subclasses are frozen, keyword-only dataclasses of `Option` fields."""

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        """Refuse options that do not go together."""

    @classmethod
    @functools.cache
    def options(cls) -> Sequence[Option[Any]]:
        """A class's own options come first, then those that it inherits."""
        found: dict[str, Option[Any]] = {}
        for base in cls.__mro__:
            for name, value in vars(base).items():
                if isinstance(value, Option):
                    found.setdefault(name, value)
        return tuple(found.values())

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        held = ((option, getattr(self, option.name)) for option in self.options())
        return {option.name: value for option, value in held if not option.is_default(value)}

    def given(self, *names: str) -> list[str]:
        """The flags of those of `names` that are not at their defaults."""
        chosen = self.changed().keys() & names
        return [option.flag for option in self.options() if option.name in chosen]

    def refuse(self, names: Iterable[str], occasion: str) -> None:
        if flags := self.given(*names):
            raise UsageError(f"{' and '.join(flags)} cannot be used {occasion}")

    def refuse_together(self, *names: str) -> None:
        if len(flags := self.given(*names)) > 1:
            raise UsageError(f"{' and '.join(flags)} cannot be used together", "give one of them")

    def refuse_without(self, name: str, *needed: str) -> None:
        if (flags := self.given(name)) and not self.given(*needed):
            others = " or ".join(o.flag for o in self.options() if o.name in needed)
            raise UsageError(f"{flags[0]} has no effect alone", f"add {others}")

    def require_any(self, *names: str) -> None:
        if not self.given(*names):
            flags = ", ".join(option.flag for option in self.options() if option.name in names)
            raise UsageError("nothing is asked for", f"give one of {flags}")
