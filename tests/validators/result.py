"""Checks results against their schema. Usage: result.py SCHEMA RESULT..."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator


def closed(node):
    """The published schema lets later releases add fields. Today's must all be described."""
    if "required" in node:
        node["unevaluatedProperties"] = False
    return node


schema = json.loads(Path(sys.argv[1]).read_bytes(), object_hook=closed)
# An entry of `culprits` adds fields to a culprit, so each use is closed and not the definition.
del schema["$defs"]["culprit"]["unevaluatedProperties"]
schema["$defs"]["result"]["properties"]["culprit"]["unevaluatedProperties"] = False
Draft202012Validator.check_schema(schema)
for path in sys.argv[2:]:
    Draft202012Validator(schema).validate(json.loads(Path(path).read_bytes()))
