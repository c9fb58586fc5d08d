#!/bin/sh
# Writes a private certificate authority, and a certificate for each of Dask's roles, to a new folder.
set -eu
folder=${1:?Usage: make-certificates.sh FOLDER [DAYS]}
days=${2:-365}
umask 077
mkdir "$folder"
cd "$folder"

certify() {
    name=$1
    shift
    openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days "$days" \
        -subj "/CN=distmarker-$name" -keyout "$name.key" -out "$name.pem" \
        -addext subjectKeyIdentifier=hash "$@"
}

certify ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
for role in scheduler worker client; do
    certify "$role" -CA ca.pem -CAkey ca.key \
        -addext basicConstraints=critical,CA:FALSE -addext authorityKeyIdentifier=keyid
done
