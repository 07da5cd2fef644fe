"""Reads a trace into the official types and prints its span count. Usage: otlp.py FILE"""

import base64
import json
import sys
from pathlib import Path

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)


def with_base64_ids(node):
    """OTLP writes ids in hex, where protobuf's JSON has base64."""
    for key in node.keys() & {"traceId", "spanId", "parentSpanId"}:
        node[key] = base64.b64encode(bytes.fromhex(node[key])).decode()
    return node


document = json.loads(Path(sys.argv[1]).read_bytes(), object_hook=with_base64_ids)
request = ParseDict(document, ExportTraceServiceRequest(), ignore_unknown_fields=False)
spans = request.resource_spans[0].scope_spans[0].spans
for span in spans:
    assert len(span.trace_id) == 16 and any(span.trace_id), span
    assert len(span.span_id) == 8 and any(span.span_id), span
    assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano, span
print(len(spans))
