package expression

import (
	"net/netip"
	"strings"
)

var networkFunctions = map[string]function{
	"parseIP":     {params: []param{anything}, effort: 20, derives: true, run: ofFirst(canonicalIP)},
	"inNetwork":   {params: []param{aString, aString}, effort: 20, run: inNetwork},
	"addressesIn": {params: []param{aString, aWhole}, effort: 20, derives: true, run: addressesIn},
	"isKeyPair":   {params: []param{aString, aString}, effort: 100, run: isKeyPair},
}

// parseAddress refuses a zone, which means something only on one machine.
func parseAddress(text string) (_ netip.Addr, ok bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap(), err == nil && address.Zone() == ""
}

func canonicalIP(text string) (any, error) {
	if address, ok := parseAddress(text); ok {
		return address.String(), nil
	}
	return nil, nil
}

// A network is a run of addresses of one family.
type network struct {
	first, last netip.Addr
	// isBlock says that it was written in CIDR notation.
	isBlock bool
}

func parseNetwork(text string) (network, error) {
	if block, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
		if block != block.Masked() {
			return network{}, unreadable{text: text, want: "a CIDR block, as its address is not the block's first"}
		}
		last := block.Addr().AsSlice()
		for bit := block.Bits(); bit < 8*len(last); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		end, _ := netip.AddrFromSlice(last)
		return network{block.Addr(), end, true}, nil
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstParses := parseAddress(strings.TrimSpace(from))
	last, lastParses := parseAddress(strings.TrimSpace(to))
	if !firstParses || !lastParses || first.Is4() != last.Is4() || last.Less(first) {
		return network{}, unreadable{text: text, want: "an IP address, a CIDR block, or a range such as 192.0.2.10-192.0.2.20"}
	}
	return network{first: first, last: last}, nil
}

// hosts leaves out the addresses that a block keeps for itself and for broadcast. A block of one or two has none such.
func (n network) hosts() network {
	if !n.isBlock || n.first == n.last || n.first.Next() == n.last {
		return n
	}
	if n.first = n.first.Next(); n.last.Is4() {
		n.last = n.last.Prev()
	}
	return n
}

func (n network) contains(address netip.Addr) bool {
	return n.first.Compare(address) <= 0 && address.Compare(n.last) <= 0
}

func inNetwork(_ *evaluation, args []any) (any, error) {
	within, err := parseNetwork(args[1].(string))
	address, ok := parseAddress(args[0].(string))
	return ok && within.contains(address), err
}

func addressesIn(e *evaluation, args []any) (any, error) {
	within, err := parseNetwork(args[0].(string))
	if err != nil {
		return nil, err
	}
	hosts, addresses := within.hosts(), []any{}
	for address := hosts.first; hosts.contains(address) && int64(len(addresses)) < args[1].(int64); address = address.Next() {
		if err := e.allocate(entryBytes); err != nil {
			return nil, err
		}
		addresses = append(addresses, address.String())
	}
	return addresses, e.spend(callSteps * len(addresses))
}
