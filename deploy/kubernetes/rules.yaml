# Replace these with your own. Each key of the Secret "relay-secrets" is a file in /etc/relay/secrets.
sources:
  stripe:
    provider: stripe
    secret: ${file:/etc/relay/secrets/stripe}

rules:
  - name: everything
    source: stripe
    to: http://billing/webhooks
