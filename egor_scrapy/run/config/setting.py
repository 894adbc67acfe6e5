"""What one row of the table of settings can say."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any

from egor_scrapy.rules.options import Options

ReadValue = Callable[[Any], Any]


class Sharing(Enum):
    """How a fetcher on another machine gets a setting. Local workers get a copy of every setting."""

    SHARED = auto()  # it uses the planner's value; never for one that names code to import or a file
    OWN_WINS = auto()  # it uses its own value if it was given one, else the planner's; the same caution
    LOCAL = auto()  # each process has its own
    JOB = auto()  # it reads the field `option` of the job's Options; `config[NAME]` raises there
    PLANNER = auto()  # it has no use for it; `config[NAME]` raises there


@dataclass(frozen=True, slots=True)
class Flag:
    usage: str  # such as "--delay SECONDS", or "--stay" for a switch
    help: str
    _: KW_ONLY
    repeatable: bool = False
    recrawl_only: bool = False
    agent_only: bool = False
    fetcher_help: str = ""  # if there is one, `egor fetcher` has the flag too


@dataclass(frozen=True, slots=True)
class Setting:
    """A name in lower case is a spider argument.

    With a `default`, the value holds for one run, and is `config[NAME]`. With an `option`, it is written
    to that field of the job's Options. With an option and no default, the job remembers it, and the
    field has the default. With no `read`, the row only says how fetchers get one of Scrapy's settings.
    """

    name: str
    sharing: Sharing
    read: ReadValue | None = None
    default: object = None
    _: KW_ONLY
    option: str = ""
    secret: bool = False  # no message shows its value
    flag: Flag | None = None

    def __post_init__(self) -> None:
        if (self.option or self.sharing is Sharing.JOB) and self.option not in Options.__struct_fields__:
            raise TypeError(f"{self.name}: `option` must name a field of Options")
        if self.is_remembered and self.sharing is not Sharing.JOB:
            raise TypeError(f"{self.name}: fetchers can get a remembered setting only from the JOB")

    @property
    def is_remembered(self) -> bool:
        return bool(self.option) and self.default is None
