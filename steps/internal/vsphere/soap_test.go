package vsphere

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/vmware/govmomi"
	vimobject "github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// spelledOut gives a document's elements with their namespaces, and without the types that a schema implies.
func spelledOut(document []byte) (text string) {
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := decoder.Token()
		if err != nil {
			return text
		}
		switch token := token.(type) {
		case xml.StartElement:
			plain := lo.Filter(token.Attr, func(a xml.Attr, _ int) bool { return a.Name.Space == "" && a.Name.Local != "xmlns" })
			text += fmt.Sprintf("<%s %s%v>", token.Name.Space, token.Name.Local, plain)
		case xml.EndElement:
			text += "</>"
		case xml.CharData:
			text += strings.TrimSpace(string(token))
		}
	}
}

// A real vCenter is stricter than the simulator, and govmomi is known to suit it.
func TestRequestsAreThoseOfGovmomi(t *testing.T) {
	v := start(t)
	v.Map().Handler = func(_ *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		// A server may answer in pages.
		if retrieve, ok := method.Body.(*types.RetrievePropertiesEx); ok {
			retrieve.Options.MaxObjects = 1
		}
		return nil, nil
	}
	var sent []string
	recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := lo.Must(io.ReadAll(r.Body))
		before, token, continues := strings.Cut(spelledOut(body), "token[]>")
		sent = append(sent, fmt.Sprintln(r.Method, r.URL, r.Header["Content-Type"], r.Header["Soapaction"], before, continues && token != ""))
		r.Body = io.NopCloser(bytes.NewReader(body))
		v.Service.ServeMux.ServeHTTP(w, r)
	}))
	defer recorder.Close()
	v.Service.TLS = nil // Or the session's cookie would be for https alone.

	ctx, endpoint := t.Context(), lo.Must(ParseURL(recorder.URL))
	endpoint.User = url.UserPassword(v.query.Username, v.query.Password)
	theirs := lo.Must(govmomi.NewClient(ctx, endpoint, false))
	found := lo.Must(vimobject.NewSearchIndex(theirs.Client).FindByInventoryPath(ctx, v.query.Clusters[0]))
	var read mo.ClusterComputeResource
	lo.Must0(theirs.RetrieveOne(ctx, found.Reference(), []string{"host"}, &read))
	lo.Must0(theirs.Retrieve(ctx, read.Host, []string{"name", "summary.hardware.cpuMhz"}, &[]mo.HostSystem{}))
	lo.Must0(theirs.Logout(ctx))
	want := strings.Join(sent, "")

	sent, v.query.URL = nil, recorder.URL
	hosts, err := v.query.Hosts(ctx, dial)
	if got := strings.Join(sent, ""); err != nil || len(hosts) != 2 || got != want || !strings.Contains(got, "ContinueRetrievePropertiesEx") {
		t.Errorf("got %d hosts and %v by\n%s\nand govmomi sends\n%s", len(hosts), err, got, want)
	}
}

func TestWithheldPropertiesAreNoAbsence(t *testing.T) {
	v := start(t)
	v.Map().Handler = func(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
		if method.Name == "RetrievePropertiesEx" {
			ctx.Session = nil
		}
		return nil, nil
	}
	if hosts, err := v.query.Hosts(t.Context(), dial); hosts != nil || err == nil || !strings.Contains(err.Error(), "NotAuthenticated") {
		t.Errorf("got %v and %v", hosts, err)
	}
}

// The simulator leaves out the second attribute, which a real vCenter gives each reference in a list.
func TestReferenceKeepsItsTypeBesideThatOfTheSchema(t *testing.T) {
	const reply = `<val xmlns="urn:vim25" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="ArrayOfManagedObjectReference">
		<ManagedObjectReference type="HostSystem" xsi:type="ManagedObjectReference">host-1</ManagedObjectReference>
		<ManagedObjectReference xsi:type="ManagedObjectReference" type="HostSystem">host-2</ManagedObjectReference>
	</val>`
	var got value
	lo.Must0(xml.Unmarshal([]byte(reply), &got))
	if want := []reference{{"HostSystem", "host-1"}, {"HostSystem", "host-2"}}; !slices.Equal(got.References, want) {
		t.Errorf("got %v, want %v", got.References, want)
	}
}
