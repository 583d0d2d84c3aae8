package egress

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	localhost   = "localhost"
	defaultPort = 443
)

var localAddresses = []string{"127.0.0.1", "::1"}

// A Host is where a connection goes. In a rule, Name may start with "*.", and a Port of 0 is any.
type Host struct {
	Name string // in lower case, or an address
	Port uint16
}

// String spells the host as a lock does.
func (h Host) String() string {
	text := net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
	if h.Port == defaultPort || h.Port == 0 {
		return text[:strings.LastIndexByte(text, ':')]
	}
	return text
}

// Covers reports whether a rule allows all that other does.
func (h Host) Covers(other Host) bool {
	if h.Port != other.Port && h.Port != 0 || other.Name == "" {
		return false
	}
	if suffix, ok := strings.CutPrefix(h.Name, "*"); ok {
		return strings.HasSuffix(other.Name, suffix) && !other.isAddress()
	}
	return h.Name == other.Name || h.Name == localhost && slices.Contains(localAddresses, other.Name)
}

// isAddress reports whether the host needs no resolving.
func (h Host) isAddress() bool {
	_, err := netip.ParseAddr(h.Name)
	return err == nil || h.Name == localhost
}

func (h Host) isLoopback() bool {
	address, _ := netip.ParseAddr(h.Name)
	return h.Name == localhost || address.IsLoopback()
}

// spellings returns the hosts that a rule may name to allow this one.
func (h Host) spellings() (all []Host) {
	if h.Name != localhost {
		return []Host{h}
	}
	for _, name := range localAddresses {
		all = append(all, Host{name, h.Port})
	}
	return all
}

// destination reads what a cage asked for. The name is empty if it is none. A program that
// looks up localhost may take either address, so both count as that.
func destination(name string, port uint16) Host {
	if address, err := netip.ParseAddr(name); err == nil {
		if name = address.Unmap().WithZone("").String(); slices.Contains(localAddresses, name) {
			name = localhost
		}
		return Host{name, port}
	}
	const maxName, maxLabel, digits = 253, 63, "0123456789"
	name = strings.TrimSuffix(name, ".")
	labels := strings.Split(name, ".")
	// A C library reads a name such as 0x7f.1 as an address.
	if len(name) > maxName || strings.IndexAny(labels[len(labels)-1], digits) == 0 || slices.ContainsFunc(labels, func(label string) bool {
		return label == "" || len(label) > maxLabel || strings.Trim(label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"+digits) != ""
	}) || name[0] == '-' {
		name = ""
	}
	return Host{strings.ToLower(name), port}
}

// Rules say where a cage may connect.
type Rules struct {
	Allow []Host
	// Private names those that may resolve to an address which is not public. It allows nothing by itself.
	Private []Host
}

// Allows reports whether a rule covers the host.
func (r Rules) Allows(h Host) bool { return len(covered(r.Allow, h)) > 0 }

// covered returns the host's spellings that a rule covers.
func covered(rules []Host, h Host) []Host {
	return slices.DeleteFunc(h.spellings(), func(spelling Host) bool {
		return !slices.ContainsFunc(rules, func(rule Host) bool { return rule.Covers(spelling) })
	})
}

var (
	// Beyond what netip knows: "this network", carriers' and overlay networks, protocol assignments, reserved space, and IPv6's old local ranges.
	specialRanges = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "::/96", "fec0::/10", "64:ff9b:1::/48")
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func isPublic(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(specialRanges, func(p netip.Prefix) bool { return p.Contains(address) })
}
