# Three relays on your PostgreSQL. docs/guides/deploying.md says how to make the image and the two Secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]

images:
  - name: relay
    newName: relay # where you pushed the image
    newTag: dev

configMapGenerator:
  - name: relay-rules
    files: [rules.yaml]
    # The name stays the same, so running pods reload the rules and none restarts.
    options: {disableNameSuffixHash: true}
