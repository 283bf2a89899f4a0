# run: bash $SRC
# expect: outlasts
# cause: Not a hang: a writer fills the pipe to a slow reader, which waits for a file lock that a
#   sleeper holds.
set -e
exec 9>data.lock
flock 9
sleep 2 &
exec 9>&-
head -c 1000000 /dev/zero | flock data.lock wc -c
