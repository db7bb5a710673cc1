package bigip

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// A Mode is how a device treats all requests.
type Mode string

// In the mode Slow, a POST becomes a task that ends at the next Up.
const (
	Up         Mode = "up"
	Down       Mode = "down"
	Restarting Mode = "restarting"
	Hung       Mode = "hung"
	Slow       Mode = "slow"
)

// SetMode also finishes the tasks of a device that is up again.
func (d *Device) SetMode(mode Mode) error {
	if !slices.Contains([]Mode{Up, Down, Restarting, Hung, Slow}, mode) {
		return fmt.Errorf("unknown mode %q", mode)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.mode, d.changed = mode, make(chan struct{})
	for _, task := range d.tasks {
		if task.finish != nil && mode == Up {
			task.results, task.finish = task.finish(), nil
		}
	}
	return nil
}

// awaitMode lets go of the lock until a mode is set or the client leaves.
func (d *Device) awaitMode(r *http.Request) {
	changed := d.changed
	if d.Hanging != nil {
		d.Hanging(r, changed)
	}
	d.mu.Unlock()
	defer d.mu.Lock()
	select {
	case <-changed:
	case <-r.Context().Done():
	}
}

var knownFaults = []string{
	"none", "drop", "401", "404", "500", "503", "invalid", "207", "late", "task-ok", "task-failed", "task-cancelled", "task-unknown",
}

// AddFaults spoils the next requests of a method, one for each fault.
func (d *Device) AddFaults(method string, faults []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, fault := range faults {
		if !slices.Contains(knownFaults, fault) {
			return fmt.Errorf("unknown fault %q", fault)
		}
		d.faults[method] = append(d.faults[method], fault)
	}
	return nil
}

func (d *Device) nextFault(method string) (fault string) {
	if queue := d.faults[method]; len(queue) > 0 {
		fault, d.faults[method] = queue[0], queue[1:]
	}
	return fault
}

// Refuse has the device refuse each tenant that holds the text.
func (d *Device) Refuse(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refused = text
}

// Put sets a tenant as another client of AS3 would. Nil removes it.
func (d *Device) Put(name string, tenant JSON) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.deploy(name, tenant)
}

// Edit sets an object as someone at the device would, so AS3 does not learn of it. It makes the partition if need be.
// Nil removes the object.
func (d *Device) Edit(partition, name string, object *Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edited := Partition{}
	maps.Copy(edited, d.partitions[partition])
	if edited[name] = object; object == nil {
		delete(edited, name)
	}
	d.partitions[partition] = edited
}
