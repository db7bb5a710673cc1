package script

import (
	"fmt"
	"slices"
	"strings"
)

type command struct {
	name, usage, doc string
	// acts is true of a command that changes something. What flowd does is counted from the last of those.
	acts bool
	run  func(call) error
}

var commands = slices.Concat(engineCommands, objectCommands, observingCommands, outsideCommands, []command{onCommand(objectCommands)})

var engineCommands = []command{
	{"start", "[WORKFLOW...] [--param NAME=VALUE]... [--as USER] [--crashing] [--allow-host HOST]... [--allow-hosts-file FILE]", "Starts flowd on files, folders or `builtin:NAME`. With none it installs the Workflow CRD and its admission policy, and runs those resources, which reach only the hosts that are allowed. With `--as` it has only that user's rights. With `--crashing` it is killed after each write, before it sees the reply, and started again.", true, call.start},
	{"shutdown", "", "Stops flowd. (`stop` is testscript's own: it ends the script, as passed.)", true, call.shutdown},
	{"restart", "", "Stops flowd if it is running, and starts it again as before, on the files as they are now.", true, call.restart},
	{"reload", "", "Has the running flowd read its files again, as it does when one is saved.", true, call.reload},
	{"release", "WORKFLOW... [--param NAME=VALUE]...", "Does what `flowd release` does, and prints the same.", true, call.release},
	{"trigger", "WORKFLOW [SUBJECT] [--id ID]", "Does what `flowd trigger` does, and prints the same.", true, call.trigger},
	{"approve", "WORKFLOW", "Does what `flowd approve --yes` does, and prints the same. It fails if nothing is held.", true, call.approve},
	{"advance", "DURATION | TIME", "Moves the engine's clock forward, stopping at each timer on the way, and cuts every back-off short. Before the first `start`, a TIME may lie in the past.", true, call.advance},
}

var objectCommands = []command{
	{"apply", "FILE...", "Applies the objects in files or folders by server-side apply, `status` included. It makes a missing namespace, and waits until a CRD is served.", true, call.apply},
	{"patch", "KIND NAME PATCH | FILE...", "Sends a merge patch, written as YAML, `status` included. In a file, each object is a patch of its namesake.", true, call.patch},
	{"delete", "[--cascade=orphan|foreground] KIND NAME... | FILE...", "Deletes objects, and does not wait for them to go.", true, call.delete},

	{"expect", "KIND NAME [PATTERN] | FILE...", "Waits until the objects exist and match, and else prints the difference.", false, call.expect},
	{"expect-absent", "KIND NAME... | FILE...", "Waits until the objects do not exist.", false, call.expectAbsent},
	{"expect-list", "KIND [-l SELECTOR] [NAME...]", "Waits until these are all the objects of the kind, in all namespaces.", false, call.expectList},
	{"expect-count", "KIND [-l SELECTOR] COUNT", "Waits until there are so many objects of the kind, in all namespaces.", false, call.expectCount},
	{"expect-event", "KIND NAME REASON [REGEXP]", "Waits for an event on the object, with a message that matches.", false, call.expectEvent},

	{"get", "KIND [NAME]", "Prints objects as YAML, for `stdout` and `cmp`.", false, call.get},
	{"save", "VARIABLE KIND NAME PATH", "Sets a script variable to a field of an object, such as `metadata.uid` or `spec.ports.0.name`.", false, call.save},
}

var observingCommands = []command{
	{"expect-log", "REGEXP", "Waits for a line in flowd's log, since the script began.", false, call.expectLog},
	{"expect-writes", "WRITE...", "Checks that these are flowd's writes since the last action, in order, each as in `'apply ConfigMap shop/a'`. A `*` stands for any text. flowd's [own bookkeeping](deletes.md#what-flowd-writes-for-this) is left out.", false, call.expectWrites},
	{"expect-no-writes", "", "Checks that flowd has written nothing since the last action.", false, call.expectNoWrites},
	{"expect-no-requests", "", "Checks that flowd has sent no request since the last action, not even a read or a refused write.", false, call.expectNoRequests},
}

var outsideCommands = []command{
	{"serve", "SERVER [--tls] [ROUTES]", "Starts a stand-in HTTP server, with its URL in `$SERVER` and its certificate in `$SERVER_CA`; or brings it back, or replaces its routes. ROUTES, as YAML or a file, is a list of `{when: PATTERN, replies: [{status, headers, body or json, hang}]}`. The first route that matches gives its next reply, and repeats its last. With no ROUTES every request gets 200; with none that matches, 404. A request that hangs is answered anew at the next `serve`.", true, call.serve},
	{"serve-down", "SERVER", "Has the server drop every connection until the next `serve`.", true, call.serveDown},
	{"expect-received", "SERVER COUNT [PATTERN] | SERVER PATTERN", "Waits until exactly COUNT of all the server's requests match, or else at least one. A request has `method`, `path`, `query`, `headers` (in lower case), `body` and `json`. A list of patterns must match all the requests, in order.", false, call.expectReceived},
	{"received", "SERVER", "Prints the server's requests as YAML.", false, call.received},

	{"cluster", "CLUSTER", "Starts a further API server, or brings it back. Its kubeconfig is in the file `$CLUSTER_KUBECONFIG`, and in `$CLUSTER_KUBECONFIG_BASE64`.", true, call.cluster},
	{"cluster-secret", "CLUSTER NAME KEY", "Stores that cluster's kubeconfig in a Secret of the first cluster.", true, call.clusterSecret},
	{"cluster-down", "CLUSTER", "Cuts flowd off from that cluster until the next `cluster`.", true, call.clusterDown},
}

// Reference is the table of commands for the manual.
func Reference() string {
	var table strings.Builder
	table.WriteString("| Command | Does |\n| --- | --- |\n")
	for _, c := range commands {
		synopsis := strings.ReplaceAll(strings.TrimSpace(c.name+" "+c.usage), "|", `\|`)
		fmt.Fprintf(&table, "| `%s` | %s |\n", synopsis, c.doc)
	}
	return table.String()
}
