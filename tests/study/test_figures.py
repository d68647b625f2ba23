from matplotlib.figure import Figure

from pixlm.report.study_figures import _Panel
from pixlm.studies.recipe import Figure as Wanted


def test_bars_of_one_seed_end_inside_the_axis():
    axes = Figure().subplots()
    entries = {name: {"scores": {"chrf": {"mean": mean}}} for name, mean in {"a": 21.0, "b": 72.0}.items()}
    _Panel(axes, Wanted(title="Scores"), entries, "chrf").means()
    low, high = axes.get_ylim()
    assert low < 21 and 72 < high < 100
