"""The programs that run inside a sandbox. They use the standard library alone, on Python 3.10 or later."""
