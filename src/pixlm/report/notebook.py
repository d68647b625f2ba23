"""In IPython and its notebooks, a call's results show as the summary that its command prints."""

import warnings
from collections.abc import Callable
from functools import cache, wraps
from inspect import signature
from textwrap import fill
from typing import Any

from pixlm.report.summaries import SUMMARIES, Results


class Shown(dict[str, Any]):
    """A dict in all but its display. It is pickled and copied as a plain one."""

    summarise: Callable[[Results], str]
    out: object

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        try:
            summary = self.summarise(self)
        except KeyError:  # a dry run, or a dict that its owner has changed
            printer.pretty(dict(self))
            return
        written = f"\nWrote {self.out}." if self.out else ""
        keys = fill(f"This is a dict with the keys {', '.join(self)}.", 100)
        printer.text(f"{summary}\n\n{keys}{written}")


@cache
def with_summary(call: Callable[..., Results]) -> Callable[..., Results]:
    @wraps(call)
    def run(*arguments: Any, **options: Any) -> Results:
        results = Shown(call(*arguments, **options))
        given = signature(call).bind(*arguments, **options).arguments
        results.summarise = SUMMARIES[call.__name__]
        results.out = None if given.get("dry_run") else given.get("out")
        return results

    # Pickle finds a function by its module and name.
    run.__module__ = "pixlm"
    return run


def for_notebook(name: str, load: Callable[[], Any]) -> Any:
    """A public name's object, which `load` imports."""
    # Libraries that we import bring tqdm, which asks for ipywidgets before it has any bar to draw.
    warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")
    return with_summary(load()) if name in SUMMARIES else load()
