# The public names for editors and type checkers. At run time, __init__.py imports each on first use.

from pixlm.errors import PixlmError as PixlmError
from pixlm.render.renderer import Renderer as Renderer
from pixlm.workflows.adapt import adapt as adapt
from pixlm.workflows.aksara import aksara as aksara
from pixlm.workflows.analyze import analyze as analyze
from pixlm.workflows.check import check as check
from pixlm.workflows.demo import demo as demo
from pixlm.workflows.estimators import Classifier as Classifier
from pixlm.workflows.estimators import Embedder as Embedder
from pixlm.workflows.evaluate import evaluate as evaluate
from pixlm.workflows.finetune import finetune as finetune
from pixlm.workflows.model import load as load
from pixlm.workflows.prepare import prepare as prepare
from pixlm.workflows.search import search as search
from pixlm.workflows.similar import similar as similar
from pixlm.workflows.study import study as study
from pixlm.workflows.vlm import vlm as vlm

__version__: str
