use json
from_json("[1,")
