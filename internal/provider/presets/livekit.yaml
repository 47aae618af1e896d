about:
  title: LiveKit
  setup: >-
    Add a webhook with the URL, and choose the API key that signs it. The secret is that key's API secret. LiveKit's
    token lasts 5 minutes, so a service that checks it will refuse a late attempt.
  facts:
    - https://github.com/livekit/protocol/tree/HEAD/webhook
    - https://github.com/livekit/node-sdks
  checked: sdk
source:
  verify:
    jwt: {header: Authorization, algorithms: [HS256], body_hash: sha256, encoding: base64}
  id: .id // $event.hash
  # The protocol calls the ID a unique one for the event.
  fingerprint: none
  type: .event
samples:
  - type: participant_joined
    headers: {Content-Type: application/webhook+json}
    body: '{"event":"participant_joined","id":"EV_k41","createdAt":"1772445600","room":{"sid":"RM_7","name":"standup"},"participant":{"sid":"PA_3","identity":"ada"}}'
    others: {EV_k41: EV_k42}
