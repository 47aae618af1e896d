about:
  title: Vonage
  setup: >-
    Enter the URL as an application's inbound, status or event URL, with the method POST and signed webhooks. The secret
    is the account's signature secret. The older SMS API and a call's answer URL are not covered.
  facts:
    - https://github.com/Vonage/vonage-skills/blob/HEAD/skills/vonage-webhook-security/SKILL.md
    - https://github.com/Vonage/vonage-node-sdk
  checked: sdk
source:
  verify:
    jwt: {algorithms: [HS256], body_hash: payload_hash}
  # One message_uuid recurs in each status of a message.
  id: hash
  type: .status // .message_type
samples:
  - type: delivered
    body: '{"message_uuid":"1d8e5b36-f047-4c29-a6b3-72e0c9f4d185","to":"447700900000","from":"447700900001","timestamp":"2026-03-02T10:00:00Z","status":"delivered","channel":"sms"}'
    others: {delivered: read}
