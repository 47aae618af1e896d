# Stripe to two services. Each has its own retries, so neither can hold up the other.
sources:
  stripe:
    provider: stripe
    secret: ${STRIPE_WEBHOOK_SECRET}
    redact: [.data.object.customer_email]

destinations:
  # Either receiver in examples/ can be this service.
  billing:
    url: ${BILLING_URL}
    secret: ${BILLING_SIGNING_SECRET}
  # Checks Stripe-Signature with Stripe's library, as it did before the relay.
  support:
    url: ${SUPPORT_URL}

rules:
  - name: credit-payments
    source: stripe
    events: [invoice.paid]
    when: .data.object.amount_paid > 0
    transform: '{customer: .data.object.customer, cents: .data.object.amount_paid}'
    to: billing

  # With no transform the bytes pass unchanged, and the signature is fresh on each attempt.
  - name: customer-timeline
    source: stripe
    events: ["invoice.*", "charge.dispute.*"]
    to: support
