#!/bin/sh
# Makes what a first server needs, and keeps whatever is there: a self-signed certificate for this
# machine and each HOST, a token for `admin`, and client.env, which tells a client about both.
#
#   deploy/credentials.sh FOLDER [HOST ...]
set -eu
fail() { echo "credentials.sh: $*" >&2; exit 1; }
[ $# -gt 0 ] || fail "usage: credentials.sh FOLDER [HOST ...]"
command -v openssl >/dev/null || fail "openssl is not installed"
folder=$1
shift

# Its entry among a certificate's names.
entry() {
  case $1 in
    *:*:*) kind=IP allowed='0-9a-f:.' ;;
    *[!0-9.]*) kind=DNS allowed='a-z0-9*._-' ;;
    *) kind=IP allowed='0-9.' ;;
  esac
  case $1 in *[!$allowed]*) fail "'$1' is not a host's name or address; give it with no port" ;; esac
  echo "$kind:$1"
}

set -f
asked=$(printf '%s ' "$@" | tr 'A-Z,' 'a-z ')
names=DNS:localhost,IP:127.0.0.1,IP:::1
if own=$(entry "$(uname -n | tr A-Z a-z)" 2>/dev/null); then names=$names,$own; fi
for host in $asked; do names=$names,$(entry "$host"); done

# The folder keeps other users out. The files are readable, since Compose mounts each as it is, for
# a user who is not their owner.
mkdir -p -- "$folder"
CDPATH='' cd -- "$folder"
[ -e client.env ] || [ -z "$(ls -A | grep -vxE 'tokens|tls\.(crt|key)')" ] ||
  fail "$folder holds other files; name a folder of its own, since it is made private"
chmod 700 .

if [ ! -e tls.crt ] && [ ! -e tls.key ]; then
  said=$(openssl req -x509 -newkey rsa:2048 -nodes -days 825 -subj /CN=tensorwire -config /dev/stdin \
    -keyout tls.key -out tls.crt 2>&1 <<CONFIG
[req]
distinguished_name = req
x509_extensions = server
[server]
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth
subjectAltName = $names
CONFIG
  ) || { rm -f tls.key tls.crt; fail "openssl made no certificate for $names: $said"; }
fi
[ -f tls.crt ] && [ -f tls.key ] || fail "$folder needs both tls.crt and tls.key, or neither"
for host in $asked; do
  case $(entry "$host") in IP:*) check=-checkip ;; *) check=-checkhost ;; esac
  case $(openssl x509 -in tls.crt -noout $check "$host" 2>&1) in *"NOT match"*)
    fail "$folder/tls.crt is not for $host; remove it and tls.key to get a new pair" ;;
  esac
done

[ -e tokens ] || echo "admin $(openssl rand -hex 32)" >tokens
chmod 644 tokens tls.crt tls.key

quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
token=$(tr -d '\r' <tokens | awk '$1 !~ /#/ && NF > 1 { print $2; exit }')
umask 077
cat >client.env <<SETTINGS
export TENSORWIRE_ADDRESS=localhost:50051
export TENSORWIRE_TLS_CA=$(quoted "$PWD/tls.crt")
export TENSORWIRE_TOKEN=$(quoted "$token")
SETTINGS
