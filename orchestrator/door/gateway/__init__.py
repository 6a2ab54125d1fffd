"""The way to the model: the key is added here, and every call is admitted, paid for and metered here."""
