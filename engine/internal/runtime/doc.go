// Package runtime is the layer that runs workflows. From the outside in:
//
//   - replica is one process. It decides which version of each workflow to run, and for which shards, with the help of
//     lease and fieldcheck.
//   - webhook takes deliveries in any replica, and stores them for the controller that runs their workflow.
//   - controller runs one version of a workflow. trigger says which objects are its subjects, and workqueue hands them
//     to workers. taskstate decides when each of their tasks runs, and what follows from its end.
//   - interpreter takes one run through its steps. slowcall does their calls to outside services, off the workers,
//     and outside makes, repairs and removes the things that they own there.
//   - ownership is the cluster as that run sees it. Every read and write goes through it, and it applies, prunes, and
//     writes finalizers and status. hold keeps the deletes that wait for the brake, and warning what servers have warned of.
//
// A run never blocks on a watch or an outside service. It ends as pending, and is repeated from the top when the answer
// has come. So waiting, retrying and restarting are all the same code. Package metrics counts what happens.
package runtime
