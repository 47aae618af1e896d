package script

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// service runs a destination at the URL $NAME, which it keeps after a halt. It
// adds each request to NAME.log as one line, and answers 200, or the status
// that ends the path, as in $NAME/503.
func service(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 1, "service NAME")
	listener, err := net.Listen("tcp", cmp.Or(strings.TrimPrefix(script.Getenv(args[0]), "http://"), "127.0.0.1:0"))
	script.Check(err)
	script.Setenv(args[0], "http://"+listener.Addr().String())
	log, err := os.OpenFile(script.MkAbs(args[0]+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	script.Check(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(log, r.Method, r.URL, strings.TrimSpace(string(body)), r.Header)
		if status, err := strconv.Atoi(path.Base(r.URL.Path)); err == nil {
			http.Error(w, "as asked", status)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	keep(script, args[0], func() error {
		defer log.Close()
		return server.Close()
	})
}

// post sends a body, or @FILE, to the relay that serve started. It prints the
// status and the answer, and sets $ID to the request's ID.
func post(script *testscript.TestScript, negated bool, args []string) {
	demand(script, negated, args, 2, "post PATH BODY|@FILE [NAME=VALUE...]")
	body := args[1]
	if file, named := strings.CutPrefix(body, "@"); named {
		body = script.ReadFile(file)
	}
	request, err := http.NewRequest(http.MethodPost, "http://"+script.Getenv("RELAY_LISTEN")+args[0], strings.NewReader(body))
	script.Check(err)
	request.Close = true
	for _, header := range args[2:] {
		name, value, _ := strings.Cut(header, "=")
		request.Header.Add(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	script.Check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	script.Check(err)
	fmt.Fprintf(script.Stdout(), "%d %s\n", response.StatusCode, answer)
	var stored struct{ ID string }
	_ = json.Unmarshal(answer, &stored) // a preset's reply may be other than JSON
	script.Setenv("ID", stored.ID)
}
