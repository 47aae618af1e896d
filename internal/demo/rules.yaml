sources:
  stripe:
    provider: stripe
    secret: ${file:stripe.secret}

destinations:
  billing:
    url: ${file:services.url}/billing

rules:
  - name: paid-invoices
    source: stripe
    events: [invoice.paid]
    when: .data.object.amount_paid > 0
    transform: '{customer: .data.object.customer, cents: .data.object.amount_paid}'
    to: billing
    backoff: [1s, 2s] # the default is 60s, 5m, 25m, 2h
    retries: 4
