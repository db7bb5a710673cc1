package bigip

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const maxPath = 195

var as3Name = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

// checkDeclaration finds what breaks the schema, if there is one, or AS3's rules for names and references.
func checkDeclaration(body []byte, schema *jsonschema.Schema) (declaration JSON, problems []string) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err == nil && schema != nil {
		err = schema.Validate(parsed)
	}
	if err != nil {
		return nil, []string{err.Error()}
	}
	request, _ := parsed.(JSON)
	declaration, _ = request["declaration"].(JSON)
	if declaration["class"] != "ADC" || declaration["updateMode"] == "complete" {
		problems = append(problems, "the declaration must be an ADC that leaves other tenants alone")
	}
	for name, tenant := range OfClass(declaration, "Tenant") {
		partition, err := partitionOf(tenant)
		if err != nil {
			return nil, []string{err.Error()}
		}
		problems = append(problems, checkReferences(pathOf(name), partition)...)
	}
	return declaration, problems
}

// pathOf is what the full names of a partition's objects begin with.
func pathOf(partition string) string { return "/" + partition + "/" + application + "/" }

func checkReferences(path string, partition Partition) (problems []string) {
	for name, object := range partition {
		need := func(class, target string) {
			if partition[target] == nil || partition[target].Class != class {
				problems = append(problems, fmt.Sprintf("%s%s names the %s %s, which is missing", path, name, class, target))
			}
		}
		if !as3Name.MatchString(name) || len(path+name) > maxPath {
			problems = append(problems, path+name+" is not a valid name")
		}
		if object.Class == "Service_HTTPS" {
			need("TLS_Server", object.ServerTLS)
		}
		for _, rule := range object.IRules {
			need("iRule", rule)
		}
		for _, use := range object.Certificates {
			need("Certificate", use.Certificate)
		}
	}
	return problems
}
