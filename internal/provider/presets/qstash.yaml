about:
  title: Upstash QStash
  setup: Publish messages or schedules to the URL. The secret is the list of your current and next signing keys.
  facts:
    - https://github.com/upstash/docs/blob/HEAD/qstash/features/security.mdx
    - https://github.com/upstash/docs/blob/HEAD/qstash/howto/receiving.mdx
    - https://github.com/upstash/qstash-js
  checked: sdk
source:
  verify:
    jwt: {header: Upstash-Signature, algorithms: [HS256], issuer: Upstash, body_hash: body, encoding: base64url, max_age: 5m}
  # A schedule sends the same body each time, so a request without the header is never a duplicate.
  id: $event.headers["upstash-message-id"]
  fingerprint: payload
  type: $event.headers["upstash-topic-name"]
  forward_headers: [Upstash-*]
samples:
  - type: reports
    headers: {Upstash-Message-Id: msg_7Yo41, Upstash-Topic-Name: reports, Upstash-Retried: "0"}
    body: '{"report":"daily"}'
    others: {msg_7Yo41: msg_7Yo42, daily: weekly}
