"""A dict that tells which names it knows."""

from typing import Generic, NoReturn, TypeVar

from pifa.errors import OptionError

Value = TypeVar("Value")


class UnknownNameError(OptionError, KeyError):
    """It is a KeyError too, so that code which takes any dict works with ours."""

    __str__ = OptionError.__str__  # a KeyError would put its message in quotes


class Named(dict[str, Value], Generic[Value]):
    """Values by their names. An unknown name raises an `OptionError` that lists the known ones."""

    def __missing__(self, name: object) -> NoReturn:
        raise UnknownNameError(f"the name {name!r} is unknown. Give one of {', '.join(self)}")
