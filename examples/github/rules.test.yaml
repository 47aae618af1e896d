rules: rules.yaml
tests:
  - name: a push is built
    source: github
    headers: {X-GitHub-Event: push, X-GitHub-Delivery: delivery-1}
    payload: {ref: refs/heads/main, deleted: false, repository: {id: 7, name: shop}}
    events: [{id: delivery-1, type: push}]
    deliveries:
      - rule: build
        unchanged: true
        order_key: [7, refs/heads/main]

  - name: a deleted branch is not built
    source: github
    headers: {X-GitHub-Event: push}
    payload: {ref: refs/heads/old, deleted: true, repository: {id: 7, name: shop}}
    deliveries: []

  - name: a new commit in a pull request is built
    source: github
    headers: {X-GitHub-Event: pull_request}
    payload: {action: synchronize, number: 12, repository: {id: 7, name: shop}}
    deliveries:
      - rule: build
        unchanged: true
        order_key: [7, 12]

  - name: a merge is announced, with its title as plain text
    source: github
    headers: {X-GitHub-Event: pull_request}
    payload:
      action: closed
      number: 12
      repository: {id: 7, name: shop}
      pull_request: {merged: true, title: Tax & tips <!channel>, html_url: "https://git.example.com/shop/pull/12"}
    deliveries:
      - rule: announce-merges
        body: {text: "Merged <https://git.example.com/shop/pull/12|shop#12>: Tax &amp; tips &lt;!channel&gt;"}

  - name: a pull request closed without a merge is not announced
    source: github
    headers: {X-GitHub-Event: pull_request}
    payload: {action: closed, number: 13, repository: {id: 7, name: shop}, pull_request: {merged: false}}
    deliveries: []
