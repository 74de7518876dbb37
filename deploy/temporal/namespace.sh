#!/bin/sh
# Waits for the server, and makes the namespace if it is missing. It runs at every start.
set -u
namespace="${TEMPORAL_NAMESPACE:-default}"

for _ in $(seq 60); do
  # Listing works only once the whole server knows the namespace, which is when workers can use it.
  temporal workflow list --namespace "$namespace" --limit 1 >/dev/null && exit 0
  temporal operator namespace create --namespace "$namespace" --retention 90d
  sleep 2
done
exit 1
