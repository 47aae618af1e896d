# Strapi 5 to a search index and a site build.
#
# Strapi keeps a draft row and a published row of each document, and sends events for both.
# Only the published row has a publishedAt, so both rules look for it.
sources:
  strapi:
    provider: strapi
    secret: ${STRAPI_WEBHOOK_SECRET}

destinations:
  # Takes PUT and DELETE at /MODEL/DOCUMENT.
  search:
    url: ${SEARCH_URL}
    headers:
      Authorization: Bearer ${SEARCH_TOKEN}
    success: [2xx, 404] # deleting what is already gone is fine
  # A build hook. The URL is the credential.
  builder:
    url: ${BUILD_HOOK_URL}

rules:
  - name: index
    source: strapi
    # Deleting a published entry sends entry.delete, and no entry.unpublish.
    events: ["entry.*"]
    when: .entry.publishedAt != null
    transform: .entry | {documentId, locale, title, slug}
    id_field: false
    # Each publish makes a row with a new id. documentId stays, and locales share it.
    request: |
      {
        method: (if .event | IN("entry.unpublish", "entry.delete") then "DELETE" else "PUT" end),
        path: [.model, ([.entry.documentId, .entry.locale | values] | join("-"))]
      }
    order:
      key: '[.model, .entry.documentId, .entry.locale // ""]'
      # The time of sending. An unpublish has the same entry.updatedAt as the publish before it.
      version: .createdAt
    to: search

  # A burst of changes starts one build, after 30 s of quiet.
  - name: build-site
    source: strapi
    events: ["entry.*", media.update, media.delete]
    when: .entry.publishedAt != null or .media != null
    transform: '{reason: .event}'
    order: {debounce: 30s}
    to: builder
