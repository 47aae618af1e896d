# Replace these with your own. The relay reloads them when they are saved.
sources:
  stripe:
    provider: stripe
    secret: ${STRIPE_WEBHOOK_SECRET}

rules:
  - name: everything
    source: stripe
    to: http://billing:3000/webhooks
