#!/bin/sh
# Builds the Dockerfile with buildah, with no engine and no registry: debootstrap makes a stand-in
# for debian:12-slim. Leaves the image's files at STORE/files, and its settings in STORE/image.json.
#
#   tools/build_image.sh STORE EXTRA
set -eu
store=$(realpath -m "$1") extra=$2
cd "$(dirname "$0")/.."
for tool in buildah debootstrap; do
  command -v $tool >/dev/null || { echo "$tool is missing: apt-get install $tool" >&2; exit 1; }
done
[ "$(id -u)" = 0 ] || { echo "building without an engine needs root" >&2; exit 1; }

export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver vfs --root "$store/root" --runroot "$store/run" "$@"; }

if ! buildah inspect --type image localhost/base >/dev/null 2>&1; then
  base=$(buildah from scratch)
  root=$(buildah mount "$base")
  debootstrap --variant=minbase --include=ca-certificates bookworm "$root"
  rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
  buildah commit --rm "$base" localhost/base
fi >&2

buildah rm --all >&2
# The OCI format has no HEALTHCHECK. With this machine's CAs, pip works behind a proxy too.
trusted=/etc/ssl/certs/ca-certificates.crt
buildah build --format docker --pull-never --volume $trusted:$trusted:ro --tag "tensorwire:$extra" \
  --build-arg BASE_IMAGE=localhost/base --build-arg EXTRA="$extra" . >&2
buildah rmi --prune >&2
container=$(buildah from --pull-never "tensorwire:$extra")
ln -sfn "$(buildah mount "$container")" "$store/files"
buildah inspect --type image "tensorwire:$extra" >"$store/image.json"
