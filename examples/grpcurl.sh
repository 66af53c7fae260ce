#!/bin/sh
# A walk through the unary RPCs. Start a server with two devices, then run this:
#
#   tensorwire-server --device cpu:0 --device cpu:1
#   sh examples/grpcurl.sh [ADDRESS]
set -eu
address=${1:-127.0.0.1:50051}

call() {
  printf '\n$ %s %s\n' "$1" "$2"
  grpcurl -plaintext -d "$2" "$address" "tensorwire.v1.TensorService/$1" 2>&1
}

# The server describes itself, so grpcurl needs no .proto file.
for request in list grpc.health.v1.Health/Check; do
  printf '\n$ %s\n' "$request"
  grpcurl -plaintext "$address" "$request"
done
call ListDevices '{}'
ops=$(call ListOps '{}')
printf '%s\n' "$ops" | sed -n '1,2p; /"signature": "sum(/p'

call CreateTensor '{"name":"a","dtype":"float32","shape":[2,3],"values":[1,2,3,4,5,6]}'
call ReshapeTensor '{"name":"a","shape":[3,-1]}'

# A second copy on another device, and back to one.
call SyncTensor '{"name":"a","device":"cpu:1"}'
call ReleaseCopy '{"name":"a","device":"cpu:1"}'

# Tensors are given by name, and an index as a string.
call RunOp '{"op":"sum","args":{"x":"a","axis":0},"outputs":["s"]}'
call ReadTensor '{"name":"s"}'
call RunOp '{"op":"getitem","args":{"x":"a","index":"1:3, ..."},"outputs":["tail"]}'
call ReadTensor '{"name":"tail"}'

# A failure is a status with a reason, and changes nothing.
if call ReshapeTensor '{"name":"a","shape":[4]}'; then exit 1; fi
call GetTensor '{"name":"a"}'

call ListTensors '{}'
for name in a s tail; do
  call DeleteTensor "{\"name\":\"$name\"}"
done
