package tracing

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const prefix = "OTEL_EXPORTER_OTLP_"

// setting returns an exporter's variable for traces, or else the one for all signals.
func setting(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv(prefix+"TRACES_"+name)), strings.TrimSpace(os.Getenv(prefix+name)))
}

// newCollector reads the exporter's variables. Its errors quote no URL or header, which may hold a secret.
func newCollector(exporter string, logger *slog.Logger) (*collector, error) {
	if exporter != "" && exporter != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: give otlp or none", exporter)
	}
	if protocol := setting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return nil, fmt.Errorf("%sPROTOCOL is %q: give http/protobuf, which collectors take on port 4318", prefix, protocol)
	}
	c := &collector{transport: &http.Transport{Proxy: http.ProxyFromEnvironment}, logger: logger}
	var err error
	if c.header, err = parseHeaders(setting("HEADERS")); err != nil {
		return nil, err
	}
	c.header.Set("Content-Type", "application/x-protobuf")

	endpoint, err := url.Parse(cmp.Or(setting("ENDPOINT"), "http://localhost:4318"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil {
		return nil, fmt.Errorf("%sENDPOINT: give a URL such as http://localhost:4318, with any credentials in %[1]sHEADERS", prefix)
	}
	if strings.TrimSpace(os.Getenv(prefix+"TRACES_ENDPOINT")) == "" {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	c.url = endpoint.String()

	switch compression := strings.ToLower(setting("COMPRESSION")); compression {
	case "", "none":
	case "gzip":
		c.gzip = true
		c.header.Set("Content-Encoding", "gzip")
	default:
		return nil, fmt.Errorf("%sCOMPRESSION is %q: give gzip or none", prefix, compression)
	}
	millis, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%sTIMEOUT is %q: give a number of milliseconds", prefix, setting("TIMEOUT"))
	}
	c.timeout = time.Duration(millis) * time.Millisecond
	c.transport.TLSClientConfig, err = readTLS()
	return c, err
}

func parseHeaders(list string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if name = strings.TrimSpace(name); !found || name == "" || strings.ContainsAny(name, " :") || err != nil {
			return nil, errors.New(prefix + "HEADERS: give name=value pairs, split by commas, with percent-encoded values")
		}
		header.Set(name, strings.TrimSpace(value))
	}
	return header, nil
}

func readTLS() (*tls.Config, error) {
	config := &tls.Config{}
	if file := setting("CERTIFICATE"); file != "" {
		pem, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("%sCERTIFICATE: %w", prefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%sCERTIFICATE: %s holds no PEM certificate", prefix, file)
		}
	}
	if cert, key := setting("CLIENT_CERTIFICATE"), setting("CLIENT_KEY"); cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%sCLIENT_CERTIFICATE and %[1]sCLIENT_KEY: %w", prefix, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
