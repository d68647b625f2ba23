"""Language models that read text as pixels."""

import logging
import warnings
from importlib import import_module
from typing import Any

from pixlm.errors import as_text

__version__ = "0.5.0"

# Names load on first use, so that `import pixlm` pays for neither numba nor torch.
_HOMES = {
    "Classifier": "workflows.estimators",
    "Embedder": "workflows.estimators",
    "PixlmError": "errors",
    "Renderer": "render.renderer",
    "adapt": "workflows.adapt",
    "analyze": "workflows.analyze",
    "aksara": "workflows.aksara",
    "check": "workflows.check",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "finetune": "workflows.finetune",
    "load": "workflows.model",
    "prepare": "workflows.prepare",
    "search": "workflows.search",
    "similar": "workflows.similar",
    "study": "workflows.study",
    "vlm": "workflows.vlm",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pixlm' has no attribute {name!r}")
    # In a notebook, our dependencies import tqdm, which warns of missing widgets before it has a bar to show.
    warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")
    return getattr(import_module(f"pixlm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _escaped_record(*arguments: Any, **options: Any) -> logging.LogRecord:
    """Our log messages quote labels and file names, whose control codes a terminal would obey."""
    record = _plain_record(*arguments, **options)
    if str(record.name).startswith("pixlm."):
        record.msg, record.args = as_text(record.getMessage()), ()
    return record


# A filter on the logger "pixlm" would not see the records of its children.
_plain_record = logging.getLogRecordFactory()
logging.setLogRecordFactory(_escaped_record)
