#!/bin/sh
# Denoise an archive: batch.sh ARCHIVE OUTPUT. Run it again to resume after any interruption.
set -u
archive=${1:?usage: batch.sh ARCHIVE OUTPUT}
output=${2:?usage: batch.sh ARCHIVE OUTPUT}
log=${output%/}.jsonl

denoise enhance --output "$output" --skip-existing --json -- "$archive" >"$log"
status=$?
if [ "$status" -eq 1 ]; then
    echo "These failed; the rest are done:" >&2
    grep '"status": "failed"' "$log" >&2
fi
exit "$status"
