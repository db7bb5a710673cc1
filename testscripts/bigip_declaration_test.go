package testscripts

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

var (
	as3Name      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	poolsOfIRule = regexp.MustCompile(`\bpool (/[^\s;]+)`)
)

// loadAS3Schema returns nil if the folder of data has none.
func loadAS3Schema(data string) (*jsonschema.Schema, error) {
	files, err := filepath.Glob(filepath.Join(data, "gateway-class", "as3", "*.json"))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	return jsonschema.NewCompiler().Compile(files[0])
}

// checkDeclaration finds what breaks the schema, if there is one, or AS3's rules for names and references.
func checkDeclaration(body []byte, schema *jsonschema.Schema) (declaration jsonObject, problems []string) {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err == nil && schema != nil {
		err = schema.Validate(parsed)
	}
	if err != nil {
		return nil, []string{err.Error()}
	}
	request, _ := parsed.(jsonObject)
	declaration, _ = request["declaration"].(jsonObject)
	if declaration["class"] != "ADC" || declaration["updateMode"] == "complete" {
		problems = append(problems, "the declaration must be an ADC that leaves other tenants alone")
	}
	for name, tenant := range ofClass(declaration, "Tenant") {
		for applicationName, application := range ofClass(tenant, "Application") {
			problems = append(problems, checkApplication("/"+name+"/"+applicationName+"/", application)...)
		}
	}
	return declaration, problems
}

func checkApplication(path string, application jsonObject) (problems []string) {
	objects := ofClass(application, "")
	for name, object := range objects {
		need := func(class string, target any) {
			if objects[fmt.Sprint(target)]["class"] != class {
				problems = append(problems, fmt.Sprintf("%s%s names the %s %v, which is missing", path, name, class, target))
			}
		}
		if !as3Name.MatchString(name) || len(path+name) > 195 {
			problems = append(problems, path+name+" is not a valid name")
		}
		switch object["class"] {
		case "Service_HTTPS":
			need("TLS_Server", object["serverTLS"])
			fallthrough
		case "Service_HTTP":
			for _, rule := range object["iRules"].([]any) {
				need("iRule", rule)
			}
		case "TLS_Server":
			for _, entry := range object["certificates"].([]any) {
				need("Certificate", entry.(jsonObject)["certificate"])
			}
		case "iRule":
			for _, pool := range poolsOfIRule.FindAllSubmatch([]byte(object["iRule"].(string)), -1) {
				need("Pool", string(bytes.TrimPrefix(pool[1], []byte(path))))
			}
		}
	}
	return problems
}
