package bigip

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
)

const (
	maxIRule = 65520
	// maxRecord is the size of the records in which AS3 keeps its own state, and so the most that is known to fit.
	maxRecord = 64512
)

// plainRecord leaves out the characters with which AS3 is known to fail, or to report a change at each POST.
var plainRecord = regexp.MustCompile(`^[\w+/=.,-]*$`)

// checkLimits says why the device would refuse to have next as the named one of its partitions.
func checkLimits(name string, next Partition, running map[string]Partition) error {
	for _, objectName := range next.Names("") {
		if err := checkObject(next[objectName]); err != nil {
			return fmt.Errorf("%s%s: %w", pathOf(name), objectName, err)
		}
	}
	if err := checkSockets(next, running[name]); err != nil {
		return err
	}
	for otherName, other := range running {
		if otherName == name {
			continue
		}
		if err := checkSharing(next, other); err != nil {
			return fmt.Errorf("%w in the partition %s", err, otherName)
		}
	}
	return nil
}

func checkObject(o *Object) error {
	switch o.Class {
	case "iRule":
		if len(o.IRule) > maxIRule {
			return fmt.Errorf("the rule has %d characters, and may have %d", len(o.IRule), maxIRule)
		}
	case "Data_Group":
		return checkRecords(o.Records)
	case "Service_HTTP", "Service_HTTPS":
		if !o.socket().IsValid() {
			return fmt.Errorf("%q is not an IP address", o.VirtualAddresses)
		}
	case "Pool":
		return checkMembers(o.Members)
	case "Certificate":
		_, err := tls.X509KeyPair([]byte(o.Certificate), []byte(o.PrivateKey))
		return err
	case "TLS_Server":
		return checkTLSServer(o)
	}
	return nil
}

func checkRecords(records []Record) error {
	seen := map[string]bool{}
	for _, record := range records {
		switch {
		case seen[record.Key]:
			return fmt.Errorf("the key %s is there twice", record.Key)
		case len(record.Value) > maxRecord:
			return fmt.Errorf("the value of %s has %d characters, and may have %d", record.Key, len(record.Value), maxRecord)
		case !plainRecord.MatchString(record.Key + record.Value):
			return fmt.Errorf("the record %q has a special character", record.Key)
		}
		seen[record.Key] = true
	}
	return nil
}

func checkMembers(members []Member) error {
	seen := map[netip.AddrPort]bool{}
	for _, member := range members {
		for _, text := range member.ServerAddresses {
			address, err := netip.ParseAddr(text)
			endpoint := netip.AddrPortFrom(address, member.ServicePort)
			if err != nil || seen[endpoint] {
				return fmt.Errorf("the member %s is no IP address, or is there twice", text)
			}
			seen[endpoint] = true
		}
	}
	return nil
}

func checkTLSServer(o *Object) error {
	if o.TLS13 != nil && *o.TLS13 && o.CipherGroup == nil {
		return errors.New("TLS 1.3 needs a cipher group")
	}
	defaults := slices.DeleteFunc(slices.Clone(o.Certificates), func(use CertificateUse) bool { return !use.SNIDefault })
	if len(o.Certificates) > 1 && len(defaults) != 1 {
		return errors.New("of several certificates, one must be the default")
	}
	return nil
}

// checkSockets counts the virtual servers that are about to go, as AS3 cannot rename one in a single declaration.
func checkSockets(next, before Partition) error {
	holders := map[netip.AddrPort]string{}
	for _, partition := range []Partition{before, next} {
		for _, name := range partition.Names("Service_") {
			socket := partition[name].socket()
			if holder, taken := holders[socket]; taken && holder != name {
				return fmt.Errorf("01070333:3: virtual server %s illegally shares its destination with %s", name, holder)
			}
			holders[socket] = name
		}
	}
	return nil
}

// checkSharing holds that a virtual address belongs to one partition, and so does a node unless it is shared.
func checkSharing(next, other Partition) error {
	virtual, nodeIsShared := map[netip.Addr]bool{}, map[string]bool{}
	for _, object := range other {
		virtual[object.socket().Addr()] = object.socket().IsValid()
		for _, member := range object.Members {
			for _, address := range member.ServerAddresses {
				nodeIsShared[address] = member.ShareNodes
			}
		}
	}
	for _, object := range next {
		if address := object.socket().Addr(); virtual[address] {
			return fmt.Errorf("0107176c:3: the virtual address %s already exists", address)
		}
		for _, member := range object.Members {
			for _, address := range member.ServerAddresses {
				if isShared, exists := nodeIsShared[address]; exists && (!isShared || !member.ShareNodes) {
					return fmt.Errorf("0107176c:3: the node %s already exists", address)
				}
			}
		}
	}
	return nil
}
