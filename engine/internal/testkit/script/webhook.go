package script

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

var webhookCommands = []command{
	{"webhook", in(sender.send), acts, 1, many, "NAME [BODY] [--standard SECRET] [--github SECRET] [--bearer SECRET] [--id ID] [--header NAME=VALUE]... [--age DURATION] [--times N] [--status CODE]", "Sends a [delivery](webhooks.md#testing) to the workflow of that name, signed in that way, and requires the answer 202, or CODE. BODY is text or a file. It prints the status and any `Retry-After`."},
}

// sender has the command that plays the sender of a webhook.
type sender struct {
	call
	flowd  *runner
	client *kube.Client
}

func (sender) from(s *session, c call) sender { return sender{c, s.flowd, s.clusters.home.client} }

// A sending is the arguments of webhook.
type sending struct {
	to                       mark.Workflow
	body                     string
	standard, github, bearer string
	header                   http.Header
	// id is nil if each delivery is to get a new one.
	id            *string
	age           time.Duration
	times, status int
}

func (c sender) parse() (*sending, error) {
	s := &sending{header: http.Header{}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&s.standard, webhook.Standard, "", "")
	flags.StringVar(&s.github, webhook.GitHub, "", "")
	flags.StringVar(&s.bearer, webhook.Bearer, "", "")
	flags.Func("id", "", func(id string) error {
		s.id = &id
		return nil
	})
	flags.Func("header", "", func(text string) error { return webhook.AddHeader(s.header, text) })
	flags.DurationVar(&s.age, "age", 0, "")
	flags.IntVar(&s.times, "times", 1, "")
	flags.IntVar(&s.status, "status", http.StatusAccepted, "")
	if err := flags.Parse(c.args); err != nil {
		return nil, err
	}
	if flags.NArg() < 1 || flags.NArg() > 2 || s.times < 1 {
		return nil, errUsage
	}
	if s.to = mark.ParseWorkflow(flags.Arg(0)); s.to.Name == "" {
		s.to = mark.Workflow{Namespace: stateNamespace, Name: flags.Arg(0)}
	}
	if s.body = flags.Arg(1); s.body != "" && c.isFile(s.body) {
		// A signature covers the very bytes, so they are not decoded as other files are.
		body, err := os.ReadFile(c.path(s.body))
		s.body = string(body)
		return s, err
	} else if strings.HasSuffix(s.body, ".json") {
		return nil, fmt.Errorf("there is no file %s", s.body)
	}
	return s, nil
}

func (c sender) send() error {
	s, err := c.parse()
	if err != nil && !errors.Is(err, errUsage) {
		c.ts.Fatalf("%v", err)
	} else if err != nil {
		return err
	}
	if err := c.listen(); err != nil {
		return err
	}
	// What flowd has asked in order to listen is no part of the action.
	c.flowd.requests.reset()
	for range s.times {
		c.flowd.deliveries++
		id := fmt.Sprint("delivery-", c.flowd.deliveries)
		if s.id != nil {
			id = *s.id
		}
		reply, err := c.deliver(s, id)
		if err != nil {
			return err
		}
		if reply.Code != s.status {
			return fmt.Errorf("flowd answered %d, and not %d: %s", reply.Code, s.status, strings.TrimSpace(reply.Body.String()))
		}
		fmt.Fprintln(c.ts.Stdout(), reply.Code)
		if after := reply.Header().Get("Retry-After"); after != "" {
			fmt.Fprintln(c.ts.Stdout(), "Retry-After:", after)
		}
	}
	return nil
}

// listen starts flowd's receiver only now, so that scripts without webhooks do not pay for its watch.
func (c sender) listen() error {
	for c.flowd.running != nil {
		running := c.flowd.running
		running.replica.Receiver()
		if err := c.flowd.settle(c.ctx); err != nil || running == c.flowd.running {
			return err
		}
	}
	return errNotRunning
}

// deliver sends again if flowd is killed before it answers, as a sender would.
func (c sender) deliver(s *sending, id string) (*httptest.ResponseRecorder, error) {
	for {
		before := c.lastStored(s.to)
		request, err := s.request(id, c.flowd.clock.Now())
		if err != nil {
			c.ts.Fatalf("%v", err)
		}
		running, reply := c.flowd.running, httptest.NewRecorder()
		running.replica.Receiver().ServeHTTP(reply, request)
		if reply.Code != http.StatusServiceUnavailable || !running.killed.Load() {
			return reply, nil
		}
		// With no id a second try would rightly be a second delivery, and a crash test would end differently.
		if id == "" && c.lastStored(s.to) != before {
			return &httptest.ResponseRecorder{Code: http.StatusAccepted}, nil
		}
		if err := c.listen(); err != nil {
			return nil, err
		}
	}
}

func (c sender) lastStored(to mark.Workflow) int64 {
	inbox, err := statesecret.UpdateInbox(c.ctx, c.client, stateNamespace, to, func(*statesecret.Inbox) error { return nil })
	if err != nil {
		return 0 // flowd's answer says what is wrong with it.
	}
	return inbox.Last
}

func (s *sending) request(id string, now time.Time) (*http.Request, error) {
	request, err := http.NewRequest(http.MethodPost, webhook.Path(s.to), strings.NewReader(s.body))
	if err != nil {
		return nil, err
	}
	request.RemoteAddr = "script"
	set := func(name, text string) {
		if text != "" {
			request.Header.Set(name, text)
		}
	}
	set("Content-Type", "application/json")
	if s.standard != "" {
		signer, err := standardwebhooks.NewWebhook(s.standard)
		if err != nil {
			return nil, fmt.Errorf("--standard takes a secret in base64, with or without whsec_ before it: %w", err)
		}
		signature, _ := signer.Sign(id, now.Add(-s.age), []byte(s.body)) // It never fails.
		set(standardwebhooks.HeaderWebhookID, id)
		set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Add(-s.age).Unix(), 10))
		set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	if s.github != "" {
		set(webhook.GitHubIDHeader, id)
		set(webhook.GitHubSignatureHeader, webhook.GitHubSignature([]byte(s.github), []byte(s.body)))
	}
	if s.bearer != "" {
		set(webhook.BearerIDHeader, id)
		set("Authorization", "Bearer "+s.bearer)
	}
	maps.Copy(request.Header, s.header)
	return request, nil
}
