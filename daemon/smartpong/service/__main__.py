"""`python -m smartpong.service`: the detached daemon. Its home, options and first request come as JSON on stdin."""

import json
import sys

from smartpong.core.errors import SmartPongError
from smartpong.core.home import Home
from smartpong.protocol.requests import Train
from smartpong.service.daemon import HomeInUse, Options, serve

orders = json.load(sys.stdin)
request = Train(**orders["request"]) if orders["request"] else None
try:
    serve(Home(orders["home"]), Options(**orders["options"]), request)
except OSError as error:
    cause = f"The daemon cannot write {error.filename or orders['home']}: {error.strerror or error}."
    print(json.dumps({"error": cause}))
    sys.exit(1)
except SmartPongError as error:
    # Whoever started this reads stdout if it ends before it answers.
    print(json.dumps({"error": str(error), "in_use": isinstance(error, HomeInUse)}))
    sys.exit(1)
