"""Steps a second beside Stable-Baselines3, with the daemon writing and, for the replica, a dashboard attached."""

from benchmarks import peers
from benchmarks.common import BIN, Terminal, command, print_table, scratch_home, train
from smartpong.config.run import build


def main() -> None:
    with scratch_home():
        command("smartpong-daemon", "start", "--idle")
        with Terminal(BIN / "smartpong") as dashboard:
            dashboard.seconds_until("No runs yet")
            dashboard.seconds_until("following", "w")
            replica = train("pong-ppo")
        emulator = train("atari-ppo", "steps=150k", "eval_episodes=1")
    pairs = [
        ("`pong-ppo`, replica, from state", replica, "PPO on the emulator's RAM, 8 envs", peers.ppo_on_ram()),
        (
            "`atari-ppo`, real emulator",
            emulator,
            "PPO, same picture, network, batch and epochs",
            peers.ppo_like(build(emulator["config"])),
        ),
    ]
    print_table(
        ("SmartPong", "Device", "Steps/s", "Stable-Baselines3", "Steps/s", "Ratio"),
        (
            (
                name,
                run["device"],
                f"{run['steps_per_s']:,.0f}",
                peer,
                f"{theirs:,.0f}",
                f"{run['steps_per_s'] / theirs:.1f}",
            )
            for name, run, peer, theirs in pairs
        ),
    )


if __name__ == "__main__":
    main()
