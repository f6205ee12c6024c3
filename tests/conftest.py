import hypothesis
import pytest
import torch

from smartpong.access import launch
from smartpong.core.errors import NoDaemon
from smartpong.core.home import Home
from smartpong.tensors.devices import Cuda
from tests import fake_gpu
from tests.driving import drive  # noqa: F401
from tests.fake_gpu import cuda

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_trust(tmp_path_factory):
    """What the tests name is not added to what the user trusts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


def stop(home):
    try:
        launch.stop(home)
    except NoDaemon:
        return


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home. Whatever daemon the test starts there is stopped afterwards."""
    monkeypatch.setenv("SMARTPONG_HOME", str(tmp_path / "home é"))
    home = Home()
    yield home
    stop(home)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("shared"))
    yield home
    stop(home)


@pytest.fixture
def client(shared_home, monkeypatch):
    """A real daemon with no runs. Tests share it, so that its workers stay warm."""
    monkeypatch.setenv("SMARTPONG_HOME", str(shared_home.path))
    with launch.connect(shared_home) or launch.launch(shared_home, max_runs=2)[0] as client:
        yield client
        sweeps = [path.stem for path in shared_home.path.glob("sweeps/*.json")]
        if words := [*sweeps, *(run["run_id"] for run in client.ls())]:
            client.rm(*words)


@pytest.fixture
def gpu(monkeypatch):
    """The machine's GPU or, if it has none, the fake one."""
    if not torch.cuda.is_available():
        cuda.install(monkeypatch.setattr)
    return Cuda()


@pytest.fixture
def use_fake_gpu(monkeypatch):
    """Call it to give the fake GPU to every command and daemon that the test starts."""

    def use(**settings):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        for name, value in fake_gpu.environment(**settings).items():
            monkeypatch.setenv(name, value)

    return use
