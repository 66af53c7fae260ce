#!/bin/sh
# Train and publish a classifier, kill the server, start it, and call it from two other clients.
#
#   TRITON_PYTHON=/a/python/with/tritonclient sh examples/serve_classifier.sh [ADDRESS]
#
# It needs scikit-learn and grpcurl too.
set -eu
address=${1:-127.0.0.1:50051} here=$(dirname "$0") data=$(mktemp -d) server=
export TENSORWIRE_ADDRESS="$address"
trap 'kill $server; rm -r "$data"' EXIT

start() {
  tensorwire-server --listen "$address" --data-dir "$data" 2>>"$data/log" &
  server=$!
  for _ in $(seq 60); do
    if tensorwire health >/dev/null 2>&1; then return; fi
    sleep 0.5
  done
  cat "$data/log" >&2
  return 1
}

start
python "$here/publish_classifier.py" "$data/pixels.json"
kill -KILL $server
wait $server || true
start

tensorwire functions
grpcurl -plaintext -d "{\"name\":\"digits\",\"args\":{\"pixels\":{\"values\":$(cat "$data/pixels.json")}}}" \
  "$address" tensorwire.v1.TensorService/CallFunction
"${TRITON_PYTHON:-python}" "$here/call_with_triton.py" "$address" "$data/pixels.json"
