"""A picker: beta testers get the last deployed revision, and a `near` parameter chooses the backend."""

import json
import sys
from typing import Any
from urllib.parse import parse_qs


def choose(call: dict[str, Any]) -> dict[str, Any]:
    answer: dict[str, Any] = {}
    ready: list[str] = [revision["name"] for revision in call["revisions"] if revision["ready"]]
    if call["headers"].get("x-plan") == "beta" and ready:
        answer["revision"] = ready[0]
        answer["headers"] = {"X-Picked": "beta"}
    for backend in parse_qs(call["query"]).get("near", []):
        if backend in call["backends"]:
            answer["backend"] = backend
    return answer


json.dump(choose(json.load(sys.stdin)), sys.stdout)
