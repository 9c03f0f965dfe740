#!/bin/sh
# Starts Alertmanager in compose. Its config cannot read the environment, so Slack is added to a copy here.
set -eu
umask 077
copy=$(mktemp -d)
cp -R "$(dirname "$0")"/. "$copy"

if [ -n "${SLACK_WEBHOOK_URL:-}" ]; then
  printf %s "$SLACK_WEBHOOK_URL" >"$copy/slack-webhook-url"
  sed "s|/secrets/|$copy/|" "$copy/receivers/slack.yml" >>"$copy/alertmanager.yml"
fi

exec alertmanager --config.file="$copy/alertmanager.yml" "$@"
