"""`python -m tests.fake_gpu COMMAND...` runs a command, and all that it starts, with the fake GPU."""

import os
import sys

from tests.fake_gpu import environment

os.execvpe(sys.argv[1], sys.argv[1:], os.environ | environment())
