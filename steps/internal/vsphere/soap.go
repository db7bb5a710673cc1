package vsphere

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"flowd.dev/flowd/steps/internal/web"
)

// A client makes the six calls of vSphere's SOAP API that flowd needs. govmomi would register thousands of types at each
// start of any command, so only the tests have it: they hold these requests to the ones that it sends.
type client struct {
	http     *http.Client
	endpoint string
	service  serviceContent
}

const soapAction = "urn:vim25/9.1.0.0"

// A reference names a managed object.
type reference struct {
	Type string `xml:"type,attr"`
	ID   string `xml:",chardata"`
}

// UnmarshalXML passes over xsi:type, which vCenter may add and the field's tag would match too.
func (r *reference) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	for _, attribute := range start.Attr {
		if attribute.Name == (xml.Name{Local: "type"}) {
			r.Type = attribute.Value
		}
	}
	return decoder.DecodeElement(&r.ID, &start)
}

type serviceContent struct {
	PropertyCollector reference `xml:"propertyCollector"`
	SessionManager    reference `xml:"sessionManager"`
	SearchIndex       reference `xml:"searchIndex"`
}

// A request has the parameters of all the calls. Each sets its own, which the server wants in this order.
type request struct {
	XMLName       xml.Name
	This          reference   `xml:"_this"`
	UserName      *string     `xml:"userName"`
	Password      *string     `xml:"password"`
	Locale        string      `xml:"locale,omitempty"`
	InventoryPath string      `xml:"inventoryPath,omitempty"`
	Filter        *filterSpec `xml:"specSet"`
	Options       *struct{}   `xml:"options"`
	Token         string      `xml:"token,omitempty"`
}

type filterSpec struct {
	Type    string       `xml:"propSet>type"`
	Paths   []string     `xml:"propSet>pathSet"`
	Objects []objectSpec `xml:"objectSet"`
}

type objectSpec struct {
	Object reference `xml:"obj"`
	Skip   bool      `xml:"skip"`
}

// A fault is the server's refusal of a call.
type fault struct {
	Code    string `xml:"faultcode"`
	Message string `xml:"faultstring"`
	Detail  struct {
		Cause typed `xml:",any"`
	} `xml:"detail"`
}

// typed is an element of which only the type matters.
type typed struct {
	XMLName xml.Name
	Type    string `xml:"type,attr"`
}

func (t typed) kind() string { return cmp.Or(t.Type, strings.TrimSuffix(t.XMLName.Local, "Fault")) }

func (f *fault) Error() string {
	return strings.TrimPrefix(f.Code+": ", ": ") + cmp.Or(f.Message, f.Detail.Cause.kind(), "unknown fault")
}

func isFault(err error, kind string) bool {
	refused, isFault := errors.AsType[*fault](err)
	return isFault && refused.Detail.Cause.kind() == kind
}

func call[T any](ctx context.Context, c *client, method string, parameters request) (none T, _ error) {
	parameters.XMLName = xml.Name{Space: "urn:vim25", Local: method}
	body, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"http://schemas.xmlsoap.org/soap/envelope/ Envelope"`
		Body    struct{ Call request }
	}{Body: struct{ Call request }{parameters}})
	if err != nil {
		return none, err
	}
	sent, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, bytes.NewReader(append([]byte(xml.Header), body...)))
	if err != nil {
		return none, err
	}
	sent.Header = http.Header{"Content-Type": {`text/xml; charset="utf-8"`}, "Soapaction": {soapAction}, "User-Agent": {web.UserAgent}}
	response, err := c.http.Do(sent)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusInternalServerError {
		return none, fmt.Errorf("POST %q: %s", sent.URL.Path, response.Status)
	}
	var reply struct {
		Body struct {
			Fault    *fault `xml:"Fault"`
			Response struct {
				XMLName xml.Name
				Result  T `xml:"returnval"`
			} `xml:",any"`
		}
	}
	switch err := xml.NewDecoder(response.Body).Decode(&reply); {
	case err != nil:
		return none, err
	case reply.Body.Fault != nil:
		return none, reply.Body.Fault
	case reply.Body.Response.XMLName.Local != method+"Response":
		return none, fmt.Errorf("the reply is no answer to %s", method)
	}
	return reply.Body.Response.Result, nil
}

// An object has the properties that were asked for and are set.
type object struct {
	Properties []struct {
		Name  string `xml:"name"`
		Value value  `xml:"val"`
	} `xml:"propSet"`
	Missing []struct {
		Cause typed `xml:"fault>fault"`
	} `xml:"missingSet"`
}

type value struct {
	Text       string      `xml:",chardata"`
	References []reference `xml:"ManagedObjectReference"`
}

func (o object) get(name string) value {
	for _, property := range o.Properties {
		if property.Name == name {
			return property.Value
		}
	}
	return value{}
}

// retrieve reads properties of objects that are all of one type. It fails if the server withholds any.
func (c *client) retrieve(ctx context.Context, of []reference, paths ...string) (objects []object, err error) {
	type page struct {
		Token   string   `xml:"token"`
		Objects []object `xml:"objects"`
	}
	filter := &filterSpec{Type: of[0].Type, Paths: paths}
	for _, one := range of {
		filter.Objects = append(filter.Objects, objectSpec{Object: one})
	}
	collector := c.service.PropertyCollector
	next, err := call[page](ctx, c, "RetrievePropertiesEx", request{This: collector, Filter: filter, Options: &struct{}{}})
	for objects = next.Objects; err == nil && next.Token != "" && len(objects) <= len(of); objects = append(objects, next.Objects...) {
		next, err = call[page](ctx, c, "ContinueRetrievePropertiesEx", request{This: collector, Token: next.Token})
	}
	for _, o := range objects {
		if len(o.Missing) > 0 {
			withheld := &fault{}
			withheld.Detail.Cause = o.Missing[0].Cause
			return nil, withheld
		}
	}
	return objects, err
}
