package bigip

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// A task is a declaration that the device has taken on. finish is nil once it has results.
type task struct {
	results []JSON
	finish  func() []JSON
}

// stored knows only the tenants that AS3 made, whatever partitions there are.
func (d *Device) stored(tenant string) (status int, reply any) {
	switch {
	case len(d.declared) == 0:
		return 204, nil
	case d.declared[tenant] == nil:
		return failure(404, "no such tenant")
	}
	return 200, JSON{"class": "ADC", "schemaVersion": "3.19.0", tenant: d.declared[tenant]}
}

func (d *Device) declare(r *http.Request, body []byte, async bool, fault string) (status int, reply any) {
	declaration, problems := checkDeclaration(body, d.Schema)
	d.mistakes = append(d.mistakes, problems...)
	if len(problems) > 0 || fault == "invalid" {
		return 422, JSON{"code": 422, "message": "declaration is invalid", "errors": append(problems, "/bigip: is not right")}
	}
	for _, task := range d.tasks {
		if task.finish != nil {
			return failure(503, "a configuration operation is in progress")
		}
	}
	apply := func() []JSON { return d.apply(declaration, fault == "207" || fault == "task-failed") }
	if async || d.mode == Slow || strings.HasPrefix(fault, "task-") {
		return d.startTask(apply, fault)
	}
	var results []JSON
	if fault == "late" {
		// It is applied when the device is next set to up, whether or not the client has waited.
		late := &task{finish: apply}
		d.tasks[fmt.Sprint("late-", len(d.tasks))] = late
		d.awaitMode(r)
		results = late.results
	} else {
		results = apply()
	}
	failed := 0
	for _, result := range results {
		if result["code"] != 200 {
			failed++
		}
	}
	switch status = 200; {
	case fault == "207" || failed > 0 && failed < len(results):
		status = 207
	case failed > 0:
		status = 422
	}
	return status, JSON{"results": results, "declaration": declaration}
}

func (d *Device) startTask(apply func() []JSON, fault string) (status int, reply any) {
	id := fmt.Sprintf("task-%d", len(d.tasks)+1)
	switch {
	case fault == "task-unknown":
		id += "-lost"
	case fault == "task-cancelled":
		d.tasks[id] = &task{results: []JSON{{"code": 0, "message": "task cancelled"}}}
	case d.mode == Slow:
		d.tasks[id] = &task{results: []JSON{{"code": 0, "message": "in progress"}}, finish: apply}
	default:
		d.tasks[id] = &task{results: apply()}
	}
	return 202, JSON{
		"id": id, "declaration": JSON{}, "selfLink": "https://localhost" + as3Path + "/task/" + id,
		"results": []JSON{{"code": 0, "message": "Declaration successfully submitted"}},
	}
}

// apply takes or refuses each tenant whole.
func (d *Device) apply(declaration JSON, refuse bool) (results []JSON) {
	tenants := OfClass(declaration, "Tenant")
	for _, name := range slices.Sorted(maps.Keys(tenants)) {
		tenant, before := tenants[name], d.partitions[name]
		var err error
		if refuse || d.refused != "" && strings.Contains(AsJSON(tenant), d.refused) {
			err = indiscreetRefusal(tenant)
		} else {
			err = d.deploy(name, tenant)
		}
		result := JSON{"code": 200, "message": "success", "tenant": name, "host": "localhost", "runTime": 1}
		if err != nil {
			result = JSON{"code": 422, "message": "declaration failed", "response": err.Error(), "tenant": name}
		} else if AsJSON(before) == AsJSON(d.partitions[name]) {
			result["message"] = "no change"
		}
		results = append(results, result)
	}
	return results
}

// indiscreetRefusal quotes the password and the private keys, which a client must not pass on.
func indiscreetRefusal(tenant JSON) error {
	response := "not for password " + Password
	for _, certificate := range OfClass(tenant[application], "Certificate") {
		response += fmt.Sprintf(" and key %v, or %q", certificate["privateKey"], certificate["privateKey"])
	}
	return errors.New(response)
}

// deploy replaces all that the partition holds, whoever made it. A tenant with nothing but its class removes it.
func (d *Device) deploy(name string, tenant JSON) error {
	if len(tenant) <= 1 {
		delete(d.declared, name)
		delete(d.partitions, name)
		return nil
	}
	partition, err := partitionOf(tenant)
	if err == nil {
		err = checkLimits(name, partition, d.partitions)
	}
	if err == nil {
		d.declared[name], d.partitions[name] = tenant, partition
	}
	return err
}
