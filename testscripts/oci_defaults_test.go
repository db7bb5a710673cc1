package testscripts

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// By default an instance principal asks the cloud's metadata address, which no test may ever reach for.
func TestNoScriptLeavesOCIsAddressesToTheirDefaults(t *testing.T) {
	runs := regexp.MustCompile(`(?m)^(?:! )?(?:start|exec flowd (?:run|diff)) .*quick-create.*$`)
	signs := regexp.MustCompile(`(?m)^ +instancePrincipal:`)
	checked := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".txtar" {
			return err
		}
		script, err := os.ReadFile(path)
		for _, line := range runs.FindAllString(string(script), -1) {
			for _, param := range []string{"ociURL", "metadataURL", "federationURL"} {
				if checked++; !strings.Contains(line, "--param "+param+"=$OCI") {
					t.Errorf("%s does not point %s at the stand-in: %s", path, param, line)
				}
			}
		}
		for _, input := range []string{"metadataURL", "federationURL"} {
			if strings.Count(string(script), input+": ${{ params.oci }}") < len(signs.FindAll(script, -1)) {
				t.Errorf("%s has an instance principal whose %s is not the stand-in's", path, input)
			}
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d params: %v", checked, err)
	}
}
