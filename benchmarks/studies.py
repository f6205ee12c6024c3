"""Runs the study presets, prints each one's report, and draws its plots into a folder."""

from pathlib import Path

from benchmarks.common import command, parser_of, scratch_home, smartpong
from smartpong.config.sources import presets


def main() -> None:
    studies = [name for name in presets() if name.startswith("study-")]
    parser = parser_of(__doc__, studies)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    with scratch_home() as home:
        for study in options.only:
            overrides = []
            if study == "study-snake-offline":
                command("smartpong", "train", "snake-dqn", "steps=1M", "name=player", "--wait")
                command(
                    "smartpong",
                    "record",
                    "player",
                    "--out",
                    home / "play.parquet",
                    "--steps",
                    "1M",
                    "--epsilon",
                    0.05,
                )
                overrides = [f"dataset={home / 'play.parquet'}"]
                print("The recorded player scores", smartpong("show", "player")["score"])
            group = command("smartpong", "sweep", study, *overrides, "--wait").split()[0]
            print(
                study,
                command("smartpong", "report", group, "--out", options.folder / f"{study}.png"),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
