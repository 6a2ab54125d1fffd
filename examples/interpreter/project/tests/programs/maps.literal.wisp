print {}, {"b": 1, 2: "two"}
