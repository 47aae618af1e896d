sources:
  stripe:
    provider: stripe
    secret: ${file:demo.secret}
    redact: [.data.object.customer_email]
  github:
    provider: github
    secret: ${file:demo.secret}
  shopify:
    provider: shopify
    secret: ${file:demo.secret}

destinations:
  billing:
    url: http://services/billing
  crm: # flaky
    url: http://services/crm
    no_retry: [410, 422]
  deploys:
    url: http://services/deploys
  warehouse: # down
    url: http://services/warehouse
  chat:
    url: http://services/chat

rules:
  - name: subscriptions
    source: stripe
    events: ["customer.subscription.*"]
    # This fails on a subscription without a plan.
    transform: '{customer: .data.object.customer, plan: (.data.object.plan.nickname | ascii_downcase)}'
    to: crm
    backoff: [2s, 10s]
    retries: 2
  - name: paid-invoices
    source: stripe
    events: [invoice.paid]
    when: .data.object.amount_paid > 0
    transform: '{customer: .data.object.customer, cents: .data.object.amount_paid}'
    to: billing
    backoff: [1s, 2s] # the default is 60s, 5m, 25m, 2h
    retries: 4
  - name: orders
    source: shopify
    events: [orders/create]
    to: [warehouse, billing]
  - name: deploy-main
    source: github
    events: [push]
    when: .ref == "refs/heads/main"
    transform: '{repository: .repository.full_name, commit: .after}'
    to: deploys
  - name: pull-requests
    source: github
    events: [pull_request]
    transform: '{text: "\(.sender.login) \(.action) #\(.number): \(.pull_request.title)"}'
    to: chat
  - name: alerts
    source: relay
    transform: '{text}'
    to: chat
