# yaml-language-server: $schema=rules.schema.json
#
# A shop's webhooks: payments, content, code and a supplier. docs/reference/rules.md lists every key.
# Check this file without setting its variables:
#
#   relay check --no-secrets --rules rules.example.yaml

sources:
  # Stripe posts to /hooks/stripe. The preset knows its signature, event ID and type.
  stripe:
    provider: stripe
    secret: ${STRIPE_WEBHOOK_SECRET} # while rotating: ["${NEW}", "${OLD}"]
    expect_every: 1d # a quieter day raises source.silent
    redact: [.data.object.customer_email] # hidden in the CLI and the dashboard, not from services

  # Strapi cannot sign. Give its webhook the header "Authorization: Bearer <secret>".
  cms:
    provider: strapi
    secret: ${STRAPI_WEBHOOK_SECRET} # or from a file: ${file:/run/secrets/strapi}

  github:
    provider: github
    secret: ${GITHUB_WEBHOOK_SECRET}

  # A sender with no preset: say how it signs, and what makes two requests one event.
  supplier:
    verify: {hmac: sha256, header: X-Signature, prefix: "sha256=", encoding: hex}
    secret: ${SUPPLIER_SECRET}
    split: .updates[] # one event for each item of a batch
    id: .update_id
    type: .kind

destinations:
  billing:
    url: http://billing.internal/webhooks
    secret: ${BILLING_SIGNING_SECRET} # whsec_...: each attempt is signed as Standard Webhooks
    timeout: 10s

  search:
    url: http://search.internal/indexes
    headers:
      Authorization: Bearer ${SEARCH_TOKEN}
    success: [2xx, 404] # deleting what is already gone is fine
    no_retry: [400, 410]
    concurrency: 8

  inventory:
    url: http://inventory.internal/stock
    secret: ${INVENTORY_SIGNING_SECRET}

  chat:
    url: ${CHAT_WEBHOOK_URL} # the URL is the credential
    rate: 1/s

rules:
  # A small body of our own. It also gets "event_id".
  - name: paid-invoices
    source: stripe
    events: [invoice.paid]
    when: .data.object.amount_paid > 0
    transform: '{customer: .data.object.customer, cents: .data.object.amount_paid}'
    to: billing

  # No transform: the bytes pass unchanged, with a Stripe-Signature that is fresh on each attempt.
  - name: disputes
    source: stripe
    events: ["charge.dispute.*"]
    to: http://support.internal/stripe

  # Calls a real API, one update at a time for each document, and never an older one after a newer.
  - name: reindex
    source: cms
    events: [entry.publish, entry.unpublish, entry.delete]
    transform: .entry
    id_field: false
    request: |
      {
        method: (if $event.type == "entry.publish" then "PUT" else "DELETE" end),
        path: [.model, .entry.documentId]
      }
    order:
      key: '[.model, .entry.documentId]'
      version: .createdAt
    to: search

  # Fifty saves in a row start one build.
  - name: rebuild-site
    source: cms
    events: ["entry.*", "media.*"]
    order: {debounce: 30s}
    transform: '{site: "shop"}'
    to: http://builder.internal/build

  - name: releases
    source: github
    events: [release.published]
    transform: '{text: "\(.repository.name) \(.release.tag_name) is out: \(.release.html_url)"}'
    id_field: false
    to: chat
    retries: 3 # old news is not worth three days of retries
    backoff: [10s, 1m]

  - name: stock
    source: supplier
    events: [stock.changed]
    order: {key: .sku, version: .changed_at}
    transform: '{sku, quantity}'
    to: inventory

  # The relay's own news comes from the built-in source "relay".
  - name: alerts
    source: relay
    events: ["destination.*", "source.*", rules.invalid]
    transform: '{text}'
    id_field: false
    to: chat
