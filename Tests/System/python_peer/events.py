"""JSON lines for whoever runs the peer."""

import json


def report(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)
