use text
print upper("Wisp"), lower("Wisp")
