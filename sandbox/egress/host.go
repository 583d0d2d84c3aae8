package egress

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// destination reads what a cage asked for. The name is empty if it is not a valid one. A program that
// looks up localhost may take either address, so both count as localhost.
func destination(name string, port uint16) lockfile.Host {
	host := lockfile.Host{Port: port}
	if address, err := netip.ParseAddr(name); err == nil {
		host.Name = address.Unmap().WithZone("").String()
		if host.IsLocalhost() {
			host.Name = lockfile.Localhost
		}
		return host
	}
	name = strings.TrimSuffix(name, ".")
	if lockfile.IsHostName(name) {
		host.Name = lockfile.CanonicalName(strings.ToLower(name))
	}
	return host
}

var (
	// Beyond what netip knows: "this network", carrier-grade NAT and overlay networks, protocol assignments,
	// reserved space, and IPv6's old local ranges.
	specialRanges = prefixes(
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "::/96", "fec0::/10", "64:ff9b:1::/48")
	nat64 = prefixes("64:ff9b::/96")
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func inRanges(address netip.Addr, ranges []netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(address) })
}

// unwrap returns the IPv4 address that an address carries, if it is mapped or lies in one of the ranges.
func unwrap(address netip.Addr, ranges []netip.Prefix) netip.Addr {
	address = address.Unmap().WithZone("")
	if inRanges(address, ranges) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

// IsPublic reports whether an address is on the public internet, and is not that of a cloud's metadata service.
func IsPublic(address netip.Addr) bool { return isPublic(address) && !isMetadataAddress(address) }

func isPublic(address netip.Addr) bool {
	address = unwrap(address, nat64)
	return address.IsGlobalUnicast() && !address.IsPrivate() && !inRanges(address, specialRanges)
}
