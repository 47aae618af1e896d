# The payloads have the shape that Strapi 5.54 sends.
rules: rules.yaml
tests:
  - name: a published entry is indexed, and the site is built
    source: strapi
    payload:
      event: entry.publish
      createdAt: "2027-01-02T06:31:59.305Z"
      model: article
      uid: api::article.article
      entry: {id: 2, documentId: ro2aaplb, title: Café, slug: cafe, updatedAt: "2027-01-02T06:31:59.224Z", publishedAt: "2027-01-02T06:31:59.235Z"}
    events: [{id: "entry.publish:article:2:2027-01-02T06:31:59.224Z", type: entry.publish}]
    deliveries:
      - rule: index
        method: PUT
        path: [article, ro2aaplb]
        body: {documentId: ro2aaplb, locale: null, title: Café, slug: cafe}
        order_key: [article, ro2aaplb, ""]
      - rule: build-site

  - name: a saved draft stays private
    source: strapi
    payload:
      event: entry.update
      createdAt: "2027-01-02T06:31:57.629Z"
      model: article
      entry: {id: 1, documentId: ro2aaplb, title: Draft, updatedAt: "2027-01-02T06:31:57.599Z", publishedAt: null}
    deliveries: []

  - name: unpublishing one locale removes only that one
    source: strapi
    payload:
      event: entry.unpublish
      createdAt: "2027-01-02T06:32:02.639Z"
      model: article
      entry: {id: 3, documentId: ro2aaplb, locale: fr, updatedAt: "2027-01-02T06:32:00.929Z", publishedAt: "2027-01-02T06:32:00.972Z"}
    deliveries:
      - rule: index
        method: DELETE
        path: [article, ro2aaplb-fr]
      - rule: build-site

  - name: deleting a published entry removes it
    source: strapi
    payload:
      event: entry.delete
      createdAt: "2027-01-02T06:32:05.873Z"
      model: article
      entry: {id: 4, documentId: ro2aaplb, updatedAt: "2027-01-02T06:32:04.196Z", publishedAt: "2027-01-02T06:32:04.198Z"}
    deliveries:
      - rule: index
        method: DELETE
        path: [article, ro2aaplb]
      - rule: build-site

  - name: the event for its draft row adds nothing
    source: strapi
    payload:
      event: entry.delete
      createdAt: "2027-01-02T06:32:05.870Z"
      model: article
      entry: {id: 1, documentId: ro2aaplb, updatedAt: "2027-01-02T06:32:04.196Z", publishedAt: null}
    deliveries: []

  - name: a deleted file builds the site
    source: strapi
    payload:
      event: media.delete
      createdAt: "2027-01-02T06:32:10.725Z"
      media: {id: 2, documentId: h229avb1, name: b.txt, url: /uploads/b_b632ef6470.txt}
    deliveries:
      - rule: build-site

  - name: the Trigger button goes nowhere
    source: strapi
    payload: {event: trigger-test, createdAt: "2027-01-02T06:31:54.239Z"}
    deliveries: []
