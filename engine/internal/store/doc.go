// Package store is the layer of everything that outlasts a restart. Each package is one format, with the code that
// reads and writes it. None decides when to write. What a release has stored, every later one must be able to read.
//
//   - mark: the label and annotation that say who owns an applied object, and the stamp on a subject.
//   - progress: how far a subject's ticks and onces have got.
//   - statesecret: the Secrets that hold a workflow's record and its subjects' progress.
//   - workflowstatus: the status of a workflow, merged from the reports of its shards.
//   - workflowcrd: the Workflow resource itself.
//   - shard: which shard a subject belongs to, on which all releases must agree.
package store
