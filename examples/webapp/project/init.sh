#!/bin/sh
# Starts the server in the background, and returns once it answers.
python3 server.py > server.log 2>&1 &
for _ in $(seq 100); do
    grep -q Serving server.log && exit
    sleep 0.1
done
cat server.log
exit 1
