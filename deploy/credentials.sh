#!/bin/sh
# Makes what a first server needs, and keeps whatever is there: a self-signed certificate for this
# machine and each HOST, a token for `admin`, and client.env, which tells a client about both.
# The server's files are in FOLDER/server, with a link to each in FOLDER.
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

# The folder keeps other users out. What is in it is readable, since Compose mounts `server` as it
# is, for a user who is not its owner.
mkdir -p -- "$folder"
CDPATH='' cd -- "$folder"
[ -e client.env ] || [ -z "$(ls -A | grep -vxE '\.client\.env|server|tokens|tls\.(crt|key)')" ] ||
  fail "$folder holds other files; name a folder of its own, since it is made private"
chmod 700 .
mkdir -p server
chmod 755 server
for name in tokens tls.crt tls.key; do
  if [ -L $name ] && [ "$(readlink $name)" != server/$name ]; then
    # The owner's link to a file elsewhere, which a container could not follow.
    cp $name server/.new && mv -f server/.new server/$name
    echo "credentials.sh: copied what $folder/$name links to; run this again when that changes" >&2
  elif [ -f $name ] && [ ! -L $name ]; then
    # The owner's own file, or an editor's in place of the link. Either of the two may be the newer.
    [ ! -e server/$name ] || cmp -s $name server/$name ||
      fail "$folder/$name and $folder/server/$name differ, and the server reads the second; remove one"
    mv -f $name server/
  fi
done
cd server

# Each file is written under another name first, so that a full disk leaves none cut short.
if [ ! -e tls.crt ] && [ ! -e tls.key ]; then
  said=$(openssl req -x509 -newkey rsa:2048 -nodes -days 825 -subj /CN=tensorwire -config /dev/stdin \
    -keyout .key -out .crt 2>&1 <<CONFIG
[req]
distinguished_name = req
x509_extensions = server
[server]
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth
subjectAltName = $names
CONFIG
  ) && openssl pkey -in .key -noout && openssl x509 -in .crt -noout ||
    { rm -f .key .crt; cd .. && rmdir server 2>/dev/null || :; fail "openssl made no certificate for $names: $said"; }
  chmod 644 .key .crt
  mv .key tls.key
  mv .crt tls.crt
fi
[ -f tls.crt ] && [ -f tls.key ] || fail "$folder needs both tls.crt and tls.key, or neither"
for host in $asked; do
  case $(entry "$host") in IP:*) check=-checkip ;; *) check=-checkhost ;; esac
  case $(openssl x509 -in tls.crt -noout $check "$host" 2>&1) in *"NOT match"*)
    fail "$folder/tls.crt is not for $host; remove $folder/server/tls.* to get a new pair" ;;
  esac
done

if [ ! -e tokens ]; then
  echo "admin $(openssl rand -hex 32)" >.new
  mv .new tokens
fi
chmod 644 tokens tls.crt tls.key
cd ..
for name in tokens tls.crt tls.key; do [ -L $name ] || ln -s server/$name $name; done

quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
token=$(tr -d '\r' <tokens | awk '$1 !~ /#/ && NF > 1 { print $2; exit }')
umask 077
cat >.client.env <<SETTINGS
export TENSORWIRE_ADDRESS=localhost:50051
export TENSORWIRE_TLS_CA=$(quoted "$PWD/tls.crt")
export TENSORWIRE_TOKEN=$(quoted "$token")
SETTINGS
mv -f .client.env client.env
