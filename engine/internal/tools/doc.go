// Package tools is the layer behind the commands that do not run workflows for real. Each package takes programs or
// files and returns a result; flags, streams and exit codes are left to engine/cli. Only operate writes to a cluster.
//
// Some only read a program:
//
//	validate    flowd validate: the findings of compile.Check, for people and as JSON
//	graph       flowd graph: a Mermaid flowchart
//	rights      flowd rbac: the least RBAC, from the calls that each step declares
//	bundle      flowd bundle: the objects that run a workflow in a cluster, with those rights
//
// render and diff run the real controller, so that a preview cannot drift from a run:
//
//	preview     runs the controller until it rests, and words what it would have done
//	overlay     the stand-in API server under it, which keeps each write in memory
//
// Two work on what a running flowd has stored in the cluster:
//
//	inspect     flowd status
//	operate     flowd approve, trigger and release
//
// The rest need no workflow:
//
//	reference   flowd schema and explain, and the manual's tables, from the Go types
//	eval        flowd eval: one expression, on a subject from a file or the cluster
//	scaffold    flowd init
package tools
