"""Language models that read text as pixels."""

import sys
from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `import pixlm` pays for neither numba nor torch.
_HOMES = {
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
    "similar": "workflows.similar",
    "study": "workflows.study",
    "vlm": "workflows.vlm",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pixlm' has no attribute {name!r}")

    def load() -> Any:
        return getattr(import_module(f"pixlm.{_HOMES[name]}"), name)

    if "IPython" not in sys.modules:
        return load()
    from pixlm.report.notebook import for_notebook

    return for_notebook(name, load)


def __dir__() -> list[str]:
    return __all__
