"""`python -m smartpong.service`: the detached daemon. Its home, options and first request come as JSON on stdin."""

import json
import sys

from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.service.daemon import HomeInUse, Options, serve

orders = json.load(sys.stdin)
try:
    serve(Home(orders["home"]), Options(**orders["options"]), orders["request"])
except SmartPongError as error:
    # Whoever started this reads stdout if it ends before it answers.
    print(json.dumps({"error": str(error), "in_use": isinstance(error, HomeInUse)}))
    sys.exit(1)
