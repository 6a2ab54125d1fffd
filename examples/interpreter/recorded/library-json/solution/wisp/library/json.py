"""JSON, in both directions."""

from wisp.library._json_reader import from_json
from wisp.library._json_writer import to_json
from wisp.natives import natives

EXPORTS = natives(from_json, to_json)
