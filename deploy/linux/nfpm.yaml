# Read by deploy/dist, which stages the binary and sets the variables.
name: relay
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: net
priority: optional
maintainer: The relay authors
description: |
  Verify, store, reshape and deliver webhooks
  One binary between webhook providers and your services. It drops duplicates,
  routes events by YAML rules, and retries until each is accepted.
umask: 0o022

contents:
  - {src: dist/stage/relay, dst: /usr/bin/relay}
  - {src: deploy/linux/relay.service, dst: /usr/lib/systemd/system/relay.service}
  - {dst: /etc/relay, type: dir, file_info: {mode: 0o750, group: relay}}
  # dpkg stops an upgrade to ask about an edited file whose comments have changed, so on Debian postinstall makes this one.
  - {src: deploy/linux/relay.yaml, dst: /usr/share/relay/relay.yaml}
  - {src: deploy/linux/relay.yaml, dst: /etc/relay/relay.yaml, type: config|noreplace, file_info: {mode: 0o640, group: relay}, packager: rpm}
  - {src: deploy/linux/relay.env, dst: /etc/relay/relay.env, type: config|noreplace, file_info: {mode: 0o600}}
  - {src: docs, dst: /usr/share/doc/relay, type: tree}
  - {src: rules.example.yaml, dst: /usr/share/doc/relay/rules.example.yaml}
  - {src: rules.schema.json, dst: /usr/share/doc/relay/rules.schema.json}
  - {src: dist/stage/completions/relay.bash, dst: /usr/share/bash-completion/completions/relay}
  - {src: dist/stage/completions/relay.fish, dst: /usr/share/fish/vendor_completions.d/relay.fish}
  - {src: dist/stage/completions/relay.zsh, dst: /usr/share/zsh/vendor-completions/_relay, packager: deb}
  - {src: dist/stage/completions/relay.zsh, dst: /usr/share/zsh/site-functions/_relay, packager: rpm}

scripts:
  preinstall: deploy/linux/preinstall
  postinstall: deploy/linux/postinstall
  preremove: deploy/linux/preremove
  postremove: deploy/linux/postremove

depends: [ca-certificates]
deb:
  predepends: [passwd]
overrides:
  rpm:
    depends: [ca-certificates, shadow-utils]
