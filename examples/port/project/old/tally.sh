# Counts each distinct line, the commonest first.
export LC_ALL=C
sort | uniq -c | sort -s -k1,1nr | sed 's/^ *//'
