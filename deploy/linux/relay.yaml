# Settings of the relay service, named as the flags of `relay serve` are.
# After a change: systemctl restart relay
# Commands such as `sudo relay status` find the service through this file.
rules: /etc/relay/rules.yaml
db: /var/lib/relay/relay.db
admin: 127.0.0.1:8081

# Providers post to port 8080, or to port 443 if there is a domain.
# listen: ":8080"

# HTTPS with a certificate from Let's Encrypt, which the relay gets and renews.
# domain: hooks.example.com

# Or behind a proxy that serves HTTPS:
# public-url: https://hooks.example.com
# trusted-proxies: [127.0.0.1]

# Or HTTPS with your own certificate: set listen to ":443". The group "relay" must be able to read both files.
# tls-cert: /etc/relay/fullchain.pem
# tls-key: /etc/relay/privkey.pem

# With a postgres:// URL as db, give every node the same token (openssl rand -hex 32).
# admin-token: ...
