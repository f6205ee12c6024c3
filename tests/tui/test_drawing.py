import numpy as np
import pytest
from rich.style import Style

from smartpong.core.scene import Box, Scene
from smartpong_tui import hints, picture, plotting
from smartpong_tui.plotting import Plot, Trace

X = np.arange(100.0)


def lines(cells):
    return [cells.strip(y, Style()).text for y in range(cells.height)]


def test_a_chart_puts_values_where_its_axes_say_and_keeps_a_spike():
    y = np.where(X == 50, 10.0, 0)
    rows = lines(plotting.draw(Plot([Trace(X, y, "#ffffff")], levels=[(5, "half")]), 27, 6, "#888888", True))
    assert rows == [
        "    10┤          |         ",
        "      │          |         ",
        "     5┤╌╌╌╌╌╌╌╌╌.|╌╌╌╌ half",
        "      │         ||         ",
        "     0┤.........||.........",
        "       0       50          ",
    ]


@pytest.mark.parametrize("y", [X * 0, X * 1e-300, X * 1e30, -X, 0.995 + X * 1e-16])
@pytest.mark.parametrize("log", [False, True])
def test_odd_curves_draw(y, log):
    for count in (1, 100):
        assert any(
            map(
                str.strip,
                lines(plotting.draw(Plot([Trace(X[:count], y[:count], "#ffffff")], log=log), 60, 9, "#888888", False)),
            )
        )


def test_a_scene_keeps_its_proportions_and_the_ball_never_vanishes():
    scene = Scene(160, 210, 4 / 3, "#000000", [], [])
    assert picture.fit(scene, 200, 12) == (32, 12) and picture.fit(scene, 40, 99) == (40, 15)
    for x in range(159):
        assert (
            "".join(lines(picture.draw(scene._replace(boxes=[Box(x, 100, 2, 4, "#ffffff")]), 32, 12, True))).count("O")
            == 1
        )


def test_motion_is_smoothed_but_a_serve_is_not():
    first, near, far = (Scene(160, 210, 1, "#000000", [Box(x, 0, 2, 2, "#ffffff")], []) for x in (10, 20, 120))
    assert picture.between(first, near, 0.5).boxes[0].x == 15 and picture.between(first, far, 0.5).boxes[0].x == 10


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"estimate": X * 0 - 21}, ["No progress"]),
        ({"estimate": X * 0 - 21, "entropy": np.exp(-X)}, ["No progress", "Entropy has"]),
        ({"dead_relus": X / 100}, ["ReLUs are d"]),
        ({"value_loss": np.exp(X / 10)}, ["The loss is"]),
    ],
)
def test_hints(changes, expected):
    healthy = {
        "estimate": X * 0.4 - 21,
        "entropy": 1.8 - X / 100,
        "dead_relus": X / 300,
        "value_loss": X * 0 + 1,
        "agent.lr": X * 0 + 1,
    }
    series = {name: (X.tolist(), values.tolist()) for name, values in (healthy | changes).items()}
    assert [hint[:11] for hint in hints.hints(series, 0.5, -20.7)] == expected
