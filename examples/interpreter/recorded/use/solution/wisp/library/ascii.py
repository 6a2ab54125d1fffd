"""Classes of ASCII characters."""

LOWERCASE = "abcdefghijklmnopqrstuvwxyz"

EXPORTS = {"digits": "0123456789", "lowercase": LOWERCASE, "uppercase": LOWERCASE.upper()}
