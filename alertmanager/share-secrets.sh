#!/bin/sh
# Copies the files in the first folder to the second, and makes a token if there is none. They can then be read by
# the exporter's user, and by the group of nobody, as whom Prometheus and Alertmanager run.
set -eu
umask 077

if [ -d "$1" ]; then
  cp "$1"/* "$2"
fi
if [ ! -s "$2/token" ]; then
  head -c 33 /dev/urandom | base64 >"$2/token"
fi
chown 10001:65534 "$2"/*
chmod 440 "$2"/*
