"""The command that shows what a Pong agent has learned."""

from pathlib import Path

from smartpong.cli.common import AsJson, Best, RunArgument, StepOption, Trust, new_app, say
from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.answers import CourtMaps

app = new_app()


def _maps(word: str, step: int | None, best: bool, every: bool, trust: bool) -> CourtMaps:
    from smartpong.access.trained import load_trained, running_code_of
    from smartpong.config.games.pong import AnyPongConfig, PongConfig
    from smartpong.config.tables import evaluation_game
    from smartpong.store import checkpoints
    from smartpong.store.archive import Archive

    archive = Archive(Home())
    run = archive.find(word)
    if not isinstance(run.settings.game, AnyPongConfig) or run.settings.game.declaration:
        raise SmartPongError(f"Only Atari Pong has a map of the court, and this run plays {run.game}.")
    game = evaluation_game(run.settings, "pong", Path.cwd())
    assert isinstance(game, PongConfig)
    config, chosen = load_trained(archive, run, step, best, trust=trust)
    states = {chosen.progress.step: chosen.state}
    from smartpong.inference import court_map

    maps = CourtMaps(actions=game.action_names, paddle=court_map.paddle_rows(), steps=[], layers=[])
    with running_code_of(run, archive.home):
        for at in sorted({*states, *(chosen.progress.milestones if every else ())}):
            try:
                state = states.get(at) or checkpoints.fetch(archive.home, run.run_id, at).state
            except SmartPongError:  # a damaged checkpoint leaves a gap
                continue
            maps["steps"].append(at)
            maps["layers"].append(court_map.layers(config, game, state))
    return maps


@app.command("map")
def court_map(
    run: RunArgument, step: StepOption = None, best: Best = False, as_json: AsJson = False, trust: Trust = False
) -> None:
    """Draw the action that a Pong agent would choose for each place of the ball. JSON has every kept checkpoint."""
    import json

    from smartpong.protocol.listing import ACTION_MARKS

    maps = _maps(run, step, best, as_json, trust)
    if as_json:
        print(json.dumps(maps))
        return
    rows = maps["layers"][0]["level"]["actions"][::2]
    top, bottom = (fraction * len(rows) for fraction in maps["paddle"])
    for number, row in enumerate(rows):
        marks = " ".join(ACTION_MARKS[maps["actions"][action]] for action in row)
        print(marks + (" #" if top <= number + 0.5 <= bottom else ""))
    legend = ", ".join(f"{ACTION_MARKS[name]} {name}" for name in maps["actions"])
    say(f"Step {maps['steps'][0]:,}. The ball flies level toward the paddle, #. {legend}.")
