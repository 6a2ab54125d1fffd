from ledger import start_with
from ledger.overdrawn import overdrawn

start_with(ada=1250, bob=-300)
assert overdrawn() == ["bob"]
