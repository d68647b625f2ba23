from matplotlib.figure import Figure

from pixlm.studies.figures import _Panel
from pixlm.studies.recipe import FigureSpec


def test_bars_of_one_seed_end_inside_the_axis():
    axes = Figure().subplots()
    means = {"a": 21.0, "b": 72.0}
    entries = {name: {"scores": {"chrf": {"mean": mean, "deviation": None}}} for name, mean in means.items()}
    _Panel(axes, FigureSpec(title="Scores"), entries, "chrf").means()
    low, high = axes.get_ylim()
    assert low < 21 and 72 < high < 100
