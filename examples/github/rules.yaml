# GitHub to a chat, and to a CI server that checks GitHub's signature.
sources:
  github:
    provider: github
    secret: ${GITHUB_WEBHOOK_SECRET}

destinations:
  # Keeps the secret that it shared with GitHub.
  ci:
    url: ${CI_WEBHOOK_URL}
  # A Slack incoming webhook. The URL is the credential.
  chat:
    url: ${CHAT_WEBHOOK_URL}
    rate: 1/s

rules:
  # With no transform, the body and X-Hub-Signature-256 arrive as GitHub sent them.
  - name: build
    source: github
    events: [push, pull_request.opened, pull_request.reopened, pull_request.synchronize]
    when: .deleted != true
    order: {key: '[.repository.id, .ref // .number]'}
    to: ci

  - name: announce-merges
    source: github
    events: [pull_request.closed]
    when: .pull_request.merged
    # Anyone can choose a title. Escaped, it cannot become a link or a mention such as <!channel>.
    transform: |
      def escaped: gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;");
      {text: "Merged <\(.pull_request.html_url)|\(.repository.name)#\(.number)>: \(.pull_request.title | escaped)"}
    id_field: false
    to: chat
    retries: 3 # old news is not worth three days of retries
