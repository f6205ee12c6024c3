import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.style import Style

from smartpong.core.playable import Players
from smartpong.core.scene import Box, Scene
from smartpong.games.pong.observation import scene as pong_scene
from smartpong_tui import axes, court, hints, legend, picture, plotting
from smartpong_tui.plotting import Plot, Trace

X = np.arange(100.0)


def lines(cells):
    return [cells.strip(y, Style()).text for y in range(cells.height)]


def test_a_chart_puts_values_where_its_axes_say_and_keeps_a_spike():
    y = np.where(X == 50, 10.0, 0)
    rows = lines(plotting.draw(Plot([Trace(X, y, "#ffffff")], levels=[(5, "half")]), 27, 6, "#888888", True))
    assert rows == [
        "    10┤         .          ",
        "      │         |          ",
        "     5┤╌╌╌╌╌╌╌╌╌|╌╌╌╌╌ half",
        "      │         |          ",
        "     0┤---------|--------- ",
        "       0       50       100",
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


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e9), st.integers(5, 150), st.integers(2, 7), st.booleans())
def test_ticks_are_evenly_spaced_and_stand_at_their_values(low, span, cells, gap, log):
    low = abs(low) + 1e-3 if log else low
    scale = axes.fit(low, low + span, cells, gap, log)
    places, values = np.array(scale.ticks).T
    assert len(set(np.diff(places))) == 1 and scale.cell(low) >= -0.51 and scale.cell(low + span) <= cells - 0.49
    assert scale.cell(values) == pytest.approx(places, abs=0.01)


def test_a_narrow_legend_has_every_run_with_the_best_first():
    names = ["ppo", "qtable", "random", "dqn", "pqn", "a2c", "sarsa", "reinforce"]
    entries = [legend.Entry("X", f"pong-{name}", "#ffffff", 10.5 + rank, False) for rank, name in enumerate(names)]
    text = " ".join(line.text for line in legend.lines(entries, 46, 3, Style()))
    assert text.split()[1::3] == names[::-1]


@given(st.integers(53, 204), st.integers(46, 205), st.integers(0, 210), st.integers(38, 203), st.booleans())
def test_a_small_court_has_whole_paddles_the_ball_and_the_players(x, y, opponent, player, ascii_only):
    scene = pong_scene([x, y, opponent, player, 3, 12])
    style = court.Style("#888888", ascii_only)
    header, *rows = lines(court.draw(scene, [], Players("computer", "ppo"), *court.fit(scene, 30, 10), style))
    assert header.split() == ["computer", "3", "12", "ppo"] and sum(map("".join(rows).count, "O●")) == 1
    for column in (3, 26):
        marks = [row[column] for row in rows]
        halves = sum(map(marks.count, "▀▄")) + 2 * sum(map(marks.count, "█#"))
        assert halves == 2 or {"O", "●"} & set(marks)


def test_a_long_run_at_the_random_score_is_noticed_early():
    series = {"estimate": (X * 90_000, X * 0 - 21), "agent.lr": (X.tolist(), [1] * 100)}
    assert "after 8.91M steps" in hints.hints(series, 0.03, -20.7)[0]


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
