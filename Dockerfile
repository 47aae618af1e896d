FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make build VERSION=$VERSION && mkdir /data

# Root certificates, /tmp and a user without privileges. There is no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/relay /usr/local/bin/relay
COPY --from=build --chown=65532:65532 /data /var/lib/relay
# As variables, these also reach `docker exec CONTAINER relay status`.
ENV RELAY_RULES=/etc/relay/rules.yaml RELAY_DB=/var/lib/relay/relay.db RELAY_ADMIN=:8081
USER 65532:65532
WORKDIR /var/lib/relay
VOLUME /var/lib/relay
EXPOSE 8080
ENTRYPOINT ["relay"]
CMD ["serve"]
