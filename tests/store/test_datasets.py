"""Datasets as users save and build them."""

import numpy as np
import pandas
import pytest

from smartpong.core.errors import SmartPongError
from smartpong.inference.recording import record_play
from smartpong.store import datasets
from smartpong.tensors.devices import CPU
from smartpong.training.trainer import Trainer
from tests.helpers import config_of, same_arrays, tiny, train, trainer_of

CONFIG = config_of(tiny("dqn", dataset="play.parquet"))


@pytest.fixture
def recorded(tmp_path):
    player = trainer_of(tiny("random"))
    columns, _ = record_play(player.config, {}, 300, 0, 0, lambda steps: None)
    datasets.write(tmp_path / "play.parquet", CONFIG.game, columns)
    return tmp_path / "play.parquet"


def weights_from(path):
    trainer = Trainer(CONFIG, CPU, 0, datasets.read(path, CONFIG.game, datasets.fingerprint(path, CONFIG.game)))
    train(trainer, 5)
    return trainer.snapshot().state


def test_a_file_that_pandas_has_written_or_a_user_has_built_trains_the_same(recorded, tmp_path):
    frame = pandas.read_parquet(recorded)
    frame.to_parquet(tmp_path / "copy.parquet")
    built = {name: frame[name].astype(float) for name in ("action", "reward", "stop", "ended", "valid")}
    built |= {"observation": [row.tolist() for row in frame.observation], "comment": "mine"}
    pandas.DataFrame(built).set_index(np.arange(300) * 2).to_parquet(tmp_path / "built.parquet")
    for name in ("copy", "built"):
        assert same_arrays(weights_from(recorded), weights_from(tmp_path / f"{name}.parquet"))


def with_cell(frame, column, value):
    cells = frame[column].tolist()
    cells[5] = value
    return frame.assign(**{column: cells})


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda frame: with_cell(frame, "action", 3), "row 5 .*action is not from 0 to 2"),
        (lambda frame: with_cell(frame, "action", -1), "row 5 .*action is not from 0 to 2"),
        (lambda frame: with_cell(frame, "reward", float("nan")), "row 5 .*reward is .*NaN"),
        (lambda frame: with_cell(frame, "observation", np.full(21, np.inf, np.float32)), "row 5 .*observation is NaN"),
        (lambda frame: with_cell(frame, "observation", np.zeros(3, np.float32)), "the same length"),
        (lambda frame: frame.assign(observation=1.0), "have 1 values, and this game's have 21"),
        (lambda frame: frame.assign(action="left"), "action must hold numbers"),
        (lambda frame: frame.assign(stop=False, valid=True), "must hold the episode's last observation"),
        (lambda frame: frame.drop(columns="valid"), "has no column valid"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(recorded, spoil, said):
    spoil(pandas.read_parquet(recorded)).to_parquet(recorded)
    with pytest.raises(SmartPongError, match=said):
        weights_from(recorded)


def test_a_file_whose_values_have_changed_places_is_noticed(recorded):
    frame = pandas.read_parquet(recorded)
    frame.to_parquet(recorded, compression=None, use_dictionary=False)
    first = datasets.fingerprint(recorded, CONFIG.game)
    frame.assign(action=(frame.action + 1) % 3).to_parquet(recorded, compression=None, use_dictionary=False)
    with pytest.raises(SmartPongError, match="has changed"):
        datasets.read(recorded, CONFIG.game, first)
