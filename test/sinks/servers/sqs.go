package servers

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"
)

// AWSEnvironment keeps AWS's client from looking for credentials anywhere else.
var AWSEnvironment = []string{
	"AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true",
	"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// SetAWSEnvironment gives this process the [AWSEnvironment].
func SetAWSEnvironment() {
	for _, variable := range AWSEnvironment {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // the names are valid
	}
}

// SQS is a queue of moto's.
type SQS struct {
	API *sqs.Client
	URL *string
}

// NewSQS makes a FIFO queue if name ends in ".fifo".
func NewSQS(t testing.TB, name string) *SQS {
	address, port := freeAddress(t)
	(&Process{t: t, Address: address, line: []string{Installed(t, "moto_server"), "-H", "127.0.0.1", "-p", port}}).start()
	api := sqs.New(sqs.Options{
		Region: "us-east-1", BaseEndpoint: aws.String("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	})
	attributes := map[string]string{"MaximumMessageSize": strconv.Itoa(MaxMessage)}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	made, err := api.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes})
	require.NoError(t, err)
	return &SQS{api, made.QueueUrl}
}

// Keys needs the [AWSEnvironment].
func (q *SQS) Keys() string { return fmt.Sprintf("sqs: {url: %q}", *q.URL) }
