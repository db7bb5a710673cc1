package script

import (
	"iter"
	"math"
	"slices"
	"strings"
)

type command struct {
	name string
	run  func(*session, call) error
	// acts is true of a command that changes something. What flowd does is counted from the last of those.
	acts bool
	// fewest and most limit the number of arguments.
	fewest, most int
	usage, doc   string
}

const acts, looks, many = true, false, math.MaxInt

func (c command) accepts(args []string) bool { return c.fewest <= len(args) && len(args) <= c.most }

// A group is a type whose methods are commands. from picks the parts of a session that they need.
type group[G any] interface{ from(*session, call) G }

// in turns a group's method into a command.
func in[G group[G]](method func(G) error) func(*session, call) error {
	return func(s *session, c call) error { return method((*new(G)).from(s, c)) }
}

func (lifecycle) from(s *session, c call) lifecycle {
	return lifecycle{c, s.flowd, changes{}.from(s, c).applyAll}
}

func (activity) from(s *session, c call) activity {
	return activity{objects{c, s.clusters.home}, &s.flowd.requests, &s.flowd.log, s.flowd.running != nil}
}

func (standIns) from(s *session, c call) standIns {
	return standIns{c, s.servers, &s.flowd.calls, s.flowd.crashRun}
}

func (operator) from(s *session, c call) operator {
	return operator{c, s.flowd, s.clusters.home.client}
}
func (changes) from(s *session, c call) changes { return changes{objects{c, s.clusters.home}} }
func (expectations) from(s *session, c call) expectations {
	return expectations{objects{c, s.clusters.home}}
}
func (remoteClusters) from(s *session, c call) remoteClusters { return remoteClusters{c, s.clusters} }

var commands = slices.Concat(engineCommands, webhookCommands, objectCommands, observingCommands, outsideCommands)

var engineCommands = []command{
	{"start", in(lifecycle.start), acts, 0, many, "[WORKFLOW...] [--param NAME=VALUE]... [--as USER] [--crashing] [--memory MIB] [--allow-host HOST]... [--allow-hosts-file FILE]", "Starts flowd on files, folders or `builtin:NAME`. With none it installs the Workflow CRD and its admission policy, and runs those resources, which reach only the hosts that are allowed. With `--as` it has only that user's rights. With `--crashing` it is killed after each write, before it sees the reply, and started again. It shares out `--memory`, by default 4096, as it would its Pod's limit."},
	{"shutdown", in(lifecycle.shutdown), acts, 0, many, "", "Stops flowd. (`stop` is testscript's own: it ends the script, as passed.)"},
	{"restart", in(lifecycle.restart), acts, 0, many, "", "Stops flowd if it is running, and starts it again as before, on the files as they are now."},
	{"reload", in(lifecycle.reload), acts, 0, many, "", "Has the running flowd read its files again, as it does when one is saved."},
	{"release", in(operator.release), acts, 0, many, "WORKFLOW... [--param NAME=VALUE]...", "Does what `flowd release` does, and prints the same."},
	{"trigger", in(operator.trigger), acts, 0, many, "WORKFLOW [SUBJECT] [--id ID] [--item KEY]... [--again]", "Does what `flowd trigger` does, and prints the same."},
	{"approve", in(operator.approve), acts, 0, many, "WORKFLOW", "Does what `flowd approve --yes` does, and prints the same. It fails if nothing is held."},
	{"advance", in(lifecycle.advance), acts, 1, 1, "DURATION | TIME", "Moves the engine's clock forward, stopping at each timer on the way, and cuts every back-off short. Before the first `start`, a TIME may lie in the past."},
}

var objectCommands = []command{
	{"apply", in(changes.apply), acts, 1, many, "FILE...", "Applies the objects in files or folders by server-side apply, `status` included. It makes a missing namespace, and waits until a CRD is served."},
	{"patch", in(changes.patch), acts, 1, many, "KIND NAME PATCH | FILE...", "Sends a merge patch, written as YAML, `status` included. In a file, each object is a patch of its namesake."},
	{"delete", in(changes.delete), acts, 1, many, "[--cascade=orphan|foreground] KIND NAME... | FILE...", "Deletes objects, and does not wait for them to go."},

	{"expect", in(expectations.expect), looks, 1, many, "KIND NAME [PATTERN] | FILE...", "Waits until the objects exist and match, and else prints the difference."},
	{"expect-absent", in(expectations.expectAbsent), looks, 1, many, "KIND NAME... | FILE...", "Waits until the objects do not exist."},
	{"expect-list", in(expectations.expectList), looks, 1, many, "KIND [-l SELECTOR] [NAME...]", "Waits until these are all the objects of the kind, in all namespaces."},
	{"expect-count", in(expectations.expectCount), looks, 1, many, "KIND [-l SELECTOR] COUNT", "Waits until there are so many objects of the kind, in all namespaces."},
	{"expect-event", in(expectations.expectEvent), looks, 3, 4, "KIND NAME REASON [REGEXP]", "Waits for an event on the object, with a message that matches."},

	{"get", in(expectations.get), looks, 1, 2, "KIND [NAME]", "Prints objects as YAML, for `stdout` and `cmp`."},
	{"save", in(expectations.save), looks, 4, 4, "VARIABLE KIND NAME PATH", "Sets a script variable to a field of an object, such as `metadata.uid` or `spec.ports.0.name`."},
}

var observingCommands = []command{
	{"expect-log", in(activity.expectLog), looks, 1, 1, "REGEXP", "Waits for a line in flowd's log, since the script began."},
	{"expect-writes", in(activity.expectWrites), looks, 1, many, "WRITE...", "Checks that these are flowd's writes since the last action, in the order it sent them, each as in `'apply ConfigMap shop/a'`. A `*` stands for any text. flowd's [own bookkeeping](deletes.md#what-flowd-writes-for-this) is left out."},
	{"expect-no-writes", in(activity.expectNoWrites), looks, 0, many, "", "Checks that flowd has written nothing since the last action."},
	{"expect-no-requests", in(activity.expectNoRequests), looks, 0, many, "", "Checks that flowd has sent no request since the last action, not even a read or a refused write."},
}

var outsideCommands = []command{
	{"serve", in(standIns.serve), acts, 1, many, "SERVER [--tls] [ROUTES]", "Starts a stand-in HTTP server, with its URL in `$SERVER` and its certificate in `$SERVER_CA`; or brings it back, or replaces its routes. ROUTES, as YAML or a file, is a list of `{when: PATTERN, replies: [{status, headers, body or json, hang}]}`. The first route that matches gives its next reply, and repeats its last. With no ROUTES every request gets 200; with none that matches, 404. A request that hangs is answered anew at the next `serve`. A route may instead be [a REST collection](outside.md#testing) that keeps state."},
	{"serve-down", in(standIns.serveDown), acts, 1, 1, "SERVER", "Has the server drop every connection until the next `serve`."},
	{"expect-received", in(standIns.expectReceived), looks, 2, 3, "SERVER COUNT [PATTERN] | SERVER PATTERN", "Waits until exactly COUNT of all the server's requests match, or else at least one. A request has `method`, `uri` (the path and query as they were sent), `path`, `query`, `headers` (in lower case), `body` and `json`. A list of patterns must match all the requests, in order."},
	{"received", in(standIns.received), looks, 1, 1, "SERVER", "Prints the server's requests as YAML."},
	{"expect-resources", in(standIns.expectResources), looks, 3, 3, "SERVER PATH PATTERNS", "Waits until the collection at PATH holds just these resources. PATTERNS is a map by name or id, or a list in any order."},
	{"patch-resource", in(standIns.patchResource), acts, 3, 3, "SERVER PATH PATCH", "Merges YAML into a collection's resource behind flowd's back, and makes it if there is none."},
	{"delete-resource", in(standIns.deleteResource), acts, 2, 2, "SERVER PATH", "Deletes a collection's resource behind flowd's back."},

	{"cluster", in(remoteClusters.up), acts, 1, 1, "CLUSTER", "Starts a further API server, or brings it back. Its kubeconfig is in the file `$CLUSTER_KUBECONFIG`, and in `$CLUSTER_KUBECONFIG_BASE64`."},
	{"cluster-secret", in(remoteClusters.storeSecret), acts, 3, 3, "CLUSTER NAME KEY", "Stores that cluster's kubeconfig in a Secret of the first cluster."},
	{"cluster-down", in(remoteClusters.down), acts, 1, 1, "CLUSTER", "Cuts flowd off from that cluster until the next `cluster`."},
	{"on", on, looks, 2, many, "CLUSTER COMMAND...", "Runs a command about objects, such as `apply`, `patch`, `delete`, `expect` or `get`, on that cluster. It works while the cluster is down for flowd."},
}

// Commands gives each command's synopsis, and what it does in Markdown.
func Commands() iter.Seq2[string, string] {
	return func(yield func(synopsis, doc string) bool) {
		for _, c := range commands {
			if !yield(strings.TrimSpace(c.name+" "+c.usage), c.doc) {
				return
			}
		}
	}
}
