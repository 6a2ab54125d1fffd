use json
to_json([len])
