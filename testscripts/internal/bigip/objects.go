package bigip

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// application is the one Application of a tenant that the stand-in runs.
const application = "serviceMain"

// A Partition holds the objects that run, by name.
type Partition map[string]*Object

// An Object has the fields of AS3's classes that the stand-in acts on.
type Object struct {
	Class string

	// Of a Service_HTTP or Service_HTTPS.
	VirtualAddresses []string
	VirtualPort      uint16
	IRules           []string
	ServerTLS        string
	ProfileMultiplex string

	IRule   string
	Records []Record
	Members []Member

	// Of a Certificate.
	Certificate, ChainCA, PrivateKey string

	// Of a TLS_Server. A version that is nil has AS3's default.
	Certificates []CertificateUse
	CipherGroup  *struct{ BigIP string }
	TLS10        *bool `json:"tls1_0Enabled"`
	TLS11        *bool `json:"tls1_1Enabled"`
	TLS12        *bool `json:"tls1_2Enabled"`
	TLS13        *bool `json:"tls1_3Enabled"`
}

// A Record is one of a Data_Group.
type Record struct{ Key, Value string }

// A Member is one of a Pool.
type Member struct {
	ServerAddresses []string
	ServicePort     uint16
	ShareNodes      bool
}

// A CertificateUse is an entry of a TLS_Server.
type CertificateUse struct {
	Certificate string
	SNIDefault  bool
}

func partitionOf(tenant JSON) (Partition, error) {
	partition := Partition{}
	return partition, json.Unmarshal([]byte(AsJSON(OfClass(tenant[application], ""))), &partition)
}

// Names returns the sorted names of the objects whose class begins with this.
func (p Partition) Names(class string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool { return !strings.HasPrefix(p[name].Class, class) })
}

// socket is where a virtual server listens. It is not valid for an object of another class, or with a bad address.
func (o *Object) socket() netip.AddrPort {
	if len(o.VirtualAddresses) != 1 {
		return netip.AddrPort{}
	}
	address, _ := netip.ParseAddr(o.VirtualAddresses[0])
	return netip.AddrPortFrom(address.Unmap(), o.VirtualPort)
}

// Endpoints returns a pool's members as ADDRESS:PORT.
func (o *Object) Endpoints() (endpoints []string) {
	for _, member := range o.Members {
		for _, address := range member.ServerAddresses {
			endpoints = append(endpoints, fmt.Sprintf("%s:%d", address, member.ServicePort))
		}
	}
	return endpoints
}

// OfClass returns the members of an AS3 object whose class begins with this.
func OfClass(parent any, class string) map[string]JSON {
	members, _ := parent.(JSON)
	found := map[string]JSON{}
	for name, member := range members {
		object, _ := member.(JSON)
		if its, ok := object["class"].(string); ok && strings.HasPrefix(its, class) {
			found[name] = object
		}
	}
	return found
}
