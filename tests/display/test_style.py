from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from scipy.special import ndtr

from sheltie import InputError
from sheltie.display.style import EXPERIMENTS, literal, new_figure, render
from sheltie.results.limit.plots import interpolate


def labelled(text="x"):
    figure = new_figure(3, 2)
    axes = figure.add_subplot()
    axes.plot([0, 1], label=literal(text))
    axes.legend()
    return figure


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG")])
def test_the_suffix_decides_the_format(tmp_path, suffix, start):
    render(labelled, tmp_path / f"plot.{suffix}")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [start]


@pytest.mark.parametrize("style", [None, *EXPERIMENTS])
def test_a_style_leaves_no_trace(style):
    import mplhep  # noqa: F401

    before = matplotlib.rcParams.copy()
    figure = render(labelled, style=style)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.canvas.manager is None and dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize("name", [r"$\bad{$", "_hidden", r"a\$b$c", "50% <b> & co"])
def test_names_are_drawn_as_they_are(tmp_path, name):
    figure = labelled(name)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(tmp_path / "plot.svg")
    assert name in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())


def test_a_failed_plot_keeps_the_older_file(tmp_path):
    def broken():
        figure = labelled()
        figure.suptitle(r"$\bad{$")
        return figure

    path = tmp_path / "plot.pdf"
    path.write_text("older")
    with pytest.raises(ValueError, match="bad"):
        render(broken, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "older"


def test_an_unknown_style_is_refused():
    with pytest.raises(InputError, match="ATLAS"):
        render(labelled, style="D0")


def test_cls_is_interpolated_exactly_for_a_gaussian_and_never_extrapolated():
    visited, mu = np.array([1.5, 2.0, 4.0]), np.linspace(0, 4, 9)
    cls = interpolate(visited, 2 * ndtr(-visited), np.append(mu, 5))
    assert cls[:-1] == pytest.approx(2 * ndtr(-mu)) and np.isnan(cls[-1])


def test_a_step_in_cls_gives_no_overshoot():
    cls = interpolate([1, 1.01, 2, 3], [1, 0.2, np.nan, 0], np.linspace(0, 3, 300))
    assert cls[0] == 1 and np.all(np.diff(cls) <= 1e-15)
