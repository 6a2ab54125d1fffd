use text
print [trim("  a b "), replace("banana", "an", "o")]
