#[ one
two ]#
print nobody
