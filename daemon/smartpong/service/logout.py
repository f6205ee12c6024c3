"""Whether systemd will end a detached daemon when its user logs out."""

import os
import shutil
import subprocess

MANAGER = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
ADVICE = (
    "This machine ends your processes when you log out (KillUserProcesses=yes). To keep training, stop the daemon, "
    "run `loginctl enable-linger`, and start it with `systemd-run --user --scope smartpong-daemon start`."
)


def warning(cgroup_file: str = "/proc/self/cgroup") -> str | None:
    """logind kills what is in the login's session scope, and by default spares root."""
    with open(cgroup_file) as file:  # noqa: PTH123
        in_session = "/session-" in file.read()
    if not in_session or os.getuid() == 0 or not shutil.which("busctl"):
        return None
    asked = subprocess.run(
        ["busctl", "--timeout=2", "get-property", *MANAGER, "KillUserProcesses"], capture_output=True, text=True
    )
    return ADVICE if asked.stdout.strip() == "b true" else None
