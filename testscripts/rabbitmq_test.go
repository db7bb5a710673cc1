//go:build unix

package testscripts

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"

	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/internal/need"
	"flowd.dev/flowd/internal/scripthook"
)

// TestRabbitMQ runs the cookbook's recipe against a real broker, first as it is and then with kills.
func TestRabbitMQ(t *testing.T) {
	params := newParams(t, absolute(t, "fixtures"))
	broker, recipe := startRabbitMQ(t), absolute(t, "../workflows/examples/rabbitmq-users/workflow.yaml")
	if lines := strings.Count(string(lo.Must(os.ReadFile(recipe))), "\n"); lines > 40 {
		t.Errorf("the recipe has %d lines, and is meant to fit in 40", lines)
	}
	broker.addCommands(&params, recipe)
	scripttest.Crash(t, params, "testdata/rabbitmq/users.txtar", crashOptions)
}

// A rabbitMQ is a broker whose every port is on loopback.
type rabbitMQ struct {
	url *url.URL
	// writes counts those that flowd has sent since the script began.
	writes atomic.Int64
}

func freePort() string {
	listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// rabbitMQServer passes over Debian's wrapper, which would switch to the system's user and folders.
func rabbitMQServer(t *testing.T) string {
	const debians = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if _, err := os.Stat(debians); err == nil {
		return debians
	}
	return need.Program(t, "rabbitmq-server")
}

func startRabbitMQ(t *testing.T) *rabbitMQ {
	server, mapper := rabbitMQServer(t), need.Program(t, "epmd")
	home, management, mapperPort := t.TempDir(), freePort(), freePort()
	for name, text := range map[string]string{
		"enabled_plugins": "[rabbitmq_management].\n",
		"rabbitmq.conf": "listeners.tcp = none\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = " + management +
			"\ndefault_user = admin\ndefault_pass = admin-secret\n",
	} {
		lo.Must0(os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	output := lo.Must(os.Create(filepath.Join(home, "output")))
	start := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(),
			"HOME="+home, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+mapperPort, "RABBITMQ_NODENAME=test@localhost",
			"RABBITMQ_DIST_PORT="+freePort(), "RABBITMQ_CONF_ENV_FILE="+filepath.Join(home, "none"),
			"RABBITMQ_CONFIG_FILE="+filepath.Join(home, "rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(home, "enabled_plugins"),
			"RABBITMQ_MNESIA_BASE="+home, "RABBITMQ_LOG_BASE="+home, "RABBITMQ_LOGS=-",
			// This holds for the short-lived nodes that the broker starts too. They must not spin on a shared machine.
			"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none")
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
		lo.Must0(cmd.Start())
		t.Cleanup(func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		})
	}
	start(mapper)
	start(server)
	broker := &rabbitMQ{url: &url.URL{Scheme: "http", Host: "127.0.0.1:" + management}}
	err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) {
		_, err := broker.users()
		return err == nil, nil
	})
	if err != nil {
		t.Fatalf("RabbitMQ has not started: %v\n%s", err, lo.Must(os.ReadFile(output.Name())))
	}
	return broker
}

func (r *rabbitMQ) sendAs(user, password, method, path, body string) ([]byte, error) {
	request := lo.Must(http.NewRequest(method, r.url.String()+"/api"+path, strings.NewReader(body)))
	request.SetBasicAuth(user, password)
	request.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, reply.Status, text)
	}
	return text, err
}

func (r *rabbitMQ) send(method, path, body string) ([]byte, error) {
	return r.sendAs("admin", "admin-secret", method, path, body)
}

type rabbitUser struct {
	Name string
	Tags []string
}

func (r *rabbitMQ) users() (users []rabbitUser, err error) {
	text, err := r.send(http.MethodGet, "/users", "")
	if err == nil {
		err = json.Unmarshal(text, &users)
	}
	return users, err
}

// addCommands adds:
//
//	rabbitmq                        removes all users but admin, and puts the broker's URL in $RABBIT
//	rabbitmq-users NAME=TAGS...     waits until these are all the users
//	rabbitmq-login NAME PASSWORD    waits until that is accepted
//	rabbitmq-send METHOD PATH BODY  changes something behind flowd's back
//	rabbitmq-writes COUNT           checks how many writes flowd has sent
func (r *rabbitMQ) addCommands(params *testscript.Params, recipe string) {
	params.Cmds["rabbitmq"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		for _, user := range lo.Must(r.users()) {
			if user.Name != "admin" {
				lo.Must(r.send(http.MethodDelete, "/users/"+url.PathEscape(user.Name), ""))
			}
		}
		r.writes.Store(0)
		// flowd's requests pass through here unchanged, so that a crash test can kill it before and after each.
		proxy := httputil.NewSingleHostReverseProxy(r.url)
		front := httptest.NewServer(scripttest.Service(ts, "RABBIT", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Method != http.MethodGet && request.Method != http.MethodHead {
				r.writes.Add(1)
			}
			// The reply is held back until this returns.
			held := httptest.NewRecorder()
			proxy.ServeHTTP(held, request)
			w.Header().Set("Content-Type", held.Header().Get("Content-Type"))
			w.WriteHeader(held.Code)
			_, _ = held.Body.WriteTo(w) // flowd may have been killed.
		})))
		ts.Defer(front.Close)
		ts.Setenv("RABBIT", front.URL)
		ts.Setenv("RECIPE", recipe)
	}
	for name, do := range map[string]func(args []string) error{
		"rabbitmq-users": func(args []string) error {
			return sameWords("the users", lo.Map(lo.Must(r.users()), func(user rabbitUser, _ int) string {
				return user.Name + "=" + strings.Join(user.Tags, ",")
			}), args)
		},
		"rabbitmq-login":  func(args []string) error { return lo.T2(r.sendAs(args[0], args[1], http.MethodGet, "/whoami", "")).B },
		"rabbitmq-send":   func(args []string) error { return lo.T2(r.send(args[0], args[1], args[2])).B },
		"rabbitmq-writes": func(args []string) error { return sameWords("the writes", []string{fmt.Sprint(r.writes.Load())}, args) },
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			scripthook.Of(ts).Await(ts, func() error { return do(args) })
		}
	}
}
