package rules

import "relay/internal/yamlfile"

type destinationSpec struct {
	URL         yamlfile.Text `yaml:"url" jsonschema:"oneof_required=url" doc:"An http:// or https:// URL. Takes ${VAR} and ${file:PATH}."`
	Pull        pullSpec      `yaml:"pull" jsonschema:"oneof_required=pull" doc:"In place of url: workers fetch the deliveries, as relay pull does."`
	Kafka       kafkaSpec     `yaml:"kafka" jsonschema:"oneof_required=kafka" doc:"In place of url: a Kafka topic."`
	NATS        natsSpec      `yaml:"nats" jsonschema:"oneof_required=nats" doc:"In place of url: a NATS JetStream subject."`
	AMQP        amqpSpec      `yaml:"amqp" jsonschema:"oneof_required=amqp" doc:"In place of url: a RabbitMQ exchange."`
	SQS         sqsSpec       `yaml:"sqs" jsonschema:"oneof_required=sqs" doc:"In place of url: an SQS queue."`
	River       riverSpec     `yaml:"river" jsonschema:"oneof_required=river" doc:"In place of url: a job in an application's own River."`
	Socket      yamlfile.Text `yaml:"socket" doc:"The path of a Unix socket to connect to, in place of the URL's host."`
	Headers     textsByName   `yaml:"headers" doc:"Sent with every attempt. Values take ${VAR} and ${file:PATH}."`
	Secret      texts         `yaml:"secret" doc:"whsec_ and base64, or a list: signs each attempt as Standard Webhooks. With sign, that provider's kind of secret."`
	Sign        yamlfile.Text `yaml:"sign" doc:"A provider, such as stripe: signs each attempt as it does, with secret."`
	SuccessWhen yamlfile.Text `yaml:"success_when" doc:"jq on the answer's body, which must give neither false nor null."`
	Timeout     yamlfile.Text `yaml:"timeout" doc:"The limit for one attempt. Default: 30s."`
	Concurrency yamlfile.Int  `yaml:"concurrency" jsonschema:"minimum=1,maximum=10000" doc:"Attempts at once, across all nodes. Default: 64 for a url, and 256 for any other kind."`
	Rate        yamlfile.Text `yaml:"rate" doc:"Attempts per period, such as 50/s or 100/m. Default: no limit."`
	Success     texts         `yaml:"success" doc:"The statuses that mean delivered. Default: 2xx."`
	NoRetry     texts         `yaml:"no_retry" doc:"The statuses that fail a delivery at once. Default: 410."`
	TLS         tlsSpec       `yaml:"tls" doc:"A private CA or a client certificate."`
	OAuth2      oauth2Spec    `yaml:"oauth2" doc:"Client credentials for a bearer token."`
	Outage      yamlfile.Bool `yaml:"outage" doc:"false retries every delivery on schedule even while the service is down."`
}

type tlsSpec struct {
	yamlfile.At `yaml:"-"`
	CA          yamlfile.Text `yaml:"ca" doc:"Path of the PEM certificates to trust instead of the system's."`
	Cert        yamlfile.Text `yaml:"cert" doc:"Path of a PEM client certificate."`
	Key         yamlfile.Text `yaml:"key" doc:"Path of its PEM key."`
}

type oauth2Spec struct {
	yamlfile.At  `yaml:"-"`
	TokenURL     yamlfile.Text `yaml:"token_url" jsonschema:"required"`
	ClientID     yamlfile.Text `yaml:"client_id" jsonschema:"required"`
	ClientSecret yamlfile.Text `yaml:"client_secret" jsonschema:"required"`
	Scopes       texts         `yaml:"scopes"`
	Params       textsByName   `yaml:"params" doc:"Further fields of the token request, such as audience."`
}

type pullSpec struct {
	yamlfile.At `yaml:"-"`
	Token       yamlfile.Text `yaml:"token" jsonschema:"required" doc:"The bearer token that opens this destination, and nothing else."`
}

// brokerTLSSpec is true, or the files of a tlsSpec.
type brokerTLSSpec = yamlfile.Either[tlsSpec]

type kafkaSpec struct {
	yamlfile.At `yaml:"-"`
	Brokers     texts         `yaml:"brokers" jsonschema:"required" doc:"HOST:PORT of one or more brokers."`
	Topic       yamlfile.Text `yaml:"topic" jsonschema:"required"`
	SASL        saslSpec      `yaml:"sasl"`
	TLS         brokerTLSSpec `yaml:"tls" doc:"true, or a private CA or a client certificate."`
}

type saslSpec struct {
	yamlfile.At `yaml:"-"`
	Mechanism   yamlfile.Text `yaml:"mechanism" jsonschema:"required" doc:"plain, scram-sha-256 or scram-sha-512."`
	Username    yamlfile.Text `yaml:"username" jsonschema:"required"`
	Password    yamlfile.Text `yaml:"password" jsonschema:"required"`
}

type natsSpec struct {
	yamlfile.At `yaml:"-"`
	URL         yamlfile.Text `yaml:"url" jsonschema:"required" doc:"nats://HOST:PORT, with any user or token. Commas separate several."`
	Subject     yamlfile.Text `yaml:"subject" jsonschema:"required" doc:"A subject that a JetStream stream listens to."`
	Credentials yamlfile.Text `yaml:"credentials" doc:"The content of a .creds file, as in ${file:relay.creds}."`
	TLS         brokerTLSSpec `yaml:"tls" doc:"true, or a private CA or a client certificate."`
}

type amqpSpec struct {
	yamlfile.At `yaml:"-"`
	URL         yamlfile.Text `yaml:"url" jsonschema:"required" doc:"An amqp:// or amqps:// URL."`
	Exchange    yamlfile.Text `yaml:"exchange" doc:"Default: the exchange that routes to the queue named by routing_key."`
	RoutingKey  yamlfile.Text `yaml:"routing_key"`
	TLS         brokerTLSSpec `yaml:"tls" doc:"A private CA or a client certificate, for amqps://."`
}

type sqsSpec struct {
	yamlfile.At `yaml:"-"`
	URL         yamlfile.Text `yaml:"url" jsonschema:"required" doc:"The queue's URL. Credentials come from AWS's default chain."`
	Region      yamlfile.Text `yaml:"region" doc:"Default: the one in the URL, or else AWS_REGION."`
}

type riverSpec struct {
	yamlfile.At `yaml:"-"`
	URL         yamlfile.Text `yaml:"url" jsonschema:"required" doc:"The postgres:// URL of the application's database."`
	Kind        yamlfile.Text `yaml:"kind" jsonschema:"required" doc:"The kind of the job. Its args are key, replay and body."`
	Queue       yamlfile.Text `yaml:"queue" doc:"Default: default."`
	Schema      yamlfile.Text `yaml:"schema" doc:"The schema of River's tables. Default: the search path."`
}
