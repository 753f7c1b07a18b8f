#!/bin/sh
# Denoise an archive: batch.sh ARCHIVE OUTPUT. Run it again to resume after any interruption.
set -u
archive=${1:?usage: batch.sh ARCHIVE OUTPUT}
output=${2:?usage: batch.sh ARCHIVE OUTPUT}
log=${output%/}.jsonl

# The log keeps every run, since a resumed one says only "skipped" of the files that had warnings before.
touch "$log" || exit 1
earlier=$(wc -l <"$log")
denoise enhance --output "$output" --skip-existing --json -- "$archive" >>"$log"
status=$?
if [ "$status" -eq 1 ]; then
    echo "These failed; the rest are done:" >&2
    tail -n "+$((earlier + 1))" "$log" | grep '"status": "failed"' >&2
fi
exit "$status"
