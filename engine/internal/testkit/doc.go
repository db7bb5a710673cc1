// Package testkit is the layer that tests workflows, and flowd itself, on a real API server. It holds no code of its
// own.
//
// sandbox starts etcd, kube-apiserver and kube-controller-manager on loopback. A start costs seconds of CPU time, so
// its Pool resets a used control plane by putting etcd back as it was. sandboxtest gives one to a Go test.
//
// script has the commands of a .txtar script. It takes a sandbox from the pool and runs flowd in the test's own
// process, where it supplies the clock, the transport and the dialer. That is how a script moves time, sees each
// request and kills flowd between two writes. Before each command it waits until flowd is at rest: every watch shows
// what the server holds, and no run or outside call is under way. So a script's outcome does not depend on the
// machine's speed.
//
// crash decides where to kill flowd in the replays of a script, and compares how they end. testrun is flowd test:
// it finds scripts, runs or replays them, and writes the report.
//
// fault is a transport that fails requests and watches by a seed. The tests in model use it while they change a cluster
// at random, and then compare the cluster with what flowd render gives.
package testkit
